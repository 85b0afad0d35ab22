"""The graph that the GraphSAGE examples learn, and the arguments that they share."""

import argparse
from pathlib import Path

import numpy as np

import shoal

FOLDER = """\
DIR holds edges.csv (src,dst), nodes.csv (id,label,split, where split is train, val or test) and
the features as x.npy, x.npy.gz or x.mtx. Without DIR, a graph with learnable labels is generated.
A graph that already has nodes is used as it is.
"""


def make_parser(description: str | None, *first: tuple[str, str]) -> argparse.ArgumentParser:
    """`first` has the name and help of each argument that comes before DIR."""
    parser = argparse.ArgumentParser(
        description=description, epilog=FOLDER, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, meaning in first:
        parser.add_argument(name, metavar=name.upper(), help=meaning)
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?")
    parser.add_argument("--epochs", type=int, default=30)
    return parser


def fill(graph: shoal.Graph, folder: Path | None) -> None:
    if graph.info()["nodes"]:
        return
    if folder is None:
        generate(graph)
    else:
        load_folder(graph, folder)


def load_folder(graph: shoal.Graph, folder: Path) -> None:
    graph.load_edges(folder / "edges.csv")
    graph.load_nodes(folder / "nodes.csv")
    features = [folder / name for name in ("x.npy", "x.npy.gz", "x.mtx")]
    graph.load_feature("x", next(filter(Path.exists, features), features[0]))


def generate(graph: shoal.Graph, nodes: int = 3000, classes: int = 5, width: int = 32) -> None:
    """Most edges stay within a class. One node's features are too noisy to tell its class."""
    rng = np.random.default_rng(0)
    label = np.arange(nodes) % classes
    src = rng.integers(nodes, size=5 * nodes)
    same_class = (src + classes * rng.integers(nodes, size=len(src))) % nodes
    dst = np.where(rng.random(len(src)) < 0.8, same_class, rng.integers(nodes, size=len(src)))
    graph.add_edges(np.concatenate([src, dst]), np.concatenate([dst, src]))
    x = rng.normal(size=(classes, width))[label] + 4 * rng.normal(size=(nodes, width))
    split = rng.choice(["train", "val", "test"], nodes, p=[0.1, 0.2, 0.7])
    graph.set_features(range(nodes), {"x": x.astype(np.float32), "label": label, "split": split})

"""Train GraphSAGE on batches from Shoal.

DIR holds edges.csv (src,dst), nodes.csv (id,label,split, where split is train, val or test) and
the features as x.npy, x.npy.gz or x.mtx. Without DIR, a graph with learnable labels is generated.
"""

import argparse
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sage import BATCH_SIZE, FANOUT, fit, make_model

import shoal
from shoal.pyg import NeighborLoader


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


def prepare(graph: shoal.Graph, batch_size: int) -> tuple[Any, dict[str, NeighborLoader]]:
    """A new model, and a loader for each split."""
    ids = np.sort(graph.nodes())
    table = graph.get_features(ids, ["label", "split"])
    loaders = {
        split: NeighborLoader(
            graph,
            num_neighbors=FANOUT if split == "train" else [-1, -1],
            input_nodes=ids[table["split"] == split],
            batch_size=batch_size if split == "train" else 1024,
            shuffle=split == "train",
            world_size=None if split == "train" else 1,  # Each trainer scores all the nodes.
        )
        for split in ("train", "val", "test")
    }
    width = graph.get_features(ids[:1], ["x"])["x"].shape[1]
    return make_model(width, int(table["label"].max()) + 1), loaders


def train(graph: shoal.Graph, seed: int, epochs: int) -> float:
    torch.manual_seed(seed)
    model, loaders = prepare(graph, BATCH_SIZE)
    score = fit(model, loaders, epochs)
    print(f"Seed {seed}: test accuracy {score:.1%}. The training loader's report:")
    print(loaders["train"].stats(), end="\n\n")
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--runs", type=int, default=5, help="one run for each seed from 0")
    parser.add_argument("--graph", help="a new directory or an empty cluster (default: in memory)")
    args = parser.parse_args()
    try:
        with shoal.open(args.graph) as graph:
            if args.folder is None:
                generate(graph)
            else:
                load_folder(graph, args.folder)
            scores = [train(graph, seed, args.epochs) for seed in range(args.runs)]
    except shoal.Error as error:
        raise SystemExit(error) from None
    print(f"Mean test accuracy over {args.runs} seeds: {statistics.mean(scores):.1%}")


if __name__ == "__main__":
    main()

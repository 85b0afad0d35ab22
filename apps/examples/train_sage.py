"""Train GraphSAGE on batches from Shoal."""

import statistics
from typing import Any

import torch
from node_data import fill, make_parser
from sage import BATCH_SIZE, FANOUT, fit, make_model

import shoal
from shoal.pyg import NeighborLoader


def prepare(
    graph: shoal.Graph, batch_size: int, distributed: bool = False
) -> tuple[Any, dict[str, NeighborLoader]]:
    """A new model, and a loader for each split."""
    ids = graph.nodes()
    table = graph.get_features(ids, ["label", "split"])
    loaders = {
        split: NeighborLoader(
            graph,
            num_neighbors=FANOUT if split == "train" else [-1, -1],
            input_nodes=table["split"] == split,
            batch_size=batch_size if split == "train" else 1024,
            shuffle=split == "train",
            distributed=distributed and split == "train",  # Each trainer scores all the nodes.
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
    parser = make_parser(__doc__)
    parser.add_argument("--runs", type=int, default=5, help="one run for each seed from 0")
    parser.add_argument("--graph", help="a directory or a cluster (default: in memory)")
    args = parser.parse_args()
    try:
        with shoal.open(args.graph) as graph:
            fill(graph, args.folder)
            scores = [train(graph, seed, args.epochs) for seed in range(args.runs)]
    except shoal.Error as error:
        raise SystemExit(error) from None
    print(f"Mean test accuracy over {args.runs} seeds: {statistics.mean(scores):.1%}")


if __name__ == "__main__":
    main()

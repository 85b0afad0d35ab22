"""Train GraphSAGE on samples, then score every node from all its neighbours.

The scores are stored in the graph as the feature "scores".
"""

import numpy as np
import torch
from node_data import fill, make_parser
from sage import BATCH_SIZE, FANOUT, fit, make_model
from torch.nn.functional import normalize

import shoal
from shoal.pyg import NeighborLoader, infer


class Scorer(torch.nn.Module):
    """The trained model with its input step, as a function of x and edge_index."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        return torch.as_tensor(self.model(normalize(x, p=1), edge_index))


def train_and_score(graph: shoal.Graph, epochs: int, workers: "int | shoal.ray.Actors") -> None:
    torch.manual_seed(0)
    ids = graph.nodes()
    table = graph.get_features(ids, ["label", "split"])
    loaders = {
        split: NeighborLoader(graph, FANOUT, ids[table["split"] == split], batch_size=BATCH_SIZE)
        for split in ("train", "val", "test")
    }
    width = graph.get_features(ids[:1], ["x"])["x"].shape[1]
    model = make_model(width, int(table["label"].max()) + 1)
    print(f"Test accuracy on samples: {fit(model, loaders, epochs):.1%}")
    print(loaders["train"].stats(), end="\n\n")

    version = infer(graph, Scorer(model), "x", into="scores", workers=workers)
    test = table["split"] == "test"
    scores = graph.get_features(ids[test], ["scores"])["scores"]
    accuracy = np.mean(scores.argmax(1) == table["label"][test])
    print(f"Stored scores for {len(ids):,} nodes as version {version}.")
    print(f"Test accuracy on all neighbours: {accuracy:.1%}")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--workers", type=int, default=2, help="processes for the inference")
    parser.add_argument("--graph", help="a directory or a cluster (default: in memory)")
    args = parser.parse_args()
    try:
        with shoal.open(args.graph) as graph:
            fill(graph, args.folder)
            train_and_score(graph, args.epochs, args.workers)
    except shoal.Error as error:
        raise SystemExit(error) from None


if __name__ == "__main__":
    main()

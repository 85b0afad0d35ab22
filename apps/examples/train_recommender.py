"""Train a temporal recommender on batches from Shoal.

DIR is a MovieLens folder, with ratings.csv or ratings.csv.gz (userId,movieId,rating,timestamp).
"""

import argparse
import statistics
from pathlib import Path

import numpy as np
import torch
from recommender import RATES, Recommender, fit, make_loaders

import shoal
from shoal.pyg import LinkNeighborLoader


def train(graph: shoal.Graph, seed: int, epochs: int) -> float:
    torch.manual_seed(seed)
    ratings = graph.edges(type=RATES)
    links, times = torch.tensor(np.stack([ratings.src, ratings.dst])), torch.tensor(ratings.time)
    loaders = make_loaders(LinkNeighborLoader, graph, links, times, "edge_time")
    score = fit(Recommender(torch.tensor(graph.nodes(type="movie"))), loaders, epochs)
    print(f"Seed {seed}: test AUC {score:.1%}. The training loader's report:")
    print(loaders["train"].stats(), end="\n\n")
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--runs", type=int, default=1, help="one run for each seed from 0")
    parser.add_argument("--graph", help="a new directory or an empty cluster (default: in memory)")
    args = parser.parse_args()
    ratings = min(args.folder.glob("ratings.csv*"), default=args.folder / "ratings.csv")
    try:
        with shoal.open(args.graph) as graph:
            graph.load_edges(ratings, type=RATES, src="userId", dst="movieId", undirected=True)
            scores = [train(graph, seed, args.epochs) for seed in range(args.runs)]
    except shoal.Error as error:
        raise SystemExit(error) from None
    print(f"Mean test AUC over {args.runs} seeds: {statistics.mean(scores):.1%}")


if __name__ == "__main__":
    main()

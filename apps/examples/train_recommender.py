"""Train a temporal recommender on batches from Shoal, then recommend movies to some users.

DIR is a MovieLens folder, with ratings.csv or ratings.csv.gz (userId,movieId,rating,timestamp),
and for the titles movies.csv. Every user and movie gets the feature "embedding".
"""

import argparse
import csv
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recommender import RATED_BY, RATES, Recommender, area_under_curve, fit, make_loaders

import shoal
from shoal.pyg import LinkNeighborLoader, infer


class Embedder(torch.nn.Module):
    """The trained model up to its last step, which scores pairs."""

    def __init__(self, model: Recommender) -> None:
        super().__init__()
        self.model = model

    def forward(self, data: Any) -> dict[str, torch.Tensor]:
        return self.model.embed(data)


def train(graph: shoal.Graph, seed: int, epochs: int, is_fair: bool) -> tuple[Recommender, float]:
    """If `is_fair`, having no ratings yet is a sign of neither a true pair nor a false one."""
    torch.manual_seed(seed)
    ratings = graph.edges(type=RATES)
    links, times = torch.tensor(np.stack([ratings.src, ratings.dst])), torch.tensor(ratings.time)
    if is_fair:
        before = times - 1
        is_known = graph.degree(ratings.src, direction="out", time=before, type=RATES) > 0
        is_known &= graph.degree(ratings.dst, time=before, type=RATES) > 0
        kept = torch.from_numpy(is_known)
        links, times = links[:, kept], times[kept]

    def loaders_with(**negatives: Any) -> dict[str, Any]:
        loader = partial(LinkNeighborLoader, existing_negatives=is_fair, **negatives)
        return make_loaders(loader, graph, links, times, "edge_time")

    loaders, model = loaders_with(), Recommender(torch.tensor(graph.nodes(type="movie")))
    score = fit(model, loaders, epochs)
    harder = area_under_curve(model, loaders_with(historical_negatives=0.5)["test"])
    print(f"Seed {seed}: test AUC {score:.1%}, or {harder:.1%} with half the negatives historical.")
    print("The training loader's report:", loaders["train"].stats(), sep="\n", end="\n\n")
    return model, score


def read_titles(path: Path) -> dict[int, str]:
    if not path.exists():
        return {}
    with path.open(encoding="utf-8", newline="") as file:
        return {int(row["movieId"]): row["title"] for row in csv.DictReader(file)}


def recommend(graph: shoal.Graph, titles: dict[int, str]) -> None:
    """For the first three users, the five best movies among those that they have not rated."""
    users, movies = graph.nodes(type="user", size=3), graph.nodes(type="movie")
    tastes = graph.get_features(users, ["embedding"], type="user")["embedding"]
    scores = tastes @ graph.get_features(movies, ["embedding"], type="movie")["embedding"].T
    for user, own in zip(users, scores, strict=True):
        ranked = movies[np.argsort(-own)]
        rated = graph.sample_neighbors([user], type=RATED_BY).ids
        print(f"For user {user}:")
        for movie in ranked[~np.isin(ranked, rated)][:5]:
            print(f"  {titles.get(movie, f'Movie {movie}')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--runs", type=int, default=1, help="one run for each seed from 0")
    parser.add_argument(
        "--any-negatives", action="store_true", help="also nodes that came later, as PyG draws"
    )
    parser.add_argument("--graph", help="a new directory or an empty cluster (default: in memory)")
    args = parser.parse_args()
    ratings = min(args.folder.glob("ratings.csv*"), default=args.folder / "ratings.csv")
    try:
        with shoal.open(args.graph) as graph:
            graph.load_edges(ratings, type=RATES, src="userId", dst="movieId", undirected=True)
            runs = [
                train(graph, seed, args.epochs, not args.any_negatives) for seed in range(args.runs)
            ]
            models, scores = zip(*runs, strict=True)
            version = infer(graph, Embedder(models[-1]), into="embedding")
            print(f"Stored the embedding of every user and movie as version {version}.")
            recommend(graph, read_titles(args.folder / "movies.csv"))
    except shoal.Error as error:
        raise SystemExit(error) from None
    print(f"Mean test AUC over {args.runs} seeds: {statistics.mean(scores):.1%}")


if __name__ == "__main__":
    main()

"""A model that says which movie a user rates next. This is plain PyG, and works with any loader."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.nn import SAGEConv

RATES, RATED_BY = ("user", "rates", "movie"), ("movie", "rev_rates", "user")
WIDTH = 32


class Recommender(torch.nn.Module):
    """Users are known only by what they rated last, so new ones need no training."""

    def __init__(self, movie_ids: Tensor) -> None:
        super().__init__()
        self.movie_ids = movie_ids.sort().values
        self.movies = torch.nn.Embedding(len(movie_ids), WIDTH)
        torch.nn.init.normal_(self.movies.weight, std=0.1)
        self.taste = SAGEConv(WIDTH, WIDTH, root_weight=False)
        self.audience = SAGEConv(WIDTH, WIDTH)

    def embed(self, batch: Any) -> dict[str, Tensor]:
        movies = self.movies(torch.searchsorted(self.movie_ids, batch["movie"].n_id))
        size = len(movies), batch["user"].num_nodes
        users = self.taste((movies, None), batch[RATED_BY].edge_index, size)
        movies = self.audience((users.relu(), movies), batch[RATES].edge_index)
        return {"user": users, "movie": movies}

    def forward(self, batch: Any) -> Tensor:
        rows, (user, movie) = self.embed(batch), batch[RATES].edge_label_index
        return torch.linalg.vecdot(rows["user"][user], rows["movie"][movie])  # type: ignore[no-any-return]


def make_loaders(
    loader: Callable[..., Any], graph: Any, links: Tensor, times: Tensor, time_attr: str
) -> dict[str, Any]:
    """The first four fifths of the ratings train, and the last fifth test."""
    order = times.argsort(stable=True)
    splits = {"train": order[: len(order) * 4 // 5], "test": order[len(order) * 4 // 5 :]}
    return {
        split: loader(
            graph,
            num_neighbors={RATED_BY: [10, 3], RATES: [5, 0]},
            edge_label_index=(RATES, links[:, chosen]),
            edge_label_time=times[chosen] - 1,  # Just before, or the rating would give itself away.
            time_attr=time_attr,
            temporal_strategy="last",
            neg_sampling={"mode": "binary", "amount": 1},
            batch_size=512,
            shuffle=split == "train",
        )
        for split, chosen in splits.items()
    }


@torch.no_grad()
def area_under_curve(model: Recommender, loader: Iterable[Any]) -> float:
    """The chance that a true rating scores above a random pair. Ties count half."""
    pairs = [(model(batch), batch[RATES].edge_label) for batch in loader]
    scores, labels = (torch.cat(column) for column in zip(*pairs, strict=True))
    true, random = scores[labels == 1], scores[labels == 0].sort().values
    beaten = sum(torch.searchsorted(random, true, right=ties) for ties in (False, True))
    return float(torch.as_tensor(beaten).double().mean()) / (2 * len(random))


def fit(model: Recommender, loaders: dict[str, Any], epochs: int) -> float:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for _ in range(epochs):
        for batch in loaders["train"]:
            optimizer.zero_grad()
            loss = binary_cross_entropy_with_logits(model(batch), batch[RATES].edge_label)
            torch.autograd.backward(loss)
            optimizer.step()
    return area_under_curve(model, loaders["test"])

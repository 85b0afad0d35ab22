"""A graph with scattered ids is sampled by dense numbers once it has been sampled for a while."""

import numpy as np
import pytest

import shoal
from shoal.pyg import LinkNeighborLoader
from support import digest

RATES, RATED, KNOWS = (
    ("user", "rates", "item"),
    ("item", "rated", "user"),
    ("user", "knows", "user"),
)
OPTIONS = [
    {"features": ["x", "narrow", "name"], "edge_features": "stars", "edge_weights": True},
    {"features": "some", "fill": -1, "weighted": True, "edge_ids": True},
    {"disjoint": True, "replace": True},
    {"subgraph": "induced", "edge_ids": True},
    {"subgraph": "bidirectional"},
    {"time": 500, "latest": True, "edge_times": True},
    {"time": 500, "time_feature": "joined", "timeless": [RATES, RATED]},
]


def fill(g, kind):
    rng = np.random.default_rng(0)
    users = rng.integers(-(2**63), 2**63, 3000)
    users = users.astype(str).astype(object) if kind == "string" else users
    items = np.delete(np.arange(2000), [5, 132, 700])  # Dense, with gaps.
    x = rng.random((len(users), 20), np.float32)
    g.set_features(
        users, {"x": x, "name": list(map(str, users)), "joined": range(3000)}, type="user"
    )
    g.declare_feature("narrow", "float32", 20, store="int8", type="user")
    g.set_features(users, {"narrow": x}, type="user")
    g.set_features(users[::3], {"some": range(1000)}, type="user")
    g.set_features(items, {"x": x[: len(items)]}, type="item")
    who, what = rng.choice(users[:2500], 20_000), rng.choice(items, 20_000)
    values = {"weight": rng.random(20_000), "time": rng.integers(1000, size=20_000)}
    g.add_edges(who, what, type=RATES, features={"stars": range(20_000)}, **values)
    g.add_edges(what, who, type=RATED, features={"stars": range(20_000)}, **values)
    g.add_edges(who[:5000], who[-5000:], type=KNOWS, features={"stars": range(5000)})
    g.remove_nodes(users[10:40], type="user")
    g.compact()
    return users[40:]


@pytest.mark.parametrize("kind", ["int64", "string"])
def test_samples_are_the_same_bytes_before_during_and_after_the_copy(tmp_path, kind):
    with shoal.open(tmp_path) as g:
        users = fill(g, kind)

    def samples(g):
        links = LinkNeighborLoader(
            g, [2], edge_label_index=RATES, neg_sampling="binary", batch_size=50, fill=0, seed=0
        )
        batch = next(iter(links))
        yield [
            [value.numpy() for value in store.values() if hasattr(value, "numpy")]
            for store in batch.stores
        ]
        for options in OPTIONS:
            yield g.sample(users[[*range(30), 0, -1]], [4, 3], seed=1, type="user", **options)

    with shoal.open(tmp_path, readonly=True) as g:
        expected = digest(list(samples(g)))
        edges = 0
        while edges < 4 * g.info()["edges"]:
            batch = g.sample(users[:1000], [5, 5], type="user")
            edges += sum(index.shape[1] for index in batch.edge_index.values())
            assert digest(list(samples(g))) == expected

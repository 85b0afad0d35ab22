"""PyG's own NodeLoader and LinkLoader on Shoal's stores and sampler."""

import numpy as np
import pytest
import torch
from torch_geometric.loader import LinkLoader, NodeLoader

import shoal
from shoal.pyg import FeatureStore, GraphStore, LinkNeighborLoader, NeighborLoader, Sampler
from support import refused

CLUSTER = 3, 1

RATES = "user", "rates", "movie"


def fill(g, types, nodes=40, edges=200):
    random = np.random.default_rng(0)
    for type in types:
        src, dst, time = random.integers(nodes, size=(3, edges))
        g.add_edges(src, dst, time=time, type=type)
        features = {"x": random.random((nodes, 3)), "y": range(nodes), "name": ["n"] * nodes}
        g.set_features(range(nodes), features, type=type[0])
    return FeatureStore(g), GraphStore(g)


def assert_same(stock, own):
    def fields(batch):
        return {store._key: dict(store) for store in batch.stores if len(store)}

    for theirs, ours in zip(stock, own, strict=True):
        for store in ours.edge_stores:
            store.pop("edge_time", None)  # PyG asks its stores for nothing about edges.
        torch.testing.assert_close(fields(theirs), fields(ours), rtol=0, atol=0)


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    "how", [{}, {"time_attr": "edge_time"}, {"subgraph_type": "bidirectional"}], ids=str
)
def test_stock_loaders_give_what_shoals_own_do(g, typed, how):
    stores = fill(g, [RATES, ("movie", "rev_rates", "user")] if typed else [("n", "to", "n")])
    sampler, ids = Sampler(g, [-1, -1], **how), torch.arange(0, 40, 3)
    times = ids + 9 if "time_attr" in how else None
    nodes = ("movie", ids) if typed else ids
    assert_same(
        NodeLoader(stores, sampler, nodes, times, batch_size=5),
        NeighborLoader(stores, [-1, -1], nodes, times, batch_size=5, **how),
    )
    links = (RATES if typed else None, torch.stack([ids, ids.flip(0)])), ids / 2, times
    assert_same(
        LinkLoader(stores, sampler, *links, batch_size=5),
        LinkNeighborLoader(g, [-1, -1], *links, batch_size=5, **how),
    )


def test_negatives(g):
    stores = fill(g, [RATES, ("movie", "rev_rates", "user")])
    sampler, edges = Sampler(g, [2], strict_negatives=True), g.edges(type=RATES)
    (batch,) = LinkLoader(stores, sampler, RATES, neg_sampling=("triplet", 3), batch_size=200)
    users, movies = batch["user"], batch["movie"]
    assert users.y[users.src_index].tolist() == edges.src.tolist()
    assert movies.y[movies.dst_pos_index].tolist() == edges.dst.tolist()
    drawn = edges.src[:, None] * 40 + movies.y[movies.dst_neg_index].numpy()
    assert drawn.shape == (200, 3) and not np.isin(drawn, edges.src * 40 + edges.dst).any()
    batch = next(iter(LinkLoader(stores, sampler, RATES, neg_sampling="binary", batch_size=2)))
    assert batch[RATES].edge_label.tolist() == [1, 1, 0, 0]
    with refused("unknown_type", "name one"):
        next(iter(NodeLoader(stores, sampler, torch.tensor([0]))))


@pytest.mark.parametrize("context", [None, "fork", "spawn"])
def test_the_graph_stays_on_the_servers(start, context):
    with shoal.open(start(3).address, shared_memory=False) as g:
        stores, before = fill(g, [("n", "to", "n")], 1000, 200_000), g.traffic()["bytes_received"]
        workers = {"num_workers": 1, "multiprocessing_context": context} if context else {}
        loader = NodeLoader(
            stores, Sampler(g, [3]), ("n", torch.arange(4)), batch_size=2, **workers
        )
        epochs = []
        for seed in (1, 2) if context else (1, 1, 2):
            torch.manual_seed(seed)
            epochs.append([batch["n"].y.tolist() for batch in loader])
        assert [ids[:2] for ids in epochs[0]] == [[0, 1], [2, 3]]
        assert epochs[0] == epochs[-2] != epochs[-1]
        assert g.traffic()["bytes_received"] - before < 200_000


def test_reading_and_writing_through_the_stores(g):
    features, graph = FeatureStore(g), GraphStore(g)
    x = torch.arange(8.0).view(4, 2)
    features["user", "x", None] = x
    features.update_tensor(torch.tensor([[9.0, 9]]), "user", "x", torch.tensor([2]))
    x[2] = 9
    for index in (None, slice(1, 3), 2, torch.tensor([3, 0, 3]), torch.tensor([1, 0, 0, 1]) > 0):
        assert torch.equal(
            features.get_tensor("user", "x", index), x if index is None else x[index]
        )
    assert features.get_tensor_size("user", "x") == (4, 2)
    with refused("unsupported"):
        features.remove_tensor("user", "x", None)

    rows = torch.tensor([0, 2, 2, 2, 3]), torch.tensor([1, 0, 1])
    graph.put_edge_index(rows, RATES, "csr", size=(4, 3))
    assert torch.stack(graph.get_edge_index(RATES, "coo")).tolist() == [[0, 0, 3], [1, 0, 1]]
    assert [(attr.edge_type, attr.size) for attr in graph.get_all_edge_attrs()] == [(RATES, (4, 3))]
    with refused("invalid_argument", "already"):
        graph.put_edge_index(rows, RATES, "csr")
    graph.remove_edge_index(RATES, "coo")
    assert g.info()["edges"] == 0


def test_shoals_loaders_honour_a_pair_of_stores(g):
    g.add_edges([1], [0])
    g.set_features([0], {"x": [5], "y": [6]})
    stores = FeatureStore(g, features=["x"], fill=-1), GraphStore(g)
    (batch,) = NeighborLoader(stores, [1], [0])
    assert batch.x.tolist() == [5, -1] and "y" not in batch
    with shoal.open() as other:
        other.set_features([0, 1], {"x": [7, 8]})
        (batch,) = NeighborLoader((FeatureStore(other), stores[1]), [1], [0])
    assert batch.x.tolist() == [7, 8]

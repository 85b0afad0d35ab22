"""Small inputs that broke other graph engines."""

from collections import Counter

import numpy as np
import pytest

import shoal
from shoal.pyg import LinkNeighborLoader
from support import edges_of, pairs_of, refused

CLUSTER = 3, 2


def test_biased_draw(g):
    def draws(graph, count):
        graph.add_edges([1, 2, 3, 4], [0] * 4)
        return [frozenset(graph.sample([0], [2], seed=s).n_id[1:].tolist()) for s in range(count)]

    # A cluster takes minutes over so many calls, so it is held to the same draws on a share.
    with shoal.open() as embedded:
        every = draws(embedded, 60_000)
    assert draws(g, 500) == every[:500]
    pairs = Counter(every)
    assert len(pairs) == 6
    assert all(abs(count - 10_000) <= 500 for count in pairs.values())


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("fanout", [2, 3, -1])
def test_zero_weight(g, replace, fanout):
    g.add_edges([1, 2, 3, 1], [0, 0, 0, 4], weight=[0, 1, 0, 0])
    for seed in range(50):
        batch = g.sample([0, 4], [fanout], weighted=True, replace=replace, seed=seed)
        assert pairs_of(batch) == [(2, 0)] * (fanout if replace and fanout > 0 else 1)


def test_skewed_weights(g):
    g.add_edges(range(1, 101), [0] * 100, weight=np.where(np.arange(1, 101) == 42, 1e30, 1e-30))
    for seed in range(50):
        neighbours = g.sample([0], [5], weighted=True, seed=seed).n_id[1:]
        assert len(set(neighbours)) == 5
        assert 42 in neighbours


def test_negative_weight(g, file):
    g.load_edges(file("1,0,-10\n2,0,4\n"), type="user:trusts:user")
    assert g.info()["weight_sum"] == -6
    assert pairs_of(g.sample([0], [2])) == [(1, 0), (2, 0)]
    with refused("negative_weight", "user:trusts:user"):
        g.sample([0], [2], weighted=True)
    with refused("bad_number", ":2, column 3"):
        g.load_edges(file("1,0,1\n2,0,NaN\n"))
    with refused("bad_number", "position 1"):
        g.add_edges([1, 2], [0, 0], weight=[1, np.nan])
    assert g.info()["version"] == 1


def test_isolated_seeds(g):
    g.set_features(range(4), {"x": [10, 11, 12, 13]})
    g.add_edges([0], [1])
    batch = g.sample([2, 3], [2, 2], features=["x"])
    assert batch.n_id.tolist() == [2, 3]
    assert batch.features["x"].tolist() == [12, 13]
    assert batch.edge_index.shape == (2, 0)
    assert batch.num_sampled_edges == [0, 0]


@pytest.mark.parametrize("options", [{}, {"weighted": True}, {"p": 0.5, "q": 2}])
def test_dead_end_walk(g, options):
    g.add_nodes(range(4))
    g.add_edges([1, 2], [2, 1], weight=[1, 2])
    walks = g.random_walks([0, 1], 3, **options)
    assert walks.ids.tolist() == [[0, 0, 0, 0], [1, 2, 1, 2]]
    assert walks.steps.tolist() == [0, 3]


def test_parallel_edges(g):
    g.add_edges([1, 1, 2], [0, 0, 0], features={"f": [10, 20, 30]})
    batch = g.sample([0], [-1], edge_ids=True, edge_features=["f"])
    assert pairs_of(batch) == [(1, 0), (1, 0), (2, 0)]
    assert batch.e_id.tolist() == [0, 1, 2]
    assert batch.edge_features["f"].tolist() == [10, 20, 30]


def test_large_ids(g, file):
    g.load_edges(file("4294967297 5\n1 6\n9223372036854775807 6\n"))
    assert sorted(g.nodes().tolist()) == [1, 5, 6, 4294967297, 2**63 - 1]
    assert pairs_of(g.sample([5, 6], [-1])) == [(4294967297, 5), (1, 6), (2**63 - 1, 6)]


@pytest.mark.parametrize("far", [2_000_000_000, 127 * 15_748_031])
def test_far_apart_ids(tmp_path, far):
    with shoal.open(tmp_path) as graph:
        graph.add_edges([0, far], [far, 0])
        graph.set_features([0, far], {"x": np.ones((2, 8))})
        graph.compact()
        assert graph.sample([0], [1, 1], features=["x"]).n_id.tolist() == [0, far]
    assert sum(path.stat().st_size for path in tmp_path.glob("*.segment")) < 10_000


@pytest.mark.parametrize("servers", [0, 4])
def test_empty_type_or_shard(start, servers):
    with shoal.open(start(servers).address if servers else None) as g:
        buys, likes = ("user", "buys", "item"), ("user", "likes", "item")
        g.add_edges([0], [0], type=buys)
        g.add_edges([], [], type=likes)
        (batch,) = g.loader([0], [2, 2], type="item")
        assert batch.edge_index[buys].shape == (2, 1)
        assert batch.edge_index[likes].shape == (2, 0)


@pytest.mark.parametrize("latest", [False, True])
@pytest.mark.parametrize("fanout", [-1, 5])
def test_future_edge(g, fanout, latest):
    g.add_edges([1, 2, 3, 4], [0, 0, 0, 1], time=[5, 10, 15, 12])
    batch = g.sample([0], [fanout, fanout], time=[10], latest=latest)
    assert sorted(pairs_of(batch)) == [(1, 0), (2, 0)]


def test_one_node_two_times(g):
    g.add_edges([1, 2, 3, 4], [0, 0, 0, 1], time=[5, 10, 15, 12])
    batch = g.sample([0, 0], [-1], time=[6, 20])
    assert [batch.n_id[batch.batch == tree].tolist() for tree in (0, 1)] == [[0, 1], [0, 1, 2, 3]]
    assert np.array_equal(*batch.batch[batch.edge_index])


@pytest.mark.parametrize("fanout", [-1, 1, 2])
def test_leaked_target(g, fanout):
    g.add_edges([0, 1, 0, 2], [1, 0, 2, 0])
    loader = LinkNeighborLoader(g, [fanout] * 3, [[0], [1]], exclude_links=True)
    for _ in range(20):
        (batch,) = loader
        assert pairs_of(batch) == [(2, 0), (0, 2)]


def test_uneven_ranks(g):
    g.add_nodes(range(13))
    shares = [
        list(g.loader(range(13), [1], batch_size=3, shuffle=True, rank=rank, world_size=4))
        for rank in range(4)
    ]
    assert [len(share) for share in shares] == [2] * 4
    real = [batch.n_id for share in shares for batch in share if not batch.is_padding]
    assert sorted(np.concatenate(real)) == list(range(13))
    assert all(len(batch.n_id) for share in shares for batch in share)


def test_threads_do_not_change_the_sample(start):
    def epochs(target=None, threads=None):
        with shoal.open(target, threads=threads) as graph:
            for relation in "abc":
                graph.add_edges(range(1, 21), [0] * 20, type=("node", relation, "node"))
            loader = graph.loader([0] * 40, [3], batch_size=1, seed=7, edge_ids=True)
            batches = [graph.sample([0], [3], seed=7, edge_ids=True), *loader, *loader]
        parts = ([*b.n_id.values(), *b.edge_index.values(), *b.e_id.values()] for b in batches)
        return [[array.tobytes() for array in arrays] for arrays in parts]

    alone = epochs(threads=1)
    assert alone == epochs(threads=8)
    assert all(alone == epochs(start(servers).address) for servers in (2, 5))
    assert len({tuple(batch) for batch in alone}) > 70
    assert len(set(alone[0][-3:])) == 3


@pytest.mark.parametrize(
    "text", ["0,1\n1,2\n", "# a graph\n0,1\n# more\n1,2\n", "0,1\r\n1,2\r\n", "0,1\n1,2"]
)
def test_lost_first_row(g, file, text):
    g.load_edges(file(text))
    assert edges_of(g) == [(0, 1, 1), (1, 2, 1)]


def test_time_read_as_weight(g, file):
    path = file("1 2 1082040961\n3 2 1082040900\n5 2 1082414391\n")
    with refused("ambiguous_input", "--time", "--weight"):
        g.load_edges(path)
    g.load_edges(path, time=3)
    assert g.sample_neighbors([2]).ids.tolist() == [3, 1, 5]
    assert g.info()["weight_sum"] == 3


def test_symmetric_matrix(g, file):
    path = file("%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 5\n2 1 7\n")
    g.load_feature("x", path)
    assert g.get_features([0, 1], ["x"])["x"].tolist() == [[5, 7], [7, 0]]
    g.load_edges(path)
    assert edges_of(g) == [(0, 0, 5), (1, 0, 7), (0, 1, 7)]


@pytest.mark.parametrize(
    ("read", "arguments"),
    [
        ("nodes", ()),
        ("random_nodes", (2,)),
        ("sample_neighbors", (["a"],)),
        ("random_walks", (["a"], 1)),
    ],
)
def test_a_node_may_be_removed_before_its_string_id_is_looked_up(monkeypatch, read, arguments):
    g = shoal.open()
    g.add_edges(["a", "b"], ["b", "a"])
    look_up = g._ids

    def remove_first(*given):
        g.remove_nodes(["b"])
        return look_up(*given)

    monkeypatch.setattr(g, "_ids", remove_first)
    found = getattr(g, read)(*arguments)
    assert g.nodes().tolist() == ["a"]
    assert "b" not in np.ravel(getattr(found, "ids", found)).tolist()

import numpy as np
import pytest

import shoal
from support import pairs_of, refused

CLUSTER = 3, 1


def oracle(src, dst, seeds, hops):
    """Nodes, (neighbour, target, edge id) triples and counts of a full expansion, in order."""
    by_target = np.argsort(dst, kind="stable")
    targets = dst[by_target]
    nodes, place = list(seeds), {}
    for i, seed in enumerate(seeds):
        place.setdefault(seed, i)
    edges, node_counts, edge_counts = [], [len(nodes)], []
    for _ in range(hops):
        known_nodes, known_edges = len(nodes), len(edges)
        for target in range(known_nodes - node_counts[-1], known_nodes):
            key = dst.dtype.type(nodes[target])
            for edge in by_target[targets.searchsorted(key) : targets.searchsorted(key, "right")]:
                if place.setdefault(src[edge].item(), len(nodes)) == len(nodes):
                    nodes.append(src[edge].item())
                edges.append([place[src[edge].item()], target, edge])
        node_counts.append(len(nodes) - known_nodes)
        edge_counts.append(len(edges) - known_edges)
    return nodes, edges, node_counts, edge_counts


def assert_matches_oracle(batch, src, dst, seeds):
    nodes, edges, node_counts, edge_counts = oracle(src, dst, seeds, len(batch.num_sampled_edges))
    assert batch.n_id.tolist() == nodes
    assert np.vstack([batch.edge_index, batch.e_id]).T.tolist() == edges
    assert (batch.num_sampled_nodes, batch.num_sampled_edges) == (node_counts, edge_counts)


@pytest.mark.parametrize("name", ["cora", "pubmed"])
def test_full_fanout_on_citation_graphs(g, data, name):
    src, dst = np.loadtxt(data / name / "edges.csv", np.int64, delimiter=",", skiprows=1).T
    g.load_edges(data / name / "edges.csv")
    seeds = np.random.default_rng(0).permutation(src.max() + 1)[:1000]
    for batch in g.loader(seeds, [-1, -1, -1], batch_size=128, shuffle=True, edge_ids=True):
        assert_matches_oracle(batch, src, dst, seeds[batch.input_id].tolist())


ID_SPACES = {
    "dense": lambda rng, n: np.arange(n),
    "gappy": lambda rng, n: 10**12 + rng.choice(3 * n, n, replace=False),
    "signed": lambda rng, n: rng.integers(-(2**63), 2**63, n),
    "unsigned": lambda rng, n: rng.integers(0, 2**64, n, np.uint64),
    "one partition": lambda rng, n: 127 * 2**20 * np.arange(n),
    "strings": lambda rng, n: np.array([f"né {i}" for i in range(n)]),
}


@pytest.mark.parametrize("space", ID_SPACES)
@pytest.mark.parametrize("seed", range(4))
def test_full_fanout_on_random_graphs(g, space, seed):
    rng = np.random.default_rng(seed)
    ids = ID_SPACES[space](rng, [3, 40, 700, 9000][seed])
    src, dst = ids[(rng.random((2, 4 * len(ids))) ** 2 * len(ids)).astype(int)]
    for part in np.array_split(np.arange(len(src)), 3):
        g.add_edges(src[part], dst[part])
    x = rng.random((len(ids), 3), np.float32)
    g.set_features(ids, {"x": x})
    row_of = {id: row for row, id in enumerate(ids.tolist())}
    for hops in range(4):
        seeds = rng.choice(ids, 50)
        batch = g.sample(seeds, [-1] * hops, features=["x"], edge_ids=True)
        assert_matches_oracle(batch, src, dst, seeds.tolist())
        assert np.array_equal(batch.features["x"], x[[row_of[id] for id in batch.n_id.tolist()]])


@pytest.mark.parametrize("stride", [1, 2**40 + 1])
def test_a_frontier_larger_than_one_sweep(g, stride):
    nodes = 300_000
    src, dst = stride * np.random.default_rng(0).integers(nodes, size=(2, nodes))
    g.add_edges(src, dst)
    x = np.arange(nodes * 12, dtype=np.float32).reshape(nodes, 12)
    g.set_features(stride * np.arange(nodes), {"x": x})
    seeds = stride * np.arange(0, nodes, 2)
    batch = g.sample(seeds, [-1], features=["x"], edge_ids=True)
    assert np.array_equal(np.sort(batch.e_id), np.flatnonzero(dst // stride % 2 == 0))
    assert np.array_equal(batch.n_id[batch.edge_index], [src[batch.e_id], dst[batch.e_id]])
    assert len(np.unique(batch.n_id)) == len(batch.n_id)
    assert np.array_equal(batch.features["x"], x[batch.n_id // stride])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("replace", [False, True])
def test_limited_fanout_draws_real_edges_in_the_right_number(g, weighted, replace):
    rng = np.random.default_rng(1)
    src, dst = (rng.random((2, 30_000)) ** 3 * 2000).astype(int)
    weight = rng.random(len(src), np.float32) ** 8 + np.float32(1e-20)
    g.add_edges(src, dst, weight=weight)
    options = {"weighted": weighted, "replace": replace, "edge_ids": True, "edge_weights": True}
    batch = g.sample(np.unique(dst)[:60], [100, 7, 0], **options)
    assert np.array_equal(batch.n_id[batch.edge_index], [src[batch.e_id], dst[batch.e_id]])
    assert np.array_equal(batch.edge_weight, weight[batch.e_id])
    fanout = np.repeat([100, 7, 0, 0], batch.num_sampled_nodes)
    degree = np.bincount(dst, minlength=2000)[batch.n_id]
    expected = fanout * (degree > 0) if replace else np.minimum(fanout, degree)
    assert np.array_equal(np.bincount(batch.edge_index[1], minlength=len(degree)), expected)
    assert replace or len(np.unique(batch.e_id)) == len(batch.e_id)


def test_types_keep_their_own_nodes_and_fanouts(g):
    rates, follows = ("user", "rates", "movie"), ("user", "follows", "user")
    g.add_edges(["ann", "bo", "ann"], [1, 1, 2], type=rates, features={"stars": [5, 3, 4]})
    g.add_edges(["cy"], ["bo"], type=follows)
    g.set_features([1, 2], {"year": [1995, 2001]}, type="movie")
    with refused("unknown_type", '"user", "movie"'):
        g.sample([1], [1])
    fanout = {rates: [-1, 0], follows: [0, -1]}
    batch = g.sample([1], fanout, type="movie", features="year", edge_features="stars")
    assert batch.n_id["user"].tolist() == ["ann", "bo", "cy"]
    assert batch.num_sampled_nodes == {"user": [0, 2, 1], "movie": [1, 0, 0]}
    assert batch.edge_index[rates].tolist() == [[0, 1], [0, 0]]
    assert batch.edge_index[follows].tolist() == [[2], [1]]
    assert batch.edge_features[rates]["stars"].tolist() == [5, 3]
    assert batch.features["movie"]["year"].tolist() == [1995]
    with refused("invalid_argument", "user:follows:user"):
        g.sample([1], {rates: [1]}, type="movie")


def test_one_hop_in_either_direction(g):
    g.add_edges([1, 2, 1], [0, 0, 3], weight=[0.5, 2, 4])
    found = g.sample_neighbors([0, 99, 3, 0])
    assert found.ids.tolist() == [1, 2, 1, 1, 2]
    assert found.offsets.tolist() == [0, 2, 2, 3, 5]
    assert found.weights.tolist() == [0.5, 2, 4, 0.5, 2]
    assert g.sample_neighbors([1], direction="out").ids.tolist() == [0, 3]


def test_a_repeated_seed_is_kept_and_expanded(g):
    g.add_edges([1, 0], [0, 1])
    batch = g.sample([0, 0], [-1, -1])
    assert batch.n_id.tolist() == [0, 0, 1]
    assert batch.edge_index.tolist() == [[2, 2, 0], [0, 1, 2]]
    assert pairs_of(g.sample([], [3])) == []


def test_bad_requests_name_their_cause(g):
    with refused("unknown_type", "no nodes"):
        g.sample([0], [1])
    g.add_edges([1], [0])
    g.set_features([0], {"x": [1.0]})
    for code, mention, seeds, fanout, options in [
        ("unknown_node", "node -7", [0, -7], [1], {}),
        ("unknown_feature", '"x"', [0], [1], {"features": ["y"]}),
        ("unset_feature", "Node 1", [0], [1], {"features": ["x"]}),
        ("invalid_argument", "-2", [0], [-2], {}),
        ("invalid_argument", "[15, 10]", [0], 5, {}),
        ("limit_exceeded", "64 hops", [0], [1] * 65, {}),
        ("limit_exceeded", "edges", [0], [2**30], {"replace": True}),
        ("type_mismatch", "float64", [0.5], [1], {}),
        ("type_mismatch", "flatnonzero", [True, False], [1], {}),
    ]:
        with refused(code, mention):
            g.sample(seeds, fanout, **options)
    assert g.sample([0], [1], features=["x"], fill=-1).features["x"].tolist() == [1, -1]
    assert isinstance(g.sample([0], [1]), shoal.Batch)

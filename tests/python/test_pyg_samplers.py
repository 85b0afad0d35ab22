"""ShaDow, GraphSAINT, HGT, the walk models and PageRank: their chances, layouts and seeds."""

import copy
from collections import Counter

import numpy as np
import pytest
import torch
import torch_geometric
from torch_geometric.data import Data, HeteroData

import shoal
import shoal.pyg
import subgraph_chances as exact
from chances import assert_fits
from shoal.pyg import HGTLoader, MetaPath2Vec, Node2Vec, PageRankLoader, ShaDowKHopSampler
from shoal.pyg._saint import WeightedDraws
from subgraph_chances import BUYS, EDGES, KNOWS, NODES, SELLS, TYPED, rows, saint_loader, small

SAINTS = ["Node", "Edge", "RandomWalk"]
WITH_DEAD_END = [edge for edge in EDGES if edge[0] != 5]


def random_data(nodes=60, edges=400):
    """With self-loops, parallel edges, and nodes that have no edges."""
    generator = torch.Generator().manual_seed(0)
    return Data(
        edge_index=torch.randint(nodes - 3, (2, edges), generator=generator),
        x=torch.rand(nodes, 3, generator=generator),
        y=torch.arange(nodes),
        edge_attr=torch.arange(edges),
    )


def random_typed():
    generator, data = torch.Generator().manual_seed(0), HeteroData()
    for name in ("user", "item"):
        data[name].x = torch.rand(40, 2, generator=generator)
    for name in TYPED:
        data[name].edge_index = torch.randint(40, (2, 150), generator=generator)
    return data


def edges_among(data, nodes):
    """(source's place, target's place, id), in PyG's order."""
    place = {node: i for i, node in enumerate(nodes)}
    ends = enumerate(data.edge_index.t().tolist())
    return sorted((place[u], place[v], e) for e, (u, v) in ends if u in place and v in place)


def listed_edges(batch):
    return list(zip(*batch.edge_index.tolist(), batch.edge_attr.tolist(), strict=True))


@pytest.mark.parametrize(
    ("depth", "count", "replace"), [(2, 1, False), (2, 2, False), (2, 2, True), (4, 1, False)]
)
def test_shadow_chances(depth, count, replace):
    roots = torch.zeros(20_000, dtype=torch.long)
    loader = ShaDowKHopSampler(small(), depth, count, roots, replace, batch_size=5000, seed=1)
    found = Counter()
    for batch in loader:
        found.update(tuple(part.tolist()) for part in batch.name.split(batch.ptr.diff().tolist()))
    assert_fits(found, exact.shadow((0,), depth, count, replace))


@pytest.mark.parametrize(("depth", "replace"), [(0, False), (2, False), (3, False), (2, True)])
def test_shadow_has_each_subgraph_whole_and_in_order(depth, replace):
    data = random_data()
    data.name, data.note = torch.arange(60), "kept"
    roots = torch.tensor([59, 7, 3, 7, 20])
    [batch] = ShaDowKHopSampler(data, depth, 2, roots, replace, batch_size=8)
    assert torch.equal(batch.name[batch.root_n_id], roots) and torch.equal(batch.y, roots)
    assert torch.equal(batch.batch, torch.repeat_interleave(batch.ptr.diff()))
    assert torch.equal(batch.batch[batch.root_n_id], torch.arange(5))
    assert torch.equal(batch.x, data.x[batch.name]) and batch.note == "kept"
    expected = []
    for start, end in zip(batch.ptr.tolist(), batch.ptr[1:].tolist(), strict=False):
        nodes = batch.name[start:end].tolist()
        assert nodes == sorted(set(nodes))
        expected += [(start + u, start + v, e) for u, v, e in edges_among(data, nodes)]
    assert listed_edges(batch) == expected


@pytest.mark.parametrize(
    ("kind", "edges"),
    [
        *((kind, EDGES) for kind in SAINTS),
        ("RandomWalk", WITH_DEAD_END),
        ("Edge", [(0, 3), (0, 4), (1, 4), (2, 5)]),  # No edge has any weight.
    ],
)
def test_saint_chances(kind, edges):
    loader = saint_loader(shoal.pyg, kind, small(edges), 2, num_steps=2500, seed=1)
    assert_fits(Counter(tuple(b.name.tolist()) for b in loader), exact.saint(kind, 2, edges))


@pytest.mark.parametrize("kind", SAINTS)
def test_saint_has_the_induced_subgraph_in_order(kind):
    data = random_data()
    loader = saint_loader(shoal.pyg, kind, data, 12, num_steps=3)
    batches = list(loader)
    assert len(loader) == len(batches) == 3
    for batch in batches:
        assert set(batch.keys()) == {*data.keys(), "num_nodes"}
        assert batch.y.tolist() == sorted(set(batch.y.tolist()))
        assert torch.equal(batch.x, data.x[batch.y])
        assert listed_edges(batch) == edges_among(data, batch.y.tolist())


@pytest.mark.parametrize("spacing", [1, 2, 1000, 2**40])
@pytest.mark.parametrize("first", [0, 2**20 - 30])
def test_induced_edges_however_the_ids_are_spread(spacing, first):
    data, g = random_data(3000, 60_000), shoal.open()
    g.add_edges(*(first + spacing * data.edge_index.numpy()))
    for loader in (
        saint_loader(shoal.pyg, "Node", g, 150, seed=1),
        ShaDowKHopSampler(g, 2, -1, torch.tensor([first]), seed=1),
    ):
        [batch] = loader
        expected = edges_among(data, ((batch.n_id - first) // spacing).tolist())
        assert list(zip(*batch.edge_index.tolist(), batch.e_id.tolist(), strict=True)) == expected


@pytest.mark.parametrize(
    "weights", [[3], [0, 0, 1], [1, 0, 0], [1] * 9, [0, 900, *[0] * 70, 1, 0, 2], [2**60, 5, 2**60]]
)
def test_weighted_draws_find_what_a_whole_search_does(weights):
    found = WeightedDraws(np.array(weights)).draw(5000, np.random.default_rng(1))
    drawn = np.random.default_rng(1).integers(sum(weights), size=5000)
    assert found.tolist() == np.searchsorted(np.cumsum(weights), drawn, side="right").tolist()


@pytest.mark.parametrize("kind", SAINTS)
def test_saint_norms_undo_the_chances(kind, tmp_path):
    arguments = {"num_steps": 5, "sample_coverage": 1500, "save_dir": str(tmp_path)}
    data, chances = small(), exact.saint(kind, 3)
    data.number = torch.arange(len(EDGES))
    loader = saint_loader(shoal.pyg, kind, data, 3, seed=1, **arguments)

    def chance(*nodes):
        return sum(p for drawn, p in chances.items() if set(nodes) <= set(drawn))

    of_nodes = [1 / chance(node) / NODES for node in range(NODES)]
    np.testing.assert_allclose(loader.node_norm, of_nodes, rtol=0.08)
    np.testing.assert_allclose(loader.edge_norm, [chance(u) / chance(u, v) for u, v in EDGES], 0.2)
    for batch in loader:
        assert torch.equal(batch.node_norm, loader.node_norm[batch.name])
        assert torch.equal(batch.edge_norm, loader.edge_norm[batch.number])
    saved = saint_loader(shoal.pyg, kind, data, 3, seed=2, **arguments)
    assert torch.equal(saved.edge_norm, loader.edge_norm)
    with pytest.raises(shoal.Error, match="norms of another graph"):
        saint_loader(shoal.pyg, kind, small(WITH_DEAD_END), 3, **arguments)


def test_hgt_chances():
    seeds = "user", torch.zeros(3000, dtype=torch.long)
    loader = HGTLoader(exact.typed(), [1, 1], seeds, batch_size=1, seed=1)
    assert_fits(Counter(map(exact.hgt_outcome, loader)), exact.hgt((("user", 0),), 2))


def test_hgt_adds_the_numbers_asked_for_with_the_edges_among_them():
    data = random_typed()
    loader = HGTLoader(data, {"user": [3, 2], "item": [4, 0]}, "user", batch_size=10)
    for first, batch in zip(range(0, 40, 10), loader, strict=True):
        assert batch["user"].n_id[:10].tolist() == list(range(first, first + 10))
        assert (batch["user"].num_nodes, batch["item"].num_nodes) == (15, 4)
        for name in TYPED:
            ends, whole = [batch[name[0]].n_id, batch[name[2]].n_id], data[name].edge_index
            among = torch.isin(whole[0], ends[0]) & torch.isin(whole[1], ends[1])
            assert sorted(batch[name].e_id.tolist()) == among.nonzero().flatten().tolist()
            for side in (0, 1):
                found = ends[side][batch[name].edge_index[side]]
                assert torch.equal(found, whole[side, batch[name].e_id])


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.5, 3)])
def test_node2vec_chances(p, q):
    model = Node2Vec(exact.index(WITH_DEAD_END), 2, 4, 4, 20_000, p, q, num_negative_samples=2)
    [(positives, negatives)] = model.loader(sampler=[1], seed=1)
    assert_fits(rows(positives), exact.walks(1, 3, WITH_DEAD_END, p, q))
    assert len(negatives) == 40_000
    assert_fits(rows(negatives), {(1, *rest): NODES**-3 for rest in np.ndindex(*[NODES] * 3)})


def test_metapath2vec_chances():
    edges, path = exact.typed().edge_index_dict, [BUYS, SELLS]
    model = MetaPath2Vec(edges, 2, path, 3, 4, walks_per_node=20_000)
    [(positives, negatives)] = model.loader(sampler=[1], seed=1)
    assert_fits(rows(positives), exact.metapath_walks(1, path, 3))
    assert_fits(rows(negatives), {(5, a, 4 + b, c): 4**-3 for a, b, c in np.ndindex(4, 4, 4)})


def test_windows_come_in_pygs_order():
    model = Node2Vec(exact.index([(n, (n + 1) % 9) for n in range(9)]), 2, 4, 3, walks_per_node=2)
    positives, negatives = next(iter(model.loader(batch_size=2)))
    assert positives.tolist() == [[0, 1, 2], [1, 2, 3]] * 2 + [[1, 2, 3], [2, 3, 4]] * 2
    assert negatives[:4, 0].tolist() == [0, 1, 0, 1]
    assert torch.equal(negatives[:4, 1:], negatives[4:, :2])
    assert torch.equal(copy.deepcopy(model).sample([0, 1])[0], positives)


def test_a_subclass_keeps_its_own_negatives():
    class Constant(Node2Vec):
        def neg_sample(self, batch):
            return torch.full((1, 2), 5)

    positives, negatives = next(iter(Constant(exact.index(EDGES), 2, 2, 2).loader(batch_size=6)))
    assert negatives.tolist() == [[5, 5]] and set(rows(positives)) <= set(EDGES)


def step_matrix(edges, size, weights=None):
    matrix = np.zeros((size, size))
    np.add.at(matrix, tuple(np.array(edges).T), 1 if weights is None else weights)
    return matrix / np.maximum(matrix.sum(1, keepdims=True), 1e-9)


def pagerank(steps, restart):
    """Row i is node i's. What a dead end loses goes back to the start."""
    visits = np.linalg.inv(np.eye(len(steps)) - (1 - restart) * steps)
    return visits / visits.sum(1, keepdims=True)


@pytest.mark.parametrize("way", ["out", "in", "weighted", "metapath"])
def test_pagerank_shares_match_a_linear_solve(way):
    data, weights = small(WITH_DEAD_END), np.arange(1.0, len(WITH_DEAD_END) + 1)
    data.strength = torch.tensor(weights)
    arguments, steps = {
        "out": ({}, step_matrix(WITH_DEAD_END, NODES)),
        "in": ({"direction": "in"}, step_matrix([e[::-1] for e in WITH_DEAD_END], NODES)),
        "weighted": ({"weight_attr": "strength"}, step_matrix(WITH_DEAD_END, NODES, weights)),
        "metapath": (
            {"metapath": [BUYS, SELLS], "input_nodes": "user"},
            step_matrix(TYPED[BUYS], 4) @ step_matrix(TYPED[SELLS], 4),
        ),
    }[way]
    data = exact.typed() if way == "metapath" else data
    [batch] = PageRankLoader(
        data, [-1], restart=0.3, num_walks=50_000, batch_size=9, seed=1, **arguments
    )
    found, expected = np.zeros_like(steps), pagerank(steps, 0.3)
    found[tuple(batch.n_id[batch.edge_index.flip(0)].numpy())] = batch.edge_weight
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_pagerank_keeps_the_most_visited_in_each_hop():
    expected = pagerank(step_matrix(EDGES, NODES), 0.25) * (1 - np.eye(NODES))
    [batch] = PageRankLoader(small(), [2, 1], [3], num_walks=50_000, seed=1)
    first = np.argsort(-expected[3])[:2].tolist()
    pairs = [[node, 3] for node in first] + [[expected[n].argmax(), n] for n in sorted(first)]
    assert batch.n_id[batch.edge_index].t().tolist() == pairs
    assert torch.equal(batch.name, batch.n_id) and batch.n_id[0] == 3 and batch.batch_size == 1
    assert batch.num_sampled_edges == [2, 2] and sum(batch.num_sampled_nodes) == batch.num_nodes


def test_pagerank_breaks_ties_evenly():
    star = small([(0, leaf) for leaf in range(1, NODES)])
    [batch] = PageRankLoader(star, [1], [0] * 5000, num_walks=4, batch_size=5000, seed=1)
    found = Counter(batch.n_id[batch.edge_index[0]].tolist())
    assert_fits(found, dict.fromkeys(range(1, NODES), 1 / 5))


def edges_or_graph(data):
    if isinstance(data, HeteroData):
        return data.edge_index_dict
    return data.edge_index if isinstance(data, Data) else data


def saint_of(kind):
    return lambda d, **k: saint_loader(shoal.pyg, kind, d, 9, num_steps=3, sample_coverage=2, **k)


SHUFFLED = {"batch_size": 16, "shuffle": True}
PLAIN = {
    "shadow": lambda d, **k: ShaDowKHopSampler(d, 2, 3, **SHUFFLED, **k),
    "deep shadow": lambda d, **k: ShaDowKHopSampler(d, 3, 2, replace=True, **SHUFFLED, **k),
    **{f"saint {kind}": saint_of(kind) for kind in SAINTS},
    "node2vec": lambda d, **k: Node2Vec(edges_or_graph(d), 2, 5, 3, 2, 0.5, 2, num_nodes=60).loader(
        **SHUFFLED, **k
    ),
    "pagerank": lambda d, **k: PageRankLoader(d, [3, 2], **SHUFFLED, **k),
}
OF_TYPES = {
    "hgt": lambda d, **k: HGTLoader(d, [5, 3], "user", **SHUFFLED, **k),
    "metapath2vec": lambda d, **k: MetaPath2Vec(
        edges_or_graph(d), 2, [KNOWS, BUYS, SELLS], 5, 3, num_nodes_dict={"user": 40, "item": 40}
    ).loader(**SHUFFLED, **k),
    "pinsage": lambda d, **k: PageRankLoader(
        d, [3], "item", metapath=[SELLS, BUYS], **SHUFFLED, **k
    ),
}


def epoch(loader, without=()):
    def contents(batch):
        if isinstance(batch, tuple):
            return [walks.numpy().tobytes() for walks in batch]
        return [
            {
                n: v.numpy().tobytes()
                for n, v in s.items()
                if torch.is_tensor(v) and n not in without
            }
            for s in batch.stores
        ]

    return [contents(batch) for batch in loader]


@pytest.mark.parametrize(("make", "loaders"), [(random_data, PLAIN), (random_typed, OF_TYPES)])
def test_the_same_bytes_on_data_embedded_and_on_three_servers(make, loaders, start):
    data, address = make(), start(3).address
    data = data.sort() if isinstance(data, Data) else data  # As GraphSAINT's copy is.
    shoal.pyg.from_data(data, address).close()
    with shoal.pyg.from_data(data) as embedded, shoal.open(address, shared_memory=False) as cluster:
        for name, loader in loaders.items():
            expected = epoch(loader(embedded, seed=5))
            assert epoch(loader(cluster, seed=5)) == expected, name
            assert epoch(loader(embedded.snapshot(), seed=5, num_workers=1)) == expected, name
            ids = "n_id", "e_id"
            assert epoch(loader(data, seed=5), ids) == epoch(loader(embedded, seed=5), ids), name


@pytest.mark.parametrize("name", PLAIN | OF_TYPES)
def test_seeds_repeat_a_pass_and_epochs_differ(name):
    make, data = (PLAIN | OF_TYPES)[name], random_data() if name in PLAIN else random_typed()
    loader = make(data)
    torch.manual_seed(3)
    first, second = epoch(loader), epoch(loader)
    torch.manual_seed(3)
    assert epoch(loader) == first != second
    loader = make(data, seed=1)
    first, second = epoch(loader), epoch(loader)
    loader.set_epoch(0)
    assert epoch(loader) == first != second
    assert epoch(make(data, seed=2)) != first


def test_a_deep_shadow_resumes_where_it_was():
    loader, resumed = (PLAIN["deep shadow"](random_data(), seed=1) for _ in range(2))
    batches = iter(loader)
    next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert epoch(resumed) == epoch(batches) != []


@pytest.mark.parametrize("ids", [[-5, 2**62, 7, 0, 11, 3], list("fbdace")])
def test_a_graph_with_its_own_ids_and_a_removed_edge(g, ids):
    edges = [(ids[u], ids[v]) for u, v in EDGES]
    g.add_edges(*zip((ids[0], ids[5]), *edges, strict=True))
    g.remove_edges([ids[0]], [ids[5]])
    names = g.nodes().tolist()
    model = Node2Vec(g, 2, 2, 2, walks_per_node=100)
    saint = saint_loader(shoal.pyg, "Edge", g, 200, sample_coverage=3)
    ranked = PageRankLoader(g, [-1], [ids[2]], restart=0.9, num_walks=10_000)
    shadow = list(ShaDowKHopSampler(g, 4, 3, [ids[0]]))
    g.add_edges([ids[0]], [ids[5]])  # Too late for any of them.
    [(positives, _)] = model.loader(batch_size=6)
    assert {(names[u], names[v]) for u, v in positives.tolist()} == set(edges)
    for batch in [*saint, *shadow]:
        found = g.ids(batch.n_id)[batch.edge_index.numpy()].T.tolist()
        assert list(map(tuple, found)) == [edges[e - 1] for e in batch.e_id]
        assert len(found) == len(edges)
    assert saint.edge_norm.tolist() == [1] * len(edges)
    [batch] = ranked
    assert set(g.ids(batch.n_id[batch.edge_index[0, :2]])) == {ids[0], ids[3]}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ShaDowKHopSampler(exact.typed(), 2, 2), "takes a Data"),
        (lambda: ShaDowKHopSampler(small(), -1, 2), "depth must be at least 0"),
        (lambda: saint_of("Node")(shoal.pyg.from_data(exact.typed())), "one node type"),
        (lambda: saint_of("Node")(small().update({"node_norm": 1})), "has a node_norm"),
        (lambda: saint_of("Edge")(small().edge_subgraph(torch.arange(0))), "has none"),
        (lambda: saint_of("Node")(small(), distributed=True), "no argument distributed"),
        (lambda: HGTLoader(exact.typed(), {"shop": [1]}, "user"), "shop"),
        (lambda: Node2Vec(exact.index(EDGES), 2, 3, 4), "context_size must be at most 3"),
        (lambda: Node2Vec(shoal.pyg.from_data(small()), 2, 3, 2, num_nodes=7), "has 6"),
        (lambda: MetaPath2Vec(exact.typed().edge_index_dict, 2, [BUYS], 2, 2), "do not meet"),
        (lambda: PageRankLoader(small(), [2], restart=0), "between 0 and 1"),
        (lambda: PageRankLoader(small(), [2], [6]), "no node 6"),
        (lambda: PageRankLoader(exact.typed(), [2], "user", metapath=[BUYS]), "starts and ends"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(shoal.Error, match=message):
        make()


def test_they_are_pygs_classes():
    assert isinstance(PLAIN["shadow"](small()), torch_geometric.loader.ShaDowKHopSampler)
    assert isinstance(saint_of("Edge")(small()), torch_geometric.loader.GraphSAINTEdgeSampler)
    assert isinstance(OF_TYPES["hgt"](exact.typed()), torch_geometric.loader.HGTLoader)

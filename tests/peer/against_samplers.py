"""PyG's own samplers, on torch-sparse and pyg-lib, beside Shoal's and beside the exact chances."""

from collections import Counter

import pytest
import torch
import torch_geometric.loader as pyg
import torch_geometric.nn as gnn
import torch_geometric.transforms as transforms

import shoal.pyg
import subgraph_chances as exact
from chances import assert_fits
from subgraph_chances import BUYS, EDGES, NODES, SELLS, rows, saint_loader


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def rich():
    data = exact.small()
    data.update({"x": torch.rand(NODES, 2), "y": torch.arange(NODES), "names": list("abcdef")})
    return data.update({"edge_attr": torch.rand(len(EDGES), 2), "pair": torch.ones(2)})


def assert_same(make):
    """For arguments that leave nothing to chance but the shuffle."""

    def contents(library):
        loader = make(library)
        torch.manual_seed(1)
        return [
            (type(batch), [{name: plain(v) for name, v in store.items()} for store in batch.stores])
            for batch in loader
        ]

    def plain(value):
        if isinstance(value, torch.Tensor):
            return value.dtype, value.tolist()
        return value.to_dense().tolist() if hasattr(value, "to_dense") else value

    assert contents(shoal.pyg) == contents(pyg)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("depth", "replace"), [(1, False), (2, False), (3, False), (2, True)])
def test_shadow_batches(depth, replace, is_sparse):
    data = transforms.ToSparseTensor()(rich()) if is_sparse else rich()
    mask, batching = torch.arange(NODES) != 2, {"batch_size": 2, "shuffle": True}
    assert_same(lambda each: each.ShaDowKHopSampler(data, depth, 3, mask, replace, **batching))


def test_shadow_chances_with_replacement():
    """Without it, torch-sparse's draws are not uniform."""
    roots = torch.zeros(10_000, dtype=torch.long)
    [batch] = pyg.ShaDowKHopSampler(exact.small(), 3, 1, roots, True, batch_size=len(roots))
    found = Counter(tuple(part.tolist()) for part in batch.name.split(batch.ptr.diff().tolist()))
    assert_fits(found, exact.shadow((0,), 3, 1, True))


@pytest.mark.parametrize("kind", ["Node", "Edge", "RandomWalk"])
def test_saint(kind):
    data = rich()
    assert_same(lambda each: saint_loader(each, kind, data, 500, num_steps=2, sample_coverage=3))
    loader = saint_loader(pyg, kind, exact.small(), 2, num_steps=1500)
    assert_fits(Counter(tuple(batch.name.tolist()) for batch in loader), exact.saint(kind, 2))


def test_saint_norms_of_what_is_never_drawn():
    data = exact.small([(0, 1), (1, 0), (1, 2)])
    ours, theirs = (saint_loader(x, "Node", data, 99, sample_coverage=2) for x in (shoal.pyg, pyg))
    assert torch.equal(ours.node_norm, theirs.node_norm)
    assert torch.equal(ours.edge_norm, theirs.edge_norm)


def test_hgt():
    data = exact.typed()
    assert_same(lambda each: each.HGTLoader(data, [0], "user", batch_size=3, shuffle=True))
    loader = pyg.HGTLoader(data, [1, 1], ("user", torch.zeros(2000, dtype=torch.long)))
    assert_fits(Counter(map(exact.hgt_outcome, loader)), exact.hgt((("user", 0),), 2))


def test_walk_models():
    line = exact.index([(0, 1), (1, 2), (2, 3)])
    arguments = {"walk_length": 4, "context_size": 3, "walks_per_node": 2}
    for make in (
        lambda each: each.Node2Vec(line, 2, **arguments),
        lambda each: each.MetaPath2Vec({BUYS: line, SELLS: line}, 2, [BUYS, SELLS], **arguments),
    ):
        found = []
        for library in (shoal.pyg, gnn):
            torch.manual_seed(1)
            model = make(library)
            batches = [(p.tolist(), n.shape) for p, n in model.loader(batch_size=3, shuffle=True)]
            found.append((repr(model), model.embedding.weight.tolist(), batches))
        assert found[0] == found[1]


def test_metapath_chances():
    model = gnn.MetaPath2Vec(exact.typed().edge_index_dict, 2, [BUYS, SELLS], 3, 4, 20_000)
    [(positives, _)] = model.loader(sampler=[1])
    assert_fits(rows(positives), exact.metapath_walks(1, [BUYS, SELLS], 3))

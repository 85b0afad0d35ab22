"""Shoal's loaders beside PyG's on its real kernels. test_pyg_parity.py runs it where those are."""

import os

import numpy as np
import pytest
import torch
import torch_geometric.loader
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE
from torch_geometric.sampler import NeighborSampler
from torch_geometric.transforms import ToSparseTensor
from torch_sparse import SparseTensor

import shoal.pyg
from random_loaders import Case

assert torch_geometric.typing.WITH_PYG_LIB
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def stable_sorting(monkeypatch):
    """PyG leaves the order of a node's neighbours to an unstable sort. Shoal's is by edge id."""
    for module in ("sampler.utils", "data.graph_store"):
        monkeypatch.setattr(
            f"torch_geometric.{module}.index_sort", lambda values, **_: values.sort(stable=True)
        )


def plain(value):
    """All that a value says, in a form that compares with ==."""
    if isinstance(value, SparseTensor):
        return "adjacency", value.sizes(), [plain(part) for part in value.coo()]
    if isinstance(value, torch.Tensor):
        form = value.dtype, value.layout, value.shape, value.requires_grad
        return form, value.detach().to_dense().tolist()
    return value.tolist() if isinstance(value, np.ndarray) else (type(value), value)


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    assert [store._key for store in ours.stores] == [store._key for store in theirs.stores]
    for own, other in zip(ours.stores, theirs.stores, strict=True):
        assert sorted(own.keys()) == sorted(other.keys()), own._key
        for name in own:
            assert plain(own[name]) == plain(other[name]), (own._key, name)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SHOAL_CASES", 400))))
def test_random_loaders_give_the_same_batches(seed):
    case = Case(seed)
    arguments, batching = case.arguments()
    name = "LinkNeighborLoader" if case.links else "NeighborLoader"
    results = []
    for library in (shoal.pyg, torch_geometric.loader):
        loader = getattr(library, name)(**arguments, **batching())
        batches = [loader([0])]
        for epoch in range(2):
            torch.manual_seed(epoch)
            batches += loader
        results.append((repr(loader), len(loader), loader.dataset, batches))
    (*ours, batches), (*theirs, expected) = results
    assert ours == theirs
    for pair in zip(batches, expected, strict=True):
        assert_same(*pair)


@pytest.fixture
def data():
    torch.manual_seed(0)
    return Data(x=torch.randn(30, 4), edge_index=torch.randint(30, (2, 100)))


def test_another_sampler_is_used_as_pyg_would(data):
    sampler = NeighborSampler(data, [-1], sample_direction="backward")
    ours, theirs = (
        library.NeighborLoader(data, [1], neighbor_sampler=sampler, batch_size=7)
        for library in (shoal.pyg, torch_geometric.loader)
    )
    ours.load_state_dict(ours.state_dict())
    for pair in zip(ours, theirs, strict=True):
        assert_same(*pair)


def test_layerwise_inference_on_an_adjacency(data):
    model = GraphSAGE(4, 8, num_layers=2).eval()
    loader = shoal.pyg.NeighborLoader(ToSparseTensor()(data), [-1], batch_size=7)
    torch.testing.assert_close(model.inference(loader), model(data.x, data.edge_index))

import inspect

import numpy as np
import pytest
import torch
import torch_geometric.loader
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GraphSAGE
from torch_geometric.sampler import NumNeighbors
from torch_geometric.utils import k_hop_subgraph

import shoal
from shoal.pyg import NeighborLoader, from_data
from support import ROOT, pairs_of, refused


@pytest.fixture
def whole():
    torch.manual_seed(0)
    return Data(
        x=torch.randn(200, 8),
        y=torch.randint(3, (200,)),
        train_mask=torch.rand(200) < 0.3,
        edge_index=torch.randint(200, (2, 900)),
        edge_attr=torch.randn(900, 2),
        edge_weight=(torch.rand(900) < 0.5).float(),
        num_classes=3,
    )


def test_batches_are_slices_of_the_data(whole):
    loader = NeighborLoader(whole, [4, 3], whole.train_mask, batch_size=16, num_workers=2)
    batches = list(loader)
    assert len(batches) == len(loader)
    seeds = torch.cat([batch.n_id[: batch.batch_size] for batch in batches])
    assert torch.equal(seeds, whole.train_mask.nonzero().view(-1))
    assert torch.equal(torch.cat([batch.input_id for batch in batches]), seeds)
    for batch in batches:
        assert type(batch) is Data and batch.validate() and batch.num_classes == 3
        for name in ("x", "y", "train_mask"):
            torch.testing.assert_close(batch[name], whole[name][batch.n_id], rtol=0, atol=0)
        for name in ("edge_attr", "edge_weight"):
            assert torch.equal(batch[name], whole[name][batch.e_id])
        assert torch.equal(batch.n_id[batch.edge_index], whole.edge_index[:, batch.e_id])


def test_a_model_gives_the_same_output_as_on_the_whole_graph(whole):
    model = GraphSAGE(8, 16, num_layers=2).eval()
    seeds = torch.tensor([5, 0, 77])
    (batch,) = NeighborLoader(from_data(whole), [-1, -1], input_nodes=seeds, batch_size=3)
    assert torch.equal(batch.n_id.sort().values, k_hop_subgraph(seeds, 2, whole.edge_index)[0])
    trimmed = model(
        batch.x,
        batch.edge_index,
        num_sampled_nodes_per_hop=batch.num_sampled_nodes,
        num_sampled_edges_per_hop=batch.num_sampled_edges,
    )
    torch.testing.assert_close(trimmed[:3], model(whole.x, whole.edge_index)[seeds])
    assert batch.input_id.tolist() == [0, 1, 2]


def test_options(whole):
    def first(data=whole, **options):
        return next(iter(NeighborLoader(data, [3], batch_size=50, **options)))

    assert first().n_id[:50].tolist() == list(range(50))
    assert first(weight_attr="edge_weight").edge_weight.all()
    assert first(transform=lambda batch: batch.batch_size) == 50
    assert {"x", "y", "edge_attr"} & set(first(features=["y"], edge_features=[]).keys()) == {"y"}
    orders = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        orders.append(first(shuffle=True).n_id.tolist())
    assert orders[0] == orders[1] != orders[2]
    with refused("unknown_feature", "'z'"):
        first(features=["z"])
    for attribute in ("weight_attr", "time_attr"):
        with refused("unknown_feature", "'w'"):
            first(**{attribute: "w"})
    with refused("invalid_argument", "time_attr"):
        first(input_time=torch.zeros(200, dtype=torch.long))
    with refused("invalid_argument", "time_attr"):
        first(from_data(whole), temporal_strategy="last")
    with refused("invalid_argument", "'induced'"):
        first(subgraph_type="inducted")
    assert first(directed=False, seed=1).e_id.equal(first(subgraph_type="induced", seed=1).e_id)


@pytest.mark.parametrize("name", ["NeighborLoader", "LinkNeighborLoader"])
def test_every_argument_of_pygs_loaders_is_taken_and_documented(whole, name):
    theirs, ours = getattr(torch_geometric.loader, name), getattr(shoal.pyg, name)
    defaults = {
        parameter.name: parameter.default
        for base in theirs.__mro__[:3]
        for parameter in inspect.signature(base).parameters.values()
        if parameter.default is not parameter.empty
    }
    assert len(ours(whole, [1], **defaults)) in (200, 900)
    page = (ROOT / "docs/pyg.md").read_text()
    assert [argument for argument in defaults if f"`{argument}`" not in page] == []
    *by_position, _ = inspect.signature(theirs).parameters
    assert list(inspect.signature(ours).parameters)[: len(by_position)] == by_position


def test_fanouts_in_pygs_own_class():
    with shoal.open() as g:
        for relation in "ab":
            g.add_edges(range(1, 9), [0] * 8, type=("n", relation, "n"))
        (batch,) = NeighborLoader(g, NumNeighbors({("n", "a", "n"): [2]}, default=[5]), [0])
    assert [batch[relation].num_edges for relation in "ab"] == [2, 5]


def test_a_type_with_no_reverse_stays_one_way(g):
    g.add_edges([1], [0], type=("user", "rates", "movie"))
    with pytest.warns(UserWarning, match="one-way"):
        (batch,) = NeighborLoader(g, [1], subgraph_type="bidirectional")
    assert batch["rates"].edge_index.tolist() == [[0], [0]]


def test_mistakes_in_the_data_are_refused(whole):
    with refused("invalid_argument", "leaves the 2 nodes"):
        NeighborLoader(Data(edge_index=whole.edge_index, num_nodes=2), [1])
    whole.edge_index = whole.edge_index.T
    with refused("invalid_argument", "(2, E)"):
        from_data(whole)


def test_hetero_data(tmp_path):
    whole = HeteroData()
    whole["user"].x = torch.randn(4, 2)
    whole["movie"].x = torch.randn(3, 5)
    whole["user", "rates", "movie"].edge_index = torch.tensor([[0, 3, 2], [1, 1, 0]])
    whole["user", "rates", "movie"].stars = torch.tensor([5, 1, 3])
    from_data(whole, tmp_path).close()
    with refused("invalid_argument", "already holds"):
        from_data(whole, tmp_path)
    with shoal.open(tmp_path, readonly=True) as graph:
        (batch,) = NeighborLoader(graph, [-1], input_nodes=("movie", torch.tensor([1])))
    assert type(batch) is HeteroData and batch.validate() and batch["movie"].batch_size == 1
    assert torch.equal(batch["user"].x, whole["user"].x[[0, 3]])
    assert batch["rates"].edge_index.tolist() == [[0, 1], [0, 0]]
    assert batch["rates"].stars.tolist() == [5, 1]


def test_string_ids_travel_as_keys(g):
    g.add_edges(["bo", "cy"], ["ann", "ann"], weight=torch.tensor([2.0, 3.0], requires_grad=True))
    g.set_features(["ann", "bo", "cy"], {"x": np.eye(3), "bio": ["a", "b", "c"]})
    (batch,) = NeighborLoader(g, [-1], input_nodes=["ann"])
    assert batch.n_id.dtype == torch.int64 and "bio" not in batch
    assert batch.edge_weight.tolist() == [2, 3]
    batch.n_id = g.ids(batch.n_id)
    assert pairs_of(batch) == [("bo", "ann"), ("cy", "ann")]

"""What a Data or HeteroData may hold, and what its batches then hold."""

import mmap

import numpy as np
import psutil
import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.testing import MyFeatureStore, MyGraphStore, get_random_tensor_frame

import shoal
from shoal.pyg import FeatureStore, GraphStore, LinkNeighborLoader, NeighborLoader, from_data
from support import UNDER_ASAN, refused, ring


def first_batch(data, **arguments):
    return next(iter(NeighborLoader(data, [-1], torch.tensor([4, 1]), batch_size=2, **arguments)))


def test_attributes_of_any_kind_are_sliced():
    data = ring(
        narrow=torch.randn(6, 2).bfloat16(),
        sparse=torch.eye(6).to_sparse(),
        conjugate=torch.randn(6, dtype=torch.complex64).conj(),
        offset=torch.arange(18).view(9, 2)[3:],
        names=list("abcdef"),
        words=np.array(list("uvwxyz")),
        table=get_random_tensor_frame(6),
        edge_weight=torch.randn(12, 2),
        pair_index=torch.arange(24).view(2, 12),
    )
    batch = first_batch(data)
    for name in ("narrow", "sparse", "conjugate", "offset"):
        torch.testing.assert_close(batch[name].to_dense(), data[name].to_dense()[batch.n_id])
    assert batch.n_id.tolist() == [4, 1, 3, 2, 0, 5]
    assert ("".join(batch.names), "".join(batch.words)) == ("ebdcaf", "yvxwuz")
    assert batch.table == data.table[batch.n_id]
    assert torch.equal(batch.edge_weight, data.edge_weight[batch.e_id])
    assert torch.equal(batch.pair_index, data.pair_index[:, batch.e_id])


def test_attributes_stay_on_their_device():
    batch = first_batch(ring(x=torch.ones(6, 3, device="meta"), y=torch.ones(6)))
    assert (batch.x.device.type, batch.x.shape, batch.y.device.type) == ("meta", (6, 3), "cpu")


def test_gradients_reach_learnable_features():
    data = ring(9, x=torch.nn.Parameter(torch.ones(9, 2)))
    first_batch(data).x.sum().backward()
    assert data.x.grad[:, 0].tolist() == [1, 1, 1, 1, 1, 0, 0, 0, 1]
    with torch.no_grad():
        assert not first_batch(data).x.requires_grad


def test_each_batch_sees_the_edits_made_before_it_was_asked_for():
    data = ring(60, y=torch.zeros(60), old=torch.zeros(60))
    for step, batch in enumerate(NeighborLoader(data, [1], batch_size=4)):
        assert batch.y.unique().tolist() == [step]
        assert ("old" in batch, "new" in batch) == (step == 0, step > 0)
        batch.y += 100
        data.y.numpy()[:] += 1
        data.old, data.new = None, torch.ones(60)


def test_large_results_are_gathered_by_several_threads():
    data = Data(x=torch.randn(30_000, 512), edge_index=torch.randint(30_000, (2, 90_000)))
    for batch in NeighborLoader(data, [3], batch_size=7_000, shuffle=True, num_workers=2):
        assert torch.equal(batch.x, data.x[batch.n_id])


@pytest.mark.skipif(UNDER_ASAN, reason="No bound on memory holds")
def test_gathering_from_memory_that_is_mostly_unused_does_not_fill_it():
    x = torch.frombuffer(mmap.mmap(-1, 2**30, mmap.MAP_PRIVATE), dtype=torch.float32).view(
        2**18, -1
    )
    x[::256] = 1
    loader = NeighborLoader(Data(x=x), [], torch.arange(0, 2**18, 256), batch_size=16)
    before = psutil.Process().memory_info().rss
    assert all(batch.x.all() for batch in loader)
    assert psutil.Process().memory_info().rss - before < 2**27


def test_an_attribute_that_became_too_short_is_named():
    data = Data(x=torch.zeros(6), edge_index=ring().edge_index)
    loader = NeighborLoader(data, [1], batch_size=6)
    data.x = torch.zeros(3)
    with pytest.raises(IndexError, match="x has fewer rows"):
        list(loader)


def test_a_batch_keeps_its_class_and_the_order_and_names_of_its_types():
    class Shop(HeteroData):
        pass

    data, user, item = Shop(), "a:user", "\n" * 300
    data[user].num_nodes = data[item].num_nodes = 3
    for name in [(user, "views", item), (item, "", user), (user, "buys", item)]:
        data[name].edge_index = torch.tensor([[0, 1, 2], [1, 2, 0]])
    data["buys"].edge_label_index = torch.tensor([[0], [2]])
    batch = next(iter(NeighborLoader(data, [-1, -1], item)))
    assert type(batch) is Shop and batch.metadata() == data.metadata()
    assert [batch[name].n_id.tolist() for name in (user, item)] == [[2], [0, 1]]


def test_edge_types_by_their_two_ends_and_links_of_a_type_with_no_edges():
    data = HeteroData(a={"num_nodes": 4}, b={"num_nodes": 4})
    data["a", "b"].edge_index = torch.tensor([[0, 1, 2], [3, 3, 3]])
    (batch,) = NeighborLoader(data, {("a", "b"): [2]}, ("b", [3]))
    assert batch["a", "b"].num_edges == 2
    assert len(LinkNeighborLoader(data, [1], ("a", "b"))) == 3
    links = ("b", "b"), torch.tensor([[3], [0]])
    (batch,) = LinkNeighborLoader(data, {"a__to__b": [-1]}, links, exclude_links=True)
    assert batch["b"].n_id[batch["b", "to", "b"].edge_label_index].tolist() == [[3], [0]]
    assert batch["a", "b"].num_edges == 3 and data.edge_types == [("a", "to", "b")]


@pytest.mark.parametrize("typed", [False, True])
def test_another_librarys_stores(typed):
    group, edge_type = ("n", ("n", "to", "n")) if typed else (None, None)
    features, graph, seeds = MyFeatureStore(), MyGraphStore(), torch.tensor([2])
    for name, rows in {"x": torch.arange(6) * 10, "time": torch.tensor([9, 1, 5, 0, 0, 0])}.items():
        features.put_tensor(rows, group_name=group, attr_name=name, index=None)
    graph.put_edge_index(ring().edge_index, edge_type=edge_type, layout="coo", size=(6, 6))
    seeds = (group, seeds) if typed else seeds
    (batch,) = NeighborLoader((features, graph), [-1], seeds, time_attr="time")
    assert batch.node_stores[0].x.tolist() == [20, 10] and batch.edge_stores[0].e_id.tolist() == [1]


def test_shoals_stores_beside_other_ones(g):
    g.add_edges([1], [0])
    g.set_features([0, 1], {"x": [5, 6]})
    features = MyFeatureStore()
    features.put_tensor(torch.tensor([7, 8]), group_name=None, attr_name="z", index=None)
    assert next(iter(NeighborLoader((features, GraphStore(g)), [1], [0]))).z.tolist() == [7, 8]

    def turned(out):
        out.node = out.node.flip(0)
        return out

    stores = FeatureStore(g), GraphStore(g)
    (batch,) = NeighborLoader(stores, [1], [0], transform_sampler_output=turned)
    assert batch.x.tolist() == [6, 5]
    with refused("unsupported", "FeatureStore(g)"):
        NeighborLoader(g, [1], transform_sampler_output=turned)


def test_from_data_takes_only_one_number_an_edge_as_a_weight():
    data = ring(edge_weight=torch.randn(12, 2), pair_index=torch.zeros(2, 12))
    with pytest.warns(UserWarning, match="pair_index is left out"), from_data(data) as graph:
        batch = first_batch(graph)
    assert torch.equal(batch.edge_weight, data.edge_weight[batch.e_id])


def test_errors_are_also_of_pygs_types():
    mistakes = [
        (ValueError, "time_attr", {"input_time": torch.zeros(2).long()}),
        (ValueError, "'when'", {"time_attr": "when"}),
        (ValueError, "subgraph_type", {"subgraph_type": "all"}),
        (ValueError, "mutually exclusive", {"sampler": [0], "shuffle": True}),
        (KeyError, "'heft'", {"weight_attr": "heft"}),
        (TypeError, "shufle", {"shufle": True}),
        (IndexError, "index 2", {"sampler": [2]}),
    ]
    for kind, mention, arguments in mistakes:
        with pytest.raises(kind, match=mention) as raised:
            first_batch(ring(), **arguments)
        assert isinstance(raised.value, shoal.Error)
    data = ring().to_heterogeneous(edge_type=torch.arange(12) % 2)
    with pytest.raises(ValueError, match="hops must be the same across all"):
        NeighborLoader(data, dict(zip(data.edge_types, ([1], [1, 1]), strict=True)), "0")
    with pytest.raises(ValueError, match="'edge_label_time' is not set"):
        LinkNeighborLoader(ring(time=torch.arange(6)), [1], time_attr="time")

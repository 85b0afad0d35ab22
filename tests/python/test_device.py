"""A loader's `device`, with the CPU as the device, and with a GPU where there is one."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch_geometric.data import HeteroData

import shoal
from shoal.pyg import LinkNeighborLoader, NeighborLoader
from support import PATIENCE_S, python, refused, ring

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
NODES = 3000


def fill(g):
    rng = np.random.default_rng(0)
    ids = rng.integers(-(2**63), 2**63, NODES)
    src, dst = ids[(NODES * rng.random((2, 30_000)) ** 3).astype(int)]
    g.add_edges(src, dst, weight=rng.random(len(src)) + 0.1)
    x = rng.normal(size=(NODES, 4, 9)).astype(np.float32)
    for dtype in ("float32", "float16", "bfloat16"):
        g.declare_feature(dtype, dtype, (4, 9), store="int8")
    g.set_features(ids, dict.fromkeys(["x", "float32", "float16", "bfloat16"], x))
    g.set_features(ids[::2], {"y": np.arange(NODES // 2), "name": ["n"] * (NODES // 2)})
    return ids


def plain(batch, device=None):
    def value_of(value):
        if not isinstance(value, torch.Tensor):
            return value
        assert device in (None, value.device.type)
        return value.dtype, value.shape, value.cpu().flatten().view(torch.uint8).numpy().tobytes()

    stores = batch.to_dict() if isinstance(batch, HeteroData) else {None: batch.to_dict()}
    return {(type, k): value_of(v) for type, store in stores.items() for k, v in store.items()}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("cache", [0, "200Ki", "1Gi"])
@pytest.mark.parametrize("disjoint", [False, True])
def test_batches_are_those_without_a_device_while_the_graph_changes(g, device, cache, disjoint):
    ids = fill(g)
    features = ["x", "float32", "float16", "bfloat16", "y", "name"]
    how = {"batch_size": 300, "fill": -1, "seed": 1, "disjoint": disjoint, "features": features}
    usual = NeighborLoader(g, [5, 3], **how)
    fed = NeighborLoader(g, [5, 3], device=device, device_cache=cache, **how)
    for epoch in range(3):
        expected, found = [plain(batch) for batch in usual], []
        for batch in fed:
            found.append(plain(batch, device))
            batch.x += 1  # A batch is the script's to change.
            if epoch == 1:
                g.set_features(ids[:50], {"x": np.full((50, 4, 9), len(found))})
        assert found == expected


def test_the_rows_that_stay_on_the_device_are_not_fetched_again(start):
    with shoal.open(start(2).address, shared_memory=False, feature_cache=0) as g:
        fill(g)

        def received(**options):
            loader = NeighborLoader(g, [5, 3], batch_size=50, device="cpu", **options)
            for _ in range(2):
                before = g.traffic()["bytes_received"]
                assert sum(batch.batch_size for batch in loader) == NODES
            return g.traffic()["bytes_received"] - before

        bare = received(features=[])
        whole, quarter, none = (
            received(features="x", device_cache=int(share * NODES * (144 + 24))) - bare
            for share in (1, 0.25, 0)
        )
        assert abs(whole) < 0.02 * none
        assert quarter < 0.6 * none  # Any quarter would leave three quarters.
        assert received(features="float32", device_cache=0) - bare < 0.3 * none


@pytest.mark.parametrize("device", DEVICES)
def test_links_types_and_pygs_own_data_arrive_too(g, device):
    rates = "user", "rates", "movie"
    g.add_edges([0, 1, 2], [0, 0, 1], type=rates, features={"stars": [1, 2, 3]})
    g.set_features(range(3), {"x": np.eye(3)}, type="user")
    g.add_nodes([5], type="unreached")
    g.declare_feature("x", "float32", (3,), type="unreached", store="int8")
    data = ring(x=torch.rand(6, 3))
    for make in (
        lambda **more: LinkNeighborLoader(g, [2], edge_label_index=rates, seed=0, **more),
        lambda **more: NeighborLoader(data, [2], batch_size=4, seed=0, **more),
    ):
        fed = make(device=device, device_cache="1Mi")
        assert [plain(batch, device) for batch in fed] == [plain(batch) for batch in make()]
    assert len(list(pickle.loads(pickle.dumps(fed)))) == len(list(copy.deepcopy(fed))) == 2


def test_working_ahead_moves_neither_the_saved_position_nor_an_error(g):
    ids = fill(g)

    def loader(seeds):
        return NeighborLoader(g, [], seeds, batch_size=10, features="y", seed=0, device="cpu")

    first, second = loader(ids[:100:2]), loader(ids[:100:2])
    batches = iter(first)
    next(batches), next(batches)
    second.load_state_dict(first.state_dict())
    assert [batch.y[0] for batch in second] == [batch.y[0] for batch in batches] == [20, 30, 40]

    for code, spoil in (("unset_feature", g.unset_features), ("unknown_node", g.remove_nodes)):
        spoil([ids[40]], *["y"] * (code == "unset_feature"))
        batches = iter(first)
        assert [next(batches).y[0], next(batches).y[0]] == [0, 10]
        with refused(code):
            next(batches)


def test_a_pass_keeps_its_version_and_the_next_notices_a_dropped_feature(g):
    g.set_features([0], {"x": [1], "y": [2]})
    loader = NeighborLoader(g, [], [0], features=["x", "y"], device="cpu")
    batches = iter(loader)
    g.sample([0], [])  # By now the engine is likely to have made the only batch.
    g.drop_feature("y")
    assert next(batches).y.tolist() == [2]
    with refused("unknown_feature", "'y'"):
        list(loader)


def test_a_forked_child_feeds_itself(start):
    script = """
        import os
        from shoal.pyg import NeighborLoader
        g = shoal.open(sys.argv[1])
        g.set_features([0], {"x": [7]})
        loader = NeighborLoader(g, [], device="cpu")
        print(*[int(batch.x) for batch in loader])
        if os.fork() == 0:
            signal.alarm(60)
            print(*[int(batch.x) for batch in loader])
            os._exit(0)
        os.wait()
    """
    with python(script, start(1).address) as process:
        assert process.communicate(timeout=PATIENCE_S)[0].split() == ["7", "7"]


def test_a_device_that_is_not_there_and_a_feature_that_is_not_are_named(g):
    g.add_nodes([0])
    for name in ("gpu", "cuda:99"):
        with refused("unsupported", name):
            NeighborLoader(g, [1], device=name)
    with refused("invalid_argument", "device_cache"):
        NeighborLoader(g, [1], device_cache="1Gi")
    with refused("unknown_feature", "'x'"):
        list(NeighborLoader(g, [1], device="cpu", features="x"))

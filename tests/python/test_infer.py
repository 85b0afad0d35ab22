import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
import torch_geometric.nn as gnn

import shoal
from propagation import fill
from shoal.pyg import infer, join
from support import PATIENCE_S, ROOT, refused

CLUSTER = (3, 2)


class Custom(torch.nn.Module):
    """Two kinds of layer, a skip connection, a norm, and a cache of the training graph."""

    def __init__(self):
        super().__init__()
        self.first, self.second = gnn.GCNConv(13, 8, cached=True), gnn.GraphConv(8, 8)
        self.norm, self.head = torch.nn.BatchNorm1d(8), torch.nn.Linear(21, 3)

    def forward(self, x, edge_index):
        hidden = self.norm(self.first(x, edge_index)).relu_()
        return self.head(torch.cat([x, hidden + self.second(hidden, edge_index) / 100], 1))


def whole(model, src, dst, x):
    with torch.no_grad():
        return model.eval()(torch.from_numpy(x), torch.from_numpy(np.stack([src, dst]))).numpy()


def assert_matches(result, expected):
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_matches_the_whole_forward(g):
    arrays = fill(g, nodes=700, edges=3000)
    models = (
        gnn.GraphSAGE(13, 16, 3, 4, jk="cat"),
        gnn.GCN(13, 16, 2, 4),
        gnn.GAT(13, 8, 2, 4, heads=2),
    )
    for model in (*models, Custom()):
        expected = whole(model, *arrays)
        assert_matches(infer(g, model.train(), batch_size=100), expected)
        assert model.training


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint8])
def test_integer_features_reach_an_embedding_as_they_are_and_a_linear_layer_as_floats(g, dtype):
    src, dst, x = np.random.default_rng(0).integers([[90], [90], [3]], size=(3, 90))
    g.add_edges(src, dst)
    g.set_features(range(90), {"x": x.astype(dtype), "wide": np.eye(3, dtype=dtype)[x]})
    model = gnn.GraphSAGE(3, 4, 2)
    assert_matches(infer(g, model, "wide"), whole(model, src, dst, np.eye(3, dtype="f")[x]))
    if dtype != np.uint8:
        model = gnn.Sequential("x, e", [(torch.nn.Embedding(3, 3), "x -> x"), (model, "x, e -> x")])
        assert_matches(infer(g, model), whole(model, src, dst, x))


@pytest.mark.parametrize("option", ["improved", "add_self_loops", "normalize"])
def test_each_option_of_a_gcn(g, option):
    arrays = fill(g, nodes=60, edges=600)
    model = gnn.GCN(13, 8, 2, 4, **{option: option == "improved"})
    assert_matches(infer(g, model, batch_size=7), whole(model, *arrays))


def test_results_by_id(g, tmp_path):
    model, x = gnn.GraphSAGE(2, 4, 2), np.float32([[1, 2], [3, 4], [5, 6]])
    ids = ["c", "a", "b"]
    g.set_features(ids, {"x": x})
    g.add_edges(["c", "a"], ["a", "b"])
    expected = whole(model, [0, 1], [1, 2], x)
    assert infer(g, model, into="h") == 3
    assert_matches(g.get_features(ids, ["h"])["h"], expected)
    infer(g, model, out=tmp_path / "h.npy", row_ids=tmp_path / "ids")
    order = [ids.index(name) for name in (tmp_path / "ids").read_text().split()]
    assert_matches(np.load(tmp_path / "h.npy"), expected[order])


def test_one_of_three_workers_is_killed(g, tmp_path):
    arrays, model, owner = fill(g, nodes=700, edges=3000), Custom(), os.getpid()
    expected = whole(model, *arrays)

    def die_once(module, inputs):
        if os.getpid() != owner:
            try:
                (tmp_path / "died").touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

    model.head.register_forward_pre_hook(die_once)
    assert_matches(infer(g, model, workers=3, batch_size=20), expected)
    assert (tmp_path / "died").exists()


def test_a_workers_error_reaches_the_caller(g):
    fill(g, nodes=50, edges=100)
    g.add_nodes([50])
    with refused("task_failed", "Node 50", "no value"):
        infer(g, gnn.GraphSAGE(13, 4, 1), workers=2)


def test_a_process_joins_by_name(start):
    address = start(2).address
    with shoal.open(address) as g:
        arrays, model, owner = fill(g, nodes=300, edges=900), Custom(), threading.current_thread()
        expected, helped = whole(model, *arrays), threading.Event()

        def wait_for_help(module, inputs):
            if threading.current_thread() is not owner and len(inputs[0]) > 48:
                helped.set()
            elif len(inputs[0]) > 48:  # Those of the probe are no more.
                assert helped.wait(PATIENCE_S)

        model.head.register_forward_pre_hook(wait_for_help)
        helper = threading.Thread(target=join, args=(address, model), kwargs={"name": "shared"})
        helper.start()
        assert_matches(infer(g, model, name="shared", batch_size=60), expected)
        helper.join()


def test_a_process_joins_after_the_first_jobs_have_closed(tmp_path):
    with shoal.open(tmp_path) as g:
        arrays, model = fill(g, nodes=300, edges=900), gnn.GraphSAGE(13, 4, 5, norm="batch_norm")
        expected, helped = whole(model, *arrays), threading.Event()
        helper = threading.Thread(target=join, args=(tmp_path, model), kwargs={"name": "late"})

        def call_for_help(module, inputs):
            if len(inputs[0]) > 48 and threading.current_thread() is helper:
                helped.set()
            elif len(inputs[0]) > 48 and not helped.is_set():
                helper.start()
                assert helped.wait(PATIENCE_S)

        model.convs[4].lin_l.register_forward_pre_hook(call_for_help)
        assert_matches(infer(g, model, name="late", batch_size=60), expected)
        helper.join()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.bfloat16, 0.05)])
def test_a_model_of_another_dtype(dtype, tolerance):
    with shoal.open() as g, torch.inference_mode():
        src, dst, x = fill(g, nodes=60, edges=200)
        model = Custom().to(dtype).eval()
        expected = model(torch.tensor(x).to(dtype), torch.tensor(np.stack([src, dst]))).double()
        np.testing.assert_allclose(infer(g, model), expected, rtol=0, atol=tolerance)


def test_a_model_that_looks_further_is_refused():
    with shoal.open() as g:
        fill(g, nodes=50, edges=100)
        with refused("unsupported", "Layer 1", "SGConv"):
            infer(g, gnn.SGConv(13, 4, K=2))
        with refused("unsupported", "Layer 2"):
            infer(g, gnn.GraphSAGE(13, 4, 2, norm="graph_norm"))


def test_the_example():
    command = [sys.executable, ROOT / "apps/examples/infer_all.py", "--epochs", "5"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[-1].rstrip("%")) > 50 and "Limited by" in done.stdout

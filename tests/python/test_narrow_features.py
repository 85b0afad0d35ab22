"""bfloat16, and floats that are stored as int8."""

import shutil

import ml_dtypes
import numpy as np
import pytest
import torch

import shoal
from contents import contents
from shoal.pyg import NeighborLoader
from support import ROOT, cli, refused

CLUSTER = 2, 1

DTYPES = {"float32": np.float32, "float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


def through_int8(x, dtype):
    """As docs/storage.md says it is done."""
    x = x.astype(DTYPES[dtype]).astype(np.float32).reshape(len(x), -1)
    scale = np.maximum(abs(x).max(axis=1, keepdims=True) / np.float32(127), np.float32(2**-126))
    scale = (scale.view(np.uint32) >> 8 << 8).view(np.float32)
    return (np.rint(x / scale).astype(np.int8) * scale).astype(DTYPES[dtype])


def same(a, b):
    return (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())


def test_bfloat16_rounds_as_torch_does_from_arrays_tensors_and_files(g, file, tmp_path):
    # Every pattern of the upper half, with the lower half just under, at and just over a tie.
    bits = np.arange(2**16, dtype=np.uint32)[:, None] << 16 | np.uint32([0, 0x7FFF, 0x8000, 0x8001])
    x = bits.view(np.float32)
    x = x[(abs(x) < 3e38).all(axis=1)]
    expected = torch.from_numpy(x).bfloat16()
    np.save(tmp_path / "x.npy", x)
    for name in "abc":
        g.declare_feature(name, "bfloat16", (4,))
    g.set_features(range(len(x)), {"a": x, "tensor": expected})
    g.load_feature("b", tmp_path / "x.npy")
    g.load_feature("c", expected)
    for rows in g.get_features(range(len(x)), ["a", "b", "c", "tensor"]).values():
        assert rows.dtype == ml_dtypes.bfloat16
        assert np.array_equal(rows.view(np.int16), expected.view(torch.int16))
    batch = next(iter(NeighborLoader(g, [], input_nodes=[20000], features="a")))
    assert torch.equal(batch.a, expected[20000:20001])
    assert batch.a.dtype == torch.bfloat16
    g.load_nodes(file("id,v\n1,0.1\n2,-2.5\n"), declare="v=bfloat16")
    assert g.get_features([1, 2], "v")["v"].tolist() == [0.10009765625, -2.5]
    with refused("type_mismatch", "bfloat16"):
        g.set_features([0], {"v": [1e39]})


@pytest.mark.parametrize("dtype", DTYPES)
def test_int8_gives_what_the_format_says_at_every_width(g, dtype):
    rng, expected = np.random.default_rng(0), {}
    # Each of the three kernels, with and without a last step that overlaps.
    for width in (1, 7, 8, 13, 16, 31, 100):
        x = rng.normal(size=(300, width)).astype(np.float32) * 10 ** rng.uniform(-6, 3, (300, 1))
        x = x.astype(np.float32)
        x[0], x[1], x[2] = 0, ml_dtypes.finfo(DTYPES[dtype]).max, 1e-42
        g.declare_feature(f"x{width}", dtype, (width,), store="int8")
        g.set_features(range(300), {f"x{width}": x})
        expected[f"x{width}"] = through_int8(x, dtype)
    for _ in range(2):
        found = g.get_features(range(300), list(expected))
        assert all(same(found[name], rows) for name, rows in expected.items())
        assert all(np.isfinite(rows).all() for rows in found.values())
        g.compact()


def test_int8_is_within_half_a_step_and_takes_a_quarter_of_the_disk(tmp_path):
    x = np.random.default_rng(1).normal(size=(20_000, 4, 25)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    load = "load", tmp_path / "g", "--feature", f"x={tmp_path}/x.npy"
    assert cli(*load, "--declare", "x=float32[4, 25] as int8").returncode == 0
    assert "x: float32[4, 25] as int8" in cli("info", tmp_path / "g").stdout
    assert sum(path.stat().st_size for path in (tmp_path / "g").iterdir()) < 0.28 * x.nbytes
    with shoal.open(tmp_path / "g") as g:
        assert g.info()["node_types"]["node"]["features"]["x"]["store"] == "int8"
        error = abs(g.get_features(range(len(x)), "x")["x"] - x).max(axis=(1, 2))
    assert (error <= abs(x).max(axis=(1, 2)) / 254 * 1.0001).all()


def test_a_fill_is_exact_and_what_int8_cannot_hold_is_refused(g):
    g.declare_feature("x", "float32", (20,), store="int8")
    g.add_nodes([1])
    for fill in (0.1, -1, float("inf"), float("nan")):
        assert same(g.get_features([1], "x", fill=fill)["x"], np.full((1, 20), fill, np.float32))
    for value in (np.nan, np.inf):
        with refused("bad_number", '"x"', "int8", "key 8"):
            g.set_features([7, 8], {"x": [[0] * 20, [1] * 19 + [value]]})
    assert g.nodes().tolist() == [1]
    g.set_features([1], {"plain": [[1.0]]})
    with refused("type_mismatch", "as int8"):
        g.declare_feature("plain", "float64", (1,), store="int8")
    for dtype in ("int32", "float64", "string"):
        with refused("invalid_argument", "float32"):
            g.declare_feature("y", dtype, store="int8")
    with refused("invalid_argument", "int4"):
        g.declare_feature("y", "float32", store="int4")


def test_a_table_declares_int8_whatever_the_case_of_its_header(g, file):
    g.load_nodes(file("id,V\n1,0.3 1\n"), declare="v=float32[2] as int8")
    ((name, feature),) = g.info()["node_types"]["node"]["features"].items()
    assert feature["store"] == "int8"
    g.load_nodes(file(f"id,{name}\n2,0.3 1\n"), declare=f"{name}=float32[2]")
    assert same(
        g.get_features([1, 2], name)[name], through_int8(np.array([[0.3, 1]] * 2), "float32")
    )
    assert shoal.format_feature(torch.tensor([0.5, 2], dtype=torch.bfloat16)) == "0.5 2"


def fill_narrow(g):
    x = np.random.default_rng(2).normal(size=(40, 20)).astype(np.float32)
    g.load_edges({"src": range(39), "dst": range(1, 40)}, undirected=True)
    for name, dtype, store in (
        ("a", "bfloat16", None),
        ("b", "float32", "int8"),
        ("c", "bfloat16", "int8"),
    ):
        g.declare_feature(name, dtype, (20,), store=store)
        g.declare_feature(f"some {name}", dtype, (20,), store=store)
        g.declare_feature(name, dtype, (20,), store=store, type=("node", "to", "node"))
        g.set_features(range(40), {name: x})
        g.set_features([3, 5], {f"some {name}": x[:2]})
        g.add_edges([0, 1], [5, 6], features={name: x[:2]})
        if name == "b":
            g.compact()
    return x


def test_narrow_features_survive_a_backup_and_an_export(g, tmp_path):
    x = fill_narrow(g)
    assert same(
        g.edges(features="b", fill=0).features["b"][-8:-4], through_int8(x[[0, 1] * 2], "float32")
    )
    g.backup(tmp_path / "backup")
    g.export(tmp_path / "export")
    assert {np.load(path).dtype.name for path in tmp_path.glob("export/*.npy")} == {"float32"}
    for source in ("backup", "export"):
        with shoal.open() as again:
            again.restore(tmp_path / source)
            assert contents(again) == contents(g)


def test_a_directory_of_format_7_opens(tmp_path):
    old = shutil.copytree(ROOT / "tests" / "fixtures" / "format-7", tmp_path / "old")
    with shoal.open(old) as stored, shoal.open() as fresh:
        fill_narrow(fresh)
        assert contents(stored) == contents(fresh)


@pytest.mark.parametrize("name", "abc")
def test_propagation_reads_the_values_that_a_gather_does(g, name):
    fill_narrow(g)
    g.set_features(range(40), {"wide": g.get_features(range(40), name)[name].astype(np.float32)})
    # An int8 row's scale is multiplied into its edge's weight, which rounds in another order.
    np.testing.assert_allclose(g.propagate(name, 2), g.propagate("wide", 2), rtol=0, atol=1e-6)

"""`shoal load` as a process: its input, its report and its limits."""

import gzip
import json
import resource
from collections import Counter

import numpy as np
import pytest

import shoal
from support import UNDER_ASAN, cli, edges_of

CLUSTER = (3, 2)
RATINGS = "userId,movieId,rating,timestamp,note\n1,1,4.0,2024-01-31,\n1,2,3.5,2024-02-01,good\n"


def test_standard_input(tmp_path):
    assert cli("load", tmp_path, "--edges", "-", input="src,dst\n0,1\n").returncode == 0
    assert cli("load", tmp_path, "--feature", "x=-", input="a,b\n1,2\n3,4\n").returncode == 0
    refusal = cli("load", tmp_path, "--feature", "x=-", input="1,2\n3,x\n")
    assert refusal.stderr.startswith("standard input:2, column 2")
    assert "only once" in cli("load", tmp_path, "--edges", "-", "--nodes", "-", input="").stderr
    with shoal.open(tmp_path) as g:
        assert edges_of(g) == [(0, 1, 1)]
        assert g.get_features([0, 1], "x")["x"].tolist() == [[1, 2], [3, 4]]


def test_the_summary_and_a_dry_run(tmp_path, file):
    command = ["load", tmp_path / "g", "--edges", file(RATINGS), "--type", "user:rates:movie"]
    dry = cli(*command, "--dry-run").stdout
    assert not (tmp_path / "g").exists()
    real = cli(*command).stdout
    assert [" ".join(line.split()) for line in real.splitlines()[1:]] == [
        "# NAME READ AS",
        '1 userId source, int64 ids of type "user"',
        '2 movieId destination, int64 ids of type "movie"',
        "3 rating feature, float64",
        "4 timestamp time, as seconds since 1970 in UTC",
        "5 note feature, string, unset in 1 row",
        "No column is the weight. --weight chooses one.",
        "Added 3 nodes and 2 edges",
        "user: 1 node",
        "movie: 2 nodes",
        "user:rates:movie: 2 edges",
        "Version 1: 3 nodes, 2 edges",
    ]
    assert dry.splitlines()[:-1] == real.replace("Added", "Would add").splitlines()[:-1]
    before = {path: path.read_bytes() for path in (tmp_path / "g").iterdir()}
    assert "Would add 0 nodes and 2 edges" in cli(*command, "--dry-run").stdout
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_dry_run_counts_what_the_load_then_adds(g, file, capsys):
    rng = np.random.default_rng(0)
    g.add_nodes([f"n{i}" for i in range(0, 50_000, 3)])
    pairs = rng.integers(100_000, size=(500_000, 2))
    path = file("src,dst\n" + "".join(f"n{a},n{b}\n" for a, b in pairs.tolist()))
    new = len(set(pairs.flat) - set(range(0, 50_000, 3)))
    dry = g.load_edges(path, dry_run=True)
    assert (dry, g.info()["edges"]) == (1, 0)
    assert f"Would add {new:,} nodes and 500,000 edges" in capsys.readouterr().out
    assert f"Added {new:,} nodes and 500,000 edges" in g.load_edges(path).summary


def test_degrees_agree_with_a_count(g):
    rng = np.random.default_rng(1)
    ends = (rng.random((2, 5000)) ** 4 * 700).astype(int)
    g.add_edges(*ends[:, :4000])
    g.compact()
    g.add_edges(*ends[:, 4000:])
    g.remove_nodes([1])
    kept = ends[:, (ends != 1).all(0)]
    degrees = np.bincount(kept[1], minlength=700)[g.nodes()]
    expected = Counter(int(degree).bit_length() for degree in degrees)
    rows = g.info(degrees=True)["edge_types"]["node:to:node"]["in_degrees"]
    assert [row["nodes"] for row in rows] == [expected[i] for i in range(max(expected) + 1)]
    assert [(row["min"], row["max"]) for row in rows[:4]] == [(0, 0), (1, 1), (2, 3), (4, 7)]


def test_info_draws_the_degrees(tmp_path, file):
    cli("load", tmp_path / "g", "--edges", file("1 0\n2 0\n3 0\n4 0\n"))
    lines = [line.split() for line in cli("info", tmp_path / "g").stdout.splitlines()[-6:-2]]
    assert lines == [["0", "4", "█" * 40], ["1", "0"], ["2-3", "0"], ["4-7", "1", "█" * 10]]
    assert "█" not in cli("info", tmp_path / "g", "--no-degrees").stdout


BANNER = "%%MatrixMarket matrix coordinate real general\n"
NPY = b"{'descr': '<f4', 'fortran_order': False, 'shape': (2, 10000000000)}\n"
TOO_LARGE = {
    "line": ("--edges=", gzip.compress(b"1,2\n3,") + gzip.compress(b"4" * 2**24) * 256, "16.0 MiB"),
    "columns": ("--nodes=", gzip.compress(b"a," * 2**23) * 256, "4096 columns"),
    "nodes": ("--edges=", BANNER + "100000000 100000000 1\n1 1 1\n", "100,000,000 rows"),
    "cells": ("--feature=x=", BANNER + "100000 100000 1\n1 1 1\n", "100,000 rows"),
    "row": ("--feature=x=", b"\x93NUMPY\1\0" + bytes([len(NPY), 0]) + NPY, "16.0 MiB"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_what_is_past_a_limit_is_refused_under_a_memory_cap(tmp_path, file, name):
    flag, content, mention = TOO_LARGE[name]
    if UNDER_ASAN and name == "nodes":
        pytest.skip("This limit follows from the cap, which ASan cannot run under")

    def cap():
        if not UNDER_ASAN:
            resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))

    done = cli("load", tmp_path / "g", f"{flag}{file(content)}", "--threads", 2, preexec_fn=cap)
    assert (done.returncode, mention in done.stderr) == (1, True), done.stderr
    assert done.stderr.endswith("Nothing was loaded. [limit_exceeded]\n")
    assert json.loads(cli("info", tmp_path / "g", "--json").stdout)["version"] == 0


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [">u2", "<u4", ">u8", ">f8", "<i2"])
def test_npy_is_widened_or_converted_to_the_features_type(tmp_path, order, dtype):
    values = np.arange(24).reshape(4, 2, 3) * 1000
    np.save(tmp_path / "x.npy", np.asarray(values, dtype, order))
    with shoal.open() as graph:
        graph.load_feature("x", tmp_path / "x.npy")
        graph.load_feature("y", tmp_path / "x.npy", declare="y=float32[2,3]")
        found = graph.get_features(range(4), ["x", "y"])
        with pytest.raises(shoal.Error, match=r"row 0 .* does not fit"):
            graph.load_feature("z", tmp_path / "x.npy", declare="z=int8[2,3]")
    assert np.array_equal(found["x"], values) and np.array_equal(found["y"], values)
    assert found["y"].dtype == np.float32

"""Random writes against a model: across snapshots, reopenings, kills and a failing disk."""

import os
import subprocess
import time

import numpy as np
import pytest

import shoal
from model import IDS, Model, apply, contents, random_write
from support import ROOT, output_of, python

KILLS = int(os.environ.get("SHOAL_KILLS", "12"))
PRELUDE = f"""
        sys.path.insert(0, {str(ROOT / "tests")!r})
        from model import apply, random_write
"""


def sample_of(graph):
    batch = graph.sample(np.sort(graph.nodes())[:20], [3, 2], weighted=True, seed=1, edge_ids=True)
    return batch.n_id.tolist(), batch.e_id.tolist()


@pytest.mark.parametrize("space", IDS)
def test_the_engine_agrees_with_a_plain_model(tmp_path, space):
    model, graph, snapshots = Model(), shoal.open(tmp_path), []
    with shoal.open(threads=1) as in_memory:
        for number in range(120):
            write = random_write(0, number, space)
            apply(model, write)
            assert apply(graph, write) == apply(in_memory, write) == number + 1
            if number == 0:
                continue
            assert contents(graph) == model.contents()
            if number % 7 == 0:
                snapshots.append((graph.snapshot(), model.contents(), sample_of(graph)))
            if number % 50 == 0:
                assert all((contents(s), sample_of(s)) == (c, d) for s, c, d in snapshots)
                graph.close()
                graph, snapshots = shoal.open(tmp_path), []
            assert sample_of(graph) == sample_of(in_memory)
    graph.close()
    assert len(list(tmp_path.glob("*.segment"))) <= 34


def test_a_kill_loses_no_acknowledged_write_and_applies_none_by_half(tmp_path):
    script = f"""{PRELUDE}
        g = shoal.open(sys.argv[1])
        for number in range(g.info()["version"], 10**4):
            print(apply(g, random_write(1, number, "scattered")))
    """
    model, applied = Model(), 0
    for delay in np.random.default_rng(0).random(KILLS) * 0.15:
        with python(script, tmp_path) as writer:
            lines = [writer.stdout.readline(), writer.stdout.readline()]
            time.sleep(delay)
            writer.kill()
            acknowledged = int(("".join(lines) + writer.stdout.read()).split("\n")[-2])
        with shoal.open(tmp_path) as graph:
            version = graph.info()["version"]
            assert version in (acknowledged, acknowledged + 1)
            for number in range(applied, version):
                apply(model, random_write(1, number, "scattered"))
            applied = version
            assert contents(graph) == model.contents()
            graph.check()


@pytest.fixture(scope="module")
def failing_disk(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "failing_disk.so"
    source = ROOT / "tests" / "integration" / "failing_disk.cpp"
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


# A write syncs its segment, the directory, the manifest and then the directory again.
@pytest.mark.parametrize(
    ("call", "nth", "code"),
    [
        *(("fsync", nth, "io_error") for nth in (1, 2, 3)),
        ("fsync", 4, "outcome_unknown"),
        *(("write", nth, "io_error") for nth in (1, 2)),
    ],
)
def test_a_failing_disk_gives_a_clear_error_and_loses_nothing(
    tmp_path, monkeypatch, failing_disk, call, nth, code
):
    script = f"""{PRELUDE}
        import ctypes
        g = shoal.open(sys.argv[1])
        for number in range(2):
            apply(g, random_write(2, number, "dense"))
        ctypes.CDLL(None).fail_{call}({nth})
        for _ in range(2):
            try:
                print(g.add_nodes([1000]))
            except shoal.Error as error:
                assert sys.argv[1] in str(error)
                print(error.code)
    """
    monkeypatch.setenv("LD_PRELOAD", str(failing_disk))
    with python(script, tmp_path) as process:
        assert output_of(process) == [code, "3" if code == "io_error" else "io_error"]
    model = Model()
    for number in range(2):
        apply(model, random_write(2, number, "dense"))
    model.add_nodes([1000])
    with shoal.open(tmp_path) as graph:
        assert (graph.info()["version"], contents(graph)) == (3, model.contents())

"""Random writes against a model: across snapshots, reopenings, kills and a failing disk."""

import os
import shutil
import time

import numpy as np
import pytest

import shoal
from contents import contents as all_contents
from model import IDS, Model, apply, contents, random_write
from support import ROOT, output_of, python, refused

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
            if number % 23 == 0:
                before = sample_of(graph)
                assert graph.compact() == number + 1
                assert (contents(graph), sample_of(graph)) == (model.contents(), before)
            if number % 7 == 0:
                snapshots.append((graph.snapshot(), model.contents(), sample_of(graph)))
            if number % 50 == 0:
                assert all((contents(s), sample_of(s)) == (c, d) for s, c, d in snapshots)
                graph.close()
                graph, snapshots = shoal.open(tmp_path), []
            assert sample_of(graph) == sample_of(in_memory)
    graph.close()
    assert len(list(tmp_path.glob("*.segment"))) <= 34


def killed(script, directory, delay):
    """Kills a writer that prints each version it has made, and gives the version that lasted."""
    with python(script, directory) as writer:
        lines = [writer.stdout.readline(), writer.stdout.readline()]
        time.sleep(delay)
        writer.kill()
        acknowledged = int(("".join(lines) + writer.stdout.read()).split()[-1])
    with shoal.open(directory, readonly=True) as graph:
        version = graph.info()["version"]
    assert version in (acknowledged, acknowledged + 1)
    return version


def test_a_kill_loses_no_acknowledged_write_and_applies_none_by_half(tmp_path):
    script = f"""{PRELUDE}
        g = shoal.open(sys.argv[1])
        for number in range(g.info()["version"], 10**4):
            print(apply(g, random_write(1, number, "scattered")))
            if number % 5 == 0:
                g.compact()
    """
    model, applied = Model(), 0
    for delay in np.random.default_rng(0).random(KILLS) * 0.15:
        version = killed(script, tmp_path, delay)
        with shoal.open(tmp_path) as graph:
            for number in range(applied, version):
                apply(model, random_write(1, number, "scattered"))
            applied = version
            assert contents(graph) == model.contents()
            graph.check()


def test_a_kill_during_loads_and_background_compaction(tmp_path):
    # Write n adds edges from n to 0, 1, 2 and so on. Every twentieth is too large for the log.
    script = """
        g = shoal.open(sys.argv[1])
        for version in range(g.info()["version"] + 1, 10**4):
            count = 250_000 if version % 20 == 0 else 60_000
            print(g.add_edges(np.full(count, version), np.arange(count)))
    """
    for run, delay in enumerate(np.random.default_rng(0).random(KILLS) * 0.6):
        directory = tmp_path / str(run // 3)
        version = killed(script, directory, delay)
        with shoal.open(directory, readonly=run % 2 == 0) as graph:
            sources = graph.sample_neighbors([0, 59_999, 249_999]).ids.tolist()
            assert sources == [*range(1, version + 1)] * 2 + [*range(20, version + 1, 20)]
            assert graph.info()["edges"] == 60_000 * version + 190_000 * (version // 20)
            graph.check()
        if run % 3 == 2:
            shutil.rmtree(directory)


def test_overlays_and_background_compaction_change_no_sample(tmp_path):
    rng = np.random.default_rng(0)
    src, dst = (rng.random((2, 3_000_000)) ** 4 * 50_000).astype(int)
    weight = 2.0 ** rng.integers(30, size=len(src))
    with shoal.open(tmp_path) as live, shoal.open() as bulk:
        for first in range(0, len(src), 20_000):
            part = slice(first, first + 20_000)
            live.add_edges(src[part], dst[part], weight=weight[part])
            if first % 600_000 == 0:
                with shoal.open(tmp_path, readonly=True) as reader:
                    assert sample_of(reader) == sample_of(live)
        assert list(tmp_path.glob("*.segment"))
        bulk.add_edges(src, dst, weight=weight)
        for options in ({}, {"weighted": True}, {"weighted": True, "replace": True}):
            ours, theirs = (
                g.sample(range(500), [70, 3], seed=1, edge_ids=True, **options)
                for g in (live, bulk)
            )
            assert np.array_equal(ours.e_id, theirs.e_id)


@pytest.mark.parametrize("format", [1, 2, 4])
def test_an_upgrade_that_stops_at_any_sync_leaves_the_graph_whole(
    tmp_path, monkeypatch, failing_disk, format
):
    fixture = ROOT / "tests" / "fixtures" / f"format-{format}"
    with shoal.open(shutil.copytree(fixture, tmp_path / "whole"), readonly=True) as graph:
        expected = all_contents(graph)
    script = """
        import ctypes, os, shutil
        for nth in range(1, 100):
            if os.fork() == 0:
                copy = shutil.copytree(sys.argv[1], f"{sys.argv[2]}/{nth}")
                ctypes.CDLL(None).die_at_fsync(nth)
                graph = shoal.open(copy)
                os._exit(0)
            if os.wait()[1] == 0:
                break
        print(nth)
    """
    monkeypatch.setenv("LD_PRELOAD", str(failing_disk))
    with python(script, fixture, tmp_path) as process:
        (syncs,) = map(int, output_of(process))
    assert 4 < syncs < 99
    for nth in range(1, syncs + 1):
        for readonly in (True, False):
            with shoal.open(tmp_path / str(nth), readonly=readonly) as graph:
                assert all_contents(graph) == expected


def test_a_load_that_stops_at_any_sync_is_the_same_to_readers_and_writers(
    tmp_path, monkeypatch, failing_disk
):
    script = """
        import ctypes
        graph = shoal.open(sys.argv[1])
        graph.add_nodes([1])
        ctypes.CDLL(None).die_at_fsync(int(sys.argv[2]))
        graph.load_nodes({"id": [2], "x": [3]})
    """
    monkeypatch.setenv("LD_PRELOAD", str(failing_disk))
    outcomes = []
    for nth in range(1, 8):
        with python(script, tmp_path / str(nth), nth) as process:
            process.wait()
        found = []
        for readonly in (True, False, True):
            with shoal.open(tmp_path / str(nth), readonly=readonly) as graph:
                found.append(graph.nodes().tolist())
        assert found[0] == found[1] == found[2]
        outcomes.append(found[0])
    assert outcomes == sorted(outcomes) and (outcomes[0], outcomes[-1]) == ([1], [1, 2])


def test_a_committed_load_that_has_lost_its_manifest_is_damage(tmp_path, monkeypatch, failing_disk):
    script = """
        import ctypes
        graph = shoal.open(sys.argv[1])
        graph.add_nodes([1])
        ctypes.CDLL(None).die_at_fsync(5)
        graph.load_nodes({"id": [2], "x": [3]})
    """
    monkeypatch.setenv("LD_PRELOAD", str(failing_disk))
    with python(script, tmp_path) as process:
        process.wait()
    (tmp_path / "manifest.prepared").unlink()
    for readonly in (True, False):
        with refused("damaged"):
            shoal.open(tmp_path, readonly=readonly)


# A load syncs its segment, the directory, its manifest, the directory, the log and the directory.
@pytest.mark.parametrize(
    ("write", "call", "nth", "code"),
    [
        *(("load", "fsync", nth, "io_error") for nth in (1, 2, 3)),
        *(("load", "fsync", nth, "outcome_unknown") for nth in (4, 5, 6)),
        *(("load", "write", nth, "io_error") for nth in (1, 2)),
        ("logged", "fsync", 1, "outcome_unknown"),
        ("logged", "write", 1, "io_error"),
    ],
)
def test_a_failing_disk_gives_a_clear_error_and_loses_nothing(
    tmp_path, monkeypatch, failing_disk, file, write, call, nth, code
):
    script = f"""{PRELUDE}
        import ctypes
        g = shoal.open(sys.argv[1])
        for number in range(2):
            apply(g, random_write(2, number, "dense"))
        ctypes.CDLL(None).fail_{call}({nth})
        for _ in range(2):
            try:
                print(g.load_nodes(sys.argv[2]) if {write == "load"} else g.add_nodes([1000]))
            except shoal.Error as error:
                assert sys.argv[1] in str(error)
                print(error.code)
    """
    monkeypatch.setenv("LD_PRELOAD", str(failing_disk))
    with python(script, tmp_path / "g", file("id\n1000\n")) as process:
        assert output_of(process) == [code, "3" if code == "io_error" else "io_error"]
    model = Model()
    for number in range(2):
        apply(model, random_write(2, number, "dense"))
    with shoal.open(tmp_path / "g") as graph:
        if code == "io_error" or graph.info()["version"] == 3:
            model.add_nodes([1000])
        assert contents(graph) == model.contents()

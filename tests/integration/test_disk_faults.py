"""Power cuts, failing calls, flipped bits and files cut short."""

import os
import shutil
import threading

import numpy as np
import pytest

import shoal
from cluster import eventually
from model import apply, contents, history, random_write
from support import PATIENCE_S, ROOT, cli, output_of, python, refused

CUTS = int(os.environ.get("SHOAL_POWER_CUTS", "300"))
PRELUDE = f"""
        import ctypes, os, pathlib
        sys.path.insert(0, {str(ROOT / "tests")!r})
        from model import apply, contents, history, random_write
"""


def test_a_power_cut_loses_no_acknowledged_write(tmp_path, monkeypatch, failing_disk):
    script = f"""{PRELUDE}
        from power_cuts import check_cuts
        print(*check_cuts(pathlib.Path(sys.argv[1]), int(sys.argv[2])))
    """
    monkeypatch.setenv("LD_PRELOAD", str(failing_disk))
    with python(script, tmp_path, CUTS) as process:
        out, errors = process.communicate(timeout=PATIENCE_S + CUTS)
    assert (process.returncode, errors) == (0, "")
    checked, lasted = map(int, out.split())
    assert checked >= CUTS and 0 < lasted < checked


def test_an_error_at_every_call_in_turn_loses_nothing(tmp_path, monkeypatch, failing_disk):
    script = f"""{PRELUDE}
        import itertools, logging
        disk, expected = ctypes.CDLL(None), history(3, "dense", 6)
        write = lambda number: lambda g: apply(g, random_write(3, number, "dense"))
        load = lambda g: g.load_nodes({{"id": [1], "y": [2]}}, type="other")
        tag, untag = (lambda g: g.tag("kept")), (lambda g: g.untag("kept"))
        steps = [write(2), tag, write(3), shoal.Graph.compact, write(4), untag, write(5), load]
        codes = set()
        for nth in itertools.count(1):
            path = f"{{sys.argv[1]}}/{{nth}}"
            with shoal.open(path) as g:
                write(0)(g), write(1)(g)
            disk.fail_call(nth)
            try:
                g = shoal.open(path)
            except shoal.Error as error:
                assert error.code == "io_error", error
                g = shoal.open(path)
            for step in steps:
                before = g.info()["version"]
                try:
                    step(g)
                except shoal.Error as error:
                    codes.add(error.code)
                    assert path in str(error), error
                    if error.code == "outcome_unknown":
                        g.close()
                        g = shoal.open(path)
                    else:
                        assert g.info()["version"] == before, error
                    if g.info()["version"] == before and (step != untag or g.tags()):
                        step(g)
            g.close()
            left = disk.fail_call(0)
            with shoal.open(path) as g:
                assert g.info()["version"] == 7 and g.tags() == {{}}
                assert g.get_features([1], "y", type="other")["y"] == 2
                assert g.info()["node_types"]["node"]["nodes"] == len(expected[6][0])
                assert g.edges().e_id.tolist() == [edge[0] for edge in expected[6][3]]
                g.check()
            if left > 0:
                break
        print(nth, *sorted(codes))
    """
    monkeypatch.setenv("LD_PRELOAD", str(failing_disk))
    with python(script, tmp_path) as process:
        calls, *codes = output_of(process)
    assert int(calls) > 40 and codes == ["io_error", "outcome_unknown"]


@pytest.fixture
def crashed(tmp_path):
    """A directory as a killed writer leaves it, with a tag and a log; and what it holds."""
    with shoal.open(tmp_path / "g") as graph:
        for number in range(16):
            apply(graph, random_write(4, number, "dense"))
            if number == 8:
                graph.tag("kept")
                graph.compact()
        graph.add_nodes(graph.nodes()[:1])
        shutil.copytree(tmp_path / "g", tmp_path / "crashed")
    expected = history(4, "dense", 16)
    return tmp_path / "crashed", (17, expected[16], expected[9])


def read_all(directory):
    with shoal.open(directory, readonly=True) as graph:
        return graph.info()["version"], contents(graph), contents(graph.snapshot("kept"))


def test_no_flipped_bit_is_served(crashed):
    directory, intact = crashed
    assert read_all(directory) == intact
    rng, noticed = np.random.default_rng(0), set()
    files = [path for path in directory.iterdir() if path.name != "lock"]
    for path in files:
        original = path.read_bytes()
        ends = [*range(0, 24, 3), *range(len(original) - 160, len(original), 13)]
        for position in [*ends, *rng.integers(len(original), size=CUTS // 15)]:
            damaged = bytearray(original)
            damaged[position % len(original)] ^= 1 << int(rng.integers(8))
            path.write_bytes(damaged)
            try:
                assert read_all(directory) == intact, (path.name, position)
            except shoal.Error as error:
                assert error.code in ("damaged", "unsupported") and str(directory) in str(error)
                noticed.add(path)
        path.write_bytes(original)
    assert noticed == set(files)


def test_only_a_torn_tail_of_the_log_is_dropped(crashed):
    directory, intact = crashed
    (log,) = directory.glob("log.0*")
    original = log.read_bytes()
    log.write_bytes(original[:-100])
    assert read_all(directory) == (16, *intact[1:])
    log.write_bytes(original[:300] + bytes(512) + original[812:])
    for readonly in (True, False):
        with refused("damaged", log.name):
            shoal.open(directory, readonly=readonly)
    log.write_bytes(original)
    shoal.open(directory).close()
    for lose in (lambda: log.write_bytes(original[:-100]), log.unlink):
        lose()  # No crash explains these, once the log has been closed.
        for readonly in (True, False):
            with refused("damaged", "once reached version 17"):
                shoal.open(directory, readonly=readonly)


@pytest.mark.parametrize("compacted", [False, True])
def test_an_older_manifest_is_refused_and_costs_no_segment(tmp_path, compacted):
    manifest = tmp_path / "manifest"
    with shoal.open(tmp_path) as graph:
        graph.add_nodes([1])
        older = manifest.read_bytes()
        graph.load_nodes({"id": np.arange(2, 100_000), "x": np.arange(2, 100_000)})
        if compacted:
            graph.compact()
        graph.add_nodes([0])
    newer = manifest.read_bytes()
    manifest.write_bytes(older)
    with refused("damaged"):
        shoal.open(tmp_path)
    manifest.write_bytes(newer)
    with shoal.open(tmp_path) as graph:
        assert graph.nodes().tolist() == list(range(100_000))


@pytest.mark.parametrize("keep", [0, 5000, -3])
def test_a_segment_that_is_cut_short_while_open_is_an_error(tmp_path, keep):
    script = """
        import os, pathlib
        folder, keep = pathlib.Path(sys.argv[1]), int(sys.argv[2])
        g = shoal.open(folder / "g")
        g.set_features(range(5000), {"x": np.ones((5000, 8), "f4")})
        g.add_edges(range(5000), np.arange(5000) // 2)
        g.compact()
        batches = iter(g.loader(range(5000), [5], batch_size=1, features="x"))
        next(batches), g.check()
        (path,) = (folder / "g").glob("*.segment")
        os.truncate(path, keep % path.stat().st_size)
        for call in (
            lambda: list(batches),
            lambda: g.get_features([7], "x"),
            lambda: g.sample_neighbors([7]),
            lambda: g.random_walks([7], 2),
            lambda: g.propagate("x"),
            lambda: g.remove_nodes([7]),
            lambda: g.info(degrees=True),
            lambda: g.backup(folder / "backup"),
            lambda: g.export(folder / "export"),
            g.check,
        ):
            try:
                print(call() and "served")
            except shoal.Error as error:
                print(error.code if path.name in str(error) else error)
    """
    with python(script, tmp_path, keep) as process:
        assert output_of(process) == ["damaged"] * 10


def test_a_server_repairs_its_damaged_segment_from_a_replica(start):
    cluster = start(3, 2)
    x = np.arange(20_000, dtype=np.float64)
    with shoal.open(cluster.address) as graph:
        graph.set_features(range(len(x)), {"x": x})
        graph.compact()
        for rank in (1, 0):
            (path,) = (cluster.directory / str(rank)).glob("*.segment")
            with path.open("r+b") as segment:
                segment.seek(path.stat().st_size // 2)
                segment.write(b"damage" * 20)
            with refused("damaged", f"Server {rank}"):
                graph.check()
            eventually(lambda path=path: not path.exists())
            graph.add_nodes([rank])
            graph.check()
        cluster.kill(2)
        assert np.array_equal(graph.get_features(range(len(x)), "x")["x"], x)


def test_concurrent_writes_share_syncs(tmp_path, monkeypatch, failing_disk):
    script = """
        import ctypes, threading, time
        g, syncs, versions = shoal.open(sys.argv[1]), [], []
        g.add_edges([0], [0], features={"from": [0]})
        watch = ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda _: syncs.append(time.sleep(0.02)))
        ctypes.CDLL(None).before_each_sync(watch)

        def write(source):
            for _ in range(10):
                versions.append((g.add_edges([source], [0], features={"from": [source]}), source))

        threads = [threading.Thread(target=write, args=[source]) for source in range(1, 9)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        ctypes.CDLL(None).before_each_sync(None)
        for graph in (g, shoal.open(sys.argv[1], readonly=True)):
            edges = graph.edges(features="from")
            assert list(enumerate(edges.src, 1))[1:] == sorted(versions)
            assert np.array_equal(edges.features["from"], edges.src)
        print(len(syncs))
    """
    monkeypatch.setenv("LD_PRELOAD", str(failing_disk))
    with python(script, tmp_path) as process:
        assert int(*output_of(process)) < 60


def test_the_lock_outlasts_a_fork_and_the_closing_of_other_handles(tmp_path):
    script = """
        import os
        g = shoal.open(sys.argv[1])
        g.add_nodes([1])
        shoal.open(sys.argv[1], readonly=True).close()
        if os.fork() == 0:
            shoal.open(sys.argv[1], readonly=True).close()
            g.close()
            del g
            sys.exit()
        os.wait()
        print(g.add_nodes([2]))
        input()
    """
    with python(script, tmp_path) as holder:
        assert holder.stdout.readline() == "2\n"
        assert "[locked]" in cli("add-nodes", tmp_path, "--id", 3).stderr


def test_a_symlinked_directory_opens_and_so_do_symlinked_files(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with shoal.open(tmp_path / "link") as graph:
        graph.load_nodes({"id": [1]})
        graph.tag("one")
        graph.add_nodes([2])
    (tmp_path / "links").mkdir()
    for path in (tmp_path / "real").iterdir():
        (tmp_path / "links" / path.name).symlink_to(path)
    with shoal.open(tmp_path / "links", readonly=True) as graph:
        assert (graph.nodes().tolist(), graph.tags()) == ([1, 2], {"one": 1})


def test_a_reader_follows_a_writer_through_loads_and_compactions(tmp_path):
    expected, done = history(5, "dense", 150), threading.Event()
    with shoal.open(tmp_path) as writer:
        for number in range(2):
            apply(writer, random_write(5, number, "dense"))

        def write():
            for number in range(2, 150):
                apply(writer, random_write(5, number, "dense"))
                if number % 9 == 0:
                    threading.Thread(target=writer.compact).start()
            writer.compact()
            done.set()

        threading.Thread(target=write).start()
        with shoal.open(tmp_path, readonly=True) as reader:
            while not done.is_set():
                acknowledged = writer.refresh()
                assert (version := reader.refresh()) >= acknowledged
                assert contents(reader) == expected[version]
            assert reader.refresh() == 150

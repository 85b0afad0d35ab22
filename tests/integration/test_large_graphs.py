"""Graphs that are larger than the memory that their process may use."""

import os
import resource
import shutil
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from multiprocessing import get_context

import numpy as np
import psutil
import pytest

import shoal
from contents import contents
from support import ROOT, UNDER_ASAN, cli, digest, refused

MIB = 2**20
PAGE = 4096
NODES = 120_000
LIMIT = "SHOAL_MEMORY_LIMIT=32Mi"


def with_little_memory(work, *arguments):
    """Calls it in a new process, as default budgets are fixed at their first use."""
    with ProcessPoolExecutor(1, get_context("spawn"), os.putenv, LIMIT.split("=")) as pool:
        return pool.submit(work, *arguments).result()


def rows_of(ids, width=100):
    return (np.asarray(ids)[:, None] % 65_521 + np.arange(width)).astype(np.float32)


def fill(g, stride=1):
    """Every kind of table, in layers on disk and in memory. Some nodes have no values."""
    rng = np.random.default_rng(0)
    ids = np.arange(NODES) * stride
    ends, edges = rng.choice(ids, (2, 600_000)), 600_000
    g.declare_feature("narrow", "float16", (60,), store="int8")
    values = {"x": rows_of(ids), "narrow": rng.random((NODES, 60)), "y": ids % 47}
    values["text"] = [f"node {i}" * (i % 9) for i in range(NODES)]
    g.set_features(ids[:-500], {name: rows[:-500] for name, rows in values.items()})
    g.add_edges(
        *ends,
        weight=rng.random(edges),
        time=rng.integers(1000, size=edges),
        features={"e": rows_of(np.arange(edges), 10)},
    )
    g.set_features(ids[::10], {"x": -rows_of(ids[::10])})
    g.remove_nodes(ids[5:50])
    g.set_features(ids[100:300], {"x": rows_of(ids[:200])})
    g.unset_features(ids[400:500], ["x"])


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("large") / "graph"
    with shoal.open(directory) as g:
        fill(g)
    yield directory
    shutil.rmtree(directory)


def epochs(target, options=()):
    """The digests of some batches, and what the last loader says of the disk."""
    with shoal.open(target, readonly=True, **dict(options)) as g:
        seeds = g.nodes()[::40]
        values = {"features": ["x", "narrow", "y", "text"], "edge_features": ["e"]}
        values["fill"] = {"x": -1, "narrow": 0, "y": -1, "text": "?"}
        digests = [digest(g.sample(seeds, [4, 3], weighted=True, time=700, seed=1, **values))]
        loader = g.loader(seeds, [5, 4], batch_size=256, shuffle=True, seed=3, **values)
        digests += [digest(batch) for _ in range(2) for batch in loader]
        return digests, loader.stats()


@pytest.mark.parametrize("cache", [0, "2Mi", "200Mi"])
def test_batches_from_disk_are_those_from_memory(stored, cache):
    expected, in_memory = epochs(stored)
    found, stats = with_little_memory(epochs, stored, {"feature_cache": cache})
    assert found == expected
    assert (in_memory.cache_misses, in_memory.disk_bytes) == (0, 0)
    assert stats.disk_bytes > 0 and stats.stages_s["disk"] > 0 and "Read from disk" in repr(stats)
    assert (stats.cache_hits > stats.cache_misses) == (cache == "200Mi")


def test_scattered_ids_give_the_same_batches_from_disk(tmp_path):
    with shoal.open(tmp_path) as g:
        fill(g, stride=2**33 + 1)
    found, stats = with_little_memory(epochs, tmp_path)
    assert found == epochs(tmp_path)[0] and stats.cache_misses > 0


def sample_and_look_up(directory):
    ids = 5 * 127 * np.arange(80)[:, None] + np.arange(127)
    ids = np.append(ids, 2**40 + np.arange(127))  # Scatters every partition's ids.
    with shoal.open(directory, feature_cache="200Mi") as g:
        g.set_features(ids, {"x": rows_of(ids, 1000)})
        g.load_edges({"src": ids, "dst": np.roll(ids, 1)})
        for _ in range(8):
            for batch in g.loader(ids, [2], batch_size=500, features="x"):
                assert np.array_equal(batch.features["x"], rows_of(batch.n_id, 1000))
        assert np.array_equal(g.get_features(ids, "x")["x"], rows_of(ids, 1000))


def test_the_cache_does_not_take_a_dense_number_for_an_id(tmp_path):
    with_little_memory(sample_and_look_up, tmp_path)


def epochs_without_io_uring(directory):
    """As in a container whose seccomp profile answers io_uring's three calls with EPERM."""
    import ctypes

    steps = [(0x20, 0, 0, 0), (0x35, 0, 2, 425), (0x25, 1, 0, 427), (6, 0, 0, 0x50001)]
    code = np.array([*steps, (6, 0, 0, 0x7FFF0000)], "u2,u1,u1,u4")
    program = np.array([len(code), code.ctypes.data], np.uint64)
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    assert prctl(38, word(1), word(0), word(0), word(0)) == 0  # PR_SET_NO_NEW_PRIVS
    assert prctl(22, word(2), word(program.ctypes.data)) == 0  # PR_SET_SECCOMP
    assert ctypes.CDLL(None).syscall(425, 1, (ctypes.c_char * 120)()) == -1
    return epochs(directory)


def test_rows_are_read_where_the_kernel_forbids_io_uring(stored):
    found, stats = with_little_memory(epochs_without_io_uring, stored)
    assert found == epochs(stored)[0] and stats.cache_misses > 0


def test_servers_load_and_serve_more_than_their_memory(stored, start):
    cluster = start(2, 1, "--feature-cache", "4Mi", wrap=lambda rank: ["env", LIMIT])
    with shoal.open(cluster.address) as g:
        fill(g)
    expected = epochs(stored)[0]
    assert epochs(cluster.address, {"shared_memory": False})[0] == expected
    found, stats = with_little_memory(epochs, cluster.address)
    assert found == expected and stats.cache_misses > 0


def evict(directory):
    for path in directory.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cold_bytes(directory, call, count):
    ids = np.random.default_rng(0).integers(600, NODES - 500, size=count)
    with shoal.open(directory, readonly=True) as g:
        evict(directory)
        before = psutil.Process().io_counters().read_bytes
        if call == "lists":
            g.sample_neighbors(ids, 5)
        else:
            g.get_features(ids, [call])
        return psutil.Process().io_counters().read_bytes - before


@pytest.mark.parametrize(("call", "pages"), [("x", 5), ("text", 6), ("lists", 20)])
def test_a_few_cold_reads_fetch_a_few_pages_each(stored, tmp_path, call, pages):
    with shoal.open(stored, readonly=True) as g:
        g.backup(tmp_path / "copy")
    assert cold_bytes(tmp_path / "copy", call, 20) <= 20 * pages * PAGE


def test_a_gather_from_disk_reads_at_most_twice_its_rows_pages(stored, tmp_path):
    with shoal.open(stored, readonly=True) as g:
        g.backup(tmp_path / "copy")
    assert with_little_memory(cold_bytes, tmp_path / "copy", "x", 1000) <= 2 * 1000 * PAGE


def rewrite_under_a_cache(directory):
    ids = np.arange(NODES)
    with shoal.open(directory, feature_cache="200Mi") as g:
        for step in range(3):
            g.set_features(ids, {"x": rows_of(ids + step)})
            before = g.snapshot()
            g.set_features(ids[::3], {"x": -rows_of(ids[::3])})
            g.compact()
            expected = rows_of(ids + step)
            assert np.array_equal(before.get_features(ids, "x")["x"], expected)
            expected[::3] = -rows_of(ids[::3])
            for _ in range(2):
                assert np.array_equal(g.get_features(ids, "x")["x"], expected)


def test_the_cache_never_serves_a_row_of_another_version(tmp_path):
    with_little_memory(rewrite_under_a_cache, tmp_path)


def damage_after_reading(directory):
    with shoal.open(directory, feature_cache=0) as g:
        g.set_features(np.arange(NODES), {"x": rows_of(np.arange(NODES))})
        [segment] = directory.glob("*.segment")
        row = g.get_features([60_000], "x")["x"].tobytes()
        with segment.open("r+b") as file:
            file.seek(segment.read_bytes().index(row))
            file.write(b"?")
        with refused("damaged", segment.name, "checksum"):
            g.get_features([60_000], "x")
        assert np.array_equal(g.get_features([60_001], "x")["x"], rows_of([60_001]))
        os.truncate(segment, MIB)
        with refused("damaged", segment.name, "cut short"):
            g.get_features(np.arange(0, NODES, 50), "x")


def test_damage_on_disk_is_found_at_every_read(tmp_path):
    with_little_memory(damage_after_reading, tmp_path)


def copy_in_every_way(source, folder):
    with shoal.open(source, readonly=True) as g:
        g.check()
        g.export(folder / "export")
        g.backup(folder / "backup")
    for name in ("export", "backup"):
        with shoal.open(folder / f"from-{name}") as g:
            g.restore(folder / name)
            g.compact()


def test_copies_made_with_little_memory_are_whole(stored, tmp_path):
    with_little_memory(copy_in_every_way, stored, tmp_path)
    expected = epochs(stored)[0]
    for name in ("backup", "from-backup", "from-export"):
        assert epochs(tmp_path / name)[0] == expected


def propagated(directory, out):
    with shoal.open(directory) as g:
        if g.info()["version"] == 0:
            g.add_edges(*np.random.default_rng(0).integers(NODES, size=(2, 300_000)))
            g.set_features(np.arange(NODES), {"x": rows_of(np.arange(NODES))})
        g.propagate("x", 2, memory="32Mi", out=out)
    return digest(np.load(out))


def test_propagation_over_features_on_disk_gives_the_same_bytes(tmp_path):
    found = with_little_memory(propagated, tmp_path / "graph", tmp_path / "little.npy")
    assert found == propagated(tmp_path / "graph", tmp_path / "plenty.npy")


def test_a_load_that_spills_equals_one_that_does_not(tmp_path):
    rng, count = np.random.default_rng(0), 900_000
    ends = {
        end: np.char.add("n", rng.integers(9999, size=count).astype(str)) for end in ("src", "dst")
    }
    values = {"weight": rng.random(count), "time": rng.integers(99, size=count), "s": ends["src"]}
    found = []
    for memory in ("1Mi", "1Gi"):
        with shoal.open(tmp_path / memory) as g:
            g.load_edges({name: column[:5] for name, column in (ends | values).items()})
            g.load_edges(ends | values, memory=memory)
            found.append(digest(g.edges(features=["s"])))
    assert found[0] == found[1]


def test_a_partition_of_many_edges_keeps_each_list_in_order():
    rng, count = np.random.default_rng(0), 1_200_000
    src, dst = 127 * (rng.random((2, count)) ** 3 * 150_000).astype(int)
    weight, time = rng.random(count, np.float32), rng.integers(5, size=count)
    with shoal.open() as g:
        g.add_edges(src, dst, weight=weight, time=time)
        found = g.sample_neighbors(np.unique(dst))
    order = np.lexsort([time, dst])
    assert np.array_equal(found.e_id, order) and np.array_equal(found.ids, src[order])
    assert np.array_equal(found.weights, weight[order])


def limited(which, size, *arguments):
    def lower():
        resource.setrlimit(which, (size, size))
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # Each thread takes addresses.

    return cli(*arguments, preexec_fn=lower)


@contextmanager
def sparse_matrix(path, rows):
    """It takes no disk, and is zeros but for its last row."""
    x = np.lib.format.open_memmap(path, "w+", np.float32, (rows, 1024))
    x[-1] = 7
    del x
    yield path
    path.unlink()


@pytest.mark.skipif(UNDER_ASAN, reason="ASan maps terabytes")
def test_a_graph_may_be_larger_than_the_limit_on_addresses(tmp_path):
    def run(*arguments):
        done = limited(resource.RLIMIT_AS, 900 * MIB, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    graph, rows = tmp_path / "graph", 1000 * MIB // PAGE
    with sparse_matrix(tmp_path / "x.npy", rows) as matrix:
        run("load", graph, "--feature", f"x={matrix}")
    run("add-edges", graph, "--src", rows - 1, "--dst", 0)
    assert str(rows - 1) in run("sample", graph, "--seeds", 0, "--fanout", 1)
    lines = run("get-features", graph, "--id", f"0,{rows - 1}").splitlines()
    assert [line.count("7") for line in lines[-2:]] == [0, 1024]
    assert "intact" in run("check", graph)
    shutil.rmtree(graph)


def test_a_load_that_cannot_fit_says_so_early_and_leaves_nothing(tmp_path):
    with sparse_matrix(tmp_path / "x.npy", 2**30) as matrix:
        load = ["load", tmp_path / "graph", "--feature", f"x={matrix}"]
        done = limited(resource.RLIMIT_FSIZE, 500 * MIB, *load)
    assert done.returncode == 1 and "[io_error]" in done.stderr
    assert " TiB in " in done.stderr and "room for 500" in done.stderr
    assert sum(path.stat().st_size for path in tmp_path.glob("graph/*")) < 10_000


def test_a_tables_earlier_links_do_not_count_against_the_room_for_its_next(tmp_path):
    links = [f"link{i}" for i in range(4)]
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript(f"""
            CREATE TABLE parent (id INTEGER PRIMARY KEY);
            CREATE TABLE child (id INTEGER PRIMARY KEY,
                                {", ".join(f"{link} INTEGER REFERENCES parent" for link in links)});
            INSERT INTO parent VALUES (1);
            WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 2e6)
            INSERT INTO child SELECT id, 1, 1, 1, 1 FROM ids;
        """)
    load = ["load", tmp_path / "graph", "--tables", tmp_path / "db", "--memory", "64Mi"]
    done = limited(resource.RLIMIT_FSIZE, 500 * MIB, *load)
    assert done.returncode == 0, done.stderr


def test_a_memory_limit_that_is_no_size_is_refused(tmp_path):
    done = cli("load", tmp_path, "--edges", "-", input="1,2", env={"SHOAL_MEMORY_LIMIT": "lots"})
    assert done.returncode == 2 and "SHOAL_MEMORY_LIMIT" in done.stderr


def fill_packed(g):
    ids = 127 * np.arange(3000)
    g.load_edges({"src": ids % (127 * 50), "dst": ids % (127 * 30)})
    g.remove_edges(ids[:1], ids[:1])


def test_a_directory_of_format_9_opens(tmp_path):
    old = shutil.copytree(ROOT / "tests" / "fixtures" / "format-9", tmp_path / "old")
    with shoal.open(old) as stored, shoal.open() as fresh:
        fill_packed(fresh)
        assert contents(stored) == contents(fresh)


def test_outgoing_edge_ids_take_only_the_bits_that_they_need(tmp_path):
    ends = np.random.default_rng(0).integers(2000, size=(2, 2**20))
    with shoal.open(tmp_path) as g:
        g.add_edges(*ends)
        found = g.sample_neighbors(np.arange(2000), direction="out")
    assert np.array_equal(found.e_id, np.argsort(ends[0], kind="stable"))
    assert sum(path.stat().st_size for path in tmp_path.glob("*.segment")) < 14.7 * 2**20

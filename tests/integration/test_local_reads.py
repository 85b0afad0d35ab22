"""Reading a cluster from its servers' files, and through the cache of rows."""

import os
import random
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import shoal
from cluster import eventually
from support import digest, output_of, python, refused

NODES, WIDTH = 20_000, 32
QUARTER = NODES // 4 * (4 * WIDTH + 44)
WAYS = {
    "files": {},
    "socket": {"shared_memory": False, "feature_cache": 0},
    "all cached": {"shared_memory": False},
    "some cached": {"shared_memory": False, "feature_cache": QUARTER},
    "few cached": {"shared_memory": False, "feature_cache": "20Ki"},
}


def fill(g):
    rng = np.random.default_rng(0)
    src, dst = (NODES * rng.random((2, 200_000)) ** 3).astype(int)
    g.load_edges({"src": src, "dst": dst, "weight": rng.random(len(src)) + 0.1})
    g.declare_feature("narrow", "bfloat16", (WIDTH,), store="int8")
    x = rng.random((NODES, WIDTH), np.float32)
    g.set_features(range(NODES), {"x": x, "narrow": x})
    g.compact()
    return x


def loader(g, batches=8, **options):
    options = {"features": ["x", "narrow"], "fill": 0, "edge_ids": True, "seed": 0} | options
    return g.loader(range(200 * batches), [8, 4], batch_size=200, skip_removed=True, **options)


def received_by(g, read):
    before = g.traffic()["bytes_received"]
    read()
    return g.traffic()["bytes_received"] - before


def mapped_segments(cluster):
    lines = Path("/proc/self/maps").read_text().splitlines()
    return [line for line in lines if str(cluster.directory) in line]


def hidden(*ranks, under):
    """Runs these servers as if in containers, whose directories the client cannot see."""
    unshare = ["unshare", "--map-current-user", "--keep-caps", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("This user cannot make a mount namespace")
    script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'

    def wrap(rank):
        data = max(under.parent.glob("cluster[0-9]*"), key=os.path.getctime) / str(rank)
        for directory in (data, under / str(rank)):
            directory.mkdir(exist_ok=True)
        return [*unshare, "sh", "-c", script, "sh", under / str(rank), data] * (rank in ranks)

    return wrap


def random_write(rng):
    ids = rng.sample(range(NODES), rng.choice([1, 40, 3000])) + rng.sample(range(50), 5)
    rows = np.random.default_rng(rng.randrange(2**32)).random((len(ids), WIDTH), np.float32)
    name = rng.choice(["x", "narrow"])
    return rng.choice(
        [
            *[lambda g: g.set_features(ids, {name: rows})] * 3,
            lambda g: g.load_feature(name, rows[:-5], ids=ids[:-5]),
            lambda g: g.unset_features(ids, [name]),
            lambda g: g.remove_nodes(ids[-7:]),
            lambda g: g.add_edges(ids, ids[::-1], weight=[1] * len(ids)),
            lambda g: g.compact(),
            lambda g: (g.drop_feature("x"), g.set_features(ids, {"x": rows})),
        ]
    )


@pytest.mark.parametrize("remote", [(), (1, 2)], ids=["one host", "two hosts"])
def test_every_way_gives_the_embedded_bytes_under_writes_and_deaths(start, tmp_path, remote):
    rng = random.Random(int(os.environ.get("SHOAL_SEED", "0")) + len(remote))
    options = {"wrap": hidden(*remote, under=tmp_path)} if remote else {}
    cluster = start(3, 2, "--partitions", 13, "--allow-other-users", **options)
    with ExitStack() as stack:
        embedded = stack.enter_context(shoal.open())
        graphs = [stack.enter_context(shoal.open(cluster.address, **way)) for way in WAYS.values()]
        fill(embedded), fill(graphs[0])
        earlier = []
        for step in range(24):
            write = random_write(rng)
            write(embedded), write(rng.choice(graphs))
            # An older snapshot reads through the same cache as the newest version.
            now = [g.snapshot() for g in (embedded, *graphs)]
            victim = rng.choice([1, 2]) if step % 8 == 7 else None
            if victim:
                cluster.kill(victim)
            how = {"fill": step, "weighted": step % 2 == 0, "disjoint": step % 3 == 0}
            for version in (now, *earlier):
                assert len({digest(list(loader(each, 3, **how))) for each in version}) == 1, step
            earlier = [] if victim else [now]
            if victim:
                cluster.start(victim)
                cluster.ready()


def test_no_reader_sees_a_stale_or_torn_row_while_another_thread_writes(start):
    cluster, ids, stop = start(2), np.arange(2000), threading.Event()

    def read(way):
        versions = set()
        with shoal.open(cluster.address, **way) as g:
            while not stop.is_set():
                batch = g.sample(ids, [], features="x")
                # Version v sets the rows whose id is v modulo 4, to v and the id.
                written = np.maximum(batch.version - (batch.version - ids) % 4, 1)
                assert (batch.features["x"] == (written * 10**6 + ids)[:, None]).all()
                versions.add(batch.version)
        return len(versions)

    with shoal.open(cluster.address) as g, ThreadPoolExecutor(7) as pool:
        g.set_features(ids, {"x": np.repeat(10**6 + ids, 40).reshape(-1, 40)})
        readers = [pool.submit(read, way) for way in [*WAYS.values(), *[WAYS["few cached"]] * 2]]
        try:
            for version in range(2, 150):
                some = ids[ids % 4 == version % 4]
                rows = np.repeat(version * 10**6 + some, 40).reshape(-1, 40)
                assert g.set_features(some, {"x": rows}) == version
        finally:
            stop.set()
        assert all(reader.result() > 1 for reader in readers)


def test_a_local_cluster_sends_no_rows_and_an_epoch_outlives_every_server(start):
    cluster = start(2)
    with shoal.open(cluster.address) as g, shoal.open(cluster.address, **WAYS["socket"]) as far:
        fill(g)
        g.set_features([0], {"x": [[7] * WIDTH]})  # This is in no file.
        expected = []
        whole = received_by(far, lambda: expected.extend(loader(far, 40)))
        assert received_by(g, lambda: list(loader(g, 40))) < whole / 50
        assert mapped_segments(cluster)
        epoch = iter(loader(g, 40, prefetch=1))
        batches = [next(epoch)]
        cluster.kill(0), cluster.kill(1)
        assert digest(batches + list(epoch)) == digest(expected)
    del epoch
    assert not mapped_segments(cluster)


def test_a_server_whose_files_are_out_of_sight_is_read_through_its_socket(start, tmp_path):
    cluster = start(3, 1, "--allow-other-users", wrap=hidden(0, 1, under=tmp_path))
    with (
        shoal.open(cluster.address, feature_cache=0) as g,
        shoal.open(cluster.address, **WAYS["socket"]) as far,
    ):
        fill(g)
        expected = []
        whole = received_by(far, lambda: expected.extend(loader(far, 40)))
        assert 0.6 < received_by(g, lambda: list(loader(g, 40))) / whole < 0.72
        cluster.kill(2)
        assert digest(list(loader(g, 40))) == digest(expected)


@pytest.mark.parametrize("replicas", [1, 2])
def test_damage_in_a_mapped_file_is_never_served(start, replicas):
    cluster = start(2, replicas)
    with shoal.open(cluster.address) as g:
        x = fill(g)
        cluster.kill(1)
        for path in (cluster.directory / "1").glob("*.segment"):
            path.write_bytes(path.read_bytes().replace(x[126].tobytes(), bytes(4 * WIDTH)))
        cluster.start(1)
        cluster.ready()
        if replicas == 2:
            assert np.array_equal(g.get_features(range(NODES), "x")["x"], x)
        else:
            with refused("damaged", "Server 1"):
                g.get_features(range(NODES), "x")


def test_a_client_lets_go_of_files_that_a_compaction_removed(start):
    cluster = start(2)
    with shoal.open(cluster.address) as g, shoal.open(cluster.address, **WAYS["socket"]) as other:
        x = fill(g)
        g.get_features(range(NODES), "x")
        other.set_features(range(NODES), {"x": -x})
        other.compact()

        def holds_none():
            assert np.array_equal(g.get_features([3], "x")["x"], -x[3:4])
            return not any("deleted" in line for line in mapped_segments(cluster))

        eventually(holds_none)


def test_the_cache_keeps_the_most_read_rows_and_a_write_costs_only_its_own(start):
    cluster = start(2)
    with shoal.open(cluster.address, **WAYS["some cached"]) as g:
        x, rng = fill(g), np.random.default_rng(1)
        hot = rng.permutation(NODES)[: NODES // 10]
        for _ in range(8):
            for ids in (rng.integers(NODES, size=NODES // 2), hot):
                assert np.array_equal(g.get_features(ids, "x")["x"], x[ids])
        g.get_features(range(NODES), "x")  # One scan does not push them out.

        def rows_received():
            return received_by(g, lambda: g.get_features(hot, "x")) / (4 * WIDTH)

        settled = rows_received()
        assert settled < 0.05 * len(hot)
        g.add_edges([1], [2], weight=[1])
        g.set_features(hot[:100], {"x": -x[:100]})
        assert 100 < rows_received() < settled + 200
        assert np.array_equal(g.get_features(hot[:100], "x")["x"], -x[:100])
        assert rows_received() <= settled


def test_a_filled_row_is_not_cached_as_a_value(start):
    with shoal.open(start(2).address, shared_memory=False) as g:
        fill(g)
        g.unset_features(range(5000), "x")
        for value in (1, 2):
            assert (g.get_features(range(5000), "x", fill=value)["x"] == value).all()
        with refused("unset_feature"):
            g.get_features(range(5000), "x")


def test_a_directory_put_back_from_a_copy_does_not_get_the_other_historys_rows(start, tmp_path):
    cluster = start(1)
    with shoal.open(cluster.address) as g:
        x = fill(g)
    cluster.kill(0)
    shutil.copytree(cluster.directory / "0", tmp_path / "copy")
    with ExitStack() as stack:
        graphs = []
        for rows in (2 * x, 3 * x):
            cluster.start(0)
            address = cluster.ready().address
            graphs += [stack.enter_context(shoal.open(address, **way)) for way in WAYS.values()]
            graphs[-1].set_features(range(NODES), {"x": rows})
            for g in graphs:
                assert np.array_equal(g.get_features(range(NODES), "x")["x"], rows)
            cluster.kill(0)
            cluster.wipe(0)
            shutil.copytree(tmp_path / "copy", cluster.directory / "0")


def test_the_cache_needs_no_server_that_the_read_does_not(start):
    cluster = start(2)
    with shoal.open(cluster.address) as g:
        x, ids = fill(g), g.nodes(server=0)
    cluster.kill(1)
    for way in WAYS.values():
        with shoal.open(cluster.address, **way) as g:
            assert np.array_equal(g.get_features(ids, "x")["x"], x[ids])


READER = """
g = shoal.open(sys.argv[1], shared_memory=False, feature_cache="7654321")
print(g.get_features(range(20_000), "x")["x"].sum(), g.traffic()["bytes_received"])
sys.stdin.read()
"""


def test_trainers_share_one_cache_which_goes_with_the_last_even_if_it_is_killed(start):
    def segments_of(process):
        rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
        return [(row[2][-3:], int(row[3])) for row in rows if int(row[4]) == process.pid]

    cluster = start(2)
    with shoal.open(cluster.address) as g:
        x = fill(g)
    with python(READER, cluster.address) as first:
        total, received = first.stdout.readline().split()
        assert int(received) > x.nbytes
        with python(READER, cluster.address) as second:
            again, received = output_of(second)
        assert again == total == str(x.sum())
        assert int(received) < x.nbytes / 20
        ((mode, size),) = segments_of(first)
        assert mode == "600"
        assert size <= 7654321 + 64
    eventually(lambda: not segments_of(first))


def test_a_server_spreads_its_clients_over_its_network_threads(start):
    cluster = start(1)
    tasks = Path(f"/proc/{cluster.processes[0].pid}/task")

    def written():
        return {
            task.name: int((task / "io").read_text().split("wchar:")[1].split()[0])
            for task in tasks.iterdir()
        }

    with ExitStack() as stack:
        graphs = [
            stack.enter_context(shoal.open(cluster.address, **WAYS["socket"])) for _ in range(4)
        ]
        x = fill(graphs[0])
        before = written()
        for g in graphs:
            g.get_features(range(NODES), "x")
        sent = [count - before.get(task, 0) for task, count in written().items()]
        assert sum(count > x.nbytes for count in sent) >= 2

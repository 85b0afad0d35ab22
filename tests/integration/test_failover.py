"""Servers that die, pause, restart and lose their disks, under readers and writers."""

import os
import random
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import shoal
from cluster import eventually
from support import PATIENCE_S, cli, digest, python, refused
from workload import Workload, epoch, populate

FAULTS = int(os.environ.get("SHOAL_FAULTS", "8"))


@pytest.mark.parametrize("rank", range(3))
@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_an_epoch_is_the_same_through_the_loss_of_any_server(start, fault, rank):
    cluster = start(3, 2)
    with shoal.open(cluster.address, shared_memory=False) as graph:
        populate(graph)
        undisturbed = digest(list(epoch(graph)))
        batches = epoch(graph)
        seen = [next(batches) for _ in range(5)]
        for _ in range(70):  # More versions than a server keeps without a lease.
            graph.add_edges([0], [1])
        graph.compact()
        getattr(cluster, fault)(rank)
        assert digest([*seen, *batches]) == undisturbed
        assert graph.info()["servers"][rank]["state"] == "down"
        assert rank == 0 or graph.remove_nodes([7]) == 75


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_with_one_replica_the_error_names_the_server(start, fault):
    cluster = start(3)
    with shoal.open(cluster.address, shared_memory=False, timeout=3) as graph:
        populate(graph)
        batches = epoch(graph)
        next(batches)
        getattr(cluster, fault)(1)
        with refused("unavailable", f"Server 1 ({cluster.peers[1]})"):
            list(batches)


def test_a_server_left_behind_the_log_copies_its_partitions(start):
    cluster = start(3, 2, "--partitions", 5)
    with shoal.open(cluster.address, shared_memory=False) as graph:
        populate(graph)
        cluster.kill(2)
        for node in range(100):
            graph.add_edges([node], [node + 1])
        for rank in (0, 1):
            assert cluster.kill(rank, signal.SIGTERM) == 0
        cluster.start(0, 1)
        cluster.ready()
        with refused("unavailable", "Server 2"):
            graph.compact()  # The others do compact.
        expected = digest(list(epoch(graph)))
        eventually(lambda: all("log through version 40" in cluster.log(rank) for rank in (0, 1)))
        cluster.start(2)
        assert "Copied version 104" in cluster.ready().log(2)
        cluster.kill(0)
        assert digest(list(epoch(graph))) == expected


def test_a_write_in_doubt_says_so_and_is_applied_once(start):
    cluster = start(2, 2)
    with shoal.open(cluster.address, shared_memory=False, timeout=4) as graph:
        graph.add_edges([1], [2])
        cluster.kill(1)
        with refused("outcome_unknown", "may or may not", "Server 1"):
            graph.add_edges([1], [2])
        assert graph.info()["edges"] == 1
        cluster.start(1)
        eventually(lambda: graph.info()["version"] == 2)
        assert (graph.add_nodes([5]), graph.info()["edges"]) == (3, 2)


def logged_bytes(cluster):
    return sum(path.stat().st_size for path in (cluster.directory / "0").glob("log.0*"))


def test_closing_a_handle_leaves_its_write_in_doubt(start):
    cluster = start(2, 2)
    graph = shoal.open(cluster.address, shared_memory=False)
    cluster.pause(1)

    def close_once_logged():
        eventually(lambda: logged_bytes(cluster) > 2**20)
        graph.close()

    threading.Thread(target=close_once_logged).start()
    with refused("outcome_unknown", "closed"):
        graph.add_nodes(range(200_000))


@contextmanager
def steady_writes(address):
    stopping = threading.Event()

    def write():
        with shoal.open(address, shared_memory=False) as graph:
            while not stopping.is_set():
                graph.add_edges([1], [2])

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            stopping.set()
    writer.result()


def test_reads_and_rebuilds_outlast_the_versions_that_steady_writes_replace(start):
    cluster = start(3, 2, "--partitions", 5)
    with shoal.open(cluster.address, shared_memory=False) as graph:
        populate(graph)
        with steady_writes(cluster.address):
            cluster.pause(1)
            assert len(graph.nodes()) == 5000
            cluster.kill(1)
            cluster.wipe(1)
            cluster.start(1)
            cluster.ready(level=False)


def test_a_server_that_lags_keeps_a_version_that_was_leased_meanwhile(start):
    cluster = start(2)
    with shoal.open(cluster.address, shared_memory=False) as graph:
        graph.add_edges([1], [100])
        cluster.pause(1)
        graph.add_edges([2], [100])
        with graph.snapshot() as snapshot:
            for _ in range(40):
                graph.add_edges([3], [100])
            cluster.resume(1)
            cluster.ready()
            assert snapshot.sample_neighbors([100]).ids.tolist() == [1, 2]


def test_a_thin_client_passes_over_a_server_that_came_back_without_its_version(start):
    cluster = start(3, 2)
    with shoal.open(cluster.address, forward=True) as graph, graph.snapshot() as empty:
        graph.add_nodes([1, 50, 100])
        with graph.snapshot() as snapshot:
            graph.add_nodes([2])
            graph.compact()
            cluster.kill(0)
            cluster.start(0)
            cluster.ready()
            assert snapshot.nodes().tolist() == [1, 50, 100]
        with refused("unknown_type"):
            empty.nodes()


def test_rank_0_from_an_old_copy_of_its_directory_takes_no_writes(start, tmp_path):
    cluster = start(2, 2)
    cluster.kill(0)
    shutil.copytree(cluster.directory / "0", tmp_path / "old")
    cluster.start(0)
    assert cli("add-nodes", cluster.address, "--id", 1).returncode == 0
    cluster.kill(0)
    cluster.wipe(0)
    shutil.copytree(tmp_path / "old", cluster.directory / "0")
    cluster.start(0)
    eventually(lambda: "diverged" in cluster.log(0))
    assert "diverged" in cli("add-nodes", cluster.address, "--id", 2, "--timeout", 1).stderr
    cluster.kill(0)
    cluster.wipe(0)
    cluster.start(0)
    assert cli("nodes", cluster.ready().address).stdout == "1\n"


def test_ctrl_c_and_closing_reach_a_call_that_waits_for_a_server(start):
    cluster = start(1)
    script = """
        g = shoal.open(sys.argv[1])
        g.add_nodes([1])
        print(flush=True)
        sys.stdin.readline()
        try:
            print(flush=True)
            g.nodes()
        except KeyboardInterrupt:
            g.close()
            sys.exit(5)
    """
    with python(script, cluster.address) as process:
        process.stdout.readline()
        cluster.pause(0)
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_S) == 5
    cluster.resume(0)
    graph = shoal.open(cluster.address, shared_memory=False)
    cluster.pause(0)
    threading.Timer(0.2, graph.close).start()
    with refused("closed"):
        graph.info()


def test_random_faults_under_writers_and_readers(start, tmp_path):
    cluster, rng = start(3, 2, "--partitions", 13), random.Random(0)
    with Workload(cluster.address, tmp_path) as workload:
        for _ in range(FAULTS):
            rank, fault = (
                rng.randrange(3),
                rng.choice(["kill", "kill", "pause", "stop", "wipe"]),
            )
            workload.advance(rng.randrange(1, 40))
            if fault == "pause":
                cluster.pause(rank)
            elif fault == "stop":
                assert cluster.kill(rank, signal.SIGTERM) == 0
            else:
                cluster.kill(rank)
            workload.advance(rng.randrange(10), writes=rank != 0)
            if fault == "wipe":
                cluster.wipe(rank)
            cluster.resume(rank) if fault == "pause" else cluster.start(rank)
            cluster.ready(level=False)


def test_a_logged_write_is_in_doubt_when_rank_0_stops(start):
    cluster = start(2, 2)
    with (
        shoal.open(cluster.address, shared_memory=False, timeout=3) as graph,
        ThreadPoolExecutor() as pool,
    ):
        graph.add_nodes([1])
        cluster.pause(1)
        before = logged_bytes(cluster)
        write = pool.submit(graph.add_nodes, [2])
        eventually(lambda: logged_bytes(cluster) > before)
        cluster.kill(0, signal.SIGTERM)
        with refused("outcome_unknown"):
            write.result()
    cluster.resume(1)
    cluster.start(0)
    with shoal.open(cluster.ready().address, shared_memory=False) as graph:
        assert graph.nodes().tolist() == [1, 2]

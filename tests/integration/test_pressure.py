"""Servers and processes that are short of descriptors, threads, memory or disk."""

import resource
import socket
import subprocess
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

import shoal
from cluster import eventually
from support import SHOAL, UNDER_ASAN, cli, digest, output_of, python, refused

MIB = 2**20
needs_plain_memory = pytest.mark.skipif(UNDER_ASAN, reason="ASan maps terabytes")


def set_limit(cluster, rank, which, value):
    pid = cluster.processes[rank].pid
    resource.prlimit(pid, which, (value, resource.prlimit(pid, which)[1]))


def edges(count, nodes=100_000):
    return np.random.default_rng(0).integers(nodes, size=(2, count))


def serves(address):
    return cli("info", address, "--timeout", 2).returncode == 0


def test_a_flood_of_connections_leaves_a_server_descriptors_for_its_files(start):
    cluster = start(1)
    host, port = cluster.peers[0].split(":")
    with shoal.open(cluster.address) as g, ExitStack() as flood:
        set_limit(cluster, 0, resource.RLIMIT_NOFILE, 80)
        for _ in range(100):
            flood.enter_context(socket.create_connection((host, int(port))))
        eventually(lambda: "short of file descriptors" in cluster.log(0))
        assert g.add_edges(*edges(300_000)) == 1
    eventually(lambda: serves(cluster.address))


def test_a_server_with_no_descriptor_at_all_accepts_again_later(start):
    cluster = start(1)
    set_limit(cluster, 0, resource.RLIMIT_NOFILE, 3)
    assert not serves(cluster.address)
    assert "Too many open files" in cluster.log(0)
    set_limit(cluster, 0, resource.RLIMIT_NOFILE, 1000)
    eventually(lambda: serves(cluster.address))


@needs_plain_memory
@pytest.mark.parametrize("opening", ["shoal.open(threads=4)", "shoal.serve(data, **alone)"])
def test_any_shortage_of_threads_is_an_error_that_can_be_tried_again(opening, tmp_path):
    script = f"""
        import psutil, resource, socket
        with socket.create_server(("127.0.0.1", 0)) as probe:
            alone = dict(peers=f"127.0.0.1:{{probe.getsockname()[1]}}", rank=0, threads=2)
        data = sys.argv[1]
        for spare in range(8, 400, 4):
            limit = psutil.Process().memory_info().vms + spare * 2**20
            resource.setrlimit(resource.RLIMIT_AS, (limit, -1))
            try:
                {opening}.close()
                print("opened")
                break
            except shoal.Error as error:
                print(error.code)
    """
    with python(script, tmp_path) as process:
        *failures, last = output_of(process)
    assert last == "opened" and "insufficient_resources" in failures
    assert set(failures) <= {"insufficient_resources", "out_of_memory"}


def test_a_server_that_cannot_write_says_so_and_recovers(start):
    cluster = start(3, 2)
    with shoal.open(cluster.address, shared_memory=False) as g:
        set_limit(cluster, 1, resource.RLIMIT_FSIZE, 100_000)
        g.add_edges(*edges(50_000))
        eventually(lambda: g.info()["servers"][1]["state"] == "cannot write")
        assert "File too large" in g.info()["servers"][1]["problem"]
        assert "cannot write" in cli("info", cluster.address).stdout
        assert len(g.edges().e_id) == 50_000
        with refused("unavailable", "Server 1", "cannot write its log", "File too large"):
            g.add_edges(*edges(300_000))
        with refused("io_error", "Server 1", "cannot write its log"):
            g.compact()
        set_limit(cluster, 1, resource.RLIMIT_FSIZE, resource.RLIM_INFINITY)
        cluster.ready()
        assert g.add_edges(*edges(300_000)) == 2


@needs_plain_memory
def test_a_request_that_a_server_has_no_memory_for_fails_alone(start):
    cluster = start(1, wrap=lambda rank: ["env", "MALLOC_ARENA_MAX=1"])
    with shoal.open(cluster.address) as g:
        g.add_edges([1], [2])
        used = psutil.Process(cluster.processes[0].pid).memory_info().vms
        set_limit(cluster, 0, resource.RLIMIT_AS, used + MIB)
        with refused("out_of_memory", "Server 0", "no memory for this request"):
            g.add_edges(*edges(150_000))
        assert g.info()["edges"] == 1
        set_limit(cluster, 0, resource.RLIMIT_AS, resource.RLIM_INFINITY)
        assert g.add_edges(*edges(150_000)) == 2


def test_a_client_that_dies_takes_its_forwarded_reads_with_it(start):
    cluster = start(2, 1, "--threads", 1)
    script = """
        import threading
        g = shoal.open(sys.argv[1], forward=True, threads=4)
        for _ in range(4):
            threading.Thread(target=g.random_walks, args=([0], 10_000_000)).start()
    """
    with shoal.open(cluster.address, forward=True) as g:
        g.add_edges(*edges(40_000, nodes=2000))
        counters = psutil.Process(cluster.processes[0].pid).io_counters
        before = counters().read_count
        with python(script, cluster.address):
            eventually(lambda: counters().read_count > before + 20_000)
        assert len(g.sample([0], [5]).n_id) > 1


def test_a_forwarded_read_may_take_longer_than_the_timeout(start):
    cluster = start(2)
    with shoal.open(cluster.address, forward=True, timeout=2) as g:
        g.add_edges(*edges(40_000, nodes=2000))
        assert g.random_walks([0], 40_000).steps.tolist() == [40_000]


def test_loads_whose_clients_died_give_up_their_places(start):
    cluster = start(1)
    rows = b"1000000,2000000\n" * 1_000_000
    for _ in range(17):
        command = [SHOAL, "load", cluster.address, "--edges", "-"]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as load:
            load.stdin.write(rows)
            load.stdin.flush()
            load.kill()
    with shoal.open(cluster.address) as g:
        assert g.add_edges(*edges(300_000)) == 1


@pytest.mark.parametrize("replace", [True, False])
def test_a_sample_over_the_limit_is_refused_before_it_is_sent(start, replace):
    with shoal.open(start(2).address, shared_memory=False) as g:
        g.add_edges(np.arange(200_000), np.zeros(200_000, int))
        before = g.traffic()["bytes_received"]
        with refused("limit_exceeded", "268,435,456"):
            g.sample_neighbors(np.zeros(2000, int), 200_000 if replace else -1, replace=replace)
        assert g.traffic()["bytes_received"] - before < 256 * MIB


def test_a_sample_that_only_starts_like_one_over_the_limit_is_served(start):
    ids = np.repeat([0, 1], [10, 2000])
    found = []
    for target in (None, start(2).address):
        with shoal.open(target, shared_memory=False) as g:
            g.add_edges([1], [0])
            found.append(digest(g.sample_neighbors(ids, 200_000, replace=True, seed=0)))
    assert found[0] == found[1]


def test_on_etcd_a_leader_with_a_full_disk_hands_over(join):
    cluster = join(3)
    leader = cluster.leader()
    with shoal.open(cluster.address, shared_memory=False) as g:
        g.add_edges(*edges(10_000))
        set_limit(cluster, leader, resource.RLIMIT_FSIZE, 10_000)
        assert g.add_edges(*edges(10_000)) == 2
        assert cluster.leader() != leader
        set_limit(cluster, leader, resource.RLIMIT_FSIZE, resource.RLIM_INFINITY)
        eventually(lambda: cluster.ready().servers()[leader]["version"] == 2)

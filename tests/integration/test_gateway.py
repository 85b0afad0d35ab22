"""Who may talk to a server, and what a client that misbehaves can cost it."""

import os
import random
import shutil
import socket
import struct
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pytest

import shoal
from cluster import Cluster, eventually, foreign, free_ports, mortal
from support import PATIENCE_S, SHOAL, UNDER_ASAN, cli, refused


def connect(peer):
    host, port = peer.split(":")
    return socket.create_connection((host, int(port)), timeout=PATIENCE_S)


def peak_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) >> 10


def is_closed_by_peer(connection):
    with suppress(ConnectionResetError):
        while connection.recv(1 << 20):
            pass
    return True


@pytest.fixture
def served(start):
    cluster = start(2)
    with shoal.open(cluster.address, shared_memory=False) as graph:
        graph.add_edges([1, 100, 3], [0, 0, 100])
        graph.set_features(
            [0, 1, 3, 100], {"x": np.ones((4, 1000), np.float32) * [[0], [1], [3], [100]]}
        )
        yield cluster
        assert graph.sample_neighbors([0], type="node:to:node").ids.tolist() == [1, 100]
        assert all(process.poll() is None for process in cluster.processes.values())


def test_a_client_needs_only_the_schemas(served):
    subprocess.run(foreign("sample", served.peers[1]), check=True, timeout=PATIENCE_S)


def test_random_requests_and_damaged_writes_get_an_answer(served):
    subprocess.run(foreign("blunder", served.peers[0]), check=True, timeout=PATIENCE_S)
    served.ready()


def test_garbage_and_idle_connections_cost_little(served):
    rng, peer = random.Random(0), served.peers[0]
    attempts = [rng.randbytes(rng.randrange(1, 5000)) for _ in range(100)]
    attempts += [struct.pack("<II", 0, words) + rng.randbytes(8 * words) for words in range(100)]
    attempts += [
        b"GET / HTTP/1.1\r\n\r\n",
        struct.pack("<II", 0, 2**29),
        struct.pack("<II", 0, 2**22) + b"cut",
    ]
    with ExitStack() as stack:
        idle = [stack.enter_context(connect(peer)) for _ in range(200)]
        for attempt in attempts:
            with connect(peer) as connection, suppress(ConnectionError):
                connection.sendall(attempt)
        with connect(peer) as oversized:
            oversized.sendall(struct.pack("<II", 0, 65 << 17))
            assert is_closed_by_peer(oversized)
        assert cli("info", served.address).returncode == 0
        assert all(map(is_closed_by_peer, idle))
    assert UNDER_ASAN or peak_mib(served.processes[0]) < 100


def test_a_client_that_never_reads_is_held_back(served):
    pipe = subprocess.PIPE
    with subprocess.Popen(
        foreign("never_read", served.peers[0]), stdin=pipe, stdout=pipe
    ) as client:
        assert client.stdout.readline() == b"held back\n"
        assert cli("get-features", served.address, "--id", 1).returncode == 0
    assert UNDER_ASAN or 16 < peak_mib(served.processes[0]) < 300


def test_connections_past_the_limit_are_refused_until_one_closes(start):
    cluster = start(1, 1, "--connections-max", 3)
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(connect(cluster.peers[0]))
        with refused("refused", "too many connections"):
            shoal.open(cluster.address)
    assert cli("info", cluster.address).returncode == 0


def test_mutual_tls(start, tmp_path, monkeypatch):
    ours, other, mixed = (tmp_path / name for name in ("ours", "other", "mixed"))
    assert [cli("certs", folder).returncode for folder in (ours, other, ours)] == [0, 0, 2]
    assert (ours / "server.key").stat().st_mode & 0o077 == 0
    shutil.copytree(other, mixed)
    shutil.copy(ours / "ca.pem", mixed)  # Trusts the server, which does not trust it.
    cluster = start(2, 2, "--tls", ours, client=("--tls", ours))
    for tls in (None, other, mixed):
        with refused("refused", "certificate"):
            shoal.open(cluster.address, tls=tls)
    assert cli("stop", cluster.address).returncode == 1
    monkeypatch.setenv("SHOAL_TLS", str(ours))
    with shoal.open(cluster.address, shared_memory=False) as graph:
        x = np.random.default_rng(0).random((3000, 1000))
        graph.set_features(range(3000), {"x": x})
        assert np.array_equal(graph.get_features(range(3000), "x")["x"], x)
    # A client's certificate does not make a server.
    for kind in ("pem", "key"):
        shutil.copy(ours / f"client.{kind}", mixed / f"server.{kind}")
    peer = f"127.0.0.1:{free_ports(1)[0]}"
    with Cluster(tmp_path / "impostor", 1, "--tls", mixed) as impostor:
        impostor.directory.mkdir()
        impostor.peers = [peer]
        impostor.start(0)
        eventually(lambda: "Listening" in impostor.log(0))
        with refused("refused"):
            shoal.open(f"shoal://{peer}")


@pytest.mark.parametrize(
    ("flags", "mention"),
    [
        (["--peers", "127.0.0.1:1", "--listen", "0.0.0.0:1"], "--insecure"),
        (["--peers", "127.0.0.1"], "HOST:PORT"),
        (["--peers", "127.0.0.1:1,127.0.0.1:1"], "twice"),
        (["--peers", "127.0.0.1:1", "--replicas", 2], "a server for each replica"),
        ([], "--peers is required"),
    ],
)
def test_settings_that_are_refused_before_anything_starts(tmp_path, flags, mention):
    done = cli("serve", "--data", tmp_path / "d", "--rank", 0, *flags)
    assert (done.returncode, mention in done.stderr, (tmp_path / "d").exists()) == (2, True, False)


def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path, file):
    peer = f"127.0.0.1:{free_ports(1)[0]}"
    config = file(
        f'data = "{tmp_path}/d"\npeers = ["{peer}"]\nrank = 5\npartitions = 3\n', "s.toml"
    )
    environment = os.environ | {"SHOAL_SERVER_RANK": "0", "SHOAL_SERVER_PARTITIONS": "4"}
    command = mortal(SHOAL, "serve", "--config", config, "--partitions", 9)
    with subprocess.Popen(command, env=environment) as server:
        try:
            with shoal.open(f"shoal://{peer}") as graph:
                assert graph.info()["partitions"] == 9
        finally:
            server.terminate()
    assert server.returncode == 0
    for text, mention in (
        ("rnak = 1", '"rnak"'),
        ("\nrank = ", ":2:"),
        ("[a]\nrank = 1", "section"),
    ):
        assert mention in cli("serve", "--config", file(text)).stderr


def test_python_takes_its_settings_as_the_command_does(tmp_path, file, monkeypatch):
    peers = [f"127.0.0.1:{port}" for port in free_ports(2)]
    config = file(f'data = "d/{{rank}}"\npeers = {peers}\nreplicas = 2\npartitions = 3\n', "s.toml")
    monkeypatch.setenv("SHOAL_SERVER_PARTITIONS", "4")
    with (
        shoal.serve(config=config, rank=0) as first,
        shoal.serve(config=config, rank=1, partitions=4),
        shoal.open(first.address, shared_memory=False) as graph,
    ):
        assert (graph.info()["replicas"], graph.info()["partitions"]) == (2, 4)
    assert sorted(os.listdir(tmp_path / "d")) == ["0", "1"]
    for text, mention in (
        ("rnak = 1", '"rnak"'),
        ("replicas = 1.5", "replicas"),
        ('insecure = "perhaps"', "true or false"),
    ):
        with refused("invalid_argument", mention):
            shoal.serve(tmp_path / "e", peers=peers, rank=0, config=file(text))
    with refused("invalid_argument", "data and peers"):
        shoal.serve(rank=0)


def test_a_directory_or_a_peer_from_elsewhere_is_refused(start, tmp_path):
    ours, theirs = start(2), start(2)
    for cluster in (ours, theirs):
        assert cli("add-nodes", cluster.address, "--id", "1,100").returncode == 0
        cluster.kill(1)
    data = ours.directory / "1"
    shoal.open(tmp_path / "embedded").close()
    peers = "--peers", ",".join(ours.peers)
    for done, mention in [
        (cli("serve", "--data", data, *peers, "--rank", 0), "belongs to rank 1"),
        (cli(*ours.command(1)[:-2], "--replicas", 2), "replicas=1"),
        (cli("serve", "--data", tmp_path / "embedded", *peers, "--rank", 1), "embedded graph"),
        (cli("info", data), "share of a cluster"),
    ]:
        assert done.returncode == 1
        assert mention in done.stderr
    ours.wipe(1)
    shutil.copytree(theirs.directory / "1", data)
    ours.start(1)
    eventually(lambda: "belongs to cluster" in ours.log(1))
    assert "wrong_cluster" in cli("nodes", f"shoal://{ours.peers[0]}").stderr
    ours.kill(1)
    ours.wipe(1)
    ours.flags = "--replicas", 2
    ours.start(1)
    eventually(lambda: "Give every server the same" in ours.log(1))

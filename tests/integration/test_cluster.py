"""A cluster gives the answers of an embedded graph, through every way of reaching it."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import shoal
from cluster import free_ports, mortal
from model import IDS, Model, apply, contents, random_write
from support import PATIENCE_S, ROOT, SHOAL, cli, digest, output_of, python, refused


def fill(graph):
    """Three node types with three kinds of id, by large writes, small ones and removals."""
    rng = np.random.default_rng(0)
    users, items = np.arange(3000), rng.integers(2**63, size=2000).astype(np.uint64) * 2
    tags = np.array([f"tag {i}" for i in range(300)])
    graph.set_features(users, {"x": rng.random((3000, 900), np.float32)}, type="user")
    graph.set_features(items, {"name": [str(i) for i in items]}, type="item")
    for source, ids, count in (("user", users, 500_000), ("item", items, 9000), ("tag", tags, 900)):
        src, dst = rng.choice(ids, count), (3000 * rng.random(count) ** 3).astype(int)
        extra = {"weight": rng.random(count), "features": {"n": np.arange(count)}}
        graph.add_edges(src, dst, type=(source, "to", "user"), **extra)
    graph.remove_nodes(users[5::40], type="user")
    graph.remove_nodes(tags[::7], type="tag")


def answers(graph):
    seeds = np.arange(0, 3000, 4)
    wanted = {"features": ["x", "name"], "edge_features": "n", "edge_ids": True, "seed": 3}
    found = [
        list(graph.loader(seeds, [4, 3], batch_size=300, shuffle=True, **wanted, **mode))
        for mode in ({}, {"weighted": True, "edge_weights": True}, {"replace": True})
    ]
    found.append(graph.sample_neighbors([0, 7, 0, -1], 5, seed=1, type="tag:to:user"))
    found.append(graph.sample_neighbors(np.tile(seeds, 200), 2, seed=1, type="user:to:user"))
    found.append(graph.get_features([1, 5, 9], "x", fill=0))
    for type in ("user", "tag", "item:to:user"):
        found += [
            graph.nodes(type=type, start=2, step=3),
            graph.random_nodes(50, seed=1, type=type),
        ]
    return digest(found)


@pytest.fixture(scope="module")
def expected():
    with shoal.open() as graph:
        fill(graph)
        return answers(graph)


@pytest.mark.parametrize(("servers", "replicas"), [(1, 1), (2, 1), (3, 2), (5, 3)])
def test_the_same_seed_gives_the_same_bytes(start, expected, servers, replicas):
    address = start(servers, replicas).address
    with (
        shoal.open(address, shared_memory=False) as graph,
        shoal.open(address, forward=True, threads=1) as thin,
    ):
        fill(graph)
        assert answers(graph) == answers(thin) == expected
        graph.compact()
        assert answers(graph) == expected


@pytest.mark.parametrize("space", IDS)
def test_a_cluster_agrees_with_a_plain_model(start, space):
    cluster, model, snapshots = start(3, 2, "--partitions", 7), Model(), []
    with shoal.open(cluster.address, shared_memory=False) as graph:
        for number in range(100):
            write = random_write(0, number, space)
            apply(model, write)
            assert apply(graph, write) == number + 1
            assert number == 0 or contents(graph) == model.contents()
            if number % 9 == 1:
                snapshots.append((graph.snapshot(), model.contents()))
            if number % 23 == 0:
                graph.compact()
        assert all(contents(snapshot) == then for snapshot, then in snapshots)


def test_a_backup_and_an_export_of_a_cluster_are_whole_graphs(start, expected, tmp_path):
    with shoal.open(start(3).address, shared_memory=False) as graph:
        fill(graph)
        graph.check()
        assert graph.backup(tmp_path / "copy") == graph.export(tmp_path / "files") == 7
        info = graph.info()
    assert sum(server["edges"] for server in info["servers"]) == info["edges"]
    with shoal.open(tmp_path / "copy") as copy:
        assert answers(copy) == expected
        copy.export(tmp_path / "again")
    assert subprocess.run(["diff", "-r", tmp_path / "files", tmp_path / "again"]).returncode == 0


def test_two_clients_each_bound_to_a_server_in_its_process(tmp_path):
    script = """
        rank = int(sys.argv[3])
        server = shoal.serve(sys.argv[1], peers=sys.argv[2].split(","), rank=rank)
        g = shoal.open(server.address, shared_memory=False, feature_cache=0)
        print(g.set_features([100 * rank], {"x": np.full((1, 50_000), rank)}))
        sys.stdin.readline()
        for node in (100 * rank, 100 - 100 * rank):
            before = g.traffic()["bytes_received"]
            assert (g.get_features([node], "x")["x"] == node // 100).all()
            print(g.traffic()["bytes_received"] - before > 400_000)
        server.wait()
    """
    peers = ",".join(f"127.0.0.1:{port}" for port in free_ports(2))
    with (
        python(script, tmp_path / "0", peers, 0) as a,
        python(script, tmp_path / "1", peers, 1) as b,
    ):
        assert {a.stdout.readline(), b.stdout.readline()} == {"1\n", "2\n"}
        for process in (a, b):
            print(file=process.stdin, flush=True)
            assert [process.stdout.readline() for _ in range(2)] == ["False\n", "True\n"]
        assert [shoal.stop(f"shoal://{peers}") for _ in range(2)] == [2, 0]
        assert [process.wait(PATIENCE_S) for process in (a, b)] == [0, 0]


def test_a_handle_connects_again_after_a_fork(start):
    script = """
        import os
        g = shoal.open(sys.argv[1])
        g.add_edges([1, 100], [0, 0])
        snapshot = g.snapshot()
        def sample():
            return g.sample([0], [-1]).n_id.tolist() == [0, 1, 100]
        def loader():
            return g.loader([0, 1], [1], batch_size=1)
        early, children = loader(), []
        for _ in range(2):
            children.append(os.fork())
            if children[-1] == 0:
                sys.exit(not (sample() and len([*early, *loader()]) == 4))
        print(sample(), snapshot.info()["edges"], *(os.waitpid(pid, 0)[1] for pid in children))
    """
    with python(script, start(2).address) as process:
        assert output_of(process) == ["True", "2", "0", "0"]


def test_a_hub_too_large_for_one_reply_comes_whole(start):
    with shoal.open(start(2).address, shared_memory=False) as graph:
        graph.add_edges(np.arange(3_000_000) % 1000, np.arange(3_000_000) % 2 * 127)
        found = graph.sample_neighbors([1, 0, 127, 2])
        assert found.offsets.tolist() == [0, 0, 1_500_000, 3_000_000, 3_000_000]
        assert np.array_equal(found.e_id, np.arange(3_000_000).reshape(-1, 2).T.ravel())


def test_a_refused_write_changes_nothing(start, file):
    cluster = start(2)
    with shoal.open(cluster.address) as graph, shoal.open(cluster.address, readonly=True) as reader:
        graph.add_edges([1], [2])
        with refused("bad_number", ":900001", "Nothing was loaded"):
            graph.load_edges(file("1 2 3\n" * 900_000 + "1 2 x\n"))
        with refused("type_mismatch"):
            graph.add_edges([1], [2], time=[5])
        with refused("read_only"):
            reader.add_nodes([1])
        assert (reader.info()["version"], reader.info()["edges"]) == (1, 1)


def test_up_serves_until_it_is_stopped_and_keeps_the_graph(tmp_path, file):
    command = mortal(SHOAL, "up", "--data", tmp_path / "c", "--servers", 3)
    command += ["--port", str(free_ports(3)[0])]
    settings = ["--config", file("replicas = 2\n", "shoal.toml")], ["--replicas", "2"]
    for version, flags in enumerate(settings, 1):
        with subprocess.Popen(command + flags, stdout=subprocess.PIPE, text=True) as up:
            try:
                address = up.stdout.readline().strip()
                assert cli("load", address, "--edges", file("1 2\n")).returncode == 0
                info = json.loads(cli("info", address, "--json").stdout)
                assert (info["version"], info["edges"]) == (version, version)
                assert [server["partitions"] for server in info["servers"]] == [85, 85, 84]
                assert cli(*command[4:]).returncode == 1  # Its directories and ports are taken.
                up.send_signal(signal.SIGTERM) if version == 1 else cli("stop", address)
                assert up.wait(PATIENCE_S) == 0
            finally:
                up.kill()


def test_the_example_trains_on_a_cluster_to_the_same_score(start, data):
    def score(*more):
        example = ROOT / "apps" / "examples" / "train_sage.py"
        command = [sys.executable, example, data / "cora", "--runs", "1", "--epochs", "2", *more]
        return subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1]

    assert score("--graph", start(3, 2).address) == score()


def test_a_failing_scenario_shows_the_line_and_what_it_expected(file):
    text = "\ufefffile e\r\n| 1 2\r\nshoal load $GRAPH --edges e\r\n\r\n"
    text += "  nodes $GRAPH\r\n= 1\r\n= 3\r\n"
    done = cli("scenario", file(text, "bad.scenario"))
    assert done.returncode == 1
    shown = "bad.scenario:5: nodes $GRAPH expected: 1 3 actual: 1 2"
    assert " ".join(done.stdout.split()).endswith(shown)
    for text in (
        "info $GRAPH",
        "info $GRAPH\n! damaged",
        "--version\n~ fish",
        "--version\n& 1",
        "--version\n! internal",
        "kill 0",
        "same x",
        "= 1",
        "await\n= 1",
        'nodes "',
        "",
    ):
        assert cli("scenario", file(text)).returncode == 1

"""Shoal on a real Ray cluster of three nodes. Ray contacts outside addresses, so it is isolated."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

import shoal
from cluster import eventually
from propagation import fill
from support import EXAMPLES, PATIENCE_S, cli, digest, ip, isolated, refused

ray = pytest.importorskip("ray")

# They are on the loopback device, but Shoal takes them for addresses that others could reach.
HOSTS = [f"10.77.0.{10 + node}" for node in range(3)]
# Each node runs in a directory of its own, so this stands for a disk that the others lack.
OWN_DISK = "/proc/self/cwd/data"
NODE = {"num_cpus": 3, "memory": 2**30, "resources": {"licence": 4}}


@contextmanager
def ray_cluster():
    from ray.cluster_utils import Cluster

    # Ray's sockets need a short path, and it keeps a token in the home directory.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        os.environ.update(HOME=home, RAY_TMPDIR=home, RAY_USAGE_STATS_ENABLED="0")
        # At Ray's own niceness of 15, an actor gets 3% of a core that anything else wants.
        os.environ.update(RAY_prestart_worker_first_driver="0", RAY_worker_niceness="0")
        nodes = Cluster()
        try:
            for host in HOSTS:
                ip(f"address add {host}/32 dev lo")
                add_node(nodes, host)
            ray.init(nodes.address, _node_ip_address=HOSTS[0])
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()


def add_node(nodes, host):
    disk = os.path.expanduser(f"~/{host}")
    os.makedirs(disk, exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(disk)
        nodes.add_node(node_ip_address=host, include_dashboard=False, **NODE)


def peers_of(cluster):
    return cluster.address.removeprefix("shoal://").split(",")


def process_at(peer):
    listeners = (c for c in psutil.net_connections() if c.status == psutil.CONN_LISTEN)
    return next((c.pid for c in listeners if f"{c.laddr.ip}:{c.laddr.port}" == peer), None)


def all_serve(graph):
    with suppress(shoal.Error):
        return all(server["state"] == "serving" for server in graph.info()["servers"])


def sample_of(graph):
    batch = graph.sample(range(50), [3, 3], features=["x"], seed=0)
    return digest([batch.n_id, batch.edge_index, batch.features])


@isolated
def test_the_example_trains_on_cora_and_infers(data, tmp_path):
    with ray_cluster() as nodes:
        example = EXAMPLES / "train_on_ray.py", tmp_path, data / "cora"
        command = [sys.executable, *example, "--workers", "1", "--epochs", "20"]
        environment = os.environ | {"RAY_ADDRESS": nodes.address, "OMP_NUM_THREADS": "1"}
        output = subprocess.check_output(command, env=environment, text=True, timeout=600)
    assert "Stored scores for 2,708 nodes" in output
    assert float(output.split()[-1].rstrip("%")) > 72


@isolated
def test_servers_come_back_by_themselves():
    from shoal.ray._calls import Deadline
    from shoal.ray._placement import reserved

    bundles = [{"CPU": 2, "memory": 2**29, "licence": 3}, {"CPU": 1}, {"CPU": 0.5}]

    def break_log(actor):
        (log,) = (file for file in psutil.Process().open_files() if "/log.0" in file.path)
        os.dup2(os.open(os.devnull, os.O_RDWR), log.fd)

    with ray_cluster() as nodes:
        with shoal.ray.start(OWN_DISK, bundles, replicas=2) as cluster:
            graph, peers = cluster.open(), peers_of(cluster)
            hosts = [peer.split(":")[0] for peer in peers]
            assert sorted(hosts) == HOSTS
            fill(graph, nodes=200, edges=900)
            expected = sample_of(graph)

            with graph.lease({"vcores": 2, "memory": "512Mi", "licence": 3}):
                pass
            for need in ({"vcores": 3}, {"memory": "513Mi"}, {"licence": 4}):
                with refused("insufficient_resources"):
                    graph.lease(need)
            assert "TLS" in cli("info", cluster.address, "--timeout", 1).stderr
            shown = cli("info", cluster.address, "--json", "--tls", cluster.tls).stdout
            assert json.loads(shown)["edges"] == graph.info()["edges"]

            for rank, how in ((0, signal.SIGKILL), (1, signal.SIGTERM)):
                dead = process_at(peers[rank])
                os.kill(dead, how)
                eventually(lambda: process_at(peers[rank]) not in (None, dead))  # noqa: B023
                eventually(lambda: all_serve(graph))
                assert sample_of(graph) == expected

            # A failed sync ends the server, and so its actor.
            dead = process_at(peers[0])
            ray.get(cluster._servers[0].__ray_call__.remote(break_log), timeout=PATIENCE_S)
            graph.add_nodes([1000])
            eventually(lambda: process_at(peers[0]) not in (None, dead) and all_serve(graph))

            # The other machines have room for its bundle, but it waits for its own.
            node = next(n for n in nodes.worker_nodes if n.node_ip_address != hosts[0])
            peer = peers[hosts.index(node.node_ip_address)]
            nodes.remove_node(node)
            eventually(lambda: process_at(peer) is None)
            assert sample_of(graph) == expected
            add_node(nodes, node.node_ip_address)
            eventually(lambda: all_serve(graph))
            version = graph.add_nodes([1001])
        assert not any(map(process_at, peers))

        with refused("wrong_cluster", "Server"):
            shoal.ray.start(OWN_DISK, bundles, replicas=2, partitions=5)
        with shoal.ray.start(OWN_DISK, bundles, replicas=2, port=7600, insecure=True) as cluster:
            assert peers_of(cluster) == [f"{host}:{7600 + rank}" for rank, host in enumerate(hosts)]
            with shoal.open(cluster.address, shared_memory=False) as graph:
                assert graph.info()["version"] == version
        too_much = reserved([{"CPU": 64}], "PACK", Deadline(0.1))
        with refused("insufficient_resources", "'CPU': 64"), too_much:
            pass


@isolated
def test_on_etcd_the_server_of_a_dead_machine_comes_back_on_another(start_etcd):
    def is_whole():
        info = graph.info()
        states = [server["state"] for server in info["servers"]]
        return states == ["serving"] * 3 and not info["moving_partitions"]

    etcd = start_etcd()
    with ray_cluster() as nodes:
        with shoal.ray.start(OWN_DISK, [{"CPU": 1}] * 3, replicas=2, etcd=etcd.url) as cluster:
            graph = cluster.open()
            fill(graph, nodes=200, edges=900)
            expected, node = sample_of(graph), next(iter(nodes.worker_nodes))
            (peer,) = (each for each in peers_of(cluster) if node.node_ip_address in each)
            nodes.remove_node(node)
            eventually(lambda: process_at(peer) is None)
            version = graph.add_nodes([1000])
            shoal.drain(cluster.address, peer, tls=cluster.tls)  # In place of the repair delay.
            eventually(is_whole)
            assert sample_of(graph) == expected
        bundles = [{"CPU": 1}] * 3
        with shoal.ray.start(OWN_DISK, bundles, replicas=2, etcd=etcd.url) as cluster:
            assert cluster.open().add_nodes([1001]) == version + 1


@isolated
def test_trials_of_ray_tune_share_a_cluster_or_start_their_own(tmp_path):
    from ray import tune

    def ones(task, graph):
        task.write(np.ones((len(task.range), 1)))

    def trial(config):
        with shoal.ray.start("own", [{"CPU": 1}]) if config["is_own"] else shared as cluster:
            graph = cluster.open()
            graph.add_nodes(range(5))
            with graph.job(f"ones{config['is_own']}", 5, shape=(5, 1)) as job:
                shoal.ray.Actors(1).run(job, ones)
                tune.report({"nodes": graph.info()["nodes"], "sum": float(job.result().sum())})

    with ray_cluster(), shoal.ray.start(tmp_path / "shared", [{"CPU": 1}]) as shared:
        with shared.open() as graph:
            graph.add_nodes(range(7))
        results = tune.Tuner(
            trial,
            param_space={"is_own": tune.grid_search([False, True])},
            run_config=tune.RunConfig(storage_path=str(tmp_path), verbose=0),
        ).fit()
        assert not results.errors
        assert sorted((r.metrics["nodes"], r.metrics["sum"]) for r in results) == [(5, 5), (7, 5)]


@isolated
def test_jobs_run_on_actors(tmp_path, monkeypatch):
    import torch
    from torch_geometric.nn import GCN

    def norms(task, graph):
        assert ray.get_runtime_context().get_actor_id()
        with suppress(FileExistsError):
            (tmp_path / "died").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        task.write(np.linalg.norm(graph.get_features(task.range, ["x"])["x"], axis=1))

    def check_norms(graph, x):
        with graph.job("norms", len(x), shape=(len(x), 1), expiry=2) as job:
            shoal.ray.Actors(1).run(job, norms)
            np.testing.assert_allclose(job.result()[:, 0], np.linalg.norm(x, axis=1), rtol=1e-6)

    assert cli("certs", tmp_path / "tls").returncode == 0
    bundles = [{"CPU": 1}] * 3
    with ray_cluster(), shoal.ray.start(tmp_path, bundles, tls=tmp_path / "tls") as cluster:
        graph = shoal.open(cluster.address, tls=tmp_path / "tls")
        src, dst, x = fill(graph, nodes=300, edges=1200)
        check_norms(graph, x)  # Its one actor dies, so Ray must have restarted it.
        assert (tmp_path / "died").exists()

        model = GCN(x.shape[1], 8, 2, 4).eval()
        whole = model(torch.from_numpy(x), torch.from_numpy(np.stack([src, dst]))).detach()
        scores = shoal.pyg.infer(graph, model, workers=shoal.ray.Actors(2), batch_size=20)
        np.testing.assert_allclose(scores, whole, rtol=0, atol=1e-4)

        count = ray.remote(lambda copy: copy.open().info()["nodes"])
        assert ray.get(count.remote(cluster), timeout=PATIENCE_S) == 300

        with graph.job("bad", 4, shape=(4, 1)) as job:
            with refused("timeout", "'CPU': 64"):
                shoal.ray.Actors(1, resources={"CPU": 64}, timeout=0.5).run(job, norms)
            with refused("invalid_argument", "cannot be sent"):
                shoal.ray.Actors(1).run(job, lambda *_: job)
            with refused("task_failed", "ZeroDivisionError"):
                shoal.ray.Actors(1).run(job, lambda *_: 1 / 0)

        monkeypatch.chdir(tmp_path)
        with shoal.open("embedded") as embedded:
            check_norms(embedded, fill(embedded, nodes=50, edges=100)[2])


@isolated  # Were a check to go, Ray would start itself.
def test_what_is_refused_before_anything_starts(tmp_path):
    one = [{"CPU": 1}]
    for bundles, options, code, mention in (
        (one[0], {}, "invalid_argument", "for each server"),
        ([{"GPU": 1}], {}, "invalid_argument", "CPU"),
        ([{"CPU": -1}], {}, "invalid_argument", "from 0"),
        (one * 2, {"port": 65535}, "invalid_argument", "at most 65534"),
        (one, {"devices": {"resources": {}}}, "invalid_argument", "from its bundle"),
        (one, {"tls": tmp_path}, "not_found", "shoal certs"),
        (one, {"timeout": 0}, "invalid_argument", "above 0"),
        (one, {}, "not_ready", "ray.init()"),
    ):
        with refused(code, mention):
            shoal.ray.start(tmp_path, bundles, **options)

"""Clusters on etcd whose leader dies, pauses and returns, and whose etcd fails."""

import shutil
import signal

import pytest

import shoal
from cluster import eventually, free_ports, page
from contents import contents
from etcd import certificate
from support import PATIENCE_S, cli, digest, refused
from workload import Workload, epoch, populate


def small_writes(cluster):
    return Workload(cluster.address, None)


@pytest.mark.parametrize(("servers", "replicas"), [(3, 2), (4, 3)])
def test_writes_go_on_with_no_error_whatever_happens_to_the_leader(join, servers, replicas):
    cluster = join(servers, replicas, "--partitions", 13)
    with small_writes(cluster) as workload:
        for fault in ("kill", "pause", "terminate"):
            workload.advance(10)
            leader = cluster.leader()
            if fault == "pause":
                cluster.pause(leader)
            else:
                cluster.kill(leader, signal.SIGKILL if fault == "kill" else signal.SIGTERM)
            workload.advance(10)
            assert cluster.leader() != leader
            cluster.resume(leader) if fault == "pause" else cluster.start(leader)
            cluster.ready()
    assert not workload.refused and not workload.in_doubt


def test_a_write_that_only_the_old_leader_logged_is_dropped(join):
    cluster = join(3)
    old = cluster.leader()
    others = [number for number in range(3) if number != old]
    with shoal.open(cluster.address, timeout=2, shared_memory=False) as graph:
        graph.add_edges([1], [0])
        for number in others:
            cluster.kill(number)
        with refused("outcome_unknown"):
            graph.add_edges([2], [0])
    cluster.kill(old)
    cluster.start(*others)
    with shoal.open(cluster.address, shared_memory=False) as graph:
        assert graph.add_edges([3], [0]) == 2
        cluster.start(old)
        assert "Dropped the writes after version 1" in cluster.ready().log(old)
        cluster.kill(old)
        cluster.start(old)
        for number in others:
            cluster.ready().kill(number)
            assert graph.sample_neighbors([0]).ids.tolist() == [1, 3]
            assert graph.nodes().tolist() == [0, 1, 3]
            cluster.start(number)


def test_without_etcd_the_leader_goes_on_and_reads_outlive_it(join):
    cluster = join(3)
    leader = cluster.leader()
    with shoal.open(cluster.address, timeout=3, shared_memory=False) as graph:
        populate(graph)
        cluster.etcd.kill()
        eventually(lambda: "Cannot use etcd" in cli("info", cluster.address).stdout)
        version = graph.add_edges([1], [2])
        expected = digest(list(epoch(graph)))
        cluster.kill(leader)
        assert digest(list(epoch(graph))) == expected
        with refused("not_ready", "no leader", "Cannot use etcd", "nothing was written"):
            graph.add_edges([1], [2])
        cluster.start(leader)  # It serves from the roster on its disk.
        eventually(lambda: cluster.servers().get(leader, {}).get("state") == "serving")
        cluster.etcd.start(0)
        cluster.ready()
        assert graph.add_edges([1], [2]) == version + 1


@pytest.mark.parametrize("running", [True, False])
def test_the_cluster_forms_again_when_etcd_has_lost_its_data(join, running):
    cluster = join(3)
    with shoal.open(cluster.address) as graph:
        populate(graph)
        cluster.start(3)
        cluster.ready().drain(0)
        expected = contents(graph)
    for number in () if running else (1, 2, 3):
        cluster.kill(number)
    cluster.etcd.kill()
    cluster.etcd.wipe()
    cluster.etcd.start(0)
    if not running:
        cluster.start(1, 2, 3)
    eventually(lambda: "Cannot use etcd" not in cli("info", cluster.address).stdout)
    cluster.ready().kill(cluster.leader())
    with shoal.open(cluster.address) as graph:
        assert contents(graph) == expected
        assert graph.add_nodes([1]) == expected["version"] + 1


def test_an_old_snapshot_of_etcd_does_not_bring_back_an_old_placement(join):
    cluster = join(2)
    data = cluster.etcd.directory / "0"
    with shoal.open(cluster.address, shared_memory=False) as graph:
        populate(graph)
        shutil.copytree(data, data.with_name("old"))
        cluster.start(2, 3)
        cluster.ready().drain(0)
        expected = contents(graph)
        cluster.etcd.kill()
        cluster.etcd.wipe()
        data.with_name("old").rename(data)
        cluster.etcd.start(0)
        cluster.kill(cluster.leader())
        assert contents(graph) == expected
        assert graph.add_nodes([1]) == expected["version"] + 1
        assert sorted(cluster.servers()) == [1, 2, 3]


def test_new_servers_say_that_etcd_remembers_an_old_cluster(join):
    old = join(2)
    for number in (0, 1):
        old.kill(number, signal.SIGTERM)
    new = join(0, etcd=old.etcd)
    new.start(0, 1)
    eventually(lambda: "pass another --name" in cli("info", new.address, "--timeout", 0.2).stderr)
    assert "pass another --name" in new.log(0) + new.log(1)
    old.etcd.kill()
    old.etcd.wipe()
    old.etcd.start(0)
    assert new.ready().info()["version"] == 0


def test_all_servers_may_come_back_at_other_addresses(join):
    cluster = join(3)
    with shoal.open(cluster.address) as graph:
        populate(graph)
        expected = contents(graph)
    assert shoal.stop(cluster.address) == 3
    for number in range(3):
        assert cluster.processes.pop(number).wait(PATIENCE_S) == 0
        (cluster.directory / str(number)).rename(cluster.directory / str(5 - number))
    cluster.start(3, 4, 5)
    with shoal.open(cluster.ready().address) as graph:
        assert contents(graph) == expected
        assert graph.add_nodes([1]) == expected["version"] + 1
    assert [each["moved_bytes"] for each in cluster.servers().values()] == [0, 0, 0]


def test_several_endpoints_with_mutual_tls(join, start_etcd, tmp_path):
    etcd = start_etcd(members=3, tls=tmp_path)
    cluster = join(3, 2, "--etcd-tls", tmp_path, etcd=etcd)
    with shoal.open(cluster.address) as graph:
        for version, fault in enumerate((etcd.kill, etcd.pause), 1):
            fault(version - 1)
            cluster.kill(leader := cluster.leader())
            assert graph.add_nodes([version]) == version
            cluster.start(leader)
            etcd.start(0) if version == 1 else etcd.resume(1)
            cluster.ready()

    stranger = tmp_path / "stranger"
    stranger.mkdir()
    certificate(stranger, "ca")
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with shoal.serve(tmp_path / "data", etcd=etcd.urls, etcd_tls=stranger, listen=address) as lost:
        eventually(lambda: "certificate" in cli("info", lost.address, "--timeout", 0.2).stderr)


def test_probes_metrics_info_and_top_show_how_the_cluster_stands(join, tmp_path):
    cluster, metrics = join(0), f"127.0.0.1:{free_ports(1)[0]}"
    options = {"etcd": cluster.etcd.url, "listen": cluster.peers[0], "replicas": 2}
    with shoal.serve(tmp_path, **options, metrics=metrics) as server:
        assert [page(metrics, path) for path in ("/healthz", "/readyz")] == [
            (200, "joining\n"),
            (503, "joining\n"),
        ]
        assert "shoal_serving 0" in page(metrics, "/metrics")[1]
        assert "forms once 2 servers" in cli("info", server.address, "--timeout", 0.5).stderr
        cluster.start(1, 2)
        eventually(
            lambda: [each["state"] for each in cluster.servers().values()] == ["serving"] * 3
        )
        assert page(metrics, "/readyz") == (200, "serving\n")
        assert page(metrics, "/other")[0] == 404
        cluster.leader()
        assert cli("info", server.address).stdout.count(", leader\n") == 1

        eventually(lambda: cluster.info()["moving_partitions"] == 0)
        lost = cluster.servers()[1]["partitions"]
        cluster.kill(1)
        eventually(lambda: f"shoal_replicas_missing {lost}\n" in page(metrics, "/metrics")[1])
        assert f"shoal_leader {int(cluster.leader() == 0)}\n" in page(metrics, "/metrics")[1]
        assert cluster.info()["missing_replicas"] == lost
        top = cli("top", server.address).stdout
        assert " leader " in top and f"Missing {lost} replicas" in top


@pytest.mark.parametrize(
    ("flags", "mention"),
    [
        ([], "--listen is required"),
        (["--listen", "127.0.0.1:1", "--peers", "127.0.0.1:1"], "Drop --peers"),
        (["--listen", "0.0.0.0:1", "--insecure"], "--advertise"),
        (["--listen", "127.0.0.1:1", "--name", "a/b"], "--name takes"),
        (["--listen", "127.0.0.1:1", "--move-rate", "0"], "--move-rate"),
        (["--listen", "127.0.0.1:1", "--replicas", "0"], "at least 1 replica"),
        (["--listen", "127.0.0.1:1", "--etcd-tls", "."], "https://"),
    ],
)
def test_flags_that_do_not_fit(tmp_path, flags, mention):
    done = cli("serve", "--data", tmp_path / "data", "--etcd", "http://127.0.0.1:1", *flags)
    assert done.returncode == 2 and mention in done.stderr, done.stderr
    assert not (tmp_path / "data").exists()


def test_a_url_with_a_password_is_refused_and_not_shown(tmp_path):
    flags = "--listen", "127.0.0.1:1", "--etcd", "http://me:secret@127.0.0.1:1"
    done = cli("serve", "--data", tmp_path / "data", *flags)
    assert "no user" in done.stderr and "secret" not in done.stderr

"""Clusters on etcd that grow, shrink and replace their dead, under readers and writers."""

import shutil
import signal

import numpy as np
import pytest

import model
import shoal
from cluster import eventually
from contents import contents
from support import PATIENCE_S, cli, digest, refused
from workload import epoch, populate, random_writes


def agrees_without_any_one(cluster, read, expected):
    """Every replica is read, because each is at some time the only one."""
    with shoal.open(cluster.address, shared_memory=False, feature_cache=0) as graph:
        for number in list(cluster.processes):
            cluster.kill(number)
            assert read(graph) == expected
            cluster.start(number)
            cluster.ready()
        graph.check()


def shares(cluster):
    return sorted(each["partitions"] for each in cluster.servers().values())


@pytest.mark.parametrize("shared_memory", [False, True])
def test_an_epoch_is_the_same_while_every_first_server_is_replaced(join, shared_memory):
    cluster = join(3)
    first = f"shoal://{cluster.peers[0]}"
    with shoal.open(first, shared_memory=shared_memory, feature_cache=0) as graph:
        populate(graph)
        graph.tag("before")
        undisturbed, tagged = digest(list(epoch(graph))), contents(graph)
        batches = epoch(graph)
        seen = [next(batches) for _ in range(5)]
        for node in range(70):  # More versions than a server keeps without a pin.
            graph.set_features([node], {"x": np.zeros((1, 32))})
        graph.compact()
        cluster.start(3, 4)
        assert shares(cluster.ready()) == [50, 51, 51, 51, 51]
        seen += [next(batches) for _ in range(5)]
        for number in range(3):
            cluster.drain(number)
            assert not list((cluster.directory / str(number)).glob("*.segment"))
            seen.append(next(batches))
        assert digest([*seen, *batches]) == undisturbed
        assert shares(cluster) == [127, 127]
        assert graph.add_nodes([0]) == tagged["version"] + 71
    agrees_without_any_one(cluster, lambda graph: contents(graph.snapshot("before")), tagged)


@pytest.mark.parametrize("replicas", [1, 2])
def test_writes_of_every_kind_reach_partitions_that_are_moving(join, replicas):
    cluster = join(2, replicas, "--partitions", 13, "--move-rate", "50Ki")
    with random_writes(cluster.address, replicas) as writer:
        cluster.start(2, 3)
        cluster.ready().drain(cluster.leader())
        cluster.start(4)
        cluster.ready().drain(min(cluster.processes))
    if replicas > 1:
        return agrees_without_any_one(cluster, model.contents, writer.expected.contents())
    for number in list(cluster.processes):
        cluster.kill(number)
        cluster.start(number)
    with shoal.open(cluster.ready().address) as graph:
        assert model.contents(graph) == writer.expected.contents()


def test_loads_go_on_while_partitions_move(join):
    cluster = join(2, 2, "--partitions", 13, "--move-rate", "4Mi")
    with shoal.open(cluster.address) as graph, shoal.open() as embedded:
        for each in (graph, embedded):
            populate(each)
        cluster.start(2)
        eventually(lambda: cluster.info()["moving_partitions"] > 0)
        for load in range(5):
            for each in (graph, embedded):
                each.load_edges({"src": np.arange(1000) + load, "dst": np.arange(1000)})
        agrees_without_any_one(cluster.ready(), contents, contents(embedded))


@pytest.mark.parametrize("replicas", [1, 2])
def test_tags_that_come_and_go_during_moves_are_whole_or_gone(join, replicas):
    cluster, kept = join(2, replicas, "--partitions", 13, "--move-rate", "3Mi"), {}
    with shoal.open(cluster.address, shared_memory=False) as graph:
        populate(graph)
        cluster.start(2)
        eventually(lambda: cluster.info()["moving_partitions"] > 0)
        while cluster.info()["moving_partitions"] > 0 and len(kept) < 6:
            name = str(graph.add_edges([len(kept)], [0]))
            graph.tag(name)
            kept[name] = graph.sample(range(5000), [1], seed=0)
            graph.tag("brief")
            graph.untag("brief")
            assert sorted(graph.tags()) == sorted(kept)
        cluster.ready().drain(0)
    for number in (1, 2):
        cluster.kill(number)
    cluster.start(1, 2)
    with shoal.open(cluster.ready().address, shared_memory=False) as graph:
        assert sorted(graph.tags()) == sorted(kept)
        if replicas == 2:
            cluster.kill(1)
        for name, batch in kept.items():
            assert digest(graph.snapshot(name).sample(range(5000), [1], seed=0)) == digest(batch)


def test_only_the_new_servers_share_moves_and_a_pinned_version_adds_little(join):
    cluster = join(3)
    with shoal.open(cluster.address, shared_memory=False) as graph:
        populate(graph)
        graph.compact()
        stored = sum(path.stat().st_size for path in cluster.directory.glob("*/*.segment"))
        with graph.snapshot():
            graph.add_edges(range(500), range(500))
            graph.set_features(range(500), {"x": np.zeros((500, 32))})
            cluster.start(3)
            moved = [each["moved_bytes"] for each in cluster.ready().servers().values()]
    assert moved[:3] == [0, 0, 0] and 0.8 < moved[3] / (stored / 4) < 1.2


def test_a_dead_servers_partitions_regain_their_replicas(join):
    cluster = join(4, 2, "--repair-delay", 1, "--partitions", 13)
    with random_writes(cluster.address) as writer:
        dead = cluster.leader()
        cluster.kill(dead)
        assert sum(shares(cluster.ready())) == 26
        cluster.kill(cluster.leader())
        assert shares(cluster.ready()) == [13, 13]
        cluster.start(dead)  # Its directory is out of date, and it joins as a new server does.
        assert shares(cluster.ready()) == [8, 9, 9]
    with shoal.open(cluster.address) as graph:
        assert model.contents(graph) == writer.expected.contents()


def test_one_of_two_servers_is_replaced_by_an_empty_one_at_its_address(join):
    cluster = join(2, 2, "--repair-delay", 3600)
    with shoal.open(cluster.address, shared_memory=False) as graph:
        populate(graph)
        expected = contents(graph)
        for number in (first := cluster.leader(), 1 - first):
            cluster.kill(number)
            cluster.wipe(number)
            cluster.start(number)
            assert contents(graph) == expected
            cluster.ready()
        assert graph.add_nodes([1]) == expected["version"] + 1


def test_what_drain_refuses(join, start):
    cluster = join(3, 2, "--repair-delay", 3600, "--stay-when-drained")
    with refused("not_found", *cluster.peers[:3]):
        shoal.drain(cluster.address, "127.0.0.1:1")
    cluster.kill(2)
    with refused("invalid_argument", "1 server would be up", "Start another"):
        shoal.drain(cluster.address, cluster.peers[0])
    shoal.drain(cluster.address, cluster.peers[2])  # A dead one need not wait for its repair.
    cluster.start(3)
    shoal.drain(cluster.ready().address, cluster.peers[0])
    assert sorted(cluster.servers()) == [1, 3] and cluster.kill(0, signal.SIGTERM) == 0
    fixed = start(2)
    with refused("unsupported", "--peers"):
        shoal.drain(fixed.address, fixed.peers[0])


@pytest.mark.parametrize("servers", [2, 3])
def test_a_cluster_with_fixed_peers_moves_to_etcd_with_its_data(join, start, servers):
    fixed, cluster = start(servers, 2, "--partitions", 13), join(0, 1)
    with shoal.open(fixed.address) as graph:
        populate(graph)
        graph.tag("old")
        graph.remove_nodes([5, 6])
        expected = contents(graph), contents(graph.snapshot("old"))
    for rank in range(servers):
        fixed.kill(rank)
        shutil.move(fixed.directory / str(rank), cluster.directory)
    cluster.start(*range(servers))
    cluster.ready().start(3)
    cluster.ready().drain(0)
    agrees_without_any_one(cluster, lambda g: (contents(g), contents(g.snapshot("old"))), expected)
    cluster.kill(1)
    done = cli(*fixed.command(1)[:2], cluster.directory / "1", *fixed.command(1)[3:])
    assert "Start it with --etcd" in done.stderr


def test_an_embedded_graph_is_served_and_spread(join):
    cluster = join(0, 1)
    with shoal.open(cluster.directory / "0") as graph:
        populate(graph)
        expected = contents(graph)
    cluster.start(0)
    cluster.ready().start(1)
    assert shares(cluster.ready()) == [63, 64]
    with shoal.open(cluster.address) as graph:
        assert contents(graph) == expected
        homes = [graph.nodes(server=rank) for rank in range(2)]
        assert np.sort(np.concatenate(homes)).tolist() == graph.nodes().tolist()


def test_a_directory_that_does_not_belong_is_refused_and_left_as_it_is(join):
    cluster = join(2)

    def refusal(number):
        cluster.start(number)
        assert cluster.processes.pop(number).wait(PATIENCE_S) != 0
        return cluster.log(number)

    with shoal.open(cluster.directory / "2") as graph:
        graph.add_edges([1], [2])
    cluster.flags = ()
    assert "holds a graph" in refusal(2)
    with shoal.open(cluster.directory / "2") as graph:
        assert graph.info()["edges"] == 1
    cluster.flags = "--replicas", 3
    assert "has --replicas 2" in refusal(3)
    cluster.flags = ()
    shutil.copytree(cluster.directory / "0", cluster.directory / "4")
    assert "a copy of" in refusal(4)
    cluster.ready()


def test_jobs_and_forwarded_reads_work_once_rank_0_has_left(join):
    cluster = join(3)
    with shoal.open(cluster.address, forward=True) as graph, shoal.open() as embedded:
        for each in (graph, embedded):
            populate(each)
        cluster.drain(next(n for n, each in cluster.servers().items() if each["rank"] == 0))
        assert digest(list(epoch(graph))) == digest(list(epoch(embedded)))
        np.testing.assert_allclose(graph.propagate("x", 2), embedded.propagate("x", 2))
        with graph.job("ones", 4, shape=(4, 1)) as job:
            with shoal.attach(cluster.address, "ones") as worker:
                for task in worker:
                    task.write(np.ones((len(task.range), 1)))
            assert job.result().sum() == 4
        assert cli("resources", cluster.address).stdout.splitlines()[1].startswith("1 ")

"""Propagation on real servers: what the client moves, and servers that fail in the middle."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import shoal
from cluster import eventually
from propagation import assert_close, by_scipy, fill, normalised
from support import cli, refused

HOPS = 30


def moved(g):
    traffic = g.traffic()
    return traffic["bytes_sent"] + traffic["bytes_received"]


@contextmanager
def midway(g, *arguments, **options):
    """Enters once a few hops are done. It gives the future of the call."""
    before = g.traffic()["requests"]
    with ThreadPoolExecutor() as pool:
        job = pool.submit(g.propagate, *arguments, **options)
        eventually(lambda: g.traffic()["requests"] > before + 25 or job.done())
        assert not job.done(), job.result()
        yield job


@contextmanager
def held_up(cluster, rank, g, *arguments, **options):
    """Enters while a server's first tasks wait for its cores."""
    capacity = json.loads(cli("resources", cluster.address, "--json").stdout)[0]["capacity"]
    with (
        ThreadPoolExecutor() as pool,
        shoal.open(f"shoal://{cluster.peers[rank]}", timeout=1) as there,
        there.lease({"vcores": capacity["vcores"]}),
    ):
        job = pool.submit(g.propagate, *arguments, **options)
        eventually(lambda: "waits" in cli("resources", cluster.address).stdout)
        yield job


def stored(g, name, count):
    return g.get_features(range(count), [name])[name]


@pytest.mark.parametrize("memory", [None, "2Mi", "10Ki"])
def test_a_stored_result_does_not_pass_through_the_client(start, memory):
    with shoal.open(start(3, 2).address, shared_memory=False) as g:
        src, dst, x = fill(g, nodes=30_000, edges=100_000, width=24)
        version, before = g.info()["version"], moved(g)
        assert g.propagate("x", 2, into="y", memory=memory) == version + 1
        assert moved(g) - before < x.nbytes / 10
        assert_close(stored(g, "y", len(x)), by_scipy(src, dst, x, 2, "gcn"))
        np.testing.assert_array_equal(stored(g, "y", len(x)), g.propagate("x", 2))


def test_a_result_is_narrowed_to_a_declared_feature(start):
    with shoal.open(start(2).address) as g:
        src, dst, x = fill(g)
        g.declare_feature("y", "float32", (13,), store="int8")
        g.propagate("x", into="y")
        np.testing.assert_allclose(
            stored(g, "y", len(x)), by_scipy(src, dst, x, 1, "gcn"), atol=0.05
        )


@pytest.mark.parametrize("victim", [0, 2])
def test_a_server_dies_with_tasks_in_hand(start, victim):
    cluster = start(3, 2)
    with shoal.open(cluster.address) as g:
        src, dst, x = fill(g, nodes=30_000, edges=200_000, width=64)
        with held_up(cluster, victim, g, "x", 2, norm="mean") as job:
            cluster.kill(victim)
        assert_close(job.result(), by_scipy(src, dst, x, 2, "mean"))
        assert_close(g.propagate("x", 2), by_scipy(src, dst, x, 2, "gcn"))
        with refused("unavailable", f"Server {victim}"):
            g.propagate("x", into="y")


@pytest.mark.parametrize(
    ("replicas", "fault", "into"),
    [(2, "kill", None), (2, "pause", None), (2, "restart", "y"), (1, "restart", None),
     (1, "restart", "y")],
)  # fmt: skip
def test_a_server_fails_between_hops(start, replicas, fault, into):
    cluster = start(3, replicas)
    with shoal.open(cluster.address) as g:
        _, _, x = fill(g, nodes=30_000, edges=200_000, width=64)
        options = {"restart": 0.1, "memory": "12Mi"}
        expected, version = g.propagate("x", HOPS, **options), g.info()["version"]
        with midway(g, "x", HOPS, into=into, **options) as job:
            cluster.pause(1) if fault == "pause" else cluster.kill(1)
            if fault == "restart":
                cluster.start(1)
        if into:
            assert job.result() == version + 1
        np.testing.assert_array_equal(stored(g, into, len(x)) if into else job.result(), expected)


def test_a_small_result_is_stored_without_a_dead_server(start):
    cluster = start(3, 2)
    with shoal.open(cluster.address) as g:
        src, dst, x = fill(g)
        with held_up(cluster, 2, g, "x", 2, into="y") as job:
            cluster.kill(2)
        assert job.result() + 1 == g.propagate("x", 2, into="z")
        for name in "yz":
            assert_close(stored(g, name, len(x)), by_scipy(src, dst, x, 2, "gcn"))


def test_on_etcd_a_result_is_stored_after_its_leader_dies(join):
    cluster = join(3, 2, "--repair-delay", 2, "--move-rate", "1Gi")
    with shoal.open(cluster.address, timeout=60) as g:
        _, _, x = fill(g, nodes=30_000, edges=200_000, width=64)
        expected, leader = g.propagate("x", HOPS), cluster.leader()
        with midway(g, "x", HOPS, into="y") as job:
            cluster.kill(leader)
        job.result()
        np.testing.assert_array_equal(stored(g, "y", len(x)), expected)


def test_with_one_replica_the_dead_server_is_named(start):
    cluster = start(2)
    with shoal.open(cluster.address, timeout=2) as g:
        fill(g)
        cluster.kill(1)
        with refused("unavailable", "Server 1"):
            g.propagate("x")


def test_a_node_that_is_removed_meanwhile_stops_the_write(start):
    cluster = start(2)
    with shoal.open(cluster.address) as g:
        fill(g)
        with held_up(cluster, 1, g, "x", into="y") as job:
            version = g.remove_nodes([7])
        with refused("unknown_node", "Nothing was stored"):
            job.result()
        assert g.info()["version"] == version


def cora(g, data):
    g.load_edges(data / "cora/edges.csv")
    g.load_feature("x", data / "cora/x.mtx")
    src, dst = pd.read_csv(data / "cora/edges.csv").to_numpy().T
    x = stored(g, "x", 2708)
    return {"restart": 0.1}, range(2708), by_scipy(src, dst, x, HOPS, "gcn", restart=0.1)


def movielens(g, data):
    ratings = pd.read_csv(data / "movielens-small/ratings.csv.gz")
    path = [("user", "rates", "movie"), ("movie", "rev_rates", "user")]
    g.load_edges(data / "movielens-small/ratings.csv.gz", type=path[0], src="userId",
                 dst="movieId", weight="rating", undirected=True)  # fmt: skip
    (users, ids), (films, _) = pd.factorize(ratings.userId), pd.factorize(ratings.movieId)
    expected = x = np.random.default_rng(0).normal(size=(len(ids), 64)).astype("f")
    g.set_features(ids, {"x": x}, type="user")
    there = normalised(users, films, (films.max() + 1, len(ids)), "gcn", ratings.rating)
    for _ in range(HOPS):
        expected = 0.5 * (there.T @ (there @ expected)) + 0.5 * x
    return {"metapath": path, "weighted": True, "self_loops": "none", "restart": 0.5}, ids, expected


def wn18rr(g, data):
    g.load_edges(data / "wn18rr/train.txt.gz", relation=2)
    triples = pd.read_csv(data / "wn18rr/train.txt.gz", sep="\t", header=None)
    places, ids = pd.factorize(pd.concat([triples[0], triples[2]]))
    x = np.random.default_rng(0).normal(size=(len(ids), 16)).astype("f")
    g.set_features(ids, {"x": x})
    types = [("node", relation, "node") for relation in triples[1].unique()]
    return {"type": types}, ids, by_scipy(*places.reshape(2, -1), x, HOPS, "gcn")


@pytest.mark.parametrize("load", [cora, movielens, wn18rr])
@pytest.mark.parametrize("victim", [None, 0])
def test_public_graphs(start, data, tmp_path, load, victim):
    cluster = None if victim is None else start(3, 2)
    with shoal.open(cluster and cluster.address) as g:
        options, ids, expected = load(g, data)
        options["row_ids"] = tmp_path / "ids"
        if cluster:
            with midway(g, "x", HOPS, **options) as job:
                cluster.kill(victim)
        result = job.result() if cluster else g.propagate("x", HOPS, **options)
    rows = {name: row for row, name in enumerate((tmp_path / "ids").read_text().split("\n"))}
    assert_close(result[[rows[str(name)] for name in ids]], expected)

"""Expiry, dropped features, undirected types, tags, and loaders on a graph that changes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date

import networkx as nx
import numpy as np
import psutil
import pytest
import torch

import shoal
from contents import contents
from shoal.pyg import LinkNeighborLoader, NeighborLoader
from support import cli, digest, refused

CLUSTER = 3, 2

RATES, RATED = ("user", "rates", "movie"), ("movie", "rev_rates", "user")


def pairs(g, type=None):
    edges = g.edges(type=type)
    return list(zip(edges.src.tolist(), edges.dst.tolist(), strict=True))


def test_expiry_removes_what_is_older_once_and_a_later_write_may_be_older_still(g):
    g.add_edges([1, 2, 3], [0, 0, 0], time=[10, 20, 30], features={"note": ["a", "b", "c"]})
    assert g.expire(20) == 2
    g.add_edges([4], [0], time=[5], features={"note": ["d"]})
    assert g.sample_neighbors([0]).ids.tolist() == [4, 2, 3]
    assert g.info()["edge_types"]["node:to:node"]["features"]["note"]["count"] == 3
    g.expire(20)
    assert (pairs(g), g.nodes().tolist()) == ([(2, 0), (3, 0)], [0, 1, 2, 3, 4])


def test_a_timed_node_expires_with_its_edges_but_other_dates_are_not_times(g):
    days = [date(2024, 1, day) for day in (1, 2, 3)]
    g.set_features([1, 2, 3], {"time": days}, type="order")
    g.set_features([7], {"born": [date(1990, 1, 1)]}, type="customer")
    g.add_edges([1, 2, 3, 4], [7] * 4, type=("order", "of", "customer"))
    g.expire(date(2024, 1, 2))
    assert pairs(g) == [(2, 7), (3, 7), (4, 7)]
    with refused("unknown_feature", "time_feature", '"born"'):
        g.expire(date(2024, 1, 2), "customer")
    with refused("type_mismatch", "no times"):
        g.expire(5, ("order", "of", "customer"))
    with refused("type_mismatch", "milliseconds"):
        g.expire(1_704_153_600_000)
    g.expire(date(2000, 1, 1), "customer", time_feature="born")
    assert (g.info()["nodes"], g.info()["edges"]) == (3, 0)


def test_expiry_refuses_a_graph_with_no_times_and_a_date_against_plain_numbers(g):
    g.add_edges([1], [2], type=("a", "to", "a"))
    with refused("unknown_feature", "Nothing"):
        g.expire(5)
    g.add_edges([1], [2], time=[3], type=("b", "to", "b"))
    with refused("ambiguous_input", "declare_time_unit"):
        g.expire(date(2024, 1, 1))
    g.expire(4)
    assert g.info()["edges"] == 1


def test_a_dropped_feature_frees_its_name_and_leaves_the_others(g):
    g.set_features([1, 2], {"a": [1, 2], "b": ["x", "y"], "c": [5.0, 6.0]})
    g.add_edges([1], [2], features={"a": [7], "z": [8]})
    before = g.snapshot()
    with refused("unknown_type", "node:to:node"):
        g.drop_feature("a")
    g.drop_feature("a", "node")
    g.drop_feature("a")
    with refused("unknown_feature"):
        g.drop_feature("a")
    g.set_features([2], {"a": ["text"]})
    found = g.get_features([1, 2], ["a", "b", "c"], fill={"a": "none"})
    assert [values.tolist() for values in found.values()] == [["none", "text"], ["x", "y"], [5, 6]]
    assert g.edges(features="z").features["z"].tolist() == [8]
    assert before.get_features([1], ["a", "c"]) == {"a": 1, "c": 5}


def test_each_feature_has_its_own_fill_and_a_value_can_be_unset(g):
    g.set_features([0, 1], {"x": [[1.0], [2.0]], "label": [3, 4]})
    g.add_edges([1, 2], [0, 0])
    g.unset_features([1, 99], "label")
    fill = {"x": 0, "label": -1}
    batch = g.sample([0], [-1], features=["x", "label"], fill=fill)
    assert batch.features["x"].tolist() == [[1], [2], [0]]
    assert batch.features["label"].tolist() == [3, -1, -1]
    assert next(iter(NeighborLoader(g, [-1], [0], fill=fill))).label.tolist() == [3, -1, -1]
    with refused("unset_feature", '"label"'):
        g.sample([0], [-1], features=["x", "label"], fill={"x": 0})
    assert g.info()["nodes"] == 3


def test_an_undirected_pair_of_types_stays_mirrored(g):
    g.load_edges({"src": [1, 2], "dst": [10, 10], "time": [1, 2]}, type=RATES, undirected=True)
    version = g.add_edges([3], [30], time=[3], weight=[2], features={"stars": [5]}, type=RATES)
    g.add_edges([40], [4], time=[4], type=RATED)
    assert g.remove_edges([10], [2], type=RATED) == version + 2
    g.expire(2, RATES)
    assert pairs(g, RATES) == [(3, 30), (4, 40)] and pairs(g, RATED) == [(30, 3), (40, 4)]
    back = g.edges(type=RATED, features="stars", fill=0)
    assert (back.weight.tolist(), back.features["stars"].tolist()) == ([2, 1], [5, 0])
    g.clear(RATES)
    g.add_edges([5], [50], time=[5], type=RATES)
    assert (pairs(g, RATES), pairs(g, RATED)) == ([(5, 50)], [])


@pytest.mark.parametrize("source", ["table", "networkx", "backup", "export"])
def test_an_undirected_type_stays_so_and_has_a_self_loop_once(g, tmp_path, source):
    if source == "networkx":
        g.load_edges(nx.Graph([(1, 2)]))
    elif source == "table":
        g.load_edges({"src": [1], "dst": [2]}, undirected=True)
    else:
        with shoal.open() as first:
            first.load_edges({"src": [1], "dst": [2]}, undirected=True)
            getattr(first, source)(tmp_path / "saved")
        g.restore(tmp_path / "saved")
    g.add_edges([3, 4], [3, 5], features={"note": ["loop", "pair"]})
    g.remove_edges([2], [1])
    assert pairs(g) == [(3, 3), (4, 5), (5, 4)]
    assert g.edges(features="note").features["note"].tolist() == ["loop", "pair", "pair"]


def test_a_load_cannot_give_an_undirected_type_one_way_edges(g):
    g.load_edges({"src": [1], "dst": [2]}, undirected=True, type="a:to:a")
    g.load_edges({"src": [1], "dst": [10]}, undirected=True, type=RATES)
    for type, src, dst in ("a:to:a", [3, 3, 4], [4, 4, 3]), (RATES, [3], [3]), (RATED, [3], [4]):
        with refused("invalid_argument", "is undirected", "--undirected", "Nothing was loaded"):
            g.load_edges({"src": src, "dst": dst}, type=type)
    g.load_edges({"src": [3, 5, 4], "dst": [4, 5, 3]}, type="a:to:a")
    assert pairs(g, "a:to:a") == [(1, 2), (2, 1), (3, 4), (5, 5), (4, 3)]
    g.load_edges({"src": [20], "dst": [2]}, undirected=True, type=RATED)
    assert pairs(g, RATES) == [(1, 10), (2, 20)] and len(g.info()["edge_types"]) == 3


def test_a_loader_of_all_nodes_or_edges_follows_the_graph(g):
    g.add_edges([1, 2], [0, 0])
    own = g.loader(None, [1], batch_size=2, shuffle=True)
    nodes = NeighborLoader(g, [0], batch_size=2, shuffle=True)
    links = LinkNeighborLoader(g, [0], batch_size=1)
    unfinished = iter(links)
    for expected in ([0, 1, 2], [0, 1, 3, 4, 5]):
        seeds = [id for batch in own for id in batch.n_id[: len(batch.input_id)].tolist()]
        assert sorted(seeds) == sorted(torch.cat([b.n_id for b in nodes]).tolist()) == expected
        assert [tuple(b.n_id[b.edge_label_index[:, 0]].tolist()) for b in links] == pairs(g)
        assert len(own) == len(nodes) == (len(expected) + 1) // 2
        g.remove_nodes([2])
        g.add_edges([3, 5], [4, 4])
    assert [batch.input_id.tolist() for batch in unfinished] == [[0], [1]]
    assert own.stats().calls == 5


def test_trainers_that_follow_the_graph_share_out_one_version_of_it(g):
    g.add_nodes(range(4))
    first = g.loader(None, [], batch_size=1, rank=0, world_size=2)
    g.add_nodes([4, 5])
    second = g.loader(None, [], batch_size=1, rank=1, world_size=2)
    begun = iter(first)
    g.remove_nodes([0])
    assert sorted(batch.n_id[0] for batch in [*begun, *second]) == list(range(6))


@pytest.mark.parametrize("ids", [[10, 11, 12, 13], ["ann", "bo", "cy", "di"]])
def test_a_removed_seed_is_named_by_its_id_or_skipped(g, ids):
    g.add_edges(ids, ids[::-1])
    strict = g.loader(ids, [1], batch_size=2), NeighborLoader(g, [1], ids, batch_size=2)
    own = g.loader(ids, [1], batch_size=2, skip_removed=True)
    ordered = NeighborLoader(g, [1], ids, batch_size=2, sampler=[3, 1, 0], skip_removed=True)
    links = LinkNeighborLoader(g, [1], [ids, ids[::-1]], batch_size=4, skip_removed=True)
    g.remove_nodes(ids[1:2])
    for loader in strict:
        with refused("unknown_node", repr(ids[1]), "skip_removed"):
            list(loader)
    assert [batch.input_id.tolist() for batch in own] == [[0, 2], [3]]
    assert [batch.input_id.tolist() for batch in ordered] == [[3], [0]]
    assert [batch.input_id.tolist() for batch in links] == [[0, 3]]
    assert len(list(g.loader(ids, [1], batch_size=3, skip_removed=True))) == 1
    g.add_nodes(ids[1:2])
    assert [batch.input_id.tolist() for batch in own] == [[0, 1], [2, 3]]


@pytest.mark.parametrize("kind", ["own", "pyg"])
def test_a_state_of_a_loader_that_follows_the_graph(g, kind):
    def loader(size=2):
        if kind == "own":
            return g.loader(None, [1], batch_size=size, seed=1)
        return NeighborLoader(g, [1], batch_size=size, seed=1)

    g.add_edges(range(8), range(8))
    first, states = loader(), []
    for _ in first:
        states.append(first.state_dict())
    g.remove_nodes(range(3, 8))
    with refused("version_expired"):
        loader().load_state_dict(states[1])
    with refused("invalid_argument", "another loader"):
        loader(5).load_state_dict(states[0], strict=False)
    g.add_nodes(range(20))
    (resumed := loader()).load_state_dict(states[-1])
    assert len(list(resumed)) == 10
    resumed.load_state_dict(states[1], strict=False)
    assert len(list(resumed)) == 8


def test_a_loader_whose_seeds_were_edited_no_longer_follows(g):
    g.add_edges(range(3), range(3))
    loader = NeighborLoader(g, [0], batch_size=9)
    list(loader)
    loader.input_data.node[0] = 2
    g.add_nodes([5])
    assert next(iter(loader)).n_id.tolist() == [2, 1, 2]


def test_a_tag_keeps_no_value_that_was_replaced_before_it(tmp_path):
    x = np.random.default_rng(0).random((80_000, 16))
    with shoal.open(tmp_path) as g:
        g.set_features(range(len(x)), {"x": x})
        g.set_features([7], {"x": x[:1]})
        g.tag("kept")
        g.compact()
    assert not any(x[7].tobytes() in path.read_bytes() for path in tmp_path.iterdir())


def test_compaction_and_tags_finish_between_loads_and_erase_all_the_same(start):
    cluster, stop = start(3, 2), threading.Event()
    with shoal.open(cluster.address) as g, ThreadPoolExecutor() as pool:

        def load():
            while not stop.is_set():
                g.load_edges({"src": range(50_000), "dst": range(50_000)}, type="bulk")

        g.load_nodes({"id": range(5), "note": [f"secret {i}" for i in range(5)]}, type="person")
        loading = pool.submit(load)
        try:
            for id in range(5):
                g.remove_nodes([id], type="person")
                g.tag(str(id))
                g.untag(str(id))
                g.compact()
                for path in cluster.directory.glob("*/*"):
                    with suppress(FileNotFoundError):
                        assert f"secret {id}".encode() not in path.read_bytes()
        finally:
            stop.set()
        loading.result()


def test_tags_make_no_version_and_are_never_moved(g):
    version = g.add_edges([1], [0])
    assert g.tag("run/7") == g.tag("run/7") == g.info()["version"] == version
    g.add_edges([2], [0])
    with refused("invalid_argument", "keeps version 1"):
        g.tag("run/7")
    with refused("invalid_argument", "cannot name a tag"):
        g.tag("")
    for call in (g.snapshot, g.untag):
        with refused("not_found", '"run/7"'):
            call("run-7")
    kept = g.snapshot("run/7")
    g.untag("run/7")
    assert (g.tags(), pairs(kept)) == ({}, [(1, 0)])


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_tagged_epoch_resumes_after_a_restart_of_everything(tmp_path, start, on_cluster):
    cluster = start(3, 2) if on_cluster else None
    target = cluster.address if cluster else tmp_path
    with shoal.open(target) as g:
        g.add_edges(*np.random.default_rng(0).integers(200, size=(2, 3000)))
        g.tag("run-7")
        loader = g.loader(None, [3, 3], batch_size=50, shuffle=True, seed=1)
        batches = iter(loader)
        next(batches)
        state, rest = loader.state_dict(), digest(list(batches))
        g.remove_nodes(range(50))
        g.compact()
    if cluster:
        [cluster.kill(rank) for rank in range(3)]
        cluster.start(0, 1, 2)
        cluster.ready()
    assert cli("tag", target).stdout == "run-7\t1\n"
    with shoal.open(target, readonly=True) as g:
        for reader in (g, g.snapshot("run-7")):
            loader = reader.loader(None, [3, 3], batch_size=50, shuffle=True)
            loader.load_state_dict(state)
            assert digest(list(loader)) == rest


@pytest.mark.parametrize("on_cluster", [False, True])
def test_removed_data_leaves_every_file_at_compaction_unless_a_tag_keeps_it(
    tmp_path, start, on_cluster
):
    cluster = start(3, 2) if on_cluster else None

    def found():
        files = (cluster.directory if cluster else tmp_path).rglob("*")
        stored = b"".join(path.read_bytes() for path in files if path.is_file())
        secrets = "person-7", "note-7", "dropped-3", "old-edge", "note-8", "note-9", "note-5"
        return {secret for secret in secrets if secret.encode() + b"!" in stored}

    ids = [f"person-{i}!" for i in range(2000)]
    with shoal.open(cluster.address if cluster else tmp_path) as g:
        columns = {name: [f"{name}-{i}!" for i in range(2000)] for name in ("note", "dropped")}
        g.load_nodes({"id": ids} | columns)
        g.add_edges(ids[:2], ids[2:4], time=[1, 2], features={"about": ["old-edge!", "new"]})
        g.tag("before")
        g.remove_nodes(ids[7:8])
        g.drop_feature("dropped")
        g.expire(2)
        g.unset_features(ids[8:9], "note")
        g.set_features(ids[9:10], {"note": ["corrected"]})
        g.tag("after")
        g.add_nodes(["another"])
        expected = contents(g)
        g.compact()
        assert len(found()) == 7
        g.untag("before")
        assert found() == {"note-5"} and contents(g) == expected


def test_small_changes_to_a_large_graph_write_little(tmp_path):
    rng, process = np.random.default_rng(0), psutil.Process()
    with shoal.open(tmp_path) as g:
        g.set_features(range(100_000), {"x": np.zeros((100_000, 128), np.float32)})
        g.add_edges(*rng.integers(100_000, size=(2, 10**6)), time=np.arange(10**6))
        before = process.io_counters().write_chars
        for number, node in enumerate(rng.integers(100_000, size=800)):
            g.set_features([node], {"x": np.ones((1, 128), np.float32)})
            g.add_edges([node], [number], time=[0])
            g.remove_nodes([node + 1])
    assert process.io_counters().write_chars - before < 16 * 2**20


def test_a_write_logs_only_the_types_and_features_that_it_uses(tmp_path):
    with shoal.open(tmp_path) as g:
        g.set_features([0], {f"feature {i}": [i] for i in range(300)})
        for i in range(300):
            g.add_edges([0], [1], type=("node", f"relation {i}", "node"))
        g.compact()
        g.add_edges([2], [1], type=("node", "relation 7", "node"))
        g.set_features([2], {"feature 7": [1]})
        (log,) = tmp_path.glob("log.0*")
        assert log.stat().st_size < 4000


def test_the_command_line_expires_unsets_drops_and_tags(tmp_path):
    with shoal.open(tmp_path) as g:
        g.add_edges([1, 2], [0, 0], time=[date(2024, 1, 1), date(2024, 2, 1)])
        g.set_features([1, 2], {"x": [1, 2], "y": [3, 4]})
    for verb, *flags in (
        ("tag", "first"),
        ("expire", "--before", "2024-01-15"),
        ("unset-features", "--id", 1, "--feature", "x"),
        ("drop-feature", "--feature", "y"),
        ("tag", "second"),
        ("tag", "first", "--delete"),
    ):
        assert cli(verb, tmp_path, *flags).returncode == 0
    with shoal.open(tmp_path) as g:
        assert (pairs(g), g.tags()) == ([(2, 0)], {"second": 5})
        assert g.get_features([1, 2], "x", fill=0)["x"].tolist() == [0, 2]
        assert list(g.info()["node_types"]["node"]["features"]) == ["x"]

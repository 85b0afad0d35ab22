"""Samples by time, and the other shapes of subgraph."""

from collections import Counter

import numpy as np
import pytest

import shoal
from chances import assert_fits, subset_chances
from support import digest, pairs_of, refused

CLUSTER = 3, 1

# An edge's own time, and the same times as a feature of the edge and of its source.
KINDS = [None, "when", "born"]


def star(g, times, weights=None):
    sources = np.arange(len(times))
    g.add_edges(sources, [-1] * len(times), weight=weights, time=times, features={"when": times})
    g.set_features([*sources, -1], {"born": [*times, 0]})


def picks_by_tree(batch):
    order = np.lexsort([batch.e_id, batch.edge_index[1]])
    return Counter(map(tuple, batch.e_id[order].reshape(batch.num_sampled_nodes[0], -1).tolist()))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("degree", [9, 400])
def test_draws_are_fair_among_the_edges_that_are_early_enough(g, kind, degree):
    times, weights = np.random.default_rng(0).permutation(degree), 1.0 + np.arange(degree) % 4
    star(g, times, weights)
    for weighted, replace in [(False, False), (False, True), (True, False), (True, True)]:
        how = {"weighted": weighted, "replace": replace, "time_feature": kind}
        batch = g.sample([-1] * 4000, [2], time=4, edge_ids=True, seed=5, **how)
        on_offer = np.where(times <= 4, weights if weighted else 1.0, 0)
        assert_fits(picks_by_tree(batch), subset_chances(on_offer, 2, replace))


@pytest.mark.parametrize("kind", KINDS)
def test_the_latest_edges(g, kind):
    star(g, [7, -3, 7, 9, 2, 7, 30])
    for time, edges in {-4: [], 2: [1, 4], 7: [2, 5], 29: [3, 5], 2**63 - 1: [3, 6]}.items():
        batch = g.sample([-1], [2], time=time, time_feature=kind, latest=True, edge_ids=True)
        assert sorted(batch.e_id) == edges


def test_no_hop_leaks_through_writes_removals_and_compaction(g):
    random, edges = np.random.default_rng(1), np.empty((3, 0), int)
    for step in range(4):
        added = random.integers([[60], [60], [100]], size=(3, 500))
        g.add_edges(added[0], added[1], time=added[2])
        gone = random.integers(60, size=(2, 150))
        g.remove_edges(*gone)
        edges = np.hstack([edges, added])
        edges = edges[:, ~np.isin(edges[0] * 60 + edges[1], gone[0] * 60 + gone[1])]
        if step == 1:
            g.compact()
        seeds, times = random.integers([[60], [100]], size=(2, 30))
        for fanout, latest in [(3, False), (3, True), (-1, False)]:
            batch = g.sample(seeds, [fanout] * 2, time=times, latest=latest, edge_times=True)
            assert np.array_equal(*batch.batch[batch.edge_index])
            for place in range(sum(batch.num_sampled_nodes[:2])):
                early = (edges[1] == batch.n_id[place]) & (edges[2] <= times[batch.batch[place]])
                on_offer = sorted(edges[[2, 0]][:, early].T.tolist())
                own = batch.edge_index[1] == place
                found = np.stack([batch.edge_time[own], batch.n_id[batch.edge_index[0, own]]], 1)
                assert len(found) == (len(on_offer) if fanout < 0 else min(3, len(on_offer)))
                assert all(edge in on_offer for edge in found.tolist())
                if latest:
                    assert sorted(found[:, 0]) == [time for time, _ in on_offer[-3:]]


def test_a_nodes_own_time_is_the_default(g):
    g.add_edges([1, 2, 3], [0, 0, 1])
    g.set_features(range(4), {"born": [5, 4, 6, 5]})
    assert pairs_of(g.sample([0], [-1, -1], time_feature="born")) == [(1, 0), (3, 1)]


def test_edges_without_times_are_always_there(g):
    rates, made = ("user", "rates", "movie"), ("studio", "made", "movie")
    g.add_edges(["ann", "bo"], [7, 7], time=[1, 9], type=rates)
    g.add_edges([2**62, -(2**62)], [7, 7], type=made)
    batch = g.sample([7, 7], [-1], time=[0, 5], edge_times=True)
    assert batch.n_id["user"].tolist() == ["ann"] and batch.batch["user"].tolist() == [1]
    assert batch.n_id["studio"].tolist() == [2**62, -(2**62)] * 2
    assert batch.edge_time[rates].tolist() == [1] and batch.edge_time[made] is None


def test_a_seed_gives_the_same_batches_everywhere(start):
    def epochs(graph):
        timed = {"time": np.arange(200) % 50}
        ways = [
            *[timed, timed | {"latest": True}, timed | {"weighted": True}, {"disjoint": True}],
            *[timed | {"time_feature": "when"}, {"time_feature": "born", "replace": True}],
            *[{"subgraph": "induced"}, timed | {"subgraph": "bidirectional"}],
        ]
        common = {"batch_size": 64, "shuffle": True, "seed": 1, "edge_ids": True}
        return [digest(list(graph.loader(range(200), [3, 2], **common, **way))) for way in ways]

    src, dst, time = np.random.default_rng(0).integers([[200], [200], [50]], size=(3, 5000))
    address = start(3).address
    with shoal.open(threads=1) as embedded, shoal.open(address, forward=True) as thin:
        for graph in (embedded, thin):
            graph.add_edges(src, dst, weight=src % 3, time=time, features={"when": 50 - time})
            graph.set_features(range(200), {"born": time[:200]})
        with shoal.open(address, shared_memory=False) as cluster:
            assert epochs(embedded) == epochs(cluster) == epochs(thin)


def test_other_subgraphs(g):
    g.add_edges([1, 1, 2, 2, 3], [0, 0, 0, 1, 2])
    induced = g.sample([0], [-1], subgraph="induced", edge_ids=True)
    assert induced.e_id.tolist() == [0, 1, 2, 3] and induced.num_sampled_edges is None
    both = g.sample([0], [-1], subgraph="bidirectional")
    assert sorted(pairs_of(both)) == [(0, 1), (0, 2), (1, 0), (2, 0)]


def test_every_edge_in_the_order_written(g):
    sells = ("shop", "sells", "item")
    g.add_edges([1], [2], type=("user", "buys", "item"))
    shops, notes = ["b", "a", "b"], {"note": ["x", "y", "z"]}
    g.add_edges(shops, [9, 2, 2], weight=[1, 2, 3], time=[8, 7, 6], features=notes, type=sells)
    edges = g.edges(type=sells, features=["note"])
    columns = edges.src, edges.dst, edges.e_id, edges.weight, edges.time, edges.features["note"]
    expected = [shops, [9, 2, 2], [0, 1, 2], [1, 2, 3], [8, 7, 6], notes["note"]]
    assert [column.tolist() for column in columns] == expected
    assert g.ids(g.keys(shops, type="shop"), type="shop").tolist() == shops
    g.clear("item")
    assert (
        len(g.edges(type="user:buys:item").src) == 0 and g.edges(type="user:buys:item").time is None
    )


def test_mistakes_are_refused(g):
    g.add_edges([1], [0], features={"f": [0.5], "t": [1]})
    with refused("unknown_feature", "has a time"):
        g.sample([0], [1], time=1)
    with refused("type_mismatch", '"f"'):
        g.sample([0], [1], time=1, time_feature="f")
    with refused("type_mismatch", "1.5"):
        g.sample([0], [1], time=1.5, time_feature="t")
    with refused("invalid_argument", "time for each seed"):
        g.loader([0], [1], time_feature="t")
    with refused("invalid_argument", "1 times"):
        g.loader([0], [1], time=[1, 2], time_feature="t")
    with refused("invalid_argument", "time="):
        g.sample([0], [1], latest=True)
    with refused("invalid_argument", "'wieghted'"):
        g.sample([0], [1], wieghted=True)


@pytest.mark.parametrize("time_feature", KINDS)
def test_weighted_draws_from_before_every_edge(g, time_feature):
    for _ in range(2):
        star(g, [10, 11], weights=[1, 2])
        options = {"time": 5, "time_feature": time_feature, "weighted": True, "replace": True}
        assert pairs_of(g.sample([-1], [2], **options)) == []


@pytest.mark.parametrize("time_feature", KINDS)
def test_an_absurd_fanout_is_refused_before_it_is_drawn(g, time_feature):
    star(g, [1])
    with refused("limit_exceeded"):
        g.sample([-1], [2**31 - 1], replace=True, time=5, time_feature=time_feature)


@pytest.mark.parametrize("time", [None, 60])
def test_each_tree_of_an_induced_sample_has_the_edges_among_its_own_nodes(g, time):
    src, dst, times = np.random.default_rng(4).integers([[50], [50], [100]], size=(3, 900))
    g.add_edges(src, dst, time=times)
    how = {"disjoint": True, "time": time, "edge_ids": True, "seed": 1}
    batch = g.sample([*range(20), 0], [3, 2], subgraph="induced", **how)
    assert np.array_equal(batch.n_id, g.sample([*range(20), 0], [3, 2], **how).n_id)
    assert pairs_of(batch) == [*zip(src[batch.e_id], dst[batch.e_id], strict=True)]
    trees, same = batch.batch[batch.edge_index]
    assert np.array_equal(trees, same)
    for tree in range(21):
        own = batch.n_id[batch.batch == tree]
        among = np.isin(src, own) & np.isin(dst, own) & (times <= (time or 100))
        assert sorted(batch.e_id[trees == tree]) == np.flatnonzero(among).tolist()

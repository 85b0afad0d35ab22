"""Degrees, pairs, chosen nodes, edge features, renames, and windows of time."""

import shutil
from collections import Counter
from datetime import date, datetime
from itertools import pairwise

import numpy as np
import pytest

import shoal
from chances import assert_fits, subset_chances
from support import ROOT, digest, pairs_of, refused

CLUSTER = 3, 1
RATES, RATED_BY = "user:rates:movie", "movie:rev_rates:user"


def live_graphs(g):
    """Yields the rows of sources, destinations, times and edge ids after each round of writes."""
    random, edges = np.random.default_rng(1), np.empty((4, 0), int)
    for step in range(3):
        added = random.integers([[40], [40], [100]], size=(3, 600))
        added[1, :200] = 0  # A hub.
        g.add_edges(added[0], added[1], time=added[2], weight=1.0 + added[2] % 3)
        gone = random.integers(40, size=(2, 150))
        g.remove_edges(*gone)
        edges = np.hstack([edges, [*added, np.arange(600) + 600 * step]])
        edges = edges[:, ~np.isin(edges[0] * 40 + edges[1], gone[0] * 40 + gone[1])]
        if step == 1:
            g.compact()
        yield edges


def windows(count):
    """Arguments, with the bounds that they stand for. Some windows are empty."""
    since, until = np.random.default_rng(2).integers([[-5], [30]], [[60], [105]], (2, count))
    lowest, highest = np.full(count, -1), np.full(count, 100)
    yield {}, lowest, highest
    yield {"time": until}, lowest, until
    yield {"since": since}, since, highest
    yield {"time": until, "since": since}, since, until
    yield {"time": 50, "since": 50}, lowest * -50, lowest * -50


def test_degrees_pairs_and_neighbours_in_a_window(g):
    ids, others = np.random.default_rng(3).integers(-2, 42, size=(2, 300))
    for src, dst, time, e_id in live_graphs(g):
        for how, since, until in windows(len(ids)):
            inside = (since[:, None] <= time) & (time <= until[:, None])
            for direction, own in {"in": dst, "out": src}.items():
                expected = inside & (own == ids[:, None])
                degrees = g.degree(ids, direction=direction, **how)
                assert degrees.dtype == np.int64 and degrees.tolist() == expected.sum(1).tolist()
                found = g.sample_neighbors(ids, direction=direction, **how)
                lists = np.split(found.e_id, found.offsets[1:-1])
                assert [sorted(each) for each in lists] == [e_id[row].tolist() for row in expected]
            joined = (inside & (src == ids[:, None]) & (dst == others[:, None])).any(1)
            found = g.has_edges(ids, others, **how)
            assert found.dtype == bool and found.tolist() == joined.tolist()


def test_no_hop_or_step_leaves_its_window(g):
    starts = np.arange(40)
    for src, dst, time, e_id in live_graphs(g):
        for how, since, until in list(windows(40))[1:]:
            inside = (since[:, None] <= time) & (time <= until[:, None])
            batch = g.sample(starts, [-1, -1], edge_ids=True, **how)
            trees = batch.batch[batch.edge_index[1]]
            for tree in starts:
                reached = [tree, *src[inside[tree] & (dst == tree)]]
                expected = e_id[inside[tree] & np.isin(dst, reached)]
                assert sorted(batch.e_id[trees == tree]) == expected.tolist()
            for bias in ({}, {"weighted": True}, {"p": 0.5, "q": 2}):
                walks = g.random_walks(starts, 6, seed=1, **bias, **how)
                for start, walk, steps in zip(starts, walks.ids, walks.steps, strict=True):
                    allowed = set(zip(src[inside[start]], dst[inside[start]], strict=True))
                    assert set(pairwise(walk[: steps + 1])) <= allowed
                    assert steps == 6 or walk[steps] not in src[inside[start]]


@pytest.mark.parametrize("degree", [9, 400])
def test_draws_are_fair_inside_a_window(g, degree):
    times, weights = np.random.default_rng(0).permutation(degree), 1.0 + np.arange(degree) % 4
    g.add_edges(range(degree), [-1] * degree, weight=weights, time=times, features={"when": times})
    window = {"since": degree - 7, "time": degree - 3, "seed": 5}
    inside = (degree - 7 <= times) & (times <= degree - 3)
    for weighted, replace in [(False, False), (False, True), (True, False), (True, True)]:
        how = window | {"weighted": weighted, "replace": replace}
        chances = subset_chances(np.where(inside, weights if weighted else 1.0, 0), 2, replace)
        drawn = [g.sample_neighbors([-1] * 4000, 2, **how).e_id]
        for kind in (None, "when"):
            batch = g.sample([-1] * 4000, [2], edge_ids=True, time_feature=kind, **how)
            drawn.append(batch.e_id[np.argsort(batch.edge_index[1])])
        for e_id in drawn:
            assert_fits(Counter(map(tuple, np.sort(e_id.reshape(-1, 2)).tolist())), chances)
    steps = g.random_walks([-1] * 4000, 1, direction="in", weighted=True, **window).ids[:, 1:]
    assert_fits(Counter(map(tuple, steps.tolist())), subset_chances(weights * inside, 1, False))
    latest = g.sample([-1], [9], latest=True, edge_times=True, **window)
    assert sorted(latest.edge_time) == [*range(degree - 7, degree - 2)]


def test_a_loader_keeps_each_seeds_window(g):
    g.add_edges(range(10), [0] * 10, time=range(10))
    how = {"time": [9, 5, 3], "edge_times": True, "batch_size": 1, "shuffle": True}
    loader = g.loader([0, 0, 0], [-1], since=[8, 5, 0], **how)
    seen = {batch.input_id[0]: sorted(batch.edge_time) for batch in loader}
    assert seen == {0: [8, 9], 1: [5], 2: [0, 1, 2, 3]}
    with refused("invalid_argument", "another loader"):
        g.loader([0, 0, 0], [-1], since=1, **how).load_state_dict(loader.state_dict())


def test_dates_are_rounded_into_the_window(g):
    g.add_edges([1, 2, 3], [0] * 3, time=[datetime(2020, 1, 1, 0, 0, s) for s in range(3)])
    since, time = (datetime(2020, 1, 1, 0, 0, s, 500_000) for s in range(2))
    assert g.sample_neighbors([0], since=since, time=time).ids.tolist() == [2]
    assert pairs_of(g.sample([0], [-1], since=since, time=time)) == [(2, 0)]
    with refused("type_mismatch", "milliseconds"):
        g.degree([0], since=1_577_836_800_123)  # Milliseconds.


def test_mistaken_questions(g):
    g.add_edges(["a"], ["b"])
    assert g.degree(["b", "nobody"]).tolist() == [1, 0]
    assert g.has_edges(["a", "b", "nobody"], ["b", "a", "b"]).tolist() == [True, False, False]
    assert g.degree([]).shape == g.has_edges([], []).shape == (0,)
    with refused("invalid_argument", "2", "1"):
        g.has_edges(["a", "a"], ["b"])
    with refused("invalid_argument", "2 times"):
        g.degree(["a", "b"], since=[1, 2, 3])
    for read in (g.degree, g.sample_neighbors, lambda ids, **how: g.random_walks(ids, 1, **how)):
        with refused("unknown_feature", "no times"):
            read(["a"], time=1)


def test_nodes_are_chosen_by_their_values(g):
    random = np.random.default_rng(0)
    ids = np.sort(random.choice(10**12, 3000, replace=False))
    columns = {
        "split": random.choice(["train", "test", ""], 3000),
        "label": random.integers(3, size=3000).astype("int8"),
        "score": random.choice([-0.0, 0.0, 0.1, 2], 3000).astype("float32"),
        "known": random.random(3000) < 0.5,
        "day": np.datetime64("2020-01-01") + random.integers(3, size=3000),
    }
    g.set_features(ids, columns)
    g.add_nodes(range(50))  # With no values, so never chosen.
    g.remove_nodes(ids[:100])
    for where in [
        {"split": "train"},
        {"split": ["", "test", "other"]},
        {"label": 0},
        {"label": np.array([1, 2, 300])},
        {"label": 1.5},
        {"label": []},
        {"score": 0},
        {"score": np.float32(0.1)},
        {"known": False, "split": "test", "label": 2},
        {"day": np.datetime64("2020-01-02")},
    ]:
        fits = np.all([np.isin(columns[name], where[name]) for name in where], 0)
        expected = ids[100:][fits[100:]]
        assert g.nodes(where=where).tolist() == expected.tolist(), where
        assert g.nodes(where=where, start=5, size=9, step=2).tolist() == list(expected[5::2][:9])
    assert len(g.nodes(where={"day": date(2020, 1, 2)})) == len(expected)
    assert len(g.nodes(where={"day": datetime(2020, 1, 2, microsecond=1)})) == 0
    assert len(g.nodes(where={})) == 2950
    g.set_features([1], {"x": [[1.0, 2.0]]})
    for code, where in [
        ("unknown_feature", {"Split": "train"}),
        ("type_mismatch", {"label": "1"}),
        ("type_mismatch", {"split": 1}),
        ("type_mismatch", {"label": date(2020, 1, 1)}),
        ("type_mismatch", {"x": 1}),
        ("invalid_argument", {"label": None}),
        ("invalid_argument", "split"),
    ]:
        with refused(code):
            g.nodes(where=where)


def test_nodes_of_a_table_are_chosen_by_category(g):
    rows = {"id": [f"u{n}" for n in range(300)], "split": ["train", "train", "test"] * 100}
    g.load_tables({"users": rows}, keys={"users": "id"}, kinds={"users": {"split": "categorical"}})
    assert g.nodes(where={"split": "test"}).tolist() == sorted(rows["id"][2::3])
    assert len(g.nodes(where={"split": "other"})) == 0


def test_edge_features_by_id(g):
    g.add_edges([1, 2, 3, 4], [0, 0, 0, 0], features={"rating": np.float32([1, 2, 3, 4])})
    before = g.snapshot()
    g.set_edge_features([3, 1], {"rating": [40, 20], "note": ["d", "b"]})
    found = g.get_edge_features([1, 0, 3, 1], ["rating", "note"], fill={"note": "-"})
    assert digest(found["rating"]) == digest(np.float32([20, 1, 40, 20]))
    assert found["note"].tolist() == ["b", "-", "d", "b"]
    assert before.get_edge_features([1], "rating")["rating"].tolist() == [2]
    g.remove_edges([2], [0])
    g.add_edges([5], [0], features={"rating": [5]})
    for _ in range(2):
        assert g.edges(features=["rating"]).features["rating"].tolist() == [1, 3, 40, 5]
        g.compact()
    version = g.info()["version"]
    for e_id in ([5], [-1]):
        with pytest.raises(shoal.Error, match=str(e_id[0])):
            g.set_edge_features(e_id, {"rating": [1]})
        with pytest.raises(shoal.Error, match=str(e_id[0])):
            g.get_edge_features(e_id, "rating")
    with pytest.raises(shoal.Error, match="rating"):
        g.set_edge_features([0, 2], {"rating": [1]})
    with pytest.raises(shoal.Error, match="note"):
        g.get_edge_features([0], "note")
    assert g.info()["version"] == version


def load_misspelt(g):
    ratings = {"src": [1, 2], "dst": [7, 8], "strs": [4, 5]}
    g.load_edges(ratings, type="usr:rats:movie", undirected=True)
    g.set_features([1, 2], {"aeg": [30, 40]}, type="usr")


def mend(g):
    g.rename_type("usr", "user")
    g.rename_type(("user", "rats", "movie"), "rates")
    g.rename_feature("aeg", "age")
    g.rename_feature("strs", "stars", type=RATES)
    g.set_edge_features([1], {"stars": [3]}, type=RATES)
    g.add_edges([1], [8], features={"stars": [2]}, type=RATES)


def assert_mended(g):
    info = g.info()
    assert (set(info["node_types"]), set(info["edge_types"])) == (
        {"user", "movie"},
        {RATES, RATED_BY},
    )
    assert g.get_features([2], "age")["age"].tolist() == [40]
    for type, stars in {RATES: [4, 3, 2], RATED_BY: [4, 5, 2]}.items():
        assert g.edges(features="stars", type=type).features["stars"].tolist() == stars
    batch = g.sample([8], [-1], type="movie", features=["age"])
    assert sorted(batch.features["user"]["age"]) == [30, 40]


def test_renames(g):
    load_misspelt(g)
    before, loader = g.snapshot(), g.loader([7, 8], [-1], type="movie", batch_size=1)
    epoch = iter(loader)
    next(epoch)
    mend(g)
    assert_mended(g)
    assert before.get_features([1], "aeg", type="usr")["aeg"].tolist() == [30]
    assert next(epoch).n_id["usr"].tolist() == [2]
    assert next(iter(loader)).n_id["user"].tolist() == [1]
    g.set_features([1], {"height": [2]}, type="user")
    for code, rename in [
        ("invalid_argument", lambda: g.rename_type("user", "movie")),
        ("invalid_argument", lambda: g.rename_type("user", "a:b")),
        ("invalid_argument", lambda: g.rename_type("user", "")),
        ("invalid_argument", lambda: g.rename_feature("age", "height")),
        ("unknown_type", lambda: g.rename_type("usr", "person")),
        ("unknown_feature", lambda: g.rename_feature("aeg", "years")),
    ]:
        with refused(code):
            rename()
    g.set_features([1], {"aeg": ["free again"]}, type="user")
    assert_mended(g)
    g.add_edges([7], [1], type="movie:bores:user")
    with refused("invalid_argument", "reverses"):
        g.rename_type(RATED_BY, "seen_by")


def test_renames_and_edge_features_are_replayed_compacted_and_exported(tmp_path):
    with shoal.open(tmp_path / "g") as g:
        load_misspelt(g)
        with shoal.open(tmp_path / "g", readonly=True) as reader:
            reader.info()
            mend(g)
            reader.refresh()
            assert_mended(reader)
    for _ in range(2):
        with shoal.open(tmp_path / "g") as g:
            assert_mended(g)
            g.compact()
    with shoal.open(tmp_path / "g") as g, shoal.open() as copy:
        g.export(tmp_path / "export")
        copy.restore(tmp_path / "export")
        assert_mended(copy)


def test_a_server_that_was_down_learns_of_renames(start):
    cluster = start(3, 2)
    with shoal.open(cluster.address, shared_memory=False) as g:
        load_misspelt(g)
        cluster.kill(2)
        mend(g)
        cluster.start(2)
        cluster.ready().kill(1)
        assert_mended(g)


def test_a_directory_of_format_11_still_opens(tmp_path):
    """Its log has the writes of `mend`."""
    old = shutil.copytree(ROOT / "tests" / "fixtures" / "format-11", tmp_path / "old")
    for readonly in (True, False):
        with shoal.open(old, readonly=readonly) as g:
            assert_mended(g)

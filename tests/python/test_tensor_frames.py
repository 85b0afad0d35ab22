"""Tables through the PyG loaders, beside RelBench's graph and PyTorch Frame's own encoding."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from relbench.base import Database, Table
from relbench.modeling.graph import make_pkey_fkey_graph
from relbench.modeling.nn import HeteroEncoder
from torch_frame import stype
from torch_frame.data.stats import StatType

from shoal.pyg import LinkNeighborLoader, NeighborLoader, RecommendationLoader, TensorFrames
from support import refused
from tables import SHOP, day, seconds, shop

CLUSTER = 2, 1


def database():
    rng = np.random.default_rng(0)
    # No two categories are equally frequent, as the order of ties is open.
    users = pd.DataFrame(
        {
            "id": range(60),
            "age": np.where(rng.random(60) < 0.2, np.nan, rng.normal(size=60)),
            "visits": pd.array([None, *range(59)], "Int64"),
            "land": rng.permutation(["a"] * 10 + ["b"] * 30 + ["c"] * 15 + [None] * 5),
            "born": pd.to_datetime([None, *rng.integers(-(10**9), 2 * 10**9, 59) * 10**9]),
            "likes": [["x", "y", "x"], ["y"], [], None, ["z", "y", "x"], ["y"]] * 10,
            "face": list(rng.random((60, 3), np.float32)),
        }
    )
    at = pd.to_datetime(np.sort(rng.integers(16 * 10**8, 17 * 10**8, 200)) * 10**9)
    visits = pd.DataFrame(
        {"user": pd.array([None, *rng.integers(60, size=199)], "Int64"), "at": at}
    )
    follows = pd.DataFrame({"a": rng.integers(60, size=50), "b": rng.integers(60, size=50)})
    tables = {
        "users": Table(users, {}, "id"),
        "visits": Table(visits, {"user": "users"}, None, "at"),
        "follows": Table(follows, {"a": "users", "b": "users"}),
    }
    kinds = {
        "users": dict.fromkeys(["age", "visits"], stype.numerical)
        | {"land": stype.categorical, "born": stype.timestamp}
        | {"likes": stype.multicategorical, "face": stype.embedding},
        "visits": {"at": stype.timestamp},
        "follows": {},
    }
    return Database(tables), kinds


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return list(map(list, value))
    return pytest.approx(np.asarray(value).tolist())


def cells(frame, kind):
    values = frame.feat_dict[kind]
    if kind == stype.multicategorical:
        return [sorted(values[row, 0].tolist()) for row in range(len(frame))]
    return (values.values if kind == stype.embedding else values).nan_to_num(99).tolist()


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_frames_and_statistics_are_relbenchs(g, unit):
    db, kinds = database()
    g.declare_time_unit(unit)
    g.load_tables(db)
    expected, stats = make_pkey_fkey_graph(db, kinds)
    frames = pickle.loads(pickle.dumps(TensorFrames(g)))
    assert set(frames.data.edge_types) == set(expected.edge_types)
    for table, columns in stats.items():
        for name, own in columns.items():
            for stat, value in frames.col_stats[table][name].items():
                found = (
                    list(map(list, value))
                    if isinstance(value, tuple)
                    else np.asarray(value).tolist()
                )
                assert found == plain(own[stat]), (table, name, stat)
            assert frames.col_stats[table][name].keys() == own.keys()
    at = [pd.Timestamp(165 * 10**7, unit="s")] * 60
    [batch] = NeighborLoader(g, [-1, -1], ("users", range(60)), at, batch_size=60, frames=frames)
    assert batch["users"].seed_time.tolist() == [165 * 10**7] * 60
    assert torch.equal(batch["visits"].time, expected["visits"].time[batch["visits"].n_id])
    for table in expected.node_types:
        ours, theirs = batch[table].tf, expected[table].tf[batch[table].n_id]
        assert ours.col_names_dict == theirs.col_names_dict == frames.data[table].tf.col_names_dict
        for kind in theirs.stypes:
            assert cells(ours, kind) == cells(theirs, kind), (table, kind)
    columns = {table: frames.data[table].tf.col_names_dict for table in expected.node_types}
    encoded = HeteroEncoder(4, columns, frames.col_stats)(batch.tf_dict)
    assert all(rows.isfinite().all() and len(rows) for rows in encoded.values())


def test_frames_outlast_changes_to_the_tables(g):
    g.load_tables(shop(), **SHOP)
    g.set_features(["ann"], {"bio": np.ones((1, 2), np.float16)}, type="customer")
    frames = TensorFrames(g, before=day(14), embeddings={"customer": "bio"})
    assert frames.col_stats["line"]["count"][StatType.MEAN] == pytest.approx(4 / 3)
    g.load_tables({"customer": {"id": ["ed"], "country": ["SE"], "aaa": [1.5], "age": [7.0]}})
    [batch] = NeighborLoader(g, [1], ("customer", ["ann", "ed"]), batch_size=2, frames=frames)
    frame = batch["customer"].tf
    assert frame.feat_dict[stype.categorical].tolist() == [[1], [-1]]
    assert frame.feat_dict[stype.numerical].tolist() == [[31], [7]]
    assert frame.feat_dict[stype.embedding].values.tolist() == [[1, 1], [0, 0]]


def test_dates_outside_the_statistics_can_be_encoded(g):
    table = {"at": [day(1), day(9)], "gone": [None, day(9)], "born": [day(1), pd.Timestamp(0)]}
    g.load_tables({"t": table}, times={"t": "at"})
    frames = TensorFrames(g, before=day(2))
    [batch] = NeighborLoader(g, [], ("t", [0, 1]), batch_size=2, frames=frames)
    encoder = HeteroEncoder(4, {"t": batch["t"].tf.col_names_dict}, frames.col_stats)
    assert encoder(batch.tf_dict)["t"].isfinite().all()


@pytest.mark.parametrize("options", [{}, {"time_attr": "time"}, {"device": "cpu"}])
def test_a_batch_has_plain_tensors(g, options):
    g.load_tables(shop(), **SHOP)
    [batch] = NeighborLoader(g, [-1, -1], ("customer", ["bob"]), [day(14)], **options)
    assert batch["customer"].x_num.isnan().all() and batch["customer"].x_cat.tolist() == [[0]]
    assert batch["order"].time.tolist() == [seconds(day(14))]
    assert batch["line"].x_num.tolist() == [[2]]
    own = {"n_id", "batch", "num_nodes", "num_sampled_nodes"}
    assert set(batch["line"].keys()) - own == {"x_num", "time"}


def catalogue(g):
    tables = {"user": {"id": ["a", "b"]}, "item": {"id": range(100), "since": range(100)}}
    g.load_tables(tables, dict.fromkeys(tables, "id"), times={"item": "since"})


@pytest.mark.parametrize("share_same_time", [False, True])
def test_recommendation_draws_negatives_that_existed(g, share_same_time, tmp_path):
    catalogue(g)
    users, times = ["a", "b"] * 301, [3, 50] * 301
    bought = [[1, 2], [40]] * 301
    options = {"batch_size": 100, "share_same_time": share_same_time, "seed": 1}
    loader = RecommendationLoader(g, [1], ("user", users), ("item", bought), times, **options)
    steps, drawn = list(loader), {3: [set(), set()], 50: [set(), set()]}
    assert len(steps) == len(loader) == (6 if share_same_time else 7)
    for sources, *destinations in steps:
        at = sources["user"].seed_time.tolist()
        assert g.ids(sources["user"].n_id, type="user").tolist() == ["ab"[t > 3] for t in at]
        assert (len(set(at)) == 1) == share_same_time or len(at) < 100
        for number, batch in enumerate(destinations):
            assert batch["item"].seed_time.tolist() == at
            for time, item in zip(at, batch["item"].n_id.tolist(), strict=True):
                drawn[time][number].add(item)
    assert drawn[3] == [{1, 2}, {0, 1, 2, 3}]
    assert drawn[50][0] == {40} and len(drawn[50][1]) > 45 and max(drawn[50][1]) <= 50
    loader.save_timeline(tmp_path / "timeline.json")
    timeline = (tmp_path / "timeline.json").read_text()
    assert "Negatives" in timeline and timeline.count('"X", "name": "wait"') == 3 * len(steps)
    with refused("invalid_argument", "no row as early"):
        list(RecommendationLoader(g, [1], ("user", ["a"]), ("item", [[1]]), [-1]))


def test_links_to_predict_need_not_be_a_foreign_key(g):
    catalogue(g)
    links = ("user", "buys", "item"), (["a"] * 200, [1] * 200)
    options = {"edge_label_time": [9] * 200, "neg_sampling": "triplet", "batch_size": 200}
    [batch] = LinkNeighborLoader(g, [1], links, **options)
    items = batch["item"]
    assert set(items.n_id[items.dst_neg_index].tolist()) == set(range(10))

"""The figures of `shoal info`, against NumPy and pandas."""

import gzip
import json
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import shoal
from support import cli


def shown(graph, *flags):
    done = cli("info", graph, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def described(graph, *flags):
    return json.loads(shown(graph, "--json", *flags))


def load(graph, *flags):
    done = cli("load", graph, *flags)
    assert done.returncode == 0, done.stderr


def check_degrees(edge_type, direction, ends, nodes):
    degrees = list(Counter(np.asarray(ends).tolist()).values())
    degrees += [0] * (nodes - len(degrees))
    expected = {"min": min(degrees), "mean": pytest.approx(np.mean(degrees)), "max": max(degrees)}
    assert edge_type["degree"][direction] == expected
    bins = np.bincount([degree.bit_length() for degree in degrees])
    assert [row["nodes"] for row in edge_type[f"{direction}_degrees"]] == bins.tolist()


def bytes_under(directory):
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


@pytest.fixture(params=["directory", "cluster"])
def target(request, tmp_path, start):
    return start(3, 2).address if request.param == "cluster" else tmp_path / "g"


@pytest.mark.parametrize("spread", [1, 1_000_003], ids=["dense", "scattered"])
def test_the_figures_follow_every_change(target, spread):
    rng = np.random.default_rng(1)
    ids = np.arange(2000) * spread
    x = {}

    def set_x(count):
        chosen = rng.choice(g.nodes(), count, replace=False)
        rows = rng.choice([1, np.nan, np.inf], (count, 3), p=[0.8, 0.1, 0.1]).astype(np.float32)
        g.set_features(chosen, {"x": rows})
        x.update(zip(chosen.tolist(), rows, strict=True))

    def add_edges(count, first_time, last_time):
        src, dst = rng.choice(g.nodes(), (2, count))
        times, costs = rng.integers(first_time, last_time, count), rng.choice([1, np.nan], count)
        g.add_edges(src, dst, time=times, features={"cost": costs})

    def check():
        info, nodes, edges = described(target), g.nodes(), g.edges(features=["cost"])
        rows = np.array([x[id] for id in nodes.tolist() if id in x])
        feature = info["node_types"]["node"]["features"]["x"]
        assert (feature["count"], feature["missing"]) == (len(rows), len(nodes) - len(rows))
        assert feature["with_nan"] == np.isnan(rows).any(axis=1).sum()
        type = info["edge_types"]["node:to:node"]
        cost = type["features"]["cost"]
        assert (cost["missing"], cost["with_nan"]) == (0, np.isnan(edges.features["cost"]).sum())
        assert type["time_range"] == {"min": edges.time.min(), "max": edges.time.max()}
        check_degrees(type, "in", edges.dst, len(nodes))
        check_degrees(type, "out", edges.src, len(nodes))

    with shoal.open(target) as g:
        g.add_nodes(ids)
        set_x(1500)
        add_edges(9000, -500, 5000)
        check()
        g.compact()
        add_edges(200, -900, 9000)
        set_x(100)
        check()
        edges = g.edges()
        latest = np.argsort(edges.time)[-20:]
        g.remove_edges(edges.src[latest], edges.dst[latest])
        g.unset_features(ids[:50], ["x"])
        for id in ids[:50].tolist():
            x.pop(id, None)
        check()
        g.remove_nodes(ids[100:200])
        g.expire(0)
        set_x(300)
        check()
        g.compact()
        check()


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
def test_infinity_is_no_nan(tmp_path, dtype):
    with shoal.open(tmp_path) as g:
        g.declare_feature("x", dtype, (2,))
        g.add_nodes([9])
        g.set_features(range(4), {"x": [[np.inf, -np.inf], [0, np.nan], [-np.nan] * 2, [1, -1]]})
    assert f"x: {dtype}[2], no value for 1 node, NaN in 2 nodes\n" in shown(tmp_path)


def test_dates_show_as_dates(tmp_path):
    with shoal.open(tmp_path) as g:
        g.declare_time_unit("ms")
        dates = np.array(["1969-07-20T20:17:40.5", "2024-02-29"], "datetime64[ms]")
        g.add_edges([1, 2], [2, 3], time=dates)
        g.set_features([1, 2], {"born": dates})
    assert shown(tmp_path).count("from 1969-07-20T20:17:40.5 to 2024-02-29") == 2
    times = described(tmp_path)["edge_types"]["node:to:node"]["time_range"]
    assert [times["min"], times["max"]] == dates.astype(np.int64).tolist()


def test_empty_graphs_and_types(tmp_path):
    with shoal.open(tmp_path) as g:
        assert shown(tmp_path).startswith("Version 0: 0 nodes, 0 edges\nSize on disk")
        g.add_edges([1], [2], time=[3])
        g.clear("node")
    type = described(tmp_path)["edge_types"]["node:to:node"]
    assert type["degree"]["in"] == {"min": 0, "mean": 0, "max": 0} and "time_range" not in type


def test_tags_and_size_of_a_directory(tmp_path):
    with shoal.open(tmp_path) as g:
        g.add_edges([1], [2])
        g.tag("first")
        g.add_edges([2], [3])
    info = described(tmp_path)
    assert (info["tags"], info["disk_bytes"]) == ({"first": 1}, bytes_under(tmp_path))
    assert shown(tmp_path).endswith("Tags: first (version 1)\n")


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_a_size_that_lacks_a_server_says_so(start, fault):
    cluster = start(3, 2)
    with shoal.open(cluster.address) as g:
        g.add_edges(range(300), [0] * 300)
        g.tag("first")
    whole = described(cluster.address)
    sizes = [server["disk_bytes"] for server in whole["servers"]]
    assert sizes == [bytes_under(cluster.directory / str(rank)) for rank in range(3)]
    assert whole["disk_bytes"] == sum(sizes)
    getattr(cluster, fault)(2)
    info = described(cluster.address, "--timeout", 3)
    assert (info["tags"], info["edge_types"]) == ({"first": 1}, whole["edge_types"])
    assert info["disk_bytes"] is None and info["servers"][2]["disk_bytes"] is None
    assert "on 2 of 3 servers" in shown(cluster.address, "--timeout", 3)


def test_what_is_too_large_for_a_quick_look_is_said_to_be_left_out(tmp_path):
    nodes = 4_300_000  # The lists of one direction fit in 256 MiB, and then nothing else does.
    ids = np.arange(nodes)
    with shoal.open(tmp_path) as g:
        g.add_edges(ids, ids[::-1], time=ids)
        g.set_features(ids, {"large": np.full((nodes, 20), np.nan, np.float16)})
        g.set_features([0], {"small": [np.nan]})
    quick, full = described(tmp_path), described(tmp_path, "--full")
    for info, large, out in [(quick, None, None), (full, nodes, 1)]:
        features, edges = info["node_types"]["node"]["features"], info["edge_types"]["node:to:node"]
        assert (features["small"]["with_nan"], features["large"]["with_nan"]) == (1, large)
        assert edges["degree"]["out"] == {"min": out, "mean": 1, "max": out}
        assert edges["time_range"] == {"min": 0, "max": nodes - 1}
    assert "NaN not counted" in shown(tmp_path) and "Pass --full" in shown(tmp_path)
    assert "min and max not counted" not in shown(tmp_path, "--degrees")


def test_cora(data, tmp_path):
    cora = data / "cora"
    files = "--edges", cora / "edges.csv", "--nodes", cora / "nodes.csv"
    load(tmp_path, *files, "--feature", f"x={cora}/x.npy.gz")
    info, edges = described(tmp_path), pd.read_csv(cora / "edges.csv")
    check_degrees(info["edge_types"]["node:to:node"], "out", edges.iloc[:, 0], 2708)
    check_degrees(info["edge_types"]["node:to:node"], "in", edges.iloc[:, 1], 2708)
    with gzip.open(cora / "x.npy.gz") as saved:
        assert info["node_types"]["node"]["features"]["x"]["shape"] == [np.load(saved).shape[1]]


def test_movielens(data, target):
    path = data / "movielens-small/ratings.csv.gz"
    load(target, "--edges", path, "--type", "user:rates:movie")
    rates, frame = described(target)["edge_types"]["user:rates:movie"], pd.read_csv(path)
    check_degrees(rates, "out", frame["userId"], frame["userId"].nunique())
    check_degrees(rates, "in", frame["movieId"], frame["movieId"].nunique())
    assert rates["time_range"] == frame["timestamp"].agg(["min", "max"]).to_dict()
    first = pd.Timestamp(frame["timestamp"].min(), unit="s").isoformat()
    assert f"(as seconds since 1970: {first} to" in shown(target)


def test_air_routes(data, tmp_path):
    nodes, edges = (data / f"air-routes/air-routes-latest-{x}.csv" for x in ("nodes", "edges"))
    load(tmp_path, "--nodes", nodes)
    load(tmp_path, "--edges", edges)
    type = described(tmp_path)["edge_types"]["airport:route:airport"]
    airports = (pd.read_csv(nodes)["~label"] == "airport").sum()
    routes = pd.read_csv(edges).query("`~label` == 'route'")
    check_degrees(type, "out", routes["~from"], airports)
    check_degrees(type, "in", routes["~to"], airports)


def test_chinook(data, tmp_path):
    source = data / "chinook/Chinook_Sqlite.sqlite"
    load(tmp_path, "--tables", source)
    info = described(tmp_path)
    with closing(sqlite3.connect(f"file:{source}?immutable=1", uri=True)) as database:
        frames = {
            name: pd.read_sql(f"select * from {name}", database) for name in info["node_types"]
        }
    dates = 0
    for name, frame in frames.items():
        features = info["node_types"][name]["features"]
        for column in features.keys() & set(frame):
            feature = features[column]
            assert feature["missing"] + feature.get("with_nan", 0) == frame[column].isna().sum()
            if feature.get("is_date"):
                found = [pd.Timestamp(feature["time_range"][f"{x}_date"]) for x in ("min", "max")]
                assert found == pd.to_datetime(frame[column]).agg(["min", "max"]).tolist()
                dates += 1
    assert dates >= 2
    lines = info["edge_types"]["InvoiceLine:f2p_TrackId:Track"]
    check_degrees(lines, "in", frames["InvoiceLine"]["TrackId"], len(frames["Track"]))

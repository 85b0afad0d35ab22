"""Every public set, loaded by the command line as its publisher saved it."""

import csv
import gzip
import json

import numpy as np
import pandas as pd
import pytest

import shoal
from support import cli


@pytest.fixture(params=["embedded", "cluster"])
def graph(request, tmp_path):
    if request.param == "embedded":
        return tmp_path / "graph"
    return request.getfixturevalue("start")(2).address


def load(graph, *flags):
    done = cli("load", graph, *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(cli("info", graph, "--json").stdout)


def counts(info, kind):
    return {name: type[kind + "s"] for name, type in info[kind + "_types"].items()}


def test_each_format_gives_its_documented_counts(data, tmp_path):
    with (data / "formats" / "expected.tsv").open() as listing:
        published = list(csv.DictReader(listing, delimiter="\t"))
    assert published
    for i, row in enumerate(published):
        sides = row["nodes"].split("x")
        flags = ["--nodes" if row["edges"] == "0" else "--edges", data / "formats" / row["file"]]
        info = load(tmp_path / str(i), *flags, *(["--type", "a:to:b"] if sides[1:] else []))
        assert (info["nodes"], info["edges"]) == (sum(map(int, sides)), int(row["edges"])), row
        assert info["weight_sum"] == pytest.approx(float(row["weight_sum"]), 1e-6, abs=1e-5), row


def test_ogb(data, graph):
    info = load(graph, "--edges", data / "formats/ogb/ogbl_ddi")
    assert (info["nodes"], info["edges"]) == (4267, 1_067_911)


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "splits"),
    [("cora", 2708, 10_556, [140, 500, 1000]), ("pubmed", 19_717, 88_648, [60, 500, 1000])],
)
def test_citations(data, tmp_path, name, nodes, edges, splits):
    load(tmp_path, "--edges", data / name / "edges.csv")
    info = load(tmp_path, "--nodes", data / name / "nodes.csv")
    assert (info["nodes"], info["edges"]) == (nodes, edges)
    with shoal.open(tmp_path) as g:
        split = g.get_features(g.nodes(), "split")["split"].tolist()
    assert [split.count(part) for part in ("train", "val", "test")] == splits


def test_both_forms_of_coras_features(data, tmp_path):
    load(tmp_path, "--feature", f"a={data}/cora/x.npy.gz", "--feature", f"b={data}/cora/x.mtx")
    with shoal.open(tmp_path) as g, gzip.open(data / "cora/x.npy.gz") as saved:
        found, expected = g.get_features(range(2708), ["a", "b"]), np.load(saved)
    assert expected.sum() == 49_216
    assert np.array_equal(found["a"], expected) and np.array_equal(found["b"], expected)


def test_movielens(data, graph):
    folder = data / "movielens-small"
    rated = ["--type", "user:rates:movie", "--weight", "rating"]
    info = load(graph, "--edges", folder / "ratings.csv.gz", *rated)
    assert counts(info, "node") == {"user": 610, "movie": 9724}
    assert (info["edges"], info["weight_sum"]) == (100_836, 353_083)
    load(graph, "--edges", folder / "tags.csv", "--type", "user:tags:movie")
    info = load(graph, "--nodes", folder / "movies.csv", "--type", "movie")
    assert counts(info, "node") == {"user": 610, "movie": 9742}
    assert counts(info, "edge") == {"user:rates:movie": 100_836, "user:tags:movie": 3683}
    movies = pd.read_csv(folder / "movies.csv")
    with shoal.open(graph) as g:
        times = g.edges(type="user:rates:movie").time
        titles = g.get_features(movies["movieId"], "title")["title"]
    assert (times.min(), times.max()) == (828_124_615, 1_537_799_250)
    assert titles.tolist() == movies["title"].str.strip().tolist()


def test_wn18rr(data, graph):
    seen = []
    for name in ("train.txt.gz", "valid.txt", "test.txt"):
        info = load(graph, "--edges", data / "wn18rr" / name, "--relation", 2)
        seen.append((info["nodes"], info["edges"]))
    assert (seen[0], seen[2]) == ((40_714, 86_835), (41_105, 86_835 + 3034 + 3134))
    with shoal.open(graph) as g:
        listed = [g.edges(type=name) for name in info["edge_types"]]
    assert (len(listed), sum((edges.src == edges.dst).sum() for edges in listed)) == (11, 9)


def test_air_routes(data, graph):
    load(graph, "--nodes", data / "air-routes/air-routes-latest-nodes.csv")
    info = load(graph, "--edges", data / "air-routes/air-routes-latest-edges.csv")
    assert counts(info, "node") == {"airport": 3504, "country": 237, "continent": 7, "version": 1}
    assert counts(info, "edge") == {
        "airport:route:airport": 50_637,
        "country:contains:airport": 3504,
        "continent:contains:airport": 3504,
    }
    with shoal.open(graph) as g:
        routes = g.edges(type="airport:route:airport", features=["dist"])
        assert routes.features["dist"].sum() == 61_418_542
        assert g.get_features([418], "city", type="airport")["city"].tolist() == ["Querétaro"]


def test_the_matrices_of_systemds(data, tmp_path):
    names = ["m.binary", "m.csv", "m.mm", "m.txt"]
    for name in names:
        load(tmp_path / name, "--feature", f"x={data}/systemds/jmlc-2018/{name}")
        with shoal.open(tmp_path / name) as g:
            rows = g.get_features(range(4), "x")["x"].tolist()
        assert rows == [[1, 2, 3], [0, 0, 0], [7, 8, 9], [0, 0, 0]], name
    load(tmp_path / "dates", "--feature", f"x={data}/systemds/dates_min.bin")
    with shoal.open(tmp_path / "dates") as g:
        assert g.get_features(range(2557), "x")["x"].sum() == 51_018_939_237

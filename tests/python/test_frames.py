"""Loads from pandas, Arrow, Parquet and SciPy."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

from support import edges_of, refused

CLUSTER = (2, 1)


@pytest.fixture(params=["pandas", "arrow", "parquet", "parts"])
def saved(request, tmp_path):
    """Turns an Arrow table into each kind of source."""

    def save(table):
        if request.param == "pandas":
            return table.to_pandas(types_mapper={pa.int32(): pd.Int32Dtype()}.get)
        if request.param == "arrow":
            return pa.concat_tables([table[:1], table[1:]])
        if request.param == "parquet":
            pq.write_table(table, tmp_path / "table", row_group_size=30_000)
            return tmp_path / "table"
        (tmp_path / "parts").mkdir(exist_ok=True)
        (tmp_path / "parts/_SUCCESS").touch()
        for name, part in {1: table[:0], 2: table[:1], 10: table[1:]}.items():
            pq.write_table(part, tmp_path / f"parts/part-{name}.parquet")
        return tmp_path / "parts"

    return save


def test_many_batches_keep_every_edge_and_value(g, saved):
    rng = np.random.default_rng(0)
    count = 150_000
    columns = {
        "Target": rng.integers(-(2**62), 2**62, 500)[rng.integers(500, size=count)],
        "Source": rng.integers(1000, size=count, dtype=np.int16),
        "weight": rng.random(count, np.float32),
        "time": rng.integers(2**31, size=count).astype("M8[s]").astype("M8[ms]"),
        "stars": rng.integers(5, size=count, dtype=np.uint8),
    }
    g.load_edges(saved(pa.table(columns)))
    edges = g.edges(features="stars")
    found = [
        edges.dst,
        edges.src,
        edges.weight,
        edges.time.astype("M8[s]"),
        edges.features["stars"],
    ]
    for name, values in zip(columns, found, strict=True):
        assert np.array_equal(values, columns[name]), name
    assert edges.features["stars"].dtype == np.uint8


def test_mixed_columns_with_gaps(g, saved):
    columns = {
        "id": ["007", "7", "東 京"],
        "age": pa.array([None, 31, 40], pa.int32()),
        "x": pa.array([None, [1, 2], [3, 4]], pa.list_(pa.float32())),
        "city": pa.array([None, "Oslo", "Oslo"]).dictionary_encode(),
        "member": [True, None, False],
        "nothing": [None] * 3,
    }
    g.load_nodes(saved(pa.table(columns)))
    described = g.info()["node_types"]["node"]["features"]
    assert {name: (f["dtype"], f["shape"], f["count"]) for name, f in described.items()} == {
        "age": ("int32", [], 2),
        "x": ("float32", [2], 2),
        "city": ("string", [], 2),
        "member": ("bool", [], 2),
    }
    found = g.get_features(["7", "東 京"], ["age", "x", "city"])
    assert [v.tolist() for v in found.values()] == [[31, 40], [[1, 2], [3, 4]], ["Oslo"] * 2]


def test_relations_dates_and_unsigned_ids(g, saved):
    columns = {
        "head": pa.array([2**64 - 1, 1], pa.uint64()),
        "relation": ["a", "b"],
        "tail": pa.array([1, 2], pa.uint64()),
        "date": [datetime.date(1970, 1, 2)] * 2,
    }
    g.load_edges(saved(pa.table(columns)))
    assert edges_of(g, "node:a:node") == [(2**64 - 1, 1, 1)]
    assert g.edges(type="node:b:node").time.tolist() == [86400]


@pytest.mark.parametrize(
    ("columns", "code", "mentions"),
    [
        ({"src": [1.0, 2.0], "dst": [1, 2]}, "type_mismatch", ["float64", "ids"]),
        ({"src": ["a", None], "dst": ["a", "b"]}, "bad_id", ["row 1", "column 1"]),
        ({"src": [1, 1], "dst": [1, 2], "weight": [1, None]}, "bad_number", ["row 1"]),
        ({"src": [1, 1], "dst": [1, 2], "x": [[1], [1, 2]]}, None, ["x"]),
    ],
)
def test_refusals_change_nothing(g, saved, columns, code, mentions):
    with pytest.raises(Exception, match=mentions[0]) as raised:
        g.load_edges(saved(pa.table(columns)))
    assert raised.value.code in ([code] if code else ["type_mismatch", "bad_number"])
    assert all(text in str(raised.value) for text in mentions)
    assert g.info()["version"] == 0


def test_a_cut_parquet_file(g, tmp_path):
    pq.write_table(pa.table({"src": [1], "dst": [2]}), tmp_path / "e.parquet")
    (tmp_path / "e.parquet").write_bytes((tmp_path / "e.parquet").read_bytes()[:-20])
    with refused("bad_format", "e.parquet", "cut short"):
        g.load_edges(tmp_path / "e.parquet")
    with refused("bad_format", "load_nodes"):
        g.load_feature("x", tmp_path / "e.parquet")


def test_frames_with_an_index_or_no_names(g):
    g.load_edges(pd.DataFrame(np.array([[1, 2, 5], [2, 3, 6]])))
    assert edges_of(g) == [(1, 2, 5), (2, 3, 6)]
    g.load_nodes(pd.DataFrame({"age": [30, 40]}, index=pd.Index([3, 1], name="person")))
    assert g.get_features([1, 3], "age")["age"].tolist() == [40, 30]
    g.load_nodes({"id": [2], "age": np.int8([50])})
    assert g.get_features([2], "age")["age"].tolist() == [50]
    assert "--id" in g.load_nodes(pd.DataFrame({"a": [1, 1], "b": [1, 2]})).warnings[0]


@pytest.mark.parametrize("index", [[7, 3], pd.RangeIndex(7, 0, -4), ["ann", "bob"]])
def test_an_index_may_hold_the_ids(g, saved, index):
    frame = pd.DataFrame({"age": [30, 40]}, index=index)
    with refused("ambiguous_input", "--id 1"):
        g.load_nodes(saved(pa.Table.from_pandas(frame, preserve_index=True)))
    g.load_nodes(saved(pa.Table.from_pandas(frame.rename_axis("user"), preserve_index=True)))
    assert g.get_features(list(index), "age")["age"].tolist() == [30, 40]


def test_columns_chooses_and_an_index_is_rebuilt(g, tmp_path):
    frame = pd.DataFrame({"age": [30, 40], "tags": [["a"], ["b"]]}, pd.RangeIndex(1, 3, name="id"))
    frame.to_parquet(tmp_path / "n")
    with refused("type_mismatch", "tags", "columns="):
        g.load_nodes(tmp_path / "n")
    g.load_nodes(tmp_path / "n", columns=["age"])
    assert g.get_features([1, 2], "age")["age"].tolist() == [30, 40]


def test_times_with_a_zone_and_decimals(g):
    moment = pd.Timestamp("1970-01-01 01:00:01.5", tz="Europe/Oslo")
    g.load_edges(pd.DataFrame({"src": [1], "dst": [2], "time": [moment]}), time_scale=10)
    row = {"src": decimal.Decimal(3), "dst": 4, "weight": decimal.Decimal("0.5"), "time": moment}
    g.load_edges(pa.Table.from_pylist([row]), time_scale=10)
    assert (edges_of(g), g.edges().time.tolist()) == ([(1, 2, 1), (3, 4, 0.5)], [15, 15])


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil"])
def test_sparse_matrices(g, form):
    matrix = scipy.sparse.random(30, 50, 0.1, form, np.float32, 0)
    g.load_edges(matrix, type="movie:of:user", reverse=True)
    g.load_feature("x", matrix, type="user")
    rows, columns = matrix.nonzero()
    expected = zip(columns.tolist(), rows.tolist(), matrix.toarray()[rows, columns], strict=True)
    assert sorted(edges_of(g)) == sorted(expected)
    assert (len(g.nodes(type="user")), len(g.nodes(type="movie"))) == (30, 50)
    assert np.array_equal(g.get_features(range(30), "x")["x"], matrix.toarray())
    with refused("unsupported", "complex"):
        g.load_edges(matrix * 1j)
    with refused("limit_exceeded", "declares"):
        g.load_edges(scipy.sparse.coo_array((2**40, 2**40)))

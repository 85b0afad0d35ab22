"""Arrow's types and layouts, which the loader reads from memory with no Arrow library."""

import datetime
import gc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shoal
from support import edges_of, python, refused

ROWS = 40
WORDS = ["", "a", "twelve bytes", "thirteen byte", "東京" * 9]
INTEGERS = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32()]


def pairs(i):
    return [i, -i]


TYPES = [
    (pa.bool_(), lambda i: i % 3 == 0),
    *((t, lambda i, t=t: 2 ** (t.bit_width - ("u" not in str(t))) - 1 - i) for t in INTEGERS),
    (pa.int8(), lambda i: -i),
    (pa.uint64(), lambda i: 2**63 - 1 - i),
    (pa.float16(), lambda i: np.float16(i / 4)),
    (pa.float32(), lambda i: i / 4),
    (pa.float64(), lambda i: i / 7),
    *((t, lambda i: WORDS[i % 5]) for t in (pa.string(), pa.large_string(), pa.string_view())),
    *((pa.dictionary(t, pa.string()), lambda i: WORDS[i % 5]) for t in INTEGERS),
    (pa.dictionary(pa.int8(), pa.int64()), lambda i: i % 4),
    (pa.decimal32(9, 2), lambda i: Decimal(i - 20) / 100),
    (pa.decimal64(18, 0), lambda i: Decimal(-(2**55) - i)),
    (pa.decimal128(38, 30), lambda i: Decimal(i - 20) / 10),
    (pa.decimal128(5, -2), lambda i: Decimal(100 * i)),
    (pa.decimal256(60, 3), lambda i: Decimal(i - 20) / 1000),
    *((t(pa.int32()), pairs) for t in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)),
    (pa.list_(pa.float32(), 2), pairs),
    (pa.list_(pa.bool_(), 3), lambda i: [i % 2 == 0, i % 3 == 0, True]),
    (pa.list_(pa.list_(pa.int16(), 2)), lambda i: [pairs(i), pairs(i + 1), pairs(i + 2)]),
    (pa.list_(pa.list_(pa.int16()), 1), lambda i: [pairs(i)]),
]


@pytest.fixture
def g():
    with shoal.open() as graph:
        yield graph


def table_of(values):
    return pa.table({"id": np.arange(len(values)), "v": values})


def assert_holds(g, table):
    ids, values = table["id"].to_pylist(), table["v"].to_pylist()
    expected = {i: v for i, v in zip(ids, values, strict=True) if v is not None}
    assert g.nodes().tolist() == ids
    assert g.info()["node_types"]["node"]["features"]["v"]["count"] == len(expected)
    found = g.get_features(list(expected), "v")["v"].tolist()
    is_rounded = pa.types.is_decimal(table["v"].type) and table["v"].type.scale > 0
    assert found == [float(v) if is_rounded else v for v in expected.values()]


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize(("type", "value"), TYPES, ids=[str(type) for type, _ in TYPES])
def test_each_type_in_slices_that_start_inside_a_byte(g, type, value, has_gaps):
    gaps = {3, 4, 5, 11, 16, 39} if has_gaps else ()
    whole = table_of(pa.array([None if i in gaps else value(i) for i in range(ROWS)], type))
    table = pa.concat_tables([whole[3:5], whole[5:5], whole[5:19], whole[21:]])
    g.load_nodes(table)
    assert_holds(g, table)


def test_the_offsets_and_nulls_of_each_level_add_up(g):
    items = pa.array(range(20))[2:]
    lists = pa.FixedSizeListArray.from_arrays(items, 2)[1:]
    rows = pa.StructArray.from_arrays([pa.array(range(9))[1:], lists], ["id", "v"])[2:5]
    g.load_nodes(pa.chunked_array([rows]))
    assert_holds(g, pa.Table.from_struct_array(rows))
    words = pa.DictionaryArray.from_arrays([1, 0, None, 2], pa.array(["x", "a", None, "b"])[1:])
    with shoal.open() as other:
        other.load_nodes(table_of(words))
        assert_holds(other, table_of(words))


def test_a_buffer_that_is_not_aligned(g):
    memory = pa.py_buffer(b"\0" + np.arange(5, 9).tobytes())[1:]
    table = table_of(pa.Array.from_buffers(pa.int64(), 4, [None, memory]))
    g.load_nodes(table)
    assert g.get_features(range(4), "v")["v"].tolist() == [5, 6, 7, 8]


def test_a_long_array_is_read_in_batches(g):
    count = 150_000
    words = pa.array([None if i % 7 == 0 else str(i) for i in range(count)])
    g.load_nodes(pl.from_arrow(table_of(words)))
    assert_holds(g, table_of(words))


NEW_YEAR = datetime.datetime(2024, 1, 1)
OSLO = datetime.timezone(datetime.timedelta(hours=1))
DATES = {
    **{str(t): pa.array([NEW_YEAR], t) for t in (pa.date32(), pa.date64())},
    **{unit: pa.array([NEW_YEAR], pa.timestamp(unit)) for unit in ("s", "ms", "us", "ns")},
    "zone": pa.array([NEW_YEAR], pa.timestamp("s", "UTC")).cast(pa.timestamp("s", "Asia/Tokyo")),
    "polars": pl.Series([NEW_YEAR.date()]),
    "objects": pd.Series([NEW_YEAR.date()], dtype=object),
    "zoned objects": pd.Series([NEW_YEAR.replace(hour=1, tzinfo=OSLO)], dtype=object),
    "backed by Arrow": pd.Series([NEW_YEAR], dtype="timestamp[ms][pyarrow]"),
    "list": [NEW_YEAR],
    "days": np.array([NEW_YEAR], "M8[D]"),
}


@pytest.mark.parametrize("form", DATES)
def test_dates_of_each_kind(g, form):
    loaded = g.load_edges({"src": [1], "dst": [2], "time": DATES[form], "seen": DATES[form]})
    edges = g.edges(features="seen")
    assert edges.time.tolist() == edges.features["seen"].tolist() == [1_704_067_200]
    assert "feature, date" in loaded.summary


def test_date_objects_far_from_1970_and_with_gaps(g):
    born = pd.Series([datetime.date(1, 1, 1), None, datetime.date(9999, 12, 31)])
    g.load_nodes(pd.DataFrame({"id": [1, 2, 3], "born": born}))
    expected = np.array(["0001-01-01", "1970-01-01", "9999-12-31"], "M8[s]").astype(int)
    assert g.get_features([1, 2, 3], "born", fill=0)["born"].tolist() == expected.tolist()


def test_dates_that_start_far_down_a_frame(g):
    def frame(filler):
        seen = pd.Series([filler] * 2**16 + [NEW_YEAR], dtype=object)
        return pd.DataFrame({"id": seen.index, "seen": seen})

    with refused("type_mismatch", "row 65536", "dates among other values"):
        g.load_nodes(frame(1))
    g.load_nodes(frame(None))
    assert g.get_features([2**16], "seen")["seen"].tolist() == [1_704_067_200]


BAD_TEXT = pa.array([b"a", b"\xff"]).view(pa.string())


@pytest.mark.parametrize(
    ("values", "code", "mention"),
    [
        (pa.array([1, 2], pa.duration("s")), "type_mismatch", "durations"),
        (pa.array([1, 2], pa.time32("s")), "type_mismatch", "times of day"),
        (pa.array([b"a", b"b"]), "type_mismatch", "bytes"),
        (pa.array([{"a": 1}] * 2), "type_mismatch", "structs"),
        (pa.RunEndEncodedArray.from_arrays([2], [7]), "type_mismatch", "run-end"),
        (pa.array(pd.period_range("2024", periods=2).array), "type_mismatch", "pandas.period"),
        (pa.array([["a"], ["b"]]), "type_mismatch", "lists of strings"),
        (pa.array([[NEW_YEAR]] * 2), "type_mismatch", "lists of dates"),
        (pa.array([[1], [1, 2]]), "type_mismatch", "row 1"),
        (pa.array([[1, 2], [1, None]]), "type_mismatch", "row 1"),
        (pa.array([[[1], [2]], [[1], None]]), "type_mismatch", "gaps"),
        (pa.chunked_array([[[[1, 2]]], [[[1], [2]]]]), "type_mismatch", "one shape"),
        (pa.array([[1], [2**63]], pa.list_(pa.uint64())), "bad_number", "row 1"),
        (pa.array([1, 2**63], pa.decimal128(38, 0)), "bad_number", "row 1"),
        (pa.array([2**53, 2**53 + 1], pa.decimal128(38, 9)), "bad_number", "row 1"),
        (pa.array([1, Decimal(2**128 + 1)], pa.decimal256(60, 0)), "bad_number", "row 1"),
        (BAD_TEXT, "bad_format", "row 1"),
        (pa.DictionaryArray.from_arrays([0, 1], ["a"], safe=False), "bad_format", "row 1"),
    ],
)
def test_what_no_feature_holds_is_named(g, values, code, mention):
    with refused(code, '"v"', mention, "columns="):
        g.load_nodes(table_of(values))
    g.load_nodes(table_of(values), columns=["id"])
    assert g.nodes().tolist() == [0, 1]


@pytest.mark.parametrize("dtype", ["m8[s]", object])
def test_durations_of_pandas_are_not_dates(g, dtype):
    waits = pd.Series([datetime.timedelta(1)], dtype=dtype)
    with refused("type_mismatch", "'time'"):
        g.load_edges(pd.DataFrame({"src": [1], "dst": [2], "time": waits}))


def test_unsigned_rows_do_not_wrap(g):
    with refused("type_mismatch", str(2**63)):
        g.load_feature("x", np.array([[2**63]], np.uint64))


def test_an_error_counts_rows_across_a_files_batches(g, tmp_path):
    pq.write_table(table_of(pa.array([[1]] * 100_000 + [[None]])), tmp_path / "n.parquet")
    with refused("type_mismatch", "n.parquet, row 100000"):
        g.load_nodes(tmp_path / "n.parquet")


def test_columns_that_are_cut_in_different_places(g):
    src = pl.concat([pl.Series([1]), pl.Series([2, 3], dtype=pl.Int64)], rechunk=False)
    dst = pl.Series([4, 5, 6], dtype=pl.Int128)
    g.load_edges({"src": src, "dst": dst, "weight": pa.chunked_array([[7, 8], [9]])})
    assert edges_of(g) == [(1, 4, 7), (2, 5, 8), (3, 6, 9)]
    for column in (src, pd.Series([1, 2], [3, 4])):
        with refused("invalid_argument", "dict of columns"):
            g.load_nodes(column)


def test_a_dict_may_hold_pandas_arrays_and_frames(g):
    frame = pd.DataFrame({"id": ["a", "b"], "u": [1, 2], "v": [3, 4]})
    g.load_nodes({"id": frame["id"].array, "x": frame[["u", "v"]]})
    assert g.get_features(["b"], "x")["x"].tolist() == [[2, 4]]


def test_a_stream_that_fails_or_is_left_gives_its_memory_back(g):
    def batches():
        yield pa.record_batch({"id": list(range(1000))})
        raise OSError("The connection broke")

    gc.collect()
    before = pa.total_allocated_bytes()
    with refused("bad_format", "row 1000", "The connection broke"):
        g.load_nodes(pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches()))
    assert g.info()["version"] == 0
    g.load_nodes(pa.table({"id": list(range(1000))}))
    gc.collect()
    assert pa.total_allocated_bytes() <= before


def test_frames_and_arrays_need_no_pyarrow():
    script = """
        sys.modules["pyarrow"] = None
        import pandas, polars, scipy.sparse
        columns = {"src": ["a", "b"], "dst": ["b", "c"], "weight": np.array([1.5, 2])}
        g = shoal.open()
        frame = polars.DataFrame(columns)
        for source in (columns, pandas.DataFrame(columns), frame, frame.lazy(), frame.to_dict()):
            g.load_edges(source)
        g.load_edges(scipy.sparse.eye(2), type="row:to:row")
        print(g.edges(type="node:to:node").weight.sum(), len(g.edges(type="row:to:row").src))
    """
    with python(script) as process:
        assert process.communicate()[0] == "17.5 2\n"

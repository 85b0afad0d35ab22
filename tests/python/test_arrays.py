import pickle

import numpy as np
import pandas as pd
import pytest

import shoal
from support import edges_of, refused

DTYPES = ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "bool"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (1,), (5,), (2, 3)])
def test_features_keep_dtype_shape_and_values(tmp_path, dtype, shape):
    rng = np.random.default_rng(0)
    ids, values = (
        rng.permutation(600)[:400],
        (rng.integers(5, size=(400, *shape)) * 20.5).astype(dtype),
    )
    with shoal.open(tmp_path) as graph:
        graph.set_features(ids, {"f": np.asfortranarray(values)})
    with shoal.open(tmp_path, readonly=True) as graph:
        np.testing.assert_array_equal(graph.get_features(ids, "f")["f"], values, strict=True)
        assert (graph.get_features([-1], "f", fill=1)["f"] == np.ones((1, *shape))).all()


def test_strings_as_ids_and_features(g):
    ids, texts = ["007", "7", "a b", "日本", "nul\0"], ["", "x", "two\nlines", "é" * 300, "\0"]
    g.set_features(pd.Series(ids), {"text": np.array(texts, object)})
    assert sorted(g.nodes()) == sorted(ids)
    assert g.get_features(ids, ["text"])["text"].tolist() == texts
    assert g.get_features(["new"], ["text"], fill="?")["text"].tolist() == ["?"]
    with refused("unknown_node", '"new"'):
        g.get_features(["new"], ["text"])
    with refused("type_mismatch", "strings"):
        g.add_nodes([7])


def test_later_values_replace_earlier_ones_and_leave_the_rest(g):
    g.set_features([1, 2, 1], {"a": np.float32([1, 2, 3]), "b": ["x", "y", "z"]})
    assert g.set_features([2, 300], {"a": [4, 0.1]}) == 2
    assert g.get_features([1, 2, 300], "a")["a"].tolist() == np.float32([3, 4, 0.1]).tolist()
    assert g.get_features([1, 2], "b")["b"].tolist() == ["z", "y"]
    with refused("unset_feature", "Node 300", '"b"'):
        g.get_features([300], "b")
    assert g.info()["node_types"]["node"]["features"]["b"]["count"] == 2


def test_ids_come_from_anything_array_like(g):
    g.add_edges([1, 2**64 - 1], np.int8([2, 3]))
    g.add_edges(range(2), pd.Index([5, 6]), weight=pd.Series([2, 3]))
    g.add_edges(np.arange(8, dtype=">i4")[::4], (2**63, 1))
    expected = [(1, 2, 1), (2**64 - 1, 3, 1), (0, 5, 2), (1, 6, 3), (0, 2**63, 1), (4, 1, 1)]
    assert edges_of(g) == expected
    assert g.nodes().dtype == np.uint64


def test_edge_features_follow_edge_ids_across_writes(g):
    for first in range(0, 900, 300):
        ids = np.arange(first, first + 300)
        g.add_edges(ids, ids % 7, features={"f": ids * 2, "name": ids.astype(str)})
    batch = g.sample(range(7), [-1], edge_ids=True, edge_features=["f", "name"])
    assert sorted(batch.e_id) == list(range(900))
    assert np.array_equal(batch.edge_features["f"], 2 * batch.e_id)
    assert batch.edge_features["name"].tolist() == list(map(str, batch.e_id))


def test_listing_pages_through_every_node(g):
    g.add_nodes(np.random.default_rng(0).integers(10**6, size=900))
    everything = g.nodes()
    assert len(set(everything)) == len(everything) == g.info()["nodes"]
    for start, size, step in [(0, 5, 1), (3, 1000, 7), (899, 9, 2), (2000, 1, 1), (1, 0, 1)]:
        page = g.nodes(start=start, size=size, step=step)
        assert np.array_equal(page, everything[start::step][:size])


BAD_WRITES = [
    ("type_mismatch", "300", lambda g: g.set_features([0], {"small": [300]})),
    ("type_mismatch", "0.5", lambda g: g.set_features([0], {"small": [0.5]})),
    ("type_mismatch", "int8[2]", lambda g: g.set_features([0], {"small": [[1, 2]]})),
    ("type_mismatch", "strings", lambda g: g.set_features([0], {"small": ["1"]})),
    ("type_mismatch", "position 1", lambda g: g.set_features([0, 1], {"new": ["a", None]})),
    ("type_mismatch", "array", lambda g: g.set_features([0, 1], {"new": [[1], [1, 2]]})),
    (
        "bad_number",
        "missing",
        lambda g: g.set_features([0], {"n": pd.Series([None], dtype="Int64")}),
    ),
    ("bad_number", "missing", lambda g: g.set_features([0], {"n": np.ma.array([1], mask=True)})),
    ("unsupported", "uint32", lambda g: g.set_features([0], {"new": np.uint32([1])})),
    ("invalid_argument", "2 rows", lambda g: g.set_features([0], {"ok": [1], "new": [1, 2]})),
    ("invalid_argument", "\\x1b", lambda g: g.set_features([0], {"\x1b[2J": [1]})),
    ("type_mismatch", str(2**63), lambda g: g.add_nodes([2**63])),
    ("type_mismatch", "64-bit", lambda g: g.add_nodes([-1, 2**63])),
    ("invalid_argument", "2 sources", lambda g: g.add_edges([1, 2], [3])),
    ("invalid_argument", "weight", lambda g: g.add_edges([1], [3], weight=[])),
    ("bad_number", "too small", lambda g: g.add_edges([1], [3], weight=[1e-60])),
    ("type_mismatch", "no times", lambda g: g.add_edges([1], [3], time=[5])),
    ("invalid_argument", "type", lambda g: g.add_edges([1], [3], type=("a", "b"))),
]


@pytest.mark.parametrize(("code", "mention", "write"), BAD_WRITES)
def test_a_bad_write_says_why_and_changes_nothing(g, code, mention, write):
    g.set_features([0], {"small": np.int8([1])})
    g.add_edges([0], [1])
    before = g.info()
    with refused(code, mention):
        write(g)
    assert g.info() == before


def test_errors_survive_pickling(g):
    with pytest.raises(shoal.Error) as raised:
        g.nodes()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, str(copy)) == ("unknown_type", str(raised.value))

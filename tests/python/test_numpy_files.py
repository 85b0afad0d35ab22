"""NumPy's files as edges, node tables and lists of ids."""

import numpy as np
import pytest

import shoal
from support import cli, edges_of, refused

EDGES = np.array([[1, 2], [2, 3], [3, 1], [5, 1], [1, 2]])
EXPECTED = [(*edge, 1) for edge in EDGES.tolist()]


@pytest.fixture
def g():
    with shoal.open() as graph:
        yield graph


@pytest.fixture
def saved(tmp_path):
    def save(array=None, **arrays):
        if arrays:
            np.savez_compressed(tmp_path / "a.npz", **arrays)
        else:
            np.save(tmp_path / "a.npy", array)
        return tmp_path / ("a.npz" if arrays else "a.npy")

    return save


@pytest.mark.parametrize("dtype", ["<i8", ">i4", "u2"])
def test_edges_in_rows_in_columns_or_by_name(g, saved, dtype):
    edges = EDGES.astype(dtype)
    records = np.rec.fromarrays(edges.T[::-1], names=["dst", "src"])
    for array in (edges, edges.T, np.ascontiguousarray(edges.T), records):
        g.load_edges(saved(array))
    g.load_edges(records)
    g.load_edges(saved(edge_index=edges.T))
    g.load_edges(saved(row=edges[:, 0], col=edges[:, 1]))
    g.load_edges(f"{saved(x=np.eye(3), edge_index=edges.T)}#edge_index")
    assert edges_of(g) == EXPECTED * 8


def test_shapes_that_could_be_read_two_ways(g, saved):
    for array in (EDGES[:2], np.eye(4, dtype=int), np.arange(30).reshape(3, 10)):
        with refused("ambiguous_input", str(array.shape), "--src 1 --dst 2"):
            g.load_edges(saved(array))
    g.load_edges(saved(EDGES[:2]), src=1, dst=2)
    assert "edge_index" in g.load_edges(saved(EDGES[2:].T)).warnings[0]
    assert edges_of(g) == EXPECTED
    for array in (np.arange(4), np.ones((3, 1), int), np.ones((3, 2, 2), int)):
        with refused("bad_format", "(n, 2) or (2, n)"):
            g.load_edges(saved(array))
    with refused("type_mismatch", "float64"):
        g.load_edges(saved(EDGES.astype(float)))
    with refused("ambiguous_input", "--feature"):
        g.load_nodes(saved(EDGES))
    for x in (np.eye(2), np.eye(3)):
        with refused("ambiguous_input", "'edge_index' (2, 5)", "a.npz#x"):
            g.load_edges(saved(x=x, edge_index=EDGES.T))


def test_nodes_from_records_or_from_several_arrays(g, saved):
    fields = [("id", "U3"), ("x", "f4", (2,)), ("age", "i1")]
    g.load_nodes(saved(np.array([("ann", [1, 2], 30)], fields)))
    g.load_nodes(saved(id=["bo"], x=np.float32([[3, 4]]), age=np.int8([40])))
    found = g.get_features(["ann", "bo"], ["x", "age"])
    assert (found["x"].tolist(), found["age"].tolist()) == ([[1, 2], [3, 4]], [30, 40])
    g.load_feature("z", saved(only=np.eye(2)), ids=["bo", "ann"])
    assert g.get_features(["ann"], "z")["z"].tolist() == [[0, 1]]
    with refused("ambiguous_input", "several arrays"):
        g.load_feature("y", saved(x=np.eye(2), y=np.eye(2)))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("It was unpickled",)


def test_nothing_is_unpickled(g, saved):
    objects = np.array([[Trap(), 1]])
    for path in (saved(objects), saved(src=objects, dst=objects)):
        with refused("unsupported", "pickled"):
            g.load_edges(path)


def test_a_file_that_is_cut_short(g, saved):
    for path in (saved(EDGES), saved(src=EDGES[:, 0], dst=EDGES[:, 1])):
        path.write_bytes(path.read_bytes()[:-30])
        with refused("bad_format", "cut short"):
            g.load_edges(path)


def test_the_command_line(tmp_path, saved):
    archive = saved(x=np.eye(4, 2, dtype="f4"), ids=[5, 3, 2, 1])
    files = "--edges", saved(EDGES.T), "--feature", f"x={archive}#x", "--row-ids", f"{archive}#ids"
    done = cli("load", tmp_path / "g", *files)
    assert (done.returncode, done.stderr) == (0, "")
    with shoal.open(tmp_path / "g") as g:
        assert edges_of(g) == EXPECTED
        assert g.get_features([5, 3], "x")["x"].tolist() == [[1, 0], [0, 1]]

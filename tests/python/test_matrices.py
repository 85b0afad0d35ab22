"""Feature files, against NumPy and SciPy."""

import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from support import refused


def npy(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


def loaded(g, path):
    g.load_feature("x", path)
    return g.get_features(range(g.info()["nodes"]), "x")["x"]


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8", "i1", ">i2", "<i4", ">i8", "u1", "?"])
@pytest.mark.parametrize("shape", [(7,), (7, 3), (5, 2, 3)])
@pytest.mark.parametrize("order", "CF")
def test_npy(g, file, dtype, shape, order):
    array = np.random.default_rng(0).integers(9, size=shape).astype(dtype, order=order)
    values = loaded(g, file(npy(array, (2, 0) if order == "F" else None)))
    np.testing.assert_array_equal(values, array.astype(array.dtype.name), strict=True)


def test_npy_of_several_chunks(g, file):
    array = np.random.default_rng(0).random((9000, 500), np.float32)
    assert np.array_equal(loaded(g, file(npy(array))), array)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
def test_matrix_market(g, tmp_path, symmetry, dtype, form):
    matrix = (np.random.default_rng(0).integers(-2, 3, size=(6, 6)) * 2.5).astype(dtype)
    matrix = {"general": matrix[:, :4], "symmetric": matrix + matrix.T}.get(
        symmetry, matrix - matrix.T
    )
    scipy.io.mmwrite(tmp_path / "x.mtx", form(matrix), symmetry=symmetry)
    np.testing.assert_array_equal(loaded(g, tmp_path / "x.mtx"), matrix, strict=True)


def test_coras_two_feature_files_agree(g, data):
    g.load_feature("packed", data / "cora" / "x.npy.gz")
    values = loaded(g, data / "cora" / "x.mtx")
    assert (values.shape, values.sum()) == ((2708, 1433), 49_216)
    assert np.array_equal(values, g.get_features(range(2708), "packed")["packed"])


GOOD = npy(np.ones((4, 2)))
REAL = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("content", "code", "mention"),
    [
        (GOOD[:-1], "bad_format", "shorter"),
        (GOOD + b"0", "bad_format", "longer"),
        (GOOD.replace(b"(4, 2), }" + b" " * 12, b"(4000000000000, 2), }"), "bad_format", "shorter"),
        (npy(np.ones(2, complex)), "unsupported", "c16"),
        (npy(np.array([None])), "unsupported", "|O"),
        (npy(np.array(1.0)), "bad_format", "no rows"),
        (REAL.replace("real", "complex") + "1 1 1\n1 1 1 1\n", "unsupported", "complex"),
        (REAL + "2 2 2\n1 1 1\n", "bad_format", "1 of its 2"),
        (REAL + "2 2 1\n1 1 1\n2 2 1\n", "bad_format", ":4"),
        (REAL + "2 2 1\n0 1 1\n", "bad_number", ":3, column 1"),
        (REAL + "2 2 1\n1 3 1\n", "bad_number", ":3, column 2"),
        (REAL + "2 2 1\n1 1 1e99\n", "bad_number", "float32"),
        (REAL + "2000000000 2000000000 0\n", "limit_exceeded", "declares"),
        ("1,2\n3,four\n", "bad_number", ":2, column 2"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_refusals(g, file, content, code, mention):
    with refused(code, "x.file", mention):
        g.load_feature("x", file(content, "x.file"))
    assert g.info()["version"] == 0

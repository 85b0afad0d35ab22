"""Matrices as features, and CSV as people save it."""

import gzip

import numpy as np
import pytest

import matrix_files as files
import shoal
from support import refused

CLUSTER = (2, 1)
EXPECTED = [[1.5, 0], [0, 0], [-3, 4000]]


def feature(g):
    return g.get_features(np.sort(g.nodes()), ["x"])["x"]


@pytest.mark.parametrize("format", files.FORMATS)
def test_every_format_loads_as_a_feature(g, tmp_path, format):
    rng = np.random.default_rng(0)
    matrix = rng.integers(-9, 9, (300, 7)) * (rng.random((300, 7)) < 0.3)
    matrix[-2:] = 0
    g.load_feature("x", files.write(tmp_path / "m", matrix, format, 16, rng))
    np.testing.assert_array_equal(feature(g), matrix)


def test_a_directory_of_parts_and_a_declared_type(g, tmp_path):
    folder = tmp_path / "m"
    folder.mkdir()
    parts = {"part-1": ",\n-3,4000\n", "part-0": "a,b\n1.5,\n", "part-2": "", "_SUCCESS": "no"}
    for name, text in (parts | {".part-0.crc": "no"}).items():
        (folder / name).write_text(text)
    files.write_metadata(folder, (-1, -1), "csv", header=True)
    with refused("type_mismatch", "1.5", "int32"):
        g.load_feature("x", folder, declare="x=int32[2]")
    g.load_feature("x", f"{folder}/", declare="x=float32[2]")
    assert (feature(g).dtype, feature(g).tolist()) == (np.float32, EXPECTED)


def test_a_tiny_file_cannot_declare_a_huge_feature(g, file):
    path = file("1 1 1\n", "m")
    files.write_metadata(path, (10**12, 100), "text")
    with refused("limit_exceeded", "declares"):
        g.load_feature("x", path)


class TestCsv:
    @pytest.fixture
    def loaded(self, file):
        def load(content, **flags):
            with shoal.open() as graph:
                graph.load_feature("x", file(content), **flags)
                return feature(graph).tolist()

        return load

    @pytest.mark.parametrize(
        "content",
        [
            "1.5,0\n0,0\n-3,4e3",
            "\ufeffA,B\r\n1.5,0\r\n0,0\r\n-3,4000\r\n\r\n",
            "1,5;0\r0;0\r-3;4000\r",
            "1.5\t0\n\n0\t0\n-3\t4000\n",
            "# from savetxt\n 1.5  0 \n0 0\n-3 4000\n",
            '"1.5","0"\n"0","0"\n"-3","4000"\n',
            "Export of 2024, by region\n\nfirst,second\n1.5,0\n0,0\n-3,4000\n",
            "Features,\n,\na,b\nm/s,-\n1.5,0\n0,0\n-3,4000\n",
            "a,b,\n1.5,0,\n0,0,\n-3,4000,\n",
            ",0,1\n0,1.5,0\n1,0,0\n2,-3,4000\n",
            "ID,a,b\n0,1.5,0\n1,0,0\n2,-3,4000\n",
            '"a" "b"\n"1" 1.5 0\n"2" 0 0\n"3" -3 4000\n',
            '"","V1","V2"\n"1",1.5,0\n"2",0,0\n"3",-3,4000\n',
            gzip.compress(b"1.5,0\n0,0\n-3,4000\n"),
        ],
    )
    def test_as_it_is_saved(self, loaded, content):
        assert loaded(content) == EXPECTED

    @pytest.mark.parametrize(
        ("content", "code", "mention"),
        [
            ("0,1\n1.5,0\n", "ambiguous_input", "--header"),
            ("1,2\n3,\n", "ambiguous_input", ":2, column 2"),
            ("1,2\n,\n3,4\n", "ambiguous_input", ":2"),
            ("1\n\n3\n", "ambiguous_input", ":2"),
            ("1.200;2\n3,5;4\n", "ambiguous_input", "decimal"),
            ("id,a\n7,1\n3,2\n", "ambiguous_input", "--nodes"),
            ("1,2\n#DIV/0!,4\n", "bad_number", ":2, column 1"),
            ("1,2\n3,4,5\n", "bad_format", ":2"),
            ("a,b\n", "bad_format", "0 rows"),
            ("0,1,2\n3,4,5\n", "ambiguous_input", "--header"),
            ("a,b\n,\n1,2\n", "ambiguous_input", ":2"),
            ("a,b\n1,2\n,\n", "ambiguous_input", ":3"),
            ('a\n1.5\n""\n', "ambiguous_input", ":3"),
            ("1.000;2.500\n3;4\n", "ambiguous_input", "thousands"),
            ("1,2\n#NV,3\n4,5\n", "bad_number", ":2, column 1"),
            ("#DIV/0!\n1\n2\n", "bad_number", ":1"),
            ("10%,20%\n1,2\n", "bad_number", ":1"),
        ],
    )
    def test_what_is_refused(self, loaded, content, code, mention):
        with refused(code, "input.csv", mention):
            loaded(content)

    def test_flags_and_missing_values(self, loaded):
        assert loaded("0,1\n1.5,0\n", header=True) == [[1.5, 0]]
        assert loaded("0,1\n1.5,0\n", header=False) == [[0, 1], [1.5, 0]]
        assert loaded("# a,b\n1,2\n3,4\n", header=True) == [[1, 2], [3, 4]]
        assert loaded("Results\n2020,2021\n1,2\n", header=True) == [[1, 2]]
        assert loaded("Results, run A\n1,2,3\n2,4,5\n") == [[1, 2, 3], [2, 4, 5]]
        assert loaded("0,1\n2,3\n") == [[0, 1], [2, 3]]
        np.testing.assert_array_equal(loaded("#N/A,NA\nnan,1\n"), [[np.nan] * 2, [np.nan, 1]])

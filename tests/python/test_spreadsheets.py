"""Sheets as people save them give what their clean CSV gives."""

import datetime
import shutil
import tempfile
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlwt

import shoal
from support import cli, digest, edges_of, refused

DAY, NOON = datetime.date(2024, 1, 31), datetime.datetime(2024, 2, 1, 12, 30)
EDGES = [
    ["Source", "Target", "Weight", "Date", "zip", "note", "kept"],
    [1.0, 2.0, 0.1, DAY, "007", '#1, "the" best; a\tb', True],
    [2.0, 123456789012345.0, 3, NOON, "010", "two\nlines", False],
    [3.0, 1.0, 2.5, DAY, None, "東京", True],
]
CLEAN = """Source,Target,Weight,Date,zip,note,kept
1,2,0.1,2024-01-31,007,"#1, ""the"" best; a\tb",true
2,123456789012345,3,2024-02-01T12:30:00,010,"two\nlines",false
3,1,2.5,2024-01-31,,東京,true
"""


def write_xls(path, sheets):
    book, style = xlwt.Workbook(), xlwt.easyxf(num_format_str="YYYY-MM-DD hh:mm")
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for i, row in enumerate(rows):
            for j, value in enumerate(row):
                sheet.write(i, j, value, *([style] if isinstance(value, datetime.date) else []))
    book.save(path)


def write(path, **sheets):
    if path.suffix == ".xls":
        write_xls(path, sheets)
        return path
    with pd.ExcelWriter(path) as book:
        for name, rows in sheets.items():
            frame = pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object)
            frame.to_excel(book, sheet_name=name, header=False, index=False)
    return path


def moved(rows):
    return [[None, None, *row] for row in rows]


LAYOUTS = {
    "plain": lambda rows: rows,
    "title": lambda rows: [["Survey, spring 2024"], [], *rows],
    "moved": lambda rows: [[], [], *moved(rows)],
    "title at the margin": lambda rows: [["Survey"], [None, "By Ann"], [], *moved(rows)],
    "title to the right": lambda rows: [[None] * 12 + ["Draft"], *rows],
    "spaced": lambda rows: [row for each in moved(rows) for row in (each, [])],
}


@pytest.fixture(params=["xlsx", "xls", "ods"])
def path(request, tmp_path):
    return tmp_path / f"book.{request.param}"


@pytest.fixture
def g():
    with shoal.open() as graph:
        yield graph


@pytest.mark.parametrize("layout", LAYOUTS)
def test_edges_nodes_and_a_matrix(path, layout, file):
    def loaded(edges, nodes, matrix):
        with shoal.open() as g:
            g.load_edges(edges, type="a:to:a")
            g.load_nodes(nodes, type="b")
            warnings = g.load_feature("x", matrix, type="c").warnings
            found = g.edges(features=["note", "kept"])
            nodes = g.get_features(["Ann Lee", "#2"], ["age", "zip"], type="b")
            matrix = g.get_features(g.nodes(type="c"), "x", type="c")
            return digest([found, nodes, matrix, g.info()["edge_types"]]), len(warnings)

    nodes = [["id", "age", "zip"], ["Ann Lee", 31.0, "007"], ["#2", 4, "12"]]
    matrix = [["f1", "f2", "f3"], [1, 0.1, -3], [4, 5e-20, 6]]
    sheets = {"Edges": EDGES, "All nodes": nodes, "x#1": matrix}
    write(path, **{name: LAYOUTS[layout](rows) for name, rows in sheets.items()})
    clean = file(CLEAN, "e.csv"), file('id,age,zip\nAnn Lee,31,007\n"#2",4,12\n', "n.csv")
    expected, _ = loaded(*clean, file("1,0.1,-3\n4,5e-20,6\n", "x.csv"))
    assert loaded(*(f"{path}#{name}" for name in sheets)) == (expected, layout == "spaced")


def test_a_sheet_is_chosen_only_if_it_is_alone(g, path):
    write(path, Notes=[], Links=moved([[1, 2], [2, 3]]))
    summary = g.load_edges(shutil.copy(path, path.with_suffix(".dat")), src=2, dst=1).summary
    assert "book.dat#Links: 2 rows, no header" in summary
    assert edges_of(g) == [(2, 1, 1), (3, 2, 1)]
    write(path, Old=[[1, 2]], New=[[3, 4]])
    with refused("ambiguous_input", "['Old', 'New']", f"{path}#Old"):
        g.load_edges(path)
    with refused("not_found", "'new'", "['Old', 'New']"):
        g.load_edges(f"{path}#new")


def test_hidden_sheets_and_errors_in_cells(g, tmp_path):
    book = openpyxl.Workbook()
    book.active.append([1, 2, 0.5])
    book.create_sheet("Lists").append([7, 8])
    book["Lists"].sheet_state = "hidden"
    book.save(tmp_path / "b.xlsx")
    g.load_edges(tmp_path / "b.xlsx")
    assert edges_of(g) == [(1, 2, 0.5)]
    book.active.append([2, 3, "#DIV/0!"])
    book.save(tmp_path / "b.xlsx")
    with refused("bad_number", "b.xlsx#Sheet:2"):
        g.load_edges(tmp_path / "b.xlsx")


def test_a_formula_with_no_saved_result_is_not_taken_for_an_empty_cell(g, tmp_path):
    book = openpyxl.Workbook()
    for sheet, total in (book.active, 4), (book.create_sheet("Sums"), "=A2*4"):
        sheet.append(["id", "total"])
        sheet.append([1, total])
    book.save(tmp_path / "b.xlsx")
    g.load_nodes(f"{tmp_path / 'b.xlsx'}#Sheet")
    with refused("bad_format", "b.xlsx#Sums", "B2", "save it again"):
        g.load_nodes(f"{tmp_path / 'b.xlsx'}#Sums")
    assert g.get_features([1], "total")["total"].tolist() == [4]


def test_dates_from_1904_and_times_that_are_no_dates(g, tmp_path):
    def saved(time):
        book = openpyxl.Workbook()
        book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
        for row in (["src", "dst", "time"], [1, 2, time]):
            book.active.append(row)
        book.save(tmp_path / "b.xlsx")
        return tmp_path / "b.xlsx"

    g.load_edges(saved(NOON))
    assert g.edges().time.astype("M8[s]").tolist() == [NOON]
    for time in (NOON.time(), datetime.timedelta(days=400, hours=2)):
        with refused("bad_number", "is not a date"):
            g.load_edges(saved(time))


@pytest.mark.parametrize(
    ("id", "code"), [("007", "ambiguous_input"), (1.5, "bad_id"), (2.0**53 + 2, "bad_id")]
)
def test_an_error_gives_the_sheets_own_row(g, path, id, code, tmp_path, monkeypatch):
    write(path, S=[[], ["Title"], [], ["src", "dst"], [1, 2], [], [3, id]])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with refused(code, f"{path}#S:7, column 2"):
        g.load_edges(path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_gap_in_a_matrix(g, path):
    with refused("ambiguous_input", "#S:2, column 2", "Fill it. "):
        g.load_feature("x", write(path, S=[[1, 2], [3, None]]))


def test_other_files_are_named(g, path, tmp_path):
    with refused("bad_format", "no values"):
        g.load_edges(write(path, Empty=[]))
    path.write_bytes(write(path, S=EDGES).read_bytes()[:1500])
    with refused("bad_format", "book."):
        g.load_edges(path)
    with zipfile.ZipFile(tmp_path / "letter.docx", "w") as letter:
        letter.writestr("[Content_Types].xml", "<Types/>")
    with refused("bad_format", "document"):
        g.load_edges(tmp_path / "letter.docx")


def test_the_command_line_with_flags_for_the_text_beside_it(tmp_path, file):
    book = write(tmp_path / "b.xlsx", E=[["src", "dst", "weight"], ["é", "a", 0.5]], X=[[1.5], [2]])
    nodes = file("id;size\na;1,5\né;2\n".encode("cp1252"))
    flags = "--encoding", "cp1252", "--decimal", ",", "--separator", ";", "--row-ids", nodes
    files = "--nodes", nodes, "--edges", f"{book}#E", "--feature", f"x={book}#X"
    done = cli("load", tmp_path / "g", *files, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    with shoal.open(tmp_path / "g") as g:
        assert edges_of(g) == [("é", "a", 0.5)]
        assert g.get_features(["a", "é"], "x")["x"].tolist() == [[1.5], [2]]

"""Inputs that could be taken for another graph, or for other values, with no error."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import shoal
from support import cli, edges_of, refused

CLUSTER = (2, 1)

BUYS, BOUGHT = "shopper:buys:book", "book:bought:shopper"
SALES = "shopperId,book_id\n1,70\n2,70\n2,80\n"


@pytest.fixture
def local():
    """For what is settled before a server is asked."""
    with shoal.open() as graph:
        yield graph


def values(g, ids, name, **options):
    return g.get_features(ids, [name], **options)[name].tolist()


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


# Which columns hold the ends


@pytest.mark.parametrize("as_frame", [False, True])
def test_columns_go_to_the_node_types_that_they_name(g, file, as_frame):
    source = pd.read_csv(file(SALES)) if as_frame else file(SALES)
    g.load_edges(source, type=BOUGHT)
    g.load_edges(source, type="book:sold:shopper", reverse=True)
    assert edges_of(g, BOUGHT) == [(70, 1, 1), (70, 2, 1), (80, 2, 1)]
    assert edges_of(g, "book:sold:shopper") == edges_of(g, BOUGHT)
    with refused("ambiguous_input", "--reverse", "shopperId"):
        g.load_edges(source, type=BUYS, reverse=True)


def test_names_also_match_the_graphs_only_edge_type(local, file):
    local.load_edges(file(SALES), type="shoppers:buys:books")
    local.load_edges(file("sale,Book,Shopper ID\n500,90,3\n"))
    assert edges_of(local)[-1] == (3, 90, 1)


def test_one_name_at_the_wrong_end_is_not_passed_over(local, file):
    with refused("ambiguous_input", "--src and --dst"):
        local.load_edges(file("isbn,shopper\n70,1\n"), type=BUYS)
    loaded = local.load_edges(file(SALES), type=BOUGHT, src=1, dst=2)
    assert "wrong way round" in loaded.warnings[0]


ACCOUNTS = [(n, 100 + n * 7 % 31, 100 + n * 11 % 29) for n in range(1, 60)]
RECORDS = {
    "parties": "tx,payer,payee\n1,1,2\n1,2,3\n",
    "record's name": "ReviewID,author,shop\n7,1,50\n8,1,51\n",
    "numbered pair": "pmid,protein1,protein2\n5,1,2\n5,2,3\n",
    "prefixed pair": "hash,block,from_address,to_address\naa,1,5,6\nbb,1,6,7\n",
    "after a hash": "#Entry\tKinase A\tKinase B\n7\t1\t2\n8\t2\t3\n",
    "dates": "when,who,whom\n2024-01-01,1,2\n2024-01-01,2,3\n",
    "by values": "beleg,zahler,kunde\n" + lines(ACCOUNTS),
    "foreign keys": "claim_id,doctor_id,clinic_id\n9,1,50\n4,1,51\n6,2,50\n",
    "a measure": "year,coach,club\n1999,1,50\n1999,2,51\n",
    "by words": "k,p,q\n1,ann,bo\n2,bo,cy\n3,cy,ann\n",
}


@pytest.mark.parametrize("name", RECORDS)
def test_a_records_own_column_is_not_the_source(local, file, name):
    path = file(RECORDS[name])
    first = 3 if name == "prefixed pair" else 2
    with refused("ambiguous_input", f"--src {first} --dst {first + 1}"):
        local.load_edges(path)
    if name != "after a hash":
        with refused("ambiguous_input", "--src"):
            local.load_edges(pd.read_csv(path))
    local.load_edges(path, src=first, dst=first + 1)
    assert len(edges_of(local)) == RECORDS[name].count("\n") - 1


def test_row_numbers_are_seen_with_no_header(local, file):
    with refused("ambiguous_input", "--src 2 --dst 3"):
        local.load_edges(file(lines(ACCOUNTS)))
    local.load_edges(file(lines((n, (n + 1) % 40, n * 3 % 40) for n in range(40))))
    assert edges_of(local)[1] == (1, 2, 3)


ORDINARY = [
    "a,b,stars\n1,4,5\n2,5,4\n3,6,4\n",
    "order_id,product_id,shelf\n1,10,3\n1,11,4\n2,10,3\n",
    "transaction_id,account,amount\n1,10,3\n2,11,4\n3,10,3\n",
    "a,b,f1,f2\n1,10,0,1\n2,11,1,0\n3,12,1,1\n",
    "a,b,from_date,to_date\n1,10,2020,2021\n2,11,2020,2022\n",
    "child,parent,depth\n1,0,1\n2,1,2\n3,2,3\n",
    "1 0 1\n2 0 1\n3 0 1\n",
    "0 1 0.5 100 7\n1 2 0.5 101 8\n",
]


@pytest.mark.parametrize("text", ORDINARY)
def test_the_first_two_columns_are_the_ends_if_nothing_speaks_against_it(local, file, text):
    local.load_edges(file(text))
    rows = [row.replace(" ", ",").split(",") for row in text.splitlines() if row[0].isdigit()]
    assert [edge[:2] for edge in edges_of(local)] == [(int(a), int(b)) for a, b, *_ in rows]


def test_a_commented_header_names_its_columns(local, file):
    loaded = local.load_edges(file("#Left\tRight\tPaper\tYear\n1\t2\t7001\t1999\n"))
    edges = local.edges(features="Paper")
    assert (edges.weight.tolist(), edges.time) == ([1], None)
    assert edges.features["Paper"].tolist() == [7001]
    assert "--no-header" in loaded.warnings[0]


@pytest.mark.parametrize(
    "text",
    ["# my small graph\n1 2 3\n", "# by Ann Lee, in May, for Bo\n1,2,3\n", "#0,1,9\n1,2,3\n"],
)
def test_other_comments_are_no_header(local, file, text):
    assert local.load_edges(file(text)).warnings == []
    assert edges_of(local) == [(1, 2, 3)]


# Tables that are not edge lists

RING = np.roll(np.eye(5, dtype=int), 1, axis=1)
NAMED = pd.DataFrame(RING, list("vwxyz"), list("vwxyz"))
NUMBERED = pd.DataFrame(RING * 7, range(1, 6), range(1, 6))
COUNTS = pd.DataFrame([[2, 5, 1, 3], [4, 4, 9, 1]], ["ann", "bo"], list("pqrs"))
INDEX = np.array([[3, 4, 5, 6, 7, 8], [4, 5, 6, 7, 8, 3]])
SHAPES = {
    "bare matrix": (lines(RING, " "), "a matrix"),
    "weighted triangle": ("0,2,3\n2,0,4\n3,4,0\n", "a matrix"),
    "with self-loops": ("3,0,0,2\n0,0,5,0\n4,6,7,0\n0,8,0,0\n", "a matrix"),
    "floats": (lines(RING * 0.5), "a matrix"),
    "names on both sides": (NAMED.to_csv(), "a matrix"),
    "names and a corner": ((NAMED + 2 + np.tri(5, dtype=int)).to_csv(index_label="n"), "a matrix"),
    "names on top": (NAMED.to_csv(index=False), "a matrix"),
    "numbers on both sides": (NUMBERED.to_csv(), "a matrix"),
    "numbers on top": (NUMBERED.to_csv(index=False), "a matrix"),
    "as pandas numbers it": (pd.DataFrame(RING).to_csv(), "a matrix"),
    "memberships": ("name,p,q,r\nann,1,,1\nbo,0,1,\n", "a matrix"),
    "pivot table": (COUNTS.to_csv(), "a matrix"),
    "frame": (NAMED, "a matrix"),
    "frame of booleans": (NAMED > 0, "a matrix"),
    "edge_index": (lines(INDEX, " "), "edge_index"),
    "edge_index by pandas": (pd.DataFrame(INDEX).to_csv(), "edge_index"),
    "edge_index under numbers": (pd.DataFrame(INDEX).to_csv(index=False), "edge_index"),
    "edge_index as a frame": (pd.DataFrame(INDEX), "edge_index"),
    "nearest neighbours": (lines((np.arange(9)[:, None] + [0, 1, 2, 4]) % 9), "adjacency list"),
}


@pytest.mark.parametrize("name", SHAPES)
def test_other_shapes_of_a_graph_are_refused_by_name(local, file, name):
    table, shape = SHAPES[name]
    with refused("ambiguous_input", shape, "--src and --dst"):
        local.load_edges(file(table) if isinstance(table, str) else table)


def test_the_remedies_for_a_matrix_work(local, file):
    local.load_edges(scipy.sparse.coo_array(NAMED))
    local.load_edges(file("0,2,3\n2,0,4\n3,4,0\n"), src=1, dst=2)
    assert edges_of(local) == [(n, (n + 1) % 5, 1) for n in range(5)] + [
        (0, 2, 3),
        (2, 0, 4),
        (3, 4, 0),
    ]
    with refused("bad_format", "adjacency list"):
        local.load_edges(file("1 2 3\n2 3 4\n3 4\n"))


# Whose rows a matrix holds

ROWS = np.array([[1.0, 2], [3, 4], [5, 6]])


@pytest.fixture(params=["array", "sparse", "npy", "csv", "mtx"])
def matrix(request, file):
    saved = io.BytesIO()
    np.save(saved, ROWS)
    contents = {
        "npy": saved.getvalue(),
        "csv": lines(ROWS),
        "mtx": "%%MatrixMarket matrix array real general\n3 2\n1\n3\n5\n2\n4\n6\n",
    }
    if request.param in contents:
        return file(contents[request.param], f"x.{request.param}")
    return ROWS if request.param == "array" else scipy.sparse.csr_array(ROWS)


def test_a_matrix_is_not_laid_over_nodes_that_count_otherwise(g, matrix):
    g.add_nodes([1, 2, 3], type="paper")
    g.add_nodes([0, 35, 40], type="author")
    for type in ("paper", "author"):
        with refused("ambiguous_input", "ids=", "--first-id"):
            g.load_feature("x", matrix, type=type)
    g.load_feature("x", matrix, type="paper", first_id=1)
    g.load_feature("x", matrix, type="author", ids=[40, 0, 35])
    g.load_feature("x", matrix, type="venue", ids=["c", "a", "b"])
    assert values(g, [1, 2, 3], "x", type="paper") == ROWS.tolist()
    assert values(g, [40, 0, 35], "x", type="author") == ROWS.tolist()
    assert values(g, ["c", "a", "b"], "x", type="venue") == ROWS.tolist()
    assert g.info()["nodes"] == 9


def test_each_row_needs_one_id_of_its_own(local, matrix):
    for ids in ([5, 6], [5, 6, 7, 8]):
        with refused("invalid_argument", "one id for each row"):
            local.load_feature("x", matrix, ids=ids)
    with refused("bad_id", "twice"):
        local.load_feature("x", matrix, ids=[5, 6, 5])
    assert local.info()["version"] == 0


def test_a_matrix_may_cover_some_nodes_or_add_some(local):
    local.add_nodes([0, 1, 2, 9], type="more")
    local.add_nodes([0, 2], type="fewer")
    local.add_nodes([1, 2], type="late")
    assert local.load_feature("x", ROWS, type="more").warnings == []
    assert local.load_feature("x", ROWS, type="fewer").warnings == []
    assert "node 0" in local.load_feature("x", ROWS, type="late").warnings[0]


def test_a_frames_index_is_not_dropped(local):
    frame = pd.DataFrame(ROWS, index=[2, 0, 1])
    with refused("ambiguous_input", "ids=frame.index"):
        local.load_feature("x", frame)
    local.load_feature("x", frame, ids=frame.index)
    assert values(local, [2, 0, 1], "x") == ROWS.tolist()


def test_a_command_checks_a_matrix_against_its_own_files(tmp_path, file):
    nodes, x = file("id,year\n3,1990\n1,1991\n2,1992\n", "nodes.csv"), file(lines(ROWS), "x.csv")
    load = "load", tmp_path / "g", "--feature", f"x={x}"
    for files in (["--edges", file("1,2\n2,3\n")], ["--nodes", nodes]):
        assert "--row-ids" in cli(*load, *files).stderr
    assert cli(*load, "--nodes", nodes, "--row-ids", nodes).returncode == 0
    with shoal.open(tmp_path / "g") as graph:
        assert values(graph, [3, 1, 2], "x") == ROWS.tolist()


# Loading again


def test_repeating_a_load_warns_that_it_doubles_the_edges(g, file):
    first = file(lines((n, n * 7 % 50, 2, n) for n in range(100)), "first.csv")
    later = file(lines((n, n * 7 % 50, 2, n + 100) for n in range(100)), "later.csv")
    assert g.load_edges(first).warnings == g.load_edges(later).warnings == []
    assert "doubles" in g.load_edges(later, dry_run=True).warnings[0]
    assert "doubles" in g.load_edges(pd.read_csv(first, header=None)).warnings[0]
    assert g.load_edges(file("0,0,2,0\n1,900,2,1\n")).warnings == []


def test_a_repeat_is_seen_in_relations_and_in_matrices(local, file):
    triples = file("head,relation,tail\na,is,b\nb,has,c\n")
    for source, flags in (
        (triples, {"type": "word", "undirected": True}),
        (scipy.sparse.coo_array(RING), {"type": "n:to:n"}),
        (file("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 3\n", "m"), {"type": "m"}),
    ):
        assert local.load_edges(source, **flags).warnings == []
        assert "doubles" in local.load_edges(source, **flags).warnings[0]


def test_an_empty_cell_blanks_an_old_value(g, file):
    table = file("id,grade,note\n1,0,\n2,,0\n", "first.csv")
    later = file("id,note\n1,x\n2,\n"), pd.DataFrame({"id": [2, 1], "grade": [4, None]})
    g.load_nodes(table, declare="note=string")
    for source in later:
        g.load_nodes(source, skip_empty=True)
    assert (values(g, [1, 2], "grade"), values(g, [1, 2], "note")) == ([0, 4], ["x", "0"])
    g.set_features([1], {"grade": [9]})  # This one is in the log.
    with g.snapshot() as before:
        for source in later:
            g.load_nodes(source)
        assert values(before, [1, 2], "grade") == [9, 4]
    assert values(g, [1, 2], "grade", fill=-1) == [-1, 4]
    assert values(g, [1, 2], "note", fill="unset") == ["x", "unset"]
    assert g.info()["node_types"]["node"]["features"]["note"]["count"] == 1


def test_the_last_row_of_an_id_wins_with_its_empty_cells(g, file):
    g.load_nodes(file("id,grade\n2,5\n1,6\n2,\n3,\n3,7\n"))
    assert values(g, [1, 2, 3], "grade", fill=-1) == [6, -1, 7]
    rng, expected = np.random.default_rng(0), {}
    for _ in range(2):
        ids = rng.integers(50_000, size=200_000)
        grades = np.where(rng.random(len(ids)) < 0.4, np.nan, rng.random(len(ids)))
        table = pd.DataFrame({"id": ids, "grade": grades})
        g.load_nodes([table[:150_000], table[150_000:]], type="long")
        expected |= zip(ids.tolist(), np.nan_to_num(grades, nan=-1).tolist(), strict=True)
        assert values(g, list(expected), "grade", fill=-1, type="long") == list(expected.values())


# Cells


@pytest.mark.parametrize("separator", ["\t", ","])
def test_stray_quotes_do_not_swallow_rows(local, file, separator):
    path = file(lines([("id", "title"), (1, '"Heroes'), (2, "Low"), (3, 'Mix 12"')], separator))
    with refused("ambiguous_input", ":2", "3 lines", "--no-quotes"):
        local.load_nodes(path)
    local.load_nodes(path, quotes=True, type="one")
    local.load_nodes(path, quotes=False, type="three")
    assert local.nodes(type="one").tolist() == [1]
    assert values(local, [1, 2, 3], "title", type="three") == ['"Heroes', "Low", 'Mix 12"']


def test_prose_of_several_lines_stays_one_cell(local, file):
    assert local.load_nodes(file('id,text\n1,"Hello\nWell, Bo"\n')).warnings == []
    loaded = local.load_nodes(file('id,text\nann,"Hello\nWell, Bo"\n'), type="named")
    assert "--no-quotes" in loaded.warnings[0]
    assert values(local, ["ann"], "text", type="named") == ["Hello\nWell, Bo"]


def test_an_export_keeps_a_string_that_looks_like_rows(local, tmp_path):
    local.set_features([1], {"text": ["a\n2,b"]})
    local.export(tmp_path / "out")
    (table,) = (tmp_path / "out").glob("*.csv")
    local.load_nodes(table, type="copy", header=True, comments="")
    assert values(local, [1], "text", type="copy") == ["a\n2,b"]


LARGE = 2**53 + 1


def test_a_large_integer_in_a_column_of_floats_is_not_rounded(local, file):
    path = file(f"id,n\n1,0.5\n2,-{LARGE}\n")
    with refused("bad_number", ":3, column 2", "--declare n=float64"):
        local.load_nodes(path)
    local.load_nodes(path, declare="n=float64")
    local.load_nodes(file(f"id,n,m\n3,{2**60},{2**60}\n4,1e30,0.5\n"))
    assert values(local, [2, 3], "n") == [-(2**53), 2**60]
    for source in (file(f"id,n\n5,{LARGE}\n"), {"id": [5], "n": [LARGE]}):
        with refused("bad_number", str(LARGE)):
            local.load_nodes(source)


def test_a_csv_matrix_keeps_large_integers_as_int64(local, file):
    path = file(f"1,{LARGE}\n{-LARGE},2e3\n")
    with refused("bad_number", ":1, column 2", "int64[2]"):
        local.load_feature("x", path)
    local.load_feature("x", path, declare="x=int64[2]")
    local.load_feature("y", path, declare="y=float64[2]")
    assert values(local, [0, 1], "x") == [[1, LARGE], [-LARGE, 2000]]
    assert values(local, [0], "y") == [[1, 2**53]]


def test_a_string_is_held_to_the_limit_of_a_value(g):
    most = "x" * 2**24
    g.set_features([1], {"s": [most]})
    for write in (
        lambda: g.set_features([2], {"s": [most + "x"]}),
        lambda: g.load_edges({"src": [1], "dst": [2], "s": ["é" * (2**23 + 1)]}),
        lambda: g.add_nodes([most + "x"], type="named"),
    ):
        with refused("limit_exceeded", "16.0 MiB"):
            write()
    assert values(g, [1], "s") == [most]


# Neo4j's import headers


def test_neo4js_marks_are_read_in_any_case(local, file):
    local.load_nodes(file("name,key:id(person){id-type:string}\nAnn,007\nBo,8\n"))
    local.load_edges(file("b:end_id(person),a:start_id(person):int\n8,007\n"))
    assert edges_of(local) == [("007", "8", 1)]
    local.load_nodes(file("osm:id,id\n900,1\n"), type="place")
    assert values(local, [1], "osm:id", type="place") == [900]


@pytest.mark.parametrize("zone", ["+02:00", "Europe/Stockholm", "'Africa/Maputo'"])
def test_a_headers_time_zone_holds_for_dates_with_none(local, file, zone):
    rows = "1,2,2024-06-01T02:00\n1,2,2024-06-01T00:00Z\n1,2,2024-06-01 00:00 UTC\n"
    local.load_edges(file(f":START_ID,:END_ID,time:datetime{{timezone:{zone}}}\n{rows}"))
    assert local.edges().time.tolist() == [1_717_200_000] * 3


def test_neo4j_headers_that_cannot_be_honoured_are_refused(local, file):
    with refused("bad_format", "Mars/Olympus"):
        local.load_edges(
            file(":START_ID,:END_ID,t:datetime{timezone:Mars/Olympus}\n1,2,2024-06-01\n")
        )
    with refused("unsupported", ":ACTION"):
        local.load_nodes(file(":ACTION,id:ID\nDELETE,1\n"))


# Addresses


@pytest.mark.parametrize(
    "target",
    ["localhost:7600", "127.0.0.1:7600,127.0.0.1:7601", "[::1]:7600", "tcp://localhost:7600"],
)
def test_an_address_with_no_scheme_makes_no_directory(tmp_path, monkeypatch, target):
    monkeypatch.chdir(tmp_path)
    with refused("invalid_argument", "shoal://"):
        shoal.open(target)
    for command in (["info"], ["compact"], ["load", "--edges", "-"]):
        assert "shoal://" in cli(command[0], target, *command[1:], input="1,2\n").stderr
    assert list(tmp_path.iterdir()) == []


def test_a_directory_may_still_have_a_colon(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for target in ("run:3", tmp_path / "step:7600", "step:7600"):
        shoal.open(target).close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run:3", "step:7600"]

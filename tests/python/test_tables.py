"""Edge lists and node tables, as people save them."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest

import shoal
from support import edges_of, refused

EDGES = [(10, 20, 0.5), (20, 30, 2), (30, 10, 1.25)]
CLEAN = "src,dst,weight\n10,20,0.5\n20,30,2\n30,10,1.25\n"
BODY = CLEAN.partition("\n")[2]


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for i, content in enumerate(contents):
            archive.writestr(f"part{i}.csv", content)
    return buffer.getvalue()


SAME_EDGES = {
    "clean": CLEAN,
    "no header": BODY,
    **{f"separator {s!r}": CLEAN.replace(",", s) for s in ["\t", ";", "|", " ", "  \t", " , "]},
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + BODY,
    "quoted": '"src","dst","weight"\n"10","20","0.5"\n"20",30,2\n30,10,"1.25"',
    "upper case": "Source,TARGET,Weight\n" + BODY,
    "reordered": "weight,to,from\n0.5,20,10\n2,30,20\n1.25,10,30\n",
    "title": "Citations, exported 2024\n\n" + CLEAN,
    "padded title": "Citations,,\n,,\n" + CLEAN + ",,\n",
    "title and no header": "Citations\n" + BODY,
    "comments": "% sym\n# a, b\n" + CLEAN.replace("2\n", "2\n#20,30,9\n\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "leading column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "pandas index": ",a,b,weight\n0,10,20,0.5\n1,20,30,2\n2,30,10,1.25\n",
    "float ids": "10.0,20.0,5e-1\n20.0,30.0,+2\n30.0,10.0,1.25\n",
    "commented header": "# dst src weight\n20 10 0.5\n30 20 2\n10 30 1.25\n",
    "savetxt": "".join(" ".join(f"{cell:.18e}" for cell in edge) + "\n" for edge in EDGES),
    "joined files": CLEAN.replace("2\n", "2\nsrc,dst,weight\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in parts": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("name", SAME_EDGES)
def test_saved_variants_give_the_same_edges(g, file, name):
    g.load_edges(file(SAME_EDGES[name]))
    assert edges_of(g) == EDGES
    assert g.info()["edge_types"]["node:to:node"]["features"] == {}


LONG = "".join(f"{i},{i + 1}\n" for i in range(200_000))
PACKED = gzip.compress(LONG.encode(), 1)
REFUSALS = {
    "deep bad id": (LONG + "5,x\n", "bad_id", [":200001, column 2", '"x"', "--ids string"]),
    "deep short row": (LONG + "5\n6,7\n", "bad_format", [":200001", "1 columns"]),
    "bad first row": ("0,x\n1,2\n", "bad_id", [":1, column 2", "--header"]),
    "wide row": ("0,1\n1,2\n2,3,4\n", "bad_format", [":3", "3 columns"]),
    "empty id": ("0,1\n,2\n", "bad_id", [":2, column 1"]),
    "fractional id": ("0,1\n1.5,2\n", "bad_id", ['"1.5"']),
    "leading zero": ("7,1\n007,2\n", "ambiguous_input", ['"007"', "--ids string"]),
    "overflow": ("1,18446744073709551616\n", "bad_id", ["int64"]),
    "label as weight": ("1,2,follows\n", "bad_number", ["column 3", "--relation 3"]),
    "decimal comma": ("1;2;0,5\n", "bad_number", ["--decimal ,"]),
    "huge weight": ("1,2,0.5\n1,2,1e39\n", "bad_number", [":2", "float32"]),
    "date": ("src,dst,time\n1,2,01/02/2024\n", "bad_number", [":2", "--time none"]),
    "header or data": ("ann,bo\ncy,di\n", "ambiguous_input", ["--header", "--no-header"]),
    "hashtag": ("src,dst\na,b\n#c,d\n", "ambiguous_input", [":3", "--comments"]),
    "two sources": ("src,from,dst\n1,2,3\n", "ambiguous_input", ["--src"]),
    "label called target": ("user,item,target\n1,2,0\n", "ambiguous_input", ["--src and --dst"]),
    "times called start": ("a,b,start,end\n1,2,5,6\n", "ambiguous_input", ["--src and --dst"]),
    "thousands point": ("1;2\n1.000;2\n", "bad_id", ['"1.000"']),
    "rounded id": ("1,2\n1.23457E+11,2\n", "bad_id", [":2"]),
    "spreadsheet error": ("1,2\n#REF!,2\n", "ambiguous_input", [":2", "#REF!"]),
    "stray text": ("src,dst,s\n1,2,1\n1,2,oops\n1,2,2\n", "bad_number", [":3", "--declare s="]),
    "triples": ("a\tis\tb\nb\tis\tc\n", "bad_number", ["--relation 2"]),
    "one column": ("1\n2\n", "bad_format", ["--separator"]),
    "open quote": ('src,dst\na,b\n"c,d\ne,f\n', "bad_format", [":3", "quote"]),
    "escape codes": ("1,2\n3,4\n5,\x1b[2J\n", "bad_id", ["\\x1b[2J"]),
    "latin-1": ("src,dst\nZoë,b\n".encode("latin-1"), "bad_id", [":2", "UTF-8"]),
    "utf-16": (CLEAN.encode("utf-16"), "bad_format", ["UTF-16"]),
    "empty": ("", "bad_format", ["empty"]),
    "cut gzip": (PACKED[: len(PACKED) // 2], "bad_format", ["cut short"]),
    "gzip checksum": (PACKED[:-8] + b"\0\0\0\0" + PACKED[-4:], "bad_format", ["damaged"]),
    "cut xz": (lzma.compress(CLEAN.encode())[:-20], "bad_format", ["cut short"]),
    "zip of two": (zipped(CLEAN, CLEAN), "bad_format", ["several files"]),
    "endless line": ("1,2\n3," + "4" * 2**25, "limit_exceeded", [":2", "16.0 MiB"]),
    "endless row": ("1," * 5000, "limit_exceeded", ["4096 columns"]),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals_give_place_and_cause(g, file, name):
    content, code, mentions = REFUSALS[name]
    with refused(code, "input.csv", "Nothing was loaded", *mentions):
        g.load_edges(file(content))
    assert g.info()["version"] == 0


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("1,2\n3,3\n", {"undirected": True}, [(1, 2, 1), (2, 1, 1), (3, 3, 1)]),
        ("1,2,5\n", {"reverse": True}, [(2, 1, 5)]),
        ("a,b,c\n1,2,3\n", {"src": "C", "dst": 1, "weight": "b"}, [(3, 1, 2)]),
        ("1;2;0,5\n", {"decimal": ","}, [(1, 2, 0.5)]),
        ("7,007\n", {"ids": "string"}, [("7", "007", 1)]),
        ("7,007\n", {"ids": "int64"}, [(7, 7, 1)]),
        ("1,18446744073709551615\n", {}, [(1, 2**64 - 1, 1)]),
        ("ann,bo\ncy,di\n", {"header": True}, [("cy", "di", 1)]),
        ("A B,C D\nC D,7\n", {}, [("A B", "C D", 1), ("C D", "7", 1)]),
        ('src,dst\n#a,"b, ""c"""\n', {"comments": ""}, [("#a", 'b, "c"', 1)]),
        ("u,w\nu,v\nv,u\n", {}, [("u", "w", 1), ("u", "v", 1), ("v", "u", 1)]),
        ("1:2\n", {"separator": ":"}, [(1, 2, 1)]),
    ],
)
def test_flags(g, file, text, flags, expected):
    g.load_edges(file(text), **flags)
    assert edges_of(g) == expected


def test_relations_bipartite_types_and_edge_features(g, file):
    path = file("user,verb,item,stars\n1,rates,1,4\n2,tags,1,\n2,rates,3,5\n")
    g.load_edges(path, type="user:x:movie", relation="verb", undirected=True)
    assert edges_of(g, "user:rates:movie") == [(1, 1, 1), (2, 3, 1)]
    assert edges_of(g, "movie:rev_tags:user") == [(1, 2, 1)]
    assert g.info()["nodes"] == 4
    batch = g.sample([2], [-1], type="user", edge_features=["stars"])
    assert batch.edge_features["movie", "rev_rates", "user"]["stars"].tolist() == [5]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_large_file_keeps_every_row_in_order(g, file, end):
    rng = np.random.default_rng(0)
    rows = (10 ** (rng.random((150_000, 3)) * [18, 5, 3])).astype(np.int64)
    rows[::1000, 0] *= -1
    g.load_edges(file(end.join("\t".join(map(str, row)) for row in rows.tolist())))
    assert edges_of(g) == [tuple(row) for row in rows.tolist()]


def test_node_table_types_and_gaps(g, file):
    rows = ["Name,ID,age,score,zip,member", '"Ann\nLee",5,31,0.5,02134,true', "NA,2,NA,1e3,,FALSE"]
    g.load_nodes(file("\n".join(rows)))
    names = ["Name", "age", "score", "zip", "member"]
    table = g.get_features([5, 2], names, fill=0)
    assert [table[name].tolist() for name in names] == [
        ["Ann\nLee", "NA"],
        [31, 0],
        [0.5, 1000],
        ["02134", ""],
        [True, False],
    ]
    assert [table[name].dtype for name in names] == [object, "int64", "float64", object, bool]
    with refused("unset_feature", "Node 2"):
        g.get_features([2], "age")
    with refused("bad_number", ":2, column 2", "int64"):
        g.load_nodes(file("id,age\n9,old\n"))
    with refused("ambiguous_input", "--decimal"):
        g.load_nodes(file("id;height\n9;1,75\n"))
    with refused("ambiguous_input", "header"):
        g.load_nodes(file("1,2\n3,4\n"))


def test_a_list_of_ids_with_spaces(g, file):
    g.load_nodes(file("id\nNew York\nLos Angeles\n"))
    assert sorted(g.nodes()) == ["Los Angeles", "New York"]


def test_several_files_load_together_or_not_at_all(g, file):
    first = file("1,2\n", "a.csv")
    with refused("not_found", "missing.csv"):
        g.load_edges([first, first.with_name("missing.csv")])
    with refused("invalid_argument", "undirected"):
        g.load_edges(first, directed=False)
    assert g.load_edges([first, file("dst src\n4 3\n", "b.txt")]) == 1
    assert edges_of(g) == [(1, 2, 1), (3, 4, 1)]


def test_published_files_give_their_documented_counts(data):
    with (data / "formats" / "expected.tsv").open() as listing:
        published = [row for row in csv.DictReader(listing, delimiter="\t") if row["edges"] != "0"]
    assert published
    for row in published:
        with shoal.open() as graph:
            sides = row["nodes"].split("x")
            graph.load_edges(data / "formats" / row["file"], type="a:to:b" if sides[1:] else None)
            info = graph.info()
        assert (info["nodes"], info["edges"]) == (sum(map(int, sides)), int(row["edges"])), row
        assert info["weight_sum"] == pytest.approx(float(row["weight_sum"]), 1e-6, abs=1e-5), row

"""Edge lists and node tables, as people save them."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest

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
    "joined by Excel": CLEAN.replace("2\n", "2\n\ufeffsrc,dst,weight\n"),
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
TRIPLES = "".join(f"{i * 37 % 1000} {i % 7} {i * 91 % 1000}\n" for i in range(300))
COMPLEX = "%%MatrixMarket matrix coordinate complex general\n1 1 1\n1 1 2 3\n"
REFUSALS = {
    "deep bad id": (LONG + "5,x\n", "bad_id", [":200001, column 2", '"x"', "--ids string"]),
    "deep short row": (LONG + "5\n6,7\n", "bad_format", [":200001", "1 column,"]),
    "bad first row": ("0,x\n1,2\n", "bad_id", [":1, column 2", "--header"]),
    "wide row": ("0,1\n1,2\n2,3,4\n", "bad_format", [":3", "3 columns"]),
    "empty id": ("0,1\n,2\n", "bad_id", [":2, column 1"]),
    "fractional id": ("0,1\n1.5,2\n", "bad_id", ['"1.5"']),
    "leading zero": ("7,1\n007,2\n", "ambiguous_input", ['"007"', "--ids string"]),
    "overflow": ("1,18446744073709551616\n", "bad_id", ["int64"]),
    "label as weight": ("1,2,follows\n", "bad_number", ["column 3", "--relation 3"]),
    "decimal comma": ("1;2;0,5\n", "bad_number", ["--decimal ,"]),
    "huge weight": ("1,2,0.5\n1,2,1e39\n", "bad_number", [":2", "float32"]),
    "date": ("src,dst,time\n1,2,01/02/2024\n", "ambiguous_input", [":2", "--dates dmy"]),
    "sources called id": ("id,friend,since\n1,2,2019\n", "ambiguous_input", ["--src and --dst"]),
    "mail": ("sender,subject,to_whom\n1,2,3\n", "ambiguous_input", ["--src and --dst"]),
    "only hashtags": ("src,dst\n#a,#b\n", "ambiguous_input", [":2", "--comments"]),
    "R's row names": ('"a" "b"\n"1" 10 20\n"2" 20 30\n', "ambiguous_input", [":1", "--no-header"]),
    "thousands": ("1;2;1.200\n1;3;950\n", "ambiguous_input", [":1", "--decimal ."]),
    "dates as weights": ("1,2,2024-01-31\n", "ambiguous_input", [":1", "--time 3"]),
    "no such day": ("src,dst,time\n1,2,2023-02-29\n", "bad_number", [":2", "--time none"]),
    "shortened time": ("src,dst,time\n1,2,1.44571E+12\n", "bad_number", [":2", "lost digits"]),
    "numbered triples": (TRIPLES, "ambiguous_input", ["--relation 2", "--weight 3"]),
    "KONECT bipartite": ("% bip unweighted\n1 1\n", "ambiguous_input", [":1", "--type"]),
    "users and movies": ("userId,movieId\n1,1\n", "ambiguous_input", ["--type user:to:movie"]),
    "complex": (COMPLEX, "unsupported", [":1", "complex", "real part"]),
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
    "latin-1": ("src,dst\nZoë,b\n".encode("latin-1"), "bad_id", [":2", "UTF-8", "--encoding"]),
    "utf-16": (CLEAN.encode("utf-16"), "bad_format", ["--encoding utf-16"]),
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
        ("# a b\n1 2\n", {"header": True}, [(1, 2, 1)]),
        ("a,b\nx,y\na,b\ny,z\n", {"header": True}, [("x", "y", 1), ("y", "z", 1)]),
        (",0,1\n0,5,6\n", {}, [(5, 6, 1)]),
        ("1 2 0.5 100 likes\n", {"relation": 5}, [(1, 2, 0.5)]),
        ('src,dst\n"say \\"hi\\"","C:\\"\n', {}, [('say "hi"', "C:\\", 1)]),
        ('src\tdst\n"Weird Al" Y\t"b"\n', {}, [('"Weird Al" Y', "b", 1)]),
        ("userId,movieId\n1,1\n", {"type": "node"}, [(1, 1, 1)]),
        ("src,dst\nZoë,€\n".encode("cp1252"), {"encoding": "cp1252"}, [("Zoë", "€", 1)]),
        ("src,dst\nZoë,b\n".encode("latin-1"), {"encoding": "latin-1"}, [("Zoë", "b", 1)]),
        (
            "src\tdst\r\n東京\tدمشق\r\n".encode("utf-16"),
            {"encoding": "utf-16"},
            [("東京", "دمشق", 1)],
        ),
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
    for grouped in ("1.234,5", "-1\u00a0234", "1'234.5"):
        with refused("ambiguous_input", "thousands"):
            g.load_nodes(file(f"id;height\n9;{grouped}\n"), decimal=",")
    with refused("ambiguous_input", "header"):
        g.load_nodes(file("1,2\n3,4\n"))


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("userId,state\n1,ID\n2,CA\n", {}, {"state": ["ID", "CA"]}),
        (
            "id,rdfs:label,dc:date\n1,a,b\n2,c,d\n",
            {},
            {"rdfs:label": ["a", "c"], "dc:date": ["b", "d"]},
        ),
        ("id:ID,x:int[]\n1,4;5;6\n2,7;8;9\n", {}, {"x": [[4, 5, 6], [7, 8, 9]]}),
        ("id\tx\n1\t1 2\n2\t[3, 4]\n", {"declare": "x=int8[2]"}, {"x": [[1, 2], [3, 4]]}),
        ("Unnamed: 0,user,age\n0,1,30\n1,2,40\n", {"id": "user"}, {"age": [30, 40]}),
    ],
)
def test_node_tables_that_look_like_others(g, file, text, flags, expected):
    g.load_nodes(file(text), **flags)
    found = g.get_features([1, 2], list(expected))
    assert {name: values.tolist() for name, values in found.items()} == expected
    with refused("ambiguous_input", "--id"):
        g.load_nodes(file("Unnamed: 0,user,age\n0,17,30\n"))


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

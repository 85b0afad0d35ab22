"""Files that hold several types, and tables that come in several files."""

import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from support import edges_of, refused

CLUSTER = (2, 1)

PEOPLE = (
    "~id,~label,name:String,born:Int,x:Float[]\r\n"
    "p1,person;actor,Ann,1970,1;2\r\np2,person,007,,3;4\r\nf1,film,Up,,\r\n"
)
CREDITS = "~id,~from,~to,~label,pay:Double\r\ne1,p1,f1,acts,2.5\r\ne2,p1,p2,knows,\r\n"


def features_of(g, type):
    return list(g.info()["node_types"][type]["features"])


def test_gremlins_labels_become_types(g, file):
    g.load_nodes(file(PEOPLE))
    g.load_edges(file(CREDITS), weight="pay")
    assert edges_of(g, "person:acts:film") == [("p1", "f1", 2.5)]
    assert edges_of(g, "person:knows:person") == [("p1", "p2", 1)]
    assert features_of(g, "film") == ["name"]
    found = g.get_features(["p1", "p2"], ["name", "born", "x", "labels"], type="person", fill=0)
    assert {name: values.tolist() for name, values in found.items()} == {
        "name": ["Ann", "007"],
        "born": [1970, 0],
        "x": [[1, 2], [3, 4]],
        "labels": ["person;actor", ""],
    }
    with refused("unknown_node", ":2, column 3", "nodes first"):
        g.load_edges(file("~id,~from,~to,~label\ne3,p1,f9,acts\n"))
    with refused("bad_number", ":3", "earlier edges"):
        g.load_edges(file(CREDITS.replace("f1,acts,2.5", "p2,knows,")[:-2] + "1\n"), weight="pay")
    with refused("bad_number", ":2, column 3", "int64"):
        g.load_nodes(file("~id,~label,n:int\nq,thing,1.5\n"))


def test_neo4js_id_spaces_keep_equal_ids_apart(g, file):
    g.load_nodes(file("userId:ID(user),:LABEL,:IGNORE\n1,Admin,x\n"))
    g.load_nodes(file(":ID(movie),title\n1,Up\n"))
    g.load_edges(file(":START_ID(user),stars:int,:END_ID(movie),:TYPE\n1,5,1,RATES\n"))
    assert edges_of(g, "user:RATES:movie") == [(1, 1, 1)]
    assert (g.info()["nodes"], features_of(g, "user")) == (2, ["label"])
    with refused("ambiguous_input", ":2, column 1", "both", "--type"):
        g.load_edges(file(":START_ID,:END_ID,:TYPE\n1,1,RATES\n"))


def test_a_type_that_is_given_wins_over_labels(g, file):
    g.load_nodes(file(PEOPLE), type="node")
    g.load_edges(file(CREDITS), type="node:to:node")
    assert edges_of(g) == [("p1", "f1", 1), ("p1", "p2", 1)]
    assert g.edges(features="label").features["label"].tolist() == ["acts", "knows"]


def test_any_column_can_give_types(g, file):
    g.load_nodes(file("name,kind\nann,person\noslo,city\n"), id="name", label="kind")
    g.load_edges(file("head,relation,tail\nann,lives in,oslo\n"))
    assert edges_of(g, "person:lives in:city") == [("ann", "oslo", 1)]


@pytest.mark.parametrize("text", ["h,r,t\n1,7,2\n", "subject\tpredicate\tobject\n1\t7\t2\n"])
def test_triples_with_a_header(g, file, text):
    g.load_edges(file(text))
    assert edges_of(g, "node:7:node") == [(1, 2, 1)]


def write_all(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(
            gzip.compress(text.encode()) if ".gz" in name else text.encode()
        )
    return folder


@pytest.mark.parametrize("header", [None, True])
def test_a_directory_of_parts_is_one_table(g, tmp_path, header):
    parts = {
        "_SUCCESS": "",
        ".part-1.crc": "junk",
        "part-1": "",
        "part-2": "to,from,score\n2,1,1\n",
        "part-9.gz": "TO,FROM,SCORE\n4,3,2\n",
        "part-10": "6,5,0.5\n",
        "part-11": "to,from,score\n",
    }
    loaded = g.load_edges(write_all(tmp_path / "parts", parts), header=header)
    assert edges_of(g) == [(1, 2, 1), (3, 4, 1), (5, 6, 1)]
    assert g.edges(features="score").features["score"].tolist() == [1, 2, 0.5]
    assert "3 more files" in loaded.summary


def test_a_header_in_a_file_of_its_own(g, file):
    rows = file("ann,bob,2024-01-31\n", "rows.csv")
    g.load_edges([file(":START_ID,:END_ID,time\n", "header.csv"), rows])
    assert (edges_of(g), g.edges().time.tolist()) == ([("ann", "bob", 1)], [1706659200])


def test_a_later_file_of_text_may_have_its_own_header(g, file):
    first = file("src,dst\nann,bob\n", "a.csv")
    with refused("ambiguous_input", "b.csv:1", "--header"):
        g.load_edges([first, file("person,friend\ncat,dan\n", "b.csv")])
    g.load_edges([first, file("bob,cat\n", "b.csv")], header=True)
    assert edges_of(g) == [("ann", "bob", 1), ("bob", "cat", 1)]


def test_a_directory_of_other_files_is_refused(g, tmp_path):
    write_all(tmp_path / "set", {"edges.csv": "src,dst\n1,2\n", "nodes.csv": "id,label\n1,2\n"})
    with refused("bad_format", "nodes.csv", "other columns"):
        g.load_edges(tmp_path / "set")
    konect = {"out.x": "% sym unweighted\n% 3 2 2\n1 2\n", "meta.x": "name: x\n", "README.x": "x"}
    warnings = g.load_edges(write_all(tmp_path / "x", konect)).warnings
    assert edges_of(g) == [(1, 2, 1)]
    assert "--undirected" in warnings[0] and "cut short" in warnings[1]


def ogb(files):
    return {f"{name}.csv.gz": text for name, text in files.items()}


ONE_GRAPH = {
    "raw/num-node-list": "4\n",
    "raw/num-edge-list": "2\n",
    "raw/edge": "0,1\n1,2\n",
    "raw/edge_weight": "3\n4\n",
    "raw/edge-feat": "0.5\n1.5\n",
    "raw/node-feat": "1,0\n0.5,0\n0,0\n2,3\n",
    "raw/node-label": '1\n0\n""\n2\n',
    "raw/node_year": "2001\n2002\n2003\n2004\n",
    "split/time/train": "3\n0\n",
    "split/time/test": "1\n",
}


def test_a_set_of_ogb(g, tmp_path):
    g.load_edges(write_all(tmp_path / "set", ogb(ONE_GRAPH)), undirected=True)
    assert edges_of(g) == [(0, 1, 3), (1, 0, 3), (1, 2, 4), (2, 1, 4)]
    assert g.edges(features="edge_attr").features["edge_attr"].tolist() == [[0.5]] * 2 + [[1.5]] * 2
    found = g.get_features(range(4), ["x", "y", "year", "split"], fill=-1)
    assert (found["x"].dtype, found["y"].dtype) == (np.float32, np.int64)
    assert {name: values.tolist() for name, values in found.items()} == {
        "x": [[1, 0], [0.5, 0], [0, 0], [2, 3]],
        "y": [1, 0, -1, 2],
        "year": [2001, 2002, 2003, 2004],
        "split": ["train", "test", "", "train"],
    }


@pytest.mark.parametrize(
    ("change", "code", "mention"),
    [
        ({"raw/edge": "0,1\n"}, "bad_format", "ends after 1 row"),
        ({"raw/node_year": "1\n" * 5}, "bad_format", "goes on after 4 rows"),
        ({"raw/edge": "0,1\n1,4\n"}, "bad_id", "node 4"),
        ({"raw/num-node-list": f"{2**50}\n"}, "limit_exceeded", "declares"),
    ],
)
def test_a_broken_set_of_ogb(g, tmp_path, change, code, mention):
    with refused(code, mention):
        g.load_edges(write_all(tmp_path / "set", ogb(ONE_GRAPH | change)))
    assert g.info()["version"] == 0


def test_ogbs_graphs_are_numbered_on(g, tmp_path):
    files = {"num-node-list": "2\n1\n3\n", "num-edge-list": "1\n0\n2\n", "edge": "0,1\n0,1\n2,0\n"}
    loaded = g.load_edges(write_all(tmp_path / "raw", ogb(files | {"graph-label": "0\n1\n0\n"})))
    assert edges_of(g) == [(0, 1, 1), (3, 4, 1), (5, 3, 1)]
    assert g.get_features(range(6), "graph")["graph"].tolist() == [0, 0, 1, 2, 2, 2]
    assert 'Left out: "graph-label.csv.gz"' in loaded.summary


def test_a_set_of_ogb_with_types(g, tmp_path):
    files = {
        "raw/num-node-dict": "author,paper\n1,2\n",
        "raw/triplet-type-list": "author,writes,paper\n",
        "raw/relations/author___writes___paper/edge": "0,0\n0,1\n",
        "raw/relations/author___writes___paper/num-edge-list": "2\n",
        "raw/node-feat/paper/node-feat": "0.5\n1.5\n",
        "raw/node-label/paper/node-label": "7\n8\n",
        "split/time/paper/valid": "1\n",
    }
    g.load_edges(write_all(tmp_path / "mag", ogb(files)))
    assert edges_of(g, "author:writes:paper") == [(0, 0, 1), (0, 1, 1)]
    g.load_edges(tmp_path / "mag", reverse=True)
    assert edges_of(g, "paper:writes:author") == [(0, 0, 1), (1, 0, 1)]
    assert (features_of(g, "author"), features_of(g, "paper")) == ([], ["x", "y", "split"])


def test_every_real_kind_of_matrix_market_agrees_with_scipy(g, tmp_path):
    rng = np.random.default_rng(0)
    half = np.tril(rng.integers(0, 4, (5, 5)), -1)
    matrices = {"general": half, "symmetric": half + half.T + np.eye(5, dtype=int)}
    matrices |= {"hermitian": matrices["symmetric"], "skew-symmetric": half - half.T}
    for symmetry, matrix in matrices.items():
        for field in ("real", "integer", "pattern"):
            for form in (np.array, scipy.sparse.coo_array)[field == "pattern" :]:
                path, type = tmp_path / "m.mtx", f"n:{symmetry} {field} {form.__name__}:n"
                if field == "pattern" and symmetry == "skew-symmetric":
                    continue
                scipy.io.mmwrite(path, form(matrix), field=field, symmetry=symmetry)
                g.load_edges(path, type=type)
                expected = scipy.sparse.coo_array(scipy.io.mmread(path)).toarray()
                found = np.zeros((5, 5))
                for source, destination, weight in edges_of(g, type):
                    found[source, destination] += weight
                assert np.array_equal(found, expected), type
                assert form is not np.array or len(edges_of(g, type)) == 25


def test_fortrans_exponents_and_values_beyond_float32(g, file):
    banner = "%%MatrixMarket matrix coordinate double general\n2 2 1\n"
    g.load_edges(file(banner + "1 2 2.5D+01\n"))
    with refused("bad_number", ":3", "--weight none"):
        g.load_edges(file(banner + "2 1 1e-60\n"))
    g.load_edges(file(banner + "2 1 1e-60\n"), weight="none")
    assert edges_of(g) == [(0, 1, 25), (1, 0, 1)]

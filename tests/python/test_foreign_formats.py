"""Files and frames that other libraries wrote, and that those libraries read."""

import gzip

import deltalake
import networkx as nx
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import shoal
from support import cli, edges_of, refused

CLUSTER = (2, 1)


def values(g, name, fill=None):
    return g.get_features(g.nodes(), name, fill=fill)[name].tolist()


@pytest.mark.parametrize("format", ["parquet", "feather"])
def test_partitions_become_columns(g, tmp_path, format):
    parts = {"zip": ["01234", "a/b", None], "year": [2020, -1, 2020], "kept": [True, False, True]}
    table = pa.table({"id": [1, 2, 3], "age": [30, 40, 50]} | parts)
    options = {"format": format, "partitioning": list(parts), "partitioning_flavor": "hive"}
    pyarrow.dataset.write_dataset(table, tmp_path, **options)
    g.load_nodes(tmp_path)
    assert values(g, "zip", "?") == ["01234", "a/b", "?"] and values(g, "age") == [30, 40, 50]
    assert (values(g, "year"), values(g, "kept")) == (parts["year"], parts["kept"])


def test_orc(g, tmp_path):
    pyarrow.orc.write_table(pa.table({"src": [1, 2], "dst": [2, 3]}), tmp_path / "edges")
    g.load_edges(tmp_path)
    assert edges_of(g) == [(1, 2, 1), (2, 3, 1)]


def test_parts_may_gain_columns_and_lie_among_other_files(g, tmp_path):
    pq.write_table(pa.table({"id": pa.array([1], pa.int32())}), tmp_path / "part-0")
    pq.write_table(pa.table({"age": [40], "id": [2**40]}), tmp_path / "part-1")
    for name in ("README.md", "_SUCCESS", ".part-0.crc", "schema.yaml"):
        (tmp_path / name).write_text("About\n")
    (warning,) = g.load_nodes(tmp_path).warnings
    assert "schema.yaml" in warning
    assert (g.nodes().tolist(), values(g, "age", -1)) == ([1, 2**40], [-1, 40])
    for name in ("part-2.parquet", "more.csv.gz"):
        (tmp_path / name).touch()
        with refused("bad_format", name):
            g.load_nodes(tmp_path)
        (tmp_path / name).unlink()
    pq.write_table(pa.table({"id": ["x"]}), tmp_path / "part-2")
    with refused("bad_format", "not one table"):
        g.load_nodes(tmp_path)


def test_a_delta_table_gives_its_current_rows(g, tmp_path):
    def write(src, mode):
        table = pa.table({"src": src, "dst": [9] * len(src), "day": ["a b", "c"][: len(src)]})
        deltalake.write_deltalake(tmp_path, table, mode=mode, partition_by=["day"])

    write([1, 2], "error")
    write([3, 4], "overwrite")
    write([5], "append")
    deltalake.DeltaTable(tmp_path).delete("src = 3")
    g.load_edges(tmp_path)
    edges = g.edges(features="day")
    assert sorted(zip(edges.src, edges.features["day"], strict=True)) == [(4, "c"), (5, "a b")]
    for part in (tmp_path / "day=c", sorted(tmp_path.glob("day=c/*.parquet"))):
        with refused("ambiguous_input", "Delta Lake", "_delta_log"):
            g.load_edges(part)


@pytest.mark.parametrize(
    ("log", "name"),
    [(".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_other_tables_with_a_log_are_named(tmp_path, log, name):
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    folder = tmp_path / ("data" if name == "Iceberg" else "day=1")
    folder.mkdir()
    pq.write_table(pa.table({"src": [1], "dst": [2]}), folder / "0.parquet")
    for path in (tmp_path, folder):
        with shoal.open() as g, refused("unsupported", name):
            g.load_edges(path)


@pytest.mark.parametrize("form", ["frame", "lazy", "columns", "feather", "parquet"])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["Lima", "Oslo"])], ids=str)
def test_polars(tmp_path, form, dtype):
    city, account = pl.Series(["Oslo", None, "Lima"], dtype=dtype), [2**53 + 1, 7, None]
    frame = pl.DataFrame({"id": [1, 2, 3], "city": city, "account": account})
    frame.write_ipc(tmp_path / "feather")
    frame.write_parquet(tmp_path / "parquet")
    forms = {"frame": frame, "lazy": frame.lazy(), "columns": frame.to_dict()}
    with shoal.open() as g:
        g.load_nodes(forms.get(form, tmp_path / form))
        assert values(g, "city", "?") == ["Oslo", "?", "Lima"]
        assert values(g, "account", -1) == [2**53 + 1, 7, -1]


def test_gaps_do_not_turn_integers_into_floats(g):
    gap = [2**53 + 1, None]
    for column in (pl.Series(gap), pl.DataFrame(gap), pa.array(gap), pa.chunked_array([gap])):
        with refused("bad_number", "missing values"):
            g.set_features([1, 2], {"account": column})
    with refused("type_mismatch", "'zip'"):
        g.load_nodes({"id": [1, 2], "zip": np.array([1234, "N1"], object)})


@pytest.mark.parametrize("form", ["bsr", "dia", "csr", "coo"])
def test_a_sparse_matrix_has_only_its_entries(g, tmp_path, form):
    dense = np.zeros((4, 4))
    dense[0, 1], dense[2, 3] = 1, 2
    matrix = scipy.sparse.bsr_array(dense, blocksize=(2, 2)) if form == "bsr" else None
    matrix = scipy.sparse.coo_array(dense).asformat(form) if matrix is None else matrix
    stored = matrix.nnz
    scipy.sparse.save_npz(tmp_path / "m.npz", matrix)
    g.load_edges([matrix, tmp_path / "m.npz"])
    g.load_feature("x", tmp_path / "m.npz")
    assert edges_of(g) == [(0, 1, 1), (2, 3, 2)] * 2 and values(g, "x") == dense.tolist()
    assert matrix.nnz == stored


WRITERS = {
    "graphml": nx.write_graphml,
    "graphml.gz": nx.write_graphml,
    "gexf": nx.write_gexf,
    "gml": nx.write_gml,
    "net": nx.write_pajek,
    "edgelist": lambda graph, path: nx.write_edgelist(graph, path, delimiter="\t"),
    "object": None,
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph, nx.MultiDiGraph])
def test_random_networks_come_back_from_each_format(tmp_path, suffix, kind):
    random = np.random.default_rng(0)
    for ids in (list(range(-3, 9)), [f"né {i}" for i in range(12)]):
        graph = kind()
        graph.add_nodes_from(ids, colour="#f00")
        for u, v, weight in random.integers(1, 12, size=(40, 3)).tolist():
            graph.add_edge(ids[u], ids[v], weight=weight / 4, note=f"#{weight}")
        source = graph if suffix == "object" else tmp_path / f"g.{suffix}"
        if suffix != "object":
            WRITERS[suffix](graph, source)
        has_nodes = suffix != "edgelist"
        with shoal.open() as g:
            g.load_edges(source, undirected=not has_nodes and kind is nx.Graph)
            assert sorted(edges_of(g)) == sorted(graph.to_directed().edges(data="weight"))
            edges = g.edges(features="note")
            assert edges.features["note"].tolist() == [f"#{w * 4:.0f}" for w in edges.weight]
            if has_nodes:
                assert g.nodes().tolist() == sorted(ids) and values(g, "colour") == ["#f00"] * 12


def test_an_undirected_network_is_not_doubled_twice(g):
    graph = nx.Graph([(1, 2, {"weight": 3}), (2, 2)])
    g.load_edges(graph, undirected=True)
    assert edges_of(g) == [(1, 2, 3), (2, 1, 3), (2, 2, 1)]
    with refused("bad_id", "Relabel"):
        g.load_edges(nx.grid_2d_graph(2, 2))
    with refused("unsupported", "one type"):
        g.load_edges(graph, type="user:rates:movie")


def test_pajek_is_read_only_where_networkx_is_right(g, file):
    vertices = '*Vertices 2\r\n1 "a"\r\n2 "b"\r\n'
    g.load_edges(file(vertices + "*Arcs\r\n*Edges\r\n1 2 0.5\r\n"))
    assert edges_of(g) == [("a", "b", 0.5), ("b", "a", 0.5)]
    wrong = "*Arcs\n1 2\n*Edges\n2 1\n", "*Arcslist\n1 2 2\n"
    for text in (*(vertices + rest for rest in wrong), vertices.replace("b", "a")):
        with refused("unsupported", "Pajek"):
            g.load_edges(file(text))


def test_an_edge_list_of_networkx_keeps_its_order(g, file):
    g.load_edges(file("# Saved\r\n3,1,{'weight': 2, 'a': 1} \r\n\r\n1,2,{}\r\n3,2,{}"))
    assert edges_of(g) == [(3, 1, 2), (1, 2, 1), (3, 2, 1)]


def test_a_damaged_or_packed_file_is_named(g, file):
    with refused("bad_format", "not GraphML"):
        g.load_edges(file('<?xml version="1.0"?>\n<graphml><graph'))
    with refused("bad_format", "not NetworkX edge list"):
        g.load_edges(file("1 2 {}\n3 4 {'weight': np.float64(1)}\n"))
    table = pa.BufferOutputStream()
    pq.write_table(pa.table({"src": [1], "dst": [2]}), table)
    with refused("bad_format", "is Parquet", "Unpack"):
        g.load_edges(file(gzip.compress(table.getvalue())))


def test_the_command_line_reads_what_python_does(tmp_path, file):
    pq.write_table(pa.table({"a": [1, 2], "b": [2, 3], "w": [5, 6]}), tmp_path / "e=1.parquet")
    (tmp_path / "pyarrow.py").write_text("raise SystemExit('The working directory was imported')")
    command = "load", "g", "--edges", "e=1.parquet", "--nodes", "-", "--declare", "zip=string"
    command += "--weight", "w", "--reverse", "--threads", 1
    for run, flags in enumerate([["--dry-run"], [], ["--dry-run"]]):
        done = cli(*command, *flags, cwd=tmp_path, input="id,zip\n1,10\n2,20\n3,30\n")
        assert (done.returncode, done.stdout.count("e=1.parquet")) == (0, 1)
        assert done.stderr.count("Warning: ") == done.stderr.count("doubles them") == (run == 2)
        assert (tmp_path / "g").exists() == (run > 0)
    with shoal.open(tmp_path / "g") as g:
        assert (edges_of(g), values(g, "zip")) == ([(2, 1, 5), (3, 2, 6)], ["10", "20", "30"])
    scipy.sparse.save_npz(tmp_path / "x.npz", scipy.sparse.csr_array([[1.0], [2.0]]))
    flags = "--feature", "x=x.npz", "--row-ids", file("id\n3\n1\n")
    assert cli("load", "g", *flags, cwd=tmp_path).returncode == 0
    with shoal.open(tmp_path / "g") as g:
        assert values(g, "x", 0) == [[2], [0], [1]]
    done = cli("load", "g", "--edges", "e=1.parquet", "--weight", "nothing", cwd=tmp_path)
    assert done.returncode == 2 and "Traceback" not in done.stderr and "nothing" in done.stderr

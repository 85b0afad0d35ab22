"""Tables with keys, links and times, from frames and files."""

import shutil
import uuid
from datetime import time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import shoal
from support import ROOT, cli, refused
from tables import SHOP, column, day, loaded_shop, pairs, rows_and_links, seconds, shop

CLUSTER = 3, 2


def test_rows_become_nodes_and_foreign_keys_edges(g):
    assert g.load_tables(shop(), **SHOP) == 1
    assert g.nodes(type="customer").tolist() == ["ann", "bob", "cy", "di"]
    assert pairs(g, "order", "customer_id", "customer") == {10: "ann", 11: "ann", 12: "bob"}
    assert pairs(g, "line", "order_id", "order") == {0: 10, 1: 10, 2: 11, 3: 12}
    assert column(g, "customer", "country") == {"ann": "NO", "bob": "DE", "cy": "DE", "di": "DE"}
    assert column(g, "customer", "note") == {"ann": "a", "bob": "b", "cy": None, "di": "c"}
    assert list(column(g, "line", "time").values()) == [seconds(day(n)) for n in (13, 13, 15, 14)]
    assert g.info()["node_types"]["order"]["table"] == {
        "key": ["id"],
        "links": {"customer_id": "customer"},
        "time": "placed_at",
    }


def test_columns_come_as_matrices(g):
    table = {
        "id": [1, 2, 3, 4],
        "small": pa.array([-128, None, 5, 0], pa.int8()),
        "big": [1.5, None, -2.0, 0.0],
        "flag": [False, True, None, False],
        "word": ["y", "x", "y", "y"],
        "gap": ["p", "p", None, "p"],
        "on": [day(1), None, day(3), day(4)],
    }
    g.load_tables({"t": table}, keys={"t": "id"}, times={"t": None})
    g.set_features([1, 2], {"label": [7, 8]})
    names = ["x_num", "x_cat", "x_date"]
    for found in g.get_features([1, 2, 3], names), g.sample([1, 2, 3], [], features=names).features:
        expected = np.array([[1.5, -128], [np.nan, np.nan], [-2, 5]], np.float32)
        np.testing.assert_array_equal(found["x_num"], expected, strict=True)
        assert found["x_cat"].tolist() == [[0, 0, 0], [1, 0, 1], [-1, -1, 0]]
        assert found["x_date"].tolist() == [[seconds(day(1))], [-(2**63)], [seconds(day(3))]]
    assert g.columns()["numerical"] == ["big", "small"]
    assert g.columns()["categorical"] == ["flag", "gap", "word"]
    with refused("unknown_node"):
        g.get_features([9], ["x_num"])


def test_a_category_keeps_its_code(g):
    g.load_tables(shop(), **SHOP)
    assert g.categories("country") == ["DE", "NO"]
    g.load_tables({"customer": {"id": list("uvwxy"), "country": ["SE"] * 4 + ["NO"]}})
    g.set_features(["ann"], {"country": ["FI"]}, type="customer")
    assert g.categories("country") == ["DE", "NO", "SE", "FI"]
    found = g.get_features(["ann", "bob", "u", "y"], ["x_cat", "country"], type="customer")
    assert found["x_cat"].ravel().tolist() == [3, 0, 2, 1]
    assert found["country"].tolist() == ["FI", "DE", "SE", "NO"]


def test_strings_are_text_if_the_whole_column_says_so():
    words = ["same"] * 100_000 + [f"word {i}" for i in range(5000)]
    table = {"t": {"word": words}}
    graph = shoal.open()
    graph.load_tables(table)
    assert graph.columns()["text"] == ["word"]
    assert list(column(graph, "t", "word").values()) == words
    many = {"t": {"word": [str(i) for i in range(40_000)]}}
    with refused("limit_exceeded", "32,767 categories", '"text"'):
        shoal.open().load_tables(many, kinds={"t": {"word": "categorical"}})


def test_other_types_keep_their_meaning():
    id = uuid.UUID(int=5)
    table = pa.table(
        {
            "id": pa.array([id.bytes, bytes(16)], pa.uuid()),
            "tags": [["a", "é"], None],
            "sizes": [[1], [2, 3]],
            "vector": [[0.5, 1.0], [2.0, 3.0]],
            "took": [timedelta(milliseconds=1500), None],
            "time": [time(8, 30), None],
            "rank": pa.array([7, 9]).dictionary_encode(),
            "photo": [b"\xff", b""],
        }
    )
    graph = shoal.open()
    [warning] = graph.load_tables({"t": table}, keys={"t": "id"}).warnings
    assert "'photo'" in warning
    assert graph.columns() == {
        "numerical": ["took"],
        "categorical": ["rank"],
        "timestamp": [],
        "list": ["sizes", "tags"],
        "text": ["time_"],
        "embedding": ["vector"],
    }
    names = "tags", "sizes", "vector", "took", "time_", "rank"
    row = [column(graph, "t", name)[str(id)] for name in names]
    assert row == ['["a","é"]', "[1]", [0.5, 1.0], 1.5, "08:30:00", "7"]


def test_a_key_of_several_columns(g):
    tables = {
        "seat": {"row": ["a,b", "a"], "number": ["c", "b,c"], "price": [1, 2]},
        "ticket": {"id": [1, 2, 3], "r": ["a", "a,b", None], "n": ["b,c", "c", "c"]},
    }
    keys = {"seat": ("row", "number"), "ticket": "id"}
    g.load_tables(tables, keys=keys, links={"ticket": {("r", "n"): "seat"}})
    assert pairs(g, "ticket", "r_n", "seat") == {1: r"a,b\,c", 2: r"a\,b,c"}


@pytest.mark.parametrize("ids", [[1, 2], ["1", "2"]])
def test_tables_may_refer_to_each_other_and_to_themselves(g, ids):
    tables = {
        "store": {"id": ids, "boss": [ids[1], None]},
        "staff": {"id": ids, "store": [ids[1], ids[0]], "chief": [ids[1], ids[1]]},
    }
    links = {"store": {"boss": "staff"}, "staff": {"store": "store", "chief": "staff"}}
    g.load_tables(tables, keys=dict.fromkeys(tables, "id"), links=links)
    assert pairs(g, "store", "boss", "staff") == {ids[0]: ids[1]}
    assert pairs(g, "staff", "store", "store") == {ids[0]: ids[1], ids[1]: ids[0]}
    assert pairs(g, "staff", "chief", "staff") == dict.fromkeys(ids, ids[1])


def test_a_dangling_key_makes_no_row(g):
    tables = shop()
    tables["order"].loc[1, "customer_id"] = "nobody"
    loaded = g.load_tables(tables, **SHOP)
    assert "2 linked, 1 null, 1 dangling" in loaded.summary
    assert "its row 2" in loaded.warnings[0]
    assert g.info()["node_types"]["customer"]["nodes"] == 4


def saved(folder, write):
    folder.mkdir()
    for name, frame in shop().items():
        write(frame, folder / name)
    return folder


def under_a_title(frame, path):
    text = frame.to_csv(index=False, lineterminator="\r\n")
    path.with_suffix(".csv").write_text("\ufeffExported today\r\n\r\n" + text + "\r\n\r\n")


WAYS = {
    "csv": lambda frame, path: frame.to_csv(f"{path}.csv", index=False),
    "index": lambda frame, path: frame.to_csv(f"{path}.csv.gz"),
    "tabs": lambda frame, path: frame.to_csv(f"{path}.TSV", sep="\t", index=False),
    "dmy": lambda frame, path: frame.to_csv(f"{path}.csv", index=False, date_format="%d/%m/%Y"),
    "title": under_a_title,
    "parquet": lambda frame, path: frame.to_parquet(f"{path}.parquet"),
    "indexed": lambda frame, path: frame.set_index(frame.columns[0]).to_parquet(f"{path}.pq"),
    "excel": lambda frame, path: frame.to_excel(f"{path}.xlsx", index=False),
}


def comparable(graph):
    return {key: held for key, held in rows_and_links(graph).items() if "row_hash" not in key}


@pytest.mark.parametrize("way", WAYS)
def test_a_folder_gives_what_frames_do(tmp_path, way):
    graph = shoal.open()
    graph.load_tables(saved(tmp_path / "shop", WAYS[way]), **SHOP)
    assert comparable(graph) == comparable(loaded_shop())
    assert graph.columns("order") == loaded_shop().columns("order")


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.table, lambda frame: pa.table(frame).to_reader()]
)
def test_other_frames_give_what_pandas_does(convert):
    graph = shoal.open()
    graph.load_tables({name: convert(frame) for name, frame in shop().items()}, **SHOP)
    assert comparable(graph) == comparable(loaded_shop())


def test_names_match_in_any_case():
    graph = loaded_shop()
    graph.load_tables({"Order": {"ID": [10], "Customer_ID": ["cy"], "PAID": [False]}})
    assert pairs(graph, "order", "customer_id", "customer")[10] == "cy"
    assert column(graph, "order", "paid")[10] is False
    assert len(graph.info()["node_types"]) == 3


@pytest.mark.parametrize("name", ["p.csv", None])
def test_a_foreign_key_that_pandas_made_floats(tmp_path, name):
    child = pd.DataFrame({"parent": [2, None, 1]})
    if name:
        child.assign(other=1).to_csv(child := tmp_path / name, index=False)
    graph = shoal.open()
    tables = {"p": {"id": [1, 2]}, "c": child}
    graph.load_tables(tables, keys={"p": "id"}, links={"c": {"parent": "p"}})
    assert pairs(graph, "c", "parent", "p") == {0: 2, 2: 1}


def test_the_command_proposes_a_schema_and_loads_by_it(tmp_path):
    folder, graph = saved(tmp_path / "shop", WAYS["csv"]), tmp_path / "graph"
    unsaid = cli("load", tmp_path / "other", "--tables", folder)
    assert unsaid.returncode == 1 and "--dry-run" in unsaid.stderr
    proposal = cli("load", graph, "--tables", folder, "--dry-run")
    assert "3 linked, 1 null, 0 dangling" in proposal.stdout and not graph.exists()
    (tmp_path / "shop.toml").write_text(proposal.stdout)
    (folder / "labels.csv").write_text("customer_id,label\nann,1\n")
    done = cli("load", graph, "--tables", folder, "--schema", tmp_path / "shop.toml")
    assert (done.returncode, done.stderr) == (0, "")
    with shoal.open(graph) as stored:
        assert comparable(stored) == comparable(loaded_shop())


def test_a_proposal_keeps_odd_names_as_text(tmp_path, capsys):
    tables = {'a "b" #c': {"id": [1, 2], "x = 1]'\\": [3, 4]}}
    graph = shoal.open()
    graph.load_tables(tables, dry_run=True)
    (tmp_path / "s.toml").write_text(capsys.readouterr().out)
    graph.load_tables(tables, schema=tmp_path / "s.toml")
    assert column(graph, 'a "b" #c', "x = 1]'\\") == {1: 3, 2: 4}


def test_retrosheet_is_proposed_as_it_is(data, capsys):
    tomllib = pytest.importorskip("tomllib")
    only = ["games", "parks", "players", "teams", "ejections"]
    shoal.open().load_tables(data / "retrosheet", only=only, dry_run=True)
    tables = tomllib.loads(capsys.readouterr().out)["tables"]
    assert [tables[name]["key"] for name in only] == [f"{n[:-1]}_id" for n in only[:4]] + [[]]
    assert [name for name in only if "time" in tables[name]] == ["games", "ejections"]
    assert tables["games"]["links"] == {
        **dict.fromkeys(["home_team_id", "away_team_id"], "teams"),
        "park_id": "parks",
        **dict.fromkeys(["winner_id", "loser_id", "saver_id"], "players"),
    }


@pytest.mark.parametrize(
    ("change", "code", "mentions"),
    [
        ({"keys": {"customer": "nr"}}, "invalid_argument", ['"order"', "no key"]),
        ({"keys": {"customer": "nr", "order": "id"}}, "invalid_argument", ['no column "nr"']),
        ({"keys": {"customer": "country", "order": "id"}}, "bad_id", ['"DE" comes twice']),
        ({"keys": {"customer": "note", "order": "id"}}, "bad_id", ["row 2", "is empty"]),
        ({"keys": {"custmer": "id"}}, "unknown_type", ['"custmer"', '"customer"']),
        ({"links": {"order": {"buyer": "customer"}}}, "invalid_argument", ['"buyer"']),
        ({"links": {"order": {"customer_id": "client"}}}, "unknown_type", ['"client"']),
        ({"links": {"order": {"customer_id": "order"}}}, "bad_id", ['"ann" is not a key']),
        ({"times": {"order": "when"}}, "invalid_argument", ['"when"']),
        ({"times": {"line": "order_id"}}, "invalid_argument", ["which has none"]),
        ({"times": {"order": "placed_at", "line": "count"}}, "type_mismatch", ["plain numbers"]),
        ({"kinds": {"order": {"paid": "bool"}}}, "invalid_argument", ["categorical"]),
        ({"kinds": {"customer": {"note": "numerical"}}}, "bad_number", ["row 0"]),
        ({"undirected": True}, "invalid_argument", ["undirected"]),
        ({"mode": "merge"}, "invalid_argument", ["replace"]),
    ],
)
def test_a_mistake_is_named_and_loads_nothing(change, code, mentions):
    graph = shoal.open()
    with refused(code, *mentions):
        graph.load_tables(shop(), **SHOP | change)
    assert graph.info()["version"] == 0


@pytest.mark.parametrize("row", ["#1 Shop,2", "# Shop,2", "%x,2"])
def test_a_row_like_a_comment_is_not_dropped(file, row):
    tables = {"t": file(f"# exported\nname,id\nAnn,1\n{row}\nBob,3\n")}
    with refused("ambiguous_input", "input.csv:4", "--comments"):
        shoal.open().load_tables(tables, {"t": "id"})
    graph = shoal.open()
    graph.load_tables(tables, {"t": "id"}, comments="")
    assert column(graph, "t", "name")[2] == row[:-2]


def test_a_node_table_doubts_a_comment_too(file):
    with refused("ambiguous_input", "--comments"):
        shoal.open().load_nodes(file("name,id\nAnn,1\n#1 Shop,2\n"))


def test_a_date_in_a_key_has_one_spelling(file):
    dates = ["2024-01-01", "2024-01-01 10:00:00.1", "2024-01-01 11:00:00.7+01:00", "1960-05-05"]
    graph, typed = shoal.open(), pd.to_datetime(dates, format="ISO8601", utc=True)
    graph.load_tables({"t": file("d,x\n" + ",1\n".join([*dates, ""]))}, {"t": "d"})
    graph.load_tables({"t": {"d": typed, "x": [2] * 4}})
    ids = "1960-05-05", "2024-01-01", "2024-01-01T10:00:00.1", "2024-01-01T10:00:00.7"
    assert column(graph, "t", "x") == dict.fromkeys(ids, 2)


def test_a_file_as_postgres_writes_it(file):
    graph = shoal.open()
    tables = {"t": file("id\tok\tname\tup\na\tt\t\\N\t\\N\nb\tf\tNA\ta\nc\tf\tEU\t\n")}
    assert graph.load_tables(tables, {"t": "id"}, {"t": {"up": "t"}}).warnings == []
    assert column(graph, "t", "ok") == {"a": True, "b": False, "c": False}
    assert column(graph, "t", "name") == {"a": None, "b": "NA", "c": "EU"}


def test_dates_are_found_late_and_versions_are_none(file):
    graph = shoal.open()
    graph.load_tables({"t": file("version,at\n" + "1.2.10,\n" * 3000 + "1.2.11,2024-01-01\n")})
    assert (graph.columns()["timestamp"], graph.columns()["categorical"]) == (["at"], ["version"])


def test_bins_and_periods_of_pandas():
    frame = pd.DataFrame({"bin": pd.cut([1, 7], [0, 5, 10]), "day": pd.Categorical([day(1)] * 2)})
    graph = shoal.open()
    graph.load_tables({"t": frame.assign(month=pd.period_range("2024-01", periods=2, freq="M"))})
    assert column(graph, "t", "bin") == {0: "(0, 5]", 1: "(5, 10]"}
    assert column(graph, "t", "month")[0] == column(graph, "t", "day")[0] == seconds(day(1))


def test_a_later_code_does_not_lose_its_zero(file):
    graph = shoal.open()
    graph.load_tables({"t": file("id,zip\n1,12345\n")}, {"t": "id"})
    with refused("bad_number", "leading zero", "drop_feature"):
        graph.load_tables({"t": file("id,zip\n2,01234\n")})


def test_times_that_count_other_things_are_refused():
    tables = {"t": {"at": [1704067200]}, "u": {"at": [20240101]}}
    for names in "tu", "ut":
        with refused("type_mismatch", "20240101"):
            shoal.open().load_tables({n: tables[n] for n in names}, times=dict.fromkeys("tu", "at"))
    with refused("invalid_argument", "--time-scale"):
        shoal.open().load_tables({"t": {"at": [100.5]}}, times={"t": "at"}, time_scale=10)


def test_a_float_that_may_be_another_key_is_refused():
    tables = {"p": {"id": [2**53 + 1]}, "c": {"p": [float(2**53 + 1), None]}}
    with refused("bad_id", "rounded"):
        shoal.open().load_tables(tables, keys={"p": "id"}, links={"c": {"p": "p"}})


def test_other_writes_cannot_part_edges_from_rows(g):
    g.load_tables(shop(), **SHOP)
    link = "order", "f2p_customer_id", "customer"
    for write in (
        lambda: g.add_edges([13], ["cy"], time=[day(1)], type=link),
        lambda: g.remove_edges([10], ["ann"], type=link),
        lambda: g.clear(link),
        lambda: g.expire(day(20), link),
        lambda: g.set_features([10], {"time": [day(20)]}, type="order"),
        lambda: g.set_features([10], {"placed_at": [day(20)]}, type="order"),
        lambda: g.set_features([10], {"customer_id": ["cy"]}, type="order"),
        lambda: g.unset_features([10], "time", type="order"),
        lambda: g.drop_feature("time", "order"),
    ):
        with refused("invalid_argument", "load_tables"):
            write()
    with refused("invalid_argument", "cannot change"):
        g.load_tables(shop(), times={"order": None})
    g.expire(day(14))
    assert pairs(g, "line", "order_id", "order") == {2: 11, 3: 12}
    assert pairs(g, "order", "customer_id", "customer") == {11: "ann", 12: "bob"}


@pytest.mark.parametrize("copy", ["backup", "export"])
def test_a_restored_graph_takes_the_next_load(g, tmp_path, copy):
    g.load_tables(shop(), **SHOP)
    getattr(g, copy)(tmp_path / "copy")
    with shoal.open() as restored:
        restored.restore(tmp_path / "copy")
        for graph in g, restored:
            graph.load_tables(shop() | {"order": {"id": [10], "placed_at": [day(20)]}})
        assert rows_and_links(restored) == rows_and_links(g)
        assert restored.categories("country") == ["DE", "NO"]


@pytest.mark.parametrize("fixture", ["format-8", "format-12", "export-2"])
def test_stored_tables_open(tmp_path, fixture):
    old = shutil.copytree(ROOT / "tests" / "fixtures" / fixture, tmp_path / "old")
    with shoal.open(None if fixture == "export-2" else old) as stored:
        if fixture == "export-2":
            stored.restore(old)
        stored.load_tables({"line": shop()["line"]})
        assert rows_and_links(stored) == rows_and_links(loaded_shop())


def test_a_foreign_key_is_not_stored_four_times(tmp_path):
    rows = 500_000
    parents = np.random.default_rng(0).integers(1000, size=rows)
    tables = {"p": {"id": np.arange(1000)}, "c": {"id": np.arange(rows), "p": parents}}
    with shoal.open(tmp_path) as graph:
        graph.load_tables(tables, keys=dict.fromkeys("pc", "id"), links={"c": {"p": "p"}})
        graph.check()
    # Four lists would take 48 bytes a row.
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 26 * rows

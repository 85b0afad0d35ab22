"""Tables from SQLite, DuckDB and a real PostgreSQL server."""

import logging
import re
import shutil
import socket
import sqlite3
import traceback
from contextlib import closing

import adbc_driver_postgresql.dbapi as adbc
import duckdb
import pandas as pd
import pytest

import shoal
from postgres import PASSWORD, postgres
from support import cli, refused
from tables import column, pairs, rows_and_links

TIMES = {"Invoice": "InvoiceDate", "InvoiceLine": "InvoiceId"}
CHANGES = """
INSERT INTO "Artist" VALUES (900, 'Ünïcode, "quoted"');
INSERT INTO "Invoice" ("InvoiceId", "CustomerId", "InvoiceDate", "BillingCountry", "Total")
  VALUES (900, 1, '2022-02-02 10:00:00', 'Iceland', 3.5);
INSERT INTO "PlaylistTrack" VALUES (2, 1);
UPDATE "Album" SET "ArtistId" = 900 WHERE "AlbumId" < 5;
UPDATE "Track" SET "GenreId" = NULL, "Composer" = NULL WHERE "TrackId" < 9;
UPDATE "Employee" SET "ReportsTo" = 8 WHERE "EmployeeId" = 2;
UPDATE "Invoice" SET "InvoiceDate" = '2025-06-01 00:00:00' WHERE "InvoiceId" = 1;
UPDATE "InvoiceLine" SET "InvoiceId" = 900 WHERE "InvoiceLineId" = 7;
"""
DELETIONS = """
DELETE FROM "InvoiceLine" WHERE "InvoiceId" = 3;
DELETE FROM "Invoice" WHERE "InvoiceId" = 3;
DELETE FROM "PlaylistTrack" WHERE "PlaylistId" = 3;
"""


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url


@pytest.fixture
def url(server):
    execute(server, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return server


@pytest.fixture
def chinook(data, tmp_path):
    return shutil.copyfile(data / "chinook" / "Chinook_Sqlite.sqlite", tmp_path / "chinook.db")


def execute(source, script):
    if str(source).startswith("postgres"):
        with adbc.connect(source, autocommit=True) as database, database.cursor() as cursor:
            cursor.executescript(script)
    elif str(source).endswith(".duckdb"):
        with duckdb.connect(source) as database:
            database.execute(script)
    else:
        with closing(sqlite3.connect(source)) as database:
            database.executescript(script)


def copy_chinook(file, url):
    """Its own definitions, in PostgreSQL's words."""
    with closing(sqlite3.connect(file)) as database:
        tables = dict(database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
        lines = [line for line in database.iterdump() if line.startswith("INSERT")]
    order = "Artist Album Employee Customer Genre MediaType Track Invoice InvoiceLine Playlist"
    script = ""
    for name in [*order.split(), "PlaylistTrack"]:
        definition = re.sub(r"[\[\]]", '"', tables[name])
        script += definition.replace("NVARCHAR", "VARCHAR").replace("DATETIME", "TIMESTAMP") + ";"
        script += "".join(line for line in lines if line.startswith(f'INSERT INTO "{name}"'))
    execute(url, script)


def fresh(source):
    with shoal.open() as graph:
        graph.load_tables(source, times=TIMES)
        return rows_and_links(graph)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.parametrize("servers", [0, 3])
def test_chinook_is_kept_current(chinook, request, start, kind, servers):
    source, as_filed = chinook, fresh(chinook)
    if kind == "postgres":
        copy_chinook(chinook, source := request.getfixturevalue("url"))
    with shoal.open(start(servers, 2).address if servers else None) as g:
        g.load_tables(source, times=TIMES)
        assert (g.info()["nodes"], len(g.info()["edge_types"])) == (15_607, 22)
        assert rows_and_links(g) == as_filed
        execute(source, CHANGES)
        g.load_tables(source)
        assert rows_and_links(g) == fresh(source) != as_filed
        assert pairs(g, "Album", "ArtistId", "Artist")[4] == 900
        execute(source, DELETIONS)
        g.load_tables(source, mode="replace")
        assert rows_and_links(g) == fresh(source)
        assert 3 not in g.nodes(type="Invoice")


def test_a_track_reaches_only_its_earlier_sales(chinook):
    graph = shoal.open()
    warnings = graph.load_tables(chinook, times={"Invoice": "InvoiceDate"}).warnings
    assert sum('"InvoiceLine"' in warning and "leaks" in warning for warning in warnings) == 1
    with closing(sqlite3.connect(chinook)) as database:
        query = "SELECT InvoiceLineId FROM InvoiceLine JOIN Invoice USING (InvoiceId) "
        earlier = [
            id for (id,) in database.execute(query + "WHERE InvoiceDate < '2023-01-01' ORDER BY 1")
        ]
    at = pd.Timestamp("2022-12-31")
    batch = graph.sample(graph.nodes(type="Track"), [-1], time=at, type="Track")
    assert sorted(batch.n_id["InvoiceLine"]) == earlier


def test_chinook_as_csv_is_proposed_as_it_is_declared(chinook, tmp_path):
    (folder := tmp_path / "csv").mkdir()
    with shoal.open() as declared, closing(sqlite3.connect(chinook)) as database:
        declared.load_tables(chinook)
        wanted = {name: nodes["table"] for name, nodes in declared.info()["node_types"].items()}
        for name in wanted:
            pd.read_sql(f"SELECT * FROM {name}", database).to_csv(
                folder / f"{name}.csv", index=False
            )
    flags = "--declare", "PostalCode=string", "BillingPostalCode=string"
    proposal = cli("load", tmp_path / "g", "--tables", folder, "--dry-run", *flags)
    tables = pytest.importorskip("tomllib").loads(proposal.stdout)["tables"]
    # No name tells where these two lead.
    del wanted["Employee"]["links"]["ReportsTo"], wanted["Customer"]["links"]["SupportRepId"]
    assert '"SupportRepId" may be a link' in proposal.stdout
    for name, table in wanted.items():
        assert tables[name]["key"] in (table["key"], *table["key"][:1])
        assert tables[name].get("links", {}) == table["links"]
    assert (tables["Invoice"]["time"], tables["InvoiceLine"]["time"]) == tuple(TIMES.values())


ODD = '''
CREATE TABLE "a ""b""; DROP TABLE c; --" ("i'd" INTEGER, "%s ?" TEXT, code TEXT UNIQUE,
  PRIMARY KEY ("i'd", "%s ?"));
CREATE TABLE c (id INTEGER PRIMARY KEY, "x""" TEXT, y INTEGER, other TEXT,
  FOREIGN KEY (y, "x""") REFERENCES "a ""b""; DROP TABLE c; --" ("i'd", "%s ?"),
  FOREIGN KEY (other) REFERENCES "a ""b""; DROP TABLE c; --" (code));
CREATE TABLE empty (id INTEGER PRIMARY KEY, c INTEGER REFERENCES c (id));
INSERT INTO "a ""b""; DROP TABLE c; --" VALUES (1, 'p', 'k');
INSERT INTO c VALUES (5, 'p', 1, 'k');
'''


@pytest.mark.parametrize("kind", ["odd #1?.db", "odd.duckdb", "postgres"])
def test_names_stay_text(request, tmp_path, kind):
    source = request.getfixturevalue("url") if kind == "postgres" else tmp_path / kind
    execute(source, ODD)
    graph = shoal.open()
    [warning] = graph.load_tables(source).warnings
    assert "'other'" in warning and "primary key" in warning
    assert pairs(graph, "c", 'y_x"', 'a "b"; DROP TABLE c; --') == {5: "1,p"}
    execute(source, "INSERT INTO empty VALUES (1, 5)")
    graph.load_tables(source, only="empty")
    assert pairs(graph, "empty", "c", "c") == {1: 5}


def test_postgres_types_keep_their_meaning(url):
    execute(
        url,
        """
        CREATE TYPE mood AS ENUM ('glad', 'sad');
        CREATE DOMAIN price AS numeric(8, 2);
        CREATE TABLE t (id uuid PRIMARY KEY, big numeric(18), cost price, mood mood, tags text[],
          at timestamptz, until date, took interval, vector real[], doc jsonb, photo bytea,
          code char(4), ok boolean) PARTITION BY HASH (id);
        CREATE TABLE part PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO t VALUES ('00000000-0000-0000-0000-000000000001', 123456789012345678, 1.25,
          'sad', '{a,"b c"}', '2024-01-01 02:00+02', 'infinity', '90 minutes', '{1,2}', '{"a": 1}',
          'x', 'ab', true);
        """,
    )
    graph = shoal.open()
    graph.load_tables(url, times={"t": "at"})
    features = graph.info()["node_types"]["t"]["features"]
    row = {name: next(iter(column(graph, "t", name).values())) for name in features}
    assert row == {
        "big": 123456789012345678,
        "cost": 1.25,
        "mood": "sad",
        "tags": '["a","b c"]',
        **dict.fromkeys(["at", "time"], 1704067200),
        "took": 5400,
        "vector": [1, 2],
        "doc": '{"a": 1}',
        "code": "ab",
        "ok": True,
    }
    assert graph.columns()["categorical"] == ["mood", "ok"] and len(graph.info()["node_types"]) == 1


def test_postgres_is_read_at_one_moment(url, monkeypatch):
    execute(url, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (a int REFERENCES a)")
    load = shoal._core.Graph.load_tables

    def after_a_write(*arguments):
        execute(url, "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
        return load(*arguments)

    monkeypatch.setattr(shoal._core.Graph, "load_tables", after_a_write)
    graph = shoal.open()
    graph.load_tables(url)
    assert graph.info()["nodes"] == 0


def test_sqlite_text_among_numbers_is_refused(tmp_path):
    file = tmp_path / "loose.db"
    execute(file, "CREATE TABLE t (n INTEGER, r NUMERIC); INSERT INTO t VALUES (1, 2), ('', 3)")
    graph = shoal.open()
    graph.load_tables(file)
    assert column(graph, "t", "n") == {0: 1, 1: None}
    assert graph.info()["node_types"]["t"]["features"]["r"]["dtype"] == "float64"
    execute(file, "INSERT INTO t VALUES ('1O', 4)")
    with refused("bad_number", "row 2", '"1O"'):
        shoal.open().load_tables(file)


def test_a_password_is_kept_nowhere(url, tmp_path, caplog):
    execute(url, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    caplog.set_level(logging.DEBUG)
    done = cli("load", tmp_path / "graph", "--tables", url)
    assert done.returncode == 0
    shown = [
        done.stdout,
        done.stderr,
        cli("load", tmp_path / "x", "--tables", url, "--dry-run").stdout,
    ]
    shown += [path.read_bytes().decode("latin-1") for path in (tmp_path / "graph").iterdir()]
    host = url.partition("@")[2]
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
        for wrong in (
            url + "_missing",
            f"postgresql://shoal:{PASSWORD}2@{host}",
            f"postgresql://shoal:{PASSWORD}@{closed}/x",
            f"postgresql://shoal:{PASSWORD}%zz@{host}",
            f"postgresql://shoal:{PASSWORD}@1@{host}",
            f"postgresql://shoal@{host}?password={PASSWORD}%zz",
            f"postgresql://shoal:{PASSWORD}@{host}?odd",
            f"postgresql:/shoal:{PASSWORD}@{host}",
            f"mysql://shoal:{PASSWORD}@{closed}/x",
            f"host=127.0.0.1 password={PASSWORD}",
        ):
            with pytest.raises(shoal.Error) as raised:
                shoal.open().load_tables(wrong)
            assert raised.value.__context__ is None
            shown += traceback.format_exception(raised.value)
        shown.append(cli("load", tmp_path / "x", "--tables", url + "_missing").stderr)
    assert PASSWORD not in "".join([*shown, caplog.text])

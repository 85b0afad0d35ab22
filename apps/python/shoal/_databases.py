"""The tables of a SQLite, DuckDB or PostgreSQL database, with the keys that it declares.

All of a load's tables are read in one transaction that cannot write.
"""

from __future__ import annotations

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from shoal._errors import Error
from shoal._foreign import library
from shoal._sources import BATCH_ROWS
from shoal._table_sources import ArrowRows, TableSource, arrow

_POSTGRES_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://", re.I)
_PASSWORDS = (
    re.compile(r"^[^:]*:/*[^:/]*:(.+)@", re.S),
    re.compile(r"(?:password|pwd)\s*=\s*('(?:[^'\\]|\\.)*'|[^&\s]+)", re.I),
)


def without_passwords(text: str, source: str) -> str:
    """`text` with whatever may be a password in `source` starred out."""
    secrets = [secret for pattern in _PASSWORDS for secret in pattern.findall(source)]
    for secret in sorted({*secrets, *map(unquote, secrets)}, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def database_tables(source: str, stack: ExitStack, wants: Wants) -> list[TableSource] | None:
    """None if `source` is not a database. `stack` closes the connection."""
    if _POSTGRES_SCHEME.match(source):
        return _Guard(source)(lambda: _postgres_tables(source, stack, wants))
    if not Path(source).is_file():
        return None
    with open(source, "rb") as file:
        head = file.read(16)
    if head == b"SQLite format 3\0":
        return _Guard(source)(lambda: _sqlite_tables(source, stack, wants))
    if head[8:12] == b"DUCK":
        return _Guard(source)(lambda: _duckdb_tables(source, stack, wants))
    return None


Wants = Callable[[list[str]], list[str]]
"""Chooses among the names of tables."""


@dataclass
class _Guard:
    """Turns a driver's errors, which may quote its address, into Shoal's."""

    source: str

    def __call__(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except (Error, MemoryError):
            raise
        except Exception as error:
            cause = without_passwords(str(error), self.source)
        # Raised out here, so that it does not keep the driver's error.
        shown = without_passwords(self.source, self.source)
        raise Error(f"Cannot read the database {shown!r}: {cause.strip()[:500]!r}", "io_error")

    def rows(self, name: str, schema: Any, read: Callable[[], Iterator[Any]]) -> ArrowRows:
        def batches() -> Iterator[Any]:
            each = self(read)
            while (batch := self(lambda: next(each, None))) is not None:
                yield batch

        return ArrowRows(name, schema, batches)


class _Link(NamedTuple):
    columns: list[str]
    parent: str
    targets: list[str]
    """The parent's columns. There are none if it is its key."""


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _select(table: str, columns: dict[str, str], key: list[str]) -> str:
    """In order of key, so that the same rows give the same edge ids."""
    listed = ", ".join(f"{value} AS {_quoted(name)}" for name, value in columns.items())
    order = ", ".join(f"t.{_quoted(name)}" for name in key)
    return f"SELECT {listed} FROM {table} AS t" + (f" ORDER BY {order}" if key else "")


def _declared(
    name: str, rows: ArrowRows, keys: dict[str, list[str]], links: list[_Link]
) -> TableSource:
    """A foreign key to other columns than its parent's key stays a column of values."""
    table = TableSource(name, rows, keys.get(name, []), is_from_database=True)
    spelled = {known.lower(): known for known in keys}
    for columns, parent, targets in links:
        parent = parent if parent in keys else spelled.get(parent.lower(), parent)
        key = [column.lower() for column in keys.get(parent, [])]
        wanted = [target.lower() for target in targets] or key
        if sorted(wanted) == sorted(key) and len(key) == len(columns):
            table.links.append((",".join(columns[wanted.index(part)] for part in key), parent))
        else:
            table.doubts.append(
                f"Column {','.join(columns)!r} of table {name!r} is no link, because it does not "
                f"refer to the primary key of {parent!r}."
            )
    return table


def _sqlite_tables(path: str, stack: ExitStack, wants: Wants) -> list[TableSource]:
    address = Path(path).resolve().as_uri() + "?mode=ro"
    database = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
    database.execute("BEGIN")
    listed = database.execute(
        "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' "
        "AND substr(name, 1, 7) != 'sqlite_' ORDER BY name"
    )
    columns = {
        name: database.execute(
            "SELECT name, type, pk FROM pragma_table_xinfo(?)", [name]
        ).fetchall()
        for (name,) in listed.fetchall()
    }
    keys = {
        name: [column for column, _, place in sorted(own, key=lambda row: row[2]) if place]
        for name, own in columns.items()
    }
    tables = []
    for name in wants(list(columns)):
        links: dict[int, _Link] = {}
        for number, parent, column, target in database.execute(
            'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq',
            [name],
        ):
            link = links.setdefault(number, _Link([], parent, []))
            link.columns.append(column)
            link.targets.extend([target] if target else [])
        of_keys = {*keys[name], *(column for link in links.values() for column in link.columns)}
        types = {column: declared.upper() for column, declared, _ in columns[name]}
        rows, kinds = _sqlite_rows(database, _Guard(path), name, types, keys[name], of_keys)
        tables.append(_declared(name, rows, keys, list(links.values())))
        tables[-1].kinds = kinds
    return tables


def _sqlite_rows(
    database: sqlite3.Connection,
    guard: _Guard,
    name: str,
    types: dict[str, str],
    key: list[str],
    of_keys: set[str],
) -> tuple[ArrowRows, list[tuple[str, str]]]:
    """A column may hold values of any type, so one pass finds those that it has."""
    pa = arrow()
    is_text = {column: re.search("CHAR|CLOB|TEXT", type) for column, type in types.items()}
    cells = {c: _quoted(c) if is_text[c] else f"nullif({_quoted(c)}, '')" for c in types}
    asked = ", ".join(f"group_concat(DISTINCT typeof({cell}))" for cell in cells.values())
    found = database.execute(f"SELECT {asked} FROM {_quoted(name)}").fetchone()
    fields, kinds = [], []
    for (column, declared), held in zip(types.items(), found, strict=True):
        held = set((held or "").split(",")) - {"", "null"}
        is_real = re.search("REAL|FLOA|DOUB|NUM|DEC", declared) and column not in of_keys
        if "blob" in held and column in of_keys:
            cells[column], type = f"nullif(lower(hex({_quoted(column)})), '')", pa.string()
        elif "blob" in held:
            cells[column], type = "NULL", pa.binary()
        elif "text" in held or is_text[column] or (not held and "INT" not in declared):
            cells[column], type = f"CAST({cells[column]} AS TEXT)", pa.string()
            # So that stray text among numbers is refused with its place.
            if is_real or ("INT" in declared and held != {"text"}):
                kinds.append((column, "numerical"))
        elif "real" in held or is_real:
            cells[column], type = f"CAST({cells[column]} AS REAL)", pa.float64()
        else:
            type = pa.int64()
        fields.append((column, type))
    schema = pa.schema(fields)

    def read() -> Iterator[Any]:
        cursor = database.execute(_select(_quoted(name), cells, key))
        while rows := cursor.fetchmany(BATCH_ROWS // 8):
            yield pa.record_batch(list(zip(*rows, strict=True)), schema=schema)

    return guard.rows(name, schema, read), kinds


def _duckdb_tables(path: str, stack: ExitStack, wants: Wants) -> list[TableSource]:
    duckdb = library("duckdb", "A DuckDB file")
    # A file's generated columns and macros must not reach other files, or the network.
    settings = {"enable_external_access": False, "autoinstall_known_extensions": False}
    database = stack.enter_context(closing(duckdb.connect(path, read_only=True, config=settings)))
    database.begin()
    own = "database_name = current_database() AND schema_name = 'main'"
    listed = database.execute(f"SELECT table_name FROM duckdb_tables() WHERE {own} ORDER BY 1")
    keys: dict[str, list[str]] = {name: [] for (name,) in listed.fetchall()}
    links = defaultdict(list)
    for name, kind, columns, parent, targets in database.execute(
        "SELECT table_name, constraint_type, constraint_column_names, referenced_table, "
        f"referenced_column_names FROM duckdb_constraints() WHERE {own} ORDER BY constraint_index"
    ).fetchall():
        if kind == "PRIMARY KEY":
            keys[name] = columns
        elif kind == "FOREIGN KEY":
            links[name].append(_Link(columns, parent, targets))

    def table(name: str) -> TableSource:
        order = ", ".join(map(_quoted, keys[name]))
        query = f"SELECT * FROM main.{_quoted(name)}" + (f" ORDER BY {order}" if order else "")
        schema = database.sql(f"{query} LIMIT 0").to_arrow_table().schema

        def read() -> Iterator[Any]:
            return iter(database.sql(query).to_arrow_reader(BATCH_ROWS))

        return _declared(name, _Guard(path).rows(name, schema, read), keys, links[name])

    return [table(name) for name in wants(list(keys))]


_POSTGRES_COLUMNS = """
SELECT c.relname::text, n.nspname::text, a.attname::text, b.typname::text, b.typtype = 'e',
       CASE WHEN t.typtype = 'd' THEN t.typtypmod ELSE a.atttypmod END
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
JOIN pg_catalog.pg_type b ON b.oid = CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.oid END
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND pg_catalog.pg_table_is_visible(c.oid)
  AND n.nspname NOT IN ('pg_catalog', 'information_schema')
ORDER BY 1, a.attnum
"""
_POSTGRES_KEYS = """
SELECT c.relname::text, k.contype = 'p',
       CASE WHEN pg_catalog.pg_table_is_visible(p.oid) THEN p.relname::text
            ELSE p.oid::regclass::text END,
       ARRAY(SELECT attname::text FROM unnest(k.conkey) WITH ORDINALITY u(number, place)
             JOIN pg_catalog.pg_attribute ON attrelid = k.conrelid AND attnum = number
             ORDER BY place),
       ARRAY(SELECT attname::text FROM unnest(k.confkey) WITH ORDINALITY u(number, place)
             JOIN pg_catalog.pg_attribute ON attrelid = k.confrelid AND attnum = number
             ORDER BY place)
FROM pg_catalog.pg_constraint k
JOIN pg_catalog.pg_class c ON c.oid = k.conrelid
LEFT JOIN pg_catalog.pg_class p ON p.oid = k.confrelid
WHERE k.contype IN ('p', 'f') AND k.conparentid = 0 AND pg_catalog.pg_table_is_visible(c.oid)
ORDER BY 1, k.conkey, k.conname
"""


def _postgres_value(column: str, type: str, modifier: int, is_key: bool) -> str:
    """The column, in a type that arrives as what it means."""
    cell = f"t.{_quoted(column)}"
    if type in ("int2", "int4", "int8", "float4", "float8", "bool", "_float4", "_float8"):
        return f"{cell}::{type}"
    if type in ("date", "timestamp", "timestamptz"):
        return f"CASE WHEN isfinite({cell}) THEN {cell}::{type} END"
    if type == "numeric":
        digits, places = divmod(modifier - 4, 65536)
        is_whole = modifier >= 0 and places == 0
        if is_whole and digits <= 18:
            return f"{cell}::int8"
        return f"{cell}::text" if is_key else f"{cell}::float8"
    if type == "bytea":
        return f"encode({cell}, 'hex')" if is_key else "NULL::bytea"
    casts = {"money": "numeric::float8", "vector": "float4[]", "_numeric": "float8[]"}
    casts |= dict.fromkeys(["_int2", "_int4", "_int8"], "int8[]")
    if type == "interval":
        return f"extract(epoch FROM {cell})::float8"
    return f"{cell}::{casts.get(type, 'text[]' if type.startswith('_') else 'text')}"


def _postgres_tables(source: str, stack: ExitStack, wants: Wants) -> list[TableSource]:
    address = _POSTGRES_SCHEME.sub("postgresql://", source, count=1)
    if any(re.search("[@/]", secret) for secret in _PASSWORDS[0].findall(address)):
        # The driver would take the rest of such a password for the host, and look that up.
        raise Error(
            "The URL has an @ or a / that may belong to its password. Write those as %40 and %2F, "
            "or leave the password out and set PGPASSWORD."
        )
    driver = library("adbc_driver_postgresql.dbapi", "PostgreSQL")
    database = stack.enter_context(driver.connect(address, autocommit=True))

    def fetch(query: str) -> Any:
        with database.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetch_arrow_table()

    def records(query: str) -> Iterator[Any]:
        return zip(*(column.to_pylist() for column in fetch(query).columns), strict=True)

    with database.cursor() as cursor:
        cursor.executescript("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    columns = defaultdict(list)
    for name, *column in records(_POSTGRES_COLUMNS):
        columns[name].append(column)
    keys: dict[str, list[str]] = {name: [] for name in columns}
    links = defaultdict(list)
    for name, is_primary, parent, own, targets in records(_POSTGRES_KEYS):
        if is_primary:
            keys[name] = own
        else:
            links[name].append(_Link(own, parent, targets))

    def table(name: str) -> TableSource:
        of_keys = {*keys[name], *(column for link in links[name] for column in link.columns)}
        values = {
            column: _postgres_value(column, type, modifier, column in of_keys)
            for _, column, type, _, modifier in columns[name]
        }
        query = _select(f"{_quoted(columns[name][0][0])}.{_quoted(name)}", values, keys[name])

        def read() -> Iterator[Any]:
            with database.cursor() as cursor:
                cursor.execute(query)
                yield from cursor.fetch_record_batch()

        rows = _Guard(source).rows(name, fetch(f"{query} LIMIT 0").schema, read)
        declared = _declared(name, rows, keys, links[name])
        declared.kinds = [(row[1], "categorical") for row in columns[name] if row[3]]
        return declared

    return [table(name) for name in wants(list(columns))]

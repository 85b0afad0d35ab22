"""The tables of a SQLite file."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from shoal._database_rows import Guard, Link, Wants, declared_table, quoted, select_all
from shoal._sources import BATCH_ROWS
from shoal._table_sources import ArrowRows, TableSource, arrow


def sqlite_tables(path: str, stack: ExitStack, wants: Wants) -> list[TableSource]:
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
        links: dict[int, Link] = {}
        for number, parent, column, target in database.execute(
            'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY -id, seq',
            [name],
        ):
            link = links.setdefault(number, Link([], parent, []))
            link.columns.append(column)
            link.targets.extend([target] if target else [])
        of_keys = {*keys[name], *(column for link in links.values() for column in link.columns)}
        types = {column: declared.upper() for column, declared, _ in columns[name]}
        rows, kinds = _sqlite_rows(database, Guard(path), name, types, keys[name], of_keys)
        tables.append(declared_table(name, rows, keys, list(links.values())))
        tables[-1].kinds = kinds
    return tables


def _sqlite_rows(
    database: sqlite3.Connection,
    guard: Guard,
    name: str,
    types: dict[str, str],
    key: list[str],
    of_keys: set[str],
) -> tuple[ArrowRows, list[tuple[str, str]]]:
    """A column may hold values of any type, so one pass finds those that it has."""
    pa = arrow()
    is_text = {column: re.search("CHAR|CLOB|TEXT", type) for column, type in types.items()}
    cells = {c: quoted(c) if is_text[c] else f"nullif({quoted(c)}, '')" for c in types}
    asked = ", ".join(f"group_concat(DISTINCT typeof({cell}))" for cell in cells.values())
    found = database.execute(f"SELECT {asked} FROM {quoted(name)}").fetchone()
    fields, kinds = [], []
    for (column, declared), held in zip(types.items(), found, strict=True):
        held = set((held or "").split(",")) - {"", "null"}
        is_real = re.search("REAL|FLOA|DOUB|NUM|DEC", declared) and column not in of_keys
        if "blob" in held and column in of_keys:
            cells[column], type = f"nullif(lower(hex({quoted(column)})), '')", pa.string()
        elif "blob" in held:
            cells[column], type = "NULL", pa.binary()
        elif "text" in held or is_text[column] or (not held and "INT" not in declared):
            cells[column], type = f"CAST({cells[column]} AS TEXT)", pa.string()
            # So that stray text among numbers is refused with its place.
            if is_real or ("INT" in declared and held != {"text"}):
                kinds.append((column, "numerical"))
            elif re.match("DATE|TIMESTAMP", declared) and held == {"text"}:
                kinds.append((column, "timestamp"))
        elif "real" in held or is_real:
            cells[column], type = f"CAST({cells[column]} AS REAL)", pa.float64()
        else:
            type = pa.int64()
        fields.append((column, type))
    schema = pa.schema(fields)

    def read() -> Iterator[Any]:
        cursor = database.execute(select_all(quoted(name), cells, key))
        while rows := cursor.fetchmany(BATCH_ROWS // 8):
            yield pa.record_batch(list(zip(*rows, strict=True)), schema=schema)

    return guard.rows(name, schema, read), kinds

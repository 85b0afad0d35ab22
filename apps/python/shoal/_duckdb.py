"""The tables of a DuckDB file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

from shoal._database_rows import Guard, Link, Wants, declared_table, quoted
from shoal._foreign import library
from shoal._sources import BATCH_ROWS
from shoal._table_sources import TableSource


def duckdb_tables(path: str, stack: ExitStack, wants: Wants) -> list[TableSource]:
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
            links[name].append(Link(columns, parent, targets))

    def table(name: str) -> TableSource:
        order = ", ".join(map(quoted, keys[name]))
        query = f"SELECT * FROM main.{quoted(name)}" + (f" ORDER BY {order}" if order else "")
        schema = database.sql(f"{query} LIMIT 0").to_arrow_table().schema

        def read() -> Iterator[Any]:
            yield from database.sql(query).to_arrow_reader(BATCH_ROWS)

        return declared_table(name, Guard(path).rows(name, schema, read), keys, links[name])

    return [table(name) for name in wants(list(keys))]

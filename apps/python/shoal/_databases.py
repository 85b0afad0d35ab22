"""The tables of a SQLite, DuckDB or PostgreSQL database, with the keys that it declares.

All of a load's tables are read in one transaction that cannot write.
"""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

from shoal._database_rows import Guard, Wants
from shoal._duckdb import duckdb_tables
from shoal._postgres import POSTGRES_SCHEME, postgres_tables
from shoal._sqlite import sqlite_tables
from shoal._table_sources import TableSource


def database_tables(source: str, stack: ExitStack, wants: Wants) -> list[TableSource] | None:
    """None if `source` is not a database. `stack` closes the connection."""
    if POSTGRES_SCHEME.match(source):
        return Guard(source)(lambda: postgres_tables(source, stack, wants))
    if not Path(source).is_file():
        return None
    with open(source, "rb") as file:
        head = file.read(16)
    if head == b"SQLite format 3\0":
        return Guard(source)(lambda: sqlite_tables(source, stack, wants))
    if head[8:12] == b"DUCK":
        return Guard(source)(lambda: duckdb_tables(source, stack, wants))
    return None

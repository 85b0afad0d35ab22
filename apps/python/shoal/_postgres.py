"""The tables of a PostgreSQL database."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from shoal._database_rows import PASSWORDS, Guard, Link, Wants, declared_table, quoted, select_all
from shoal._errors import Error
from shoal._foreign import library
from shoal._table_sources import TableSource

POSTGRES_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://", re.I)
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
    cell = f"t.{quoted(column)}"
    if type in ("int2", "int4", "int8", "float4", "float8", "bool", "_float4", "_float8"):
        return f"{cell}::{type}"
    if type in ("date", "timestamp", "timestamptz"):
        return f"CASE WHEN isfinite({cell}) THEN {cell}::{type} END"
    if type == "numeric":
        digits, places = divmod(modifier - 4, 65536)
        is_whole = modifier >= 0 and places == 0
        if is_whole and digits <= 18:
            return f"{cell}::int8"
        return f"trim_scale({cell})::text" if is_key else f"{cell}::float8"
    if type == "bytea":
        return f"encode({cell}, 'hex')" if is_key else "NULL::bytea"
    casts = {"money": "numeric::float8", "vector": "float4[]", "_numeric": "float8[]"}
    casts |= dict.fromkeys(["_int2", "_int4", "_int8"], "int8[]")
    if type == "interval":
        return f"extract(epoch FROM {cell})::float8"
    return f"{cell}::{casts.get(type, 'text[]' if type.startswith('_') else 'text')}"


def postgres_tables(source: str, stack: ExitStack, wants: Wants) -> list[TableSource]:
    address = POSTGRES_SCHEME.sub("postgresql://", source, count=1)
    if any(re.search("[@/]", secret) for secret in PASSWORDS[0].findall(address)):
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
            links[name].append(Link(own, parent, targets))

    def table(name: str) -> TableSource:
        of_keys = {*keys[name], *(column for link in links[name] for column in link.columns)}
        values = {
            column: _postgres_value(column, type, modifier, column in of_keys)
            for _, column, type, _, modifier in columns[name]
        }
        query = select_all(f"{quoted(columns[name][0][0])}.{quoted(name)}", values, keys[name])

        def read() -> Iterator[Any]:
            with database.cursor() as cursor:
                cursor.execute(query)
                yield from cursor.fetch_record_batch()

        rows = Guard(source).rows(name, fetch(f"{query} LIMIT 0").schema, read)
        declared = declared_table(name, rows, keys, links[name])
        declared.kinds = [(row[1], "categorical") for row in columns[name] if row[3]]
        return declared

    return [table(name) for name in wants(list(columns))]

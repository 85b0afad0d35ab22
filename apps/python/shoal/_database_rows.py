"""What the readers of databases share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

from shoal._errors import Error
from shoal._table_sources import ArrowRows, TableSource

_Result = TypeVar("_Result")
PASSWORDS = (
    re.compile(r"^[^:]*:/*[^:/]*:(.+)@", re.S),
    re.compile(r"(?:password|pwd)\s*=\s*('(?:[^'\\]|\\.)*'|[^&\s]+)", re.I),
)


def without_passwords(text: str, source: str) -> str:
    """`text` with whatever may be a password in `source` starred out."""
    secrets = [secret for pattern in PASSWORDS for secret in pattern.findall(source)]
    for secret in sorted({*secrets, *map(unquote, secrets)}, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


Wants = Callable[[list[str]], list[str]]
"""Chooses among the names of tables."""


@dataclass
class Guard:
    """Turns a driver's errors, which may quote its address, into Shoal's."""

    source: str

    def __call__(self, work: Callable[[], _Result]) -> _Result:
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


class Link(NamedTuple):
    columns: list[str]
    parent: str
    targets: list[str]
    """The parent's columns. There are none if it is its key."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def select_all(table: str, columns: dict[str, str], key: list[str]) -> str:
    """In order of key, so that the same rows give the same edge ids."""
    listed = ", ".join(f"{value} AS {quoted(name)}" for name, value in columns.items())
    order = ", ".join(f"t.{quoted(name)}" for name in key)
    return f"SELECT {listed} FROM {table} AS t" + (f" ORDER BY {order}" if key else "")


def declared_table(
    name: str, rows: ArrowRows, keys: dict[str, list[str]], links: list[Link]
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

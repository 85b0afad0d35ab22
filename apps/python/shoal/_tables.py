"""`Graph.load_tables`: finds the tables of a source, and hands them to the engine."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

from shoal import _arguments as arguments
from shoal import _core, _sources
from shoal._arguments import nearest
from shoal._database_rows import without_passwords
from shoal._databases import database_tables
from shoal._datasets import read_ahead, stored_parts
from shoal._errors import Error
from shoal._foreign import TABLE_FORMATS, Format
from shoal._loading import Loaded, loaded_from, options_of
from shoal._spreadsheets import Sheets
from shoal._table_sources import ArrowRows, Pairs, TableSource, arrow

Columns = str | Sequence[str] | None
"""A column's name, several of them, or none."""

_TABLE_FILE = re.compile(
    r"(.+?)\.(csv|tsv|psv|tab|txt|parquet|parq|pq|feather|arrow|orc|xlsx|xls|ods)"
    r"(\.(gz|bz2|xz|zst|lz4|zip))?",
    re.I,
)


class TableLoad:
    def __init__(
        self, flags: dict[str, Any], only: arguments.Names | None, *, reads_ahead: bool = True
    ) -> None:
        self._options = options_of(flags)
        self._only = None if only is None else arguments.names(only)
        self._reads_ahead = reads_ahead
        self._warnings: list[str] = []
        self._sheets = Sheets(self._options, self._warnings)
        self._stack = ExitStack()
        self._opened: list[_sources.Source] = []

    def run(
        self,
        graph: _core.Graph,
        source: Any,
        plans: list[_core.TablePlan] | None,
        schema: arguments.Path | None,
        mode: str,
    ) -> Loaded:
        if plans is not None and schema is not None:
            raise Error("A schema file takes the place of keys, links, times and kinds.")
        with self._stack, closing(self._sheets):
            tables = self._tables_of(source)
            if not tables:
                raise Error("The source has no tables to load.", "not_found")
            path = None if schema is None else arguments.path_text(schema)
            named = list(map(self._named, tables))
            try:
                result = graph.load_tables(named, plans, path, str(mode), self._options)
            except Error as error:
                # Other loads choose their columns by a flag.
                message = error.message.replace("name the others in columns=", "drop the column")
                raise Error(message, error.code) from None
        return loaded_from(result, self._warnings, self._options.dry_run)

    def _wanted(self, names: list[str]) -> list[str]:
        if self._only is None:
            return names
        lower = {name.lower(): name for name in names}
        for name in self._only:
            if name.lower() not in lower:
                message = f"There is no table {name!r}.{nearest(name, names)}"
                raise Error(f"{message} There are {names[:20]}.", "unknown_type")
        chosen = {name if name in names else lower[name.lower()] for name in self._only}
        return [name for name in names if name in chosen]

    def _tables_of(self, source: Any) -> list[TableSource]:
        if hasattr(source, "table_dict"):  # RelBench's Database.
            given = source.table_dict
            return [self._of_relbench(name, given[name]) for name in self._wanted(list(given))]
        if isinstance(source, str | os.PathLike):
            path = arguments.path_text(source)
            if (tables := database_tables(path, self._stack, self._wanted)) is not None:
                return tables
            source = self._files_in(path)
        if not isinstance(source, Mapping):
            raise Error(
                "Tables come as a dict by name, a folder, a database's file or URL, or a RelBench "
                f"Database, not as a {type(source).__name__}."
            )
        names = self._wanted(arguments.names(list(source)))
        return [TableSource(name, self._rows_of(name, source[name])) for name in names]

    def _of_relbench(self, name: str, table: Any) -> TableSource:
        key = [] if table.pkey_col is None else [table.pkey_col]
        links = list(table.fkey_col_to_pkey_table.items())
        rows = self._rows_of(name, table.df)
        return TableSource(name, rows, key, links, table.time_col or "", is_from_database=True)

    def _files_in(self, folder: str) -> dict[str, Path]:
        if not os.path.isdir(folder):
            cause = "is not" if os.path.exists(folder) else "does not exist, or is not"
            raise Error(
                f"{without_passwords(folder, folder)!r} {cause} a folder, a SQLite or DuckDB file, "
                "or a postgresql:// URL. For one file, pass its folder, or {name: path}.",
                "bad_format" if os.path.exists(folder) else "not_found",
            )
        files: dict[str, Path] = {}
        for path in sorted(Path(folder).iterdir()):
            if path.name.lower().startswith(("_", ".", "~$", "readme.", "license.", "licence.")):
                continue
            match = _TABLE_FILE.fullmatch(path.name)
            if not match and not path.is_dir():
                if path.suffix.lower() not in (".toml", ".md"):
                    self._warnings.append(f"{str(path)!r} is not a table, and was passed over.")
                continue
            other = files.setdefault(match[1] if match else path.name, path)
            if other != path:
                raise Error(
                    f"{str(other)!r} and {str(path)!r} would be the same table. Move one away.",
                    "ambiguous_input",
                )
        if not files:
            raise Error(
                f"{folder!r} has no files of tables, such as CSV or Parquet. If it holds a "
                "database, name that file.",
                "not_found",
            )
        return files

    def _rows_of(self, name: str, table: Any) -> ArrowRows | _sources.Source:
        if not isinstance(table, str | os.PathLike):
            return self._rows_in_memory(name, table)
        path = arguments.path_text(table)
        if path == "-" or Path(path).is_fifo() or Path(path).is_char_device():
            raise Error(f"{path!r} can be read only once. Save the table to a file first.")
        format = _core.foreign_format_at(path)
        if format == Format.spreadsheet:
            return self._sheets.as_table(path)
        if format == Format.none:
            return path
        if format not in TABLE_FORMATS:
            raise Error(f"{path!r} is {format}, not a table.", "bad_format")

        def read() -> Iterator[Any]:
            parts = stored_parts(Path(path), format, [])
            return chain.from_iterable(batches for _, batches in parts)

        schema, _ = next(stored_parts(Path(path), format, self._warnings))
        return ArrowRows(path, schema, read)

    def _rows_in_memory(self, name: str, table: Any) -> ArrowRows:
        pa = arrow()
        if hasattr(table, "collect_schema") and hasattr(table, "collect"):
            table = table.collect()  # Polars' LazyFrame.
        is_stream = hasattr(table, "__arrow_c_stream__") and not hasattr(table, "__len__")
        try:
            if is_stream and not self._options.dry_run:
                return _once(name, pa.RecordBatchReader.from_stream(table))
            whole = _from_pandas(table) if hasattr(table, "iloc") else pa.table(table)
        except (pa.ArrowException, AttributeError, OverflowError, TypeError, ValueError) as error:
            raise Error(
                f"Table {name!r} is not a path, a frame, Arrow data or a dict of columns that "
                f"each have one type: {str(error)[:300]!r}",
                "type_mismatch",
            ) from None
        return ArrowRows(name, whole.schema, lambda: whole.to_batches(_sources.BATCH_ROWS))

    def _named(self, table: TableSource) -> tuple[_core.TablePlan, Any, bool]:
        rows = table.rows
        kinds = table.kinds + (rows.kinds() if isinstance(rows, ArrowRows) else [])

        def open() -> _sources.Source:
            self._warnings += [doubt for doubt in table.doubts if doubt not in self._warnings]
            if not isinstance(rows, ArrowRows):
                return rows
            batches: Any = rows.batches(self._warnings)
            # A database's connection stays on its thread.
            if self._reads_ahead and not table.is_from_database:
                batches = read_ahead(batches)
            self._stack.callback(batches.close)
            # The engine does not keep it alive.
            self._opened.append(_sources.named(rows.label, batches))
            return self._opened[-1]

        plan = _core.TablePlan(table.name, table.key, table.links, table.time, kinds)
        return plan, open, table.is_from_database


def _from_pandas(frame: Any) -> Any:
    """A period becomes its start, and the intervals of `pd.cut` their names."""
    frame = frame.copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if dtype.name.startswith("period"):
            frame.isetitem(place, frame.iloc[:, place].dt.to_timestamp())
        elif dtype.name == "category" and dtype.categories.dtype.name.startswith("interval"):
            frame.isetitem(place, frame.iloc[:, place].cat.rename_categories(str))
    return arrow().Table.from_pandas(frame)


def _once(name: str, reader: Any) -> ArrowRows:
    unread = [reader]

    def read() -> Any:
        if unread:
            return unread.pop()
        raise Error(
            f"Another write changed the graph's tables during this load, and the stream of "
            f"{name!r} cannot be read twice. Nothing was loaded. Try again.",
            "write_conflict",
        )

    return ArrowRows(name, reader.schema, read)


def plans_of(
    keys: Mapping[str, Columns] | None,
    links: Mapping[str, Mapping[Any, str | None]] | None,
    times: Mapping[str, Columns] | None,
    kinds: Mapping[str, Mapping[str, str]] | None,
) -> list[_core.TablePlan] | None:
    """None if nothing at all is said."""
    given: dict[str, Any] = {"keys": keys, "links": links, "times": times, "kinds": kinds}
    if all(each is None for each in given.values()):
        return None
    for what, each in given.items():
        given[what] = _mapping({} if each is None else each, f"{what} is a dict by table")

    def columns(names: Columns) -> list[str]:
        return [] if names is None else arguments.names(names)

    def pairs(what: str, table: str) -> Pairs:
        own = _mapping(given[what].get(table, {}), f"{what}[{table!r}] is a dict by column")
        return [(",".join(columns(name)), _word(value)) for name, value in own.items()]

    return [
        _core.TablePlan(
            table,
            columns(given["keys"][table]) if table in given["keys"] else None,
            pairs("links", table),
            ",".join(columns(given["times"][table])) if table in given["times"] else None,
            pairs("kinds", table),
        )
        for table in arguments.names(list(dict.fromkeys(chain(*given.values()))))
    ]


def _word(value: Any) -> str:
    return "" if value is None else arguments.names([value])[0]


def _mapping(value: Any, rule: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise Error(f"{rule}, not a {type(value).__name__}.")
    return value

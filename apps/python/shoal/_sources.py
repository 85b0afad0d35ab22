"""What the load calls take: paths, and tables that are read a batch at a time."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from shoal import _core
from shoal._arguments import path_text
from shoal._arrays import as_rows, is_sparse
from shoal._columns import from_arrow, from_numpy, from_pandas
from shoal._datasets import read_parts
from shoal._errors import Error
from shoal._foreign import TABLE_FORMATS, library

Batches = Iterator[list["_core._Column"]]

BATCH_ROWS = 65536
BATCH_CELLS = 2**22


def named(name: str, batches: Batches, type: str = "") -> _core._Source:
    return name, type, lambda: next(batches, [])


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


@dataclass(frozen=True)
class Wanted:
    """Which columns of a table to read."""

    holds_nodes: bool
    names: list[str] | None

    def check(self, present: Sequence[str]) -> None:
        for name in set(self.names or ()) - set(present):
            raise Error(f"columns= names {name!r}, but the table has {list(present)}.")

    def has(self, name: str) -> bool:
        return self.names is None or name in self.names


def table_source(source: Any, wanted: Wanted, warnings: list[str]) -> _core._Source:
    if is_path(source):
        path = path_text(source)
        if (format := _core.foreign_format_at(path)) in TABLE_FORMATS:
            return named(path, _stored_batches(path, format, wanted, warnings))
        if wanted.names is not None:
            raise Error(f"columns= is for Parquet and for tables in memory, not for {path!r}.")
        return path
    name = f"The {type(source).__name__}"
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):
        source = source.collect()  # Polars' LazyFrame.
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return named(name, _pandas_batches(source, wanted))
    if hasattr(source, "__arrow_c_stream__"):
        return named(name, _arrow_batches(name, source, wanted))
    if isinstance(source, Mapping):
        wanted.check(list(source))
        return named(name, iter([[from_numpy(str(k), source[k]) for k in source if wanted.has(k)]]))
    raise Error(
        f"A table is a path, a pandas or Arrow table or a dict of columns, not "
        f"{type(source).__name__}. add_edges and set_features take arrays."
    )


def _spans(rows: int, step: int = BATCH_ROWS) -> Iterator[slice]:
    """At least one, because a table's first batch names its columns."""
    return (slice(first, min(first + step, rows)) for first in range(0, max(rows, 1), step))


def _pandas_batches(frame: Any, wanted: Wanted) -> Batches:
    has_names = list(frame.columns) != list(range(frame.shape[1]))
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    wanted.check([str(name) for name in frame.columns])
    kept = {i: str(name) for i, name in enumerate(frame.columns) if wanted.has(str(name))}
    # As in its CSV, a first column with no name: the engine asks whether that holds the ids.
    has_index = (
        wanted.holds_nodes
        and frame.index.name is None
        and not np.array_equal(frame.index, np.arange(len(frame)))
    )
    for span in _spans(len(frame)):
        index = [from_pandas("", frame.index[span].to_series())] if has_index else []
        yield index + [
            from_pandas(name if has_names else "", frame.iloc[span, i]) for i, name in kept.items()
        ]


def _pyarrow() -> Any:
    return library("pyarrow", "An Arrow table")


def _no_rows(schema: Any) -> Any:
    pa = _pyarrow()
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def _record_batches(batches: Iterable[Any], schema: Any, wanted: Wanted) -> Batches:
    """pandas' index, which Arrow keeps last or only describes, comes first again."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    stored = [index for index in indexes if isinstance(index, str)]
    names = {name: "" if name.startswith("__index_level_") else name for name in stored}
    names = {name: shown for name, shown in names.items() if shown or wanted.holds_nodes}
    wanted.check(schema.names)
    order = [schema.names.index(name) for name in names]
    order += [i for i, name in enumerate(schema.names) if name not in stored and wanted.has(name)]
    ranges = [
        index
        for index in indexes
        if isinstance(index, dict)
        and wanted.holds_nodes
        and index["name"] not in schema.names
        and (index["name"], index["start"], index["step"]) != (None, 0, 1)
    ]
    first = 0
    for batch in chain(batches, [_no_rows(schema)]):
        for span in _spans(len(batch)):
            rows = np.arange(first + span.start, first + span.stop)
            columns = [from_numpy(r["name"] or "", r["start"] + r["step"] * rows) for r in ranges]
            for i in order:
                columns.append(
                    from_arrow(names.get(schema.names[i], schema.names[i]), batch.column(i)[span])
                )
            yield columns
        first += len(batch)


def _arrow_batches(name: str, table: Any, wanted: Wanted) -> Batches:
    pa = _pyarrow()
    try:
        reader = pa.RecordBatchReader.from_stream(table)
        yield from _record_batches(reader, reader.schema, wanted)
    except pa.ArrowException as error:
        raise Error(f"{name} cannot be read: {error}", "bad_format") from None


def _stored_batches(path: str, format: str, wanted: Wanted, warnings: list[str]) -> Batches:
    for schema, batches in read_parts(Path(path), format, warnings):
        yield from _record_batches(batches, schema, wanted)


def numbered_nodes(count: int) -> Batches:
    _core.require_room_for_nodes("The matrix", count)
    for span in _spans(count):
        yield [from_numpy("id", np.arange(span.start, span.stop))]


def _real(matrix: Any) -> Any:
    if matrix.dtype.kind == "c":
        raise Error(
            "The matrix is complex, but weights and features are real. Pass its .real or abs().",
            "unsupported",
        )
    return matrix


def sparse_edges(matrix: Any, *, weighted: bool) -> Batches:
    """An edge from row to column for each stored entry."""
    if matrix.ndim != 2:
        raise Error(f"A graph's matrix has two dimensions, not the shape {matrix.shape}.")
    entries = _real(matrix).tocoo(copy=matrix.format == "bsr")
    if matrix.format == "bsr":
        entries.eliminate_zeros()  # They only pad its blocks.
    columns = {"src": entries.row, "dst": entries.col}
    if weighted and entries.dtype != bool:
        columns["weight"] = entries.data
    elif entries.dtype == bool:
        columns = {name: ids[entries.data] for name, ids in columns.items()}
    for span in _spans(len(columns["src"])):
        yield [from_numpy(name, values[span]) for name, values in columns.items()]


def feature_rows(name: str, matrix: Any) -> Batches:
    """Row i belongs to node i. A sparse matrix is made dense a band at a time."""
    if is_sparse(matrix):
        _core.require_memory(
            "The matrix", matrix.shape[0], 8 + matrix.shape[-1] * matrix.dtype.itemsize
        )
    rows = _real(matrix).tocsr() if is_sparse(matrix) else as_rows(matrix, f"Feature {name!r}")
    if isinstance(rows, list):
        raise Error("A matrix is one path, or numbers. set_features takes strings.")
    count, *shape = rows.shape
    for span in _spans(count, max(1, BATCH_CELLS // max(1, int(np.prod(shape))))):
        yield [from_numpy(":ID", np.arange(span.start, span.stop)), from_numpy(name, rows[span])]

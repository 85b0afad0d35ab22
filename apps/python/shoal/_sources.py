"""Tables and matrices in memory, which a load takes a batch at a time."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal import _core
from shoal._arrays import as_rows, is_sparse
from shoal._columns import column_of, series_reader
from shoal._errors import Error

Source = str | tuple[str, str] | tuple[str, str, Callable[[], list[_core.Column]]]
"""A path; the path of a sheet's text, and the sheet's name; or a name, a type, and a function that
gives each batch in turn and then no columns."""
Batches = Iterator[list[_core.Column]]

BATCH_ROWS = 65536
BATCH_CELLS = 2**22


def named(name: str, batches: Batches, type: str = "") -> Source:
    return name, type, lambda: next(batches, [])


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


def table_source(source: Any, wanted: Wanted) -> Source:
    name = f"The {type(source).__name__}"
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):
        source = source.collect()  # Polars' LazyFrame.
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return named(name, _pandas_batches(source, wanted))
    if hasattr(source, "__arrow_c_stream__") and not hasattr(source, "iloc"):
        return named(name, arrow_batches(name, [source], wanted))
    if isinstance(source, Mapping):
        wanted.check(list(source))
        return named(name, iter([[column_of(str(k), source[k]) for k in source if wanted.has(k)]]))
    if isinstance(source, np.ndarray) and source.dtype.names and source.ndim == 1:
        return named(name, array_batches([(k, source[k]) for k in source.dtype.names], wanted))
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
    columns = [("", frame.index.to_series())] if has_index else []
    columns += [(name if has_names else "", frame.iloc[:, i]) for i, name in kept.items()]
    readers = [series_reader(name, series) for name, series in columns]
    for span in _spans(len(frame)):
        yield [read(span) for read in readers]


def array_batches(columns: Sequence[tuple[str, Any]], wanted: Wanted) -> Batches:
    """Of NumPy arrays of one length, which may be mapped from a file."""
    wanted.check([name for name, _ in columns])
    cells = sum(int(np.prod(values.shape[1:])) for _, values in columns)
    for span in _spans(len(columns[0][1]), min(BATCH_ROWS, 1 + BATCH_CELLS // max(1, cells))):
        yield [column_of(name, values[span]) for name, values in columns if wanted.has(name)]


def arrow_batches(name: str, pieces: Iterable[Any], wanted: Wanted) -> Batches:
    """Of one table, whose pieces have the same schema and follow Arrow's stream interface."""
    first, kept = 0, None
    for piece in pieces:
        stream = _core.open_stream(name, piece, first)
        if kept is None:
            ranges, kept = _arrow_columns(stream, wanted)
        while columns := stream.next_batch(list(kept)):
            for column, shown in zip(columns, kept.values(), strict=True):
                column.name = shown
            end = first + len(columns[0])
            yield [
                column_of(r["name"] or "", r["start"] + r["step"] * np.arange(first, end))
                for r in ranges
            ] + columns
            first = end


def _arrow_columns(stream: _core.ArrowStream, wanted: Wanted) -> tuple[list[Any], dict[int, str]]:
    """pandas' index comes first again. Arrow keeps it last, or only describes it as a range.

    Returns such ranges, and the place and the name of each other column to read.
    """
    names = stream.names
    wanted.check(names)
    indexes = json.loads(stream.metadata("pandas") or "{}").get("index_columns", [])
    stored = [index for index in indexes if index in names]
    shown = {names.index(n): "" if n.startswith("__index_level_") else n for n in stored}
    kept = {i: name for i, name in shown.items() if name or wanted.holds_nodes}
    kept |= {i: name for i, name in enumerate(names) if name not in stored and wanted.has(name)}
    ranges = [
        index
        for index in indexes
        if isinstance(index, dict)
        and wanted.holds_nodes
        and index["name"] not in names
        and (index["name"], index["start"], index["step"]) != (None, 0, 1)
    ]
    return ranges, kept


def numbered_nodes(count: int) -> Batches:
    _core.require_room_for_nodes("The matrix", count)
    for span in _spans(count):
        yield [column_of("id", np.arange(span.start, span.stop))]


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
        yield [column_of(name, values[span]) for name, values in columns.items()]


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
        yield [column_of(name, rows[span])]

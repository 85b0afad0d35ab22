"""Loads: their flags, their sources and what they return."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from shoal import _core, _sources
from shoal._arguments import names, nearest, path_text, type_text
from shoal._arrays import as_ids, is_sparse
from shoal._datasets import read_ahead, stored_batches
from shoal._errors import Error
from shoal._foreign import TABLE_FORMATS, Format
from shoal._networkx import Network, is_graph, network_of, read_network
from shoal._numpy_files import SavedArrays, read_numpy
from shoal._schema import Schema
from shoal._spreadsheets import Sheets

_log = logging.getLogger("shoal")
SWITCHES = ("undirected", "reverse", "header", "quotes", "skip_empty", "dry_run")


class Loaded(int):
    """The result of a load. It is an `int`: the number of the version that the load made.

    After a dry run, it is the version that the graph already had.
    """

    summary: str
    """Text that says how each column was read and what was added."""
    warnings: list[str]
    """A sentence for each guess that Shoal made, and that you may want to check."""


def loaded_from(
    result: tuple[int, list[str], list[str]], warnings: list[str], is_dry: bool
) -> Loaded:
    """Also reports it. `result` is the engine's, and `warnings` are those from before it ran."""
    loaded = Loaded(result[0])
    loaded.summary = "\n".join(result[1])
    loaded.warnings = warnings + result[2]
    if is_dry:
        print(loaded.summary)
    _log.info("%s", loaded.summary)
    for warning in loaded.warnings:
        _log.warning("%s", warning)
    return loaded


@dataclass(frozen=True)
class _File:
    """One that is read as the load runs. Shoal's own readers take those with no format."""

    path: str
    format: Format


class Load:
    def __init__(self, flags: dict[str, Any], *, reads_ahead: bool = True) -> None:
        self._reads_ahead = reads_ahead
        columns = flags.pop("columns", None)
        self._columns = None if columns is None else names(columns)
        self._options = options_of(flags)
        self._edges: list[_sources.Source] = []
        self._nodes: list[_sources.Source] = []
        self._features: list[tuple[str, _sources.Source]] = []
        self._row_ids: list[_sources.Source] = []
        self._warnings: list[str] = []
        self._sheets = Sheets(self._options, self._warnings)

    def add_edges(self, sources: Any, schema: Schema) -> Load:
        opened = [self._opened(source) for source in _each(sources)]
        if opened and all(isinstance(each, Network) and not each.is_directed for each in opened):
            self._options.undirected = True
        for source in opened:
            if is_sparse(source):
                self._add_matrix(source, schema)
            elif isinstance(source, Network):
                self._add_network(source, schema)
            else:
                self._edges.append(self._table(source, _sources.Wanted(False, self._columns)))
        return self

    def add_nodes(self, sources: Any) -> Load:
        for source in map(self._opened, _each(sources)):
            if isinstance(source, Network):
                columns = source.node_columns(self._options.ids, self._warnings, self._columns)
                self._nodes.append(_sources.named(f"The nodes of {source.name}", iter([columns])))
            else:
                self._nodes.append(self._table(source, _sources.Wanted(True, self._columns)))
        return self

    def add_feature(self, name: str, matrix: Any, ids: Any) -> Load:
        name = names([name])[0]
        matrix = self._opened(matrix, is_feature=True)
        if isinstance(matrix, Network):
            raise Error(
                f"A feature is a matrix, but {matrix.name} is a graph. Pass it to load_edges."
            )
        if isinstance(ids, str) and ids in ("int64", "uint64", "string"):
            self._options.ids = ids
        elif ids is not None:
            self._row_ids = [self._list_of_ids(ids)]
        if isinstance(matrix, SavedArrays):
            matrix = matrix.only_array()
        if isinstance(matrix, _File):
            if matrix.format in TABLE_FORMATS:
                raise Error(
                    f"{matrix.path!r} is a table of {matrix.format}, not a matrix. Give it a "
                    "column of ids and one of lists, and pass it to load_nodes or --nodes.",
                    "bad_format",
                )
            is_sheet = matrix.format == Format.spreadsheet
            self._features.append(
                (name, self._sheets.as_matrix(matrix.path) if is_sheet else matrix.path)
            )
        else:
            if not self._row_ids and not self._options.first_id:
                _require_plain_index(matrix)
            rows = _sources.named("The matrix", _sources.feature_rows(name, matrix))
            self._features.append((name, rows))
        return self

    def run(self, graph: _core.Graph) -> Loaded:
        with closing(self._sheets):
            result = graph.load(
                self._edges, self._nodes, self._features, self._options, self._row_ids
            )
        return loaded_from(result, self._warnings, self._options.dry_run)

    def _opened(self, source: Any, *, is_feature: bool = False) -> Any:
        """A whole graph or NumPy's arrays are opened at once, and a table later."""
        if is_graph(source):
            return network_of(source)
        if not isinstance(source, str | os.PathLike):
            return source
        path = path_text(source)
        format = _core.foreign_format_at(path)
        if format == Format.numpy_archive or (format == Format.numpy_array and not is_feature):
            return read_numpy(path)
        if format in (Format.none, Format.numpy_array, Format.spreadsheet, *TABLE_FORMATS):
            return _File(path, format)
        return read_network(path, format, self._options.encoding)

    def _table(self, source: Any, wanted: _sources.Wanted) -> _sources.Source:
        if isinstance(source, SavedArrays):
            columns = (
                source.node_columns()
                if wanted.holds_nodes
                else source.edge_columns(bool(self._options.src), self._warnings)
            )
            return _sources.named(source.path, _sources.array_batches(columns, wanted))
        if not isinstance(source, _File):
            return _sources.table_source(source, wanted)
        path = source.path
        if source.format in TABLE_FORMATS:
            batches = stored_batches(path, source.format, wanted, self._warnings)
            return _sources.named(path, read_ahead(batches) if self._reads_ahead else batches)
        if wanted.names is not None:
            raise Error(f"columns= is for Parquet and for tables in memory, not for {path!r}.")
        return self._sheets.as_table(path) if source.format == Format.spreadsheet else path

    def _list_of_ids(self, ids: Any) -> _sources.Source:
        ids = self._opened(ids)
        if isinstance(ids, SavedArrays) and not ids.is_table():
            ids = ids.only_array()
        table = ids if isinstance(ids, _File | SavedArrays) else {"id": as_ids(ids, "ids")}
        return self._table(table, _sources.Wanted(True, None))

    def _add_network(self, network: Network, schema: Schema) -> None:
        options, name = self._options, network.name
        source, _, destination = schema.native.edge_type_to_write(options.type)
        ids = next((nodes.id_kind for nodes in schema.nodes if nodes.name == source), options.ids)
        if source == destination:
            nodes = network.node_columns(ids, self._warnings, self._columns)
            self._nodes.append(_sources.named(f"The nodes of {name}", iter([nodes]), source))
        elif not network.is_directed or any(values for _, values in network.nodes):
            raise Error(
                f"The nodes of {name} are of one type, so they cannot be {source!r} and "
                f"{destination!r}. Load a table of each type's nodes, and one of the edges.",
                "unsupported",
            )
        if network.edges:
            edges = network.edge_columns(ids, self._warnings, self._columns, options.undirected)
            self._edges.append(_sources.named(f"The edges of {name}", iter([edges])))

    def _add_matrix(self, matrix: Any, schema: Schema) -> None:
        options = self._options
        source, relation, destination = schema.native.edge_type_to_write(options.type)
        rows, columns = matrix.shape[0], matrix.shape[-1]
        ends = (destination, source) if options.reverse else (source, destination)
        counts = dict(zip(ends, (rows, columns), strict=True))
        if source == destination:
            counts[source] = max(rows, columns)
        for type, count in counts.items():
            _require_numbered(schema, type)
            self._nodes.append(
                _sources.named("The matrix's nodes", _sources.numbered_nodes(count), type)
            )
        batches = _sources.sparse_edges(matrix, weighted=options.weight != "none")
        self._edges.append(
            _sources.named("The matrix", batches, f"{source}:{relation}:{destination}")
        )
        if rows != columns and source == destination and not options.type:
            self._warnings.append(
                "The matrix is not square, but row i and column i became one node. Pass "
                "type='row:to:column' to keep them apart."
            )


def _require_numbered(schema: Schema, type: str) -> None:
    if any(nodes.name == type and nodes.id_kind == "string" for nodes in schema.nodes):
        raise Error(
            f"Row i of a matrix belongs to node i, but node type {type!r} has string ids. Use "
            "set_features or add_edges.",
            "type_mismatch",
        )


def _require_plain_index(matrix: Any) -> None:
    if hasattr(matrix, "iloc") and not matrix.index.equals(matrix.reset_index(drop=True).index):
        raise Error(
            "The frame's index does not count from 0, so it may hold the rows' ids. Pass "
            "ids=frame.index if it does, or first_id=0 if row i belongs to node i.",
            "ambiguous_input",
        )


def _each(sources: Any) -> Sequence[Any]:
    if not isinstance(sources, list | tuple):
        return [sources]
    if not sources:
        raise Error("The list of files to load is empty.")
    return sources


def options_of(flags: dict[str, Any]) -> _core.LoadOptions:
    options = _core.LoadOptions()
    known = [name for name in dir(options) if not name.startswith("_")]
    for name, value in flags.items():
        if name not in known:
            hint = nearest(name, known)
            raise Error(f"A load has no flag {name!r}.{hint} It has {', '.join(known)}.")
        if name in SWITCHES and value is not None:
            setattr(options, name, bool(value))
        elif name == "declare":
            options.declare = names(value or [])
        elif value is not None:
            setattr(options, name, type_text(value) if name == "type" else str(value))
    return options

"""Loads: their flags, their sources and what they return."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shoal import _core, _sources
from shoal._arguments import names, path_text, type_text
from shoal._arrays import is_sparse
from shoal._errors import Error
from shoal._schema import Schema

_log = logging.getLogger("shoal")


class Loaded(int):
    """The version that a load made, or that a dry run left as it was.

    `summary` says how each column was read and what was added. `warnings` has what may have been
    meant otherwise.
    """

    summary: str
    warnings: list[str]


class Load:
    def __init__(self, flags: dict[str, Any]) -> None:
        columns = flags.pop("columns", None)
        self._columns = None if columns is None else names(columns)
        self._options = _options_of(flags)
        self._edges: list[_core._Source] = []
        self._nodes: list[_core._Source] = []
        self._features: list[tuple[str, str]] = []
        self._warnings: list[str] = []

    def add_edges(self, sources: Any, schema: Schema) -> Load:
        for source in _each(sources):
            if is_sparse(source):
                self._add_matrix(source, schema)
            else:
                self._edges.append(
                    _sources.table_source(source, _sources.Wanted(False, self._columns))
                )
        return self

    def add_nodes(self, sources: Any) -> Load:
        wanted = _sources.Wanted(True, self._columns)
        self._nodes += [_sources.table_source(each, wanted) for each in _each(sources)]
        return self

    def add_feature(self, name: str, matrix: Any, schema: Schema) -> Load:
        name = names([name])[0]
        if _sources.is_path(matrix):
            if _sources.parquet_files(Path(path_text(matrix))):
                raise Error(
                    f"{path_text(matrix)!r} is a Parquet table, not a matrix. Give it a column of "
                    "ids and one of lists, and pass it to load_nodes.",
                    "bad_format",
                )
            self._features.append((name, path_text(matrix)))
        else:
            _require_numbered(schema, schema.native.node_type_to_write(self._options.type))
            self._nodes.append(_sources.named("The matrix", _sources.feature_rows(name, matrix)))
        return self

    def run(self, graph: _core.Graph) -> Loaded:
        version, parts, warnings = graph.load(
            self._edges, self._nodes, self._features, self._options
        )
        loaded = Loaded(version)
        loaded.summary, loaded.warnings = "\n".join(parts), self._warnings + warnings
        if self._options.dry_run:
            print(loaded.summary)
        _log.info("%s", loaded.summary)
        for warning in loaded.warnings:
            _log.warning("%s", warning)
        return loaded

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


def _each(sources: Any) -> Sequence[Any]:
    if not isinstance(sources, list | tuple):
        return [sources]
    if not sources:
        raise Error("The list of files to load is empty.")
    return sources


def _options_of(flags: dict[str, Any]) -> _core.LoadOptions:
    options = _core.LoadOptions()
    known = [name for name in dir(options) if not name.startswith("_")]
    for name, value in flags.items():
        if name not in known:
            raise Error(f"A load has no flag {name!r}. It has {', '.join(known)}.")
        if name in ("undirected", "reverse", "header", "dry_run") and value is not None:
            setattr(options, name, bool(value))
        elif name == "declare":
            options.declare = names(value or [])
        elif value is not None:
            setattr(options, name, type_text(value) if name == "type" else str(value))
    return options

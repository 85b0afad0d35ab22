"""A graph's tables as PyTorch Frame's TensorFrames."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from shoal._arguments import Names, names
from shoal._arrays import Array
from shoal._errors import Error
from shoal._foreign import library
from shoal._listing import keys_until
from shoal._reader import GraphReader
from shoal._schema import GROUPS, NodeType, Schema
from shoal.pyg._column_stats import NO_DATE, ColumnStats, calendar_parts, list_items
from shoal.pyg._to_data import store_of

_CONSTANT = "__const__"


def _frame(module: str = "") -> Any:
    return library(f"torch_frame{module}", "A TensorFrame", "pytorch-frame")


class TensorFrames:
    """Gives a table's columns as a TensorFrame, which is what RelBench's models take.

    Pass it to a loader as `frames`, and each node type of a batch gets an attribute `tf`. Build the
    model from its `data` and `col_stats`.

    It remembers the columns and their categories as they are now, and treats a category that
    appears later as missing. So pickle it together with the model that was trained with it.

    Args:
        graph: A graph or a snapshot with tables from `load_tables`.
        before: The statistics count only the rows up to this time, which keeps the test period out
            of them. By default they count all.
        embeddings: For each table, further features to include as embedding columns.
    """

    def __init__(
        self,
        graph: GraphReader,
        *,
        before: Any = None,
        embeddings: Mapping[str, Names] | None = None,
    ) -> None:
        pinned = GraphReader(graph._native.snapshot())
        schema = pinned._schema()
        self._per_second: int = 10 ** schema.native.feature_time_digits()
        self._columns: dict[str, dict[str, list[str]]] = {}
        self._items: dict[tuple[str, str], dict[Any, int]] = {}
        self._stats: dict[str, dict[str, dict[str, Any]]] = {}
        added = {
            schema.node_type(name).name: names(own) for name, own in (embeddings or {}).items()
        }
        for nodes in schema.nodes:
            if nodes.columns is not None:
                keys = keys_until(pinned._native, schema, nodes, before, "before")[0]
                self._describe(pinned, nodes, keys, added.get(nodes.name, []))
        if not self._columns:
            raise Error("The graph has no tables. Load some with load_tables.", "unknown_type")
        self._edge_types = [edges.name for edges in schema.edges]
        self._timed = {nodes.name for nodes in schema.nodes if nodes.is_timed_table}
        self._counts = {name: nodes["nodes"] for name, nodes in pinned.info()["node_types"].items()}

    @property
    def col_stats(self) -> dict[str, dict[str, dict[Any, Any]]]:
        """The columns' statistics for PyTorch Frame's encoders, by table, column and `StatType`."""
        stat = _frame(".data.stats").StatType
        return {
            table: {
                column: {stat[name]: value for name, value in stats.items()}
                for column, stats in own.items()
            }
            for table, own in self._stats.items()
        }

    @property
    def data(self) -> HeteroData:
        """A `HeteroData` to build a model from, with the types and columns but no rows or edges."""
        data = HeteroData()
        for table, columns in self._columns.items():
            store = data.get_node_store(table)
            no_rows = {kind: self._no_rows(table, kind) for kind in columns}
            store.tf, store.num_nodes = self._tensor_frame(table, no_rows), self._counts[table]
            if table in self._timed:
                store.time = torch.empty(0, dtype=torch.int64)
        for name in self._edge_types:
            data.get_edge_store(*name).edge_index = torch.empty(2, 0, dtype=torch.int64)
        return data

    @property
    def features(self) -> list[str]:
        """The names of the features that a loader must fetch in order to make the frames."""
        single = [
            name
            for own in self._columns.values()
            for kind in ("multicategorical", "embedding")
            for name in own.get(kind, [])
        ]
        return list(dict.fromkeys([*GROUPS, *single, *(["time"] if self._timed else [])]))

    @property
    def fill(self) -> dict[str, Any]:
        """The `fill` that a loader needs for the values that those features lack."""
        return {
            name: value
            for own in self._columns.values()
            for kind, value in (("multicategorical", ""), ("embedding", 0))
            for name in own.get(kind, [])
        }

    def attach(self, batch: Data | HeteroData, schema: Schema) -> None:
        """Replaces each table's columns in a batch with its frame. A loader calls this for you."""
        for table, columns in self._columns.items():
            store, now = store_of(batch, table), schema.node_type(table).columns or {}
            parts = {}
            for group, kind in GROUPS.items():
                matrix = store.pop(group, None)
                if columns.get(kind) == [_CONSTANT]:
                    parts[kind] = torch.ones(store.num_nodes, 1)
                elif kind in columns:
                    parts[kind] = self._chosen(table, matrix, now[kind], columns[kind])
            if "categorical" in parts:
                codes = parts["categorical"]
                known = [
                    len(self._stats[table][name]["COUNT"][0]) for name in columns["categorical"]
                ]
                parts["categorical"] = codes.masked_fill(codes >= codes.new_tensor(known), -1)
            if "timestamp" in parts:
                parts["timestamp"] = self._dates(table, parts["timestamp"])
            if lists := columns.get("multicategorical"):
                parts["multicategorical"] = self._ranks(table, {n: store.pop(n) for n in lists})
            if vectors := columns.get("embedding"):
                parts["embedding"] = _embeddings([store.pop(name) for name in vectors])
            store.tf = self._tensor_frame(table, parts)
            # RelBench's models take times for seconds.
            for name in {"time", "seed_time"} & set(store.keys()) if self._per_second > 1 else ():
                store[name] = store[name].div(self._per_second, rounding_mode="floor")

    def _describe(self, graph: GraphReader, nodes: NodeType, keys: Array, added: list[str]) -> None:
        own = nodes.columns or {}
        kinds = {kind: own[kind] for kind in GROUPS.values()}
        kinds["multicategorical"] = own["list"]
        kinds["embedding"] = sorted({*own["embedding"], *added})
        columns = self._columns[nodes.name] = {kind: each for kind, each in kinds.items() if each}
        counter = ColumnStats(graph, nodes, keys, self._per_second)
        stats = self._stats[nodes.name] = {
            name: getattr(counter, kind)(name) for kind, each in columns.items() for name in each
        }
        for name in own["list"]:
            ranked = stats[name]["MULTI_COUNT"][0]
            self._items[nodes.name, name] = {item: rank for rank, item in enumerate(ranked)}
        if not columns:
            columns["numerical"] = [_CONSTANT]
            stats[_CONSTANT] = {"MEAN": 1.0, "STD": 0.0, "QUANTILES": [1.0] * 5}

    def _dates(self, table: str, dates: Tensor) -> Tensor:
        """PyTorch Frame's encoder fails on a year before those of its statistics."""
        parts, stats = calendar_parts(dates, self._per_second), self._stats[table]
        first = [stats[name]["YEAR_RANGE"][0] for name in self._columns[table]["timestamp"]]
        years = parts[..., 0]
        parts[..., 0] = years.where(dates == NO_DATE, years.maximum(years.new_tensor(first)))
        return parts

    def _tensor_frame(self, table: str, parts: dict[str, Any]) -> Any:
        frame = _frame()
        return frame.TensorFrame(
            {frame.stype(kind): values for kind, values in parts.items()},
            {frame.stype(kind): list(own) for kind, own in self._columns[table].items()},
        )

    def _no_rows(self, table: str, kind: str) -> Any:
        columns = self._columns[table][kind]
        if kind == "multicategorical":
            return self._ranks(table, {name: [] for name in columns})
        if kind == "embedding":
            return _embeddings([torch.empty(0, self._stats[table][n]["EMB_DIM"]) for n in columns])
        shape = (0, len(columns), 7) if kind == "timestamp" else (0, len(columns))
        return torch.empty(shape, dtype=torch.float32 if kind == "numerical" else torch.int64)

    @staticmethod
    def _chosen(table: str, matrix: Tensor, present: list[str], wanted: list[str]) -> Tensor:
        for name in set(wanted) - set(present):
            raise Error(f"Table {table!r} no longer has the column {name!r}.", "unknown_feature")
        return matrix if present == wanted else matrix[:, [present.index(n) for n in wanted]]

    def _ranks(self, table: str, columns: dict[str, list[str]]) -> Any:
        """A missing list is the one rank -1."""
        ranked = []
        for name, cells in columns.items():
            ranks = self._items[table, name]
            distinct = {
                cell: [ranks[item] for item in list_items(cell) if item in ranks] if cell else [-1]
                for cell in set(cells)
            }
            ranked.append([distinct[cell] for cell in cells])
        lists = [each for row in zip(*ranked, strict=True) for each in row]
        values = torch.tensor([rank for each in lists for rank in each], dtype=torch.int64)
        offsets = torch.tensor([0, *map(len, lists)]).cumsum(0)
        return _frame(".data").MultiNestedTensor(len(ranked[0]), len(ranked), values, offsets)


def _embeddings(columns: list[Tensor]) -> Any:
    flat = [column.flatten(1).float() for column in columns]
    offsets = torch.tensor([0, *(each.size(1) for each in flat)], device=flat[0].device).cumsum(0)
    values = flat[0] if len(flat) == 1 else torch.cat(flat, dim=1)
    return _frame(".data").MultiEmbeddingTensor(len(values), len(flat), values, offsets)

"""The graph that a sampler walks, under PyG's names for its types."""

from __future__ import annotations

import os
import zlib
from functools import cached_property
from typing import Any
from urllib.parse import quote

import numpy as np
import torch

import shoal
from shoal import _core
from shoal._arguments import EdgeTypeName
from shoal._arrays import Array
from shoal._errors import Error
from shoal._listing import all_keys, keys_for
from shoal._reader import GraphReader
from shoal._rows import WriteRows
from shoal._schema import NodeType, Schema
from shoal.pyg._stores import GraphStore
from shoal.pyg._structure import EDGES, EdgeList, is_pair_of_stores, structure_of

# What the one weight, and the one time, of a graph's edges may be called.
WEIGHT_NAMES = ("edge_weight", "weight")
TIME_NAMES = ("edge_time", "time", "timestamp")


def graph_of(data: Any) -> GraphReader | None:
    """The Shoal graph that holds the edges of a loader's `data`, if one does."""
    if is_pair_of_stores(data) and isinstance(data[1], GraphStore):
        return data[1].graph
    return data if isinstance(data, GraphReader) else None


def topology_of(data: Any, time_attr: str | None, weight_attr: str | None) -> Topology:
    if isinstance(data, Topology):
        return data
    graph = graph_of(data)
    if graph is None:
        return CopiedTopology(data, time_attr, weight_attr)
    return Topology(graph, time_attr, weight_attr)


class Topology:
    """A Shoal graph, as it is."""

    index_dtype = torch.int64

    def __init__(self, graph: GraphReader, time_attr: str | None, weight_attr: str | None) -> None:
        self._graph, self.time_attr, self.weight_attr = graph, time_attr, weight_attr

    @property
    def graph(self) -> GraphReader:
        return self._graph

    def schema(self) -> Schema:
        return self.graph._schema()

    def node_types(self, schema: Schema) -> list[str]:
        """In the schema's order, as are the edge types."""
        return [nodes.name for nodes in schema.nodes]

    def edge_types(self, schema: Schema) -> list[EdgeTypeName]:
        return [edges.name for edges in schema.edges]

    def sampled_types(self, schema: Schema) -> list[EdgeTypeName]:
        """The edge types that a sample has. Any that were added only for links come after them."""
        return self.edge_types(schema)

    def stored(self, name: Any) -> Any:
        """What the graph calls a node or edge type."""
        return name

    def is_typed(self, input_type: Any) -> bool:
        schema = self.schema()
        has_table = any(nodes.columns is not None for nodes in schema.nodes)
        return input_type is not None or len(schema.nodes) > 1 or len(schema.edges) > 1 or has_table

    def nodes(self, name: str) -> NodeType:
        return self.schema().node_type(self.stored(name))

    def seed_type(self, name: str | None) -> str:
        schema = self.schema()
        return self.node_types(schema)[schema.nodes.index(schema.seed_type(self.stored(name)))]

    def edge_type(self, name: Any, schema: Schema) -> EdgeTypeName:
        known = self.edge_types(schema)
        name = self._spelled_out(name, known)
        return (
            name
            if name in known
            else known[schema.edges.index(schema.edge_type(self.stored(name)))]
        )

    def link_type(self, name: Any) -> EdgeTypeName:
        """Between two tables, links to predict may be of a type that the graph lacks."""
        schema = self.schema()
        tables = {nodes.name for nodes in schema.nodes if nodes.columns is not None}
        if isinstance(name, tuple | list) and len(name) == 3 and {name[0], name[2]} <= tables:
            return name[0], name[1], name[2]
        return self.edge_type(name, schema)

    def all_keys(self, node_type: str) -> Array:
        return all_keys(self.graph._native, self.nodes(node_type))

    def all_links(self, name: EdgeTypeName) -> tuple[Array, Array]:
        found = self.graph._edge_keys(name)
        return found.src, found.dst

    def mask_keys(self, mask: Array, node_type: str) -> Array:
        return keys_for(mask, self.all_keys(node_type), "The mask")[mask]

    def time_is_feature(self, schema: Schema) -> bool:
        return any(self.time_attr in type.dtypes for type in (*schema.nodes, *schema.edges))  # type: ignore[attr-defined]

    def time_options(self, schema: Schema, last: bool) -> _core.TimeOptions:
        if self.time_is_feature(schema):
            return _core.TimeOptions(False, str(self.time_attr), last)
        if self.time_attr not in TIME_NAMES:
            raise Error(
                f"The graph has no feature {self.time_attr!r}. To sample by the time that its "
                "edges were loaded with, pass time_attr='edge_time'.",
                "unknown_feature",
            )
        return _core.TimeOptions(True, "", last)

    def is_weighted(self, schema: Schema) -> bool:
        name = self.weight_attr
        if name is not None and not any(edges.weighted for edges in schema.edges):
            raise Error(f"weight_attr is {name!r}, but no edge has a weight.", "unknown_feature")
        if name not in (None, *WEIGHT_NAMES):
            raise Error(
                "A graph's edges have one weight, chosen when they are loaded. To sample by it, "
                f"pass weight_attr='edge_weight', not {name!r}."
            )
        return name is not None

    @staticmethod
    def _spelled_out(name: Any, known: list[EdgeTypeName]) -> Any:
        """PyG also names an edge type by its relation, by its two ends, or in one string."""
        name = tuple(name) if isinstance(name, list) else name
        if isinstance(name, tuple) and len(name) == 3:
            return name
        spellings = ((t, (t[1], t[::2], "__".join(t), ":".join(t))) for t in known)
        fitting = [type for type, short in spellings if name in short]
        if len(fitting) == 1:
            return fitting[0]
        return (name[0], "to", name[1]) if isinstance(name, tuple) and len(name) == 2 else name


class CopiedTopology(Topology):
    """The edges of PyG's data, in a graph that each process makes for itself."""

    def __init__(self, data: Any, time_attr: str | None, weight_attr: str | None) -> None:
        self.time_attr, self.weight_attr = time_attr, weight_attr
        self.structure = structure_of(data, time_attr, weight_attr)
        self.index_dtype = self.structure.index_dtype
        self._edgeless: list[EdgeTypeName] = []
        self._process: int | None = None
        if not self.structure.typed:
            self.structure.edges.setdefault(EDGES, _NO_EDGES)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_graph": None, "_process": None}

    @property
    def graph(self) -> GraphReader:
        if self._process != os.getpid():
            self._graph, self._process = self._copy(), os.getpid()
        return self._graph

    @cached_property
    def checksum(self) -> int:
        total = 0
        for edges in self.structure.edges.values():
            for column in edges:
                if column is not None:
                    values = column.cpu() if isinstance(column, torch.Tensor) else column
                    total = zlib.crc32(np.ascontiguousarray(values).data, total)
        return total

    def node_types(self, schema: Schema) -> list[str]:
        return list(self.structure.counts)

    def edge_types(self, schema: Schema) -> list[EdgeTypeName]:
        return [*self.structure.edges, *self._edgeless]

    def sampled_types(self, schema: Schema) -> list[EdgeTypeName]:
        return list(self.structure.edges)

    def stored(self, name: Any) -> Any:
        """PyG allows any name, and a graph neither colons, control characters nor long ones."""
        if not isinstance(name, str):
            return name and tuple(map(self.stored, name))
        text = quote(name, safe="", errors="surrogatepass")
        return text if 0 < len(text) <= 200 else f"{text[:200]}#{zlib.crc32(text.encode())}"

    def is_typed(self, input_type: Any) -> bool:
        return self.structure.typed

    def link_type(self, name: Any) -> EdgeTypeName:
        """Links to predict may be of a type that has no edges."""
        known = self.edge_types(self.schema())
        name = self._spelled_out(name, known)
        is_new = isinstance(name, tuple) and len(name) == 3 and name not in known
        if is_new and {name[0], name[2]} <= self.structure.counts.keys():
            assert isinstance(self.graph, shoal.Graph)
            self.graph.add_edges([], [], type=self.stored(name))
            self._edgeless.append(name)
        return super().link_type(name)

    def all_keys(self, node_type: str) -> Array:
        return np.arange(self.structure.counts[node_type], dtype=np.uint64)

    def all_links(self, name: EdgeTypeName) -> tuple[Array, Array]:
        return self.structure.edges.get(name, _NO_EDGES)[:2]

    def mask_keys(self, mask: Array, node_type: str) -> Array:
        return np.flatnonzero(mask).view(np.uint64)  # PyG lets it be of any length.

    def time_options(self, schema: Schema, last: bool) -> _core.TimeOptions:
        # Edges carry their sources' times, which spares looking those up.
        is_feature = self.structure.node_times or not any(edges.timed for edges in schema.edges)
        return _core.TimeOptions(True, "time" if is_feature else "", last)

    def is_weighted(self, schema: Schema) -> bool:
        return self.weight_attr is not None

    def _copy(self) -> shoal.Graph:
        graph, structure = shoal.open(), self.structure
        rows = WriteRows(graph._schema())
        for name, count in structure.counts.items():
            times = {"time": structure.node_times[name]} if name in structure.node_times else {}
            rows.add_nodes(range(count), times, self.stored(name))
        for type, edges in (structure.edges | dict.fromkeys(self._edgeless, _NO_EDGES)).items():
            src, dst, weight, time = edges
            # A type with no edges is not timed, so this shows the engine that times were given.
            times = (
                {} if len(src) or time is None or structure.node_times else {"time": _NO_EDGES.src}
            )
            name = self.stored(type)
            rows.add_edges(src, dst, weight=weight, time=time, features=times, type=name)
        graph._write(rows)
        return graph


_NO_EDGES = EdgeList(np.empty(0, np.int64), np.empty(0, np.int64))

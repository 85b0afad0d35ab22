"""A graph as PyG's remote backend. Nodes go in and out as int64 keys."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
import torch_geometric.data as pyg
from torch import Tensor
from torch_geometric.data import EdgeAttr, EdgeLayout, TensorAttr

from shoal import _arguments as arguments
from shoal._arguments import Fill, Names
from shoal._arrays import Array, Rows, as_ids, cast
from shoal._errors import Error
from shoal._graph import Graph
from shoal._listing import all_keys, keys_for
from shoal._reader import GraphReader
from shoal._rows import WriteRows
from shoal._schema import GROUPS, EdgeType, NodeType


def tensor(rows: Rows | None) -> Any:
    if not isinstance(rows, np.ndarray):
        return rows
    if rows.dtype.kind == "V":  # NumPy's kind for bfloat16.
        return torch.from_numpy(rows.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(rows)


def feature_names(types: Iterable[NodeType | EdgeType], *, with_strings: bool = False) -> list[str]:
    """Without strings, they are what a batch has by default, with tables' columns in groups."""
    names = []
    for type in types:
        hidden = set()
        if isinstance(type, NodeType) and type.columns is not None:
            names += type.groups
            grouped = (*GROUPS.values(), "internal")
            hidden = {name for kind in grouped for name in type.columns[kind]} - {"time"}
        names += [
            name
            for name, dtype in type.dtypes.items()
            if with_strings or (dtype != "string" and name not in hidden)
        ]
    return list(dict.fromkeys(names))


def with_fills_of_tables(fill: Fill, types: Iterable[NodeType]) -> Fill:
    """A table's cells may be missing: an embedding then reads as zeros, and a time as NaT."""
    usual: dict[str, Any] = {}
    for nodes in types:
        usual |= dict.fromkeys(nodes.columns["embedding"] if nodes.columns else [], 0)
        usual |= {"time": -(2**63)} if nodes.is_timed_table else {}
    if usual and (fill is None or isinstance(fill, Mapping)):
        return usual | dict(fill or {})
    return fill


def as_keys(nodes: Any) -> Array:
    return cast(as_ids(nodes, "The nodes"), "int64", "The nodes").view(np.uint64)


def _writable(graph: GraphReader) -> Graph:
    if not isinstance(graph, Graph):
        raise Error("A snapshot cannot be written. Write to its graph.", "read_only")
    return graph


class FeatureStore(pyg.FeatureStore):  # type: ignore[misc]
    """Lets PyG's own loaders read the features of a Shoal graph's nodes.

    Pass it as `data` together with a `GraphStore`. It has all the methods of PyG's `FeatureStore`,
    whose groups are the node types.

    Args:
        graph: A graph or a snapshot.
        features: The features to offer. By default they are all the numeric ones.
        fill: What an unset value reads as, as in `Graph.get_features`.
    """

    def __init__(
        self, graph: GraphReader, *, features: Names | None = None, fill: Fill = None
    ) -> None:
        super().__init__()
        self.graph, self.fill = graph, fill
        self.features = None if features is None else arguments.names(features)
        known = feature_names(graph._schema().nodes, with_strings=True)
        arguments.require_features(self.features or (), known, "The graph has no node feature")

    def get_all_tensor_attrs(self) -> list[TensorAttr]:
        """Returns the node type and the name of each feature that the store offers."""
        return [
            TensorAttr(nodes.name, name)
            for nodes in self.graph._schema().nodes
            for name in feature_names([nodes], with_strings=self.features is not None)
            if self.features is None or name in self.features
        ]

    def update_tensor(self, tensor: Any, *args: Any, **kwargs: Any) -> bool:
        """Writes a feature's values to the graph, as `put_tensor` does, and returns True."""
        return bool(self.put_tensor(tensor, *args, **kwargs))

    def _put_tensor(self, tensor: Any, attr: TensorAttr) -> bool:
        ids: Any = range(len(tensor)) if attr.index is None else attr.index
        schema = self.graph._schema()
        name = schema.native.node_type_to_write(attr.group_name or "")
        nodes = next((nodes for nodes in schema.nodes if nodes.name == name), None)
        if nodes and (attr.index is not None or attr.attr_name in nodes.dtypes):
            ids = self.graph._ids(self._keys(nodes, attr.index), nodes)
        rows = tensor[None] if isinstance(attr.index, int) else tensor
        _writable(self.graph).set_features(ids, {attr.attr_name: rows}, type=name)
        return True

    def _get_tensor(self, attr: TensorAttr) -> Any:
        return self._multi_get_tensor([attr])[0]

    def _multi_get_tensor(self, attrs: list[TensorAttr]) -> list[Any]:
        """One call for all the features of the same nodes."""
        schema = self.graph._schema()
        groups: dict[tuple[Any, int], list[TensorAttr]] = {}
        for attr in attrs:
            groups.setdefault((attr.group_name, id(attr.index)), []).append(attr)
        found = {}
        for group in groups.values():
            nodes, index = schema.node_type(group[0].group_name), group[0].index
            names = arguments.names(attr.attr_name for attr in group)
            fills = arguments.fills(with_fills_of_tables(self.fill, [nodes]))
            values = self.graph._native.features(
                nodes.name, self._keys(nodes, index), names, *fills
            )
            for attr in group:
                rows = tensor(values[attr.attr_name])
                found[id(attr)] = rows[0] if isinstance(index, int) else rows
        return [found[id(attr)] for attr in attrs]

    def _get_tensor_size(self, attr: TensorAttr) -> tuple[int, ...] | None:
        nodes = self.graph._schema().node_type(attr.group_name)
        if attr.attr_name not in (*nodes.dtypes, *nodes.groups):
            return None
        empty = self.graph.get_features([], [attr.attr_name], type=nodes.name)[attr.attr_name]
        if attr.index is None:
            return self.graph._count(nodes.name), *empty.shape[1:]
        return len(self._keys(nodes, attr.index)), *empty.shape[1:]

    def _remove_tensor(self, attr: TensorAttr) -> bool:
        raise Error("A feature is removed only with its nodes.", "unsupported")

    def _keys(self, nodes: NodeType, index: Any) -> Array:
        if index is None or isinstance(index, slice):
            return np.ascontiguousarray(all_keys(self.graph._native, nodes)[index or slice(None)])
        if getattr(index, "dtype", None) in (torch.bool, np.dtype(bool)):
            mask: Array = np.asarray(index)
            return keys_for(mask, all_keys(self.graph._native, nodes), "The mask")[mask]
        return as_keys([index] if isinstance(index, int) else index)


class GraphStore(pyg.GraphStore):  # type: ignore[misc]
    """Shows the edges of a Shoal graph or snapshot to PyG's own loaders, in the COO layout.

    It has all the methods of PyG's `GraphStore`. `get_edge_index` fetches every edge of a type,
    which is costly, but a loader that has a `Sampler` never calls it.
    """

    def __init__(self, graph: GraphReader) -> None:
        super().__init__()
        self.graph = graph
        self._info: dict[str, Any] = {"version": None}

    def get_all_edge_attrs(self) -> list[EdgeAttr]:
        """Returns each edge type, with its layout and the numbers of nodes at its two ends."""
        schema = self.graph._schema()
        if self._info["version"] != schema.version:  # PyG asks for every batch.
            self._info = self.graph.info()
        counts = {name: nodes["nodes"] for name, nodes in self._info["node_types"].items()}
        return [
            EdgeAttr(name, EdgeLayout.COO, size=(counts[name[0]], counts[name[2]]))
            for name, *_ in schema.edges
        ]

    def _get_edge_index(self, edge_attr: EdgeAttr) -> tuple[Tensor, Tensor] | None:
        if edge_attr.layout != EdgeLayout.COO:
            return None
        edges = self.graph._edge_keys(edge_attr.edge_type)
        return tensor(edges.src), tensor(edges.dst)

    def _put_edge_index(self, edge_index: Any, edge_attr: EdgeAttr) -> bool:
        graph = _writable(self.graph)
        schema = graph._schema()
        name = schema.native.edge_type_to_write(arguments.type_text(edge_attr.edge_type))
        if graph.info()["edge_types"].get(":".join(name), {}).get("edges"):
            raise Error(f"There are edges of type {name} already. Remove them, or use add_edges.")
        ends = [torch.as_tensor(end) for end in edge_index]
        if edge_attr.layout != EdgeLayout.COO:
            packed = 0 if edge_attr.layout == EdgeLayout.CSR else 1
            ends[packed] = torch.repeat_interleave(ends[packed].diff())
        rows = WriteRows(schema)
        for node_type, count in dict(zip(name[::2], edge_attr.size or (), strict=False)).items():
            rows.add_nodes(range(count), {}, node_type)
        rows.add_edges(ends[0], ends[1], weight=None, time=None, features={}, type=name)
        graph._write(rows)
        return True

    def _remove_edge_index(self, edge_attr: EdgeAttr) -> bool:
        _writable(self.graph).clear(self.graph._schema().edge_type(edge_attr.edge_type).name)
        return True

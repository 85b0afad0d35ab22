"""Reads what sampling needs from PyG's data: the nodes, the edges, and their times and weights."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch_geometric.data import Data, FeatureStore, GraphStore, HeteroData
from torch_geometric.typing import SparseTensor

from shoal._arguments import EdgeTypeName
from shoal._arrays import Array, as_ids, as_rows, cast
from shoal._errors import Error
from shoal.pyg._errors import UnknownAttributeError

NODES = "node"
EDGES = (NODES, "to", NODES)
"""What the one type of each kind is called, in data that has no types."""


class EdgeList(NamedTuple):
    src: Array
    dst: Array
    weight: Any = None
    time: Any = None
    """If it is the nodes that have times, that of the source."""


@dataclass
class Structure:
    typed: bool
    counts: dict[str, int] = field(default_factory=dict)
    node_times: dict[str, Array] = field(default_factory=dict)
    edges: dict[EdgeTypeName, EdgeList] = field(default_factory=dict)
    index_dtype: torch.dtype = torch.int64


def is_pair_of_stores(data: Any) -> bool:
    return (
        isinstance(data, tuple | list)
        and len(data) == 2
        and isinstance(data[0], FeatureStore)
        and isinstance(data[1], GraphStore)
    )


def stores_of(data: Data | HeteroData) -> tuple[dict[str, Any], dict[EdgeTypeName, Any]]:
    if isinstance(data, HeteroData):
        return dict(data.node_items()), dict(data.edge_items())
    return {NODES: data.stores[0]}, {EDGES: data.stores[0]}


def structure_of(data: Any, time_attr: str | None, weight_attr: str | None) -> Structure:
    """`data` is a Data, a HeteroData, or a FeatureStore and a GraphStore."""
    if isinstance(data, Data | HeteroData):
        structure, indexes, values = _from_memory(data, time_attr, weight_attr)
    elif is_pair_of_stores(data):
        structure, indexes, values = _from_stores(data[0], data[1], time_attr, weight_attr)
    else:
        raise Error(
            "Expected a shoal.Graph, a Data, a HeteroData, or a FeatureStore and a GraphStore, "
            f"not {type(data).__name__}."
        )
    times = {name: rows for (name, attribute), rows in values.items() if attribute == time_attr}
    if time_attr is not None and not times:
        raise Error(f"time_attr is {time_attr!r}, but no node or edge has it.", "unknown_feature")
    if len({isinstance(name, str) for name in times}) > 1:
        raise Error(f"Both nodes and edges have {time_attr!r}. Times are of one kind.")
    if weight_attr is not None and not any((name, weight_attr) in values for name in indexes):
        message = f"weight_attr is {weight_attr!r}, but no edge has it."
        raise UnknownAttributeError(message, "unknown_feature")

    ends = {name: _ends(name, index) for name, index in indexes.items()}
    _count_nodes(structure.counts, ends)
    for name, rows in times.items():
        if isinstance(name, str):
            structure.node_times[name] = _node_times(rows, structure.counts[name], name)
    for name, (src, dst) in ends.items():
        of_sources = structure.node_times.get(name[0])
        time = _flat(times.get(name)) if of_sources is None else of_sources[src]
        structure.edges[name] = EdgeList(src, dst, _flat(values.get((name, weight_attr))), time)
    if indexes and getattr(next(iter(indexes.values())), "dtype", None) == torch.int32:
        structure.index_dtype = torch.int32
    return structure


# The structure so far, each type's edge_index, and times and weights by type and name.
_Found = tuple[Structure, dict[EdgeTypeName, Any], dict[tuple[Any, Any], Any]]


def _from_memory(data: Data | HeteroData, time_attr: str | None, weight_attr: str | None) -> _Found:
    nodes, edges = stores_of(data)
    structure = Structure(isinstance(data, HeteroData))
    structure.counts = {name: store.num_nodes for name, store in nodes.items()}
    indexes = {name: _edge_index(store) for name, store in edges.items()}
    values = {(name, weight_attr): store.get(weight_attr) for name, store in edges.items()}
    if structure.typed:
        timed: dict[Any, Any] = nodes | edges
    else:
        # One store holds both kinds, which PyG tells apart by their lengths.
        known = time_attr in data.stores[0]
        timed = {
            name: store for name, store in nodes.items() if known and store.is_node_attr(time_attr)
        }
        timed = timed or {
            name: s for name, s in edges.items() if known and s.is_edge_attr(time_attr)
        }
    values |= {(name, time_attr): store.get(time_attr) for name, store in timed.items()}
    return (
        structure,
        {name: index for name, index in indexes.items() if index is not None},
        {key: rows for key, rows in values.items() if rows is not None},
    )


def _edge_index(store: Any) -> Any:
    if isinstance(store.get("adj_t"), SparseTensor):
        return torch.stack(store["adj_t"].coo()[1::-1])
    if "edge_index" not in store and ("adj_t" in store or "adj" in store):
        raise Error(
            "Edges are read from edge_index, or from an adj_t that is a SparseTensor of "
            "torch-sparse. Make an edge_index with torch_geometric.utils.to_edge_index."
        )
    return store.get("edge_index")


def _from_stores(
    features: Any, graph: Any, time_attr: str | None, weight_attr: str | None
) -> _Found:
    layouts = graph.get_all_edge_attrs()
    structure = Structure(all(attr.edge_type is not None for attr in layouts))
    found = graph.csc() if structure.typed else [{EDGES: part} for part in graph.csc()]
    indexes = {}
    for name, sources in found[0].items():
        starts, order = found[1][name], found[2][name]
        index = torch.stack([sources, torch.repeat_interleave(starts.diff()).to(sources)])
        indexes[name] = index if order is None else index[:, order.argsort()]
    counts = structure.counts
    for attr in layouts:
        for name, count in zip((attr.edge_type or EDGES)[::2], attr.size or (), strict=False):
            counts[name] = max(counts.get(name, 0), count)
    values: dict[tuple[Any, Any], Any] = {}
    for attr in features.get_all_tensor_attrs():
        # With no groups, PyG takes only the name "time" for a time of nodes.
        of_edges = attr.attr_name in (time_attr, weight_attr) and attr.attr_name != "time"
        group = attr.group_name if structure.typed else EDGES if of_edges else NODES
        attr.index = None
        if attr.attr_name in (time_attr, weight_attr):
            values[group, attr.attr_name] = features.get_tensor(attr)
        if isinstance(group, str) and group not in counts:
            counts[group] = features.get_tensor_size(attr)[0]
    return structure, indexes, values


def _ends(name: EdgeTypeName, index: Any) -> tuple[Array, Array]:
    if len(np.shape(index)) != 2 or len(index) != 2:
        raise Error(f"edge_index of {name} has shape {tuple(np.shape(index))}, not (2, E).")
    src, dst = (np.asarray(as_ids(ids, "edge_index")) for ids in index)
    return src, dst


def _count_nodes(counts: dict[str, Any], ends: dict[EdgeTypeName, tuple[Array, Array]]) -> None:
    """A type that does not say how many nodes it has, has those that its edges need."""
    stated = {name: int(count) for name, count in counts.items() if count is not None}
    counts |= dict.fromkeys(counts, 0) | stated
    for name, pair in ends.items():
        for ids, end in zip(pair, name[::2], strict=True):
            low, needed = (int(ids.min()), int(ids.max()) + 1) if len(ids) else (0, 0)
            if low < 0 or needed > stated.get(end, needed):
                count = stated.get(end, needed)
                raise Error(f"edge_index of {name} leaves the {count} nodes of type {end!r}.")
            counts[end] = max(counts.get(end, 0), needed)


def _node_times(rows: Any, count: int, name: str) -> Array:
    times = cast(as_rows(_flat(rows), "time_attr"), "int64", "time_attr")
    if times.shape != (count,):
        raise Error(f"time_attr has shape {times.shape}, but type {name!r} has {count} nodes.")
    return times


def _flat(column: Any) -> Any:
    """One number a row, in a dtype that NumPy has."""
    if isinstance(column, torch.Tensor):
        column = column.detach().float() if column.dtype == torch.bfloat16 else column.detach()
    return column[:, 0] if np.shape(column)[1:] == (1,) else column

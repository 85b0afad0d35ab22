"""Copies PyG's in-memory graphs into Shoal."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch_geometric.data import Data, HeteroData

import shoal
from shoal._arguments import Path
from shoal._arrays import as_ids, as_rows
from shoal._errors import Error
from shoal._rows import WriteRows

DEFAULT_EDGE_TYPE = ("node", "to", "node")


def from_data(
    data: Data | HeteroData,
    target: Path | None = None,
    *,
    weight_attr: str = "edge_weight",
    time_attr: str | None = None,
    threads: int | None = None,
) -> shoal.Graph:
    """A new graph with the nodes, edges and their attributes of `data`, in one write.

    Node i keeps the id i, and edge i the edge id i. Edges that have the attribute `weight_attr`
    are weighted by it. `time_attr` becomes their time: if nodes have it, that of their source.
    `target` is a directory that holds no graph yet, or None for memory.
    """
    if not isinstance(data, Data | HeteroData):
        raise Error(f"Expected a shoal.Graph, Data or HeteroData, not {type(data).__name__}.")
    graph = shoal.open(target, threads=threads)
    try:
        if graph.info()["version"] != 0:
            raise Error(f"{target} already holds a graph. Open it, or name a new directory.")
        rows = WriteRows(graph._schema())
        _add_stores(data, weight_attr, time_attr, rows)
        graph._write(rows)
    except BaseException:
        graph.close()
        raise
    return graph


def _add_stores(
    data: Data | HeteroData, weight_attr: str, time_attr: str | None, rows: WriteRows
) -> None:
    typed = isinstance(data, HeteroData)
    nodes = dict(data.node_items()) if typed else {DEFAULT_EDGE_TYPE[0]: data.stores[0]}
    edges = dict(data.edge_items()) if typed else {DEFAULT_EDGE_TYPE: data.stores[0]}
    if weight_attr != "edge_weight" and not any(weight_attr in store for store in edges.values()):
        raise Error(f"weight_attr is {weight_attr!r}, but no edge has it.", "unknown_feature")
    on_nodes = time_attr is not None and _is_time_of_nodes(time_attr, nodes, edges)
    for name, store in nodes.items():
        if store.num_nodes is None:
            raise Error(f"The number of nodes of type {name!r} is unknown. Set its num_nodes.")
        attributes = _attributes(store, store.node_attrs(), store.num_nodes)
        rows.add_nodes(range(store.num_nodes), attributes, name)
    for name, store in edges.items():
        if "edge_index" not in store:
            if "adj_t" in store or "adj" in store:
                raise Error("Shoal reads edges from edge_index, not from a sparse adjacency.")
            continue
        if len(np.shape(store.edge_index)) != 2 or len(store.edge_index) != 2:
            raise Error(f"edge_index of {name} has shape {np.shape(store.edge_index)}, not (2, E).")
        ends = [as_ids(ids, "edge_index") for ids in store.edge_index]
        for ids, end in zip(ends, (name[0], name[2]), strict=True):
            count = nodes[end].num_nodes if end in nodes else 0
            if len(ids) and not 0 <= np.asarray(ids).min() <= np.asarray(ids).max() < count:
                raise Error(f"edge_index of {name} leaves the {count} nodes of type {end!r}.")
        attributes = _attributes(store, store.edge_attrs(), len(ends[0]))
        time = None
        if on_nodes and time_attr in nodes.get(name[0], ()):
            time = np.asarray(as_rows(_flat(nodes[name[0]][time_attr]), "time_attr"))[ends[0]]
        elif time_attr in attributes:
            time = _flat(attributes.pop(time_attr))
        weight = _flat(store.get(weight_attr))
        rows.add_edges(ends[0], ends[1], weight=weight, time=time, features=attributes, type=name)


def _flat(column: Any) -> Any:
    return column[:, 0] if np.shape(column)[1:] == (1,) else column


def _is_time_of_nodes(time_attr: str, nodes: dict[Any, Any], edges: dict[Any, Any]) -> bool:
    on_nodes = any(time_attr in store.node_attrs() for store in nodes.values())
    on_edges = any(time_attr in store.edge_attrs() for store in edges.values())
    if on_nodes and on_edges:
        raise Error(f"Both nodes and edges have {time_attr!r}. Times are of one kind.")
    if not on_nodes and not on_edges:
        raise Error(f"time_attr is {time_attr!r}, but no node or edge has it.", "unknown_feature")
    return on_nodes


def _attributes(store: Any, names: list[str], count: int) -> dict[str, Any]:
    # PyG joins attributes with "index" in their name along the last dimension, not by rows.
    return {
        name: store[name] for name in names if name != "edge_index" and len(store[name]) == count
    }

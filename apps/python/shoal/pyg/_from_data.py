"""Copies PyG's in-memory graphs into Shoal."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch_geometric.data import Data, HeteroData

import shoal
from shoal._arguments import Path
from shoal._arrays import as_ids
from shoal._errors import Error
from shoal._rows import WriteRows

DEFAULT_EDGE_TYPE = ("node", "to", "node")


def from_data(
    data: Data | HeteroData,
    target: Path | None = None,
    *,
    weight_attr: str = "edge_weight",
    threads: int | None = None,
) -> shoal.Graph:
    """A new graph with the nodes, edges and their attributes of `data`, in one write.

    Node i keeps the id i, and edge i the edge id i. Edges that have the attribute `weight_attr`
    are weighted by it. `target` is a directory that holds no graph yet, or None for memory.
    """
    if not isinstance(data, Data | HeteroData):
        raise Error(f"Expected a shoal.Graph, Data or HeteroData, not {type(data).__name__}.")
    graph = shoal.open(target, threads=threads)
    try:
        if graph.info()["version"] != 0:
            raise Error(f"{target} already holds a graph. Open it, or name a new directory.")
        rows = WriteRows(graph._schema())
        _add_stores(data, weight_attr, rows)
        graph._write(rows)
    except BaseException:
        graph.close()
        raise
    return graph


def _add_stores(data: Data | HeteroData, weight_attr: str, rows: WriteRows) -> None:
    typed = isinstance(data, HeteroData)
    nodes = dict(data.node_items()) if typed else {DEFAULT_EDGE_TYPE[0]: data.stores[0]}
    edges = dict(data.edge_items()) if typed else {DEFAULT_EDGE_TYPE: data.stores[0]}
    if weight_attr != "edge_weight" and not any(weight_attr in store for store in edges.values()):
        raise Error(f"weight_attr is {weight_attr!r}, but no edge has it.", "unknown_feature")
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
        weight = store.get(weight_attr)
        if np.shape(weight)[1:] == (1,):
            weight = weight[:, 0]
        rows.add_edges(ends[0], ends[1], weight=weight, time=None, features=attributes, type=name)


def _attributes(store: Any, names: list[str], count: int) -> dict[str, Any]:
    # PyG joins attributes with "index" in their name along the last dimension, not by rows.
    return {
        name: store[name] for name in names if name != "edge_index" and len(store[name]) == count
    }

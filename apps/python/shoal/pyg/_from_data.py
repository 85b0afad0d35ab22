"""Copies PyG's in-memory graphs into Shoal."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from torch_geometric.data import Data, HeteroData

import shoal
from shoal._arguments import Path
from shoal._errors import Error
from shoal._rows import WriteRows
from shoal.pyg._structure import stores_of, structure_of


def from_data(
    data: Data | HeteroData,
    target: Path | None = None,
    *,
    weight_attr: str = "edge_weight",
    time_attr: str | None = None,
    threads: int | None = None,
) -> shoal.Graph:
    """Copies PyG's data into a new Shoal graph, and returns that graph.

    Nodes and edges keep their numbers as their ids. Each attribute that has a row for every node or
    every edge becomes a feature.

    Args:
        data: The data to copy.
        target: A directory that holds no graph yet. By default the graph lives in memory.
        weight_attr: The attribute that becomes the edges' weights, where they have it.
        time_attr: The attribute that becomes the edges' times. If it is one of nodes, each edge
            gets the time of its source.
        threads: As in `shoal.open`.
    """
    if not isinstance(data, Data | HeteroData):
        raise Error(f"Expected a Data or HeteroData, not {type(data).__name__}.")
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
    nodes, edges = stores_of(data)
    shapes = {np.shape(store[weight_attr])[1:] for store in edges.values() if weight_attr in store}
    # Nobody asked for the default, so it is a weight only if it is one number an edge.
    is_weight = weight_attr != "edge_weight" or (shapes and shapes <= {(), (1,)})
    structure = structure_of(data, time_attr, weight_attr if is_weight else None)
    for name, count in structure.counts.items():
        store = nodes.get(name)
        rows.add_nodes(range(count), _rows_of(data, store, "node_attrs") if store else {}, name)
    for type, (src, dst, weight, time) in structure.edges.items():
        features = _rows_of(data, edges[type], "edge_attrs")
        features.pop(time_attr or "", None)
        rows.add_edges(src, dst, weight=weight, time=time, features=features, type=type)


def _rows_of(data: Data | HeteroData, store: Any, kind: str) -> dict[str, Any]:
    found = {}
    for name in getattr(store, kind)():
        value = store[name]
        if getattr(value, "ndim", 1) == 1 or data.__cat_dim__(name, value, store) == 0:
            found[name] = value
        elif name != "edge_index":
            message = f"{name} is left out, as PyG indexes it by column and features are rows."
            warnings.warn(f"{message} To keep it, transpose it under another name.", stacklevel=4)
    return found

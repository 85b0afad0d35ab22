"""Dresses Shoal's batches as PyG's, sharing their memory."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from shoal import _core
from shoal._arrays import Array, Rows
from shoal._schema import Schema


def _tensor(rows: Rows) -> Any:
    return rows if isinstance(rows, list) else torch.from_numpy(rows)


def to_data(
    raw: _core._Batch, schema: Schema, seed_type: str, input_id: Array, typed: bool
) -> Data | HeteroData:
    _, nodes, edges = raw
    data = HeteroData() if typed else Data()
    for node_type, (keys, counts, features) in zip(schema.nodes, nodes, strict=False):
        store = data[node_type.name] if typed else data.stores[0]
        store.n_id = _tensor(keys)  # As in PyG, an attribute of this name wins.
        store.update({name: _tensor(rows) for name, rows in features.items()})
        store.update({"num_nodes": len(keys), "num_sampled_nodes": counts})
        if node_type.name == seed_type:
            store.update({"input_id": _tensor(input_id), "batch_size": len(input_id)})
    if not edges and not typed:
        data.edge_index = _tensor(np.empty((2, 0), np.int64))
        data.num_sampled_edges = [0] * (len(data.num_sampled_nodes) - 1)
    for edge_type, (index, e_id, weights, counts, features) in zip(
        schema.edges, edges, strict=False
    ):
        store = data[edge_type.name] if typed else data.stores[0]
        # In a Data, nodes and edges share one namespace.
        named = {f"edge_{name}" if name in store else name: rows for name, rows in features.items()}
        store.update({"edge_index": _tensor(index), "num_sampled_edges": counts})
        if e_id is not None:
            store.e_id = _tensor(e_id)
        if weights is not None and edge_type.weighted:
            store.edge_weight = _tensor(weights)
        store.update({name: _tensor(rows) for name, rows in named.items()})
    return data

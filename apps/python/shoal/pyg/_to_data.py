"""Dresses a graph's batches as PyG's, sharing their memory."""

from __future__ import annotations

from typing import Any

from torch_geometric.data import Data, HeteroData

from shoal._batch import no_edges
from shoal._raw import RawBatch
from shoal._schema import Schema
from shoal.pyg._stores import tensor


def store_of(data: Data | HeteroData, type_name: Any) -> Any:
    if not isinstance(data, HeteroData):
        return data.stores[0]
    # Not data[type_name], which would take a node type for the relation of the same name.
    if isinstance(type_name, str):
        return data.get_node_store(type_name)
    return data.get_edge_store(*type_name)


def to_data(raw: RawBatch, schema: Schema, data: Data | HeteroData, time_name: str) -> None:
    """Gives `data` the batch's features and edges."""
    for node_type, (keys, _, _, features) in zip(schema.nodes, raw.nodes, strict=False):
        store = store_of(data, node_type.name)
        store.update({name: tensor(rows) for name, rows in features.items()})
        store["num_nodes"] = len(keys)
    if not raw.edges and not isinstance(data, HeteroData):
        data.edge_index = tensor(no_edges(raw).edge_index)
    for edge_type, found in zip(schema.edges, raw.edges, strict=False):
        index, _, weights, times, _, features = found
        store = store_of(data, edge_type.name)
        fields = {time_name: times} | features
        # In a Data, nodes and edges share one namespace.
        named = {f"edge_{name}" if name in store else name: rows for name, rows in fields.items()}
        own = {"edge_index": index, "edge_weight": weights if edge_type.weighted else None}
        store.update({n: tensor(rows) for n, rows in (own | named).items() if rows is not None})

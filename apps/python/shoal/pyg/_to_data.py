"""Dresses Shoal's batches as PyG's, sharing their memory."""

from __future__ import annotations

from typing import Any, TypeAlias

import torch
from torch_geometric.data import Data, HeteroData

from shoal._arrays import Rows
from shoal._batch import no_edges
from shoal._raw import RawBatch
from shoal._schema import Schema

Shared: TypeAlias = dict[Any, dict[str, Any]]
"""Attributes by node or edge type, and those of the whole graph under None."""


def tensor(rows: Rows | None) -> Any:
    return rows if rows is None or isinstance(rows, list) else torch.from_numpy(rows)


def store_of(data: Data | HeteroData, type_name: Any) -> Any:
    return data[type_name] if isinstance(data, HeteroData) and type_name else data.stores[0]


def set_fields(store: Any, fields: dict[str, Any]) -> None:
    """As in PyG, a field that is None is left out."""
    for name, value in fields.items():
        if value is not None:
            store[name] = value


def shared_attributes(data: Data | HeteroData) -> Shared:
    """What has no row for each node or edge, such as `num_classes`. Every batch shares it."""
    shared: Shared = {}
    for store in data.stores:
        sampled = {"num_nodes", "edge_index"}
        for rows in ("node_attrs", "edge_attrs"):
            sampled.update(getattr(store, rows, list)())
        shared[store._key] = {name: store[name] for name in store if name not in sampled}
    return {key: attributes for key, attributes in shared.items() if attributes}


def to_data(
    raw: RawBatch, schema: Schema, typed: bool, time_name: str, shared: Shared
) -> Data | HeteroData:
    nodes, edges = raw.nodes, raw.edges
    data = HeteroData() if typed else Data()
    for type_name, attributes in shared.items():
        store_of(data, type_name).update(attributes)
    for node_type, (keys, trees, counts, features) in zip(schema.nodes, nodes, strict=False):
        store = store_of(data, node_type.name)
        store["n_id"] = tensor(keys)  # As in PyG, an attribute of this name wins.
        set_fields(store, {name: tensor(rows) for name, rows in features.items()})
        set_fields(
            store, {"num_nodes": len(keys), "num_sampled_nodes": counts, "batch": tensor(trees)}
        )
    if not edges and not typed:
        none = no_edges(raw)
        set_fields(
            data.stores[0],
            {"edge_index": tensor(none.edge_index), "num_sampled_edges": none.per_hop},
        )
    for edge_type, found in zip(schema.edges, edges, strict=False):
        index, e_id, weights, times, counts, features = found
        store = store_of(data, edge_type.name)
        fields = {time_name: tensor(times)} | {n: tensor(rows) for n, rows in features.items()}
        # In a Data, nodes and edges share one namespace.
        named = {f"edge_{name}" if name in store else name: rows for name, rows in fields.items()}
        own = {
            "edge_index": tensor(index),
            "num_sampled_edges": counts or None,
            "e_id": tensor(e_id),
            "edge_weight": tensor(weights) if edge_type.weighted else None,
        }
        set_fields(store, own | named)
    return data

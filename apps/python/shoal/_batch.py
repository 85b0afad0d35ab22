"""What sampling returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal import _core
from shoal._arrays import Array, Rows, from_native
from shoal._schema import EdgeType, NodeType, Schema


@dataclass(repr=False, eq=False)
class Batch:
    """A sampled subgraph. Its arrays are yours, and stay valid while you refer to them.

    If the graph has several node or edge types, each field but `version` and `input_id` is a dict
    by type: `n_id["user"]`, `edge_index["user", "rates", "movie"]`, `features["user"]["x"]`.
    """

    version: int
    n_id: Any
    """The seeds as given, then new nodes in the order that they were reached."""
    num_sampled_nodes: Any
    """The number of seeds, then of new nodes in each hop."""
    features: Any
    edge_index: Any
    """(2, E) positions in `n_id`: row 0 the neighbour, row 1 the node it was sampled for."""
    num_sampled_edges: Any
    e_id: Any
    """With `edge_ids=True`; otherwise None."""
    edge_weight: Any
    """With `edge_weights=True`; otherwise None."""
    edge_features: Any
    input_id: Array | None = None
    """From a loader: the positions of this batch's seeds among the loader's."""

    def __repr__(self) -> str:
        return (
            f"Batch(version={self.version}, num_sampled_nodes={self.num_sampled_nodes}, "
            f"num_sampled_edges={self.num_sampled_edges})"
        )


@dataclass(eq=False)
class Neighbors:
    """One hop. Entries `offsets[i]:offsets[i + 1]` of the other arrays answer input i."""

    ids: Array
    offsets: Array
    weights: Array
    e_id: Array


def _arrays(features: dict[str, Rows]) -> dict[str, Array]:
    return {name: from_native(rows) for name, rows in features.items()}


def _no_edges(hops: int) -> _core._BatchEdges:
    ids, weights = np.empty(0, np.int64), np.empty(0, np.float32)
    return np.empty((2, 0), np.int64), ids, weights, [0] * hops, {}


def to_batch(raw: _core._Batch, schema: Schema, inputs: Array | None = None) -> Batch:
    version, nodes, edges = raw
    typed = len(nodes) > 1 or len(edges) > 1
    if not typed and not edges:
        edges = [_no_edges(hops=len(nodes[0][1]) - 1)]

    def by_type(types: Sequence[NodeType | EdgeType], values: list[Any]) -> Any:
        if not typed:
            return values[0]
        return {type.name: value for type, value in zip(types, values, strict=False)}

    ids = [
        from_native(keys) if isinstance(keys, list) else keys.view(type.id_kind)
        for type, (keys, _, _) in zip(schema.nodes, nodes, strict=False)
    ]
    return Batch(
        version=version,
        n_id=by_type(schema.nodes, ids),
        num_sampled_nodes=by_type(schema.nodes, [counts for _, counts, _ in nodes]),
        features=by_type(schema.nodes, [_arrays(features) for *_, features in nodes]),
        edge_index=by_type(schema.edges, [index for index, *_ in edges]),
        e_id=by_type(schema.edges, [e_id for _, e_id, *_ in edges]),
        edge_weight=by_type(schema.edges, [weights for _, _, weights, *_ in edges]),
        num_sampled_edges=by_type(schema.edges, [counts for *_, counts, _ in edges]),
        edge_features=by_type(schema.edges, [_arrays(features) for *_, features in edges]),
        input_id=inputs,
    )

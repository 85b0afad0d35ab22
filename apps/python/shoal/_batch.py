"""What sampling returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal._arrays import Array, Rows, from_native
from shoal._raw import RawBatch, RawEdges
from shoal._schema import EdgeType, NodeType, Schema


@dataclass(repr=False, eq=False)
class Batch:
    """A sampled subgraph. Its arrays are yours, and stay valid while you refer to them.

    If the graph has several node or edge types, the fields that describe them are dicts by type:
    `n_id["user"]`, `edge_index["user", "rates", "movie"]`, `features["user"]["x"]`.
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
    """The number of edges in each hop; None unless the subgraph is directional."""
    e_id: Any
    """With `edge_ids=True`; otherwise None."""
    edge_weight: Any
    """With `edge_weights=True`; otherwise None."""
    edge_time: Any
    """With `edge_times=True`, for edges that have times; otherwise None."""
    edge_features: Any
    batch: Any
    """In a disjoint or temporal sample, the seed that each node was reached from; else None."""
    input_id: Array | None = None
    """From a loader: the positions of this batch's seeds among the loader's."""
    is_padding: bool = False
    """From a loader: this repeats other seeds, so that all trainers take as many steps."""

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


@dataclass(eq=False)
class Walks:
    """Row i of `ids` is start i and the nodes after it. At a dead end it repeats its last node."""

    ids: Array
    steps: Array
    """How many steps each walk really took."""


@dataclass(eq=False)
class Edges:
    """The edges of one type, in the order of their ids. `time` is None if they have none."""

    src: Array
    dst: Array
    e_id: Array
    weight: Array
    time: Array | None
    features: dict[str, Array]


def _arrays(features: dict[str, Rows]) -> dict[str, Array]:
    return {name: from_native(rows) for name, rows in features.items()}


def no_edges(raw: RawBatch) -> RawEdges:
    """What stands for the edges of a graph that has no edge type yet."""
    ids, hops = np.empty(0, np.int64), len(raw.nodes[0].per_hop) - 1
    return RawEdges(np.empty((2, 0), np.int64), ids, np.empty(0, np.float32), None, [0] * hops, {})


def has_several_types(raw: RawBatch) -> bool:
    return len(raw.nodes) > 1 or len(raw.edges) > 1


def to_batch(
    raw: RawBatch, schema: Schema, inputs: Array | None = None, is_padding: bool = False
) -> Batch:
    nodes, edges = raw.nodes, raw.edges
    typed = has_several_types(raw)
    if not typed and not edges:
        edges = [no_edges(raw)]

    def by_type(types: Sequence[NodeType | EdgeType], values: list[Any]) -> Any:
        if not typed:
            return values[0]
        return {type.name: value for type, value in zip(types, values, strict=False)}

    ids = [
        from_native(each.keys) if isinstance(each.keys, list) else each.keys.view(type.id_kind)
        for type, each in zip(schema.nodes, nodes, strict=False)
    ]
    has_hops = len(nodes[0].per_hop) > 1
    return Batch(
        version=raw.version,
        n_id=by_type(schema.nodes, ids),
        batch=by_type(schema.nodes, [each.trees for each in nodes]),
        num_sampled_nodes=by_type(schema.nodes, [each.per_hop for each in nodes]),
        features=by_type(schema.nodes, [_arrays(each.features) for each in nodes]),
        edge_index=by_type(schema.edges, [each.edge_index for each in edges]),
        e_id=by_type(schema.edges, [each.ids for each in edges]),
        edge_weight=by_type(schema.edges, [each.weights for each in edges]),
        edge_time=by_type(schema.edges, [each.times for each in edges]),
        num_sampled_edges=by_type(
            schema.edges,
            [None if has_hops and not each.per_hop else each.per_hop for each in edges],
        ),
        edge_features=by_type(schema.edges, [_arrays(each.features) for each in edges]),
        input_id=inputs,
        is_padding=is_padding,
    )


def to_walks(
    keys: Array,
    steps: Array,
    first: NodeType,
    reached: list[NodeType],
    ids_of: Callable[[Array, NodeType], Array],
) -> Walks:
    """The walks start at nodes of the `first` type, and then go through those `reached` in turn."""
    types = [first, *reached]
    kinds = {nodes.id_kind for nodes in types}
    if len(kinds) == 1 and "string" not in kinds:
        return Walks(keys.view(first.id_kind), steps)
    taken = np.minimum(np.arange(keys.shape[1]), steps[:, None])
    type_at = np.where(taken == 0, 0, (taken - 1) % len(reached) + 1)
    ids = np.empty(keys.shape, object)
    for number, nodes in enumerate(types):
        distinct, places = np.unique(keys[type_at == number], return_inverse=True)
        ids[type_at == number] = ids_of(distinct, nodes)[places]
    return Walks(ids, steps)

"""Induced subgraphs, in the layout that PyG's ShaDow and GraphSAINT samplers give them."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch_geometric.data import Data

from shoal._arrays import Array
from shoal._errors import Error
from shoal._raw import RawBatch, RawEdges, RawNodes
from shoal._reader import GraphReader
from shoal.pyg._numbering import pair_order


def require_one_type(data: Any, loader: object) -> None:
    name = type(loader).__name__
    if not isinstance(data, Data | GraphReader):
        raise Error(f"{name} takes a Data or a shoal.Graph, not {type(data).__name__}.")
    if isinstance(data, GraphReader):
        schema = data._schema()
        if len(schema.nodes) != 1 or len(schema.edges) != 1:
            raise Error(
                f"{name} needs one node type and one edge type, but the graph has "
                f"{len(schema.nodes)} and {len(schema.edges)}. For several, use HGTLoader or "
                "NeighborLoader.",
                "unsupported",
            )


def with_nodes(raw: RawBatch, places: Array, trees: Array) -> RawBatch:
    """Keeps the nodes at `places`. The edges' ends are for `with_edges` to renumber."""
    keys, _, _, features = raw.nodes[0]
    rows = {name: _take(values, places) for name, values in features.items()}
    return raw._replace(nodes=[RawNodes(_take(keys, places), trees, [], rows)])


def with_edges(raw: RawBatch, places: Array, edge_index: Array) -> RawBatch:
    """Keeps the edges at `places`, whose ends are now `edge_index`."""
    _, ids, weights, times, _, features = raw.edges[0]
    rows = {name: _take(values, places) for name, values in features.items()}
    ids, weights, times = (_take(values, places) for values in (ids, weights, times))
    return raw._replace(edges=[RawEdges(edge_index, ids, weights, times, [], rows)])


def with_sorted_edges(raw: RawBatch, edge_index: Array, by_source: bool = True) -> RawBatch:
    """`edge_index` has the ends of the batch's edges, in the order that it has them so far."""
    order = pair_order(*(edge_index if by_source else edge_index[::-1]))
    return with_edges(raw, order, edge_index.take(order, axis=1))


def _take(values: Any, places: Array) -> Any:
    if isinstance(values, list):
        return [values[place] for place in places.tolist()]
    if isinstance(values, np.ndarray):
        return values.take(places, axis=0)
    return None if values is None else values[places]

"""All the nodes or all the edges of a type, as keys."""

from typing import Any

import numpy as np

from shoal import _core
from shoal._arguments import UINT64_MAX, Fill, Names, require_features
from shoal._arrays import Array, ArrayLike, from_native
from shoal._batch import Edges
from shoal._errors import Error
from shoal._recipe import Inputs, SampleOptions, make_recipe, seed_times
from shoal._schema import EdgeType, NodeType, Schema

NODES_AT_ONCE = 2**14


def all_keys(graph: _core.Graph, nodes: NodeType, *, any_order: bool = False) -> Array:
    """In ascending order of id, unless any will do."""
    found: Array = graph.nodes(nodes.name, 0, UINT64_MAX, 1, None, any_order).view(np.uint64)
    return found


def keys_for(values: Array, keys: Array, what: str) -> Array:
    """All of a type's `keys`, once it is sure that there is one of the values for each."""
    if values.shape != keys.shape:
        raise Error(
            f"{what} has shape {values.shape}, but there are {len(keys)} nodes. Give each node a "
            "value, in ascending order of id as in g.nodes()."
        )
    return keys


def all_edges(
    snapshot: _core.Graph, schema: Schema, edges: EdgeType, features: Names = (), fill: Fill = None
) -> Edges:
    source, destination = (schema.node_type(edges.name[end]) for end in (0, 2))
    options = SampleOptions(
        edge_ids=True, edge_weights=True, edge_times=True, edge_features=features, fill=fill
    )
    fanout = {other.name: [-1 if other is edges else 0] for other in schema.edges}
    recipe = make_recipe(fanout, options, seed_type=destination.name)
    recipe.string_ids = False
    refusal = f"Edges of type {':'.join(edges.name)!r} have no feature"
    require_features(recipe.edge_features, edges.dtypes, refusal)

    keys = all_keys(snapshot, destination, any_order=True)
    parts: list[list[Any]] = []
    for seeds in np.array_split(keys, len(keys) // NODES_AT_ONCE + 1):
        raw = snapshot.sample(recipe, Inputs(seeds), 0)
        found = raw.edges[schema.edges.index(edges)]
        src = np.asarray(raw.nodes[schema.nodes.index(source)].keys)[found.edge_index[0]]
        dst = seeds.view(np.int64)[found.edge_index[1]]
        values = map(from_native, found.features.values())
        parts.append([src, dst, found.ids, found.weights, found.times, *values])
    order = np.argsort(np.concatenate([part[2] for part in parts]))
    columns: list[Any] = [
        None if column[0] is None else np.concatenate(column)[order]
        for column in zip(*parts, strict=True)
    ]
    src, dst, e_id, weight, time, *rows = columns
    return Edges(src, dst, e_id, weight, time, dict(zip(found.features, rows, strict=True)))


def row_times(schema: Schema, time: ArrayLike, count: int, what: str) -> Array:
    """One time, or `count` of them, as numbers to compare with the times of tables' rows."""
    return seed_times(time, count, what, schema.edge_time_digits)


def keys_until(
    graph: _core.Graph, schema: Schema, nodes: NodeType, time: Any, what: str
) -> tuple[Array, Array]:
    """A table's rows that are no later than `time`, or all of them for None, and their times.

    In a table with no times, every row is as early as can be.
    """
    keys = all_keys(graph, nodes)
    if not nodes.is_timed_table:
        return keys, np.full(len(keys), -(2**63))
    times = graph.features(nodes.name, keys, ["time"], 2**63 - 1, [])["time"]
    is_kept = times <= (2**63 - 1 if time is None else row_times(schema, time, 1, what)[0])
    return keys[is_kept], times[is_kept]

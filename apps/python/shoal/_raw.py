"""A batch as the native module gives it, by type in the schema's order."""

from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = Array | list[str]


class RawNodes(NamedTuple):
    keys: Rows
    """Or string ids, if the recipe asked for those."""
    trees: Array | None
    per_hop: list[int]
    features: dict[str, Rows]


class RawEdges(NamedTuple):
    edge_index: Array
    ids: Array | None
    weights: Array | None
    times: Array | None
    per_hop: list[int]
    features: dict[str, Rows]


class RawBatch(NamedTuple):
    version: int
    nodes: list[RawNodes]
    edges: list[RawEdges]
    link_sources: Array | None
    link_destinations: Array | None

"""What sampling returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shoal._arguments import EdgeTypeName, whole_number
from shoal._arrays import Array, Rows, from_native
from shoal._display import (
    Display,
    Displayed,
    Table,
    counted,
    features_text,
    plain_type,
    table_of_largest,
)
from shoal._raw import RawBatch, RawEdges
from shoal._schema import EdgeType, NodeType, Schema
from shoal._summary import sizes_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HOPS_SHOWN = 6


@dataclass(repr=False, eq=False)
class Batch(Displayed):
    """A sampled subgraph, from `Graph.sample` or a `Loader`.

    Its fields are NumPy arrays, which stay valid for as long as you refer to them. If the graph has
    several node or edge types, the fields are dicts by type, as in `n_id["user"]`,
    `features["user"]["x"]` and `edge_index["user", "rates", "movie"]`.
    """

    version: int
    """The version of the graph that was sampled."""
    n_id: Any
    """The nodes' ids: first the seeds as you gave them, then the others as they were reached."""
    num_sampled_nodes: Any
    """A list with the number of seeds, and then the number of nodes that each hop added."""
    features: Any
    """A dict of the features that you asked for, each with a row for each node in `n_id`."""
    edge_index: Any
    """The edges, as two rows of positions in `n_id`.

    Row 0 has the neighbour, and row 1 the node that it was sampled for.
    """
    num_sampled_edges: Any
    """A list with the number of edges in each hop, or None if the subgraph is not directional."""
    e_id: Any
    """Each edge's id if you passed `edge_ids=True`, and otherwise None."""
    edge_weight: Any
    """Each edge's weight if you passed `edge_weights=True`, and otherwise None."""
    edge_time: Any
    """Each edge's time if it has one and you passed `edge_times=True`, and otherwise None."""
    edge_features: Any
    """A dict of the edge features that you asked for, each with a row for each edge."""
    batch: Any
    """If each seed has a tree of its own, the position of each node's seed, and otherwise None."""
    input_id: Array | None = None
    """For a loader's batch, the positions of its seeds among all the loader's seeds."""
    is_padding: bool = False
    """Whether a loader repeated this batch so that all trainers take the same number of steps.

    Leave such batches out of an evaluation.
    """

    def plot(self, *, seeds: Sequence[int] | None = None, max_nodes: int = 100) -> Figure:
        """Draws some seeds with a ring of neighbours for each hop, and returns a matplotlib figure.

        This needs Shoal's `plots` extra.

        Args:
            seeds: The positions in the batch of the seeds to draw. By default it draws the first
                four.
            max_nodes: The most nodes to draw, up to 1,000.
        """
        from shoal._plots.batch import draw_batch
        from shoal._plots.neighborhood import Sampled

        ids, hops = self._by_node_type(self.n_id), self._by_node_type(self.num_sampled_nodes)
        fields = Sampled(
            ids, hops, self._by_edge_type(self.edge_index), isinstance(self.n_id, dict)
        )
        return draw_batch(fields, seeds, whole_number(max_nodes, "max_nodes", 1, 1000))

    def _by_node_type(self, field: Any) -> dict[str, Any]:
        """A field as a dict by type, even if the graph has only one."""
        return field if isinstance(self.n_id, dict) else {"node": field}

    def _by_edge_type(self, field: Any) -> dict[EdgeTypeName, Any]:
        return field if isinstance(self.n_id, dict) else {("node", "to", "node"): field}

    def _display(self) -> Display:
        nodes = {name: len(ids) for name, ids in self._by_node_type(self.n_id).items()}
        edges = {name: ends.shape[1] for name, ends in self._by_edge_type(self.edge_index).items()}
        node_hops = self._by_node_type(self.num_sampled_nodes)
        edge_hops = self._by_edge_type(self.num_sampled_edges)
        seeds = counted(sum(counts[0] for counts in node_hops.values()), "seed")
        sizes = sizes_text(sum(nodes.values()), sum(edges.values()))
        is_typed = isinstance(self.n_id, dict)
        return Display(
            f"Batch from version {self.version}: {seeds}, {sizes}",
            [
                _table("Node", nodes, node_hops, self._by_node_type(self.features), is_typed),
                _table("Edge", edges, edge_hops, self._by_edge_type(self.edge_features), is_typed),
            ],
            ["It is padding, which repeats another batch's seeds."] * self.is_padding,
        )


@dataclass(eq=False)
class Neighbors:
    """The neighbours of several nodes, from `Graph.sample_neighbors`.

    Those of the i-th node that you asked about are `ids[offsets[i]:offsets[i + 1]]`.
    """

    ids: Array
    """The ids of all the neighbours, one node's after another's."""
    offsets: Array
    """Where each node's neighbours start in the other arrays, and at the end their total number."""
    weights: Array
    """The weight of the edge to each neighbour."""
    e_id: Array
    """The id of the edge to each neighbour."""


@dataclass(eq=False)
class Walks:
    """Random walks, from `Graph.random_walks`."""

    ids: Array
    """A row for each walk, with its start and then the node after each step.

    A walk that reaches a dead end repeats its last node.
    """
    steps: Array
    """How many steps each walk took before it ended or reached a dead end."""


@dataclass(eq=False)
class Edges:
    """All the edges of one type, from `Graph.edges`. Each array has an entry for each edge."""

    src: Array
    """The id of the node that each edge starts from."""
    dst: Array
    """The id of the node that each edge leads to."""
    e_id: Array
    """Each edge's own id. They ascend."""
    weight: Array
    """Each edge's weight, which is 1 if it was given none."""
    time: Array | None
    """Each edge's time, or None if edges of this type have no times."""
    features: dict[str, Array]
    """The features that you asked for, by name."""


def _table(
    kind: str, sizes: dict[Any, int], hops: dict[Any, Any], features: dict[Any, Any], is_typed: bool
) -> Table:
    """Of the types that a batch has some of."""
    names = [name for name, size in sizes.items() if size]

    def row(i: int) -> list[str]:
        name, counts = names[i], hops[names[i]] or []
        by_hop = [f"{n:,}" for n in counts[:_HOPS_SHOWN]] + ["…"] * (len(counts) > _HOPS_SHOWN)
        return [
            plain_type(name) if is_typed else "",
            f"{sizes[name]:,}",
            " + ".join(by_hop),
            features_text({own: _type_text(rows) for own, rows in features[name].items()}),
        ]

    header = [
        f"{kind} type",
        f"{kind}s",
        "Seeds + hops" if kind == "Node" else "By hop",
        "Features",
    ]
    return table_of_largest(header, [sizes[name] for name in names], row)


def _type_text(rows: Array) -> str:
    dtype = "string" if rows.dtype == object else str(rows.dtype)
    return f"{dtype}{list(rows.shape[1:]) or ''}"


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

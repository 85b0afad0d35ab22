"""A graph for inference, in which a node is its place in `g.nodes()`: its row."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from shoal._arguments import EdgeTypeName, Fill, TypeName, nearest
from shoal._arrays import Array
from shoal._errors import Error
from shoal._listing import all_keys
from shoal._raw import Rows
from shoal._reader import GraphReader
from shoal._recipe import Inputs, SampleOptions, Window, make_recipe
from shoal.pyg._numbering import Numbering
from shoal.pyg._stores import tensor

IDS, WEIGHTS = "n_id", "edge_weight"
"""Names that are read like features, as in a loader's batch."""
EXAMPLES = 48


class Edges(NamedTuple):
    """The edges of one type into some nodes, in the order of those nodes."""

    sources: Array
    """Rows."""
    targets: Array
    """Places among the nodes that were asked for."""
    features: dict[str, Tensor]


class GraphRows(Protocol):
    counts: dict[str, int]
    edge_types: list[EdgeTypeName]

    def features(self, node_type: str, name: str, rows: Array) -> Tensor: ...
    def edges(self, edge_type: EdgeTypeName, rows: Array, names: list[str]) -> Edges: ...


class StoredRows:
    """The rows of a snapshot. With `edge_types`, it has only those and the nodes at their ends."""

    def __init__(self, graph: GraphReader, edge_types: Sequence[TypeName] | None) -> None:
        self._graph, self.schema = graph, graph._schema()
        nodes, edges = self.schema.nodes, self.schema.edges
        if edge_types is not None:
            edges = [self.schema.edge_type(name) for name in edge_types]
            nodes = [type for type in nodes if any(type.name in e.name[::2] for e in edges)]
        self.edge_types = [type.name for type in edges]
        if len(set(self.edge_types)) < len(edges):
            raise Error("edge_types has a type twice. List each once, in the order of its number.")
        self.keys = {type.name: all_keys(graph._native, type) for type in nodes}
        self.counts = {name: len(keys) for name, keys in self.keys.items()}
        if not edges or not any(self.counts.values()):
            raise Error("infer needs a graph with nodes and an edge type.", "unsupported")
        self._numberings = {name: Numbering(keys) for name, keys in self.keys.items()}

    def through(self, graph: GraphReader) -> StoredRows:
        """The same version, read through another connection."""
        other = copy.copy(self)
        other._graph = graph
        return other

    def has(self, type: str | EdgeTypeName, name: str) -> bool:
        if isinstance(type, str):
            nodes = self.schema.node_type(type)
            return name in (IDS, *nodes.dtypes, *nodes.groups)
        edges = self.schema.edge_type(type)
        return name in edges.dtypes or (name == WEIGHTS and edges.weighted)

    def nearest(self, name: str, types: Iterable[str | EdgeTypeName]) -> str:
        """A hint for a misspelt feature of these types."""
        owners: list[Any] = [*self.schema.nodes, *self.schema.edges]
        wanted = set(types)
        return nearest(name, [own for each in owners if each.name in wanted for own in each.dtypes])

    def examples(self, type: str | EdgeTypeName, name: str) -> Tensor:
        """At least one row of a feature of nodes or of edges."""
        count = self.counts[type if isinstance(type, str) else type[2]]
        rows = np.arange(0, count, count // EXAMPLES + 1)
        if isinstance(type, str):
            found = self.features(type, name, rows, fill=0)
        else:
            found = self.edges(type, rows, [name], fill=0).features[name][:EXAMPLES]
        return found if len(found) else found.new_zeros(1, *found.shape[1:])

    def features(self, node_type: str, name: str, rows: Array, fill: int | None = None) -> Tensor:
        nodes, keys = self.schema.node_type(node_type), self.keys[node_type][rows]
        if name == IDS and name not in nodes.dtypes:
            return torch.tensor(rows if nodes.id_kind == "string" else keys.view(np.int64))
        return _numbers(self._graph._native.features(node_type, keys, [name], fill, [])[name], name)

    def edges(
        self, edge_type: EdgeTypeName, rows: Array, names: list[str], fill: Fill = None
    ) -> Edges:
        native, type = self._graph._native, self.schema.edge_type(edge_type)
        seeds = self.keys[edge_type[2]][rows]
        stored = [name for name in names if name != WEIGHTS or not type.weighted]
        if stored:  # Only a sample has edge features, but it costs more: it numbers the sources.
            options = SampleOptions(
                edge_features=stored, edge_weights=True, edge_ids=True, fill=fill
            )
            fanout = {other.name: [-1 if other is type else 0] for other in self.schema.edges}
            recipe = make_recipe(fanout, options, seed_type=edge_type[2])
            recipe.string_ids = False
            raw = native.sample(recipe, Inputs(seeds), 0)
            (sources, targets), ids, weights, *_, features = raw.edges[
                self.schema.edges.index(type)
            ]
            keys = raw.nodes[self.schema.native.node_type(edge_type[0])].keys[sources]
        else:
            found = native.neighbors(
                ":".join(edge_type), seeds, -1, False, False, False, 0, Window()
            )
            (keys, offsets, weights, ids), features = found, {}
            targets = np.repeat(np.arange(len(rows)), np.diff(offsets))
        # Timed edges are stored by time, and PyG takes the weight of a node's last self-loop.
        order = np.lexsort((ids, targets)) if type.timed and names else slice(None)
        columns = {WEIGHTS: weights} | features
        return Edges(
            self._numberings[edge_type[0]].places(keys)[order],
            targets[order],
            {name: _numbers(columns[name], name)[order] for name in names},
        )


def _numbers(rows: Rows, name: str) -> Tensor:
    if isinstance(rows, list):
        raise Error(f"Feature {name!r} holds strings, and a model needs numbers.", "type_mismatch")
    return torch.as_tensor(tensor(rows))

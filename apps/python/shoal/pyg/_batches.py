"""A graph as a model sees it, cut into batches of target nodes with their incoming edges."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shoal._arguments import EdgeTypeName
from shoal._arrays import Array
from shoal.pyg._graph_rows import GraphRows
from shoal.pyg._inputs import Input

MERGED = ""
"""The one group of nodes, and of edges, that a model with no types sees."""
PADDING = 2
"""Extra nodes in each group, joined by an edge of each type, so that no tensor is empty."""


class Reach(Enum):
    """How much of the graph a batch has, from the cheapest to the dearest."""

    TARGETS = auto()
    """Rows for the targets alone. The servers sum their neighbours' rows."""
    NEIGHBORS = auto()
    DEGREES = auto()
    """Also the edges into the neighbours, for a model that counts them."""


@dataclass
class Batch:
    """In each group, the targets come first, then the padding, and then the neighbours."""

    targets: dict[str, int]
    rows: dict[str, Array]
    """The row of each node that `edge_index` names."""
    sizes: dict[str, int]
    """How many of those nodes the model gets."""
    edge_index: dict[Any, Tensor] = field(default_factory=dict)
    edge_inputs: dict[Input, dict[Any, Tensor]] = field(default_factory=dict)


class _Links(NamedTuple):
    sources: Array
    targets: Array
    inputs: dict[Input, Tensor]


class View:
    """Each type is a group of its own, or they are merged as by `HeteroData.to_homogeneous`."""

    def __init__(self, graph: GraphRows, is_typed: bool, inputs: list[Input]) -> None:
        self.graph, self.is_typed, self.inputs = graph, is_typed, inputs
        self.sizes: dict[str, int] = {}
        self.spans: dict[str, range] = {}
        """The rows of each node type within its group."""
        for type, count in graph.counts.items():
            first = self.sizes.get(self.group(type), 0)
            self.spans[type] = range(first, first + count)
            self.sizes[self.group(type)] = first + count

    def group(self, type: Any) -> Any:
        return type if self.is_typed else MERGED

    def read(self, input: Input, group: str, rows: Array) -> Tensor:
        types = [type for type in self.spans if self.group(type) == group]
        places, parts = [], []
        for type in types:
            found, own = self._of_type(type, rows)
            name = input.features.get(type)
            stored = self.graph.features(type, name, own) if name else None
            places.append(found)
            parts.append(_like(input.examples[type], stored, len(own)))
        if len(parts) == 1:
            return parts[0]
        return torch.cat(parts)[np.argsort(np.concatenate(places))]

    def whole(self) -> Batch:
        rows = {group: np.arange(size) for group, size in self.sizes.items()}
        links = {
            type: [self._links(type, rows[self.group(type[2])], self.inputs)]
            for type in self.graph.edge_types
        }
        return self._joined(Batch(self.sizes, rows, self.sizes), links)

    def batch(self, group: str, targets: range, reach: Reach, needed: Collection[Input]) -> Batch:
        """Inputs of edges that are not `needed` are filled with an example."""
        own = np.arange(targets.start, targets.stop)
        counts = dict.fromkeys(self.sizes, 0) | {group: len(own)}
        rows = {name: np.zeros(PADDING, np.int64) for name in self.sizes}
        rows[group] = np.r_[own, [targets.start] * PADDING]
        sizes = {name: len(found) for name, found in rows.items()}
        into = [type for type in self.graph.edge_types if self.group(type[2]) == group]
        links: dict[EdgeTypeName, list[_Links]] = {type: [] for type in self.graph.edge_types}
        for type in into:
            links[type].append(self._links(type, own, needed))
        for name in self.sizes:
            ends = [links[type][0].sources for type in into if self.group(type[0]) == name]
            if ends:
                neighbors = _renumber(ends, targets if name == group else range(0), reach)
                rows[name] = np.concatenate([rows[name], neighbors])

        for type, parts in links.items():
            source, target = self.group(type[0]), self.group(type[2])
            first, second = np.array([counts[source]]), np.array([counts[target] + 1])
            parts.append(_Links(first, second, self._edge_inputs(type, {}, 1)))
            if reach is Reach.DEGREES:
                neighbors = rows[target][sizes[target] :]
                far = self._links(type, neighbors, needed)
                is_loop = (far.sources == neighbors[far.targets]) & (source == target)
                places = far.targets + sizes[target]
                parts.append(_Links(np.where(is_loop, places, counts[source]), places, far.inputs))
        if reach is not Reach.TARGETS:
            sizes = {name: len(found) for name, found in rows.items()}
        return self._joined(Batch(counts, rows, sizes), links)

    def _of_type(self, type: str, rows: Array) -> tuple[Array, Array]:
        """The places of a type's nodes among rows of its group, and their rows within the type."""
        span = self.spans[type]
        places = np.flatnonzero((rows >= span.start) & (rows < span.stop))
        return places, rows[places] - span.start

    def _links(self, type: EdgeTypeName, rows: Array, needed: Collection[Input]) -> _Links:
        places, own = self._of_type(type[2], rows)
        names = {i: i.features[type] for i in needed if i.on_edges and type in i.features}
        sources, targets, features = self.graph.edges(type, own, sorted({*names.values()}))
        stored = {input: features[name] for input, name in names.items()}
        inputs = self._edge_inputs(type, stored, len(sources))
        return _Links(sources + self.spans[type[0]].start, places[targets], inputs)

    def _edge_inputs(
        self, type: EdgeTypeName, stored: dict[Input, Tensor], count: int
    ) -> dict[Input, Tensor]:
        return {
            input: _like(input.examples[type], stored.get(input), count)
            for input in self.inputs
            if input.on_edges and type in input.examples
        }

    def _joined(self, batch: Batch, links: dict[EdgeTypeName, list[_Links]]) -> Batch:
        groups: dict[Any, list[_Links]] = {}
        for type, parts in links.items():
            groups.setdefault(self.group(type), []).extend(parts)
        for group, parts in groups.items():
            index = np.concatenate([(part.sources, part.targets) for part in parts], 1)
            batch.edge_index[group] = torch.from_numpy(index)
            for input in parts[0].inputs:
                rows = torch.cat([part.inputs[input] for part in parts])
                batch.edge_inputs.setdefault(input, {})[group] = rows
        return batch


def _renumber(ends: list[Array], targets: range, reach: Reach) -> Array:
    """Turns the rows in `ends` into places in a batch, and returns the rows of the neighbours."""
    rows = np.concatenate(ends)
    places = rows - targets.start
    is_outside = (places < 0) | (places >= len(targets))
    neighbors = rows[is_outside]
    if reach is Reach.TARGETS:  # No row is fetched, so finding the repeats would gain nothing.
        numbers = np.arange(len(neighbors))
    else:
        neighbors, numbers = np.unique(neighbors, return_inverse=True)
    places[is_outside] = numbers + len(targets) + PADDING
    for end, part in zip(ends, np.split(places, np.cumsum([*map(len, ends)])), strict=False):
        end[:] = part
    return np.asarray(neighbors)


def _like(examples: Tensor, stored: Tensor | None, count: int) -> Tensor:
    """Stored rows in the examples' dtype and width, or else the first example `count` times."""
    if stored is None:
        return examples[:1].expand(count, *examples.shape[1:]).clone()
    return widened(stored.to(examples), examples.shape[-1])


def widened(rows: Tensor, width: int) -> Tensor:
    """With columns of zeros, as `to_homogeneous` gives a type of fewer features."""
    if rows.dim() != 2 or rows.shape[1] == width:
        return rows
    return torch.nn.functional.pad(rows, (0, width - rows.shape[1]))

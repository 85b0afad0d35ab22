"""A small random graph with the types and the inputs of a real one."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from shoal._arguments import EdgeTypeName
from shoal._arrays import Array
from shoal.pyg._batches import View
from shoal.pyg._graph_rows import Edges

_NODES, _ISOLATED = 43, 2


class ProbeRows:
    """It has parallel edges, repeated self-loops and isolated nodes.

    A tensor's length tells what its rows stand for: each node type has an odd count of its own, and
    each edge type an even one.
    """

    def __init__(self, real: View) -> None:
        random = np.random.default_rng(0)
        self.counts = {type: _NODES + 2 * number for number, type in enumerate(real.graph.counts)}
        self.edge_types = real.graph.edge_types
        self._edges = {}
        for type in self.edge_types:
            highs = [[self.counts[end] - _ISOLATED] for end in type[::2]]
            index = random.integers(highs, size=(2, 2 * max(self.counts.values())))
            loops = np.tile(np.r_[0:_NODES:6, 0:_NODES:12], (2, 1))
            self._edges[type] = np.concatenate([index, index[:, :8], loops], 1)

        self._features: dict[tuple[str | EdgeTypeName, str], Tensor] = {}
        for input in real.inputs:
            for type, name in input.features.items():
                examples = input.examples[type]
                count = self._edges[type].shape[1] if input.on_edges else self.counts[type]
                self._features[type, name] = _drawn(examples.cpu(), count, random)

    def features(self, node_type: str, name: str, rows: Array) -> Tensor:
        return self._features[node_type, name][rows]

    def edges(self, edge_type: EdgeTypeName, rows: Array, names: list[str]) -> Edges:
        sources, destinations = self._edges[edge_type]
        targets, chosen = np.nonzero(rows[:, None] == destinations)
        features = {name: self._features[edge_type, name][chosen] for name in names}
        return Edges(sources[chosen], targets, features)


def _drawn(examples: Tensor, count: int, random: np.random.Generator) -> Tensor:
    rows = examples[random.integers(len(examples), size=count)]
    if not rows.is_floating_point():  # Random ones might be beyond an embedding's table.
        return rows
    # Real values pass a model's thresholds, such as rating >= 4. Large ones would hide errors.
    is_kept = (rows != 0) & (rows.abs() <= 100) & torch.from_numpy(random.random(rows.shape) < 0.5)
    return torch.where(is_kept, rows, torch.from_numpy(random.random(rows.shape)))

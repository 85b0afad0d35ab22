"""Random walks over nodes that are numbered from 0 within each type."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from shoal._arrays import Array
from shoal._batch import Walks
from shoal._recipe import Window
from shoal.pyg._numbering import Numbering
from shoal.pyg._topology import Topology


class Walker:
    """Follows the edge types of `path` in turn. Place i of a type is its i-th node by id."""

    def __init__(self, topology: Topology, path: Sequence[Any], outgoing: bool = True) -> None:
        schema = topology.schema()
        self.path = [topology.edge_type(name, schema) for name in path]
        self._topology, self._outgoing = topology, outgoing
        self._is_weighted = topology.is_weighted(schema)
        self._stored = [":".join(topology.stored(name)) for name in self.path]
        types = sorted({end for name in self.path for end in name[::2]})
        self.numberings = {name: Numbering(topology.all_keys(name)) for name in types}

    @property
    def start_type(self) -> str:
        return self.path[0][0 if self._outgoing else 2]

    def types(self, length: int) -> list[str]:
        """The node type at each of a walk's `length + 1` positions."""
        reached = [name[2 if self._outgoing else 0] for name in self.path]
        return [self.start_type, *(reached[step % len(reached)] for step in range(length))]

    def reversed(self) -> Walker:
        """For a path of one edge type: a walker that follows it the other way."""
        other = copy.copy(self)
        other._outgoing = not self._outgoing
        return other

    def walk(self, starts: Array, length: int, seed: int, p: float = 1, q: float = 1) -> Walks:
        """Its `ids` are places. Along several node types, those after a dead end mean nothing."""
        keys = np.ascontiguousarray(self.numberings[self.start_type].keys(starts))
        found = self._topology.graph._native.walks(
            self._stored, keys, length, self._outgoing, self._is_weighted, p, q, seed, Window()
        )
        nodes, period = found["keys"], len(self.path)
        if not all(numbering.is_identity for numbering in self.numberings.values()):
            nodes[:, 0] = starts
            for first, name in enumerate(self.types(period)[1:], start=1):
                nodes[:, first::period] = self.numberings[name].places(nodes[:, first::period])
        return Walks(nodes, found["steps"])

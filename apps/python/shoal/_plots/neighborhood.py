"""The part of a batch that is small enough to draw: some seeds, and what was sampled for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np

from shoal._arguments import EdgeTypeName, whole_number
from shoal._errors import Error

_SEEDS_BY_DEFAULT = 4


class Sampled(NamedTuple):
    """A batch's fields by type, even if its graph has only one."""

    ids: dict[str, Any]
    nodes_by_hop: dict[str, Any]
    edge_index: dict[EdgeTypeName, Any]
    is_typed: bool


class Place(NamedTuple):
    """Of a node in a batch."""

    type: str
    position: int


@dataclass(eq=False)
class TreeNode:
    place: Place
    hop: int
    children: list[TreeNode] = field(default_factory=list)
    left_out: int = 0
    """Its neighbours in the batch that are not drawn."""


class Neighborhood:
    def __init__(self, batch: Sampled, seeds: Sequence[int] | None, max_nodes: int) -> None:
        self.edge_index = batch.edge_index
        per_hop = batch.nodes_by_hop
        self.hops = max(map(len, per_hop.values()), default=1) - 1
        all_seeds = [Place(type, i) for type, counts in per_hop.items() for i in range(counts[0])]
        self.seed_count = len(all_seeds)
        self.nodes = {place: TreeNode(place, 0) for place in _chosen(all_seeds, seeds)[:max_nodes]}
        self.seeds = ring = list(self.nodes.values())
        for hop in range(1, self.hops + 1):
            # Hubs must leave room for the hops beyond them.
            room = max_nodes - len(self.nodes)
            ring = self._expand(ring, room if hop == self.hops else -(-room // 3))

    def edges(self) -> list[tuple[EdgeTypeName, TreeNode, TreeNode]]:
        """Those between its nodes. Parallel edges of one type count once."""
        found = []
        for name, index in self.edge_index.items():
            sources, targets = (
                np.isin(row, [place.position for place in self.nodes if place.type == type])
                for row, type in zip(index, name[::2], strict=True)
            )
            for u, v in np.unique(index[:, sources & targets], axis=1).T.tolist():
                found.append((name, self.nodes[Place(name[0], u)], self.nodes[Place(name[2], v)]))
        return found

    def _expand(self, ring: list[TreeNode], room: int) -> list[TreeNode]:
        neighbors = [self._neighbors(node.place) for node in ring]
        added: list[TreeNode] = []
        # The nodes take turns, so that a hub does not crowd the others out.
        for turn in islice(zip_longest(*neighbors), len(self.nodes) + room):
            for parent, place in zip(ring, turn, strict=True):
                if place and place not in self.nodes and len(added) < room:
                    child = self.nodes[place] = TreeNode(place, parent.hop + 1)
                    parent.children.append(child)
                    added.append(child)
        for node, places in zip(ring, neighbors, strict=True):
            node.left_out = sum(place not in self.nodes for place in places)
            node.children.sort(key=lambda child: child.place)
        return added

    def _neighbors(self, node: Place) -> list[Place]:
        by_type = [
            [Place(name[0], i) for i in np.unique(index[0, index[1] == node.position]).tolist()]
            for name, index in self.edge_index.items()
            if name[2] == node.type
        ]
        return list(dict.fromkeys(p for turn in zip_longest(*by_type) for p in turn if p))


def _chosen(seeds: list[Place], positions: Sequence[int] | None) -> list[Place]:
    if positions is None:
        return seeds[:_SEEDS_BY_DEFAULT]
    if np.ndim(positions) != 1:
        raise Error(f"seeds lists positions in the batch, such as [0, 1], not {positions!r}.")
    return [seeds[whole_number(i, "A seed's position", high=len(seeds) - 1)] for i in positions]

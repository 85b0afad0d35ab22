"""Lays boxes out in columns, with room for a label on each link, after Sugiyama's method.

Boxes take the even columns and labels the odd ones. A link has a slot of its own in every column
that it crosses, so that no box, label or line can cover another.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise
from statistics import fmean

_RANKS_MAX = 6
_GAP = 34 + 16j


@dataclass(eq=False)
class Slot:
    size: complex = 0j
    headroom: float = 0
    """Kept free above it."""
    centre: complex = 0j
    column: int = 0
    column_width: float = 0
    neighbors: list[Slot] = field(default_factory=list, repr=False)


@dataclass
class Link:
    first: Slot
    second: Slot
    label: Slot
    route: list[Slot] = field(default_factory=list)
    """From left to right, with both its boxes and its label."""


def lay_out(boxes: Sequence[Slot], links: Sequence[Link]) -> None:
    """Sets every centre and route. Where it can, a link's first box is to the left."""
    for box, rank in _ranks(boxes, links).items():
        box.column = 2 * rank
    slots = list(boxes)
    for link in links:
        left, right = sorted((link.first, link.second), key=lambda box: box.column)
        link.label.column = left.column + 1
        passing = [Slot(column=column) for column in range(left.column + 2, right.column)]
        link.route = [left, link.label, *passing, right]
        slots += link.route[1:-1]
        for one, other in pairwise(link.route):
            one.neighbors.append(other)
            other.neighbors.append(one)
    columns = [[s for s in slots if s.column == c] for c in sorted({s.column for s in slots})]
    x = 0.0
    for column in columns:
        width = max(slot.size.real for slot in column)
        for slot in column:
            slot.centre, slot.column_width = x + width / 2, width
        _stack(column, [0.0] * len(column))
        x += width + _GAP.real
    _untangle(columns)


def _ranks(boxes: Sequence[Slot], links: Sequence[Link]) -> dict[Slot, int]:
    order: list[Slot] = []
    while rest := [box for box in boxes if box not in order]:
        waiting = [link.second for link in links if link.first not in order]
        order.append(min(rest, key=waiting.count))  # One with links into it breaks a cycle.
    joined: dict[Slot, list[Slot]] = {box: [] for box in order}
    for link in links:
        joined[link.first].append(link.second)
        joined[link.second].append(link.first)

    ranks: dict[Slot, int] = {}
    linked = [box for box in order if joined[box]]
    for box in linked:
        ranks[box] = max((ranks[other] + 1 for other in joined[box] if other in ranks), default=0)
    for box in reversed(linked):
        if ranks[box] == 0:
            ranks[box] = min(ranks[other] for other in joined[box]) - 1
    if len(set(ranks.values())) > _RANKS_MAX:  # Too wide to read, so let links run either way.
        ranks = {}
        for box in linked:
            taken = {ranks.get(other) for other in joined[box]}
            ranks[box] = next(rank for rank in count() if rank not in taken)
    width = max(len(set(ranks.values())), 4)
    return ranks | {box: i % width for i, box in enumerate(b for b in order if not joined[b])}


def _untangle(columns: list[list[Slot]]) -> None:
    """Moves each slot towards its neighbours: those on one side at a time, and then all."""
    for side in [-1, 1] * 6 + [0] * 30:
        for column in columns[:: -1 if side > 0 else 1]:
            wanted = {slot: _wanted_height(slot, side) for slot in column}
            column.sort(key=wanted.__getitem__)
            _stack(column, [wanted[slot] for slot in column])


def _wanted_height(slot: Slot, side: int) -> float:
    if not slot.neighbors:
        return 0
    near = [other for other in slot.neighbors if side in (0, other.column - slot.column)]
    return fmean(other.centre.imag for other in near or [slot])


def _stack(column: list[Slot], wanted: list[float]) -> None:
    """As near to the wanted heights as they can be in this order, with no overlap."""
    offsets = [0.0]
    for above, below in pairwise(column):
        offsets.append(offsets[-1] + ((above.size + below.size) / 2 + _GAP).imag + below.headroom)
    groups: list[list[float]] = []  # Slots that touch move as one.
    for height, offset in zip(wanted, offsets, strict=True):
        groups.append([height - offset])
        while len(groups) > 1 and fmean(groups[-2]) > fmean(groups[-1]):
            groups[-2:] = [groups[-2] + groups[-1]]
    shifts = [fmean(group) for group in groups for _ in group]
    for slot, shift, offset in zip(column, shifts, offsets, strict=True):
        slot.centre = complex(slot.centre.real, shift + offset)

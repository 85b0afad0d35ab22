"""A drawing of a sampled neighbourhood, with a ring for each hop."""

from __future__ import annotations

import cmath
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from matplotlib.figure import Figure

from shoal._arguments import EdgeTypeName
from shoal._display import ROWS_MAX, counted
from shoal._plots.canvas import LINE, Canvas, Font, color_of, tint
from shoal._plots.neighborhood import Neighborhood, Sampled, TreeNode
from shoal._summary import sizes_text

_ID, _SEED_ID, _KEY = Font(8), Font(8, "white", "bold"), Font(9)
_TAG_HEIGHT, _TAG_PITCH, _RING_GAP = 13, 15.5, 52


@dataclass
class _Tag:
    """A node's id in a box on a spoke. It lies along that, unless all have room to be level."""

    text: str
    font: Font
    centre: complex = 0j
    heading: complex = 1
    is_level: bool = False

    @cached_property
    def length(self) -> float:
        return self.font.width(self.text) + 10

    @property
    def turn(self) -> complex:
        if self.is_level:
            return 1
        return self.heading if self.heading.real > 0 else -self.heading  # Never upside down.

    def end(self, side: int) -> complex:
        """Where edges join it: on the inside for -1, and on the outside for 1."""
        return self.centre + (0 if self.is_level else side * self.length / 2 * self.heading)

    def would_cover(self, other: _Tag) -> bool:
        """If both were level."""
        apart = self.centre - other.centre
        is_beside = abs(apart.real) > (self.length + other.length) / 2 + 4
        return not is_beside and abs(apart.imag) < _TAG_PITCH + 2


def draw_batch(batch: Sampled, seeds: Sequence[int] | None, max_nodes: int) -> Figure:
    canvas, part = Canvas(), Neighborhood(batch, seeds, max_nodes)
    ids = batch.ids
    tags = {}
    for (type, position), node in part.nodes.items():
        more = f" +{node.left_out:,}" if node.left_out else ""
        text = canvas.name(ids[type][position], 18) + more
        tags[node] = _Tag(text, _ID if node.hop else _SEED_ID)
    _place(part.seeds, tags)
    if not any(one.would_cover(other) for one, other in combinations(tags.values(), 2)):
        for tag in tags.values():
            tag.is_level = True

    drawn = dict.fromkeys(place.type for place in part.nodes)
    node_colors = {type: color_of(number) for number, type in enumerate(drawn)}
    for node, tag in tags.items():
        color, size = node_colors[node.place.type], complex(tag.length, _TAG_HEIGHT)
        canvas.box(tag.centre, size, tint(color) if node.hop else color, color, tag.turn)
        canvas.text(tag.centre, tag.text, tag.font, 0.5, tag.turn)

    edges = part.edges()
    edge_colors = _edge_colors([name for name, _, _ in edges], len(node_colors))
    for name, source, target in edges:
        points = _path(source, target, tags)
        is_tree = source in target.children or source is target
        _draw_edge(canvas, points, edge_colors.get(name, LINE), is_tree)
    _draw_key(canvas, node_colors if batch.is_typed else {}, edge_colors)
    return canvas.finish(*_heading(part, sum(map(len, ids.values()))))


def _place(seeds: list[TreeNode], tags: dict[TreeNode, _Tag]) -> None:
    """Each node gets a wedge that holds all that was sampled for it."""
    depth = max((node.hop for node in tags), default=0) + 1
    lengths = [
        max((t.length for n, t in tags.items() if n.hop == h), default=0) for h in range(depth)
    ]
    is_alone = len(seeds) == 1

    def wedge(node: TreeNode) -> float:
        own = 0 if is_alone and not node.hop else _TAG_PITCH / radii[node.hop]
        return max(own, sum(map(wedge, node.children)))

    def spread(nodes: list[TreeNode], start: float, angle: float) -> None:
        wedges = [wedge(node) or 1 for node in nodes]
        for node, own in zip(nodes, wedges, strict=True):
            share = angle * own / sum(wedges)
            heading = 1 if is_alone and not node.hop else cmath.rect(1, start + share / 2)
            radius = 0 if is_alone and not node.hop else radii[node.hop] + tags[node].length / 2
            tags[node].centre, tags[node].heading = radius * heading, heading
            spread(node.children, start, share)
            start += share

    gap = _RING_GAP
    while True:
        radii = [-lengths[0] / 2 if is_alone else gap / 2]
        for length in lengths[:-1]:
            radii.append(radii[-1] + length + gap)
        if sum(map(wedge, seeds)) <= math.tau:
            return spread(seeds, -math.pi / 2, math.tau)
        gap += 4


def _path(source: TreeNode, target: TreeNode, tags: dict[TreeNode, _Tag]) -> list[complex]:
    one, other = tags[source], tags[target]
    if source is target:
        at, reach = one.end(1), -36j if one.is_level else 20 * one.heading
        return [at, at + reach * (1 + 0.6j), at + reach * (1 - 0.6j), at]
    if source.hop < target.hop:
        # A little to one side, so that it does not hide an edge that runs the other way.
        start, first, second, end = _path(target, source, tags)
        aside = 6j * (end - start) / abs(end - start)
        return [end, second + aside, first + aside, start]
    start, end = one.end(-1), other.end(-1 if source.hop == target.hop else 1)
    if not other.centre:
        return [start, start * 2 / 3, start / 3, 0j]
    angle = cmath.phase(other.heading / one.heading)
    if source.hop == target.hop or abs(angle) > math.pi / 2:
        # It goes round in a gap between rings, lest it seem to end at a node that it passes.
        inside = abs(other.centre) - other.length / 2
        radius = 0.7 * inside if target.hop or not source.hop else abs(end) + _RING_GAP / 2
        return [start, *(one.heading * cmath.rect(radius, angle * i / 3) for i in (1, 2)), end]
    reach = (abs(start) - abs(end)) / 2.5
    return [start, start - reach * one.heading, end + reach * other.heading, end]


def _draw_edge(canvas: Canvas, points: list[complex], color: str, is_tree: bool) -> None:
    canvas.curve(points, color, 1 if is_tree else 0.6, "solid" if is_tree else (0, (4, 3)))
    # Part of the way along, because arrowheads would pile up where many edges meet.
    before, tip = (_along(points, share) for share in (0.46, 0.52))
    canvas.arrowhead(tip, tip - before or 1, color, 6 if is_tree else 4.5)


def _along(points: list[complex], share: float) -> complex:
    return sum(
        math.comb(3, i) * share**i * (1 - share) ** (3 - i) * point
        for i, point in enumerate(points)
    )


def _edge_colors(names: list[EdgeTypeName], colors_taken: int) -> dict[EdgeTypeName, str]:
    """Only for the types that the colours of their ends do not tell apart."""
    types = dict.fromkeys(names)
    between = Counter(name[::2] for name in types)
    alike = [name for name in types if between[name[::2]] > 1]
    return {name: color_of(colors_taken + number) for number, name in enumerate(alike)}


def _draw_key(canvas: Canvas, nodes: dict[str, str], edges: dict[EdgeTypeName, str]) -> None:
    low, high = canvas.extent()
    at = complex(high.real + 28, low.imag + 8)
    for type, color in list(nodes.items())[:ROWS_MAX]:
        canvas.box(at + 9, 18 + 11j, tint(color), color)
        canvas.text(at + 25, canvas.name(type), _KEY)
        at += 17j
    for name, color in list(edges.items())[:ROWS_MAX]:
        _draw_edge(canvas, [at, at + 12, at + 18, at + 18], color, True)
        canvas.text(at + 25, ":".join(canvas.name(part, 20) for part in name), _KEY)
        at += 17j


def _heading(part: Neighborhood, batch_nodes: int) -> list[str]:
    if not part.seeds:
        return ["No seeds to draw"]
    title = f"{counted(part.hops, 'hop')} around {counted(len(part.seeds), 'seed')}"
    batch_edges = sum(index.shape[1] for index in part.edge_index.values())
    sizes = sizes_text(batch_nodes, batch_edges)
    if len(part.nodes) == batch_nodes:
        return [title, sizes]
    whole = f"{counted(part.seed_count, 'seed')}, {sizes}"
    lines = [title, f"Showing {counted(len(part.nodes), 'node')} of a batch with {whole}."]
    if any(node.left_out for node in part.nodes.values()):
        lines.append("The number after a + counts the neighbours that are not drawn.")
    return lines

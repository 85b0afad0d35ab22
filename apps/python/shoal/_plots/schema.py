"""A diagram of a graph's node types and the edge types between them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import pairwise

from matplotlib.figure import Figure

from shoal._display import counted, largest
from shoal._plots.canvas import FAINT, INK, Canvas, Font, color_of, tint
from shoal._plots.layers import Link, Slot, lay_out
from shoal._summary import EdgeSummary, NodeSummary, Summary, sizes_text

_BOXES_MAX, _LINKS_MAX, _RELATIONS_MAX, _FEATURES_MAX = 24, 40, 12, 4
_NAME, _RELATION, _DETAIL = Font(11, INK, "bold"), Font(8.5), Font(8, FAINT)
_PADDING, _LOOP_HEIGHT, _LINE_SPACING = 8, 24, 1.4


class _Block:
    """Lines of text, each with a detail that is set flush right."""

    def __init__(self, lines: Sequence[tuple[str, Font, str]]) -> None:
        self._lines = lines
        widths = [
            font.width(text) + (10 + _DETAIL.width(detail) if detail else 0)
            for text, font, detail in lines
        ]
        self.size = complex(max(widths), sum(_LINE_SPACING * font.size for _, font, _ in lines))

    def draw(self, canvas: Canvas, centre: complex) -> None:
        at = centre - self.size / 2
        for text, font, detail in self._lines:
            half = 0.5j * _LINE_SPACING * font.size
            canvas.text(at + half, text, font)
            if detail:
                canvas.text(at + half + self.size.real, detail, _DETAIL, align=1)
            at += 2 * half


def draw_schema(summary: Summary, chosen: Collection[str] | None) -> Figure:
    canvas = Canvas()
    nodes = [each for each in summary.nodes if chosen is None or each.name in chosen]
    if chosen is None:
        nodes = [nodes[i] for i in largest([each.size for each in nodes], _BOXES_MAX)]
    bundles = _bundles(summary.edges, {each.name for each in nodes})
    texts = {each.name: _node_text(canvas, each) for each in nodes}
    boxes = {name: Slot(text.size + _PADDING * (2 + 1.6j)) for name, text in texts.items()}
    links: dict[tuple[str, str], Link] = {}
    loops: dict[str, _Block] = {}
    for (first, second), edges in bundles.items():
        label, box = _label(canvas, edges, None if first == second else first), boxes[first]
        if first == second:
            loops[first], box.headroom = label, label.size.imag + _LOOP_HEIGHT
            box.size = complex(max(box.size.real, label.size.real), box.size.imag)
        else:
            links[first, second] = Link(box, boxes[second], Slot(label.size + 10 + 4j))
    lay_out(list(boxes.values()), list(links.values()))

    for number, (name, box) in enumerate(boxes.items()):
        canvas.box(box.centre, box.size, tint(color_of(number)), color_of(number))
        texts[name].draw(canvas, box.centre)
        if name in loops:
            _draw_loop(canvas, box, loops[name])
    for ends, link in links.items():
        left, right = ends if link.route[0] is link.first else ends[::-1]
        targets = {each.name[2] for each in bundles[ends]}
        _draw_link(canvas, link, left in targets, right in targets)
        canvas.box(link.label.centre, link.label.size, "white", "#d9dee4")
        _label(canvas, bundles[ends], left).draw(canvas, link.label.centre)
    return canvas.finish(*_heading(summary, len(nodes), sum(map(len, bundles.values()))))


def _bundles(
    edges: Sequence[EdgeSummary], node_types: Collection[str]
) -> dict[tuple[str, str], list[EdgeSummary]]:
    """The edge types between each pair of node types, whichever way they run."""
    bundles: dict[tuple[str, str], list[EdgeSummary]] = {}
    for each in sorted(edges, key=lambda each: each.name[1].startswith("rev_")):
        source, _, target = each.name
        if source in node_types and target in node_types:
            ends = (target, source) if (target, source) in bundles else (source, target)
            bundles.setdefault(ends, []).append(each)
    pairs = list(bundles.items())
    sizes = [sum(each.size for each in bundle) for _, bundle in pairs]
    return dict(pairs[i] for i in largest(sizes, _LINKS_MAX))


def _node_text(canvas: Canvas, nodes: NodeSummary) -> _Block:
    lines = [(canvas.name(nodes.name), _NAME, ""), (counted(nodes.size, "node"), _RELATION, "")]
    features = [
        (canvas.name(name, 20), _DETAIL, canvas.name(type)) for name, type in nodes.features.items()
    ]
    return _Block(lines + _cut(features, _FEATURES_MAX))


def _label(canvas: Canvas, edges: Sequence[EdgeSummary], left: str | None) -> _Block:
    """`left` is the node type on the left of the label, unless that is on a loop."""
    lines = []
    for each in sorted(edges, key=lambda each: -each.size):
        arrow = "" if left is None else "→ " if each.name[0] == left else "← "
        lines.append((arrow + canvas.name(each.name[1]), _RELATION, f"{each.size:,}"))
    return _Block(_cut(lines, _RELATIONS_MAX))


def _cut(lines: list[tuple[str, Font, str]], most: int) -> list[tuple[str, Font, str]]:
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], (f"and {len(lines) - most + 1:,} more", _DETAIL, "")]


def _draw_loop(canvas: Canvas, box: Slot, label: _Block) -> None:
    top, up = box.centre - 0.5j * box.size.imag, -1j * _LOOP_HEIGHT
    canvas.curve([top - 11, top - 17 + up, top + 17 + up, top + 11])
    canvas.arrowhead(top + 11, -6 - up, FAINT)
    label.draw(canvas, top + 0.9 * up - 0.5j * label.size.imag)


def _draw_link(canvas: Canvas, link: Link, to_left: bool, to_right: bool) -> None:
    left, *between, right = link.route
    start = _port(left, between[0]) + left.size.real / 2
    end = _port(right, between[-1]) - right.size.real / 2
    # It runs level through each column, and bends only in the gaps between them.
    stops = [start, complex(left.centre.real + left.column_width / 2 + 4, start.imag)]
    for slot in between:
        stops += [slot.centre - slot.column_width / 2, slot.centre + slot.column_width / 2]
    stops += [complex(right.centre.real - right.column_width / 2 - 4, end.imag), end]
    points = [start]
    for one, other in pairwise(stops):
        reach = (other - one).real / 2
        points += [one + reach, other - reach, other]
    canvas.curve(points)
    if to_left:
        canvas.arrowhead(start, -1, FAINT)
    if to_right:
        canvas.arrowhead(end, 1, FAINT)


def _port(box: Slot, towards: Slot) -> complex:
    """The links on one side of a box are spread out in the order that they leave in."""
    side = [other for other in box.neighbors if other.column == towards.column]
    side.sort(key=lambda other: other.centre.imag)
    return box.centre + 1j * box.size.imag * ((side.index(towards) + 1) / (len(side) + 1) - 0.5)


def _heading(summary: Summary, node_types: int, edge_types: int) -> list[str]:
    nodes, edges = summary.nodes, summary.edges
    if not nodes:
        return ["An empty graph", "It has no node types yet."]
    sizes = sizes_text(sum(each.size for each in nodes), sum(each.size for each in edges))
    lines = [
        f"{counted(len(nodes), 'node type')} and {counted(len(edges), 'edge type')}",
        f"{sizes} at version {summary.version}",
    ]
    if (node_types, edge_types) != (len(nodes), len(edges)):
        drawn = f"{counted(node_types, 'node type')} and {counted(edge_types, 'edge type')}"
        lines.append(f"Only {drawn} are drawn. Choose with types=.")
    return lines

"""Histograms of degrees."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate

from matplotlib.figure import Figure

from shoal._arguments import EdgeTypeName
from shoal._display import counted
from shoal._plots.canvas import COLORS, FAINT, INK, NOTE, Canvas, Font

_HEADING, _LABEL, _COUNT = Font(10, INK, "bold"), Font(9), Font(8.5, FAINT)
_ROW_HEIGHT, _BAR_MAX, _PANELS_ACROSS = 16, 220, 2


def draw_degrees(
    panels: Mapping[EdgeTypeName, Counter[int]], outgoing: bool, left_out: int
) -> Figure:
    """Each panel counts the nodes that have each degree."""
    canvas = Canvas()
    titles = [":".join(canvas.name(part, 20) for part in name) for name in panels]
    width = max([_BAR_MAX + 130, *map(_HEADING.width, titles)]) + 30
    top = 0.0
    for number, (name, degrees) in enumerate(panels.items()):
        across = number % _PANELS_ACROSS
        if number and not across:
            top = canvas.extent()[1].imag + 34
        corner = complex(across * width, top)
        canvas.text(corner, titles[number], _HEADING)
        canvas.text(corner + 15j, _figures(degrees), NOTE)
        if degrees:
            _draw_bars(canvas, corner + 37j, degrees, canvas.name(name[0 if outgoing else 2], 20))
    notes = [] if panels else ["The graph has no edge types yet."]
    if left_out:
        notes.append(
            f"This leaves out {counted(left_out, 'smaller edge type')}. Choose with type=."
        )
    return canvas.finish(f"{'Outgoing' if outgoing else 'Incoming'} edges per node", *notes)


def _figures(degrees: Counter[int]) -> str:
    nodes, ordered = degrees.total(), sorted(degrees)
    if not nodes:
        return "No nodes"
    so_far = accumulate(degrees[degree] for degree in ordered)
    median = next(d for d, seen in zip(ordered, so_far, strict=True) if 2 * seen >= nodes)
    mean = sum(degree * count for degree, count in degrees.items()) / nodes
    return f"{counted(nodes, 'node')}; median {median:,}, mean {mean:,.1f}, maximum {ordered[-1]:,}"


def _draw_bars(canvas: Canvas, corner: complex, degrees: Counter[int], node_type: str) -> None:
    """Each bar's range is twice the last one's, so that hubs fit beside ordinary nodes."""
    bars: Counter[int] = Counter()
    for degree, count in degrees.items():
        bars[degree.bit_length()] += count
    ranges = {bits: _range_text(bits) for bits in range(min(bars), max(bars) + 1)}
    at = corner + max(map(_LABEL.width, ["Degree", *ranges.values()])) + 8
    canvas.text(at - 8, "Degree", NOTE, align=1)
    canvas.text(at, f"Nodes of type {node_type}", NOTE)
    for bits, text in ranges.items():
        at += 1j * _ROW_HEIGHT
        canvas.text(at - 8, text, _LABEL, align=1)
        length = max(1.5, _BAR_MAX * bars[bits] / max(bars.values())) if bars[bits] else 0
        canvas.box(at + length / 2, complex(length, _ROW_HEIGHT - 4), COLORS[0], rounding=0)
        canvas.text(at + length + 4, f"{bars[bits]:,}", _COUNT)


def _range_text(bits: int) -> str:
    return str(bits) if bits < 2 else f"{2 ** (bits - 1):,} to {2**bits - 1:,}"

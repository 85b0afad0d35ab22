"""Histograms of degrees."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import dropwhile
from typing import Any

from matplotlib.figure import Figure

from shoal._arguments import EdgeTypeName
from shoal._display import counted
from shoal._plots.canvas import COLORS, FAINT, INK, NOTE, Canvas, Font

_HEADING, _LABEL, _COUNT = Font(10, INK, "bold"), Font(9), Font(8.5, FAINT)
_ROW_HEIGHT, _BAR_MAX, _PANELS_ACROSS = 16, 220, 2
_Bar = Mapping[str, int]


def draw_degrees(
    panels: Mapping[EdgeTypeName, Mapping[str, Any]], outgoing: bool, left_out: int
) -> Figure:
    """Each panel has an edge type as `info` describes it."""
    side = "out" if outgoing else "in"
    canvas = Canvas()
    titles = [":".join(canvas.name(part, 20) for part in name) for name in panels]
    width = max([_BAR_MAX + 130, *map(_HEADING.width, titles)]) + 30
    top = 0.0
    for number, (name, described) in enumerate(panels.items()):
        across = number % _PANELS_ACROSS
        if number and not across:
            top = canvas.extent()[1].imag + 34
        corner = complex(across * width, top)
        canvas.text(corner, titles[number], _HEADING)
        bars = [*dropwhile(lambda bar: not bar["nodes"], described[f"{side}_degrees"])]
        canvas.text(corner + 15j, _figures(described["degree"][side], bars), NOTE)
        if bars:
            _draw_bars(canvas, corner + 37j, bars, canvas.name(name[0 if outgoing else 2], 20))
    notes = [] if panels else ["The graph has no edge types yet."]
    if left_out:
        notes.append(
            f"This leaves out {counted(left_out, 'smaller edge type')}. Choose with type=."
        )
    return canvas.finish(f"{'Outgoing' if outgoing else 'Incoming'} edges per node", *notes)


def _figures(degree: Mapping[str, float], bars: list[_Bar]) -> str:
    if not bars:
        return "No nodes"
    nodes = counted(sum(bar["nodes"] for bar in bars), "node")
    return f"{nodes}; mean {degree['mean']:,.1f}, maximum {degree['max']:,}"


def _draw_bars(canvas: Canvas, corner: complex, bars: list[_Bar], node_type: str) -> None:
    counts = {_range_text(bar): bar["nodes"] for bar in bars}
    at = corner + max(map(_LABEL.width, ["Degree", *counts])) + 8
    canvas.text(at - 8, "Degree", NOTE, align=1)
    canvas.text(at, f"Nodes of type {node_type}", NOTE)
    for text, count in counts.items():
        at += 1j * _ROW_HEIGHT
        canvas.text(at - 8, text, _LABEL, align=1)
        length = max(1.5, _BAR_MAX * count / max(counts.values())) if count else 0
        canvas.box(at + length / 2, complex(length, _ROW_HEIGHT - 4), COLORS[0], rounding=0)
        canvas.text(at + length + 4, f"{count:,}", _COUNT)


def _range_text(bar: _Bar) -> str:
    return str(bar["min"]) if bar["min"] == bar["max"] else f"{bar['min']:,} to {bar['max']:,}"

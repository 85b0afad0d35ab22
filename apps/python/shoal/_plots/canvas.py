"""What the pictures share: a figure that is measured in points, colours, and harmless text."""

from __future__ import annotations

import cmath
import io
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import BoxStyle, FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from shoal._display import plain

INK, FAINT, LINE = "#1f2933", "#616e7c", "#9aa5b1"
COLORS = ("#2a6fb0", "#c8650f", "#25855a", "#b83b52", "#7654b5", "#8a6240", "#0f8591", "#b0489a")

_MARGIN = 18.0
_POINTS_PER_INCH = 72


class Font(NamedTuple):
    size: float
    color: str = INK
    weight: Any = "normal"

    def width(self, text: str) -> float:
        properties = FontProperties(size=self.size, weight=self.weight)
        return float(text_to_path.get_text_width_height_descent(text, properties, False)[0])


TITLE, NOTE = Font(13, INK, "bold"), Font(9, FAINT)


class Picture(Figure):
    """pyplot does not know of it, so it needs no display, and a notebook shows it only once."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=192)
        return image.getvalue(), {"width": round(96 * self.get_figwidth())}


class Canvas:
    """A point is a complex number, in printer's points, with y running down.

    Draw anywhere. `finish` fits the figure around the drawing, so that text keeps its size.
    """

    def __init__(self) -> None:
        self._figure = Picture(dpi=144, facecolor="white")
        self._figure.set_layout_engine("none")
        FigureCanvasAgg(self._figure)
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        self._axes.set_axis_off()
        self._corners = [0j]
        self._fonts = [
            font_manager.get_font(font_manager.findfont(FontProperties(family=[family])))
            for family in rcParams["font.family"]
        ]

    def name(self, name: object, limit: int = 28) -> str:
        """A user's name, with escapes also for the characters that no font in use has."""
        return plain(
            name,
            limit,
            lambda c: c.isprintable() and any(f.get_char_index(ord(c)) for f in self._fonts),
        )

    def text(self, at: complex, text: str, font: Font, align: float = 0, turn: complex = 1) -> None:
        """`at` is the start (0), the middle (0.5) or the end (1) of the text, as `align` says."""
        width = font.width(text)
        self._cover(at + (0.5 - align) * width * turn, complex(width, font.size), turn)
        self._axes.text(
            at.real,
            at.imag,
            text,
            fontsize=font.size,
            color=font.color,
            fontweight=font.weight,
            horizontalalignment={0: "left", 0.5: "center", 1: "right"}[align],
            verticalalignment="center_baseline",
            rotation=-_degrees(turn),
            rotation_mode="anchor",
            parse_math=False,
            usetex=False,
            zorder=4,
        )

    def box(
        self,
        centre: complex,
        size: complex,
        fill: Any,
        edge: Any = "none",
        turn: complex = 1,
        rounding: float = 4,
    ) -> None:
        self._cover(centre, size, turn)
        style = BoxStyle.Round(0, rounding)
        corner = -size.real / 2, -size.imag / 2
        box = FancyBboxPatch(corner, size.real, size.imag, style, fc=fill, ec=edge, lw=1, zorder=3)
        placed = Affine2D().rotate_deg(_degrees(turn)).translate(centre.real, centre.imag)
        box.set_transform(placed + self._axes.transData)
        self._add(box)

    def curve(
        self, points: Sequence[complex], color: Any = LINE, width: float = 1.2, style: Any = "solid"
    ) -> None:
        """Cubic Bézier pieces: a start, and then two controls and an end for each piece."""
        self._corners += points
        path = Path(_pairs(points), [Path.MOVETO, *[Path.CURVE4] * (len(points) - 1)])
        self._add(PathPatch(path, fill=False, ec=color, lw=width, ls=style, zorder=1))

    def arrowhead(self, tip: complex, heading: complex, color: Any, size: float = 7) -> None:
        back = -size * heading / abs(heading)
        corners = [tip, tip + back * (1 + 0.4j), tip + back * (1 - 0.4j)]
        self._add(Polygon(_pairs(corners), facecolor=color, edgecolor="none", zorder=2))

    def extent(self) -> tuple[complex, complex]:
        """The top left and bottom right corners of all that has been drawn."""
        xs, ys = zip(*_pairs(self._corners), strict=True)
        return complex(min(xs), min(ys)), complex(max(xs), max(ys))

    def finish(self, title: str, *notes: str) -> Figure:
        top = self.extent()[0] - (26 + 14 * len(notes)) * 1j
        self.text(top, title, TITLE)
        for number, note in enumerate(notes):
            self.text(top + (18 + 14 * number) * 1j, note, NOTE)
        low, high = self.extent()
        low, high = low - _MARGIN * (1 + 1j), high + _MARGIN * (1 + 1j)
        self._axes.set(xlim=(low.real, high.real), ylim=(high.imag, low.imag))
        inches = (high - low) / _POINTS_PER_INCH
        self._figure.set_size_inches(inches.real, inches.imag)
        return self._figure

    def _add(self, artist: Artist) -> None:
        self._axes.add_artist(artist)  # Unlike add_patch, this does not work out the axes' limits.

    def _cover(self, centre: complex, size: complex, turn: complex) -> None:
        for half in (size / 2, size.conjugate() / 2):
            self._corners += [centre + half * turn, centre - half * turn]


def color_of(number: int) -> str:
    return COLORS[number % len(COLORS)]


def tint(color: str) -> tuple[float, ...]:
    """Pale enough to write on."""
    return tuple(1 - 0.14 * (1 - part) for part in to_rgb(color))


def _pairs(points: Sequence[complex]) -> list[tuple[float, float]]:
    return [(point.real, point.imag) for point in points]


def _degrees(turn: complex) -> float:
    return math.degrees(cmath.phase(turn))

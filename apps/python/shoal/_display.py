"""Short summaries, as text for a terminal and as HTML for a notebook."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

ROWS_MAX = 12
_LISTED_CHARACTERS_MAX = 60


def plain(name: object, limit: int = 32, can_show: Callable[[str], bool] = str.isprintable) -> str:
    """A user's name on one line of at most `limit` characters, with escapes for unprintable ones.

    Those include terminal escapes and the marks that turn the direction of text.
    """

    def shortened(text: str) -> str:
        # In the middle, because names often differ only at their ends.
        head = limit // 2
        return text if len(text) <= limit else f"{text[:head]}…{text[head + 1 - limit :]}"

    return shortened("".join(c if can_show(c) else ascii(c)[1:-1] for c in shortened(str(name))))


def plain_type(name: str | Sequence[str]) -> str:
    """A node type, or an edge type as `source:relation:destination`."""
    return plain(name) if isinstance(name, str) else ":".join(plain(part, 24) for part in name)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def features_text(types: Mapping[str, str]) -> str:
    """As many features as fit on a line, each with its type."""
    shown: list[str] = []
    for name, type in types.items():
        item = f"{plain(name)}: {plain(type)}"
        if shown and len(", ".join([*shown, item])) > _LISTED_CHARACTERS_MAX:
            return f"{', '.join(shown)} and {len(types) - len(shown):,} more"
        shown.append(item)
    return ", ".join(shown)


@dataclass
class Table:
    """Each row's second cell is a number, which is set flush right. Empty columns are left out."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left_out: int = 0

    def __post_init__(self) -> None:
        kept = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        self._is_number = [i == 1 for i in kept]
        self.header, *self.rows = ([row[i] for i in kept] for row in (self.header, *self.rows))

    def text(self) -> str:
        rows = [self.header, *self.rows]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

        def padded(column: int, cell: str) -> str:
            padding = " " * (widths[column] - _width(cell))
            return padding + cell if self._is_number[column] else cell + padding

        lines = ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]
        return "\n".join(f"  {line}" for line in [*lines, *self._notes()])

    def html(self) -> str:
        def row_of(tag: str, cells: Sequence[str]) -> str:
            sides = ["right" if is_number else "left" for is_number in self._is_number]
            return "".join(
                f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        body = "".join(f"<tr>{row_of('td', row)}</tr>" for row in self.rows)
        return (
            f'<table style="margin-left:0"><thead><tr>{row_of("th", self.header)}</tr></thead>'
            f"<tbody>{body}</tbody></table>{_paragraphs(self._notes())}"
        )

    def _notes(self) -> list[str]:
        return [f"and {self.left_out:,} more"] if self.left_out else []


def table_of_largest(
    header: Sequence[str], sizes: Sequence[int], row: Callable[[int], Sequence[str]]
) -> Table:
    """`row(i)` is called only for the types that are shown."""
    shown = largest(sizes, ROWS_MAX)
    return Table(header, [row(i) for i in shown], len(sizes) - len(shown))


def largest(sizes: Sequence[int], count: int) -> list[int]:
    """The positions of the `count` largest sizes, in ascending order of position."""
    return sorted(sorted(range(len(sizes)), key=lambda i: -sizes[i])[:count])


@dataclass
class Display:
    """Any name in it must have been through `plain`."""

    title: str
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()

    def text(self) -> str:
        tables = [table.text() for table in self.tables if table.rows]
        return "\n\n".join(["\n".join([self.title, *self.notes]), *tables])

    def html(self) -> str:
        tables = "".join(table.html() for table in self.tables if table.rows)
        # The classes keep Jupyter's MathJax from reading a name with dollar signs as a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{_escaped(self.title)}</strong></p>{_paragraphs(self.notes)}{tables}</div>"
        )


class Displayed:
    """Shows its `_display()` in a terminal and in a notebook."""

    def _display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._display().text()

    def _repr_html_(self) -> str:
        return self._display().html()


def _escaped(text: str) -> str:
    # Not every notebook honours the classes, but none finds a formula across elements.
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _paragraphs(lines: Sequence[str]) -> str:
    return f"<p>{'<br>'.join(map(_escaped, lines))}</p>" if lines else ""


def _width(text: str) -> int:
    """In a terminal's cells."""
    spacing = [c for c in text if not unicodedata.combining(c)]
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)

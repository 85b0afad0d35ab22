"""Sheets of .xlsx, .xlsb, .xls and .ods files.

Each is saved as text for the length of a load, so that titles, headers and types are found by the
rules that hold for its CSV.
"""

from __future__ import annotations

import datetime
import os
import tempfile
from typing import Any

from shoal import _core
from shoal._errors import Error
from shoal._foreign import Format, library, reading, split_member
from shoal._formulas import refuse_unsaved_formulas
from shoal._sources import Source

Rows = list[list[Any]]


class Sheets:
    """The sheets of one load."""

    def __init__(self, options: _core.LoadOptions, warnings: list[str]) -> None:
        self._options, self._warnings = options, warnings
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def as_table(self, path: str) -> Source:
        """The flags for text hold for every file of the load, so this one has to follow them."""
        given = self._options.separator
        separator = {"": "\t", "tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if self._options.quotes is False or separator == " ":
            raise Error(
                f"{path!r} is a spreadsheet, but --no-quotes and --separator space are for text. "
                "Load it without them."
            )
        return self._save(*_read_sheet(path), separator, self._options.decimal or ".")

    def as_matrix(self, path: str) -> Source:
        name, rows = _read_sheet(path)
        numeric = [i for i, row in enumerate(rows) if any(map(_is_number, row))]
        gaps = (
            [i for i in range(numeric[0], numeric[-1]) if not _filled(rows[i])] if numeric else []
        )
        if gaps:
            self._warnings.append(
                f"{name}:{gaps[0] + 1}: this empty row, and any others, were taken for spacing. "
                "If one stands for a node, fill it."
            )
        return self._save(name, rows, ",", ".")

    def close(self) -> None:
        """Removes their text."""
        if self._folder is not None:
            self._folder.cleanup()

    def _save(self, name: str, rows: Rows, separator: str, point: str) -> Source:
        self._folder = self._folder or tempfile.TemporaryDirectory()
        copy = os.path.join(self._folder.name, f"{len(os.listdir(self._folder.name))}.csv")
        encoding = self._options.encoding or "utf-8"
        try:
            with open(copy, "w", encoding=encoding, newline="") as file:
                for row in rows:
                    cells = [_text_of(value, point) for value in row]
                    file.write(f"{separator.join(cells) if any(cells) else ''}\n")
        except (UnicodeError, LookupError):
            raise Error(
                f"{name} is a spreadsheet, but --encoding is for text. Load it without that."
            ) from None
        return copy, name


def _read_sheet(path: str) -> tuple[str, Rows]:
    """Its name for messages, and its rows from the very first, so that they keep their numbers."""
    file, chosen = split_member(path)
    calamine = library("python_calamine", "A spreadsheet")
    with reading(file, Format.spreadsheet), open(file, "rb") as opened:
        try:
            # From a path, the library would go by the suffix.
            book = calamine.CalamineWorkbook.from_filelike(opened)
        except calamine.PasswordError:
            raise Error(f"{file!r} has a password. Save it without one.", "unsupported") from None
        if chosen is not None and chosen not in book.sheet_names:
            raise Error(f"{file!r} has no sheet {chosen!r}, only {book.sheet_names}.", "not_found")
        shown = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            and sheet.visible == calamine.SheetVisibleEnum.Visible
        ]
        sheets = {
            name: rows
            for name in (shown if chosen is None else [chosen])
            if any(map(_filled, rows := book.get_sheet_by_name(name).to_python(False)))
        }
        refuse_unsaved_formulas(opened, file, shown if chosen is None else [chosen])
    if not sheets:
        raise Error(f"{path!r} has no values. Its sheets are {book.sheet_names}.", "bad_format")
    name = next(iter(sheets))
    if len(sheets) > 1:
        raise Error(
            f"{file!r} has several sheets with data: {list(sheets)}. Choose one, as in "
            f"{f'{file}#{name}'!r}.",
            "ambiguous_input",
        )
    return f"{file}#{name}", _without_margins(sheets[name])


def _filled(row: list[Any]) -> list[int]:
    return [column for column, value in enumerate(row) if value != ""]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _without_margins(rows: Rows) -> Rows:
    """Only the table's own columns. A title to one side of them moves into the first."""
    filled = [_filled(row) for row in rows]
    is_title = [
        len(at) == 1 and isinstance(row[at[0]], str) for row, at in zip(rows, filled, strict=True)
    ]
    top = next((i for i, at in enumerate(filled) if at and not is_title[i]), 0)
    left = min(at[0] for at in filled[top:] if at)
    right = max(at[-1] for at in filled[top:] if at)
    table = [row[left : right + 1] for row in rows]
    for i in range(top):
        if is_title[i] and not left <= filled[i][0] <= right:
            table[i][0] = rows[i][filled[i][0]]
    return table


def _text_of(value: Any, point: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        # A longer whole number may have lost digits in the sheet, so it must not pass for an id.
        digits = f"{value:.16e}" if value.is_integer() else repr(value)
        if point == ".":
            return digits
        value = digits.replace(".", point)
    elif isinstance(value, int):
        return str(value)
    elif isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    text = str(value).strip(" ")
    return text and '"' + text.replace('"', '""') + '"'

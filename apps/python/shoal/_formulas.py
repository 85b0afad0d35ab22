"""Formulas that a program such as openpyxl saved without working them out.

The library that reads spreadsheets shows them as empty cells, so their values would be lost.
"""

from __future__ import annotations

import posixpath
import zipfile
from collections.abc import Collection
from typing import IO
from xml.etree import ElementTree

from shoal._errors import Error


def refuse_unsaved_formulas(workbook: IO[bytes], file: str, sheets: Collection[str]) -> None:
    """Only .xlsx files are written in that way."""
    if not zipfile.is_zipfile(workbook):
        return
    with zipfile.ZipFile(workbook) as archive:
        for sheet, member in _members(archive).items():
            if sheet in sheets and (cell := _first_unsaved(archive.open(member))) is not None:
                raise Error(
                    f"{file}#{sheet}, cell {cell!r}: its formula was saved with no result. Open "
                    "the file in a spreadsheet program, and save it again.",
                    "bad_format",
                )


def _members(archive: zipfile.ZipFile) -> dict[str, str]:
    """Where the archive keeps each sheet."""
    index = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
    if not set(index) <= set(archive.namelist()):
        return {}
    book, links = (ElementTree.fromstring(archive.read(name)) for name in index)
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    return {
        sheet.get("name", ""): posixpath.join("/xl", targets[id]).lstrip("/")
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for name, id in sheet.items()
        if name.endswith("}id")
    }


def _first_unsaved(sheet: IO[bytes]) -> str | None:
    for _, row in ElementTree.iterparse(sheet):
        if not row.tag.endswith("}row"):
            continue
        for cell in row:
            # A result that is empty text has the type "str".
            is_empty = len(cell) and cell.get("t") != "str" and not cell.findtext("{*}v")
            if is_empty and cell.find("{*}f") is not None:
                return str(cell.get("r", ""))
        row.clear()
    return None

"""Files that their own libraries read. runtime/formats/foreign_format.cpp recognises them."""

from __future__ import annotations

import importlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from shoal._core import Format as Format
from shoal._errors import Error

TABLE_FORMATS = (
    Format.parquet,
    Format.feather,
    Format.orc,
    Format.delta_lake,
    Format.iceberg,
    Format.hudi,
)


def is_plain_integer(text: str) -> bool:
    """Whether it fits int64 and would be written back the same, which 007 would not."""
    return re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) is not None


def library(module: str, reads: Format | str, package: str = "") -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = package or module.partition(".")[0].replace("_", "-")
        message = f"{reads} is read with {package}. Install it: pip install {package}"
        raise Error(message, "unsupported") from None


@contextmanager
def reading(path: object, format: Format | str) -> Iterator[None]:
    """These libraries raise errors of many types for a file that they cannot read."""
    try:
        yield
    except (Error, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic of a library in Rust is no Exception.
        raise Error(
            f"{str(path)!r} is cut short, damaged or not {format} ({str(error)[:300]!r}). Fetch it "
            "again, or save it as CSV.",
            "bad_format",
        ) from None


def split_member(path: str) -> tuple[str, str | None]:
    """The file, and the sheet or the array in it, of a path such as book.xlsx#Edges."""
    file = path
    while "#" in file and not os.path.isfile(file):
        file = file.rpartition("#")[0]
    return file, None if file == path else path[len(file) + 1 :]

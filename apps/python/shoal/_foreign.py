"""Files that their own libraries read. runtime/formats/foreign_format.cpp recognises them."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from shoal._errors import Error

TABLE_FORMATS = ("Parquet", "Feather", "ORC", "Delta Lake", "Iceberg", "Hudi")


def is_plain_integer(text: str) -> bool:
    """Whether it fits int64 and would be written back the same, which 007 would not."""
    return re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) is not None


def library(module: str, reads: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        message = f"{reads} is read with {package}. Install it: pip install {package}"
        raise Error(message, "unsupported") from None


@contextmanager
def reading(path: object, format: str) -> Iterator[None]:
    """These libraries raise errors of many types for a file that they cannot read."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        raise Error(
            f"{str(path)!r} is cut short, damaged or not {format} ({str(error)[:300]!r}). Fetch it "
            "again, or save it as CSV.",
            "bad_format",
        ) from None


def read_sparse(path: str) -> Any:
    sparse = library("scipy.sparse", "A sparse matrix")
    with reading(path, "a sparse matrix of SciPy"):
        matrix = sparse.load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format()  # SciPy's conversions trust the indices.
        return matrix

"""NumPy's .npy and .npz files as tables, and SciPy's .npz. Nothing is ever unpickled."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal._arrays import Array
from shoal._errors import Error
from shoal._foreign import library, reading, split_member

Columns = list[tuple[str, Array]]


@dataclass
class SavedArrays:
    path: str
    arrays: dict[str, Array]

    def is_table(self) -> bool:
        """Whether its columns have names."""
        return len(self.arrays) > 1 or self.only_array().dtype.names is not None

    def only_array(self) -> Array:
        if len(self.arrays) > 1:
            raise self._several()
        return next(iter(self.arrays.values()))

    def node_columns(self) -> Columns:
        if self.is_table():
            return self._named_columns()
        raise Error(
            f"{self.path!r} is an array of shape {self.only_array().shape}, with no names for its "
            "columns. Load it with --feature NAME=FILE or load_feature, or save it with its ids, "
            "as in numpy.savez(file, id=ids, x=x).",
            "ambiguous_input",
        )

    def edge_columns(self, rows_are_edges: bool, warnings: list[str]) -> Columns:
        if self.is_table():
            columns = self._named_columns()
            if len(self.arrays) > 1 and any(values.ndim > 1 for _, values in columns[:2]):
                raise self._several()
            return columns
        array = self.only_array()
        described = f"{self.path!r} is an array of shape {array.shape}"
        if array.ndim != 2 or (array.shape[1] < 2 and len(array) != 2):
            raise Error(
                f"{described}, but edges have the shape (n, 2) or (2, n). A matrix of features "
                "goes to --feature.",
                "bad_format",
            )
        rows, width = array.shape
        remedy = "If each row is an edge, pass --src 1 --dst 2."
        if rows_are_edges or width == 2 != rows:
            return [("", values) for values in array.T]
        if rows == 2 != width:
            if width in (3, 4):
                warnings.append(f"{described}, and was read as an edge_index. {remedy}")
            return [("", values) for values in array]
        if rows <= width:
            raise Error(
                f"{described}, so it could be a matrix, or have an edge in each column. Save "
                f"the first with scipy.sparse.save_npz, and transpose the second. {remedy}",
                "ambiguous_input",
            )
        return [("", values) for values in array.T]

    def _named_columns(self) -> Columns:
        first = next(iter(self.arrays.values()))
        if len(self.arrays) == 1:
            first = first.reshape(-1)
            return [(name, first[name]) for name in first.dtype.names or ()]
        if any(each.ndim == 0 or len(each) != len(first) for each in self.arrays.values()):
            raise self._several()
        return list(self.arrays.items())

    def _several(self) -> Error:
        shapes = ", ".join(f"{name!r} {array.shape}" for name, array in self.arrays.items())
        example = f"{self.path}#{next(iter(self.arrays))}"
        return Error(
            f"{self.path!r} holds several arrays: {shapes}. Choose one, as in {example!r}.",
            "ambiguous_input",
        )


def read_numpy(path: str) -> Any:
    """SavedArrays, or a sparse matrix."""
    file, member = split_member(path)
    with reading(file, "a NumPy file"):
        try:
            saved = np.load(file, mmap_mode="r", allow_pickle=False)
            if isinstance(saved, np.ndarray):
                saved = {"": saved}
            if member is None and "format" in saved and "shape" in saved:
                return _read_sparse(file)
            if member is not None and member not in saved:
                raise Error(f"{file!r} has no array {member!r}, only {list(saved)}.", "not_found")
            names = list(saved) if member is None else [member]
            return SavedArrays(path, {name: np.asarray(saved[name]) for name in names})
        except ValueError as error:
            if "object" not in str(error).lower():
                raise
    raise Error(
        f"{path!r} holds pickled Python objects, which could run code when read. Save it as "
        "numbers or strings, as with astype(str).",
        "unsupported",
    )


def _read_sparse(path: str) -> Any:
    matrix = library("scipy.sparse", "A sparse matrix").load_npz(path)
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # SciPy's conversions trust the indices.
    return matrix

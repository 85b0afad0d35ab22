"""Turns anything array-like into what the engine takes, without silently changing a value."""

import importlib
import numbers
from typing import Any, TypeAlias

import numpy as np

from shoal import _core
from shoal._errors import Error
from shoal._raw import Array as Array
from shoal._raw import Rows as Rows

ArrayLike: TypeAlias = Any  # A list, or a NumPy, torch or pandas array.


def is_sparse(values: Any) -> bool:
    """Whether it is one of SciPy's sparse matrices, without importing that."""
    return hasattr(values, "tocoo")


def is_bfloat16(values: Any) -> bool:
    """Of NumPy's arrays and of torch's."""
    return str(getattr(values, "dtype", "")).endswith("bfloat16")


def _numpy_dtype(name: str) -> Any:
    return importlib.import_module("ml_dtypes").bfloat16 if name == "bfloat16" else name


def _from_torch(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    return (
        tensor.float().numpy().astype(_numpy_dtype("bfloat16")) if is_bfloat16(tensor) else tensor
    )


def as_rows(values: ArrayLike, what: str) -> Rows:
    """A NumPy array of numbers with at least one dimension, or a list of strings."""
    if is_sparse(values):
        values = values.toarray()
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    if isinstance(values, list | tuple) and values and isinstance(values[0], str):
        return list(values)
    if (isinstance(values, np.ma.MaskedArray) and np.any(values.mask)) or _has_missing_integers(
        values
    ):
        raise Error(f"{what} has missing values. Fill them, or leave their rows out.", "bad_number")
    try:
        array = np.asarray(_from_torch(values) if hasattr(values, "detach") else values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"{what} cannot be read as an array: {error}", "type_mismatch") from None
    if array.ndim == 0:
        raise Error(f"{what} must be a list or a dense array, not {type(values).__name__}.")
    is_list = isinstance(values, list | tuple)
    if array.ndim == 1 and array.size and (array.dtype == object or is_list):
        # NumPy turns a list that mixes small and very large integers into floats.
        items = values if is_list else array
        if array.dtype.kind in "Of" and all(isinstance(item, numbers.Integral) for item in items):
            return _exact_integers([int(item) for item in items], what)
        if array.dtype == object and all(isinstance(item, numbers.Real) for item in items):
            return array.astype(np.float64)
        if array.dtype == object and not any(isinstance(item, str) for item in items):
            if all(isinstance(item, list | np.ndarray) for item in items):
                return as_rows(list(items), what)
            raise Error(
                f"{what} holds values that are neither numbers nor strings.", "type_mismatch"
            )
        if array.dtype.kind in "OU":
            return list(items)
    if array.dtype.kind in "UT" and array.ndim == 1:
        return list(array.tolist())
    if array.dtype.kind not in "biuf" and array.size and not is_bfloat16(array):
        raise Error(
            f"{what} has dtype {array.dtype} and shape {array.shape}. Use numbers, or one string "
            "a row.",
            "type_mismatch",
        )
    return array


def _has_missing_integers(values: ArrayLike) -> bool:
    """NumPy would turn integers into floats if a column of pandas, Polars or Arrow has a gap."""
    if getattr(values, "hasnans", False):
        return values.dtype.kind in "iub"
    if not hasattr(values, "null_count"):
        return False
    columns = values.get_columns() if hasattr(values, "get_columns") else [values]
    return any(
        (column.null_count() if callable(column.null_count) else column.null_count)
        and "int" in str(getattr(column, "dtype", None) or column.type).lower()
        for column in columns
    )


def _exact_integers(items: list[int], what: str) -> Array:
    low, high = min(items), max(items)
    if low < -(2**63) or high >= (2**63 if low < 0 else 2**64):
        raise Error(f"{what} spans {low} to {high}, which no 64-bit type holds.", "type_mismatch")
    return np.array(items, np.int64 if high < 2**63 else np.uint64)


def cast(rows: Rows, dtype: str, what: str) -> Array:
    """`rows` as a C array of `dtype`. Floats may be rounded; nothing else may change."""
    if isinstance(rows, list):
        raise Error(f"{what} must be {dtype}, not strings.", "type_mismatch")
    if is_bfloat16(rows) and dtype != "bfloat16":
        rows = rows.astype(np.float32)
    with np.errstate(all="ignore"):
        converted = np.require(rows, _numpy_dtype(dtype), ["C", "A"])
    if not np.can_cast(rows.dtype, converted.dtype) and rows.size:
        if "float" in dtype:
            changed = np.isinf(converted) & ~np.isinf(rows)
        else:
            changed = (converted.astype(rows.dtype) != rows) | ((converted < 0) != (rows < 0))
        if changed.any():
            where = tuple(np.argwhere(changed)[0])
            raise Error(
                f"{what} must be {dtype}, which cannot hold {rows[where]} at position {where[0]}.",
                "type_mismatch",
            )
    return converted


def as_ids(ids: ArrayLike, what: str) -> Rows:
    rows = as_rows(ids, what)
    if not isinstance(rows, list):
        if rows.ndim != 1:
            raise Error(f"{what} must have one dimension, not the shape {rows.shape}.")
        if rows.dtype.kind not in "iu" and rows.size:
            hint = "np.flatnonzero(mask)" if rows.dtype == bool else "astype('int64')"
            raise Error(
                f"{what} must be integers or strings, not {rows.dtype}. Try {hint}.",
                "type_mismatch",
            )
    return rows


def id_kind_of(*columns: Rows) -> str:
    """The id kind that a new node type gets from its first ids."""
    if any(isinstance(ids, list) for ids in columns):
        return "string"
    unsigned = any(np.asarray(ids).dtype == np.uint64 for ids in columns)
    return "uint64" if unsigned else "int64"


def ids_of_kind(ids: Rows, kind: str, what: str) -> Rows:
    """Strings as they are, and integers as keys."""
    if kind != "string":
        return cast(ids, kind, what).view(np.uint64)
    if not isinstance(ids, list) and ids.size:
        raise Error(f"{what} must be strings, as this node type's ids are.", "type_mismatch")
    return list(ids)


def to_native(rows: Rows) -> _core.Values:
    if isinstance(rows, list):
        return _core.Values(rows)
    array = np.require(rows, rows.dtype.type, ["C", "A"])  # In this machine's byte order.
    return _core.Values(array.dtype.name, array.shape, array.reshape(-1).view(np.uint8))


def from_native(rows: Rows) -> Array:
    return np.array(rows, object) if isinstance(rows, list) else rows


def edge_ids(given: ArrayLike) -> Array:
    """Edge ids as the engine's keys."""
    ids = cast(as_ids(given, "e_id"), "int64", "e_id")
    if len(ids) and ids.min() < 0:
        raise Error(f"No edge has the id {ids.min()}. Edge ids start at 0.")
    return ids.view(np.uint64)

"""One column of a NumPy, pandas or Arrow table, as a load takes it."""

from typing import Any

import numpy as np

from shoal import _core
from shoal._arrays import Array, Rows, as_rows, to_native
from shoal._errors import Error
from shoal._foreign import library

_TIME_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def from_numpy(name: str, values: Any, missing: Array | None = None) -> "_core._Column":
    """`values` has no entry for the rows that `missing` marks."""
    if hasattr(values, "isna"):
        return from_pandas(name, values)
    if hasattr(values, "null_count"):
        return from_arrow(name, _arrow_array(values))
    digits = None
    if getattr(getattr(values, "dtype", None), "kind", "") == "M":
        if missing is None:
            missing = np.isnat(values)
            values = values[~missing]
        unit = np.datetime_data(values.dtype)[0]
        digits = _TIME_DIGITS.get(unit, 0)
        values = (values if unit in _TIME_DIGITS else values.astype("M8[s]")).view(np.int64)
    try:
        rows = as_rows(values, f"Column {name!r}")
    except Error as error:
        raise Error(
            f"{error.message} Convert it, or name the others in columns=.", error.code
        ) from None
    if not isinstance(rows, list) and rows.dtype == object:
        rows = []  # Only an empty column stays so.
    is_unsigned = not isinstance(rows, list) and rows.dtype == np.uint64 and rows.ndim == 1
    if not isinstance(rows, list) and rows.dtype.kind == "u" and rows.itemsize > 1:
        rows = rows.astype(np.int64 if rows.itemsize > 2 else np.int32)
    if isinstance(rows, list) and not all(issubclass(t, str) for t in set(map(type, rows))):
        raise Error(
            f"Column {name!r} holds strings among other values. Convert it, as with astype(str), "
            "or name the others in columns=.",
            "type_mismatch",
        )
    if missing is None or not missing.any():
        return name, to_native(rows), None, is_unsigned, digits
    return name, to_native(_spread(rows, missing)), missing.view(np.uint8), is_unsigned, digits


def _arrow_array(values: Any) -> Any:
    """From a column of pyarrow or Polars."""
    pa = library("pyarrow", "An Arrow column")
    return values if isinstance(values, pa.Array) else pa.chunked_array(values).combine_chunks()


def _spread(rows: Rows, missing: Array) -> Rows:
    if isinstance(rows, list):
        present = iter(rows)
        return ["" if is_missing else next(present) for is_missing in missing.tolist()]
    whole = np.zeros((len(missing), *rows.shape[1:]), rows.dtype)
    whole[~missing] = rows
    return whole


def from_pandas(name: str, series: Any) -> "_core._Column":
    """As in pandas, NaN means that there is no value."""
    missing = np.array(series.isna())
    present = series[~missing].infer_objects() if missing.any() else series
    if getattr(present.dtype, "tz", None) is not None:
        present = present.dt.tz_convert(None)
    values = present.to_numpy()
    if values.dtype == object and len(values) and hasattr(values[0], "isoformat"):
        values = [value.isoformat() for value in values]
    return from_numpy(name, values, missing)


def from_arrow(name: str, array: Any) -> "_core._Column":
    import pyarrow as pa

    def plain(values: Any) -> Any:
        """pyarrow cannot pick among the string views that Polars hands over."""
        return values.cast(pa.large_string()) if values.type == pa.string_view() else values

    if pa.types.is_dictionary(array.type):
        array = plain(array.dictionary).take(array.indices)
    array = plain(array)
    missing = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
    present = array.drop_null() if array.null_count else array
    shape = []
    while hasattr(present.type, "value_type") and hasattr(present, "value_lengths"):
        lengths = np.unique(present.value_lengths().to_numpy(zero_copy_only=False))
        present = present.flatten()
        if len(lengths) > 1 or present.null_count:
            raise Error(
                f"Column {name!r} holds lists of several lengths, or with gaps, but a feature has "
                "one shape. Pad them, or name the others in columns=.",
                "type_mismatch",
            )
        shape.append(int(lengths[0]) if len(lengths) else 0)
    if pa.types.is_decimal(present.type):
        present = present.cast(pa.int64() if present.type.scale == 0 else pa.float64())
    values = present.to_numpy(zero_copy_only=False)
    if values.dtype == object and not shape:
        values = values.tolist() or values
    elif shape:
        values = values.reshape(len(array) - array.null_count, *shape)
    return from_numpy(name, values, missing)

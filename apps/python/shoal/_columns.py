"""One column of NumPy, pandas or Python values, as a load takes it.

These need no Arrow library. What has Arrow's memory already is read from there.
"""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np

from shoal import _core
from shoal._arrays import Array, Rows, as_rows, cast, is_bfloat16, to_native
from shoal._dates import as_dates
from shoal._errors import Error
from shoal._foreign import library


def column_of(name: str, values: Any) -> _core.Column:
    if hasattr(values, "columns"):  # A frame is a column of rows.
        return with_gaps(name, values, None)
    if hasattr(values, "isna"):
        return _from_pandas(name, values)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _from_arrow(name, values)
    if isinstance(values, np.ndarray) and values.dtype.kind == "M" and values.ndim == 1:
        missing = np.isnat(values)
        return with_gaps(name, values[~missing], missing)
    return with_gaps(name, values, None)


def series_reader(name: str, series: Any) -> Callable[[slice], _core.Column]:
    """Reads spans of a pandas column. The first says whether it holds dates, even with no value."""
    has_objects = series.dtype.kind == "O" and len(series) > 0
    first = int(series.notna().argmax()) if has_objects else 0
    has_dates = has_objects and isinstance(series.iloc[first], datetime.date)

    def read(span: slice) -> _core.Column:
        if has_dates and span.stop <= first:
            return column_of(name, np.full(span.stop - span.start, "NaT", "M8[s]"))
        return _from_pandas(name, series.iloc[span])

    return read


def with_gaps(name: str, values: Any, missing: Array | None) -> _core.Column:
    """`values` has no entry for the rows that `missing` marks."""
    what, digits = f"Column {name!r}", None
    if dates := as_dates(values, what):
        digits = dates.digits
        if dates.nanoseconds.size:
            digits = 9 if np.any(dates.nanoseconds % 1000) else 6
        values, _ = dates.in_unit(digits, "down", what)
    try:
        rows = as_rows(values, what)
    except Error as error:
        raise Error(
            f"{error.message} Convert it, or name the others in columns=.", error.code
        ) from None
    is_unsigned = False
    if isinstance(rows, list):
        if not all(issubclass(t, str) for t in set(map(type, rows))):
            raise Error(
                f"{what} holds strings among other values. Convert it, as with astype(str), or "
                "name the others in columns=.",
                "type_mismatch",
            )
    elif rows.dtype.kind not in "biuf" and not is_bfloat16(rows):
        rows = []  # Only an empty column stays so.
    elif rows.dtype.kind == "u" and rows.itemsize > 1:
        is_unsigned = rows.itemsize == 8 and rows.ndim == 1
        wide = "int64" if rows.itemsize > 2 else "int32"
        rows = rows.astype(wide) if is_unsigned else cast(rows, wide, what)
    if missing is None or not missing.any():
        return _core.numpy_column(name, to_native(rows), None, is_unsigned, digits)
    whole = to_native(_spread(rows, missing))
    return _core.numpy_column(name, whole, missing.view(np.uint8), is_unsigned, digits)


def _spread(rows: Rows, missing: Array) -> Rows:
    if isinstance(rows, list):
        present = iter(rows)
        return ["" if is_missing else next(present) for is_missing in missing.tolist()]
    whole = np.zeros((len(missing), *rows.shape[1:]), rows.dtype)
    whole[~missing] = rows
    return whole


def _from_pandas(name: str, series: Any) -> _core.Column:
    """As in pandas, NaN means that there is no value."""
    if getattr(series.dtype, "storage", None) == "pyarrow":
        return _from_arrow(name, getattr(series, "array", series).__arrow_array__())
    missing = np.array(series.isna())
    present = series[~missing].infer_objects() if missing.any() else series
    if getattr(present.dtype, "tz", None) is not None:
        return with_gaps(name, present, missing)
    values = present.to_numpy()
    if values.dtype == object and len(values) and isinstance(values[0], datetime.time):
        values = [str(value) for value in values]
    return with_gaps(name, values, missing)


def _from_arrow(name: str, values: Any) -> _core.Column:
    """In one piece, because the columns beside it may be cut elsewhere."""
    if hasattr(values, "rechunk"):
        values = values.rechunk()
    else:
        pa = library("pyarrow", "An Arrow column")
        chunks = [pa.array(values)] if hasattr(values, "__arrow_c_array__") else values
        values = pa.table([pa.chunked_array(chunks)], [name]).combine_chunks().column(0)
    return _core.arrow_column(name, values)

"""Dates of Python, NumPy, pandas, Polars and Arrow, as counts of a graph's unit since 1970."""

from __future__ import annotations

import logging
from datetime import date, datetime, timedelta, timezone
from typing import Any, Literal, NamedTuple

import numpy as np

from shoal import _core
from shoal._arrays import Array
from shoal._errors import Error

DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


class Dates(NamedTuple):
    counts: Array
    digits: int
    nanoseconds: Array = np.empty(0, np.int64)
    """Of Python's dates, which count seconds, because nanoseconds span only 584 years."""

    def in_unit(self, digits: int, rounding: Literal["up", "down"], what: str) -> tuple[Array, int]:
        """The counts of 10^-digits seconds, and how many of them had to be rounded."""
        counted: tuple[Array, int] = _core.count_dates(*self, digits, rounding == "up", what)
        return counted

    def to_store(
        self, digits: int, rounding: Literal["up", "down"], what: str
    ) -> tuple[Array, bool]:
        counts, rounded = self.in_unit(digits, rounding, what)
        if rounded:
            logging.getLogger("shoal").warning(
                "%s: fractions were rounded %s in %d of the dates. To keep them, call "
                "declare_time_unit with a finer unit before a graph's first date.",
                *(what, rounding, rounded),
            )
        return counts, rounded > 0


def as_dates(values: Any, what: str) -> Dates | None:
    """None unless `values` holds dates. Those with no time zone are in UTC."""
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:  # Of pandas.
        values = getattr(values, "dt", values).tz_convert(None)
    if isinstance(values, list | tuple):
        return _from_objects(values, what)
    if hasattr(values, "detach") or not hasattr(values, "__array__"):
        return None
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind != "M":
        return _from_objects(array, what) if array.ndim == 1 and array.dtype == object else None
    if np.isnat(array).any():
        raise _missing(what)
    unit, multiple = np.datetime_data(array.dtype)
    if unit not in DIGITS or multiple != 1:
        unit = unit if unit in DIGITS else "s" if unit in "YMWDhm" else "ns"
    return Dates(array.astype(f"M8[{unit}]").view(np.int64), DIGITS[unit])


def _from_objects(values: Any, what: str) -> Dates | None:
    first = next((value for value in values if value is not None), None)
    if not isinstance(first, date | np.datetime64):
        return None
    parts = np.array([divmod(_nanoseconds(value, what), 10**9) for value in values], np.int64)
    return Dates(parts[:, 0].copy(), 0, parts[:, 1].copy())


def _nanoseconds(value: Any, what: str) -> int:
    if value is None or value != value:
        raise _missing(what)
    if isinstance(value, np.datetime64) and (one := as_dates(np.array([value]), what)):
        return int(int(one.counts[0]) * 10 ** (9 - one.digits))
    if not isinstance(value, date):
        raise Error(f"{what} has {value!r} among dates. Give only dates.", "type_mismatch")
    # A copy as Python's own type, since pandas' would overflow far from 1970.
    offset = value.utcoffset() if isinstance(value, datetime) else None
    fields = value.timetuple()[:6]
    since = datetime(*fields, getattr(value, "microsecond", 0), timezone.utc) - _EPOCH
    microseconds = (since - (offset or timedelta())) // timedelta(microseconds=1)
    return 1000 * microseconds + int(getattr(value, "nanosecond", 0))


def _missing(what: str) -> Error:
    return Error(f"{what} has missing dates. Fill them, or leave their rows out.", "bad_number")

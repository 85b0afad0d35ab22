"""Checks on the small arguments that users pass."""

import numbers
import operator
import os
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from shoal import _core
from shoal._errors import Error

EdgeTypeName: TypeAlias = tuple[str, str, str]
TypeName: TypeAlias = str | EdgeTypeName | None
Fanout: TypeAlias = Sequence[int] | Mapping[Any, Sequence[int]]
FillValue: TypeAlias = int | float | str | None
Fill: TypeAlias = FillValue | Mapping[str, FillValue]
Names: TypeAlias = str | Iterable[str]
Path: TypeAlias = str | os.PathLike[str]

UINT64_MAX = 2**64 - 1


def whole_number(value: Any, what: str, low: int = 0, high: int = UINT64_MAX) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise Error(f"{what} must be a whole number, not {value!r}.") from None
    if not low <= number <= high:
        bound = f"at least {low}" if number < low else f"at most {high}"
        raise Error(f"{what} must be {bound}, not {number}.")
    return number


def seconds(value: Any, what: str = "timeout") -> float:
    return real_number(value, what)


def one_of(value: Any, choices: Sequence[str], what: str) -> str:
    if not isinstance(value, str) or value not in choices:
        *others, last = map(repr, choices)
        raise Error(
            f"{what} is {', '.join(others)} or {last}, not {value!r}.{nearest(value, choices)}"
        )
    return value


def real_number(value: Any, what: str) -> float:
    if not isinstance(value, numbers.Real):
        raise Error(f"{what} must be a number, not {value!r}.")
    return float(value)


def number_pair(value: Any, what: str) -> tuple[float, float]:
    if not isinstance(value, Sequence) or len(value) != 2:
        raise Error(f"{what} is two numbers, such as (0, 1), not {value!r}.")
    return real_number(value[0], what), real_number(value[1], what)


def switch(value: Any, what: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise Error(f"{what} is True or False, not {value!r}.")
    return bool(value)


def seed_or_fresh(seed: int | None) -> int:
    if seed is None:
        return secrets.randbits(64)
    return whole_number(seed, "seed", low=-(2**63)) & UINT64_MAX


def fanout_of(count: Any, what: str = "A fanout") -> int:
    return whole_number(count, what, low=-1, high=2**31 - 1)


def hops(fanout: Any) -> list[int]:
    if not isinstance(fanout, Iterable) or getattr(fanout, "ndim", 1) != 1:
        raise Error(
            f"fanout is a list with a count for each hop, such as [15, 10], not {fanout!r}."
        )
    return [fanout_of(count) for count in fanout]


def type_text(name: TypeName) -> str:
    """A type as the engine spells it; empty for "the only one that fits"."""
    if name is None or isinstance(name, str):
        return name or ""
    if (
        isinstance(name, Sequence)
        and len(name) == 3
        and all(isinstance(part, str) for part in name)
        and ":" not in name[0] + name[2]
    ):
        return ":".join(name)
    raise Error(f"A type is like 'user' or ('user', 'rates', 'movie'), not {name!r}.")


def type_texts(types: Any) -> list[str]:
    """From a list of types, one type, or None. A tuple of three plain names is one edge type."""
    is_edge_type = (
        isinstance(types, tuple)
        and len(types) == 3
        and all(isinstance(name, str) and ":" not in name for name in types)
    )
    if is_edge_type or isinstance(types, str) or not isinstance(types, Iterable):
        types = [] if types is None else [types]
    return [type_text(name) for name in types]


def nearest(name: object, known: Iterable[object]) -> str:
    """A sentence to follow the refusal of a name, if a known one is spelt much like it."""
    wrong, *names = (
        text.encode(errors="replace").decode()
        for text in (str(name), *known)
        if isinstance(text, str)
    )
    return _core.did_you_mean(wrong, names)


def require_features(wanted: Iterable[str], known: Collection[str], refusal: str) -> None:
    """`refusal` is the start of the message, such as "The graph has no node feature"."""
    for name in wanted:
        if name not in known:
            raise Error(f"{refusal} {name!r}.{nearest(name, known)}", "unknown_feature")


def names(features: Names) -> list[str]:
    listed = [features] if isinstance(features, str) else features
    if isinstance(listed, Iterable):
        listed = list(listed)
        if all(isinstance(name, str) for name in listed):
            return list(dict.fromkeys(listed))
    raise Error(f"Features are named by a list of strings, such as ['x'], not {features!r}.")


def fills(fill: Any) -> tuple[FillValue, list[_core.NamedFill]]:
    """The fill of any feature, and those of single ones."""
    if not isinstance(fill, Mapping):
        return _fill_value(fill), []
    return None, [_core.NamedFill(name, _fill_value(fill[name])) for name in names(fill.keys())]


def _fill_value(fill: Any) -> FillValue:
    if fill is None or isinstance(fill, str):
        return fill
    if isinstance(fill, numbers.Integral):
        return whole_number(fill, "fill", -(2**63), 2**63 - 1)
    if isinstance(fill, numbers.Real):
        return float(fill)
    raise Error(f"fill is a number, a string, or a dict of those by feature, not {fill!r}.")


def path_text(path: Any) -> str:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"Expected the path of a file or directory, not {type(path).__name__}.")
    text = os.fsdecode(path)
    if "\0" in text:
        raise Error(f"The path {text!r} holds a null character.")
    return text


def dtype_name(dtype: Any) -> str:
    """From a name, or anything else that NumPy takes for a dtype."""
    try:
        if type(dtype).__module__ == "torch":
            dtype = str(dtype).removeprefix("torch.")
        elif not isinstance(dtype, str):
            dtype = "string" if dtype is str else np.dtype(dtype).name
        return "date" if dtype.startswith("datetime64") else str(dtype)
    except TypeError:
        raise Error(f"A dtype is like 'float32' or 'string', not {dtype!r}.") from None


def shape_of(shape: int | Sequence[int]) -> list[int]:
    extents = shape if isinstance(shape, Sequence) else [shape]
    return [whole_number(extent, "A dimension") for extent in extents]

"""The `where` of `nodes`, in the engine's terms."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from shoal._arguments import names
from shoal._dates import as_dates
from shoal._errors import Error
from shoal._schema import NodeType, Schema

Where = Mapping[str, Any]


def conditions_of(where: Where, nodes: NodeType, schema: Schema) -> list[tuple[str, list[Any]]]:
    """Each feature, with the values that it may have."""
    if not isinstance(where, Mapping):
        raise Error(f"where is a dict such as {{'split': 'train'}}, not {type(where).__name__}.")
    return [(name, _values(name, where[name], nodes, schema)) for name in names(where.keys())]


def _values(name: str, given: Any, nodes: NodeType, schema: Schema) -> list[Any]:
    what = f"where[{name!r}]"
    is_list = isinstance(given, Collection) and not isinstance(given, str | bytes)
    listed = list(given) if is_list and getattr(given, "ndim", None) != 0 else [given]
    if dates := as_dates(listed, what):
        if nodes.dtypes.get(name, "date") != "date":
            raise Error(f"Feature {name!r} is {nodes.dtypes[name]}, not dates.", "type_mismatch")
        digits = schema.native.feature_time_digits()
        below, above = (dates.in_unit(digits, way, what)[0] for way in ("down", "up"))
        return list(np.asarray(below)[np.equal(below, above)].tolist())  # No node has the others.
    values = [value.item() if hasattr(value, "item") else value for value in listed]
    for value in values:
        is_whole = isinstance(value, int) and -(2**63) <= value < 2**63
        if not (is_whole or isinstance(value, float | str)):
            raise Error(f"{what} is a number, a string, a date or a list of them, not {value!r}.")
    return [int(value) if isinstance(value, bool) else value for value in values]

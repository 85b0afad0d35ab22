"""Arrays of nodes and edges, prepared for one write."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np

from shoal import _core
from shoal._arguments import TypeName, names, type_text
from shoal._arrays import (
    Array,
    ArrayLike,
    Rows,
    as_ids,
    as_rows,
    cast,
    id_kind_of,
    ids_of_kind,
    to_native,
)
from shoal._dates import as_dates
from shoal._errors import Error
from shoal._schema import EdgeType, Schema

Features = Mapping[str, ArrayLike]

# As native/writes.cpp describes them.
_Features = list[tuple[str, _core.Values, bool, bool, bool]]
_Ids = tuple[str, str, _core.Values]
_NodeRows = tuple[_Ids, _Features]
_EdgeRows = tuple[_Ids, str, _Ids, Array | None, Array | None, bool, _Features]


class WriteRows:
    def __init__(self, schema: Schema, *, notices_times: bool = False) -> None:
        """With `notices_times`, temporal samples heed the features that look like times."""
        self._schema, self.notices_times = schema, notices_times
        self._id_kinds = {nodes.name: nodes.id_kind for nodes in schema.nodes}
        self.nodes: list[_NodeRows] = []
        self.edges: list[_EdgeRows] = []
        self.time_digits: int | None = None
        self.edges_are_dates = False

    def add_nodes(self, ids: ArrayLike, features: Features, type: TypeName) -> None:
        type = self._schema.type_with(_names(features), type)
        name = self._schema.native.node_type_to_write(type_text(type))
        dtypes = next((nodes.dtypes for nodes in self._schema.nodes if nodes.name == name), {})
        keys = self._ids(name, as_ids(ids, "ids"), "ids")
        self.nodes.append((keys, self._features(features, dtypes, "down")))

    def add_edges(
        self,
        src: ArrayLike,
        dst: ArrayLike,
        *,
        weight: ArrayLike | None,
        time: ArrayLike | None,
        features: Features,
        type: TypeName,
    ) -> None:
        name = self._schema.native.edge_type_to_write(type_text(type))
        dtypes = next((edges.dtypes for edges in self._schema.edges if edges.name == name), {})
        sources, destinations = as_ids(src, "src"), as_ids(dst, "dst")
        if name[0] == name[2]:
            self._id_kinds.setdefault(name[0], id_kind_of(sources, destinations))
        dates = as_dates(time, "time")
        if dates:
            self.time_digits, self.edges_are_dates = self._schema.native.edge_time_digits(), True
            time, _ = dates.to_store(self.time_digits, "up", "time")
        self.edges.append(
            (
                self._ids(name[0], sources, "src"),
                name[1],
                self._ids(name[2], destinations, "dst"),
                None if weight is None else _weights(weight, len(sources)),
                None
                if time is None
                else cast(_column(time, "time", len(sources)), "int64", "time"),
                dates is not None,
                self._features(features, dtypes, "up"),
            )
        )

    def edge_features(self, features: Features, edges: EdgeType) -> _Features:
        """For edges that exist."""
        return self._features(features, edges.dtypes, "up")

    def declare(
        self,
        name: str,
        dtype: str,
        shape: list[int],
        type: TypeName,
        ids: str | None,
        is_int8: bool,
    ) -> None:
        if dtype in ("string", "date") and shape:
            raise Error(f"A {dtype} feature is one {dtype}, and has no shape.")
        is_date = dtype == "date"
        no_rows = _core.Values("int64" if is_date else dtype, [0, *shape], np.empty(0, np.uint8))
        feature = names([name])[0], no_rows, is_date, False, is_int8
        if ids is not None:
            if ids not in ("int64", "uint64", "string"):
                raise Error(f"ids is 'int64', 'uint64' or 'string', not {ids!r}.")
            self._id_kinds[self._schema.native.node_type_to_write(type_text(type))] = ids
        if ":" in type_text(type):
            self.add_edges([], [], weight=None, time=None, features={}, type=type)
            self.edges[-1] = (*self.edges[-1][:6], [feature])
        else:
            self.add_nodes([], {}, type)
            self.nodes[-1] = (self.nodes[-1][0], [feature])

    def _features(
        self, features: Features, dtypes: dict[str, str], rounding: Literal["up", "down"]
    ) -> _Features:
        prepared = []
        for name in _names(features):
            what, dtype = f"Feature {name!r}", dtypes.get(name, "string")
            if dates := as_dates(features[name], what):
                counts, is_rounded = dates.to_store(self._feature_digits(), rounding, what)
                prepared.append((name, to_native(counts), True, is_rounded, False))
                continue
            rows = as_rows(features[name], what)
            if dtype == "date":
                self._feature_digits()
            if dtype != "string":
                rows = cast(rows, "int64" if dtype == "date" else dtype, what)
            elif name in dtypes and len(rows) == 0:
                rows = []
            prepared.append((name, to_native(rows), False, False, False))
        return prepared

    def _feature_digits(self) -> int:
        """Also fixes the graph's unit, if these are its first dates."""
        if self.time_digits is None:
            self.time_digits = self._schema.native.feature_time_digits()
        return self.time_digits

    def _ids(self, type: str, ids: Rows, what: str) -> _Ids:
        kind = self._id_kinds.setdefault(type, id_kind_of(ids))
        checked = ids_of_kind(ids, kind, what)
        return (
            type,
            kind,
            to_native(checked if isinstance(checked, list) else checked.view("int64")),
        )


def _column(values: ArrayLike, what: str, edges: int) -> Rows:
    rows = as_rows(values, what)
    if np.shape(rows) != (edges,):
        raise Error(f"{what} has shape {np.shape(rows)}, but there are {edges} edges.")
    return rows


def _weights(weight: ArrayLike, edges: int) -> Array:
    given = _column(weight, "weight", edges)
    weights = cast(given, "float32", "weight")
    if np.count_nonzero(weights) != np.count_nonzero(given):
        raise Error("Some weights are too small for float32. Rescale them.", "bad_number")
    return weights


def _names(features: Features) -> list[str]:
    if not hasattr(features, "keys"):
        raise Error(f"Features are a dict such as {{'x': array}}, not {type(features).__name__}.")
    return names(features.keys())

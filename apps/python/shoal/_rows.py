"""Arrays of nodes and edges, prepared for one write."""

from __future__ import annotations

from collections.abc import Mapping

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
from shoal._errors import Error
from shoal._schema import Schema

Features = Mapping[str, ArrayLike]


class WriteRows:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._id_kinds = {nodes.name: nodes.id_kind for nodes in schema.nodes}
        self.nodes: list[_core._NodeRows] = []
        self.edges: list[_core._EdgeRows] = []

    def add_nodes(self, ids: ArrayLike, features: Features, type: TypeName) -> None:
        type = self._schema.type_with(_names(features), type)
        name = self._schema.native.node_type_to_write(type_text(type))
        dtypes = next((nodes.dtypes for nodes in self._schema.nodes if nodes.name == name), {})
        self.nodes.append((self._ids(name, as_ids(ids, "ids"), "ids"), _features(features, dtypes)))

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
        self.edges.append(
            (
                self._ids(name[0], sources, "src"),
                name[1],
                self._ids(name[2], destinations, "dst"),
                None if weight is None else _weights(weight, len(sources)),
                None
                if time is None
                else cast(_column(time, "time", len(sources)), "int64", "time"),
                _features(features, dtypes),
            )
        )

    def declare(
        self, name: str, dtype: str, shape: list[int], type: TypeName, ids: str | None
    ) -> None:
        if dtype == "string" and shape:
            raise Error("A string feature is one string of any length, and has no shape.")
        feature = names([name])[0], _core.Values(dtype, [0, *shape], np.empty(0, np.uint8))
        if ids is not None:
            if ids not in ("int64", "uint64", "string"):
                raise Error(f"ids is 'int64', 'uint64' or 'string', not {ids!r}.")
            self._id_kinds[self._schema.native.node_type_to_write(type_text(type))] = ids
        if ":" in type_text(type):
            self.add_edges([], [], weight=None, time=None, features={}, type=type)
            self.edges[-1] = (*self.edges[-1][:5], [feature])
        else:
            self.add_nodes([], {}, type)
            self.nodes[-1] = (self.nodes[-1][0], [feature])

    def _ids(self, type: str, ids: Rows, what: str) -> _core._Ids:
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


def _features(features: Features, dtypes: dict[str, str]) -> list[tuple[str, _core.Values]]:
    prepared = []
    for name in _names(features):
        what = f"Feature {name!r}"
        rows = as_rows(features[name], what)
        if dtypes.get(name, "string") != "string":
            rows = cast(rows, dtypes[name], what)
        elif name in dtypes and len(rows) == 0:
            rows = []
        prepared.append((name, to_native(rows)))
    return prepared

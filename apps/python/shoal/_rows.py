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


def _features(features: Features, dtypes: dict[str, str]) -> list[tuple[str, _core.Values]]:
    if not hasattr(features, "keys"):
        raise Error(f"Features are a dict such as {{'x': array}}, not {type(features).__name__}.")
    prepared = []
    for name in names(features.keys()):
        what = f"Feature {name!r}"
        rows = as_rows(features[name], what)
        if dtypes.get(name, "string") != "string":
            rows = cast(rows, dtypes[name], what)
        elif name in dtypes and len(rows) == 0:
            rows = []
        prepared.append((name, to_native(rows)))
    return prepared

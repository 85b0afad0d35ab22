"""The tables of a relational load, before any of their rows is read."""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from shoal._foreign import library
from shoal._sources import Batches, Source, Wanted, arrow_batches

Pairs = list[tuple[str, str]]


def arrow() -> Any:
    return library("pyarrow", "A table")


@dataclass
class ArrowRows:
    """Each call of `read` starts at the first row, and gives record batches."""

    label: str
    schema: Any
    read: Callable[[], Iterable[Any]]

    def kinds(self) -> Pairs:
        """Those that the columns' types imply, but that a load could not see in their values."""
        return [
            (column.name, "categorical" if _has_categories(column.type) else "list")
            for column in self.schema
            if _has_categories(column.type) or _is_list_of_items(column.type)
        ]

    def batches(self, warnings: list[str]) -> Batches:
        for column in self.schema:
            message = (
                f"Column {column.name!r} of {self.label!r} was left out, as it holds "
                f"{str(column.type)!r}. Convert it to load it."
            )
            if not _can_load(column.type) and message not in warnings:
                warnings.append(message)
        no_rows = arrow().RecordBatch.from_arrays(
            [arrow().nulls(0, column.type) for column in self.schema], schema=self.schema
        )
        pieces = map(_loadable, chain([no_rows], self.read()))
        return arrow_batches(self.label, pieces, Wanted(True, None))


@dataclass
class TableSource:
    """`rows` may also be text: a path, or that of a sheet's copy with the sheet's name."""

    name: str
    rows: ArrowRows | Source
    key: list[str] | None = None
    links: Pairs = field(default_factory=list)
    time: str | None = None
    kinds: Pairs = field(default_factory=list)
    is_from_database: bool = False
    doubts: list[str] = field(default_factory=list)


def _has_categories(type: Any) -> bool:
    types = arrow().types
    return bool(types.is_dictionary(type) and not types.is_temporal(type.value_type))


def _is_list(type: Any) -> bool:
    types = arrow().types
    return bool(types.is_list(type) or types.is_large_list(type) or types.is_fixed_size_list(type))


def _is_list_of_items(type: Any) -> bool:
    """As against an embedding, which is of floats or has a fixed size."""
    types = arrow().types
    if not _is_list(type) or types.is_nested(items := type.value_type):
        return False
    return not (
        types.is_floating(items) or (types.is_fixed_size_list(type) and types.is_integer(items))
    )


def _is_uuid(type: Any) -> bool:
    return getattr(type, "extension_name", "") == "arrow.uuid" or type == arrow().binary(16)


def _can_load(type: Any) -> bool:
    if _is_list(type) or arrow().types.is_dictionary(type):
        return _can_load(type.value_type)
    name = str(type)
    return _is_uuid(type) or not (
        arrow().types.is_nested(type) or re.search("binary|pandas[.]", name)
    )


def _loadable(batch: Any) -> Any:
    places = [place for place, column in enumerate(batch.schema) if _can_load(column.type)]
    return arrow().RecordBatch.from_arrays(
        [_converted(batch.column(place)) for place in places],
        [batch.schema.field(place).name for place in places],
        metadata=batch.schema.metadata,
    )


def _converted(column: Any) -> Any:
    pa, type = arrow(), column.type

    def as_text(write: Callable[[Any], str]) -> Any:
        cells: Iterator[Any] = iter(column.to_pylist())
        return pa.array([None if cell is None else write(cell) for cell in cells], pa.string())

    if _is_list_of_items(type):
        return as_text(lambda items: json.dumps(items, default=str, ensure_ascii=False))
    if _is_uuid(type):
        return as_text(lambda id: str(uuid.UUID(bytes=id) if isinstance(id, bytes) else id))
    if pa.types.is_time(type) or pa.types.is_interval(type):
        return as_text(str)
    if pa.types.is_duration(type):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[type.unit]
        counts = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return library("pyarrow.compute", "A table").divide(counts, per_second)
    return column

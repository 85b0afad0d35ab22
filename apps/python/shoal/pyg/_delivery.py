"""Takes the results of inference to the caller, to files or into the graph."""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np

from shoal import _core
from shoal._arguments import Path
from shoal._arrays import Array
from shoal._errors import Error
from shoal._job import Job, result_target
from shoal._reader import GraphReader
from shoal.pyg._graph_rows import StoredRows

_TYPE = "{type}"


@dataclass
class Delivery:
    out: Path | None
    into: str | None
    format: str | None
    row_ids: Path | None

    def __post_init__(self) -> None:
        result_target(self.out, self.into, self.format, self.row_ids)
        if self.into is not None and self.row_ids is not None:
            raise Error("row_ids lists the rows of an array or a file. With into, leave it out.")

    @property
    def is_by_id(self) -> bool:
        """Whether row i of a result belongs to node i."""
        return self.into is None and self.row_ids is None

    def check(self, node_types: list[str]) -> None:
        for name, path in (("out", self.out), ("row_ids", self.row_ids)):
            if len(node_types) > 1 and path is not None and _TYPE not in os.fsdecode(path):
                raise Error(
                    f"The model gives a matrix for each of the node types {', '.join(node_types)}, "
                    f"but {name} names one file. Put {_TYPE} in its name."
                )

    def deliver(
        self,
        jobs: dict[str, Job],
        is_one: bool,
        rows: StoredRows,
        snapshot: GraphReader,
        graph: GraphReader,
    ) -> Array | dict[str, Array] | int:
        """With `is_one`, an array stands alone and not in a dict."""
        if self.into is not None:
            # In one write, so that no reader pairs one type's new rows with another's old ones.
            parts = [(job._native, type, rows.keys[type]) for type, job in jobs.items()]
            return _core.Job.store_together(graph._native, self.into, parts)
        found = {
            type: job._deliver(
                self._target(type), type, None if self.is_by_id else rows.keys[type], snapshot
            )
            for type, job in jobs.items()
        }
        first = next(iter(found.values()))
        if is_one or isinstance(first, int):
            return first
        return {type: np.asarray(matrix) for type, matrix in found.items()}

    def _target(self, type: str) -> _core.ResultTarget:
        out, row_ids = (p and os.fsdecode(p).replace(_TYPE, type) for p in (self.out, self.row_ids))
        return result_target(out, self.into, self.format, row_ids)

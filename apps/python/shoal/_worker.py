"""Named jobs, from a worker's side."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shoal import _core
from shoal._arguments import Path, path_text, seconds, whole_number
from shoal._arrays import Array, ArrayLike, as_ids, as_rows, cast
from shoal._errors import Error
from shoal._graph import Snapshot


class Task:
    """A part of a job's loop, which a `Worker` yields. Its writes count once it has finished."""

    def __init__(self, worker: Worker, number: int, values: range, devices: list[str]) -> None:
        self.number = number
        """The task's number within its job."""
        self.range = values
        """The values of the loop that this task must compute."""
        self.devices = devices
        """The names of the devices that are reserved for it."""
        self._worker = worker

    def write(self, values: ArrayLike, *, rows: ArrayLike = None, column: int = 0) -> None:
        """Writes a block of values into the job's result.

        Args:
            values: An array with a row, or one number, for each of `rows`.
            rows: The rows of the result to write. By default they are the task's `range`.
            column: The first column to write.
        """
        listed = _indices(self.range if rows is None else rows, "rows")
        block = self._values(values)
        if block.ndim > 2 or len(block) != len(listed):
            raise Error(f"There are {len(listed)} rows, but values has the shape {block.shape}.")
        width = block.shape[1] if block.ndim == 2 else 1
        self._native().write_rows(listed, whole_number(column, "column"), width, _bytes(block))

    def write_cells(self, rows: ArrayLike, columns: ArrayLike, values: ArrayLike) -> None:
        """Writes each `values[i]` at `rows[i]` and `columns[i]`, which suits a sparse result."""
        cells = _indices(rows, "rows"), _indices(columns, "columns"), _bytes(self._values(values))
        self._native().write_cells(*cells)

    def fail(self, cause: object) -> None:
        """Gives the task up and drops what it wrote, so that it runs again if it has tries left.

        `cause` is an exception or a message, which the job's owner sees if the job fails.
        """
        self._native()
        self._worker._give_up(_describe(cause))

    def _values(self, values: ArrayLike) -> Array:
        return cast(as_rows(values, "values"), self._worker.dtype, "values")

    def _native(self) -> _core.Worker:
        if self._worker._task is not self:
            raise Error(f"Task {self.number} has ended, and takes no more values.")
        return self._worker._native


class Worker:
    """A process's connection to a job, from `shoal.attach`. Iterate over it to get tasks.

    Asking for the next task finishes the one before. If you leave the loop by `break` or by an
    exception, the current task's values are dropped and it runs again.
    """

    def __init__(self, native: _core.Worker) -> None:
        spec = native.spec()
        self.shape = spec.rows, spec.columns
        """The rows and columns of the job's result."""
        self.dtype = spec.dtype
        """The name of the result's type: "float32" or "float64"."""
        self.graph = Snapshot(native.graph())
        """A snapshot of the graph as it was when the job started."""
        self._native = native
        self._task: Task | None = None
        self._is_entered = False

    def __enter__(self) -> Worker:
        self._is_entered = True
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self._give_up(_describe(error) if isinstance(error, Exception) else "")
        except Error:
            if error is None:
                raise
        finally:
            self.close()

    def __iter__(self) -> Iterator[Task]:
        self._give_up("The loop over its tasks ended early.")
        while taken := self._native.next():
            number, first, count, step, devices = taken
            self._task = Task(self, number, range(first, first + count * step, step), devices)
            try:
                yield self._task
            except GeneratorExit:
                # In a with block, __exit__ knows the cause.
                if not self._is_entered:
                    self._give_up("The loop over its tasks ended early.")
                raise
            self._task = None
            self._native.finish()

    def rows(self, rows: ArrayLike) -> Array:
        """Returns some rows of the job's result. The job's owner must have waited for it first."""
        found: Array = self._native.rows(_indices(rows, "rows"))
        return found

    def close(self) -> None:
        """Leaves the job. A task that is not finished runs again on another worker."""
        try:
            self._give_up("")
        finally:
            self._native.close()

    def _sums(self, rows: Array, ends: Array, weights: Array | None) -> Array:
        """Row i is the sum of weights[t] * result[rows[t]], for t from ends[i - 1] to ends[i]."""
        given = (
            np.empty(0, np.uint8)
            if weights is None
            else _bytes(cast(weights, self.dtype, "weights"))
        )
        sums: Array = self._native.sums(_indices(rows, "rows"), cast(ends, "uint32", "ends"), given)
        return sums

    def _give_up(self, cause: str) -> None:
        if self._task is not None:
            self._task = None
            self._native.give_up(cause)


def attach(target: Path, name: str, *, timeout: float = 30.0, tls: Path | None = None) -> Worker:
    """Joins a job as a worker, and returns a `Worker` that yields its tasks.

    Args:
        target: The job's `address`. That is a cluster's address, or the directory of the graph that
            the job's owner has open.
        name: The name that the owner gave to `Graph.job`.
        timeout: How many seconds to wait for the job to start.
        tls: The directory of the client's certificates, as in `shoal.open`.
    """
    tls_text = path_text(tls or "")
    return Worker(_core.Worker(path_text(target), str(name), seconds(timeout), tls_text))


def _describe(cause: object) -> str:
    text = f"{type(cause).__name__}: {cause}" if isinstance(cause, Exception) else str(cause)
    return text.encode(errors="replace").decode() or "It gave no cause."


def _indices(indices: ArrayLike, what: str) -> Array:
    return cast(as_ids(indices, what), "uint64", what)


def _bytes(values: Array) -> Array:
    return values.reshape(-1).view(np.uint8)

"""Named jobs, from their owner's side, and leases."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shoal import _core
from shoal._arguments import UINT64_MAX, Path, names, path_text, whole_number
from shoal._arrays import Array, ArrayLike
from shoal._closing import Closing
from shoal._errors import Error
from shoal._reader import GraphReader

Resources: TypeAlias = Mapping[str, float | str] | str | None
TaskSize: TypeAlias = int | tuple[int | None, int | None] | None


class Progress(NamedTuple):
    """How far a job has come, from `Job.progress`."""

    state: str
    """One of "running", "merging" and "done"."""
    done: int
    """How many of the loop's values are finished."""
    total: int
    """How many values the loop has."""
    running: int
    """How many tasks workers hold now."""
    retries: int
    """How many times a task has had to run again."""


class Job(Closing):
    """A parallel loop that computes one matrix. `Graph.job` starts one.

    The methods that read the result wait until it is ready. Once the job has failed, they raise its
    error. Close the job, or use it in a `with` block, to free the result.
    """

    def __init__(self, graph: GraphReader, name: str, spec: _core.JobSpec) -> None:
        self.name = name
        """The name that workers pass to `shoal.attach`."""
        self._graph = graph
        self._native = _core.Job(graph._native, name, spec)

    @property
    def address(self) -> str:
        """The address that workers pass to `shoal.attach`."""
        return self._native.address()

    def progress(self) -> Progress:
        """Returns how far the job has come, without waiting for it."""
        return Progress(*self._native.progress())

    def wait(self) -> None:
        """Waits until the result is ready. It can time out only while no worker holds a task."""
        self._native.wait(self._graph._native)

    def result(self) -> Array:
        """Waits for the result, and returns it as an array."""
        return np.asarray(self._deliver(result_target()))

    def save(self, path: Path, *, format: str | None = None) -> None:
        """Waits for the result, and writes it to a file in the `format`, or by its extension."""
        self._deliver(result_target(out=path, format=format))

    def store(self, feature: str, *, ids: ArrayLike = None, type: str | None = None) -> int:
        """Waits for the result, stores it as a feature of nodes, and returns the new version.

        Row i goes to the node `ids[i]`, or to node i if there are no `ids`.
        """
        keys = None
        if ids is not None:
            nodes = self._graph._schema().node_type(type)
            keys = self._graph._keys(ids, nodes, "ids")
            if not len(keys):
                raise Error("ids is empty.")
        return int(self._deliver(result_target(into=feature), type or "", keys))

    def cancel(self) -> None:
        """Stops a job that is not done. Its workers then get the error "job_cancelled"."""
        self._native.cancel()

    def close(self) -> None:
        """Ends the job, and frees its result."""
        self._native.close()

    def _deliver(
        self,
        target: _core.ResultTarget,
        type: str = "",
        keys: Array | None = None,
        graph: GraphReader | None = None,
    ) -> Array | int:
        keys = np.empty(0, np.uint64) if keys is None else keys
        return outcome(self._native.deliver((graph or self._graph)._native, target, type, keys))


class Lease:
    """A reservation of some of a server's resources, from `Graph.lease`.

    It renews itself until you release it, or until its `with` block ends.
    """

    def __init__(self, native: _core.Lease) -> None:
        self._native = native
        self.devices = native.devices()
        """The names of the devices that are reserved."""

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    @property
    def held(self) -> bool:
        """Whether it still holds. Once this is False, someone else may have the resources."""
        return self._native.is_held()

    def release(self) -> None:
        """Gives the resources back to the server."""
        self._native.release()


def result_target(
    out: Path | None = None,
    into: str | None = None,
    format: str | None = None,
    row_ids: Path | None = None,
) -> _core.ResultTarget:
    if "" in (out, into, row_ids):
        raise Error("The name of a file or a feature cannot be empty.")
    if out is not None and into is not None:
        raise Error("A result goes to a file (out) or to a feature (into), not to both.")
    return _core.ResultTarget(
        path_text(out or ""), str(format or ""), names([into or ""])[0], path_text(row_ids or "")
    )


def outcome(result: tuple[int, Array | None, list[str]]) -> Array | int:
    """The matrix if it stayed in memory, and else the version."""
    version, values, problems = result
    for problem in problems:
        warnings.warn(f"{problem} Its tasks ran elsewhere.", RuntimeWarning, stacklevel=3)
    return version if values is None else values


def resources_text(resources: Resources) -> str:
    if isinstance(resources, Mapping):
        return ",".join(f"{name}={amount}" for name, amount in resources.items())
    return str(resources or "")


def set_loop(spec: _core.JobSpec, loop: int | range) -> None:
    values = loop if isinstance(loop, range) else range(whole_number(loop, "loop"))
    ends = (values[0], values[-1], values.step) if values else (0, -1, 1)
    spec.first, spec.last, spec.step = (whole_number(n, "loop", -(2**63), 2**63 - 1) for n in ends)


def set_shape(spec: _core.JobSpec, shape: Any) -> None:
    if not isinstance(shape, tuple | list) or len(shape) != 2:
        raise Error(f"shape is the result's rows and columns, such as (1000, 64), not {shape!r}.")
    spec.rows, spec.columns = (whole_number(side, "shape") for side in shape)


def partitioning(kind: str, workers: int, size: TaskSize) -> _core.Partitioning:
    if size is not None and kind != ("factoring" if isinstance(size, tuple) else "fixed"):
        raise Error("task_size is a number for 'fixed', or (least, greatest) for 'factoring'.")
    least, greatest = size if isinstance(size, tuple) else (None, None)
    sizes = ((None if isinstance(size, tuple) else size, 1), (least, 1), (greatest, UINT64_MAX))
    fixed, low, high = (usual if n is None else whole_number(n, "task_size") for n, usual in sizes)
    return _core.Partitioning(str(kind), whole_number(workers, "workers"), fixed, low, high)

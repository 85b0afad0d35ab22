"""Named jobs, from their owner's side, and leases."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from shoal import _core
from shoal._arguments import UINT64_MAX, Path, names, path_text, whole_number
from shoal._arrays import Array, ArrayLike
from shoal._closing import Closing
from shoal._errors import Error
from shoal._schema import NodeType, Schema


class GraphReader(Protocol):
    """What a job needs of the graph that started it."""

    _native: _core.Graph
    _tls: Path | None

    def _schema(self) -> Schema: ...
    def _keys(self, ids: ArrayLike, nodes: NodeType, what: str) -> Array: ...


Resources: TypeAlias = Mapping[str, float | str] | str | None
TaskSize: TypeAlias = int | tuple[int | None, int | None] | None


class Progress(NamedTuple):
    state: str
    """One of running, merging and done."""
    done: int
    total: int
    """These two count iterations."""
    running: int
    """Tasks that workers hold now."""
    retries: int


class Job(Closing):
    """A parallel loop that workers attach to, from `Graph.job`. Closing it frees its result.

    Every call raises the job's error once it has failed. The calls that read the result wait.
    """

    def __init__(self, graph: GraphReader, name: str, spec: _core.JobSpec) -> None:
        self.name = name
        self._graph = graph
        self._native = _core.Job(graph._native, name, spec)

    @property
    def address(self) -> str:
        """What to pass to `shoal.attach`."""
        return self._native.address()

    def progress(self) -> Progress:
        return Progress(*self._native.progress())

    def wait(self) -> None:
        """Until the result is merged. It times out only while no worker holds a task."""
        self._native.wait(self._graph._native)

    def result(self) -> Array:
        return np.asarray(self._deliver(result_target()))

    def save(self, path: Path, *, format: str | None = None) -> None:
        """Writes the result in the format that is named, or else that of the file's extension."""
        self._deliver(result_target(out=path, format=format))

    def store(self, feature: str, *, ids: ArrayLike = None, type: str | None = None) -> int:
        """Sets a feature in one write, and returns the version. Row i is for `ids[i]`, or i."""
        keys = None
        if ids is not None:
            nodes = self._graph._schema().node_type(type)
            keys = self._graph._keys(ids, nodes, "ids")
            if not len(keys):
                raise Error("ids is empty.")
        return int(self._deliver(result_target(into=feature), type or "", keys))

    def cancel(self) -> None:
        """Stops a job that is not done. Its workers' next calls raise `job_cancelled`."""
        self._native.cancel()

    def close(self) -> None:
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
    """Some of a server's resources, from `Graph.lease`. It is renewed until it is released."""

    def __init__(self, native: _core.Lease) -> None:
        self._native = native
        self.devices = native.devices()

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    @property
    def held(self) -> bool:
        """False once the server may have given the resources to another."""
        return self._native.is_held()

    def release(self) -> None:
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

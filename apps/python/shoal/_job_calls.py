"""The calls that start work on a whole graph, or reserve resources for it."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, Literal

from shoal import _arguments as arguments
from shoal import _core, _job
from shoal._arguments import Path, TypeName, whole_number
from shoal._arrays import Array
from shoal._errors import Error
from shoal._reader import GraphReader


class JobCalls(GraphReader):
    def __init__(self, native: _core.Graph, tls: Path | None = None) -> None:
        super().__init__(native, tls)
        self._claims: weakref.WeakSet[_job.Job | _job.Lease] = weakref.WeakSet()

    def propagate(
        self,
        feature: str,
        hops: int = 1,
        *,
        norm: Literal["gcn", "mean", "sum"] = "gcn",
        weighted: bool = False,
        self_loops: Literal["add", "remaining", "none"] | None = None,
        restart: float = 0.0,
        clamp: tuple[float, float] | None = None,
        fill: float | None = None,
        type: TypeName | Sequence[TypeName] = None,
        metapath: Sequence[TypeName] | None = None,
        out: Path | None = None,
        into: str | None = None,
        format: str | None = None,
        row_ids: Path | None = None,
        device: Literal["auto", "cpu", "opencl", "fpga"] = "auto",
        memory: str | None = None,
    ) -> Array | int:
        """Spreads a feature along incoming edges for every node, as SGC, SIGN and APPNP do.

        It returns an array whose row i belongs to node i. With `out` it returns the version that it
        read instead, and with `into` the version that it made.

        Args:
            feature: The name of the feature to spread.
            hops: How many times each node takes a sum over its neighbours.
            norm: "sum" adds the neighbours' rows, "mean" averages them, and "gcn" divides each by
                the square roots of the degrees at both ends of its edge.
            weighted: Whether an edge counts by its weight. Otherwise each counts 1.
            self_loops: "add" gives every node one more self-loop, "remaining" gives one to the
                nodes that have none, and "none" adds none. The default is "add" for "gcn", and
                otherwise "none".
            restart: The share of the original feature to mix back in after each hop, which is
                APPNP's alpha.
            clamp: The least and the greatest value to keep after each hop.
            fill: The value for nodes that lack the feature. Without it, they are an error.
            type: The edge type to follow, or a list of types to follow as if they were one.
            metapath: Edge types to follow one after another, `hops` times over.
            out: A file to write the result to.
            into: A feature to store the result as.
            format: The format of `out`, if its extension does not say.
            row_ids: A file to list the nodes' ids in. The result then has a row for each line of
                it. Ids that are strings, negative or mostly unused need this or `into`.
            device: Where to compute.
            memory: What each server may use for the matrices between hops, such as "2Gi".
        """
        options = _core.PropagateOptions(
            feature=arguments.names([feature])[0],
            hops=whole_number(hops, "hops"),
            norm=str(norm),
            types=_edge_types(type, "type"),
            metapath=_edge_types(metapath, "metapath"),
            weighted=arguments.switch(weighted, "weighted"),
            self_loops="" if self_loops is None else str(self_loops),
            restart=arguments.real_number(restart, "restart"),
            clamp=None if clamp is None else arguments.number_pair(clamp, "clamp"),
            fill=None if fill is None else arguments.real_number(fill, "fill"),
            device=str(device),
            memory="" if memory is None else str(memory),
        )
        target = _job.result_target(out, into, format, row_ids)
        return _job.outcome(self._native.propagate(options, target))

    def job(
        self,
        name: str,
        loop: int | range,
        *,
        shape: tuple[int, int],
        dtype: Any = "float32",
        partitioner: Literal["naive", "fixed", "static", "factoring"] = "factoring",
        workers: int = 4,
        task_size: _job.TaskSize = None,
        accumulate: bool = False,
        on_conflict: Literal["error", "first", "last", "min", "max"] = "error",
        memory: str = "256Mi",
        resources: _job.Resources = None,
        bitstream: str | None = None,
        expiry: float = 5.0,
        tries: int = 3,
    ) -> _job.Job:
        """Starts a parallel loop of your own that computes one matrix, and returns it as a `Job`.

        The loop is cut into tasks. Worker processes call `shoal.attach` to take tasks and write
        their parts of the matrix. They all read the graph as it is now.

        Args:
            name: The name that workers attach by.
            loop: The loop's values, as a count or a range.
            shape: The rows and columns of the result.
            dtype: The result's type: float32 or float64.
            partitioner: How to cut the loop. "naive" gives a task one value, "fixed" gives it
                `task_size` values, "static" makes one task for each worker, and "factoring" makes
                tasks that shrink towards the end.
            workers: How many workers to size the tasks for. It starts none.
            task_size: A number for "fixed", or the least and the greatest size for "factoring".
            accumulate: Whether values that are written to the same cell are added up.
            on_conflict: Otherwise, which of a cell's values to keep. "first" and "last" go by the
                tasks' numbers.
            memory: How much memory merging the tasks' values may use.
            resources: What each task reserves while it runs, such as `{"fpga": 1}`.
            bitstream: The FPGA program that the reserved devices should have.
            expiry: The seconds that a worker may be silent before its task runs again.
            tries: How many times a task may fail before the job does.
        """
        spec = _core.JobSpec()
        _job.set_loop(spec, loop)
        _job.set_shape(spec, shape)
        spec.dtype = arguments.dtype_name(dtype)
        spec.partitioning = _job.partitioning(partitioner, workers, task_size)
        spec.accumulate, spec.on_conflict = bool(accumulate), str(on_conflict)
        spec.set_memory(str(memory))
        spec.set_need(_job.resources_text(resources))
        spec.bitstream = str(bitstream or "")
        spec.expiry_seconds = arguments.seconds(expiry, "expiry")
        spec.tries = whole_number(tries, "tries", low=1, high=2**31)
        job = _job.Job(self, str(name), spec)
        self._claims.add(job)
        return job

    def lease(
        self,
        resources: _job.Resources,
        *,
        job: str | None = None,
        bitstream: str | None = None,
        expiry: float = 5.0,
    ) -> _job.Lease:
        """Waits until some of a server's resources are free, and reserves them as a `Lease`.

        On a cluster, it asks the first server that the graph's address names.

        Args:
            resources: What to reserve, such as `{"fpga": 1}`.
            job: The name of the job that the resources are for.
            bitstream: The FPGA program that the reserved devices should have.
            expiry: The seconds after which the server takes them back if this process falls silent.
        """
        need, lifetime = _job.resources_text(resources), arguments.seconds(expiry, "expiry")
        native = _core.Lease(self._native, need, str(job or ""), str(bitstream or ""), lifetime)
        lease = _job.Lease(native)
        self._claims.add(lease)
        return lease


def _edge_types(types: TypeName | Sequence[TypeName], what: str) -> list[str]:
    texts = arguments.type_texts(types)
    if types is not None and not texts:
        raise Error(f"{what} is empty. List at least one edge type.")
    return texts

"""Runs a plan as jobs, one for each step, that any number of processes work on."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache

import numpy as np
import torch
from torch import Tensor

from shoal import _core
from shoal._arrays import Array
from shoal._errors import Error
from shoal._job import Job
from shoal._job_calls import JobCalls
from shoal._pool import Connect
from shoal._reader import GraphReader
from shoal._worker import Task, Worker
from shoal.pyg._batches import View
from shoal.pyg._graph_rows import StoredRows
from shoal.pyg._plan import Plan
from shoal.pyg._step import StepRun
from shoal.pyg._values import Value


def marker_name(name: str) -> str:
    """A job with no tasks, whose count of rows is the number of the step that is under way.

    A step's job is closed once it has been read, so this tells a late worker where to start.
    """
    return f"{name}/step"


class StepJobs:
    def __init__(self, plan: Plan, graph: StoredRows, name: str, batch_size: int) -> None:
        self._plan, self._graph, self._name, self._batch_size = plan, graph, name, batch_size
        self._view = plan.trace.binding.view
        self._dtype = torch.float64 if plan.trace.model.dtype == torch.float64 else torch.float32

    def run(
        self,
        snapshot: JobCalls,
        stack: ExitStack,
        finish: Callable[[Job, int], None],
        *,
        by_id: bool,
        workers: int,
        memory: str,
    ) -> dict[str, Job]:
        """Starts each job, and has `finish` see it done. Returns those with each type's result.

        With `by_id`, their row i belongs to node i.
        """
        results, read = {}, {}
        heights = [self._height(step.node_type, step.group, by_id) for step in self._plan.steps]
        for number, step in enumerate(self._plan.steps):
            job = snapshot.job(
                self._job_name(number),
                self._view.spans[step.node_type] if step.node_type else heights[number],
                shape=(heights[number], self._width(number)),
                dtype=f"float{8 * self._dtype.itemsize}",
                workers=max(workers, 4),
                task_size=(self._batch_size, 16 * self._batch_size),
                memory=memory,
            )
            stack.enter_context(job)
            with snapshot.job(marker_name(self._name), 0, shape=(number, 1)):
                finish(job, number)
            if step.node_type:
                results[step.node_type] = job
            else:
                read[number] = job
            for earlier in [n for n in read if not self._plan.is_read_after(n, number)]:
                read.pop(earlier).close()
        return results

    def serve(self, connect: Connect) -> None:
        """Works on the steps that are left, for an owner elsewhere."""
        number = 0
        while number < len(self._plan.steps):
            marker = None
            try:
                with connect(marker_name(self._name)) as marker:
                    number = max(number, marker.shape[0])
                self.work(number, connect, None)
                number += 1
            except Error as error:
                if error.code != "unknown_job":
                    raise
                if marker is None:  # The run is over. Otherwise the step is, or is yet to start.
                    return

    def work(self, number: int, connect: Connect, snapshot: GraphReader | None) -> None:
        """Does a step's tasks. Only the owner has a `snapshot`: it hears of errors at once."""
        step = self._plan.steps[number]
        with connect(self._job_name(number)) as worker, ExitStack() as stack, torch.no_grad():
            if worker.shape[1] != self._width(number):
                raise Error(f"The run {self._name!r} has another model or other arguments.")
            graph = self._graph.through(snapshot or worker.graph)
            view = View(graph, self._view.is_typed, self._view.inputs)
            store = _JobStore(self._plan, lambda n: stack.enter_context(connect(self._job_name(n))))
            run = StepRun(self._plan.trace, step, view, store)
            for task in worker:
                try:
                    self._do(task, run, step.node_type, worker.shape[0])
                except Exception as error:
                    if snapshot:
                        raise
                    task.fail(error)

    def _do(self, task: Task, run: StepRun, node_type: str | None, height: int) -> None:
        for first in task.range[:: self._batch_size]:
            targets = range(first, min(first + self._batch_size, task.range.stop))
            rows = np.arange(targets.start, targets.stop)
            if node_type:
                rows -= self._view.spans[node_type].start
                keys = self._graph.keys[node_type]
                rows = rows if height == len(keys) else keys[rows]
            task.write(run.run(targets).to("cpu", self._dtype), rows=rows)

    def _height(self, node_type: str | None, group: str, by_id: bool) -> int:
        if node_type is None:
            return self._view.sizes[group]
        keys, kind = self._graph.keys[node_type], self._graph.schema.node_type(node_type).id_kind
        return _core.rows_for_ids(np.sort(keys), kind) if by_id else len(keys)

    def _width(self, number: int) -> int:
        return sum(value.columns for value in self._plan.steps[number].values)

    def _job_name(self, number: int) -> str:
        return f"{self._name}/{number + 1}"


class _JobStore:
    def __init__(self, plan: Plan, attach: Callable[[int], Worker]) -> None:
        self._places, self._attach = plan.places, cache(attach)

    def rows(self, value: Value, rows: Array) -> Tensor:
        number, columns = self._places[value]
        return torch.from_numpy(self._attach(number).rows(rows.view(np.uint64)))[:, columns]

    def sums(self, value: Value, rows: Array, ends: Array, weights: Tensor | None) -> Tensor:
        worker = self._attach(self._places[value][0])
        factors = None if weights is None else weights.to("cpu", getattr(torch, worker.dtype))
        return torch.from_numpy(
            worker._sums(
                rows.view(np.uint64),
                ends.astype(np.uint32),
                None if factors is None else factors.contiguous().numpy(),
            )
        )

"""A trained model's output for every node, from all its neighbours."""

from __future__ import annotations

import math
import secrets
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch

from shoal import _core
from shoal._arguments import Path, whole_number
from shoal._arrays import Array
from shoal._errors import Error
from shoal._graph import Snapshot
from shoal._job import result_target
from shoal._listing import all_keys
from shoal._pool import Connect, Endings, Pool
from shoal._reader import GraphReader
from shoal._recipe import Inputs, make_recipe
from shoal._worker import Task, Worker, attach
from shoal.pyg._forks import Forks
from shoal.pyg._layers import DEGREES, INPUT, PROBE_NODES, Layers, degrees_of, needs_degrees
from shoal.pyg._stores import tensor


class _Inference:
    """One job for each stage. Its loop, and the rows of its result, are the nodes by key."""

    def __init__(self, graph: GraphReader, model: torch.nn.Module, feature: str) -> None:
        schema = graph._schema()
        if len(schema.nodes) != 1 or len(schema.edges) != 1:
            raise Error("infer takes a graph with one node type and one edge type.", "unsupported")
        self.nodes, self.feature = schema.nodes[0], feature
        self.keys = np.sort(all_keys(graph._native, self.nodes, any_order=True))
        spread = self.keys[:: len(self.keys) // PROBE_NODES + 1].copy()
        rows = graph._native.features("", spread, [feature], 0, [])[feature]
        if isinstance(rows, list) or not len(self.keys):
            raise Error(f"Feature {feature!r} must hold numbers for some nodes.", "type_mismatch")
        self.layers = Layers(model, tensor(rows))
        self.last = len(self.layers.needs) - 1
        self.stages = [*([DEGREES] if needs_degrees(model) else []), *range(self.last + 1)]

    def work(
        self, stage: int, task: Task, workers: dict[int, Worker], graph: GraphReader, size: int
    ) -> None:
        needs = [] if stage == DEGREES else self.layers.needs[stage]
        recipe = make_recipe([-1], {"features": [self.feature] if INPUT in needs else []})
        recipe.string_ids = False
        for first in task.range[::size]:
            rows = np.arange(first, min(first + size, task.range.stop))
            raw = graph._native.sample(recipe, Inputs(self.keys[rows]), 0)
            _, [(keys, *_, features)], [(index, *_)], *_ = raw
            edges = torch.from_numpy(index)
            reached = np.searchsorted(self.keys, np.asarray(keys).view(np.uint64))
            inputs = {
                part: tensor(
                    features[self.feature] if part == INPUT else workers[part].rows(reached)
                )
                for part in needs
            }
            if stage == DEGREES:
                out = degrees_of(edges, len(rows))
            else:
                out = self.layers.run(stage, inputs, edges, len(rows))
            row_is_key = workers[stage].shape[0] != len(self.keys)
            task.write(out, rows=self.keys[rows] if row_is_key else rows)

    def serve(self, name: str, batch_size: int, connect: Connect) -> None:
        """Works on every stage in turn. An error fails the task, so that the owner hears of it."""
        with ExitStack() as stack:
            workers: dict[int, Worker] = {}
            for stage in self.stages:
                worker = stack.enter_context(_next_job(connect, name, stage, workers))
                workers[stage] = worker
                for task in worker:
                    try:
                        self.work(stage, task, workers, worker.graph, batch_size)
                    except Exception as error:
                        task.fail(error)


def infer(
    graph: GraphReader,
    model: torch.nn.Module,
    feature: str = "x",
    *,
    out: Path | None = None,
    into: str | None = None,
    format: str | None = None,
    row_ids: Path | None = None,
    workers: int | Pool = 0,
    batch_size: int = 4096,
    name: str | None = None,
    memory: str = "256Mi",
) -> Array | int:
    """What `model(x, edge_index)` gives on the whole graph, computed one layer at a time.

    The result goes where that of `Graph.propagate` does. `workers` forked processes do the work,
    or with 0 this one; it may also be `shoal.ray.Actors`. Processes elsewhere can help through
    `join`, given the same `name`.
    """
    target = result_target(out, into, format, row_ids)
    size = whole_number(batch_size, "batch_size", low=1)
    pool = workers if isinstance(workers, Pool) else Forks(workers)
    name = f"infer-{secrets.token_hex(2)}" if name is None else name
    with ExitStack() as stack:
        snapshot = stack.enter_context(Snapshot(graph._native.snapshot()))
        run = _Inference(snapshot, model, feature)
        main = partial(_join, model, feature, name, size)
        if isinstance(pool, Forks):
            main = partial(run.serve, name, size)  # They share this process's keys and stages.
            if pool.count and any(weight.device.type != "cpu" for weight in model.parameters()):
                raise Error("Forked workers cannot use a GPU. Pass workers=0, or use join.")
        rows = dict.fromkeys(run.stages, len(run.keys))
        if into is None and row_ids is None:
            rows[run.last] = _core.rows_for_ids(run.keys, run.nodes.id_kind)

        endings: Endings | None = None
        attached: dict[int, Worker] = {}
        for stage in run.stages:
            job = snapshot.job(
                _job_name(name, stage),
                len(run.keys),
                shape=(rows[stage], math.prod(run.layers.shapes[stage])),
                dtype="float64"
                if stage == DEGREES or run.layers.dtype.itemsize == 8
                else "float32",
                workers=max(pool.count, 4),
                task_size=(size, 16 * size),
                memory=memory,
            )
            stack.enter_context(job)
            if pool.count == 0:
                attached[stage] = stack.enter_context(attach(job.address, job.name, tls=graph._tls))
                for task in attached[stage]:
                    run.work(stage, task, attached, snapshot, size)
                job.wait()
            else:
                endings = endings or stack.enter_context(pool._start(main, job.address, graph._tls))
                pool._wait(job, endings)
        keys = run.keys if rows[run.last] == len(run.keys) else None
        return job._deliver(target, run.nodes.name, keys, graph)


def join(
    target: Path,
    model: torch.nn.Module,
    feature: str = "x",
    *,
    name: str,
    batch_size: int = 4096,
    timeout: float = 30.0,
    tls: Path | None = None,
) -> None:
    """Works for the `infer` call of this name until it is done. The model must be the same."""
    size = whole_number(batch_size, "batch_size", low=1)
    _join(model, feature, name, size, partial(attach, target, timeout=timeout, tls=tls))


def _join(model: torch.nn.Module, feature: str, name: str, size: int, connect: Connect) -> None:
    with connect(_job_name(name, DEGREES if needs_degrees(model) else 0)) as first:
        run = _Inference(first.graph, model, feature)
    run.serve(name, size, connect)


def _next_job(connect: Connect, name: str, stage: int, earlier: dict[int, Worker]) -> Worker:
    """Merging the last stage may take long, so it waits while the owner keeps the first."""
    while True:
        try:
            return connect(_job_name(name, stage))
        except Error as error:
            if error.code != "unknown_job" or not earlier:
                raise
        connect(_job_name(name, next(iter(earlier)))).close()


def _job_name(name: str, stage: int) -> str:
    return f"{name}/{'degrees' if stage == DEGREES else stage + 1}"

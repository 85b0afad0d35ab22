"""A trained model's output for every node, from all its neighbours."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from shoal._arguments import Path, TypeName, whole_number
from shoal._errors import Error
from shoal._graph import Snapshot
from shoal._job import Job
from shoal._pool import Connect, Endings, Main, Pool
from shoal._reader import GraphReader
from shoal._worker import attach
from shoal.pyg._delivery import Delivery
from shoal.pyg._forks import Forks
from shoal.pyg._graph_rows import StoredRows
from shoal.pyg._inputs import Choice, Choices
from shoal.pyg._planning import plan_for, warn_of_guesses
from shoal.pyg._step_jobs import StepJobs, marker_name


def infer(
    graph: GraphReader,
    model: torch.nn.Module,
    feature: Choice = "x",
    *,
    edge_weight: Choice = None,
    edge_attr: Choice = None,
    edge_types: Sequence[TypeName] | None = None,
    out: Path | None = None,
    into: str | None = None,
    format: str | None = None,
    row_ids: Path | None = None,
    workers: int | Pool = 0,
    batch_size: int = 4096,
    name: str | None = None,
    memory: str = "256Mi",
) -> Any:
    """What the model's forward gives on the whole graph, computed one layer at a time.

    The forward gets what its parameters name: x, edge_index, edge_weight, edge_attr and edge_type,
    as tensors or as dicts by type. `feature` is x: a feature's name, one for each node type, or
    "n_id" for the nodes' ids. `edge_weight` and `edge_attr` name features of the edges in the same
    way, and False leaves one out. `edge_types` lists the types to use, in order of their number.

    The result is an array, or a dict of those by node type; with `out` or `into`, a version, as
    for `Graph.propagate`. `workers` forked processes do the work, or with 0 this one; it may also
    be `shoal.ray.Actors`. Processes elsewhere can help through `join`, given the same `name`.
    """
    delivery = Delivery(out, into, format, row_ids)
    choices = Choices(feature, edge_weight, edge_attr, edge_types)
    size = whole_number(batch_size, "batch_size", low=1)
    pool = workers if isinstance(workers, Pool) else Forks(workers)
    name = f"infer-{secrets.token_hex(2)}" if name is None else name
    with ExitStack() as stack:
        snapshot = stack.enter_context(Snapshot(graph._native.snapshot()))
        rows = StoredRows(snapshot, edge_types)
        plan = plan_for(model, rows, choices)
        warn_of_guesses(plan.trace, rows)
        delivery.check([step.node_type for step in plan.steps if step.node_type])
        jobs = StepJobs(plan, rows, name, size)
        main: Main = partial(_join, model, choices, name, size)
        if isinstance(pool, Forks):
            main = jobs.serve  # They share this process's keys and plan.
            if pool.count and plan.trace.model.device.type != "cpu":
                raise Error("Forked workers cannot use a GPU. Pass workers=0, or use join.")
        endings: Endings | None = None

        def finish(job: Job, number: int) -> None:
            nonlocal endings
            if pool.count == 0:
                jobs.work(number, partial(attach, job.address, tls=graph._tls), snapshot)
                return job.wait()
            endings = endings or stack.enter_context(pool._start(main, job.address, graph._tls))
            pool._wait(job, endings)

        results = jobs.run(
            snapshot, stack, finish, by_id=delivery.is_by_id, workers=pool.count, memory=memory
        )
        is_one = None in plan.trace.results and len(results) == 1
        return delivery.deliver(results, is_one, rows, snapshot, graph)


def join(
    target: Path,
    model: torch.nn.Module,
    feature: Choice = "x",
    *,
    name: str,
    edge_weight: Choice = None,
    edge_attr: Choice = None,
    edge_types: Sequence[TypeName] | None = None,
    batch_size: int = 4096,
    timeout: float = 30.0,
    tls: Path | None = None,
) -> None:
    """Works for the `infer` call of this name until it is done.

    The model, and the arguments that choose its inputs, must be the same as in that call.
    """
    choices = Choices(feature, edge_weight, edge_attr, edge_types)
    size = whole_number(batch_size, "batch_size", low=1)
    _join(model, choices, name, size, partial(attach, target, timeout=timeout, tls=tls))


def _join(model: torch.nn.Module, choices: Choices, name: str, size: int, connect: Connect) -> None:
    with connect(marker_name(name)) as marker:
        rows = StoredRows(marker.graph, choices.edge_types)
        plan = plan_for(model, rows, choices)
    StepJobs(plan, rows, name, size).serve(connect)

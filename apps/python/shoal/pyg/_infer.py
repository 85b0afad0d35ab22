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
from shoal.pyg._planning import plan_for, refuse_guesses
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
    """Computes a trained model's output for every node, one layer at a time.

    The result is what the model's `forward` would give on the whole graph, but the graph need not
    fit in memory. It is an array, or a dict of arrays by node type. With `out` or `into`, this
    returns a version instead, as `Graph.propagate` does.

    The `forward` gets what its parameters name: `x`, `edge_index`, `edge_weight`, `edge_attr` and
    `edge_type`, as tensors or as dicts by type. A model that cannot be run layer by layer is
    refused.

    Args:
        graph: A graph or a snapshot.
        model: The model, which needs no change.
        feature: The feature to pass as `x`, or a dict of names by node type. "n_id" stands for the
            nodes' ids.
        edge_weight: The feature of the edges to pass as `edge_weight`. True passes their weights,
            and False passes nothing. You must choose if the model can run either way.
        edge_attr: The feature of the edges to pass as `edge_attr`, or False to pass nothing.
        edge_types: The edge types that the model sees, in the order that it numbers them.
        out: A file to write the result to. For several node types, put "{type}" in its name.
        into: A feature to store the result as.
        format: The format of `out`, if its extension does not say.
        row_ids: A file to list the nodes' ids in. The result then has a row for each line of it.
            Otherwise row i belongs to node i.
        workers: How many processes to fork for the work, or `shoal.ray.Actors`. With 0, this
            process does it.
        batch_size: How many nodes to compute at a time.
        name: A name by which other processes can help, through `join`.
        memory: How much memory merging each layer's result may use.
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
        refuse_guesses(plan.trace, rows)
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
    """Helps with an `infer` call that runs in another process, and returns when that is done.

    `target` is the cluster's address or the graph's directory, and `name` is the one that was given
    to `infer`. The model, `feature`, `edge_weight`, `edge_attr` and `edge_types` must be the same
    as in that call. `timeout` and `tls` are as in `shoal.attach`.
    """
    choices = Choices(feature, edge_weight, edge_attr, edge_types)
    size = whole_number(batch_size, "batch_size", low=1)
    _join(model, choices, name, size, partial(attach, target, timeout=timeout, tls=tls))


def _join(model: torch.nn.Module, choices: Choices, name: str, size: int, connect: Connect) -> None:
    with connect(marker_name(name)) as marker:
        rows = StoredRows(marker.graph, choices.edge_types)
        plan = plan_for(model, rows, choices)
    StepJobs(plan, rows, name, size).serve(connect)

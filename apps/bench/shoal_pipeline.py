"""Shoal on the standard job, from a graph directory or a cluster, with the default settings."""

from __future__ import annotations

import atexit
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import shoal
from job import BATCH_SIZE, FANOUT, Job, Pipeline
from servers import Servers

# Multiplying by an odd number permutes the 64-bit integers, and its inverse undoes that.
SCATTER = 0x9E3779B97F4A7C15


def _multiplied(ids: NDArray[Any], factor: int) -> NDArray[np.int64]:
    return (ids.astype(np.uint64) * np.uint64(factor)).view(np.int64)


def _load(job: Job, directory: Path, factor: int) -> None:
    with shoal.open(directory) as graph:
        if not graph.info()["edges"]:
            src, dst = _multiplied(job.array("edges"), factor)
            graph.add_edges(src, dst, weight=job.array("weights"))
        if graph.info()["version"] < 2:
            x = job.array("x")
            graph.set_features(_multiplied(np.arange(len(x)), factor), {"x": x})


def _open(job: Job, scattered: bool) -> shoal.Graph:
    if job.contender in ("shoal-bound", "shoal-tcp"):
        servers = Servers(Path(job.graph), 2, bound=job.contender == "shoal-bound")
        atexit.register(servers.close)
        return servers.graph
    name = ("scattered" if scattered else "dense") + ("-float16" if job.float16 else "")
    directory = Path(job.graph) / f"{name}.graph"
    _load(job, directory, SCATTER if scattered else 1)
    return shoal.open(directory, readonly=True)


def pipeline(job: Job, scattered: bool) -> Pipeline:
    factor = SCATTER if scattered else 1
    loader = _open(job, scattered).loader(
        _multiplied(job.seeds(), factor),
        FANOUT,
        batch_size=BATCH_SIZE,
        weighted=job.weighted,
        features=["x"] if job.features else [],
    )
    nodes = len(job.array("y"))

    @cache
    def truth() -> tuple[NDArray[Any], NDArray[Any]]:
        src, dst = job.array("edges")
        return np.sort(dst * nodes + src), np.bincount(dst, minlength=nodes)

    def check(batch: shoal.Batch) -> None:
        pairs, degree = truth()
        ids = _multiplied(batch.n_id, pow(factor, -1, 2**64))
        sampled = np.sort(ids[batch.edge_index[1]] * nodes + ids[batch.edge_index[0]])
        assert np.array_equal(pairs[np.searchsorted(pairs, sampled)], sampled), "an unknown edge"
        assert np.diff(sampled).all(), "an edge drawn twice"
        fanout = np.repeat([*FANOUT, 0], batch.num_sampled_nodes)
        drawn = np.bincount(batch.edge_index[1], minlength=len(ids))
        assert np.array_equal(drawn, np.minimum(degree[ids], fanout)), "a wrong number of edges"
        if job.features:
            assert np.array_equal(batch.features["x"], job.array("x")[ids]), "wrong features"

    return Pipeline(loader, lambda batch: (len(batch.n_id), batch.edge_index.shape[1]), check)

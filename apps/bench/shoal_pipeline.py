"""Shoal on the standard job, served from a graph directory with the default settings."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import shoal
from job import BATCH_SIZE, FANOUT, Job, Pipeline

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


def pipeline(job: Job, scattered: bool) -> Pipeline:
    factor = SCATTER if scattered else 1
    directory = Path(job.graph) / ("scattered.graph" if scattered else "dense.graph")
    _load(job, directory, factor)
    loader = shoal.open(directory, readonly=True).loader(
        _multiplied(job.seeds(), factor),
        FANOUT,
        batch_size=BATCH_SIZE,
        weighted=job.weighted,
        features=["x"] if job.features else [],
    )
    src, dst = job.array("edges")
    nodes = len(job.array("y"))
    pairs, degree = np.sort(dst * nodes + src), np.bincount(dst, minlength=nodes)

    def check(batch: shoal.Batch) -> None:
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

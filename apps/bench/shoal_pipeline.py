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
from network import add_far_host
from servers import Servers

# Multiplying by an odd number permutes the 64-bit integers, and its inverse undoes that.
SCATTER = 0x9E3779B97F4A7C15


def _multiplied(ids: NDArray[Any], factor: int) -> NDArray[np.int64]:
    return (ids.astype(np.uint64) * np.uint64(factor)).view(np.int64)


def _declare(job: Job, graph: shoal.Graph) -> None:
    if job.int8:
        graph.declare_feature("x", "bfloat16", job.array("x").shape[1:], store="int8")


def _start_cluster(job: Job) -> shoal.Graph:
    nodes, width = job.array("x").shape
    cache_overhead = 44
    quarter = nodes // 4 * (cache_overhead + (4 + width if job.int8 else 4 * width))
    if job.shaped:
        add_far_host()
    servers = Servers(
        Path(job.graph),
        2,
        far=job.shaped * (1 if job.contender == "shoal-half" else 2),
        shared_memory=job.contender in ("shoal-local", "shoal-half"),
        feature_cache=0 if job.contender == "shoal-uncached" else quarter,
    )
    atexit.register(servers.close)
    _declare(job, servers.graph)
    return servers.load().graph


def _load(job: Job, directory: Path, factor: int) -> None:
    with shoal.open(directory) as graph:
        if not graph.info()["edges"]:
            src, dst = _multiplied(job.array("edges"), factor)
            graph.add_edges(src, dst, weight=job.array("weights"))
        if graph.info()["version"] < 2:
            _declare(job, graph)
            x = job.array("x")
            graph.set_features(_multiplied(np.arange(len(x)), factor), {"x": x})


def _open(job: Job, scattered: bool) -> shoal.Graph:
    if job.contender not in ("shoal", "shoal-scattered"):
        return _start_cluster(job)
    name = ("scattered" if scattered else "dense") + "-float16" * job.float16 + "-int8" * job.int8
    directory = Path(job.graph) / f"{name}.graph"
    _load(job, directory, SCATTER if scattered else 1)
    return shoal.open(directory, readonly=True)


def pipeline(job: Job, scattered: bool) -> Pipeline:
    factor = SCATTER if scattered else 1
    graph = _open(job, scattered)
    loader = graph.loader(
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
        if job.int8:
            x = job.array("x")[ids]
            # Half a step of int8, and bfloat16's rounding on the way in and on the way out.
            bound = abs(x).max(axis=1, keepdims=True) * (1 / 254 + 2 / 256)
            assert (abs(batch.features["x"].astype(np.float32) - x) <= bound).all(), (
                "wrong features"
            )
        elif job.features:
            assert np.array_equal(batch.features["x"], job.array("x")[ids]), "wrong features"

    return Pipeline(
        loader,
        lambda batch: (len(batch.n_id), batch.edge_index.shape[1]),
        check,
        lambda: graph.traffic()["bytes_received"],
    )

"""The standard job, and one timed pass over it. Every contender's interpreter imports this."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FANOUT = [15, 10, 5]  # From the seeds outwards, without replacement.
BATCH_SIZE = 1024
BATCHES_PER_PASS = 20
LOADERS = ("heterogeneous", "temporal", "links")
SAMPLERS = (
    "shadow",
    "saint_node",
    "saint_edge",
    "saint_walk",
    "hgt",
    "node2vec",
    "metapath2vec",
    "pagerank",
)


@dataclass
class Job:
    contender: str
    graph: str
    cores: int
    weighted: bool = False
    features: bool = False
    float16: bool = False
    int8: bool = False
    """Shoal stores the features as int8, and delivers bfloat16. Its peers keep float32."""
    shaped: bool = False
    """Servers that are reached over TCP are behind a link of 1 Gbit/s."""
    loader: str | None = None
    """In place of the standard job, one of LOADERS or SAMPLERS."""

    def array(self, name: str) -> NDArray[Any]:
        array = np.asarray(np.load(Path(self.graph) / f"{name}.npy", mmap_mode="r"))
        return array.astype(np.float16) if name == "x" and self.float16 else array

    def seeds(self) -> NDArray[np.int64]:
        return np.resize(self.array("train"), BATCH_SIZE * BATCHES_PER_PASS)


@dataclass
class Pipeline:
    loader: Iterable[Any]
    measure: Callable[[Any], tuple[int, int]]
    """Finishes a batch, gathering features if the loader has not, and gives (nodes, edges)."""
    check: Callable[[Any], None] = lambda _: None
    """Verifies the last batch of a pass, after the clock has stopped."""
    received: Callable[[], int] = lambda: 0
    """The bytes from the network so far."""


def one_pass(pipeline: Pipeline) -> dict[str, float]:
    """Starts from an empty prefetch queue, with fresh draws."""
    batches = nodes = edges = 0
    last, first_batch_at = None, 0.0
    received, start = pipeline.received(), time.perf_counter()
    for batch in pipeline.loader:
        batch_nodes, batch_edges = pipeline.measure(batch)
        first_batch_at = first_batch_at or time.perf_counter()
        batches, nodes, edges = batches + 1, nodes + batch_nodes, edges + batch_edges
        last = batch if batches == BATCHES_PER_PASS else None
        del batch
    seconds = time.perf_counter() - start
    pipeline.check(last)
    return {
        "batches": batches / seconds,
        "rows": nodes / seconds,
        "edges": edges / seconds,
        "received": (pipeline.received() - received) / batches,
        "first_batch_at": first_batch_at,
    }

"""The hardware's limits: each job's unavoidable reads or transfers, and none of its logic."""

import ctypes
import os
import socket
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from job import BATCHES_PER_PASS, Job, Pipeline
from workspace import HERE, WORK

# About those of a batch of the standard job.
BATCH_EDGES, BATCH_ROWS = 500_000, 294_000
READ_AHEAD = 64


@cache
def library() -> ctypes.CDLL:
    path = WORK / "bare_loops.so"
    flags = ["-O3", "-march=native", "-shared", "-fPIC"]
    subprocess.run(["g++", *flags, HERE / "bare_loops.cpp", "-o", path], check=True)
    return ctypes.CDLL(str(path))


def bare_loop(name: str, table: NDArray[Any], places: NDArray[np.int64], *rest: Any) -> None:
    def passed(value: Any) -> ctypes.c_size_t:
        return ctypes.c_size_t(value.ctypes.data if isinstance(value, np.ndarray) else value)

    getattr(library(), name)(*map(passed, (table, places, len(places) - READ_AHEAD, *rest)))


class Passes:
    """Stands in for a loader. Each of a pass's batches is a call, on one of `threads`."""

    def __init__(self, work: Callable[[int], None], threads: int) -> None:
        self._work, self._pool = work, ThreadPoolExecutor(threads)

    def __iter__(self) -> Iterator[None]:
        return self._pool.map(self._work, range(BATCHES_PER_PASS))


def reading(job: Job) -> Pipeline:
    """One word for each edge, or two with weights, at random in arrays of the graph's size."""
    words = np.ones(job.array("edges").shape[1] * (1 + job.weighted), np.uint32)
    shape = BATCHES_PER_PASS, BATCH_EDGES * (1 + job.weighted) + READ_AHEAD
    places = np.random.default_rng(0).integers(len(words), size=shape)
    loader = Passes(lambda i: bare_loop("read_words", words, places[i]), job.cores)
    return Pipeline(loader, lambda _: (BATCH_ROWS, BATCH_EDGES))


def copying(job: Job) -> Pipeline:
    x = np.array(job.array("x"))
    places = np.random.default_rng(0).integers(
        len(x), size=(BATCHES_PER_PASS, BATCH_ROWS + READ_AHEAD)
    )
    outs = np.ones((job.cores, BATCH_ROWS + READ_AHEAD, x.shape[1]), x.dtype)

    def copy(i: int) -> None:
        bare_loop("copy_rows", x, places[i], x[0].nbytes, outs[i % job.cores])

    return Pipeline(Passes(copy, job.cores), lambda _: (BATCH_ROWS, BATCH_EDGES))


def sending(job: Job) -> Pipeline:
    """A batch's rows over loopback TCP, from a piece that stays in the cache to one buffer."""
    target = memoryview(bytearray(BATCH_ROWS * job.array("x")[0].nbytes))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        near = socket.create_connection(listener.getsockname())
        far = listener.accept()[0]
    sender, piece = ThreadPoolExecutor(1), memoryview(bytes(2**20))

    def send() -> None:
        for first in range(0, len(target), len(piece)):
            far.sendall(piece[: len(target) - first])

    def transfer(_: int) -> None:
        sender.submit(send)
        assert near.recv_into(target, 0, socket.MSG_WAITALL) == len(target)

    return Pipeline(Passes(transfer, 1), lambda _: (BATCH_ROWS, BATCH_EDGES))


def pipeline(job: Job) -> Pipeline:
    if job.contender == "limit-tcp":
        return sending(job)
    library()  # Built now, or each thread would compile it over the one that another is loading.
    return copying(job) if job.features else reading(job)


def write_synced(path: Path, size: int) -> None:
    piece = bytes(2**20)
    with path.open("wb") as file:
        for _ in range(size // len(piece)):
            file.write(piece)
        os.fsync(file.fileno())
    path.unlink()

"""One hop of propagation beside SciPy, and on an OpenCL device beside the CPU."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sparse

import shoal
from limits import bare_loop
from workspace import note, print_table, ratio_text


@contextmanager
def loaded(folder: Path, threads: int | None) -> Iterator[shoal.Graph]:
    with (
        tempfile.TemporaryDirectory(dir=folder) as directory,
        shoal.open(directory, threads=threads) as graph,
    ):
        graph.add_edges(*np.load(folder / "edges.npy"))
        graph.load_feature("x", folder / "x.npy")
        yield graph


def interleaved(contenders: dict[str, Callable[[], Any]], rounds: int) -> dict[str, list[float]]:
    """Times each in turn, after an untimed round that checks them against the first."""
    expected = None
    for run in contenders.values():
        result = run()
        expected = result if expected is None else expected
        if isinstance(result, np.ndarray):
            assert np.abs(result - expected).max() <= 1e-5 * max(1, np.abs(expected).max())
    del result, expected
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return times


def print_times(times: dict[str, list[float]]) -> None:
    base = next(iter(times.values()))
    rows = [["One hop", "Time", "Speed over the first"]]
    for name, own in times.items():
        rows.append([name, f"{statistics.median(own):.3f} s", ratio_text(base, own)])
    print_table(rows)


def run(folder: Path, rounds: int) -> None:
    note("Propagating on one core")
    src, dst = np.load(folder / "edges.npy").astype(np.int32)
    x = np.load(folder / "x.npy")
    a = sparse.csr_matrix((np.ones(len(src), np.float32), (dst, src)), (len(x), len(x)))
    a = a + sparse.identity(len(x), np.float32)
    scale = sparse.diags(np.asarray(a.sum(1)).ravel() ** -0.5)
    a = (scale @ a @ scale).tocsr().astype(np.float32)
    a.sort_indices()
    terms, total = a.indices.astype(np.int64), np.zeros_like(x[0])

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    with loaded(folder, 1) as graph:
        out = folder / "propagated.npy"
        contenders: dict[str, Callable[[], Any]] = {
            "SciPy, given the normalised CSR matrix": lambda: a @ x,
            "`g.propagate` into an array": lambda: graph.propagate("x"),
            "`g.propagate` into a file, synced": lambda: graph.propagate("x", out=out),
            "Summing the same rows alone": lambda: bare_loop(
                "sum_rows", x, terms, x.shape[1], total
            ),
        }
        print_times(interleaved(contenders, rounds))
        out.unlink()
    os.sched_setaffinity(0, cores)


def run_on_device(folder: Path, rounds: int) -> None:
    note("Propagating on an OpenCL device")
    with loaded(folder, None) as graph:
        contenders: dict[str, Callable[[], Any]] = {
            "CPU": lambda: graph.propagate("x", device="cpu"),
            "OpenCL": lambda: graph.propagate("x", device="opencl"),
        }
        try:
            print_times(interleaved(contenders, rounds))
        except shoal.Error as error:
            note(f"Skipped: {error}")

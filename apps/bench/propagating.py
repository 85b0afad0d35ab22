"""One hop of propagation beside SciPy, and on an OpenCL device beside the CPU."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sparse

import shoal
from workspace import note, print_table, ratio_text


@contextmanager
def loaded(folder: Path) -> Iterator[Path]:
    """A folder with the graph in `g`. Its feature is rounded, so that float16 holds it too."""
    with tempfile.TemporaryDirectory(dir=folder) as directory:
        with shoal.open(Path(directory) / "g") as graph:
            graph.add_edges(*np.load(folder / "edges.npy"))
            half = np.load(folder / "x.npy").astype(np.float16)
            graph.set_features(range(len(half)), {"x": half.astype(np.float32), "half": half})
        yield Path(directory)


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
    note("Propagating")
    src, dst = np.load(folder / "edges.npy").astype(np.int32)
    x = np.load(folder / "x.npy").astype(np.float16).astype(np.float32)
    a = sparse.csr_matrix((np.ones(len(src), np.float32), (dst, src)), (len(x), len(x)))
    a = a + sparse.identity(len(x), np.float32)
    scale = sparse.diags(np.asarray(a.sum(1)).ravel() ** -0.5)
    a = (scale @ a @ scale).tocsr().astype(np.float32)
    a.sort_indices()

    cores = os.sched_getaffinity(0)
    with loaded(folder) as directory:
        out = directory / "propagated.npy"

        def on_cores(count: int, work: Callable[[shoal.Graph], Any]) -> Callable[[], Any]:
            pinned = set(sorted(cores)[-count:])
            os.sched_setaffinity(0, pinned)  # The graph's threads inherit it.
            graph = stack.enter_context(shoal.open(directory / "g", readonly=True, threads=count))

            def run_pinned() -> Any:
                os.sched_setaffinity(0, pinned)
                return work(graph)

            return run_pinned

        with ExitStack() as stack:
            contenders = {
                "SciPy, given the normalised CSR matrix": on_cores(1, lambda _: a @ x),
                "`g.propagate` into an array": on_cores(1, lambda g: g.propagate("x")),
                "The same on two cores": on_cores(2, lambda g: g.propagate("x")),
                "From float16, on one core": on_cores(1, lambda g: g.propagate("half")),
                "Into a file, synced": on_cores(1, lambda g: g.propagate("x", out=out)),
            }
            print_times(interleaved(contenders, rounds))
    os.sched_setaffinity(0, cores)


def run_on_device(folder: Path, rounds: int) -> None:
    note("Propagating on an OpenCL device")
    with loaded(folder) as directory, shoal.open(directory / "g") as graph:
        contenders: dict[str, Callable[[], Any]] = {
            "CPU": lambda: graph.propagate("x", device="cpu"),
            "OpenCL": lambda: graph.propagate("x", device="opencl"),
        }
        try:
            print_times(interleaved(contenders, rounds))
        except shoal.Error as error:
            note(f"Skipped: {error}")

"""How a load's time and memory grow with the graph: freely, and within a memory budget."""

import shutil
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import make_graph
from loading import edges_tsv
from workspace import SHOAL, anonymous_mib, graph_folder, note, print_table


def load(tsv: Path, flags: Sequence[str]) -> tuple[float, float]:
    """Seconds, and the most anonymous memory seen, in MiB."""
    directory, peak = tsv.with_name("loaded.graph"), 0.0
    shutil.rmtree(directory, ignore_errors=True)
    start = time.perf_counter()
    command = [str(SHOAL), "load", str(directory), "--edges", str(tsv), *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, anonymous_mib(process.pid))
            time.sleep(0.005)
    assert process.returncode == 0
    elapsed = time.perf_counter() - start
    shutil.rmtree(directory)
    return elapsed, peak


def compare(scales: list[str], kinds: list[str], flags: list[str], rounds: int) -> None:
    files = {
        (kind, scale): edges_tsv(graph_folder(scale), kind) for kind in kinds for scale in scales
    }
    note(f"Loading the {' and '.join(scales)} graphs")
    loads = [{case: load(tsv, flags) for case, tsv in files.items()} for _ in range(rounds)]
    rows = [["Ids", "Graph", "Time", "An edge", "Most anonymous memory", "An edge"]]
    for kind, scale in files:
        times, peaks = zip(*(each[kind, scale] for each in loads), strict=True)
        elapsed, peak, edges = statistics.median(times), max(peaks), make_graph.SCALES[scale][1]
        rows.append(
            [
                kind,
                scale,
                f"{elapsed:.2f} s",
                f"{1e9 * elapsed / edges:.0f} ns",
                f"{peak:.0f} MiB",
                f"{2**20 * peak / edges:.0f} B",
            ]
        )
    print_table(rows)


def run_growth(rounds: int) -> None:
    compare(["small", "medium"], ["integer", "string"], ["--no-header"], rounds)


def run(rounds: int) -> None:
    compare(["medium", "large"], ["integer"], ["--memory", "512Mi"], rounds)

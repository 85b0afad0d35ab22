"""Loading the large graph within a memory budget, beside the medium one."""

import shutil
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np

from loading import edges_tsv
from servers import SHOAL
from workspace import graph_folder, note, print_table


def anonymous_mib(process_id: int) -> int:
    _, found, rest = Path(f"/proc/{process_id}/status").read_text().partition("RssAnon:")
    return int(rest.split()[0]) >> 10 if found else 0


def load(folder: Path) -> tuple[float, int]:
    """Nanoseconds an edge, and the most anonymous memory seen, in MiB."""
    tsv, directory, peak = edges_tsv(folder), folder / "loaded.graph", 0
    shutil.rmtree(directory, ignore_errors=True)
    start = time.perf_counter()
    command = [str(SHOAL), "load", str(directory), "--edges", str(tsv), "--memory", "512Mi"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, anonymous_mib(process.pid))
            time.sleep(0.02)
    assert process.returncode == 0
    elapsed = time.perf_counter() - start
    shutil.rmtree(directory)
    return 1e9 * elapsed / np.load(folder / "edges.npy", mmap_mode="r").shape[1], peak


def run(rounds: int) -> None:
    folders = {scale: graph_folder(scale) for scale in ("medium", "large")}
    note("Loading within 512Mi")
    loads = [{scale: load(folder) for scale, folder in folders.items()} for _ in range(rounds)]
    rows = [["Graph", "Time an edge", "Most anonymous memory"]]
    for scale in folders:
        times, peaks = zip(*(each[scale] for each in loads), strict=True)
        rows.append([scale, f"{statistics.median(times):.0f} ns", f"{max(peaks)} MiB"])
    print_table(rows)

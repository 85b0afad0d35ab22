"""Loads of graphs that stream_graph.cpp makes as they go."""

import fcntl
import io
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workspace import HERE, SHOAL, WORK, anonymous_mib, note

GIB = 2**30
WIDTH = 128
ROW_BYTES = 4 * WIDTH
SCATTER = 2_654_435_761
"""A node's id is its rank by degree times this, modulo the number of nodes."""


@dataclass
class Load:
    seconds: float
    anonymous_mib: float
    resident_mib: float
    peak_disk_bytes: int
    disk_bytes: int


@cache
def generator() -> Path:
    path = WORK / "stream_graph"
    subprocess.run(["g++", "-O3", HERE / "stream_graph.cpp", "-o", path], check=True)
    return path


def size_of(directory: Path | str) -> int:
    return sum(path.stat().st_size for path in Path(directory).glob("*"))


def largest_segment(directory: Path) -> Path:
    return max(directory.glob("*.segment"), key=lambda path: path.stat().st_size)


def rows_of(ids: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray((31 * ids[:, None] + np.arange(WIDTH)) % 2**24, np.float32)


def load(
    directory: Path | str, flags: list[str], stream: list[object], header: bytes = b""
) -> Load:
    source, sink = os.pipe()
    fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 2**20)
    os.write(sink, header)
    program, before, free = generator(), size_of(directory), shutil.disk_usage(WORK).free
    anonymous = resident = peak_disk = 0
    start = time.perf_counter()
    command = [str(SHOAL), "load", str(directory), "--memory", "4Gi", *flags]
    with (
        subprocess.Popen([program, *map(str, stream)], stdout=sink),
        subprocess.Popen(command, stdin=source, stdout=subprocess.DEVNULL) as process,
    ):
        os.close(source)
        os.close(sink)
        while process.poll() is None:
            anonymous = max(anonymous, round(anonymous_mib(process.pid)))
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            resident = max(resident, pages * os.sysconf("SC_PAGESIZE") // 2**20)
            peak_disk = max(peak_disk, free - shutil.disk_usage(WORK).free)
            time.sleep(0.02)
    if process.returncode != 0:
        raise SystemExit("The load failed.")
    elapsed = time.perf_counter() - start
    return Load(elapsed, anonymous, resident, peak_disk, size_of(directory) - before)


def load_edges(directory: Path | str, nodes: int, edges: int) -> Load:
    """Into a new graph, or an empty cluster."""
    note(f"Loading {edges:,} edges among {nodes:,} nodes")
    shutil.rmtree(directory, ignore_errors=True)
    return load(directory, ["--edges", "-", "--no-header"], ["edges", nodes, edges])


def load_rows(directory: Path | str, nodes: int) -> Load:
    note(f"Loading {nodes * ROW_BYTES / GIB:.1f} GiB of features")
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": (nodes, WIDTH)}
    np.lib.format.write_array_header_1_0(header, fields)
    return load(directory, ["--feature", "x=-"], ["rows", nodes, WIDTH], header.getvalue())


def require_disk(needed: int) -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(WORK).free < needed + GIB:
        raise SystemExit(f"This needs {needed / GIB + 1:.0f} GiB of free disk in {WORK}.")

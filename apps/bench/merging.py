"""Merging eight parts within a memory budget, beside SystemDS's own file merge."""

import filecmp
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from workspace import HERE, SHOAL, WORK, note, print_table, ratio_text

PARTS = 8
ROWS = 32_000


def merge(*arguments: object) -> tuple[float, int]:
    """Seconds, and the most resident memory in MiB."""
    # A process's peak starts from that of the one that forked it, so a small one goes between.
    report = "import resource, subprocess, sys, time; start = time.perf_counter(); "
    report += "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    report += "print(time.perf_counter() - start, "
    report += "resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    command = [str(SHOAL.parent / "python"), "-c", report, str(SHOAL), "merge"]
    seconds, peak = subprocess.check_output([*command, *map(str, arguments)]).split()
    return float(seconds), int(peak) >> 10


def write_parts(folder: Path, columns: int) -> list[Path]:
    """Each sets one band of rows, in the binary block format."""
    rng, band = np.random.default_rng(0), ROWS // PARTS
    for i in range(PARTS):
        copy = np.lib.format.open_memmap(folder / "copy.npy", "w+", float, (ROWS, columns))
        copy[i * band : (i + 1) * band] = 1 + rng.random((band, columns))
        del copy
        merge(folder / f"part-{i}.bin", folder / "copy.npy")
        (folder / "copy.npy").unlink()
    return [folder / f"part-{i}.bin" for i in range(PARTS)]


def merge_by_systemds(folder: Path, columns: int, parts: list[Path]) -> float:
    """Without the time that Java takes to start."""
    package = importlib.util.find_spec("systemds")
    if not package or not package.origin or not shutil.which("javac"):
        raise SystemExit("SystemDS needs a JDK, such as Debian's default-jdk-headless.")
    jars = Path(package.origin).parent
    command = [
        "java",
        "--add-modules=jdk.incubator.vector",
        "-cp",
        f"{jars}/SystemDS.jar:{jars}/lib/*",
        HERE / "FileMerge.java",
    ]
    command += [str(ROWS), str(columns), folder / "scratch", folder / "theirs", *parts]
    output = subprocess.check_output(list(map(str, command)), stderr=subprocess.DEVNULL)
    return float(output.split()[-1])


def check(folder: Path, columns: int) -> None:
    sizes = {"rows": ROWS, "cols": columns, "format": "binary"}
    (folder / "theirs.mtd").write_text(json.dumps(sizes))
    merge(folder / "again.bin", folder / "theirs")
    assert filecmp.cmp(folder / "again.bin", folder / "ours.bin", shallow=False)


def copy_durably(parts: list[Path], target: Path) -> float:
    """What the disk allows: the parts' bytes into one file, which is synced."""
    start = time.perf_counter()
    with target.open("wb") as file:
        for part in parts:
            with part.open("rb") as source:
                shutil.copyfileobj(source, file, 1 << 22)
        file.flush()
        os.fsync(file.fileno())
    return time.perf_counter() - start


def compare(columns: int, rounds: int) -> list[str]:
    note(f"Merging {PARTS} parts of {ROWS} x {columns}")
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        parts = write_parts(folder, columns)
        ours, theirs, copies = [], [], []
        for _ in range(rounds):
            for old in ("ours.bin", "theirs", "copy"):
                (folder / old).unlink(missing_ok=True)
            os.sync()
            ours.append(merge(folder / "ours.bin", *parts, "--memory", "128Mi"))
            copies.append(copy_durably(parts, folder / "copy"))
            theirs.append(merge_by_systemds(folder, columns, parts))
        check(folder, columns)
    times, peaks = zip(*ours, strict=True)
    medians = [f"{statistics.median(each):.2f} s" for each in (times, copies, theirs)]
    return [
        f"{ROWS * columns * 8 // 10**6:,} MB",
        f"{max(peaks)} MiB",
        *medians,
        ratio_text(theirs, times),
    ]


def nearly_empty(cells: int) -> list[str]:
    side, rng = 10**9, np.random.default_rng(0)
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        parts = [Path(name) / f"{i}.ijv" for i in range(PARTS)]
        for part in parts:
            np.savetxt(part, rng.integers(1, side, (cells // PARTS, 3)), "%d")
            Path(f"{part}.mtd").write_text(json.dumps({"rows": side, "cols": side}))
        seconds, peak = merge(Path(name) / "out.bin", *parts, "--memory", "128Mi")
    return [f"{cells:,}", f"{seconds:.2f} s", f"{peak} MiB"]


def run(rounds: int) -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    heading = ["Matrix", "Most memory", "Shoal", "A synced copy", "SystemDS", "Speed over SystemDS"]
    print_table([heading, compare(800, rounds), compare(8000, rounds)])
    heading = ["Cells in a matrix of 10^9 x 10^9", "Time", "Most memory"]
    print_table([heading, nearly_empty(200_000), nearly_empty(2_000_000)])

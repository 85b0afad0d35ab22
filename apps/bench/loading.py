"""Loading a TSV beside pandas and SciPy, and what the loaded graph costs to open and to keep."""

import resource
import shutil
import statistics
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix

import shoal
from job import BATCH_SIZE, FANOUT
from limits import write_synced
from workspace import SHOAL, note, print_table, ratio_text, seconds


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def read_with_pandas(tsv: Path) -> int:
    src, dst = pd.read_csv(tsv, sep="\t", header=None, dtype=np.int32).to_numpy().T
    return int(csc_matrix((np.ones(len(src), bool), (src, dst))).nnz)


def memory_by_epoch(directory: Path, folder: Path, epochs: int) -> list[float]:
    with shoal.open(directory) as graph:
        graph.load_feature("x", folder / "x.npy")
        seeds = np.load(folder / "train.npy")
        loader = graph.loader(seeds, FANOUT, batch_size=BATCH_SIZE, features=["x"], shuffle=True)
        resident = []
        for _ in range(epochs):
            assert sum(batch.num_sampled_nodes[0] for batch in loader) == len(seeds)
            resident.append(resident_mib())
    return resident


def edges_tsv(folder: Path, ids: str = "integer") -> Path:
    tsv, chunk = folder / ("edges.tsv" if ids == "integer" else "named-edges.tsv"), 10**7
    if not tsv.exists():
        note(f"Writing {tsv}")
        edges, unfinished = (
            np.load(folder / "edges.npy", mmap_mode="r"),
            tsv.with_suffix(".partial"),
        )
        with unfinished.open("w") as out:
            for first in range(0, edges.shape[1], chunk):
                rows = pd.DataFrame(edges[:, first : first + chunk].T)
                if ids == "string":
                    rows = "user " + (rows + 10**8).astype(str)
                rows.to_csv(out, sep="\t", header=False, index=False)
        unfinished.rename(tsv)
    return tsv


def run(folder: Path, rounds: int) -> None:
    tsv, directory = edges_tsv(folder), folder / "loaded.graph"
    edges = np.load(folder / "edges.npy", mmap_mode="r")
    note("Loading")
    load = [str(SHOAL), "load", str(directory), "--edges", str(tsv)]
    ours, theirs, disk = [], [], []
    for _ in range(rounds):
        shutil.rmtree(directory, ignore_errors=True)
        ours.append(seconds(lambda: subprocess.run(load, check=True, capture_output=True)))
        theirs.append(seconds(lambda: read_with_pandas(tsv)))
        stored = sum(path.stat().st_size for path in directory.iterdir())
        disk.append(seconds(partial(write_synced, folder / "zeros", stored)))

    open_s = statistics.median(
        seconds(lambda: shoal.open(directory).close()) for _ in range(rounds)
    )
    with shoal.open(directory, readonly=True) as graph:
        info = graph.info()
    assert info["edges"] == edges.shape[1]
    note("Streaming 20 epochs")
    resident = memory_by_epoch(directory, folder, epochs=20)
    shutil.rmtree(directory)

    print_table(
        [
            ["Measure", "Result"],
            [
                "`shoal load` of the TSV, durable, both directions",
                f"{statistics.median(ours):.2f} s",
            ],
            ["pandas, then SciPy's CSC, in memory", f"{statistics.median(theirs):.2f} s"],
            ["Shoal's speed over theirs", ratio_text(theirs, ours)],
            ["Writing and syncing as many bytes alone", f"{statistics.median(disk):.2f} s"],
            ["Opening and closing the directory", f"{1000 * open_s:.0f} ms"],
            ["Bytes on disk for each edge, nodes included", f"{stored / info['edges']:.1f}"],
            [
                "Resident memory after epochs 1, 2, 10 and 20, with features",
                ", ".join(f"{resident[i]:.0f}" for i in (0, 1, 9, 19)) + " MiB",
            ],
        ]
    )

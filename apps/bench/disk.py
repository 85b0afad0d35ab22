"""Features from disk with a quarter of them cached, beside fio and PyG over a mapped array."""

import json
import mmap
import os
import shutil
import statistics
import subprocess
import time
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray
from torch_geometric.loader.utils import index_select

import shoal
import streaming
from job import BATCH_SIZE, FANOUT
from streaming import ROW_BYTES, SCATTER, WIDTH, rows_of
from workspace import WORK, note, print_table, ratio_text

NODES, EDGES = 2**23, 10**8
CACHED_BYTES = NODES * ROW_BYTES // 4
PAGE_BYTES = 4096
TURN_S, TURN_BATCHES = 6, 12


def read_bytes() -> int:
    return int(Path("/proc/self/io").read_text().partition("\nread_bytes:")[2].split()[0])


def fio_reads(path: Path) -> float:
    """Random pages a second, with as many in flight as two of Shoal's threads have."""
    options = (
        f"--name=pages --readonly --rw=randread --bs={PAGE_BYTES} --direct=1 --ioengine=io_uring "
        "--iodepth=256 --iodepth_batch_submit=32 --iodepth_batch_complete_max=256 --norandommap "
        f"--randrepeat=0 --time_based --runtime={TURN_S} --output-format=json"
    )
    command = ["fio", *options.split(), f"--filename={path}"]
    return float(json.loads(subprocess.check_output(command))["jobs"][0]["read"]["iops"])


def ranks_of(ids: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(ids * pow(SCATTER, -1, NODES) % NODES)


class MappedArray:
    """PyG's gather, with the best fixed cache: rows by falling degree, the first quarter kept."""

    def __init__(self, path: Path) -> None:
        with path.open("wb") as file:
            for ranks in np.split(np.arange(NODES), 256):
                file.write(rows_of(ranks * SCATTER % NODES).tobytes())
            os.fsync(file.fileno())
        self._file = path.open("rb")
        self._mapping = mmap.mmap(self._file.fileno(), 0, prot=mmap.PROT_READ)
        with warnings.catch_warnings(action="ignore"):  # That it cannot be written.
            self._x = torch.from_numpy(np.frombuffer(self._mapping, np.float32).reshape(-1, WIDTH))

    def _drop_the_rest(self) -> None:
        self._mapping.madvise(mmap.MADV_DONTNEED, CACHED_BYTES)
        os.posix_fadvise(self._file.fileno(), CACHED_BYTES, 0, os.POSIX_FADV_DONTNEED)

    def rows_per_second(self, ids: NDArray[Any], advice: int) -> float:
        """Sampling is left out, and so is dropping the pages that it has read."""
        self._mapping.madvise(advice)
        self._x[: NODES // 4].sum()
        rows, elapsed = 0, 0.0
        for part in np.array_split(np.random.permutation(ids), len(ids) // 4096):
            self._drop_the_rest()
            places, start = torch.from_numpy(ranks_of(part)), time.perf_counter()
            found = index_select(self._x, places)
            rows, elapsed = rows + len(part), elapsed + time.perf_counter() - start
            if elapsed > TURN_S:
                break
        assert np.array_equal(found, rows_of(part))
        return rows / elapsed


def wait_for_quiet() -> None:
    before = -1
    while before != (before := read_bytes()):
        time.sleep(0.5)


def take_turn(loader: shoal.Loader[Any], batches: Iterator[Any]) -> tuple[dict[str, float], Any]:
    for _ in islice(batches, 6):  # Some were made while the others ran.
        pass
    before, read, start = loader.stats(), read_bytes(), time.perf_counter()
    ids = np.concatenate([batch.n_id.copy() for batch in islice(batches, TURN_BATCHES)])
    elapsed, read, after = time.perf_counter() - start, read_bytes() - read, loader.stats()
    last = next(batches)
    assert np.array_equal(last.features["x"], rows_of(last.n_id))
    wait_for_quiet()
    hits, misses = after.cache_hits - before.cache_hits, after.cache_misses - before.cache_misses
    return {
        "Batches/s": TURN_BATCHES / elapsed,
        "Share of rows that miss": misses / (hits + misses),
        "The same with PyG's cache": float(np.mean(ranks_of(ids) >= NODES // 4)),
        "Pages read for a miss": read / PAGE_BYTES / misses,
        "Shoal": len(ids) / elapsed,
    }, ids


def compare(directory: Path, peer: MappedArray, rounds: int) -> list[dict[str, float]]:
    turns = []
    with shoal.open(directory, readonly=True, feature_cache=CACHED_BYTES) as graph:
        seeds = graph.random_nodes(1000 * BATCH_SIZE, seed=1)
        loader = graph.loader(seeds, FANOUT, batch_size=BATCH_SIZE, features=["x"])
        note("Filling the cache")
        batches = iter(loader)
        for _ in islice(batches, 40):
            pass
        for _ in range(rounds):
            rates, ids = take_turn(loader, batches)
            pages = fio_reads(streaming.largest_segment(directory))
            rates["fio, with a page for each miss"] = pages / rates["Share of rows that miss"]
            rates["PyG over a mapped array"] = peer.rows_per_second(ids, mmap.MADV_NORMAL)
            rates["The same with MADV_RANDOM"] = peer.rows_per_second(ids, mmap.MADV_RANDOM)
            turns.append(rates)
    return turns


def run(rounds: int) -> None:
    folder = WORK / "disk"
    shutil.rmtree(folder, ignore_errors=True)
    streaming.require_disk(2 * NODES * ROW_BYTES + 20 * EDGES)
    try:
        streaming.load_edges(folder / "graph", NODES, EDGES)
        streaming.load_rows(folder / "graph", NODES)
        with mock.patch.dict(os.environ, SHOAL_MEMORY_LIMIT="4Gi"):
            turns = compare(folder / "graph", MappedArray(folder / "x.bin"), rounds)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    columns = {name: [turn[name] for turn in turns] for name in turns[0]}
    names = list(columns)
    facts = names[: names.index("Shoal")]
    print_table([facts, [f"{statistics.median(columns[name]):.2f}" for name in facts]])
    rows = [["Reader", "Rows/s", "Shoal over it"]]
    for name in names[names.index("Shoal") :]:
        ratio = ratio_text(columns["Shoal"], columns[name])
        rows.append([name, f"{statistics.median(columns[name]):,.0f}", ratio])
    print_table(rows)

"""A billion edges, and features of one and a half times the memory, from a stream."""

import os
import shutil
import statistics
import time
from pathlib import Path

import numpy as np

import shoal
from disk import PAGE_BYTES, fio_reads, read_bytes
from job import BATCH_SIZE, FANOUT
from streaming import (
    GIB,
    ROW_BYTES,
    Load,
    largest_segment,
    load_edges,
    load_rows,
    require_disk,
    rows_of,
    size_of,
)
from workspace import WORK, anonymous_mib, print_table, ratio_text, seconds

EDGES = 10**9
# At its fullest, a load has all its rows waiting on the disk.
WAITING_EDGE_BYTES, WAITING_ROW_BYTES = 21, ROW_BYTES + 10


def report_loads(loads: dict[str, Load]) -> None:
    rows = [["Load", "Time", "Most anonymous memory", "Most resident", "Most disk", "Disk after"]]
    for name, each in loads.items():
        memory = [f"{mib:,.0f} MiB" for mib in (each.anonymous_mib, each.resident_mib)]
        space = [f"{size / GIB:.1f} GiB" for size in (each.peak_disk_bytes, each.disk_bytes)]
        rows.append([name, f"{each.seconds:.1f} s", *memory, *space])
    print_table(rows)


def report_sampling(directory: Path) -> None:
    opens = [seconds(lambda: shoal.open(directory, readonly=True).close()) for _ in range(5)]
    with shoal.open(directory, readonly=True) as graph:
        seeds = graph.random_nodes(200 * BATCH_SIZE, seed=0)
        loader = graph.loader(seeds, FANOUT, batch_size=BATCH_SIZE)
        passes = [seconds(lambda: sum(len(batch.n_id) for batch in loader)) for _ in range(3)]
        rates = ", ".join(f"{len(loader) / elapsed:.1f}" for elapsed in passes)
        print(f"{size_of(directory) / GIB:.1f} GiB open in {1e3 * statistics.median(opens):.1f} ms")
        print(f"Batches/s with no features, in three passes: {rates}\n", flush=True)


def report_features(directory: Path) -> None:
    """Two batches from an empty cache, as a slow disk takes minutes for each."""
    with shoal.open(directory, readonly=True) as graph:
        seeds = graph.random_nodes(200 * BATCH_SIZE, seed=0)
        for _ in graph.loader(seeds, FANOUT, batch_size=BATCH_SIZE):  # Reads the lists in.
            pass
        loader = graph.loader(seeds[: 2 * BATCH_SIZE], FANOUT, batch_size=BATCH_SIZE, features="x")
        limits = [fio_reads(largest_segment(directory))]
        before, start = read_bytes(), time.perf_counter()
        batches = list(loader)
        elapsed, pages = time.perf_counter() - start, (read_bytes() - before) / PAGE_BYTES
        limits.append(fio_reads(largest_segment(directory)))
        print(f"{loader.stats()}\nAnonymous memory: {anonymous_mib():,.0f} MiB")
    assert all(np.array_equal(batch.features["x"], rows_of(batch.n_id)) for batch in batches)
    rows = sum(len(batch.n_id) for batch in batches)
    print(
        f"With features: {len(batches) / elapsed:.3f} batches/s, {rows / elapsed:,.0f} rows/s, "
        f"{pages / elapsed:,.0f} pages/s. fio before and after: {limits[0]:,.0f} and "
        f"{limits[1]:,.0f} pages/s\n"
    )


def run(rounds: int) -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    nodes = -(-3 * memory // (2 * ROW_BYTES))
    directory, features = WORK / "scale.graph", nodes * WAITING_ROW_BYTES
    shutil.rmtree(directory, ignore_errors=True)
    require_disk(max(EDGES * WAITING_EDGE_BYTES, features + EDGES // 10 * WAITING_EDGE_BYTES))
    try:
        small = [load_edges(directory, nodes // 10, EDGES // 10) for _ in range(rounds)]
        loads = {"100M edges": sorted(small, key=lambda each: each.seconds)[rounds // 2]}
        loads["1B edges"] = load_edges(directory, nodes, EDGES)
        times = [loads["1B edges"].seconds / 10] * rounds, [each.seconds for each in small]
        print(f"The time for each edge, at 1B over 100M: {ratio_text(*times)}\n")
        report_sampling(directory)
        if shutil.disk_usage(WORK).free < features + GIB:
            print("The disk is too small for both at once, so the features get 100M edges.\n")
            load_edges(directory, nodes, EDGES // 10)
        loads["Features"] = load_rows(directory, nodes)
        report_loads(loads)
        report_sampling(directory)
        report_features(directory)
    finally:
        shutil.rmtree(directory, ignore_errors=True)

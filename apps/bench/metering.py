"""What a loader's metrics cost: its speed with and without them, and memory over many calls."""

import statistics
from collections import deque
from pathlib import Path

import numpy as np

import shoal
from job import BATCH_SIZE, BATCHES_PER_PASS, FANOUT
from propagating import loaded
from workspace import anonymous_mib, note, print_table, ratio_text, seconds


def pass_seconds(loader: shoal.Loader[shoal.Batch]) -> float:
    return seconds(lambda: deque(loader, maxlen=0))


def run(folder: Path, rounds: int) -> None:
    note("Measuring the metrics")
    seeds = np.resize(np.load(folder / "train.npy"), BATCH_SIZE * BATCHES_PER_PASS)
    with loaded(folder) as directory, shoal.open(directory / "g") as graph:
        rows = [["Job", "A batch", "Time with metrics over time without"]]
        jobs = {"Standard": (seeds, FANOUT, BATCH_SIZE), "One seed a batch": (seeds[:2000], [1], 1)}
        for name, (inputs, fanout, size) in jobs.items():
            on, off = (
                graph.loader(inputs, fanout, batch_size=size, seed=0, stats=stats)
                for stats in (True, False)
            )
            pairs = [(pass_seconds(on), pass_seconds(off)) for _ in range(10 * rounds + 1)][1:]
            with_them, without = zip(*pairs, strict=True)
            each = f"{1e6 * statistics.median(without) / len(on):,.0f} µs"
            rows.append([name, each, ratio_text(with_them, without, digits=3)])
        print_table(rows)

        sizes = []
        for _ in range(4):
            for _ in range(25):
                pass_seconds(on)
            sizes.append(f"{anonymous_mib():.1f}")
        print(f"Anonymous memory after each 50,000 batches: {', '.join(sizes)} MiB\n")

"""Small durable writes on a loaded graph: their rate, and what they cost a loader."""

import shutil
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import shoal
from job import BATCH_SIZE, FANOUT
from workspace import note, print_table, seconds

BATCH_EDGES = 10_000
STEADY_EDGES_PER_S = 50_000


@contextmanager
def loaded(folder: Path) -> Iterator[shoal.Graph]:
    directory = folder / "written.graph"
    shutil.rmtree(directory, ignore_errors=True)
    with shoal.open(directory) as graph:
        src, dst = np.load(folder / "edges.npy")
        graph.add_nodes(range(len(np.load(folder / "y.npy", mmap_mode="r"))))
        graph.add_edges(src, dst)
        yield graph
    shutil.rmtree(directory)


def write_rate(graph: shoal.Graph, batches: int, read_each: bool = False) -> float:
    """Edges a second. There are enough batches for background compaction to run meanwhile."""
    before = graph.info()
    edges = np.random.default_rng(0).integers(before["nodes"], size=(batches, 2, BATCH_EDGES))
    start = time.perf_counter()
    for src, dst in edges:
        graph.add_edges(src, dst)
        if read_each:
            graph.sample_neighbors(dst[:1])
    # Inside the timing, because a read applies the writes that wait.
    assert graph.info()["edges"] == before["edges"] + batches * BATCH_EDGES
    elapsed = time.perf_counter() - start
    return batches * BATCH_EDGES / elapsed


def loader_share(graph: shoal.Graph, idle: shoal.Graph, folder: Path) -> tuple[float, float]:
    """The loader's speed under steady writes over its speed on `idle`, and the writes' rate.

    The writes pause while `idle` is timed, so that the two can be interleaved.
    """
    nodes, seeds = graph.info()["nodes"], np.load(folder / "train.npy")
    rng, loaders = (
        np.random.default_rng(1),
        [g.loader(seeds, FANOUT, batch_size=BATCH_SIZE) for g in (idle, graph)],
    )
    written, interval = 0, BATCH_EDGES / STEADY_EDGES_PER_S

    def write(stop: threading.Event) -> None:
        nonlocal written
        due = time.perf_counter()
        while not stop.wait(max(0, due - time.perf_counter())):
            src, dst = rng.integers(nodes, size=(2, BATCH_EDGES))
            graph.add_edges(src, dst)
            written, due = written + BATCH_EDGES, due + interval

    def epoch(loader: shoal.Loader[shoal.Batch]) -> float:
        return seconds(lambda: sum(1 for _ in loader))

    idle_s = busy_s = 0.0
    while busy_s < 25:
        idle_s += epoch(loaders[0])
        stop = threading.Event()
        writer = threading.Thread(target=write, args=[stop])
        writer.start()
        busy_s += epoch(loaders[1])
        stop.set()
        writer.join()
    return idle_s / busy_s, written / busy_s


def hub_cost(graph: shoal.Graph) -> tuple[float, float]:
    """Median seconds to add an edge to a node of degree 1,000,000, and to a small one, and read."""
    hub, small = 0, 1
    graph.add_edges(np.arange(10**6), np.full(10**6, hub))

    def add(node: int) -> float:
        return seconds(lambda: (graph.add_edges([2], [node]), graph.sample_neighbors([2], 1)))

    times = [(add(hub), add(small)) for _ in range(200)]
    return statistics.median(t[0] for t in times), statistics.median(t[1] for t in times)


def run(folder: Path) -> None:
    note("Writing")
    with loaded(folder) as graph:
        rate = write_rate(graph, batches=1000)
        read_rate = write_rate(graph, batches=200, read_each=True)
    note("Sampling while writing")
    with loaded(folder) as graph:
        with shoal.open(folder / "written.graph", readonly=True) as idle:
            share, steady = loader_share(graph, idle, folder)
        hub, small = hub_cost(graph)
    print_table(
        [
            ["Measure", "Result"],
            ["Durable `add_edges`, 1,000 batches of 10,000", f"{rate / 1e6:.2f}M edges/s"],
            ["The same with a read after each, 200 batches", f"{read_rate / 1e6:.2f}M edges/s"],
            [
                f"Share of its idle speed that a loader keeps at {steady:,.0f} edges/s",
                f"{share:.0%}",
            ],
            [
                "One edge to a node of degree 1M; to a small node",
                f"{1e3 * hub:.2f} ms; {1e3 * small:.2f} ms",
            ],
        ]
    )

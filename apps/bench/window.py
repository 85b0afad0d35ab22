"""A sliding window: what a long stream costs, and what it costs a loader and an online service."""

import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import shoal
from job import BATCH_SIZE, FANOUT
from make_graph import FEATURES, draw_ranks
from servers import Servers
from workspace import anonymous_mib, note, print_table, ratio_text, seconds

WINDOWS = 4
STEADY_EDGES_PER_S = 50_000


class Stream:
    """Edges with a power law's degrees, whose time is their number. One in 20 is late, by up to a
    tenth of the window. For every 10,000 there are 100 updated rows, 10 removed pairs and one
    removed node, and 50 times in a window the oldest expire.
    """

    def __init__(self, graph: shoal.Graph, nodes: int, window: int) -> None:
        self.graph, self.nodes, self.window = graph, nodes, window
        self.rng = np.random.default_rng(0)
        self.ids = self.rng.permutation(nodes)
        self.rows = self.rng.random((100, FEATURES), dtype=np.float32)
        self.now = self.bytes = 0
        self.rates: list[float] = []

    def ends(self, count: int) -> NDArray[np.int64]:
        return self.ids[draw_ranks(self.rng, self.nodes, 2 * count)].reshape(2, count)

    def fill(self) -> None:
        self.graph.set_features(self.ids, {"x": np.resize(self.rows, (self.nodes, FEATURES))})
        src, dst = self.ends(self.window)
        self.graph.add_edges(src, dst, time=np.arange(self.window))
        self.now = self.window

    def take_rate(self) -> str:
        """Of the steady writes since the last call."""
        rates, self.rates = self.rates, []
        return f"{statistics.mean(rates):,.0f} edges/s"

    def write(self, count: int) -> None:
        src, dst = self.ends(count)
        delays = (self.rng.random(count) < 0.05) * self.rng.integers(self.window // 10, size=count)
        self.graph.add_edges(src, dst, time=self.now + np.arange(count) - delays)
        self.now += count
        self.bytes += 24 * count
        if self.now % 10_000 == 0:
            self.graph.set_features(dst[:100], {"x": self.rows})
            self.graph.remove_edges(src[:10], dst[:10])
            self.graph.remove_nodes(self.rng.integers(self.nodes, size=1))
            self.bytes += self.rows.nbytes + 8 * 121
        if self.now % (self.window // 50) == 0:
            self.graph.expire(self.now - self.window)

    @contextmanager
    def steady(self, count: int) -> Iterator[None]:
        """Writes beside the block, `count` edges at a time, and notes the rate that it kept."""
        stop, start, first = threading.Event(), time.perf_counter(), self.now

        def write() -> None:
            while not stop.wait(
                start + (self.now - first) / STEADY_EDGES_PER_S - time.perf_counter()
            ):
                self.write(count)

        writer = threading.Thread(target=write)
        writer.start()
        yield
        stop.set()
        writer.join()
        self.rates.append((self.now - first) / (time.perf_counter() - start))


def written_bytes() -> int:
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


def disk_mib(directory: Path) -> float:
    total = 0
    for path in directory.iterdir():
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 2**20


def run_windows(stream: Stream, directory: Path, windows: int) -> None:
    rows = [["Window", "Edges/s", "Peak memory", "Peak disk", "Written / changed"]]
    for number in range(1, windows + 1):
        memory = disk = 0.0
        start, written, changed = time.perf_counter(), written_bytes(), stream.bytes
        for _ in range(stream.window // 10_000):
            stream.write(10_000)
            memory, disk = max(memory, anonymous_mib()), max(disk, disk_mib(directory))
        assert 0.95 < stream.graph.info()["edges"] / stream.window <= 1
        rate = stream.window / (time.perf_counter() - start)
        ratio = (written_bytes() - written) / (stream.bytes - changed)
        rows.append(
            [str(number), f"{rate:,.0f}", f"{memory:.0f} MiB", f"{disk:.0f} MiB", f"{ratio:.1f}"]
        )
        note(" ".join(rows[-1]))
    print_table(rows)


def run_loader(stream: Stream, rounds: int) -> None:
    seeds = stream.rng.choice(stream.graph.nodes(), 80 * BATCH_SIZE, replace=False)
    loader = stream.graph.loader(seeds, FANOUT, batch_size=BATCH_SIZE, skip_removed=True)

    def rate() -> float:
        start, batches = time.perf_counter(), 0
        while time.perf_counter() - start < 4:
            batches += sum(1 for _ in loader)
        return batches / (time.perf_counter() - start)

    idle, busy = [], []
    for _ in range(rounds):
        idle.append(rate())
        with stream.steady(10_000):
            busy.append(rate())
    stream.graph.compact()
    print_table(
        [
            ["A loader", "Result"],
            [f"At {stream.take_rate()}, over its idle speed", ratio_text(busy, idle)],
            ["Idle, over its speed once compacted", ratio_text(idle, [rate()] * rounds)],
        ]
    )


def online_row(name: str, stream: Stream, rounds: int) -> list[str]:
    def requests() -> list[float]:
        """One every 2 ms for 4 s, each for a node that has just had an edge."""
        times = []
        for seed in stream.ends(2000)[0]:
            time.sleep(0.002)
            start = time.perf_counter()
            with suppress(shoal.Error):  # A few have been removed.
                stream.graph.sample([seed], [10, 10], features="x", fill=0)
                times.append(time.perf_counter() - start)
        assert len(times) > 1900
        return times

    idle, busy = [], []
    for _ in range(rounds):
        idle += requests()
        with stream.steady(1000):
            busy += requests()
    stream.write(-stream.now % 10_000 or 10_000)
    cuts = [np.percentile(times, [50, 99]) * 1e3 for times in (idle, busy)]
    cells = [f"{p50:.2f}, {p99:.2f} ms" for p50, p99 in cuts]
    return [name, stream.take_rate(), *cells, f"{cuts[1][1] / cuts[0][1]:.1f}x"]


def medians_ms(*calls: Callable[[int], object], count: int = 300) -> list[float]:
    """Of calls that take turns."""
    times = [[seconds(lambda: call(i)) for call in calls] for i in range(count)]  # noqa: B023
    return [1e3 * statistics.median(column) for column in zip(*times, strict=True)]


def single_writes_row(directory: Path, nodes: int, edges: int) -> list[str]:
    """Each write is followed by a read, because an embedded addition is applied only then."""
    with shoal.open(directory) as graph, (directory / "bare").open("ab", 0) as bare:
        stream = Stream(graph, nodes, edges)
        src, dst = stream.ends(edges // 2)
        graph.add_edges(np.concatenate([src, dst]), np.concatenate([dst, src]))
        del src, dst
        graph.check()
        some = stream.rng.choice(nodes, 3000, replace=False)
        degrees = np.diff(graph.sample_neighbors(some).offsets)
        ordinary = some[np.argsort(abs(degrees - np.median(degrees)), kind="stable")]

        def add(i: int) -> None:
            graph.add_edges(ordinary[-i - 1 :][:1], ordinary[-i - 2 :][:1])
            graph.sample_neighbors(ordinary[-i - 2 :][:1], 10)

        def remove(i: int) -> None:
            graph.remove_nodes(ordinary[i : i + 1])
            graph.sample_neighbors(ordinary[i : i + 1], 10)

        def sync(_: int) -> None:
            bare.write(bytes(1000))
            os.fdatasync(bare.fileno())

        times = medians_ms(sync, add, remove)
    size = f"{edges / 1e6:.0f}M edges, median degree {np.median(degrees):.0f}"
    return [size, *(f"{ms:.2f} ms" for ms in times)]


def schema_row(directory: Path, types: int) -> list[str]:
    with shoal.open(directory) as graph:
        graph.set_features([0], {f"feature {i}": [i] for i in range(types)})
        relations = np.repeat([f"relation {i}" for i in range(types)], 127)
        ids = np.arange(len(relations)) % 127
        graph.load_edges({"src": ids, "dst": ids, "relation": relations}, relation="relation")
        type = "node", "relation 0", "node"
        times = medians_ms(
            lambda i: graph.add_edges([i], [0], type=type),
            lambda i: graph.sample_neighbors([0], 10, type=type),
        )
    return [f"{types:,}", *(f"{ms:.2f} ms" for ms in times)]


def run(folder: Path, nodes: int, window: int, rounds: int, windows: int = WINDOWS) -> None:
    def scratch() -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(dir=folder)

    online = [["One seed", "Writes", "Idle p50, p99", "Under writes", "p99 over idle"]]
    with scratch() as directory, shoal.open(directory) as graph:
        note("Streaming")
        stream = Stream(graph, nodes, window)
        stream.fill()
        run_windows(stream, Path(directory), windows)
        online.append(online_row("Embedded", stream, rounds))
        run_loader(stream, rounds)
    with Servers(folder, 3, replicas=2) as servers:
        stream = Stream(servers.graph, nodes, window)
        stream.fill()
        online.append(online_row("Three servers", stream, rounds))
    print_table(online)

    rows = [["Graph", "Bare append and sync", "Add an edge, and read", "Remove a node, and read"]]
    for factor in (1, 10):
        with scratch() as directory:
            rows.append(single_writes_row(Path(directory), factor * nodes, factor * window))
    print_table(rows)

    rows = [["Edge types, and features", "Add an edge", "The next read"]]
    for types in (1, 100, 1000):
        with scratch() as directory:
            rows.append(schema_row(Path(directory), types))
    print_table(rows)

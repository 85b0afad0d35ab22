"""Writers and readers of one cluster, checked against what the promises allow them to see."""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

import model
import shoal
from cluster import eventually

# One in each of 13 partitions. Every write gives each an edge from a node of its own, so their
# lists all spell out the history: entry v - 1 is the write of version v.
TARGETS = np.arange(13)


def populate(graph):
    rng = np.random.default_rng(0)
    graph.add_edges(*rng.integers(5000, size=(2, 300_000)))
    graph.set_features(range(5000), {"x": rng.random((5000, 32))})
    graph.compact()
    graph.add_edges(*rng.integers(5000, size=(2, 1000)))
    graph.remove_edges([1, 2], [3, 4])


def epoch(graph):
    return iter(graph.loader(range(5000), [5, 5], batch_size=100, features="x", seed=1))


class RandomWriter:
    """Small writes of every kind, none of which may fail. `expected` is the model of them."""

    def __init__(self):
        self.expected, self.versions, self.stopping = model.Model(), 0, threading.Event()
        self.longest_s = 0.0

    def run(self, address, seed):
        with shoal.open(address, threads=1, shared_memory=False) as graph:
            while self.versions < 3 or not self.stopping.wait(0.002):
                step = model.random_write(seed, self.versions, "dense")
                if step[0] == "load_nodes":
                    step = "add_nodes", (step[1][0]["id"],), {}
                began = time.monotonic()
                assert model.apply(graph, step) == self.versions + 1
                self.longest_s = max(self.longest_s, time.monotonic() - began)
                model.apply(self.expected, step)
                self.versions += 1

    def advance(self, count):
        goal = self.versions + count
        eventually(lambda: self.versions >= goal or (self.job.done() and self.job.result()))


@contextmanager
def random_writes(address, seed=0):
    with ThreadPoolExecutor(1) as pool:
        writer = RandomWriter()
        writer.job = pool.submit(writer.run, address, seed)
        try:
            yield writer
        finally:
            writer.stopping.set()
            writer.job.result()


class Workload:
    """With no `folder` for their files, its writers make no loads."""

    def __init__(self, address, folder, writers=3, readers=2, **options):
        self.open = lambda **more: shoal.open(
            address, threads=1, shared_memory=False, **options, **more
        )
        self.folder, self.sources = folder, itertools.count(100)
        self.acknowledged, self.refused, self.in_doubt = {}, set(), set()
        self.reads, self.histories = 0, []
        self.stopping, self.pool = threading.Event(), ThreadPoolExecutor(writers + readers)
        self.jobs = [(self.write, i) for i in range(writers)] + [
            (self.read, i) for i in range(readers)
        ]

    def __enter__(self):
        with self.open() as graph:
            self.acknowledged[99] = graph.add_edges([99] * len(TARGETS), TARGETS)
        self.running = [self.pool.submit(*job) for job in self.jobs]
        return self

    def __exit__(self, failure, *rest):
        self.stopping.set()
        for job in self.running:
            job.result()
        if failure is None:
            self.verify()

    def advance(self, count, writes=True):
        """Waits for that many more reads, and writes."""
        reads, written = self.reads + count, len(self.acknowledged) + count * writes

        def has_advanced():
            for job in self.running:
                assert not job.done(), job.result()
            return self.reads >= reads and len(self.acknowledged) >= written

        eventually(has_advanced)

    def history(self, graph):
        with graph.snapshot() as snapshot:
            batch = snapshot.sample(TARGETS, [-1])
        lists = batch.n_id[batch.edge_index[0]].reshape(len(TARGETS), batch.version)
        assert (lists == lists[0]).all(), "a read mixed versions"
        return lists[0].tolist()

    def write(self, number):
        with self.open() as graph:
            for step in itertools.count():
                if self.stopping.wait(0.02):
                    return
                source = next(self.sources)
                try:
                    if number == 0 and step % 5 == 0 and self.folder:
                        path = self.folder / "edges"
                        path.write_text("".join(f"{source} {target}\n" for target in TARGETS))
                        self.acknowledged[source] = graph.load_edges(path)
                    else:
                        self.acknowledged[source] = graph.add_edges(
                            [source] * len(TARGETS), TARGETS
                        )
                except shoal.Error as error:
                    assert error.code in (
                        "unavailable",
                        "not_ready",
                        "refused",
                        "outcome_unknown",
                    ), error
                    (self.in_doubt if error.code == "outcome_unknown" else self.refused).add(source)
                    continue
                if step % 4 == 0:
                    assert source in self.history(graph), "a handle did not see its own write"

    def read(self, number):
        with self.open(forward=number == 1) as graph:
            last = []
            while not self.stopping.wait(0.01):
                seen = self.history(graph)
                assert seen[: len(last)] == last, "a read went back"
                last, self.reads = seen, self.reads + 1
            self.histories.append(last)

    def verify(self):
        with self.open() as graph:
            final = self.history(graph)
            graph.check()
        assert max(Counter(final).values()) == 1, "a write was applied twice"
        assert all(final[version - 1] == source for source, version in self.acknowledged.items())
        assert set(final) <= self.acknowledged.keys() | self.in_doubt, "a refused write was applied"
        assert all(final[: len(seen)] == seen for seen in self.histories)
        print(
            len(final),
            "versions,",
            len(self.refused),
            "refused,",
            len(self.in_doubt),
            "in doubt,",
            self.reads,
            "reads",
        )

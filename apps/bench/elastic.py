"""A cluster on etcd: how long a takeover stops writes, what resizing costs, and more servers."""

import hashlib
import itertools
import random
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import shoal
from cluster import cpu_seconds, loader_of
from job import BATCH_SIZE, FANOUT
from loading import edges_tsv
from servers import Servers
from workspace import WORK, note, print_table

Info = dict[str, Any]


@contextmanager
def on_etcd(folder: Path, count: int, room: int = 0, **options: Any) -> Iterator[Servers]:
    port = random.randrange(7_000, 9_000)
    url, peer = (f"http://127.0.0.1:{port + offset}" for offset in range(2))
    with ExitStack() as stack:
        servers = stack.enter_context(Servers(folder, count + room, 2, etcd=url))
        command = ["setpriv", "--pdeathsig", "KILL", str(WORK.parent / "tools/usr/bin/etcd")]
        command += ["--data-dir", str(servers.data / "etcd"), "--listen-peer-urls", peer]
        command += ["--listen-client-urls", url, "--advertise-client-urls", url]
        etcd = servers.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        servers.callback(etcd.kill)
        for number in range(count):
            servers.start(number)
        servers.open(shared_memory=False, **options)
        settle(servers.graph, count)
        yield servers


def settle(graph: shoal.Graph, count: int) -> Info:
    while True:
        info = graph.info()
        states = [server["state"] for server in info["servers"]]
        has_leader = any(server["leader"] for server in info["servers"])
        if states == ["serving"] * count and has_leader and not info["moving_partitions"]:
            return info
        time.sleep(0.25)


@contextmanager
def writing(address: str, pause_s: float) -> Iterator[list[float]]:
    """Adds 100 edges at a time, and yields how long each write took. Each must apply once."""
    took: list[float] = []
    stopping, rng = threading.Event(), np.random.default_rng(0)

    def write() -> None:
        with shoal.open(address, threads=1, shared_memory=False) as graph:
            first = graph.info()["version"]
            while not stopping.wait(pause_s):
                began = time.perf_counter()
                version = graph.add_edges(*rng.integers(1000, size=(2, 100)))
                took.append(time.perf_counter() - began)
                assert version == first + len(took)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield took
        finally:
            stopping.set()
            writer.result()


def takeover(folder: Path, rounds: int) -> None:
    note("Losing the leader")
    faults = {"killed": signal.SIGKILL, "paused": signal.SIGSTOP, "stopped": signal.SIGTERM}
    waits: dict[str, list[float]] = {name: [] for name in faults}
    with on_etcd(folder, 3) as servers:
        for _, (name, fault) in itertools.product(range(rounds), faults.items()):
            leader = next(s for s in settle(servers.graph, 3)["servers"] if s["leader"])
            number = servers.peers.split(",").index(leader["address"])
            with writing(servers.address, 0) as took:
                time.sleep(0.5 + random.random())
                servers.processes[number].send_signal(fault)
                time.sleep(6)
            waits[name].append(max(took))
            if fault == signal.SIGSTOP:
                servers.processes[number].send_signal(signal.SIGCONT)
            else:
                servers.processes[number].wait()
                servers.start(number)
    rows = [["The leader is", "Longest write, median", "Worst"]]
    rows += [[n, f"{statistics.median(s):.2f} s", f"{max(s):.2f} s"] for n, s in waits.items()]
    print_table(rows)


def resizing(folder: Path) -> None:
    """One long epoch. A batch's hash covers its ids, its edges and a column of its features."""
    note("Growing from 3 servers to 5, and shrinking to 2")
    seeds = np.resize(np.load(folder / "train.npy"), 2000 * BATCH_SIZE)

    def hashes(graph: shoal.Graph | shoal.Snapshot) -> Iterator[bytes]:
        for batch in graph.loader(seeds, FANOUT, batch_size=BATCH_SIZE, features=["x"], seed=0):
            parts = batch.n_id, batch.edge_index[:, ::16], batch.features["x"][::16, 0]
            yield hashlib.sha1(b"".join(part.tobytes() for part in parts)).digest()

    with (
        ThreadPoolExecutor(1) as pool,  # A server dies with the thread that started it.
        on_etcd(folder, 3, room=2) as servers,
        shoal.open(servers.address) as watcher,
    ):
        servers.load()
        stored = sum(path.stat().st_size for path in servers.data.glob("*/*.segment"))
        peers, moved = servers.peers.split(","), dict[str, int]()

        def grow() -> None:
            for number in (3, 4):
                servers.start(number)
            settle(watcher, 5)

        def shrink() -> None:
            with ThreadPoolExecutor(3) as drains:
                list(drains.map(lambda peer: shoal.drain(servers.address, peer), peers[:3]))

        steps = {
            "3 servers": (lambda: time.sleep(15), 0.0),
            "Growing to 5": (grow, 2 / 5),
            "5 servers": (lambda: time.sleep(15), 0.0),
            "Shrinking to 2": (shrink, 3 / 5),
            "2 servers": (lambda: time.sleep(15), 0.0),
        }
        rows = [["Under writes", "Seconds", "Batches/s", "Longest wait", "Moved / least possible"]]
        watcher.tag("start")
        epoch = hashes(servers.graph)
        seen = list(itertools.islice(epoch, 40))  # Its cache learns which rows are read most.
        with writing(servers.address, 0.02):
            for name, (step, share) in steps.items():
                before, times, done = sum(moved.values()), [time.perf_counter()], pool.submit(step)
                while not done.done():
                    seen.append(next(epoch))
                    times.append(time.perf_counter())
                done.result()
                moved |= {s["address"]: s["moved_bytes"] for s in watcher.info()["servers"]}
                seconds = times[-1] - times[0]
                rows.append([name, f"{seconds:.1f}", f"{(len(times) - 1) / seconds:.2f}"])
                rows[-1].append(f"{np.diff(times).max():.2f} s")
                rows[-1].append(
                    f"{(sum(moved.values()) - before) / stored / share:.2f}" if share else ""
                )
        with watcher.snapshot("start") as start:
            assert list(itertools.islice(hashes(start), len(seen))) == seen
    print_table(rows)


def sizes(folder: Path) -> None:
    rows = [["Servers", "Batches/s", "Requests a batch", "Writes/s", "Connections of a server"]]
    rows[0] += ["Its memory, empty", "Share of a core when idle: all servers", "etcd"]
    for count in (2, 8, 32):
        note(f"{count} servers")
        with on_etcd(folder, count, feature_cache=0) as servers:
            processes = [psutil.Process(each.pid) for each in servers.processes.values()]
            memory = statistics.median(p.memory_full_info().uss for p in processes)
            loader = loader_of(servers.load().graph, folder)
            sum(1 for _ in loader)
            requests, began = servers.graph.traffic()["requests"], time.perf_counter()
            batches = sum(1 for _ in loader)
            rate = batches / (time.perf_counter() - began)
            requests = servers.graph.traffic()["requests"] - requests
            with writing(servers.address, 0) as took:
                time.sleep(5)
            connections = statistics.median(len(p.net_connections()) - 1 for p in processes)
            time.sleep(3)
            (etcd,) = (p for p in psutil.Process().children() if p.name() == "etcd")
            idle_s, groups = 10, [processes, [etcd]]
            before = [sum(cpu_seconds(p.pid) for p in group) for group in groups]
            time.sleep(idle_s)
            after = [sum(cpu_seconds(p.pid) for p in group) for group in groups]
        rows.append([str(count), f"{rate:.2f}", f"{requests / batches:.0f}"])
        rows[-1] += [
            f"{len(took) / sum(took):.0f}",
            f"{connections:.0f}",
            f"{memory / 2**20:.0f} MiB",
        ]
        rows[-1] += [f"{(b - a) / idle_s:.1%}" for a, b in zip(before, after, strict=True)]
    print_table(rows)


def run(folder: Path, rounds: int) -> None:
    edges_tsv(folder)
    takeover(folder, rounds)
    resizing(folder)
    sizes(folder)

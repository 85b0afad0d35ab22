"""A cluster beside DistDGL, what a batch puts on the network, and what losing a server costs."""

import os
import signal
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import shoal
from job import BATCH_SIZE, FANOUT, Job
from loading import edges_tsv
from sampling import ratio, run_pass, start
from servers import Servers
from workspace import note, peer_python, print_table


def beside_distdgl(folder: Path, with_peer: bool, rounds: int) -> None:
    names = {"shoal-bound": "Shoal, bound to one server", "shoal-tcp": "Shoal, both over TCP"}
    names |= {"limit": "Copying the rows alone", "limit-tcp": "Sending them over TCP alone"}
    if with_peer:
        peer_python("dgl")  # Installed before the clock starts.
        names["distdgl"] = "DistDGL, bound to one server"
    with ExitStack() as stack:
        processes, first_batch_s = {}, {}
        for contender, name in names.items():
            note(name)
            began = time.perf_counter()
            job = Job(contender, str(folder), min(2, len(os.sched_getaffinity(0))), features=True)
            processes[contender] = stack.enter_context(start(job))
            first_batch_s[contender] = run_pass(processes[contender])["first_batch_at"] - began
        passes = [{name: run_pass(each) for name, each in processes.items()} for _ in range(rounds)]
    rates = {contender: [each[contender] for each in passes] for contender in names}
    rows = [
        ["Two servers", "Feature rows/s", "Batches/s", "Over DistDGL", "From files to first batch"]
    ]
    for contender, name in names.items():
        rows.append(
            [
                name,
                f"{statistics.median(r['rows'] for r in rates[contender]) / 1e6:.2f}M",
                f"{statistics.median(r['batches'] for r in rates[contender]):.1f}",
                ratio(rates[contender], rates["distdgl"], "rows")
                if with_peer and "shoal" in contender
                else "",
                "" if "limit" in contender else f"{first_batch_s[contender]:.1f} s",
            ]
        )
    print_table(rows)


def loader_of(graph: shoal.Graph, folder: Path) -> shoal.Loader[shoal.Batch]:
    seeds = np.resize(np.load(folder / "train.npy"), 20 * BATCH_SIZE)
    return graph.loader(seeds, FANOUT, batch_size=BATCH_SIZE, features=["x"], seed=0)


def traffic(folder: Path) -> None:
    rows = [["Servers", "Round trips a batch", "Requests", "Sent", "Received"]]
    for count in (2, 4, 8):
        note(f"Traffic on {count} servers")
        with Servers(folder, count) as servers:
            loader, before = loader_of(servers.graph, folder), servers.graph.traffic()
            batches = sum(1 for _ in loader)
            each = {
                name: (total - before[name]) / batches
                for name, total in servers.graph.traffic().items()
            }
        rows.append(
            [
                str(count),
                f"{each['rounds']:.1f}",
                f"{each['requests']:.0f}",
                *(f"{each[name] / 1e6:.1f} MB" for name in ("bytes_sent", "bytes_received")),
            ]
        )
    print_table(rows)


def longest_wait(servers: Servers, folder: Path, rank: int, fault: signal.Signals) -> float:
    longest, last = 0.0, time.perf_counter()
    for number, _ in enumerate(loader_of(servers.graph, folder)):
        if number == 5:
            servers.processes[rank].send_signal(fault)
        now = time.perf_counter()
        longest, last = max(longest, now - last) if number > 5 else 0, now
    if fault == signal.SIGKILL:
        servers.processes[rank].wait()
        servers.start(rank)
    servers.processes[rank].send_signal(signal.SIGCONT)
    while any(server["state"] != "serving" for server in servers.graph.info()["servers"]):
        time.sleep(0.1)
    return longest


def cpu_seconds(process_id: int) -> float:
    tasks = Path(f"/proc/{process_id}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def failover(folder: Path) -> None:
    note("Losing servers")
    rows = [["3 servers, 2 replicas", "Rank 0", "Rank 1", "Rank 2"]]
    with Servers(folder, 3, replicas=2) as servers:
        for name, fault in (("killed", signal.SIGKILL), ("paused", signal.SIGSTOP)):
            waits = [longest_wait(servers, folder, rank, fault) for rank in range(3)]
            rows.append(
                [f"Longest wait for a batch once it is {name}", *(f"{s:.2f} s" for s in waits)]
            )
        idle_s, ids = 10, [servers.processes[rank].pid for rank in range(3)]
        time.sleep(1)
        before = list(map(cpu_seconds, ids))
        time.sleep(idle_s)
        shares = [(cpu_seconds(id) - then) / idle_s for id, then in zip(ids, before, strict=True)]
        rows.append(["Share of a core when idle", *(f"{share:.2%}" for share in shares)])
    print_table(rows)


def run(folder: Path, peers: list[str], rounds: int) -> None:
    edges_tsv(folder)
    beside_distdgl(folder, "dgl" in peers, rounds)
    traffic(folder)
    failover(folder)

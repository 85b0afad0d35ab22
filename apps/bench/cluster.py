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

ON_ONE_MACHINE = {
    "shoal": "Shoal, embedded",
    "shoal-local": "Shoal, from the servers' files",
    "shoal-tcp": "Shoal over TCP, a quarter of the rows cached",
    "shoal-uncached": "Shoal over TCP, none cached",
    "limit-tcp": "Sending the rows over TCP alone",
}
ON_A_SHAPED_LINK = {
    "shoal-half": "Shoal with int8, a quarter cached, one server across the link",
    "shoal-tcp": "The same with both servers across it",
}


def beside_distdgl(folder: Path, with_peer: bool, rounds: int, shaped: bool) -> None:
    names = dict(ON_A_SHAPED_LINK if shaped else ON_ONE_MACHINE)
    if with_peer:
        peer_python("dgl")  # Installed before the clock starts.
        names["distdgl"] = "DistDGL, with one server in shared memory"
    cores = min(2, len(os.sched_getaffinity(0)))
    with ExitStack() as stack:
        processes, first_batch_s = {}, {}
        for contender, name in names.items():
            note(name)
            began = time.perf_counter()
            job = Job(contender, str(folder), cores, features=True, int8=shaped, shaped=shaped)
            processes[contender] = stack.enter_context(start(job))
            first_batch_s[contender] = run_pass(processes[contender])["first_batch_at"] - began
            if contender.startswith("shoal"):  # Its cache learns which rows are read most.
                run_pass(processes[contender])
        passes = [{name: run_pass(each) for name, each in processes.items()} for _ in range(rounds)]
    rates = {contender: [each[contender] for each in passes] for contender in names}
    bases = {"shoal": "Over embedded", "distdgl": "Over DistDGL"}
    bases = {contender: title for contender, title in bases.items() if contender in names}
    rows = [["Two servers", "Feature rows/s", "Received a batch", *bases.values()]]
    rows[0].append("From files to first batch")
    for contender, name in names.items():
        received = statistics.median(r["received"] for r in rates[contender])
        rows.append(
            [
                name,
                f"{statistics.median(r['rows'] for r in rates[contender]) / 1e6:.2f}M",
                f"{received / 1e6:.1f} MB" if contender.startswith("shoal") else "",
                *(ratio(rates[contender], rates[base], "rows") for base in bases),
                "" if contender in ("shoal", "limit-tcp") else f"{first_batch_s[contender]:.1f} s",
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
        with Servers(folder, count, shared_memory=False, feature_cache=0).load() as servers:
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
    with Servers(folder, 3, replicas=2, shared_memory=False).load() as servers:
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
    for shaped in (False, True):
        beside_distdgl(folder, "dgl" in peers, rounds, shaped)
    traffic(folder)
    failover(folder)

"""Two hops into a feature on three servers: what the client moves, and everyone's memory."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import shoal
from make_graph import SCALES
from servers import Servers
from streaming import GIB, ROW_BYTES, load_edges, load_rows, require_disk, rows_of
from workspace import WORK, anonymous_mib, note, print_table

BUDGET = "1Gi"


def check(graph: shoal.Graph) -> None:
    """Works a few nodes' results out again from their neighbours."""

    def mean(node: int, hops: int) -> np.ndarray:
        neighbors = graph.sample_neighbors([node]).ids
        if hops == 1 or not len(neighbors):
            return np.asarray(rows_of(neighbors).sum(0, np.float64) / max(len(neighbors), 1))
        return np.asarray(np.mean([mean(other, 1) for other in neighbors], 0))

    nodes = graph.random_nodes(10, seed=0)
    expected = [mean(node, 2) for node in nodes]
    np.testing.assert_allclose(graph.get_features(nodes, ["y"])["y"], expected, rtol=1e-4)


def measure(nodes: int, edges: int) -> list[str]:
    with Servers(WORK, 3, shared_memory=False) as servers, ThreadPoolExecutor() as pool:
        load_edges(servers.address, nodes, edges)
        load_rows(servers.address, nodes)
        note("Propagating")
        graph, pids = servers.graph, [process.pid for process in servers.processes.values()]

        def memory() -> np.ndarray:
            return np.array([anonymous_mib(), *map(anonymous_mib, pids)])

        before, traffic, start = memory(), graph.traffic(), time.perf_counter()
        job, peak = (
            pool.submit(graph.propagate, "x", 2, norm="mean", into="y", memory=BUDGET),
            before,
        )
        while not job.done():
            peak = np.maximum(peak, memory())
            time.sleep(0.02)
        job.result()
        seconds = time.perf_counter() - start
        moved = sum(graph.traffic()[way] - traffic[way] for way in ("bytes_sent", "bytes_received"))
        check(graph)
    return [
        f"{nodes:,}",
        f"{nodes * ROW_BYTES / 2**20:,.0f} MiB",
        f"{seconds:.1f} s",
        f"{moved / 2**20:.1f} MiB",
        f"{peak[0] - before[0]:.0f} MiB",
        f"{before[1:].max():,.0f} MiB",
        f"{peak[1:].max():,.0f} MiB",
    ]


def run() -> None:
    require_disk(30 * GIB)
    nodes, edges = SCALES["medium"]
    head = ["Nodes", "Matrix", "Time", "The client moves", "Its memory grows by"]
    head += ["A server's memory before", f"At most, with `memory={BUDGET}`"]
    print_table([head, *(measure(times * nodes, times * edges) for times in (1, 10))])

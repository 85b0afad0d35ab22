"""What a question costs on the standard graph, and on one ten times its size."""

import statistics
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np

import shoal
from make_graph import SCALES
from streaming import GIB, load_edges, require_disk
from workspace import WORK, print_table, seconds

IDS = 10_000


def questions(graph: shoal.Graph, nodes: int, edges: int) -> dict[str, Callable[[], object]]:
    """Each call asks about other ids, so that none is in the processor's cache."""
    random = np.random.default_rng(0)
    some_nodes, some_edges = (partial(random.integers, n, size=IDS) for n in (nodes, edges))
    graph.set_features(np.arange(nodes), {"split": random.integers(10, size=nodes, dtype=np.int8)})
    graph.set_edge_features(np.arange(0, edges, 10), {"rating": np.ones(edges // 10, np.float32)})
    graph.compact()
    ratings = {"rating": np.zeros(IDS, np.float32)}
    return {
        "`degree`": lambda: graph.degree(some_nodes()),
        "`has_edges`": lambda: graph.has_edges(some_nodes(), some_nodes()),
        "`get_edge_features`": lambda: graph.get_edge_features(some_edges(), "rating", fill=0),
        "`set_edge_features`": lambda: graph.set_edge_features(some_edges(), ratings),
        "Two renames": lambda: [
            graph.rename_feature(*way) for way in (("split", "s"), ("s", "split"))
        ],
        "`nodes(where=)`, a tenth of them": lambda: graph.nodes(where={"split": 3}),
    }


def measure(nodes: int, edges: int, rounds: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        load_edges(folder, nodes, edges)
        with shoal.open(folder, threads=1) as graph:
            medians = {}
            for name, ask in questions(graph, nodes, edges).items():
                warm_up = 50 if "where" not in name else 1  # Blocks are verified when first read.
                times = [seconds(ask) for _ in range(warm_up + rounds)][warm_up:]
                medians[name] = f"{1000 * statistics.median(times):.1f} ms"
            return medians


def run(rounds: int) -> None:
    require_disk(10 * GIB)
    nodes, edges = SCALES["medium"]
    small, large = (measure(times * nodes, times * edges, rounds) for times in (1, 10))
    head = ["Question", f"{edges:,} edges", f"{10 * edges:,} edges"]
    print_table([head, *([name, small[name], large[name]] for name in small)])

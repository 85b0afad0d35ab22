"""A two-layer GraphSAGE for every node on one core, beside PyG's layer-wise inference.

As a script it is one contender: it answers the first line on standard input once it has loaded, and
each later one with the time of a pass, whose result it saves. Its arguments are the contender, the
graph's folder, the kind of graph and a folder to write in.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from job import Job
from make_graph import CLASSES, FEATURES
from sampling import PEER_MALLOC, run_pass
from workspace import note, peer_python, print_table, ratio_text

HIDDEN, BATCH_SIZE = 256, 4096
KINDS = {"plain": "One type", "typed": "Two node types and four edge types, `to_hetero`"}


def graph_and_model(folder: Path, is_typed: bool) -> tuple[Any, Any]:
    import torch
    from torch_geometric.data import Data
    from torch_geometric.nn import GraphSAGE, to_hetero

    from pyg_loaders import heterogeneous

    job, model = Job("", str(folder), 1, features=True), GraphSAGE(FEATURES, HIDDEN, 2, CLASSES)
    if is_typed:
        data, _ = heterogeneous(job)
        model = to_hetero(model, data.metadata())
    else:
        data = Data(x=torch.tensor(job.array("x")), edge_index=torch.tensor(job.array("edges")))
    random = np.random.default_rng(0)  # The contenders have different versions of torch.
    for _, weight in sorted(model.state_dict().items()):
        weight.copy_(torch.from_numpy(random.normal(0, 0.1, weight.shape)))
    return data, model.eval().requires_grad_(False)


def by_pyg(data: Any, model: Any, is_typed: bool) -> Callable[[], Any]:
    """As in PyG's examples/reddit.py: each layer on batches with all their neighbours."""
    import torch
    from torch_geometric.loader import NeighborLoader

    stores = {store._key: store for store in data.node_stores}
    features = {type: store.pop("x") for type, store in stores.items()}
    for type, store in stores.items():
        store.num_nodes = len(features[type])
    loaders = {type: NeighborLoader(data, [-1], type, batch_size=BATCH_SIZE) for type in stores}

    def layer(number: int, x_all: dict[Any, Any], batch: Any, type: Any) -> Any:
        x = {store._key: x_all[store._key][store.n_id] for store in batch.node_stores}
        conv = model.get_submodule(f"convs.{number}")
        if not is_typed:
            return conv(x[type], batch.edge_index)[: batch.batch_size]
        return sum(
            conv["__".join(name)]((x[name[0]], x[type]), edge_index)[: batch[type].batch_size]
            for name, edge_index in batch.edge_index_dict.items()
            if name[2] == type
        )

    def one_pass() -> Any:
        x_all = features
        for number, finish in enumerate((torch.relu, torch.clone)):
            x_all = {
                type: torch.cat([finish(layer(number, x_all, batch, type)) for batch in loader])
                for type, loader in loaders.items()
            }
        return x_all

    return one_pass


def by_shoal(data: Any, model: Any, directory: Path) -> Callable[[], Any]:
    from shoal.pyg import from_data, infer

    graph = from_data(data, directory, threads=1)
    return lambda: infer(graph, model, batch_size=BATCH_SIZE)


def contend(contender: str, folder: Path, kind: str, scratch: Path) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    data, model = graph_and_model(folder, kind == "typed")
    if contender == "pyg":
        one_pass = by_pyg(data, model, kind == "typed")
    else:
        one_pass = by_shoal(data, model, scratch / "graph")
    del data
    input()
    print("{}", flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        result = one_pass()
        seconds = time.perf_counter() - start
        parts = [result[type] for type in sorted(result)] if isinstance(result, dict) else [result]
        np.save(scratch / f"{contender}.npy", np.concatenate(parts))
        print(json.dumps({"seconds": seconds}), flush=True)


def interleaved(folder: Path, kind: str, rounds: int) -> dict[str, list[float]]:
    """Times each contender in turn, and checks every round's results against each other."""
    pythons = {"pyg": peer_python("pyg"), "shoal": Path(sys.executable)}
    times: dict[str, list[float]] = {name: [] for name in pythons}
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(dir=folder))
        processes = {}
        for name, python in pythons.items():
            environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
            environment |= {"GLIBC_TUNABLES": PEER_MALLOC} if name == "pyg" else {}
            command, pipe = (
                [str(python), __file__, name, str(folder), kind, scratch],
                subprocess.PIPE,
            )
            processes[name] = stack.enter_context(
                subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True)
            )
            run_pass(processes[name])  # Returns once it has loaded.
        for _ in range(rounds):
            for name, process in processes.items():
                times[name].append(run_pass(process)["seconds"])
            theirs, ours = (np.load(Path(scratch) / f"{name}.npy") for name in pythons)
            assert np.abs(ours - theirs).max() <= 1e-4 * np.abs(theirs).max()
    return times


def run(folder: Path, rounds: int) -> None:
    rows = [["Graph", "PyG, layer-wise", "`shoal.pyg.infer`", "Speed over PyG"]]
    for kind, title in KINDS.items():
        note(f"Inference on the {kind} graph, on one core")
        theirs, ours = interleaved(folder, kind, rounds).values()
        medians = (f"{statistics.median(own):.1f} s" for own in (theirs, ours))
        rows.append([title, *medians, ratio_text(theirs, ours)])
    print_table(rows)


if __name__ == "__main__":
    contend(sys.argv[1], Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4]))

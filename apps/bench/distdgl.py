"""DistDGL on one host: 2 partitions, 2 servers and 1 client. It runs in DGL's environment.

The client shares memory with server 0, as a trainer does with the server on its machine, and
reaches server 1 over TCP. DGL gives its shared memory the same names on every machine, so each of
the two gets its own /dev/shm. All of it runs in a network namespace that leads nowhere else.
"""

from __future__ import annotations

import atexit
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from job import BATCH_SIZE, FANOUT, Job, Pipeline
from network import FAR, NEAR, ON_FAR_HOST, PRIVATE_SHM, add_far_host

NAME = "graph"


def partition(graph: Path, parts: Path) -> None:
    import dgl
    import torch

    src, dst = torch.from_numpy(np.load(graph / "edges.npy"))
    x = torch.from_numpy(np.load(graph / "x.npy"))
    whole = dgl.graph((src, dst), num_nodes=len(x))
    whole.ndata["x"] = x
    # Random is its faster method, and METIS fails in conda-forge's build.
    original_ids, _ = dgl.distributed.partition_graph(
        whole, NAME, 2, str(parts), part_method="random", return_mapping=True
    )
    np.save(parts / "original_ids.npy", original_ids.numpy())


def start_servers(parts: Path, shaped: bool) -> None:
    if shaped:
        add_far_host()
    near, far = (NEAR, FAR) if shaped else ("127.0.0.1", "127.0.0.1")
    (parts / "hosts").write_text(f"{near} 30050\n{far} 30060\n")
    os.environ |= {
        "DGL_DIST_MODE": "distributed",
        "DGL_IP_CONFIG": str(parts / "hosts"),
        "DGL_CONF_PATH": str(parts / f"{NAME}.json"),
        "DGL_NUM_SERVER": "1",
        "DGL_NUM_CLIENT": "1",
        "DGL_NUM_SAMPLER": "0",
        "DGL_GRAPH_FORMAT": "csc",
        "DGL_ROLE": "client",
    }
    local = ["setpriv", "--pdeathsig", "KILL", sys.executable, __file__, "serve"]
    remote = ["unshare", "--mount", "sh", "-c", f'{PRIVATE_SHM} && exec "$@"', "sh", *local]
    for rank, command in enumerate([local, ON_FAR_HOST * shaped + remote]):
        role = {"DGL_ROLE": "server", "DGL_SERVER_ID": str(rank)}
        with (parts / f"{rank}.log").open("w") as log:
            subprocess.Popen(command, env=os.environ | role, stdout=log, stderr=log)


def pipeline(job: Job) -> Pipeline:
    parts = Path(job.graph) / "distdgl"
    shutil.rmtree(parts, ignore_errors=True)
    atexit.register(shutil.rmtree, parts, ignore_errors=True)
    subprocess.run([sys.executable, __file__, "partition", job.graph, parts], check=True, stdout=2)
    start_servers(parts, job.shaped)

    import dgl
    import torch

    dgl.distributed.initialize(os.environ["DGL_IP_CONFIG"])
    graph = dgl.distributed.DistGraph(NAME, part_config=os.environ["DGL_CONF_PATH"])
    original_ids = np.load(parts / "original_ids.npy")  # Partitioning renumbers the nodes.
    seeds = torch.from_numpy(np.argsort(original_ids)[job.seeds()])
    sampler = dgl.dataloading.NeighborSampler(FANOUT[::-1])
    loader = dgl.dataloading.DistNodeDataLoader(graph, seeds, sampler, batch_size=BATCH_SIZE)

    def measure(batch: Any) -> tuple[int, int]:
        inputs, _, blocks = batch
        return len(graph.ndata["x"][inputs]), sum(block.num_edges() for block in blocks)

    def check(batch: Any) -> None:
        inputs = batch[0][:1000]
        expected = job.array("x")[original_ids[inputs.numpy()]]
        assert np.array_equal(graph.ndata["x"][inputs].numpy(), expected), "wrong features"

    return Pipeline(loader, measure, check)


if __name__ == "__main__":
    if sys.argv[1] == "partition":
        partition(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        import dgl

        dgl.distributed.initialize(os.environ["DGL_IP_CONFIG"])

"""DGL and PyG, each in the fastest correct set-up found for it.

They do different work for one fanout. PyG, like Shoal, expands only the nodes first seen in the
last hop. DGL samples again for every node seen so far, and its edges are summed over its blocks.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from scipy.sparse import csc_matrix

from job import BATCH_SIZE, FANOUT, Job, Pipeline


def _tensors(job: Job, ids: str) -> tuple[Any, ...]:
    """Edges grouped by destination, their weights, the features and the seeds."""
    torch.set_num_threads(job.cores)
    src, dst = job.array("edges")
    nodes = len(job.array("y"))
    values = job.array("weights") if job.weighted else np.ones(len(src), bool)
    csc = csc_matrix((values, (src, dst)), shape=(nodes, nodes))
    return (
        torch.from_numpy(csc.indptr.astype(ids)),
        torch.from_numpy(csc.indices.astype(ids)),
        torch.from_numpy(csc.data) if job.weighted else None,
        torch.from_numpy(np.array(job.array("x"))) if job.features else None,
        torch.from_numpy(job.seeds().astype(ids)),
    )


def _rows(x: Any, nodes: Any) -> int:
    return len(nodes if x is None else x.index_select(0, nodes))


def pyg(job: Job) -> Pipeline:
    from torch_geometric.data import Data
    from torch_geometric.loader import NodeLoader
    from torch_geometric.sampler import NeighborSampler
    from torch_geometric.typing import WITH_PYG_LIB

    if not WITH_PYG_LIB:
        raise SystemExit("pyg-lib is missing, so PyG would not use its fast sampler.")
    indptr, indices, weights, x, seeds = _tensors(job, "int32")
    # Ready CSC arrays spare a sort and each batch's edge permutation, and keep 32-bit ids.
    data = Data(edge_index=torch.empty(2, 0, dtype=torch.long), num_nodes=len(indptr) - 1)
    sampler = NeighborSampler(data, FANOUT, is_sorted=True)
    sampler.colptr, sampler.row, sampler.edge_weight = indptr, indices, weights
    workers = job.cores if job.cores > 1 else 0  # pyg-lib samples a batch on one thread.
    loader = NodeLoader(
        data,
        sampler,
        input_nodes=seeds,
        batch_size=BATCH_SIZE,
        num_workers=workers,
        persistent_workers=workers > 0,
    )
    # Gathering in the consumer spares the workers a copy through shared memory.
    return Pipeline(loader, lambda batch: (_rows(x, batch.n_id), batch.edge_index.size(1)))


def dgl(job: Job) -> Pipeline:
    import dgl as library

    library.utils.set_num_threads(job.cores)
    # With several threads DGL takes its fused path, which gives wrong batches for 32-bit ids.
    indptr, indices, weights, x, seeds = _tensors(job, "int64" if job.cores > 1 else "int32")
    edge_ids = torch.empty(0, dtype=indices.dtype)  # Numbers the edges in CSC order.
    graph = library.graph(("csc", (indptr, indices, edge_ids)), num_nodes=len(indptr) - 1)
    graph = graph.formats("csc")
    if job.weighted:
        graph.edata["w"] = weights
    sampler = library.dataloading.NeighborSampler(
        FANOUT[::-1], prob="w" if job.weighted else None, fused=True
    )
    loader = library.dataloading.DataLoader(graph, seeds, sampler, batch_size=BATCH_SIZE)
    return Pipeline(
        loader, lambda batch: (_rows(x, batch[0]), sum(block.num_edges() for block in batch[2]))
    )

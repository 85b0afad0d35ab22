"""Typed, temporal and link jobs. Both contenders get the same data and the same arguments."""

from __future__ import annotations

import importlib
import itertools
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from job import BATCH_SIZE, BATCHES_PER_PASS, FANOUT, Job, Pipeline

TIMES = 10**9


def node_attributes(job: Job, part: slice = slice(None)) -> dict[str, Any]:
    x = job.array("x")[part]
    return {"x": torch.tensor(x)} if job.features else {"num_nodes": len(x)}


def heterogeneous(job: Job) -> tuple[Any, dict[str, Any]]:
    """Even and odd ids are two node types, which makes four edge types."""
    data, edges, names = HeteroData(), job.array("edges"), ("even", "odd")
    for parity, name in enumerate(names):
        data[name].update(node_attributes(job, slice(parity, None, 2)))
    for source, destination in itertools.product((0, 1), repeat=2):
        chosen = (edges[0] % 2 == source) & (edges[1] % 2 == destination)
        index = torch.from_numpy(np.ascontiguousarray(edges[:, chosen] // 2))
        data[names[source], "to", names[destination]].edge_index = index
    seeds = job.array("train")
    seeds = np.resize(seeds[seeds % 2 == 0] // 2, BATCH_SIZE * BATCHES_PER_PASS)
    return data, {"num_neighbors": [8, 5, 3], "input_nodes": ("even", torch.tensor(seeds))}


def temporal(job: Job) -> tuple[Any, dict[str, Any]]:
    """Edges have random times, and seeds have times in the later half."""
    random, edges, seeds = np.random.default_rng(0), job.array("edges"), job.seeds()
    times = torch.tensor(random.integers(TIMES, size=edges.shape[1]))
    return Data(edge_index=torch.tensor(edges), edge_time=times, **node_attributes(job)), {
        "num_neighbors": FANOUT,
        "input_nodes": torch.tensor(seeds),
        "input_time": torch.tensor(random.integers(TIMES // 2, TIMES, size=len(seeds))),
        "time_attr": "edge_time",
    }


def links(job: Job) -> tuple[Any, dict[str, Any]]:
    edges = torch.tensor(job.array("edges"))
    return Data(edge_index=edges, **node_attributes(job)), {
        "num_neighbors": FANOUT[:2],
        "edge_label_index": edges[:, : BATCH_SIZE * BATCHES_PER_PASS],
        "neg_sampling": "binary",
    }


def check_edges_and_features(job: Job, data: Any, batch: Any, has_edge_ids: bool = True) -> None:
    for store, whole in zip(batch.edge_stores, data.edge_stores, strict=True):
        ends = [batch[store._key[end]] if store._key else store for end in (0, 2)]
        ids = torch.stack([end.n_id[at] for end, at in zip(ends, store.edge_index, strict=True)])
        is_known = not has_edge_ids or torch.equal(ids, whole.edge_index[:, store.e_id])
        assert is_known, "an unknown edge"
    for store, whole in zip(batch.node_stores, data.node_stores, strict=True):
        assert not job.features or torch.equal(store.x, whole.x[store.n_id]), "wrong features"


def pipeline(job: Job) -> Pipeline:
    torch.set_num_threads(job.cores)
    make = next(make for make in (heterogeneous, temporal, links) if make.__name__ == job.loader)
    data, arguments = make(job)
    library = importlib.import_module(
        "shoal.pyg" if job.contender == "shoal" else "torch_geometric.loader"
    )
    loader = library.LinkNeighborLoader if make is links else library.NeighborLoader

    def check(batch: Any) -> None:
        check_edges_and_features(job, data, batch)
        if make is temporal:
            limits = batch.seed_time[batch.batch[batch.edge_index[1]]]
            assert (data.edge_time[batch.e_id] <= limits).all(), "an edge from the future"

    batches = loader(data, batch_size=BATCH_SIZE, **arguments)
    return Pipeline(batches, lambda batch: (batch.num_nodes, batch.num_edges), check)

"""PyG's other samplers, with arguments like its examples'. Both contenders get the same."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from job import BATCHES_PER_PASS, Job, Pipeline
from pyg_loaders import check_edges_and_features, heterogeneous, node_attributes

# PyG's edge sampler draws a number for every edge, for each edge that it wants.
EDGE_SAMPLER_EDGES = 20_000
BATCH_SIZE = 128


def _subgraphs(job: Job, edges: Any, nodes: slice, make: Callable[[Data], Any]) -> Pipeline:
    data = Data(edge_index=torch.tensor(edges), **node_attributes(job, nodes))
    data.n_id, data.e_id = torch.arange(data.num_nodes), torch.arange(data.num_edges)
    return Pipeline(make(data), _size, lambda batch: check_edges_and_features(job, data, batch))


def _one_pass(seeds: Any, batch_size: int = BATCH_SIZE) -> torch.Tensor:
    return torch.as_tensor(seeds[: batch_size * BATCHES_PER_PASS])


def _size(batch: Any) -> tuple[int, int]:
    return batch.num_nodes, batch.num_edges


def shadow(job: Job, library: Any) -> Pipeline:
    arguments = {"node_idx": _one_pass(job.seeds(), 4 * BATCH_SIZE), "batch_size": 4 * BATCH_SIZE}
    return _subgraphs(
        job,
        job.array("edges"),
        slice(None),
        lambda d: library.ShaDowKHopSampler(d, 2, 5, **arguments),
    )


def saint_node(job: Job, library: Any) -> Pipeline:
    make = library.GraphSAINTNodeSampler
    return _subgraphs(
        job, job.array("edges"), slice(None), lambda d: make(d, 6000, BATCHES_PER_PASS)
    )


def saint_edge(job: Job, library: Any) -> Pipeline:
    """On the subgraph among the first nodes."""
    edges, make = job.array("edges"), library.GraphSAINTEdgeSampler
    later_ends = edges.max(axis=0)
    count = np.partition(later_ends, EDGE_SAMPLER_EDGES)[EDGE_SAMPLER_EDGES]
    edges = edges[:, later_ends < count]
    return _subgraphs(job, edges, slice(count), lambda d: make(d, 100, BATCHES_PER_PASS))


def saint_walk(job: Job, library: Any) -> Pipeline:
    make = library.GraphSAINTRandomWalkSampler
    return _subgraphs(
        job, job.array("edges"), slice(None), lambda d: make(d, 6000, 2, BATCHES_PER_PASS)
    )


def hgt(job: Job, library: Any) -> Pipeline:
    data, arguments = heterogeneous(job)
    name, seeds = arguments["input_nodes"]
    loader = library.HGTLoader(data, [512] * 2, (name, _one_pass(seeds)), batch_size=BATCH_SIZE)

    def check(batch: Any) -> None:
        # torch-sparse gives wrong ids to the edges of a node that has more than 50.
        check_edges_and_features(job, data, batch, has_edge_ids=job.contender == "shoal")

    return Pipeline(loader, _size, check)


def _walks(model: Any, starts: Any, is_edge: Callable[[int, int], bool]) -> Pipeline:
    """A batch's "edges" are the steps in its positive windows."""

    def check(batch: Any) -> None:
        assert all(is_edge(*pair) for pair in batch[0][:4, :2].tolist()), "an unknown edge"

    loader = model.loader(batch_size=BATCH_SIZE, sampler=_one_pass(starts).tolist())
    return Pipeline(loader, lambda batch: (batch[0].numel(), batch[0][:, 1:].numel()), check)


def _joins(edges: Any, source: int, target: int) -> bool:
    """A walk stays at a node that has no edges."""
    targets = edges[1][edges[0] == source]
    return target in targets or not len(targets)


def node2vec(job: Job, library: Any) -> Pipeline:
    edges = job.array("edges")
    model = library.Node2Vec(torch.tensor(edges), 1, 20, 10, 10, num_nodes=len(job.array("y")))
    return _walks(model, job.seeds(), lambda *pair: _joins(edges, *pair))


def metapath2vec(job: Job, library: Any) -> Pipeline:
    data, arguments = heterogeneous(job)
    path = [("even", "to", "odd"), ("odd", "to", "even")]
    edges = {name: data[name].edge_index for name in path}
    model = library.MetaPath2Vec(edges, 1, path, 50, 7, 5, 5, data.num_nodes_dict)
    first = edges[path[0]].numpy()
    return _walks(
        model, arguments["input_nodes"][1], lambda u, v: _joins(first, u, v - model.start["odd"])
    )


def pagerank(job: Job, library: Any) -> Pipeline:
    """PyG has no such loader."""
    data = Data(edge_index=torch.tensor(job.array("edges")), **node_attributes(job))
    loader = library.PageRankLoader(data, [10], _one_pass(job.seeds()), batch_size=BATCH_SIZE)

    def check(batch: Any) -> None:
        totals = np.bincount(batch.edge_index[1], batch.edge_weight)
        assert 0 < totals.max() < 1, "shares that are no shares"
        assert not job.features or torch.equal(batch.x, data.x[batch.n_id]), "wrong features"

    return Pipeline(loader, _size, check)


def pipeline(job: Job) -> Pipeline:
    torch.set_num_threads(job.cores)
    makers = shadow, saint_node, saint_edge, saint_walk, hgt, node2vec, metapath2vec, pagerank
    make = next(make for make in makers if make.__name__ == job.loader)
    pygs = "torch_geometric.nn" if make in (node2vec, metapath2vec) else "torch_geometric.loader"
    return make(job, importlib.import_module("shoal.pyg" if job.contender == "shoal" else pygs))

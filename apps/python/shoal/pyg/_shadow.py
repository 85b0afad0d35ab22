"""A stand-in for torch_geometric.loader.ShaDowKHopSampler (Zeng et al., 2021)."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import torch
import torch_geometric.loader as pyg
from numpy.random import Generator
from torch_geometric.data import Batch, Data
from torch_geometric.sampler import SamplerOutput

from shoal._arguments import fanout_of, whole_number
from shoal._arrays import Array
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import Inputs, Window
from shoal.pyg._drawing_loader import engine_seed
from shoal.pyg._errors import checking_arguments
from shoal.pyg._neighbor_loader import NeighborLoader
from shoal.pyg._numbering import distinct, pair_order
from shoal.pyg._sampler import Output, Refine, Sampler, Seeds
from shoal.pyg._subgraphs import (
    require_one_type,
    with_edges,
    with_nodes,
    with_sorted_edges,
)


class EgoSampler(Sampler):
    """Gives each seed a subgraph of its own, in a raw batch whose first nodes are the seeds.

    PyG expands a node each time that it is reached, and draws with replacement only from more
    than `count` neighbours. The engine's trees do neither, which shows from the third hop on, or
    with `replace`. The engine then only batches the seeds, and `_grown` takes the hops.
    """

    def __init__(self, graph: Any, depth: int, count: int, replace: bool) -> None:
        self._depth, self._count, self._replace = depth, count, replace
        self._grows_by_hop = count > 0 and (depth > 2 or replace)
        hops = [] if self._grows_by_hop else [count] * depth
        super().__init__(graph, hops, subgraph_type="induced", disjoint=True)

    def _refiner(self) -> Refine | None:
        return self._grown if self._grows_by_hop else None

    def _grown(self, seeds: RawBatch, random: Generator) -> RawBatch:
        graph = GraphReader(self.graph._native.snapshot_at(seeds.version))
        roots = np.asarray(seeds.nodes[0].keys)
        hops = [(np.arange(len(roots)), roots)]
        for _ in range(self._depth):
            hops.append(self._hop(graph, *hops[-1], random))
        trees, keys = (np.concatenate(column) for column in zip(*hops, strict=True))
        union, places = np.unique(keys, return_inverse=True)
        recipe = self._neighborhood(graph._schema())
        recipe.disjoint = False
        raw = graph._native.sample(recipe, Inputs(union.view(np.uint64)), 0)
        return _split(raw, trees, places, len(roots))

    def _hop(
        self, graph: GraphReader, trees: Array, keys: Array, random: Generator
    ) -> tuple[Array, Array]:
        def draw(chosen: Array, count: int, replace: bool) -> tuple[Array, Array]:
            found, offsets, _, _ = graph._native.neighbors(
                "",
                chosen.view(np.uint64),
                count,
                False,
                False,
                replace,
                engine_seed(random),
                Window(),
            )
            return found.view(np.int64), np.diff(offsets.view(np.int64))

        # One more than is wanted shows which nodes have more than that.
        found, counts = draw(keys, self._count + self._replace, False)
        is_large = counts > self._count
        redrawn, _ = draw(keys[is_large], self._count, True)
        owners = trees[~is_large].repeat(counts[~is_large]), trees[is_large].repeat(self._count)
        return np.concatenate(owners), np.concatenate([found[~is_large.repeat(counts)], redrawn])

    def _output(self, raw: RawBatch, seeds: Seeds, negatives: Any) -> Output:
        out = SamplerOutput(None, None, None, None, metadata=(seeds.input_id, seeds.time))
        out.raw = raw
        return out


class ShaDowKHopSampler(pyg.ShaDowKHopSampler, NeighborLoader):  # type: ignore[misc]
    """Yields a small subgraph around each seed, in place of PyG's `ShaDowKHopSampler`.

    It takes PyG's arguments and gives the same batches, in which `root_n_id` has the positions of
    the seeds. Shoal's own arguments, such as `features` and `seed`, are as in `NeighborLoader`.

    Args:
        data: PyG's `Data`, or a Shoal graph or snapshot with one node type and one edge type. The
            batches of a graph also have `n_id` and `e_id`.
        depth: The number of hops.
        num_neighbors: How many neighbours to draw for each node in each hop, or -1 for all.
        node_idx: The seeds, as ids or a mask. By default they are all the nodes.
        replace: Whether a neighbour may be drawn more than once.
    """

    def __init__(
        self,
        data: Any,
        depth: int,
        num_neighbors: int,
        node_idx: Any = None,
        replace: bool = False,
        **kwargs: Any,
    ) -> None:
        with checking_arguments():
            require_one_type(data, self)
            self.depth, self.replace = whole_number(depth, "depth"), bool(replace)
            count = fanout_of(num_neighbors, "num_neighbors")
        self.is_sparse_tensor = isinstance(data, Data) and "edge_index" not in data
        data = copy.copy(data) if isinstance(data, Data) else data
        sampler = EgoSampler(data, self.depth, count, self.replace)
        NeighborLoader.__init__(self, data, count, node_idx, neighbor_sampler=sampler, **kwargs)
        self.node_idx = self.input_data.node if isinstance(data, Data) else node_idx

    def _assemble(self, out: Output) -> Batch:
        """PyG has the subgraphs one after another, and the nodes of each by id."""
        raw, seeds = out.raw, len(out.metadata[0])
        trees = raw.nodes[0].trees.view(np.int64)
        order = pair_order(trees, raw.nodes[0].keys)
        new_places = np.empty_like(order)
        new_places[order] = np.arange(len(order))
        raw = with_nodes(raw, order, trees := trees[order])
        raw = with_sorted_edges(
            raw, new_places.take(raw.edges[0].edge_index), not self.is_sparse_tensor
        )
        ptr = np.searchsorted(trees, np.arange(seeds + 1))
        batch = Batch(batch=torch.from_numpy(trees), ptr=torch.from_numpy(ptr))
        batch.root_n_id = torch.from_numpy(new_places[:seeds])
        self._assembler.fill_subgraph(batch, self.data, raw)
        is_graph = isinstance(self.data, GraphReader)
        if "y" in batch and (is_graph or len(self.data.y) == self.data.num_nodes):
            batch.y = batch.y[batch.root_n_id]
        return batch


def _split(raw: RawBatch, trees: Array, places: Array, roots: int) -> RawBatch:
    """From the subgraph among all trees' nodes. Tree `trees[i]` has the node at `places[i]`."""
    size = len(raw.nodes[0].keys)
    pairs = trees * size + places
    members = distinct(pairs)
    is_other = np.ones(len(members), bool)
    is_other[np.searchsorted(members, pairs[:roots])] = False
    order = np.argsort(is_other, kind="stable")  # The roots first, as the engine has them.
    trees, places = np.divmod(members[order], size)

    # The engine lists the edges by their targets, so each member's candidates are one range.
    sources, targets = raw.edges[0].edge_index
    starts = np.searchsorted(targets, np.arange(size + 1))
    counts = np.diff(starts)[places]
    owners = np.arange(len(places)).repeat(counts)
    edges = np.arange(len(owners)) + (starts[places] - counts.cumsum() + counts)[owners]
    wanted = trees[owners] * size + sources[edges]
    found = np.searchsorted(members, wanted).clip(max=len(members) - 1)
    is_inside = members[found] == wanted
    edge_index = np.stack([np.argsort(order)[found[is_inside]], owners[is_inside]])
    return with_edges(with_nodes(raw, places, trees), edges[is_inside], edge_index)

"""Neighbours by personalised PageRank, estimated from walks as in PinSage (Ying et al., 2018)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch_geometric.data import Data, HeteroData

from shoal._arguments import TypeName, hops, one_of, real_number, whole_number
from shoal._arrays import Array
from shoal._errors import Error
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import Inputs
from shoal.pyg._assembly import Assembler
from shoal.pyg._drawing_loader import DrawingLoader, engine_seed, pinned
from shoal.pyg._errors import checking_arguments
from shoal.pyg._neighbor_loader import seeds_of
from shoal.pyg._numbering import distinct, pair_order, run_starts
from shoal.pyg._sampler import Sampler
from shoal.pyg._walker import Walker

_LOTS = 2**12


class Visits(NamedTuple):
    """Source number `sources[i]` visited `nodes[i]` `counts[i]` times. The sources ascend."""

    sources: Array
    nodes: Array
    counts: Array
    totals: Array
    """For each source, with the visits to itself."""


class Ranked(NamedTuple):
    """`nodes[i]` has the share `shares[i]` of the visits from source number `sources[i]`."""

    sources: Array
    nodes: Array
    shares: Array


class PageRankLoader(DrawingLoader):
    """Yields batches in which a node's neighbours are those that its random walks visit most.

    This is how PinSage finds important neighbours, even if they are several hops away. A batch is a
    `Data` with nodes of the seeds' type, the seeds first. An edge runs from a neighbour to the node
    that it was chosen for. Its `edge_weight` is the neighbour's share of all visits, which
    estimates its personalised PageRank.

    It also takes a `DataLoader`'s arguments, and `seed`, `features` and `fill`.

    Args:
        data: PyG's data, or a Shoal graph or snapshot. The loader does not see later writes.
        num_neighbors: For each hop, how many of the most visited nodes to keep, or -1 for all. A
            node is never its own neighbour.
        input_nodes: The seeds, as in `NeighborLoader`.
        restart: The chance that a walk ends before each step. It also ends at a dead end.
        num_walks: How many walks start from each node.
        metapath: The edge types that make up one step. They must lead from the seeds' type back to
            it.
        direction: Whether walks follow the edges that go "out" or those that come "in".
        weight_attr: The attribute of edges that their chances are in proportion to.
        transform: A function that is applied to each batch.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Sequence[int],
        input_nodes: Any = None,
        *,
        restart: float = 0.25,
        num_walks: int = 100,
        metapath: Sequence[TypeName] | None = None,
        direction: Literal["in", "out"] = "out",
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        **kwargs: Any,
    ) -> None:
        with checking_arguments():
            if not isinstance(data, Data | HeteroData | GraphReader):
                kind = type(data).__name__
                raise Error(f"Expected a shoal.Graph, a Data or a HeteroData, not {kind}.")
            self.data, self.num_neighbors, self.transform = data, hops(num_neighbors), transform
            self.restart = real_number(restart, "restart")
            if not 0 < self.restart < 1:
                raise Error(f"restart is a chance between 0 and 1, such as 0.25, not {restart}.")
            self.num_walks = whole_number(num_walks, "num_walks", low=1)
            source = pinned(data)
            self._gatherer = Sampler(source, [], weight_attr=weight_attr)
            outgoing = one_of(direction, ("in", "out"), "direction") == "out"
            self._walker = Walker(self._gatherer._topology, metapath or [None], outgoing)
            self._nodes = self._walker.numberings[self._walker.start_type]
            self._seeds, self._input_id = self._find_seeds(input_nodes)
            options = self._set_up(len(self._seeds), kwargs, "features", "fill")
            self._assembler = Assembler(source, self._gatherer, options, self.num_workers, False)

    def _find_seeds(self, input_nodes: Any) -> tuple[Array, torch.Tensor]:
        name, keys, input_id = seeds_of(self._gatherer, input_nodes, None, True)
        path_length = len(self._walker.path)
        first, *_, last = self._walker.types(path_length)
        if first != last or name not in (None, first):
            raise Error(
                f"The walks lead from {first!r} to {last!r}. Pass a metapath that starts and ends "
                f"at the seeds' type, {name or first!r}."
            )
        self._walker.walk(np.empty(0, np.int64), path_length, 0)  # Checks that the types lead on.
        self._gather(keys.numpy().view(np.uint64))  # Checks that the seeds exist.
        places = self._nodes.places(keys.numpy())
        return places, torch.arange(len(keys)) if input_id is None else input_id

    def _gather(self, keys: Array) -> RawBatch:
        graph = self._gatherer.graph
        recipe = self._gatherer._neighborhood(graph._schema(0))
        recipe.seed_type = self._gatherer._topology.stored(self._walker.start_type)
        raw: RawBatch = graph._native.sample(recipe, Inputs(keys), 0)
        return raw

    def _draw(self, places: Array, random: Generator) -> tuple[Data, RawBatch]:
        nodes, first = self._seeds[places], 0
        node_counts, ends, shares = [len(nodes)], [np.empty((2, 0), np.int64)], [np.empty(0)]
        for count in self.num_neighbors:
            top = _most_visited(self._visits(nodes[first:], random), count, random)
            new = np.setdiff1d(distinct(top.nodes), nodes, assume_unique=True)
            targets, first, nodes = top.sources + first, len(nodes), np.concatenate([nodes, new])
            order = np.argsort(nodes, kind="stable")
            ends.append(np.stack([order[np.searchsorted(nodes[order], top.nodes)], targets]))
            shares.append(top.shares)
            node_counts.append(len(new))
        keys = self._nodes.keys(nodes)
        structure = Data(
            edge_index=torch.from_numpy(np.concatenate(ends, axis=1)),
            edge_weight=torch.from_numpy(np.concatenate(shares, dtype=np.float32)),
            n_id=torch.from_numpy(keys.view(np.int64)),
            num_nodes=len(nodes),
            num_sampled_nodes=node_counts,
            num_sampled_edges=[len(hop) for hop in shares[1:]],
            input_id=self._input_id[torch.from_numpy(places)],
            batch_size=len(places),
        )
        return structure, self._gather(keys)

    def _finish(self, drawn: tuple[Data, RawBatch]) -> Any:
        batch, raw = drawn
        self._assembler.fill_nodes(batch, self.data, raw, self._walker.start_type)
        return batch if self.transform is None else self.transform(batch)

    def _visits(self, starts: Array, random: Generator) -> Visits:
        """The nodes that each start's walks visit, other than itself."""
        sources, at = np.arange(len(starts)).repeat(self.num_walks), starts.repeat(self.num_walks)
        visits, length = [(sources[:0], at[:0])], len(self._walker.path)
        while len(going := np.flatnonzero(random.random(len(at)) >= self.restart)):
            walks = self._walker.walk(at[going], length, engine_seed(random))
            arrived = np.flatnonzero(walks.steps == length)
            sources, at = sources[going[arrived]], walks.ids[arrived, -1]
            visits.append((sources, at))
        sources, at = (np.concatenate(column) for column in zip(*visits, strict=True))
        totals = self.num_walks + np.bincount(sources, minlength=len(starts))
        order = pair_order(sources, at)
        sources, at = sources[order], at[order]
        firsts = run_starts(sources, at)
        counts, sources, at = np.diff(firsts, append=len(at)), sources[firsts], at[firsts]
        others = np.flatnonzero(at != starts[sources])
        return Visits(sources[others], at[others], counts[others], totals)


def _most_visited(visits: Visits, count: int, random: Generator) -> Ranked:
    """Ties are broken at random, lest low ids be favoured."""
    lots = random.integers(_LOTS, size=len(visits.counts))
    order = pair_order(
        visits.sources, (visits.counts.max(initial=0) - visits.counts) * _LOTS + lots
    )
    if count >= 0:
        firsts = np.searchsorted(visits.sources, np.arange(len(visits.totals)))
        order = order[np.arange(len(order)) - firsts[visits.sources] < count]
    sources = visits.sources[order]
    return Ranked(sources, visits.nodes[order], visits.counts[order] / visits.totals[sources])

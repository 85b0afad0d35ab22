"""Batches for recommending the rows of one table to those of another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch_geometric.data import HeteroData

from shoal._arguments import seed_or_fresh, whole_number
from shoal._arrays import Array, ArrayLike
from shoal._errors import Error
from shoal._listing import keys_until, row_times
from shoal._reader import GraphReader
from shoal.pyg._neighbor_loader import NeighborLoader


class RecommendationLoader:
    """Each step gives three batches, as RelBench's LinkNeighborLoader does: around some sources,
    around one of the true destinations of each, and around one random destination for each.

    `sources` is a table and ids, and `destinations` a table and a list of ids for each source. All
    three batches are sampled at the sources' `time`, and a random destination is a row that
    existed by then. With `share_same_time`, a batch has one time, and short batches are dropped.
    The other arguments are those of `NeighborLoader`.
    """

    def __init__(
        self,
        graph: GraphReader,
        num_neighbors: Any,
        sources: tuple[str, ArrayLike],
        destinations: tuple[str, Sequence[ArrayLike]],
        time: ArrayLike,
        *,
        batch_size: int = 512,
        shuffle: bool = True,
        share_same_time: bool = False,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        self._graph, self._num_neighbors, self._options = graph, num_neighbors, options
        self._source_type, self._destination_type = sources[0], destinations[0]
        self._sources = np.asarray(sources[1])
        lists = [np.asarray(each) for each in destinations[1]]
        self._counts = np.array([len(each) for each in lists], np.int64)
        if len(lists) != len(self._sources) or not lists or not self._counts.all():
            raise Error("Give at least one source, and for each a list of one destination or more.")
        self._positives = np.concatenate(lists)
        self._times = row_times(graph._schema(), time, len(lists), "time")
        self._batch_size = whole_number(batch_size, "batch_size", low=1)
        self._shuffle, self._share_same_time = shuffle, share_same_time
        self._seed = seed_or_fresh(int(torch.randint(2**62, ())) if seed is None else seed)
        self._epoch = 0

    def __len__(self) -> int:
        if not self._share_same_time:
            return -(-len(self._sources) // self._batch_size)
        return int((np.unique(self._times, return_counts=True)[1] // self._batch_size).sum())

    def set_epoch(self, epoch: int) -> None:
        self._epoch = whole_number(epoch, "epoch")

    def __iter__(self) -> Iterator[tuple[HeteroData, HeteroData, HeteroData]]:
        random = np.random.default_rng([self._seed, self._epoch])
        self._epoch += 1
        graph = GraphReader(self._graph._native.snapshot())
        batches = self._batches(random)
        chosen = np.cumsum(self._counts) - self._counts + random.integers(self._counts)
        seeds = (
            (self._source_type, self._sources),
            (self._destination_type, self._positives[chosen]),
            (self._destination_type, self._negatives(graph, random)),
        )
        loaders = [
            NeighborLoader(
                graph,
                self._num_neighbors,
                nodes,
                self._times,
                batch_sampler=batches,
                seed=int(random.integers(2**62)),
                **self._options,
            )
            for nodes in seeds
        ]
        return zip(*loaders, strict=True)

    def _batches(self, random: np.random.Generator) -> list[Array]:
        count, size = len(self._sources), self._batch_size
        order = random.permutation(count) if self._shuffle else np.arange(count)
        if not self._share_same_time:
            return [order[first : first + size] for first in range(0, count, size)]
        order = order[np.argsort(self._times[order], kind="stable")]
        bounds = [0, *(np.flatnonzero(np.diff(self._times[order])) + 1), count]
        batches = [
            order[first : first + size]
            for begin, end in pairwise(bounds)
            for first in range(begin, end - size + 1, size)
        ]
        return [batches[i] for i in random.permutation(len(batches))] if self._shuffle else batches

    def _negatives(self, graph: GraphReader, random: np.random.Generator) -> Array:
        schema = graph._schema()
        nodes = schema.node_type(self._destination_type)
        keys, times = keys_until(graph._native, schema, nodes, None, "time")
        order = np.argsort(times, kind="stable")
        existing = np.searchsorted(times[order], self._times, side="right")
        if not existing.all():
            raise Error(
                f"Table {nodes.name!r} has no row as early as the time {self._times.min()}, so "
                "there is no negative to draw. Leave out the sources of that time."
            )
        return graph._ids(keys[order[random.integers(existing)]], nodes)

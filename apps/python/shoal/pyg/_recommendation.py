"""Batches for recommending the rows of one table to those of another."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch_geometric.data import HeteroData

from shoal._arguments import Path, seed_or_fresh, whole_number
from shoal._arrays import Array, ArrayLike
from shoal._errors import Error
from shoal._listing import keys_until, row_times
from shoal._reader import GraphReader
from shoal._timeline import Span, write_timeline
from shoal.pyg._neighbor_loader import NeighborLoader


class RecommendationLoader:
    """Yields batches for learning which rows of one table to recommend to the rows of another.

    Each step gives three batches, as RelBench's `LinkNeighborLoader` does. The first is sampled
    around some sources, the second around one true destination of each, and the third around one
    random destination for each. The other keyword arguments are those of `NeighborLoader`.

    Args:
        graph: A graph or a snapshot with tables.
        num_neighbors: How many neighbours to draw for each node in each hop.
        sources: A table's name and the ids of the examples, such as `("customer", ids)`.
        destinations: A table's name and, for each source, the list of its true destinations.
        time: The time of each example, or one for all. All three batches are sampled as of that
            time, and a random destination is a row that existed by then.
        batch_size: The number of sources in a batch.
        shuffle: Whether each epoch takes the examples in a new random order.
        share_same_time: Whether all the examples of a batch have the same time. Batches that are
            not full are then dropped.
        seed: A number that makes the epochs repeatable.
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
        self._timeline: Callable[[], dict[str, list[Span]]] = dict

    def __len__(self) -> int:
        if not self._share_same_time:
            return -(-len(self._sources) // self._batch_size)
        return int((np.unique(self._times, return_counts=True)[1] // self._batch_size).sum())

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch, which decides its shuffle and its draws."""
        self._epoch = whole_number(epoch, "epoch")

    def save_timeline(self, path: Path) -> None:
        """Writes a JSON file that shows when each stage of the latest epoch's work ran.

        Open it at https://ui.perfetto.dev. Each of a step's three batches has rows of its own.
        """
        write_timeline(path, self._timeline())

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
        return self._steps(zip(*loaders, strict=True), partial(_spans_of, loaders))

    def _steps(
        self, steps: Iterator[Any], timeline: Callable[[], dict[str, list[Span]]]
    ) -> Iterator[Any]:
        self._timeline = timeline
        try:
            yield from steps
        finally:  # Keeping the loaders would keep their version of the graph.
            self._timeline = partial(dict, timeline())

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


def _spans_of(loaders: list[NeighborLoader]) -> dict[str, list[Span]]:
    spans: dict[str, list[Span]] = {}
    for title, loader in zip(("Sources", "Positives", "Negatives"), loaders, strict=True):
        spans |= loader._built_passes()._timeline(title)
    return spans

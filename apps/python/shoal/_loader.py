"""Streams of batches."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from shoal import _core
from shoal._arrays import Array
from shoal._stats import LoaderStats, stats_of_loader

BatchT = TypeVar("BatchT")


class Loader(Generic[BatchT]):
    """Each pass over a loader is its next epoch, and sees one version of the graph.

    Batches are made ahead on the engine's threads, without the GIL. `Graph.loader` makes one.
    """

    def __init__(
        self, native: _core.Loader, convert: Callable[[_core._Batch, Array], BatchT]
    ) -> None:
        self._native = native
        self._convert = convert
        self._epochs = itertools.count()

    def __len__(self) -> int:
        return self._native.batches()

    def __iter__(self) -> Iterator[BatchT]:
        return self._stream(self._native.epoch(next(self._epochs)))

    def _stream(self, epoch: _core.Epoch) -> Iterator[BatchT]:
        # In a list, because a transform may return None.
        while loaded := epoch.next(lambda raw, inputs: [self._convert(raw, inputs)]):
            yield loaded.pop()

    def stats(self) -> LoaderStats:
        """May be called from any thread, also during an epoch."""
        return stats_of_loader(self._native.report())

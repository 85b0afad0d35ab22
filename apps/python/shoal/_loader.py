"""Streams of batches."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from shoal import _core
from shoal._arrays import Array

BatchT = TypeVar("BatchT")


@dataclass(frozen=True, repr=False)
class LoaderStats:
    """What waiting for a loader's batches has cost, over all its epochs."""

    calls: int
    """Batches delivered."""
    busy_s: float
    """Time during which some thread was waiting for a batch, up to this moment."""
    lifetime_s: float
    """From the first wait to the end of the latest."""
    bytes_fetched: int
    in_flight: int
    abandoned: int
    """Waits that ended in an error or an interrupt."""
    _report: str = field(compare=False)

    def __repr__(self) -> str:
        return self._report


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
        while loaded := epoch.next():
            yield self._convert(*loaded)
            del loaded  # Frees its buffers for the batches being made.

    def stats(self) -> LoaderStats:
        """May be called from any thread, also during an epoch."""
        stats = self._native.stats()
        return LoaderStats(
            calls=stats.calls,
            busy_s=stats.busy_us / 1e6,
            lifetime_s=stats.lifetime_us / 1e6,
            bytes_fetched=stats.bytes_fetched,
            in_flight=stats.in_flight,
            abandoned=stats.abandoned,
            _report=stats.report(),
        )

"""Whether training waits for data, and why."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from shoal import _core

ItemT = TypeVar("ItemT")


@dataclass(frozen=True, repr=False)
class LoaderStats:
    """What waiting for a loader's batches has cost, over all its epochs. It prints as a report."""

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
    waiting_share: float
    percentiles_s: dict[int, float] = field(hash=False)
    """The wait for one batch, at 50, 90, 99 and 100 percent."""
    stages_s: dict[str, float] = field(hash=False)
    """Time during which some batch was in each stage."""
    servers_s: tuple[float, ...]
    """By rank, time during which the server owed a reply."""
    disk_bytes: int
    """Read from this machine's disk, for a graph that is larger than memory."""
    cache_hits: int
    """Rows of the features on that disk that were in `feature_cache`."""
    cache_misses: int
    limit: str | None
    """The model, or the stage, that sets the pace."""
    slow_server: int | None
    advice: str
    _report: str = field(compare=False)

    def __repr__(self) -> str:
        return self._report


def stats_of_waits(waits: _core.Stats) -> LoaderStats:
    return LoaderStats(
        calls=waits.calls,
        busy_s=waits.busy_us / 1e6,
        lifetime_s=waits.lifetime_us / 1e6,
        bytes_fetched=waits.bytes_fetched,
        in_flight=waits.in_flight,
        abandoned=waits.abandoned,
        waiting_share=waits.busy_us / max(waits.lifetime_us, 1),
        percentiles_s={p: waits.percentile_us(p / 100) / 1e6 for p in (50, 90, 99, 100)},
        stages_s={},
        servers_s=(),
        disk_bytes=0,
        cache_hits=0,
        cache_misses=0,
        limit=None,
        slow_server=None,
        advice="",
        _report=waits.report(),
    )


def stats_of_loader(report: _core.Report) -> LoaderStats:
    return replace(
        stats_of_waits(report.waits),
        waiting_share=report.waiting_share,
        stages_s={name: stats.busy_us / 1e6 for name, stats in report.stages},
        servers_s=tuple(stats.busy_us / 1e6 for stats in report.servers),
        disk_bytes=report.disk_bytes,
        cache_hits=report.cache_hits,
        cache_misses=report.cache_misses,
        limit=report.limit or None,
        slow_server=report.slow_server,
        advice=report.advice,
        _report=report.text,
    )


class Measured(Generic[ItemT]):
    """An iterable, from `shoal.measure`, that times the waits for its items."""

    def __init__(self, iterable: Iterable[ItemT]) -> None:
        self.iterable = iterable
        self._stopwatch = _core.Stopwatch()
        self._ends = 0

    def __len__(self) -> int:
        if not isinstance(self.iterable, Sized):
            raise TypeError(f"A {type(self.iterable).__name__} has no length.")
        return len(self.iterable)

    def __iter__(self) -> Iterator[ItemT]:
        items = None
        while True:
            call = self._stopwatch.start()
            try:
                # Starting a loader's workers is part of the wait for its first batch.
                items = iter(self.iterable) if items is None else items
                item = next(items)
                size = _bytes_in(item)
            except BaseException as error:
                self._stopwatch.abandon(call)
                if not isinstance(error, StopIteration):
                    raise
                self._ends += 1
                return
            self._stopwatch.stop(call, size)
            yield item
            del item

    def stats(self) -> LoaderStats:
        """As a Shoal loader's, with no stages."""
        stats = stats_of_waits(self._stopwatch.read())
        return replace(stats, abandoned=stats.abandoned - self._ends)


def measure(iterable: Iterable[ItemT]) -> Measured[ItemT]:
    """Wraps any loader, so that its `stats()` can be held against a Shoal loader's."""
    return Measured(iterable)


def _bytes_in(item: Any, depth: int = 3) -> int:
    """Of the dense arrays in an item. A long list is taken to hold none."""
    if hasattr(type(item), "nbytes"):
        return 0 if "sparse" in str(getattr(item, "layout", "")) else int(item.nbytes)
    if hasattr(type(item), "stores"):  # PyG's Data and HeteroData.
        item = item.stores
    parts = item.values() if isinstance(item, Mapping) else item
    if depth == 0 or not isinstance(item, Mapping | list | tuple) or len(parts) > 256:
        return 0
    return sum(_bytes_in(part, depth - 1) for part in parts)

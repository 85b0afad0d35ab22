"""Whether training waits for data, and why."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from shoal import _core
from shoal._arguments import Path
from shoal._display import Display, Table, plain
from shoal._timeline import SpanLog, write_timeline

ItemT = TypeVar("ItemT")


@dataclass(frozen=True, repr=False)
class LoaderStats:
    """How long training has waited for a loader, over all its epochs. Print it to get a report."""

    calls: int
    """The number of batches that were delivered."""
    busy_s: float
    """The seconds so far during which some thread was waiting for a batch."""
    lifetime_s: float
    """The seconds from the start of the first wait to the end of the latest."""
    bytes_fetched: int
    """The total size of the batches that were delivered."""
    in_flight: int
    """The number of waits that are going on now."""
    abandoned: int
    """The number of waits that ended in an error or an interrupt."""
    waiting_share: float
    """The share of `lifetime_s`, from 0 to 1, spent waiting for batches or converting them."""
    percentiles_s: dict[int, float] = field(hash=False)
    """The seconds waited for one batch, at the percentiles 50, 90, 99 and 100.

    The first three are estimates, which may be off by up to a factor of two.
    """
    stages_s: dict[str, float] = field(hash=False)
    """For each stage, such as "sample", the seconds during which some batch was in it."""
    servers_s: tuple[float, ...]
    """For each server of a cluster, by rank, the seconds during which it owed a reply."""
    disk_bytes: int
    """The bytes that were read from this machine's disk, for a graph that is larger than memory."""
    cache_hits: int
    """How many rows of the features on that disk were found in the `feature_cache`."""
    cache_misses: int
    """How many rows of those features had to be read from the disk."""
    limit: str | None
    """What sets the pace: "model", or the name of a stage. It is None until the second batch."""
    slow_server: int | None
    """The rank of a server that holds the others up, or None."""
    advice: str
    """What to try in order to go faster."""
    _report: str = field(compare=False)

    def __repr__(self) -> str:
        return self._report

    def _repr_html_(self) -> str:
        title, *notes = (plain(line, 400) for line in self._report.splitlines())
        stages = [
            [name, f"{busy_s:.3f} s", f"{min(1, busy_s / self.lifetime_s):.0%}"]
            for name, busy_s in self.stages_s.items()
            if busy_s and self.lifetime_s
        ]
        table = Table(["Stage", "Busy", "Share of the time"], stages)
        return Display(title, [table], notes).html()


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
    """A loader that `shoal.measure` has wrapped. Iterate over it as you would over the original."""

    def __init__(self, iterable: Iterable[ItemT]) -> None:
        self.iterable = iterable
        """The original loader."""
        self._stopwatch = _core.Stopwatch()
        self._spans = SpanLog()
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
                with self._spans.measure("wait"):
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
        """Returns the report that a Shoal loader gives, but with no stages and no advice."""
        stats = stats_of_waits(self._stopwatch.read())
        return replace(stats, abandoned=stats.abandoned - self._ends)

    def save_timeline(self, path: Path) -> None:
        """Writes the latest 65,536 waits as a JSON file that https://ui.perfetto.dev opens."""
        write_timeline(path, {type(self.iterable).__name__: self._spans.spans()})


def measure(iterable: Iterable[ItemT]) -> Measured[ItemT]:
    """Wraps any loader, such as PyG's own, to measure how long training waits for it.

    Iterate over the result, and then compare its `stats()` with those of a Shoal loader.
    """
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

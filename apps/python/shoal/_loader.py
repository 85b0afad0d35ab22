"""Streams of batches."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Generic, TypeVar

from shoal import _core
from shoal._arguments import seed_or_fresh, whole_number
from shoal._arrays import Array
from shoal._errors import Error
from shoal._raw import RawBatch
from shoal._recipe import Inputs
from shoal._stats import LoaderStats, stats_of_loader
from shoal._trainers import Trainer

BatchT = TypeVar("BatchT")

STATE_FORMAT = 1


@dataclass(frozen=True)
class Batching:
    batch_size: int
    shuffle: bool
    drop_last: bool
    trainer: Trainer
    seed: int | None
    prefetch: int | None
    stats: bool


@dataclass
class _Position:
    """The next batch of a pass. `version` is that of the graph, once the pass has begun."""

    epoch: int
    step: int = 0
    version: int | None = None


class Loader(Generic[BatchT]):
    """Each pass over a loader is its next epoch, and sees one version of the graph.

    Batches are made ahead on the engine's threads, without the GIL. `Graph.loader` makes one.
    """

    def __init__(
        self,
        graph: _core.Graph,
        recipe: _core.Recipe,
        inputs: Inputs,
        batching: Batching,
        convert: Callable[[RawBatch, Array, bool], BatchT],
    ) -> None:
        self.rank, self.world_size = batching.trainer
        prefetch = batching.prefetch
        self._native = graph.loader(
            recipe,
            inputs,
            whole_number(batching.batch_size, "batch_size", low=1),
            bool(batching.shuffle),
            bool(batching.drop_last),
            0 if prefetch is None else whole_number(prefetch, "prefetch", low=1),
            bool(batching.stats),
            self.rank,
            self.world_size,
        )
        self._graph, self._convert, self._process = graph, convert, os.getpid()
        # Trainers must agree on the shuffle, so they cannot each draw a seed.
        shares_default = batching.seed is None and self.world_size > 1
        self._seed = 0 if shares_default else seed_or_fresh(batching.seed)
        self._upcoming = self._current = _Position(0)
        self._resumed: _core.Epoch | None = None

    def __len__(self) -> int:
        return self._native.batches()

    def __iter__(self) -> Iterator[BatchT]:
        self._follow_fork()
        position = self._upcoming
        epoch = self._resumed or self._begin(position, self._seed)
        position.version = epoch.version()
        self._go_to(_Position(position.epoch + 1))
        self._current = position
        return self._stream(epoch, position)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch. A loaded state within that epoch is kept."""
        number = whole_number(epoch, "epoch")
        self._go_to(self._upcoming if number == self._upcoming.epoch else _Position(number))

    def state_dict(self) -> dict[str, Any]:
        """Plain numbers that say which batch is next."""
        identity = {"seed": self._seed, "fingerprint": self._native.fingerprint()}
        return {"format": STATE_FORMAT, **identity, **asdict(self._current)}

    def load_state_dict(self, state: Mapping[str, Any], *, strict: bool = True) -> None:
        """Makes the next pass yield the batches that were left when `state` was taken.

        That needs the version of the graph that the epoch read. If it is gone, this raises
        `version_expired`; without `strict`, the remaining seeds are sampled from the newest.
        """
        if not isinstance(state, Mapping) or state.get("format") != STATE_FORMAT:
            raise Error("This is not the state_dict of a loader, or it is from a later release.")
        if state.get("fingerprint") != self._native.fingerprint():
            raise Error(
                "The state is of another loader. The seeds, their times, batch_size, shuffle, "
                "drop_last and world_size must be as they were."
            )
        epoch, step, seed = (whole_number(state.get(key), key) for key in ("epoch", "step", "seed"))
        position = _Position(epoch, step)
        if strict and step < len(self) and state.get("version") is not None:
            position.version = whole_number(state["version"], "version")
        self._follow_fork()
        # Beginning now reports a lost version at once, and keeps one that is still there.
        resumed = None if position.version is None else self._begin(position, seed)
        self._go_to(position)
        self._seed, self._resumed = seed, resumed

    def stats(self) -> LoaderStats:
        """May be called from any thread, also during an epoch."""
        self._follow_fork()
        return stats_of_loader(self._native.report())

    def _go_to(self, position: _Position) -> None:
        if position is not self._upcoming:
            self._resumed = None
        self._upcoming = self._current = position

    def _begin(self, position: _Position, seed: int) -> _core.Epoch:
        return self._native.epoch(position.epoch, seed, position.step, position.version)

    def _stream(self, epoch: _core.Epoch, position: _Position) -> Iterator[BatchT]:
        # In a list, because a transform may return None.
        while loaded := epoch.next(lambda *batch: [self._convert(*batch)]):
            position.step += 1
            yield loaded.pop()
        if self._current is position:
            self._current = self._upcoming

    def _follow_fork(self) -> None:
        if self._process != os.getpid():
            self._native = self._graph.adopt(self._native)
            self._process, self._resumed = os.getpid(), None

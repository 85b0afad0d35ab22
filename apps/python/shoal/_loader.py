"""Streams of batches."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from shoal import _core
from shoal._arguments import Path, seed_or_fresh, whole_number
from shoal._arrays import Array
from shoal._display import Display, Displayed, counted, plain
from shoal._errors import Error
from shoal._raw import RawBatch
from shoal._recipe import Inputs
from shoal._seeds import ListedSeeds
from shoal._stats import LoaderStats, stats_of_loader
from shoal._timeline import Span, write_timeline
from shoal._trainers import Trainer

BatchT = TypeVar("BatchT")
Convert: TypeAlias = Callable[[RawBatch, Array, bool], BatchT]
"""Takes a batch, the places of its seeds, and whether it is padding."""

ListAll: TypeAlias = Callable[[_core.Graph], Inputs]
"""Gives the seeds of a loader that follows the graph, from one version of it."""

STATE_FORMAT = 2


@dataclass(frozen=True)
class Batching:
    batch_size: int
    shuffle: bool
    drop_last: bool
    trainer: Trainer
    seed: int | None
    prefetch: int | None
    stats: bool
    skip_removed: bool
    keeps_snapshot: bool = False
    """For a caller that reads more of a pass's version, and takes it with `_take_snapshot`."""


@dataclass
class Position:
    """The next batch of a pass."""

    epoch: int
    step: int = 0
    version: int | None = None
    """The graph's, once the pass has begun."""
    pass_seed: int | None = None
    """Takes the place of the loader's seed and the epoch, for a pass that drew its own."""
    random_state: str | None = None
    """Of the random generator that listed the pass's batches, from before it did."""


class Passes:
    """Starts a loader's passes, and knows how far the latest has come."""

    def __init__(
        self,
        graph: _core.Graph,
        recipe: _core.Recipe,
        inputs: Inputs,
        batching: Batching,
        list_all: ListAll | None = None,
    ) -> None:
        self.rank, self.world_size = batching.trainer
        self._batching, self._list_all = batching, list_all
        self._reordered: Array | None = None
        self._resumed: _core.Epoch | None = None
        self._snapshot: _core.Graph | None = None
        self._build(graph, recipe, inputs)
        # Trainers must agree on the shuffle, so they cannot each draw a seed.
        shares_default = batching.seed is None and self.world_size > 1
        self._seed = 0 if shares_default else seed_or_fresh(batching.seed)
        self._upcoming = self._current = Position(0)
        self._was_set = False

    def __len__(self) -> int:
        return self._native.batches()

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass over the loader this epoch, which decides its shuffle and its draws.

        If you have loaded a state from the middle of that epoch, the pass still resumes there.
        """
        number = whole_number(epoch, "epoch")
        self._go_to(self._upcoming if number == self._upcoming.epoch else Position(number))
        self._was_set = True

    def state_dict(self) -> dict[str, Any]:
        """Returns a dict of plain values that says how far the loader has come.

        Save it with your checkpoint, and pass it to `load_state_dict` to resume.
        """
        identity = {"seed": self._seed, **self._fingerprints()}
        if self._list_all:
            identity["batching"] = self._seedless_loader().fingerprint()
        return {"format": STATE_FORMAT, **identity, "batches": len(self), **asdict(self._current)}

    def load_state_dict(self, state: Mapping[str, Any], *, strict: bool = True) -> None:
        """Makes the next pass yield exactly the batches that were left when `state` was saved.

        The loader must have the same seeds, batch size, shuffling and number of trainers as the one
        that was saved.

        Args:
            state: What `state_dict` returned, in this or another process.
            strict: Whether it is an error if the sampling arguments have changed, or if the graph
                no longer has the version that the epoch read. If False, the remaining seeds are
                sampled with this loader's arguments from the newest version.
        """
        if not isinstance(state, Mapping) or state.get("format") not in (1, STATE_FORMAT):
            raise Error("This is not the state_dict of a loader, or it is from a later release.")
        own = self._fingerprints()["sampling"]
        if strict and state["format"] > 1 and state.get("sampling") != own:
            raise Error(
                "The state is of another loader, which samples otherwise. Use the fanout and the "
                "other sampling arguments that it had, or load it with strict=False."
            )
        self._follow_fork()
        state = dict(state)
        is_over = self._follows and state.get("step", 0) >= state.get("batches", 0) > 0
        if self._list_all and (is_over or not (strict and self._follow_to(state.get("version")))):
            self._follow_newest(state)
        if is_over:  # An epoch may have another length by now.
            state |= {"step": len(self), "batches": len(self), "version": None}
        seed, position = whole_number(state.get("seed"), "seed"), self._position_in(state)
        if not strict or (self._is_over(position) and not self._follows):
            position.version = None
        # Beginning now reports a lost version at once, and keeps one that is still there.
        resumed = None if position.version is None else self._begin(position, seed)
        self._go_to(position)
        self._seed, self._resumed = seed, resumed

    def stats(self) -> LoaderStats:
        """Returns a report of how long training has waited for batches, and why.

        You may call it from any thread, even during an epoch.
        """
        self._follow_fork()
        return stats_of_loader(self._native.report())

    def save_timeline(self, path: Path) -> None:
        """Writes a JSON file that shows when each stage of the loader's work ran.

        Open it at https://ui.perfetto.dev. The loader remembers the latest 65,536 spans of work, or
        none if it was made with `stats=False`.
        """
        write_timeline(path, self._timeline("Loader"))

    def _timeline(self, title: str) -> dict[str, list[Span]]:
        self._follow_fork()
        timeline = self._native.timeline()
        if timeline.dropped:
            title += f", without its first {counted(timeline.dropped, 'span')}"
        return {title: [Span(*fields) for fields in timeline.spans()]}

    def _take_snapshot(self) -> _core.Graph:
        """Of the pass that has just started."""
        snapshot, self._snapshot = self._snapshot, None
        assert snapshot
        return snapshot

    def _build(self, graph: _core.Graph, recipe: _core.Recipe, inputs: Inputs) -> None:
        self._native = self._new_native(graph, recipe, inputs, self._reordered)
        self._fingerprint, self._kept = self._native.fingerprint(), self._reordered
        self._seeds = None if self._list_all else ListedSeeds(graph, recipe, inputs)
        self._present: Array | None = None
        self._followed_version: int | None = None
        self._seedless: _core.Loader | None = None
        self._graph, self._recipe, self._inputs = graph, recipe, inputs
        self._process = os.getpid()
        self._resumed = None

    def _new_native(
        self, graph: _core.Graph, recipe: _core.Recipe, inputs: Inputs, order: Array | None
    ) -> _core.Loader:
        how = self._batching
        if order is not None:
            inputs = Inputs(*(column[order] if len(column) else column for column in inputs))
        return graph.loader(
            recipe,
            inputs,
            whole_number(how.batch_size, "batch_size", low=1),
            bool(how.shuffle),
            bool(how.drop_last),
            0 if how.prefetch is None else whole_number(how.prefetch, "prefetch", low=1),
            bool(how.stats),
            *how.trainer,
        )

    def _fingerprints(self) -> dict[str, int]:
        return {"fingerprint": self._fingerprint, "sampling": self._native.sampling_fingerprint()}

    def _position_in(self, state: Mapping[str, Any]) -> Position:
        if state.get("fingerprint") != self._fingerprints()["fingerprint"]:
            self._reorder_to(state.get("fingerprint"))
        return position_of(state)

    def _reorder_to(self, fingerprint: Any) -> None:
        """Format 1 was saved when graphs listed nodes by partition, and PyG's loaders by key."""
        keys = self._inputs.seeds
        partitions = np.uint64(json.loads(self._graph.info(False))["partitions"])
        for order in (None, np.lexsort((keys, keys % partitions)), np.argsort(keys)):
            native = self._new_native(self._graph, self._recipe, self._inputs, order)
            if native.fingerprint() == fingerprint:
                self._native, self._fingerprint = native, fingerprint
                self._reordered = self._kept = order
                if not self._list_all:
                    self._followed_version = None
                return
        raise Error(
            "The state is of another loader. The seeds, their times, batch_size, shuffle, "
            "drop_last and the number of trainers that share them must be as they were."
        )

    def _is_over(self, position: Position) -> bool:
        return position.step >= len(self) > 0

    def _next_position(self) -> Position:
        """A pass that has nothing left is skipped, unless `set_epoch` asked for it."""
        if not self._was_set and self._is_over(self._upcoming):
            self._go_to(Position(self._upcoming.epoch + 1))
        return self._upcoming

    def _go_to(self, position: Position) -> None:
        if position is not self._upcoming:
            self._resumed, self._was_set = None, False
        self._upcoming = self._current = position

    def _is_listed(self, position: Position) -> bool:
        return False

    def _begin(self, position: Position, seed: int) -> _core.Epoch:
        draws = (position.epoch, seed) if position.pass_seed is None else (0, position.pass_seed)
        listed, version = self._is_listed(position), position.version
        if self._follows or self._batching.keeps_snapshot:
            # Trainers agree on the version before they know its seeds.
            apart = 0 if self._list_all else self._fingerprint
            held = self._seedless_loader().epoch(draws[0], draws[1] ^ apart, 0, True, version)
            version = held.version()
            snapshot = self._graph.snapshot_at(version)
            if self._follows:
                self._follow_graph(snapshot, listed)
            if self._batching.keeps_snapshot:
                self._snapshot = snapshot
        return self._native.epoch(*draws, position.step, listed, version)

    @property
    def _follows(self) -> bool:
        """Whether a pass's seeds depend on its version."""
        return bool(self._list_all or self._batching.skip_removed)

    def _seedless_loader(self) -> _core.Loader:
        if self._seedless is None:
            no_seeds = Inputs(np.empty(0, np.uint64))
            self._seedless = self._new_native(self._graph, self._recipe, no_seeds, None)
        return self._seedless

    def _follow_newest(self, state: dict[str, Any]) -> None:
        """Lets a state of a loader like this one go on with the seeds that the graph has now."""
        self._follow_graph(self._graph.snapshot())
        if state.get("batching") == self._seedless_loader().fingerprint():
            state["fingerprint"] = self._fingerprint

    def _follow_to(self, version: Any) -> bool:
        """False unless that is a version which can still be read."""
        try:
            self._follow_graph(self._graph.snapshot_at(whole_number(version, "version")))
        except Error as error:
            if version is not None and error.code != "version_expired":
                raise
            return False
        return True

    def _follow_graph(self, snapshot: _core.Graph, is_listed: bool = False) -> None:
        """Takes the seeds that this version has."""
        version, _ = snapshot.head(None)
        if version == self._followed_version:
            return
        inputs, order = self._inputs, self._reordered
        if self._list_all:
            inputs, order = self._list_all(snapshot), None
        elif self._seeds:
            self._present = self._seeds.present(snapshot)
            if not is_listed:
                order = np.arange(len(self._present)) if order is None else order
                order = order[self._present[order]]
        native = self._new_native(self._graph, self._recipe, inputs, order)
        self._native = native.with_stats_of(self._native)
        self._inputs, self._kept, self._followed_version = inputs, order, version
        if self._list_all:
            self._fingerprint = native.fingerprint()

    def _start(
        self,
        convert: Convert[Any],
        listed: Iterator[Array] | None = None,
        finish: Callable[[Iterator[Any]], Iterator[Any]] = iter,
    ) -> Iterator[Any]:
        """`finish` may take converted batches ahead of those that it yields."""
        self._follow_fork()
        position = self._next_position()
        epoch = self._resumed or self._begin(position, self._seed)
        position.version = epoch.version()
        self._go_to(Position(position.epoch + 1))
        self._current = position
        return self._counted(finish(self._stream(epoch, convert, listed, self._kept)), position)

    def _counted(self, batches: Iterator[BatchT], position: Position) -> Iterator[BatchT]:
        # In a list, so that no variable keeps a batch's memory while the next is made.
        while taken := list(islice(batches, 1)):
            position.step += 1
            yield taken.pop()
        if self._current is position:
            self._current = self._upcoming

    def _stream(
        self,
        epoch: _core.Epoch,
        convert: Convert[BatchT],
        listed: Iterator[Array] | None,
        order: Array | None,
    ) -> Iterator[BatchT]:
        def hand_over(raw: RawBatch, places: Array, is_padding: bool) -> list[BatchT]:
            # In a list, because a transform may return None.
            return [convert(raw, places if order is None else order[places], is_padding)]

        present = self._present
        while True:
            for places in islice(listed or (), epoch.room()):
                epoch.append(places if present is None else places[present[places]])
            try:
                loaded = epoch.next(hand_over)
            except Error as error:
                if error.code != "unknown_node" or not self._seeds:
                    raise
                raise self._seeds.first_missing(self._graph) or error from None
            if not loaded:
                return
            yield loaded.pop()

    def _follow_fork(self) -> None:
        if self._process != os.getpid():
            self._native = self._graph.adopt(self._native)
            self._process, self._resumed, self._seedless = os.getpid(), None, None


def position_of(state: Mapping[str, Any]) -> Position:
    def optional(key: str) -> int | None:
        return None if state.get(key) is None else whole_number(state[key], key)

    epoch, step = (whole_number(state.get(key), key) for key in ("epoch", "step"))
    return Position(
        epoch, step, optional("version"), optional("pass_seed"), state.get("random_state")
    )


class Loader(Passes, Displayed, Generic[BatchT]):
    """Yields the batches for training. `Graph.loader` makes one.

    Each `for` loop over it is the next epoch, and reads one version of the graph from start to end.
    `len(loader)` is the number of batches in an epoch. Other threads make batches ahead while your
    model trains.
    """

    def __init__(
        self,
        graph: _core.Graph,
        recipe: _core.Recipe,
        inputs: Inputs | ListAll,
        batching: Batching,
        convert: Convert[BatchT],
    ) -> None:
        if callable(inputs):
            super().__init__(graph, recipe, inputs(graph), batching, inputs)
        else:
            super().__init__(graph, recipe, inputs, batching)
        self._convert = convert

    def __iter__(self) -> Iterator[BatchT]:
        return self._start(self._convert)

    def _display(self) -> Display:
        batches, seeds = counted(len(self), "batch", "batches"), self._batching.batch_size
        try:
            stats = self.stats()
            report = repr(stats).splitlines() if stats.calls else []
        except Error as error:
            report = [str(error)]
        title = f"Loader with {batches} of up to {counted(seeds, 'seed')} in each epoch"
        return Display(title, notes=[plain(line, 400) for line in report])

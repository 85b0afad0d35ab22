"""A loader's passes, with torch's generator and samplers deciding what they would in PyG."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from shoal import _core
from shoal._arrays import Array
from shoal._errors import Error
from shoal._loader import Batching, Convert, ListAll, Passes, Position, position_of
from shoal._recipe import Inputs
from shoal._trainers import in_process_group
from shoal.pyg._errors import OutOfRangeError
from shoal.pyg._sampler import Sampler
from shoal.pyg._topology import CopiedTopology


class TorchPasses(Passes):
    """On PyG's data and with no seed, each pass draws its own from torch, as a DataLoader does.

    It does not refer to the loader, which could then be freed only by the garbage collector.
    """

    def __init__(
        self,
        sampler: Sampler,
        request: tuple[_core.Recipe, Inputs],
        batching: Batching,
        loader: DataLoader[Any],
        has_own_order: bool,
        list_all: ListAll | None,
    ) -> None:
        super().__init__(sampler.graph._native, *request, batching, list_all)
        self._sampler, self._has_own_order = sampler, has_own_order
        self._batches: Any = loader.batch_sampler
        self._generator = loader.generator
        self._is_seeded = batching.seed is not None or self.world_size > 1
        self._loaded_random: torch.Tensor | None = None
        self._seed_offset = 0
        if not sampler._is_copy:
            self._keep_seed()

    def __getstate__(self) -> dict[str, Any]:
        natives = "_native", "_seedless", "_graph", "_recipe", "_inputs", "_resumed", "_snapshot"
        return vars(self) | dict.fromkeys(natives)

    def __len__(self) -> int:
        if not self._has_own_order:
            return super().__len__()
        try:
            return len(self._batches)
        except TypeError:
            return 0

    @property
    def is_built(self) -> bool:
        return self._graph is self._sampler.graph._native

    @property
    def followed_inputs(self) -> Inputs | None:
        """Those of the latest pass, if the loader follows the graph."""
        return self._inputs if self._list_all else None

    def rebuild(self, recipe: _core.Recipe, inputs: Inputs) -> None:
        """For another process, or after an edit. The position stays, and the stats start anew."""
        is_kept = self._inputs is None or all(map(np.array_equal, inputs, self._inputs))
        if not is_kept:  # The script has chosen seeds of its own.
            self._list_all = None
        if not self._has_own_order:
            size, drop_last = self._batches.batch_size, self._batches.drop_last
            self._batching = replace(self._batching, batch_size=size, drop_last=drop_last)
        self._build(self._sampler.graph._native, recipe, inputs)

    def start(
        self, convert: Convert[Any], finish: Callable[[Iterator[Any]], Iterator[Any]] = iter
    ) -> Iterator[Any]:
        position, refine = self._next_position(), self._sampler._refiner()
        if not self._is_seeded and position.pass_seed is None:
            position.pass_seed = self._draw_seed() + self._seed_offset
        listed = self._listed(position, position.step) if self._is_listed(position) else None
        if refine is None:
            return self._start(convert, listed, finish)
        is_drawn = position.pass_seed is not None
        draws = [0, position.pass_seed or 0] if is_drawn else [position.epoch, self._seed]
        randoms = (np.random.default_rng([*draws, self.rank, s]) for s in count(position.step))
        return self._start(
            lambda raw, *place: convert(refine(raw, next(randoms)), *place), listed, finish
        )

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._keep_seed()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if state["random_state"] is None or self._is_over(self._current):
            with self._drawing_from(self._generator) as generator:
                state["random_state"] = _text_of(generator)
        return state | {
            "seed": self._seed if self._is_seeded else None,
            "order": self._order(),
            "edges": self._edges(),
            "process": _process_rank(),
        }

    def load_state_dict(self, state: Mapping[str, Any], *, strict: bool = True) -> None:
        state = dict(state) if isinstance(state, Mapping) else {}
        if (
            strict
            and state.get("process") == _process_rank()
            and state.get("edges") != self._edges()
        ):
            raise Error(
                "The state is of another loader, whose data had other edges. Use the same data, "
                "or load it with strict=False."
            )
        random = state.get("random_state") and list(bytes.fromhex(state["random_state"]))
        super().load_state_dict(state | {"seed": state.get("seed") or 0}, strict=strict)
        self._is_seeded = state.get("seed") is not None
        self._loaded_random = torch.tensor(random, dtype=torch.uint8) if random else None
        # Ranks that have split the seeds themselves must not all draw the same negatives.
        is_own_split = self._is_of_another_rank(state) and not self._has_own_order
        self._seed_offset = _process_rank() if is_own_split else 0

    def _fingerprints(self) -> dict[str, int]:
        own = super()._fingerprints()
        if self._sampler._is_copy:  # The engine is not told of a bidirectional subgraph.
            own["sampling"] ^= zlib.crc32(str(self._sampler.subgraph_type).encode())
        return own

    def _position_in(self, state: Mapping[str, Any]) -> Position:
        position = position_of(state)
        is_over = position.step >= state.get("batches", 0) > 0
        is_next = position.step == 0 and position.epoch > 0 and state["format"] > 1
        if is_over:  # No batch is owed, so the seeds and their batching may have changed.
            return Position(position.epoch, len(self))
        if not is_next and state.get("order") != self._order():
            raise Error(
                "The state is from the middle of an epoch of another loader. The sampler and the "
                "number of batches must be as they were."
            )
        if not is_next and not self._is_of_another_rank(state):
            position = super()._position_in(state)
        return replace(position, version=None) if self._sampler._is_copy else position

    def _is_of_another_rank(self, state: Mapping[str, Any]) -> bool:
        """Lightning gives every rank the state of rank 0, whose seeds may be its own share."""
        return self.world_size == 1 and state.get("process") not in (None, _process_rank())

    def _edges(self) -> int | None:
        topology = self._sampler._topology
        return topology.checksum if isinstance(topology, CopiedTopology) else None

    def _order(self) -> str | None:
        return f"{type(self._chooser()).__name__} of {len(self)}" if self._has_own_order else None

    def _chooser(self) -> Any:
        return getattr(self._batches, "sampler", self._batches)

    @contextmanager
    def _drawing_from(self, generator: Any) -> Iterator[torch.Generator]:
        """Once a state is loaded, draws go on from where it was saved, and move no generator."""
        if not isinstance(generator, torch.Generator):
            generator = torch.default_generator
        if self._loaded_random is None:
            yield generator
            return
        own = generator.get_state()
        try:
            yield generator.set_state(self._loaded_random)
        finally:
            self._loaded_random = generator.get_state()
            generator.set_state(own)

    def _draw_seed(self) -> int:
        with self._drawing_from(self._generator) as generator:
            return draw_seed(generator)

    def _keep_seed(self) -> None:
        if not self._is_seeded:
            self._seed, self._is_seeded = self._draw_seed() + self._seed_offset, True

    def _is_listed(self, position: Position) -> bool:
        return self._has_own_order or (self._batching.shuffle and position.pass_seed is not None)

    def _listed(self, position: Position, done: int) -> Iterator[Array]:
        """Asks the sampler no sooner than PyG would: Lightning sets its epoch after `iter`."""
        source, batches = getattr(self._chooser(), "generator", None), None
        for step in count():
            with self._drawing_from(source) as generator:
                if batches is None:
                    position.random_state, batches = _text_of(generator), iter(self._batches)
                batch = next(batches, None)
            if batch is None:
                return
            if step >= done:
                yield checked_places(batch, len(self._inputs.seeds))


def draw_seed(generator: torch.Generator | None = None) -> int:
    """The same draw that a DataLoader makes, so that the numbers after it are PyG's too."""
    return int(torch.empty((), dtype=torch.int64).random_(generator=generator))


def _text_of(generator: torch.Generator) -> str:
    return generator.get_state().numpy().tobytes().hex()


def checked_places(batch: Any, seeds: int) -> Array:
    places = np.asarray(batch.cpu() if isinstance(batch, torch.Tensor) else batch).astype(np.int64)
    for place in places[(places < -seeds) | (places >= seeds)][:1]:
        raise OutOfRangeError(f"The sampler gave the index {place}, but there are {seeds} seeds.")
    return np.where(places < 0, places + seeds, places).view(np.uint64)


def _process_rank() -> int:
    trainer = in_process_group()
    return trainer.rank if trainer else 0

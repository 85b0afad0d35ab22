"""A loader's passes, with torch's generator and samplers deciding what they would in PyG."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from shoal import _core
from shoal._arrays import Array
from shoal._errors import Error
from shoal._loader import Batching, Convert, Passes, Position, position_of
from shoal._recipe import Inputs
from shoal._trainers import in_process_group
from shoal.pyg._errors import OutOfRangeError
from shoal.pyg._sampler import Sampler
from shoal.pyg._topology import CopiedTopology


class TorchPasses(Passes):
    """Each pass draws from torch's generator, until something asks for passes that repeat.

    It does not refer to the loader, which could then be freed only by the garbage collector.
    """

    def __init__(
        self,
        sampler: Sampler,
        request: tuple[_core.Recipe, Inputs],
        batching: Batching,
        loader: DataLoader[Any],
        has_own_order: bool,
    ) -> None:
        super().__init__(sampler.graph._native, *request, batching)
        self._sampler, self._has_own_order = sampler, has_own_order
        self._batches: Any = loader.batch_sampler
        self._generator = loader.generator
        self._is_seeded = batching.seed is not None or self.world_size > 1
        self._has_drawn = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("_native", "_graph", "_recipe", "_inputs", "_resumed"))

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

    def update(self, recipe: _core.Recipe, inputs: Inputs) -> None:
        """Takes up edits to the seeds or the sampler. Without any, the stats run on."""
        graph = self._sampler.graph._native
        if self.is_built:
            new, old = self._new_native(graph, recipe, inputs, self._reordered), self._native
            same_seeds = new.fingerprint() == old.fingerprint()
            if same_seeds and new.sampling_fingerprint() == old.sampling_fingerprint():
                return
            self._reordered = self._reordered if same_seeds else None
        self._build(graph, recipe, inputs)

    def start(self, convert: Convert[Any]) -> Iterator[Any]:
        position = self._next_position()
        if not self._is_seeded:
            position.pass_seed = self._draw_seed()
        listed = self._listed(position, position.step) if self._is_listed(position) else None
        return self._start(convert, listed)

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._keep_seed()

    def state_dict(self) -> dict[str, Any]:
        self._keep_seed()
        state = super().state_dict() | {"batches": len(self), "process": _process_rank()}
        return state | {"edges": self._edges(), "order": self._order()}

    def load_state_dict(self, state: Mapping[str, Any], *, strict: bool = True) -> None:
        is_own = isinstance(state, Mapping) and state.get("process") == _process_rank()
        if strict and is_own and state.get("edges") != self._edges():
            raise Error(
                "The state is of another loader, whose data had other edges. Use the same data, "
                "or load it with strict=False."
            )
        super().load_state_dict(state, strict=strict)
        self._is_seeded = True

    def _fingerprints(self) -> dict[str, int]:
        own = super()._fingerprints()
        if self._sampler._is_copy:  # The engine is not told of a bidirectional subgraph.
            own["sampling"] ^= zlib.crc32(str(self._sampler.subgraph_type).encode())
        return own

    def _position_in(self, state: Mapping[str, Any]) -> Position:
        position = position_of(state)
        is_over = position.step >= state.get("batches", 0) > 0
        if is_over or (position.step == 0 and position.epoch > 0 and state["format"] > 1):
            # No batch is owed, so the batch size or the number of trainers may have changed.
            position = Position(position.epoch, len(self) if is_over else 0)
        elif state.get("order") != self._order():
            raise Error(
                "The state is from the middle of an epoch of another loader. The sampler and the "
                "number of batches must be as they were."
            )
        # Lightning gives every rank the state of rank 0, whose seeds may be its own share.
        elif state.get("process", _process_rank()) == _process_rank() or self.world_size > 1:
            position = super()._position_in(state)
        if self._sampler._is_copy:
            position.version = None
        return position

    def _edges(self) -> int | None:
        topology = self._sampler._topology
        return topology.checksum if isinstance(topology, CopiedTopology) else None

    def _order(self) -> str | None:
        return f"{type(self._drawing()).__name__} of {len(self)}" if self._has_own_order else None

    def _drawing(self) -> Any:
        return getattr(self._batches, "sampler", self._batches)

    def _draw_seed(self) -> int:
        # The same draw that a DataLoader makes, so that the numbers after it are PyG's too.
        self._seed = int(torch.empty((), dtype=torch.int64).random_(generator=self._generator))
        self._has_drawn = True
        return self._seed

    def _keep_seed(self) -> None:
        if not self._is_seeded and not self._has_drawn:
            self._draw_seed()
        elif not self._is_seeded:
            self._seed += 1  # Or epoch 0 would repeat the pass that drew it.
        self._is_seeded = True

    def _is_listed(self, position: Position) -> bool:
        # A graph's seeds may be too many for torch's shuffle, which makes a list of them.
        shuffles_as_pyg = self._batching.shuffle and self._sampler._is_copy
        return self._has_own_order or (shuffles_as_pyg and position.pass_seed is not None)

    def _listed(self, position: Position, done: int) -> Iterator[Array]:
        """Asks the sampler no sooner than PyG would: Lightning sets its epoch after `iter`."""
        generator = getattr(self._drawing(), "generator", None)
        if not isinstance(generator, torch.Generator):
            generator = torch.default_generator
        now, saved = generator.get_state(), position.sampler_state
        if saved is None:
            position.sampler_state = now.numpy().tobytes().hex()
        else:
            generator.set_state(torch.tensor(list(bytes.fromhex(saved)), dtype=torch.uint8))
        try:
            batches = iter(self._batches)
            first = list(islice(batches, done, done + 1))
        finally:
            if saved is not None:
                generator.set_state(now)
        count = len(self._inputs.seeds)
        for batch in chain(first, batches):
            yield _places(batch, count)


def _places(batch: Any, count: int) -> Array:
    places = np.asarray(batch.cpu() if isinstance(batch, torch.Tensor) else batch).astype(np.int64)
    for place in places[(places < -count) | (places >= count)][:1]:
        raise OutOfRangeError(f"The sampler gave the index {place}, but there are {count} seeds.")
    return np.where(places < 0, places + count, places).view(np.uint64)


def _process_rank() -> int:
    trainer = in_process_group()
    return trainer.rank if trainer else 0

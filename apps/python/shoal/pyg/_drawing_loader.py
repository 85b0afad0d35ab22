"""The base of the loaders whose batches take several calls to the engine, one after another."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import DataLoader

from shoal._arguments import Path, seed_or_fresh, whole_number
from shoal._arrays import Array
from shoal._errors import Error
from shoal._reader import GraphReader
from shoal._timeline import SpanLog, write_timeline
from shoal.pyg._errors import UnknownArgumentError
from shoal.pyg._options import Options, take_options
from shoal.pyg._passes import checked_places, draw_seed


class DrawingLoader(DataLoader[Any]):
    """A DataLoader over `range(count)`, whose `num_workers` are threads that draw ahead.

    Each batch has a random generator of its own, so the threads change no batch.
    """

    def _set_up(self, count: int, arguments: dict[str, Any], *own: str) -> Options:
        """`arguments` are a DataLoader's, `seed`, and those of Shoal's that `own` names."""
        for name in (vars(Options()).keys() & arguments.keys()) - {"seed", *own}:
            message = f"{type(self).__name__} has no argument {name}. Leave it out."
            raise UnknownArgumentError(message, "unsupported")
        options = take_options(arguments, None)
        for name in ("dataset", "collate_fn"):  # Lightning passes them, and PyG drops them too.
            arguments.pop(name, None)
        DataLoader.__init__(self, range(count), **arguments)  # type: ignore[arg-type]
        if self.batch_sampler is None:
            raise Error(f"{type(self).__name__} needs a batch_size or a batch_sampler.")
        self._seed = None if options.seed is None else seed_or_fresh(options.seed)
        self._epoch, self._shuffles = 0, bool(arguments.get("shuffle"))
        self._spans = SpanLog()
        return options

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass over the loader this epoch, which decides its shuffle and its draws.

        After the first call, `torch.manual_seed` no longer changes the batches.
        """
        self._epoch = whole_number(epoch, "epoch")
        if self._seed is None:
            self._seed = draw_seed(self.generator)

    def save_timeline(self, path: Path) -> None:
        """Writes a JSON file that shows when the latest batches were drawn and waited for.

        Open it at https://ui.perfetto.dev.
        """
        write_timeline(path, {type(self).__name__: self._spans.spans()})

    def __iter__(self) -> Any:
        generator = self.generator
        if self._seed is not None:
            seed = engine_seed(np.random.default_rng([self._seed, self._epoch]))
            generator = torch.Generator().manual_seed(seed)
            if self._shuffles:
                self.sampler.generator = generator  # type: ignore[attr-defined]
        self._epoch += 1
        return map(
            self._delivered, self._spans.waiting_for(self._drawn(self._steps(draw_seed(generator))))
        )

    def _draw(self, places: Array, random: Generator) -> Any:
        """May run on any thread."""
        raise NotImplementedError

    def _timed_draw(self, places: Array, random: Generator) -> Any:
        with self._spans.measure("sample"):
            return self._draw(places, random)

    def _finish(self, drawn: Any) -> Any:
        """Runs on the script's thread, and so sees its latest edits and its gradient mode."""
        return drawn

    def _delivered(self, drawn: Any) -> Any:
        with self._spans.measure("hand-over"):
            batch = self._finish(drawn)
        if not (self.pin_memory and torch.cuda.is_available()):
            return batch
        if isinstance(batch, tuple):
            return tuple(walks.pin_memory() for walks in batch)
        return batch.pin_memory() if hasattr(batch, "pin_memory") else batch

    def _steps(self, pass_seed: int) -> Iterator[tuple[Array, Generator]]:
        for step, batch in enumerate(self.batch_sampler or ()):
            places = checked_places(batch, len(self.dataset)).view(np.int64)  # type: ignore[arg-type]
            # Trainers that share a seed have other places, and so draw otherwise.
            yield places, np.random.default_rng([pass_seed, step, *places[:1].tolist()])

    def _drawn(self, steps: Iterator[tuple[Array, Generator]]) -> Iterator[Any]:
        if not self.num_workers:
            yield from (self._timed_draw(*step) for step in steps)
            return
        threads = ThreadPoolExecutor(self.num_workers)
        ahead: deque[Future[Any]] = deque()
        try:
            for step in steps:
                ahead.append(threads.submit(self._timed_draw, *step))
                if len(ahead) > self.num_workers * (self.prefetch_factor or 1):
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            threads.shutdown(cancel_futures=True)


def engine_seed(random: Generator) -> int:
    return int(random.bit_generator.random_raw())


def pinned(data: Any) -> Any:
    """A graph as it is now, for a caller that numbers its nodes. PyG's data is left as it is."""
    return GraphReader(data._native.snapshot()) if isinstance(data, GraphReader) else data

"""What the stand-ins for PyG's loaders share."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.loader.utils import (
    infer_filter_per_worker,
)

from shoal._arguments import Path
from shoal._arrays import Array
from shoal._errors import Error
from shoal._loader import Batching, ListAll
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import Inputs
from shoal._stats import LoaderStats
from shoal._trainers import this_trainer
from shoal.pyg._assembly import Assembler
from shoal.pyg._device import DeviceFeed, one_ahead
from shoal.pyg._errors import checking_arguments
from shoal.pyg._options import Options, take_options
from shoal.pyg._passes import TorchPasses
from shoal.pyg._sampler import Output, Sampler
from shoal.pyg._stores import tensor

_USUAL_STEPS = {
    *(
        getattr(base, name)
        for base in (NodeLoader, LinkLoader)
        for name in ("collate_fn", "_get_iterator")
    ),
    Sampler.sample_from_nodes,
    Sampler.sample_from_edges,
}


class ShoalLoader(DataLoader[Any]):
    """Comes before one of PyG's loaders among a class's bases, and takes over its iteration.

    PyG's way through `collate_fn` still works, for whatever calls or replaces that.
    """

    data: Any
    input_data: Any
    transform: Callable[[Any], Any] | None
    transform_sampler_output: Callable[[Output], Output] | None
    custom_cls: Any
    _passes: TorchPasses | None = None
    _feed: DeviceFeed | None = None

    def __iter__(self) -> Any:
        if self._passes is None or self._has_other_sampler() or self._has_other_steps():
            if self._trainer.world_size > 1:
                raise Error(
                    "A loader whose steps were replaced cannot share out its seeds. Pass a "
                    "DistributedSampler in place of distributed, rank and world_size.",
                    "unsupported",
                )
            return super().__iter__()
        passes = self._updated_passes()
        # A pass keeps its own seeds, whatever a later one takes from the graph.
        seeds = [self.input_data]
        if self._feed and self._feeds_features:
            start = partial(self._start_on_device, self._feed, seeds)
            batches = passes.start(lambda *batch: start(snapshot, *batch), one_ahead)
            snapshot = GraphReader(passes._take_snapshot())
        else:
            batches = passes.start(lambda *batch: self._convert(seeds[0], *batch))
        if inputs := passes.followed_inputs:
            self._take_seeds(inputs)
            seeds[0] = self.input_data
        return _Batches(self, batches)

    def __len__(self) -> int:
        is_own = self._trainer.world_size > 1 or self.shoal_options.skip_removed
        return (
            len(self._built_passes()) if is_own and self._passes is not None else super().__len__()
        )

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass over the loader this epoch, which decides its shuffle and its draws.

        After the first call, `torch.manual_seed` no longer changes the batches.
        """
        self._built_passes().set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Returns a dict of plain values that says how far the loader has come.

        Save it with your checkpoint, and pass it to `load_state_dict` to resume. Lightning does
        both by itself.
        """
        return {} if self._passes is None else self._built_passes().state_dict()

    def load_state_dict(self, state: Mapping[str, Any], *, strict: bool = True) -> None:
        """Makes the next pass yield exactly the batches that were left when `state` was saved.

        `strict` is as in `shoal.Loader.load_state_dict`.
        """
        if state != {} or self._passes is not None:
            with checking_arguments():
                self._updated_passes().load_state_dict(state, strict=strict)

    def stats(self) -> LoaderStats:
        """Returns a report of how long training has waited for batches, and why."""
        return self._built_passes().stats()

    def save_timeline(self, path: Path) -> None:
        """Writes a JSON file that shows when each stage of the loader's work ran.

        Open it at https://ui.perfetto.dev. The loader remembers the latest 65,536 spans of work, or
        none if it was made with `stats=False`.
        """
        self._built_passes().save_timeline(path)

    def filter_fn(self, out: Output) -> Any:
        """Turns a sampler's output into a batch with features. The loader calls this for you."""
        if self._has_other_sampler():
            return self._moved(super().filter_fn(out))  # type: ignore[misc]
        is_padding = getattr(out, "is_padding", None)
        if self.transform_sampler_output:
            out = self.transform_sampler_output(out)
        batch = self._assemble(out)
        self._assembler.add_frames(batch, out)
        if is_padding is not None:
            batch.is_padding = is_padding
        batch = self._moved(batch)
        return batch if self.transform is None else self.transform(batch)

    def _assemble(self, out: Output) -> Data | HeteroData:
        batch = self._assembler.assemble(self.data, out, self.custom_cls)
        self._describe_seeds(batch, out)
        return batch

    def _moved(self, batch: Any) -> Any:
        return self._feed.move(batch) if self._feed else batch

    @property
    def _feeds_features(self) -> bool:
        """Whether a graph's node features go to the device apart from the sample."""
        return bool(self._feed and self.neighbor_sampler._attached.get("features"))

    def _start_on_device(
        self,
        feed: DeviceFeed,
        seeds: list[Any],
        snapshot: GraphReader,
        raw: RawBatch,
        *place: Any,
    ) -> Callable[[], Any]:
        with_features = feed.start_features(snapshot, self.neighbor_sampler._attached, raw)
        return lambda: self._convert(seeds[0], with_features(), *place)

    def _describe_seeds(self, batch: Data | HeteroData, out: Output) -> None:
        raise NotImplementedError

    def _has_other_sampler(self) -> bool:
        sampler = vars(self).get("node_sampler") or self.link_sampler  # type: ignore[attr-defined]
        return sampler is not self.neighbor_sampler or not isinstance(sampler, Sampler)

    def _has_other_steps(self) -> bool:
        """Whether the script has replaced a method that the engine's own way would skip."""
        sampler = self.neighbor_sampler
        steps = (
            self.collate_fn,
            self._get_iterator,
            sampler.sample_from_nodes,
            sampler.sample_from_edges,
        )
        return not {getattr(step, "__func__", None) for step in steps} <= _USUAL_STEPS

    def _prepare(
        self,
        data: Any,
        num_neighbors: Any,
        sampler: Any,
        options: Options | None,
        arguments: dict[str, Any],
        directed: bool,
        **sampling: Any,
    ) -> Any:
        """Comes before PyG's constructor, and returns the sampler to give it."""
        options = take_options(arguments, options)
        if not directed:
            sampling["subgraph_type"] = "induced"
        if options.device is not None:
            self._feed = DeviceFeed(options.device, options.device_cache)
        elif options.device_cache is not None:
            raise Error("device_cache is memory on a device. Pass device as well.")
        if sampler is None:
            sampler = Sampler(data, num_neighbors, timeless=options.timeless, **sampling)
        elif options.timeless:
            raise Error("Give timeless to the neighbor_sampler.")
        elif isinstance(sampler, Sampler):
            # A graph's sampler will be told which features this loader wants.
            sampler = sampler if sampler._is_copy else copy.copy(sampler)
        elif options != Options() or isinstance(data, GraphReader):
            raise Error("A graph, and Shoal's own arguments, need a shoal.pyg.Sampler.")
        # Lightning rebuilds a loader from the attributes that are named like its arguments.
        self.shoal_options, self.neighbor_sampler = options, sampler
        self.num_neighbors, self.time_attr = num_neighbors, sampling["time_attr"]
        self._trainer = this_trainer(options.distributed, options.rank, options.world_size)
        vars(self).update(self._trainer._asdict() | vars(self))  # Unless a subclass has its own.
        return sampler

    def _finish(
        self,
        data: Any,
        filter_per_worker: bool | None,
        arguments: dict[str, Any],
        list_all: ListAll | None,
    ) -> None:
        """Follows PyG's constructor, which was given no `data`, as it knows no Shoal graph.

        `list_all` is set if the seeds are all of a type's nodes or edges, with nothing else.
        """
        self.data, options = data, self.shoal_options
        inferred = filter_per_worker is None
        self.filter_per_worker = infer_filter_per_worker(data) if inferred else filter_per_worker
        if self._feed:  # A worker process cannot use the device, and the feed does the pinning.
            self.filter_per_worker = self.pin_memory = False
        del self.collate_fn  # A cycle, which would keep the engine's threads until a collection.
        self._assembler = Assembler(
            data,
            self.neighbor_sampler,
            options,
            self.num_workers,
            bool(self.transform_sampler_output),
        )
        has_own_order = any(
            arguments.get(name) is not None for name in ("sampler", "batch_sampler")
        )
        trainer = self._trainer
        if trainer.world_size > 1 and (has_own_order or self.batch_sampler is None):
            raise Error(
                "A sampler chooses this trainer's seeds, so they cannot be shared out again. Leave "
                "out distributed, rank and world_size, or under Lightning pass "
                "use_distributed_sampler=False to its Trainer."
            )
        if trainer.world_size > 1 and options.seed is None and self.generator is not None:
            raise Error("Trainers must agree on the shuffle. Give all one seed, not a generator.")
        if self.batch_sampler is not None:
            how = self.batch_size or 1, bool(arguments.get("shuffle")), self.drop_last, trainer
            batching = Batching(
                *how,
                options.seed,
                options.prefetch,
                options.stats,
                options.skip_removed,
                self._feeds_features,
            )
            follows = not has_own_order and not self.neighbor_sampler._is_copy
            self._passes = TorchPasses(
                self.neighbor_sampler,
                self._request(),
                batching,
                self,
                has_own_order,
                list_all if follows else None,
            )
            self._built_for = self._settings()

    def _request(self) -> Any:
        with checking_arguments():
            recipe, inputs = self.neighbor_sampler._request(
                self.input_data, getattr(self, "neg_sampling", None)
            )
        if self._feeds_features:
            recipe.features = []
        return recipe, inputs

    def _take_seeds(self, inputs: Inputs) -> None:
        """Shows PyG's part of the loader the seeds that a pass has taken from the graph."""
        seeds = self.input_data = copy.copy(self.input_data)
        if isinstance(self, LinkLoader):
            seeds.row, seeds.col = (tensor(keys.view("int64").copy()) for keys in inputs[:2])
        else:
            seeds.node = tensor(inputs.seeds.view("int64").copy())
        vars(self)["dataset"] = range(len(inputs.seeds))  # A DataLoader refuses to set it.
        self.sampler.data_source = self.dataset  # type: ignore[attr-defined]
        self._built_for = self._settings()

    def _convert(self, inputs: Any, raw: RawBatch, places: Array, is_padding: bool) -> Any:
        seeds, negatives = inputs[tensor(places)], getattr(self, "neg_sampling", None)
        out = self.neighbor_sampler._output(raw, seeds, negatives)
        if self._trainer.world_size > 1:
            out.is_padding = is_padding
        try:
            batch = self.filter_fn(out)
        except Exception as error:
            return _Failed(error)
        pins = self.pin_memory and torch.cuda.is_available() and hasattr(batch, "pin_memory")
        return batch.pin_memory() if pins else batch

    def _updated_passes(self) -> TorchPasses:
        if self._passes is None:
            message = "This needs a batch_size, and no neighbor_sampler but a shoal.pyg.Sampler."
            raise Error(message, "unsupported")
        settings = self._settings()
        if not self._passes.is_built or settings[0] != self._built_for[0]:
            self._passes.rebuild(*self._request())
            self._built_for = settings
        return self._passes

    def _settings(self) -> tuple[list[Any], list[Tensor]]:
        """What a script may edit between passes, and its tensors, lest their ids be reused."""
        parts = self.neighbor_sampler, self.input_data, getattr(self, "neg_sampling", None)
        values = [
            value
            for part in parts
            if part is not None
            for name, value in vars(part).items()
            if name[0] != "_"
        ]
        values += [getattr(self.batch_sampler, name, None) for name in ("batch_size", "drop_last")]
        tensors = [value for value in values if isinstance(value, Tensor)]
        edits = [(id(each), each.is_inference() or each._version) for each in tensors]
        plain = [repr(value) for value in values if not isinstance(value, Tensor)]
        return [*edits, *plain, repr(self.neighbor_sampler.num_neighbors)], tensors

    def _built_passes(self) -> TorchPasses:
        passes = self._passes
        return passes if passes is not None and passes.is_built else self._updated_passes()


@dataclass
class _Failed:
    """As in PyG, a pass goes on after a batch whose transform has raised."""

    error: Exception


class _Batches(Iterator[Any]):
    """A pass. It has a length, as a DataLoader's iterators have."""

    def __init__(self, loader: ShoalLoader, batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __next__(self) -> Any:
        batch = next(self._batches)
        if isinstance(batch, _Failed):
            raise batch.error
        return batch

    def __len__(self) -> int:
        return len(self._loader)

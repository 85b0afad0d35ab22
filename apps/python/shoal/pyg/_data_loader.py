"""What the two stand-ins for PyG's loaders share."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.loader.utils import (
    filter_custom_hetero_store,
    filter_custom_store,
    infer_filter_per_worker,
)
from torch_geometric.sampler import SamplerOutput

from shoal._arguments import Fill, Names, whole_number
from shoal._arrays import Array, ArrayLike
from shoal._errors import Error
from shoal._loader import Batching
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import SampleOptions, seed_times
from shoal._stats import LoaderStats
from shoal._trainers import this_trainer
from shoal.pyg._errors import UnknownArgumentError, checking_arguments
from shoal.pyg._passes import TorchPasses
from shoal.pyg._sampler import Output, Sampler
from shoal.pyg._slicing import Slicer
from shoal.pyg._stores import FeatureStore, feature_names, tensor
from shoal.pyg._to_data import store_of, to_data
from shoal.pyg._topology import TIME_NAMES, graph_of

_PYGS_ARGUMENTS = {*inspect.signature(DataLoader).parameters, "custom_cls", "input_id"}
_USUAL_STEPS = {
    *(
        getattr(base, name)
        for base in (NodeLoader, LinkLoader)
        for name in ("collate_fn", "_get_iterator")
    ),
    Sampler.sample_from_nodes,
    Sampler.sample_from_edges,
}


@dataclass(frozen=True)
class Options:
    """The arguments that Shoal adds. Lightning hands them back when it rebuilds a loader."""

    features: Names | None = None
    edge_features: Names | None = None
    fill: Fill = None
    seed: int | None = None
    prefetch: int | None = None
    stats: bool = True
    distributed: bool = False
    rank: int | None = None
    world_size: int | None = None


def time_attr_for(data: Any, time_attr: str | None, times: Any, what: str) -> str | None:
    """A graph's edges have just one time to compare the seeds' with, so it need not be named."""
    if times is None or time_attr is not None:
        return time_attr
    graph = graph_of(data)
    if graph is None or not any(edges.timed for edges in graph._schema().edges):
        raise Error(f"'{what}' is set, but 'time_attr' is not set. Name the times to compare with.")
    return TIME_NAMES[0]


def kept(given: Any, values: Array, sampler: Sampler) -> Tensor:
    """A script's own tensor, whose edits PyG follows; or else a copy of `values`."""
    is_plain = isinstance(given, Tensor) and given.is_cpu and given.dtype == torch.int64
    if sampler._is_copy and is_plain and given.shape == values.shape:
        return given  # type: ignore[no-any-return]
    return torch.from_numpy(values.view(np.int64).copy())


def times_of(given: ArrayLike | None, seeds: int, what: str, sampler: Sampler) -> Tensor | None:
    return None if given is None else kept(given, seed_times(given, seeds, what), sampler)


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

    def __iter__(self) -> Any:
        if self._passes is None or self._has_other_sampler() or self._has_other_steps():
            return super().__iter__()
        return _Batches(self, self._updated_passes().start(self._convert))

    def __len__(self) -> int:
        shared = self._passes is not None and self._trainer.world_size > 1
        return len(self._built_passes()) if shared else super().__len__()

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch. From then on, torch's generator no longer matters."""
        self._built_passes().set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Plain values that say which batch is next."""
        return {} if self._passes is None else self._built_passes().state_dict()

    def load_state_dict(self, state: Mapping[str, Any], *, strict: bool = True) -> None:
        """Makes the next pass yield the batches that were left. See `shoal.Loader`."""
        if state != {} or self._passes is not None:
            with checking_arguments():
                self._updated_passes().load_state_dict(state, strict=strict)

    def stats(self) -> LoaderStats:
        return self._built_passes().stats()

    def filter_fn(self, out: Output) -> Any:
        """Joins a sample and its features into a batch."""
        if self._has_other_sampler():
            return super().filter_fn(out)  # type: ignore[misc]
        is_padding = getattr(out, "is_padding", None)
        if self.transform_sampler_output:
            out = self.transform_sampler_output(out)
        batch = self._with_features(out)
        _describe_sample(batch, out)
        self._describe_seeds(batch, out)
        if is_padding is not None:
            batch.is_padding = is_padding
        return batch if self.transform is None else self.transform(batch)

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
        **sampling: Any,
    ) -> Any:
        """Takes Shoal's own out of `arguments`, and returns the sampler to use."""
        own = {field.name for field in fields(Options)}
        options = replace(
            options or Options(), **{name: arguments.pop(name) for name in own & arguments.keys()}
        )
        for name in arguments.keys() - _PYGS_ARGUMENTS:
            message = f"A loader has no argument {name}. Check its spelling."
            raise UnknownArgumentError(message, "unsupported")
        if not arguments.get("num_workers"):  # Where torch would refuse them, they mean nothing.
            for name in ("persistent_workers", "prefetch_factor", "multiprocessing_context"):
                arguments.pop(name, None)
        if arguments.get("batch_size") is not None:
            arguments["batch_size"] = whole_number(arguments["batch_size"], "batch_size", low=1)
        if sampler is None:
            sampler = Sampler(data, num_neighbors, **sampling)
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

    def _finish(self, data: Any, filter_per_worker: bool | None, arguments: dict[str, Any]) -> None:
        """Follows PyG's constructor, which was given no `data`, as it knows no Shoal graph."""
        self.data, options = data, self.shoal_options
        inferred = filter_per_worker is None
        self.filter_per_worker = infer_filter_per_worker(data) if inferred else filter_per_worker
        del self.collate_fn  # A cycle, which would keep the engine's threads until a collection.
        self._choose_features()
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
            batching = Batching(*how, options.seed, options.prefetch, options.stats)
            self._passes = TorchPasses(
                self.neighbor_sampler, self._request(), batching, self, has_own_order
            )
            self._built_for = self._settings()

    def _choose_features(self) -> None:
        """They come from the engine with the sample, or afterwards from the data or a store."""
        data, options, sampler = self.data, self.shoal_options, self.neighbor_sampler
        features, fill = options.features, options.fill
        if isinstance(data, Data | HeteroData):
            self._slicer = Slicer(data, features, options.edge_features, self.num_workers)
            sampler._attached = SampleOptions()
            return
        if not isinstance(data, GraphReader):
            is_ours = isinstance(data[0], FeatureStore) and data[0].graph is sampler.graph
            if not is_ours or self.transform_sampler_output:
                if (features, options.edge_features, fill) != (None, None, None):
                    raise Error(
                        "The FeatureStore decides the features. Leave out features and fill."
                    )
                sampler._attached = SampleOptions()
                return
            features = data[0].features if features is None else features
            fill = data[0].fill if fill is None else fill
        elif self.transform_sampler_output or data is not sampler.graph:
            raise Error(
                "A graph's features come with its own sample. For transform_sampler_output or "
                "another graph's sampler, pass (FeatureStore(g), GraphStore(g)) as the data.",
                "unsupported",
            )
        schema, topology = sampler.graph._schema(), sampler._topology
        is_feature = topology.time_is_feature(schema)
        self._time_name = TIME_NAMES[0] if is_feature else topology.time_attr or TIME_NAMES[0]
        of_edges = options.edge_features
        sampler._attached = SampleOptions(
            features=feature_names(schema.nodes) if features is None else features,
            edge_features=feature_names(schema.edges) if of_edges is None else of_edges,
            fill=fill,
            edge_weights=any(edges.weighted for edges in schema.edges),
            edge_times=True,
        )

    def _with_features(self, out: Output) -> Data | HeteroData:
        typed = not isinstance(out, SamplerOutput)
        if isinstance(self.data, Data | HeteroData):
            return self._slicer.slice(self.data, out)
        if not self.neighbor_sampler._attached:
            from_store = filter_custom_hetero_store if typed else filter_custom_store
            return from_store(*self.data, out.node, out.row, out.col, out.edge, self.custom_cls)
        batch = (self.custom_cls or (HeteroData if typed else Data))()
        schema = self.neighbor_sampler.graph._schema(out.raw.version)
        to_data(out.raw, schema, batch, self._time_name)
        return batch

    def _request(self) -> Any:
        with checking_arguments():
            return self.neighbor_sampler._request(
                self.input_data, getattr(self, "neg_sampling", None)
            )

    def _convert(self, raw: RawBatch, places: Array, is_padding: bool) -> Any:
        seeds, negatives = self.input_data[tensor(places)], getattr(self, "neg_sampling", None)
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
        """What a script may edit between passes, and the tensors whose ids that must keep taken."""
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


def _describe_sample(batch: Data | HeteroData, out: Output) -> None:
    def by_type(values: Any) -> Iterator[tuple[Any, Any]]:
        pairs = values.items() if isinstance(values, dict) else [(None, values)]
        return ((store_of(batch, name), value) for name, value in pairs if value is not None)

    for name, values in (("n_id", out.node), ("e_id", out.edge)):
        for store, value in by_type(values):
            if name not in store:  # As in PyG, an attribute of this name wins.
                store[name] = value
    for name in ("batch", "num_sampled_nodes", "num_sampled_edges"):
        for store, value in by_type(getattr(out, name)):
            store[name] = value
    for (store, row), (_, col) in zip(by_type(out.orig_row), by_type(out.orig_col), strict=True):
        store._orig_edge_index = torch.stack([row, col])

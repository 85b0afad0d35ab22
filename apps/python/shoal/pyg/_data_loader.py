"""What the two stand-ins for PyG's loaders share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch_geometric.data import Data, HeteroData

from shoal._arguments import Fill, Names
from shoal._arrays import Array
from shoal._batch import has_several_types
from shoal._errors import Error
from shoal._loader import Batching, Loader
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import Inputs, SampleOptions
from shoal._trainers import this_trainer
from shoal.pyg._from_data import from_data
from shoal.pyg._neighborhood import TIME_NAMES, Neighborhood, feature_names
from shoal.pyg._stores import FeatureStore, GraphStore
from shoal.pyg._to_data import shared_attributes, to_data

# These tune PyG's worker processes and sorting. No batch depends on them.
_WITHOUT_EFFECT = {
    "num_workers",
    "persistent_workers",
    "prefetch_factor",
    "multiprocessing_context",
    "in_order",
    "filter_per_worker",
    "is_sorted",
}
# These would run the user's code inside the engine, or replace it. Only the default is accepted.
_REFUSED = {
    "sampler": (None, "Pass rank and world_size, or order the seeds yourself"),
    "batch_sampler": (None, "Order the seeds yourself"),
    "collate_fn": (None, "Pass a transform"),
    "worker_init_fn": (None, "It has no worker processes"),
    "timeout": (0, "Pass that to shoal.open"),
    "pin_memory_device": ("", "Pass pin_memory=True alone"),
    "neighbor_sampler": (None, "Give a sampler to PyG's NodeLoader or LinkLoader"),
    "transform_sampler_output": (None, "Use PyG's NodeLoader or LinkLoader on shoal.pyg.Sampler"),
    "custom_cls": (None, "Use PyG's NodeLoader or LinkLoader on shoal.pyg.Sampler"),
    "input_id": (None, "Index your own ids with each batch's input_id"),
}


@dataclass(frozen=True)
class _Options:
    """The arguments that are passed by name."""

    batch_size: int = 1
    shuffle: bool = False
    drop_last: bool = False
    pin_memory: bool = False
    generator: torch.Generator | None = None
    transform: Callable[[Any], Any] | None = None
    features: Names | None = None
    edge_features: Names | None = None
    fill: Fill = None
    seed: int | None = None
    prefetch: int | None = None
    stats: bool = True
    rank: int | None = None
    world_size: int | None = None

    @staticmethod
    def of(arguments: dict[str, Any]) -> _Options:
        own = {field.name for field in fields(_Options)}
        for name in arguments.keys() - own - _WITHOUT_EFFECT:
            default, remedy = _REFUSED.get(name, (..., "Check its spelling"))
            if type(arguments[name]) is not type(default) or arguments[name] != default:
                raise Error(f"Shoal cannot honour the argument {name}. {remedy}.", "unsupported")
        return _Options(**{name: arguments[name] for name in arguments.keys() & own})

    def batching(self) -> Batching:
        trainer, seed = this_trainer(self.rank, self.world_size), self.seed
        if trainer.world_size > 1 and seed is None and self.generator is not None:
            raise Error("Trainers must agree on the shuffle. Give all one seed, not a generator.")
        if seed is None and trainer.world_size == 1:
            seed = int(torch.randint(2**63 - 1, (), generator=self.generator))
        return Batching(
            self.batch_size, self.shuffle, self.drop_last, trainer, seed, self.prefetch, self.stats
        )


def _feature_store(stores: tuple[Any, ...]) -> FeatureStore:
    match stores:
        case (FeatureStore() as features, GraphStore() as edges) if features.graph is edges.graph:
            return features
    raise Error(
        "A pair of stores must be Shoal's FeatureStore and GraphStore, of one graph. For a store "
        "of your own, use PyG's NodeLoader or LinkLoader on shoal.pyg.Sampler.",
        "unsupported",
    )


class DataLoader(Loader[Any]):
    """A subclass calls `_open`, finds its seeds in the graph, and then calls `_start`."""

    def _open(
        self, data: Any, around: Neighborhood, has_times: bool, arguments: dict[str, Any]
    ) -> GraphReader:
        if not arguments.pop("directed", True):
            around = replace(around, subgraph_type="induced")
        self.data = data
        if isinstance(data, tuple):
            store = _feature_store(data)
            data = store.graph
            arguments = {"features": store.features, "fill": store.fill} | arguments
        self._options = _Options.of(arguments)
        self.batch_size = self._options.batch_size
        is_copy = not isinstance(data, GraphReader)
        weight_attr = around.weight_attr or "edge_weight"
        self._source: GraphReader = (
            from_data(data, weight_attr=weight_attr, time_attr=around.time_attr)
            if is_copy
            else data
        )
        schema = self._source._schema()
        if has_times and around.time_attr is None:
            if not any(edges.timed for edges in schema.edges):
                raise Error("The seeds have times, but no time_attr says what to compare them to.")
            around = replace(around, time_attr=TIME_NAMES[0])

        # A copy's weights are among its features, and so are its times if they are the nodes'.
        is_feature = around.has_time_feature(schema)
        self._time_name = around.time_attr if around.time_attr and not is_feature else TIME_NAMES[0]
        features, edge_features = self._options.features, self._options.edge_features
        if features is None:
            features = feature_names(schema.nodes, with_strings=is_copy)
        if edge_features is None:
            edge_features = feature_names(schema.edges, with_strings=is_copy)
        attached = SampleOptions(
            features=features,
            edge_features=edge_features,
            fill=self._options.fill,
            edge_weights=not is_copy and any(edges.weighted for edges in schema.edges),
            edge_times=not (is_copy and is_feature),
        )
        self._recipe = around.recipe(schema, attached, is_copy=is_copy)
        return self._source

    def _start(
        self,
        inputs: Inputs,
        names_type: bool,
        describe_seeds: Callable[[Data | HeteroData, RawBatch, Array], None],
    ) -> None:
        # Nothing here may refer to the loader, or its copy of a graph would outlive it.
        graph, options, time_name = self._source, self._options, self._time_name
        batching = options.batching()
        typed = isinstance(self.data, HeteroData) or names_type
        shared = shared_attributes(self.data) if isinstance(self.data, Data | HeteroData) else {}
        pins = options.pin_memory and torch.cuda.is_available()

        def convert(raw: RawBatch, places: Array, is_padding: bool) -> Any:
            schema = graph._schema(raw.version)
            batch = to_data(raw, schema, typed or has_several_types(raw), time_name, shared)
            describe_seeds(batch, raw, places)
            if batching.trainer.world_size > 1:
                batch.is_padding = is_padding
            if options.transform is not None:
                batch = options.transform(batch)
            return batch.pin_memory() if pins else batch

        super().__init__(graph._native, self._recipe, inputs, batching, convert)
        self.dataset = range(len(inputs.seeds))

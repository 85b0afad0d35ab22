"""Joins a sample and its features into a Data or HeteroData."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader.utils import (
    filter_custom_hetero_store,
    filter_custom_store,
)
from torch_geometric.sampler import SamplerOutput

from shoal._arguments import Fill, Names
from shoal._errors import Error
from shoal._reader import GraphReader
from shoal._recipe import SampleOptions
from shoal.pyg._options import Options
from shoal.pyg._sampler import Output, Sampler
from shoal.pyg._slicing import Slicer
from shoal.pyg._stores import FeatureStore, feature_names
from shoal.pyg._to_data import store_of, to_data
from shoal.pyg._topology import TIME_NAMES


class Assembler:
    """Features come from PyG's data, from a FeatureStore, or from the engine with the sample.

    In the last case it tells `sampler` which to bring. `is_edited` says that the script will
    change each sample before it is assembled.
    """

    def __init__(
        self, data: Any, sampler: Sampler, options: Options, threads: int, is_edited: bool
    ) -> None:
        self._sampler, sampler._attached = sampler, SampleOptions()
        if isinstance(data, Data | HeteroData):
            self._slicer = Slicer(data, options.features, options.edge_features, threads)
        elif isinstance(data, GraphReader):
            if is_edited or data is not sampler.graph:
                raise Error(
                    "A graph's features come with its own sample. For transform_sampler_output or "
                    "another graph's sampler, pass (FeatureStore(g), GraphStore(g)) as the data.",
                    "unsupported",
                )
            self._attach(options.features, options.edge_features, options.fill)
        elif (
            isinstance(store := data[0], FeatureStore)
            and store.graph is sampler.graph
            and not is_edited
        ):
            features = store.features if options.features is None else options.features
            fill = store.fill if options.fill is None else options.fill
            self._attach(features, options.edge_features, fill)
        elif (options.features, options.edge_features, options.fill) != (None, None, None):
            raise Error("The FeatureStore decides the features. Leave out features and fill.")

    def assemble(self, data: Any, out: Output, custom_cls: Any) -> Data | HeteroData:
        typed = not isinstance(out, SamplerOutput)
        if isinstance(data, Data | HeteroData):
            batch = self._slicer.slice(data, out)
        elif self._sampler._attached:
            batch = (custom_cls or (HeteroData if typed else Data))()
            to_data(out.raw, self._sampler.graph._schema(out.raw.version), batch, self._time_name)
        else:
            from_store = filter_custom_hetero_store if typed else filter_custom_store
            batch = from_store(*data, out.node, out.row, out.col, out.edge, custom_cls)
        _describe_sample(batch, out)
        return batch

    def _attach(self, features: Names | None, edge_features: Names | None, fill: Fill) -> None:
        schema, topology = self._sampler.graph._schema(), self._sampler._topology
        is_feature = topology.time_is_feature(schema)
        self._time_name = TIME_NAMES[0] if is_feature else topology.time_attr or TIME_NAMES[0]
        self._sampler._attached = SampleOptions(
            features=feature_names(schema.nodes) if features is None else features,
            edge_features=feature_names(schema.edges) if edge_features is None else edge_features,
            fill=fill,
            edge_weights=any(edges.weighted for edges in schema.edges),
            edge_times=True,
        )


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

"""Joins a sample and its features into a Data or HeteroData."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader.utils import (
    filter_custom_hetero_store,
    filter_custom_store,
)
from torch_geometric.sampler import SamplerOutput

from shoal._arguments import Fill, Names, names
from shoal._errors import Error
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import SampleOptions
from shoal.pyg._options import Options
from shoal.pyg._sampler import Output, Sampler
from shoal.pyg._slicing import Slicer
from shoal.pyg._stores import FeatureStore, feature_names, tensor, with_fills_of_tables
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
        self._frames = options.frames
        if self._frames and not isinstance(data, GraphReader):
            raise Error("frames is for a graph of tables. Pass that as the data.")
        if isinstance(data, Data | HeteroData):
            self._slicer = Slicer(data, options.features, options.edge_features, threads)
        elif isinstance(data, GraphReader):
            if is_edited or data is not sampler.graph:
                raise Error(
                    "A graph's features come with its own sample. For transform_sampler_output or "
                    "another graph's sampler, pass (FeatureStore(g), GraphStore(g)) as the data.",
                    "unsupported",
                )
            features, fill = options.features, options.fill
            if self._frames:
                features = list(dict.fromkeys([*self._frames.features, *names(features or [])]))
                if fill is not None and not isinstance(fill, Mapping):
                    fill = dict.fromkeys(names(options.features or []), fill)
                fill = self._frames.fill | dict(fill or {})
            self._attach(features, options.edge_features, fill)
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

    def fill_subgraph(self, batch: Data, data: Any, raw: RawBatch) -> None:
        """Gives `batch` the edges and features of `raw`, as ShaDow and GraphSAINT have them."""
        nodes, edges = tensor(raw.nodes[0].keys), raw.edges[0]
        if isinstance(data, Data):
            self._slicer.slice_by_length(
                data, batch, nodes, tensor(edges.edge_index), tensor(edges.ids)
            )
        else:
            to_data(raw, self._sampler.graph._schema(raw.version), batch, self._time_name)
            _describe_sample(batch, SamplerOutput(nodes, None, None, tensor(edges.ids)))

    def fill_nodes(self, batch: Data, data: Any, raw: RawBatch, node_type: str) -> None:
        """Gives `batch` the features of the nodes of one type, except under names that it has."""
        schema = self._sampler.graph._schema(raw.version)
        found = raw.nodes[self._sampler._topology.node_types(schema).index(node_type)]
        rows = {name: tensor(values) for name, values in found.features.items()}
        if isinstance(data, Data | HeteroData):
            self._slicer.slice_nodes(data, store_of(data, node_type), rows, tensor(found.keys))
        batch.update({name: values for name, values in rows.items() if name not in batch})

    def add_frames(self, batch: Data | HeteroData, out: Output) -> None:
        if self._frames:
            self._frames.attach(batch, self._sampler.graph._schema(out.raw.version))

    def _attach(self, features: Names | None, edge_features: Names | None, fill: Fill) -> None:
        schema, topology = self._sampler.graph._schema(), self._sampler._topology
        is_feature = topology.time_is_feature(schema)
        self._time_name = TIME_NAMES[0] if is_feature else topology.time_attr or TIME_NAMES[0]
        self._sampler._attached = SampleOptions(
            features=feature_names(schema.nodes) if features is None else features,
            edge_features=feature_names(schema.edges) if edge_features is None else edge_features,
            fill=with_fills_of_tables(fill, schema.nodes),
            edge_weights=any(edges.weighted for edges in schema.edges),
            edge_times=any(edges.timed and not edges.is_link for edges in schema.edges),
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

"""A sampler for PyG's own NodeLoader and LinkLoader."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    HeteroSamplerOutput,
    NodeSamplerInput,
    SamplerOutput,
)

from shoal import _core
from shoal._arguments import Fanout, TypeName
from shoal._batch import has_several_types, no_edges
from shoal._errors import Error
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import Inputs, seed_times
from shoal.pyg._links import Links, edge_type_of, negative_sampling
from shoal.pyg._neighborhood import Neighborhood
from shoal.pyg._stores import as_keys
from shoal.pyg._to_data import tensor


class Sampler(BaseSampler):  # type: ignore[misc]
    """Takes the sampling arguments of `LinkNeighborLoader`. Nodes go in and out as int64 keys.

    Each batch draws its seed from torch's generator, which PyG sets apart in each worker.
    """

    def __init__(
        self,
        graph: GraphReader,
        num_neighbors: Fanout,
        *,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        strict_negatives: bool = False,
        exclude_links: bool = False,
        reverse_type: TypeName = None,
    ) -> None:
        self.graph = graph
        self._around = Neighborhood(
            num_neighbors,
            replace,
            subgraph_type,
            disjoint,
            temporal_strategy,
            time_attr,
            weight_attr,
        )
        self._link_options = strict_negatives, exclude_links, reverse_type
        self._recipe()  # Checks the arguments.

    def sample_from_nodes(self, index: NodeSamplerInput) -> SamplerOutput | HeteroSamplerOutput:
        recipe, seeds = self._recipe(), as_keys(index.node)
        recipe.seed_type = index.input_type or ""
        raw = self._sample(recipe, Inputs(seeds, times=seed_times(index.time, len(seeds), "time")))
        return self._output(raw, index.input_type, (index.input_id, index.time))

    def sample_from_edges(
        self, index: EdgeSamplerInput, neg_sampling: Any = None
    ) -> SamplerOutput | HeteroSamplerOutput:
        recipe, count = self._recipe(), len(index.row)
        links = Links(negative_sampling(neg_sampling), *self._link_options)
        links.add_to(recipe, self.graph, edge_type_of(self.graph._schema(0), index.input_type))
        times = seed_times(index.time, count, "edge_label_time")
        raw = self._sample(recipe, Inputs(as_keys(index.row), as_keys(index.col), times))
        fields = links.fields(raw, count, index.label, index.time)
        return self._output(raw, index.input_type, (index.input_id, *fields.values()))

    def _recipe(self) -> _core.Recipe:
        # Made for each batch, so that the sampler can be pickled.
        return self._around.recipe(self.graph._schema(), {}, is_copy=False)

    def _sample(self, recipe: _core.Recipe, inputs: Inputs) -> RawBatch:
        return self.graph._native.sample(recipe, inputs, int(torch.randint(2**63 - 1, ())))

    def _output(
        self, raw: RawBatch, input_type: Any, metadata: tuple[Tensor | None, ...]
    ) -> SamplerOutput | HeteroSamplerOutput:
        nodes, edges = raw.nodes, raw.edges
        schema = self.graph._schema(raw.version)
        if input_type is None and has_several_types(raw):
            raise Error("The graph has several types. Give the loader a type with its inputs.")
        if input_type is None and not edges:
            edges = [no_edges(raw)]

        def by_type(types: list[Any], values: list[Any]) -> Any:
            if input_type is None:
                return values[0]
            pairs = zip(types, values, strict=False)
            return {type.name: value for type, value in pairs if value is not None}

        output = SamplerOutput if input_type is None else HeteroSamplerOutput
        return output(
            node=by_type(schema.nodes, [tensor(each.keys) for each in nodes]),
            row=by_type(schema.edges, [tensor(each.edge_index[0]) for each in edges]),
            col=by_type(schema.edges, [tensor(each.edge_index[1]) for each in edges]),
            edge=by_type(schema.edges, [tensor(each.ids) for each in edges]),
            batch=by_type(schema.nodes, [tensor(each.trees) for each in nodes]),
            num_sampled_nodes=by_type(schema.nodes, [each.per_hop for each in nodes]),
            num_sampled_edges=by_type(schema.edges, [each.per_hop or None for each in edges]),
            metadata=metadata,
        )

"""The sampler of Shoal's loaders, which PyG's own NodeLoader and LinkLoader can use too."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    HeteroSamplerOutput,
    NodeSamplerInput,
    NumNeighbors,
    SamplerOutput,
)
from torch_geometric.sampler.base import SubgraphType

from shoal import _core
from shoal._arguments import TypeName, hops, one_of, real_number, type_texts
from shoal._arrays import Array
from shoal._batch import has_several_types, no_edges
from shoal._errors import Error
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import SUBGRAPHS, Inputs, SampleOptions, make_recipe, seed_times
from shoal._schema import Schema
from shoal.pyg._errors import checking_arguments
from shoal.pyg._links import key_weights, link_metadata, mode_of, negative_sampling
from shoal.pyg._stores import as_keys, tensor
from shoal.pyg._topology import CopiedTopology, topology_of

Seeds: TypeAlias = NodeSamplerInput | EdgeSamplerInput
Output: TypeAlias = SamplerOutput | HeteroSamplerOutput
Refine: TypeAlias = Callable[[RawBatch, np.random.Generator], RawBatch]


class Sampler(BaseSampler):  # type: ignore[misc]
    """Lets PyG's own `NodeLoader` and `LinkLoader` sample with Shoal.

    `graph` is anything that `NeighborLoader` takes as `data`, and the other arguments are as in
    `LinkNeighborLoader`. Nodes go in and come out as int64 keys, which `Graph.keys` makes from ids.
    Each batch draws its seed from torch's generator, so `torch.manual_seed` repeats a run.
    """

    def __init__(
        self,
        graph: Any,
        num_neighbors: Any,
        *,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        strict_negatives: bool = False,
        existing_negatives: bool = False,
        historical_negatives: float = 0.0,
        exclude_links: bool = False,
        reverse_type: TypeName = None,
        timeless: Sequence[TypeName] = (),
    ) -> None:
        with checking_arguments():
            subgraph = getattr(subgraph_type, "value", subgraph_type)  # Unwraps PyG's enum.
            self.subgraph_type = SubgraphType(one_of(subgraph, SUBGRAPHS, "subgraph_type"))
            if reverse_type is not None and not exclude_links:
                raise Error("reverse_type is for exclude_links=True.")
            self._topology = topology_of(graph, time_attr, weight_attr)
            self.num_neighbors, self.replace = num_neighbors, replace
            self.is_temporal = time_attr is not None
            self.disjoint, self.temporal_strategy = disjoint or self.is_temporal, temporal_strategy
            self.strict_negatives, self.exclude_links = strict_negatives, exclude_links
            self.existing_negatives = existing_negatives
            self.historical_negatives = real_number(historical_negatives, "historical_negatives")
            self.reverse_type, self.keep_orig_edges = reverse_type, False
            self.timeless = type_texts(timeless)
            self._attached = SampleOptions()
            schema = self._topology.schema()
            self._neighborhood(schema)  # Checks the arguments.
        if subgraph == "bidirectional" and not self._is_copy:
            for number, edges in enumerate(schema.edges):
                if schema.native.reverse_of(number) is None:
                    message = f"{edges.name} stays one-way, as no one edge type is its reverse."
                    warnings.warn(message, stacklevel=2)

    @property
    def graph(self) -> GraphReader:
        """The Shoal graph that is sampled. For PyG's data, it is a copy of the edges."""
        return self._topology.graph

    @property
    def num_neighbors(self) -> NumNeighbors:
        """How many neighbours are drawn in each hop. You may set it between epochs."""
        return self._num_neighbors

    @num_neighbors.setter
    def num_neighbors(self, given: Any) -> None:
        default = None
        if isinstance(given, NumNeighbors):
            given, default = given.values, given.default
        if isinstance(given, Mapping):
            schema, name_of = self._topology.schema(), self._topology.edge_type
            given = {name_of(name, schema): hops(counts) for name, counts in given.items()}
        self._num_neighbors = NumNeighbors(
            given if isinstance(given, dict) else hops(given), default
        )

    def sample_from_nodes(self, index: NodeSamplerInput) -> Output:
        """Samples around the nodes in `index`, and returns PyG's sampler output."""
        return self._sample(index, None)

    def sample_from_edges(self, index: EdgeSamplerInput, neg_sampling: Any = None) -> Output:
        """Samples around the links in `index`, and around the negatives of any `neg_sampling`."""
        return self._sample(index, negative_sampling(neg_sampling))

    @property
    def _is_copy(self) -> bool:
        return isinstance(self._topology, CopiedTopology)

    def _sample(self, seeds: Seeds, negatives: Any) -> Output:
        with checking_arguments():
            recipe, inputs = self._request(seeds, negatives)
            raw = self.graph._native.sample(recipe, inputs, int(torch.randint(2**63 - 1, ())))
        if refine := self._refiner():
            raw = refine(raw, np.random.default_rng(int(torch.randint(2**63 - 1, ()))))
        return self._output(raw, seeds, negatives)

    def _refiner(self) -> Refine | None:
        """What a subclass does with each of the engine's batches, if it has draws of its own."""
        return None

    def _request(self, seeds: Seeds, negatives: Any) -> tuple[_core.Recipe, Inputs]:
        topology = self._topology
        if isinstance(seeds, NodeSamplerInput):
            schema, keys = topology.schema(), as_keys(seeds.node)
            recipe = self._neighborhood(schema)
            recipe.seed_type = schema.node_type(topology.stored(seeds.input_type)).name
            return recipe, Inputs(keys, times=self._times(seeds.time, len(keys), "input_time"))

        if self.strict_negatives and negatives is None:
            raise Error("strict_negatives=True needs a neg_sampling.")
        name, schema = topology.link_type(seeds.input_type), topology.schema()
        recipe = self._neighborhood(schema)
        reverse = topology.edge_type(self.reverse_type, schema) if self.reverse_type else ()
        recipe.links = _core.LinkOptions(
            ":".join(topology.stored(name)),
            getattr(_core.Negatives, mode_of(negatives)),
            float(getattr(negatives, "amount", 1)),
            bool(self.strict_negatives),
            bool(self.exclude_links),
            ":".join(topology.stored(reverse)),
            bool(self.existing_negatives),
            float(self.historical_negatives),
        )
        if getattr(negatives, "src_weight", None) is not None and negatives.is_binary():
            recipe.source_weights = key_weights(negatives, "src_weight", topology, name[0])
        if getattr(negatives, "dst_weight", None) is not None:
            recipe.destination_weights = key_weights(negatives, "dst_weight", topology, name[2])
        times = self._times(seeds.time, len(seeds.row), "edge_label_time")
        return recipe, Inputs(as_keys(seeds.row), as_keys(seeds.col), times)

    def _times(self, given: Any, seeds: int, what: str) -> Array:
        def digits() -> int:
            schema = self._topology.schema()
            return schema.seed_time_digits(self._neighborhood(schema))

        return seed_times(given, seeds, what, digits)

    def _neighborhood(self, schema: Schema) -> _core.Recipe:
        # Made anew each time, so that the sampler can be pickled and its settings changed.
        topology, subgraph = self._topology, SubgraphType(self.subgraph_type).value
        options = self._attached | SampleOptions(
            weighted=topology.is_weighted(schema),
            replace=self.replace,
            disjoint=self.disjoint,
            subgraph="directional" if self._is_copy and subgraph == "bidirectional" else subgraph,
            edge_ids=True,
        )
        recipe = make_recipe(self._fanout(schema), options)
        recipe.string_ids = False
        strategy = one_of(self.temporal_strategy, ("uniform", "last"), "temporal_strategy")
        if self.is_temporal:
            recipe.time = topology.time_options(schema, strategy == "last")
            recipe.time.timeless = self.timeless
        elif strategy == "last" and not self._is_copy:  # PyG ignores it.
            raise Error("temporal_strategy='last' needs a time_attr.")
        return recipe

    def _fanout(self, schema: Schema) -> Any:
        topology, given = self._topology, self.num_neighbors
        if not isinstance(given.values, dict):
            return given.values
        types, sampled = topology.edge_types(schema), topology.sampled_types(schema)
        listed = {name.to_tuple(): counts for name, counts in given.values.items()}
        counts = NumNeighbors(listed, given.default).get_values(
            [*dict.fromkeys([*sampled, *listed])]
        )
        return {topology.stored(name): counts.get(name, [0] * len(given)) for name in types}

    def _output(self, raw: RawBatch, seeds: Seeds, negatives: Any) -> Output:
        topology, typed = self._topology, seeds.input_type is not None
        if not typed and has_several_types(raw):
            raise Error("The graph has several types. Give the loader a type with its inputs.")
        schema, subgraph = self.graph._schema(raw.version), SubgraphType(self.subgraph_type).value
        nodes, edges = raw.nodes, raw.edges or [no_edges(raw)]
        node_types, edge_types = topology.node_types(schema), topology.sampled_types(schema)

        def by_type(types: list[Any], values: list[Any]) -> Any:
            if not typed:
                return values[0]
            named = zip(types, values, strict=False)
            return {name: value for name, value in named if value is not None}

        def index(values: Array | Any) -> Any:
            return None if values is None else tensor(values).to(topology.index_dtype)

        pairs = [index(each.edge_index) for each in edges]
        out = (HeteroSamplerOutput if typed else SamplerOutput)(
            node=by_type(node_types, [index(each.keys) for each in nodes]),
            row=by_type(edge_types, [both[0] for both in pairs]),
            col=by_type(edge_types, [both[1] for both in pairs]),
            edge=by_type(edge_types, [tensor(each.ids) for each in edges]),
            batch=by_type(node_types, [index(each.trees) for each in nodes])
            if self.disjoint
            else None,
            metadata=(seeds.input_id, seeds.time)
            if isinstance(seeds, NodeSamplerInput)
            else link_metadata(raw, seeds, negatives),
        )
        if not (self._is_copy and subgraph == "induced"):
            out.num_sampled_nodes = by_type(node_types, [each.per_hop for each in nodes])
        if subgraph == "directional" or (self._is_copy and subgraph == "bidirectional"):
            out.num_sampled_edges = by_type(edge_types, [each.per_hop for each in edges])
        if self._is_copy and subgraph == "bidirectional":
            # Which edges PyG pairs, and whose attributes it keeps, is best left to PyG.
            return out.to_bidirectional(keep_orig_edges=self.keep_orig_edges)
        if self._attached:
            out.raw = raw
        return out

"""A stand-in for torch_geometric.loader.HGTLoader (Hu et al., 2020)."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch_geometric.loader as pyg

from shoal import _core
from shoal._raw import RawBatch
from shoal._schema import Schema
from shoal.pyg._neighbor_loader import NeighborLoader
from shoal.pyg._sampler import Output, Sampler, Seeds


class LayerSampler(Sampler):
    """Adds `num_samples` nodes of each type in each hop."""

    def __init__(self, graph: Any, num_samples: Any) -> None:
        self.num_samples = num_samples
        super().__init__(graph, [])

    def _fanout(self, schema: Schema) -> Any:
        if not isinstance(self.num_samples, Mapping):
            return self.num_samples
        return {self._topology.stored(name): counts for name, counts in self.num_samples.items()}

    def _neighborhood(self, schema: Schema) -> _core.Recipe:
        recipe = super()._neighborhood(schema)
        recipe.layerwise = True
        return recipe

    def _output(self, raw: RawBatch, seeds: Seeds, negatives: Any) -> Output:
        out = super()._output(raw, seeds, negatives)
        out.num_sampled_nodes = out.num_sampled_edges = None  # PyG's batches have neither.
        return out


class HGTLoader(pyg.HGTLoader, NeighborLoader):  # type: ignore[misc]
    """Yields batches with a fixed number of nodes of each type, in place of PyG's `HGTLoader`.

    It takes PyG's arguments and gives the same batches. Shoal's own arguments, such as `features`
    and `seed`, are as in `NeighborLoader`.

    Args:
        data: PyG's `HeteroData`, or a Shoal graph or snapshot.
        num_samples: For each hop, how many nodes of each type to add to the whole batch. It may
            also be a dict of such lists by node type.
        input_nodes: The seeds: a node type, or a pair of a node type and ids or a mask.
    """

    def __init__(
        self,
        data: Any,
        num_samples: list[int] | dict[str, list[int]],
        input_nodes: Any,
        is_sorted: bool = False,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        filter_per_worker: bool | None = None,
        **kwargs: Any,
    ) -> None:
        self.num_samples = num_samples
        NeighborLoader.__init__(
            self,
            data,
            num_samples,
            input_nodes,
            transform=transform,
            transform_sampler_output=transform_sampler_output,
            filter_per_worker=filter_per_worker,
            neighbor_sampler=LayerSampler(data, num_samples),
            **kwargs,
        )

"""PyG's arguments for sampling around links, and the fields that describe a batch's links."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.sampler import NegativeSampling

from shoal import _core
from shoal._arguments import TypeName
from shoal._arrays import as_rows, cast
from shoal._errors import Error
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._schema import EdgeType, Schema


def edge_type_of(schema: Schema, name: Any) -> EdgeType:
    """PyG also names an edge type by its relation alone, or by its two node types."""
    short = tuple(name) if isinstance(name, list) else name
    fitting = [edges for edges in schema.edges if short in (edges.name[1], edges.name[::2])]
    return fitting[0] if len(fitting) == 1 else schema.edge_type(name)


def negative_sampling(given: Any) -> Any:
    try:
        return NegativeSampling.cast(given)
    except (TypeError, ValueError) as error:
        raise Error(f"neg_sampling cannot be {given!r}: {error}") from None


@dataclass(frozen=True)
class Links:
    negatives: Any
    """A NegativeSampling, or None."""
    strict_negatives: bool
    exclude_links: bool
    reverse_type: TypeName

    @property
    def mode(self) -> str:
        return "none" if self.negatives is None else str(self.negatives.mode.value)

    def add_to(self, recipe: _core.Recipe, graph: GraphReader, edges: EdgeType) -> None:
        if self.reverse_type is not None and not self.exclude_links:
            raise Error("reverse_type is for exclude_links=True.")
        if self.strict_negatives and self.negatives is None:
            raise Error("strict_negatives=True needs a neg_sampling.")
        reverse = edge_type_of(graph._schema(), self.reverse_type) if self.reverse_type else None
        recipe.links = _core.LinkOptions(
            ":".join(edges.name),
            getattr(_core.Negatives, self.mode),
            float(getattr(self.negatives, "amount", 1)),
            bool(self.strict_negatives),
            bool(self.exclude_links),
            ":".join(reverse.name) if reverse else "",
        )
        if getattr(self.negatives, "src_weight", None) is not None:
            recipe.source_weights = self._weights("src_weight", graph, edges.name[0])
        if getattr(self.negatives, "dst_weight", None) is not None:
            recipe.destination_weights = self._weights("dst_weight", graph, edges.name[2])

    def fields(
        self, raw: RawBatch, links: int, labels: Tensor | None, times: Tensor | None
    ) -> dict[str, Tensor | None]:
        """In the order of a sampler's metadata. Negative j goes with link j modulo `links`."""
        ends = raw.link_sources, raw.link_destinations
        sources, destinations = (torch.from_numpy(np.asarray(places)) for places in ends)
        if self.mode == "triplet":
            return {
                "src_index": sources,
                "dst_pos_index": destinations[:links],
                "dst_neg_index": destinations[links:].view(-1, links).t().squeeze(-1),
                "seed_time": times,
            }
        if self.mode == "binary":
            labels = torch.ones(links) if labels is None else labels
            labels = torch.cat([labels, labels.new_zeros(len(sources) - links, *labels.shape[1:])])
            times = None if times is None else times[torch.arange(len(sources)) % links]
        index = torch.stack([sources, destinations])
        return {"edge_label_index": index, "edge_label": labels, "edge_label_time": times}

    def _weights(self, name: str, graph: GraphReader, node_type: str) -> _core.KeyWeights:
        weights = cast(as_rows(getattr(self.negatives, name), name), "float64", name)
        if graph._schema().node_type(node_type).id_kind == "string":
            message = f"Place i of {name} stands for the id i, but these ids are strings."
            raise Error(message, "unsupported")
        count = graph._count(node_type)
        if weights.ndim != 1 or len(weights) < count:
            raise Error(f"{name} has shape {weights.shape}, but there are {count} nodes.")
        return _core.KeyWeights(weights)

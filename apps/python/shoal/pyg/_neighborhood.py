"""PyG's arguments for how to sample around seeds, as a recipe for the engine."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from torch_geometric.sampler.base import NumNeighbors

from shoal import _core
from shoal._arguments import Fanout, one_of
from shoal._errors import Error
from shoal._recipe import SUBGRAPHS, SampleOptions, make_recipe
from shoal._schema import EdgeType, NodeType, Schema

# What the one weight, and the one time, of a graph's edges may be called.
WEIGHT_NAMES = ("edge_weight", "weight")
TIME_NAMES = ("edge_time", "time", "timestamp")


@dataclass(frozen=True)
class Neighborhood:
    num_neighbors: Any
    replace: bool
    subgraph_type: Any
    disjoint: bool
    temporal_strategy: str
    time_attr: str | None
    weight_attr: str | None

    def recipe(self, schema: Schema, attached: SampleOptions, *, is_copy: bool) -> _core.Recipe:
        """`is_copy` says that `from_data` made the graph, given these attributes."""
        options = attached | SampleOptions(
            weighted=self._is_weighted(schema, is_copy),
            replace=self.replace,
            disjoint=self.disjoint,
            subgraph=self._subgraph(schema),
            edge_ids=True,
        )
        recipe = make_recipe(self._fanout(schema), options)
        recipe.string_ids = False
        strategy = one_of(self.temporal_strategy, ("uniform", "last"), "temporal_strategy")
        if self.time_attr is None:
            if strategy == "last":
                raise Error("temporal_strategy='last' needs a time_attr.")
        elif self.has_time_feature(schema):
            # A copy's edges carry their sources' times, which spares looking those up.
            recipe.time = _core.TimeOptions(is_copy, self.time_attr, strategy == "last")
        elif is_copy or self.time_attr in TIME_NAMES:
            recipe.time = _core.TimeOptions(True, "", strategy == "last")
        else:
            raise Error(
                f"The graph has no feature {self.time_attr!r}. To sample by the time that its "
                "edges were loaded with, pass time_attr='edge_time'.",
                "unknown_feature",
            )
        return recipe

    def has_time_feature(self, schema: Schema) -> bool:
        types: list[NodeType | EdgeType] = [*schema.nodes, *schema.edges]
        return any(self.time_attr in type.dtypes for type in types)

    def _fanout(self, schema: Schema) -> Fanout:
        given = self.num_neighbors
        if not isinstance(given, NumNeighbors):
            return given  # type: ignore[no-any-return]
        if not isinstance(given.values, dict):
            return list(given.values)
        default = {edges.name: given.default for edges in schema.edges if given.default}
        return default | {name.to_tuple(): counts for name, counts in given.values.items()}

    def _subgraph(self, schema: Schema) -> Any:
        plain = getattr(self.subgraph_type, "value", self.subgraph_type)  # Unwraps PyG's enum.
        if one_of(plain, SUBGRAPHS, "subgraph_type") == "bidirectional":
            for number, edges in enumerate(schema.edges):
                if schema.native.reverse_of(number) is None:
                    message = f"{edges.name} stays one-way, as no one edge type is its reverse."
                    warnings.warn(message, stacklevel=2)
        return plain

    def _is_weighted(self, schema: Schema, is_copy: bool) -> bool:
        name = self.weight_attr
        if name is not None and not any(edges.weighted for edges in schema.edges):
            raise Error(f"weight_attr is {name!r}, but no edge has a weight.", "unknown_feature")
        if name not in (None, *WEIGHT_NAMES) and not is_copy:
            raise Error(
                "A graph's edges have one weight, chosen when they are loaded. To sample by it, "
                f"pass weight_attr='edge_weight', not {name!r}."
            )
        return name is not None


def feature_names(types: Iterable[NodeType | EdgeType], *, with_strings: bool) -> list[str]:
    features = [feature for type in types for feature in type.dtypes.items()]
    return [name for name, dtype in features if dtype != "string" or with_strings]

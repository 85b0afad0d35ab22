"""A loader's listed seeds, some of which a live graph may have removed since."""

import numpy as np

from shoal import _core
from shoal._arrays import Array
from shoal._errors import Error
from shoal._listing import all_keys
from shoal._recipe import Inputs, make_recipe
from shoal._schema import NodeType, Schema


class ListedSeeds:
    def __init__(self, graph: _core.Graph, recipe: _core.Recipe, inputs: Inputs) -> None:
        version, native = graph.head(None)
        assert native
        schema = Schema(version, native)
        ends = [recipe.seed_type]
        if recipe.links:
            ends = list(schema.native.edge_type_to_write(recipe.links.edge_type)[::2])
        self._ends = [
            (schema.node_type(name), keys) for name, keys in zip(ends, inputs, strict=False)
        ]
        # Once a node is gone, the graph can no longer turn its key into its string id.
        self._ids = [
            graph.string_ids(nodes.name, keys.view(np.uint64))
            if nodes.id_kind == "string"
            else keys.view(nodes.id_kind)
            for nodes, keys in self._ends
        ]

    def present(self, graph: _core.Graph) -> Array:
        """For each seed, or link, whether the graph has its nodes."""
        found: Array = np.logical_and.reduce([_exist(graph, *end) for end in self._ends])
        return found

    def first_missing(self, graph: _core.Graph) -> Error | None:
        for (nodes, keys), ids in zip(self._ends, self._ids, strict=True):
            for place in np.flatnonzero(~_exist(graph, nodes, keys))[:1]:
                name = repr(ids[place]) if nodes.id_kind == "string" else ids[place]
                return Error(
                    f"There is no node {name} of type {nodes.name!r}, which is a seed. Check the "
                    "id. To leave out seeds that have been removed, pass skip_removed=True.",
                    "unknown_node",
                )
        return None


def _exist(graph: _core.Graph, nodes: NodeType, keys: Array) -> Array:
    recipe = make_recipe([], {}, seed_type=nodes.name)
    recipe.string_ids = False
    try:
        graph.sample(recipe, Inputs(keys), 0)  # Spares listing every node, unless one is missing.
    except Error as error:
        if error.code != "unknown_node":
            raise
        return np.isin(keys.view(np.uint64), all_keys(graph, nodes, any_order=True))
    return np.ones(len(keys), bool)

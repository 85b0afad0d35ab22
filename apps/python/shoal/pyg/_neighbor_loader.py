"""A stand-in for torch_geometric.loader.NeighborLoader."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from torch_geometric.data import Data, HeteroData

from shoal._arguments import Fanout
from shoal._arrays import Array, ArrayLike, as_rows
from shoal._errors import Error
from shoal._listing import all_keys
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import Inputs, seed_times
from shoal._schema import NodeType
from shoal.pyg._data_loader import DataLoader
from shoal.pyg._neighborhood import Neighborhood
from shoal.pyg._to_data import set_fields, store_of, tensor


class NeighborLoader(DataLoader):
    """Yields `Data` or `HeteroData` as PyG's loader of this name does, and takes its arguments.

    `data` is a graph or snapshot, or a `Data` or `HeteroData`, which is copied. Batches carry
    every numeric feature unless `features` or `edge_features` narrows them. `n_id` holds int64
    keys; `Graph.ids` maps them back to string ids. Without `seed`, torch's generator supplies one.
    It also takes `fill`, `prefetch`, `stats`, `rank` and `world_size`, as `Graph.loader` does.
    """

    def __init__(
        self,
        data: GraphReader | Data | HeteroData,
        num_neighbors: Fanout,
        input_nodes: Any = None,
        input_time: ArrayLike | None = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        **arguments: Any,
    ) -> None:
        around = Neighborhood(
            num_neighbors,
            replace,
            subgraph_type,
            disjoint,
            temporal_strategy,
            time_attr,
            weight_attr,
        )
        graph = self._open(
            data, around, input_time is not None, arguments | {"transform": transform}
        )
        type_name, input_nodes = _split_input(input_nodes)
        nodes = graph._schema().seed_type(type_name)
        keys, masked = _seed_keys(graph, nodes, input_nodes)
        times = seed_times(input_time, len(keys), "input_time").copy()
        self._recipe.seed_type = nodes.name
        seeds = keys.view(np.int64) if masked else None

        def describe_seeds(batch: Data | HeteroData, _: RawBatch, places: Array) -> None:
            fields = {
                "input_id": tensor(places if seeds is None else seeds[places]),
                "batch_size": len(places),
                "seed_time": tensor(times[places]) if len(times) else None,
            }
            set_fields(store_of(batch, nodes.name), fields)

        self._start(Inputs(keys, times=times), type_name is not None, describe_seeds)


def _split_input(input_nodes: Any) -> tuple[str | None, Any]:
    """PyG's `input_nodes` is nodes, a node type, or a pair of them."""
    if isinstance(input_nodes, str):
        return input_nodes, None
    if isinstance(input_nodes, tuple | list) and len(input_nodes) == 2:
        first, second = input_nodes
        if isinstance(first, str) and not isinstance(second, str):
            return first, second
    return None, input_nodes


def _seed_keys(graph: GraphReader, nodes: NodeType, input_nodes: Any) -> tuple[Array, bool]:
    """The keys, and whether a mask chose them: PyG's `input_id` then holds the nodes."""
    if input_nodes is None:
        return all_keys(graph._native, nodes), False
    rows = as_rows(input_nodes, "input_nodes")
    masked = not isinstance(rows, list) and rows.dtype == bool and rows.ndim == 1
    if masked and len(rows) < (count := graph._count(nodes.name)):
        raise Error(f"The mask has {len(rows)} entries, but there are {count} nodes.")
    return graph._keys(np.flatnonzero(rows) if masked else rows, nodes, "input_nodes"), masked

"""A stand-in for torch_geometric.loader.NeighborLoader."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from shoal import _core
from shoal._arguments import Fanout, Fill, Names
from shoal._arrays import Array, as_rows
from shoal._errors import Error
from shoal._loader import Loader
from shoal._reader import GraphReader, sample_options
from shoal._schema import EdgeType, NodeType
from shoal.pyg._from_data import from_data
from shoal.pyg._to_data import to_data

# These tune PyG's worker processes and sorting. No batch depends on them.
_WITHOUT_EFFECT = {
    "num_workers",
    "persistent_workers",
    "prefetch_factor",
    "filter_per_worker",
    "is_sorted",
}
_DATA_LOADER_HOOKS = {"sampler", "batch_sampler", "worker_init_fn", "multiprocessing_context"}
# Shoal behaves as PyG does at these values, and refuses others.
_FIXED = {
    "input_time": None,
    "subgraph_type": "directional",
    "disjoint": False,
    "temporal_strategy": "uniform",
    "time_attr": None,
    "transform_sampler_output": None,
    "neighbor_sampler": None,
    "directed": True,
}


class NeighborLoader(Loader[Any]):
    """Yields `Data` or `HeteroData` as PyG's loader of this name does, and takes its arguments.

    `data` is a graph or snapshot, or a `Data` or `HeteroData`, which is copied. Batches carry
    every numeric feature unless `features` or `edge_features` narrows them. `n_id` holds int64
    keys; `Graph.ids` maps them back to string ids. Without `seed`, torch's generator supplies one.
    """

    def __init__(
        self,
        data: GraphReader | Data | HeteroData,
        num_neighbors: Fanout,
        input_nodes: Any = None,
        *,
        batch_size: int = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        replace: bool = False,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        generator: torch.Generator | None = None,
        features: Names | None = None,
        edge_features: Names | None = None,
        fill: Fill = None,
        seed: int | None = None,
        prefetch: int | None = None,
        **pyg_arguments: Any,
    ) -> None:
        _check_pyg_arguments(pyg_arguments)
        given_graph = isinstance(data, GraphReader)
        graph = data if given_graph else from_data(data, weight_attr=weight_attr or "edge_weight")
        schema = graph._schema()
        if weight_attr is not None:
            _check_weights(weight_attr, schema.edges, given_graph)
        type_name, input_nodes = _split_input(input_nodes)
        nodes = schema.seed_type(type_name)
        keys, masked = _seed_keys(graph, nodes, input_nodes)
        options = sample_options(
            nodes,
            num_neighbors,
            features=_attached(schema.nodes, given_graph) if features is None else features,
            edge_features=_attached(schema.edges, given_graph)
            if edge_features is None
            else edge_features,
            weighted=weight_attr is not None,
            replace=replace,
            edge_ids=True,
            edge_weights=given_graph and any(edges.weighted for edges in schema.edges),
            fill=fill,
            string_ids=False,
        )
        if seed is None:
            seed = int(torch.randint(2**63 - 1, (), generator=generator))
        typed = isinstance(data, HeteroData) or type_name is not None
        shared = {} if given_graph else _graph_attributes(data)

        def convert(raw: _core._Batch, inputs: Array) -> Any:
            input_id = keys[inputs].view(np.int64) if masked else inputs
            several_types = len(raw[1]) > 1 or len(raw[2]) > 1
            batch = to_data(
                raw, graph._schema(raw[0]), nodes.name, input_id, typed or several_types
            )
            for name, value in shared.items():
                setattr(batch, name, value)
            if transform is not None:
                batch = transform(batch)
            return batch.pin_memory() if pin_memory and torch.cuda.is_available() else batch

        native = graph._native_loader(
            options,
            keys,
            batch_size=batch_size,
            shuffle=shuffle,
            drop_last=drop_last,
            seed=seed,
            prefetch=prefetch,
        )
        super().__init__(native, convert)
        self.data = data
        self.dataset = range(len(keys))
        self.batch_size = batch_size


def _check_pyg_arguments(arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        if name in _WITHOUT_EFFECT or (value is None and name in _DATA_LOADER_HOOKS):
            continue
        if name not in _FIXED:
            raise Error(f"NeighborLoader cannot honour the argument {name}.", "unsupported")
        plain = getattr(value, "value", value)  # Unwraps PyG's enums.
        if type(plain) is not type(_FIXED[name]) or plain != _FIXED[name]:
            raise Error(f"NeighborLoader supports only {name}={_FIXED[name]!r}.", "unsupported")


def _check_weights(weight_attr: str, edges: list[EdgeType], given_graph: bool) -> None:
    if not any(edge_type.weighted for edge_type in edges):
        raise Error(f"weight_attr is {weight_attr!r}, but no edge has a weight.", "unknown_feature")
    if given_graph and weight_attr not in ("weight", "edge_weight"):
        raise Error(
            f"A graph's edges have one weight, chosen when they are loaded. To sample by it, pass "
            f"weight_attr='edge_weight', not {weight_attr!r}."
        )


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
        keys = graph._native.nodes(nodes.name, 0, 2**64 - 1, 1, None)
        return np.sort(keys.view("int64" if nodes.id_kind == "int64" else "uint64")).view(
            "u8"
        ), False
    rows = as_rows(input_nodes, "input_nodes")
    masked = not isinstance(rows, list) and rows.dtype == bool and rows.ndim == 1
    if masked and len(rows) < (count := graph.info()["node_types"][nodes.name]["nodes"]):
        raise Error(f"The mask has {len(rows)} entries, but there are {count} nodes.")
    return graph._keys(np.flatnonzero(rows) if masked else rows, nodes, "input_nodes"), masked


def _attached(types: Iterable[NodeType | EdgeType], numeric_only: bool) -> list[str]:
    features = [feature for type in types for feature in type.dtypes.items()]
    return [name for name, dtype in features if dtype != "string" or not numeric_only]


def _graph_attributes(data: Data | HeteroData) -> dict[str, Any]:
    """What belongs to neither nodes nor edges, such as `num_classes`. Every batch shares it."""
    store = data.stores[0]
    if isinstance(data, HeteroData):
        return dict(store.items())
    sampled = {*store.node_attrs(), *store.edge_attrs(), "num_nodes", "edge_index"}
    return {name: value for name, value in store.items() if name not in sampled}

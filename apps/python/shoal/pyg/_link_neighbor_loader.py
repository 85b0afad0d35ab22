"""A stand-in for torch_geometric.loader.LinkNeighborLoader."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from shoal._arguments import Fanout, TypeName
from shoal._arrays import Array, ArrayLike, as_rows
from shoal._errors import Error
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import Inputs, seed_times
from shoal._schema import EdgeType
from shoal.pyg._data_loader import DataLoader
from shoal.pyg._links import Links, edge_type_of, negative_sampling
from shoal.pyg._neighborhood import Neighborhood
from shoal.pyg._to_data import set_fields, store_of, tensor


class LinkNeighborLoader(DataLoader):
    """Samples around links as PyG's loader of this name does. See also `NeighborLoader`.

    With `strict_negatives`, no negative is an edge of the graph. `exclude_links` keeps a batch's
    links and their reverses out of its sample; `reverse_type` says which edge type holds those,
    where several could.
    """

    def __init__(
        self,
        data: GraphReader | Data | HeteroData,
        num_neighbors: Fanout,
        edge_label_index: Any = None,
        edge_label: ArrayLike | None = None,
        edge_label_time: ArrayLike | None = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        *,
        strict_negatives: bool = False,
        exclude_links: bool = False,
        reverse_type: TypeName = None,
        **arguments: Any,
    ) -> None:
        has_times = edge_label_time is not None
        if time_attr is not None and not has_times:
            raise Error("With a time_attr, pass each link's time as edge_label_time.")
        if neg_sampling_ratio:
            if neg_sampling is not None:
                raise Error("Pass neg_sampling or neg_sampling_ratio, not both.")
            neg_sampling = ("binary", neg_sampling_ratio)
        self.neg_sampling = negative_sampling(neg_sampling)
        links = Links(self.neg_sampling, strict_negatives, exclude_links, reverse_type)
        around = Neighborhood(
            num_neighbors,
            replace,
            subgraph_type,
            disjoint,
            temporal_strategy,
            time_attr,
            weight_attr,
        )
        graph = self._open(data, around, has_times, arguments | {"transform": transform})
        type_name, index = _split_index(edge_label_index)
        edges = edge_type_of(graph._schema(), type_name)
        links.add_to(self._recipe, graph, edges)
        sources, destinations = _link_keys(graph, edges, index)
        times = seed_times(edge_label_time, len(sources), "edge_label_time").copy()
        labels = None if edge_label is None else _labels(edge_label, len(sources), links)

        def describe_seeds(batch: Data | HeteroData, raw: RawBatch, places: Array) -> None:
            input_id = tensor(places)
            own_labels = None if labels is None else labels[input_id]
            own_times = tensor(times[places]) if has_times else None
            _describe(batch, edges, input_id, links.fields(raw, len(places), own_labels, own_times))

        self._start(Inputs(sources, destinations, times), type_name is not None, describe_seeds)


def _describe(
    batch: Data | HeteroData, edges: EdgeType, input_id: Tensor, fields: dict[str, Any]
) -> None:
    store = store_of(batch, edges.name)
    for name in ("edge_label_index", "edge_label", "edge_label_time"):
        store.pop(name, None)  # A split's own, which is of all its links.
    store["input_id"] = input_id
    if "edge_label_index" in fields:
        set_fields(store, fields)
        return
    set_fields(
        store_of(batch, edges.name[0]),
        {"src_index": fields.pop("src_index"), "seed_time": fields["seed_time"]},
    )
    set_fields(store_of(batch, edges.name[2]), fields)


def _split_index(given: Any) -> tuple[Any, Any]:
    """PyG's `edge_label_index` is links, an edge type, or a pair of them."""
    if isinstance(given, str):
        return given, None
    if not isinstance(given, tuple | list) or not given:
        return None, given
    if all(isinstance(part, str) for part in given):
        return given, None
    if len(given) == 2 and (given[1] is None or _is_pair_of_lists(given[1])):
        return given[0], given[1]
    return None, given


def _is_pair_of_lists(index: Any) -> bool:
    if hasattr(index, "ndim"):
        return bool(index.ndim == 2)
    return isinstance(index, tuple | list) and len(index) == 2 and np.ndim(index[0]) == 1


def _link_keys(graph: GraphReader, edges: EdgeType, index: Any) -> tuple[Array, Array]:
    if index is None:
        found = graph._edge_keys(edges.name)
        return found.src.view(np.uint64), found.dst.view(np.uint64)
    if not _is_pair_of_lists(index) or len(index) != 2:
        raise Error("edge_label_index must have two rows: the sources, and the destinations.")
    schema = graph._schema()
    sources, destinations = (
        graph._keys(ids, schema.node_type(name), "edge_label_index")
        for ids, name in zip(index, edges.name[::2], strict=True)
    )
    return sources, destinations


def _labels(edge_label: ArrayLike, count: int, links: Links) -> Tensor:
    if links.mode == "triplet":
        raise Error("Triplets have no edge_label. Use src_index, dst_pos_index and dst_neg_index.")
    if not isinstance(edge_label, Tensor):
        rows = as_rows(edge_label, "edge_label")
        if isinstance(rows, list):
            raise Error("edge_label must be numbers, not strings.", "type_mismatch")
        edge_label = torch.tensor(rows)
    labels: Tensor = edge_label.cpu()
    if labels.shape[:1] != (count,):
        raise Error(f"edge_label has shape {tuple(labels.shape)}, but there are {count} links.")
    # As in PyG, 0 is kept for the negatives.
    return labels + 1 if links.mode == "binary" and count and labels.min() == 0 else labels

"""A stand-in for torch_geometric.loader.LinkNeighborLoader."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch_geometric.loader as pyg
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from shoal import _core
from shoal._arguments import EdgeTypeName, TypeName
from shoal._arrays import ArrayLike, as_rows
from shoal._errors import Error
from shoal._reader import GraphReader
from shoal._recipe import Inputs
from shoal.pyg._data_loader import ShoalLoader
from shoal.pyg._errors import checking_arguments
from shoal.pyg._links import mode_of, negative_sampling
from shoal.pyg._options import Options, time_attr_for, times_of
from shoal.pyg._sampler import Output, Sampler
from shoal.pyg._stores import tensor
from shoal.pyg._to_data import store_of
from shoal.pyg._topology import Topology


class LinkNeighborLoader(ShoalLoader, pyg.LinkNeighborLoader):  # type: ignore[misc]
    """Yields batches of links with sampled neighbours, in place of PyG's `LinkNeighborLoader`.

    A link is a pair of nodes that the model should score. A negative is a made-up link that it
    should score low. The loader takes PyG's arguments and gives the same batches. Those that are
    not listed here, and Shoal's own, are as in `NeighborLoader`.

    Args:
        edge_label_index: The links, as two rows of ids, or a pair of an edge type and those. By
            default they are all the edges.
        edge_label: A label for each link.
        edge_label_time: A time for each link. Its sample then has nothing from after that time.
        neg_sampling: How to draw negatives: "binary", "triplet", or PyG's `NegativeSampling`.
        strict_negatives: Whether to make sure that no negative is an edge of the graph.
        existing_negatives: For links with times, whether to draw negatives only among the nodes
            that existed by the link's time.
        historical_negatives: For links with times, the share of negatives that pair a link's source
            with a destination that it had earlier.
        exclude_links: Whether to keep a batch's links and their reverses out of its sample, so that
            the model cannot see the answers.
        reverse_type: The edge type that holds those reverses, if several types could.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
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
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: Any = None,
        directed: bool = True,
        *,
        strict_negatives: bool = False,
        existing_negatives: bool = False,
        historical_negatives: float = 0.0,
        exclude_links: bool = False,
        reverse_type: TypeName = None,
        input_id: Tensor | None = None,
        shoal_options: Options | None = None,
        **kwargs: Any,
    ) -> None:
        with checking_arguments():
            if time_attr is not None and edge_label_time is None:
                raise Error("'edge_label_time' is not set, but 'time_attr' is. Give links times.")
            own = strict_negatives or existing_negatives or historical_negatives or exclude_links
            if neighbor_sampler is not None and own:
                raise Error("Give exclude_links and the kind of negatives to the neighbor_sampler.")
            negatives = negative_sampling(
                ("binary", neg_sampling_ratio) if neg_sampling_ratio else neg_sampling
            )
            sampler = self._prepare(
                data,
                num_neighbors,
                neighbor_sampler,
                shoal_options,
                kwargs,
                time_attr=time_attr_for(data, time_attr, edge_label_time, "edge_label_time"),
                subgraph_type=subgraph_type,
                directed=directed,
                strict_negatives=strict_negatives,
                existing_negatives=existing_negatives,
                historical_negatives=historical_negatives,
                exclude_links=exclude_links,
                reverse_type=reverse_type,
                replace=replace,
                disjoint=disjoint,
                temporal_strategy=temporal_strategy,
                weight_attr=weight_attr,
            )
            self.input_id = input_id
            self.edge_label, self.edge_label_time = edge_label, edge_label_time
            rest = negatives, None, transform, transform_sampler_output, filter_per_worker
            if not isinstance(sampler, Sampler):
                links = edge_label_index, edge_label, edge_label_time
                pyg.LinkLoader.__init__(
                    self, data, sampler, *links, *rest, input_id=input_id, **kwargs
                )
                return
            name, keys = _links(
                sampler._topology, edge_label_index, not self.shoal_options.skip_removed
            )
            count = keys.shape[1]
            pyg.LinkLoader.__init__(
                self,
                Data() if name is None else HeteroData(),
                sampler,
                keys if name is None else (name, keys),
                _labels(edge_label, count),
                times_of(edge_label_time, count, "edge_label_time", sampler),
                *rest,
                input_id=input_id,
                **kwargs | ({} if count else {"shuffle": False}),
            )
            self.edge_label_index = edge_label_index
            given = _split_index(edge_label_index)[1], edge_label, edge_label_time, input_id
            takes_all = all(each is None for each in given)
            list_all = partial(_all_links, name) if takes_all else None
            self._finish(data, filter_per_worker, kwargs, list_all)

    def _describe_seeds(self, batch: Data | HeteroData, out: Output) -> None:
        name = self.input_data.input_type
        store = store_of(batch, name)
        store.input_id = out.metadata[0]
        if mode_of(self.neg_sampling) != "triplet":
            store.edge_label_index, store.edge_label, store.edge_label_time = out.metadata[1:]
            return
        store.edge_label_index = store.edge_label_time = None  # A split's own, of all its links.
        sources, destinations = (store_of(batch, name and name[end]) for end in (0, 2))
        sources.src_index, destinations.dst_pos_index, destinations.dst_neg_index = out.metadata[
            1:4
        ]
        sources.seed_time = destinations.seed_time = out.metadata[4]


def _all_links(name: EdgeTypeName | None, graph: _core.Graph) -> Inputs:
    found = GraphReader(graph)._edge_keys(name)
    return Inputs(found.src.view(np.uint64), found.dst.view(np.uint64))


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


def _links(
    topology: Topology, edge_label_index: Any, must_exist: bool
) -> tuple[EdgeTypeName | None, Tensor]:
    """Their type if batches have types, and the keys of their ends."""
    given_type, index = _split_index(edge_label_index)
    name = topology.link_type(given_type)
    if index is None:
        sources, destinations = topology.all_links(name)
    elif not _is_pair_of_lists(index) or len(index) != 2:
        raise Error("edge_label_index must have two rows: the sources, and the destinations.")
    else:
        sources, destinations = (
            topology.graph._keys(ids, topology.nodes(end), "edge_label_index", must_exist).view(
                np.int64
            )
            for ids, end in zip(index, name[::2], strict=True)
        )
    if len(sources) != len(destinations):
        raise Error(f"There are {len(sources)} sources, but {len(destinations)} destinations.")
    keys = torch.from_numpy(np.stack([sources, destinations]))
    return name if topology.is_typed(given_type) else None, keys


def _labels(edge_label: ArrayLike | None, count: int) -> Tensor | None:
    if edge_label is None:
        return None
    if not isinstance(edge_label, Tensor):
        rows = as_rows(edge_label, "edge_label")
        if isinstance(rows, list):
            raise Error("edge_label must be numbers, not strings.", "type_mismatch")
        edge_label = tensor(rows.copy())
    if edge_label.shape[:1] != (count,):
        raise Error(f"edge_label has shape {tuple(edge_label.shape)}, but there are {count} links.")
    return edge_label if count else None

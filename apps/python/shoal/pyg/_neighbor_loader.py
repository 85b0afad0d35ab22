"""A stand-in for torch_geometric.loader.NeighborLoader."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch_geometric.loader as pyg
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from shoal import _core
from shoal._arrays import ArrayLike, as_rows
from shoal._errors import Error
from shoal._listing import all_keys
from shoal._recipe import Inputs
from shoal._schema import NodeType
from shoal.pyg._data_loader import ShoalLoader
from shoal.pyg._errors import checking_arguments
from shoal.pyg._options import Options, kept, time_attr_for, times_of
from shoal.pyg._sampler import Output, Sampler
from shoal.pyg._stores import tensor
from shoal.pyg._to_data import store_of


class NeighborLoader(ShoalLoader, pyg.NeighborLoader):  # type: ignore[misc]
    """Yields batches of seed nodes with sampled neighbours, in place of PyG's `NeighborLoader`.

    It takes PyG's arguments and gives the same batches, so a script needs only another import. The
    main ones are listed below. It also takes a `DataLoader`'s, such as `batch_size` and `shuffle`,
    and these of Shoal's own:

    - `features` and `edge_features` name the only attributes that a batch gets. By default, a batch
      of a Shoal graph gets every numeric feature.
    - `fill`, `timeless`, `skip_removed`, `seed`, `prefetch`, `stats`, `distributed`, `rank` and
      `world_size` are as in `shoal.Graph.loader`.
    - `device`, such as "cuda", is where the batches arrive. `device_cache`, such as "4Gi", is the
      memory there for a graph's most used rows of features.
    - `frames` is a `TensorFrames`, which gives each table's columns as a TensorFrame.

    With a Shoal graph, a batch's `n_id` holds int64 keys. They are your ids unless those are
    strings, which `Graph.ids` gives back.

    Args:
        data: PyG's `Data` or `HeteroData`, a pair of PyG's stores, or a Shoal graph or snapshot.
        num_neighbors: How many neighbours to draw for each node in each hop, such as `[15, 10]`. A
            count of -1 takes all. It may also be a dict of such lists by edge type.
        input_nodes: The seeds, as ids or a mask, or as a pair of a node type and those. By default
            they are all the nodes.
        input_time: A time for each seed. Its sample then has nothing from after that time.
        replace: Whether a neighbour may be drawn more than once.
        subgraph_type: "directional" keeps the edges that were drawn, "bidirectional" adds their
            reverses, and "induced" keeps every edge between the sampled nodes.
        disjoint: Whether each seed gets a tree of its own.
        temporal_strategy: "uniform" draws among all edges up to a seed's time, and "last" takes the
            newest.
        time_attr: The attribute of nodes or edges that holds their times.
        weight_attr: The attribute of edges that their chances are in proportion to.
        transform: A function that is applied to each batch.
        shoal_options: Leave this out. Lightning passes it when it rebuilds a loader.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        input_nodes: Any = None,
        input_time: ArrayLike | None = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: Any = None,
        directed: bool = True,
        *,
        input_id: Tensor | None = None,
        shoal_options: Options | None = None,
        **kwargs: Any,
    ) -> None:
        with checking_arguments():
            sampler = self._prepare(
                data,
                num_neighbors,
                neighbor_sampler,
                shoal_options,
                kwargs,
                time_attr=time_attr_for(data, time_attr, input_time, "input_time"),
                subgraph_type=subgraph_type,
                directed=directed,
                replace=replace,
                disjoint=disjoint,
                temporal_strategy=temporal_strategy,
                weight_attr=weight_attr,
            )
            hooks = transform, transform_sampler_output, filter_per_worker
            if not isinstance(sampler, Sampler):
                pyg.NodeLoader.__init__(
                    self,
                    data,
                    sampler,
                    input_nodes,
                    input_time,
                    *hooks,
                    input_id=input_id,
                    **kwargs,
                )
                return
            name, keys, ids = seeds_of(
                sampler, input_nodes, input_id, not self.shoal_options.skip_removed
            )
            pyg.NodeLoader.__init__(
                self,
                Data() if name is None else HeteroData(),
                sampler,
                keys if name is None else (name, keys),
                times_of(input_time, len(keys), "input_time", sampler),
                *hooks,
                input_id=ids,
                **kwargs | ({} if len(keys) else {"shuffle": False}),
            )
            self.input_nodes, self.input_id = input_nodes, input_id
            takes_all = _split_input(input_nodes)[1] is None and input_time is None
            nodes = sampler._topology.nodes(sampler._topology.seed_type(name))
            list_all = partial(_all_nodes, nodes) if takes_all else None
            self._finish(data, filter_per_worker, kwargs, list_all)

    def _describe_seeds(self, batch: Data | HeteroData, out: Output) -> None:
        store = store_of(batch, self.input_data.input_type)
        store.input_id, store.seed_time = out.metadata
        store.batch_size = len(out.metadata[0])


def _all_nodes(nodes: NodeType, graph: _core.Graph) -> Inputs:
    return Inputs(all_keys(graph, nodes))


def _split_input(input_nodes: Any) -> tuple[str | None, Any]:
    """PyG's `input_nodes` is nodes, a node type, or a pair of them."""
    if isinstance(input_nodes, str):
        return input_nodes, None
    if isinstance(input_nodes, tuple | list) and len(input_nodes) == 2:
        first, second = input_nodes
        if isinstance(first, str) and not isinstance(second, str):
            return first, second
    return None, input_nodes


def seeds_of(
    sampler: Sampler, input_nodes: Any, input_id: Tensor | None, must_exist: bool
) -> tuple[str | None, Tensor, Tensor | None]:
    """Their type if batches have types, their keys, and any `input_id` but their places."""
    given_type, given = _split_input(input_nodes)
    topology = sampler._topology
    name = topology.seed_type(given_type)
    if given is None:
        keys, input_id = topology.all_keys(name), None
    elif getattr(rows := as_rows(given, "input_nodes"), "dtype", None) == np.bool_:
        mask = np.asarray(rows)
        mask = mask[:, 0] if mask.shape[1:] == (1,) else mask
        if mask.ndim != 1:
            raise Error(f"A mask has one dimension, not the shape {mask.shape}.")
        keys = topology.mask_keys(mask, name)
        input_id = tensor(np.flatnonzero(mask)) if input_id is None else input_id
    else:
        keys = topology.graph._keys(rows, topology.nodes(name), "input_nodes", must_exist)
    if input_id is not None and len(input_id) != len(keys):
        raise Error(f"input_id has {len(input_id)} entries, but there are {len(keys)} seeds.")
    return name if topology.is_typed(given_type) else None, kept(given, keys, sampler), input_id

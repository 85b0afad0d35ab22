"""Cuts a sample's share out of a Data or HeteroData, as it is at that moment."""

from __future__ import annotations

import copy
import os
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader.utils import index_select
from torch_geometric.typing import SparseTensor

from shoal import _arguments as arguments
from shoal import _core
from shoal._arguments import Names
from shoal._errors import Error
from shoal.pyg._errors import OutOfRangeError
from shoal.pyg._sampler import Output
from shoal.pyg._structure import stores_of

_NOTHING = torch.empty(0, dtype=torch.int64)


class Slicer:
    """`features` and `edge_features` are the attributes to keep, or None for all."""

    def __init__(
        self, data: Any, features: Names | None, edge_features: Names | None, threads: int
    ) -> None:
        nodes, edges = stores_of(data)
        self._of_nodes = _wanted(features, list(nodes.values()), "node")
        self._of_edges = _wanted(edge_features, list(edges.values()), "edge")
        self._threads = threads
        # By process, as a fork may find one locked.
        self._takers: dict[int, _core.RowTaker] = defaultdict(_core.RowTaker)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_takers": defaultdict(_core.RowTaker)}

    def slice(self, data: Data | HeteroData, out: Output) -> Data | HeteroData:
        batch = copy.copy(data)
        if isinstance(data, Data):
            self.slice_nodes(data, data.stores[0], batch.stores[0], out.node)
            self._slice_edges(data, data.stores[0], batch.stores[0], out.row, out.col, out.edge)
            for name in ("batch", "num_sampled_nodes", "num_sampled_edges"):
                batch.stores[0].pop(name, None)  # PyG keeps these names for the sampler.
            return batch
        for (name, whole), part in zip(data.node_items(), batch.node_stores, strict=True):
            self.slice_nodes(data, whole, part, out.node.setdefault(name, _NOTHING))
        for (name, whole), part in zip(data.edge_items(), batch.edge_stores, strict=True):
            found = (each.get(name, _NOTHING) for each in (out.row, out.col, out.edge))
            self._slice_edges(data, whole, part, *found)
        return batch

    def slice_by_length(
        self, data: Data, batch: Data, nodes: Tensor, edge_index: Tensor, edges: Tensor
    ) -> None:
        """The rule of PyG's subgraph samplers: a tensor's length says whose rows it has.

        What `batch` has already stays.
        """
        node_count, edge_count = data.num_nodes, data.num_edges
        for name, value in data:
            length = len(value) if isinstance(value, Tensor) and value.dim() else None
            if name in batch or name == "num_nodes":
                continue
            if name == "edge_index":
                batch[name] = edge_index
            elif name == "adj_t" and "edge_index" not in data:
                row, col = edge_index
                batch[name] = self._adjacency(value, row, col, edges, (len(nodes), len(nodes)))
            elif length is None or length not in (node_count, edge_count):
                batch[name] = value
            else:
                of_nodes = length == node_count
                wanted, index = (self._of_nodes, nodes) if of_nodes else (self._of_edges, edges)
                if wanted is None or name in wanted:
                    batch[name] = self._take(name, value, index, 0)

    def slice_nodes(self, data: Any, whole: Any, part: Any, nodes: Tensor) -> None:
        for name, value in whole.items():
            if name == "num_nodes":
                part[name] = len(nodes)
            elif not whole.is_node_attr(name):
                continue
            elif self._of_nodes is None or name in self._of_nodes:
                part[name] = self._take(name, value, nodes, data.__cat_dim__(name, value, whole))
            else:
                part.pop(name, None)

    def _slice_edges(
        self, data: Any, whole: Any, part: Any, row: Tensor, col: Tensor, edges: Tensor | None
    ) -> None:
        for name, value in whole.items():
            if name == "edge_index":
                part[name] = _stacked(row, col).to(value.device)
            elif isinstance(value, SparseTensor) and name == "adj_t":
                part[name] = self._adjacency(value, row, col, edges, part.size()[::-1])
            elif not whole.is_edge_attr(name):
                continue
            elif edges is not None and (self._of_edges is None or name in self._of_edges):
                part[name] = self._take(name, value, edges, data.__cat_dim__(name, value, whole))
            else:
                del part[name]

    def _adjacency(
        self, adj_t: Any, row: Tensor, col: Tensor, edges: Tensor | None, sizes: tuple[int, int]
    ) -> Any:
        values = adj_t.storage.value()
        lost = values is None or edges is None
        return SparseTensor(
            row=col.to(adj_t.device()),
            col=row.to(adj_t.device()),
            value=None if lost else self._take("adj_t", values, edges, 0),
            sparse_sizes=sizes,
            trust_data=True,
        )

    def _take(self, name: str, value: Any, index: Any, dim: Any) -> Any:
        if isinstance(value, list | tuple):
            return [value[i] for i in index.tolist()]
        if isinstance(value, np.ndarray) and value.dtype.kind in "OSTU":
            return np.take(value, index.cpu().numpy(), dim).tolist()
        if not _has_plain_rows(value) or dim not in (0, -value.dim()) or not len(index):
            return index_select(value, index.to(getattr(value, "device", "cpu")), dim)
        taker = self._takers[os.getpid()]
        table = value.detach().view(-1).view(torch.uint8).view(len(value), -1)
        threads = max(torch.get_num_threads(), self._threads)
        try:
            rows = taker.take(table, index.to("cpu", torch.int64).contiguous(), threads)
        except Error as error:
            message = f"{name} has fewer rows than the graph needs. {error.message}"
            raise OutOfRangeError(message, error.code) from None
        return torch.from_numpy(rows).view(value.dtype).view(-1, *value.shape[1:]).detach()


def _has_plain_rows(value: Any) -> bool:
    """Whether copying bytes gives what torch would. That is faster, into memory that is reused."""
    return (
        type(value) in (Tensor, torch.nn.Parameter)
        and value.is_cpu
        and value.layout == torch.strided
        and not (value.requires_grad and torch.is_grad_enabled())
        and not (value.is_quantized or value.is_nested or value.is_conj() or value.is_neg())
        and value.is_contiguous()
        and value.numel() > 1
    )


def _stacked(row: Tensor, col: Tensor) -> Tensor:
    """The sampler's are the two rows of one tensor, which need not be copied again."""
    both = row._base
    if both is None or both.shape != (2, len(row)):
        return torch.stack([row, col])
    is_both = row.is_set_to(both[0]) and col.is_set_to(both[1])
    return both.detach() if is_both else torch.stack([row, col])


def _wanted(given: Names | None, stores: list[Any], kind: str) -> set[str] | None:
    if given is None:
        return None
    names = set(arguments.names(given))
    arguments.require_features(names, set().union(*stores), f"The data has no {kind} feature")
    return names

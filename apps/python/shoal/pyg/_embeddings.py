"""PyG's Node2Vec and MetaPath2Vec, fed by Shoal's walks."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
import torch_geometric.nn as pyg
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils.num_nodes import maybe_num_nodes

from shoal._arguments import EdgeTypeName, real_number, whole_number
from shoal._arrays import Array
from shoal._errors import Error
from shoal._reader import GraphReader
from shoal.pyg._drawing_loader import DrawingLoader, engine_seed, pinned
from shoal.pyg._errors import checking_arguments
from shoal.pyg._passes import checked_places, draw_seed
from shoal.pyg._topology import topology_of
from shoal.pyg._walker import Walker


class WalkModel(torch.nn.Module):
    """What the two models share. A walk is a row of indices into the embedding."""

    reset_parameters: Callable[[], None]
    walk_length: int
    """In steps, which for Node2Vec is one less than its argument."""

    def _set_up(
        self, walker: Walker, steps: int, context_size: int, walks: int, negatives: int
    ) -> None:
        self._walker, self.walk_length = walker, steps
        self.context_size = whole_number(context_size, "context_size", low=1, high=steps + 1)
        self.walks_per_node = whole_number(walks, "walks_per_node", low=1)
        self.num_negative_samples = whole_number(negatives, "num_negative_samples")

    def _loader(self, steps: Sequence[str], arguments: dict[str, Any]) -> DataLoader[Any]:
        """`steps` are PyG's methods for a batch, whole first. A script's own take their place."""
        if all(getattr(self, name).__module__ in _OWN_MODULES for name in steps):
            return WalkLoader(self, **arguments)
        return DataLoader(range(self._start_count), collate_fn=getattr(self, steps[0]), **arguments)  # type: ignore[arg-type]

    @property
    def _start_count(self) -> int:
        return len(self._walker.numberings[self._walker.start_type])

    def _positives(self, starts: Array, random: Generator) -> Tensor:
        walks = self._walks(np.tile(starts, self.walks_per_node), random)
        return _windows(walks, self.context_size)

    def _negatives(self, starts: Array, random: Generator) -> Tensor:
        starts = np.tile(starts, self.walks_per_node * self.num_negative_samples)
        return _windows(self._random_rows(starts, random), self.context_size)

    def _with_torchs_draws(self, batch: Tensor) -> tuple[Array, Generator]:
        starts = checked_places(batch, self._start_count).view(np.int64)
        return starts, np.random.default_rng(draw_seed())

    def _walks(self, starts: Array, random: Generator) -> Array:
        raise NotImplementedError

    def _random_rows(self, starts: Array, random: Generator) -> Array:
        raise NotImplementedError


class WalkLoader(DrawingLoader):
    """Yields the pairs `(pos_rw, neg_rw)` that a model's `loss` takes."""

    def __init__(self, model: WalkModel, **kwargs: Any) -> None:
        self.model = model
        with checking_arguments():
            self._set_up(model._start_count, kwargs)

    def _draw(self, places: Array, random: Generator) -> tuple[Tensor, Tensor]:
        return self.model._positives(places, random), self.model._negatives(places, random)


class Node2Vec(WalkModel, pyg.Node2Vec):  # type: ignore[misc]
    """Learns an embedding for each node from random walks, in place of PyG's `Node2Vec`.

    It has all the arguments and methods of PyG's model.

    Args:
        edge_index: The edges, or a Shoal graph or snapshot. Row i of the embedding then belongs to
            `g.nodes()[i]`, and the model does not see later writes.
        embedding_dim: The size of each node's embedding.
        walk_length: The length of each walk.
        context_size: The length of the windows that each walk is cut into.
        walks_per_node: How many walks start from each node.
        p: The chance of stepping back to the previous node is divided by this.
        q: The chance of stepping away from the previous node's neighbours is divided by this.
        num_negative_samples: How many random sequences of nodes to draw for each walk.
        num_nodes: The number of nodes, if the edges do not show it.
        sparse: Whether the embedding's gradients are sparse.
    """

    def __init__(
        self,
        edge_index: Tensor | GraphReader,
        embedding_dim: int,
        walk_length: int,
        context_size: int,
        walks_per_node: int = 1,
        p: float = 1.0,
        q: float = 1.0,
        num_negative_samples: int = 1,
        num_nodes: int | None = None,
        sparse: bool = False,
    ) -> None:
        torch.nn.Module.__init__(self)  # PyG's constructor insists on pyg-lib.
        with checking_arguments():
            data = edge_index
            if not isinstance(data, GraphReader):
                data = Data(edge_index=data, num_nodes=maybe_num_nodes(data, num_nodes))
            walker = Walker(topology_of(pinned(data), None, None), [None])
            if len(walker.numberings) > 1:
                raise Error("Node2Vec walks among nodes of one type. For two, use MetaPath2Vec.")
            _check_count(walker, walker.start_type, num_nodes, "num_nodes")
            steps = whole_number(walk_length, "walk_length", low=1, high=2**31) - 1
            self._set_up(walker, steps, context_size, walks_per_node, num_negative_samples)
            self.p, self.q = real_number(p, "p"), real_number(q, "q")
        self.num_nodes, self.embedding_dim, self.EPS = self._start_count, embedding_dim, 1e-15
        self.embedding = torch.nn.Embedding(self.num_nodes, embedding_dim, sparse=sparse)
        self.reset_parameters()

    def loader(self, **kwargs: Any) -> DataLoader[Any]:
        """Returns a loader of the pairs `(pos_rw, neg_rw)` that the model's `loss` takes.

        It takes a `DataLoader`'s arguments, such as `batch_size`, and `seed`.
        """
        return self._loader(("sample", "pos_sample", "neg_sample"), kwargs)

    def pos_sample(self, batch: Tensor) -> Tensor:
        """Returns the windows of random walks from the nodes in `batch`, one to a row."""
        return self._positives(*self._with_torchs_draws(batch))

    def neg_sample(self, batch: Tensor) -> Tensor:
        """Returns windows like those of `pos_sample`, but of uniformly random nodes."""
        return self._negatives(*self._with_torchs_draws(batch)).to(batch.device)

    def _walks(self, starts: Array, random: Generator) -> Array:
        return self._walker.walk(starts, self.walk_length, engine_seed(random), self.p, self.q).ids

    def _random_rows(self, starts: Array, random: Generator) -> Array:
        rows = random.integers(self.num_nodes, size=(len(starts), self.walk_length + 1))
        rows[:, 0] = starts
        return rows


class MetaPath2Vec(WalkModel, pyg.MetaPath2Vec):  # type: ignore[misc]
    """Learns embeddings for a graph with several types, in place of PyG's `MetaPath2Vec`.

    It has all the arguments and methods of PyG's model. Those that are not listed here are as in
    `Node2Vec`.

    Args:
        edge_index_dict: The edges by type, or a Shoal graph or snapshot. Row i of `model(type)`
            then belongs to `g.nodes(type=type)[i]`, and the model does not see later writes.
        metapath: The edge type of each step of a walk, repeated as often as the walk needs.
        num_nodes_dict: The number of nodes of each type, if the edges do not show it.
    """

    def __init__(
        self,
        edge_index_dict: Mapping[EdgeTypeName, Tensor] | GraphReader,
        embedding_dim: int,
        metapath: list[EdgeTypeName],
        walk_length: int,
        context_size: int,
        walks_per_node: int = 1,
        num_negative_samples: int = 1,
        num_nodes_dict: dict[str, int] | None = None,
        sparse: bool = False,
    ) -> None:
        torch.nn.Module.__init__(self)  # PyG's constructor would sort every edge for itself.
        with checking_arguments():
            if not metapath:
                raise Error("metapath is empty. List at least one edge type.")
            data, counts = edge_index_dict, dict(num_nodes_dict or {})
            if not isinstance(data, GraphReader):
                counts = counts or _node_counts(data)
                data = _along(metapath, data, counts)
            walker = Walker(topology_of(pinned(data), None, None), metapath)
            steps = whole_number(walk_length, "walk_length", high=2**31)
            walker.walk(np.empty(0, np.int64), steps, 0)  # Checks that the types lead on.
            self._set_up(walker, steps, context_size, walks_per_node, num_negative_samples)
            self.start, self.end, self.dummy_idx = {}, {}, 0
            for name, nodes in walker.numberings.items():
                _check_count(walker, name, counts.get(name), f"num_nodes_dict[{name!r}]")
                self.start[name], counts[name] = self.dummy_idx, len(nodes)
                self.end[name] = self.dummy_idx = self.dummy_idx + len(nodes)
        self.embedding_dim, self.metapath, self.num_nodes_dict = embedding_dim, walker.path, counts
        self.offset = torch.tensor([self.start[name] for name in walker.types(steps)])
        self.embedding = torch.nn.Embedding(self.dummy_idx + 1, embedding_dim, sparse=sparse)
        self.reset_parameters()

    def loader(self, **kwargs: Any) -> DataLoader[Any]:
        """Returns a loader of the pairs `(pos_rw, neg_rw)` that the model's `loss` takes.

        It takes a `DataLoader`'s arguments, such as `batch_size`, and `seed`.
        """
        return self._loader(("_sample", "_pos_sample", "_neg_sample"), kwargs)

    def _pos_sample(self, batch: Tensor) -> Tensor:
        return self._positives(*self._with_torchs_draws(batch))

    def _neg_sample(self, batch: Tensor) -> Tensor:
        return self._negatives(*self._with_torchs_draws(batch))

    def _walks(self, starts: Array, random: Generator) -> Array:
        walks = self._walker.walk(starts, self.walk_length, engine_seed(random))
        rows = walks.ids
        rows += self.offset.numpy()
        short = np.flatnonzero(walks.steps < self.walk_length)
        is_past_end = np.arange(self.walk_length + 1) > walks.steps[short, None]
        rows[short] = np.where(is_past_end, self.dummy_idx, rows[short])
        return rows

    def _random_rows(self, starts: Array, random: Generator) -> Array:
        rows, period = np.empty((len(starts), self.walk_length + 1), np.int64), len(self.metapath)
        rows[:, 0] = starts + self.start[self._walker.start_type]
        for first, (_, _, name) in enumerate(self.metapath, start=1):
            columns = rows[:, first::period]
            columns[:] = random.integers(self.start[name], self.end[name], columns.shape)
        return rows


_OWN_MODULES = (__name__, pyg.Node2Vec.__module__, pyg.MetaPath2Vec.__module__)


def _windows(walks: Array, size: int) -> Tensor:
    """Every run of `size` nodes: the first run of each walk, then the second of each, and so on."""
    count, width = walks.shape
    # As one item of many bytes, a run is copied whole and not node by node.
    shape, strides = (width - size + 1, count), (8, 8 * width)
    runs = np.ndarray(shape, np.dtype((np.void, 8 * size)), walks, strides=strides)
    return torch.from_numpy(runs.copy().view(np.int64).reshape(-1, size))


def _check_count(walker: Walker, node_type: str, given: int | None, what: str) -> None:
    count = len(walker.numberings[node_type])
    if given not in (None, count):
        raise Error(f"{what} is {given}, but the graph has {count} such nodes. Leave it out.")


def _node_counts(edges: Mapping[EdgeTypeName, Tensor]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for name, index in edges.items():
        for end, nodes in zip(name[::2], index, strict=True):
            counts[end] = max(counts.get(end, 0), int(nodes.max()) + 1 if len(nodes) else 0)
    return counts


def _along(
    metapath: list[EdgeTypeName], edges: Mapping[EdgeTypeName, Tensor], counts: dict[str, int]
) -> HeteroData:
    """Only the edges that a walk can take need copying."""
    data = HeteroData()
    for source, relation, target in metapath:
        name = source, relation, target
        if name not in edges:
            raise Error(f"The metapath has {name}, but edge_index_dict has only {list(edges)}.")
        data.get_edge_store(*name).edge_index = edges[name]
        for end in (source, target):
            data.get_node_store(end).num_nodes = counts.get(end)
    return data

"""Stand-ins for PyG's three GraphSAINT samplers (Zeng et al., 2020)."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import torch_geometric.loader as pyg
from numpy.random import Generator
from torch import Tensor
from torch_geometric.data import Data
from tqdm import tqdm  # type: ignore[import-untyped]

from shoal._arguments import whole_number
from shoal._arrays import Array
from shoal._errors import Error
from shoal._raw import RawBatch
from shoal._recipe import Inputs
from shoal.pyg._assembly import Assembler
from shoal.pyg._drawing_loader import DrawingLoader, engine_seed, pinned
from shoal.pyg._errors import checking_arguments
from shoal.pyg._numbering import Numbering, distinct
from shoal.pyg._passes import draw_seed
from shoal.pyg._sampler import Sampler
from shoal.pyg._structure import EDGES, EdgeList
from shoal.pyg._subgraphs import require_one_type, with_sorted_edges
from shoal.pyg._topology import CopiedTopology
from shoal.pyg._walker import Walker


class SaintLoader(DrawingLoader):
    """Each batch is the subgraph among the nodes that `_draw_nodes` gives.

    `data` may also be a graph or a snapshot, which is read as it is when the loader is made. It
    also takes `seed`, `features`, `edge_features` and `fill`.
    """

    _filename: str

    def __init__(
        self,
        data: Any,
        batch_size: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: str | None = None,
        log: bool = True,
        **kwargs: Any,
    ) -> None:
        with checking_arguments():
            require_one_type(data, self)
            self._batch_size = whole_number(batch_size, "batch_size", low=1)
            self.num_steps = whole_number(num_steps, "num_steps", low=1)
            self.data, self.sample_coverage = data, sample_coverage
            self.save_dir, self.log = save_dir, log
            options = self._set_up(num_steps, kwargs, "features", "edge_features", "fill")
            self._check_data()
            self._is_transposed = isinstance(data, Data)
            source = _transposed(data) if self._is_transposed else pinned(data)
            self._induced = Sampler(source, [], subgraph_type="induced")
            features = data if self._is_transposed else source
            self._assembler = Assembler(features, self._induced, options, self.num_workers, False)
            self._walker = Walker(self._induced._topology, [None], not self._is_transposed)
            self._nodes = self._walker.numberings[self._walker.start_type]
            self.N = len(self._nodes)
            if not self.N:
                raise Error(f"{type(self).__name__} draws nodes, but the graph has none.")
            self._prepare_draws()
        if sample_coverage > 0:
            self._load_norms()

    def __getitem__(self, step: int) -> Data:
        return self._finish(self._draw(np.array([step]), np.random.default_rng(draw_seed())))

    def _prepare_draws(self) -> None:
        pass

    def _draw_nodes(self, random: Generator) -> Array:
        """Their places, in any order and with repeats."""
        raise NotImplementedError

    def _degrees(self, outgoing: bool) -> Array:
        graph = self._induced.graph
        direction: Literal["in", "out"] = "in" if outgoing == self._is_transposed else "out"
        degrees: Array = graph.degree(graph.nodes(), direction=direction).astype(np.int64)
        if not degrees.any():
            raise Error(f"{type(self).__name__} draws edges, but the graph has none.")
        return degrees

    def _check_data(self) -> None:
        if isinstance(self.data, Data):
            if "edge_index" not in self.data:
                raise Error(f"{type(self).__name__} reads edge_index, which the data lacks.")
            for name in {"node_norm", "edge_norm"} & set(self.data.keys()):
                raise Error(f"The data has a {name}, which the loader sets itself. Rename it.")

    def _subgraph(self, random: Generator, with_features: bool) -> tuple[Array, RawBatch]:
        places, graph = distinct(self._draw_nodes(random)), self._induced.graph
        recipe = self._induced._neighborhood(graph._schema(0))
        if not with_features:
            recipe.features = recipe.edge_features = []
        raw = graph._native.sample(recipe, Inputs(self._nodes.keys(places)), 0)
        if self._is_transposed:
            found = raw.edges[0]
            raw = raw._replace(edges=[found._replace(edge_index=found.edge_index[::-1].copy())])
        return places, raw

    def _draw(self, places: Array, random: Generator) -> tuple[Array, RawBatch]:
        nodes, raw = self._subgraph(random, with_features=True)
        return nodes, raw if self._is_transposed else with_sorted_edges(
            raw, raw.edges[0].edge_index
        )

    def _finish(self, drawn: tuple[Array, RawBatch]) -> Data:
        nodes, raw = drawn
        batch = type(self.data)() if isinstance(self.data, Data) else Data()
        batch.num_nodes = len(nodes)
        self._assembler.fill_subgraph(batch, self.data, raw)
        if self.sample_coverage > 0:
            batch.node_norm = self.node_norm[torch.from_numpy(nodes)]
            batch.edge_norm = self.edge_norm[torch.from_numpy(self._edge_places(raw))]
        return batch

    def _edge_places(self, raw: RawBatch) -> Array:
        return self._edges.places(np.asarray(raw.edges[0].ids))

    def _load_norms(self) -> None:
        if self._is_transposed:
            sources, ids = (
                self.data.edge_index[0].long().cpu().numpy(),
                np.arange(self.data.num_edges),
            )
        else:
            edges = self._induced.graph._edge_keys(None)
            sources, ids = edges.src, edges.e_id
        self._edges = Numbering(ids)
        path = None if self.save_dir is None else Path(self.save_dir) / self._filename
        if path and path.exists():
            self.node_norm, self.edge_norm = torch.load(path, weights_only=True)
            if (len(self.node_norm), len(self.edge_norm)) != (self.N, len(ids)):
                raise Error(f"{path} has the norms of another graph. Delete it to count anew.")
            return
        self.node_norm, self.edge_norm = self._count_norms(self._nodes.places(sources))
        if path:
            torch.save((self.node_norm, self.edge_norm), path)

    def _count_norms(self, sources: Array) -> tuple[Tensor, Tensor]:
        """Draws whole epochs until nodes have been in `sample_coverage` subgraphs on average."""
        seed = draw_seed(self.generator) if self._seed is None else self._seed
        random, wanted = np.random.default_rng(seed), self.N * self.sample_coverage
        node_counts, edge_counts = np.zeros(self.N, np.float32), np.zeros(len(sources), np.float32)
        subgraphs = total = 0
        with tqdm(total=wanted, desc="GraphSAINT's norms", disable=not self.log) as progress:
            while total < wanted or subgraphs % self.num_steps:
                nodes, raw = self._subgraph(random, with_features=False)
                node_counts[nodes] += 1
                edge_counts[self._edge_places(raw)] += 1
                subgraphs, total = subgraphs + 1, total + len(nodes)
                progress.update(len(nodes))
        # The bound, and the values for what was never drawn, are PyG's.
        edge_norm = torch.from_numpy(node_counts[sources]) / torch.from_numpy(edge_counts)
        node_norm = subgraphs / torch.from_numpy(node_counts).clamp(min=0.1) / self.N
        return node_norm, edge_norm.clamp(max=1e4).nan_to_num(0.1)


class GraphSAINTNodeSampler(SaintLoader, pyg.GraphSAINTNodeSampler):  # type: ignore[misc]
    """Yields the subgraphs among random nodes, in place of PyG's `GraphSAINTNodeSampler`.

    A batch's nodes are the sources of `batch_size` uniformly drawn edges. It also takes a
    `DataLoader`'s arguments, and `seed`, `features`, `edge_features` and `fill`.

    Args:
        data: PyG's `Data`, or a Shoal graph or snapshot with one node type and one edge type. The
            loader does not see later writes.
        batch_size: How many draws make one batch.
        num_steps: The number of batches in an epoch.
        sample_coverage: How many samples for each node to estimate a batch's `node_norm` and
            `edge_norm` from. With 0, batches have neither.
        save_dir: A directory to keep those estimates in, so that a later run can reuse them.
        log: Whether to show the progress of estimating them.
    """

    def _prepare_draws(self) -> None:
        self._sources = WeightedDraws(self._degrees(outgoing=True))

    def _draw_nodes(self, random: Generator) -> Array:
        return self._sources.draw(self._batch_size, random)


class GraphSAINTEdgeSampler(SaintLoader, pyg.GraphSAINTEdgeSampler):  # type: ignore[misc]
    """Yields the subgraphs around random edges, in place of PyG's `GraphSAINTEdgeSampler`.

    A batch's nodes are the ends of `batch_size` edges. As in PyG, the chance of an edge from u to v
    is in proportion to the in-degree of u plus the out-degree of v. The arguments are as in
    `GraphSAINTNodeSampler`.
    """

    def _prepare_draws(self) -> None:
        # To draw a node by the product of its two degrees, and then a uniform edge on a uniform
        # side of it, gives PyG's chances with no table of edges.
        outgoing = self._degrees(outgoing=True)
        products = outgoing * self._degrees(outgoing=False)
        # If no edge has any weight, all are equally likely.
        self._starts = WeightedDraws(products if products.any() else outgoing)
        self._outgoing_share = 0.5 if products.any() else 1.0
        self._backwards = self._walker.reversed()

    def _draw_nodes(self, random: Generator) -> Array:
        count = random.binomial(self._batch_size, self._outgoing_share)
        sides = (self._walker, count), (self._backwards, self._batch_size - count)
        ends = [
            walker.walk(self._starts.draw(edges, random), 1, engine_seed(random)).ids
            for walker, edges in sides
        ]
        return np.concatenate(ends)


class GraphSAINTRandomWalkSampler(SaintLoader, pyg.GraphSAINTRandomWalkSampler):  # type: ignore[misc]
    """Yields the subgraphs along random walks, in place of PyG's `GraphSAINTRandomWalkSampler`.

    A batch's nodes are those of `batch_size` walks of `walk_length` steps, which start from
    uniformly drawn nodes. The other arguments are as in `GraphSAINTNodeSampler`.
    """

    def __init__(
        self,
        data: Any,
        batch_size: int,
        walk_length: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: str | None = None,
        log: bool = True,
        **kwargs: Any,
    ) -> None:
        with checking_arguments():
            self.walk_length = whole_number(walk_length, "walk_length", high=2**31)
        super().__init__(data, batch_size, num_steps, sample_coverage, save_dir, log, **kwargs)

    def _draw_nodes(self, random: Generator) -> Array:
        starts = random.integers(self.N, size=self._batch_size)
        return self._walker.walk(starts, self.walk_length, engine_seed(random)).ids


class WeightedDraws:
    """Draws places in proportion to whole weights, with a guide table (Chen and Asau, 1974).

    The table says where each stretch of the running totals starts, so that few steps of a binary
    search are left. All draws take each step together, and their cache misses overlap.
    """

    def __init__(self, weights: Array) -> None:
        self._sums = weights.cumsum()
        self._total = int(self._sums[-1])
        self._stretch = -(-self._total // len(weights))
        firsts = np.arange(0, self._total, self._stretch)
        self._guide = np.searchsorted(self._sums, firsts, side="right")
        self._steps = int(np.diff(self._guide, append=len(weights)).max()).bit_length()

    def draw(self, count: int, random: Generator) -> Array:
        drawn = random.integers(self._total, size=count)
        places: Array = self._guide.take(drawn // self._stretch)
        for step in reversed(range(self._steps)):
            places += (self._sums.take(places + (2**step - 1), mode="clip") <= drawn) * 2**step
        return places


def _transposed(data: Data) -> CopiedTopology:
    """PyG lists a batch's edges by source and then by target, and the engine by target and time.

    A copy that is turned round, with each edge's target as its time, so spares sorting each batch.
    """
    topology = CopiedTopology(data, None, None)
    sources, targets, _, _ = topology.structure.edges[EDGES]
    topology.structure.edges[EDGES] = EdgeList(targets, sources, time=np.asarray(targets, np.int64))
    return topology

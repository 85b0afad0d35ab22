"""Runs a model one message-passing layer at a time, with no change to its code."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import GCNConv, MessagePassing
from torch_geometric.utils import add_remaining_self_loops

from shoal._errors import Error

INPUT = -1
DEGREES = -2
PROBE_NODES = 48


class _Reached(Exception):
    """Leaves the model's forward once the wanted layer has run."""


class Layers:
    """Stage k gives what the model's kth layer does, and the last stage the model's own output.

    A stage runs the whole forward on one hop of edges, in which the earlier layers only return
    what their stages gave. So whatever lies between the layers, skip connections too, is kept.
    """

    def __init__(self, model: torch.nn.Module, examples: Tensor) -> None:
        """`examples` are some rows of the input, at most PROBE_NODES."""
        self._model = copy.deepcopy(model).eval()
        weight = next(iter(self._model.parameters()), torch.empty(0))
        self.dtype = torch.float64 if weight.dtype == torch.float64 else torch.float32
        self._like = weight
        self._stage: int | None = None
        self._inputs: Mapping[int, Tensor] = {}
        self._seen: list[tuple[Any, Tensor]] = []
        for module in self._model.modules():
            if isinstance(module, MessagePassing):
                _forget_cache(module)
                module.forward = partial(self._intercept, module, module.forward)
        self.shapes = {INPUT: tuple(examples.shape[1:]), DEGREES: (2,)}
        self.needs: list[list[int]] = []
        """What each stage reads: earlier stages, INPUT and DEGREES."""
        self._keeps_integers = not examples.is_floating_point() and self._takes(examples)
        self._probe(examples)

    @torch.no_grad()
    def run(self, stage: int, inputs: Mapping[int, Tensor], edges: Tensor, targets: int) -> Tensor:
        """`edges` are all those into the first `targets` nodes. Gives a row for each of those."""
        nodes = max(targets, int(edges.max()) + 1 if edges.numel() else 0)
        self._stage, self._seen = stage, []
        self._inputs = {
            part: self._placed(inputs[part], part)
            if part in inputs
            else self._like.new_zeros(nodes, *self.shapes[part])
            for part in (DEGREES, INPUT, *range(stage))
        }
        self._inputs[DEGREES][:targets] = 0
        try:
            out = self._model(self._inputs[INPUT], edges.to(self._like.device))
        except _Reached as reached:
            out = reached.args[0]
        return torch.as_tensor(out[:targets].reshape(targets, -1).to("cpu", self.dtype))

    def _placed(self, rows: Tensor, part: int) -> Tensor:
        dtype = torch.float64 if part == DEGREES else self._like.dtype
        if part == INPUT and self._keeps_integers:
            dtype = rows.dtype
        return rows.to(self._like.device, dtype, copy=True).reshape(len(rows), *self.shapes[part])

    def _intercept(self, layer: Any, forward: Callable[..., Any], *args: Any, **kw: Any) -> Any:
        index = len(self._seen)
        if self._stage is not None and index < self._stage:
            out = self._inputs[index]
        elif self._stage is not None and needs_degrees(layer):
            out = _with_degrees(layer, forward, self._inputs[DEGREES], *args, **kw)
        else:
            out = forward(*args, **kw)
        self._seen.append((layer, out.clone() if self._stage is None else out))
        if index == self._stage and index + 1 < len(self.needs):
            raise _Reached(out)
        return out

    @torch.no_grad()
    def _takes(self, integers: Tensor) -> bool:
        """An embedding needs integers as they are, and a linear layer needs them as floats."""
        rows = integers.to(self._like.device, copy=True)
        try:
            self._model(rows, torch.arange(len(rows), device=rows.device).repeat(2, 1))
        except (RuntimeError, TypeError):
            return False
        finally:
            self._seen = []
        return True

    @torch.no_grad()
    def _probe(self, examples: Tensor) -> None:
        """Learns the stages on a small random graph, and checks them against a whole forward."""
        nodes, targets = PROBE_NODES, 12
        random = torch.Generator().manual_seed(0)
        edges = torch.randint(nodes, (2, 4 * nodes), generator=random)
        edges = torch.cat([edges, edges[:, :9], torch.arange(0, nodes, 5).repeat(2, 1)], 1)
        x = torch.rand(nodes, *self.shapes[INPUT], generator=random)
        if self._keeps_integers:  # Random ones might be beyond an embedding's table.
            x = examples[torch.arange(nodes) % len(examples)]
        whole = self._model(self._placed(x, INPUT), edges.to(self._like.device))
        if not self._seen or not isinstance(whole, Tensor) or whole.shape[:1] != (nodes,):
            message = "infer needs a model(x, edge_index) of PyG layers that gives a row a node."
            raise Error(message, "unsupported")
        layers = [layer for layer, _ in self._seen]
        known = dict(enumerate([*(out for _, out in self._seen[:-1]), whole]))
        self.shapes |= {stage: tuple(out.shape[1:]) for stage, out in known.items()}
        known |= {INPUT: x, DEGREES: degrees_of(edges, nodes)}
        self.needs = [[] for _ in layers]

        hop = edges[:, edges[1] < targets]
        reached = {part: rows[: int(hop.max()) + 1] for part, rows in known.items()}
        for stage, layer in enumerate(layers):
            self.needs[stage] = [DEGREES] if needs_degrees(layer) else []
            for part in (INPUT, *range(stage)):
                if not reached[part].is_floating_point():  # It has no NaN to follow.
                    self.needs[stage].append(part)
                    continue
                poisoned = reached | {part: torch.full_like(reached[part], torch.nan)}
                plain = self.run(stage, reached, hop, targets)
                if not torch.equal(self.run(stage, poisoned, hop, targets), plain):
                    self.needs[stage].append(part)
            out = self.run(stage, {p: reached[p] for p in self.needs[stage]}, hop, targets)
            expected = known[stage][:targets].reshape(targets, -1).to(out)
            tolerance = max(1e-4, 8 * torch.finfo(self._like.dtype).eps)
            if not (out - expected).abs().max() <= tolerance * expected.abs().max():
                raise Error(
                    f"Layer {stage + 1} of the model, a {type(layer).__name__}, or a step beside "
                    "it, looks beyond a node's own neighbours, so it cannot run layer by layer.",
                    "unsupported",
                )


def degrees_of(edges: Tensor, nodes: int) -> Tensor:
    """Each node's incoming edges, and how many of those are self-loops."""
    ends = edges[1], edges[1, edges[0] == edges[1]]
    return torch.stack([torch.bincount(end, minlength=nodes) for end in ends], 1).double()


def _forget_cache(layer: Any) -> None:
    """A layer trained with cached=True would use the training graph for every batch."""
    if getattr(layer, "cached", False):
        layer.cached = False
        layer.__dict__.update({name: None for name in vars(layer) if name.startswith("_cached_")})


def needs_degrees(model: torch.nn.Module) -> bool:
    return any(isinstance(layer, GCNConv) and layer.normalize for layer in model.modules())


def _with_degrees(
    layer: Any,
    forward: Callable[..., Tensor],
    degrees: Tensor,
    x: Tensor,
    edge_index: Tensor,
    edge_weight: Tensor | None = None,
) -> Tensor:
    """GCN scales by the neighbours' degrees, and a batch lacks their incoming edges.

    One edge from an extra node stands in for those of each neighbour, with their count as weight.
    """
    missing = degrees[:, 0] - (degrees[:, 1] if layer.add_self_loops else 0)
    nodes = torch.arange(len(x), device=x.device)
    stand_ins = torch.stack([torch.full_like(nodes, len(x)), nodes])
    if edge_weight is None and layer.add_self_loops:
        # Given weights, an improved layer would weigh its own loops 2. Without, it weighs them 1.
        edge_index, _ = add_remaining_self_loops(edge_index, num_nodes=len(x))
    weights = x.new_ones(edge_index.shape[1]) if edge_weight is None else edge_weight
    return forward(
        torch.cat([x, x.new_zeros(1, x.shape[1])]),
        torch.cat([edge_index, stand_ins], 1),
        torch.cat([weights, missing.to(x.dtype)]),
    )[:-1]

"""A copy of a model that runs on a batch, and hands each call of a layer to its caller."""

from __future__ import annotations

import copy
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import torch
import torch_geometric.nn as gnn
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from shoal._errors import Error
from shoal.pyg._batches import MERGED, Batch, View, widened
from shoal.pyg._graph_rows import StoredRows
from shoal.pyg._inputs import EDGE_INDEX, Choices, Forward, Input
from shoal.pyg._layers import layers_of, place_nodes, prepared
from shoal.pyg._to_data import store_of

Feed: TypeAlias = Mapping[Input, Mapping[Any, Tensor]]
"""The rows of each input, by group."""


class Invocation(NamedTuple):
    """One call of a layer by the model's forward."""

    name: str
    layer: Any
    forward: Callable[..., Any]
    bound: inspect.BoundArguments

    def run(self) -> Any:
        return self.forward(*self.bound.args, **self.bound.kwargs)


class Binding(NamedTuple):
    """One way to call the model."""

    view: View
    tables: dict[str, str]
    """The parameters that the forward uses whole, with a row for each node of a group."""


class Model:
    def __init__(self, module: torch.nn.Module, choices: Choices) -> None:
        if not isinstance(module, torch.nn.Module):
            raise Error(f"The model must be a torch.nn.Module, not {type(module).__name__}.")
        self.module = copy.deepcopy(getattr(module, "_orig_mod", module)).eval()  # Uncompiled.
        self.forward = Forward(self.module, choices)
        floats = (weight for weight in self.module.parameters() if weight.is_floating_point())
        weight = next(floats, torch.empty(0))
        self.dtype, self.device = weight.dtype, weight.device
        self.layers = layers_of(self.module)
        self._running: tuple[Binding, Batch, Callable[[Invocation], Any]]
        for layer, name in self.layers.items():
            same = prepared(layer)
            signature = inspect.signature(same.forward)
            layer.forward = partial(self._intercept, name, layer, same, same.forward, signature)
        for inner in self.module.modules():
            if isinstance(inner, torch.nn.Embedding):
                whole = copy.deepcopy(inner, {id(inner.weight): inner.weight})
                vars(inner)["forward"] = partial(_look_up, inner, whole)

    def views(self, graph: StoredRows) -> Iterator[Callable[[], View]]:
        """What a signature leaves open, likeliest first: types or none, and integers or floats."""
        inputs = self.forward.inputs(graph)
        typings = [False, True]
        if self.forward.names_dicts or any(map(_takes_dicts, self.module.modules())):
            typings = [True]
        elif self.forward.takes_data and len(graph.counts) > 1:
            typings.reverse()
        stored = (each.examples[type] for each in inputs for type in each.features)
        kinds = [*dict.fromkeys(_kind(rows) for rows in stored if not rows.is_floating_point())]
        sure = [each for each in inputs if not each.is_guess]
        for chosen in [inputs, sure] if sure != inputs else [inputs]:
            for typed, count in itertools.product(typings, range(len(kinds) + 1)):
                for as_floats in itertools.combinations(kinds, count):
                    yield partial(self._view, graph, typed, chosen, as_floats)

    def tables(self, view: View) -> dict[str, str]:
        """The parameters outside the layers that have as many rows as just one group has nodes."""
        sizes = [*view.sizes.values()]
        groups = {size: group for group, size in view.sizes.items() if sizes.count(size) == 1}
        return {
            name: groups[len(weight)]
            for prefix, inner in self.module.named_modules()
            if isinstance(inner, torch.nn.Embedding | torch.nn.ParameterDict)
            or any(each in self.layers for each in [*inner.modules()][1:])
            for name, weight in inner.named_parameters(prefix, recurse=False)
            if weight.dim() == 2 and len(weight) in groups
        }

    def run(
        self, binding: Binding, batch: Batch, feed: Feed, on_call: Callable[[Invocation], Any]
    ) -> Any:
        edges = {group: index.to(self.device) for group, index in batch.edge_index.items()}
        given = {EDGE_INDEX: edges} | {input.role: dict(rows) for input, rows in feed.items()}
        is_typed = binding.view.is_typed
        by_role: dict[str, Any] = {}
        if self.forward.takes_data:
            by_role["data"] = _as_data(given, batch, HeteroData() if is_typed else Data())
        else:
            by_role = {role: rows if is_typed else rows[MERGED] for role, rows in given.items()}
        bound = self.forward.arguments(by_role, {} if is_typed else None)
        self._running = binding, batch, on_call
        if not binding.tables:
            return self.module(*bound.args, **bound.kwargs)
        tables: dict[str, Tensor] = {}
        for name, group in binding.tables.items():
            table = self.module.get_parameter(name)
            tables[name] = table[batch.rows[group][: batch.sizes[group]] % len(table)]
        return torch.func.functional_call(self.module, tables, bound.args, bound.kwargs)

    def _intercept(
        self,
        name: str,
        original: Any,
        layer: Any,
        forward: Callable[..., Any],
        signature: inspect.Signature,
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        binding, batch, on_call = self._running
        bound = signature.bind(*args, **kwargs)
        if type(layer) is gnn.RGCNConv and not binding.view.is_typed:
            rows = batch.rows[MERGED][: batch.sizes[MERGED]]
            place_nodes(original, bound.arguments, rows, binding.view.sizes[MERGED])
        return on_call(Invocation(described(name, original), layer, forward, bound))

    def _view(
        self, graph: StoredRows, is_typed: bool, inputs: list[Input], as_floats: tuple[Any, ...]
    ) -> View:
        placed = []
        for input in inputs:
            examples = {}
            for type, rows in input.examples.items():
                is_cast = type in input.features and _kind(rows) in as_floats
                dtype = self.dtype if is_cast or rows.is_floating_point() else rows.dtype
                examples[type] = rows.to(self.device, dtype)
            examples = examples if is_typed else _merged(input, examples, graph)
            placed.append(replace(input, examples=examples))
        return View(graph, is_typed, placed)


def described(name: str, module: torch.nn.Module) -> str:
    return f"{name} ({type(module).__name__})" if name else type(module).__name__


def _takes_dicts(module: torch.nn.Module) -> bool:
    if isinstance(module, torch.fx.GraphModule):
        return "to_hetero" in module.code
    return isinstance(module, gnn.HeteroConv | gnn.HGTConv | gnn.HANConv)


def _look_up(embedding: Any, whole: Any, ids: Tensor) -> Any:
    """As a table, an embedding has just a batch's rows. Those answer a request for all nodes."""
    count = len(whole.weight)
    is_all = ids.shape == (count,) and torch.equal(ids, torch.arange(count).to(ids))
    is_table = embedding.weight is not whole.weight
    return embedding.weight if is_all and is_table else whole.forward(ids)


def _kind(rows: Tensor) -> tuple[torch.dtype, int]:
    """An embedding needs integers as they are, and a linear layer needs them as floats."""
    return rows.dtype, rows.dim()


def _merged(input: Input, examples: dict[Any, Tensor], graph: StoredRows) -> dict[Any, Tensor]:
    width = max(rows.shape[-1] for rows in examples.values())
    merged = {type: widened(rows, width) for type, rows in examples.items()}
    for type in graph.edge_types if input.on_edges else graph.counts:
        if type not in merged and input.role != "edge_weight":
            raise Error(
                f"The model takes one {input.role} for all types, but type {type!r} has no such "
                "feature. Store it there too, or leave that type out with edge_types=.",
                "unknown_feature",
            )
        merged.setdefault(type, torch.ones_like(next(iter(merged.values()))))
    return merged


def _as_data(given: Mapping[str, Mapping[Any, Tensor]], batch: Batch, data: Any) -> Any:
    for group, size in batch.sizes.items():
        store_of(data, group).num_nodes = size
    for role, by_group in given.items():
        for group, rows in by_group.items():
            store_of(data, group)[role] = rows
    return data

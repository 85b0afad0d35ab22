"""One step of inference on one batch: the model's forward, in which only some layers run."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from shoal._arrays import Array
from shoal._errors import Error
from shoal.pyg import _layers as layers
from shoal.pyg._batches import PADDING, Reach, View
from shoal.pyg._model import Invocation
from shoal.pyg._trace import Trace, by_input
from shoal.pyg._values import Call, Sum, Value, results_of, with_leaves


@dataclass(eq=False)
class Step:
    """Gives some values for every node of a group, from the values of earlier steps."""

    group: str
    values: list[Value]
    calls: list[Call]
    """The layers that run. The others return what was stored, or else anything of their shape."""
    reads: list[Value]
    reach: Reach
    node_type: str | None = None
    """For a step that gives the result of one type."""


class Store(Protocol):
    """The values of earlier steps, as matrices."""

    def rows(self, value: Value, rows: Array) -> Tensor: ...
    def sums(self, value: Value, rows: Array, ends: Array, weights: Tensor | None) -> Tensor: ...


class _Finished(Exception):
    """Leaves the model's forward once it has given all that is wanted."""


class StepRun:
    def __init__(self, trace: Trace, step: Step, view: View, store: Store) -> None:
        self._trace, self._step, self._view, self._store = trace, step, view, store
        self.found: dict[Value, Tensor] = {}

    def run(self, targets: range) -> Tensor:
        """The step's values side by side, with a row for each target."""
        self.found, self._targets = {}, len(targets)
        first = self._step.values[0]
        if first.original:
            self.found[first] = self._read(first.original, np.arange(targets.start, targets.stop))
        else:
            with suppress(_Finished):
                self._forward(targets)
        parts = [self.found[value].reshape(len(targets), -1) for value in self._step.values]
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)

    def _forward(self, targets: range) -> None:
        trace, step = self._trace, self._step
        needed = {value.input for value in step.reads if value.input}
        self._batch = self._view.batch(step.group, targets, step.reach, needed)
        self._calls = iter(trace.calls)
        self._fetched: dict[Value, Tensor] = {}
        on_nodes = (value for value in trace.inputs if value.input not in self._batch.edge_inputs)
        feed = by_input({value: self._rows(value) for value in on_nodes}) | self._batch.edge_inputs
        results = results_of(trace.model.run(trace.binding, self._batch, feed, self._on_call))
        for key, value in trace.results.items():
            self._offer(value, results[key])

    def _offer(self, value: Value, rows: Tensor) -> None:
        if value in self._step.values and value not in self.found:
            self.found[value] = rows[: self._targets].clone()  # The forward may write over it.
            if len(self.found) == len(self._step.values):
                raise _Finished

    def _read(self, value: Value, rows: Array) -> Tensor:
        if value.input:
            return self._view.read(value.input, value.group, rows)
        stored = self._store.rows(value, rows)
        return stored.to(value.probe).reshape(len(rows), *value.probe.shape[1:])

    def _rows(self, value: Value) -> Tensor:
        size = self._batch.sizes[value.group]
        if value not in self._step.reads or size == PADDING:
            return value.probe[:1].expand(size, *value.probe.shape[1:]).clone()
        if value not in self._fetched:
            self._fetched[value] = self._read(value, self._batch.rows[value.group][:size])
        return self._fetched[value].clone()

    def _on_call(self, invocation: Invocation) -> Any:
        call, step = next(self._calls, None), self._step
        if call is None or call.layer is not invocation.layer:
            raise _strays(invocation.name)
        leaves = tree_leaves(invocation.bound.arguments)
        for place, value in call.arguments.items():
            self._offer(value, leaves[place])
        if call.scales and call.scales in step.values:
            scales = layers.degree_scales(call.layer, invocation.bound.arguments, self._targets)
            self._offer(call.scales, scales)
        if call not in step.calls and not any(s.messages in step.values for s in call.sums or ()):
            stored = {place: self._rows(value) for place, value in call.outputs.items()}
            return with_leaves(call.returned, stored)

        returned = self._run_layer(call, invocation)
        leaves = tree_leaves(returned)
        for place, value in call.outputs.items():
            self._offer(value, leaves[place])
        return returned

    def _run_layer(self, call: Call, invocation: Invocation) -> Any:
        layer, bound, reach = call.layer, invocation.bound, self._step.reach
        stored = {place: self._rows(value) for place, value in call.arguments.items()}
        for place, rows in stored.items():
            # Whatever mixes the rows of unconnected nodes gives NaN, however slight its effect.
            rows[self._batch.targets[call.arguments[place].group] :][:PADDING] = torch.nan
        bound.arguments = with_leaves(bound.arguments, stored)

        sums = list(call.sums or ()) if reach is Reach.TARGETS else []
        with ExitStack() as stack:
            if call.scales:
                stack.enter_context(layers.replaced(layer, normalize=False))
            if call.scales in self._step.reads:
                scales = self._read(call.scales, self._batch.rows[call.scales.group])
                layers.normalize(layer, bound.arguments, scales, self._targets)
            if reach is Reach.TARGETS:
                stack.enter_context(
                    layers.replaced(layer, propagate=partial(self._sum, call, sums))
                )
            elif reach is Reach.DEGREES:
                trimmed = partial(layers.propagate_into, layer, layer.propagate, self._targets)
                stack.enter_context(layers.replaced(layer, propagate=trimmed))
            returned = invocation.run()
        if sums:
            raise _strays(call.name)
        return returned

    def _sum(
        self, call: Call, sums: list[Sum], /, edge_index: Tensor, *size: Any, **given: Any
    ) -> Tensor:
        """Stands in for `propagate`."""
        if not sums:
            raise _strays(call.name)
        form, messages, group = sums.pop(0)
        self._offer(messages, layers.sources_of(given[form.rows]))
        out = messages.probe.new_zeros(self._batch.sizes[group], messages.columns)
        sources, targets = edge_index.cpu().numpy()
        counts = np.bincount(targets, minlength=self._targets)[: self._batch.targets[group]]
        if call not in self._step.calls or not counts.any():
            return out
        order = np.argsort(targets, kind="stable")[: counts.sum()]
        filled = np.flatnonzero(counts)
        rows = self._batch.rows[messages.group][sources[order]]
        weights = given[form.weights].reshape(-1)[order] if form.weights else None
        totals = self._store.sums(messages, rows, np.cumsum(counts[filled]), weights)
        if form.is_mean:
            totals /= torch.from_numpy(counts[filled]).to(totals)[:, None]
        return out.index_copy_(0, torch.from_numpy(filled).to(out.device), totals.to(out))


def _strays(name: str) -> Error:
    return Error(
        f"At {name}, the model's forward takes another course on one batch than on others, so it "
        "cannot run layer by layer.",
        "unsupported",
    )

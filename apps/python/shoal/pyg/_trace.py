"""Runs a model on the probe graph, and learns which of its tensors depends on which."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from shoal._errors import Error
from shoal.pyg import _layers as layers
from shoal.pyg._batches import View
from shoal.pyg._model import Binding, Invocation, Model
from shoal.pyg._probe import ProbeRows
from shoal.pyg._values import Call, Kind, Sum, Value, results_of, with_leaves


class Trace:
    def __init__(self, model: Model, binding: Binding) -> None:
        """Raises what the forward does, if it cannot be called in this way."""
        self.model, self.binding, real = model, binding, binding.view
        self.view = View(ProbeRows(real), real.is_typed, real.inputs)
        self.calls: list[Call] = []
        self.inputs: list[Value] = []
        self.results: dict[Any, Value] = {}
        self._whole = self.view.whole()
        self._groups = {size: group for group, size in self.view.sizes.items()}
        for input in real.inputs:
            for group in dict.fromkeys(map(real.group, input.examples)):
                if input.on_edges:
                    rows = self._whole.edge_inputs[input][group]
                else:
                    rows = self.view.read(input, group, self._whole.rows[group])
                self.inputs.append(Value(Kind.INPUT, group, rows, input=input))

        # Tensors are the same only by identity: equal numbers here might differ on the real graph.
        self._known: dict[Any, Value] = {}
        self._held: list[Tensor] = []
        given = {value: value.probe.clone() for value in self.inputs}
        self._known |= {self._identity(rows): value for value, rows in given.items()}
        self._returned = self.run(given, self._record)

    def run(self, given: dict[Value, Tensor], on_call: Callable[[Invocation], Any]) -> Any:
        return self.model.run(self.binding, self._whole, by_input(given), on_call)

    def group_of(self, rows: Any) -> str | None:
        """The group that has a node for each of a tensor's rows."""
        return self._groups.get(len(rows)) if layers.is_dense(rows) and rows.dim() else None

    def connect(self) -> None:
        """Finds the results. Then spoils each input and output in turn, and sees what changes."""
        for call in self.calls:
            if not call.outputs:
                raise Error(
                    f"A layer of the model, {call.name}, does not give a row for each node that it "
                    "is given, so it cannot run layer by layer. If the model holds the nodes' "
                    "features, take them as x instead, or look them up with feature='n_id'.",
                    "unsupported",
                )
        for key, rows in (results_of(self._returned) or {None: None}).items():
            group = self.group_of(rows)
            if group is None or key not in (None, group):
                raise Error(
                    "infer needs a model that gives a tensor with a row for each node, or a dict "
                    "of those by node type. Wrap it in a module whose forward returns that.",
                    "unsupported",
                )
            self.results[key] = Value(
                Kind.RESULT, group, rows, self.calls[-1] if self.calls else None
            )
        if list(self._changed(None)):
            raise Error(
                "The model gives random numbers or NaN in evaluation mode. If it calls F.dropout, "
                "use torch.nn.Dropout instead, which eval() turns off.",
                "unsupported",
            )

        outputs = [value for call in self.calls for value in call.outputs.values()]
        for source in (*self.inputs, *outputs):
            for needs in self._changed(source) if source.probe.is_floating_point() else ():
                if source not in needs:
                    needs.append(source)
        for call in self.calls:
            call.depth = 1 + max((value.depth for value in call.reads), default=0)
            for _, messages, _ in call.sums or ():
                messages.needs = [messages.original] if messages.original else call.reads

    def _changed(self, spoiled: Value | None) -> Iterator[list[Value]]:
        """The needs of whatever changes when a value is spoiled but no layer's output is."""
        seen: list[list[Any]] = []

        def rows(value: Value) -> Tensor:
            return _spoiled(value.probe) if value is spoiled else value.probe.clone()

        def replay(invocation: Invocation) -> Any:
            call = self.calls[len(seen)]
            seen.append(_copied(tree_leaves(invocation.bound.arguments)))
            return with_leaves(call.returned, {at: rows(v) for at, v in call.outputs.items()})

        results: dict[Any, Any] = {}
        try:
            results = results_of(self.run({value: rows(value) for value in self.inputs}, replay))
        except Exception:  # NaN made a bad index, say. All that was still to come may need it.
            if spoiled is None:
                raise
        for number, call in enumerate(self.calls):
            for place, leaf in enumerate(call.leaves):
                value = call.arguments.get(place)
                is_made = value is None or value.kind is Kind.ARGUMENT
                if is_made and (number >= len(seen) or differs(leaf, seen[number][place])):
                    yield (value or call).needs
        for key, result in self.results.items():
            if differs(result.probe, results.get(key)):
                yield result.needs

    def _record(self, invocation: Invocation) -> Any:
        layer, arguments = invocation.layer, invocation.bound.arguments
        call = Call(invocation.name, layer, _copied(tree_leaves(arguments)))
        self.calls.append(call)
        for place, group, rows in self._node_rows(arguments):
            value = Value(Kind.ARGUMENT, group, call.leaves[place], call)
            call.arguments[place] = self._known.setdefault(self._identity(rows), value)
        if layers.normalizes(layer, arguments):
            call.scales = self._scales(call, arguments)
        with layers.replaced(layer, propagate=partial(self._propagate, call, layer.propagate)):
            returned = invocation.run()
        call.returned = _copied(returned)
        for place, group, rows in self._node_rows(returned):
            call.outputs[place] = Value(Kind.OUTPUT, group, rows.clone(), call)
            self._known[self._identity(rows)] = call.outputs[place]
        return returned

    def _scales(self, call: Call, arguments: dict[str, Any]) -> Value | None:
        """Layers on the same edges share them."""
        if (group := self.group_of(arguments["x"])) is None:
            return None
        scales = layers.degree_scales(call.layer, arguments, self.view.sizes[group])
        edges = (self._identity(arguments.get(name)) for name in ("edge_index", "edge_weight"))
        value = Value(Kind.SCALES, group, scales, call, needs=call.needs)
        return self._known.setdefault((group, layers.loop_weight(call.layer), *edges), value)

    def _propagate(
        self, call: Call, propagate: Any, /, edge_index: Any, *size: Any, **given: Any
    ) -> Any:
        form = layers.sum_form(call.layer, edge_index, given)
        out = propagate(edge_index, *size, **given)
        rows = form and layers.sources_of(given[form.rows])
        source, target = self.group_of(rows), self.group_of(out)
        if not form or source is None or target is None:
            call.sums = None
        elif call.sums is not None:
            original = self._known.get(self._identity(rows))
            messages = Value(Kind.MESSAGES, source, _copied(rows), call, original=original)
            shared = self._known.setdefault(original, messages) if original else messages
            call.sums.append(Sum(form, shared, target))
        return out

    def _node_rows(self, tree: Any) -> Iterator[tuple[int, str, Tensor]]:
        for place, rows in enumerate(tree_leaves(tree)):
            if (group := self.group_of(rows)) is not None and rows.is_floating_point():
                yield place, group, rows

    def _identity(self, rows: Any) -> tuple[int, int] | None:
        """It changes when a tensor is written in place."""
        if rows is None:
            return None
        self._held.append(rows)  # Or another might get its id.
        return id(rows), rows._version


def by_input(given: dict[Value, Tensor]) -> dict[Any, dict[Any, Tensor]]:
    feed: dict[Any, dict[Any, Tensor]] = {}
    for value, rows in given.items():
        feed.setdefault(value.input, {})[value.group] = rows
    return feed


def differs(expected: Any, found: Any) -> bool:
    if not isinstance(expected, Tensor):
        return False
    return not isinstance(found, Tensor) or not torch.equal(expected.to_dense(), found.to_dense())


def _spoiled(rows: Tensor) -> Tensor:
    """NaN spreads through arithmetic, and the other values through comparisons."""
    values = rows.new_tensor([torch.nan, torch.inf, torch.nan, -torch.inf, torch.nan, *range(6)])
    column = values[torch.arange(len(rows)) % len(values)]
    return column.view(-1, *[1] * (rows.dim() - 1)).expand_as(rows).clone()


def _copied(tree: Any) -> Any:
    return tree_map_only(Tensor, torch.clone, tree)

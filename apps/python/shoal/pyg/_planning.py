"""Finds the way to call a model that its signature and the graph leave open, and plans for it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from shoal._errors import Error
from shoal.pyg._graph_rows import StoredRows
from shoal.pyg._inputs import Choices
from shoal.pyg._model import Binding, Invocation, Model
from shoal.pyg._plan import Plan
from shoal.pyg._trace import Trace, differs
from shoal.pyg._values import results_of


@torch.inference_mode(False)  # Its tensors do not count their writes, which a trace needs.
@torch.no_grad()
def plan_for(module: torch.nn.Module, graph: StoredRows, choices: Choices) -> Plan:
    model = Model(module, choices)
    refusals = []
    for trace in _traces(model, graph):
        if sum(map(is_lazy, model.module.parameters())) < sum(map(is_lazy, module.parameters())):
            raise Error("The model has lazy layers with no weights yet. Train it, or run it once.")
        try:
            trace.connect()
            return Plan(trace)
        except Error as error:
            refusals.append(error)
    raise refusals[-1]


def _traces(model: Model, graph: StoredRows) -> Iterator[Trace]:
    """Of the first view on which the forward runs: with its parameters whole, then as tables."""
    failures = []
    for make_view in model.views(graph):
        has_run = False
        for with_tables in (False, True):
            try:
                view = make_view()
                tables = model.tables(view) if with_tables else {}
                if with_tables and not tables:
                    break
                trace = Trace(model, Binding(view, tables))
            except Exception as error:
                failures.append(error)
            else:
                has_run = True
                yield trace
        if has_run:
            return
    if isinstance(failures[0], Error):
        raise failures[0]
    having = (t for each in model.forward.inputs(graph) if each.role == "x" for t in each.features)
    lacking = ", ".join(sorted(graph.counts.keys() - having))
    raise Error(
        f"The model's forward fails on a small graph with this one's types and features: "
        f"{type(failures[0]).__name__}: {failures[0]}\nCheck that feature=, edge_weight=, "
        "edge_attr= and edge_types= say what it was trained on."
        + (f" It gets no x for these node types: {lacking}." if lacking else ""),
        "unsupported",
    ) from failures[0]


@torch.no_grad()
def refuse_guesses(trace: Trace, graph: StoredRows) -> None:
    """Only the caller knows whether the model was trained with an input that it can do without."""
    for role in (input.role for input in trace.model.forward.inputs(graph) if input.is_guess):
        rest = {v: v.probe.clone() for v in trace.inputs if v.input and v.input.role != role}
        if len(rest) == len(trace.inputs):
            layers = trace.model.module.modules()
            if role != "edge_attr" or not any(getattr(each, "edge_dim", None) for each in layers):
                continue
            doubt = "The model has an edge_dim, but fails with the graph's edge_attr"
        elif not trace.model.forward.takes_data and _differs_with_only(rest, trace):
            doubt = f"The model gives another result with the graph's {role} than without"
        else:
            continue  # A Data has the same attributes as the loader's batches had in training.
        raise Error(
            f"{doubt}. Pass {role}=True if it was trained with that, or {role}=False if not.",
            "ambiguous_input",
        )


def _differs_with_only(inputs: dict[Any, torch.Tensor], trace: Trace) -> bool:
    try:
        results = results_of(trace.run(inputs, Invocation.run))
    except Exception:  # It cannot do without the others.
        return False
    return any(differs(value.probe, results.get(k)) for k, value in trace.results.items())

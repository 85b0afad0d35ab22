"""Checks a step on the probe graph against the whole forward, and says what is to blame."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shoal._arrays import Array
from shoal._errors import Error
from shoal.pyg._model import Invocation, described
from shoal.pyg._step import Step, StepRun
from shoal.pyg._trace import Trace
from shoal.pyg._values import Value

_BATCHES = 3


class _ProbeStore:
    def rows(self, value: Value, rows: Array) -> Tensor:
        return value.probe[rows]

    def sums(self, value: Value, rows: Array, ends: Array, weights: Tensor | None) -> Tensor:
        terms = value.probe[rows] * (1 if weights is None else weights[:, None])
        return torch.stack([part.sum(0) for part in terms.tensor_split(ends[:-1].tolist())])


def first_wrong(trace: Trace, step: Step) -> Value | None:
    """Among the outputs of the step's layers, and then its own values."""
    outputs = [v for call in step.calls for v in call.outputs.values() if v.group == step.group]
    checked = replace(step, values=[*dict.fromkeys(outputs + step.values)])
    run = StepRun(trace, checked, trace.view, _ProbeStore())
    nodes = np.arange(trace.view.sizes[step.group])
    for rows in (*np.array_split(nodes, _BATCHES), nodes[-1:]):  # The last node has no edges.
        try:
            run.run(range(rows[0], rows[-1] + 1))
        except Exception:  # The batch may lack what the model reaches for.
            return next((v for v in checked.values if v not in run.found), checked.values[0])
        for value in checked.values:
            if not _is_close(run.found[value], value.probe, rows, trace.model.dtype):
                return value
    return None


def refusal(trace: Trace, wrong: Value) -> Error:
    call, step = wrong.call, _mixing_step(trace)
    place = f"Layer {call.depth} of the model, {call.name}," if call else "The model's forward,"
    return Error(
        f"{place} or a step beside it, looks beyond a node's own incoming edges and neighbours, so "
        "it cannot run layer by layer. "
        + (f"The step {step} mixes the rows of different nodes. " if step else "")
        + "Use layers of one hop and norms that work row by row, or run the model in PyG.",
        "unsupported",
    )


def _mixing_step(trace: Trace) -> str | None:
    """The first module with no layer in it whose result for a node depends on the other nodes."""
    found = []

    def check(name: str, module: torch.nn.Module, args: tuple[Any, ...], out: Any) -> None:
        if args and trace.group_of(args[0]) is not None and trace.group_of(out) is not None:
            count = len(out) // 2
            half = [each if trace.group_of(each) is None else each[:count].clone() for each in args]
            try:
                if not _is_close(module.forward(*half), out, np.arange(count), trace.model.dtype):
                    found.append(described(name, module))
            except Exception:  # It needs more than its rows, so this tells nothing.
                return

    with ExitStack() as stack:
        for name, module in trace.model.module.named_modules():
            if not any(inner in trace.model.layers for inner in module.modules()):
                stack.enter_context(module.register_forward_hook(partial(check, name)))
        trace.run({value: value.probe.clone() for value in trace.inputs}, Invocation.run)
    return found[0] if found else None


def _is_close(found: Tensor, whole: Tensor, rows: Array, dtype: torch.dtype) -> bool:
    found, whole = found.cpu().double(), whole.cpu().double()
    tolerance = max(1e-4, 8 * torch.finfo(dtype).eps) * whole.abs().max()
    return found.shape == whole[rows].shape and bool((found - whole[rows]).abs().max() <= tolerance)

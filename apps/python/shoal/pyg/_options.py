"""Checks and converts the arguments of the two loaders."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from shoal._arguments import Fill, Names, TypeName, nearest, whole_number
from shoal._arrays import Array, ArrayLike
from shoal._errors import Error
from shoal.pyg._errors import UnknownArgumentError
from shoal.pyg._frames import TensorFrames
from shoal.pyg._sampler import Sampler
from shoal.pyg._topology import TIME_NAMES, graph_of

_PYGS_ARGUMENTS = {*inspect.signature(DataLoader).parameters, "custom_cls", "input_id"}


@dataclass(frozen=True)
class Options:
    """The arguments that Shoal adds. Lightning hands them back when it rebuilds a loader."""

    features: Names | None = None
    edge_features: Names | None = None
    fill: Fill = None
    timeless: Sequence[TypeName] = ()
    skip_removed: bool = False
    seed: int | None = None
    prefetch: int | None = None
    stats: bool = True
    distributed: bool = False
    rank: int | None = None
    world_size: int | None = None
    device: Any = None
    device_cache: str | int | None = None
    frames: TensorFrames | None = None


def time_attr_for(data: Any, time_attr: str | None, times: Any, what: str) -> str | None:
    """A graph's edges have just one time to compare the seeds' with, so it need not be named."""
    if times is None or time_attr is not None:
        return time_attr
    graph = graph_of(data)
    if graph is not None and any(nodes.is_timed_table for nodes in graph._schema().nodes):
        return TIME_NAMES[0]
    if graph is None or not any(edges.timed for edges in graph._schema().edges):
        raise Error(f"'{what}' is set, but 'time_attr' is not set. Name the times to compare with.")
    return TIME_NAMES[0]


def kept(given: Any, values: Array, sampler: Sampler) -> Tensor:
    """A script's own tensor, whose edits PyG follows; or else a copy of `values`."""
    is_plain = isinstance(given, Tensor) and given.is_cpu and given.dtype == torch.int64
    if sampler._is_copy and is_plain and given.shape == values.shape:
        return given  # type: ignore[no-any-return]
    return torch.from_numpy(values.view(np.int64).copy())


def times_of(given: ArrayLike | None, seeds: int, what: str, sampler: Sampler) -> Tensor | None:
    return None if given is None else kept(given, sampler._times(given, seeds, what), sampler)


def take_options(arguments: dict[str, Any], options: Options | None) -> Options:
    """Takes Shoal's own out of `arguments`, and leaves the rest as a DataLoader wants them."""
    own = {field.name for field in fields(Options)}
    options = replace(
        options or Options(), **{name: arguments.pop(name) for name in own & arguments.keys()}
    )
    for name in arguments.keys() - _PYGS_ARGUMENTS:
        hint = nearest(name, own | _PYGS_ARGUMENTS) or " Check its spelling."
        message = f"A loader has no argument {name}.{hint}"
        raise UnknownArgumentError(message, "unsupported")
    if not arguments.get("num_workers"):  # Where torch would refuse them, they mean nothing.
        for name in ("persistent_workers", "prefetch_factor", "multiprocessing_context"):
            arguments.pop(name, None)
    if arguments.get("batch_size") is not None:
        arguments["batch_size"] = whole_number(arguments["batch_size"], "batch_size", low=1)
    return options

"""How to sample and from where, in the engine's terms."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from shoal import _arguments as arguments
from shoal import _core
from shoal._arguments import Fanout, Fill, Names, TypeName
from shoal._arrays import Array, ArrayLike, as_rows, cast
from shoal._dates import as_dates
from shoal._errors import Error

SUBGRAPHS = ("directional", "bidirectional", "induced")


class SampleOptions(TypedDict, total=False):
    features: Names
    edge_features: Names
    fill: Fill
    weighted: bool
    replace: bool
    edge_ids: bool
    edge_weights: bool
    edge_times: bool
    subgraph: Literal["directional", "bidirectional", "induced"]
    disjoint: bool
    time_feature: str | None
    latest: bool
    timeless: Sequence[TypeName]
    layerwise: bool


class Inputs(NamedTuple):
    """Keys, and what goes with each. With destinations, the seeds are the sources of links."""

    seeds: Array
    destinations: Array = np.empty(0, np.uint64)
    times: Array = np.empty(0, np.int64)
    since: Array = np.empty(0, np.int64)


class Window(NamedTuple):
    """The times of the edges that a read of one edge type sees, for each of its ids."""

    until: Array = np.empty(0, np.int64)
    since: Array = np.empty(0, np.int64)
    timeless: Sequence[str] = ()


def make_recipe(
    fanout: Fanout, options: SampleOptions, *, seed_type: str = "", has_times: bool = False
) -> _core.Recipe:
    for name in options.keys() - SampleOptions.__annotations__.keys():
        known = ", ".join(SampleOptions.__annotations__)
        raise Error(f"A sample has no option {name!r}. It has {known}.")
    recipe = _core.Recipe()
    for name, value in options.items():
        kind: Any = type(getattr(recipe, name, None))
        if kind in (bool, int, float):
            setattr(recipe, name, kind(value))
    recipe.seed_type = seed_type
    if isinstance(fanout, Mapping):
        recipe.fanout_by_type = [
            _core.TypeFanout(arguments.type_text(name), arguments.hops(counts))
            for name, counts in fanout.items()
        ]
    else:
        recipe.fanout = arguments.hops(fanout)
    recipe.features = arguments.names(options.get("features", ()))
    recipe.edge_features = arguments.names(options.get("edge_features", ()))
    recipe.fill, recipe.fill_by_feature = arguments.fills(options.get("fill"))
    subgraph = arguments.one_of(options.get("subgraph", SUBGRAPHS[0]), SUBGRAPHS, "subgraph")
    recipe.subgraph = getattr(_core.Subgraph, subgraph)

    feature, latest = options.get("time_feature"), bool(options.get("latest"))
    if feature is not None:
        recipe.time = _core.TimeOptions(False, arguments.names([feature])[0], latest)
    elif has_times:
        recipe.time = _core.TimeOptions(True, "", latest)
    elif latest:
        raise Error("The latest edges are those before a time. Pass time= as well.")
    if recipe.time:
        recipe.time.timeless = type_texts(options.get("timeless", ()))
    return recipe


def type_texts(types: Sequence[TypeName] | None) -> list[str]:
    """From a list of types, or one. A tuple of three plain names is one edge type."""
    is_edge_type = (
        isinstance(types, tuple)
        and len(types) == 3
        and all(isinstance(name, str) and ":" not in name for name in types)
    )
    listed: Any = [types] if isinstance(types, str) or is_edge_type else types or []
    return [arguments.type_text(name) for name in listed]


def seed_times(
    time: ArrayLike | None,
    seeds: int,
    what: str,
    digits: Callable[[], int],
    rounding: Literal["up", "down"] = "down",
) -> Array:
    """From one time for all the seeds, or one for each. `digits` gives the unit for dates."""
    if time is None:
        return np.empty(0, np.int64)
    is_one = not hasattr(time, "__len__") or getattr(time, "ndim", 1) == 0
    given = [time[()] if isinstance(time, np.ndarray) else time] if is_one else time
    if dates := as_dates(given, what):
        given, _ = dates.in_unit(digits(), rounding, what)
    times = cast(as_rows(given, what), "int64", what)
    if is_one:
        return np.repeat(times, seeds)
    if times.shape != (seeds,):
        raise Error(f"{what} has shape {times.shape}, but {seeds} times are needed.")
    return times


def window_of(
    time: ArrayLike | None, since: ArrayLike | None, ids: int, digits: Callable[[], int]
) -> Window:
    """A date between two of the graph's units is rounded into the window."""
    return Window(
        seed_times(time, ids, "time", digits), seed_times(since, ids, "since", digits, "up")
    )

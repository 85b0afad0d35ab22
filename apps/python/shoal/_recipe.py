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
    """The further keyword arguments of `Graph.sample` and `Graph.loader`. All are optional."""

    features: Names
    """The features of the nodes to put in the batch."""
    edge_features: Names
    """The features of the edges to put in the batch."""
    fill: Fill
    """What an unset feature reads as: one value, or a dict by feature. Otherwise it fails."""
    weighted: bool
    """Whether an edge's chance is in proportion to its weight."""
    replace: bool
    """Whether an edge may be drawn again. A node with any neighbour then gets its full fanout."""
    edge_ids: bool
    """Whether the batch gets `e_id`."""
    edge_weights: bool
    """Whether the batch gets `edge_weight`."""
    edge_times: bool
    """Whether the batch gets `edge_time`."""
    subgraph: Literal["directional", "bidirectional", "induced"]
    """Which edges the batch has.

    "directional", the default, gives those that were drawn. "bidirectional" adds their reverses,
    and "induced" gives every edge between the sampled nodes.
    """
    disjoint: bool
    """Whether each seed gets a tree of its own, which shares no node with another seed's."""
    time_feature: str | None
    """A feature of nodes or edges to compare with the seeds' times, instead of the edges' times."""
    latest: bool
    """Whether to take the newest edges up to a seed's time, instead of random ones."""
    timeless: Sequence[TypeName]
    """The types whose dates need not limit a sample that has a `time`."""
    layerwise: bool
    """Whether to draw as HGT does. `fanout` then counts all the nodes of a type that a hop adds."""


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
        known = SampleOptions.__annotations__
        hint = arguments.nearest(name, known)
        raise Error(f"A sample has no option {name!r}.{hint} It has {', '.join(known)}.")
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
        recipe.time.timeless = arguments.type_texts(options.get("timeless", ()))
    return recipe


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
    time: ArrayLike | None,
    since: ArrayLike | None,
    ids: int,
    digits: Callable[[], int],
    *,
    has_own_end: bool = False,
) -> Window:
    """A date between two of the graph's units is rounded into the window.

    With `since` alone the window has no end, unless each id `has_own_end` in a time feature.
    """
    if time is None and since is not None and not has_own_end:
        time = np.iinfo(np.int64).max
    return Window(
        seed_times(time, ids, "time", digits), seed_times(since, ids, "since", digits, "up")
    )

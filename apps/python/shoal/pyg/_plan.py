"""Cuts a model's forward into steps, each of which is exact on the probe graph."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from shoal.pyg._batches import Reach
from shoal.pyg._step import Step
from shoal.pyg._trace import Trace
from shoal.pyg._values import Call, Kind, Value
from shoal.pyg._verify import first_wrong, refusal

_SUMMED_MAX = 8
"""The most matrices of messages that one step has made for it alone. Each is a job."""


class Plan:
    """For each depth and group, one step runs all the layers and keeps what later steps read.

    It is made from the results backwards, so a layer that no result needs never runs.
    """

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.steps: list[Step] = []
        self._wanted: dict[Value, None] = {}
        self._wrong: list[Value] = []
        for depth in reversed(range(max(value.depth for value in trace.results.values()) + 1)):
            self._plan_depth(depth)
        if self._wrong:
            raise refusal(trace, self._wrong[-1])
        self.steps.reverse()

        # Servers sum whole rows of a job, so messages need no copy if they have one to themselves.
        alone = {step.values[0] for step in self.steps if len(step.values) == 1}
        shared = {value: value.original for value in alone if value.original in alone}
        self.steps = [step for step in self.steps if step.values[0] not in shared]
        self.places: dict[Value, tuple[int, slice]] = {}
        """Each stored value's step, and its columns there."""
        for number, step in enumerate(self.steps):
            end = 0
            for value in step.values:
                self.places[value] = number, slice(end, end := end + value.columns)
        self.places |= {value: self.places[same] for value, same in shared.items() if same}

    def is_read_after(self, earlier: int, number: int) -> bool:
        """Whether a step after the one of this number reads the earlier step."""
        reads = (value for step in self.steps[number + 1 :] for value in step.reads)
        return any(self.places[value][0] == earlier for value in reads if not value.input)

    def _plan_depth(self, depth: int) -> None:
        view = self.trace.view
        for value in reversed(self.trace.results.values()):
            if value.depth == depth:
                step = self._cheapest([value], self._calls([value], depth))
                types = [type for type in view.spans if view.group(type) == value.group]
                self._add(replace(step, node_type=type) for type in reversed(types))
        kinds = Kind.MESSAGES, Kind.SCALES
        side = [value for value in self._wanted if value.depth == depth and value.kind in kinds]
        self._add(self._cheapest([value], []) for value in side)
        kept = [value for value in self._wanted if value.depth == depth and value not in side]
        for group in view.sizes:
            if values := [value for value in kept if value.group == group]:
                self._add([self._cheapest(values, self._calls(values, depth))])

    def _add(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self.steps.append(step)
            self._wanted |= {value: None for value in step.reads if not value.input}

    def _calls(self, values: list[Value], depth: int) -> list[Call]:
        sources = {source for value in values for source in (value, *value.needs)}
        calls = (call for call in self.trace.calls if call.depth == depth)
        return [call for call in calls if sources & {*call.outputs.values()}]

    def _cheapest(self, values: list[Value], calls: list[Call]) -> Step:
        for reach in Reach:
            if reach is Reach.TARGETS and not self._can_sum(calls, values[0].group):
                continue
            step = self._step(values, calls, reach)
            if (wrong := first_wrong(self.trace, step)) is None:
                return step
        assert wrong
        self._wrong.append(wrong)
        return step

    def _can_sum(self, calls: list[Call], group: str) -> bool:
        messages = _messages(calls, group)
        made = [value for value in messages if not value.original]
        return (
            all(call.sums is not None for call in calls)
            and len(made) <= _SUMMED_MAX
            and not any(first_wrong(self.trace, self._step([v], [], Reach.TARGETS)) for v in made)
        )

    def _step(self, values: list[Value], calls: list[Call], reach: Reach) -> Step:
        group = values[0].group
        # Integers have no NaN by which to follow them, so anything may need them.
        reads = [value for value in self.trace.inputs if not value.probe.is_floating_point()]
        reads += [source for value in values for source in value.needs]
        reads += [value for call in calls for value in (*call.reads, call.scales) if value]
        reads += _messages(calls, group) if reach is Reach.TARGETS else []
        made = {value for call in calls for value in call.outputs.values()}
        return Step(group, values, calls, [v for v in dict.fromkeys(reads) if v not in made], reach)


def _messages(calls: list[Call], group: str) -> list[Value]:
    sums = (each for call in calls for each in call.sums or ())
    return [*dict.fromkeys(each.messages for each in sums if each.group == group)]

"""What a trace records: the calls of a model's layers, and the tensors between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from shoal.pyg._inputs import Input
from shoal.pyg._layers import SumForm


class Kind(Enum):
    INPUT = auto()
    ARGUMENT = auto()
    OUTPUT = auto()
    MESSAGES = auto()
    """The rows that a layer sums over each node's neighbours."""
    SCALES = auto()
    """Each node's degree to the power -1/2, for a layer that normalizes."""
    RESULT = auto()


@dataclass(eq=False)
class Value:
    """A tensor of the whole forward, with a row for each node of a group, or for each edge."""

    kind: Kind
    group: Any
    probe: Tensor
    """What it is on the probe graph."""
    call: Call | None = None
    """The call that takes or gives it. For a result, the model's last."""
    input: Input | None = None
    needs: list[Value] = field(default_factory=list)
    """What the forward makes it from, with no layer in between."""
    original: Value | None = None
    """For messages that are another value unchanged."""

    @property
    def depth(self) -> int:
        """The most layers that lie between it and the inputs."""
        if self.call and self.kind is Kind.OUTPUT:
            return self.call.depth
        return max((value.depth for value in self.needs), default=0)

    @property
    def columns(self) -> int:
        return self.probe[0].numel()


class Sum(NamedTuple):
    """A call of `propagate` that adds up rows of `messages` for each node of a group."""

    form: SumForm
    messages: Value
    group: str


@dataclass(eq=False)
class Call:
    """Its arguments and outputs go by their place among the leaves of their lists and dicts."""

    name: str
    layer: Any
    leaves: list[Any]
    """Of its arguments on the probe graph."""
    returned: Any = None
    arguments: dict[int, Value] = field(default_factory=dict)
    outputs: dict[int, Value] = field(default_factory=dict)
    needs: list[Value] = field(default_factory=list)
    """What its other arguments are made from, such as the edges' weights."""
    sums: list[Sum] | None = field(default_factory=list)
    """None if the servers cannot do all its calls of `propagate`."""
    scales: Value | None = None
    depth: int = 0

    @property
    def reads(self) -> list[Value]:
        return [*self.arguments.values(), *self.needs]


def with_leaves(tree: Any, changes: Mapping[int, Tensor]) -> Any:
    leaves, shape = tree_flatten(tree)
    return tree_unflatten([changes.get(place, leaf) for place, leaf in enumerate(leaves)], shape)


def results_of(returned: Any) -> dict[Any, Any]:
    """By node type, or under None if the model returns no dict."""
    if not isinstance(returned, Mapping):
        return {None: returned}
    return {type: rows for type, rows in returned.items() if rows is not None}

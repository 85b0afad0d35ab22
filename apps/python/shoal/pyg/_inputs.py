"""Matches the parameters of a model's forward with what a graph has."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from shoal._arguments import TypeName
from shoal._errors import Error
from shoal.pyg._graph_rows import IDS, WEIGHTS, StoredRows

Choice: TypeAlias = str | Mapping[Any, str | None] | bool | None
"""The feature for a parameter: one name, or one for each type."""

EDGE_INDEX = "edge_index"
_EDGE_ROLES = ("edge_weight", "edge_attr", "edge_type")
_ROLES = ("x", EDGE_INDEX, *_EDGE_ROLES)
_DATA_NAMES = ("data", "batch", "graph")
_SYNONYMS = {"edge_indices": EDGE_INDEX, **{f"{role}s": role for role in _EDGE_ROLES}}


class Choices(NamedTuple):
    """What the caller of `infer` said of the model's inputs."""

    feature: Choice
    edge_weight: Choice
    edge_attr: Choice
    edge_types: Sequence[TypeName] | None


@dataclass(eq=False)
class Input:
    """One argument of the forward, with a row for each node or edge of some types."""

    role: str
    on_edges: bool
    features: dict[Any, str] = field(default_factory=dict)
    examples: dict[Any, Tensor] = field(default_factory=dict)
    """Rows as the model gets them, by type. With no feature, a type's one row stands for all."""
    is_guess: bool = False
    """Nobody asked for it, and the forward does not require it."""


class Forward:
    """The signature of a model's forward, by what each parameter stands for: its role."""

    def __init__(self, model: torch.nn.Module, choices: Choices) -> None:
        self._choices = {
            "x": _checked(choices.feature, "feature"),
            "edge_weight": _checked(choices.edge_weight, "edge_weight"),
            "edge_attr": _checked(choices.edge_attr, "edge_attr"),
        }
        asked = [role for role in _EDGE_ROLES if self._choices.get(role)]
        listed = _parameters(model, asked)
        self._signature = inspect.Signature(listed)
        self.names_dicts = any(each.name.endswith("_dict") for each in listed)
        self._parameters = _by_role(listed, asked)
        self.takes_data = "data" in self._parameters
        self.roles = [*_ROLES, IDS, "node_id"] if self.takes_data else list(self._parameters)
        for role in asked:
            if role not in self.roles:
                raise Error(f"{role}= is given, but the model's forward has no such parameter.")

    def arguments(self, by_role: Mapping[str, Any], absent: Any) -> inspect.BoundArguments:
        """A required parameter for which `by_role` has nothing gets `absent`."""
        bound = self._signature.bind_partial()
        for role, parameter in self._parameters.items():
            if role in by_role or self._requires(role):
                bound.arguments[parameter.name] = by_role.get(role, absent)
        return bound

    def inputs(self, graph: StoredRows) -> list[Input]:
        found = [self._input(role, graph) for role in self.roles if role != EDGE_INDEX]
        return [each for each in found if each.examples]

    def _requires(self, role: str) -> bool:
        return not self.takes_data and self._parameters[role].default is Parameter.empty

    def _input(self, role: str, graph: StoredRows) -> Input:
        on_nodes = role in ("x", "node_type") or (
            role not in _EDGE_ROLES and any(graph.has(type, role) for type in graph.counts)
        )
        types: list[Any] = [*graph.counts] if on_nodes else [*graph.edge_types]
        found, choice = Input(role, not on_nodes), self._choices.get(role)
        if role in ("node_type", "edge_type") and not all(graph.has(t, role) for t in types):
            found.examples = {type: torch.tensor([number]) for number, type in enumerate(types)}
            return found
        if choice is False or (role == "x" and choice is None):
            return found

        if isinstance(choice, Mapping):
            resolve = graph.schema.node_type if on_nodes else graph.schema.edge_type
            found.features = {resolve(type).name: name for type, name in choice.items() if name}
            for type, name in found.features.items():
                if type not in types or not graph.has(type, name):
                    message = f"Type {type!r} has no feature {name!r}, or edge_types leaves it out."
                    raise Error(message + graph.nearest(name, [type]), "unknown_feature")
        else:
            name = role if choice is None or choice is True else choice
            found.features = {type: name for type in types if graph.has(type, name)}
            is_asked = bool(choice) and not (self.takes_data and role == name == "x")
            if not found.features and (is_asked or self._requires(role)):
                raise Error(_lacking(role, name) + graph.nearest(name, types), "unknown_feature")
        found.examples = {type: graph.examples(type, name) for type, name in found.features.items()}
        found.is_guess = role in self._choices and choice is None and not self._requires(role)
        return found


def _checked(choice: Choice, keyword: str) -> Choice:
    is_valid = isinstance(choice, str | bool | None)
    if isinstance(choice, Mapping):
        is_valid = all(isinstance(name, str | None) for name in choice.values())
    if not is_valid:
        raise Error(f"{keyword}= takes the name of a stored feature, or a dict of those by type.")
    return choice


def _parameters(model: torch.nn.Module, asked: list[str]) -> list[Parameter]:
    if isinstance(model, torch.jit.ScriptModule):
        raise Error("infer cannot look into TorchScript. Pass the model itself.", "unsupported")
    found = list(inspect.signature(model.forward).parameters.values())
    named = [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if len(named) > 1 or all(p.kind is not p.VAR_POSITIONAL for p in found):
        return named
    # PyG's Sequential knows its names. HeteroConv takes any that end in _dict.
    listed = getattr(getattr(model, "signature", None), "param_dict", ("x", EDGE_INDEX))
    suffix = "_dict" if any(p.name.endswith("_dict") for p in found) else ""
    return [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in listed] + [
        Parameter(role + suffix, Parameter.KEYWORD_ONLY) for role in asked if role not in listed
    ]


def _by_role(parameters: list[Parameter], asked: list[str]) -> dict[str, Parameter]:
    """By name where that says the role. Others take the roles that are left, in PyG's order."""
    stems = [each.name.removesuffix("_dict") for each in parameters]
    stems = [_SYNONYMS.get(stem, stem) for stem in stems]
    if not stems:
        raise Error("The model's forward takes nothing. Give it x and edge_index.", "unsupported")
    required = [each for each in parameters if each.default is Parameter.empty]
    if (len(required) <= 1 and stems[0] in _DATA_NAMES) or (
        len(stems) == 1 and stems[0] not in _ROLES
    ):
        return {"data": parameters[0]}
    left = [role for role in ("x", EDGE_INDEX, *asked) if role not in stems]
    if stems[0] == EDGE_INDEX and "x" in left:
        left.remove("x")
    roles = {}
    for stem, parameter in zip(stems, parameters, strict=True):
        if stem in _ROLES:
            roles[stem] = parameter
        elif parameter in required or left[:1] == [EDGE_INDEX]:
            roles[left.pop(0) if left else stem] = parameter
    return roles


def _lacking(role: str, name: str) -> str:
    remedies = {
        "x": f"Name another as feature=, or pass {IDS!r} for the nodes' ids.",
        "edge_weight": "Name a feature of the edges as edge_weight=.",
        "edge_attr": f"Name a feature of the edges as edge_attr=, or {WEIGHTS!r} for the weights.",
    }
    remedy = remedies.get(role, "Store one, or wrap the model in a module that supplies it.")
    return f"The model takes {role}, but the graph has no feature {name!r}. {remedy}"

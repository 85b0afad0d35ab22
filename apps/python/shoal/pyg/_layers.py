"""What inference knows of PyG's layers, beyond that each passes messages over one hop."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
import torch_geometric.nn as gnn
import torch_geometric.typing
from torch import Tensor
from torch_geometric.utils import add_remaining_self_loops

from shoal._arrays import Array
from shoal._errors import Error

_NORMALIZING = (gnn.GCNConv, gnn.GCN2Conv, gnn.LGConv, gnn.APPNP)


class SumForm(NamedTuple):
    """Which arguments of `propagate` make it a sum or a mean of weight * x_j."""

    rows: str
    weights: str | None
    is_mean: bool


def layers_of(model: torch.nn.Module) -> dict[Any, str]:
    """Each layer's name in the model. A layer that holds others counts as a part of the model."""
    return {
        module: name
        for name, module in model.named_modules()
        if isinstance(module, gnn.MessagePassing)
        and sum(isinstance(inner, gnn.MessagePassing) for inner in module.modules()) == 1
    }


def prepared(layer: Any) -> Any:
    """A layer that gives the same, and does for a node what it would in any other batch."""
    if getattr(layer, "cached", False):  # It would use the training graph for every batch.
        layer.cached = False
        layer.__dict__.update({name: None for name in vars(layer) if name.startswith("_cached_")})
    if type(layer) is gnn.FastRGCNConv:  # It copies a matrix for each edge.
        sizes = layer.in_channels, layer.out_channels, layer.num_relations
        options = layer.num_bases, layer.num_blocks, layer.aggr, layer.root is not None
        weights = layer.state_dict()
        with torch.device("meta"):
            layer = gnn.RGCNConv(*sizes, *options, bias=layer.bias is not None).eval()
        layer.load_state_dict(weights, assign=True)
    if (
        type(layer) is gnn.RGCNConv
        and torch_geometric.typing.WITH_SEGMM
        and layer.num_bases is layer.num_blocks is None
    ):
        # With pyg-lib, it chooses by the count of edges between a mean for each relation and one
        # over all. With bases it never does, and one basis a relation changes nothing else.
        layer.num_bases = layer.num_relations
        layer.comp = torch.nn.Parameter(torch.eye(layer.num_relations).to(layer.weight))
    return layer


def place_nodes(layer: Any, arguments: dict[str, Any], rows: Array, nodes: int) -> None:
    """Gives the batch's `rows` to an RGCN layer that finds each node's weights by its position."""
    x = arguments.get("x")
    has_integers = isinstance(x, Tensor) and not x.is_floating_point()
    if not (x is None or (has_integers and type(layer) is gnn.FastRGCNConv)):
        return
    if layer.in_channels_l != nodes:
        raise Error(
            f"The model's {type(layer).__name__} has weights for {layer.in_channels_l} nodes, but "
            f"the graph has {nodes}. Run it on the graph that it was trained on.",
            "unsupported",
        )
    places = torch.from_numpy(rows % nodes).to(layer.weight.device)  # The probe may be larger.
    arguments["x"] = places if x is None else (places, x)


@contextmanager
def replaced(layer: Any, **attributes: Any) -> Iterator[None]:
    before = {name: getattr(layer, name) for name in attributes}
    vars(layer).update(attributes)
    try:
        yield
    finally:
        vars(layer).update(before)


def is_dense(rows: Any) -> bool:
    return isinstance(rows, Tensor) and rows.layout == torch.strided


def normalizes(layer: Any, arguments: dict[str, Any]) -> bool:
    """Whether it scales each edge by the degrees at both ends, and can be told not to."""
    return (
        any(type(layer).forward is kind.forward for kind in _NORMALIZING)
        and layer.normalize
        and layer.flow == "source_to_target"
        and is_dense(arguments["edge_index"])
    )


def loop_weight(layer: Any) -> float | None:
    """Of the self-loops that a normalizing layer adds among weighted edges, if it adds any."""
    if not getattr(layer, "add_self_loops", False):
        return None
    return 2.0 if getattr(layer, "improved", False) else 1.0


def degree_scales(layer: Any, arguments: dict[str, Any], targets: int) -> Tensor:
    edge_index, weights = _with_loops(layer, arguments, targets)
    scales = weights.new_zeros(targets).index_add_(0, edge_index[1], weights).pow(-0.5)
    return scales.masked_fill(scales == torch.inf, 0)


def normalize(layer: Any, arguments: dict[str, Any], scales: Tensor, targets: int) -> None:
    """Weighs the edges as the layer would if the batch had the neighbours' incoming edges."""
    edge_index, weights = _with_loops(layer, arguments, targets)
    weights = scales[edge_index[0]] * weights * scales[edge_index[1]]
    arguments.update(edge_index=edge_index, edge_weight=weights)


def _with_loops(layer: Any, arguments: dict[str, Any], targets: int) -> tuple[Tensor, Tensor]:
    edge_index, weights = arguments["edge_index"], arguments.get("edge_weight")
    is_kept = edge_index[1] < targets
    edge_index, weights = edge_index[:, is_kept], None if weights is None else weights[is_kept]
    if fill := loop_weight(layer):
        edge_index, weights = add_remaining_self_loops(edge_index, weights, fill, targets)
    if weights is None:
        weights = torch.ones_like(edge_index[1], dtype=arguments["x"].dtype)
    return edge_index, weights


def sources_of(rows: Any) -> Any:
    return rows[0] if isinstance(rows, tuple | list) else rows


def sum_form(layer: Any, edge_index: Any, given: dict[str, Any]) -> SumForm | None:
    """None unless the servers can do this call of `propagate`."""
    parameters = inspect.signature(layer.message).parameters
    lifted = [name for name in parameters if name.endswith(("_i", "_j"))]
    others = [name for name in parameters if name not in lifted and given.get(name) is not None]
    if not (
        is_dense(edge_index)
        and layer.flow == "source_to_target"
        and type(layer.aggr_module) in (gnn.SumAggregation, gnn.MeanAggregation)
        and type(layer).aggregate is gnn.MessagePassing.aggregate
        and type(layer).update is gnn.MessagePassing.update
        and not layer.special_args & parameters.keys()
        and [name[-1] for name in lifted] == ["j"]
        and len(others) <= 1
    ):
        return None
    edges, rows = edge_index.shape[1], sources_of(given.get(lifted[0][:-2]))
    weights = given[others[0]] if others else torch.ones(edges)
    if not all(isinstance(each, Tensor) and each.is_floating_point() for each in (rows, weights)):
        return None
    if rows.dim() != 2 or weights.shape not in ((edges,), (edges, 1)):
        return None

    # Of both signs and many sizes: on the probe's own rows, a ReLU or a clamp might do nothing.
    random = torch.Generator().manual_seed(0)
    x_j = torch.randn(edges, rows.shape[1], generator=random).pow(5).to(rows)
    trial: dict[str, Any] = dict.fromkeys(parameters) | {lifted[0]: x_j.clone()}
    if others:
        trial[others[0]] = torch.randn(weights.shape, generator=random).pow(3).to(weights)
        x_j = trial[others[0]].view(-1, 1) * x_j
    if not torch.equal(x_j, layer.message(**trial)):
        return None
    is_mean = type(layer.aggr_module) is gnn.MeanAggregation
    return SumForm(lifted[0][:-2], others[0] if others else None, is_mean)


def propagate_into(
    layer: Any, propagate: Any, targets: int, /, edge_index: Tensor, *size: Any, **given: Any
) -> Any:
    """`propagate` without the edges into other nodes, whose messages nobody reads."""
    is_kept = edge_index[1] < targets
    readers = (inspect.signature(f).parameters for f in (layer.message, layer.aggregate))
    for name in given.keys() & set().union(*readers):
        if isinstance(given[name], Tensor) and given[name].shape[:1] == is_kept.shape:
            given[name] = given[name][is_kept]
    return propagate(edge_index[:, is_kept], *size, **given)

"""PyG's arguments for sampling around links, and the fields that describe a batch's links."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.sampler import EdgeSamplerInput, NegativeSampling

from shoal import _core
from shoal._arrays import as_rows, cast
from shoal._errors import Error
from shoal._listing import keys_for
from shoal._raw import RawBatch
from shoal.pyg._topology import Topology


def negative_sampling(given: Any) -> Any:
    try:
        return NegativeSampling.cast(given)
    except (TypeError, ValueError) as error:
        raise Error(f"neg_sampling cannot be {given!r}: {error}") from None


def mode_of(negatives: Any) -> str:
    return "none" if negatives is None else str(negatives.mode.value)


def key_weights(negatives: Any, name: str, topology: Topology, node_type: str) -> _core.KeyWeights:
    given = torch.as_tensor(getattr(negatives, name)).double()
    weights = cast(as_rows(given, name), "float64", name)
    return _core.KeyWeights(weights, keys_for(weights, topology.all_keys(node_type), name))


def link_metadata(
    raw: RawBatch, links: EdgeSamplerInput, negatives: Any
) -> tuple[Tensor | None, ...]:
    """As PyG's samplers lay it out. Negative j goes with link j modulo their number."""
    ends = raw.link_sources, raw.link_destinations
    sources, destinations = (torch.from_numpy(np.asarray(places)) for places in ends)
    count, labels, times = len(links.row), links.label, links.time
    if mode_of(negatives) == "triplet":
        drawn = destinations[count:].view(negatives.amount, count).t().squeeze(-1).contiguous()
        return links.input_id, sources, destinations[:count], drawn, times
    if mode_of(negatives) == "binary":
        labels = torch.ones(count) if labels is None else labels
        labels = torch.cat([labels, labels.new_zeros(len(sources) - count, *labels.shape[1:])])
        times = None if times is None else times[torch.arange(len(sources)) % count]
    return links.input_id, torch.stack([sources, destinations]), labels, times

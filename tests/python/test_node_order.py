"""The order of `nodes()`, and the arguments whose places follow it."""

import numpy as np
import pytest
import torch

from shoal.pyg import FeatureStore, LinkNeighborLoader, NeighborLoader
from support import refused

CLUSTER = 3, 1

SCATTERED = np.random.default_rng(0).integers(-(2**63), 2**63, 300)
IDS = {
    "from 0": np.arange(300),
    "from 1": np.arange(1, 301),
    "around 0": np.arange(-150, 150),
    "at both ends": np.array([2**63 - 2, 2**63 - 1, -(2**63)]),
    "scattered": SCATTERED,
    "unsigned": SCATTERED.view(np.uint64),
    "strings": np.array([f"{'zéA'[i % 3]}{i}" for i in range(300)], object),
}


@pytest.fixture(params=IDS)
def ids(request, g):
    given = IDS[request.param]
    g.add_edges(given, np.roll(given, 1))
    return np.sort(given)


def test_nodes_ascend_whole_and_in_pages(g, ids):
    for type in (None, "node:to:node"):
        assert g.nodes(type=type).tolist() == ids.tolist()
        pages = [g.nodes(start=first, size=70, type=type) for first in range(0, 400, 70)]
        assert np.concatenate(pages).tolist() == ids.tolist()
    assert g.nodes(start=1, size=20, step=7).tolist() == ids[1::7][:20].tolist()
    g.remove_nodes(ids[:1])
    assert g.nodes(size=2).tolist() == ids[1:3].tolist()


def test_place_i_stands_for_the_ith_node(g, ids):
    g.set_features(ids, {"place": np.arange(len(ids))})
    mask = torch.as_tensor(g.get_features(g.nodes(), ["place"])["place"] % 3 == 1)
    places = mask.nonzero().view(-1).tolist()
    (batch,) = NeighborLoader(g, [0], mask, batch_size=300)
    assert batch.place.tolist() == batch.input_id.tolist() == places
    (batch,) = NeighborLoader(g, [0], batch_size=300)
    assert batch.place.tolist() == list(range(len(ids)))
    assert FeatureStore(g).get_tensor("node", "place", mask).tolist() == places
    negatives = {"mode": "triplet", "amount": 3, "dst_weight": mask}
    (batch,) = LinkNeighborLoader(g, [0], neg_sampling=negatives, batch_size=300)
    assert set(batch.place[batch.dst_neg_index].flatten().tolist()) <= set(places)


def test_a_mask_by_id_is_refused_where_ids_have_gaps(g):
    g.add_edges([1, 2], [2, 5])
    with refused("invalid_argument", "(6,)", "3 nodes", "g.nodes()"):
        NeighborLoader(g, [0], torch.arange(6) == 2)

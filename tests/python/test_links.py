import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.sampler import NegativeSampling
from torch_geometric.transforms import RandomLinkSplit

import shoal
from chances import assert_fits, subset_chances
from shoal.pyg import LinkNeighborLoader
from support import digest, pairs_of, refused

CLUSTER = 3, 1

RATES, RATED_BY = ("user", "rates", "movie"), ("movie", "rev_rates", "user")
USERS, MOVIES = [0, 0, 0, 1, 2], [1, 2, 40, 2, 7]


@pytest.fixture
def ratings(g):
    g.add_edges(USERS, MOVIES, time=range(5), type=RATES)
    g.add_edges(MOVIES, USERS, time=range(5), type=RATED_BY)
    return g


def linked(batch, users, movies):
    ends = batch["user"].n_id[users].tolist(), batch["movie"].n_id[movies].tolist()
    return list(zip(*ends, strict=True))


def only_batch(g, index, **arguments):
    (batch,) = LinkNeighborLoader(g, [2], index, batch_size=10**5, seed=1, **arguments)
    return batch


def evenly(outcomes):
    return dict.fromkeys(outcomes, 1 / len(outcomes))


@pytest.mark.parametrize("strict", [False, True])
def test_binary_negatives_are_uniform(ratings, strict):
    batch = only_batch(ratings, RATES, neg_sampling_ratio=2000.1, strict_negatives=strict)
    links = linked(batch, *batch[RATES].edge_label_index)
    assert links[:5] == list(zip(USERS, MOVIES, strict=True))
    assert batch[RATES].edge_label.tolist() == [1] * 5 + [0] * 10_001
    pairs = set(itertools.product(USERS, MOVIES)).difference(links[:5] if strict else ())
    assert_fits(Counter(links[5:]), evenly(pairs))


@pytest.mark.parametrize("disjoint", [False, True])
def test_strict_triplets_avoid_their_own_sources_edges(ratings, disjoint):
    options = {"neg_sampling": ("triplet", 3000), "strict_negatives": True, "disjoint": disjoint}
    batch = only_batch(ratings, (RATES, [[0, 1, 2], [1, 2, 1]]), **options)
    users, movies = batch["user"], batch["movie"]
    assert linked(batch, users.src_index, movies.dst_pos_index) == [(0, 1), (1, 2), (2, 1)]
    allowed = [[7], [1, 7, 40], [2, 40]]
    for row, expected in zip(movies.n_id[movies.dst_neg_index].tolist(), allowed, strict=True):
        assert set(row) == set(expected)
        if len(expected) > 1:
            assert_fits(Counter(row), evenly(expected))
    if disjoint:
        assert (movies.batch[movies.dst_neg_index] == torch.arange(3)[:, None]).all()


@pytest.mark.parametrize("strict", [False, True])
def test_negatives_by_weight(g, strict):
    g.add_edges([0, 1, 2], [1, 2, 3])
    weights = torch.tensor([[1.0, 0, 3, 2], [0, 5, 1, 2]])
    negatives = NegativeSampling("binary", 1000, *weights)
    batch = only_batch(g, None, neg_sampling=negatives, strict_negatives=strict)
    chances = torch.outer(*weights).double()
    chances[[0, 1, 2], [1, 2, 3]] *= not strict
    drawn = Counter(map(tuple, batch.n_id[batch.edge_label_index].T[3:].tolist()))
    assert_fits(drawn, dict(np.ndenumerate(chances / chances.sum())))


def test_a_loader_with_weighted_negatives_outlasts_new_nodes(g):
    g.add_edges([0, 1], [1, 2])
    negatives = NegativeSampling("triplet", dst_weight=torch.tensor([0.0, 1, 0]))
    loader = LinkNeighborLoader(g, [0], neg_sampling=negatives)
    g.add_nodes([-1])
    assert [batch.n_id[batch.dst_neg_index].item() for batch in loader] == [1, 1]


def test_negatives_exist_by_the_time_of_their_link(g):
    g.add_edges([0, 1], [1, 2])
    g.set_features(range(6), {"born": range(6)})
    times = {"time_attr": "born", "edge_label_time": [1, 4]}
    batch = only_batch(g, None, neg_sampling=("triplet", 2000), **times)
    for row, time in zip(batch.n_id[batch.dst_neg_index].tolist(), [1, 4], strict=True):
        assert_fits(Counter(row), evenly(range(time + 1)))
    assert batch.seed_time.tolist() == [1, 4]
    assert (batch.born <= batch.seed_time[batch.batch]).all()


def test_negatives_take_the_times_of_the_links_in_turn(ratings):
    times = {"time_attr": "edge_time", "edge_label_time": [0, 3], "edge_label": [0, 4]}
    batch = only_batch(ratings, ("rates", [[0, 1], [1, 2]]), neg_sampling_ratio=1.5, **times)
    assert batch[RATES].edge_label_time.tolist() == [0, 3, 0, 3, 0]
    assert batch[RATES].edge_label.tolist() == [1, 5, 0, 0, 0]
    for store in batch.edge_stores:
        trees = batch[store._key[2]].batch[store.edge_index[1]]
        assert len(trees) and (store.edge_time <= torch.tensor([0, 3])[trees]).all()


def test_a_complete_graph_has_no_strict_negatives(g):
    g.add_edges([0, 0, 1, 1], [0, 1, 0, 1])
    with refused("invalid_argument", "all true edges"):
        only_batch(g, None, neg_sampling="binary", strict_negatives=True)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("replace", [False, True])
def test_the_edges_that_exclusion_leaves_are_drawn_fairly(g, weighted, replace):
    sources, weights = np.array([1] * 40 + [2, 3, 4, 5]), 1.0 + np.arange(44) % 3
    g.add_edges(sources, [0] * 44, weight=weights)
    options = {"weight_attr": "edge_weight" if weighted else None, "replace": replace}
    batch = only_batch(g, [[1] * 3000, [0] * 3000], exclude_links=True, disjoint=True, **options)
    picks = batch.e_id[batch.edge_index[1].argsort()].view(-1, 2).sort().values
    on_offer = np.where(sources == 1, 0, weights if weighted else 1.0)
    assert_fits(Counter(map(tuple, picks.tolist())), subset_chances(on_offer, 2, replace))


@pytest.mark.parametrize("subgraph_type", ["directional", "bidirectional", "induced"])
def test_exclusion_finds_the_reverse_type(ratings, subgraph_type):
    index = (RATES, [[0], [2]])
    options = {"exclude_links": True, "subgraph_type": subgraph_type}
    (batch,) = LinkNeighborLoader(ratings, [-1] * 3, index, **options)
    rest = {(0, 1), (0, 40), (1, 2)}
    assert set(linked(batch, *batch[RATES].edge_index)) == rest
    assert set(linked(batch, *batch[RATED_BY].edge_index.flip(0))) == rest


def test_an_unclear_reverse_type_must_be_named(g):
    g.add_edges([0], [1], type=RATES)
    for relation in ("seen_by", "liked_by"):
        g.add_edges([1], [0], type=("movie", relation, "user"))
    with refused("invalid_argument", "reverse_type"):
        only_batch(g, RATES, exclude_links=True)
    batch = only_batch(g, RATES, exclude_links=True, reverse_type="liked_by")
    assert [store.num_edges for store in batch.edge_stores] == [0, 1, 0]


def test_string_ids(g):
    g.add_edges(["ann", "bo", "cy"], ["bo", "cy", "ann"])
    for index in (None, [["ann", "bo", "cy"], ["bo", "cy", "ann"]]):
        batch = only_batch(g, index)
        batch.n_id, batch.edge_index = g.ids(batch.n_id), batch.edge_label_index
        assert pairs_of(batch) == [("ann", "bo"), ("bo", "cy"), ("cy", "ann")]


def test_a_split_from_pyg():
    torch.manual_seed(0)
    whole = Data(x=torch.randn(50, 2), edge_index=torch.randint(50, (2, 300)))
    train, *_ = RandomLinkSplit(add_negative_train_samples=False)(whole)
    for negatives in (None, "triplet"):
        labels = None if negatives else train.edge_label
        loader = LinkNeighborLoader(
            train, [2], train.edge_label_index, labels, neg_sampling=negatives, batch_size=64
        )
        for batch in loader:
            if negatives:
                assert "edge_label_index" not in batch and batch.dst_neg_index.dim() == 1
                batch.edge_label_index = torch.stack([batch.src_index, batch.dst_pos_index])
            expected = train.edge_label_index[:, batch.input_id]
            assert torch.equal(batch.n_id[batch.edge_label_index], expected)


def test_a_seed_gives_the_same_batches_everywhere(start):
    def epochs(graph):
        ways = itertools.product(("binary", "triplet"), (False, True))
        common = {"batch_size": 700, "shuffle": True, "seed": 1}
        loaders = [
            LinkNeighborLoader(
                graph, [3, 2], neg_sampling=mode, strict_negatives=on, exclude_links=on, **common
            )
            for mode, on in ways
        ]
        return [digest([np.asarray(v) for b in each for _, v in sorted(b)]) for each in loaders]

    address = start(3).address
    with shoal.open(threads=1) as embedded, shoal.open(address, forward=True) as thin:
        for graph in (embedded, thin):
            graph.add_edges(*np.random.default_rng(0).integers(90, size=(2, 2000)) ** 3)
        with shoal.open(address, shared_memory=False) as cluster:
            assert epochs(embedded) == epochs(cluster) == epochs(thin)


def test_mistakes_are_refused(ratings):
    mistakes = {
        "edge_label_time": {"time_attr": "edge_time"},
        "5 links": {"edge_label": [1, 0]},
        "triplet": {"edge_label": [1] * 5, "neg_sampling": "triplet"},
        "'ternary'": {"neg_sampling": "ternary"},
        "neg_sampling": {"strict_negatives": True},
        "4 nodes": {"neg_sampling": {"mode": "binary", "dst_weight": torch.ones(2)}},
    }
    for mention, arguments in mistakes.items():
        with refused("invalid_argument", mention):
            only_batch(ratings, RATES, **arguments)
    with refused("invalid_argument", "two rows"):
        only_batch(ratings, (RATES, torch.zeros(5, 2).long()))
    with refused("invalid_argument", "2 sources, but 1"):
        only_batch(ratings, (RATES, [[0, 1], [1]]))
    with refused("unknown_node", "99"):
        only_batch(ratings, (RATES, [[0], [99]]))
    with refused("limit_exceeded"):
        only_batch(ratings, RATES, neg_sampling_ratio=1e12)


def test_both_ends_of_a_negative_are_early_when_few_nodes_are(g):
    g.set_features(range(20_000), {"born": range(20_000)})
    g.add_edges([0], [1])
    links = [[0] * 50, [1] * 50]
    batch = only_batch(g, links, edge_label_time=39, time_attr="born", neg_sampling="binary")
    ends = batch.n_id[batch.edge_label_index[:, 50:]]
    assert ends.max() <= 39 and all(len(end.unique()) > 15 for end in ends)


def test_a_reverse_within_one_node_type_is_not_guessed(g):
    g.add_edges([0], [1], type="paper:cites:paper")
    g.add_edges([1], [0], type="paper:cited_by:paper")
    with refused("invalid_argument", "reverse_type"):
        only_batch(g, "cites", exclude_links=True)
    assert only_batch(g, "cites", exclude_links=True, reverse_type="cited_by").num_edges == 0

"""Neighbours, nodes and shuffles are drawn with the chances that are promised."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from chances import assert_fits, subset_chances


def draw(g, weights, k, trials, **options):
    g.add_edges(np.arange(len(weights)), np.full(len(weights), -1), weight=weights)
    return g.sample_neighbors(np.full(trials, -1), k, seed=1, **options).ids.reshape(trials, k)


def subsets(picks):
    return Counter(map(tuple, np.sort(picks).tolist()))


def sparse(degree, weights):
    """Mostly zeros, which defeats plain rejection; the rest spread over the blocks of sums."""
    padded = np.zeros(degree)
    padded[np.linspace(0, degree - 1, len(weights)).astype(int)] = weights
    return padded


WEIGHTS = {
    "mild": (np.array([1.0, 2, 3, 4, 5, 0, 2.5]), 3),
    "long": (np.linspace(1, 3, 80), 2),
    "one heavy": (np.array([1.0, 2, 300, 4, 3]), 3),
    "two dominant": (np.array([1.0, 2**100, 3, 2**70, 2, 4]), 4),
    "sparse": (sparse(700, [5, 1, 2, 8, 1, 3]), 3),
    "whole blocks": (sparse(128, [1, 2, 3, 400]), 2),
}


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(("degree", "k"), [(7, 3), (5, 4), (64, 2), (90, 2)])
def test_uniform_subsets(g, degree, k, replace):
    picks = draw(g, np.arange(1.0, degree + 1), k, 200_000, replace=replace)
    assert_fits(subsets(picks), subset_chances(np.ones(degree), k, replace))


@pytest.mark.parametrize("name", WEIGHTS)
def test_weighted_subsets(g, name):
    weights, k = WEIGHTS[name]
    picks = draw(g, weights, k, 200_000, weighted=True)
    assert_fits(subsets(picks), subset_chances(weights, k, replace=False))


@pytest.mark.parametrize("name", ["mild", "long", "one heavy", "sparse", "whole blocks"])
def test_weighted_subsets_with_replacement(g, name):
    weights, k = WEIGHTS[name]
    picks = draw(g, weights, k, 200_000, weighted=True, replace=True)
    assert_fits(subsets(picks), subset_chances(weights, k, replace=True))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k", [20, 60])
def test_large_fanouts_pair_edges_evenly(g, k, weighted):
    degree = 100
    picks = draw(g, np.ones(degree), k, 30_000, weighted=weighted)
    taken = np.zeros((len(picks), degree), bool)
    np.put_along_axis(taken, picks, True, axis=1)
    assert (taken.sum(1) == k).all()
    for group in ([0, 1, 2], [0, 64, 99], [97, 98, 99]):
        chances = {n: stats.hypergeom.pmf(n, degree, 3, k) for n in range(4)}
        assert_fits(Counter(taken[:, group].sum(1).tolist()), chances)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("replace", [False, True])
def test_nodes_hops_and_batches_draw_independently(g, weighted, replace):
    # Nodes 0 and 1 each have the neighbours 10, 11 and 12, and those each have 20 and 21.
    first, second = [1.0, 2, 3], [1.0, 3]
    g.add_edges([10, 11, 12] * 2, [0] * 3 + [1] * 3, weight=first * 2)
    g.add_edges([20, 21] * 3, [10, 10, 11, 11, 12, 12], weight=second * 3)
    options = {"weighted": weighted, "replace": replace, "seed": 3, "batch_size": 2}
    draws = [b.n_id[b.edge_index[0, :3]] for b in g.loader([0, 1] * 6000, [1, 1], **options)]
    p, q = (
        np.divide(w, sum(w)) if weighted else np.full(len(w), 1 / len(w)) for w in (first, second)
    )
    chances = {
        (10 + a, 10 + b, 20 + c, 10 + d): p[a] * p[b] * q[c] * p[d]
        for a, b, c, d in itertools.product(range(3), range(3), range(2), range(3))
    }
    joint = [(*now.tolist(), then[0]) for now, then in zip(draws[::2], draws[1::2], strict=True)]
    assert_fits(Counter(joint), chances)


def test_shuffles_are_uniform(g):
    g.add_nodes(range(4))
    loader = g.loader(range(4), [], shuffle=True, seed=5)
    orders = Counter(tuple(batch.n_id.tolist()) for _ in range(2400) for batch in loader)
    assert_fits(orders, dict.fromkeys(itertools.permutations(range(4)), 1 / 24))

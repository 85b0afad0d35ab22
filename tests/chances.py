"""Chi-square tests against exact probabilities. With fixed seeds, they cannot flake."""

import itertools
from collections import Counter

import numpy as np
from scipy import stats

P_MIN = 1e-4


def assert_fits(observed, chances):
    """`observed` counts outcomes, and `chances` gives the probability of each."""
    assert all(chances.get(outcome, 0) > 0 for outcome in observed)
    counts = np.array([observed[outcome] for outcome in chances])
    expected = np.array(list(chances.values())) * counts.sum()
    rare = expected < 5
    counts = np.append(counts[~rare], counts[rare].sum())
    expected = np.append(expected[~rare], expected[rare].sum())
    statistic = ((counts - expected) ** 2 / np.maximum(expected, 1)).sum()
    assert stats.chi2.sf(statistic, np.count_nonzero(expected >= 1) - 1) > P_MIN


def subset_chances(weights, k, replace):
    """By the definition: k successive draws, each in proportion to the weights on offer."""
    chances = Counter()
    places = np.flatnonzero(weights).tolist()
    orders = itertools.product(places, repeat=k) if replace else itertools.permutations(places, k)
    for order in orders:
        chance, offered = 1.0, weights.copy()
        for place in order:
            chance *= offered[place] / offered.sum()
            offered[place] *= replace
        chances[tuple(sorted(order))] += chance
    return chances

import itertools
from collections import Counter

import numpy as np
import pytest

import shoal
from chances import assert_fits
from support import digest, refused

CLUSTER = 3, 1

# With a parallel edge, a self-loop, a one-way edge, a weight of 0 and a dead end.
EDGES = [
    *[(0, 1, 1), (0, 2, 3), (0, 2, 1), (0, 3, 0), (1, 0, 2), (1, 2, 1), (1, 4, 1), (1, 1, 0.5)],
    *[(2, 0, 1), (2, 1, 4), (2, 3, 2), (3, 0, 1), (3, 5, 1), (4, 1, 1), (4, 2, 5)],
]


def add_edges(g, edges):
    src, dst, weight = zip(*edges, strict=True)
    g.add_edges(src, dst, weight=weight)


def walk_chances(edges, length, weighted=False, p=1, q=1):
    """By node2vec's definition, for walks from 0."""
    walks = {(0,): 1.0}
    for _ in range(length):
        longer = Counter()
        for walk, chance in walks.items():
            steps = Counter()
            for to, weight in [edge[1:] for edge in edges if edge[0] == walk[-1]]:
                is_near = len(walk) == 1 or any(edge[:2] == (walk[-2], to) for edge in edges)
                divisor = p if walk[-2:-1] == (to,) else 1 if is_near else q
                steps[to] += (weight if weighted else 1) / divisor
            steps = +steps or Counter({walk[-1]: 1})
            for to, share in steps.items():
                longer[(*walk, to)] += chance * share / steps.total()
        walks = longer
    return walks


@pytest.mark.parametrize("weighted", [False, True])
def test_walks_have_the_right_chances(g, weighted):
    add_edges(g, EDGES)
    for p, q in [(1, 1), (0.25, 4), (4, 0.25), (2, 1), (1, 3), (1e-3, 1), (300, 500), (1e4, 1e-3)]:
        walks = g.random_walks([0] * 30_000, 4, weighted=weighted, p=p, q=q, seed=3)
        assert_fits(Counter(map(tuple, walks.ids.tolist())), walk_chances(EDGES, 4, weighted, p, q))
        assert np.array_equal(walks.steps, (walks.ids[:, :-1] != 5).sum(1))


def test_walks_against_the_edges(g):
    add_edges(g, [(dst, src, weight) for src, dst, weight in EDGES])
    walks = g.random_walks([0] * 20_000, 3, direction="in", p=2, q=0.5, seed=1)
    assert_fits(Counter(map(tuple, walks.ids.tolist())), walk_chances(EDGES, 3, p=2, q=0.5))


def test_a_metapath_repeats_and_gives_each_type_its_own_ids(g):
    wrote, by = ("author", "wrote", "paper"), ("paper", "by", "author")
    g.add_edges(["ann", "ann", "ann", "bo"], [1, 2, 3, 2], type=wrote)
    g.add_edges([1, 2, 2], ["ann", "ann", "bo"], type=by)
    walks = g.random_walks(["ann"] * 9000, 3, metapath=[wrote, by], seed=0)
    chances = {("ann", 3, 3, 3): 1 / 3, ("ann", 2, "bo", 2): 1 / 6}
    for paper, last in itertools.product((1, 2), (1, 2, 3)):
        chances["ann", paper, "ann", last] = 1 / 9 / paper
    assert_fits(Counter(map(tuple, walks.ids.tolist())), chances)
    assert np.array_equal(walks.steps == 1, walks.ids[:, 1] == 3)
    assert g.random_walks(["bo"], 1, type=wrote).ids.tolist() == [["bo", 2]]
    with refused("invalid_argument", "do not meet"):
        g.random_walks(["ann"], 2, type=wrote)
    with refused("unsupported", "metapath"):
        g.random_walks(["ann"], 2, metapath=[wrote, by], p=2)


def test_a_seed_gives_the_same_walks_everywhere(start):
    def walks(graph):
        return [digest(graph.random_walks(range(300), 9, seed=seed, **how)) for seed, how in ways]

    ways = list(itertools.product((1, 2), [{}, {"weighted": True}, {"p": 0.01, "q": 3}]))
    random, address = np.random.default_rng(0), start(3).address
    edges = list(zip(*random.integers(300, size=(2, 4000)), random.random(4000), strict=True))
    with shoal.open() as embedded, shoal.open(address, forward=True) as thin:
        for graph in (embedded, thin):
            add_edges(graph, edges)
        with shoal.open(address, shared_memory=False) as cluster:
            assert walks(embedded) == walks(cluster) == walks(thin)
        assert len(set(walks(embedded))) == len(ways)


def test_mistakes_are_refused(g):
    add_edges(g, EDGES)
    assert g.random_walks([], 3).ids.shape == (0, 4)
    assert g.random_walks([2], 0).ids.tolist() == [[2]]
    with refused("unknown_node", "77"):
        g.random_walks([0, 77], 3)
    with refused("limit_exceeded", "Split the starts"):
        g.random_walks([0, 1], 2**30)
    for mistake in ({"p": 0}, {"q": -1}, {"q": np.nan}, {"p": "1"}, {"metapath": []}):
        with refused("invalid_argument", *mistake):
            g.random_walks([0], 3, **mistake)

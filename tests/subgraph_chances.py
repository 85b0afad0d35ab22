"""A graph small enough to enumerate, and the exact chances of each sampler's outcomes on it.

It imports nothing of Shoal's, so that PyG's own samplers can be held to the same chances.
"""

import itertools
from collections import Counter

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from chances import subset_chances

EDGES = [(3, 0), (0, 1), (1, 0), (2, 0), (0, 2), (1, 2), (4, 1), (2, 3), (3, 4), (5, 3), (4, 5)]
EDGES += [(5, 1), (0, 4)]
NODES = 6
BUYS, SELLS, KNOWS = ("user", "buys", "item"), ("item", "sold", "user"), ("user", "knows", "user")
TYPED = {
    BUYS: [(0, 0), (0, 1), (1, 1), (2, 1), (2, 2), (3, 0), (1, 3)],
    SELLS: [(0, 0), (1, 0), (2, 0), (1, 1), (0, 3), (2, 2)],
    KNOWS: [(1, 0), (2, 0), (2, 1), (3, 1)],
}


def index(edges):
    return torch.tensor(edges).t().contiguous()


def small(edges=EDGES):
    return Data(edge_index=index(edges), name=torch.arange(NODES), num_nodes=NODES)


def typed():
    data = HeteroData()
    data["user"].x, data["item"].x = torch.arange(4.0)[:, None], -torch.arange(4.0)[:, None]
    for name, edges in TYPED.items():
        data[name].edge_index = index(edges)
    return data


def sources(node, edges=EDGES):
    return [u for u, v in edges if v == node]


def targets(node, edges=EDGES):
    return [v for u, v in edges if u == node]


def joint(parts):
    """The chances of the concatenated outcomes of independent parts."""
    chances = Counter()
    for drawn in itertools.product(*(part.items() for part in parts)):
        outcome = tuple(sorted(node for nodes, _ in drawn for node in nodes))
        chances[outcome] += np.prod([chance for _, chance in drawn])
    return chances


def as_sets(chances):
    merged = Counter()
    for nodes, chance in chances.items():
        merged[tuple(sorted(set(nodes)))] += chance
    return merged


def shadow(frontier, depth, count, replace):
    """A node is expanded each time that it is reached."""

    def picks(node):
        near = sources(node)
        if len(near) <= count:
            return {tuple(near): 1}
        chances = subset_chances(np.ones(len(near)), count, replace)
        return {tuple(near[i] for i in places): p for places, p in chances.items()}

    if not depth:
        return as_sets({frontier: 1})
    total = Counter()
    for reached, chance in joint(map(picks, frontier)).items():
        for nodes, later in shadow(reached, depth - 1, count, replace).items():
            total[frontier + nodes] += chance * later
    return as_sets(total)


def walks(start, length, edges=EDGES, p=1, q=1):
    """node2vec's. A walk stays at a dead end."""
    chances = {(start,): 1.0}
    for _ in range(length):
        longer = Counter()
        for walk, chance in chances.items():
            offered = targets(walk[-1], edges) or [walk[-1]]
            weights = np.ones(len(offered))
            for i, node in enumerate(offered if len(walk) > 1 else []):
                is_near = (walk[-2], node) in edges
                weights[i] = 1 / p if node == walk[-2] else 1 if is_near else 1 / q
            for node, weight in zip(offered, weights, strict=True):
                longer[(*walk, node)] += chance * weight / weights.sum()
        chances = longer
    return chances


def saint(kind, batch_size, edges=EDGES):
    """Walks take two steps."""
    one = Counter()
    if kind == "RandomWalk":
        for start in range(NODES):
            one.update(walks(start, 2, edges))
    for u, v in edges:
        if kind == "Node":
            one[u,] += 1
        elif kind == "Edge":
            one[u, v] += len(sources(u, edges)) + len(targets(v, edges)) + 1e-10
    total = sum(one.values())
    return as_sets(joint([{nodes: weight / total for nodes, weight in one.items()}] * batch_size))


def hgt(nodes, hops):
    """Each hop adds one node of each type, by the square of its budget. `nodes` are (type, id)."""
    if not hops:
        return {tuple(sorted(nodes)): 1}
    budgets = {"user": Counter(), "item": Counter()}
    for (name, edges), (kind, node) in itertools.product(TYPED.items(), nodes):
        near = sources(node, edges) if name[2] == kind else []
        for other in near:
            if (name[0], other) not in nodes:
                budgets[name[0]][name[0], other] += 1 / len(near)
    draws = [
        {(node,): b**2 / sum(x**2 for x in budget.values()) for node, b in budget.items()}
        for budget in budgets.values()
        if budget
    ]
    total = Counter()
    for added, chance in joint(draws).items():
        for outcome, later in hgt(nodes + added, hops - 1).items():
            total[outcome] += chance * later
    return total


def metapath_walks(start, metapath, length):
    """As rows of the embedding: items are 0 to 3, users 4 to 7, and 8 follows a dead end."""
    chances = {(4 + start,): 1.0}
    for name in itertools.islice(itertools.cycle(metapath), length):
        longer, offset = Counter(), 4 * (name[2] == "user")
        for walk, chance in chances.items():
            offered = [] if walk[-1] == 8 else targets(walk[-1] % 4, TYPED[name])
            for row in [offset + node for node in offered] or [8]:
                longer[(*walk, row)] += chance / max(len(offered), 1)
        chances = longer
    return chances


def hgt_outcome(batch):
    return tuple(sorted((t, node) for t in batch.node_types for node in batch[t].n_id.tolist()))


def saint_loader(library, kind, data, batch_size, **arguments):
    arguments |= {"walk_length": 2} if kind == "RandomWalk" else {}
    return getattr(library, f"GraphSAINT{kind}Sampler")(data, batch_size, log=False, **arguments)


def rows(walks):
    return Counter(map(tuple, walks.tolist()))

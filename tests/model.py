"""A plain in-memory graph that the engine must agree with, and random writes for both."""

import numpy as np

IDS = {
    "dense": list(range(300)),
    "scattered": [127 * (i * 0x9E3779B97F4A7C15 % 2**50) + i % 3 for i in range(300)],
    "strings": [f"node {i}" for i in range(300)],
}


class Model:
    def __init__(self):
        self.nodes = {}  # By id: the value of x, or None.
        self.edges = []  # Of (id, source, destination, weight, time, tag).
        self.next_edge = 0

    def add_nodes(self, ids):
        for id in ids:
            self.nodes.setdefault(id, None)

    def set_features(self, ids, features):
        self.nodes.update(zip(ids, features["x"], strict=True))

    def add_edges(self, src, dst, weight, time, features):
        self.add_nodes(src + dst)
        for edge in zip(src, dst, weight or [1] * len(src), time, features["tag"], strict=True):
            self.edges.append((self.next_edge, *edge))
            self.next_edge += 1

    def remove_edges(self, src, dst):
        pairs = set(zip(src, dst, strict=True))
        self.edges = [edge for edge in self.edges if edge[1:3] not in pairs]

    def remove_nodes(self, ids):
        self.nodes = {id: x for id, x in self.nodes.items() if id not in ids}
        self.edges = [e for e in self.edges if e[1] in self.nodes and e[2] in self.nodes]

    def clear(self, type):
        self.edges = []
        self.nodes = {} if type == "node" else self.nodes

    def contents(self):
        def lists(near, far):
            ordered = sorted(self.edges, key=lambda e: (e[near], e[4], e[0]))
            return [(e[near], e[far], e[0], e[3]) for e in ordered]

        nodes = [(id, -1 if x is None else x) for id, x in sorted(self.nodes.items())]
        tags = sorted((edge[0], edge[5]) for edge in self.edges)
        return nodes, lists(2, 1), lists(1, 2), tags, (len(nodes), len(tags), len(tags))


def contents(graph):
    """What `Model.contents` gives, read from the engine."""
    ids = np.sort(graph.nodes())

    def lists(direction):
        found = graph.sample_neighbors(ids, direction=direction)
        columns = np.repeat(ids, np.diff(found.offsets)), found.ids, found.e_id, found.weights
        return list(zip(*(column.tolist() for column in columns), strict=True))

    batch = graph.sample(ids, [-1], features="x", edge_features="tag", edge_ids=True, fill=-1)
    nodes = list(zip(batch.n_id.tolist(), batch.features["x"].tolist(), strict=True))
    tags = sorted(zip(batch.e_id.tolist(), batch.edge_features["tag"].tolist(), strict=True))
    info = graph.info()
    tagged = info["edge_types"]["node:to:node"]["features"]["tag"]["count"]
    return nodes, lists("in"), lists("out"), tags, (info["nodes"], info["edges"], tagged)


def random_write(seed, number, space):
    """Write `number` of a run, as (method, arguments, keywords). The first two fix the schema."""
    rng = np.random.default_rng([seed, number])
    count = int(rng.integers(1, 200))
    src, dst = ([IDS[space][int(300 * u**3)] for u in rng.random(count)] for _ in range(2))
    kinds = ["add_edges", "set_features", "add_nodes", "remove_edges", "remove_nodes", "clear"]
    kind = kinds[number] if number < 2 else rng.choice(kinds, p=[0.4, 0.15, 0.1, 0.2, 0.12, 0.03])
    values = rng.integers(100, size=count).tolist()
    if kind == "add_edges":
        weight = rng.integers(5, size=count).tolist() if number > 5 and count % 2 else None
        time = rng.integers(20, size=count).tolist()
        return kind, (src, dst), {"weight": weight, "time": time, "features": {"tag": values}}
    arguments = {
        "set_features": (src, {"x": values}),
        "add_nodes": (src,),
        "remove_edges": (src, dst),
        "remove_nodes": (src[:8],),
        "clear": ("node" if count % 2 else "node:to:node",),
    }
    return str(kind), arguments[kind], {}


def apply(target, write):
    method, arguments, keywords = write
    return getattr(target, method)(*arguments, **keywords)

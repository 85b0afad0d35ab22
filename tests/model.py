"""A plain in-memory graph that the engine must agree with, and random writes for both."""

import numpy as np

IDS = {
    "dense": list(range(300)),
    "scattered": [127 * (i * 0x9E3779B97F4A7C15 % 2**50) + i % 3 for i in range(300)],
    "strings": [f"node {i}" for i in range(300)],
}


FEATURES = ("a", "x", "time")  # Of nodes. "a" comes and goes, which renumbers the others.


class Model:
    def __init__(self):
        self.nodes = {}  # By id: its values by feature.
        self.edges = []  # Of (id, source, destination, weight, time, tag).
        self.next_edge = 0

    def add_nodes(self, ids):
        for id in ids:
            self.nodes.setdefault(id, {})

    def set_features(self, ids, features):
        self.add_nodes(ids)
        for name, values in features.items():
            for id, value in zip(ids, values, strict=True):
                self.nodes[id][name] = value

    def load_nodes(self, columns):
        self.set_features(columns["id"], {"x": columns["x"]})

    def unset_features(self, ids, name):
        for id in ids:
            self.nodes.get(id, {}).pop(name, None)

    def drop_feature(self, name):
        self.unset_features(self.nodes, name)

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

    def expire(self, before):
        self.edges = [edge for edge in self.edges if edge[4] >= before]
        self.remove_nodes([id for id, x in self.nodes.items() if x.get("time", before) < before])

    def clear(self, type):
        self.edges = []
        self.nodes = {} if type == "node" else self.nodes

    def contents(self):
        def lists(near, far):
            ordered = sorted(self.edges, key=lambda e: (e[near], e[4], e[0]))
            return [(e[near], e[far], e[0], e[3]) for e in ordered]

        nodes = [
            (id, *(values.get(name, -1) for name in FEATURES))
            for id, values in sorted(self.nodes.items())
        ]
        tags = sorted((edge[0], edge[5], edge[4]) for edge in self.edges)
        sources = sorted({edge[1] for edge in self.edges})
        with_x = sum("x" in values for values in self.nodes.values())
        counts = len(nodes), with_x, len(tags), len(tags), sum(edge[3] for edge in self.edges)
        return nodes, lists(2, 1), lists(1, 2), tags, sources, counts


def contents(graph):
    """What `Model.contents` gives, read from the engine."""
    ids, info = graph.nodes(), graph.info()
    features = info["node_types"]["node"]["features"]

    def lists(direction):
        found = graph.sample_neighbors(ids, direction=direction)
        columns = np.repeat(ids, np.diff(found.offsets)), found.ids, found.e_id, found.weights
        return list(zip(*(column.tolist() for column in columns), strict=True))

    options = {"edge_features": "tag", "edge_ids": True, "edge_times": True, "fill": -1}
    batch = graph.sample(ids, [-1], features=list(features), **options)
    values = (batch.features.get(name, np.full(len(ids), -1)).tolist() for name in FEATURES)
    nodes = list(zip(batch.n_id.tolist(), *values, strict=True))
    of_edges = batch.e_id, batch.edge_features["tag"], batch.edge_time
    tags = sorted(zip(*(column.tolist() for column in of_edges), strict=True))
    tagged = info["edge_types"]["node:to:node"]["features"]["tag"]["count"]
    counts = info["nodes"], features["x"]["count"], info["edges"], tagged, info["weight_sum"]
    sources = graph.nodes(type="node:to:node").tolist()
    return nodes, lists("in"), lists("out"), tags, sources, counts


KINDS = {
    "add_edges": 36,
    "set_features": 10,
    "set_times": 4,
    "unset_features": 5,
    "add_nodes": 5,
    "load_nodes": 3,
    "remove_edges": 16,
    "remove_nodes": 10,
    "expire": 9,
    "clear": 2,
}


def random_write(seed, number, space):
    """Write `number` of a run, as (method, arguments, keywords). The first two fix the schema."""
    rng = np.random.default_rng([seed, number])
    count = int(rng.integers(1, 200))
    src, dst = ([IDS[space][int(300 * u**3)] for u in rng.random(count)] for _ in range(2))
    values = rng.integers(100, size=count).tolist()
    times = (number + rng.integers(20, size=count)).tolist()  # Many edges are late.
    if number % 30 == 1:
        return "set_features", (src, {"a": values[::-1], "x": values, "time": times}), {}
    if number % 30 == 20:
        return "drop_feature", ("a",), {}
    kind = rng.choice(list(KINDS), p=np.array(list(KINDS.values())) / 100)
    if number == 0 or kind == "add_edges":
        weight = (rng.integers(9, size=count) ** 2).tolist() if number > 5 and count % 2 else None
        options = {"weight": weight, "time": times, "features": {"tag": values}}
        return "add_edges", (src, dst), options
    if kind == "set_times":
        return "set_features", (src[:9], {"time": times[:9]}), {}
    distinct = list(dict.fromkeys(src))
    arguments = {
        "set_features": (src, {"x": values}),
        "unset_features": (src, "x"),
        "add_nodes": (src,),
        "load_nodes": ({"id": distinct, "x": values[: len(distinct)]},),
        "remove_edges": (src, dst),
        "remove_nodes": ([IDS[space][i] for i in rng.integers(300, size=8)],),
        "expire": (number - int(rng.integers(25)),),
        "clear": ("node" if count % 2 else "node:to:node",),
    }
    return str(kind), arguments[kind], {}


def history(seed, space, writes):
    """The model's contents at each version. The first two have no whole schema."""
    model, versions = Model(), [None]
    for number in range(writes):
        apply(model, random_write(seed, number, space))
        versions.append(model.contents())
    return versions


def apply(target, write):
    method, arguments, keywords = write
    return getattr(target, method)(*arguments, **keywords)

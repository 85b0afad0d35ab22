"""The public graphs as PyG holds them, and ways to sample them in which nothing is random.

As a script, in an environment with pyg-lib, it prints what PyG's own loaders give for each way.
"""

import json
import sys
import warnings
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, HeteroData

RATES, RATED_BY = ("user", "rates", "movie"), ("movie", "rev_rates", "user")


def column(values):
    return torch.tensor(np.ascontiguousarray(values))


def cora(folder):
    edges = column(pd.read_csv(folder / "cora/edges.csv").to_numpy().T)
    labels = column(pd.read_csv(folder / "cora/nodes.csv").sort_values("id")["label"])
    years = torch.arange(len(labels)) * 7919 % 50  # Cora has no times of its own.
    return Data(edge_index=edges, y=labels, year=years, num_nodes=len(labels))


def movielens(folder):
    ratings = pd.read_csv(folder / "movielens-small/ratings.csv.gz")
    data, ends = HeteroData(), []
    for name in ("user", "movie"):
        places, ids = pd.factorize(ratings[f"{name}Id"])
        data[name].update({"raw_id": column(ids), "num_nodes": len(ids)})
        ends.append(column(places))
    # Without ties, so that the latest edges are the same for everyone.
    times = column(ratings["timestamp"] * len(ratings) + np.arange(len(ratings)))
    for name, index in ((RATES, ends), (RATED_BY, ends[::-1])):
        data[name].edge_index = torch.stack(index)
        data[name].update({"time": times, "rating": column(ratings["rating"])})
    return data


def wn18rr(folder):
    triples = pd.read_csv(folder / "wn18rr/train.txt.gz", sep="\t", header=None)
    places, ids = pd.factorize(pd.concat([triples[0], triples[2]]))
    data = HeteroData()
    data["word"].num_nodes = len(ids)
    for relation, rows in triples.groupby(1).indices.items():
        data["word", relation[1:], "word"].edge_index = column(places.reshape(2, -1)[:, rows])
    return data


def air_routes(folder):
    nodes = pd.read_csv(folder / "air-routes/air-routes-latest-nodes.csv", index_col="~id")
    edges = pd.read_csv(folder / "air-routes/air-routes-latest-edges.csv")
    kind, place = nodes["~label"], nodes.groupby("~label").cumcount()
    data = HeteroData()
    for name in ("airport", "country", "continent"):
        data[name].num_nodes = int((kind == name).sum())
    data["airport"].runways = column(nodes["runways:int"][kind == "airport"])
    for (source, label), rows in edges.groupby([edges["~from"].map(kind), "~label"]):
        store = data[source, label, "airport"]
        store.edge_index = column([place[rows["~from"]], place[rows["~to"]]])
        if label == "route":
            store.dist = column(rows["dist:int"])
    return data


def ways_on_cora(data):
    nodes = {"num_neighbors": [-1, -1], "input_nodes": torch.arange(3, 2708, 41)}
    links = {"num_neighbors": [-1, -1], "edge_label_index": data.edge_index[:, ::170]}
    years = torch.arange(links["edge_label_index"].shape[1]) % 50
    return {
        "plain": nodes,
        "disjoint": nodes | {"disjoint": True},
        "bidirectional": nodes | {"subgraph_type": "bidirectional"},
        "induced": nodes | {"subgraph_type": "induced"},
        "node times": nodes | {"time_attr": "year"},
        "seed times": nodes | {"time_attr": "year", "input_time": nodes["input_nodes"] % 50},
        "links": links | {"edge_label": years.float()},
        "disjoint links": links | {"disjoint": True},
        "induced links": links | {"subgraph_type": "induced"},
        "timed links": links | {"time_attr": "year", "edge_label_time": years},
    }


def ways_on_movielens(data):
    index, times = data[RATES].edge_index[:, ::2600], data[RATES].time[::2600] - 1
    nodes = {"num_neighbors": [-1, -1], "input_nodes": ("movie", index[1].unique())}
    timed = {"input_nodes": ("movie", index[1]), "input_time": times, "time_attr": "time"}
    links = {"num_neighbors": [-1], "edge_label_index": (RATES, index)}
    timed_links = links | {"edge_label_time": times, "time_attr": "time"}
    return {
        "plain": nodes,
        "by type": nodes | {"num_neighbors": {RATES: [-1, -1], RATED_BY: [-1, 0]}},
        "bidirectional": nodes | {"num_neighbors": [-1], "subgraph_type": "bidirectional"},
        "edge times": nodes | timed,
        "latest": timed | {"num_neighbors": [5, 3, 2], "temporal_strategy": "last"},
        "links": links | {"edge_label": data[RATES].rating[::2600]},
        "timed links": timed_links,
        "latest links": timed_links | {"num_neighbors": [4, 4], "temporal_strategy": "last"},
    }


def typed_ways(data, link_type, step):
    index = data[link_type].edge_index[:, ::step]
    nodes = {"num_neighbors": [-1, -1], "input_nodes": (link_type[2], index[1].unique())}
    links = {"num_neighbors": [-1], "edge_label_index": (link_type, index)}
    return {
        "plain": nodes,
        "disjoint": nodes | {"disjoint": True},
        "induced": nodes | {"num_neighbors": [-1], "subgraph_type": "induced"},
        "links": links,
        "disjoint links": links | {"disjoint": True},
    }


GRAPHS = {
    "cora": (cora, ways_on_cora),
    "movielens": (movielens, ways_on_movielens),
    "wn18rr": (wn18rr, lambda data: typed_ways(data, ("word", "hypernym", "word"), 700)),
    "air-routes": (air_routes, lambda d: typed_ways(d, ("country", "contains", "airport"), 130)),
}


@cache
def load(name, folder):
    read, ways_on = GRAPHS[name]
    data = read(folder)
    return data, {way: arguments | {"batch_size": 24} for way, arguments in ways_on(data).items()}


def hashed(columns, ordered=False):
    table = np.stack([np.asarray(values, np.float64) for values in columns])
    table = table if ordered else table[:, np.lexsort(table)]
    return f"{table.shape[1]}:{sha256(np.ascontiguousarray(table)).hexdigest()[:12]}"


def essence(batch, arguments):
    """All that a batch says, apart from the order of the nodes and edges within a hop."""
    subgraph, found = arguments.get("subgraph_type", "directional"), {}
    typed = isinstance(batch, HeteroData)

    def names(store):
        return [store.n_id, *([store.batch] if "batch" in store else [])]

    def rows(store, attributes):
        return [store[name] for name in attributes if name in store]

    def hops(counts):
        return [np.repeat(np.arange(len(counts)), counts)] if subgraph == "directional" else []

    for store in batch.node_stores:
        own = rows(store, ["y", "year", "raw_id", "runways"])
        found[f"{store._key}"] = hashed(names(store) + hops(store.get("num_sampled_nodes")) + own)
        if "batch_size" in store:
            seeds = [store.n_id[: store.batch_size], *rows(store, ["input_id", "seed_time"])]
            found["seeds"] = hashed(seeds, ordered=True)
    for store in batch.edge_stores:
        stores = [batch[store._key[end]] if typed else store for end in (0, 2)]

        def ends(index, stores=stores):
            return [name[at] for end, at in zip(stores, index, strict=True) for name in names(end)]

        # Where an edge and its reverse were both sampled, PyG keeps either's values.
        own = rows(store, [] if subgraph == "bidirectional" else ["e_id", "time", "rating", "dist"])
        own += hops(store.get("num_sampled_edges"))
        found[f"edges {store._key}"] = hashed(ends(store.edge_index) + own)
        if "edge_label_index" in store:
            own = rows(store, ["input_id", "edge_label", "edge_label_time"])
            found["links"] = hashed(ends(store.edge_label_index) + own, ordered=True)
    return found


def epoch_of(library, data, arguments):
    is_around_links = "edge_label_index" in arguments
    loader = library.LinkNeighborLoader if is_around_links else library.NeighborLoader
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyG's, about pyg-lib.
        return [essence(batch, arguments) for batch in loader(data, **arguments)]


if __name__ == "__main__":
    import torch_geometric.loader

    assert torch_geometric.typing.WITH_PYG_LIB
    whole, ways = load(sys.argv[1], Path(sys.argv[2]))
    print(json.dumps({way: epoch_of(torch_geometric.loader, whole, ways[way]) for way in ways}))

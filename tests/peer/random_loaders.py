"""Random data for PyG, and random arguments for its loaders that leave nothing to chance."""

import random

import numpy as np
import torch
from torch.utils.data import BatchSampler, DistributedSampler, SubsetRandomSampler
from torch_geometric.data import Data, HeteroData
from torch_geometric.sampler import NegativeSampling, NumNeighbors
from torch_geometric.testing import MyFeatureStore, MyGraphStore
from torch_sparse import SparseTensor

NODE_NAMES = ["user", "item", "a:b", "né 1", "%3A", "tab\t", "n" * 300]
RELATIONS = ["to", "rates", "rev_rates", "rev_to", "is:a", ""]


class Pairs(Data):
    def __cat_dim__(self, key, value, *args, **kwargs):
        return 1 if key == "by_column" else super().__cat_dim__(key, value, *args, **kwargs)


class Typed(HeteroData):
    pass


def attributes(count):
    return {
        "plain": torch.randn(count, 3),
        "label": torch.randint(5, (count,)),
        "flag": torch.rand(count) < 0.5,
        "narrow": torch.randn(count, 4).bfloat16(),
        "cube": torch.randn(count, 2, 3).half(),
        "wave": torch.randn(count, dtype=torch.complex64),
        "strided": torch.randn(3, count).t(),
        "hollow": torch.empty(count, 0),
        "learnt": torch.nn.Parameter(torch.randn(count, 2)),
        "sparse": torch.randn(count, 5).relu().to_sparse(),
        "array": np.random.rand(count, 2),
        "pair_index": torch.randint(9, (2, count)),
        "batch": torch.randint(3, (count,)),
    }


class Case:
    def __init__(self, seed):
        self.random = random.Random(seed)
        torch.manual_seed(seed)
        np.random.seed(seed)
        self.typed, self.links, self.in_stores = self.odds(0.6), self.odds(0.5), self.odds(0.15)
        self.subgraph = self.pick("directional", "directional", "bidirectional", "induced")
        induced = self.subgraph == "induced"  # Only torch-sparse does that, and it does no more.
        self.times = None if induced or self.in_stores else self.pick(None, None, "node", "edge")
        self.weighted = not (induced or self.in_stores or self.times) and self.odds(0.2)
        self.disjoint = not induced and self.odds(0.25)
        self.dtype = torch.int32 if not (induced or self.times) and self.odds(0.15) else torch.int64
        self.as_adjacency = self.dtype == torch.int64 and not self.times and self.odds(0.15)
        self.make_data()

    def odds(self, chance):
        return self.random.random() < chance

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, values):
        return {name: value for name, value in values.items() if self.odds(0.3)}

    def make_data(self):
        names = self.random.sample(NODE_NAMES, self.random.randint(1, 3)) if self.typed else [None]
        self.counts = {name: self.random.randint(2, 25) for name in names}
        drawn = [(self.pick(*names), self.pick(*RELATIONS), self.pick(*names)) for _ in range(5)]
        self.edge_types = list(dict.fromkeys(drawn[: self.random.randint(1, 5)]))
        if self.links:  # pyg-lib loses neighbours of a type that has seeds but no incoming edges.
            reached = {name[2] for name in self.edge_types}
            self.edge_types += [(names[0], "feeds", name) for name in names if name not in reached]
        if self.subgraph == "induced":  # The order in which torch-sparse follows them.
            self.edge_types.sort(key=lambda name: "__".join(map(str, name)))
        self.edge_types = self.edge_types if self.typed else [None]
        data = self.pick(HeteroData, Typed)() if self.typed else self.pick(Data, Pairs)()
        data.stores[0].update(
            self.some({"title": "text", "classes": 7, "scale": torch.tensor(2.0)})
        )
        self.data = data
        for name, count in self.counts.items():
            store = data.get_node_store(name) if self.typed else data.stores[0]
            store.update(self.pick({"num_nodes": count}, {"x": torch.randn(count, 2)}))
            store.update(self.some(attributes(count) | {"n_id": torch.arange(count) + 100}))
            if isinstance(data, Pairs):
                store.by_column = torch.randn(3, count)
            if self.times == "node":
                store.time = torch.randint(10, (count,))
                store.time[0] = 0
        for name in self.edge_types:
            self.add_edges(data[name] if self.typed else data.stores[0], name)

    def add_edges(self, store, name):
        sizes = [self.counts[end] for end in (name[::2] if name else (None, None))]
        count = self.random.randint(26, 70) if self.odds(0.9) or self.in_stores else 0
        index = torch.stack([torch.randint(size, (count,)) for size in sizes])
        if self.as_adjacency and not self.in_stores:
            value = self.pick(None, torch.randn(count))
            store.adj_t = SparseTensor(
                row=index[1], col=index[0], value=value, sparse_sizes=sizes[::-1]
            )
        else:
            store.edge_index = index.to(self.dtype)
        of_edges = attributes(count) | {"weight": torch.rand(count, 2)}
        store.update({f"edge_{key}": value for key, value in self.some(of_edges).items()})
        store.update(self.some({"e_id": torch.arange(count) + 100}))
        if self.times == "edge":
            store.time = torch.randint(10, (count,))
        if self.weighted:
            store.strength = torch.rand(count) + 0.1

    def stores(self):
        features, graph = MyFeatureStore(), MyGraphStore()
        for name, count in self.counts.items():
            features.put_tensor(torch.randn(count, 2), group_name=name, attr_name="x", index=None)
        for name in self.edge_types:
            row, col = (self.data[name] if self.typed else self.data).edge_index
            size = tuple(self.counts[end] for end in (name[::2] if name else (None, None)))
            layout = self.pick("coo", "csr", "csc") if self.dtype == torch.int64 else "coo"
            if layout != "coo":
                adjacency = SparseTensor(row=row, col=col, sparse_sizes=size)
                row, col = adjacency.csr()[:2] if layout == "csr" else adjacency.csc()[1::-1]
            graph.put_edge_index((row, col), edge_type=name, layout=layout, size=size)
        return features, graph

    def arguments(self):
        """Those of the loader, and a function for the ones that a pass uses up."""
        hops = self.random.randint(0, 3)
        latest = bool(self.times) and self.odds(0.4)
        counts = (1, 2, -1) if latest else (-1, -1, -1, 0, 1000)

        def fanout():
            return [self.pick(*counts) for _ in range(hops)]

        # From stores, PyG takes the types in the order of a set, which changes between runs.
        if self.in_stores and len(self.edge_types) > 1:
            only = self.pick(*self.edge_types)
            by_type = {name: fanout() if name == only else [0] * hops for name in self.edge_types}
            choices = [by_type]
        elif self.typed:
            by_type = {name: fanout() for name in self.edge_types}
            choices = [fanout(), by_type, NumNeighbors(self.some(by_type), default=fanout())]
        else:
            choices = [fanout(), NumNeighbors(fanout())]
        arguments = {
            "data": self.stores() if self.in_stores else self.data,
            "num_neighbors": self.pick(*choices),
            "subgraph_type": self.subgraph,
            "disjoint": self.disjoint,
            "temporal_strategy": "last" if latest else "uniform",
            "time_attr": "time" if self.times else None,
            "weight_attr": "strength" if self.weighted else None,
            "filter_per_worker": self.pick(None, True, False),
        }
        inputs, count = self.link_inputs() if self.links else self.node_inputs()
        inputs |= self.some({"input_id": torch.arange(count) * 3, "transform": marked})
        return arguments | inputs, self.batching(count)

    def node_inputs(self):
        name = self.pick(*self.counts)
        count = self.counts[name]
        chosen = torch.randperm(count)[: self.random.randint(1, count)]
        mask = torch.zeros(count, dtype=torch.bool).index_fill(0, chosen, True)
        # pyg-lib numbers the nodes wrongly if a seed is repeated, unless each has its own tree.
        if self.disjoint or self.times:
            chosen = chosen[torch.randint(len(chosen), chosen.shape)]
        forms = [chosen, mask] if self.in_stores else [chosen, mask, chosen.tolist()]
        nodes = self.pick(*forms)
        inputs, count = {"input_nodes": (name, nodes) if self.typed else nodes}, len(chosen)
        if (self.typed or not self.in_stores) and self.odds(0.2):
            inputs, count = {"input_nodes": name}, self.counts[name]
        if self.times == "edge" or (self.times and self.odds(0.5)):
            inputs["input_time"] = torch.randint(10, (count,))
        return inputs, count

    def link_inputs(self):
        name = self.pick(*self.edge_types)
        if self.typed and not self.in_stores and self.odds(0.2):
            name = (self.pick(*self.counts), "unseen", self.pick(*self.counts))
        sizes = [self.counts[end] for end in (name[::2] if name else (None, None))]
        count = self.random.randint(1, 20)
        index = torch.stack([torch.randint(size, (count,)) for size in sizes])
        inputs = {"edge_label_index": (name, index) if self.typed or self.in_stores else index}
        mode = self.pick(None, "binary", "triplet")
        if mode:  # Every negative is node 0.
            weights = [torch.eye(size)[0] for size in sizes]
            # With a fraction, PyG's `batch` gives a link's two ends different numbers.
            is_whole = mode == "triplet" or self.disjoint or self.times
            amount = self.pick(1, 3) if is_whole else self.pick(1, 2, 0.5, 1.5)
            inputs["neg_sampling"] = NegativeSampling(mode, amount, *weights)
        if mode != "triplet" and self.odds(0.6):
            inputs["edge_label"] = self.pick(torch.randint(3, (count,)), torch.rand(count, 2))
        if self.times:
            inputs["edge_label_time"] = torch.randint(10, (count,))
        return inputs, count

    def batching(self, count):
        size = self.random.randint(1, 9)
        plain = {"batch_size": size, "drop_last": self.odds(0.2)}
        subset = torch.randperm(count)[: count // 2 + 1].tolist()
        return self.pick(
            lambda: plain,
            lambda: plain | {"shuffle": True},
            lambda: plain | {"shuffle": True, "generator": torch.Generator().manual_seed(1)},
            lambda: plain | {"sampler": SubsetRandomSampler(subset)},
            lambda: plain | {"sampler": DistributedSampler(range(count), 2, 1)},
            lambda: {"batch_sampler": BatchSampler(subset, size, False)},
        )


def marked(batch):
    batch.mark = len(batch.stores)
    return batch

"""Inference on typed graphs, and how a forward gets its inputs. The oracle is PyG's forward."""

import gzip
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.nn as gnn
from torch.nn import Embedding, Linear
from torch_geometric.data import Data, HeteroData

import shoal
from public_graphs import RATED_BY, RATES, cora, movielens
from shoal.pyg import NeighborLoader, from_data, infer
from support import refused

FOLLOWS, TAGS = ("user", "follows", "user"), ("tag", "tags", "movie")
COUNTS, WIDTHS = {"user": 70, "movie": 50, "tag": 9}, {"user": 4, "movie": 5, "tag": 3}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def shop(edge_types=(RATES, FOLLOWS, RATED_BY, TAGS)):
    """Nothing leads to a tag, and the last node of each type has no edges."""
    data = HeteroData()
    for type in dict.fromkeys(end for name in edge_types for end in name[::2]):
        data[type].x = torch.randn(COUNTS[type], WIDTHS[type])
    for name in edge_types:
        data[name].edge_index = torch.stack(
            [torch.randint(COUNTS[e] - 1, (250,)) for e in name[::2]]
        )
        data[name].update({"edge_weight": torch.rand(250), "edge_attr": torch.randn(250, 2)})
    return data


class Wired(torch.nn.Module):
    """Takes its forward as a function of itself and the inputs."""

    def __new__(cls, forward=None, **parts):
        return super().__new__(type("Model", (cls,), {"forward": forward}) if forward else cls)

    def __init__(self, forward, **parts):
        super().__init__()
        for name, part in parts.items():
            setattr(self, name, part)


def whole(model, *inputs):
    with torch.no_grad():
        return model.eval()(*inputs)


def assert_matches(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for type, rows in expected.items():
            assert_matches(found[type], rows)
    else:
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * float(expected.abs().max()))


def assert_exact(data, model, inputs, *arguments, **options):
    expected = whole(model, *inputs)
    with from_data(data) as graph:
        assert_matches(infer(graph, model, *arguments, batch_size=23, **options), expected)


@pytest.mark.parametrize("aggr", ["sum", "mean", "max"])
def test_to_hetero(aggr):
    data = shop((RATES, FOLLOWS, RATED_BY))
    model = gnn.GraphSAGE(-1, 8, 3, 2, norm="batch_norm", jk="cat")
    model = gnn.to_hetero(model, data.metadata(), aggr)
    assert_exact(data, model, (data.x_dict, data.edge_index_dict))


def test_to_hetero_with_attention_over_edge_attributes():
    def forward(self, x, edge_index, edge_attr):
        edge_attr = self.edges(edge_attr).tanh()
        x = (self.first(x, edge_index, edge_attr) + self.skip(x)).relu()
        return x + self.second(x, edge_index, edge_attr)

    data = shop((RATES, FOLLOWS, RATED_BY))
    first, second = (gnn.GATConv((-1, -1), 6, edge_dim=3, add_self_loops=False) for _ in "ab")
    model = Wired(forward, edges=Linear(2, 3), first=first, second=second, skip=gnn.Linear(-1, 6))
    model = gnn.to_hetero(model, data.metadata())
    assert_exact(data, model, (data.x_dict, data.edge_index_dict, data.edge_attr_dict))


def mixed(aggr="sum", follows=gnn.GCNConv):
    convs = {name: gnn.GraphConv((-1, -1), 6) for name in (RATES, RATED_BY, TAGS)}
    with warnings.catch_warnings(action="ignore"):  # That nothing leads to a tag.
        return gnn.HeteroConv(convs | {FOLLOWS: follows(-1, 6)}, aggr)


@pytest.mark.parametrize(("aggr", "follows"), [("cat", gnn.GCNConv), ("max", gnn.GATConv)])
def test_hetero_conv_with_weights(aggr, follows):
    def forward(self, x_dict, edge_index_dict, edge_weight_dict):
        for conv in self.convs:
            x_dict |= conv(x_dict, edge_index_dict, edge_weight_dict)
            x_dict = {type: x.tanh() for type, x in x_dict.items()}
        return x_dict

    data = shop()
    model = Wired(forward, convs=torch.nn.ModuleList(mixed(aggr, follows) for _ in range(3)))
    assert_exact(data, model, (data.x_dict, data.edge_index_dict, data.edge_weight_dict))


def test_a_hetero_conv_alone():
    data, model = shop(), mixed()
    inputs = data.x_dict, data.edge_index_dict
    assert_exact(data, model, inputs)
    assert_exact(data, model, (*inputs, data.edge_weight_dict), edge_weight=True)


def test_a_model_that_returns_one_type_gives_an_array():
    def forward(self, x_dict, edge_index_dict):
        x_dict = self.second(self.first(x_dict, edge_index_dict), edge_index_dict)
        return self.head(x_dict["movie"])

    data = shop((RATES, FOLLOWS, RATED_BY))
    first, second = (gnn.HGTConv(-1, 8, data.metadata(), heads=2) for _ in "ab")
    model = Wired(forward, first=first, second=second, head=Linear(8, 2))
    assert_exact(data, model, (data.x_dict, data.edge_index_dict))


def test_attention_over_all_nodes_is_refused():
    data = shop()
    with from_data(data) as graph, refused("unsupported", "Layer 1", "HANConv"):
        infer(graph, gnn.HANConv(WIDTHS, 8, data.metadata()))


def test_each_type_has_its_own_feature():
    def forward(self, x_dict, edge_index_dict):
        x = {"user": self.users(x_dict["user"]), "movie": self.genres(x_dict["movie"])}
        return self.conv(x | {"tag": self.tags.weight}, edge_index_dict)

    data = shop()
    data["movie"].genres = torch.randint(2, (50, 7), dtype=torch.uint8)
    parts = {"users": Embedding(70, 4), "genres": Linear(7, 4), "tags": Embedding(9, 4)}
    x_dict = {"user": torch.arange(70), "movie": data["movie"].genres.float()}
    feature = {"user": "n_id", "movie": "genres"}
    model = Wired(forward, conv=mixed(), **parts)
    assert_exact(data, model, (x_dict, data.edge_index_dict), feature)


def test_a_forward_that_takes_a_data():
    def typed(self, data):
        x_dict = data.x_dict | {"user": self.users(data["user"].n_id)}
        return self.conv(x_dict, data.edge_index_dict)

    def plain(self, data):
        return self.conv(data.x, data.edge_index, data.edge_weight)

    data = shop()
    data["user"].n_id = torch.arange(70)
    assert_exact(data, Wired(typed, users=Embedding(70, 4), conv=mixed()), [data])
    data = Data(**shop([FOLLOWS])[FOLLOWS], x=torch.randn(70, 4))
    assert_exact(data, Wired(plain, conv=gnn.GCNConv(4, 3)), [data], edge_weight=True)


def rgcn(width, relations, kind=gnn.RGCNConv):
    layers = [kind(width, 6, relations), torch.nn.ReLU(), kind(6, 3, relations, num_bases=2)]
    layers[::2] = [(layer, "x, edge_index, edge_type -> x") for layer in layers[::2]]
    return gnn.Sequential("x, edge_index, edge_type", layers)


def by_type(rows, merged, data):
    return {type: rows[merged.node_type == number] for number, type in enumerate(data.node_types)}


@pytest.mark.parametrize("kind", [gnn.RGCNConv, gnn.RGATConv])
def test_types_are_merged_as_to_homogeneous_does(kind):
    data, model = shop(), rgcn(5, 4, kind)
    merged = data.to_homogeneous()
    with from_data(data) as graph:
        batch = next(iter(NeighborLoader(graph, [1], "movie")))
        assert batch.metadata() == data.metadata()
        for order, edge_type in (
            (None, merged.edge_type),
            (data.edge_types[::-1], 3 - merged.edge_type),
        ):
            expected = by_type(whole(model, merged.x, merged.edge_index, edge_type), merged, data)
            assert_matches(infer(graph, model, edge_types=order, batch_size=23), expected)


@pytest.mark.parametrize("kind", [gnn.RGCNConv, gnn.FastRGCNConv])
def test_an_rgcn_with_no_features(kind):
    def forward(self, edge_index, edge_type):
        return self.model(None, edge_index, edge_type)

    data, model = shop(), rgcn(129, 4, kind)
    merged = data.to_homogeneous()
    expected = by_type(whole(model, None, merged.edge_index, merged.edge_type), merged, data)
    with from_data(data) as graph:
        assert_matches(infer(graph, model, None, batch_size=23), expected)
        assert_matches(infer(graph, Wired(forward, model=model), workers=1), expected)
        graph.add_nodes([9], type="tag")
        with refused("unsupported", kind.__name__, "129 nodes", "130"):
            infer(graph, model, None)


def test_light_gcn():
    def forward(self, edge_index):
        return self.model.get_embedding(edge_index)

    data = Data(edge_index=shop([FOLLOWS])[FOLLOWS].edge_index, num_nodes=70)
    assert_exact(data, Wired(forward, model=gnn.LightGCN(70, 4, 3)), [data.edge_index])


def test_an_embedding_of_all_nodes():
    def forward(self, edge_index):
        return self.conv(self.nodes(torch.arange(70)) + self.offsets, edge_index)

    data = Data(edge_index=shop([FOLLOWS])[FOLLOWS].edge_index, num_nodes=70)
    parts = {"nodes": Embedding(70, 4), "offsets": torch.nn.Parameter(torch.randn(70, 4))}
    assert_exact(data, Wired(forward, conv=gnn.GATConv(4, 3), **parts), [data.edge_index])


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, h, adj, /, w: self.conv(h, adj, w),
        lambda self, edge_weights, x, edge_index, flag=0: self.conv(x, edge_index, edge_weights),
        lambda self, h, adj=None, *, edge_weight=None: self.conv(h, adj, edge_weight),
        lambda self, x, *rest, **named: self.conv(x, *rest, **named),
    ],
)
def test_signatures(forward):
    data, conv = Data(**shop([FOLLOWS])[FOLLOWS], x=torch.randn(70, 4)), gnn.GraphConv(4, 3)
    with from_data(data) as graph:
        found = infer(graph, Wired(forward, conv=conv), edge_weight=True)
    assert_matches(found, whole(conv, data.x, data.edge_index, data.edge_weight))


def test_the_caller_must_choose_where_an_optional_input_changes_the_result():
    data = Data(**shop([FOLLOWS])[FOLLOWS], x=torch.randn(70, 4), rating=torch.rand(250))
    model, inputs = gnn.GCN(4, 5, 2), (data.x, data.edge_index)
    with refused("ambiguous_input", "edge_weight=True", "edge_weight=False"):
        assert_exact(data, model, inputs)
    with refused("ambiguous_input", "edge_dim", "edge_attr=False"):
        assert_exact(data, gnn.GAT(4, 5, 2, edge_dim=17), inputs)
    with warnings.catch_warnings(action="error"):
        assert_exact(data, gnn.TransformerConv(4, 5), inputs)
        assert_exact(data, model, inputs, edge_weight=False)
        assert_exact(data, model, (*inputs, data.edge_weight), edge_weight=True)
        assert_exact(data, model, (*inputs, data.rating), edge_weight="rating")
        assert_exact(data, gnn.GAT(4, 5, 2), inputs)
        model = gnn.GAT(4, 5, 2, edge_dim=1)
        assert_exact(data, model, (*inputs, None, data.edge_weight), edge_attr="edge_weight")


def test_a_model_that_keeps_only_good_ratings():
    def forward(self, x, edge_index, edge_weight):
        return self.conv(x, edge_index[:, edge_weight >= 4])

    data = Data(**shop([FOLLOWS])[FOLLOWS], x=torch.randn(70, 4))
    data.edge_weight = torch.randint(1, 6, (250,)).float()
    inputs = data.x, data.edge_index, data.edge_weight
    assert_exact(data, Wired(forward, conv=gnn.SAGEConv(4, 3)), inputs)
    with refused("unsupported", "SGConv"):
        assert_exact(data, Wired(forward, conv=gnn.SGConv(4, 3, K=2)), inputs)


def test_the_last_self_loop_counts_among_timed_edges():
    edges, weights = torch.tensor([[0, 0, 1, 0], [0, 0, 0, 1]]), torch.tensor([1.0, 5, 2, 3])
    x, model = torch.randn(2, 3), gnn.GCNConv(3, 2)
    with shoal.open() as graph:
        graph.set_features([0, 1], {"x": x})
        graph.add_edges(*edges, weight=weights, time=[9, 3, 5, 1])
        graph.compact()
        assert_matches(infer(graph, model, edge_weight=True), whole(model, x, edges, weights))


def test_inputs_that_do_not_fit():
    def forward(self, x, edge_index, pos):
        return self.conv(x + pos, edge_index)

    with from_data(shop()) as graph:
        with refused("unknown_feature", "'z'", "feature="):
            infer(graph, mixed(), "z")
        with refused("unknown_feature", "'tag'", "'z'"):
            infer(graph, mixed(), {"user": "x", "tag": "z"})
        with refused("invalid_argument", "edge_weight=", "name"):
            infer(graph, mixed(), edge_weight=torch.ones(250))
        with refused("unknown_feature", "'pos'"):
            infer(graph, Wired(forward, conv=gnn.SAGEConv(5, 2)))
        with refused("invalid_argument", "edge_attr=", "no such parameter"):
            infer(graph, gnn.SAGEConv(5, 2), edge_attr=True)
        with refused("unknown_feature", "'movie'", "edge_types="):
            infer(graph, rgcn(4, 4), {"user": "x"})
        with refused("unsupported", "forward fails", "RuntimeError"):
            infer(graph, rgcn(7, 4))
        with refused("unsupported", "forward fails", "no x for these node types: movie, tag"):
            infer(graph, mixed(), {"user": "x"})


def sage_for(data):
    model = gnn.to_hetero(gnn.GraphSAGE(-1, 8, 2, 4), data.metadata())
    return model, whole(model, data.x_dict, data.edge_index_dict)


def test_results_of_several_types(tmp_path):
    data = shop((RATES, RATED_BY))
    model, expected = sage_for(data)
    ids = {"user": np.array([f"u{n}" for n in range(70)]), "movie": 10**9 * (25 - np.arange(50))}
    with shoal.open() as graph:
        for type in ids:
            graph.set_features(ids[type], {"x": data[type].x}, type=type)
        for name, (src, dst) in data.edge_index_dict.items():
            version = graph.add_edges(ids[name[0]][src], ids[name[2]][dst], type=name)
        with refused("invalid_argument", "{type}"):
            infer(graph, model, out=tmp_path / "h.npy")
        with refused("invalid_argument", "strings"):
            infer(graph, model)
        files = {"out": tmp_path / "{type}.npy", "row_ids": tmp_path / "{type}.txt"}
        assert infer(graph, model, **files) == version
        assert infer(graph, model, into="h", workers=2) == version + 1
        for type, own in ids.items():
            assert_matches(graph.get_features(own, "h", type=type)["h"], expected[type])
            listed = (tmp_path / f"{type}.txt").read_text().split()
            rows = np.load(tmp_path / f"{type}.npy")[[listed.index(str(id)) for id in own]]
            assert_matches(rows, expected[type])


def during_the_run(model, action):
    """Calls `action` once, in the model's second layer, on a batch too large for the probe."""
    pending = [action]

    def hook(module, inputs):
        x = inputs[0] if isinstance(inputs[0], tuple) else inputs[:1]
        if pending and max(map(len, x)) > 48:
            pending.pop()()

    layers = [each for each in model.modules() if isinstance(each, gnn.MessagePassing)]
    layers[len(layers) // 2].register_forward_pre_hook(hook)
    return pending


def test_nothing_is_stored_if_a_node_was_removed_meanwhile():
    data = shop((RATES, RATED_BY))
    model, _ = sage_for(data)
    with from_data(data) as graph:
        during_the_run(model, lambda: graph.remove_nodes([3], type="movie"))
        with refused("unknown_node", '"movie"', "Nothing was stored"):
            infer(graph, model, into="h")
        assert "h" not in graph.info()["node_types"]["user"]["features"]


def test_the_tables_of_a_database(data):
    with shoal.open() as graph:
        graph.load_tables(next((data / "chinook").glob("*.sqlite*")))
        tables, info = HeteroData(), graph.info()
        ids = {type: pd.Index(graph.nodes(type=type)) for type in info["node_types"]}
        for type, own in ids.items():
            tables[type].x = torch.randn(len(own), 3)
            graph.set_features(own, {"x": tables[type].x}, type=type)
        for name in (tuple(text.split(":")) for text in info["edge_types"]):
            edges = graph.edges(type=name)
            ends = ids[name[0]].get_indexer(edges.src), ids[name[2]].get_indexer(edges.dst)
            tables[name].edge_index = torch.tensor(np.stack(ends))
        model, expected = sage_for(tables)
        assert len(expected) == 11
        assert_stores(graph, model, {}, {type: (ids[type], expected[type]) for type in ids})


def test_a_type_with_no_nodes():
    data = shop((RATES, RATED_BY, TAGS, TAGS[::-1]))
    data["tag"].x = torch.empty(0, 3)
    for name in (TAGS, TAGS[::-1]):
        del data[name]
        data[name].edge_index = torch.empty(2, 0, dtype=torch.long)
    model, expected = sage_for(data)
    with from_data(data) as graph:
        found = infer(graph, model)
    assert found.pop("tag").shape == expected.pop("tag").shape
    assert_matches(found, expected)


# Each loads a public graph from its files, and gives a model, the options, and by node type the
# ids with PyG's result for them.


def on_cora(graph, folder):
    with gzip.open(folder / "cora/x.npy.gz") as file:
        x = torch.from_numpy(np.load(file))
    graph.load_edges(folder / "cora/edges.csv")
    graph.load_feature("x", folder / "cora/x.npy.gz")
    model = gnn.GCN(x.shape[1], 16, 2, 7)
    return model, {}, {None: (np.arange(len(x)), whole(model, x, cora(folder).edge_index))}


def on_movielens(graph, folder):
    def two_layers(self, x, edge_index, edge_weight):
        return self.second(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)

    def forward(self, x_dict, edge_index_dict, edge_weight_dict):
        x_dict = {type: self.ids(ids % 997) for type, ids in x_dict.items()}
        return self.convs(x_dict, edge_index_dict, edge_weight_dict)

    options = {"src": "userId", "dst": "movieId", "weight": "rating", "undirected": True}
    graph.load_edges(folder / "movielens-small/ratings.csv.gz", type=RATES, **options)
    data, first, second = movielens(folder), *(gnn.GraphConv(8, 8, "mean") for _ in "ab")
    convs = gnn.to_hetero(Wired(two_layers, first=first, second=second), data.metadata())
    model = Wired(forward, ids=Embedding(997, 8), convs=convs)
    ratings = {name: rows.float() for name, rows in data.rating_dict.items()}
    expected = whole(model, data.raw_id_dict, data.edge_index_dict, ratings)
    return model, {"feature": "n_id"}, {t: (data[t].raw_id, rows) for t, rows in expected.items()}


def on_wn18rr(graph, folder):
    graph.load_edges(folder / "wn18rr/train.txt.gz", src=1, relation=2, dst=3)
    triples = pd.read_csv(folder / "wn18rr/train.txt.gz", sep="\t", header=None)
    places, ids = pd.factorize(pd.concat([triples[0], triples[2]]))
    x, edge_type = torch.randn(len(ids), 8), torch.tensor(pd.factorize(triples[1])[0])
    graph.set_features(list(ids), {"x": x})
    model = rgcn(8, 11)
    expected = whole(model, x, torch.tensor(places.reshape(2, -1)), edge_type)
    return model, {}, {None: (list(ids), expected)}


def assert_stores(graph, model, options, expected):
    infer(graph, model, into="h", batch_size=1000, **options)
    for type, (ids, rows) in expected.items():
        assert_matches(graph.get_features(ids, "h", type=type)["h"], rows)


@pytest.mark.parametrize("load", [on_cora, on_movielens, on_wn18rr])
def test_a_public_graph(data, load):
    with shoal.open() as graph:
        assert_stores(graph, *load(graph, data))


@pytest.mark.parametrize("victim", [0, 2])
@pytest.mark.parametrize("load", [on_cora, on_movielens, on_wn18rr])
def test_a_public_graph_on_three_servers_of_which_one_is_killed(
    data, start, tmp_path, load, victim
):
    cluster = start(3, 2)
    with shoal.open(cluster.address, shared_memory=False) as graph:
        model, options, expected = load(graph, data)
        pending = during_the_run(model, lambda: cluster.kill(victim))
        if victim == 0:  # Without etcd, nothing can be stored while it is down.
            found = infer(graph, model, row_ids=tmp_path / "{type}", batch_size=1000, **options)
            for type, (ids, rows) in expected.items():
                places = pd.Index(graph.nodes(type=type)).get_indexer(np.asarray(ids))
                assert_matches((found[type] if isinstance(found, dict) else found)[places], rows)
        else:
            assert_stores(graph, model, options, expected)
    assert not pending

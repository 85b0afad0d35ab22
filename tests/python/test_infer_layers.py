"""Each of PyG's layers is exact, or is refused by name."""

import pytest
import torch
import torch_geometric.nn as gnn
from torch.nn import Linear
from torch_geometric.data import Data
from torch_geometric.utils import add_self_loops, degree, scatter, to_torch_csr_tensor

import shoal._worker
from shoal.pyg import from_data, infer
from support import refused

NODES, EDGES, W = 90, 400, 6


class Tutorial(gnn.MessagePassing):
    """A GCN that counts the degrees itself."""

    def forward(self, x, edge_index):
        edge_index, _ = add_self_loops(edge_index, num_nodes=len(x))
        scales = degree(edge_index[1], len(x)).pow(-0.5)
        return self.propagate(edge_index, x=x, norm=scales[edge_index].prod(0))

    def message(self, x_j, norm):
        return norm.view(-1, 1) * x_j


class Clamped(gnn.MessagePassing):
    """Its message is x_j for any x_j between 0 and 1."""

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_j):
        return x_j.clamp(-2, 2)


class OutDegree(gnn.MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x / (1 + degree(edge_index[0], len(x))[:, None]))


class Between(torch.nn.Module):
    """Two layers with a step before each, which may give the second other edges or weights."""

    def __init__(self, step, make=lambda: gnn.GraphConv(W, W)):
        super().__init__()
        self.step, self.first, self.second = step, make(), make()

    def forward(self, x, edge_index):
        return self.second(*self.step(self.first(*self.step(x, edge_index)), edge_index))


def relational(kind, **options):
    return lambda: kind(W, W, 3, **options), "x, edge_index, edge_type"


def plain(kind, *arguments, **options):
    return lambda: kind(*arguments, **options), "x, edge_index"


def weighted(kind, *arguments, **options):
    return lambda: kind(*arguments, **options), "x, edge_index, edge_weight"


def attributed(kind, *arguments, **options):
    return lambda: kind(*arguments, **options), "x, edge_index, edge_attr"


SUMMED = {
    "sage": plain(gnn.SAGEConv, W, W),
    "sage projected": plain(gnn.SAGEConv, W, W, project=True, normalize=True, aggr="sum"),
    "gcn": plain(gnn.GCNConv, W, W, improved=True),
    "gcn weighted": weighted(gnn.GCNConv, W, W, improved=True),
    "gcn without loops": weighted(gnn.GCNConv, W, W, add_self_loops=False),
    "gcn2": (lambda: gnn.GCN2Conv(W, 0.1, 0.5, 2), "x, x, edge_index, edge_weight"),
    "graph": weighted(gnn.GraphConv, W, W, aggr="mean"),
    "gin": (lambda: gnn.GINConv(Linear(W, W), eps=0.3), "x, edge_index"),
    "light": weighted(gnn.LGConv),
    "appnp of one hop": weighted(gnn.APPNP, 1, 0.2),
    "simple": weighted(gnn.SimpleConv, combine_root="self_loop"),
    "rgcn": relational(gnn.RGCNConv),
    "rgcn bases": relational(gnn.RGCNConv, num_bases=2, aggr="sum"),
    "rgcn blocks": relational(gnn.RGCNConv, num_blocks=2, root_weight=False),
    "fast rgcn": relational(gnn.FastRGCNConv, num_bases=2),
}
GATHERED = {
    "sage max": plain(gnn.SAGEConv, W, W, aggr="max"),
    "sage of many": plain(gnn.SAGEConv, W, W, aggr=["mean", "std", "median"]),
    "gat": attributed(gnn.GATConv, W, 3, heads=2, edge_dim=W, residual=True),
    "gatv2": attributed(gnn.GATv2Conv, W, W, heads=2, concat=False, edge_dim=W),
    "transformer": attributed(gnn.TransformerConv, W, W, edge_dim=W, beta=True),
    "gine": (lambda: gnn.GINEConv(Linear(W, W)), "x, edge_index, edge_attr"),
    "nn": (lambda: gnn.NNConv(W, W, Linear(W, W * W), "mean"), "x, edge_index, edge_attr"),
    "edge": (lambda: gnn.EdgeConv(Linear(2 * W, W)), "x, edge_index"),
    "gen": attributed(gnn.GENConv, W, W, msg_norm=True),
    "gmm": attributed(gnn.GMMConv, W, W, W, 2),
    "cg": attributed(gnn.CGConv, W, W, aggr="mean", batch_norm=True),
    "general": attributed(gnn.GeneralConv, W, W, W, attention=True),
    "pna": plain(gnn.PNAConv, W, W, ["mean", "max"], ["amplification"], torch.tensor([1, 4, 2])),
    "agnn": plain(gnn.AGNNConv),
    "res gated": plain(gnn.ResGatedGraphConv, W, W),
    "gated of one hop": weighted(gnn.GatedGraphConv, W, 1),
    "feast": plain(gnn.FeaStConv, W, W, 2),
    "mf": plain(gnn.MFConv, W, W),
    "le": weighted(gnn.LEConv, W, W),
    "wl": weighted(gnn.WLConvContinuous),
    "cluster": plain(gnn.ClusterGCNConv, W, W, 0.3),
    "super gat": plain(gnn.SuperGATConv, W, W),
    "film": (lambda: gnn.FiLMConv(W, W, 3), "x, edge_index, edge_type"),
    "rgat": relational(gnn.RGATConv),
    "rgat within": relational(gnn.RGATConv, attention_mechanism="within-relation"),
    "clamped": plain(Clamped),
    "antisymmetric": plain(gnn.AntiSymmetricConv, W, num_iters=2),
    # These count the edges into a node's neighbours.
    "tutorial": plain(Tutorial),
    "sg of one hop": weighted(gnn.SGConv, W, W),
    "tag of one hop": weighted(gnn.TAGConv, W, W, K=1),
    "arma of one hop": weighted(gnn.ARMAConv, W, W),
    "eg": plain(gnn.EGConv, W, W, num_heads=2),
    "fa": (lambda: gnn.FAConv(W), "x, x, edge_index"),
}
REFUSED = {
    "SGConv": plain(gnn.SGConv, W, W, K=2),
    "APPNP": plain(gnn.APPNP, 10, 0.1),
    "TAGConv": plain(gnn.TAGConv, W, W),
    "ChebConv": plain(gnn.ChebConv, W, W, 2),
    "SSGConv": plain(gnn.SSGConv, W, W, 0.1, K=2),
    "MixHopConv": plain(gnn.MixHopConv, W, W // 3),
    "GatedGraphConv": plain(gnn.GatedGraphConv, W, 2),
    "SAGEConv": plain(gnn.SAGEConv, W, W, flow="target_to_source"),
    "GraphConv": (lambda: gnn.DirGNNConv(gnn.GraphConv(W, W)), "x, edge_index"),
    "GPSConv": plain(gnn.GPSConv, W, None),
    "OutDegree": plain(OutDegree),
}


@pytest.fixture(scope="module")
def whole():
    """With a hub, parallel edges, repeated self-loops and isolated nodes."""
    torch.manual_seed(0)
    edges = (torch.rand(2, EDGES) ** torch.tensor([[1], [3]]) * (NODES - 5)).long()
    edges[:, :12] = torch.arange(12) % 8
    return Data(
        x=3 * torch.randn(NODES, W),
        edge_index=edges,
        edge_weight=torch.rand(EDGES) + 0.1,
        edge_attr=torch.rand(EDGES, W),
        edge_type=torch.randint(3, (EDGES,)),
    )


@pytest.fixture(scope="module")
def graph(whole):
    with from_data(whole) as graph:
        yield graph


def twice(make, arguments):
    torch.manual_seed(0)
    layers = [(make(), f"{arguments} -> x"), torch.nn.ELU(), (make(), f"{arguments} -> x")]
    return gnn.Sequential(", ".join(dict.fromkeys(arguments.split(", "))), layers)


def assert_exact(graph, model, *inputs):
    expected = model.eval()(*inputs).detach()
    found = torch.from_numpy(infer(graph, model, batch_size=32))
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-5 * expected.abs().max())


@pytest.mark.parametrize("name", SUMMED | GATHERED)
def test_an_exact_layer(graph, whole, name, monkeypatch):
    model, summed, sums = twice(*(SUMMED | GATHERED)[name]), [], shoal._worker.Worker._sums
    monkeypatch.setattr(shoal._worker.Worker, "_sums", lambda *a: summed.append(1) or sums(*a))
    assert_exact(graph, model, *(whole[name] for name in model.signature.param_dict))
    assert summed or name not in SUMMED


@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_layer(graph, name):
    with refused("unsupported", name, "cannot run layer by layer"):
        infer(graph, twice(*REFUSED[name]))


@pytest.mark.parametrize("norm", [gnn.GraphNorm, gnn.InstanceNorm, gnn.LayerNorm])
def test_a_norm_over_the_graph_is_refused(graph, norm):
    with refused("unsupported", "Layer 2", f"norms.0 ({norm.__name__})"):
        infer(graph, gnn.GraphSAGE(W, W, 3, norm=norm(W)))


STEPS = {
    "a ReLU, which leaves the probe's rows as they are": lambda x, e: (x.relu(), e),
    "a threshold that few values pass": lambda x, e: ((x > 7).float() + 1, e),
    "in place": lambda x, e: (x.mul_(0.5), e),
    "degrees": lambda x, e: (x * (degree(e[1], len(x)) > 30)[:, None] + x, e),
    "self-loops": lambda x, e: (x, add_self_loops(e, num_nodes=len(x))[0]),
    "no parallel edges": lambda x, e: (x, e.unique(dim=1)),
    "weights from both ends": lambda x, e: (x, e, torch.cosine_similarity(x[e[0]], x[e[1]])),
    "weights from degrees": lambda x, e: (x, *gnn.conv.gcn_conv.gcn_norm(e, None, len(x))),
    "a sparse matrix": lambda x, e: (x, to_torch_csr_tensor(e.flip(0), size=len(x))),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step_between_layers(graph, whole, name):
    assert_exact(graph, Between(STEPS[name]), whole.x.clone(), whole.edge_index)


def test_a_gcn_whose_weights_come_from_both_ends(graph, whole):
    def step(x, e):
        return x, e, torch.cosine_similarity(x[e[0]], x[e[1]]) + 1.5

    assert_exact(graph, Between(step, lambda: gnn.GCNConv(W, W)), whole.x, whole.edge_index)


@pytest.mark.parametrize(
    "step",
    [
        lambda x, e: (x - x.mean(0), e),
        lambda x, e: (x, e.flip(0)),
        lambda x, e: (scatter(x[e[0]], e[1], 0, len(x)), e),
        lambda x, e: (x * torch.arange(len(x))[:, None], e),
    ],
    ids=["a mean over nodes", "reversed edges", "a hop of its own", "positions"],
)
def test_a_step_that_looks_further_is_refused(graph, step):
    with refused("unsupported", "GraphConv"):
        infer(graph, Between(step))


def test_a_model_that_cannot_give_the_same_twice_is_refused(graph):
    with refused("unsupported", "random"):
        infer(graph, Between(lambda x, e: (torch.nn.functional.dropout(x), e)))
    with refused("invalid_argument", "lazy"):
        infer(graph, gnn.SAGEConv(-1, W))

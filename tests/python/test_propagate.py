from functools import partial

import numpy as np
import pytest
import torch
import torch_geometric.nn as gnn
from torch_geometric.nn.conv.gcn_conv import gcn_norm

import matrix_files as files
import shoal
from propagation import assert_close, by_scipy, fill, fill_weighted, normalised
from support import cli, refused

CLUSTER = (3, 2)


def test_matches_scipy(g):
    src, dst, x = fill(g)
    for norm in ("gcn", "mean", "sum"):
        for hops in (0, 1, 3):
            result = g.propagate("x", hops, norm=norm)
            assert result.dtype == np.float32
            assert_close(result, by_scipy(src, dst, x, hops, norm))
            np.testing.assert_array_equal(g.propagate("x", hops, norm=norm, memory="100Ki"), result)


def test_the_bytes_do_not_depend_on_the_servers(start):
    results = set()
    for target in (None, start(3).address, start(2, 2).address):
        with shoal.open(target) as g:
            fill(g, nodes=20_000, edges=100_000, width=64)
            results.add(g.propagate("x", 2).tobytes())
    assert len(results) == 1


def test_other_dtypes_and_shapes(g):
    src, dst, x = fill(g, width=12)
    columns = {"d": x.astype(float) * 1e200, "i": (x[:, 0] > 0).astype(np.int8),
               "h": x.astype(np.float16).reshape(-1, 3, 4)}  # fmt: skip
    g.set_features(range(len(x)), columns)
    for name, values in columns.items():
        g.propagate(name, 2, into=f"{name}2")
        result = g.get_features(range(len(x)), [f"{name}2"])[f"{name}2"]
        assert (result.shape, result.itemsize) == (values.shape, 8 if name == "d" else 4)
        expected = by_scipy(src, dst, values.reshape(len(x), -1), 2, "gcn")
        assert_close(result.reshape(len(x), -1), expected)


def test_into_is_one_write_and_a_snapshot_keeps_its_version(g):
    src, dst, x = fill(g)
    with g.snapshot() as before:
        version = g.info()["version"]
        assert g.propagate("x", into="x") == version + 1
        expected = by_scipy(src, dst, x, 1, "gcn")
        assert_close(g.get_features(range(len(x)), ["x"])["x"], expected)
        assert_close(before.propagate("x"), expected)
        with refused("read_only"):
            before.propagate("x", into="y")


def test_row_i_is_node_i_or_the_ids_are_listed(g, tmp_path):
    for name, ids in (("gaps", [1, 2, 5]), ("far", [7, 2**40, -3]), ("text", ["a", "b,c", "d"])):
        edges = (name, "to", name)
        g.set_features(ids, {"x": [1.0, 10.0, 100.0]}, type=name)
        g.add_edges(ids[:2], [ids[2]] * 2, type=edges)
        if name == "gaps":
            assert g.propagate("x", norm="sum", type=edges).ravel().tolist() == [0] * 5 + [11]
        else:
            with refused("invalid_argument", "--row-ids"):
                g.propagate("x", type=edges)
        rows = g.propagate("x", norm="sum", type=edges, row_ids=tmp_path / "ids")
        listed = [line.strip('"') for line in (tmp_path / "ids").read_text().splitlines()]
        assert dict(zip(listed, rows.ravel(), strict=True)) == dict(
            zip(map(str, ids), [0, 0, 11], strict=True)
        )
        g.propagate("x", norm="mean", type=edges, into="y")
        assert g.get_features(ids, ["y"], type=name)["y"].tolist() == [0, 0, 5.5]


@pytest.mark.parametrize("formula", ["=1+1", " =A1", "@SUM(1)", "-2+cmd|x!A0"])
def test_a_list_of_ids_that_a_spreadsheet_would_open_has_no_formula(tmp_path, formula):
    with shoal.open() as graph:
        graph.add_edges(["@ann"], ["-5"])
        graph.set_features(["@ann", "-5"], {"x": [1.0, 2.0]})
        graph.propagate("x", row_ids=tmp_path / "plain.csv")
        assert sorted((tmp_path / "plain.csv").read_text().split()) == ["-5", "@ann"]
        graph.set_features([formula], {"x": [3.0]})
        with refused("invalid_argument", "as a formula", ".txt"):
            graph.propagate("x", row_ids=tmp_path / "ids.CSV")
        graph.propagate("x", row_ids=tmp_path / "ids.txt")
    assert formula in (tmp_path / "ids.txt").read_text() and not (tmp_path / "ids.CSV").exists()


def test_between_two_node_types(g):
    g.set_features([0, 1], {"x": [2.0, 4.0]}, type="user")
    g.add_edges([0, 1, 1], [0, 0, 1], type=("user", "rates", "movie"))
    assert g.propagate("x", norm="mean").ravel().tolist() == [3, 4]
    with refused("invalid_argument", "two node types"):
        g.propagate("x")


def test_refusals_change_nothing(g, tmp_path):
    fill(g, nodes=50, edges=200)
    g.set_features([0], {"name": ["a"], "some": [1.0]})
    version = g.info()["version"]
    for code, mention, feature, arguments in [
        ("unknown_feature", "'x'".replace("'", '"'), "y", {}),
        ("type_mismatch", "only numbers", "name", {}),
        ("unset_feature", "some", "some", {"out": tmp_path / "out.npy"}),
        ("unset_feature", "some", "some", {"into": "z", "hops": 2}),
        ("type_mismatch", "name", "x", {"into": "name"}),
        ("invalid_argument", "gcn, mean, sum", "x", {"norm": "max"}),
        ("invalid_argument", ".npy", "x", {"out": tmp_path / "out.unknown"}),
        ("invalid_argument", "both", "x", {"out": tmp_path / "out.npy", "into": "z"}),
    ]:
        with refused(code, mention):
            g.propagate(feature, **arguments)
    assert g.info()["version"] == version and not list(tmp_path.iterdir())


def test_the_command_writes_every_format(tmp_path):
    with shoal.open(tmp_path / "g") as g:
        src, dst, x = fill(g, nodes=200, edges=900)
    expected = by_scipy(src, dst, x, 2, "gcn")
    command = "propagate", tmp_path / "g", "--feature", "x", "--hops", 2
    for name, format in (
        ("npy",) * 2,
        ("csv",) * 2,
        ("mtx", "mm"),
        ("ijv", "text"),
        ("bin", "binary"),
    ):
        assert "200 x 13" in cli(*command, "--out", tmp_path / f"x.{name}").stdout
        assert_close(files.read(tmp_path / f"x.{name}", format), expected)
    assert "as version 5" in cli(*command, "--into", "y").stdout
    assert cli(*command).returncode == 2


def test_every_width_and_narrow_type_sums_alike():
    with shoal.open() as g:
        src, dst, x = fill(g, nodes=300, edges=3000, width=330)
        for width in (1, 3, 4, 7, 8, 9, 52, 53, 100, 104, 105, 209, 330):
            for dtype, store in (
                ("float32", None),
                ("float64", None),
                ("float16", None),
                ("bfloat16", None),
                ("float32", "int8"),
                ("float16", "int8"),
            ):
                name = f"{dtype}-{store}-{width}"
                g.declare_feature(name, dtype, (width,), store=store)
                g.set_features(range(300), {name: x[:, :width]})
                stored = g.get_features(range(300), [name])[name].astype(float)
                result = g.propagate(name, 2)
                assert_close(result, by_scipy(src, dst, stored, 2, "gcn"))
                if width in (9, 105):  # One column at a time takes no vector instructions.
                    np.testing.assert_array_equal(g.propagate(name, 2, memory="3Ki"), result)


def test_weights_count_only_when_asked_for(g):
    src, dst, weights, x = fill_weighted(g)
    for norm in ("gcn", "mean", "sum"):
        assert_close(g.propagate("x", 2, norm=norm), by_scipy(src, dst, x, 2, norm))
        result = g.propagate("x", 3, norm=norm, weighted=True, restart=0.2)
        assert_close(result, by_scipy(src, dst, x, 3, norm, weights, 0.2))


@pytest.mark.parametrize("weighted", [False, True])
def test_matches_pygs_operators(g, weighted):
    src, dst, weights, x = fill_weighted(g)
    edges, values = torch.from_numpy(np.stack([src, dst])), torch.from_numpy(x)
    weights = torch.from_numpy(weights) if weighted else None

    def check(expected, feature="x", **options):
        assert_close(g.propagate(feature, weighted=weighted, **options), expected.numpy())

    check(gnn.APPNP(10, 0.1)(values, edges, weights), hops=10, restart=0.1, self_loops="remaining")
    check(gnn.LGConv()(values, edges, weights), self_loops="none")
    check(gnn.SimpleConv()(values, edges, weights), norm="sum")
    labels, known = torch.arange(len(x)) % 3, torch.arange(len(x)) < 150
    g.set_features(range(150), {"label": np.eye(3, dtype="f")[labels[known]]})
    _, scaled = gcn_norm(edges, weights, add_self_loops=False)  # It takes weights as they are.
    spread = partial(gnn.LabelPropagation(20, 0.9), labels, edges, known, scaled)
    options = {"hops": 20, "restart": 0.1, "self_loops": "none", "fill": 0}
    check(spread(), "label", clamp=(0, 1), **options)
    check(spread(lambda out: out.clamp(0.05, 0.15)), "label", clamp=(0.05, 0.15), **options)


def test_several_types_together_and_in_turn(g):
    rng = np.random.default_rng(2)
    users, films = np.arange(40) * 7 + 2**40, [f"film {i}" for i in range(30)]
    x = rng.normal(size=(40, 5)).astype(np.float32)
    g.set_features(users, {"x": x}, type="user")
    g.add_nodes(films, type="film")
    ids, edges = {"user": users, "film": np.array(films)}, {}
    rates, sees = ("user", "rates", "film"), ("user", "sees", "film")
    back, knows = ("film", "rated_by", "user"), ("user", "knows", "user")
    for name in (rates, sees, back, knows):
        src, dst = (rng.integers(len(ids[end]) - 2, size=150) for end in name[::2])
        weights = np.ones(150, "f") if name == sees else rng.random(150, "f")
        given = None if name == sees else weights
        g.add_edges(ids[name[0]][src], ids[name[2]][dst], weight=given, type=name)
        edges[name] = src, dst, weights

    def matrix(norm, *names):
        src, dst, weights = (np.concatenate([edges[n][i] for n in names]) for i in range(3))
        return normalised(src, dst, (len(ids[names[0][2]]), len(ids[names[0][0]])), norm, weights)

    def result(end, **options):
        g.propagate("x", weighted=True, into="y", **options)
        return g.get_features(ids[end], ["y"], type=end)["y"]

    for norm, loops in (("mean", None), ("sum", None), ("gcn", "none")):
        options = {"norm": norm, "self_loops": loops}
        assert_close(result("film", type=[rates, sees], **options), matrix(norm, rates, sees) @ x)
        there_and_back, expected = matrix(norm, back) @ matrix(norm, rates), x
        for _ in range(2):
            expected = 0.7 * (there_and_back @ expected) + 0.3 * x
        assert_close(
            result("user", hops=2, metapath=[rates, back], restart=0.3, **options), expected
        )
    expected = matrix("mean", sees) @ matrix("mean", knows) @ x
    assert_close(result("film", metapath=["user:knows:user", sees], norm="mean"), expected)
    for mention, options in [
        ("different node types", {"type": [rates, back]}),
        ("named twice", {"type": [rates, rates]}),
        ("Hop 1 ends at", {"metapath": [rates, knows]}),
        ("Hop 1 ends at", {"type": rates, "hops": 2}),
        ("not both", {"type": rates, "metapath": [rates]}),
        ("has to end at", {"type": rates, "restart": 0.1}),
        ("no self-loops", {"type": rates, "self_loops": "add"}),
        ("empty", {"metapath": []}),
        ("from 0 to 1", {"type": knows, "restart": 2}),
        ("least value", {"type": knows, "clamp": (1, 0)}),
        ("True or False", {"type": knows, "weighted": "rating"}),
    ]:
        with refused("invalid_argument", mention):
            g.propagate("x", norm="mean", **options)


def test_a_negative_degree_has_no_root(g):
    g.set_features([0, 1], {"x": [1.0, 2.0]})
    g.add_edges([0], [1], weight=[-3.0])
    assert g.propagate("x", norm="sum", weighted=True).tolist() == [0, -3]
    with refused("bad_number", 'node "1"', "-2"):
        g.propagate("x", weighted=True)


def test_a_type_with_no_nodes_gives_zeros(g):
    g.set_features([0], {"x": [1.0]}, type="user")
    g.add_edges([0], [1], type=("user", "rates", "film"))
    g.remove_nodes([0], type="user")
    assert g.propagate("x", norm="mean").tolist() == [0, 0]


def test_the_commands_flags(tmp_path):
    with shoal.open(tmp_path / "g") as g:
        fill_weighted(g)
        g.add_nodes([400])
        options = {"weighted": True, "restart": 0.2, "clamp": (-0.1, 0.5), "fill": 2}
        expected = g.propagate("x", 2, metapath=["node:to:node"] * 2, self_loops="none", **options)
    flags = "--weighted --restart 0.2 --clamp -0.1 0.5 --fill 2 --self-loops none --hops 2"
    path = ["--metapath", "node:to:node"] * 2
    done = cli("propagate", *path, tmp_path / "g", "--feature", "x", *flags.split(), "--out",
               tmp_path / "y.npy")  # fmt: skip
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), expected)


def test_sgc_on_cora(g, data):
    g.load_edges(data / "cora" / "edges.csv")
    g.load_nodes(data / "cora" / "nodes.csv")
    g.load_feature("words", data / "cora" / "x.mtx")
    table = g.get_features(range(2708), ["words", "label", "split"])
    g.set_features(range(2708), {"x": table["words"] / table["words"].sum(1, keepdims=True)})
    x, labels = torch.from_numpy(g.propagate("x", 2)), torch.from_numpy(table["label"])
    train, test = (torch.from_numpy(table["split"] == name) for name in ("train", "test"))
    torch.manual_seed(0)
    model = torch.nn.Linear(x.shape[1], 7)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.2, weight_decay=5e-6)
    for _ in range(100):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x[train]), labels[train]).backward()
        optimizer.step()
    accuracy = (model(x[test]).argmax(1) == labels[test]).float().mean().item()
    print(f"SGC's accuracy: {accuracy:.1%}")
    assert accuracy >= 0.795

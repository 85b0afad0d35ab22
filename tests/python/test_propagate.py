import json
import threading

import numpy as np
import pytest
import torch

import matrix_files as files
import shoal
from cluster import eventually
from propagation import assert_close, by_scipy, fill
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


@pytest.mark.parametrize("victim", [0, 2])
def test_a_server_dies_in_the_middle(start, victim):
    cluster = start(3, 2)
    with shoal.open(cluster.address) as g:
        src, dst, x = fill(g, nodes=30_000, edges=200_000, width=64)
        results = []
        # The lease keeps the victim's tasks waiting, so that it dies with them in hand.
        with shoal.open(f"shoal://{cluster.peers[victim]}", timeout=1) as there:
            capacity = json.loads(cli("resources", cluster.address, "--json").stdout)[0]["capacity"]
            with there.lease({"vcores": capacity["vcores"]}):
                job = threading.Thread(
                    target=lambda: results.append(g.propagate("x", 2, norm="mean"))
                )
                job.start()
                eventually(lambda: "waits" in cli("resources", cluster.address).stdout)
                cluster.kill(victim)
                job.join()
        assert_close(results[0], by_scipy(src, dst, x, 2, "mean"))
        assert_close(g.propagate("x", 2), by_scipy(src, dst, x, 2, "gcn"))


def test_with_one_replica_the_dead_server_is_named(start):
    cluster = start(2)
    with shoal.open(cluster.address, timeout=2) as g:
        fill(g)
        cluster.kill(1)
        with refused("unavailable", "Server 1"):
            g.propagate("x")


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

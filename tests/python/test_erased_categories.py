"""A compaction erases the categories that no row has, and no code changes."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import shoal
from support import refused
from tables import column

CLUSTER = 3, 2
ANN, BOB, CY = (f"{name}@example.org" for name in ("ann", "bob", "cy"))


def load_orders(graph):
    rows = {"id": range(9), "email": [ANN] * 4 + [BOB] * 3 + [CY] * 2, "paid": [True] * 9}
    graph.load_tables({"order": rows}, keys={"order": "id"})
    assert graph.categories("email") == [ANN, BOB, CY]


def compacts(graph):
    try:
        graph.compact()
    except shoal.Error as error:
        assert error.code == "write_conflict"
        return False
    return True


def code_of(graph, id):
    return graph.get_features([id], ["x_cat"])["x_cat"][0, 0]


@pytest.mark.parametrize("servers", [0, 3])
def test_no_file_keeps_the_category_of_removed_or_changed_rows(tmp_path, start, servers):
    cluster = servers and start(servers, 2)
    folder = cluster.directory if cluster else tmp_path

    def stored():
        return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())

    with shoal.open(cluster.address if cluster else folder) as graph:
        load_orders(graph)
        graph.remove_nodes(range(4))
        version = graph.set_features([7, 8], {"email": [BOB, BOB]})
        assert ANN.encode() in stored()
        assert graph.compact() == graph.compact() == version + 1
        assert [name.encode() in stored() for name in (ANN, BOB, CY)] == [False, True, False]
        assert column(graph, "order", "email") == dict.fromkeys(range(4, 9), BOB)


def test_a_category_that_returns_has_its_old_code(g, tmp_path):
    load_orders(g)
    with g.snapshot() as before:
        g.remove_nodes([0, 1, 2, 3, 7, 8])
        g.compact()
        assert before.categories("email") == [ANN, BOB, CY]
    assert [name.startswith("[erased ") for name in g.categories("email")] == [True, False, True]
    with refused("invalid_argument", "erased value"):
        g.set_features([4], {"email": g.categories("email")[:1]})
    g.export(tmp_path / "copy")
    with shoal.open() as restored:
        restored.restore(tmp_path / "copy")
        for graph in g, restored:
            graph.load_tables({"order": {"id": [20, 21], "email": ["new", CY]}})
            graph.set_features([4], {"email": [ANN]})
            assert graph.categories("email") == [ANN, BOB, CY, "new"]
            assert [code_of(graph, id) for id in (4, 5, 21, 20)] == [0, 1, 2, 3]


def test_a_category_that_only_a_late_row_has_is_kept():
    rows = 200_000
    with shoal.open() as graph:
        graph.load_tables({"t": {"word": ["usual"] * rows + ["rare", "gone"]}})
        graph.remove_nodes([rows + 1])
        graph.compact()
        assert {"usual", "rare"} == {c for c in graph.categories("word") if "[" not in c}


def test_a_load_that_began_before_a_compaction_brings_no_category_back(g, tmp_path):
    load_orders(g)
    g.remove_nodes(range(4))
    os.mkfifo(tmp_path / "edges")
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(g.load_edges, tmp_path / "edges", type="a:to:a")
        with (tmp_path / "edges").open("w") as pipe:
            pipe.writelines(f"{i} {i + 1}\n" for i in range(600_000))
            g.compact()
        loading.result()
    assert ANN not in g.categories("email", "order")


def test_a_small_write_beside_a_compaction_brings_no_category_back(g):
    load_orders(g)
    stop = threading.Event()

    def write():
        while not stop.wait(0.002):
            g.set_features([4], {"email": [BOB]})

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            for _ in range(10):
                g.set_features([0], {"email": ["gone"]})
                g.set_features([0], {"email": [ANN]})
                assert not compacts(g) or "gone" not in g.categories("email")
        finally:
            stop.set()
        writing.result()


def test_a_write_beside_a_compaction_never_loses_its_value(g):
    load_orders(g)
    stop, draws = threading.Event(), random.Random(0)

    def compact():
        while not stop.is_set():
            compacts(g)

    with ThreadPoolExecutor() as pool:
        compacting = pool.submit(compact)
        try:
            for _ in range(300):
                email = f"{draws.randrange(4)}@example.org"
                g.set_features([0], {"email": [email]})
                stop.wait(draws.random() / 200)
                assert g.get_features([0], ["email"])["email"].tolist() == [email]
        finally:
            stop.set()
        compacting.result()
    g.compact()
    assert {c for c in g.categories("email") if "[" not in c} == {ANN, BOB, CY, email}

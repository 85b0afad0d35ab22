"""check, backup, export, spilling, and directories of earlier formats."""

import os
import shutil
import subprocess
import threading

import numpy as np
import pytest

import shoal
from cluster import Cluster
from support import ROOT, SHOAL, UNDER_ASAN, cli, edges_of, output_of, python, refused

TEXTS = ["src", " padded ", 'a,"b"\r\n', "#tag", "NA", "$(id) 'x'", "007", "dst"]


def fill(graph):
    """Every kind of table. This wrote tests/fixtures, so what it writes must not change."""
    rng = np.random.default_rng(0)
    wide = {"x": np.arange(24, dtype="f2").reshape(4, 2, 3) / 7, "on": [True, False, True, True]}
    graph.set_features(range(4), wide, type="dense")
    graph.set_features([2**64 - 1, 5, 132, 386], {"v": rng.random((4, 2))}, type="big's")
    graph.set_features([132], {"weight": np.int8([-3])}, type="big's")
    graph.set_features(TEXTS, {"id": TEXTS[::-1]}, type="text")
    graph.compact()  # The rest stays in the log.
    features = {"note": TEXTS, "time": np.float32(rng.random((8, 2)))}
    graph.add_edges(TEXTS, TEXTS[::-1], features=features, type="text")
    links = ("dense", "rdf:$type", "big's")
    times, weights = rng.integers(-5, 5, 70), rng.random(70)
    graph.add_edges(np.arange(70) % 4, [2**64 - 1] * 70, time=times, weight=weights, type=links)
    graph.add_edges([], [], type="dense")


def everything(graph):
    info = graph.info()
    del info["version"]
    found = [info]
    for type, nodes in info["node_types"].items():
        ids = np.sort(graph.nodes(type=type))
        values = graph.get_features(ids, list(nodes["features"]), fill=0, type=type)
        found += [ids.tolist(), {name: rows.tolist() for name, rows in values.items()}]
    for type, edges in info["edge_types"].items():
        source, relation, target = type.split(":")[0], type.split(":")[1:-1], type.split(":")[-1]
        ids = np.sort(graph.nodes(type=target))
        batch = graph.sample(ids, [-1], edge_features=edges["features"], edge_ids=True, type=target)
        name = source, ":".join(relation), target
        found += [edges_of(graph, type), batch.e_id[name].tolist()]
        found += [rows.tolist() for rows in batch.edge_features[name].values()]
    return found


@pytest.fixture
def filled(tmp_path):
    with shoal.open(tmp_path / "g") as graph:
        fill(graph)
        yield graph


@pytest.mark.parametrize("format", [1, 2])
def test_every_format_still_opens_and_takes_writes(filled, tmp_path, format):
    old = shutil.copytree(ROOT / "tests" / "fixtures" / f"format-{format}", tmp_path / "old")
    with shoal.open(old, readonly=True) as graph:
        assert everything(graph) == everything(filled)
    with shoal.open(old) as graph:
        graph.check()
        assert everything(graph) == everything(filled)
        for each in (graph, filled):
            each.add_edges(
                ["src"], ["src"], features={"note": ["new"], "time": [[1, 2]]}, type="text"
            )
        assert everything(graph) == everything(filled)


def test_a_cluster_of_format_3_still_opens_and_takes_writes(filled, tmp_path):
    old = shutil.copytree(ROOT / "tests" / "fixtures" / "format-3", tmp_path / "old")
    with Cluster(old, 2, "--partitions", 3) as cluster:
        cluster.start(0, 1)
        with shoal.open(cluster.ready().address) as graph:
            graph.check()
            for each in (graph, filled):
                each.remove_nodes(["NA"], type="text")
            assert everything(graph)[1:] == everything(filled)[1:]


@pytest.mark.parametrize("format", [1, 2, None])
def test_a_directory_is_served_and_opened_embedded_in_turn(filled, tmp_path, format):
    old = ROOT / "tests" / "fixtures" / f"format-{format}" if format else tmp_path / "g"
    directory = shutil.copytree(old, tmp_path / "cluster" / "0")

    def write(graph, number):
        for each in (graph, filled):
            each.load_nodes({"id": [number], "seen": [number]}, type="loaded")
            each.add_edges([number], [0], type="dense")

    with Cluster(directory.parent, 1) as cluster:
        for number in (10, 20):
            cluster.start(0)
            with shoal.open(cluster.ready().address) as served:
                write(served, number)
                with shoal.open(directory, readonly=True) as reader:
                    assert everything(reader) == everything(filled)
                with refused("locked"):
                    shoal.open(directory)
            cluster.kill(0)
            with shoal.open(directory) as embedded:
                write(embedded, number + 1)
                assert everything(embedded) == everything(filled)


def test_an_export_loads_back_as_the_same_graph(filled, tmp_path):
    assert cli("export", tmp_path / "g", tmp_path / "the files").returncode == 0
    script = ["sh", tmp_path / "the files" / "load.sh", tmp_path / "again"]
    subprocess.run(script, env=os.environ | {"SHOAL": str(SHOAL)}, check=True)
    with shoal.open(tmp_path / "again") as again:
        assert everything(again) == everything(filled)
    (matrix,) = (tmp_path / "the files").glob("*.npy")
    assert np.array_equal(np.load(matrix), filled.get_features(range(4), "x")["x"])
    with refused("invalid_argument", "exists"):
        filled.export(tmp_path / "the files")


def test_a_backup_of_a_live_graph_is_one_version(tmp_path):
    stop = threading.Event()
    with shoal.open(tmp_path / "g") as graph:
        graph.add_edges(range(500), range(500))

        def write():
            while not stop.is_set():
                graph.add_edges(range(500), range(500))

        writer = threading.Thread(target=write)
        writer.start()
        copies = [cli("backup", tmp_path / "g", tmp_path / f"copy{i}") for i in range(5)]
        stop.set()
        writer.join()
    for i, done in enumerate(copies):
        with shoal.open(tmp_path / f"copy{i}") as copy:
            version = copy.info()["version"]
            assert f"version {version} " in done.stdout
            assert edges_of(copy) == [(id, id, 1) for id in range(500)] * version


def test_check_names_every_damaged_file_and_copies_refuse_them(filled, tmp_path):
    filled.compact()
    assert "intact" in cli("check", tmp_path / "g").stdout
    filled.check()
    segments = sorted((tmp_path / "g").glob("*.segment"))
    hurt = [path for path in segments if b"padded" in path.read_bytes()]
    for path in hurt:
        with path.open("r+b") as segment:
            segment.seek(path.read_bytes().index(b"padded"))
            segment.write(b"!")
    done = cli("check", tmp_path / "g")
    assert done.returncode == 1 and len(hurt) == 2
    assert [path for path in segments if path.name in done.stderr] == hurt
    with refused("damaged"):
        filled.check()
    for verb in ("backup", "export"):
        assert "[damaged]" in cli(verb, tmp_path / "g", tmp_path / "out").stderr
    assert os.listdir(tmp_path) == ["g"]


@pytest.mark.parametrize("copy", ["backup", "export", "compact"])
def test_damage_to_what_was_read_before_is_not_copied(tmp_path, copy):
    with shoal.open(tmp_path / "g") as graph:
        graph.set_features([0, 127], {"note": ["the first", "the second"]})
        graph.compact()
        assert graph.get_features([0], ["note"])["note"] == ["the first"]
        (path,) = (tmp_path / "g").glob("*.segment")
        with path.open("r+b") as segment:
            segment.seek(path.read_bytes().index(b"first"))
            segment.write(b"w")
        if copy == "compact":
            graph.set_features([127], {"note": ["another"]})
        with refused("damaged", path.name):
            graph.compact() if copy == "compact" else getattr(graph, copy)(tmp_path / "out")


def test_damage_to_the_log_is_named(filled, tmp_path):
    filled.close()
    (log,) = (tmp_path / "g").glob("log.0*")
    log.write_bytes(log.read_bytes().replace(b"padded", b"PADDED"))
    assert f"{log} is damaged" in cli("check", tmp_path / "g").stderr
    (tmp_path / "g" / "log.head").unlink()
    for readonly in (False, True):
        with refused("damaged", "log", "missing"):
            shoal.open(tmp_path / "g", readonly=readonly)


def test_a_load_past_its_budget_spills_and_gives_the_same_graph(tmp_path):
    edges = np.random.default_rng(0).integers(10**5, size=(300_000, 2))
    (tmp_path / "e.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in edges.tolist()) * 30)
    np.save(tmp_path / "x.npy", np.arange(10**6, dtype="f4").reshape(10**5, 10))
    script = """
        import threading, zlib
        def anonymous():
            status = dict(line.split(":") for line in open("/proc/self/status"))
            return int(status["RssAnon"].split()[0]) // 1024
        g = shoal.open(sys.argv[1] + "/" + sys.argv[2], threads=2)
        start = peak = anonymous()
        flags = {"memory": sys.argv[2]}
        load = threading.Thread(target=g.load_edges, args=[sys.argv[1] + "/e.tsv"], kwargs=flags)
        load.start()
        while load.is_alive():
            peak = max(peak, anonymous())
            load.join(0.005)
        g.load_feature("x", sys.argv[1] + "/x.npy", memory=sys.argv[2])
        batch = g.sample(range(1000), [-1], features="x", edge_ids=True)
        print(peak - start, *map(zlib.crc32, (batch.n_id, batch.e_id, batch.features["x"])))
    """
    results = {}
    for budget in ("1Mi", "4Gi"):
        with python(script, tmp_path, budget) as process:
            results[budget] = list(map(int, output_of(process)))
    assert results["1Mi"][1:] == results["4Gi"][1:]
    assert UNDER_ASAN or results["1Mi"][0] < 80 < results["4Gi"][0]
    assert not list(tmp_path.glob("*/*.spill"))
    assert (
        "[invalid_argument]" in cli("load", tmp_path / "g", "--edges", "e", "--memory", "x").stderr
    )

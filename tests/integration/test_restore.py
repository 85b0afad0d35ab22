"""What goes out as a backup or an export comes back whole."""

import csv
import json
import os
import shutil
import subprocess

import numpy as np
import pytest

import shoal
from cluster import Cluster
from contents import contents
from support import ROOT, SHOAL, cli, digest, refused

FIXTURES = ROOT / "tests" / "fixtures"
TEXTS = [
    *("", " ", "\n", "a\0b", "\r", "a\r\nb", "\t", "\x7f", "\ufeffx", "\u2028", "é😀", "NA", "#"),
    *("=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "'", "'=1", "''", '=HYPERLINK("x","y")'),
    *('"', "\\", '\\"', 'a\\",b', "a,\\", '"\\\\""', "=\\042", "\x001", "\\n", "a;b"),
]
NUMBERS = [np.nan, -np.nan, np.inf, -np.inf, -0.0, -1.5, 1e-40, 2.0**-14]


def fill(g):
    """What text could lose. This wrote the fixtures of export 1, and of formats 4 and 5."""
    g.declare_time_unit("ms")
    ids = [text or "empty" for text in TEXTS]
    g.set_features(ids, {"=name": TEXTS}, type="text")
    g.add_nodes(["unset"], type="text")
    for dtype in ("f2", "f4", "f8"):
        numbers = np.array(NUMBERS, dtype)
        g.set_features(range(8), {dtype: numbers, f"{dtype}s": numbers.repeat(2).reshape(8, 2)})
    g.set_features([-(2**63)], {"none": np.zeros((1, 0), "f4"), "least": [-(2**63)]}, type="node")
    g.set_features(range(3), {"x": np.eye(3, dtype="f4")}, type="dense")
    g.load_nodes({"id": [1, 2], "born": np.array([1500, -1500], "M8[us]")}, type="node")
    count = len(ids)
    g.add_edges(
        ids,
        np.arange(count) % 3,
        time=(np.arange(count) % 5).astype("M8[D]"),
        weight=np.arange(count) / 7 - 1,
        features={"note": TEXTS, "e_id": np.arange(count)},
        type="text:cites:dense",
    )
    g.remove_edges(ids[:2] + ids[-1:], [0, 1, (count - 1) % 3], type="text:cites:dense")
    g.add_edges([0, 1], [1, 2], time=[3, 4], weight=[2, 3], type="dense:gone:dense")
    g.clear("dense:gone:dense")
    g.declare_feature("later", "date", type="nobody")
    g.compact()  # The rest stays in the log.
    g.set_features([1], {"least": [7]}, type="node")


@pytest.fixture
def filled():
    with shoal.open() as g:
        g.add_nodes([0])
        fill(g)
        yield g


def same_from_here_on(one, other):
    for g in (one, other):
        g.add_edges(["NA"], [0], time=[np.datetime64("2024-01-01")], type="text:cites:dense")
        g.add_edges([0], [0], time=[9], type="dense:gone:dense")
    assert contents(one) == contents(other)
    samples = [g.sample([0, 1, 2], [3], type="dense", seed=1, time=2**50) for g in (one, other)]
    assert digest(samples[0]) == digest(samples[1])


@pytest.mark.parametrize("verb", ["backup", "export"])
def test_a_directory_is_restored_whole(filled, tmp_path, verb):
    version = getattr(filled, verb)(tmp_path / "out")
    done = cli("restore", tmp_path / "out", tmp_path / "new")
    assert f"Restored version {version} " in done.stdout, done.stderr
    with shoal.open(tmp_path / "new") as new:
        assert contents(new) == contents(filled)
        same_from_here_on(new, filled)


@pytest.mark.parametrize("saved", ["format-4", "export-1"])
def test_what_was_saved_before_is_restored(filled, tmp_path, saved):
    with shoal.open() as new:
        new.restore(shutil.copytree(FIXTURES / saved, tmp_path / "saved"))
        same_from_here_on(new, filled)


def test_a_cluster_of_format_5_still_opens(filled, tmp_path):
    """It was restored, and then took one write."""
    with Cluster(
        shutil.copytree(FIXTURES / "format-5", tmp_path / "old"), 2, "--partitions", 3
    ) as old:
        old.start(0, 1)
        filled.add_nodes([0], type="node")
        with shoal.open(old.ready().address) as g:
            same_from_here_on(g, filled)


def test_a_cluster_on_etcd_of_format_10_still_opens(join, filled):
    """It was restored and tagged on one server, took one write, and grew to two."""
    cluster = join(0, 1)
    shutil.copytree(FIXTURES / "format-10", cluster.directory, dirs_exist_ok=True)
    cluster.start(0, 1)
    with shoal.open(cluster.ready().address) as g:
        assert contents(g.snapshot("restored")) == contents(filled)
        filled.add_nodes([0], type="node")
        same_from_here_on(g, filled)


def fill_with_layers(g):
    """One partition gets enough that the last load leaves every kind of overlay in its segment."""
    ids = 127 * np.arange(2200)
    g.load_nodes({"id": [0]})
    g.tag("first")
    g.set_features(ids, {"x": np.repeat(ids, 2).reshape(-1, 2)})
    ends = {"src": ids % (127 * 50), "dst": ids % (127 * 30)}
    g.load_edges(ends | {"time": np.arange(2200), "weight": ids % 5 + 1})
    g.remove_nodes(ids[[7, 2000]])
    g.add_edges(ids[:2], ids[1:3], time=[900, 5000])
    g.expire(20)
    g.load_edges({"src": [1], "dst": [2]}, type="other", undirected=True)
    g.remove_edges(ids[:1], ids[:1], type="node:to:node")


def test_a_directory_of_format_6_still_opens(tmp_path):
    old = shutil.copytree(FIXTURES / "format-6", tmp_path / "old")
    with shoal.open(old, readonly=True) as g:
        unchanged = contents(g)
    with shoal.open(old) as g, shoal.open() as new:
        assert (old / "manifest").read_bytes()[8] == 12
        assert contents(g) == unchanged
        fill_with_layers(new)
        for each in (g, new):
            each.add_edges([3], [4], type="other:to:other")
        assert contents(g) == contents(new)
        assert contents(g.snapshot("first")) == contents(new.snapshot("first"))


def test_an_earlier_format_is_upgraded_only_by_a_writer(tmp_path):
    old = shutil.copytree(FIXTURES / "format-2", tmp_path / "old")
    sample = {"type": "big's", "time": np.datetime64(0, "s")}
    with shoal.open(old, readonly=True) as g, shoal.open() as new:
        new.restore(old)
        assert contents(new) == contents(g)
        with refused("ambiguous_input", "declare_time_unit"):
            g.sample([2**64 - 1], [-1], **sample)
    assert (old / "manifest").read_bytes()[8] == 2
    with shoal.open(old) as g:
        assert (old / "manifest").read_bytes()[8] == 12
        g.declare_time_unit("s")
        found = [
            g.sample([2**64 - 1], [-1], **options) for options in (sample, sample | {"time": 0})
        ]
        assert digest(found[0]) == digest(found[1])


@pytest.mark.parametrize("verb", ["backup", "export"])
def test_a_cluster_is_restored_into_one_of_another_size(start, filled, tmp_path, verb):
    with shoal.open(start(2).address) as old:
        old.add_nodes([0])
        fill(old)
        getattr(old, verb)(tmp_path / "out")
    cluster = start(3, 2, "--partitions", 7)
    assert cli("restore", tmp_path / "out", cluster.address).returncode == 0
    for rank in range(3):
        cluster.kill(rank)
    cluster.wipe(2)
    cluster.start(0, 1, 2)
    with shoal.open(cluster.ready().address) as new:
        assert contents(new) == contents(filled)
        same_from_here_on(new, filled)
        with refused("invalid_argument", "needs an empty graph"):
            new.restore(tmp_path / "out")
        cluster.ready().kill(1)
        assert contents(new) == contents(filled)


@pytest.mark.parametrize("verb", ["backup", "export"])
def test_edges_keep_their_ids_across_wide_gaps(tmp_path, verb):
    rng = np.random.default_rng(0)
    with shoal.open() as g, shoal.open() as new:
        g.add_edges(np.zeros(4_300_000, int), np.zeros(4_300_000, int))
        g.clear("node:to:node")
        g.add_edges(*rng.integers(1000, size=(2, 200_000)), features={"n": np.arange(200_000)})
        g.remove_nodes(range(0, 1000, 3))
        getattr(g, verb)(tmp_path / "out")
        new.restore(tmp_path / "out")
        assert contents(new) == contents(g)


def test_the_most_features_and_the_largest_values_come_back(tmp_path):
    features = {f"f{i}": [i] for i in range(4094)}
    features |= {"text": ["\0" * 2**24], "x": np.full((1, 2**20), -1 / 3)}
    with shoal.open() as g:
        g.set_features([1], features)
        g.add_edges([1, 1], [2, 1], time=[1, 2], weight=[1, 2], type="node:a:node")
        g.add_edges([1], [1], time=[1], weight=[2], features=features, type="node:a:node")
        g.remove_nodes([2])
        g.export(tmp_path / "-out")
        environment = os.environ | {"SHOAL": str(SHOAL)}
        subprocess.run(["sh", "./-out/load.sh", "new"], env=environment, cwd=tmp_path, check=True)
        with shoal.open(tmp_path / "new") as new:
            assert new.info() == g.info()
            found = new.get_features([1], list(features))
            batch = new.sample([1], [1], time=1, edge_features=list(features))
    for values in (found, batch.edge_features):
        assert all(
            np.array_equal(values[name], rows) for name, rows in features.items() if name != "text"
        )
        assert values["text"].tolist() == features["text"]


def test_no_exported_cell_starts_a_formula(filled, tmp_path):
    filled.export(tmp_path)
    cells = []
    for path in tmp_path.glob("*.csv"):
        with path.open(newline="") as table:
            cells += [cell for row in csv.reader(table) for cell in row]
    assert {"'=1+1", "'=name", "a;b", "é😀", "-1.5"} <= set(cells)
    for cell in cells:
        if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")):
            assert np.isfinite(float(cell))


def test_a_load_of_an_exports_table_warns_of_its_apostrophes(filled, tmp_path):
    filled.export(tmp_path)
    (table,) = tmp_path.glob("nodes-*dense.csv")
    assert "apostrophe" in shoal.open().load_nodes(table).warnings[0]


def test_an_export_that_was_saved_again_is_the_same(filled, tmp_path):
    filled.export(tmp_path)
    for path in tmp_path.glob("*.csv"):
        with path.open(newline="") as table:
            rows = list(csv.reader(table))
        with path.open("w", newline="", encoding="utf-8-sig") as table:
            csv.writer(table, quoting=csv.QUOTE_ALL).writerows([*rows, []])
    with shoal.open() as new:
        new.restore(tmp_path)
        assert contents(new) == contents(filled)


def without_last_row(text):
    return text[: text.rindex("\n", 0, -1) + 1]


def with_index(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


@pytest.mark.parametrize(
    ("name", "change", "code", "mention"),
    [
        ("edges-0-*", without_last_row, "bad_format", "rows, but"),
        ("nodes-0-*", without_last_row, "bad_format", "rows, but"),
        ("nodes-0-*", lambda text: text.replace("f2,", "f3,", 1), "bad_format", "the heading"),
        ("nodes-0-*", lambda text: text.replace("-1.5", "x", 1), "bad_format", "float16"),
        ("nodes-0-*", lambda text: text + "1\n", "bad_format", "1 cell"),
        ("edges-0-*", lambda text: text.replace(",3,", ",2,", 1), "bad_format", "an id from 3"),
        ("graph.json", lambda text: text[:-9], "bad_format", "graph.json"),
        ("graph.json", lambda text: "[" * 10**6, "bad_format", "nested"),
        ("graph.json", with_index(format=3), "unsupported", "Upgrade"),
        ("graph.json", with_index(version=-1), "bad_format", "version"),
    ],
)
def test_a_changed_export_is_refused_and_nothing_is_written(
    filled, tmp_path, name, change, code, mention
):
    filled.export(tmp_path)
    (path,) = tmp_path.glob(name)
    path.write_text(change(path.read_text()))
    with shoal.open() as new:
        with refused(code, mention):
            new.restore(tmp_path)
        assert new.info()["version"] == 0


def test_a_damaged_backup_and_mistaken_arguments_are_refused(filled, tmp_path):
    filled.backup(tmp_path / "out")
    done = cli("restore", tmp_path / "new", tmp_path / "out")
    assert "not a backup" in done.stderr and not (tmp_path / "new").exists()
    shutil.copytree(tmp_path / "out", tmp_path / "full")
    assert "needs an empty graph" in cli("restore", tmp_path / "out", tmp_path / "full").stderr
    (segment,) = (tmp_path / "out").glob("*.segment")
    segment.write_bytes(segment.read_bytes().replace(b"HYPERLINK", b"HYPERLINX"))
    with shoal.open() as new:
        with refused("damaged", segment.name):
            new.restore(tmp_path / "out")
        assert new.info()["version"] == 0

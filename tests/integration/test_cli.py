import json
import os
import pty
import subprocess
import time

import numpy as np
import pytest

import shoal
from support import SHOAL, cli


@pytest.fixture
def graph(tmp_path, file):
    np.save(tmp_path / "x.npy", np.eye(4, dtype=np.float32))
    edges, nodes = file("1 0 0.5\n2 0 2\n3 1 1\n", "e.txt"), file("id,y\n0,7\n9,8\n", "n.csv")
    feature = f"x={tmp_path / 'x.npy'}"
    done = cli("load", tmp_path / "g", "--edges", edges, "--nodes", nodes, "--feature", feature)
    assert (done.returncode, done.stderr) == (0, "")
    assert ["3", "weight"] in map(str.split, done.stdout.splitlines())
    return tmp_path / "g"


def is_part_of(part, whole):
    if not isinstance(part, dict):
        return part == whole
    return all(is_part_of(value, whole[key]) for key, value in part.items())


def test_info(graph):
    info = json.loads(cli("info", graph, "--json").stdout)
    assert [info[key] for key in ("version", "nodes", "edges", "weight_sum")] == [1, 5, 3, 3.5]
    assert info["node_types"]["node"]["features"]["x"]["shape"] == [4]
    with shoal.open(graph) as writer:
        assert is_part_of(writer.info(), info)
        assert "x: float32[4], no value for 1 node" in cli("info", graph).stdout


def test_sample_agrees_with_python(graph):
    options = ["--seeds", "0,9", "--fanout", "1,-1", "--weighted", "--seed"]
    with shoal.open(graph, readonly=True) as reader:
        for seed in range(6):
            shown = json.loads(cli("sample", graph, *options, seed, "--json").stdout)
            batch = reader.sample([0, 9], [1, -1], weighted=True, seed=seed)
            assert shown["n_id"] == batch.n_id.tolist()
            assert shown["edge_index"] == batch.edge_index.tolist()
    assert "0 <- 1, 2" in cli("sample", graph, "--seeds", "0", "--fanout", "-1").stdout


def test_string_ids_stay_text_on_a_terminal(tmp_path, file):
    cli("load", tmp_path / "g", "--edges", file("src,dst\n\x1b[2J\x9b,a\n"))
    shown = cli("sample", tmp_path / "g", "--seeds", "a", "--fanout", "1").stdout
    assert "[2J" in shown and "\x1b" not in shown and "\x9b" not in shown


@pytest.mark.parametrize(
    ("arguments", "status", "mention"),
    [
        ([], 2, "Usage"),
        (["train"], 2, "train"),
        (["load", "g"], 2, "--edges"),
        (["load", "g", "--feature", "x.npy"], 2, "NAME=FILE"),
        (["load", "g", "--edges", "e.txt", "--weight", "9"], 2, "--weight"),
        (["sample", "g", "--seeds", "0", "--fanout", "many"], 2, "--fanout"),
        (["sample", "g", "--seeds", "0", "--fanout", "1", "--seed", "-1"], 2, "--seed"),
        (["sample", "g", "--seeds", "404", "--fanout", "1"], 1, "[unknown_node]"),
        (["sample", "g", "--seeds", "ann", "--fanout", "1"], 1, "[bad_id]"),
        (["load", "g", "--edges", "absent.csv"], 1, "absent.csv"),
        (["load", ".", "--edges", "e.txt"], 2, "other files"),
        (["info", "absent"], 1, "does not exist"),
        (["info", "e.txt"], 1, "no graph"),
        (["info", "shoal://localhost"], 2, "HOST:PORT"),
    ],
)
def test_failures_go_to_standard_error(graph, arguments, status, mention):
    done = cli(*arguments, cwd=graph.parent)
    assert (done.returncode, done.stdout) == (status, "")
    assert mention in done.stderr
    assert not (graph.parent / "absent").exists()


def test_help_version_and_demo():
    assert cli("--version").stdout == f"shoal {shoal.__version__}\n"
    assert "--undirected" in cli("load", "--help").stdout
    demo = cli("demo")
    assert demo.returncode == 0 and "98 batches" in demo.stdout


def test_a_long_load_shows_progress_on_a_terminal(tmp_path):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    command = [SHOAL, "load", tmp_path / "g", "--edges", "/dev/stdin"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=terminal
    ) as load:
        shown = b""
        for _ in range(300):
            load.stdin.write(b"1 2\n" * 100_000)
            time.sleep(0.05)
            with open(screen, "rb", buffering=0, closefd=False) as reader:
                shown += reader.read(4096) or b""
            if b"Reading /dev/stdin" in shown:
                break
    assert b"Reading /dev/stdin" in shown
    assert load.returncode == 0
    os.close(screen)
    os.close(terminal)

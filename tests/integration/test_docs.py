"""The manual's snippets run as written, and its links and flags exist."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from cluster import eventually, mortal
from support import PATIENCE_S, ROOT, SHOAL, cli, isolated

PAGES = {page.name: page for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]}
# These install things, or need other machines or hardware. The tests of Ray, of the launchers, of
# TLS and of devices make the same calls.
NOT_RUN = (
    "./dev ",
    "sudo ",
    "--peers a:7600",
    "shoal.ray.",
    '"fpga"',
    "kubectl ",
    "--etcd ",
    "shoal drain ",
)

GRAPH = """
import numpy as np, shoal
address = "GRAPH"
g = shoal.open(address)
"""
# What each page's prose takes as given.
GIVEN = {
    "jobs.md": GRAPH,
    "propagation.md": GRAPH,
    "metrics.md": "import shoal, torch, torch_geometric\n"
    "data = torch_geometric.data.Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2)",
    "pyg.md": "import torch; seeds = torch.arange(10)",
    "sampling.md": "import shoal; g = shoal.open(); users, when = [1], 5\n"
    "g.add_edges([1], [1], time=[3], type='movie:seen_by:user')",
}
# The owner of a job waits for the worker in the next snippet.
BESIDE_THE_NEXT = "import threading; threading.Thread(target=exec, args=[{!r}, globals()]).start()"


def snippets(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)
    return [code for code in found if not any(mark in code for mark in NOT_RUN)]


def write_inputs(folder):
    rng = np.random.default_rng(0)
    table = {"fmt": "%d", "delimiter": ",", "comments": ""}
    np.savetxt(folder / "edges.csv", rng.integers(1000, size=(5000, 2)), header="src,dst", **table)
    np.savetxt(folder / "nodes.csv", np.c_[0:1000, np.arange(1000) % 7], header="id,label", **table)
    np.save(folder / "x.npy", rng.random((1000, 8), np.float32))
    for name, row in {"a": "1,0,0", "b": "0,2,0", "c": "0,0,3", "o": "0,0,0", "x": "4,5,6"}.items():
        (folder / f"{name}.csv").write_text(row)
        assert cli("merge", f"{name}.bin", f"{name}.csv", cwd=folder).returncode == 0
    (folder / "messages").symlink_to(ROOT / "messages")


@contextmanager
def documented_cluster(folder):
    [command] = [code for code in snippets("cluster.md", "sh") if code.startswith("shoal up")]
    words = [SHOAL, *shlex.split(command)[1:]]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True) as up:
        try:
            yield up.stdout.readline().strip()
        finally:
            up.terminate()


def run_snippets(page, folder, graph):
    def run(*command):
        path = f"{SHOAL.parent}:{os.environ['PATH']}"
        options = {"cwd": folder, "env": os.environ | {"PATH": path}, "timeout": PATIENCE_S}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr

    run(SHOAL, "load", graph, "--edges", "edges.csv", "--feature", "x=x.npy")
    for code in snippets(page, "sh"):
        if not code.startswith("shoal up"):
            run("bash", "-ec", code)
    codes = [
        BESIDE_THE_NEXT.format(c) if "job.result" in c else c for c in snippets(page, "python")
    ]
    run(sys.executable, "-c", "\n".join([GIVEN.get(page, ""), *codes]))


def pages(*, with_cluster):
    texts = {page: "".join(snippets(page, "(?:sh|python)")) for page in PAGES}
    return [page for page, text in texts.items() if text and ("7600" in text) == with_cluster]


@pytest.mark.parametrize("page", pages(with_cluster=False))
def test_snippets(page, tmp_path):
    write_inputs(tmp_path)
    run_snippets(page, tmp_path, "GRAPH")


@pytest.mark.parametrize("page", pages(with_cluster=True))
@isolated
def test_snippets_on_the_usual_port(page, tmp_path):
    write_inputs(tmp_path)
    with documented_cluster(tmp_path) as address:
        run_snippets(page, tmp_path, address)


@isolated
def test_the_first_steps_on_etcd(tmp_path):
    path = f"{SHOAL.parent}:{ROOT / 'build/tools/usr/bin'}:{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "stdout": subprocess.PIPE}
    terminals, then = re.findall(r"^```sh\n(.*?)^```", PAGES["etcd.md"].read_text(), re.M | re.S)[
        :2
    ]
    with ExitStack() as stack:
        for line in terminals.splitlines():
            process = stack.enter_context(subprocess.Popen(mortal(*line.split()), **options))
            stack.callback(process.terminate)
            assert not line.startswith("shoal up") or process.stdout.readline()
        eventually(lambda: "7603: serving" in cli("info", "shoal://127.0.0.1:7603").stdout)
        done = subprocess.run(["bash", "-ec", then], timeout=PATIENCE_S, check=True, **options)
    assert b"has left" in done.stdout and done.stdout.count(b": serving") == 3


def test_every_link_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES.values():
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )


def test_every_verb_and_flag_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES.values())
    verbs = re.findall(r"^  ([a-z][a-z-]+) ", cli("--help").stdout, re.M)
    flags = {
        flag for verb in verbs for flag in re.findall(r"--[a-z-]+", cli(verb, "--help").stdout)
    }
    assert len(verbs) > 20
    assert [verb for verb in verbs if not re.search(rf"`(shoal )?{verb}\b", manual)] == []
    assert sorted(flag for flag in flags if flag not in manual) == []

"""What Shoal makes is as open as the umask allows, except for keys and spill files."""

import os
import stat
from pathlib import Path

import numpy as np
import pytest

import shoal
from support import cli


@pytest.fixture(params=[0o077, 0o027, 0o002], ids=oct)
def umask(request):
    old = os.umask(request.param)
    yield request.param
    os.umask(old)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def check_modes(folder, umask):
    """Returns the names that it checked."""
    paths = list(folder.rglob("*"))
    for path in paths:
        widest = 0o777 if path.is_dir() else 0o600 if path.suffix == ".key" else 0o666
        assert oct(mode_of(path)) == oct(widest & ~umask), path
    return {path.name for path in paths}


def test_graphs_and_their_copies_follow_the_umask(umask, tmp_path, file):
    edges, matrix = file("1,2\n2,3\n"), file("1,0,2\n", "m.csv")
    for command in (
        ["load", "deep/graph", "--edges", edges],
        ["add-nodes", "deep/graph", "--id", 9],
        ["backup", "deep/graph", "backups/first"],
        ["export", "deep/graph", "exported"],
        ["merge", "merged.bin", matrix],
        ["merge", "merged.npy", matrix],
        ["certs", "tls"],
    ):
        done = cli(*command, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert check_modes(tmp_path, umask) >= {
        *("manifest", "log.head", "lock", "00000001.segment"),
        *("first", "exported", "merged.bin", "merged.npy", "ca.pem", "server.key", "client.key"),
    }


def test_a_servers_directory_follows_the_umask(umask, start, tmp_path, file):
    cluster = start(2)
    with shoal.open(cluster.address) as graph:
        graph.load_edges(file("1,2\n100,3\n"))
        graph.add_nodes([9])
        with graph.lease({"vcores": 1}):
            assert check_modes(cluster.directory, umask) >= {"manifest", "log.head", "leases.json"}
    for verb in ("backup", "export"):
        assert cli(verb, cluster.address, tmp_path / verb).returncode == 0
    assert check_modes(tmp_path, umask) >= {"backup", "export", "manifest"}


def test_an_empty_directory_keeps_its_mode_when_it_is_filled(umask, tmp_path):
    shoal.open(tmp_path / "graph").close()
    for verb, mode in (("backup", 0o700), ("export", 0o2770)):
        (tmp_path / verb).mkdir()
        (tmp_path / verb).chmod(mode)
        assert cli(verb, tmp_path / "graph", tmp_path / verb).returncode == 0
        assert mode_of(tmp_path / verb) == mode


def test_spill_files_are_private(umask, tmp_path):
    with (
        shoal.open(tmp_path) as graph,
        graph.job("spill", 1, shape=(4000, 1000), memory=2**20) as job,
        shoal.attach(job.address, "spill") as worker,
    ):
        for task in worker:
            task.write(np.ones((4000, 1000)), rows=range(4000))
        job.wait()
        links = [link for link in Path("/proc/self/fd").iterdir() if link.exists()]
        spills = [link for link in links if ".spill" in os.readlink(link)]
        assert {mode_of(link) for link in spills} == {0o600}

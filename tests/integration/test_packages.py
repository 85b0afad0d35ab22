"""Shoal as others install it. The wheel is tried once `./dev wheel` has made one."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import PATIENCE_S, ROOT, UNDER_ASAN, cli

# It is rank 1, so Shoal is both client and server on sockets here, in turns with pycapnp.
BESIDE_PYCAPNP = """
import sys, {first}, capnp, numpy as np, shoal
from foreign_client import sample

data, *peers = sys.argv[1:]
with shoal.serve(data, peers=peers, rank=1) as server:
    with shoal.open(server.address) as graph:
        if graph.info()["version"] == 0:
            graph.add_edges([1, 100, 3], [0, 0, 100])
            x = np.ones((4, 1000), np.float32) * np.float32([[0], [1], [3], [100]])
            graph.set_features([0, 1, 3, 100], {{"x": x}})
    for peer in peers * 3:
        with shoal.open(server.address) as graph:
            assert graph.sample([0], [-1, -1]).n_id.tolist() == [0, 1, 100, 3]
            sample(peer)
print("both work")
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def check_beside_pycapnp(python, cluster):
    cluster.kill(1)
    for first in ("capnp", "shoal"):
        command = python, "-c", BESIDE_PYCAPNP.format(first=first), cluster.directory / "1"
        done = run(*command, *cluster.peers, cwd=Path(__file__).parent, timeout=PATIENCE_S)
        assert done.stdout == "both work\n"


def test_pycapnp_works_in_the_same_process(start):
    check_beside_pycapnp(sys.executable, start(2))


def test_a_cpp_program_finds_the_installed_client(tmp_path, file):
    run(
        "cmake",
        "-S",
        ROOT / "apps/examples/cpp",
        "-B",
        tmp_path,
        f"-DCMAKE_PREFIX_PATH={sys.prefix}",
        f"-DCMAKE_CXX_FLAGS={'-fsanitize=address,undefined' if UNDER_ASAN else ''}",
    )
    run("cmake", "--build", tmp_path)
    program = tmp_path / "sample_batches"
    seeds = [int(line.split()[0]) for line in run(program).stdout.splitlines()]
    assert seeds == [256, 256, 256, 232]
    cli("load", tmp_path / "g", "--edges", file("1 2\n2 3\n"))
    assert run(program, tmp_path / "g").stdout == "3 seeds, 2 edges\n"


def test_a_build_names_every_missing_package(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("spdlog", "CLI11")]
    done = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path, *hidden], capture_output=True)
    assert done.returncode != 0
    assert b"sudo apt-get install libspdlog-dev libcli11-dev\n" in done.stderr


def test_the_readme_lists_what_a_build_looks_for():
    lists = "".join(
        (ROOT / name).read_text() for name in ("CMakeLists.txt", "cmake/libraries.cmake")
    )
    sought = set(re.findall(r"^ *shoal_(?:find\w*\(|note\(\S+ )([a-z][\w+-]+)", lists, re.M))
    command = re.search(r"apt-get install ((?:.*\\\n)*.*)", (ROOT / "README.md").read_text())[1]
    assert len(sought) > 15
    assert sought - {"catch2"} <= set(command.split())
    assert sought <= set((ROOT / "dev").read_text().split())


def test_the_wheel_needs_none_of_the_systems_libraries(tmp_path, start):
    wheels = sorted((ROOT / "dist").glob("shoal-*.whl"))
    if not wheels:
        pytest.skip("There is no wheel in dist/")
    run(sys.executable, "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", wheels[-1], "pycapnp")
    trace = os.environ | {"LD_DEBUG": "libs"}
    sample = "import shoal; g = shoal.open(); g.add_edges([1], [0]); print(g.sample([0], [1]).n_id)"
    for command, shown in (
        (["shoal", "demo"], "Streamed an epoch"),
        (["python", "-c", sample], "[0 1]"),
    ):
        done = run(tmp_path / "bin" / command[0], *command[1:], env=trace, cwd=tmp_path)
        loaded = re.findall(r"calling init: (\S*lib(?:caf|capnp|kj|spdlog)\S*)", done.stderr)
        assert shown in done.stdout
        assert loaded and all(Path(path).resolve().is_relative_to(tmp_path) for path in loaded)
    check_beside_pycapnp(tmp_path / "bin/python", start(2))

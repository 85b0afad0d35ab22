"""Shoal as others install it. The wheel is tried once `./dev wheel` has made one."""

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


def test_the_manual_lists_what_a_build_looks_for():
    lists = "".join(
        (ROOT / name).read_text() for name in ("CMakeLists.txt", "cmake/libraries.cmake")
    )
    sought = set(re.findall(r"^ *shoal_(?:find\w*\(|note\(\S+ )([a-z][\w+-]+)", lists, re.M))
    page = (ROOT / "docs/install.md").read_text()
    command = re.search(r"apt-get install ((?:.*\\\n)*.*)", page)[1]
    assert len(sought) > 15
    assert sought - {"catch2"} <= set(command.split())
    assert sought <= set((ROOT / "dev").read_text().split())


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment that has only the wheel, what it requires, and pycapnp."""
    wheels = list((ROOT / "dist").glob("shoal-*-cp310-abi3-manylinux_2_28_*.whl"))
    if not wheels:
        pytest.skip("There is no wheel in dist/")
    venv = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", *wheels, "pycapnp")
    return venv


def test_the_wheel_needs_only_the_libraries_that_every_linux_has(installed):
    native = [
        path
        for path in installed.glob("lib/*/site-packages/shoal*/*")
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF")
    ]
    # The carried libraries are found by the paths of whichever of these loads them.
    native = [path for path in native if path.parent.name != "shoal.libs"]
    assert {"shoal", "shoal-opencl", "_core.abi3.so"} <= {path.name for path in native}
    for found in re.findall(r"=> (.*)", run("ldd", *native).stdout):
        assert found.startswith(str(installed)) or re.search(
            r"/lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z)\.so", found
        )


def test_the_wheels_libraries_look_for_nothing_where_they_were_built(installed):
    libraries = list(installed.glob("lib/*/site-packages/shoal.libs/*"))
    assert libraries
    assert not [path.name for path in libraries if b"/build/manylinux/" in path.read_bytes()]


def test_the_wheel_streams_and_samples(installed):
    assert "Streamed an epoch" in run(installed / "bin/shoal", "demo", cwd=installed).stdout
    sample = "import shoal; g = shoal.open(); g.add_edges([1], [0]); print(g.sample([0], [1]).n_id)"
    assert run(installed / "bin/python", "-c", sample, cwd=installed).stdout == "[0 1]\n"


def test_errors_cross_from_the_wheel_through_nanobinds_backend(installed):
    opening = "import shoal; shoal.open().load_edges('absent.csv')"
    command = installed / "bin/python", "-c", opening
    done = subprocess.run(command, capture_output=True, text=True, cwd=installed)
    assert done.returncode == 1
    assert re.match(r"shoal\..*Error: .*absent", done.stderr.splitlines()[-1])


def test_the_wheel_works_beside_pycapnp(installed, start):
    check_beside_pycapnp(installed / "bin/python", start(2))

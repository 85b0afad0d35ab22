import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

import shoal
from cluster import Cluster
from etcd import Etcd, EtcdCluster
from support import ROOT


def pytest_generate_tests(metafunc):
    """In a module that sets CLUSTER to (servers, replicas), `g` is also such a cluster.

    It is read through its sockets, as a cluster on other machines is.
    """
    shape = getattr(metafunc.module, "CLUSTER", None)
    if shape and "g" in metafunc.fixturenames:
        metafunc.parametrize("g", [None, shape], ids=["embedded", "cluster"], indirect=True)


@pytest.fixture
def g(request):
    shape = getattr(request, "param", None)
    address = request.getfixturevalue("start")(*shape).address if shape else None
    with shoal.open(address, shared_memory=False) as graph:
        yield graph


@pytest.fixture
def start(tmp_path_factory):
    """Starts a Cluster, which ends with the test."""
    with ExitStack() as stack:

        def start(servers, replicas=1, *flags, **options):
            directory = tmp_path_factory.mktemp("cluster")
            cluster = Cluster(directory, servers, "--replicas", replicas, *flags, **options)
            stack.enter_context(cluster)
            cluster.start(*range(servers))
            return cluster.ready()

        yield start


@pytest.fixture
def start_etcd(tmp_path_factory):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            Etcd(tmp_path_factory.mktemp("etcd"), **options)
        )


@pytest.fixture
def join(start_etcd, tmp_path_factory):
    """Starts an EtcdCluster, and unless it is given one its etcd. They end with the test."""
    with ExitStack() as stack:

        def join(servers, replicas=2, *flags, etcd=None, **options):
            directory, flags = tmp_path_factory.mktemp("cluster"), ("--replicas", replicas, *flags)
            cluster = EtcdCluster(directory, etcd or start_etcd(), *flags, **options)
            stack.enter_context(cluster)
            cluster.start(*range(servers))
            return cluster.ready() if servers else cluster

        yield join


@pytest.fixture(scope="session")
def data():
    """The folder of public graphs."""
    folder = Path(os.environ.get("SHOAL_DATA", "unset"))
    if not (folder / "cora").is_dir():
        pytest.skip("SHOAL_DATA does not name a folder of public graphs")
    return folder.resolve()


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes exactly as given, and returns the path."""

    def write(content, name="input.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def failing_disk(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "failing_disk.so"
    source = ROOT / "tests" / "integration" / "failing_disk.cpp"
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", library], check=True)
    return library

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import partial, wraps
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

import shoal

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "apps" / "examples"
SHOAL = Path(sys.executable).parent / "shoal"
# ASan keeps freed memory and maps terabytes, so no bound on memory holds under it.
UNDER_ASAN = "libasan" in Path("/proc/self/maps").read_text()
# Ends a test that would hang. Nothing is expected to take nearly this long.
PATIENCE_S = 120
# A job in the background inherits SIGINT as ignored, and Python then leaves it so.
PRELUDE = """
import signal, sys, numpy as np, shoal
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


@contextmanager
def refused(code, *mentions):
    with pytest.raises(shoal.Error) as raised:
        yield
    assert raised.value.code == code, raised.value
    for text in mentions:
        assert text in str(raised.value)


def isolated(test=None, *, as_self=False):
    """Runs a test in a new pytest, in a network namespace that has loopback alone.

    Its fixtures are also made outside, so they must start nothing until the test asks. It runs as
    the root of a user namespace, unless `as_self`.
    """
    if test is None:
        return partial(isolated, as_self=as_self)

    @wraps(test)
    def run(*arguments, **fixtures):
        if "SHOAL_IN_NAMESPACE" in os.environ:
            ip("link set lo up")
            return test(*arguments, **fixtures)
        unshare = ["unshare", "--net", "--mount", "--uts"] + (
            [] if as_self else ["--map-root-user"]
        )
        if subprocess.run([*unshare, "true"]).returncode != 0:
            pytest.skip("This user cannot make a network namespace")
        name = os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")
        inside = os.environ | {"SHOAL_IN_NAMESPACE": "1", "GLOO_SOCKET_IFNAME": "lo"}
        command = [*unshare, sys.executable, "-m", "pytest", "-qs", name]
        assert subprocess.run(command, env=inside, cwd=ROOT).returncode == 0

    return run


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def edges_of(graph, type=None):
    """Every edge as (source, destination, weight), in order of edge id."""
    name = type or next(iter(graph.info()["edge_types"]))
    nodes = graph.nodes(type=name.split(":")[-1])
    found = graph.sample_neighbors(nodes, type=name)
    columns = found.e_id, found.ids, np.repeat(nodes, np.diff(found.offsets)), found.weights
    return [edge[1:] for edge in sorted(zip(*(c.tolist() for c in columns), strict=True))]


def pairs_of(batch):
    return [tuple(pair) for pair in np.asarray(batch.n_id)[np.asarray(batch.edge_index)].T.tolist()]


def ring(nodes=6, **attributes):
    """PyG's data, in which each node has an edge to the next two."""
    import torch
    from torch_geometric.data import Data

    sources = torch.arange(nodes).repeat(2)
    destinations = (sources + 1 + (torch.arange(2 * nodes) >= nodes)) % nodes
    return Data(
        **{"edge_index": torch.stack([sources, destinations])} | attributes, num_nodes=nodes
    )


def digest(value):
    """A hash of every byte, dtype and shape in batches, arrays and their containers."""
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        value = [digest(item) for item in value]
    elif isinstance(value, np.ndarray):
        data = value.tolist() if value.dtype == object else sha256(value.tobytes()).hexdigest()
        value = value.dtype, value.shape, data
    return sha256(repr(value).encode()).hexdigest()


def cli(*arguments, **options):
    command = [SHOAL, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)


@contextmanager
def python(script, *arguments):
    """A running script with `shoal`, `np` and `sys` imported. It is killed if it outlives this."""
    code = PRELUDE + textwrap.dedent(script)
    pipe = subprocess.PIPE
    command = [sys.executable, "-u", "-c", code, *map(str, arguments)]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(process):
    out, err = process.communicate(timeout=PATIENCE_S)
    assert (process.returncode, err) == (0, "")
    return out.split()

"""The examples, run as a user runs them."""

import os
import subprocess
import sys

import pytest

from support import ROOT

EXAMPLES = ROOT / "apps" / "examples"
ISOLATED = ["unshare", "--map-root-user", "--net"]


def score_of(*command):
    """The percentage that an example prints last."""
    output = subprocess.check_output([sys.executable, *map(str, command)], text=True)
    return float(output.split()[-1].rstrip("%"))


def test_sage_learns_a_generated_graph():
    assert score_of(EXAMPLES / "train_sage.py", "--runs", 1, "--epochs", 10) > 70


def test_sage_learns_cora(data):
    assert score_of(EXAMPLES / "train_sage.py", data / "cora") >= 78


def test_the_recommender_learns_movielens(data):
    assert score_of(EXAMPLES / "train_recommender.py", data / "movielens-small", "--epochs", 1) > 70


def test_two_trainers_share_a_cluster(request, start):
    # torchrun listens on every address, so it gets a network that has loopback alone.
    if "SHOAL_IN_NAMESPACE" not in os.environ:
        if subprocess.run([*ISOLATED, "true"]).returncode != 0:
            pytest.skip("This user cannot make a network namespace")
        inside = os.environ | {"SHOAL_IN_NAMESPACE": "1", "GLOO_SOCKET_IFNAME": "lo"}
        command = [*ISOLATED, sys.executable, "-m", "pytest", "-q", request.node.nodeid]
        assert subprocess.run(command, env=inside, cwd=ROOT).returncode == 0
        return
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"
    example = EXAMPLES / "train_distributed.py", start(2).address, "--epochs", 10
    assert score_of(*torchrun, *example) > 70

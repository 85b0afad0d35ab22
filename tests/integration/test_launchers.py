"""Servers that take their rank from torchrun or Slurm."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager
from urllib.request import urlopen

import pytest

import shoal
from cluster import eventually, free_ports, mortal
from support import EXAMPLES, PATIENCE_S, ROOT, SHOAL, cli, ip, isolated, refused

VARIABLES = "SHOAL_SERVER_RANK", "RANK", "WORLD_SIZE", "SLURM_PROCID", "SLURM_NTASKS"
SLURM = {"SLURM_PROCID": "1", "SLURM_NTASKS": "3"}
TORCHRUN = {"RANK": "2", "WORLD_SIZE": "3"}

TOOLS = ROOT / "build/tools/usr"
SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
PluginDir={plugins}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
NodeName={host} NodeAddr=127.0.0.1 CPUs=3
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture
def environment(monkeypatch):
    """Sets variables, and starts with none of a launcher that may be running these tests."""
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(SHOAL.parent), prepend=os.pathsep)

    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_all


@pytest.fixture
def peers():
    return ",".join(f"127.0.0.1:{port}" for port in free_ports(3))


@contextmanager
def running(*command, **options):
    """A process in a group of its own, which ends with the block."""
    with subprocess.Popen(mortal(*command), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


@pytest.mark.parametrize(
    ("variables", "settings", "given", "rank"),
    [
        (SLURM, "", None, 1),
        (TORCHRUN | {"SLURM_PROCID": 0, "SLURM_NTASKS": 1}, "", None, 2),
        (TORCHRUN | {"WORLD_SIZE": 8}, "rank = 1", None, 1),
        (TORCHRUN | {"SHOAL_SERVER_RANK": 0}, "rank = 1", None, 0),
        (TORCHRUN | {"WORLD_SIZE": 8, "SHOAL_SERVER_RANK": 1}, "", 0, 0),
    ],
)
def test_where_the_rank_comes_from(
    environment, peers, file, tmp_path, variables, settings, given, rank
):
    environment(variables)
    config, flags = file(settings, "s.toml"), [] if given is None else ["--rank", given]
    with shoal.serve(tmp_path / "python/{rank}", peers=peers, rank=given, config=config) as server:
        assert server.address.startswith(f"shoal://{peers.split(',')[rank]},")
    flags += ["--data", tmp_path / "cli/{rank}", "--peers", peers, "--config", config]
    with running(SHOAL, "serve", *flags, stderr=subprocess.PIPE, text=True) as process:
        listening = next(line for line in process.stderr if "Listening" in line)
        assert f" {peers.split(',')[rank]} " in listening
    assert os.listdir(tmp_path / "python") == os.listdir(tmp_path / "cli") == [str(rank)]


@pytest.mark.parametrize(
    ("variables", "mentions"),
    [
        ({}, ["rank", "srun or torchrun"]),
        (TORCHRUN | {"WORLD_SIZE": 4}, ["WORLD_SIZE is 4", "peers has 3"]),
        (SLURM | {"SLURM_NTASKS": 2}, ["SLURM_NTASKS is 2", "peers has 3"]),
        ({"RANK": "-1"}, ["RANK", "-1"]),
        ({"SLURM_PROCID": 3}, ["no rank 3"]),
    ],
)
def test_a_launch_that_does_not_fit_the_peers(environment, peers, tmp_path, variables, mentions):
    environment(variables)
    done = cli("serve", "--data", tmp_path / "{rank}", "--peers", peers)
    assert done.returncode == 2 and all(text in done.stderr for text in mentions), done.stderr
    with refused("invalid_argument", *mentions):
        shoal.serve(tmp_path / "{rank}", peers=peers)
    assert not os.listdir(tmp_path)


@isolated  # torchrun listens on every address.
def test_a_cluster_serves_under_torchrun(environment, peers, tmp_path):
    environment({"SHOAL_SERVER_METRICS": "127.0.0.1:910{rank}"})
    script = EXAMPLES / "serve_torchrun.sh", tmp_path, peers
    address = f"shoal://{peers}"
    with running(*script, "--nproc-per-node", 3, "--master-addr", "127.0.0.1") as torchrun:

        def serves():
            assert torchrun.poll() is None
            return cli("info", address, "--timeout", 1).stdout.count(": serving") == 3

        eventually(serves)
        with shoal.open(address) as graph:
            graph.add_edges([1, 50, 100], [7, 7, 7])
            assert graph.sample_neighbors([7]).ids.tolist() == [1, 50, 100]
        with urlopen("http://127.0.0.1:9102/metrics", timeout=PATIENCE_S) as metrics:
            assert b"shoal_" in metrics.read()
        assert shoal.stop(address) == 3
        assert torchrun.wait(PATIENCE_S) == 0
    assert sorted(os.listdir(tmp_path)) == ["0", "1", "2"]


@isolated(as_self=True)  # Slurm sets its jobs' groups, which a user namespace forbids.
def test_the_sbatch_script_trains_under_a_real_slurm(environment, file, tmp_path):
    socket.sethostname("node1")
    subprocess.run(
        ["mount", "--bind", file("127.0.0.1 localhost node1\n"), "/etc/hosts"], check=True
    )
    # With loopback alone, Slurm's lookups find no address.
    ip("address add 10.77.0.1/32 dev lo")
    (plugins,) = TOOLS.glob("lib/*/slurm-wlm")
    settings = SLURM_CONF.format(host="node1", plugins=plugins, folder=tmp_path)
    environment({"SLURM_CONF": file(settings, "slurm.conf"), "LD_LIBRARY_PATH": plugins})
    environment({"PATH": f"{os.environ['PATH']}:{TOOLS / 'bin'}", "OMP_NUM_THREADS": 1})
    job = ["sbatch", "--wait", "--nodes=1", "--ntasks=3", "--ntasks-per-node=3"]
    job += ["--cpus-per-task=1", "--output", tmp_path / "out", "--error", tmp_path / "errors"]
    job += ["train_slurm.sbatch", tmp_path / "data", "--runs", "1", "--epochs", "10"]
    with (
        running(TOOLS / "sbin/slurmctld-wlm", "-D", "-i"),
        running(TOOLS / "sbin/slurmd-wlm", "-D", "-d", TOOLS / "sbin/slurmstepd-wlm"),
    ):
        state = ["sinfo", "--noheader", "--format=%t"]
        eventually(lambda: subprocess.run(state, capture_output=True).stdout == b"idle\n")
        status = subprocess.run(job, cwd=EXAMPLES, timeout=PATIENCE_S).returncode
    assert status == 0, (tmp_path / "errors").read_text()
    assert float((tmp_path / "out").read_text().split()[-1].rstrip("%")) > 70
    assert sorted(os.listdir(tmp_path / "data")) == ["0", "1", "2", "certs"]

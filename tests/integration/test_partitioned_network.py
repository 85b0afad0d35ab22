"""Servers on hosts of their own, with links cut. It needs `ip` and `unshare`."""

import os
import random
import subprocess

import pytest

from support import cli, ip, isolated
from workload import Workload

CUTS = int(os.environ.get("SHOAL_CUTS", "0"))
HOSTS = [f"10.77.0.{10 + rank}" for rank in range(3)]


def build_network():
    """A bridge here, and a namespace on it for each server. Nothing leads anywhere else."""
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run"], check=True)
    ip("link add hub up type bridge")
    ip("address add 10.77.0.1/24 dev hub")
    for rank, host in enumerate(HOSTS):
        ip(f"netns add host{rank}")
        ip(f"link add wire{rank} up master hub type veth peer name eth netns host{rank}")
        ip(f"-n host{rank} address add {host}/24 dev eth")
        ip(f"-n host{rank} link set eth up")


@pytest.mark.skipif(not CUTS, reason="SHOAL_CUTS does not ask for any")
@isolated
def test_cut_links_under_writers_and_readers(start, tmp_path):
    build_network()
    tls, rng = tmp_path / "tls", random.Random(0)
    cli("certs", tls)
    flags = "--partitions", 13, "--tls", tls
    cluster = start(
        3,
        2,
        *flags,
        hosts=HOSTS,
        client=flags[2:],
        wrap=lambda rank: ["ip", "netns", "exec", f"host{rank}"],
    )
    with Workload(cluster.address, tmp_path, tls=tls) as workload:
        for _ in range(CUTS):
            workload.advance(rng.randrange(1, 40))
            a, b = rng.sample(range(3), 2)
            if rng.random() < 0.5:
                cut, mend, writes = (
                    f"link set wire{a} nomaster",
                    f"link set wire{a} master hub",
                    a != 0,
                )
            else:
                cut, mend = (
                    f"-n host{a} route {verb} blackhole {HOSTS[b]}" for verb in ("add", "del")
                )
                writes = True
            ip(cut)
            workload.advance(rng.randrange(5, 40), writes=writes)
            ip(mend)
            cluster.ready(level=False)

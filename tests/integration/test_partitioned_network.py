"""Servers on hosts of their own, with links cut. It needs `ip` and `unshare`."""

import os
import random
import signal
from collections import Counter, defaultdict
from contextlib import contextmanager

import pytest

import model
import shoal
from cluster import HUB, build_network, on_host
from support import cli, ip, isolated
from workload import Workload, random_writes

CUTS = int(os.environ.get("SHOAL_CUTS", "0"))
HOSTS = [f"10.77.0.{10 + rank}" for rank in range(6)]
FAULTS = int(os.environ.get("SHOAL_ETCD_FAULTS", "5"))


@pytest.mark.skipif(not CUTS, reason="SHOAL_CUTS does not ask for any")
@isolated
def test_cut_links_under_writers_and_readers(start, tmp_path):
    build_network(HOSTS[:3])
    tls, rng = tmp_path / "tls", random.Random(0)
    cli("certs", tls)
    flags = "--partitions", 13, "--tls", tls
    cluster = start(
        3,
        2,
        *flags,
        hosts=HOSTS[:3],
        client=flags[2:],
        wrap=on_host,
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


class Faults:
    """Each lasts for a block, and is within what two replicas tolerate."""

    def __init__(self, cluster):
        self.cluster = cluster

    @contextmanager
    def cut_from_all(self, victim):
        ip(f"link set wire{victim} nomaster")
        yield
        ip(f"link set wire{victim} master hub")

    @contextmanager
    def _cut_from(self, victim, hosts):
        for host in hosts:
            ip(f"-n host{victim} route add blackhole {host}")
        yield
        for host in hosts:
            ip(f"-n host{victim} route del blackhole {host}")

    def cut_from_peers(self, victim):
        return self._cut_from(victim, [host for host in HOSTS if host != HOSTS[victim]])

    def cut_from_etcd_and_clients(self, victim):
        return self._cut_from(victim, [HUB])

    @contextmanager
    def kill(self, victim, how=signal.SIGKILL):
        self.cluster.kill(victim, how)
        yield
        self.cluster.start(victim)

    def terminate(self, victim):
        return self.kill(victim, signal.SIGTERM)

    @contextmanager
    def wipe(self, victim):
        with self.kill(victim):
            self.cluster.wipe(victim)
            yield

    @contextmanager
    def pause(self, victim):
        self.cluster.pause(victim)
        yield
        self.cluster.resume(victim)

    @contextmanager
    def resize(self, victim):
        if len(self.cluster.processes) > 3:
            self.cluster.drain(victim)
        else:
            self.cluster.start(random.Random(victim).choice(self._idle()))
        yield

    @contextmanager
    def kill_while_moving(self, victim):
        self.cluster.start(*self._idle()[:1])
        with self.kill(victim):
            yield

    @contextmanager
    def lose_etcd(self, victim):
        self.cluster.etcd.kill()
        self.cluster.etcd.wipe()
        yield
        self.cluster.etcd.start(0)

    def _idle(self):
        return [number for number in range(5) if number not in self.cluster.processes]


@isolated
def test_faults_on_etcd_lose_no_write_and_no_removal(join, start_etcd, tmp_path):
    build_network(HOSTS)
    etcd, rng = start_etcd(host=HUB), random.Random(int(os.environ.get("SHOAL_FIRST_SEED", "0")))
    flags = "--partitions", 13, "--insecure", "--repair-delay", 4
    cluster = join(3, 2, *flags, etcd=etcd, hosts=HOSTS, wrap=on_host)
    kinds, done = [name for name in vars(Faults) if not name.startswith("_")], Counter()
    longest_s = defaultdict(float)
    with random_writes(cluster.address) as writer:
        for number in range(FAULTS):
            # The first few are those that need namespaces, and strike the leader.
            kind = kinds[number] if number < 3 else rng.choice(kinds)
            on_leader = number < 3 or rng.random() < 0.6
            victim = cluster.leader() if on_leader else rng.choice(sorted(cluster.processes))
            print(number, kind, victim, flush=True)
            with getattr(Faults(cluster), kind)(victim):
                writer.advance(rng.randrange(3, 200))
            cluster.ready()
            done[kind] += 1
            longest_s[kind], writer.longest_s = max(longest_s[kind], writer.longest_s), 0.0
    with shoal.open(cluster.address, shared_memory=False, feature_cache=0) as graph:
        for number in list(cluster.processes):
            with Faults(cluster).kill(number):
                assert model.contents(graph) == writer.expected.contents()
            cluster.ready()
        graph.check()
    print(writer.versions, "versions")
    for kind, count in done.items():
        print(f"{kind}: {count} times, and the longest write took {longest_s[kind]:.2f} s")

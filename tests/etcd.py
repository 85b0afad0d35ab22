"""Real etcd processes, and servers that use them."""

import json
import os
import shutil
import signal
import subprocess

from cluster import HUB, Cluster, eventually, free_ports, mortal, page
from support import PATIENCE_S, ROOT, cli

PROGRAM = os.environ.get("SHOAL_ETCD", ROOT / "build/tools/usr/bin/etcd")


def certificate(folder, name, authority=None):
    """OpenSSL's own, so that etcd's side owes nothing to Shoal."""
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/O={name}"]
    command += ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
    if authority:
        command += ["-CA", folder / f"{authority}.pem", "-CAkey", folder / f"{authority}.key"]
        command += ["-addext", f"subjectAltName=IP:127.0.0.1,IP:{HUB},DNS:etcd"]
        command += ["-addext", "basicConstraints=CA:false"]
    subprocess.run(command, check=True, capture_output=True)


class Etcd:
    """With a folder for `tls`, it puts certificates there, and admits only clients with one."""

    def __init__(self, directory, members=1, host="127.0.0.1", port=None, tls=None):
        ports, scheme, flags = free_ports(2 * members), "https" if tls else "http", []
        ports[0] = port or ports[0]
        if tls:
            certificate(tls, "ca")
            for name in ("etcd", "client"):
                certificate(tls, name, "ca")
            flags += ["--cert-file", tls / "etcd.pem", "--key-file", tls / "etcd.key"]
            flags += ["--client-cert-auth", "--trusted-ca-file", tls / "ca.pem"]
        self.urls = [f"{scheme}://{host}:{port}" for port in ports[:members]]
        self.peers = [f"http://127.0.0.1:{port}" for port in ports[members:]]
        self.directory, self.flags, self.url = directory, flags, ",".join(self.urls)
        self.processes = {}

    def __enter__(self):
        self.start(*range(len(self.urls)))
        return self

    def __exit__(self, *exception):
        for member in list(self.processes):
            self.kill(member)
        shutil.rmtree(self.directory)

    def start(self, *members):
        everyone = ",".join(f"{member}={peer}" for member, peer in enumerate(self.peers))
        for member in members:
            flags = ["--name", member, "--data-dir", self.directory / str(member), *self.flags]
            flags += ["--initial-cluster", everyone]
            for flag in ("--listen-client-urls", "--advertise-client-urls"):
                flags += [flag, self.urls[member]]
            for flag in ("--listen-peer-urls", "--initial-advertise-peer-urls"):
                flags += [flag, self.peers[member]]
            with (self.directory / f"{member}.log").open("a") as log:
                self.processes[member] = subprocess.Popen(mortal(PROGRAM, *flags), stderr=log)
        if self.url.startswith("http:"):
            eventually(lambda: page(self.urls[members[0]].split("//")[1], "/health")[0] == 200)

    def kill(self, member=0):
        process = self.processes.pop(member)
        process.kill()
        process.wait(PATIENCE_S)

    def pause(self, member=0):
        self.processes[member].send_signal(signal.SIGSTOP)

    def resume(self, member=0):
        self.processes[member].send_signal(signal.SIGCONT)

    def wipe(self, member=0):
        shutil.rmtree(self.directory / str(member))


class EtcdCluster(Cluster):
    """It numbers its servers in its own way, which need not be their ranks."""

    def __init__(self, directory, etcd, *flags, room=6, **options):
        super().__init__(directory, room, *flags, **options)
        self.etcd = etcd

    def command(self, number):
        flags = "--listen", self.peers[number], "--etcd", self.etcd.url, *self.flags
        return ["serve", "--data", self.directory / str(number), *flags]

    def info(self):
        done = cli("info", self.address, "--json", "--timeout", 2, *self.client)
        return json.loads(done.stdout) if done.returncode == 0 else {"servers": []}

    def servers(self):
        return {self.peers.index(each["address"]): each for each in self.info()["servers"]}

    def leader(self):
        return eventually(lambda: [n for n, each in self.servers().items() if each["leader"]])[0]

    def drain(self, number):
        done = cli("drain", self.address, self.peers[number], *self.client)
        assert done.returncode == 0, done.stderr
        if number in self.processes:
            assert self.processes.pop(number).wait(PATIENCE_S) == 0

    def ready(self):
        """Waits until those that run are the members, and serve their shares under a leader."""

        def is_ready():
            for number, process in self.processes.items():
                assert process.poll() is None, self.log(number)
            info = self.info()
            servers = info["servers"]
            return (
                sorted(each["address"] for each in servers if each["state"] == "serving")
                == sorted(self.peers[number] for number in self.processes)
                and any(each["leader"] for each in servers)
                and len(servers) == len(self.processes)
                and info["moving_partitions"] == 0
            )

        eventually(is_ready)
        return self

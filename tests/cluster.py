"""Real servers, each a process that dies with the tests."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from support import PATIENCE_S, ROOT, SHOAL, cli, ip

HUB = "10.77.0.1"
# Runs of pytest that overlap each need their own, because a port is found before it is used.
PORTS = [int(end) for end in os.environ.get("SHOAL_PORTS", "10000-30000").split("-")]


def free_ports(count):
    """Consecutive, and below those that the system gives to outgoing connections."""
    while True:
        first = random.SystemRandom().randrange(*PORTS)
        try:
            for port in range(first, first + count):
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", port))
        except OSError:
            continue
        return list(range(first, first + count))


def mortal(*command):
    return ["setpriv", "--pdeathsig", "KILL", *map(str, command)]


def foreign(role, peer):
    """The command for a client that knows only the schemas."""
    return mortal(sys.executable, ROOT / "tests/integration/foreign_client.py", role, peer)


def eventually(holds):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def page(address, path):
    """Its status and its text."""
    try:
        with build_opener(ProxyHandler({})).open(f"http://{address}{path}", timeout=5) as answer:
            return answer.status, answer.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:
        return None, str(error)


def build_network(hosts):
    """A bridge here, and a namespace on it for each host. Nothing leads anywhere else."""
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run"], check=True)
    ip("link add hub up type bridge")
    ip(f"address add {HUB}/24 dev hub")
    for number, host in enumerate(hosts):
        ip(f"netns add host{number}")
        ip(f"link add wire{number} up master hub type veth peer name eth netns host{number}")
        ip(f"-n host{number} address add {host}/24 dev eth")
        ip(f"-n host{number} link set eth up")


def on_host(number):
    return ["ip", "netns", "exec", f"host{number}"]


class Cluster:
    def __init__(self, directory, servers, *flags, hosts=None, wrap=lambda rank: [], client=()):
        hosts = hosts or ["127.0.0.1"] * servers
        self.peers = [f"{h}:{port}" for h, port in zip(hosts, free_ports(servers), strict=True)]
        self.address = "shoal://" + ",".join(self.peers)
        self.directory, self.flags, self.wrap, self.client = directory, flags, wrap, client
        self.processes = {}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for rank in list(self.processes):
            self.kill(rank)
        for log in sorted(self.directory.glob("*.log")):
            print(log.name, *log.read_text().splitlines()[-30:], sep="\n")
        shutil.rmtree(self.directory)

    def command(self, rank):
        data, peers = self.directory / str(rank), ",".join(self.peers)
        return ["serve", "--data", data, "--peers", peers, "--rank", rank, *self.flags]

    def start(self, *ranks):
        for rank in ranks:
            with (self.directory / f"{rank}.log").open("a") as log:
                command = mortal(*self.wrap(rank), SHOAL, *self.command(rank))
                self.processes[rank] = subprocess.Popen(command, stderr=log)

    def log(self, rank):
        return (self.directory / f"{rank}.log").read_text()

    def kill(self, rank, how=signal.SIGKILL):
        """Returns its exit status."""
        process = self.processes.pop(rank)
        process.send_signal(how)
        return process.wait(PATIENCE_S)

    def pause(self, rank):
        self.processes[rank].send_signal(signal.SIGSTOP)

    def resume(self, rank):
        self.processes[rank].send_signal(signal.SIGCONT)

    def wipe(self, rank):
        shutil.rmtree(self.directory / str(rank))

    def states(self):
        """By rank, as `shoal info` shows them: such as "serving, version 3"."""
        lines = cli("info", self.address, "--timeout", 1, *self.client).stdout.splitlines()
        shown = {line.split()[0]: line.split(": ", 1)[1] for line in lines if " at " in line[:10]}
        return {int(rank): ", ".join(text.split(", ")[:2]) for rank, text in shown.items()}

    def ready(self, level=True):
        """Waits until every running server serves, and if `level` the same version."""

        def is_ready():
            for rank, process in self.processes.items():
                assert process.poll() is None, self.log(rank)
            states = self.states()
            running = {states.get(rank, "") for rank in self.processes}
            return all(s.startswith("serving") for s in running) and (
                len(running) == 1 or not level
            )

        eventually(is_ready)
        return self

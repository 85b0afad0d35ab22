"""A Shoal cluster on this machine, loaded with a benchmark graph."""

import os
import random
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import shoal
from network import FAR, NEAR, ON_FAR_HOST
from workspace import SHOAL


class Servers(ExitStack):
    """The last `far` servers run on the far host of network.py. `options` are shoal.open's.

    On `etcd`, it starts none of them, and opens no graph, until it is told to.
    """

    def __init__(
        self,
        graph: Path,
        count: int,
        replicas: int = 1,
        far: int = 0,
        etcd: str = "",
        **options: Any,
    ) -> None:
        super().__init__()
        first = random.randrange(10_000, 30_000)
        self.hosts = [NEAR if far else "127.0.0.1"] * (count - far) + [FAR] * far
        self.peers = ",".join(f"{host}:{first + rank}" for rank, host in enumerate(self.hosts))
        self.address, self.replicas = f"shoal://{self.peers}", replicas
        self.data = Path(self.enter_context(tempfile.TemporaryDirectory(dir=graph)))
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        self._folder, self._etcd = graph, etcd
        if not etcd:
            for rank in range(count):
                self.start(rank)
            self.open(**options)

    def open(self, **options: Any) -> None:
        self.graph = self.enter_context(shoal.open(self.address, **options))

    def load(self) -> "Servers":
        self.graph.load_edges(self._folder / "edges.tsv")
        self.graph.load_feature("x", self._folder / "x.npy")
        return self

    def start(self, rank: int) -> None:
        data, wrap = self.data / str(rank), []
        if self.hosts[rank] == FAR:  # Its files are at a path where the client finds none.
            files = self.data / f"{rank}.files"
            for directory in (data, files):
                directory.mkdir(exist_ok=True)
            wrap = [*ON_FAR_HOST, "sh", "-c", 'mount --bind "$1" "$2" && shift 2 && exec "$@"']
            wrap += ["sh", str(files), str(data)]
        command = [*wrap, "setpriv", "--pdeathsig", "KILL", SHOAL, "serve", "--data", data]
        command += ["--replicas", self.replicas]
        if self._etcd:
            command += ["--etcd", self._etcd, "--listen", self.peers.split(",")[rank]]
        else:
            command += ["--peers", self.peers, "--rank", rank]
        command += ["--insecure"] if FAR in self.hosts else []
        quiet = os.environ | {"SHOAL_LOG": "error"}
        process = self.enter_context(subprocess.Popen(list(map(str, command)), env=quiet))
        self.callback(process.kill)
        self.processes[rank] = process

"""A Shoal cluster on this machine, loaded with a benchmark graph."""

import os
import random
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import shoal
from workspace import SHOAL


class Servers(ExitStack):
    """With `bound`, rank 0 runs in this process."""

    def __init__(
        self, graph: Path, count: int, replicas: int = 1, bound: bool = False, loaded: bool = True
    ) -> None:
        super().__init__()
        first = random.randrange(10_000, 30_000)
        self.peers = ",".join(f"127.0.0.1:{first + rank}" for rank in range(count))
        self.address, self.replicas = f"shoal://{self.peers}", replicas
        self.data = Path(self.enter_context(tempfile.TemporaryDirectory(dir=graph)))
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        for rank in range(bound, count):
            self.start(rank)
        if bound:
            self.enter_context(
                shoal.serve(self.data / "0", peers=self.peers, rank=0, replicas=replicas)
            )
        self.graph = self.enter_context(shoal.open(self.address))
        if loaded:
            self.graph.load_edges(graph / "edges.tsv")
            self.graph.load_feature("x", graph / "x.npy")

    def start(self, rank: int) -> None:
        command = [
            "setpriv",
            "--pdeathsig",
            "KILL",
            SHOAL,
            "serve",
            "--data",
            self.data / str(rank),
        ]
        command += ["--peers", self.peers, "--rank", rank, "--replicas", self.replicas]
        quiet = os.environ | {"SHOAL_LOG": "error"}
        process = self.enter_context(subprocess.Popen(list(map(str, command)), env=quiet))
        self.callback(process.kill)
        self.processes[rank] = process

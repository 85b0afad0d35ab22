"""Running and stopping the servers of a cluster."""

from __future__ import annotations

import atexit
from collections.abc import Sequence

from shoal import _core
from shoal._arguments import Path, path_text, seconds, whole_number
from shoal._errors import Error

_running: set[Server] = set()


class Server:
    """One server of a cluster, from `shoal.serve`. It runs until it is closed or stopped."""

    def __init__(self, native: _core.ClusterServer) -> None:
        self._native = native
        _running.add(self)

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def address(self) -> str:
        """The cluster's address, for `shoal.open`."""
        return self._native.address()

    def wait(self) -> None:
        """Blocks until the server has stopped. Raises the failure, if one stopped it."""
        self._native.wait()

    def close(self) -> None:
        """Stops this server and gives up its directory."""
        self._native.close()
        _running.discard(self)


def serve(
    data: Path,
    *,
    peers: str | Sequence[str],
    rank: int | None = None,
    replicas: int = 1,
    partitions: int = 127,
    threads: int | None = None,
    listen: str | None = None,
    tls: Path | None = None,
    insecure: bool = False,
    metrics: str | None = None,
    config: Path | None = None,
    job_capacity: str | None = None,
) -> Server:
    """Starts a server on this process's threads, as `shoal serve` does, and returns at once.

    A graph that this process opens reaches the server with no socket. With no `rank`, it takes that
    of SHOAL_SERVER_RANK, `config`, torchrun or Slurm. "{rank}" in `data`, `listen` or `metrics`
    stands for it.
    """
    addresses = [peers] if isinstance(peers, str) else peers
    if not isinstance(addresses, Sequence) or not all(isinstance(a, str) for a in addresses):
        raise Error(f"peers is a list of HOST:PORT strings, not {peers!r}.")
    listed, settings = ",".join(addresses), path_text(config or "")
    if rank is None and (rank := _core.find_rank(listed, settings)) is None:
        raise Error("The server needs its rank. Pass it, or start it with srun or torchrun.")
    rank = whole_number(rank, "rank", high=2**31)
    options = _core.ClusterServerOptions(
        directory=_core.with_rank(path_text(data), rank),
        peers=listed,
        rank=rank,
        replicas=whole_number(replicas, "replicas", low=1, high=2**31),
        partitions=whole_number(partitions, "partitions", low=1, high=2**31),
        threads=0 if threads is None else whole_number(threads, "threads", low=1),
        listen=_core.with_rank(str(listen or ""), rank),
        tls=path_text(tls or ""),
        insecure=bool(insecure),
    )
    options.metrics = _core.with_rank(str(metrics or ""), rank)
    options.config, options.job_capacity = settings, str(job_capacity or "")
    return Server(_core.ClusterServer(options))


def stop(address: str, *, timeout: float = 30.0, tls: Path | None = None) -> int:
    """Stops every server of a cluster, and returns how many were running."""
    return _core.stop(str(address), seconds(timeout), path_text(tls or ""))


@atexit.register
def _close_all() -> None:
    for server in list(_running):
        server.close()

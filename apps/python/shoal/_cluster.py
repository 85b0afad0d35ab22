"""Running and stopping the servers of a cluster."""

from __future__ import annotations

import atexit
from collections.abc import Sequence

from shoal import _core
from shoal._arguments import Path, path_text, seconds, whole_number
from shoal._closing import Closing
from shoal._errors import Error

_running: set[Server] = set()


class Server(Closing):
    """One server of a cluster, from `shoal.serve`. It runs until it is closed or stopped."""

    def __init__(self, native: _core.ClusterServer) -> None:
        self._native = native
        _running.add(self)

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
    data: Path | None = None,
    *,
    peers: str | Sequence[str] | None = None,
    rank: int | None = None,
    replicas: int | None = None,
    partitions: int | None = None,
    threads: int | None = None,
    listen: str | None = None,
    tls: Path | None = None,
    insecure: bool | None = None,
    allow_other_users: bool | None = None,
    connections_max: int | None = None,
    metrics: str | None = None,
    config: Path | None = None,
    job_capacity: str | None = None,
    feature_cache: str | int | None = None,
) -> Server:
    """Starts a server on this process's threads, as `shoal serve` does, and returns at once.

    A graph that this process opens reaches the server with no socket. An argument that is left out
    comes from its variable, such as SHOAL_SERVER_RANK, and else from `config`. With no rank, it
    takes torchrun's or Slurm's. "{rank}" in `data`, `listen` or `metrics` stands for the rank.

    Without `tls`, it admits only this user, unless `allow_other_users` or `insecure` is true.
    """
    if isinstance(peers, Sequence) and all(isinstance(peer, str) for peer in peers):
        peers = peers if isinstance(peers, str) else ",".join(peers)
    elif peers is not None:
        raise Error(f"peers is a list of HOST:PORT strings, not {peers!r}.")
    texts = {"data": data, "peers": peers, "listen": listen, "tls": tls, "metrics": metrics}
    texts |= {"config": config or None, "job_capacity": job_capacity}
    counts = {"rank": rank, "replicas": replicas, "partitions": partitions, "threads": threads}
    counts |= {"connections_max": connections_max}
    switches = {"insecure": insecure, "allow_other_users": allow_other_users}
    flags = {name: path_text(text) for name, text in texts.items() if text is not None}
    flags |= {name: str(bool(on)) for name, on in switches.items() if on is not None}
    if feature_cache is not None:
        flags["feature_cache"] = str(feature_cache)
    for name, count in counts.items():
        if count is not None:
            flags[name] = str(whole_number(count, name, 0 if name == "rank" else 1, 2**31))
    return Server(_core.ClusterServer({n.replace("_", "-"): text for n, text in flags.items()}))


def stop(address: str, *, timeout: float = 30.0, tls: Path | None = None) -> int:
    """Stops every server of a cluster, and returns how many were running."""
    return _core.stop(str(address), seconds(timeout), path_text(tls or ""))


@atexit.register
def _close_all() -> None:
    for server in list(_running):
        server.close()

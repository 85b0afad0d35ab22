"""Running and stopping the servers of a cluster."""

from __future__ import annotations

import atexit
import os
from collections.abc import Sequence
from typing import Any

from shoal import _core
from shoal._arguments import Path, path_text, seconds, whole_number
from shoal._closing import Closing
from shoal._errors import Error

_FLAGS = {"true": True, "1": True, "false": False, "0": False}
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
) -> Server:
    """Starts a server on this process's threads, as `shoal serve` does, and returns at once.

    A graph that this process opens reaches the server with no socket. An argument that is left out
    comes from its variable, such as SHOAL_SERVER_RANK, and else from `config`. With no rank, it
    takes torchrun's or Slurm's. "{rank}" in `data`, `listen` or `metrics` stands for the rank.

    Without `tls`, it admits only this user, unless `allow_other_users` or `insecure` is true.
    """
    file = path_text(config or os.environ.get("SHOAL_SERVER_CONFIG", ""))
    settings = _core.server_settings(file)

    def text(name: str, given: Path | None) -> str:
        return settings.get(name, "") if given is None else path_text(given)

    def count(name: str, given: Any, default: int, low: int = 1) -> int:
        if given is None and name in settings:
            given = int(settings[name]) if settings[name].isdecimal() else settings[name]
        return default if given is None else whole_number(given, name, low, high=2**31)

    def flag(name: str, given: bool | None) -> bool:
        if given is None and (given := _FLAGS.get(settings.get(name, "0").lower())) is None:
            raise Error(f"The setting {name} is true or false, not {settings[name]!r}.")
        return bool(given)

    addresses = [text("peers", peers)] if isinstance(peers, str | None) else peers
    if not isinstance(addresses, Sequence) or not all(isinstance(a, str) for a in addresses):
        raise Error(f"peers is a list of HOST:PORT strings, not {peers!r}.")
    listed, directory = ",".join(addresses), text("data", data)
    if not listed or not directory:
        raise Error("A server needs data and peers. Pass them, or set them in the config file.")
    if rank is None and "rank" not in settings and (rank := _core.launcher_rank(listed)) is None:
        raise Error("The server needs its rank. Pass it, or start it with srun or torchrun.")
    rank = count("rank", rank, 0, low=0)
    options = _core.ClusterServerOptions(
        directory=_core.with_rank(directory, rank),
        peers=listed,
        rank=rank,
        replicas=count("replicas", replicas, 1),
        partitions=count("partitions", partitions, 127),
        threads=count("threads", threads, 0),
        listen=_core.with_rank(text("listen", listen), rank),
        tls=text("tls", tls),
        insecure=flag("insecure", insecure),
    )
    options.allow_other_users = flag("allow-other-users", allow_other_users)
    options.connections_max = count("connections-max", connections_max, options.connections_max)
    options.metrics = _core.with_rank(text("metrics", metrics), rank)
    options.config, options.job_capacity = file, text("job-capacity", job_capacity)
    return Server(_core.ClusterServer(options))


def stop(address: str, *, timeout: float = 30.0, tls: Path | None = None) -> int:
    """Stops every server of a cluster, and returns how many were running."""
    return _core.stop(str(address), seconds(timeout), path_text(tls or ""))


@atexit.register
def _close_all() -> None:
    for server in list(_running):
        server.close()

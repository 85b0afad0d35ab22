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


def _with_commas(items: str | Sequence[str] | None, name: str, kind: str) -> str | None:
    if items is None or isinstance(items, str):
        return items
    if isinstance(items, Sequence) and all(isinstance(item, str) for item in items):
        return ",".join(items)
    raise Error(f"{name} is a list of {kind} strings, not {items!r}.")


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
    etcd: str | Sequence[str] | None = None,
    name: str | None = None,
    advertise: str | None = None,
    etcd_tls: Path | None = None,
    repair_delay: int | None = None,
    move_rate: str | int | None = None,
    stay_when_drained: bool | None = None,
) -> Server:
    """Starts a server on this process's threads, as `shoal serve` does, and returns at once.

    A graph that this process opens reaches the server with no socket. An argument that is left out
    comes from its variable, such as SHOAL_SERVER_RANK, and else from `config`. With no rank, it
    takes torchrun's or Slurm's. "{rank}" in `data`, `listen` or `metrics` stands for the rank.

    With `etcd` and `listen` in place of `peers` and `rank`, it joins the cluster of that `name`.

    Without `tls`, it admits only this user, unless `allow_other_users` or `insecure` is true.
    """
    texts = {"data": data, "listen": listen, "tls": tls, "metrics": metrics}
    texts |= {"peers": _with_commas(peers, "peers", "HOST:PORT")}
    texts |= {"config": config or None, "job_capacity": job_capacity}
    texts |= {"etcd": _with_commas(etcd, "etcd", "URL"), "etcd_tls": etcd_tls}
    texts |= {"name": name, "advertise": advertise}
    counts = {"rank": rank, "replicas": replicas, "partitions": partitions, "threads": threads}
    counts |= {"connections_max": connections_max, "repair_delay": repair_delay}
    switches = {"insecure": insecure, "allow_other_users": allow_other_users}
    switches |= {"stay_when_drained": stay_when_drained}
    sizes = {"feature_cache": feature_cache, "move_rate": move_rate}
    flags = {flag: path_text(text) for flag, text in texts.items() if text is not None}
    flags |= {flag: str(bool(on)) for flag, on in switches.items() if on is not None}
    flags |= {flag: str(size) for flag, size in sizes.items() if size is not None}
    for flag, count in counts.items():
        if count is not None:
            least = 0 if flag in ("rank", "repair_delay") else 1
            flags[flag] = str(whole_number(count, flag, least, 2**31))
    return Server(_core.ClusterServer({n.replace("_", "-"): text for n, text in flags.items()}))


def stop(address: str, *, timeout: float = 30.0, tls: Path | None = None) -> int:
    """Stops every server of a cluster, and returns how many were running."""
    return _core.stop(str(address), seconds(timeout), path_text(tls or ""))


def drain(address: str, server: str, *, timeout: float = 30.0, tls: Path | None = None) -> None:
    """Moves the partitions of the `server` at HOST:PORT to the others, and waits until it leaves.

    The cluster must be on etcd. It fails if nothing moves for `timeout` seconds.
    """
    _core.drain(str(address), str(server), seconds(timeout), path_text(tls or ""))


@atexit.register
def _close_all() -> None:
    for server in list(_running):
        server.close()

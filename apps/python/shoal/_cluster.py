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
    """A server that runs in this process, from `shoal.serve`. It runs until closed or stopped."""

    def __init__(self, native: _core.ClusterServer) -> None:
        self._native = native
        _running.add(self)

    @property
    def address(self) -> str:
        """The cluster's address, which clients pass to `shoal.open`."""
        return self._native.address()

    def wait(self) -> None:
        """Waits until the server has stopped. If a failure stopped it, this raises that failure."""
        self._native.wait()

    def close(self) -> None:
        """Stops this server, so that another can use its directory. The other servers go on."""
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
    """Starts one server of a cluster in this process, as `shoal serve` does, and returns at once.

    An argument that you leave out is taken from its environment variable, such as
    SHOAL_SERVER_RANK, or else from the `config` file. A graph that this process opens reaches the
    server without a socket.

    Args:
        data: The directory for this server's share of the graph. Here, and in `listen` and
            `metrics`, "{rank}" stands for the server's rank.
        peers: The HOST:PORT of every server, in order of rank.
        rank: This server's position in `peers`. By default it is the rank that torchrun or Slurm
            has given the process.
        replicas: How many servers hold each part of the graph.
        partitions: How many parts the graph is cut into.
        threads: The most cores to keep busy.
        listen: The HOST:PORT to accept connections on.
        tls: The directory of the server's certificates. Without it, the server admits only the user
            who started it.
        insecure: Whether to admit, without TLS, anyone who can reach the server.
        allow_other_users: Whether to admit, without TLS, this machine's other users.
        connections_max: The most connections to accept at a time.
        metrics: The HOST:PORT to serve Prometheus metrics on.
        config: A file of settings.
        job_capacity: How much of the server's resources jobs may take, such as "[memory=50%]".
        feature_cache: The memory for the most used rows of features on disk, such as "4Gi".
        etcd: The URLs of etcd. With this and `listen` in place of `peers` and `rank`, the server
            joins a cluster that can grow and shrink.
        name: The name of the cluster on etcd.
        advertise: The address that others reach this server at, if that is not `listen`.
        etcd_tls: The directory of the certificates for etcd.
        repair_delay: How many seconds a server may be down before its data is copied to others.
        move_rate: The most bytes of other servers' data to receive in a second.
        stay_when_drained: Whether the server keeps running once `drain` has emptied it.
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
    """Stops every server of the cluster at `address`, and returns how many were running.

    `timeout` and `tls` are as in `shoal.open`.
    """
    return _core.stop(str(address), seconds(timeout), path_text(tls or ""))


def drain(address: str, server: str, *, timeout: float = 30.0, tls: Path | None = None) -> None:
    """Moves one server's data to the other servers, and waits until it has left the cluster.

    `address` is that of the cluster, which must be on etcd, and `server` is the HOST:PORT of the
    one to remove. The call fails if nothing moves for `timeout` seconds.
    """
    _core.drain(str(address), str(server), seconds(timeout), path_text(tls or ""))


@atexit.register
def _close_all() -> None:
    for server in list(_running):
        server.close()

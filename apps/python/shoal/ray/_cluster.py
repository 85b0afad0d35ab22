"""A cluster whose servers are Ray actors."""

from __future__ import annotations

import os
import tempfile
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, Literal

import ray

from shoal import _core, _graph
from shoal._arguments import Path, path_text, whole_number
from shoal._closing import Closing
from shoal._errors import Error
from shoal.ray import _placement as placement
from shoal.ray._calls import Bundle, Deadline, checked_bundle, on_host, options_for, require_ray
from shoal.ray._files import Files, credentials, unpacked
from shoal.ray._server import Sections, ServerActor, cores_of, settings_for

_CERTIFICATE_DAYS = 3650
_STOP_S = 10.0


class Cluster(Closing):
    """Shoal's servers on Ray, from `start`. They end when you close this, or your process ends.

    You can pass it to a Ray task or actor, which can then `open` the graph. Closing such a copy
    does not stop the servers.
    """

    def __init__(self, address: str, client: Files) -> None:
        self.address = address
        """The cluster's address, for `shoal.open`."""
        self._client = client
        self._graphs: weakref.WeakSet[_graph.Graph] = weakref.WeakSet()
        self._servers: list[Any] = []
        self._stack = ExitStack()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cluster, (self.address, self._client)

    @cached_property
    def tls(self) -> str | None:
        """A directory on this machine with the client's certificates, or None if TLS is off.

        Pass it as `tls=` to `shoal.open`, or set SHOAL_TLS to it for the command line.
        """
        return self._stack.enter_context(unpacked(self._client))

    def open(self, **options: Any) -> _graph.Graph:
        """Opens the cluster's graph. The `options` are those of `shoal.open`, apart from `tls`."""
        graph = _graph.open(self.address, tls=self.tls, **options)
        self._graphs.add(graph)
        return graph

    def close(self) -> None:
        """Closes the graphs that it opened, and stops the servers. Their data stays on disk."""
        with self._stack:
            vars(self).pop("tls", None)
            for graph in list(self._graphs):
                graph.close()


def start(
    data: Path,
    bundles: Sequence[Bundle],
    *,
    replicas: int = 1,
    partitions: int = 127,
    strategy: Literal["SPREAD", "STRICT_SPREAD", "PACK", "STRICT_PACK"] = "SPREAD",
    port: int | None = None,
    metrics_port: int | None = None,
    tls: Path | None = None,
    insecure: bool = False,
    job_capacity: str | None = None,
    devices: Sections | None = None,
    etcd: str | Sequence[str] | None = None,
    name: str | None = None,
    etcd_tls: Path | None = None,
    timeout: float = 120.0,
) -> Cluster:
    """Starts a cluster of Shoal's servers as Ray actors, and returns it once they all serve.

    Call `ray.init` first. Ray restarts a server that dies, on the same machine and at the same
    address.

    Args:
        data: The directory for the graph. The server of rank r keeps its share in `data`/r on its
            own machine.
        bundles: A dict of Ray's resources for each server, such as `[{"CPU": 4}] * 3`.
        replicas: How many servers hold each part of the graph.
        partitions: How many parts the graph is cut into.
        strategy: How Ray places the servers. Only "STRICT_SPREAD" is sure to give each a machine of
            its own.
        port: The port of rank 0, which the other ranks' follow. By default it finds free ones.
        metrics_port: The same for Prometheus metrics. By default they are not served.
        tls: A directory of your own certificates. By default it makes new ones.
        insecure: Whether to go without TLS. The servers then admit anyone who can reach them.
        job_capacity: How much of a server's resources jobs may take, such as "[memory=50%]".
        devices: The sections of a settings file, such as `{"fpga": {"kernel": "/opt/k.aocx"}}`.
        etcd: The URLs of etcd. With it, writes go on when any one server is down, and a server
            whose machine dies comes back on another.
        name: The name of the cluster on etcd.
        etcd_tls: The directory of the certificates for etcd, which must be on every machine.
        timeout: How many seconds the whole start may take.
    """
    bundles, deadline = _checked(bundles), Deadline(timeout)
    ranks = range(len(bundles))
    directories = [os.path.join(os.path.abspath(path_text(data)), str(rank)) for rank in ranks]
    ports, metrics = _ports(port, "port", ranks), _ports(metrics_port, "metrics_port", ranks)
    settings = [settings_for(bundle, _checked_devices(devices)) for bundle in bundles]
    with _certificates(tls, insecure) as folder:
        server, client = credentials(folder, "server"), credentials(folder, "client")
    require_ray()

    hosts = placement.choose_hosts(bundles, directories, strategy, deadline)
    with ExitStack() as undo:
        cluster = undo.enter_context(Cluster("", client))
        places: list[Any]
        if etcd is None:
            ports = ports or placement.choose_ports(hosts, deadline)
            peers = list(map(placement.address_of, hosts, ports))
            joining: list[dict[str, Any]] = [{"peers": peers, "rank": rank} for rank in ranks]
            # Ray would otherwise move the bundle of a machine that dies, away from its address.
            pinned = [{**bundles[rank], **on_host(hosts[rank])} for rank in ranks]
            group = cluster._stack.enter_context(placement.reserved(pinned, strategy, deadline))
            places = [placement.in_bundle(group, rank) for rank in ranks]
        else:
            joining = [{"etcd": etcd}] * len(ranks)
            places = list(map(placement.preferring, hosts))
        cluster._stack.callback(_stop, cluster._servers)
        for rank in ranks:
            arguments = joining[rank] | {
                "data": directories[rank],
                "replicas": replicas,
                "partitions": partitions,
                "threads": cores_of(bundles[rank]),
                "insecure": insecure,
                "job_capacity": job_capacity,
                "name": name,
                "etcd_tls": etcd_tls and os.path.abspath(path_text(etcd_tls)),
            }
            actor: Any = ray.remote(ServerActor).options(
                **options_for(bundles[rank]),
                scheduling_strategy=places[rank],
                max_restarts=-1,
                max_task_retries=-1,
            )
            own_ports = [ports[rank]] if ports else placement.ports_for(rank, len(ranks))
            own_metrics = metrics[rank] if metrics else None
            cluster._servers.append(
                actor.remote(arguments, own_ports, own_metrics, settings[rank], server)
            )
        _await_serving(cluster, deadline)
        undo.pop_all()
    return cluster


def _checked(bundles: Any) -> list[dict[str, float]]:
    if not isinstance(bundles, list | tuple) or not bundles:
        raise Error(
            f'bundles has a dict for each server, such as [{{"CPU": 4}}] * 3, not {bundles!r}.'
        )
    checked = [checked_bundle(bundle) for bundle in bundles]
    if not all("CPU" in bundle for bundle in checked):
        raise Error('Each bundle needs some "CPU", which gives its server\'s threads.')
    return checked


def _checked_devices(devices: Any) -> Sections:
    sections = {} if devices is None else devices
    if isinstance(sections, Mapping) and all(isinstance(s, Mapping) for s in sections.values()):
        if "resources" in sections:
            raise Error("A server's resources come from its bundle. Move them there from devices.")
        return sections
    raise Error(f'devices has a dict for each kind, such as {{"opencl": {{}}}}, not {devices!r}.')


def _ports(first: int | None, what: str, ranks: range) -> list[int]:
    if first is None:
        return []
    return [whole_number(first, what, 1, 2**16 - len(ranks)) + rank for rank in ranks]


@contextmanager
def _certificates(tls: Path | None, insecure: bool) -> Iterator[Path | None]:
    if tls or insecure:
        yield tls
        return
    with tempfile.TemporaryDirectory(prefix="shoal-") as parent:
        _core.make_certificates(os.path.join(parent, "tls"), _CERTIFICATE_DAYS)
        yield os.path.join(parent, "tls")


def _await_serving(cluster: Cluster, deadline: Deadline) -> None:
    while True:
        asked = [server.state.remote() for server in cluster._servers]
        states = Deadline(max(deadline.left(), _STOP_S)).get(
            asked, "start the servers' actors", "Its log says why."
        )
        for rank, (address, failure) in enumerate(states):
            if failure:
                raise Error(f"Server {rank}, at {address}, failed: {failure.message}", failure.code)
        peers = [address for address, _ in states]
        cluster.address = "shoal://" + ",".join(peers)
        if not (lag := _lag(cluster, peers)):
            return
        if not deadline.left():
            raise Error(
                f"The servers do not all serve after {deadline.timeout:g} s. {lag} Check that "
                "the machines reach each other's ports, or raise the timeout.",
                "timeout",
            )
        time.sleep(0.05)


def _lag(cluster: Cluster, peers: list[str]) -> str:
    """Why the cluster does not serve yet, or nothing if it does."""
    try:
        with cluster.open(threads=1, timeout=2.0) as graph:
            servers = graph.info()["servers"]
    except Error as error:
        return error.message
    states = {server["address"]: server["state"] for server in servers}
    return " ".join(
        f"The server at {peer} is {states.get(peer, 'joining')}."
        for peer in peers
        if states.get(peer) != "serving"
    )


def _stop(servers: list[Any]) -> None:
    if not servers or not ray.is_initialized():
        return
    # Asked first, so that the directories are free on return.
    closing = [server.close.remote() for server in servers]
    ray.wait(closing, num_returns=len(closing), timeout=_STOP_S)
    for server in servers:
        ray.kill(server)

"""Finds each server a machine and a port."""

from __future__ import annotations

import os
import random
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import (
    NodeAffinitySchedulingStrategy,
    PlacementGroupSchedulingStrategy,
)

from shoal._errors import Error
from shoal.ray._calls import OUTSIDE_GROUP, Bundle, Deadline, on_host

# Above those of Ray's workers, and below those that the system gives to outgoing connections.
_PORTS = range(20_000, 32_768)


def choose_hosts(
    bundles: Sequence[Bundle], directories: Sequence[str], strategy: str, deadline: Deadline
) -> list[str]:
    """By rank: the one machine that holds its directory, or else the one that Ray picks."""
    hosts = sorted({n["NodeManagerAddress"] for n in _live_nodes() if "CPU" in n["Resources"]})
    held = _ask([(host, _held, directories) for host in hosts], deadline)
    wishes = []
    for bundle, directory in zip(bundles, directories, strict=True):
        holders = [host for host, found in zip(hosts, held, strict=True) if directory in found]
        wishes.append({**bundle, **(on_host(holders[0]) if len(holders) == 1 else {})})
    with reserved(wishes, strategy, deadline) as group:
        placed = ray.util.placement_group_table(group)["bundles_to_node_id"]
        addresses = {node["NodeID"]: node["NodeManagerAddress"] for node in ray.nodes()}
        return [addresses[placed[rank]] for rank in range(len(bundles))]


def choose_ports(hosts: Sequence[str], deadline: Deadline) -> list[int]:
    calls = [(host, free_port, ports_for(rank, len(hosts))) for rank, host in enumerate(hosts)]
    return _ask(calls, deadline)


def ports_for(rank: int, servers: int) -> range:
    """The ranks' candidates differ, for servers that share a machine."""
    return _PORTS[rank::servers]


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@contextmanager
def reserved(
    bundles: Sequence[Bundle], strategy: str, deadline: Deadline
) -> Iterator[PlacementGroup]:
    try:
        group = ray.util.placement_group([dict(bundle) for bundle in bundles], strategy)
    except ValueError as error:
        raise Error(f"Ray refuses the bundles {list(bundles)}: {error}") from None
    try:
        if not group.wait(deadline.left()):
            free = {k: v for k, v in ray.available_resources().items() if ":" not in k}
            raise Error(
                f"Ray found no room for the bundles {list(bundles)} within {deadline.timeout:g} s. "
                f"Its machines have {free} free in all. Ask for less, or add machines.",
                "insufficient_resources",
            )
        yield group
    finally:
        if ray.is_initialized():
            ray.util.remove_placement_group(group)


def in_bundle(group: PlacementGroup, rank: int) -> PlacementGroupSchedulingStrategy:
    return PlacementGroupSchedulingStrategy(group, rank)


def preferring(host: str) -> NodeAffinitySchedulingStrategy:
    """On that machine for as long as it lives, and then on any."""
    node = next(node for node in _live_nodes() if node["NodeManagerAddress"] == host)
    return NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)


def _live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _ask(calls: Sequence[tuple[str, Callable[[Any], Any], Any]], deadline: Deadline) -> list[Any]:
    """Calls each function, with its argument, on its machine."""
    answers = [
        ray.remote(num_cpus=0, resources=on_host(host), **OUTSIDE_GROUP)(function).remote(argument)
        for host, function, argument in calls
    ]
    return deadline.get(answers, "run a task on each machine", "`ray status` shows their state.")


def _held(directories: Sequence[str]) -> list[str]:
    return [each for each in directories if os.path.isdir(each) and os.listdir(each)]


def free_port(ports: Sequence[int]) -> int:
    host = ray.util.get_node_ip_address()
    for port in random.SystemRandom().sample(ports, len(ports)):
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            try:
                probe.bind((host, port))
            except OSError:
                continue
            return port
    raise Error(f"{host} has no free port from {ports[0]} to {ports[-1]}. Pass port=.")

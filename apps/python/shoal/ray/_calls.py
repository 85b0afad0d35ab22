"""Calls on Ray, with deadlines and with Shoal's errors."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Any, TypeAlias

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from shoal._arguments import real_number, seconds
from shoal._errors import Error

Bundle: TypeAlias = Mapping[str, float]
"""Resources by Ray's names, such as {"CPU": 4, "memory": 2**30}."""

OUTSIDE_GROUP: dict[str, Any] = {"scheduling_strategy": "DEFAULT"}
"""Ray Tune would put a trial's tasks and actors in its placement group, which has no room."""

_TIMEOUT_MAX_S = 1e6  # Ray cannot take infinity.


def require_ray() -> None:
    # Ray would otherwise start a cluster of its own, with settings that nobody chose.
    if not ray.is_initialized():
        raise Error("This process is not connected to Ray. Call ray.init() first.", "not_ready")


def checked_bundle(bundle: Any) -> dict[str, float]:
    if not isinstance(bundle, Mapping) or not all(isinstance(name, str) for name in bundle):
        raise Error(f'Ray\'s resources are a dict such as {{"CPU": 4}}, not {bundle!r}.')
    amounts = {name: real_number(amount, name) for name, amount in bundle.items()}
    if not all(0 <= amount < math.inf for amount in amounts.values()):
        raise Error(f"A resource's amount is a finite number from 0, unlike one in {bundle!r}.")
    return {name: amount for name, amount in amounts.items() if amount}


def checked_timeout(timeout: Any) -> float:
    if not seconds(timeout) > 0:
        raise Error(f"timeout is a number of seconds above 0, not {timeout!r}.")
    return min(float(timeout), _TIMEOUT_MAX_S)


def options_for(bundle: Bundle) -> dict[str, Any]:
    """The options of a task or an actor that takes these resources."""
    rest = dict(bundle)
    own = {"num_cpus": "CPU", "num_gpus": "GPU", "memory": "memory"}
    return {option: rest.pop(name, 0) for option, name in own.items()} | {"resources": rest}


def on_host(host: str) -> dict[str, float]:
    """A resource that only this machine has. Unlike a Ray node's id, it outlives a reboot."""
    return {f"node:{host}": 0.001}


def cause_of(error: RayError) -> str:
    cause = error.cause if isinstance(error, RayTaskError) else error
    return f"{type(cause).__name__}: {cause}"


class Deadline:
    def __init__(self, timeout: float) -> None:
        self.timeout = checked_timeout(timeout)
        self._end = time.monotonic() + self.timeout

    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def get(self, references: list[Any], action: str, remedy: str) -> list[Any]:
        try:
            return list(ray.get(references, timeout=self.left()))
        except GetTimeoutError:
            message = f"Ray did not {action} within {self.timeout:g} s. {remedy}"
            raise Error(message, "timeout") from None
        except RayError as error:
            raise Error(f"Ray could not {action}. {cause_of(error)}", "unavailable") from error

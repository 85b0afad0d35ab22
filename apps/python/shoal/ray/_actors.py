"""A job's workers as Ray actors."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError

from shoal import _core
from shoal._arguments import Path, whole_number
from shoal._errors import Error
from shoal._graph import Snapshot
from shoal._job import Job
from shoal._pool import Connect, Endings, Main, Pool
from shoal._worker import Task, Worker, attach
from shoal.ray._calls import (
    OUTSIDE_GROUP,
    Bundle,
    cause_of,
    checked_bundle,
    checked_timeout,
    on_host,
    options_for,
    require_ray,
)
from shoal.ray._files import Files, credentials, unpacked

_RESTARTS = 3


class Actors(Pool):
    """Ray actors that do the work of a job. Call `run`, or pass it to `shoal.pyg.infer`.

    The actors start anew for each call, and end with it.

    Args:
        count: How many actors to start.
        resources: What each actor takes from Ray. By default it is one CPU.
        timeout: A call fails if no actor works on it for this many seconds.
    """

    def __init__(
        self, count: int, *, resources: Bundle | None = None, timeout: float = 120.0
    ) -> None:
        self.count = whole_number(count, "count", low=1, high=2**16)
        self.timeout = checked_timeout(timeout)
        self._bundle = checked_bundle({"CPU": 1} if resources is None else resources)
        self.remedy = (
            f"Each needs {self._bundle} from Ray, beyond the servers' bundles. `ray status` shows "
            "what is free."
        )

    def run(self, job: Job, body: Callable[[Task, Snapshot], object]) -> None:
        """Calls `body(task, graph)` on the actors for each task, and waits until the job is done.

        `graph` is a snapshot at the job's version. If `body` raises, its task runs again, as often
        as the job's `tries` allow.
        """
        with self._start(partial(_loop, job.name, body), job.address, job._graph._tls) as endings:
            self._wait(job, endings)

    @contextmanager
    def _start(self, main: Main, address: str, tls: Path | None) -> Iterator[Endings]:
        require_ray()
        bundle, client = self._bundle, {}
        if _core.names_cluster(address):
            client = credentials(tls or os.environ.get("SHOAL_TLS"), "client")
        else:  # Only this machine reaches an embedded graph.
            bundle = bundle | on_host(ray.util.get_node_ip_address())
            address = os.path.abspath(address) if os.path.isdir(address) else address
        try:
            pickled = ray.put(cloudpickle.dumps(main))
            actor: Any = ray.remote(_Worker).options(
                **options_for(bundle),
                **OUTSIDE_GROUP,
                max_restarts=_RESTARTS,
                max_task_retries=_RESTARTS,
            )
        except Exception as error:
            raise Error(f"The work cannot be sent to Ray's actors: {error}") from error
        actors = []
        try:
            for _ in range(self.count):
                actors.append(actor.remote())
            yield partial(_endings, [each.work.remote(pickled, address, client) for each in actors])
        finally:
            for each in actors:
                ray.kill(each)


class _Worker:
    def work(self, main: bytes, address: str, client: Files) -> None:
        def connect(name: str) -> Worker:
            with unpacked(client) as tls:  # Read once, so a killed actor leaves no key on disk.
                return attach(address, name, tls=tls)

        cloudpickle.loads(main)(connect)


def _loop(name: str, body: Callable[[Task, Snapshot], object], connect: Connect) -> None:
    with connect(name) as worker:
        for task in worker:
            try:
                body(task, worker.graph)
            except Exception as error:
                task.fail(error)


def _endings(calls: list[Any]) -> list[str]:
    endings = []
    for call in ray.wait(calls, num_returns=len(calls), timeout=0)[0]:
        try:
            ray.get(call)
            endings.append("It found no more tasks.")
        except RayError as error:
            endings.append(cause_of(error))
    return endings

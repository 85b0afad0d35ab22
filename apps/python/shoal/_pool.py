"""Workers that a job's owner starts itself, and its wait for them."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeAlias

from shoal import _core
from shoal._arguments import Path
from shoal._errors import Error
from shoal._job import Job
from shoal._worker import Worker

Connect: TypeAlias = Callable[[str], Worker]
"""Attaches to the owner's job of this name."""
Main: TypeAlias = Callable[[Connect], None]
Endings: TypeAlias = Callable[[], list[str]]
"""How each worker ended, for those that have."""


class Pool(ABC):
    count: int
    timeout: float
    remedy: str
    """What to check if no worker takes a task."""

    @abstractmethod
    def _start(self, main: Main, address: str, tls: Path | None) -> AbstractContextManager[Endings]:
        """Runs `main` in each worker. Leaving the block kills them."""

    def _wait(self, job: Job, endings: Endings) -> None:
        unattended = _core.StallTimer(self.timeout)
        while True:
            ended = endings()  # First, because workers also end when the job does.
            progress = job.progress()
            if progress.state != "running":
                return job.wait()
            if len(ended) == self.count:
                causes = "; ".join(dict.fromkeys(ended))
                raise Error(f"Every worker of job {job.name!r} has ended: {causes}", "task_failed")
            if progress.running:
                unattended.reset()
            elif unattended.has_expired(progress.done):
                message = f"No worker has worked on job {job.name!r} for {self.timeout:g} s."
                raise Error(f"{message} {self.remedy}", "timeout")
            time.sleep(0.01)

"""Workers in forked processes."""

from __future__ import annotations

import multiprocessing
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.process import BaseProcess

import torch

from shoal._arguments import Path, whole_number
from shoal._errors import Error
from shoal._pool import Endings, Main, Pool
from shoal._worker import attach


class Forks(Pool):
    timeout = 120.0
    remedy = "The forked workers are stuck. Pass workers=0, or use join."

    def __init__(self, count: int) -> None:
        self.count = whole_number(count, "workers", high=1024)

    @contextmanager
    def _start(self, main: Main, address: str, tls: Path | None) -> Iterator[Endings]:
        fork, arguments = multiprocessing.get_context("fork"), (main, address, tls, os.getpid())
        processes: list[BaseProcess] = []
        try:
            for _ in range(self.count):
                processes.append(fork.Process(target=_work, args=arguments, daemon=True))
                processes[-1].start()
            yield lambda: [f"status {p.exitcode}" for p in processes if not p.is_alive()]
        finally:
            for process in processes:
                if process.pid is not None:
                    process.kill()
                    process.join()


def _work(main: Main, address: str, tls: Path | None, owner: int) -> None:
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    threading.Thread(target=_end_with, args=(owner,), daemon=True).start()
    try:
        main(partial(attach, address, tls=tls))
    except KeyboardInterrupt:
        pass
    except Error as error:
        if error.code not in ("task_failed", "unknown_job"):  # The owner reports those.
            raise


def _end_with(owner: int) -> None:
    while os.getppid() == owner:
        time.sleep(0.2)
    os._exit(1)

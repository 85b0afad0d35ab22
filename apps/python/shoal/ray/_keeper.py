"""The actor that holds one server."""

from __future__ import annotations

import json
import logging
import math
import os
import threading
from collections.abc import Mapping
from typing import Any, TypeAlias

from shoal._cluster import Server, serve
from shoal._errors import Error
from shoal.ray._calls import Bundle
from shoal.ray._files import Files, unpacked

Sections: TypeAlias = Mapping[str, Mapping[str, Any]]

_log = logging.getLogger("shoal")
_PAUSE_S = 1.0


class Keeper:
    """Ray restarts this actor if its process dies, and it restarts a server that fails in it.

    Ray gives up on an actor whose constructor raises, so a thread does the starting.
    """

    def __init__(self, arguments: dict[str, Any], settings: bytes, credentials: Files) -> None:
        self._arguments, self._credentials = arguments, credentials
        self._files = credentials | {"shoal.toml": settings}
        self._server: Server | None = None
        self._failure: Error | None = None
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._keep, daemon=True).start()

    def failure(self) -> Error | None:
        """What last ended the server, or kept it from starting."""
        return self._failure

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._server:
                self._server.close()

    def _keep(self) -> None:
        while True:
            try:
                with self._lock:
                    if self._closed.is_set():
                        return
                    server = self._server = self._serve()
                with server:
                    return server.wait()  # It was told to stop, and stays so.
            except (Error, OSError) as error:
                failure = error if isinstance(error, Error) else Error(f"{error}.", "io_error")
                if str(failure) != str(self._failure):
                    _log.error("Server %d will start again: %s", self._arguments["rank"], failure)
                self._failure = failure
            self._closed.wait(_PAUSE_S)

    def _serve(self) -> Server:
        # A server reads these once, so no key stays on disk.
        with unpacked(self._files) as directory:
            config = os.path.join(directory or "", "shoal.toml")
            return serve(
                **self._arguments, config=config, tls=directory if self._credentials else None
            )


def cores_of(bundle: Bundle) -> int:
    return math.ceil(bundle["CPU"])


def settings_for(bundle: Bundle, devices: Sections) -> bytes:
    """A server's TOML. Devices, and names such as accelerator_type:A100, only place a bundle."""
    resources: dict[str, Any] = {"vcores": cores_of(bundle)}
    for name, amount in bundle.items():
        if name == "memory":
            resources[name] = f"{amount / 2**20:f}Mi"
        elif name not in ("CPU", "fpga", "opencl", *devices) and ":" not in name:
            resources["gpu" if name == "GPU" else name] = amount
    lines = []
    for section, values in {**devices, "resources": resources}.items():
        lines += [f"[{_toml(section)}]", *(f"{_toml(k)} = {_toml(v)}" for k, v in values.items())]
    return "\n".join(lines).encode()


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)

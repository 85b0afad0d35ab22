"""The actor that holds one server."""

from __future__ import annotations

import json
import logging
import math
import os
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import ray

from shoal._cluster import Server, serve
from shoal._errors import Error
from shoal.ray._calls import Bundle
from shoal.ray._files import Files, unpacked
from shoal.ray._placement import address_of, free_port

Sections: TypeAlias = Mapping[str, Mapping[str, Any]]

_PAUSE_S = 2.0


class ServerActor:
    """If its server fails, its process ends, and Ray starts it again.

    On etcd that may be on another machine, so it finds its own address among `ports`.
    """

    def __init__(
        self,
        arguments: dict[str, Any],
        ports: Sequence[int],
        metrics_port: int | None,
        settings: bytes,
        credentials: Files,
    ) -> None:
        self._server: Server | None = None
        self._failure: Error | None = None
        self._address = ""
        # Ray gives up on an actor whose constructor raises.
        try:
            host = ray.util.get_node_ip_address()
            self._address = address_of(host, ports[0] if len(ports) == 1 else free_port(ports))
            # A server reads these once, so no key stays on disk.
            with unpacked(credentials | {"shoal.toml": settings}) as directory:
                self._server = serve(
                    **arguments,
                    listen=self._address if "etcd" in arguments else None,
                    metrics=address_of(host, metrics_port) if metrics_port else None,
                    config=os.path.join(directory or "", "shoal.toml"),
                    tls=directory if credentials else None,
                )
        except (Error, OSError) as error:
            self._failure = error if isinstance(error, Error) else Error(f"{error}.", "io_error")
        threading.Thread(target=self._exit_on_failure, daemon=True).start()

    def state(self) -> tuple[str, Error | None]:
        """Its address, and what ended its server or kept that from starting."""
        return self._address, self._failure

    def close(self) -> None:
        if self._server:
            self._server.close()

    def _exit_on_failure(self) -> None:
        try:
            if self._server:
                return self._server.wait()  # It was stopped or drained, and stays so.
        except Error as error:
            self._failure = error
        logging.getLogger("shoal").error("Ray will restart %s: %s", self._address, self._failure)
        time.sleep(_PAUSE_S)  # For whoever started it to hear why, and so as not to spin.
        os._exit(1)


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

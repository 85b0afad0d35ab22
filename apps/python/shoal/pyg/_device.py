"""Hands a loader's batches to a device, such as a GPU."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shoal import _arguments as arguments
from shoal import _core
from shoal._arguments import require_features
from shoal._errors import Error
from shoal._raw import RawBatch
from shoal._reader import GraphReader
from shoal._recipe import SampleOptions
from shoal._schema import GROUPS, NodeType
from shoal.pyg._device_rows import CopyStream, DeviceRows
from shoal.pyg._stores import feature_names, tensor


def device_named(name: Any) -> torch.device:
    try:
        # This also fixes which GPU "cuda" is, which otherwise depends on the thread.
        return torch.empty(0, device=name).device
    except (AssertionError, RuntimeError, TypeError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise Error(
            f"PyTorch cannot use the device {name!r}: {cause}. Check its name and the "
            "installation, or leave out device.",
            "unsupported",
        ) from None


class DeviceFeed:
    """`cache` is the device's memory for a graph's most used rows."""

    def __init__(self, device: Any, cache: str | int | None) -> None:
        self._device = device_named(device)
        self._budget = self._usual_budget() if cache is None else _core.parse_byte_size(str(cache))
        # Apart, so that a batch does not wait for the features of the next.
        self._batch_stream, self._row_stream = CopyStream(self._device), CopyStream(self._device)
        self._rows: dict[tuple[str, str], DeviceRows] = {}
        self._version: int | None = None
        self._types: list[NodeType] = []
        # By process, as a fork has none of its parent's threads.
        self._workers: dict[int, ThreadPoolExecutor] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return DeviceFeed, (self._device, self._budget)

    def move(self, batch: Any) -> Any:
        """Later work on the device waits for the copies, and the caller does not."""

        def moved(values: Any) -> Any:
            if not isinstance(values, Tensor):  # Such as a TensorFrame, if it can move at all.
                return values.to(self._device) if hasattr(values, "to") else values
            if values.device != self._device:
                with self._batch_stream:
                    values = self._batch_stream.upload(values)
            return self._batch_stream.hand_over(values)

        return batch.apply(moved)

    def start_features(
        self, snapshot: GraphReader, options: SampleOptions, raw: RawBatch
    ) -> Callable[[], RawBatch]:
        """Begins to put a batch's node features on the device. The result waits for that."""
        if os.getpid() not in self._workers:
            self._workers[os.getpid()], self._version = ThreadPoolExecutor(1, "shoal-device"), None
        return self._workers[os.getpid()].submit(self._with_features, snapshot, options, raw).result

    def _usual_budget(self) -> int:
        if self._device.type != "cuda":
            return 0
        return int(torch.cuda.get_device_properties(self._device).total_memory) // 10

    def _with_features(
        self, snapshot: GraphReader, options: SampleOptions, raw: RawBatch
    ) -> RawBatch:
        fills = arguments.fills(options.get("fill"))
        with self._row_stream:
            if raw.version != self._version:
                self._version, self._rows = None, {}
                self._plan(snapshot, arguments.names(options["features"]))
                self._version = raw.version
            nodes = []
            for type, found in zip(self._types, raw.nodes, strict=False):

                def fetch(name: str, keys: Any, type: str = type.name) -> Any:
                    as_stored = (type, name) in self._rows
                    rows = snapshot._native.features(
                        type, keys.view("uint64"), [name], *fills, as_stored
                    )
                    return tensor(rows[name])

                keys: Any = found.keys
                features: dict[str, Any] = {
                    name: self._rows[type.name, name].gather(keys, partial(fetch, name))
                    if (type.name, name) in self._rows
                    else fetch(name, keys)
                    for name in arguments.names(options["features"])
                    if name in type.dtypes or name in type.groups
                }
                nodes.append(found._replace(features=features))
        self._row_stream.wait()
        return raw._replace(nodes=nodes)

    def _plan(self, snapshot: GraphReader, names: list[str]) -> None:
        """Gives each feature of numbers room for the same share of its rows."""
        self._types = snapshot._schema().nodes
        known = [*GROUPS, *feature_names(self._types, with_strings=True)]
        require_features(names, known, "The graph has no node feature")
        counts, no_keys = snapshot.info()["node_types"], np.empty(0, np.uint64)
        tables = {
            (type.name, name): (
                counts[type.name]["nodes"],
                *(
                    tensor(
                        snapshot._native.features(type.name, no_keys, [name], None, [], raw)[name]
                    )
                    for raw in (True, False)
                ),
            )
            for type in self._types
            for name in names
            if type.dtypes.get(name, "string") != "string"
        }
        total = sum(count * DeviceRows.bytes_for(stored) for count, stored, _ in tables.values())
        share = min(1, self._budget / max(total, 1))
        for table, (count, stored, delivered) in tables.items():
            self._rows[table] = DeviceRows(
                self._row_stream, stored, delivered, int(share * count), fits=share == 1
            )


def one_ahead(started: Iterator[Callable[[], Any]]) -> Iterator[Any]:
    """Starts the next batch before it finishes each. An error comes in its turn."""
    waiting = list(islice(started, 1))
    while waiting:
        try:
            waiting += islice(started, 1)
        except Error:
            yield waiting.pop()()
            raise
        yield waiting.pop(0)()

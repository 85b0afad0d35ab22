"""One feature's rows on a device."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from shoal._arrays import Array


class CopyStream:
    """Work within it runs beside the model's. Only CUDA has that; elsewhere it is plain work."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        cuda: Any = torch.cuda
        self._stream = cuda.Stream(device) if device.type == "cuda" else None
        self._entered: Any = None

    def __enter__(self) -> None:
        self._entered = torch.cuda.stream(self._stream) if self._stream else nullcontext()
        self._entered.__enter__()

    def __exit__(self, *error: object) -> None:
        self._entered.__exit__(*error)

    def upload(self, values: Tensor) -> Tensor:
        if self._stream is None or values.layout != torch.strided or not values.is_cpu:
            return values.to(self.device)
        # PyTorch reuses a pinned buffer only once the copy from it has ended.
        return values.contiguous().pin_memory().to(self.device, non_blocking=True)

    def hand_over(self, values: Tensor) -> Tensor:
        """Makes the caller's stream wait for this one, and keeps the memory until it is done."""
        if self._stream is not None:
            own = torch.cuda.current_stream(self.device)
            own.wait_stream(self._stream)
            if values.layout == torch.strided:
                values.record_stream(own)
        return values

    def wait(self) -> None:
        if self._stream is not None:
            self._stream.synchronize()


class DeviceRows:
    """Keeps up to `capacity` rows of one version, as they are stored.

    If the whole feature `fits`, a row is kept when it is first read. Otherwise the rows that are
    first to be read in three batches are, which are mostly those of high degree. `stored` and
    `delivered` have no rows, and give the two types.
    """

    def __init__(
        self, stream: CopyStream, stored: Tensor, delivered: Tensor, capacity: int, fits: bool
    ) -> None:
        device = stream.device
        self._stream, self._delivered = stream, delivered
        self._rows = stored.new_empty((capacity, *stored.shape[1:]), device=device)
        self._keys = torch.empty(0, dtype=torch.int64, device=device)  # Ascending.
        self._slots = torch.empty(0, dtype=torch.int64, device=device)
        self._reads_needed = 1 if fits else 3
        # By a key's remainder, so a few keys share a count.
        self._reads = torch.zeros(1 if fits else 8 * capacity + 1, dtype=torch.uint8, device=device)

    @staticmethod
    def bytes_for(stored: Tensor) -> int:
        """Of one row, with its key, its slot and its counts."""
        return stored.shape[1:].numel() * stored.element_size() + 24

    def gather(self, node_keys: Array, fetch: Callable[[Array], Tensor]) -> Tensor:
        """`fetch` gives the stored rows of some keys, in main memory."""
        keys = self._stream.upload(torch.from_numpy(node_keys))
        if len(self._keys):
            places = torch.searchsorted(self._keys, keys).clamp_(max=len(self._keys) - 1)
            missed = (self._keys[places] != keys).nonzero().view(-1)
            rows, keys = self._rows[self._slots[places]], keys[missed]
            rows[missed] = fetched = self._stream.upload(fetch(keys.cpu().numpy()))
        else:
            rows = fetched = self._stream.upload(fetch(node_keys))
        if len(self._keys) < len(self._rows):
            self._keep(keys, fetched)
        return self._widened(rows)

    def _keep(self, keys: Tensor, rows: Tensor) -> None:
        keys, order = keys.sort()
        wanted = torch.ones_like(keys, dtype=torch.bool)
        wanted[1:] = keys[1:] != keys[:-1]  # A disjoint sample repeats nodes.
        if self._reads_needed > 1:
            counters = keys % len(self._reads)
            self._reads[counters] = reads = (self._reads[counters] + 1).clamp_(
                max=self._reads_needed
            )
            wanted &= reads == self._reads_needed
        first = len(self._keys)
        # In the batch's order, so that running out of room favours no range of keys.
        taken, by_place = order[wanted].sort()
        taken, by_place = taken[: len(self._rows) - first], by_place[: len(self._rows) - first]
        self._rows[first : first + len(taken)] = rows[taken]
        slots = torch.arange(first, first + len(taken), device=keys.device)
        self._keys, order = torch.cat([self._keys, keys[wanted][by_place]]).sort()
        self._slots = torch.cat([self._slots, slots])[order]

    def _widened(self, rows: Tensor) -> Tensor:
        """See runtime/core/int8_rows.hpp."""
        like = self._delivered
        if rows.dtype == like.dtype:
            return rows
        scales = rows[:, :4].reshape(-1).clone().view(torch.float32)[:, None]
        values = rows[:, 4:].view(torch.int8) * scales
        return values.to(like.dtype).view(len(rows), *like.shape[1:])

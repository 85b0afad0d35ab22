"""Turns keys into places, and orders pairs of numbers."""

from __future__ import annotations

import numpy as np

from shoal._arrays import Array


class Numbering:
    """Numbers distinct keys by their places in a list, such as that of `g.nodes()`."""

    def __init__(self, keys: Array) -> None:
        self._keys = keys.view(np.int64)
        self._is_consecutive = bool((np.diff(self._keys) == 1).all())
        self.is_identity = self._is_consecutive and not self._keys[:1].any()
        if not self._is_consecutive:
            self._order = np.argsort(self._keys)
            self._sorted = self._keys[self._order]

    def __len__(self) -> int:
        return len(self._keys)

    def keys(self, places: Array) -> Array:
        """As the engine takes them."""
        return (places if self.is_identity else self._keys[places]).view(np.uint64)

    def places(self, keys: Array) -> Array:
        """A key that is not listed gets a place that means nothing."""
        keys = keys.view(np.int64)
        if self._is_consecutive:
            return keys if self.is_identity else keys - self._keys[0]
        return self._order.take(np.searchsorted(self._sorted, keys), mode="clip")


def distinct(values: Array) -> Array:
    """As np.unique, which hashes first and so takes several times as long."""
    values = np.sort(values, axis=None)
    return values[run_starts(values)]


def run_starts(*columns: Array) -> Array:
    """The rows that differ from the row before them."""
    differs = np.zeros(len(columns[0]), bool)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(differs)


def pair_order(major: Array, minor: Array) -> Array:
    """The stable order of the int64 pairs (major, minor), far sooner than np.lexsort finds it."""
    if (shift := _bits(minor)) + _bits(major) + len(major).bit_length() < 64:
        return _stable_order(major << shift | minor)
    order = _stable_order(minor)
    return order.take(_stable_order(major[order]))


def _stable_order(values: Array) -> Array:
    """NumPy sorts with vector instructions only if ties may move, so each value gets its place."""
    shift = len(values).bit_length()
    if _bits(values) + shift >= 64:
        return np.argsort(values, kind="stable")
    words = values << shift
    words |= np.arange(len(values))
    words.sort()
    words &= (1 << shift) - 1
    return words


def _bits(values: Array) -> int:
    """64 if any is negative."""
    return int(values.view(np.uint64).max(initial=0)).bit_length()

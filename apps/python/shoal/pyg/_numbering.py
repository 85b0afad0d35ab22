"""Turns keys into places, and orders pairs of numbers."""

from __future__ import annotations

import numpy as np

from shoal._arrays import Array


class Numbering:
    """Numbers distinct keys by their places in a list, such as that of `g.nodes()`."""

    def __init__(self, keys: Array) -> None:
        self._keys = keys.view(np.int64)
        self.is_identity = np.array_equal(self._keys, np.arange(len(keys)))
        if not self.is_identity:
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
        if self.is_identity:
            return keys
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
    """The stable order of the int64 pairs (major, minor)."""
    if len(major) and min(major.min(), minor.min()) >= 0:
        minor_bits, place_bits = int(minor.max()).bit_length(), len(major).bit_length()
        if int(major.max()).bit_length() + minor_bits + place_bits < 64:
            # Sorting single words is about ten times as fast as sorting by two columns.
            words = major << minor_bits
            words |= minor
            words <<= place_bits
            words |= np.arange(len(major))
            words.sort()
            words &= (1 << place_bits) - 1
            return words
    return np.lexsort((minor, major))

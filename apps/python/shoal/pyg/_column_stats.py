"""The statistics that PyTorch Frame's encoders need of a table's columns."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shoal._arrays import Array, from_native
from shoal._reader import GraphReader
from shoal._schema import NodeType

NO_DATE = -(2**63)
_ROWS_AT_ONCE = 2**18


def calendar_parts(dates: Tensor, per_second: int) -> Tensor:
    """The year, the month, day and weekday from 0, the hour, minute and second; or all -1."""
    # Hinnant's civil_from_days, in which a year starts in March.
    seconds = dates.div(per_second, rounding_mode="floor")
    days, clock = seconds.div(86400, rounding_mode="floor"), seconds.remainder(86400)
    era, day_of_era = (days + 719468).div(146097, rounding_mode="floor"), (days + 719468) % 146097
    year = (day_of_era - day_of_era // 1460 + day_of_era // 36524 - day_of_era // 146096) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    month = (5 * day_of_year + 2) // 153
    parts = [
        year + 400 * era + (month >= 10),
        (month + 2) % 12,
        day_of_year - (153 * month + 2) // 5,
        (days + 3) % 7,
        clock // 3600,
        clock // 60 % 60,
        clock % 60,
    ]
    return torch.stack(parts, dim=-1).masked_fill_((dates == NO_DATE).unsqueeze(-1), -1)


def list_items(cell: str) -> list[Any]:
    """Each once, as PyTorch Frame takes them."""
    return [item for item in dict.fromkeys(json.loads(cell)) if item is not None]


class ColumnStats:
    """Of some rows of one table. It holds one column at a time."""

    def __init__(self, graph: GraphReader, nodes: NodeType, keys: Array, per_second: int) -> None:
        self._graph, self._nodes, self._keys, self._per_second = graph, nodes, keys, per_second

    def numerical(self, name: str) -> dict[str, Any]:
        values = self._present(name).astype(np.float64)
        values = values[np.isfinite(values)]
        if not len(values):
            return {"MEAN": np.nan, "STD": np.nan, "QUANTILES": [np.nan] * 5}
        quantiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
        return {"MEAN": values.mean().item(), "STD": values.std().item(), "QUANTILES": quantiles}

    def categorical(self, name: str) -> dict[str, Any]:
        categories = self._graph.categories(name, self._nodes.name)
        codes = self._present(name).astype(np.int64)
        return {"COUNT": (categories, np.bincount(codes, minlength=len(categories)).tolist())}

    def timestamp(self, name: str) -> dict[str, Any]:
        dates = np.sort(self._present(name))
        chosen = dates[[0, len(dates) // 2, -1]] if len(dates) else np.zeros(3, np.int64)
        oldest, median, newest = calendar_parts(torch.from_numpy(chosen), self._per_second)
        years = [int(oldest[0]), int(newest[0])]
        times = {"OLDEST_TIME": oldest, "MEDIAN_TIME": median, "NEWEST_TIME": newest}
        return {"YEAR_RANGE": years, **times}

    def multicategorical(self, name: str) -> dict[str, Any]:
        counts: Counter[Any] = Counter()
        for cells in self._blocks(name, "[]"):
            for cell, times in Counter(cells.tolist()).items():
                counts.update(dict.fromkeys(list_items(cell), times))
        ranked = sorted(counts, key=lambda item: (-counts[item], str(item)))
        return {"MULTI_COUNT": (ranked, [counts[item] for item in ranked])}

    def embedding(self, name: str) -> dict[str, Any]:
        no_rows = self._graph.get_features([], [name], type=self._nodes.name)[name]
        return {"EMB_DIM": int(np.prod(no_rows.shape[1:]))}

    def _blocks(self, name: str, fill: Any) -> Iterator[Array]:
        as_codes = self._nodes.dtypes[name] == "string" and not isinstance(fill, str)
        for first in range(0, max(len(self._keys), 1), _ROWS_AT_ONCE):
            keys = self._keys[first : first + _ROWS_AT_ONCE]
            rows = self._graph._native.features(self._nodes.name, keys, [name], fill, [], as_codes)
            yield from_native(rows[name])

    def _present(self, name: str) -> Array:
        """A missing value reads as each fill in turn, or as the code -1."""
        zeros, ones = (np.concatenate(list(self._blocks(name, fill))) for fill in (0, 1))
        is_present = zeros >= 0 if self._nodes.dtypes[name] == "string" else zeros == ones
        present: Array = zeros[is_present]
        return present

"""When each stage of a loader ran, as a file that Perfetto opens."""

from __future__ import annotations

import json
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from shoal._arguments import Path, path_text
from shoal._errors import Error

SPANS_MAX = 65_536
_STAGE_ORDER = ("wait", "hand-over", "sample", "features", "disk", "network", "server")


class Span(NamedTuple):
    stage: str
    start_us: int
    duration_us: int
    bytes: int = 0
    is_abandoned: bool = False


class SpanLog:
    """The latest spans of a loader whose stages run in Python. Any thread may add to it."""

    def __init__(self) -> None:
        self._spans: deque[Span] = deque(maxlen=SPANS_MAX)

    @contextmanager
    def measure(self, stage: str) -> Iterator[None]:
        """Work that raises, as an iterator does at its end, leaves no span."""
        start = _now_us()
        yield
        self._spans.append(Span(stage, start, _now_us() - start))

    def waiting_for(self, items: Iterator[Any]) -> Iterator[Any]:
        """The same items, with a span for the wait for each."""
        while True:
            try:
                with self.measure("wait"):
                    taken = [next(items)]
            except StopIteration:
                return
            yield taken.pop()  # From a list, so that no variable keeps a batch's memory.

    def spans(self) -> list[Span]:
        return list(self._spans.copy())


def write_timeline(path: Path, loaders: Mapping[str, Iterable[Span]]) -> None:
    """In Chrome's trace-event format, with a group of rows for each loader."""
    events: list[dict[str, Any]] = []
    for group, (name, spans) in enumerate(loaders.items(), 1):
        events.append({"ph": "M", "name": "process_name", "pid": group, "args": {"name": name}})
        for title, row in _rows(spans):
            # Perfetto orders rows by this number, and takes one that equals `group` for the main.
            place = {"pid": group, "tid": len(loaders) + len(events)}
            events.append({"ph": "M", "name": "thread_name", **place, "args": {"name": title}})
            events.extend(_event(span) | place for span in row)
    bars = [event for event in events if "ts" in event]
    first = min((bar["ts"] for bar in bars), default=0)
    for bar in bars:
        bar["ts"] -= first
    try:
        with open(path_text(path), "w", encoding="ascii") as file:
            file.write(json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}))
    except OSError as error:
        raise Error(
            f"Cannot write the timeline to {str(path)!r}: {error.strerror}.", "io_error"
        ) from None


def _rows(spans: Iterable[Span]) -> Iterator[tuple[str, list[Span]]]:
    """Spans in one row may not overlap, so a stage has as many as it had batches at once."""
    stages: dict[str, list[list[Span]]] = defaultdict(list)
    for span in sorted(spans, key=lambda span: (span.start_us, span.duration_us)):
        rows = stages[span.stage]
        for row in rows:
            if row[-1].start_us + row[-1].duration_us <= span.start_us:
                row.append(span)
                break
        else:
            rows.append([span])
    for stage in sorted(stages, key=lambda s: (_STAGE_ORDER.index(s.split()[0]), len(s), s)):
        for number, row in enumerate(stages[stage], 1):
            yield stage if number == 1 else f"{stage} ({number})", row


def _event(span: Span) -> dict[str, Any]:
    details = {"bytes": span.bytes, "abandoned": span.is_abandoned}
    return {
        "ph": "X",
        "name": span.stage,
        "ts": span.start_us,
        "dur": span.duration_us,
        "args": {name: value for name, value in details.items() if value},
    }


def _now_us() -> int:
    return time.monotonic_ns() // 1000

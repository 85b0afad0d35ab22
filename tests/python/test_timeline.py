"""The timelines that loaders save for Perfetto."""

import json
import threading
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

import shoal
from shoal.pyg import GraphSAINTNodeSampler, NeighborLoader
from support import refused

CLUSTER = 2, 1


def fill(g):
    g.add_edges(*np.random.default_rng(0).integers(100, size=(2, 1000)))
    g.set_features(range(100), {"x": np.ones((100, 4), np.float32)})
    return g


@pytest.fixture
def bars(tmp_path):
    """A loader's saved spans by stage, once it is sure that a viewer can show them all."""

    def bars(loader):
        loader.save_timeline(tmp_path / "timeline.json")
        events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
        named = {(each["pid"], each["tid"]) for each in events if each["name"] == "thread_name"}
        rows, stages = defaultdict(list), defaultdict(list)
        for each in events:
            if each["ph"] == "X":
                assert each["ts"] >= 0 and each["dur"] >= 0
                rows[each["pid"], each["tid"]].append(each)
                stages[each["name"]].append(each)
        assert rows.keys() == named
        for row in rows.values():
            assert all(one["ts"] + one["dur"] <= other["ts"] for one, other in pairwise(row))
        return dict(stages)

    return bars


def test_a_timeline_has_the_spans_that_the_report_adds_up(g, bars):
    loader = fill(g).loader(range(100), [3, 3], features=["x"], batch_size=10)
    assert bars(loader) == {}
    list(loader), list(loader)
    stages, stats = bars(loader), loader.stats()
    assert len(stages["wait"]) == len(stages["hand-over"]) == len(stages["sample"]) == 20
    assert sum(bar["dur"] for bar in stages["wait"]) == round(stats.busy_s * 1e6)
    assert sum(bar["args"]["bytes"] for bar in stages["wait"]) == stats.bytes_fetched
    assert sum(bar["dur"] for bar in stages["features"]) >= round(stats.stages_s["features"] * 1e6)
    assert ({"network", "server 0", "server 1"} <= stages.keys()) == bool(stats.servers_s)
    g.close()
    assert bars(loader) == stages


def test_only_the_latest_spans_are_kept(bars, tmp_path):
    with shoal.open(threads=1) as g:
        loader = fill(g).loader([0] * 25_000, [1], batch_size=1)
        for _ in loader:
            pass
        assert sum(map(len, bars(loader).values())) == 65_536
        assert "without its first" in (tmp_path / "timeline.json").read_text()


def test_without_stats_there_are_no_spans(bars):
    with shoal.open() as g:
        loader = fill(g).loader(range(100), [3], stats=False)
        list(loader)
        assert bars(loader) == {}


def test_a_file_that_cannot_be_written_is_an_error(tmp_path):
    with refused("io_error", "missing"):
        shoal.measure([]).save_timeline(tmp_path / "missing" / "timeline.json")


def test_pygs_loaders_have_timelines(bars):
    with shoal.open() as g:
        for loader in (
            NeighborLoader(fill(g), [3], batch_size=25),
            GraphSAINTNodeSampler(g, 10, num_steps=4),
            GraphSAINTNodeSampler(g, 10, num_steps=4, num_workers=2),
        ):
            list(loader)
            stages = bars(loader)
            assert [len(stages[name]) for name in ("wait", "sample", "hand-over")] == [4] * 3


def test_waits_that_overlap_get_rows_of_their_own(bars):
    both = threading.Barrier(2)

    class Meeting:
        def __iter__(self):
            yield both.wait(), both.wait()

    measured = shoal.measure(Meeting())
    other = threading.Thread(target=list, args=[measured])
    other.start()
    list(measured)
    other.join()
    assert len({bar["tid"] for bar in bars(measured)["wait"]}) == 2

"""The loader's report, Prometheus, and `shoal top`."""

import fcntl
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import termios
import threading
import time
import urllib.error
import urllib.request

import numpy as np
import pytest
import torch

import shoal
from cluster import eventually, free_ports, mortal
from propagation import fill
from support import PATIENCE_S, ROOT, SHOAL, cli

# Each cause outweighs all else many times over, so no verdict rests on a machine's speed.


def test_a_slow_model_is_blamed(g):
    fill(g)
    loader = g.loader(range(1000), [3], batch_size=100)
    for _ in loader:
        time.sleep(0.02 + 5 * loader.stats().busy_s / 2 + 3 * loader.stats().stages_s["hand-over"])
    stats = loader.stats()
    assert stats.limit == "model" and stats.waiting_share < 0.1
    assert "Limited by: the model" in str(stats)


def test_wide_features_and_deep_sampling_are_blamed():
    with shoal.open(threads=1) as g:
        # A batch must outlast many time slices, or waiting for a busy core is most of its cost.
        fill(g, nodes=4000, edges=6_000_000, width=8192)
        wide = g.loader(range(4000), [10], batch_size=500, features=["x"])
        deep = g.loader(range(400), [-1, -1, -1], batch_size=50)
        for loader, limit, advice in ((wide, "features", "float16"), (deep, "sample", "fanout")):
            for _ in loader:
                pass
            stats = loader.stats()
            assert (stats.limit, stats.slow_server) == (limit, None), stats
            assert advice in stats.advice and stats.advice in str(stats)
            assert (
                0 < stats.percentiles_s[50] <= stats.percentiles_s[99] <= stats.percentiles_s[100]
            )
            assert stats.stages_s["network"] == 0


def test_a_slow_transform_is_blamed(g):
    fill(g)
    loader = shoal.pyg.NeighborLoader(g, [2], batch_size=1000, transform=lambda _: time.sleep(0.3))
    assert list(loader) == [None] * 3
    assert loader.stats().limit == "hand-over"


def test_a_slow_server_is_blamed(start):
    cluster = start(3)
    with shoal.open(cluster.address, shared_memory=False) as g:
        fill(g)
        loader = g.loader(range(3000), [5, 5], batch_size=500, features=["x"], prefetch=1)
        for _ in loader:
            cluster.pause(2)
            threading.Timer(0.4, cluster.resume, [2]).start()
        time.sleep(0.5)
        stats = loader.stats()
    assert (stats.limit, stats.slow_server) == ("network", 2), stats
    assert "Limited by: server 2" in str(stats) and cluster.peers[2] in stats.advice


def test_any_iterable_can_be_measured():
    def batches():
        for _ in range(3):
            time.sleep(0.01)
            yield {"x": np.zeros(10), "y": (torch.zeros(5), "text")}
        raise KeyError

    measured = shoal.measure(batches())
    with pytest.raises(KeyError):
        list(measured)
    stats = measured.stats()
    assert (stats.calls, stats.bytes_fetched, stats.abandoned, stats.in_flight) == (3, 300, 1, 0)
    assert 0.03 <= stats.busy_s <= stats.lifetime_s and str(stats).startswith("3 batches")

    again = shoal.measure([1, None])
    assert (len(again), [*again, *again]) == (2, [1, None] * 2)
    assert (again.stats().calls, again.stats().abandoned) == (4, 0)


def fetch(port, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return direct.open(f"http://127.0.0.1:{port}/{path}", timeout=PATIENCE_S).read().decode()
    except urllib.error.URLError:
        return ""


def scrape(port):
    lines = (line.rsplit(" ", 1) for line in fetch(port, "metrics").splitlines() if line[0] != "#")
    return {name: float(value) for name, value in lines}


@pytest.fixture
def watched(start):
    """A cluster of three with a graph, and the ports of their metrics."""
    ports = free_ports(4)
    cluster = start(
        3, 2, wrap=lambda rank: ["env", f"SHOAL_SERVER_METRICS=127.0.0.1:{ports[rank]}"]
    )
    with shoal.open(cluster.address, shared_memory=False) as g:
        fill(g)
        yield cluster, g, ports


def program(name):
    found = shutil.which(name, path=f"{ROOT}/build/tools/usr/bin:{os.environ['PATH']}")
    return found or pytest.skip(f"{name} is not installed")


def test_promtool_passes_and_prometheus_scrapes(watched, file, tmp_path):
    _, g, ports = watched
    with g.job('no"label\n', 1, shape=(1, 1)), g.lease({"vcores": 1}, job="nor this"):
        g.sample(range(200), [2])
        text = fetch(ports[0], "metrics")
    assert "label" not in text and "nor this" not in text
    assert 'shoal_jobs{state="running"} 1' in text and 'shoal_leases{state="held"} 1' in text
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")

    targets = [{"targets": [f"127.0.0.1:{port}" for port in ports[:3]]}]
    config = {
        "scrape_configs": [
            {"job_name": "shoal", "scrape_interval": "1s", "static_configs": targets}
        ]
    }
    flags = f"--config.file={file(json.dumps(config))}", f"--storage.tsdb.path={tmp_path}/tsdb"
    command = mortal(program("prometheus"), *flags, f"--web.listen-address=127.0.0.1:{ports[3]}")
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: '"60000"' in fetch(ports[3], "api/v1/query?query=sum(shoal_edges)"))
            assert '"3"' in fetch(ports[3], "api/v1/query?query=sum(shoal_serving)")
        finally:
            server.kill()


def test_busy_time_is_the_union_of_overlapping_clients(watched):
    cluster, g, ports = watched
    busy, total = (
        'shoal_busy_seconds_total{duty="requests"}',
        'shoal_call_duration_seconds_sum{duty="requests"}',
    )
    in_flight = 'shoal_calls_in_flight{duty="requests"}'
    before = scrape(ports[0])
    with g.lease({"vcores": before['shoal_resource_capacity{resource="vcores"}']}):
        command = mortal(SHOAL, "propagate", cluster.address, "--feature", "x", "--into")
        clients = [subprocess.Popen([*command, name]) for name in "abc"]
        eventually(lambda: scrape(ports[0])['shoal_leases{state="waiting"}'] == 3)
        first = scrape(ports[0])
        time.sleep(0.5)
        second = scrape(ports[0])
    assert [client.wait(PATIENCE_S) for client in clients] == [0] * 3
    elapsed = second["shoal_uptime_seconds"] - first["shoal_uptime_seconds"]
    assert second[in_flight] == 3 and 0.5 <= second[busy] - first[busy] <= 2 * elapsed
    after = eventually(lambda: (now := scrape(ports[0]))[in_flight] == 0 and now)
    assert (after[total] - before[total]) - (after[busy] - before[busy]) >= 2 * 0.5


def test_a_taken_port_is_refused(watched, tmp_path):
    flags = (
        "--peers",
        f"127.0.0.1:{watched[2][3]}",
        "--rank",
        0,
        "--metrics",
        f"127.0.0.1:{watched[2][0]}",
    )
    done = cli("serve", "--data", tmp_path / "server", *flags)
    assert done.returncode == 1 and "Cannot serve metrics" in done.stderr


def test_top(watched):
    cluster, g, _ = watched
    with g.job("\x1b[31mred" + "x" * 99, 4, shape=(1, 1)):
        piped = cli("top", cluster.address).stdout
        assert "▁" not in piped and "\x1b" not in piped
        assert piped.count(" serving ") == 3 and "running 0%" in piped

        screen, side = pty.openpty()
        fcntl.ioctl(side, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        settings, shown = termios.tcgetattr(side), bytearray()
        with subprocess.Popen(
            mortal(SHOAL, "top", cluster.address), stdin=side, stdout=side
        ) as top:
            try:
                eventually(lambda: shown.extend(os.read(screen, 65536)) or "▁".encode() in shown)
                cluster.kill(1)
                eventually(lambda: shown.extend(os.read(screen, 65536)) or b"2 of 3" in shown)
                os.write(screen, b"q")
                eventually(lambda: shown.extend(os.read(screen, 65536)) or b"?1049l" in shown)
                assert top.wait(PATIENCE_S) == 0 and termios.tcgetattr(side) == settings
            finally:
                top.kill()
    frame = shown.decode().split("\x1b[H")[-1]
    lines = re.sub(r"\x1b\[(2K|J|\?\d+[hl])", "", frame).splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80 and "\x1b" not in "".join(lines)
    assert any(line.startswith("1 ") and " down " in line for line in lines)

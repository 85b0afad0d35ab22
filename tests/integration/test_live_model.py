"""Every kind of write, against a plain model and against a graph that is always flat."""

import os
import signal

import numpy as np
import pytest

import shoal
from cluster import eventually
from model import IDS, apply, contents, history, random_write
from support import digest

SEEDS = range(int(os.environ.get("SHOAL_MODEL_SEEDS", "1")))


def draws(graph):
    """Reads of every kind, whose bytes no layer may change."""
    seeds = graph.nodes()[:40]
    options = [
        {},
        {"weighted": True},
        {"weighted": True, "replace": True},
        {"subgraph": "induced"},
        {"time": np.arange(len(seeds)) * 4, "timeless": ["node"]},
        {"time": np.arange(len(seeds)) * 4, "timeless": ["node"], "latest": True},
    ]
    samples = [
        graph.sample(seeds, [5, 2], seed=1, edge_ids=True, edge_weights=True, **each)
        for each in options
    ]
    walks = graph.random_walks(seeds, 4, p=0.2, q=3, weighted=True, seed=2)
    degrees = graph.info(degrees=True)["edge_types"]["node:to:node"]
    return digest([samples, walks, graph.random_nodes(9, seed=3), degrees])


def run(seed, space, graph, upset, writes):
    """`upset` may do anything to the graph that keeps its contents, and returns a handle on it."""
    expected, tags = history(seed, space, writes), {}
    rng = np.random.default_rng(seed)
    with shoal.open(threads=1) as flat:
        for number in range(writes):
            write = random_write(seed, number, space)
            assert apply(graph, write) == apply(flat, write) == flat.compact() == number + 1
            if number == 0 or rng.random() < 0.3:
                continue
            assert contents(graph) == expected[number + 1], write[0]
            assert draws(graph) == draws(flat), write[0]
            event = rng.choice(["tag", "untag", "compact", "upset", *["nothing"] * 12])
            if event == "tag":
                tags[f"run {number}"] = graph.tag(f"run {number}"), draws(flat)
            elif event == "untag" and tags:
                graph.untag(tags.popitem()[0])
            elif event == "compact":
                graph.compact()
            elif event == "upset":
                graph = upset(graph, rng)
            assert graph.tags() == {name: version for name, (version, _) in tags.items()}
            for name, (version, drawn) in tags.items() if event != "nothing" else ():
                with graph.snapshot(name) as kept:
                    assert (contents(kept), draws(kept)) == (expected[version], drawn)
    graph.check()
    graph.close()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("space", IDS)
def test_embedded_with_restarts(tmp_path, space, seed):
    def reopen(graph, rng):
        graph.close()
        return shoal.open(tmp_path)

    run(seed + 10 * list(IDS).index(space), space, shoal.open(tmp_path), reopen, 150)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("space", ["scattered", "strings"])
def test_on_a_cluster_with_kills_and_lost_disks(start, space, seed):
    cluster = start(3, 2)

    def upset(graph, rng):
        rank = int(rng.integers(3))
        cluster.kill(rank, rng.choice([signal.SIGKILL, signal.SIGTERM]))
        tags = len(graph.tags())
        if rng.random() < 0.5:
            cluster.wipe(rank)
        cluster.start(rank)
        cluster.ready()
        eventually(lambda: len(list((cluster.directory / str(rank)).glob("*.tag"))) == tags)
        return graph

    run(seed + len(space), space, shoal.open(cluster.address), upset, 90)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_window_whose_layers_are_on_disk(tmp_path, weighted):
    """Large enough that compaction leaves overlays with holes in segments."""
    rng, window, step = np.random.default_rng(0), 900_000, 30_000
    src, dst = (rng.random((2, 3 * window)) ** 3 * 20_000).astype(int)
    late = rng.random(len(src)) < 0.05
    time = np.arange(len(src)) - late * rng.integers(window, size=len(src))
    weight = rng.integers(1, 1000, size=len(src)) if weighted else None
    live = np.zeros(len(src), bool)
    graph = shoal.open(tmp_path)
    for first in [0, *range(window, len(src), step)]:
        new = slice(first, first + (step if first else window))
        graph.add_edges(
            src[new], dst[new], time=time[new], weight=weight[new] if weighted else None
        )
        gone = rng.integers(20_000, size=3)
        graph.remove_nodes(gone)
        graph.expire(new.stop - window)
        live[new] = True
        live &= (time >= new.stop - window) & ~np.isin(src, gone) & ~np.isin(dst, gone)
        assert graph.info()["edges"] == live.sum()
        if first % (13 * step) == 0:
            graph.close()
            graph = shoal.open(tmp_path)
            found = graph.sample_neighbors(range(20_000))
            ids = np.flatnonzero(live)
            assert np.array_equal(found.e_id, ids[np.lexsort((time[ids], dst[ids]))])
            assert np.array_equal(found.ids, src[found.e_id])
            graph.backup(tmp_path.with_name(f"flat-{weighted}-{first}"))
            with shoal.open(tmp_path.with_name(f"flat-{weighted}-{first}")) as flat:
                assert draws(graph) == draws(flat)
    on_disk = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert on_disk < 4 * window * (40 if weighted else 32)
    graph.close()

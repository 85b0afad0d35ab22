"""Sharing epochs among trainers, and taking them up again."""

import itertools
import json
import pickle

import numpy as np
import pytest
import torch

import shoal
from shoal.pyg import LinkNeighborLoader, NeighborLoader
from support import digest, refused, ring

CLUSTER = 3, 1


@pytest.fixture
def make(g):
    g.add_edges(*np.random.default_rng(0).integers(50, size=(2, 600)))

    def make(seeds=50, graph=g, **options):
        return graph.loader(range(seeds), [2, 2], **{"batch_size": 4, "shuffle": True} | options)

    return make


@pytest.mark.parametrize("drop_last", [False, True])
def test_trainers_share_the_batches_of_one(make, drop_last):
    for seeds, world_size in itertools.product((0, 3, 24, 50), (2, 3, 7)):
        options = {"seeds": seeds, "drop_last": drop_last}
        alone = list(make(seed=0, **options))
        loaders = [make(rank=rank, world_size=world_size, **options) for rank in range(world_size)]
        dealt = [batch for step in zip(*loaders, strict=True) for batch in step]
        assert len(dealt) == len(loaders[0]) * world_size
        assert 0 <= (len(alone) - len(dealt)) * (1 if drop_last else -1) < world_size
        assert digest(dealt[: len(alone)]) == digest(alone[: len(dealt)])
        assert all(batch.is_padding and len(batch.input_id) for batch in dealt[len(alone) :])


def test_ranks_are_checked(make):
    with refused("invalid_argument", "rank too"):
        make(world_size=2)
    with refused("invalid_argument", "world_size is 2"):
        make(rank=2, world_size=2)
    with refused("invalid_argument", "init_process_group"):
        make(distributed=True)


def test_set_epoch(make):
    loader = make(seed=1)
    epochs = [digest(list(loader)) for _ in range(3)]
    loader.set_epoch(1)
    assert [digest(list(loader)) for _ in range(2)] == epochs[1:]
    assert len(set(epochs)) == 3


@pytest.mark.parametrize("trainer", [{}, {"rank": 2, "world_size": 3}])
def test_a_state_from_any_moment_gives_the_batches_that_were_left(make, trainer):
    loader, batches, states = make(**trainer), [], []
    for _ in range(2):
        states.append((len(batches), loader.state_dict()))
        for batch in loader:
            batches.append(batch)
            states.append((len(batches), loader.state_dict()))
    for done, state in states:
        resumed, rest = make(seed=99, **trainer), []
        resumed.load_state_dict(json.loads(json.dumps(state)))
        assert resumed.state_dict()["step"] == state["step"]
        for epoch in range(state["epoch"], 2):
            resumed.set_epoch(epoch)
            rest += resumed
        assert digest(rest) == digest(batches[done:])


def test_resuming_needs_the_version_that_the_epoch_read(g, make):
    loader = make()
    with g.snapshot() as snapshot:
        batches = iter(loader)
        next(batches)
        state, rest = loader.state_dict(), list(batches)
        g.add_edges([1], [2])
        for graph in (g, snapshot):
            resumed = make(graph=graph)
            resumed.load_state_dict(state)
            assert digest(list(resumed)) == digest(rest)

    resumed = make()
    with refused("version_expired", "version 0", "strict=False"):
        resumed.load_state_dict(state | {"version": 0})
    resumed.load_state_dict(state | {"version": 0}, strict=False)
    assert [(b.version, b.input_id.tolist()) for b in resumed] == [
        (2, b.input_id.tolist()) for b in rest
    ]


def test_resuming_after_the_graph_was_closed(tmp_path):
    def resume(graph):
        loader = graph.loader(range(9), [1], batch_size=2)
        loader.load_state_dict(state)
        return list(loader)

    with shoal.open(tmp_path) as graph:
        graph.add_edges(*np.random.default_rng(0).integers(9, size=(2, 99)))
        loader = graph.loader(range(9), [1], batch_size=2)
        batches = iter(loader)
        next(batches)
        state, rest = loader.state_dict(), list(batches)
    with shoal.open(tmp_path) as graph:
        assert digest(resume(graph)) == digest(rest)
        graph.add_nodes([9])
    with shoal.open(tmp_path) as graph, refused("version_expired", "version 1", "version 2"):
        resume(graph)


def test_the_state_of_another_loader_is_refused(make):
    state = make().state_dict()
    for other in ({"seeds": 49}, {"batch_size": 5}, {"rank": 0, "world_size": 2}):
        with refused("invalid_argument", "another loader"):
            make(**other).load_state_dict(state)
    with refused("invalid_argument", "later release"):
        make().load_state_dict(state | {"format": 3})


def test_a_state_is_refused_by_a_loader_that_samples_otherwise(g, make):
    state = make().state_dict()
    others = [make(**other) for other in ({"replace": True}, {"subgraph": "induced"})]
    for other in (*others, g.loader(range(50), [2, 3], batch_size=4, shuffle=True)):
        with refused("invalid_argument", "samples otherwise", "strict=False"):
            other.load_state_dict(state)
        other.load_state_dict(state, strict=False)
    make(edge_ids=True, prefetch=1).load_state_dict(state)


def test_a_state_from_an_epochs_last_step_goes_on_with_the_next(make):
    loader, resumed = make(), make()
    list(itertools.islice(loader, len(loader)))
    resumed.load_state_dict(loader.state_dict())
    assert digest(list(resumed)) == digest(list(loader))


def test_states_of_format_1_still_load():
    """The states, and the seeds that were left, are as the first release gave them."""

    def left(loader, fingerprint, seed=5):
        state = {"format": 1, "seed": seed, "epoch": 0, "step": 1, "version": 1}
        loader.load_state_dict(state | {"fingerprint": fingerprint})
        loader.load_state_dict(loader.state_dict())
        batches = list(loader)
        return [id for batch in batches for id in batch.n_id[:4].tolist()], batches

    ids, how = np.arange(12) * 100, {"batch_size": 4, "shuffle": True}
    with shoal.open() as g:
        g.add_edges(ids, np.roll(ids, 1))
        seeds, _ = left(g.loader(ids, [1], **how), 9543437040897984832)
        assert seeds == [600, 400, 700, 1100, 500, 100, 300, 900]
        seeds, batches = left(g.loader(g.nodes(), [1], **how), 2284173954782957569)
        assert seeds == [200, 300, 1100, 500, 700, 900, 800, 100]
        assert ids[np.concatenate([batch.input_id for batch in batches])].tolist() == seeds
    with shoal.open() as g:
        g.add_edges(*([f"n{id}" for id in end] for end in (ids, np.roll(ids, 1))))
        keys, _ = left(NeighborLoader(g, [1], batch_size=4), 4158255371971429378)
        assert " ".join(g.ids(keys)) == "n800 n700 n100 n200 n600 n0 n900 n400"
    seeds, _ = left(NeighborLoader(ring(12), [1], **how), 9993393748609265079, 900450186894289456)
    assert seeds == [0, 9, 5, 4, 11, 1, 2, 3]


def test_trainers_that_share_an_epoch_share_its_version(g, make):
    def versions(loaders):
        found = []
        for loader in loaders:
            found += {batch.version for batch in loader}
            g.add_edges([1], [2], type=("node", f"after{len(g.info()['edge_types'])}", "node"))
        return found

    def trainers():
        return [make(rank=rank, world_size=3) for rank in (1, 0, 2)]

    loaders = trainers()
    assert versions(loaders) == [1, 1, 1]
    assert versions(loaders[::-1]) == [4, 4, 4]
    for loader in loaders:
        loader.set_epoch(1)
    assert versions(loaders) == [7, 7, 7]
    for loader in (again := trainers()):
        loader.set_epoch(1)
    assert versions(again) == [10, 10, 10]


def test_trainers_agree_on_a_version_after_a_server_dies(start):
    cluster = start(3, 2)
    with shoal.open(cluster.address) as first, shoal.open(cluster.address) as second:
        first.add_edges(range(8), [0] * 8)
        loaders = [
            graph.loader(range(8), [1], batch_size=2, rank=rank, world_size=2)
            for rank, graph in enumerate((first, second))
        ]
        began = iter(loaders[0])
        second.add_edges([1], [2])
        cluster.kill(1)
        assert {batch.version for batch in (*loaders[1], *began)} == {1}
        cluster.start(1)
        cluster.ready()
        cluster.kill(0)
        assert {batch.version for loader in loaders for batch in loader} == {2}


@pytest.mark.parametrize("kind", [NeighborLoader, LinkNeighborLoader])
def test_pygs_loaders_resume_from_a_checkpoint(g, make, kind, tmp_path):
    def loader(rank):
        return kind(g, [2], batch_size=8, shuffle=True, rank=rank, world_size=4)

    first = loader(0)
    next(iter(first))
    torch.save(first.state_dict(), tmp_path / "state")
    resumed = loader(3)
    resumed.load_state_dict(torch.load(tmp_path / "state"))
    rest = list(resumed)
    assert [b.e_id.tolist() for b in rest] == [b.e_id.tolist() for b in loader(3)][1:]
    assert [batch.is_padding for batch in rest] == [False] * (len(rest) - 1) + [True]


def test_handles_pickle(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for target in (start(2).address, "relative"):
        with shoal.open(target) as graph:
            graph.add_edges([1], [0])
            pickled = pickle.dumps(graph)
            with monkeypatch.context() as elsewhere:
                elsewhere.chdir("/")
                with pickle.loads(pickled) as copy:
                    assert pickle.loads(pickle.dumps(copy)).edges().src.tolist() == [1]
            with graph.snapshot() as snapshot, refused("unsupported", "snapshot"):
                pickle.dumps(snapshot)
    with shoal.open() as graph, refused("unsupported", "in memory"):
        pickle.dumps(graph)


def test_trainers_cannot_each_draw_a_seed(g):
    g.add_edges([1], [0])
    with refused("invalid_argument", "one seed"):
        NeighborLoader(g, [1], rank=0, world_size=2, generator=torch.Generator())
    with refused("invalid_argument", "shared out again"):
        NeighborLoader(g, [1], rank=0, world_size=2, sampler=[0])

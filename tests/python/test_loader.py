import threading

import numpy as np
import pytest

from support import refused

CLUSTER = 3, 2


@pytest.fixture
def x(g):
    """Fills `g` with 5,000 nodes, and gives their features."""
    rng = np.random.default_rng(0)
    g.add_edges(*rng.integers(5000, size=(2, 60_000)))
    features = rng.random((5000, 40), np.float32)
    g.set_features(range(5000), {"x": features})
    return features


def seeds_of(batches):
    return [seed for b in batches for seed in b.n_id[: b.num_sampled_nodes[0]].tolist()]


def test_each_pass_is_the_next_epoch_and_repeats_from_its_seed(g, x):
    def two_epochs(**options):
        loader = g.loader(range(1000), [4, 4], batch_size=96, shuffle=True, **options)
        assert len(loader) == 11
        return [[b.n_id.tolist() for b in loader] for _ in range(2)]

    first, second = two_epochs(seed=1)
    assert first != second
    assert [first, second] == two_epochs(seed=1, prefetch=7)
    assert first != two_epochs(seed=2)[0]
    assert two_epochs()[0] != two_epochs()[0]


def test_every_seed_comes_once(g, x):
    seeds = np.arange(999, -1, -1)
    assert seeds_of(g.loader(seeds, [2], batch_size=64)) == seeds.tolist()
    shuffled = list(g.loader(seeds, [2], batch_size=64, shuffle=True))
    assert sorted(seeds_of(shuffled)) == list(range(1000))
    assert seeds[np.concatenate([b.input_id for b in shuffled])].tolist() == seeds_of(shuffled)
    assert seeds_of(g.loader(seeds, [2], batch_size=64, drop_last=True)) == seeds[:960].tolist()
    assert list(g.loader([], [2])) == []


def test_batches_stay_valid_after_later_ones_and_after_closing(g, x):
    loader = g.loader(range(5000), [5, 5], batch_size=250, features=["x"])
    kept = [batch for i, batch in enumerate(loader) if i % 3 == 0]
    for batch in loader:
        batch.features["x"][:] = -1
    g.close()
    for batch in kept:
        assert np.array_equal(batch.features["x"], x[batch.n_id])


def test_buffers_are_shared_without_a_copy_and_reused(g, x):
    addresses = set()
    for batch in g.loader(range(5000), [5, 5], batch_size=100, features=["x"], prefetch=2):
        assert not batch.features["x"].flags.owndata
        addresses.add(batch.features["x"].ctypes.data)
    assert len(addresses) <= 12


def test_an_epoch_sees_one_version(g, x):
    loader = g.loader(range(1000), [1], batch_size=10, features=["x"])
    epoch = iter(loader)
    version = g.set_features(range(5000), {"x": 0 * x})
    assert all(b.version == version - 1 and b.features["x"].any() for b in epoch)
    assert all(b.version == version and not b.features["x"].any() for b in loader)


def test_stats_count_what_was_delivered(g, x):
    loader = g.loader(range(1000), [3], batch_size=100, features=["x"])
    assert (loader.stats().calls, loader.stats().busy_s) == (0, 0)
    sizes = []

    def consume():
        sizes.extend(b.n_id.nbytes + b.edge_index.nbytes + b.features["x"].nbytes for b in loader)

    threads = [threading.Thread(target=consume) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    stats = loader.stats()
    assert (stats.calls, stats.bytes_fetched, stats.in_flight) == (30, sum(sizes), 0)
    assert 0 < stats.busy_s <= stats.lifetime_s
    assert str(stats).startswith("30 batches")


def test_an_error_comes_at_its_batch(g, x):
    with refused("unknown_feature"):
        g.loader([0], [1], features=["y"])
    with refused("invalid_argument", "batch_size"):
        g.loader([0], [1], batch_size=0)
    loader = g.loader([0, 1, 77777, 3], [1], batch_size=1)
    epoch = iter(loader)
    assert seeds_of([next(epoch), next(epoch)]) == [0, 1]
    with refused("unknown_node", "77777"):
        next(epoch)
    assert (loader.stats().abandoned, loader.stats().in_flight) == (1, 0)

"""The PyG loaders as DataLoaders, under the tools that torch, PyG and Lightning have for those."""

import copy
import gc
import itertools
import json
import pickle
import weakref

import lightning
import numpy as np
import pytest
import torch
import torch_geometric.loader as pyg
from torch.utils.data import DataLoader, DistributedSampler
from torch_geometric.nn import GraphSAGE

from shoal.pyg import LinkNeighborLoader, NeighborLoader, from_data
from support import refused, ring


def seeds_of(batches):
    return [batch.input_id.tolist() for batch in batches]


def draws_of(batches):
    return [batch.n_id.tolist() for batch in batches]


@pytest.fixture
def data():
    torch.manual_seed(0)
    return ring(40, x=torch.randn(40, 3), y=(torch.arange(40) < 4).long())


@pytest.mark.parametrize("kind", [NeighborLoader, LinkNeighborLoader])
def test_they_are_pygs_loaders(data, kind):
    loader = kind(data, [1], batch_size=8)
    assert isinstance(loader, getattr(pyg, kind.__name__)) and repr(loader) == f"{kind.__name__}()"
    assert loader.data is data and len(iter(loader)) == len(loader) == len(loader.dataset) // 8
    assert seeds_of([loader([3, -1]), loader.collate_fn(torch.tensor([2]))]) == [[3, -1], [2]]
    for other in (pickle.loads(pickle.dumps(loader)), copy.deepcopy(loader)):
        assert seeds_of(other) == seeds_of(loader)


@pytest.mark.parametrize(
    "order",
    [
        lambda data: {"shuffle": True},
        lambda data: {"shuffle": True, "generator": torch.Generator().manual_seed(3)},
        lambda data: {"sampler": pyg.ImbalancedSampler(data)},
        lambda data: {"sampler": DistributedSampler(range(40), 3, 1), "drop_last": True},
    ],
)
def test_seeds_come_in_the_order_that_torch_gives_them(data, order):
    torch.manual_seed(1)
    plain = DataLoader(range(40), batch_size=6, collate_fn=list, **order(data))
    expected = [list(plain) for _ in range(3)]
    torch.manual_seed(1)
    loader = NeighborLoader(data, [1], batch_size=6, **order(data))
    assert [seeds_of(loader) for _ in range(3)] == expected
    assert loader.stats().calls == 3 * len(plain)


def test_a_batch_sampler_may_be_uneven_and_endless(data):
    asked = []

    def forever():
        for step in itertools.count():
            asked.append(step)
            yield torch.arange(step % 3)

    loader = NeighborLoader(data, [1], batch_sampler=forever(), prefetch=2)
    assert seeds_of(itertools.islice(loader, 300)) == [[], [0], [0, 1]] * 100
    assert len(asked) == 302


def test_seeding_torch_again_repeats_a_pass(data):
    loader, passes = NeighborLoader(data, [1], batch_size=8, shuffle=True), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        loader.state_dict()
        passes.append(draws_of(loader))
    assert passes[0] == passes[1] != passes[2]


def test_on_a_graph_the_seed_is_drawn_with_the_loader(data):
    graph, loaders = from_data(data), []
    for _ in range(2):
        torch.manual_seed(1)
        loaders.append(
            NeighborLoader(graph, [1], batch_size=np.int64(8), shuffle=True, prefetch_factor=2)
        )
    passes = [draws_of(loaders[0]) for _ in range(2)]
    loaders[1].set_epoch(1)
    assert draws_of(loaders[1]) == passes[1] != passes[0]


def test_a_pass_goes_on_after_a_transform_has_raised(data):
    batches = iter(NeighborLoader(data, [1], [0, 1], transform=lambda b: 1 / int(b.input_id)))
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert list(batches) == [1]


def test_later_edits_of_the_loader_are_followed(data):
    seeds = torch.tensor([2, 3])
    loader = NeighborLoader(data, [0], seeds, batch_size=2)
    assert draws_of(loader) == [[2, 3]]
    seeds[0], loader.node_sampler.num_neighbors = 9, [-1]
    assert draws_of(loader) == [[9, 3, 8, 7, 2, 1]]
    loader.transform = lambda batch: batch.batch_size
    assert list(loader) == [2]
    loader.batch_sampler.batch_size = 1
    assert list(loader) == [1, 1]
    loader.collate_fn = sum
    assert list(loader) == [0, 1]


def test_a_subclass_can_change_either_step(data):
    class Reversed(NeighborLoader):
        def collate_fn(self, index):
            return super().collate_fn(index[::-1])

    class Counted(NeighborLoader):
        def filter_fn(self, out):
            return super().filter_fn(out).num_nodes

    assert seeds_of(Reversed(data, [1], [5, 6], batch_size=2)) == [[1, 0]]
    with refused("unsupported", "DistributedSampler"):
        iter(Reversed(data, [1], rank=0, world_size=2))
    assert list(Counted(data, [-1], [5, 9], batch_size=2)) == [6]


@pytest.mark.parametrize("per_worker", [False, True])
@pytest.mark.parametrize("workers", [0, 1])
def test_zipping(data, per_worker, workers):
    loaders = [NeighborLoader(data, [-1], torch.arange(first, first + 10)) for first in (5, 20)]
    zipped = pyg.ZipLoader(loaders, per_worker, batch_size=5, num_workers=workers)
    assert [[batch.n_id[0] for batch in pair] for pair in zipped] == [[5, 20], [10, 25]]


def test_caching_prefetching_and_layerwise_inference(data):
    loader, model = NeighborLoader(data, [-1], batch_size=7), GraphSAGE(3, 4, num_layers=2).eval()
    for wrapper in (pyg.CachedLoader(loader), pyg.PrefetchLoader(loader, "cpu")):
        assert draws_of(wrapper) == draws_of(wrapper) == draws_of(loader)
    torch.testing.assert_close(model.inference(loader), model(data.x, data.edge_index))


def test_real_workers_start_for_whoever_asks_for_them(data):
    loader = NeighborLoader(data, [1], [4], num_workers=1, multiprocessing_context="spawn")
    with loader.enable_memory_log():
        assert seeds_of(loader._get_iterator()) == [[0]]


def test_a_loader_is_freed_without_the_collector(data):
    gc.disable()
    try:
        loader = NeighborLoader(data, [1], shuffle=True)
        next(iter(loader))
        graph = weakref.ref(loader.node_sampler.graph)
        del loader
        assert graph() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "order",
    [
        lambda data: {},
        lambda data: {"shuffle": True},
        lambda data: {"shuffle": True, "seed": 4},
        lambda data: {"shuffle": True, "generator": torch.Generator()},
        lambda data: {"sampler": pyg.ImbalancedSampler(data)},
    ],
)
def test_a_state_gives_the_batches_that_were_left(data, order):
    loader, resumed = (NeighborLoader(data, [1], batch_size=6, **order(data)) for _ in range(2))
    list(loader)
    batches = iter(loader)
    next(batches)
    state = json.loads(json.dumps(loader.state_dict()))
    rest, following = draws_of(batches), draws_of(loader)
    resumed.load_state_dict(state)
    assert state["epoch"] == 1 and draws_of(resumed) == rest and len(rest) == 6
    assert draws_of(resumed) == following
    resumed.load_state_dict(loader.state_dict())
    assert draws_of(resumed) == draws_of(loader)


@pytest.mark.parametrize(
    "other",
    [
        {"num_neighbors": [1, 1]},
        {"replace": True},
        {"disjoint": True},
        {"subgraph_type": "bidirectional"},
        {"weight_attr": "heft"},
        {"neg_sampling": "binary"},
        {"exclude_links": True},
        {"batch_size": 3},
        {"sampler": range(12)},
        {"data": ring(edge_index=ring().edge_index.flip(0))},
    ],
    ids=lambda other: next(iter(other)),
)
def test_a_state_is_refused_by_a_loader_that_samples_otherwise(other):
    same = {"data": ring(heft=torch.ones(12)), "num_neighbors": [1], "batch_size": 2}
    same["edge_label_index"] = ring().edge_index
    loader = LinkNeighborLoader(**same)
    next(iter(loader))
    with refused("invalid_argument", "another loader"):
        LinkNeighborLoader(**same | other).load_state_dict(loader.state_dict())


def test_the_batching_may_change_between_epochs(data):
    loader, resumed = (NeighborLoader(data, [1], batch_size=size) for size in (20, 10))
    for _ in itertools.islice(loader, 2):
        state = loader.state_dict()
    resumed.load_state_dict(state)
    assert len(list(resumed)) == 4


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(3, 1), []

    def training_step(self, batch):
        self.seen.append((self.current_epoch, batch.n_id.tolist()))
        return self.layer(batch.x).sum()

    def predict_step(self, batch):
        return batch

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.filterwarnings("ignore")
def test_lightning_resumes_from_any_step_with_the_same_batches(data, tmp_path):
    def fit(checkpoint=None, callbacks=None):
        model, loader = Recorder(), NeighborLoader(data, [1], batch_size=14, shuffle=True)
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = lightning.Trainer(
            max_epochs=3, callbacks=callbacks, enable_checkpointing=bool(callbacks), **quiet
        )
        trainer.fit(model, loader, ckpt_path=checkpoint)
        return model.seen

    saver = lightning.pytorch.callbacks.ModelCheckpoint
    whole = fit(callbacks=saver(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1))
    assert [epoch for epoch, _ in whole] == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    for step in range(1, 7):
        assert fit(tmp_path / f"step={step}.ckpt") == whole[step:]


@pytest.mark.filterwarnings("ignore")
def test_a_loader_that_lightning_rebuilds_keeps_every_argument(data):
    links = data.edge_index[:, :9]
    options = {"neg_sampling_ratio": 2, "disjoint": True, "exclude_links": True, "features": ["y"]}
    loader = LinkNeighborLoader(data, [-1], links, torch.arange(9), batch_size=4, **options)
    batch, *rest = lightning.Trainer(barebones=True).predict(Recorder(), loader)
    assert seeds_of(rest) == [[4, 5, 6, 7], [8]]
    assert batch.edge_label.tolist() == [1, 2, 3, 4] + [0] * 8
    assert "batch" in batch and "x" not in batch and batch.e_id.min() >= 4

"""Loaders in two real processes of a torch.distributed group."""

import json
import os
import subprocess
import sys
import textwrap

import shoal
from support import EXAMPLES, PATIENCE_S, isolated

TRAINER = """
import json, os, pathlib, sys, torch, torch.distributed as dist
import shoal
from shoal.pyg import NeighborLoader
from torch_geometric.data import Data

rank, nodes, seen = int(os.environ["RANK"]), torch.arange(12), {}
data = Data(edge_index=torch.stack([nodes, nodes.roll(1)]), num_nodes=12)
dist.init_process_group("gloo", pathlib.Path("group").absolute().as_uri(), rank=rank, world_size=2)

def seeds_of(batches):
    return sorted(int(id) for batch in batches for id in batch.n_id[: len(batch.input_id)])
"""
ENDING = """
pathlib.Path(f"seen-{rank}").write_text(json.dumps(seen))
dist.barrier()
dist.destroy_process_group()
"""
ALONE = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def seen_by_two_trainers(folder, body, *arguments):
    command = [sys.executable, "-c", TRAINER + textwrap.dedent(body) + ENDING, *arguments]
    trainers = [
        subprocess.Popen(command, cwd=folder, env=os.environ | ALONE | {"RANK": rank})
        for rank in "01"
    ]
    try:
        assert [trainer.wait(PATIENCE_S) for trainer in trainers] == [0, 0]
    finally:
        for trainer in trainers:
            trainer.kill()
    return [json.loads((folder / f"seen-{rank}").read_text()) for rank in "01"]


def test_seeds_are_shared_out_only_on_request(tmp_path, start):
    address = start(2).address
    with shoal.open(address) as graph:
        graph.add_edges(range(12), [0] * 12)
    body = """
        g, mine = shoal.open(sys.argv[1]), nodes.split(6)[rank]
        seen["own"] = [seeds_of(NeighborLoader(data, [1], mine)), seeds_of(g.loader(mine, [1]))]
        if rank == 0:
            seen["all"] = seeds_of(NeighborLoader(g, [1], batch_size=2))
        how = {"batch_size": 2, "shuffle": True, "distributed": True}
        loaders = NeighborLoader(data, [1], **how), g.loader(nodes, [1], **how)
        seen["shared"] = [seeds_of(loader) for loader in loaders]
        dist.barrier()  # The next loader is just like the last, so their epochs must not overlap.

        loader, seen["versions"] = g.loader(nodes, [1], **how), []
        for epoch in range(2):
            for turn in range(2):  # Each begins its pass after the other's write.
                if turn == rank:
                    seen["versions"].append({batch.version for batch in loader}.pop())
                    g.add_edges([1], [2])
                dist.barrier()

        loader = NeighborLoader(data, [1], mine, batch_size=2)
        next(iter(loader))
        states = [loader.state_dict()]
        dist.broadcast_object_list(states)
        loader.load_state_dict(states[0])
        seen["resumed"] = seeds_of(loader)
    """
    first, second = seen_by_two_trainers(tmp_path, body, address)
    assert (first["own"], second["own"]) == ([list(range(6))] * 2, [list(range(6, 12))] * 2)
    assert first["all"] == list(range(12))
    for ours, theirs in zip(first["shared"], second["shared"], strict=True):
        assert len(ours) == 6 and sorted(ours + theirs) == list(range(12))
    assert first["versions"] == second["versions"] == [1, 3]
    assert (first["resumed"], second["resumed"]) == ([2, 3, 4, 5], [8, 9, 10, 11])


RECORDED_EXAMPLE = """
import os, sys
sys.path.insert(0, {examples!r})
import train_lightning

def record(self, batch, _):
    with open(f"{{os.environ['RUN']}}-{{self.global_rank}}", "a") as log:
        print(self.current_epoch, *batch.n_id[: batch.batch_size].tolist(), file=log)

train_lightning.Classifier.on_train_batch_start = record
train_lightning.main()
"""


@isolated  # Lightning listens on every address.
def test_the_lightning_example_resumes_and_sees_each_seed_once_an_epoch(tmp_path):
    def run(name, *flags):
        command = [sys.executable, "recorded.py", name, "--epochs", "3", *flags]
        options = {"cwd": tmp_path, "env": os.environ | ALONE | {"RUN": name}, "text": True}
        output = subprocess.check_output(command, timeout=PATIENCE_S, **options)
        assert float(output.split()[-1].rstrip("%")) > 70
        logs = [(tmp_path / f"{name}-{rank}").read_text().splitlines() for rank in "01"]
        return [[list(map(int, line.split())) for line in log] for log in logs]

    (tmp_path / "recorded.py").write_text(RECORDED_EXAMPLE.format(examples=str(EXAMPLES)))
    whole = run("whole")
    for epoch in range(3):
        seeds = [seed for steps in whole for at, *batch in steps if at == epoch for seed in batch]
        assert sorted(seeds) == list(range(1000))
    for step in (16, 24):  # The end of an epoch, and the middle of one.
        resumed = run(f"from{step}", "--resume", f"whole/step={step}.ckpt")
        assert resumed == [steps[step:] for steps in whole]

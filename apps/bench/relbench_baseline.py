"""The model of train_relational.py on RelBench's graph, with PyG's loader."""

import sys
from pathlib import Path
from typing import Any

import numpy as np  # Before pyarrow, which would load an older C++ library than torch needs.
import pyarrow as pa
import torch
from relational_model import ENTITY, SAMPLING, Model, area_under_curve, train
from torch_geometric.loader import NeighborLoader

from retrosheet import read, relbench_graph, row_numbers, seconds


def main(folder: Path, runs: int) -> None:
    data, stats = relbench_graph(folder)
    task = read(folder, "task").to_pandas()

    def loader_of(rows: Any) -> Any:
        seeds = torch.from_numpy(np.array(row_numbers(folder, ENTITY, pa.array(rows.player_id))))
        at = torch.from_numpy(seconds(pa.array(rows.time)))
        return NeighborLoader(
            data, input_nodes=(ENTITY, seeds), input_time=at, time_attr="time", **SAMPLING
        )

    known, later = task[task.split == "train"], task[task.split == "test"]
    loaders = loader_of(known), loader_of(later)
    for seed in range(runs):
        model = Model(data, stats, seed)
        train(model, loaders[0], known.label)
        print(f"{area_under_curve(model, loaders[1], later.label):.1%}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))

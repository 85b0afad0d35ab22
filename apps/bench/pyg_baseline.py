"""The example's model on PyG's own loader. Runs in the PyG peer's environment."""

import statistics
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sage import BATCH_SIZE, FANOUT, fit, make_model
from scipy.io import mmread
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader


def main() -> None:
    folder, runs, epochs = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    nodes = pd.read_csv(folder / "nodes.csv").sort_values("id")
    data = Data(
        x=torch.from_numpy(mmread(folder / "x.mtx").toarray().astype(np.float32)),
        edge_index=torch.tensor(pd.read_csv(folder / "edges.csv").to_numpy().T).contiguous(),
        label=torch.tensor(nodes["label"].to_numpy()),
    )
    scores = []
    for seed in range(runs):
        torch.manual_seed(seed)
        loaders = {
            split: NeighborLoader(
                data,
                num_neighbors=FANOUT if split == "train" else [-1, -1],
                input_nodes=torch.tensor((nodes["split"] == split).to_numpy()),
                batch_size=BATCH_SIZE if split == "train" else 1024,
                shuffle=split == "train",
            )
            for split in ("train", "val", "test")
        }
        scores.append(fit(make_model(data.x.shape[1], int(data.label.max()) + 1), loaders, epochs))
    print(f"Mean test accuracy over {runs} seeds: {statistics.mean(scores):.1%}")


if __name__ == "__main__":
    main()

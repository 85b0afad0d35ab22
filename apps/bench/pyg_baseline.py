"""The examples' models on PyG's own loaders. Runs in the PyG peer's environment."""

import statistics
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import recommender
import torch
from sage import BATCH_SIZE, FANOUT, fit, make_model
from scipy.io import mmread
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import LinkNeighborLoader, NeighborLoader


def train_sage(folder: Path, epochs: int) -> float:
    nodes = pd.read_csv(folder / "nodes.csv").sort_values("id")
    data = Data(
        x=torch.from_numpy(mmread(folder / "x.mtx").toarray().astype(np.float32)),
        edge_index=torch.tensor(pd.read_csv(folder / "edges.csv").to_numpy().T).contiguous(),
        label=torch.tensor(nodes["label"].to_numpy()),
    )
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
    return fit(make_model(data.x.shape[1], int(data.label.max()) + 1), loaders, epochs)


def train_recommender(folder: Path, epochs: int) -> float:
    ratings, data = pd.read_csv(min(folder.glob("ratings.csv*"))), HeteroData()
    ends = [pd.factorize(ratings[column], sort=True)[0] for column in ("userId", "movieId")]
    links, times = torch.tensor(np.stack(ends)), torch.tensor(ratings["timestamp"].to_numpy())
    data["user"].num_nodes, data["movie"].num_nodes = (links.amax(1) + 1).tolist()
    data[recommender.RATES].update({"edge_index": links, "time": times})
    data[recommender.RATED_BY].update({"edge_index": links.flip(0), "time": times})
    loaders = recommender.make_loaders(LinkNeighborLoader, data, links, times, "time")
    model = recommender.Recommender(torch.arange(data["movie"].num_nodes))
    return recommender.fit(model, loaders, epochs)


def main() -> None:
    train = next(each for each in (train_sage, train_recommender) if each.__name__ == sys.argv[1])
    folder, runs, epochs = Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
    scores = []
    for seed in range(runs):
        torch.manual_seed(seed)
        scores.append(train(folder, epochs))
    print(f"{statistics.mean(scores):.1%}")


if __name__ == "__main__":
    main()

"""Will a player hit a home run next week? Pass the folder of Retrosheet's Parquet files."""

import sys
from pathlib import Path

import pandas as pd
from relational_model import SAMPLING, Model, area_under_curve, train

import shoal.pyg

folder, g = Path(sys.argv[1]), shoal.open()
g.load_tables(folder, schema=Path(__file__).with_name("retrosheet.toml"))
task = pd.read_parquet(folder / "task.parquet")
frames = shoal.pyg.TensorFrames(g, before=task.time[task.split == "train"].max())


def loader_of(rows: pd.DataFrame) -> shoal.pyg.NeighborLoader:
    return shoal.pyg.NeighborLoader(
        g, input_nodes=("players", rows.player_id), input_time=rows.time, frames=frames, **SAMPLING
    )


model = Model(frames.data, frames.col_stats, seed=int(sys.argv[2]) if sys.argv[2:] else 0)
known, later = task[task.split == "train"], task[task.split == "test"]
train(model, loader_of(known), known.label)
print(f"Area under the ROC curve: {area_under_curve(model, loader_of(later), later.label):.1%}")

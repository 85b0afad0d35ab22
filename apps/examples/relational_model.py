"""A small model from RelBench's own layers. Nothing here knows which loader feeds it."""

from collections.abc import Iterable
from typing import Any

import torch
from relbench.modeling.nn import HeteroEncoder, HeteroGraphSAGE, HeteroTemporalEncoder
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch_geometric.data import HeteroData

SAMPLING: dict[str, Any] = {
    "num_neighbors": [24],
    "temporal_strategy": "last",
    "batch_size": 512,
    "shuffle": True,
}
ENTITY, CHANNELS = "players", 32


class Model(torch.nn.Module):
    def __init__(self, data: HeteroData, col_stats: dict[str, Any], seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        tables, links = sorted(data.node_types), sorted(data.edge_types)
        columns = {table: data[table].tf.col_names_dict for table in tables}
        small = {"channels": CHANNELS, "num_layers": 1}
        self.rows = HeteroEncoder(CHANNELS, columns, col_stats, torch_frame_model_kwargs=small)
        self.ages = HeteroTemporalEncoder([t for t in tables if "time" in data[t]], CHANNELS)
        self.gnn = HeteroGraphSAGE(tables, links, CHANNELS, num_layers=1)
        self.head = torch.nn.Linear(CHANNELS, 1)

    def forward(self, batch: HeteroData) -> Tensor:
        x, now = self.rows(batch.tf_dict), batch[ENTITY].seed_time
        for table, age in self.ages(now, batch.time_dict, batch.batch_dict).items():
            x[table] = x[table] + age
        scores: Tensor = self.head(self.gnn(x, batch.edge_index_dict)[ENTITY][: len(now)])
        return scores.flatten()


def train(model: Model, loader: Iterable[HeteroData], labels: Any) -> None:
    """One epoch."""
    targets = torch.tensor(labels.tolist(), dtype=torch.float32)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for batch in loader:
        target = targets[batch[ENTITY].input_id]
        loss: Any = torch.nn.functional.binary_cross_entropy_with_logits(model(batch), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def area_under_curve(model: Model, loader: Iterable[HeteroData], labels: Any) -> float:
    scores = torch.empty(len(labels))
    with torch.no_grad():
        for batch in loader:
            scores[batch[ENTITY].input_id] = model.eval()(batch)
    return float(roc_auc_score(labels, scores))

"""A two-layer GraphSAGE and its training loop. This is plain PyG, and works with any loader."""

from collections.abc import Iterable
from typing import Any

import torch
from torch.nn.functional import cross_entropy, normalize
from torch_geometric.nn import GraphSAGE

FANOUT = [10, 10]
BATCH_SIZE = 64


def make_model(features: int, classes: int) -> Any:
    return GraphSAGE(features, 64, num_layers=2, out_channels=classes, dropout=0.5)


def predict(model: Any, batch: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """Scores and labels of the batch's seeds, which come first."""
    scores = model(normalize(batch.x.float(), p=1), batch.edge_index)
    return scores[: batch.batch_size], batch.label[: batch.batch_size]


def accuracy(model: Any, loader: Iterable[Any]) -> float:
    model.eval()
    with torch.no_grad():
        hits = [
            scores.argmax(1) == labels for scores, labels in (predict(model, b) for b in loader)
        ]
    return float(torch.cat(hits).float().mean())


def fit(model: Any, loaders: dict[str, Any], epochs: int) -> float:
    """Trains, and returns the test accuracy at the epoch that did best on the validation nodes."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    best, best_weights = -1.0, {}
    for _ in range(epochs):
        model.train()
        for batch in loaders["train"]:
            optimizer.zero_grad()
            torch.autograd.backward(cross_entropy(*predict(model, batch)))
            optimizer.step()
        if (score := accuracy(model, loaders["val"])) > best:
            best, best_weights = score, {k: v.clone() for k, v in model.state_dict().items()}
    model.load_state_dict(best_weights)
    return accuracy(model, loaders["test"])

"""Train GraphSAGE under Lightning, in several processes, and resume where a run left off.

This is a plain PyG program, apart from where NeighborLoader is imported from.
"""

import argparse
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

from shoal.pyg import NeighborLoader

NODES, CLASSES, WIDTH = 2000, 5, 32


def generate() -> Data:
    """Most edges stay within a class. One node's features are too noisy to tell its class."""
    y = torch.arange(NODES) % CLASSES
    src = torch.randint(NODES, (10 * NODES,))
    same_class = (src + CLASSES * torch.randint_like(src, NODES)) % NODES
    dst = torch.where(torch.rand(len(src)) < 0.8, same_class, torch.randint_like(src, NODES))
    x = torch.randn(CLASSES, WIDTH)[y] + 4 * torch.randn(NODES, WIDTH)
    train_mask = torch.arange(NODES) < NODES // 2
    return Data(x=x, y=y, edge_index=torch.stack([src, dst]), train_mask=train_mask)


class Classifier(lightning.LightningModule):
    def __init__(self, data: Data) -> None:
        super().__init__()
        self.data, self.model = data, GraphSAGE(WIDTH, 64, num_layers=2, out_channels=CLASSES)

    def train_dataloader(self) -> Any:
        return NeighborLoader(
            self.data, [10, 10], self.data.train_mask, batch_size=32, shuffle=True
        )

    def val_dataloader(self) -> Any:
        return NeighborLoader(self.data, [-1, -1], ~self.data.train_mask, batch_size=256)

    def forward(self, batch: Data) -> tuple[torch.Tensor, torch.Tensor]:
        return self.model(batch.x, batch.edge_index)[: batch.batch_size], batch.y[
            : batch.batch_size
        ]

    def training_step(self, batch: Data) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(*self(batch))

    def validation_step(self, batch: Data) -> None:
        scores, labels = self(batch)
        hits = (scores.argmax(1) == labels).float().mean()
        self.log("accuracy", hits, batch_size=len(labels), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", metavar="DIR", type=Path, help="where to save checkpoints")
    parser.add_argument("--resume", metavar="FILE", help="a checkpoint to go on from")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--processes", type=int, default=2)
    args = parser.parse_args()
    lightning.seed_everything(0)  # Every process generates the same graph.
    saver = ModelCheckpoint(args.checkpoints, "{step}", every_n_train_steps=8, save_top_k=-1)
    trainer = lightning.Trainer(
        accelerator="cpu",
        strategy="ddp",
        devices=args.processes,
        max_epochs=args.epochs,
        callbacks=saver,
        logger=False,
        enable_progress_bar=False,
    )
    trainer.fit(Classifier(generate()), ckpt_path=args.resume)
    trainer.print(f"Validation accuracy: {trainer.callback_metrics['accuracy']:.1%}")


if __name__ == "__main__":
    main()

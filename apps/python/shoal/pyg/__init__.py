"""Shoal for PyTorch Geometric. Importing this imports torch."""

from shoal.pyg._from_data import from_data
from shoal.pyg._infer import infer, join
from shoal.pyg._neighbor_loader import NeighborLoader

__all__ = ["NeighborLoader", "from_data", "infer", "join"]

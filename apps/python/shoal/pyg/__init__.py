"""Shoal for PyTorch Geometric. Importing this imports torch."""

from shoal.pyg._embeddings import MetaPath2Vec, Node2Vec
from shoal.pyg._frames import TensorFrames
from shoal.pyg._from_data import from_data
from shoal.pyg._hgt_loader import HGTLoader
from shoal.pyg._infer import infer, join
from shoal.pyg._link_neighbor_loader import LinkNeighborLoader
from shoal.pyg._neighbor_loader import NeighborLoader
from shoal.pyg._pagerank import PageRankLoader
from shoal.pyg._recommendation import RecommendationLoader
from shoal.pyg._saint import (
    GraphSAINTEdgeSampler,
    GraphSAINTNodeSampler,
    GraphSAINTRandomWalkSampler,
)
from shoal.pyg._sampler import Sampler
from shoal.pyg._shadow import ShaDowKHopSampler
from shoal.pyg._stores import FeatureStore, GraphStore

__all__ = [
    "FeatureStore",
    "GraphSAINTEdgeSampler",
    "GraphSAINTNodeSampler",
    "GraphSAINTRandomWalkSampler",
    "GraphStore",
    "HGTLoader",
    "LinkNeighborLoader",
    "MetaPath2Vec",
    "NeighborLoader",
    "Node2Vec",
    "PageRankLoader",
    "RecommendationLoader",
    "Sampler",
    "ShaDowKHopSampler",
    "TensorFrames",
    "from_data",
    "infer",
    "join",
]

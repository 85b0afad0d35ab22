"""Shoal holds a graph and streams sampled batches to graph neural networks."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from shoal._batch import Batch, Edges, Neighbors, Walks
from shoal._cluster import Server, drain, serve, stop
from shoal._core import version as __version__
from shoal._errors import Error
from shoal._graph import Graph, Snapshot, open
from shoal._job import Job, Lease, Progress
from shoal._loader import Loader
from shoal._loading import Loaded
from shoal._recipe import SampleOptions
from shoal._stats import LoaderStats, Measured, measure
from shoal._values import Node, format_feature, parse_feature
from shoal._worker import Task, Worker, attach

__all__ = [
    "Batch",
    "Edges",
    "Error",
    "Graph",
    "Job",
    "Lease",
    "Loaded",
    "Loader",
    "LoaderStats",
    "Measured",
    "Neighbors",
    "Node",
    "Progress",
    "SampleOptions",
    "Server",
    "Snapshot",
    "Task",
    "Walks",
    "Worker",
    "__version__",
    "attach",
    "drain",
    "format_feature",
    "measure",
    "open",
    "parse_feature",
    "serve",
    "stop",
]

if TYPE_CHECKING:
    from shoal import pyg as pyg
    from shoal import ray as ray
else:

    def __getattr__(name: str) -> ModuleType:
        # On first use only, because these import torch and Ray.
        if name in ("pyg", "ray"):
            return importlib.import_module(f"shoal.{name}")
        raise AttributeError(f"module 'shoal' has no attribute {name!r}")

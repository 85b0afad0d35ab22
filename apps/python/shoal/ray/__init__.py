"""Shoal's servers and workers as Ray actors. Importing this imports Ray."""

from shoal.ray._actors import Actors
from shoal.ray._cluster import Cluster, start

__all__ = ["Actors", "Cluster", "start"]

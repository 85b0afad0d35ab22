"""A graph's types and their sizes, which cost nothing to ask for."""

from __future__ import annotations

import math
from typing import NamedTuple

from shoal import _core
from shoal._arguments import EdgeTypeName
from shoal._display import Display, counted, features_text, plain, plain_type, table_of_largest
from shoal._errors import Error

_DISPLAY_WAIT_S = 2.0
"""Debuggers and tracebacks call repr unasked, so it must not wait long for a cluster."""


class NodeSummary(NamedTuple):
    name: str
    size: int
    features: dict[str, str]
    """Each one's type, as people read it."""


class EdgeSummary(NamedTuple):
    name: EdgeTypeName
    size: int
    features: dict[str, str]
    weighted: bool
    timed: bool


class Summary(NamedTuple):
    version: int
    nodes: list[NodeSummary]
    edges: list[EdgeSummary]


def summary_of(graph: _core.Graph, wait_s: float = math.inf) -> Summary:
    version, nodes, edges = graph.summary(wait_s)
    return Summary(version, [NodeSummary(*n) for n in nodes], [EdgeSummary(*e) for e in edges])


def sizes_text(nodes: int, edges: int) -> str:
    return f"{counted(nodes, 'node')} and {counted(edges, 'edge')}"


def display_graph(graph: _core.Graph, kind: str) -> Display:
    try:
        version, nodes, edges = summary_of(graph, _DISPLAY_WAIT_S)
    except Error as error:
        return Display(f"{kind} that cannot be read: {plain(error, 300)}")

    def node_row(i: int) -> list[str]:
        return [plain(nodes[i].name), f"{nodes[i].size:,}", features_text(nodes[i].features)]

    def edge_row(i: int) -> list[str]:
        name, size, features, weighted, timed = edges[i]
        has = " and ".join(["weights"] * weighted + ["times"] * timed)
        return [plain_type(name), f"{size:,}", has, features_text(features)]

    node_sizes, edge_sizes = [each.size for each in nodes], [each.size for each in edges]
    return Display(
        f"{kind} at version {version}: {sizes_text(sum(node_sizes), sum(edge_sizes))}",
        [
            table_of_largest(["Node type", "Nodes", "Features"], node_sizes, node_row),
            table_of_largest(["Edge type", "Edges", "With", "Features"], edge_sizes, edge_row),
        ],
    )

"""NetworkX's graphs, and the files that it reads, as a table of nodes and a table of edges."""

from __future__ import annotations

import gzip
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal import _core
from shoal._columns import column_of, with_gaps
from shoal._errors import Error
from shoal._foreign import Format, is_plain_integer, library, reading


@dataclass
class Network:
    """`nodes` and `edges` have each one's attributes last."""

    name: str
    nodes: Sequence[tuple[Any, Mapping[str, Any]]]
    edges: Sequence[tuple[Any, Any, Mapping[str, Any]]]
    is_directed: bool
    has_text_ids: bool = False
    """Its format writes the id 7 as "7"."""

    def node_columns(
        self, ids: str, warnings: list[str], wanted: list[str] | None
    ) -> list[_core.Column]:
        nodes = [node for node, _ in self.nodes]
        values = [attributes for _, attributes in self.nodes]
        return [column_of(":ID", self._ids(nodes, ids)), *_columns(values, warnings, wanted)]

    def edge_columns(
        self, ids: str, warnings: list[str], wanted: list[str] | None, adds_reverses: bool
    ) -> list[_core.Column]:
        edges = self.edges
        if not self.is_directed and not adds_reverses:
            edges = [(*ends, values) for u, v, values in edges for ends in {(u, v): 0, (v, u): 0}]
        values = [attributes for _, _, attributes in edges]
        if any("weight" in attributes for attributes in values):
            values = [{"weight": 1, **attributes} for attributes in values]  # As in NetworkX.
        return [
            column_of(":START_ID", self._ids([edge[0] for edge in edges], ids)),
            column_of(":END_ID", self._ids([edge[1] for edge in edges], ids)),
            *_columns(values, warnings, wanted),
        ]

    def _ids(self, ids: list[Any], kind: str) -> Any:
        every = [node for node, _ in self.nodes]
        if all(isinstance(node, numbers.Integral) for node in every):
            return ids or np.empty(0, np.int64)
        if not all(isinstance(node, str) for node in every):
            raise Error(
                f"The nodes of {self.name} are not all integers or all strings. Relabel them, as "
                "with networkx.convert_node_labels_to_integers.",
                "bad_id",
            )
        are_numbers = self.has_text_ids and kind != "string" and all(map(is_plain_integer, every))
        return np.array(ids, np.int64) if are_numbers else ids


def is_graph(source: Any) -> bool:
    return hasattr(source, "adjacency") and hasattr(source, "is_multigraph")


def network_of(graph: Any, name: str = "the graph", has_text_ids: bool = False) -> Network:
    # GraphML may give an attribute a default, which NetworkX keeps apart.
    of_nodes, of_edges = (graph.graph.get(f"{kind}_default", {}) for kind in ("node", "edge"))
    nodes = [(node, of_nodes | values) for node, values in graph.nodes(data=True)]
    edges = [(u, v, of_edges | values) for u, v, values in graph.edges(data=True)]
    return Network(name, nodes, edges, graph.is_directed(), has_text_ids)


def read_network(path: str, format: Format, encoding: str) -> Network:
    nx = library("networkx", format)
    with reading(path, format):
        if format == Format.networkx_edge_list:
            return _edge_list(nx, _lines(path, encoding), repr(path))
        if format == Format.pajek:
            graph = _pajek(nx, _lines(path, encoding), repr(path))
        elif format == Format.gml:
            graph = nx.parse_gml(_lines(path, encoding), label=None)
            labels = nx.get_node_attributes(graph, "label")
            if len(set(labels.values())) == len(graph):  # Then they are the ids, as in NetworkX.
                for _, values in graph.nodes(data=True):
                    del values["label"]
                graph = nx.relabel_nodes(graph, labels)
        else:
            graph = nx.read_graphml(path) if format == Format.graphml else nx.read_gexf(path)
        return network_of(graph, repr(path), has_text_ids=True)


def _lines(path: str, encoding: str) -> list[str]:
    opener = gzip.open if path.endswith(".gz") else open
    with opener(path, "rt", encoding=encoding or "utf-8-sig") as file:
        return [line.rstrip() for line in file if line.strip()]


def _edge_list(nx: Any, lines: list[str], name: str) -> Network:
    """It does not say whether it is directed, so its rows are edges as in any other edge list."""
    rows = [line for line in lines if not line.startswith(("#", "%"))]
    edges = []

    class InOrder(nx.DiGraph):  # type: ignore[misc]
        def add_edge(self, u: str, v: str, /, **values: Any) -> None:
            edges.append((u, v, values))

    separator = rows[0][rows[0].index("{") - 1]
    nx.parse_edgelist(rows, comments=None, delimiter=separator, create_using=InOrder)
    if len(edges) != len(rows):
        raise ValueError("a row has fewer than two ids")
    nodes: dict[str, dict[str, Any]] = {node: {} for edge in edges for node in edge[:2]}
    return Network(name, list(nodes.items()), edges, is_directed=True, has_text_ids=True)


def _pajek(nx: Any, lines: list[str], name: str) -> Any:
    """NetworkX misreads more than one list of edges, and merges vertices that share a label."""
    lines = [line.strip() for line in lines if not line.startswith("%")]
    following = [*lines[1:], "*"]
    kept = [
        line
        for line, after in zip(lines, following, strict=True)
        if not (line.lower().startswith(("*arcs", "*edges")) and after.startswith("*"))
    ]
    sections = [line.lower().split() for line in kept if line.startswith("*")]
    (kind, *counts), *rest = (words for words in sections if words[0] != "*network")
    if kind == "*vertices" and [words[0] for words in rest] in ([], ["*arcs"], ["*edges"]):
        graph = nx.parse_pajek(kept)
        if len(graph) == int(counts[0]):
            return graph
    raise Error(
        f"{name} is a Pajek file that NetworkX would misread. It needs a line with a label of its "
        "own for each vertex, and one list of *Arcs or *Edges. Save it as GraphML or CSV.",
        "unsupported",
    )


def _columns(
    rows: Sequence[Mapping[str, Any]], warnings: list[str], wanted: list[str] | None
) -> Iterable[_core.Column]:
    for name in dict.fromkeys(name for row in rows for name in row):
        if wanted is not None and name not in wanted:
            continue
        values = [row.get(name) for row in rows]
        if any(isinstance(value, Mapping) for value in values):
            warnings.append(f"The attribute {name!r} holds dicts, and was passed over.")
            continue
        missing = np.array([value is None for value in values])
        yield with_gaps(str(name), [value for value in values if value is not None], missing)

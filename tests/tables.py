"""Small tables, and what a graph of tables holds whatever the order of its writes."""

import numpy as np
import pandas as pd

import shoal

SHOP = {
    "keys": {"customer": "id", "order": "id"},
    "links": {"order": {"customer_id": "customer"}, "line": {"order_id": "order"}},
    "times": {"order": "placed_at", "line": "order_id"},
}


def day(number):
    return pd.Timestamp(2024, 1, number)


def seconds(date):
    return int(date.timestamp())


def shop():
    return {
        "customer": pd.DataFrame(
            {
                "id": ["ann", "bob", "cy", "di"],
                "country": ["NO", "DE", "DE", "DE"],
                "age": [31, None, 45, 28],
                "note": ["a", "b", None, "c"],
            }
        ),
        "order": pd.DataFrame(
            {
                "id": [10, 11, 12, 13],
                "customer_id": ["ann", "ann", "bob", None],
                "placed_at": [day(13), day(15), day(14), day(16)],
                "paid": [True, False, True, True],
            }
        ),
        "line": pd.DataFrame({"order_id": [10, 10, 11, 12], "count": [1, 1, 5, 2]}),
    }


def loaded_shop():
    graph = shoal.open()
    graph.load_tables(shop(), **SHOP)
    return graph


def pairs(graph, child, column, parent):
    """Each row's parent. It checks that the edges back are the same."""
    forward = graph.edges(type=(child, f"f2p_{column}", parent))
    backward = graph.edges(type=(parent, f"rev_f2p_{column}", child))
    found = sorted(zip(forward.src.tolist(), forward.dst.tolist(), strict=True))
    assert found == sorted(zip(backward.dst.tolist(), backward.src.tolist(), strict=True))
    assert len(dict(found)) == len(found)
    return dict(found)


def column(graph, table, name):
    """By id, with None for no value."""
    ids = graph.nodes(type=table)
    is_text = graph.info()["node_types"][table]["features"][name]["dtype"] == "string"
    one, other = (
        graph.get_features(ids, [name], type=table, fill=fill)[name].tolist()
        for fill in (("a", "b") if is_text else (0, 1))
    )
    return {id: a if a == b else None for id, a, b in zip(ids.tolist(), one, other, strict=True)}


def rows_and_links(graph):
    info, held = graph.info(), {}
    for table, nodes in info["node_types"].items():
        held[table] = graph.nodes(type=table).tolist()
        for name in nodes["features"]:
            held[table, name] = column(graph, table, name)
    for name in info["edge_types"]:
        edges = graph.edges(type=name)
        times = np.zeros(len(edges.src), int) if edges.time is None else edges.time
        held[name] = sorted(zip(*(c.tolist() for c in (edges.src, edges.dst, times)), strict=True))
    return held


def reached(batch):
    return {table: sorted(ids.tolist()) for table, ids in batch.n_id.items()}

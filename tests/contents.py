"""All that a graph holds, as plain values to compare."""

import numpy as np


def _cells(read):
    """None where a value is unset, which shows as a difference between two fills."""
    zeros, ones = read(0), read(1)
    return {
        name: [
            _cell(a) if _cell(a) == _cell(b) else None
            for a, b in zip(rows, ones[name], strict=True)
        ]
        for name, rows in zeros.items()
    }


def _cell(value):
    return value if isinstance(value, str) else (value.dtype.name, value.shape, value.tobytes())


def _fill(feature, number):
    return str(number) if feature["dtype"] == "string" else number


def _nodes(g, type, features):
    ids = g.nodes(type=type)

    def read(number):
        return {
            name: g.get_features(ids, [name], fill=_fill(feature, number), type=type)[name]
            for name, feature in features.items()
        }

    return {"id": ids.tolist()} | _cells(read)


def _edges(g, type, features):
    edges = g.edges(type=type)

    def read(number):
        return {
            name: g.edges(type=type, features=[name], fill=_fill(feature, number)).features[name]
            for name, feature in features.items()
        }

    columns = edges.e_id, edges.src, edges.dst, edges.weight, edges.time
    return [None if column is None else np.asarray(column).tolist() for column in columns], _cells(
        read
    )


def contents(g):
    info = g.info()
    of_cluster = "replicas", "servers", "moving_partitions", "missing_replicas"
    for about_storage in ("partitions", "weight_sum", *of_cluster):
        info.pop(about_storage, None)
    for type, nodes in info["node_types"].items():
        nodes["rows"] = _nodes(g, type, nodes["features"])
    for type, edges in info["edge_types"].items():
        del edges["weight_sum"]  # Its last digits depend on the order of the sum.
        edges["rows"] = _edges(g, type, edges["features"])
    return info

"""Random typed graphs go through other tools' tables and files, and must come out the same."""

import csv
from datetime import datetime, timedelta

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import shoal
from contents import contents

EPOCH = datetime(1970, 1, 1)
WORDS = ["Oslo", "são", "a,b", 'say "hi"', "=1+1", "x y", "two\nlines", "'", "東京", "007", "a;b"]
ARROW_TYPES = {
    "int64": pa.int64(),
    "float64": pa.float64(),
    "bool": pa.bool_(),
    "string": pa.string(),
    "date": pa.timestamp("us"),
}
PANDAS_TYPES = {"int64": "Int64", "bool": "boolean", "date": "datetime64[ns]"}


def draw(rng, kind):
    if kind == "string":
        return WORDS[rng.integers(len(WORDS))] + "!" * rng.integers(2)
    if kind == "date":
        return EPOCH + timedelta(seconds=int(rng.integers(-(10**9), 2 * 10**9)))
    if kind == "float64":
        return float(rng.normal() * 10.0 ** rng.integers(-20, 12))
    return bool(rng.integers(2)) if kind == "bool" else int(rng.integers(-(2**62), 2**62))


def with_features(rng, table, rows):
    """A table maps each name to its kind and cells. A feature's first row has a value."""
    for number, kind in enumerate(rng.choice(list(ARROW_TYPES), rng.integers(5))):
        gaps = rng.choice([0, 0.4])
        cells = [None if i and rng.random() < gaps else draw(rng, kind) for i in range(rows)]
        table[f"{kind}_{number}"] = str(kind), cells
    return table


def random_graph(seed):
    """Tables by type, those of nodes first. No two edges of a type have the same ends."""
    rng, tables = np.random.default_rng(seed), {}
    names = [f"n{i}" for i in range(rng.integers(1, 4))]
    for name in names:
        ids = (rng.choice(2**40, rng.integers(2, 30), replace=False) - 2**20).tolist()
        if rng.integers(2):
            ids = [f"{WORDS[id % 6]}{id}" for id in ids]
        kind = "string" if isinstance(ids[0], str) else "int64"
        tables[name] = with_features(rng, {"id": (kind, ids)}, len(ids))
    for relation in range(rng.integers(1, 4)):
        ends = [str(name) for name in rng.choice(names, 2)]
        (src_kind, sources), (dst_kind, destinations) = (tables[name]["id"] for name in ends)
        pairs = np.unique(rng.integers(len(sources) * len(destinations), size=40)).tolist()
        table = {
            "src": (src_kind, [sources[pair // len(destinations)] for pair in pairs]),
            "dst": (dst_kind, [destinations[pair % len(destinations)] for pair in pairs]),
        }
        if rng.integers(2):
            table["weight"] = "float64", (rng.integers(1, 99, len(pairs)) / 8).tolist()
        if rng.integers(2):
            table["time"] = "date", [draw(rng, "date") for _ in pairs]
        tables[f"{ends[0]}:r{relation}:{ends[1]}"] = with_features(rng, table, len(pairs))
    return tables


def rows_of(table):
    columns = [cells for _, cells in table.values()]
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def as_arrow(table):
    return pa.table(
        {name: pa.array(cells, ARROW_TYPES[kind]) for name, (kind, cells) in table.items()}
    )


def as_pandas(table):
    return pd.DataFrame(
        {
            name: pd.Series(cells, dtype=PANDAS_TYPES.get(kind))
            for name, (kind, cells) in table.items()
        }
    )


def as_networkx(table):
    graph = nx.DiGraph()
    for row in rows_of(table):
        values = {name: value for name, value in row.items() if value is not None}
        if "id" in row:
            graph.add_node(values.pop("id"), **values)
        else:
            graph.add_edge(values.pop("src"), values.pop("dst"), **values)
    return graph


def write_csv(table, path):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(table))
        writer.writeheader()
        writer.writerows(rows_of(table))


IN_MEMORY = {
    "pandas": as_pandas,
    "polars": lambda table: pl.from_arrow(as_arrow(table)),
    "pyarrow": as_arrow,
    "networkx": as_networkx,
}
SAVED = {
    "csv": write_csv,
    "pandas.csv": lambda table, path: as_pandas(table).to_csv(path, index=False),
    "polars.csv": lambda table, path: pl.from_arrow(as_arrow(table)).write_csv(path),
    "pyarrow.csv": lambda table, path: pyarrow.csv.write_csv(as_arrow(table), path),
    "pandas.parquet": lambda table, path: as_pandas(table).to_parquet(path),
    "polars.parquet": lambda table, path: pl.from_arrow(as_arrow(table)).write_parquet(path),
    "pyarrow.parquet": lambda table, path: pq.write_table(as_arrow(table), path),
}


def load(g, tables, tool, folder):
    for number, (type, table) in enumerate(tables.items()):
        if tool in IN_MEMORY:
            source = IN_MEMORY[tool](table)
        else:
            SAVED[tool](table, source := folder / f"{number}.{tool}")
        # Text does not say that a column holds dates.
        is_text = tool.endswith("csv")
        declared = [f"{name}=date" for name in table if name.startswith("date") and is_text]
        (g.load_edges if ":" in type else g.load_nodes)(source, type=type, declare=declared)


def stored(cell):
    if isinstance(cell, datetime):
        cell = (cell - EPOCH) // timedelta(seconds=1)
    if cell is None or isinstance(cell, str):
        return cell
    value = np.array(cell)
    return value.dtype.name, (), value.tobytes()


def check(found, tables):
    for type, table in tables.items():
        if ":" in type:
            (e_id, src, dst, weight, time), features = found["edge_types"][type]["rows"]
            assert e_id == list(range(len(src)))
            keys, expected = (
                list(zip(src, dst, strict=True)),
                zip(table["src"][1], table["dst"][1], strict=True),
            )
            own = {"weight": weight, "time": time and [EPOCH + timedelta(seconds=t) for t in time]}
        else:
            features = dict(found["node_types"][type]["rows"])
            keys, expected, own = features.pop("id"), table["id"][1], {}
        places = [keys.index(key) for key in expected]
        assert len(places) == len(keys)
        assert features.keys() == table.keys() - {"id", "src", "dst", "weight", "time"}
        for name, cells in features.items():
            assert [cells[i] for i in places] == [stored(cell) for cell in table[name][1]], name
        for name in own.keys() & table.keys():
            assert [own[name][i] for i in places] == table[name][1]


@pytest.mark.parametrize("tool", [*IN_MEMORY, *SAVED])
@pytest.mark.parametrize("seed", range(12))
def test_a_graph_is_the_same_after_a_tool_a_load_and_an_export(tmp_path, seed, tool):
    tables = random_graph(seed)
    if tool == "networkx":  # Its nodes are of one type.
        tables = {t: rows for t, rows in tables.items() if t.split(":")[0] == t.split(":")[-1]}
    with shoal.open() as g, shoal.open() as again:
        load(g, tables, tool, tmp_path)
        check(contents(g), tables)
        g.export(tmp_path / "out")
        again.restore(tmp_path / "out")
        assert contents(again) == contents(g)

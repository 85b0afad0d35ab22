"""Whole batches of Retrosheet, from Shoal and from PyG's loader on RelBench's graph.

It runs in the Python that has pyg-lib, and its argument is the folder of the tables.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch
import torch_geometric.loader
from torch_frame import stype

import shoal.pyg
from retrosheet import SCHEMA, TABLES, read, relbench_graph, row_numbers, seconds


def canonical(batch, row_of, stats):
    """Each tree's rows with their values, and its edges, in an order that is no loader's own."""
    held, nodes = {}, {}
    for table in TABLES:
        store = batch[table]
        nodes[table] = store.batch.numpy() << 32 | row_of(table, store.n_id)
        order = np.argsort(nodes[table])
        held[table] = nodes[table][order]
        held[table, "hops"] = np.array(store.num_sampled_nodes)
        if "time" in store:
            held[table, "seconds"] = store.time.numpy()[order]
        for kind, names in store.tf.col_names_dict.items():
            for place, name in enumerate(names):
                values = store.tf.feat_dict[kind][:, place].numpy()[order]
                if kind == stype.categorical:
                    [(categories, _)] = stats[table][name].values()
                    values = np.array([*map(str, categories), "missing"])[values]
                held[table, kind, name] = values
    for source, relation, destination in batch.edge_types:
        ends = batch[source, relation, destination].edge_index.numpy()
        pairs = np.stack([nodes[source][ends[0]], nodes[destination][ends[1]]])
        held[source, relation, destination] = pairs[:, np.lexsort(pairs)]
    return held


def compare(folder):
    plays = read(folder, "plays", ["batter_id", "time"])
    plays = plays.take(np.arange(0, len(plays), len(plays) // 40))
    at = torch.from_numpy(seconds(plays["time"]))
    options = {"num_neighbors": [-1] * 2, "input_time": at, "time_attr": "time", "batch_size": 64}

    data, stats = relbench_graph(folder)
    rows = torch.tensor(row_numbers(folder, "players", plays["batter_id"]).to_numpy())
    [batch] = torch_geometric.loader.NeighborLoader(data, input_nodes=("players", rows), **options)
    expected = canonical(batch, lambda _, rows: rows.numpy(), stats)

    graph = shoal.open()
    graph.load_tables(folder, schema=SCHEMA)
    frames, seeds = shoal.pyg.TensorFrames(graph), ("players", plays["batter_id"].to_pylist())
    [batch] = shoal.pyg.NeighborLoader(graph, input_nodes=seeds, frames=frames, **options)

    def row_of(table, keys):
        ids = graph.ids(keys, type=table)
        if "key" not in TABLES[table] or not len(ids):
            return keys.numpy()
        return row_numbers(folder, table, pa.array(ids)).to_numpy()

    found = canonical(batch, row_of, frames.col_stats)
    assert found.keys() == expected.keys(), found.keys() ^ expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values, str(name))
    print(batch.num_edges)


def first_season(folder, target):
    """RelBench takes a minute over all ten."""
    for name, plan in TABLES.items():
        rows = read(folder, name)
        if plan.get("time"):
            rows = rows.filter(pc.equal(pc.year(rows["time"]), 2013))
        pq.write_table(rows, target / f"{name}.parquet")
    return target


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        tables = Path(sys.argv[1])
        compare(tables if sys.argv[2:] == ["all"] else first_season(tables, Path(scratch)))

"""One engine on Retrosheet, in a process of its own, on one core.

It answers each line of standard input, which names a measurement, with a line of JSON.
"""

import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from retrosheet import SCHEMA, TABLES, TEXT, read, row_numbers, seconds

FANOUT, BATCH_SIZE, BATCHES, SINGLES = [128, 64], 512, 4, 200
ENTITY = "players"


def edges_in(loader: Any) -> Iterator[int]:
    return (batch.num_edges for batch in loader)


class Shoal:
    modules = ("shoal.pyg",)

    def __init__(self, folder: Path, directory: str) -> None:
        import shoal

        self.graph = shoal.open(directory, threads=1)
        self.graph.load_tables(folder, schema=SCHEMA)

    def seeds(self, ids: Any) -> Any:
        return ids.to_pylist()

    def batches(self, seeds: Any, at: Any, fanout: list[int], last: bool, values: bool) -> Any:
        from shoal.pyg import NeighborLoader

        how: dict[str, Any] = {"temporal_strategy": "last" if last else "uniform"}
        how |= {"batch_size": BATCH_SIZE, "features": None if values else []}
        return edges_in(NeighborLoader(self.graph, fanout, (ENTITY, seeds), at, **how))

    def single(self, seed: Any, at: int) -> None:
        values = ["x_num", "x_cat", "x_date", "time"]
        self.graph.sample([seed], FANOUT, type=ENTITY, time=at, latest=True, features=values)


class Pyg:
    """It gets row numbers and codes, and keeps no keys and no strings."""

    modules = ("torch_geometric", "pyg_lib")

    def __init__(self, folder: Path, _: str) -> None:
        import torch
        from torch_geometric.data import HeteroData
        from torch_geometric.sampler import NeighborSampler

        self.folder, self.data, self.bare = folder, HeteroData(), HeteroData()
        for name, plan in TABLES.items():
            rows, links = read(folder, name), plan.get("links", {})
            for data in self.data, self.bare:
                data[name].num_nodes = len(rows)
            values = rows.drop_columns([*links, *([plan["key"]] if "key" in plan else [])])
            self.data[name].update(
                {k: torch.from_numpy(v) for k, v in self.matrices(values).items()}
            )
            for column, parent in links.items():
                parents = row_numbers(folder, parent, rows[column])
                children = np.flatnonzero(parents.is_valid())
                pairs = torch.from_numpy(np.stack([children, parents.drop_null().to_numpy()]))
                back = pairs.flip(0)
                for data in self.data, self.bare:
                    data[name, f"f2p_{column}", parent].edge_index = pairs
                    data[parent, f"rev_f2p_{column}", name].edge_index = back
        self.sampler = NeighborSampler(self.data, FANOUT, time_attr="time")
        self.assemble: Any = None

    @staticmethod
    def matrices(table: pa.Table) -> dict[str, Any]:
        """Those that Shoal's batches have."""
        groups: dict[str, list[Any]] = {"x_num": [], "x_cat": [], "x_date": []}
        for name, column in zip(table.schema.names, table.columns, strict=True):
            if pa.types.is_timestamp(column.type):
                groups["x_date"].append(seconds(column))
            elif column.type not in (pa.string(), pa.bool_()):
                groups["x_num"].append(column.cast(pa.float32()).to_numpy())
            elif name not in TEXT:
                codes = column.combine_chunks().dictionary_encode().indices
                groups["x_cat"].append(codes.fill_null(-1).cast(pa.int64()).to_numpy())
        times = {"time": seconds(table["time"])} if "time" in table.schema.names else {}
        return times | {name: np.stack(own, axis=1) for name, own in groups.items() if own}

    def seeds(self, ids: Any) -> Any:
        return row_numbers(self.folder, ENTITY, ids).to_pylist()

    def loader(self, fanout: list[int], last: bool, values: bool, *inputs: Any) -> Any:
        from torch_geometric.loader import NodeLoader

        self.sampler.num_neighbors = fanout
        self.sampler.temporal_strategy = "last" if last else "uniform"
        data = self.data if values else self.bare
        return NodeLoader(data, self.sampler, *inputs, batch_size=BATCH_SIZE)

    def batches(self, seeds: Any, at: Any, fanout: list[int], last: bool, values: bool) -> Any:
        from torch import tensor

        self.assemble = None
        return edges_in(self.loader(fanout, last, values, (ENTITY, tensor(seeds)), tensor(at)))

    def single(self, seed: Any, at: int) -> None:
        from torch import tensor
        from torch_geometric.sampler import NodeSamplerInput

        self.assemble = self.assemble or self.loader(FANOUT, True, True, ENTITY).filter_fn
        one = NodeSamplerInput(tensor([0]), tensor([seed]), tensor([at]), ENTITY)
        self.assemble(self.sampler.sample_from_nodes(one))


class Kumo:
    """Its values are every column, with keys and text. Only its latest rows respect the time."""

    modules = ("diskgraph",)

    def __init__(self, folder: Path, directory: str) -> None:
        import diskgraph
        import pyarrow.parquet as pq

        self.folder = folder
        files = {name: str(folder / f"{name}.parquet") for name in TABLES}
        tables = [self.table(name, pq.read_schema(file)) for name, file in files.items()]
        converter = diskgraph.DiskgraphConfigConverter(
            {"name": "tables", "tables": tables},
            directory,
            dict.fromkeys(files, "1"),
            source_paths=files,
        )
        diskgraph.ingest(json.dumps(converter.convert()), f"{directory}/graph", col_stats=False)
        self.engine = diskgraph.SamplerEngine(f"{directory}/graph", num_threads=1)
        self.unit = diskgraph.TimeUnit.Seconds

    @staticmethod
    def table(name: str, schema: pa.Schema) -> dict[str, Any]:
        def described(column: str, stype: str | None = None) -> dict[str, str]:
            type = str(schema.field(column).type).rstrip("0123456789").partition("[")[0]
            natural = {"timestamp": "timestamp", "int": "numerical", "float": "numerical"}
            stype = stype or ("text" if column in TEXT else natural.get(type, "categorical"))
            return {"name": column, "dtype": type.replace("timestamp", "time"), "stype": stype}

        plan = TABLES[name]
        key, links = plan.get("key"), plan.get("links", {})
        return {
            "table_name": name,
            "data_source": "local",
            "cols": [described(c) for c in schema.names if c != key and c not in links],
            "fkeys": [
                described(column, "ID") | {"dst_table": parent, "dst_key": TABLES[parent]["key"]}
                for column, parent in links.items()
            ],
            **({"pkey": described(key, "ID")} if key else {}),
            **({"time_col": described("time")} if plan.get("time") else {}),
        }

    def seeds(self, ids: Any) -> Any:
        return row_numbers(self.folder, ENTITY, ids).to_pylist()

    def sample(self, seeds: list[int], at: list[int], fanout: list[int], values: bool) -> int:
        latest = {"mode": "temporal_most_recent", "absent_key_policy": "uniform_fallback"}
        hops = [{"fanouts": {}, "default_fanout": latest | {"fanout": k}} for k in fanout]
        plan = json.dumps({"layers": hops})
        parts = self.engine.sample({ENTITY: seeds}, plan, values, {ENTITY: at}, True, self.unit)
        return sum(part["batch"].num_rows for part in parts if part["type"] == "edge")

    def batches(self, seeds: Any, at: Any, fanout: list[int], last: bool, values: bool) -> Any:
        for first in range(0, len(seeds), BATCH_SIZE):
            some = slice(first, first + BATCH_SIZE)
            yield self.sample(seeds[some], at[some], fanout, values)

    def single(self, seed: Any, at: int) -> None:
        self.sample([seed], [at], FANOUT, True)


def build(kind: Any, folder: Path, directory: str) -> tuple[Any, dict[str, float]]:
    from workspace import anonymous_mib

    done, before = threading.Event(), anonymous_mib()
    sizes = [before]

    def watch() -> None:
        while not done.wait(0.05):
            sizes.append(anonymous_mib())

    threading.Thread(target=watch, daemon=True).start()
    start, start_cpu = time.perf_counter(), time.process_time()
    engine = kind(folder, directory)
    took = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - start_cpu}
    done.set()
    disk = sum(path.stat().st_size for path in Path(directory).rglob("*") if path.is_file())
    return engine, took | {"disk": disk / 2**20, "memory": max(sizes) - before}


def measure(engine: Any, seeds: Any, at: list[int], name: str) -> dict[str, float]:
    if name == "whole":
        return {"edges": sum(engine.batches(seeds[:8], at[:8], [10**9] * 2, True, False))}
    if name == "single":
        waits = []
        for seed, moment in zip(seeds[:SINGLES], at, strict=False):
            start = time.perf_counter()
            engine.single(seed, moment)
            waits.append(time.perf_counter() - start)
        return {"seconds": float(np.median(waits))}
    batches = engine.batches(seeds, at, FANOUT, "last" in name, "values" in name)
    start = time.perf_counter()
    return {"edges": sum(batches) / (time.perf_counter() - start)}


def main(name: str, folder: Path, task_folder: Path, scratch: str) -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    kind: Any = {"shoal": Shoal, "pyg": Pyg, "kumo": Kumo}[name]
    for module in kind.modules:
        __import__(module)
    task = read(task_folder, "task")
    task = task.take(np.random.default_rng(0).permutation(len(task))[: BATCHES * BATCH_SIZE])
    with tempfile.TemporaryDirectory(dir=scratch) as directory:
        sys.stdin.readline()
        engine, figures = build(kind, folder, directory)
        print(json.dumps(figures), flush=True)
        seeds, at = engine.seeds(task["player_id"]), seconds(task["time"]).tolist()
        for line in sys.stdin:
            print(json.dumps(measure(engine, seeds, at, line.strip())), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])

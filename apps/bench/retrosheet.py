"""Retrosheet's tables as each engine takes them. Every contender's interpreter imports this."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tomllib
from numpy.typing import NDArray

SCHEMA = Path(__file__).parents[1] / "examples" / "retrosheet.toml"
TABLES: dict[str, dict[str, Any]] = tomllib.loads(SCHEMA.read_text())["tables"]
TEXT = {"name", "city", "pitches", "reason"}


def read(folder: Path, table: str, columns: list[str] | None = None) -> pa.Table:
    return pq.read_table(folder / f"{table}.parquet", columns=columns, use_threads=False)


def seconds(dates: Any) -> NDArray[np.int64]:
    return np.array(dates.cast(pa.timestamp("s")).cast(pa.int64()))


def row_numbers(folder: Path, table: str, keys: Any) -> Any:
    """Null where there is no such row."""
    return pc.index_in(keys, read(folder, table, [TABLES[table]["key"]])[0]).cast(pa.int64())


def relbench_graph(folder: Path) -> tuple[Any, dict[str, Any]]:
    """RelBench's own graph and statistics, without the columns of text. It needs row numbers."""
    from relbench.base import Database, Table
    from relbench.modeling.graph import make_pkey_fkey_graph
    from torch_frame import stype

    tables, kinds = {}, {}
    for name, plan in TABLES.items():
        rows, key, links = read(folder, name), plan.get("key"), plan.get("links", {})
        frame = rows.to_pandas(coerce_temporal_nanoseconds=True)
        for column, parent in (links | ({key: name} if key else {})).items():
            frame[column] = row_numbers(folder, parent, rows[column]).to_pandas()
        tables[name] = Table(frame, links, key, plan.get("time") or None)
        kinds[name] = {
            column.name: stype.timestamp
            if pa.types.is_timestamp(column.type)
            else stype.categorical
            if column.type in (pa.string(), pa.bool_())
            else stype.numerical
            for column in rows.schema
            if column.name not in TEXT and (name, column.name) != ("parks", "state")
        }
    data, stats = make_pkey_fkey_graph(Database(tables), kinds)
    return data, stats


def write_copies(folder: Path, target: Path, copies: int) -> None:
    """So many separate leagues. The first has the keys of the original."""

    def copy_of(keys: Any, number: int) -> Any:
        if pa.types.is_integer(keys.type):
            return pc.add(keys, number * len(keys))
        return pc.binary_join_element_wise(keys, f"-{number}" if number else "", "")

    for name, plan in TABLES.items():
        rows = read(folder, name)
        of_keys = {plan.get("key"), *plan.get("links", {})}
        with pq.ParquetWriter(target / f"{name}.parquet", rows.schema) as file:
            for number in range(copies):
                columns = [
                    copy_of(rows[c], number) if c in of_keys else rows[c] for c in rows.schema.names
                ]
                file.write_table(pa.table(columns, schema=rows.schema))

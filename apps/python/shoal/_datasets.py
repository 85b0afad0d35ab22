"""Tables in Parquet, Feather, ORC and Delta Lake: one file, or a directory of parts."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

from shoal import _core
from shoal._errors import Error
from shoal._foreign import Format, is_plain_integer, library, reading
from shoal._sources import BATCH_ROWS, Batches, Wanted, arrow_batches

Part: TypeAlias = tuple[Any, Iterator[Any]]
"""An Arrow schema, and the record batches that have it."""

_BATCH_BYTES = 2**21
_BATCHES_AHEAD = 4
_DELTA_BATCH_ROWS = 16384
_HOLDS_ROWS = re.compile(r"\.(parquet|parq|pq|feather|arrow|orc|csv|tsv|jsonl|avro)\b", re.I)


def read_ahead(batches: Batches) -> Batches:
    """Another thread decodes them while the load takes those before."""
    with ThreadPoolExecutor(1) as thread:
        ahead = deque(thread.submit(next, batches, None) for _ in range(_BATCHES_AHEAD))
        while batch := ahead.popleft().result():
            ahead.append(thread.submit(next, batches, None))
            yield batch


def stored_batches(path: str, format: Format, wanted: Wanted, warnings: list[str]) -> Batches:
    for schema, batches in stored_parts(Path(path), format, warnings):
        no_rows = library("pyarrow", format).RecordBatchReader.from_batches(schema, [])
        yield from arrow_batches(path, chain([no_rows], batches), wanted)
    # Building the graph comes next, and needs the most memory.
    library("pyarrow", format).default_memory_pool().release_unused()


def stored_parts(path: Path, format: Format, warnings: list[str]) -> Iterator[Part]:
    if format in (Format.iceberg, Format.hudi):
        raise Error(
            f"{str(path)!r} belongs to a table of {format}, whose files include deleted rows. Read "
            "it with that format's library, and pass the Arrow table or save it as Parquet.",
            "unsupported",
        )
    pa = library("pyarrow", format)
    if format == Format.delta_lake:
        yield _delta_table(path)
        return
    files = _files_in(path, format, warnings) if path.is_dir() else [path]
    schemas = []
    for file in files:
        with reading(file, format):
            schemas.append(next(_read(file, format)))
    partitions = _partition_columns(path, files, pa)
    try:
        whole = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise Error(
            f"The parts of {str(path)!r} are not one table: {error}", "bad_format"
        ) from None
    added = [pa.field(name, values.type) for name, values in partitions.items()]
    fields = [*whole, *(field for field in added if field.name not in whole.names)]
    for number, (file, own) in enumerate(zip(files, schemas, strict=True)):
        schema = pa.schema(fields, own.metadata)
        constants = {name: values[number] for name, values in partitions.items()}
        yield schema, _conformed(file, format, schema, constants, pa)


def _read(file: Path, format: Format) -> Iterator[Any]:
    """The file's schema, and then its batches."""
    if format == Format.parquet:
        parquet = library("pyarrow.parquet", format)
        with parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**16) as reader:
            yield reader.schema_arrow
            yield from reader.iter_batches(_batch_rows(reader.metadata), use_threads=False)
    elif format == Format.feather:
        reader = library("pyarrow.ipc", format).open_file(str(file))
        yield reader.schema
        yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        reader = library("pyarrow.orc", format).ORCFile(str(file))
        yield reader.schema
        yield from map(reader.read_stripe, range(reader.nstripes))


def _batch_rows(metadata: Any) -> int:
    """For a Parquet file, judged by its first rows. Its sizes are of values that may be packed."""
    if metadata.num_row_groups == 0:
        return BATCH_ROWS
    group = metadata.row_group(0)
    cells = sum(group.column(i).num_values for i in range(group.num_columns))
    rows: int = _BATCH_BYTES * group.num_rows // max(1, 8 * cells, group.total_byte_size)
    return min(max(rows, 2048), BATCH_ROWS)


def _conformed(
    file: Path, format: Format, schema: Any, constants: dict[str, Any], pa: Any
) -> Iterator[Any]:
    """A column that this part lacks has its partition's value, or none."""
    with reading(file, format):
        batches = _read(file, format)
        present = next(batches).names
        for batch in batches:
            columns = [
                batch.column(field.name)
                if field.name in present
                else pa.repeat(constants.get(field.name, pa.scalar(None, field.type)), len(batch))
                for field in schema
            ]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)


def _files_in(directory: Path, format: Format, warnings: list[str]) -> list[Path]:
    files = []
    for path in sorted(directory.iterdir(), key=_natural_order):
        is_partition = path.is_dir() and "=" in path.name
        if is_partition and not path.name.startswith("."):
            files += _files_in(path, format, warnings)
        elif path.name.lower().startswith(("_", ".", "readme")):
            continue
        elif path.is_file() and _core.foreign_format_at(path) == format:
            files.append(path)
        elif path.is_dir() or _HOLDS_ROWS.search(path.name):
            raise Error(
                f"{str(path)!r} lies among files of {format}, but is not one, or is cut short. "
                "Move it away, or name the files to load.",
                "bad_format",
            )
        else:
            warnings.append(f"{str(path)!r} is not {format}, and was passed over.")
    return files


def _natural_order(path: Path) -> list[Any]:
    """With part-2 before part-10."""
    pieces = re.split(r"([0-9]+)", path.name)
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def _partition_columns(root: Path, files: list[Path], pa: Any) -> dict[str, Any]:
    """Each file's values, from directories like year=2020. pyarrow would read zip=01234 as 1234."""
    folders = [file.relative_to(root).parent.parts for file in files]
    pairs = [[part.partition("=") for part in parts] for parts in folders]
    rows = [{unquote(name): unquote(value) for name, _, value in row} for row in pairs]
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        texts = [row.get(name) for row in rows]
        values = pa.array([None if t == "__HIVE_DEFAULT_PARTITION__" else t for t in texts], "str")
        present = values.drop_null().to_pylist()
        if all(map(is_plain_integer, present)):
            values = values.cast(pa.int64())
        elif {text.lower() for text in present} <= {"true", "false"}:
            values = values.cast(pa.bool_())
        columns[name] = values
    return columns


def _delta_table(path: Path) -> Part:
    if not (path / "_delta_log").is_dir():
        raise Error(
            f"{str(path)!r} is part of a table of Delta Lake, and may hold deleted rows. Name the "
            "directory that has the _delta_log.",
            "ambiguous_input",
        )
    deltalake = library("deltalake", Format.delta_lake)
    with reading(path, Format.delta_lake):
        table = deltalake.DeltaTable(str(path))
        try:
            dataset = table.to_pyarrow_dataset()
        except deltalake.exceptions.DeltaProtocolError as error:
            raise Error(
                f"{str(path)!r} is a table of Delta Lake that pyarrow cannot read. {error} Pass "
                "deltalake.DeltaTable(path).scan() in its place.",
                "unsupported",
            ) from None
        # So that the edges' ids do not depend on the order in which the log was replayed.
        actions = library("pyarrow", Format.delta_lake).table(table.get_add_actions()).to_pydict()
        written = dict(
            zip(map(unquote, actions["path"]), actions["modification_time"], strict=True)
        )
        parts = sorted(
            dataset.get_fragments(), key=lambda part: (written.get(part.path, 0), part.path)
        )

    def batches() -> Iterator[Any]:
        with reading(path, Format.delta_lake):
            for part in parts:
                how = {"batch_size": _DELTA_BATCH_ROWS, "batch_readahead": 1, "use_threads": False}
                yield from part.to_batches(dataset.schema, **how)

    return dataset.schema, batches()

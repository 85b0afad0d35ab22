"""Types of the private native module. Keys go in as uint64 and come out as int64."""

from collections.abc import Callable, Sequence
from enum import Enum
from os import PathLike
from typing import Any, TypeAlias, TypeVar, overload

from numpy.typing import NDArray

from shoal._raw import RawBatch

_Array: TypeAlias = NDArray[Any]
_Rows: TypeAlias = _Array | list[str]
_Fill: TypeAlias = int | float | str | None
_EdgeType: TypeAlias = tuple[str, str, str]
# Name, values, whether they are dates, and whether some of those were rounded.
_Features: TypeAlias = Sequence[tuple[str, Values, bool, bool]]
_Ids: TypeAlias = tuple[str, str, Values]
_NodeRows: TypeAlias = tuple[_Ids, _Features]
_EdgeRows: TypeAlias = tuple[_Ids, str, _Ids, _Array | None, _Array | None, bool, _Features]
# Name, values, a byte a row for those that are missing, whether unsigned, and a time's digits.
_Column: TypeAlias = tuple[str, Values, _Array | None, bool, int | None]
# A path; or a name, a type, and a function that gives each batch in turn and then no columns.
_Source: TypeAlias = str | tuple[str, str, Callable[[], list[_Column]]]
_Inputs: TypeAlias = tuple[_Array, _Array, _Array]
_Result: TypeAlias = tuple[int, _Array | None, list[str]]
_T = TypeVar("_T")

version: str

def foreign_format_at(path: str | PathLike[str], /) -> str: ...
def require_memory(name: str, rows: int, row_bytes: int, /) -> None: ...
def require_room_for_nodes(name: str, count: int, /) -> None: ...
def stop(address: str, timeout: float, tls: str, /) -> int: ...
def names_cluster(target: str, /) -> bool: ...
def rows_for_ids(keys: _Array, id_kind: str, /) -> int: ...
def keys_of(ids: list[str], /) -> _Array: ...
def parse_text(text: str, dtype: str, shape: Sequence[int], /) -> _Rows: ...
def format_text(row: Values, /) -> str: ...
def to_message(id: int | str, features: Sequence[tuple[str, Values]], /) -> bytes: ...
def from_message(message: bytes, /) -> tuple[int | str, dict[str, _Rows]]: ...

class Values:
    @overload
    def __init__(self, dtype: str, shape: Sequence[int], data: _Array, /) -> None: ...
    @overload
    def __init__(self, strings: list[str], /) -> None: ...

class Schema:
    def node_types(self) -> list[tuple[str, str, dict[str, str]]]: ...
    def edge_types(self) -> list[tuple[_EdgeType, bool, bool, dict[str, str]]]: ...
    def node_type(self, name: str, /) -> int: ...
    def edge_type(self, name: str, /) -> int: ...
    def feature_time_digits(self) -> int: ...
    def edge_time_digits(self) -> int: ...
    def seed_time_digits(self, time: TimeOptions, /) -> int: ...
    def reverse_of(self, edge_type: int, /) -> int | None: ...
    def node_type_to_write(self, name: str, /) -> str: ...
    def edge_type_to_write(self, name: str, /) -> _EdgeType: ...

class LoadOptions:
    type: str
    undirected: bool
    reverse: bool
    dry_run: bool
    skip_empty: bool
    src: str
    dst: str
    weight: str
    time: str
    relation: str
    id: str
    label: str
    ids: str
    declare: list[str]
    memory: str
    separator: str
    decimal: str
    encoding: str
    dates: str
    time_scale: str
    first_id: str
    header: bool | None
    quotes: bool | None
    comments: str | None

class TypeFanout:
    def __init__(self, edge_type: str, fanout: list[int], /) -> None: ...

class Subgraph(Enum):
    directional = 0
    bidirectional = 1
    induced = 2

class Negatives(Enum):
    none = 0
    binary = 1
    triplet = 2

class TimeOptions:
    timeless: Sequence[str]
    def __init__(self, of_edges: bool, feature: str, last: bool, /) -> None: ...

class LinkOptions:
    def __init__(
        self,
        edge_type: str,
        negatives: Negatives,
        amount: float,
        strict: bool,
        exclude: bool,
        reverse_type: str,
        /,
    ) -> None: ...

class KeyWeights:
    def __init__(self, weights: _Array, keys: _Array, /) -> None: ...

class RowTaker:
    def take(self, rows: object, places: object, threads: int, /) -> _Array: ...

class Recipe:
    seed_type: str
    fanout: list[int]
    fanout_by_type: list[TypeFanout]
    weighted: bool
    replace: bool
    features: list[str]
    edge_features: list[str]
    fill: _Fill
    edge_ids: bool
    edge_weights: bool
    edge_times: bool
    string_ids: bool
    subgraph: Subgraph
    disjoint: bool
    time: TimeOptions | None
    links: LinkOptions | None
    source_weights: KeyWeights
    destination_weights: KeyWeights

class Stats:
    calls: int
    busy_us: int
    lifetime_us: int
    bytes_fetched: int
    in_flight: int
    abandoned: int
    def percentile_us(self, share: float, /) -> float: ...
    def report(self) -> str: ...

class Report:
    waits: Stats
    stages: list[tuple[str, Stats]]
    servers: list[Stats]
    waiting_share: float
    limit: str
    slow_server: int | None
    advice: str
    text: str

class Stopwatch:
    def start(self) -> int: ...
    def stop(self, call: int, size: int, /) -> None: ...
    def abandon(self, call: int, /) -> None: ...
    def read(self) -> Stats: ...

class ResultTarget:
    def __init__(self, file: str, format: str, feature: str, row_ids: str, /) -> None: ...

class PropagateOptions:
    def __init__(
        self, *, feature: str, hops: int, norm: str, type: str, device: str, memory: str
    ) -> None: ...

class Partitioning:
    def __init__(self, kind: str, workers: int, size: int, low: int, high: int, /) -> None: ...

class JobSpec:
    first: int
    last: int
    step: int
    partitioning: Partitioning
    rows: int
    columns: int
    dtype: str
    accumulate: bool
    on_conflict: str
    bitstream: str
    expiry_seconds: float
    tries: int
    def set_memory(self, size: str, /) -> None: ...
    def set_need(self, need: str, /) -> None: ...

class Job:
    def __init__(self, graph: Graph, name: str, spec: JobSpec, /) -> None: ...
    def address(self) -> str: ...
    def progress(self) -> tuple[str, int, int, int, int]: ...
    def wait(self, graph: Graph, /) -> None: ...
    def deliver(
        self, graph: Graph, target: ResultTarget, type: str, keys: _Array, /
    ) -> _Result: ...
    def cancel(self) -> None: ...
    def close(self) -> None: ...

class Worker:
    def __init__(self, target: str, name: str, timeout: float, tls: str, /) -> None: ...
    def spec(self) -> JobSpec: ...
    def graph(self) -> Graph: ...
    def next(self) -> tuple[int, int, int, int, list[str]] | None: ...
    def write_rows(self, rows: _Array, column: int, columns: int, values: _Array, /) -> None: ...
    def write_cells(self, rows: _Array, columns: _Array, values: _Array, /) -> None: ...
    def finish(self) -> bool: ...
    def give_up(self, cause: str, /) -> None: ...
    def rows(self, rows: _Array, /) -> _Array: ...
    def close(self) -> None: ...

class Lease:
    def __init__(
        self, graph: Graph, need: str, job: str, bitstream: str, seconds: float, /
    ) -> None: ...
    def devices(self) -> list[str]: ...
    def is_held(self) -> bool: ...
    def release(self) -> None: ...

class Epoch:
    def next(self, convert: Callable[[RawBatch, _Array, bool], _T], /) -> _T | None: ...
    def append(self, places: _Array, /) -> None: ...
    def room(self) -> int: ...
    def version(self) -> int: ...

class Loader:
    def batches(self) -> int: ...
    def fingerprint(self) -> int: ...
    def sampling_fingerprint(self) -> int: ...
    def epoch(
        self, number: int, seed: int, step: int, listed: bool, version: int | None, /
    ) -> Epoch: ...
    def report(self) -> Report: ...

def server_settings(config: str, /) -> dict[str, str]: ...
def launcher_rank(peers: str, /) -> int | None: ...
def with_rank(text: str, rank: int, /) -> str: ...
def make_certificates(directory: str, days: int, /) -> None: ...

class ClusterServerOptions:
    allow_other_users: bool
    config: str
    job_capacity: str
    connections_max: int
    metrics: str
    def __init__(
        self,
        *,
        directory: str,
        peers: str,
        rank: int,
        replicas: int,
        partitions: int,
        threads: int,
        listen: str,
        tls: str,
        insecure: bool,
    ) -> None: ...

class ClusterServer:
    def __init__(self, options: ClusterServerOptions, /) -> None: ...
    def address(self) -> str: ...
    def wait(self) -> None: ...
    def close(self) -> None: ...

class Graph:
    def __init__(
        self,
        target: str | None,
        read_only: bool,
        threads: int,
        timeout: float,
        tls: str,
        forward: bool,
        config: str,
        /,
    ) -> None: ...
    def close(self) -> None: ...
    def head(self, known: int | None, /) -> tuple[int, Schema | None]: ...
    def traffic(self) -> tuple[int, int, int, int]: ...
    def info(self, with_degrees: bool, /) -> str: ...
    def refresh(self) -> int: ...
    def write(
        self,
        nodes: Sequence[_NodeRows],
        edges: Sequence[_EdgeRows],
        time_digits: int | None,
        edges_are_dates: bool,
        notices_times: bool,
        /,
    ) -> int: ...
    def restore(self, source: str, /) -> int: ...
    def load(
        self,
        edges: Sequence[_Source],
        nodes: Sequence[_Source],
        features: Sequence[tuple[str, _Source]],
        options: LoadOptions,
        row_ids: Sequence[_Source],
        /,
    ) -> tuple[int, list[str], list[str]]: ...
    def sample(self, recipe: Recipe, inputs: _Inputs, seed: int, /) -> RawBatch: ...
    def loader(
        self,
        recipe: Recipe,
        inputs: _Inputs,
        batch_size: int,
        shuffle: bool,
        drop_last: bool,
        prefetch: int,
        stats: bool,
        rank: int,
        world_size: int,
        /,
    ) -> Loader: ...
    def adopt(self, loader: Loader, /) -> Loader: ...
    def walks(
        self,
        types: list[str],
        starts: _Array,
        length: int,
        outgoing: bool,
        weighted: bool,
        p: float,
        q: float,
        seed: int,
        /,
    ) -> dict[str, _Array]: ...
    def neighbors(
        self,
        type: str,
        keys: _Array,
        fanout: int,
        outgoing: bool,
        weighted: bool,
        replace: bool,
        seed: int,
        /,
    ) -> tuple[_Array, _Array, _Array, _Array]: ...
    def features(
        self, type: str, keys: _Array, names: list[str], fill: _Fill, /
    ) -> dict[str, _Rows]: ...
    def nodes(
        self, type: str, start: int, size: int, step: int, server: int | None, any_order: bool, /
    ) -> _Array: ...
    def string_ids(self, type: str, keys: _Array, /) -> list[str]: ...
    def known_keys(self, type: str, ids: list[str], /) -> _Array: ...
    def random_nodes(self, type: str, count: int, seed: int, server: int | None, /) -> _Array: ...
    def remove_nodes(self, type: str, keys: _Array, /) -> int: ...
    def remove_edges(self, type: str, sources: _Array, destinations: _Array, /) -> int: ...
    def clear(self, type: str, /) -> int: ...
    def propagate(self, options: PropagateOptions, target: ResultTarget, /) -> _Result: ...
    def snapshot(self) -> Graph: ...
    def release(self) -> None: ...
    def set_sample_cache(self, entries: int, reads: int, /) -> None: ...
    def check(self) -> int: ...
    def backup(self, target: str, /) -> int: ...
    def export(self, target: str, /) -> int: ...
    def compact(self) -> int: ...

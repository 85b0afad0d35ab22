"""Types of the private native module. Keys go in as uint64 and come out as int64."""

from collections.abc import Sequence
from typing import Any, TypeAlias, overload

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Rows: TypeAlias = _Array | list[str]
_Fill: TypeAlias = int | float | str | None
_EdgeType: TypeAlias = tuple[str, str, str]
_Features: TypeAlias = Sequence[tuple[str, Values]]
_Ids: TypeAlias = tuple[str, str, Values]
_NodeRows: TypeAlias = tuple[_Ids, _Features]
_EdgeRows: TypeAlias = tuple[_Ids, str, _Ids, _Array | None, _Array | None, _Features]
_BatchNodes: TypeAlias = tuple[_Rows, list[int], dict[str, _Rows]]
_BatchEdges: TypeAlias = tuple[_Array, _Array | None, _Array | None, list[int], dict[str, _Rows]]
_Batch: TypeAlias = tuple[int, list[_BatchNodes], list[_BatchEdges]]

version: str

def stop(address: str, timeout: float, tls: str, /) -> int: ...
def keys_of(ids: list[str], /) -> _Array: ...
def parse_text(text: str, dtype: str, shape: Sequence[int], /) -> _Rows: ...
def format_text(row: Values, /) -> str: ...
def to_message(id: int | str, features: _Features, /) -> bytes: ...
def from_message(message: bytes, /) -> tuple[int | str, dict[str, _Rows]]: ...

class Values:
    @overload
    def __init__(self, dtype: str, shape: Sequence[int], data: _Array, /) -> None: ...
    @overload
    def __init__(self, strings: list[str], /) -> None: ...

class Schema:
    def node_types(self) -> list[tuple[str, str, dict[str, str]]]: ...
    def edge_types(self) -> list[tuple[_EdgeType, bool, dict[str, str]]]: ...
    def node_type(self, name: str, /) -> int: ...
    def edge_type(self, name: str, /) -> int: ...
    def node_type_to_write(self, name: str, /) -> str: ...
    def edge_type_to_write(self, name: str, /) -> _EdgeType: ...

class LoadOptions:
    type: str
    undirected: bool
    reverse: bool
    src: str
    dst: str
    weight: str
    time: str
    relation: str
    id: str
    ids: str
    declare: list[str]
    memory: str
    separator: str
    decimal: str
    header: bool | None
    comments: str | None

class TypeFanout:
    def __init__(self, edge_type: str, fanout: list[int], /) -> None: ...

class SampleOptions:
    def __init__(
        self,
        *,
        seed_type: str,
        fanout: list[int],
        fanout_by_type: list[TypeFanout],
        weighted: bool,
        replace: bool,
        features: list[str],
        edge_features: list[str],
        fill: _Fill,
        edge_ids: bool,
        edge_weights: bool,
        string_ids: bool,
    ) -> None: ...

class Stats:
    calls: int
    busy_us: int
    lifetime_us: int
    bytes_fetched: int
    in_flight: int
    abandoned: int
    def report(self) -> str: ...

class Epoch:
    def next(self) -> tuple[_Batch, _Array] | None: ...

class Loader:
    def batches(self) -> int: ...
    def epoch(self, number: int, /) -> Epoch: ...
    def stats(self) -> Stats: ...

class ServerOptions:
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

class Server:
    def __init__(self, options: ServerOptions, /) -> None: ...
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
        /,
    ) -> None: ...
    def close(self) -> None: ...
    def head(self, known: int | None, /) -> tuple[int, Schema | None]: ...
    def traffic(self) -> tuple[int, int, int, int]: ...
    def info(self) -> str: ...
    def refresh(self) -> int: ...
    def write(self, nodes: Sequence[_NodeRows], edges: Sequence[_EdgeRows], /) -> int: ...
    def load(
        self,
        edges: Sequence[str],
        nodes: Sequence[str],
        features: Sequence[tuple[str, str]],
        options: LoadOptions,
        /,
    ) -> tuple[int, list[str]]: ...
    def sample(self, options: SampleOptions, seeds: _Array, seed: int, /) -> _Batch: ...
    def loader(
        self,
        options: SampleOptions,
        seeds: _Array,
        batch_size: int,
        shuffle: bool,
        drop_last: bool,
        seed: int,
        prefetch: int,
        /,
    ) -> Loader: ...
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
        self, type: str, start: int, size: int, step: int, server: int | None, /
    ) -> _Array: ...
    def string_ids(self, type: str, keys: _Array, /) -> list[str]: ...
    def known_keys(self, type: str, ids: list[str], /) -> _Array: ...
    def random_nodes(self, type: str, count: int, seed: int, server: int | None, /) -> _Array: ...
    def remove_nodes(self, type: str, keys: _Array, /) -> int: ...
    def remove_edges(self, type: str, sources: _Array, destinations: _Array, /) -> int: ...
    def clear(self, type: str, /) -> int: ...
    def snapshot(self) -> Graph: ...
    def release(self) -> None: ...
    def set_sample_cache(self, entries: int, reads: int, /) -> None: ...
    def check(self) -> int: ...
    def backup(self, target: str, /) -> int: ...
    def export(self, target: str, /) -> int: ...
    def compact(self) -> int: ...

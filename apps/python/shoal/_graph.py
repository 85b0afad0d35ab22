"""Opening a graph, and the calls that change it."""

from __future__ import annotations

import atexit
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from shoal import _core
from shoal._arguments import (
    Names,
    Path,
    TypeName,
    dtype_name,
    names,
    one_of,
    path_text,
    seconds,
    shape_of,
    type_text,
    whole_number,
)
from shoal._arrays import ArrayLike, edge_ids
from shoal._closing import Closing
from shoal._dates import DIGITS
from shoal._errors import Error
from shoal._loading import Load, Loaded
from shoal._reader import GraphReader
from shoal._recipe import seed_times
from shoal._rows import Features, WriteRows
from shoal._tables import Columns, TableLoad, plans_of

_open_graphs: weakref.WeakSet[Graph] = weakref.WeakSet()


class Snapshot(GraphReader, Closing):
    """One version of a graph, from `Graph.snapshot`. It has the graph's reading calls."""

    def close(self) -> None:
        """Lets go of the version. Batches stay valid, and epochs under way run to their end."""
        self._native.release()


class Graph(GraphReader, Closing):
    """A graph, from `shoal.open`. Safe to share between threads.

    Each write makes one new version, durable when the call returns it, or changes nothing.
    The `flags` of a load are those of `shoal load`, such as `undirected=True` or `weight=3`.
    """

    def __init__(
        self,
        native: _core.Graph,
        tls: Path | None = None,
        reopen: Callable[[], Graph] | None = None,
    ) -> None:
        super().__init__(native, tls)
        self._reopen = reopen
        _open_graphs.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickling connects to the same cluster, or opens the same directory read-only."""
        return (self._reopen, ()) if self._reopen else super().__reduce__()

    def close(self) -> None:
        """Stops the graph's loaders, jobs and leases, and gives up its directory."""
        try:
            for claim in list(self._claims):
                claim.__exit__()
        finally:
            self._native.close()

    def refresh(self) -> int:
        """Moves a read-only graph to its directory's newest version, and returns that."""
        return self._native.refresh()

    def snapshot(self, tag: str | None = None) -> Snapshot:
        """The present version, or the one that a tag keeps. No later write changes it."""
        snapshot = Snapshot(self._native.snapshot(None if tag is None else _tag(tag)), self._tls)
        snapshot._claims = self._claims
        return snapshot

    def tag(self, name: str) -> int:
        """Keeps the present version on disk under a name, until `untag`. Returns that version."""
        return self._native.tag(_tag(name))

    def untag(self, name: str) -> None:
        """Lets go of a tag. Snapshots of it that are open stay readable."""
        self._native.untag(_tag(name))

    def tags(self) -> dict[str, int]:
        """The version that each tag keeps."""
        return self._native.tags()

    def traffic(self) -> dict[str, int]:
        """What this handle has put on the network so far. A round asks its servers all at once."""
        fields = "rounds", "requests", "bytes_sent", "bytes_received"
        return dict(zip(fields, self._native.traffic(), strict=True))

    def compact(self) -> int:
        """Merges the layers of every table, and erases removed data that no tag keeps.

        It changes no answer and no version. Writes go on meanwhile.
        """
        return self._native.compact()

    def set_sample_cache(self, size: int, *, reads: int) -> None:
        """Lets `sample_neighbors` answer `reads` more times from each of its last `size` samples.

        Cached answers ignore `seed`. Any write empties the cache, and a size of 0 turns it off.
        """
        self._native.set_sample_cache(whole_number(size, "size"), whole_number(reads, "reads"))

    def load_edges(self, path: Any, **flags: Any) -> Loaded:
        """Loads an edge list, or a list of them as one write.

        Each is a file, a directory of parts, a set of OGB, a pandas, Polars or Arrow table, a dict
        of columns, a SciPy sparse matrix or a NetworkX graph.
        """
        return Load(flags).add_edges(path, self._schema()).run(self._native)

    def load_nodes(self, path: Any, **flags: Any) -> Loaded:
        """Loads node tables: a column of ids, and a feature for each other column."""
        return Load(flags).add_nodes(path).run(self._native)

    def load_feature(self, name: str, path: Any, *, ids: Any = None, **flags: Any) -> Loaded:
        """Loads a matrix, saved or in memory. Row i belongs to node i, and creates it.

        With `ids`, an array or the path of a node table, row i belongs to ids[i].
        """
        return Load(flags).add_feature(name, path, ids).run(self._native)

    def load_tables(
        self,
        source: Any,
        keys: Mapping[str, Columns] | None = None,
        links: Mapping[str, Mapping[Any, str | None]] | None = None,
        times: Mapping[str, Columns] | None = None,
        *,
        kinds: Mapping[str, Mapping[str, str]] | None = None,
        schema: Path | None = None,
        only: Names | None = None,
        mode: Literal["upsert", "replace", "append"] = "upsert",
        **flags: Any,
    ) -> Loaded:
        """Loads tables: a node for each row, and an edge each way for each foreign key.

        `source` is a dict of frames or paths by name, a folder, a SQLite or DuckDB file, a
        PostgreSQL URL or a RelBench database. `keys`, `links`, `times` and `kinds` are dicts by
        table, and need not repeat what the database or an earlier load has said. A `schema` file
        takes their place, and `dry_run=True` proposes one. `only` chooses among the tables.

        A row whose key the graph has is updated. `mode="replace"` also deletes the rows that a
        table no longer has.
        """
        plans = plans_of(keys, links, times, kinds)
        return TableLoad(flags, only).run(self._native, source, plans, schema, mode)

    def declare_feature(
        self,
        name: str,
        dtype: Any,
        shape: int | Sequence[int] = (),
        *,
        type: TypeName = None,
        ids: str | None = None,
        store: Literal["int8"] | None = None,
    ) -> int:
        """Fixes a feature's type before it has values, so that text files are read as that type.

        If this creates the node type, `ids` is its kind of id: int64 by default, uint64 or string.
        With `store="int8"`, floats are kept in a byte each, with a scale for each row.
        """
        rows = WriteRows(self._schema(), notices_times=True)
        is_int8 = store is not None and bool(one_of(store, ("int8",), "store"))
        rows.declare(name, dtype_name(dtype), shape_of(shape), type, ids, is_int8)
        return self._write(rows)

    def declare_time_unit(self, unit: str) -> int:
        """Says that dates and the edges' times count "s", "ms", "us" or "ns" since 1970.

        Otherwise the graph's first date fixes the unit. It never changes after that.
        """
        return self._native.write([], [], DIGITS[one_of(unit, tuple(DIGITS), "unit")], True, False)

    def restore(self, source: Path) -> int:
        """Fills an empty graph from a backup or an export, and returns their version.

        Edges keep their ids.
        """
        return self._native.restore(path_text(source))

    def add_nodes(self, ids: ArrayLike, *, type: str | None = None) -> int:
        """Nodes that exist are left as they are."""
        return self.set_features(ids, {}, type=type)

    def set_features(self, ids: ArrayLike, features: Features, *, type: str | None = None) -> int:
        """Creates unknown nodes. A feature's first write fixes its dtype and shape."""
        rows = WriteRows(self._schema(), notices_times=True)
        rows.add_nodes(ids, features, type)
        return self._write(rows)

    def add_edges(
        self,
        src: ArrayLike,
        dst: ArrayLike,
        *,
        weight: ArrayLike | None = None,
        time: ArrayLike | None = None,
        features: Features | None = None,
        type: TypeName = None,
    ) -> int:
        """Creates unknown nodes. Parallel edges and self-loops are kept.

        `time` has integers or dates. A type that was loaded undirected also gets the reverses.
        """
        rows = WriteRows(self._schema(), notices_times=True)
        features = {} if features is None else features
        rows.add_edges(src, dst, weight=weight, time=time, features=features, type=type)
        return self._write(rows)

    def set_edge_features(
        self, e_id: ArrayLike, features: Features, *, type: TypeName = None
    ) -> int:
        """Sets features of edges that exist, by the ids that a sample or `edges` gives.

        The two directions of an undirected pair have ids of their own.
        """
        schema = self._schema()
        edges, rows = schema.edge_type(type), WriteRows(schema)
        values = rows.edge_features(features, edges)
        return self._native.update_edges(
            ":".join(edges.name), edge_ids(e_id), values, rows.time_digits
        )

    def rename_type(self, type: TypeName, name: str) -> int:
        """Gives a node type a new name, or an edge type a new relation. No data is rewritten."""
        if not type:
            raise Error("Name the type to rename, such as 'user' or ('user', 'rates', 'movie').")
        return self._native.rename(type_text(type), "", _new_name(name))

    def rename_feature(self, feature: str, name: str, *, type: TypeName = None) -> int:
        """Gives a feature of nodes or of edges a new name. No data is rewritten."""
        if not isinstance(feature, str) or not feature:
            raise Error(f"A feature is named by a string, not by {feature!r}.")
        return self._native.rename(type_text(type), feature, _new_name(name))

    def remove_nodes(self, ids: ArrayLike, *, type: str | None = None) -> int:
        """Also removes their features and the edges at both their ends. Unknown ids are ignored."""
        nodes = self._schema().node_type(type)
        return self._native.remove_nodes(
            nodes.name, self._keys(ids, nodes, "ids", must_exist=False)
        )

    def remove_edges(self, src: ArrayLike, dst: ArrayLike, *, type: TypeName = None) -> int:
        """Removes all parallel edges of each pair. Unknown pairs are ignored, and nodes stay.

        A type that was loaded undirected also loses the reverses.
        """
        schema = self._schema()
        name = schema.edge_type(type).name
        return self._native.remove_edges(
            ":".join(name),
            self._keys(src, schema.node_type(name[0]), "src", must_exist=False),
            self._keys(dst, schema.node_type(name[2]), "dst", must_exist=False),
        )

    def unset_features(self, ids: ArrayLike, features: Names, *, type: str | None = None) -> int:
        """Takes these features' values from the nodes, which stay. Unknown ids are ignored."""
        schema, wanted = self._schema(), names(features)
        nodes = schema.node_type(schema.type_with(wanted, type))
        keys = self._keys(ids, nodes, "ids", must_exist=False)
        return self._native.unset_features(nodes.name, keys, wanted)

    def drop_feature(self, name: str, type: TypeName = None) -> int:
        """Removes a feature of nodes or of edges, with all its values. Its name is free again."""
        return self._native.drop_feature(names([name])[0], type_text(type))

    def expire(self, before: Any, type: TypeName = None, *, time_feature: str | None = None) -> int:
        """Removes the edges, and the timed nodes, that are older than `before`.

        `before` is an integer or a date. A node's time is its feature `time_feature`, by default
        the one named "time"; it takes its edges with it. With no `type`, every timed type expires.
        """
        owner = type_text(type)
        feature = "" if time_feature is None else names([time_feature])[0]
        if before is None or np.ndim(before) > 0:
            raise Error("before is one time: an integer or a date.")
        (limit,) = seed_times(
            before, 1, "before", lambda: self._schema().native.expiry_time_digits(owner, feature)
        )
        return self._native.expire(int(limit), owner, feature)

    def clear(self, type: TypeName = None) -> int:
        """Removes every node of a node type with its edges, or every edge of an edge type."""
        return self._native.clear(type_text(type))

    def _write(self, rows: WriteRows) -> int:
        return self._native.write(
            rows.nodes, rows.edges, rows.time_digits, rows.edges_are_dates, rows.notices_times
        )


def _new_name(name: str) -> str:
    if not isinstance(name, str):
        raise Error(
            f"The new name is a string, not {name!r}. For an edge type, it is the relation."
        )
    return name


def _tag(name: str) -> str:
    if not isinstance(name, str):
        raise Error(f"A tag is named by a string, not by {name!r}.")
    return name


def open(
    target: Path | None = None,
    *,
    threads: int | None = None,
    readonly: bool = False,
    timeout: float = 30.0,
    tls: Path | None = None,
    forward: bool = False,
    config: Path | None = None,
    shared_memory: bool = True,
    feature_cache: str | int | None = None,
) -> Graph:
    """Opens the graph in a directory or at a shoal:// address, or a new one in memory.

    A writable open creates a missing directory, and there is one at a time; read-only opens are
    unlimited. `threads` caps the cores that the engine keeps busy. A call fails after `timeout`
    seconds without progress. `config` is a file of settings for its resources and devices.

    On a cluster, `tls` is the directory of the client's certificates, by default SHOAL_TLS, and
    `forward` has one server gather each answer from the others. Servers on this machine are read
    from their files, unless `shared_memory` is off.

    `feature_cache`, such as "4Gi", is the memory for the most used rows from other machines, and
    for those from disk if the graph is larger than memory. 0 turns that off.
    """
    place = None if target is None else path_text(target)
    native = _core.Graph(
        place,
        bool(readonly),
        0 if threads is None else whole_number(threads, "threads", low=1),
        seconds(timeout),
        path_text(tls or ""),
        bool(forward),
        path_text(config or ""),
        bool(shared_memory),
        "" if feature_cache is None else str(feature_cache),
    )
    if place is None:
        return Graph(native)
    is_cluster = _core.names_cluster(place)
    reopen = partial(
        open,
        place if is_cluster else os.path.abspath(place),
        threads=threads,
        readonly=readonly or not is_cluster,
        timeout=timeout,
        tls=tls and os.path.abspath(tls),
        forward=forward,
        config=config and os.path.abspath(config),
        shared_memory=shared_memory,
        feature_cache=feature_cache,
    )
    return Graph(native, tls, reopen)


@atexit.register
def _close_all() -> None:
    # Stops the loaders' threads before Python takes their memory away.
    for graph in list(_open_graphs):
        graph.close()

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
from shoal._job_calls import JobCalls
from shoal._loading import Load, Loaded
from shoal._plot_calls import PlotCalls
from shoal._recipe import seed_times
from shoal._rows import Features, WriteRows
from shoal._tables import Columns, TableLoad, plans_of

_open_graphs: weakref.WeakSet[Graph] = weakref.WeakSet()


class Snapshot(JobCalls, PlotCalls, Closing):
    """One version of a graph, which no later write changes. `Graph.snapshot` makes one.

    It has all of a graph's methods for reading. Close it, or use it in a `with` block, so that the
    graph can free the data that only this version needs.
    """

    def close(self) -> None:
        """Lets go of the version. Its batches stay valid, and epochs that have begun can finish."""
        self._native.release()


class Graph(JobCalls, PlotCalls, Closing):
    """A graph that you can read, sample and change. `shoal.open` returns one.

    Each write makes a new version of the graph, and returns that version's number once it is safely
    stored. A write that fails changes nothing, except that after the error "outcome_unknown" it may
    have been applied. Each read sees one version: the newest when it starts. Threads may share a
    graph.

    Nodes and edges have types. A node type is a name such as "user", and an edge type is a triple
    such as `("user", "rates", "movie")` or the string "user:rates:movie". You may leave out `type=`
    wherever only one type fits. Ids and values may be lists, or arrays of NumPy, torch or pandas.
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
        """Closes the graph, and stops its loaders, jobs and leases.

        Another process can then open its directory for writing. A `with` block calls this at its
        end.
        """
        try:
            for claim in list(self._claims):
                claim.__exit__()
        finally:
            self._native.close()

    def refresh(self) -> int:
        """Lets a read-only graph see the latest writes, and returns the version that it is at."""
        return self._native.refresh()

    def snapshot(self, tag: str | None = None) -> Snapshot:
        """Returns a `Snapshot` of the graph as it is now, or as it was when it got the `tag`."""
        snapshot = Snapshot(self._native.snapshot(None if tag is None else _tag(tag)), self._tls)
        snapshot._claims = self._claims
        return snapshot

    def tag(self, name: str) -> int:
        """Keeps the present version on disk under a name, and returns that version's number.

        `snapshot(name)` reads it again at any time, until you call `untag`.
        """
        return self._native.tag(_tag(name))

    def untag(self, name: str) -> None:
        """Removes a tag, so that its version can be freed. Open snapshots of it stay readable."""
        self._native.untag(_tag(name))

    def tags(self) -> dict[str, int]:
        """Returns a dict with the version that each tag keeps."""
        return self._native.tags()

    def traffic(self) -> dict[str, int]:
        """Returns how much this graph object has exchanged with a cluster so far.

        The dict has `requests`, `bytes_sent`, `bytes_received` and `rounds`. A round is a set of
        requests that go to several servers at once.
        """
        fields = "rounds", "requests", "bytes_sent", "bytes_received"
        return dict(zip(fields, self._native.traffic(), strict=True))

    def compact(self) -> int:
        """Rewrites the stored data in the form that reads fastest, and returns the version.

        It also erases removed data that no tag keeps. Writes can go on while it runs. It changes
        no row, and makes a new version only to erase a table's categories that no row has.
        """
        return self._native.compact()

    def set_sample_cache(self, size: int, *, reads: int) -> None:
        """Makes `sample_neighbors` reuse its recent answers, which is faster but not repeatable.

        A cached answer ignores `seed`. Any write empties the cache.

        Args:
            size: How many nodes' samples to remember. 0 turns the cache off.
            reads: How many more times each sample is returned before it is drawn anew.
        """
        self._native.set_sample_cache(whole_number(size, "size"), whole_number(reads, "reads"))

    def load_edges(self, path: Any, **flags: Any) -> Loaded:
        """Loads a list of edges in one write, and creates the nodes at their ends.

        `path` is a file, a directory of parts, an OGB data set, a pandas, Polars or Arrow table, a
        dict of columns, a SciPy sparse matrix or a NetworkX graph. It may also be a list of those.
        The `flags` are those of `shoal load`, such as `undirected=True`.
        """
        return Load(flags).add_edges(path, self._schema()).run(self._native)

    def load_nodes(self, path: Any, **flags: Any) -> Loaded:
        """Loads a table of nodes in one write. One column has the ids, and the rest are features.

        `path` is a file or a table in memory, or a list of them. The `flags` are those of `shoal
        load`, such as `type="user"`.
        """
        return Load(flags).add_nodes(path).run(self._native)

    def load_feature(self, name: str, path: Any, *, ids: Any = None, **flags: Any) -> Loaded:
        """Loads a matrix as the feature `name`, and creates the nodes that are missing.

        `path` is a file or a matrix in memory. Row i belongs to node i, or to `ids[i]` if you pass
        `ids`, which is an array or the path of a table of nodes. The `flags` are those of `shoal
        load`.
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
        """Loads a database as a graph, with a node for each row and edges for each foreign key.

        You need not repeat what the database declares, or what an earlier load has said. The
        `flags` are those of `shoal load`. With `dry_run=True`, it loads nothing and proposes a
        schema file.

        Args:
            source: A dict of data frames or paths by table name, a folder of files, a SQLite or
                DuckDB file, a PostgreSQL URL or a RelBench database.
            keys: For each table, the column or columns that identify a row.
            links: For each table, a dict from a column to the table that it refers to.
            times: For each table, the column that says when a row came to exist.
            kinds: For each table, a dict from a column to its kind, such as "categorical", where
                Shoal's guess is not the one that you want.
            schema: A file that takes the place of `keys`, `links`, `times` and `kinds`.
            only: The tables to load. By default it loads all.
            mode: "upsert" adds new rows and updates those whose keys the graph has. "replace" also
                deletes the rows that a table no longer has. "append" says
                that all the rows of a table with no key are new.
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
        """Fixes a feature's type before it has any values, and returns the new version.

        Later writes and loads convert their values to this type.

        Args:
            name: The feature's name.
            dtype: A type of number such as "float16", or "string" or "date".
            shape: The shape of one value. By default it is a scalar.
            type: The node type or edge type that has the feature.
            ids: If this creates the node type, its kind of id: "int64", "uint64" or "string". The
                default is "int64".
            store: With "int8", each float is stored in one byte, with a scale for each row.
        """
        rows = WriteRows(self._schema(), notices_times=True)
        is_int8 = store is not None and bool(one_of(store, ("int8",), "store"))
        rows.declare(name, dtype_name(dtype), shape_of(shape), type, ids, is_int8)
        return self._write(rows)

    def declare_time_unit(self, unit: str) -> int:
        """Says that the graph's times count "s", "ms", "us" or "ns" since 1970.

        If you do not call this, the first date that is written fixes the unit. It never changes
        after that. This returns the new version.
        """
        return self._native.write([], [], DIGITS[one_of(unit, tuple(DIGITS), "unit")], True, False)

    def restore(self, source: Path) -> int:
        """Fills an empty graph from the directory of a backup or an export.

        The graph gets the edge ids and the version that were saved, and this returns that version.
        """
        return self._native.restore(path_text(source))

    def add_nodes(self, ids: ArrayLike, *, type: str | None = None) -> int:
        """Adds nodes, and returns the new version. Nodes that exist are left as they are."""
        return self.set_features(ids, {}, type=type)

    def set_features(self, ids: ArrayLike, features: Features, *, type: str | None = None) -> int:
        """Sets features of some nodes, and returns the new version.

        `features` is a dict such as `{"x": array}`, in which each array has a row for each id.
        Unknown nodes are created. A feature's first write fixes its dtype and shape.
        """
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
        """Adds an edge from each `src[i]` to `dst[i]`, and returns the new version.

        Unknown nodes are created. Parallel edges and self-loops are kept. If the type was loaded as
        undirected, each edge's reverse is added too.

        Args:
            src: The ids of the nodes that the edges start from.
            dst: The ids of the nodes that the edges lead to.
            weight: A weight for each edge, for weighted sampling.
            time: An integer or a date for each edge, for sampling by time.
            features: A dict of arrays that have a row for each edge.
            type: The edge type, such as `("user", "rates", "movie")`. A new type is created.
        """
        rows = WriteRows(self._schema(), notices_times=True)
        features = {} if features is None else features
        rows.add_edges(src, dst, weight=weight, time=time, features=features, type=type)
        return self._write(rows)

    def set_edge_features(
        self, e_id: ArrayLike, features: Features, *, type: TypeName = None
    ) -> int:
        """Sets features of edges that exist, and returns the new version.

        `e_id` holds edge ids, as `edges` or a sample gives them. `features` is a dict of arrays
        that have a row for each. The two directions of an undirected edge have different ids, so
        set both.
        """
        schema = self._schema()
        edges, rows = schema.edge_type(type), WriteRows(schema)
        values = rows.edge_features(features, edges)
        return self._native.update_edges(
            ":".join(edges.name), edge_ids(e_id), values, rows.time_digits
        )

    def rename_type(self, type: TypeName, name: str) -> int:
        """Renames a type without rewriting any data, and returns the new version.

        For an edge type, `name` replaces the relation, which is the middle of its three parts.
        """
        if not type:
            raise Error("Name the type to rename, such as 'user' or ('user', 'rates', 'movie').")
        return self._native.rename(type_text(type), "", _new_name(name))

    def rename_feature(self, feature: str, name: str, *, type: TypeName = None) -> int:
        """Renames a feature of nodes or edges to `name`, and returns the new version."""
        if not isinstance(feature, str) or not feature:
            raise Error(f"A feature is named by a string, not by {feature!r}.")
        return self._native.rename(type_text(type), feature, _new_name(name))

    def remove_nodes(self, ids: ArrayLike, *, type: str | None = None) -> int:
        """Removes nodes with their features and all their edges, and returns the new version.

        Unknown ids are ignored.
        """
        nodes = self._schema().node_type(type)
        return self._native.remove_nodes(
            nodes.name, self._keys(ids, nodes, "ids", must_exist=False)
        )

    def remove_edges(self, src: ArrayLike, dst: ArrayLike, *, type: TypeName = None) -> int:
        """Removes every edge from each `src[i]` to `dst[i]`, and returns the new version.

        Pairs with no edge are ignored, and the nodes stay. If the type was loaded as undirected,
        the reverses are removed too.
        """
        schema = self._schema()
        name = schema.edge_type(type).name
        return self._native.remove_edges(
            ":".join(name),
            self._keys(src, schema.node_type(name[0]), "src", must_exist=False),
            self._keys(dst, schema.node_type(name[2]), "dst", must_exist=False),
        )

    def unset_features(self, ids: ArrayLike, features: Names, *, type: str | None = None) -> int:
        """Removes some nodes' values of the named features, and returns the new version.

        The nodes stay, and unknown ids are ignored.
        """
        schema, wanted = self._schema(), names(features)
        nodes = schema.node_type(schema.type_with(wanted, type))
        keys = self._keys(ids, nodes, "ids", must_exist=False)
        return self._native.unset_features(nodes.name, keys, wanted)

    def drop_feature(self, name: str, type: TypeName = None) -> int:
        """Removes a feature of nodes or edges with all its values, and returns the new version.

        You can then use its name for a feature of another dtype or shape.
        """
        return self._native.drop_feature(names([name])[0], type_text(type))

    def expire(self, before: Any, type: TypeName = None, *, time_feature: str | None = None) -> int:
        """Removes the edges and nodes that are older than a time, and returns the new version.

        A node that is removed takes its edges with it.

        Args:
            before: An integer or a date. What has exactly this time stays.
            type: The node type or edge type to remove from. By default it is every type that has
                times.
            time_feature: The feature that holds the nodes' times. By default it is "time".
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
        """Removes all the nodes or all the edges of one type, and returns the new version.

        Nodes take their edges with them. The type and its features stay declared.
        """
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
    """Opens a graph, and returns it as a `Graph`. Close it, or use it in a `with` block.

    Args:
        target: A directory, which is created if it is missing, or a cluster's address such as
            "shoal://host:7600". With None, you get a new graph that lives in memory.
        threads: The most cores to keep busy. By default it is all that the process may use.
        readonly: Whether to open it only for reading. A directory may have one writer and any
            number of readers at a time.
        timeout: A call fails once it has made no progress for this many seconds.
        tls: For a cluster, the directory of the client's certificates. By default it is the one in
            the environment variable SHOAL_TLS.
        forward: For a cluster, whether one server gathers each answer from the others, so that this
            process talks to only one.
        config: A file of settings for the resources and devices of a graph in this process.
        shared_memory: For a cluster, whether to read the servers on this machine straight from
            their files, without the network.
        feature_cache: The memory, such as "4Gi", for the most used rows of features that are on
            other machines, or on disk in a graph that is larger than memory. 0 turns it off.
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

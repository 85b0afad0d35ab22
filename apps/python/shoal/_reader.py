"""The calls that read a graph."""

from __future__ import annotations

import json
import typing
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from shoal import _arguments as arguments
from shoal import _core, _job
from shoal._arguments import Fanout, Fill, Names, Path, TypeName, whole_number
from shoal._arrays import Array, ArrayLike, as_ids, cast, edge_ids, from_native, ids_of_kind
from shoal._batch import Batch, Edges, Neighbors, Walks, to_batch, to_walks
from shoal._conditions import Where, conditions_of
from shoal._errors import Error
from shoal._listing import all_edges, all_keys
from shoal._loader import Batching, Loader
from shoal._recipe import Inputs, SampleOptions, Window, make_recipe, type_texts, window_of
from shoal._schema import NodeType, Schema
from shoal._trainers import this_trainer

if TYPE_CHECKING:
    from typing_extensions import Unpack


_Read = TypeVar("_Read", bound=Callable[..., Any])


def _on_one_version(read: _Read) -> _Read:
    """For a read whose string ids take a second call, before which a node may be removed.

    That is rare, so only a second try pays for a snapshot.
    """

    @wraps(read)
    def with_second_try(graph: GraphReader, *given: Any, **options: Any) -> Any:
        try:
            return read(graph, *given, **options)
        except Error as error:
            if error.code != "unknown_node":
                raise
        return read(GraphReader(graph._native.snapshot()), *given, **options)

    return typing.cast(_Read, with_second_try)


class GraphReader:
    """Each call sees one version. `type=` may be left out where only one type fits."""

    def __init__(self, native: _core.Graph, tls: Path | None = None) -> None:
        self._native = native
        self._tls = tls
        self._claims: weakref.WeakSet[_job.Job | _job.Lease] = weakref.WeakSet()
        self._known_schema: Schema | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        raise Error(
            "A snapshot, or a graph in memory, stays in its process and cannot be pickled. Pass a "
            "graph that was opened from a directory or a cluster.",
            "unsupported",
        )

    def info(self, *, degrees: bool = False) -> dict[str, Any]:
        """The version, counts, types and features, as `shoal info --json` gives them."""
        return dict(json.loads(self._native.info(bool(degrees))))

    @_on_one_version
    def nodes(
        self,
        *,
        where: Where | None = None,
        server: int | None = None,
        start: int = 0,
        size: int | None = None,
        step: int = 1,
        type: TypeName = None,
    ) -> Array:
        """The ids in ascending order: at most `size`, from positions start, start + step, ...

        With `where`, such as {"split": "train"}, only the nodes with those values count. A list
        stands for any of its values.

        Given an edge type, this and `random_nodes` choose among the sources of its edges. Given a
        `server`, they choose among the nodes that are at home on that rank, listed by partition.
        """
        schema = self._schema()
        if isinstance(where, Mapping) and where:
            type = schema.type_with(arguments.names(where.keys()), type)
        name, nodes = self._listed_type(type)
        keys = self._native.nodes(
            name,
            max(0, whole_number(start, "start", low=-(2**63))),
            arguments.UINT64_MAX if size is None else max(0, whole_number(size, "size", -(2**63))),
            whole_number(step, "step", low=1),
            _rank(server),
            False,
            [] if where is None else conditions_of(where, nodes, schema),
        )
        return self._ids(keys, nodes)

    @_on_one_version
    def random_nodes(
        self, k: int, *, server: int | None = None, seed: int | None = None, type: TypeName = None
    ) -> Array:
        """`k` distinct ids, or all if there are fewer, uniformly at random and in random order."""
        name, nodes = self._listed_type(type)
        keys = self._native.random_nodes(
            name, whole_number(k, "k"), arguments.seed_or_fresh(seed), _rank(server)
        )
        return self._ids(keys, nodes)

    def ids(self, keys: ArrayLike, *, type: str | None = None) -> Array:
        """The ids for int64 keys, such as the `n_id` of a PyG batch."""
        rows = as_ids(keys, "keys")
        kind = "uint64" if getattr(rows, "dtype", None) == np.uint64 else "int64"
        return self._ids(cast(rows, kind, "keys"), self._schema().node_type(type))

    def keys(self, ids: ArrayLike, *, type: str | None = None) -> Array:
        """The int64 keys for ids: the reverse of `ids`. An integer id is its own key."""
        return self._keys(ids, self._schema().node_type(type), "ids").view(np.int64)

    def columns(self, type: str | None = None) -> dict[str, list[str]]:
        """A table's columns by kind, in the order that `x_num`, `x_cat` and `x_date` have them."""
        nodes = self._schema().node_type(type)
        if nodes.columns is None:
            raise Error(f"Type {nodes.name!r} was not loaded as a table.", "type_mismatch")
        return {kind: list(names) for kind, names in nodes.columns.items() if kind != "internal"}

    def categories(self, name: str, type: str | None = None) -> list[str] | list[bool]:
        """The values of a categorical column, in order of code. A code never changes."""
        schema = self._schema()
        nodes = schema.node_type(schema.type_with([name], type))
        if nodes.columns and nodes.dtypes.get(name) == "bool":
            return [False, True]
        return schema.native.categories(nodes.name, arguments.names([name])[0])

    def edges(self, *, features: Names = (), fill: Fill = None, type: TypeName = None) -> Edges:
        """Every edge of a type, in the order of their ids, which is that of their writing."""
        pinned = GraphReader(self._native.snapshot())
        schema = pinned._schema()
        edges = schema.edge_type(type)
        found = all_edges(pinned._native, schema, edges, features, fill)
        found.src = pinned._ids(found.src, schema.node_type(edges.name[0]))
        found.dst = pinned._ids(found.dst, schema.node_type(edges.name[2]))
        return found

    def get_features(
        self, ids: ArrayLike, names: Names, *, fill: Fill = None, type: str | None = None
    ) -> dict[str, Array]:
        """One row for each id. An unknown node or an unset value is an error without `fill`.

        That is one value, or a dict with one for each feature.
        """
        schema, wanted = self._schema(), arguments.names(names)
        nodes = schema.node_type(schema.type_with(wanted, type))
        fills_all = fill is not None and (not isinstance(fill, Mapping) or set(wanted) <= set(fill))
        keys = self._keys(ids, nodes, "ids", must_exist=not fills_all)
        found = self._native.features(nodes.name, keys, wanted, *arguments.fills(fill))
        return {name: from_native(rows) for name, rows in found.items()}

    def get_edge_features(
        self, e_id: ArrayLike, names: Names, *, fill: Fill = None, type: TypeName = None
    ) -> dict[str, Array]:
        """One row for each edge id, as a sample or `edges` gives them. See `get_features`."""
        name = ":".join(self._schema().edge_type(type).name)
        wanted, fills = arguments.names(names), arguments.fills(fill)
        found = self._native.features(name, edge_ids(e_id), wanted, *fills)
        return {name: from_native(rows) for name, rows in found.items()}

    def degree(
        self,
        ids: ArrayLike,
        *,
        direction: Literal["in", "out"] = "in",
        time: ArrayLike | None = None,
        since: ArrayLike | None = None,
        type: TypeName = None,
    ) -> Array:
        """How many edges of a type each id has. Parallel edges all count; an unknown id has 0."""
        schema, outgoing = self._schema(), _is_outgoing(direction)
        name = schema.edge_type(type).name
        keys = self._keys(ids, schema.node_type(name[0 if outgoing else 2]), "ids", False)
        window = window_of(time, since, len(keys), schema.edge_time_digits)
        degrees: Array = self._native.degrees(":".join(name), keys, outgoing, window)
        return degrees

    def has_edges(
        self,
        src: ArrayLike,
        dst: ArrayLike,
        *,
        time: ArrayLike | None = None,
        since: ArrayLike | None = None,
        type: TypeName = None,
    ) -> Array:
        """For each pair, whether an edge goes from its `src` to its `dst`."""
        schema = self._schema()
        name = schema.edge_type(type).name
        sources = self._keys(src, schema.node_type(name[0]), "src", must_exist=False)
        destinations = self._keys(dst, schema.node_type(name[2]), "dst", must_exist=False)
        window = window_of(time, since, len(sources), schema.edge_time_digits)
        found: Array = self._native.has_edges(":".join(name), sources, destinations, window)
        return found

    @_on_one_version
    def sample_neighbors(
        self,
        ids: ArrayLike,
        k: int = -1,
        *,
        direction: Literal["in", "out"] = "in",
        weighted: bool = False,
        replace: bool = False,
        seed: int | None = None,
        time: ArrayLike | None = None,
        since: ArrayLike | None = None,
        type: TypeName = None,
    ) -> Neighbors:
        """Up to `k` neighbours of each id, or all for -1. An unknown id has none.

        `time` and `since` are the latest and the earliest time of an edge that counts. Each is one
        for all the ids, or one for each.
        """
        schema, outgoing = self._schema(), _is_outgoing(direction)
        name = schema.edge_type(type).name
        near, far = (name[0], name[2]) if outgoing else (name[2], name[0])
        asked = self._keys(ids, schema.node_type(near), "ids", must_exist=False)
        keys, offsets, weights, e_id = self._native.neighbors(
            ":".join(name),
            asked,
            arguments.fanout_of(k, "k"),
            outgoing,
            bool(weighted),
            bool(replace),
            arguments.seed_or_fresh(seed),
            window_of(time, since, len(asked), schema.edge_time_digits),
        )
        return Neighbors(self._ids(keys, schema.node_type(far)), offsets, weights, e_id)

    def sample(
        self,
        seeds: ArrayLike,
        fanout: Fanout,
        *,
        seed: int | None = None,
        time: ArrayLike | None = None,
        since: ArrayLike | None = None,
        type: str | None = None,
        **options: Unpack[SampleOptions],
    ) -> Batch:
        """Follows incoming edges from the seeds, and expands each node once, as PyG does.

        `fanout` has a count for each hop: -1 takes all neighbours and 0 none. It may also be a
        dict of such lists by edge type. `type` is that of the seeds. With a `time` for each seed,
        or one for all, each seed grows a tree of its own from edges that are no later. A time
        is an integer or a date. `since` is the earliest time that a tree takes.

        The options are those of `SampleOptions`, such as `features`, `weighted` and `edge_ids`.
        """
        recipe, inputs = self._seeded(seeds, fanout, time, since, type, options)
        raw = self._native.sample(recipe, inputs, arguments.seed_or_fresh(seed))
        return to_batch(raw, self._schema(raw.version))

    def loader(
        self,
        seeds: ArrayLike | None,
        fanout: Fanout,
        *,
        batch_size: int = 1024,
        shuffle: bool = False,
        drop_last: bool = False,
        skip_removed: bool = False,
        distributed: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        prefetch: int | None = None,
        stats: bool = True,
        seed: int | None = None,
        time: ArrayLike | None = None,
        since: ArrayLike | None = None,
        type: str | None = None,
        **options: Unpack[SampleOptions],
    ) -> Loader[Batch]:
        """Streams `sample` over the seeds in batches. At most `prefetch` are made ahead.

        With `seeds=None`, each epoch takes all the nodes that the graph has by then. A listed seed
        that has been removed is an error, unless `skip_removed` leaves it out.

        With `distributed`, or `rank` and `world_size`, each trainer passes all the seeds and gets
        its share of the batches.
        """
        trainer = this_trainer(distributed, rank, world_size)
        if seeds is None and (time is not None or since is not None):
            raise Error("Times belong to listed seeds. Pass the seeds too.")
        recipe, inputs = self._seeded(
            [] if seeds is None else seeds, fanout, time, since, type, options, not skip_removed
        )
        nodes = self._schema().node_type(recipe.seed_type)
        return Loader(
            self._native,
            recipe,
            inputs if seeds is not None else lambda graph: Inputs(all_keys(graph, nodes)),
            Batching(batch_size, shuffle, drop_last, trainer, seed, prefetch, stats, skip_removed),
            lambda raw, *place: to_batch(raw, self._schema(raw.version), *place),
        )

    @_on_one_version
    def random_walks(
        self,
        starts: ArrayLike,
        length: int,
        *,
        weighted: bool = False,
        p: float = 1,
        q: float = 1,
        metapath: Sequence[TypeName] | None = None,
        direction: Literal["in", "out"] = "out",
        seed: int | None = None,
        time: ArrayLike | None = None,
        since: ArrayLike | None = None,
        timeless: Sequence[TypeName] = (),
        type: TypeName = None,
    ) -> Walks:
        """A walk of `length` steps from each start, along edges of one `type`.

        `p` and `q` are node2vec's. `metapath` is the edge type of each step, and is repeated.
        With `time` or `since`, every step of a walk is within its start's window.
        """
        if metapath is not None and (type is not None or isinstance(metapath, str) or not metapath):
            raise Error("metapath is a list of edge types, and takes the place of type.")
        schema, outgoing = self._schema(), _is_outgoing(direction)
        path = [schema.edge_type(name).name for name in metapath or [type]]
        first = schema.node_type(path[0][0 if outgoing else 2])
        keys = self._keys(starts, first, "starts")
        until, earliest, _ = window_of(time, since, len(keys), schema.edge_time_digits)
        found = self._native.walks(
            [":".join(name) for name in path],
            keys,
            whole_number(length, "length", high=2**31),
            outgoing,
            bool(weighted),
            arguments.real_number(p, "p"),
            arguments.real_number(q, "q"),
            arguments.seed_or_fresh(seed),
            Window(until, earliest, type_texts(timeless)),
        )
        reached = [schema.node_type(name[2 if outgoing else 0]) for name in path]
        return to_walks(found["keys"], found["steps"], first, reached, self._ids)

    def propagate(
        self,
        feature: str,
        hops: int = 1,
        *,
        norm: Literal["gcn", "mean", "sum"] = "gcn",
        weighted: bool = False,
        self_loops: Literal["add", "remaining", "none"] | None = None,
        restart: float = 0.0,
        clamp: tuple[float, float] | None = None,
        fill: float | None = None,
        type: TypeName | Sequence[TypeName] = None,
        metapath: Sequence[TypeName] | None = None,
        out: Path | None = None,
        into: str | None = None,
        format: str | None = None,
        row_ids: Path | None = None,
        device: Literal["auto", "cpu", "opencl", "fpga"] = "auto",
        memory: str | None = None,
    ) -> Array | int:
        """Spreads a feature over `hops` hops of incoming edges, at one version.

        Edges count by their weights only if `weighted`. `type` is an edge type, or a list of them
        to follow together; `metapath` lists types to follow in turn, `hops` times over. `restart`
        mixes that share of the feature back in after each hop, as APPNP's alpha does.

        Returns an array whose row i belongs to node i. With `out` it writes that to a file, and
        with `into` stores it as a feature; it then returns the version that it read, or made.
        """
        options = _core.PropagateOptions(
            feature=arguments.names([feature])[0],
            hops=whole_number(hops, "hops"),
            norm=str(norm),
            types=arguments.edge_type_texts(type, "type"),
            metapath=arguments.edge_type_texts(metapath, "metapath"),
            weighted=arguments.switch(weighted, "weighted"),
            self_loops="" if self_loops is None else str(self_loops),
            restart=arguments.real_number(restart, "restart"),
            clamp=None if clamp is None else arguments.number_pair(clamp, "clamp"),
            fill=None if fill is None else arguments.real_number(fill, "fill"),
            device=str(device),
            memory="" if memory is None else str(memory),
        )
        target = _job.result_target(out, into, format, row_ids)
        return _job.outcome(self._native.propagate(options, target))

    def job(
        self,
        name: str,
        loop: int | range,
        *,
        shape: tuple[int, int],
        dtype: Any = "float32",
        partitioner: Literal["naive", "fixed", "static", "factoring"] = "factoring",
        workers: int = 4,
        task_size: _job.TaskSize = None,
        accumulate: bool = False,
        on_conflict: Literal["error", "first", "last", "min", "max"] = "error",
        memory: str = "256Mi",
        resources: _job.Resources = None,
        bitstream: str | None = None,
        expiry: float = 5.0,
        tries: int = 3,
    ) -> _job.Job:
        """Starts a parallel loop, whose tasks write one matrix. `shoal.attach` joins it by name.

        `workers` only sizes the tasks. Each task leases `resources`, and runs again if its worker
        fails or is silent for `expiry` seconds, up to `tries` times in all.
        """
        spec = _core.JobSpec()
        _job.set_loop(spec, loop)
        _job.set_shape(spec, shape)
        spec.dtype = arguments.dtype_name(dtype)
        spec.partitioning = _job.partitioning(partitioner, workers, task_size)
        spec.accumulate, spec.on_conflict = bool(accumulate), str(on_conflict)
        spec.set_memory(str(memory))
        spec.set_need(_job.resources_text(resources))
        spec.bitstream = str(bitstream or "")
        spec.expiry_seconds = arguments.seconds(expiry, "expiry")
        spec.tries = whole_number(tries, "tries", low=1, high=2**31)
        job = _job.Job(self, str(name), spec)
        self._claims.add(job)
        return job

    def lease(
        self,
        resources: _job.Resources,
        *,
        job: str | None = None,
        bitstream: str | None = None,
        expiry: float = 5.0,
    ) -> _job.Lease:
        """Waits for resources such as {"fpga": 1}, on the first server that the address names."""
        need, lifetime = _job.resources_text(resources), arguments.seconds(expiry, "expiry")
        native = _core.Lease(self._native, need, str(job or ""), str(bitstream or ""), lifetime)
        lease = _job.Lease(native)
        self._claims.add(lease)
        return lease

    def check(self) -> None:
        """Verifies every checksum. Raises the error `damaged`, naming the files, if any fails."""
        self._native.check()

    def backup(self, target: Path) -> int:
        """Copies one version into a new graph directory, and returns that version."""
        return self._native.backup(arguments.path_text(target))

    def export(self, target: Path) -> int:
        """Writes one version as files, with a script that loads them, into a new directory."""
        return self._native.export(arguments.path_text(target))

    def _count(self, node_type: str) -> int:
        return int(self.info()["node_types"][node_type]["nodes"])

    def _edge_keys(self, type: TypeName) -> Edges:
        """As `edges`, with keys in place of ids."""
        snapshot = GraphReader(self._native.snapshot())
        schema = snapshot._schema()
        return all_edges(snapshot._native, schema, schema.edge_type(type))

    def _listed_type(self, type: TypeName) -> tuple[str, NodeType]:
        name, schema = arguments.type_text(type), self._schema()
        return name, schema.node_type(schema.edge_type(name).name[0] if ":" in name else name)

    def _seeded(
        self,
        seeds: ArrayLike,
        fanout: Fanout,
        time: ArrayLike | None,
        since: ArrayLike | None,
        type: str | None,
        options: SampleOptions,
        must_exist: bool = True,
    ) -> tuple[_core.Recipe, Inputs]:
        schema = self._schema()
        nodes = schema.seed_type(type)
        if time is None and since is not None and options.get("time_feature") is None:
            time = np.iinfo(np.int64).max
        recipe = make_recipe(fanout, options, seed_type=nodes.name, has_times=time is not None)
        keys = self._keys(seeds, nodes, "seeds", must_exist)
        window = window_of(time, since, len(keys), lambda: schema.seed_time_digits(recipe))
        return recipe, Inputs(keys, times=window.until, since=window.since)

    def _schema(self, of_version: int | None = None) -> Schema:
        """The newest; or any that describes `of_version`, which spares asking a cluster."""
        known = self._known_schema
        if known and of_version is not None and known.version >= of_version:
            return known.at(of_version)
        version, native = self._native.head(known.version if known else None)
        if native is not None:
            known = self._known_schema = Schema(version, native, known)
        assert known
        return known

    def _keys(self, ids: ArrayLike, nodes: NodeType, what: str, must_exist: bool = True) -> Array:
        checked = ids_of_kind(as_ids(ids, what), nodes.id_kind, what)
        if not isinstance(checked, list):
            return checked
        # The engine would know an unknown string id only by its hash.
        keys = (
            self._native.known_keys(nodes.name, checked) if must_exist else _core.keys_of(checked)
        )
        found: Array = keys.view(np.uint64)
        return found

    def _ids(self, keys: Array, nodes: NodeType) -> Array:
        if nodes.id_kind != "string":
            return keys.view(nodes.id_kind)
        ids = self._native.string_ids(nodes.name, keys.view(np.uint64))
        if "" in ids:
            message = f"No node of type {nodes.name!r} has the key {keys[ids.index('')]}."
            raise Error(message, "unknown_node")
        return from_native(ids)


def _rank(server: int | None) -> int | None:
    return None if server is None else whole_number(server, "server", high=2**31 - 1)


def _is_outgoing(direction: str) -> bool:
    return arguments.one_of(direction, ("in", "out"), "direction") == "out"

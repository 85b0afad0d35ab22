"""The calls that read a graph."""

from __future__ import annotations

import json
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from shoal import _arguments as arguments
from shoal import _core
from shoal._arguments import Fanout, Fill, Names, Path, TypeName, whole_number
from shoal._arrays import Array, ArrayLike, as_ids, cast, edge_ids, from_native, ids_of_kind
from shoal._batch import Batch, Edges, Neighbors, Walks, to_batch, to_walks
from shoal._conditions import Where, conditions_of
from shoal._errors import Error
from shoal._listing import all_edges, all_keys
from shoal._loader import Batching, Loader
from shoal._recipe import Inputs, SampleOptions, Window, make_recipe, window_of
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
        self._known_schema: Schema | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        raise Error(
            "A snapshot, or a graph in memory, stays in its process and cannot be pickled. Pass a "
            "graph that was opened from a directory or a cluster.",
            "unsupported",
        )

    def info(self, *, degrees: bool = False) -> dict[str, Any]:
        """Returns a dict that describes the graph. `shoal info --json` prints this and more.

        It has the `version`, the numbers of `nodes` and `edges`, and each type's size and features
        under `node_types` and `edge_types`.

        Args:
            degrees: Whether to add a histogram of each edge type's degrees. That takes a pass over
                every node.
        """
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
        """Returns the ids of the nodes of one type, in ascending order.

        Args:
            where: Keeps only the nodes whose features have these values, such as `{"split":
                "train"}`. A list stands for any of its values.
            server: On a cluster, keeps only the nodes whose home is the server of this rank. They
                are then listed by partition.
            start: The position of the first id to return.
            size: The most ids to return. By default there is no limit.
            step: Takes every `step`-th id.
            type: The node type. An edge type stands for the nodes that its edges start from.
        """
        schema = self._schema()
        if isinstance(where, Mapping) and where:
            type = schema.type_with(arguments.names(where.keys()), type)
        name, nodes = _listed_type(schema, type)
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
        """Returns `k` different ids, drawn uniformly, or all of them if there are fewer.

        They come in random order, and the same `seed` gives the same ids. `server` and `type` are
        as in `nodes`.
        """
        name, nodes = _listed_type(self._schema(), type)
        keys = self._native.random_nodes(
            name, whole_number(k, "k"), arguments.seed_or_fresh(seed), _rank(server)
        )
        return self._ids(keys, nodes)

    def ids(self, keys: ArrayLike, *, type: str | None = None) -> Array:
        """Turns the int64 keys in a PyG batch's `n_id` back into your own ids.

        A tensor cannot hold strings, so PyG's batches stand for each node by an integer key. An
        integer id is its own key.
        """
        rows = as_ids(keys, "keys")
        kind = "uint64" if getattr(rows, "dtype", None) == np.uint64 else "int64"
        return self._ids(cast(rows, kind, "keys"), self._schema().node_type(type))

    def keys(self, ids: ArrayLike, *, type: str | None = None) -> Array:
        """Returns the int64 key that stands for each id in a PyG batch. `ids` does the reverse."""
        return self._keys(ids, self._schema().node_type(type), "ids").view(np.int64)

    def columns(self, type: str | None = None) -> dict[str, list[str]]:
        """Returns the names of a table's columns, grouped by kind, such as "numerical".

        The names are in the order that the features `x_num`, `x_cat` and `x_date` have their
        columns in. `type` is the name of a table that `load_tables` has loaded.
        """
        nodes = self._schema().node_type(type)
        if nodes.columns is None:
            raise Error(f"Type {nodes.name!r} was not loaded as a table.", "type_mismatch")
        return {kind: list(names) for kind, names in nodes.columns.items() if kind != "internal"}

    def categories(self, name: str, type: str | None = None) -> list[str] | list[bool]:
        """Returns the distinct values of a table's categorical column.

        Batches hold each value as its position in this list, and that position never changes.
        """
        schema = self._schema()
        nodes = schema.node_type(schema.type_with([name], type))
        if nodes.columns and nodes.dtypes.get(name) == "bool":
            return [False, True]
        return schema.native.categories(nodes.name, arguments.names([name])[0])

    def edges(self, *, features: Names = (), fill: Fill = None, type: TypeName = None) -> Edges:
        """Returns every edge of one type, in the order that they were written.

        Args:
            features: The features of the edges to read as well.
            fill: What to return for a feature that an edge lacks, as in `get_features`.
            type: The edge type, such as `("user", "rates", "movie")`.
        """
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
        """Reads features of some nodes, and returns a dict of arrays with a row for each id.

        Args:
            ids: The nodes to read.
            names: The features to read.
            fill: What to return for an unknown node or an unset value: one value for all features,
                or a dict by feature. Without it, those are errors.
            type: The node type. It may be left out if only one type has these features.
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
        """Reads features of some edges, and returns a dict of arrays with a row for each edge.

        `e_id` holds edge ids, which you get from `edges`, from `sample_neighbors`, or from a sample
        with `edge_ids=True`. `fill` is as in `get_features`.
        """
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
        """Returns how many edges of one type each node has.

        Parallel edges all count, and an unknown id has 0. `direction` says whether to count the
        edges that come "in" or those that go "out". `time` and `since` are as in
        `sample_neighbors`.
        """
        schema, outgoing = self._schema(), is_outgoing(direction)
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
        """Returns an array of booleans that says whether each `src[i]` has an edge to `dst[i]`.

        `time` and `since` are as in `sample_neighbors`.
        """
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
        """Draws some neighbours of each node, along edges of one type.

        The result lists the neighbours of all the nodes, one node after another. To take several
        hops and get a subgraph, use `sample`.

        Args:
            ids: The nodes whose neighbours to draw. An unknown id has none.
            k: The most neighbours to draw for each node, or -1 for all.
            direction: Whether to follow the edges that come "in" or those that go "out".
            weighted: Whether an edge's chance is in proportion to its weight.
            replace: Whether an edge may be drawn again. A node with any neighbour then gets exactly
                `k`.
            seed: A number that makes the draws repeatable.
            time: Only edges at or before this time count. It is an integer or a date, either one
                for all the nodes or one for each.
            since: Only edges at or after this time count.
            type: The edge type.
        """
        schema, outgoing = self._schema(), is_outgoing(direction)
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
        """Samples a subgraph around some nodes, called the seeds, and returns it as a `Batch`.

        It follows incoming edges, and draws neighbours once for each node that it reaches, as PyG
        does. `SampleOptions` lists the other keyword arguments, such as `features=["x"]` and
        `weighted=True`.

        Args:
            seeds: The ids of the nodes to start from. An unknown id is an error.
            fanout: How many neighbours to draw for each node in each hop, such as `[15, 10]`. A
                count of -1 takes all. It may also be a dict of such lists by edge type.
            seed: A number that makes the draws repeatable.
            time: An integer or a date, either one for all the seeds or one for each. Each seed then
                gets a tree of its own, made only of edges at or before its time.
            since: The earliest time of an edge that a seed's tree may have.
            type: The node type of the seeds.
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
        """Returns a `Loader`, which splits the seeds into batches and samples around each batch.

        Each pass over the loader is one epoch. The arguments that are not listed here are those of
        `sample`.

        Args:
            seeds: The ids of the nodes to train on. With None, each epoch takes all the nodes of
                the type that the graph has when it begins.
            batch_size: The number of seeds in a batch.
            shuffle: Whether each epoch takes the seeds in a new random order.
            drop_last: Whether to leave out a last batch that is not full.
            skip_removed: Whether to leave out seeds that the graph no longer has. Otherwise they
                are an error.
            distributed: Whether to share each epoch among the processes of `torch.distributed`.
                Each process passes all the seeds, and gets its share of the batches.
            rank: This trainer's number, from 0, to share epochs without `torch.distributed`.
            world_size: The number of trainers that share each epoch.
            prefetch: The most batches to make ahead. By default it is one more than the graph's
                threads, up to 17.
            stats: Whether to measure the work, for the loader's `stats` and `save_timeline`.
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
        """Takes a random walk from each start, and returns the nodes that the walks visit.

        Args:
            starts: The ids of the nodes to start from.
            length: The number of steps in each walk.
            weighted: Whether an edge's chance is in proportion to its weight.
            p: As in node2vec, the chance of stepping back to the previous node is divided by this.
            q: As in node2vec, the chance of stepping to a node that is not a neighbour of the
                previous one is divided by this.
            metapath: The edge type of each step, repeated as often as the walk needs. It takes the
                place of `type`.
            direction: Whether to follow the edges that go "out" or those that come "in".
            seed: A number that makes the walks repeatable.
            time: A walk takes only edges at or before this time: one for all walks, or one for
                each.
            since: A walk takes only edges at or after this time.
            timeless: The types whose dates need not limit a walk that has a `time`.
            type: The edge type to walk along.
        """
        if metapath is not None and (type is not None or isinstance(metapath, str) or not metapath):
            raise Error("metapath is a list of edge types, and takes the place of type.")
        schema, outgoing = self._schema(), is_outgoing(direction)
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
            Window(until, earliest, arguments.type_texts(timeless)),
        )
        reached = [schema.node_type(name[2 if outgoing else 0]) for name in path]
        return to_walks(found["keys"], found["steps"], first, reached, self._ids)

    def check(self) -> None:
        """Verifies the checksums of all the graph's stored data.

        If any is wrong, it raises an `Error` with the code "damaged" that names the files.
        """
        self._native.check()

    def backup(self, target: Path) -> int:
        """Copies the graph into the new directory `target`, and returns the version that it copied.

        You can open the copy as a graph, or pass it to `restore`.
        """
        return self._native.backup(arguments.path_text(target))

    def export(self, target: Path) -> int:
        """Writes the graph as files that other tools can read, and returns the version written.

        `target` is a new directory. It also gets a script that loads the files again.
        """
        return self._native.export(arguments.path_text(target))

    def _count(self, node_type: str) -> int:
        return int(self.info()["node_types"][node_type]["nodes"])

    def _edge_keys(self, type: TypeName) -> Edges:
        """As `edges`, with keys in place of ids."""
        snapshot = GraphReader(self._native.snapshot())
        schema = snapshot._schema()
        return all_edges(snapshot._native, schema, schema.edge_type(type))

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
        has_times = time is not None or since is not None
        recipe = make_recipe(fanout, options, seed_type=nodes.name, has_times=has_times)
        keys = self._keys(seeds, nodes, "seeds", must_exist)
        window = window_of(
            time,
            since,
            len(keys),
            lambda: schema.seed_time_digits(recipe),
            has_own_end=options.get("time_feature") is not None,
        )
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


def _listed_type(schema: Schema, type: TypeName) -> tuple[str, NodeType]:
    name = arguments.type_text(type)
    return name, schema.node_type(schema.edge_type(name).name[0] if ":" in name else name)


def _rank(server: int | None) -> int | None:
    return None if server is None else whole_number(server, "server", high=2**31 - 1)


def is_outgoing(direction: str) -> bool:
    return arguments.one_of(direction, ("in", "out"), "direction") == "out"

"""A graph's types, as one version has them."""

from typing import NamedTuple

from shoal import _core
from shoal._arguments import EdgeTypeName, TypeName, type_text
from shoal._errors import Error

GROUPS = {"x_num": "numerical", "x_cat": "categorical", "x_date": "timestamp"}
"""The names under which a table's columns of one kind are read as a matrix."""


class NodeType(NamedTuple):
    name: str
    id_kind: str
    dtypes: dict[str, str]
    columns: dict[str, list[str]] | None
    """If it is a table: the names of its columns by kind, in order."""
    is_timed_table: bool

    @property
    def groups(self) -> list[str]:
        return [name for name, kind in GROUPS.items() if self.columns and self.columns[kind]]


class EdgeType(NamedTuple):
    name: EdgeTypeName
    weighted: bool
    timed: bool
    dtypes: dict[str, str]
    is_link: bool


class Schema:
    """Types are only ever appended, so this also has those of a batch of any earlier version."""

    def __init__(self, version: int, native: _core.Schema, earlier: "Schema | None" = None) -> None:
        self.version = version
        self.native = native
        # Most writes change no type, and listing many would cost more than the write.
        same = earlier if earlier and native.has_same_types(earlier.native) else None
        self.nodes: list[NodeType] = (
            same.nodes if same else [NodeType(*fields) for fields in native.node_types()]
        )
        self.edges: list[EdgeType] = (
            same.edges if same else [EdgeType(*fields) for fields in native.edge_types()]
        )
        is_renamed = earlier and not same and not self._extends(earlier)
        self._before_rename: Schema | None = (
            earlier if is_renamed or not earlier else earlier._before_rename
        )

    def at(self, version: int) -> "Schema":
        """One that describes an earlier version, so that an epoch keeps the names it began with."""
        schema = self
        while schema._before_rename and version <= schema._before_rename.version:
            schema = schema._before_rename
        return schema

    def _extends(self, earlier: "Schema") -> bool:
        return all(
            own.name == other.name for own, other in zip(self.nodes, earlier.nodes, strict=False)
        ) and all(
            own.name == other.name for own, other in zip(self.edges, earlier.edges, strict=False)
        )

    def node_type(self, name: TypeName) -> NodeType:
        return self.nodes[self.native.node_type(type_text(name))]

    def edge_type(self, name: TypeName) -> EdgeType:
        return self.edges[self.native.edge_type(type_text(name))]

    def type_with(self, features: list[str], name: TypeName) -> TypeName:
        """`name`; or if that is None, the one node type that has all the features."""
        fitting = [nodes.name for nodes in self.nodes if set(features) <= nodes.dtypes.keys()]
        return fitting[0] if name is None and len(fitting) == 1 else name

    def seed_time_digits(self, recipe: _core.Recipe) -> int:
        """The unit for dates that are given as the seeds' times."""
        if recipe.time is None:
            raise Error("Seeds have times only in a temporal sample.")
        return self.native.seed_time_digits(recipe.time)

    def edge_time_digits(self) -> int:
        """The unit for dates that are compared with the edges' own times."""
        return self.native.seed_time_digits(_core.TimeOptions(True, "", False))

    def seed_type(self, name: TypeName) -> NodeType:
        """By default the one type that edges lead to, as only its nodes have neighbours."""
        fitting = {edges.name[2] for edges in self.edges}
        return self.node_type(fitting.pop() if name is None and len(fitting) == 1 else name)

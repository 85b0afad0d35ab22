"""One node's values as text, and one node as a message."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shoal import _core
from shoal._arguments import dtype_name, names, shape_of, whole_number
from shoal._arrays import as_rows, to_native


def _one_row(value: Any, what: str) -> _core.Values:
    if isinstance(value, str):
        return to_native([value])
    return to_native(
        as_rows((value if hasattr(value, "detach") else np.asarray(value))[None], what)
    )


def parse_feature(text: str, dtype: Any, *, shape: int | Sequence[int] = ()) -> Any:
    """Reads one value of a feature from text such as "13 14", in the way that a load does.

    It returns a value of this `dtype` and `shape`, whose `tobytes()` is what a graph would store.
    """
    return _core.parse_text(text, dtype_name(dtype), shape_of(shape))[0]


def format_feature(value: Any) -> str:
    """Returns the shortest text that `parse_feature` reads back as `value`."""
    return _core.format_text(_one_row(value, "value"))


class Node(NamedTuple):
    """One node's id and features, as a value that you can send to another program."""

    id: int | str
    """The node's id."""
    features: Mapping[str, Any]
    """The node's value of each feature, by name."""

    def to_bytes(self) -> bytes:
        """Returns the node as a Cap'n Proto message, which `messages/node.capnp` describes."""
        id = self.id if isinstance(self.id, str) else whole_number(self.id, "id", low=-(2**63))
        rows = [(name, _one_row(self.features[name], name)) for name in names(self.features)]
        return _core.to_message(id, rows)

    @staticmethod
    def from_bytes(message: bytes) -> "Node":
        """Returns the node in a message that `to_bytes` made."""
        id, features = _core.from_message(bytes(message))
        return Node(id, {name: rows[0] for name, rows in features.items()})

"""The calls that show a graph to people."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from shoal._arguments import Names, TypeName
from shoal._display import Display, Displayed, largest
from shoal._reader import GraphReader, is_outgoing
from shoal._summary import display_graph, summary_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS_MAX = 6


class PlotCalls(GraphReader, Displayed):
    def plot_schema(self, *, types: Names | None = None) -> Figure:
        """Draws the node types as boxes, and the edge types as arrows between them.

        It returns a matplotlib figure, which a notebook shows and its `savefig` saves. This needs
        Shoal's `plots` extra.

        Args:
            types: The node types to draw. By default they are the 24 largest.
        """
        from shoal._plots.schema import draw_schema

        chosen = None
        if types is not None:
            schema = self._schema()
            chosen = {
                schema.node_type(name).name
                for name in ([types] if isinstance(types, str) else types)
            }
        return draw_schema(summary_of(self._native), chosen)

    def plot_degrees(
        self, type: TypeName = None, *, direction: Literal["in", "out"] = "in"
    ) -> Figure:
        """Draws a histogram of how many edges the nodes have, and returns a matplotlib figure.

        It takes a pass over the nodes, and needs Shoal's `plots` extra.

        Args:
            type: The edge type to count. By default, each of the six largest gets a histogram.
            direction: Whether to count the edges that come "in" or those that go "out".
        """
        from shoal._plots.degrees import draw_degrees

        pinned, outgoing = GraphReader(self._native.snapshot()), is_outgoing(direction)
        if type is None:
            edges = summary_of(pinned._native).edges
            names = [edges[i].name for i in largest([each.size for each in edges], _PANELS_MAX)]
            left_out = len(edges) - len(names)
        else:
            names, left_out = [pinned._schema().edge_type(type).name], 0
        described = pinned.info(degrees=True)["edge_types"]
        return draw_degrees({name: described[":".join(name)] for name in names}, outgoing, left_out)

    def _display(self) -> Display:
        return display_graph(self._native, type(self).__name__)

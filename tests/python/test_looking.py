"""Summaries and pictures of graphs, batches and loaders."""

import io
import subprocess
import sys
from html.parser import HTMLParser
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.transforms import Bbox

import shoal
from support import refused

CLUSTER = 2, 1
pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # As for a glyph that a font lacks.

HOSTILE = {
    "<script>alert(1)</script>": "<script>",
    r"$\frac{1$": r"$\frac{1$",
    "_hidden": "_hidden",
    "\x1b[2Jred": r"\x1b[2Jred",
    "two\nlines": r"two\nlines",
    "\u202eleft": r"\u202eleft",
    "--><b>&amp;": "--><b>&amp;",
    "long" * 60 + "end": "end",
}


def fill_shop(g):
    g.set_features(range(6), {"x": np.ones((6, 3), np.float32)}, type="user")
    users, items = [0, 1, 2, 3, 4, 0], [10, 10, 10, 10, 10, 11]
    g.add_edges(users, items, weight=[1] * 6, type="user:buys:item")
    g.add_edges(items, users, type="item:rev_buys:user")
    g.add_edges([0, 1], [1, 1], type="user:follows:user")
    return g


@pytest.fixture
def shop():
    with shoal.open() as g:
        yield fill_shop(g)


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        assert data == "$" or "$" not in data  # MathJax finds no formula across elements.
        self.text += data


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def assert_legible(figure):
    """All text is within the figure, and no level text covers another."""
    boxes = {text: text.get_window_extent() for text in figure.axes[0].texts}
    assert all(figure.bbox.contains(*corner) for box in boxes.values() for corner in box.corners())
    level = [(text, box.padded(-1)) for text, box in boxes.items() if not text.get_rotation()]
    for (one, a), (other, b) in combinations(level, 2):
        assert Bbox.intersection(a, b) is None, (one, other)


def test_a_graph_and_a_snapshot_show_their_types(g):
    assert repr(g) == "Graph at version 0: 0 nodes and 0 edges"
    with fill_shop(g).snapshot() as snapshot:
        g.add_nodes([99], type="user")
        assert repr(snapshot).splitlines() == [
            "Snapshot at version 4: 8 nodes and 14 edges",
            "",
            "  Node type  Nodes  Features",
            "  user           6  x: float32[3]",
            "  item           2",
            "",
            "  Edge type           Edges  With",
            "  user:buys:item          6  weights",
            "  item:rev_buys:user      6",
            "  user:follows:user       2",
        ]
        assert "6 nodes" in texts(snapshot.plot_schema())
        assert "6 nodes;" in " ".join(texts(snapshot.plot_degrees("user:follows:user")))
    assert "Graph at version 5: 9 nodes" in Page(g).text and "user:buys:item" in Page(g).text


def test_what_is_closed_still_shows_itself(g):
    snapshot, loader = fill_shop(g).snapshot(), g.loader([10], [1], type="item")
    (batch,) = loader
    snapshot.close()
    assert "[closed]" in repr(snapshot) and "[closed]" in Page(snapshot).text
    g.close()
    assert "[closed]" in repr(g) and "[closed]" in Page(g).text
    assert "1 batch" in repr(loader) and "1 batch" in Page(loader).text
    assert "1 seed" in repr(batch) and "10" in texts(batch.plot())
    with refused("closed"):
        g.plot_schema()


def test_a_cluster_that_does_not_answer_is_shown_without_its_long_timeout(start):
    cluster = start(1)
    with shoal.open(cluster.address, timeout=3600, shared_memory=False) as g:
        cluster.pause(0)
        assert "cannot be read" in repr(g)
        cluster.resume(0)
        assert "0 nodes" in repr(g)


def test_a_batch_shows_its_hops():
    with shoal.open() as g:
        g.add_edges([1, 2, 3], [0, 0, 1])
        g.set_features(range(4), {"x": np.ones((4, 2), np.float32)})
        assert repr(g.sample([0], [5, 5], features=["x"])).splitlines() == [
            "Batch from version 2: 1 seed, 4 nodes and 3 edges",
            "",
            "  Nodes  Seeds + hops  Features",
            "      4  1 + 2 + 1     x: float32[2]",
            "",
            "  Edges  By hop",
            "      3  2 + 1",
        ]


def test_a_report_in_a_notebook_has_what_it_prints(shop):
    loader = shop.loader([10, 11], [2], type="item", batch_size=1)
    assert Page(loader.stats()).text.startswith("0 batches")
    list(loader)
    stats = loader.stats()
    assert all(line in Page(stats).text for line in repr(stats).splitlines())
    assert "Limited by" in repr(loader)


def test_a_thousand_types_stay_short():
    with shoal.open() as g:
        for i in range(1000):
            g.add_edges([0] * (1 + (i == 777)), [0] * (1 + (i == 777)), type=f"t{i}:to:t0")
        g.set_features([0], {f"f{i}": [1] for i in range(300)}, type="t0")
        batch = g.sample([0], [-1], type="t0")
        for shown in (g, batch):
            assert len(repr(shown)) < 1500 and len(shown._repr_html_()) < 8000
            assert "t777:to:t0" in repr(shown) and "and 988 more" in repr(shown)
        for figure in (g.plot_schema(), g.plot_degrees(), batch.plot()):
            assert max(figure.get_size_inches()) < 30
            assert_legible(figure)


@pytest.mark.parametrize(("name", "seen"), HOSTILE.items(), ids=range(len(HOSTILE)))
def test_names_stay_text(name, seen):
    # Only an id can have a control character.
    type = name if min(name) >= " " else "plain"
    with shoal.open() as g:
        g.add_edges([name], [name], features={type: [1]}, type=(type, type, type))
        g.add_edges([name], [name], type=(type, "other", type))
        g.add_edges(["名"], [name], type=("名", type, type))
        g.set_features([name], {type: [1.0]}, type=type)
        batch = g.sample([name], [-1], type=type, features=[type], edge_features=[type])
        assert any(seen in text for text in texts(batch.plot()))
        seen = seen if type == name else type
        for shown in (g, batch):
            lines, page = repr(shown).split("\n"), Page(shown)
            assert all(line.isprintable() and len(line) < 180 for line in lines)
            assert seen in repr(shown) and seen in page.text and page.text.isprintable()
            assert page.tags <= {
                "div",
                "p",
                "strong",
                "span",
                "table",
                "thead",
                "tbody",
                "tr",
                "th",
                "td",
            }
        for figure in (g.plot_schema(), g.plot_degrees(), batch.plot()):
            assert_legible(figure)
            with matplotlib.rc_context({"svg.fonttype": "none"}):
                figure.savefig(svg := io.BytesIO(), format="svg")
            root = ElementTree.fromstring(svg.getvalue())
            written = [each.text for each in root.findall(".//{*}text")]
            assert sorted(written) == sorted(texts(figure)) and any(seen in t for t in written)
            assert not root.findall(".//{*}script") and not root.findall(".//{*}b")


def test_the_schema_says_which_way_each_type_runs(shop):
    figure = shop.plot_schema()
    assert {"user", "item", "→ buys", "← rev_buys", "follows", "float32[3]"} <= set(texts(figure))
    x_of = {text.get_text(): text.get_position()[0] for text in figure.axes[0].texts}
    assert x_of["user"] < x_of["→ buys"] < x_of["item"]
    assert "item" not in texts(shop.plot_schema(types="user"))
    with refused("unknown_type"):
        shop.plot_schema(types=["usr"])


@pytest.mark.parametrize("seed", range(5))
def test_no_label_covers_another_in_a_tangled_schema(seed):
    rng = np.random.default_rng(seed)
    with shoal.open() as g:
        for i, (u, v) in enumerate(rng.integers(3 + 3 * seed, size=(25, 2))):
            g.add_edges([0], [0], type=f"type{u}:{'r' * (i % 9)}{i}:type{v}")
        assert_legible(g.plot_schema())


def test_the_histogram_counts_every_node(g):
    g.add_edges(range(1, 41), [0] * 37 + [1] * 3)
    shown = texts(g.plot_degrees())
    assert "41 nodes; mean 1.0, maximum 37" in shown
    first = shown.index("0")
    assert shown[first : first + 14] == [
        *("0", "39", "1", "0", "2 to 3", "1", "4 to 7", "0"),
        *("8 to 15", "0", "16 to 31", "0", "32 to 63", "1"),
    ]
    assert "41 nodes; mean 1.0, maximum 1" in texts(g.plot_degrees(direction="out"))


def test_a_hub_is_cut_short_and_says_by_how_much():
    with shoal.open() as g:
        g.add_edges(range(10, 5010), [0] * 5000)
        g.add_edges([2], [1])
        batch = g.sample([1, 0], [-1])
    assert {"0 +4,983", "1", "2"} <= set(texts(batch.plot(max_nodes=20)))
    assert texts(batch.plot(seeds=[0]))[:3] == ["1", "2", "1 hop around 1 seed"]
    for arguments in ({"seeds": [2]}, {"seeds": 1}, {"max_nodes": 0}):
        with refused("invalid_argument"):
            batch.plot(**arguments)


@pytest.mark.parametrize(
    "options", [{"subgraph": "induced"}, {"subgraph": "bidirectional"}, {"disjoint": True}]
)
def test_every_kind_of_batch_is_drawn(shop, options):
    batch = shop.sample([1, 1, 5], [-1, -1], type="user", **options)
    assert "3 seeds" in repr(batch) and {"1", "5", "10"} <= set(texts(batch.plot()))


def test_empty_things_are_drawn():
    with shoal.open() as g:
        figures = [g.plot_schema(), g.plot_degrees()]
        g.add_nodes([1])
        figures += [g.plot_schema(), g.sample([], [2]).plot(), g.sample([1], []).plot()]
        g.add_edges([1], [1])
        g.clear("node")
        for figure in (*figures, g.plot_schema(), g.plot_degrees()):
            assert_legible(figure)


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout


def test_matplotlib_is_imported_only_to_draw_and_pyplot_never():
    # A notebook would show a figure of pyplot's a second time, and pyplot may want a display.
    assert python(
        "import shoal, sys; g = shoal.open(); repr(g); print('matplotlib' in sys.modules)\n"
        "print(g.plot_schema()._repr_png_()[0][1:4], 'matplotlib.pyplot' in sys.modules)"
    ).split() == ["False", "b'PNG'", "False"]


def test_without_matplotlib_the_error_says_what_to_install():
    assert "pip install matplotlib" in python(
        "import shoal, sys; sys.modules['matplotlib'] = None\n"
        "try: shoal.open().plot_schema()\n"
        "except shoal.Error as error: print(error)"
    )


def test_a_misspelt_name_gets_the_nearest(shop):
    shop.add_edges([0], [1], features={"rating": [5]}, type="user:rates:user")
    with refused("unknown_feature", 'Did you mean "rating"?'):
        shop.edges(features=["Ratng"], type="user:rates:user")
    with refused("invalid_argument", 'Did you mean "features"?'):
        shop.sample([0], [1], type="user", feature=["x"])
    with refused("invalid_argument", 'Did you mean "undirected"?'):
        shop.load_edges({"src": [0], "dst": [1]}, undirectd=True)

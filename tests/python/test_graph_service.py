"""The acceptance cases of Paddle's graph engine, embedded and on two servers."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import shoal
from support import edges_of, refused

CLUSTER = 2, 1
EDGES = ("user", "to", "item")
OUT = {
    37: {45: 0.34, 145: 0.31, 112: 0.21},
    96: {48: 1.4, 247: 0.31, 111: 1.21},
    59: {45: 0.34, 145: 0.31, 122: 0.21},
    97: {48: 0.34, 247: 0.31, 111: 0.21},
}
ITEMS = [45, 145, 112, 48, 247, 111, 46, 146, 122, 49, 248, 113]
NODES = (
    "user\t37\ta 0.34\tb 13 14\tc hello\td abc\n"
    "user\t96\ta 0.31\tb 15 10\tc 96hello\td abcd\n"
    "user\t59\ta 0.11\tb 11 14\n"
    "user\t97\ta 0.11\tb 12 11\n"
) + "".join(f"item\t{item}\ta 0.21\n" for item in ITEMS)


@pytest.fixture
def service(g, file):
    g.declare_feature("a", "float32", shape=1, type="user")
    g.declare_feature("b", np.int32, shape=[2], type="user")
    g.declare_feature("c", str, type="user")
    g.load_nodes(file(NODES), type="user")
    g.load_nodes(file(NODES), type="item", declare="a=float32[1]")
    rows = [f"{src}\t{dst}\t{weight}" for src in OUT for dst, weight in OUT[src].items()]
    g.load_edges(file("\n".join(rows)), type=EDGES)
    return g


def out_of(graph, ids, k, **options):
    found = graph.sample_neighbors(ids, k, direction="out", **options)
    return [part.tolist() for part in np.split(found.ids, found.offsets[1:-1])]


def test_listing(service):
    assert service.nodes(type="user", start=1, size=4).tolist() == [59, 96, 97]
    order = [45, 46, 48, 49, 111, 112, 113, 122, 145, 146, 247, 248]
    for step, start in itertools.product((1, 2, 3), range(3)):
        assert (
            service.nodes(type="item", start=start, size=12, step=step).tolist()
            == order[start::step]
        )
    service.add_nodes([1], type="user")
    assert service.nodes(type=EDGES, start=-5, size=1).tolist() == [37]
    assert service.nodes(type=EDGES, start=1, size=4).tolist() == [59, 96, 97]
    assert service.nodes(type=EDGES, size=-1).tolist() == []
    with refused("invalid_argument", "step"):
        service.nodes(type="user", step=0)


def test_sampling(service):
    found = service.sample_neighbors([96, 37], 4, direction="out", weighted=True)
    assert found.ids.tolist() == [*OUT[96], *OUT[37]]
    assert found.offsets.tolist() == [0, 3, 6]
    assert found.weights == pytest.approx([*OUT[96].values(), *OUT[37].values()])
    assert out_of(service, [37, 96], 4) == [[45, 145, 112], [48, 247, 111]]
    assert out_of(service, [10240001024], 4) == [[]]
    assert service.sample_neighbors([45]).ids.tolist() == [37, 59]
    for type in ("user", EDGES):
        assert sorted(service.random_nodes(6, type=type)) == sorted(OUT)
        on_first = [37, 59] if "servers" in service.info() else sorted(OUT)
        assert sorted(service.random_nodes(6, server=0, type=type)) == on_first


def test_features(service):
    def strings():
        return [values.tolist() for values in service.get_features([37, 96], ["c", "d"]).values()]

    assert strings() == [["hello", "96hello"], ["abc", "abcd"]]
    service.set_features([37, 96], {"c": ["hello", "96hello"], "d": ["helloworld", "abcd"]})
    assert strings()[1] == ["helloworld", "abcd"]
    numbers = service.get_features([37, 96], ["a", "b"])
    assert [rows[0].tobytes().hex() for rows in numbers.values()] == [
        "7b14ae3e",
        "0d0000000e000000",
    ]
    assert service.get_features([59, 5], "c", fill="")["c"].tolist() == ["", ""]


def test_node_files_without_declarations_and_with_mistakes(g, file):
    g.load_nodes(file(NODES + "user\t37\tc two  words\n"))
    assert g.info()["node_types"]["item"]["nodes"] == 12
    found = g.get_features([37], ["a", "b", "c"])
    assert [rows.tolist() for rows in found.values()] == [[0.34], [[13, 14]], ["two words"]]
    for row, code in [("1\tb 1", "bad_number"), ("1\tb 1 x", "bad_number"), ("x", "bad_id")]:
        with refused(code, "input.csv:2"):
            g.load_nodes(file(f"user\t2\nuser\t{row}\n"), type="user")
    with refused("unknown_type", '"usr"'):
        g.load_nodes(file(NODES), type="usr")
    with refused("type_mismatch", "int64[2]"):
        g.declare_feature("b", "float32", type="user")


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_text_to_bytes_and_back(dtype):
    text = "123 345" if dtype.startswith("int") else "123.123 345.123"
    value = shoal.parse_feature(text, dtype, shape=2)
    assert value.tobytes() == np.array(text.split(), dtype).tobytes()
    assert shoal.format_feature(value) == text
    with refused("bad_number", f"{dtype}[3]"):
        shoal.parse_feature(text, dtype, shape=3)


@pytest.mark.parametrize("id", [65, -1, 2**64 - 1, "né"])
def test_a_node_to_a_message_and_back(id):
    message = shoal.Node(id, {"s": "hhhh", "zeros": np.int32([[0, 256]]), "y": 2.5}).to_bytes()
    node = shoal.Node.from_bytes(message)
    assert (node.id, node.features["s"], node.features["y"]) == (id, "hhhh", 2.5)
    np.testing.assert_array_equal(node.features["zeros"], np.int32([[0, 256]]), strict=True)
    for size in range(len(message)):
        with refused("bad_format"):
            shoal.Node.from_bytes(message[:size])


def test_the_cache_repeats_a_sample_for_its_reads_and_forgets_it_on_a_write(service):
    service.set_sample_cache(4, reads=6)
    rounds = [{out_of(service, [37], 1, seed=7 * r + i)[0][0] for i in range(7)} for r in range(20)]
    assert all(len(picks) == 1 for picks in rounds)
    assert set().union(*rounds) == set(OUT[37])
    assert out_of(service, [96, 5, 37, 96], -1) == [[*OUT[96]], [], [*OUT[37]], [*OUT[96]]]
    service.remove_nodes([45], type="item")
    assert out_of(service, [37], -1) == [[145, 112]]


def test_clearing_adding_and_removing_many(service):
    service.clear("user")
    assert (service.info()["nodes"], service.info()["edges"]) == (12, 0)
    ids = np.unique(np.random.default_rng(0).integers(2**62, size=270_000))
    service.add_nodes(ids, type="user")
    assert np.array_equal(np.sort(service.random_nodes(270_000, type="user")), ids)
    service.remove_nodes(ids[::3], type="user")
    remainder = np.setdiff1d(ids, ids[::3])
    assert np.array_equal(np.sort(service.random_nodes(270_000, type="user")), remainder)


def test_random_nodes_are_uniform_in_subset_and_order(g):
    g.add_nodes([0, 127, 381, 5, 10**15])
    pairs = Counter(tuple(g.random_nodes(2, seed=seed).tolist()) for seed in range(6000))
    assert len(pairs) == 20
    assert stats.chisquare(list(pairs.values())).pvalue > 1e-4


def test_weighted_sampling_sees_a_write_at_once(g):
    g.add_nodes([0])
    g.add_edges([1], [0], weight=[1e-30])
    g.add_edges([2], [0], weight=[1e30])
    assert set(g.sample_neighbors([0] * 50, 1, weighted=True).ids) == {2}
    g.remove_edges([2], [0])
    assert set(g.sample_neighbors([0] * 50, 1, weighted=True).ids) == {1}


def test_a_snapshot_never_sees_a_later_write(service):
    before = edges_of(service)
    with service.snapshot() as snapshot:
        loader = snapshot.loader([45], [-1])
        service.clear(EDGES)
        assert edges_of(snapshot) == before
        assert [batch.n_id["user"].tolist() for batch in loader] == [[37, 59]]
    with refused("closed", "snapshot"):
        snapshot.info()
    assert edges_of(service) == []

"""Loading tables again."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import shoal
from support import digest, refused
from tables import SHOP, column, pairs, reached, rows_and_links, shop

CLUSTER = 3, 1

LINKS = {
    "user": {"friend": "user"},
    "order": {"user": "user"},
    "line": {"order": "order", "user": "user"},
    "note": {"line": "line"},
}
TIMES = {"user": "since", "order": "at", "line": "order", "note": "line"}


def id_of(table, number):
    return f"u{number}" if table == "user" else number


class Model:
    """What the docs promise, in dicts."""

    def __init__(self):
        self.rows = {table: {} for table in LINKS}

    def load(self, tables, mode, skip_empty):
        before = {(t, id): self.time(t, id) for t in LINKS for id in self.rows[t]}
        for table, columns in tables.items():
            if mode == "replace":
                for id in self.rows[table].keys() - set(columns["id"]):
                    self.remove(table, id, before)
            for id in columns["id"]:
                self.rows[table].setdefault(id, {})
        for table, columns in tables.items():
            for name, values in columns.items():
                for id, value in zip(columns["id"], values, strict=True):
                    if value is None and skip_empty:
                        continue
                    if name in LINKS[table] and value not in self.rows[LINKS[table][name]]:
                        value = None
                    self.rows[table][id][name] = value
                    if name == TIMES[table]:
                        self.rows[table][id].pop("kept time", None)

    def remove(self, table, id, times=None):
        for child, links in LINKS.items():
            for name in [name for name, parent in links.items() if parent == table]:
                for own, row in self.rows[child].items():
                    if row.get(name) == id:
                        if name == TIMES[child]:
                            row["kept time"] = times[child, own] if times else self.time(child, own)
                        row[name] = None
        self.rows[table].pop(id, None)

    def time(self, table, id):
        row, source = self.rows[table][id], TIMES[table]
        if source not in LINKS[table]:
            return row.get(source)
        parent = row.get(source)
        return row.get("kept time") if parent is None else self.time(LINKS[table][source], parent)

    def tree(self, table, id, at, hops):
        found = frontier = {(table, id)}
        for _ in range(hops):
            near = set()
            for child, links in LINKS.items():
                for name, parent in links.items():
                    for own, row in self.rows[child].items():
                        ends = (child, own), (parent, row.get(name))
                        if ends[1][1] is not None:
                            near |= {ends[1 - i] for i in (0, 1) if ends[i] in frontier}
            frontier = {
                n for n in near if self.time(*n) is not None and self.time(*n) <= at
            } - found
            found = found | frontier
        return {table: sorted(id for own, id in found if own == table) for table in LINKS}


def random_tables(rng, is_first):
    def maybe(value):
        return None if rng.random() < 0.15 else value

    tables = {}
    for table in rng.sample(list(LINKS), 4 if is_first else rng.randint(1, 3)):
        ids = [id_of(table, n) for n in rng.sample(range(14), rng.randint(6, 12))]
        columns = {"value": [maybe(rng.randrange(5)) for _ in ids]}
        for name, parent in LINKS[table].items():
            columns[name] = [maybe(id_of(parent, rng.randrange(14))) for _ in ids]
        columns.setdefault(TIMES[table], [maybe(rng.randrange(10)) for _ in ids])
        kept = {name: each for name, each in columns.items() if is_first or rng.random() < 0.6}
        tables[table] = {"id": ids} | kept
    return tables


@pytest.mark.parametrize("seed", range(3))
def test_any_series_of_loads_matches_a_model(g, seed):
    rng, model = random.Random(seed), Model()
    for step in range(25):
        tables = random_tables(rng, step == 0)
        mode, skip_empty = rng.choice(["upsert"] * 3 + ["replace"]), rng.random() < 0.2
        g.load_tables(
            tables, dict.fromkeys(LINKS, "id"), LINKS, TIMES, mode=mode, skip_empty=skip_empty
        )
        model.load(tables, mode, skip_empty)
        if rng.random() < 0.3:
            table = rng.choice(list(LINKS))
            g.remove_nodes([id := id_of(table, rng.randrange(14))], type=table)
            model.remove(table, id)
        if rng.random() < 0.1:
            g.compact()
        for table, rows in model.rows.items():
            assert column(g, table, "value") == {id: row.get("value") for id, row in rows.items()}
            assert column(g, table, "time") == {id: model.time(table, id) for id in rows}
            for name, parent in LINKS[table].items():
                expected = {id: row[name] for id, row in rows.items() if row.get(name) is not None}
                assert pairs(g, table, name, parent) == expected
            for id in rng.sample(sorted(rows), min(3, len(rows))):
                at = rng.randrange(10)
                batch = g.sample([id], [-1] * 3, time=at, type=table)
                assert reached(batch) == model.tree(table, id, at, 3)


def test_loading_the_same_again_changes_nothing(g):
    g.load_tables(shop(), **SHOP)

    def sample():
        batch = g.sample(["ann", "bob"], [1, 1], time=2 * 10**9, type="customer", seed=1)
        return digest([batch.n_id, batch.edge_index])

    before = rows_and_links(g), sample()
    g.load_tables(shop())
    assert (rows_and_links(g), sample()) == before


def test_rows_with_no_key(g):
    def load(values, **options):
        g.load_tables({"log": {"value": values}}, **options)
        return column(g, "log", "value")

    assert load([5, 5, 6]) == {0: 5, 1: 5, 2: 6}
    assert load([7]) == {0: 5, 1: 5, 2: 6, 3: 7}
    assert load([7, 5, 6, 5, 5]) == {0: 5, 1: 5, 2: 6, 3: 7, 4: 5}
    with refused("ambiguous_input", "repeats 1 of its 5 rows", "replace", "append"):
        load([6, 8])
    with refused("ambiguous_input", "other columns"):
        g.load_tables({"log": {"value": [5], "more": [1]}})
    assert load([6, 8], mode="replace") == {2: 6, 5: 8}
    g.remove_nodes([5])
    assert load([6], mode="append") == {2: 6, 6: 6}


def test_an_ignored_column_stays_out(g):
    g.load_tables(shop(), **SHOP, kinds={"customer": {"age": "ignore"}})
    g.load_tables(shop())
    assert "age" not in g.info()["node_types"]["customer"]["features"]
    g.load_tables(shop(), kinds={"customer": {"age": "numerical"}})
    assert column(g, "customer", "age")["ann"] == 31
    for table, name, remedy in (
        ("customer", "age", "drop_feature"),
        ("customer", "agee", "no column"),
        ("line", "order_id", "a key or a link"),
    ):
        with refused("invalid_argument", remedy):
            g.load_tables(shop(), kinds={table: {name: "ignore"}})


def test_rows_with_no_key_are_known_again(file):
    graph = shoal.open()
    for table in {"x": [1, 2], "y": [np.nan, 0.5]}, file("x,y,s\n1,,NA\n2,0.5,NA\n"):
        graph.load_tables({"t": table}, mode="replace")
    graph.load_tables({"t": file("x,y,s\n1,,NA\n2,0.5,NA\n3,1,a\n")})
    assert graph.nodes().tolist() == [0, 1, 2]
    for fraction in 1, 7:
        graph.load_tables({"u": {"at": [f"2024-01-01 00:00:00.{fraction}"]}})
    assert graph.nodes(type="u").tolist() == [0, 1]


def test_a_large_load_moves_and_deletes_rows(g):
    """On a cluster, it goes in pieces."""
    rows, parents = 400_000, np.arange(5000)

    def load(shift, first, **options):
        ids = np.arange(first, rows)
        tables = {"p": {"id": parents}, "c": {"id": ids, "p": (ids + shift) % 5000, "at": ids}}
        keys, links = dict.fromkeys("pc", "id"), {"c": {"p": "p"}}
        g.load_tables(tables, keys, links, {"c": "at"}, memory="16Mi", **options)
        assert pairs(g, "c", "p", "p") == {id: (id + shift) % 5000 for id in range(first, rows)}

    load(0, 0)
    load(1, 1000, mode="replace")


def test_loads_at_once_leave_each_row_one_parent(g):
    g.load_tables(shop(), **SHOP)

    def move(name):
        for _ in range(10):
            try:
                g.load_tables({"order": {"id": [10, 11], "customer_id": [name] * 2}})
            except shoal.Error as error:
                assert error.code == "write_conflict"

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(move, ["bob", "cy", "di"]))
    parents = pairs(g, "order", "customer_id", "customer")
    assert parents[10] == parents[11] != "ann"


def test_a_parent_that_is_removed_during_a_load_does_not_come_back(g):
    g.load_tables(shop(), **SHOP)
    batch = pa.record_batch({"id": [14], "customer_id": ["cy"]})

    def batches():
        yield batch
        g.remove_nodes(["cy"], type="customer")

    with refused("write_conflict", "cannot be read twice"):
        g.load_tables({"order": pa.RecordBatchReader.from_batches(batch.schema, batches())})
    assert g.nodes(type="order").tolist() == [10, 11, 12, 13]
    assert g.info()["node_types"]["customer"]["nodes"] == 3


def test_upserts_survive_a_restart(tmp_path):
    with shoal.open(tmp_path) as graph:
        graph.load_tables(shop(), **SHOP)
        graph.load_tables({"customer": {"id": ["ann"], "country": ["SE"]}})
        graph.load_tables({"order": {"id": [10], "customer_id": ["di"]}}, mode="replace")
        before = rows_and_links(graph)
    with shoal.open(tmp_path) as graph:
        assert rows_and_links(graph) == before

"""The times of tables' rows, which keep the future out of a sample."""

import pandas as pd
import pytest

import shoal
from support import refused
from tables import SHOP, day, loaded_shop, pairs, reached, shop

CLUSTER = 3, 2


@pytest.mark.parametrize("by", [None, "time", "placed_at"])
@pytest.mark.parametrize("latest", [False, True])
def test_no_later_row_is_reached(g, by, latest):
    g.load_tables(shop(), **SHOP)
    options = {"time_feature": by, "latest": latest}
    for at, orders, lines in (12, [], []), (13, [10], [0, 1]), (15, [10, 11], [0, 1, 2]):
        batch = g.sample(["ann"], [-1, -1], time=day(at), type="customer", **options)
        assert reached(batch) == {"customer": ["ann"], "order": orders, "line": lines}
    # The seed itself is not tested, but its parent is.
    early = g.sample([2], [-1], time=day(14), type="line", **options)
    assert reached(early) == {"customer": [], "order": [], "line": [2]}


def test_edges_of_ones_own_do_not_lead_to_later_rows(g):
    g.load_tables(shop(), **SHOP)
    g.add_edges([12, 13], ["cy", "cy"], type=("order", "seen_by", "customer"))
    assert reached(g.sample(["cy"], [-1], time=day(15), type="customer"))["order"] == [12]


def test_a_row_with_no_time_is_never_reached(g):
    tables = shop()
    tables["order"].loc[0, "placed_at"] = None
    loaded = g.load_tables(tables, **SHOP)
    assert sum("has no time for" in warning for warning in loaded.warnings) == 2
    batch = g.sample(["ann"], [-1, -1], time=day(31), type="customer")
    assert reached(batch) == {"customer": ["ann"], "order": [11], "line": [2]}
    with refused("unset_feature"):
        g.sample([10], [1], type="order", time_feature="time")


def test_a_table_with_no_time_inherits_its_parents_unless_told_not_to():
    def load(times):
        with shoal.open() as graph:
            warnings = graph.load_tables(shop(), **SHOP | {"times": times}).warnings
            return warnings, reached(graph.sample([11], [-1], time=day(1), type="order"))

    [warning], by_default = load({"order": "placed_at"})
    assert 'Table "line"' in warning and "leaks" in warning and '"order_id"' in warning
    assert load(SHOP["times"]) == ([], by_default) and by_default["line"] == []
    warnings, on_request = load({"order": "placed_at", "line": None})
    assert warnings == [] and on_request["line"] == [2]


def reviewed_shop(column="written_at"):
    return shop() | {"review": {"customer_id": ["ann"], column: pd.to_datetime([day(20)])}}


def review_links(parent="customer"):
    return {"links": SHOP["links"] | {"review": {"customer_id": parent}}}


@pytest.mark.parametrize("parent", ["customer", "order"])
def test_a_linked_table_with_dates_must_say_whether_they_are_its_time(parent):
    tables, said = reviewed_shop(), SHOP | review_links(parent)
    tables["review"]["customer_id"] = ["ann" if parent == "customer" else 10]
    with shoal.open() as graph, refused("ambiguous_input", 'times={"review": "written_at"}'):
        graph.load_tables(tables, **said)
    for own, reviews in ("written_at", []), (None, [0]):
        with shoal.open() as graph:
            graph.load_tables(tables, **said | {"times": SHOP["times"] | {"review": own}})
            batch = graph.sample(["ann"], [-1, -1], time=day(15), type="customer")
            assert reached(batch)["review"] == reviews


def test_dates_that_cannot_leak_need_no_answer():
    tables = reviewed_shop("updated_at")
    tables["customer"]["joined_at"] = day(2)
    with shoal.open() as graph:
        assert graph.load_tables(tables, **SHOP | review_links()).warnings == []
        assert reached(graph.sample(["ann"], [-1], time=day(15), type="customer"))["review"] == [0]


def test_a_table_that_links_to_itself_may_leak_only_if_its_dates_are_late():
    said = SHOP | {"keys": SHOP["keys"] | {"post": "id"}}
    said["links"] = SHOP["links"] | {"post": {"reply_to": "post"}}
    post = {"id": [1, 2], "reply_to": [1, 1], "written_at": pd.to_datetime([day(1), day(13)])}
    assert shoal.open().load_tables(shop() | {"post": post}, **said).warnings == []
    post["written_at"] = pd.to_datetime([day(1), day(14)])
    with refused("ambiguous_input", '"post" has dates in "written_at"'):
        shoal.open().load_tables(shop() | {"post": post}, **said)


def test_a_table_with_dates_is_checked_when_it_gets_a_link():
    review = {"id": [1], "written_at": pd.to_datetime([day(20)])}
    with loaded_shop() as graph:
        graph.load_tables({"review": review}, keys={"review": "id"})
        linked = {"review": {"id": [1], "by": ["ann"]}}, None, {"review": {"by": "customer"}}
        with refused("ambiguous_input", "written_at", "new graph"):
            graph.load_tables(*linked)
        graph.load_tables(*linked, {"review": None})
        assert pairs(graph, "review", "by", "customer") == {1: "ann"}


def test_a_proposal_names_dates_that_it_found_too_late_to_choose(tmp_path):
    (tmp_path / "order.csv").write_text("id,placed_at\n1,2024-01-05\n")
    rows = "".join(f"{id},1,\n" for id in range(20_000)) + "20000,1,2024-02-01\n"
    (tmp_path / "review.csv").write_text("id,order_id,written_at\n" + rows)
    proposed = shoal.open().load_tables(tmp_path, dry_run=True)
    assert "[tables.review]" in proposed.summary
    assert any('dates in "written_at"' in warning for warning in proposed.warnings)


def test_dates_that_came_before_any_time_stop_a_temporal_sample(g):
    tables = reviewed_shop()
    first = {name: tables.pop(name) for name in ("customer", "review")}
    g.load_tables(first, {"customer": "id"}, {"review": {"customer_id": "customer"}})
    g.load_tables(tables, **SHOP)
    at = {"time": day(15), "type": "customer"}
    with refused("ambiguous_input", "written_at", 'timeless=["review"]'):
        g.sample(["ann"], [-1], **at)
    assert reached(g.sample(["ann"], [-1], timeless=["review"], **at))["review"] == [0]


def test_time_is_inherited_down_a_chain_but_not_by_a_table_that_timed_rows_refer_to(g):
    tables = {
        "option": {"id": [1], "line": [1]},
        "line": {"id": [1], "sale": [1]},
        "sale": {"id": [1], "customer": [1], "at": [50]},
        "customer": {"id": [1], "agent": [1]},
        "agent": {"id": [1], "at": [99]},
    }
    parents = {"option": "line", "line": "sale", "sale": "customer", "customer": "agent"}
    g.load_tables(
        tables,
        keys=dict.fromkeys(tables, "id"),
        links={child: {parent: parent} for child, parent in parents.items()},
        times={"sale": "at", "agent": "at"},
    )
    assert g.get_features([1], "time", type="option")["time"].tolist() == [50]
    assert reached(g.sample([1], [-1], time=50, type="sale"))["customer"] == [1]

"""A date means one instant, wherever and however it is given."""

from datetime import date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import shoal
from shoal.pyg import LinkNeighborLoader, NeighborLoader
from support import cli, refused

CLUSTER = 2, 1
NEW_YEAR = 1_704_067_200
DAY = 86_400
DAYS = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03"])
PAYS, VISITS = ("card", "pays", "shop"), ("device", "visits", "shop")
OSLO = timezone(timedelta(hours=1))

FORMS = {
    "index": DAYS,
    "series": pd.Series(DAYS),
    "zoned index": DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"),
    "zoned series": pd.Series(DAYS.tz_localize("UTC").tz_convert("America/Lima")),
    "arrow in pandas": pd.Series(DAYS).astype("timestamp[ms][pyarrow]"),
    "timestamps": list(DAYS),
    "datetimes": [datetime(2024, 1, day, 1, tzinfo=OSLO) for day in (1, 2, 3)],
    "dates": [date(2024, 1, day) for day in (1, 2, 3)],
    "numpy days": DAYS.to_numpy().astype("M8[D]"),
    "numpy nanoseconds": DAYS.to_numpy().astype("M8[ns]"),
    "numpy scalars": list(DAYS.to_numpy().astype("M8[m]")),
    "arrow": pa.array(DAYS.to_numpy().astype("M8[us]"), pa.timestamp("us", "Europe/Oslo")),
    "arrow dates": pa.array([date(2024, 1, day) for day in (1, 2, 3)]),
    "polars": pl.Series(DAYS.to_pydatetime().tolist()).dt.replace_time_zone("UTC"),
}


def values(g, ids, name, **options):
    return g.get_features(ids, [name], **options)[name].tolist()


def reached(g, time=None, **options):
    return sorted(g.sample([0], [-1], time=time, **options).n_id.tolist())[1:]


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_date_is_converted_to_the_graphs_unit(form, unit):
    g, dates = shoal.open(), FORMS[form]
    if unit != "s":
        g.declare_time_unit(unit)
    expected = DAYS.to_numpy().astype(f"M8[{unit}]").view("i8").tolist()
    g.add_edges([1, 2, 3], [0] * 3, time=dates, features={"sent": dates})
    g.set_features([1, 2, 3], {"born": dates})
    g.load_nodes({"id": [1, 2, 3], "joined": DAYS.to_numpy()})
    assert g.edges().time.tolist() == expected
    assert values(g, [1, 2, 3], "born") == values(g, [1, 2, 3], "joined") == expected
    for feature in (None, "sent", "born"):
        batch = g.sample([0] * 3, [-1], time=dates, time_feature=feature)
        assert np.bincount(batch.batch).tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    "time", [DAYS[1], DAYS[1].to_datetime64(), np.array(DAYS[1].to_datetime64()), date(2024, 1, 2)]
)
def test_one_date_serves_every_seed(g, time):
    g.load_edges({"src": [1], "dst": [0], "time": DAYS.to_numpy()[:1]})
    g.add_edges([2, 3], [0, 0], time=DAYS[1:])
    assert reached(g, time) == [1, 2]
    assert next(iter(g.loader([0], [-1], time=time))).n_id.tolist() == [0, 1, 2]


def test_pygs_loaders_take_dates():
    g = shoal.open()
    g.add_edges([1, 2, 3], [0] * 3, time=DAYS)
    batch = next(iter(NeighborLoader(g, [-1], input_nodes=[0], input_time=DAYS[1:2])))
    assert (batch.n_id.tolist(), batch.seed_time.tolist()) == ([0, 1, 2], [NEW_YEAR + DAY])
    links = LinkNeighborLoader(g, [-1], edge_label_index=[[3], [0]], edge_label_time=DAYS[:1])
    assert sorted(next(iter(links)).n_id.tolist()) == [0, 1, 3]


def test_timestamps_of_every_unit_make_one_feature(g):
    for node, unit in enumerate(["s", "ms", "us", "ns"]):
        joined = pa.array([datetime(2024, 1, 1)], pa.timestamp(unit))
        g.load_nodes(pa.table({"id": [node], "joined": joined}))
    g.set_features([4], {"joined": values(g, [0], "joined")})
    g.load_nodes({"id": [5], "joined": [NEW_YEAR]})
    assert values(g, range(6), "joined") == [NEW_YEAR] * 6
    assert g.info()["time_unit"] == "seconds"
    assert g.info()["node_types"]["node"]["features"]["joined"]["is_date"]


def test_the_unit_outlasts_a_restart_and_holds_for_later_loads(tmp_path, file):
    edges = file("src,dst,time\n1,0,2024-01-01T00:00:00.25\n", "first.csv")
    assert cli("load", tmp_path / "g", "--edges", edges, "--time-scale", 1000).returncode == 0
    assert "milliseconds" in cli("info", tmp_path / "g").stdout
    with shoal.open(tmp_path / "g") as g:
        assert not g.load_edges(file("src,dst,time\n2,0,2024-01-01T00:00:00.75\n")).warnings
        g.load_nodes(file("id,born\n1,2024-01-01\n"), declare=["born=date"])
        assert (g.edges().time - 1000 * NEW_YEAR).tolist() == [250, 750]
        assert values(g, [1], "born") == [1000 * NEW_YEAR]
        assert reached(g, datetime(2024, 1, 1, microsecond=500_000)) == [1]
        with refused("type_mismatch", "milliseconds", "not in seconds"):
            g.load_edges(edges, time="time", time_scale=1, type="other")
        with refused("type_mismatch", "looks like seconds", "--time-scale 1000"):
            g.load_edges(file(f"src,dst,time\n3,0,{NEW_YEAR}\n"))
        with refused("type_mismatch", "looks like nanoseconds"):
            g.add_edges([3], [0], time=[NEW_YEAR * 10**9])
        with refused("type_mismatch", "milliseconds"):
            g.declare_time_unit("us")


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_numbers_that_plainly_count_from_1970_give_the_unit(g, scale):
    g.add_edges([1, 2], [0, 0], time=[NEW_YEAR * scale, (NEW_YEAR + DAY) * scale])
    assert reached(g, DAYS[0]) == [1]
    g.set_features([0], {"joined": DAYS[1:2]})
    g.add_edges([3], [0], time=DAYS[2:])
    assert reached(g, values(g, [0], "joined")) == [1, 2]


@pytest.mark.parametrize("number", [5, 2019, 20240101, 202401011200, 20240101120000])
def test_a_date_is_not_compared_with_numbers_of_no_known_unit(number):
    g = shoal.open()
    g.add_edges([1], [0], time=[number])
    g.set_features([0, 1], {"born": DAYS[:2], "step": [1, 2]})
    for call in (
        lambda: reached(g, DAYS[0]),
        lambda: g.add_edges([2], [0], time=DAYS[:1]),
        lambda: g.load_edges({"src": [2], "dst": [0], "time": DAYS.to_numpy()[:1]}),
    ):
        with refused("ambiguous_input", str(number), "declare_time_unit"):
            call()
    with refused("type_mismatch", "step", "Give a number"):
        reached(g, DAYS[0], time_feature="step")
    g.declare_time_unit("s")
    assert reached(g, DAYS[0]) == ([1] if number < NEW_YEAR else [])


def test_dates_do_not_join_a_feature_of_plain_numbers():
    g = shoal.open()
    g.set_features([1], {"joined": [NEW_YEAR * 10**6]})
    table = {"id": [2], "joined": DAYS.to_numpy().astype("M8[us]")[:1]}
    with refused("type_mismatch", "--declare joined=int64"):
        g.load_nodes(table)
    with refused("type_mismatch", "date"):
        g.set_features([2], {"joined": table["joined"]})
    g.load_nodes(table, declare=["joined=int64"])
    assert values(g, [1, 2], "joined") == [NEW_YEAR * 10**6] * 2


@pytest.mark.parametrize("first", [NEW_YEAR, -DAY])
@pytest.mark.parametrize("loads", [False, True])
def test_rounding_never_lets_the_future_in(g, loads, first, caplog):
    rng, count = np.random.default_rng(0), 12
    born, sent = (first * 1000 + rng.integers(3000, size=(2, count))).view("M8[ms]")
    src, dst = np.divmod(np.arange(count * count), count)
    if loads:
        g.load_nodes({"id": np.arange(count), "born": born})
        g.load_edges({"src": src, "dst": dst, "time": sent[src]})
    else:
        g.set_features(range(count), {"born": born})
        g.add_edges(src, dst, time=sent[src])
    assert "rounded down" in caplog.text and "rounded up" in caplog.text
    second = np.timedelta64(1, "s")
    for seed in range(count):
        for times, options in (
            (sent, {"time": born[seed]}),
            (sent, {"time": values(g, [seed], "born")}),
            (born, {"time_feature": "born"}),
        ):
            batch = g.sample([seed], [-1], **options)
            seen = set(batch.n_id[batch.edge_index[0]].tolist())
            assert set(np.flatnonzero(times + 2 * second <= born[seed])) <= seen
            assert seen <= set(np.flatnonzero(times <= born[seed]))


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("date", "2024-01-01"),
        ("DATE", "20240101"),
        ("datetime", "2024-01-01T01:00:00+01:00[Europe/Oslo]"),
        ("datetime", "2024-01-01T01:00[Europe/Oslo]"),
        ("datetime{timezone:+02:00}", "2024-01-01T02:00:00"),
        ("localdatetime", "20240101T000000"),
    ],
)
def test_neo4js_dates_are_dates(file, heading, cell):
    g = shoal.open()
    g.load_nodes(file(f"id:ID,born:{heading}\n1,{cell}\n2,\n"))
    assert values(g, [1, 2], "born", fill=-1) == [NEW_YEAR, -1]


@pytest.mark.parametrize("cell", ["2015-W30-2", "2015202", "1704067200", "soon"])
def test_a_cell_that_is_no_date_is_refused(file, cell):
    g, table = shoal.open(), file(f"id:ID,born:date\n1,{cell}\n")
    with refused("bad_number", ":2, column 2", "--declare born=string"):
        g.load_nodes(table)
    g.load_nodes(table, declare=["born=string"])
    assert values(g, [1], "born") == [cell]


def test_a_declaration_finds_its_column_in_another_case(file):
    g = shoal.open()
    g.load_nodes(file("ID,BORN\n1,2024-01-01\n"), declare=["born=date"])
    assert values(g, [1], "BORN") == [NEW_YEAR]


def test_bad_dates_in_arrays_are_refused():
    g = shoal.open()
    for missing in ([DAYS[0], pd.NaT], [None, DAYS[0]], pd.to_datetime(["2024-01-01", None])):
        with refused("bad_number", "missing"):
            g.add_edges([1, 2], [0, 0], time=missing)
    with refused("type_mismatch", "among dates"):
        g.add_edges([1, 2], [0, 0], time=[DAYS[0], 5])
    g.declare_time_unit("ns")
    with refused("bad_number", "too far"):
        g.set_features([1], {"end": [date(9999, 12, 31)]})
    with refused("bad_number", "column 2"):
        g.load_nodes({"id": [1], "end": np.array(["9999-12-31"], "M8[D]")})


@pytest.mark.parametrize(
    "late",
    [DAYS.to_numpy()[:1], ["2024-01-01"], ["31/01/2024 10:00"], [NEW_YEAR], [NEW_YEAR * 1e3]],
)
def test_a_sample_does_not_pass_over_dates_of_another_name(g, late):
    g.add_edges([1], [0], time=[5], type=PAYS)
    table = {"src": [2], "dst": [0], "created_at": late}
    g.load_edges(table, type=VISITS)
    with refused("ambiguous_input", "device:visits:shop", "--time created_at", "timeless"):
        g.sample([0], [-1], time=10, type="shop")
    with refused("ambiguous_input", "created_at"):
        g.loader([0], [-1], time=10, type="shop")
    assert g.sample([0], [-1], time=10, type="shop", timeless=[VISITS]).n_id["device"] == [2]
    assert g.sample([0], {PAYS: [-1], VISITS: [0]}, time=10, type="shop").n_id["card"] == [1]
    assert g.sample([1], [-1], time=10, type="card").n_id["card"] == [1]
    with refused("unknown_type"):
        g.sample([0], [-1], time=10, type="shop", timeless=["shops"])


def test_a_load_or_a_pyg_loader_can_say_that_dates_are_not_times():
    g = shoal.open()
    g.add_edges([1], [0], time=[5], type=PAYS)
    table = {"src": [2], "dst": [0], "expires": DAYS.to_numpy()[:1]}
    g.load_edges(table, type=VISITS, time="none")
    g.load_edges({"src": [3], "dst": [0], "amount": [NEW_YEAR], "code": ["A-1"]}, type="a:b:shop")
    assert g.sample([0], [-1], time=10, type="shop").n_id["device"] == [2]
    g.load_edges(table, type="c:d:shop")
    seeds = {"input_nodes": ("shop", [0]), "input_time": [10]}
    with refused("ambiguous_input", "expires"):
        list(NeighborLoader(g, [-1], **seeds))
    (batch,) = NeighborLoader(g, [-1], timeless=["c:d:shop"], **seeds)
    assert batch["c"].n_id.tolist() == [2]


def test_a_time_feature_does_not_pass_over_other_types_dates(g):
    g.set_features([0], {"at": DAYS[1:2]}, type="shop")
    g.set_features([1, 2], {"joined": DAYS[::2]}, type="device")
    g.add_edges([1, 2], [0, 0], time=DAYS[::2], type=PAYS)
    g.add_edges([1, 2], [0, 0], type=VISITS)
    with refused("ambiguous_input", "device", "joined"):
        g.sample([0], [-1], time_feature="at", type="shop")
    batch = g.sample([0], [-1], time_feature="at", type="shop", timeless=["device"])
    assert (batch.n_id["card"].tolist(), batch.n_id["device"].tolist()) == ([1], [1, 2])
    g.set_features([0], {"step": [1]}, type="shop")
    with refused("ambiguous_input", "card:pays:shop"):
        g.sample([0], [-1], time_feature="step", type="shop", timeless=["device"])


def test_a_sample_by_edges_times_does_not_pass_over_dated_nodes(g):
    g.add_edges([1], [0], time=DAYS[:1], type=PAYS)
    g.add_edges([2], [0], type=VISITS)
    g.load_nodes({"id": [1], "issued": DAYS.to_numpy()[2:]}, type="card")
    assert g.sample([0], [-1], time=DAYS[1], type="shop").n_id["device"] == [2]
    g.load_nodes({"id": [2], "created_at": DAYS.to_numpy()[2:]}, type="device")
    with refused("ambiguous_input", '"device"', 'time_feature="created_at"'):
        g.sample([0], [-1], time=DAYS[1], type="shop")
    for timeless in ("device", VISITS):
        assert g.sample([0], [-1], time=DAYS[1], type="shop", timeless=timeless).n_id["device"] == [
            2
        ]


def test_a_feature_of_dates_is_compared_with_edges_plain_counts():
    g = shoal.open()
    g.set_features([0], {"at": DAYS[1:2]}, type="shop")
    g.add_edges([1, 2], [0, 0], time=[NEW_YEAR, NEW_YEAR + 2 * DAY], type=PAYS)
    assert g.sample([0], [-1], time_feature="at", type="shop").n_id["card"].tolist() == [1]
    g.set_features([1, 2], {"at": [1000 * NEW_YEAR] * 2}, type="card")
    with refused("type_mismatch", "dates in some types"):
        g.sample([0], [-1], time_feature="at", type="shop")


@pytest.mark.parametrize("late", [[0, NEW_YEAR], ["0000-00-00", "2024-01-01"]])
def test_add_edges_notices_dates_among_its_features(late):
    g = shoal.open()
    g.add_edges([1], [0], time=[5], type=PAYS)
    g.add_edges([2, 3], [0, 0], features={"created_at": late}, type=VISITS)
    with refused("ambiguous_input", "created_at"):
        g.sample([0], [-1], time=10, type="shop")


def test_no_write_gives_plain_counts_another_unit(g):
    g.add_edges([1], [0], time=[NEW_YEAR])
    for call in (
        lambda: g.declare_time_unit("ms"),
        lambda: g.load_edges({"src": [2], "dst": [0], "time": ["2010-01-01"]}, time_scale=1000),
        lambda: g.load_nodes({"id": [2], "born": DAYS.to_numpy()[:1]}, time_scale=1000),
        lambda: g.add_edges([2], [0], time=[1000 * NEW_YEAR], type="other"),
    ):
        with refused("type_mismatch", "milliseconds"):
            call()


@pytest.mark.parametrize("number", [2024, 20240131, 20240131120000, 1000 * NEW_YEAR])
def test_a_number_that_is_plainly_no_count_of_the_unit_is_refused(number):
    g = shoal.open()
    g.add_edges([1], [0], time=DAYS[:1])
    g.set_features([1], {"born": DAYS[:1]})
    with refused("type_mismatch", str(number)):
        g.load_edges({"src": [2], "dst": [0], "time": [number]})
    with refused("type_mismatch", str(number)):
        g.set_features([2], {"born": [number]})
    if number != 20240131:
        with refused("type_mismatch", str(number)):
            g.load_nodes({"id": [2], "born": [number]})


def test_dates_in_digits_and_counts_in_text_are_read(file):
    g = shoal.open()
    g.load_edges(file("src,dst,date\n1,0,20240101\n"), dates="ymd")
    g.load_nodes(file(f"id,born\n0,20240101\n1,{NEW_YEAR}\n"), declare=["born=date"])
    assert g.edges().time.tolist() + values(g, [0, 1], "born") == [NEW_YEAR] * 3
    with refused("bad_number", "45292"):
        g.load_nodes(file("id,born\n2,45292\n"))


def test_a_seeds_time_in_another_unit_is_refused(g):
    g.add_edges([1, 2], [0, 0], time=DAYS[::2])
    g.set_features([0, 1, 2], {"born": DAYS})
    for options in ({}, {"time_feature": "born"}):
        with refused("type_mismatch", "looks like nanoseconds"):
            reached(g, DAYS[1].value, **options)
        assert [reached(g, end, **options) for end in (10**12, 2**40 - 1, 2**62)] == [[1, 2]] * 3


def test_a_tables_own_counts_give_the_unit_to_its_dates():
    g = shoal.open()
    seen = pd.date_range("2024", periods=100, freq="1us")
    g.load_edges(pd.DataFrame({"src": 1, "dst": 0, "time": 1000 * NEW_YEAR + 123, "seen": seen}))
    assert g.edges(features="seen").features["seen"][0] == 1000 * NEW_YEAR


def test_the_command_line_takes_dates(tmp_path):
    graph = tmp_path / "g"
    shoal.open(graph).close()
    assert cli("add-edges", graph, "--src", 1, "--dst", 0, "--time", "2024-01-01").returncode == 0
    setting = "set-features", graph, "--id", 1, "--feature", "born=date", "--value"
    assert cli(*setting, "2024-01-01T01:00+01:00").returncode == 0
    assert "looks like" in cli(*setting, "20240101").stderr
    assert "cannot hold" in cli(*setting, "2024-01-01T00:00:00.5").stderr
    with shoal.open(graph) as g:
        assert g.edges().time.tolist() == values(g, [1], "born") == [NEW_YEAR]

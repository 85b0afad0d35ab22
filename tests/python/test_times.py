"""Columns of times, as numbers and as dates."""

import math
import random
from datetime import datetime, timedelta, timezone
from fractions import Fraction

import pytest

from support import refused

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def times_of(g, file, cells, **flags):
    loaded = g.load_edges(file("src;dst;time\n" + "".join(f"1;2;{c}\n" for c in cells)), **flags)
    return g.edges().time.tolist(), loaded.warnings


@pytest.mark.parametrize(
    ("spelling", "flags"),
    [
        ("%Y-%m-%d", {}),
        ("%Y/%m/%d %H:%M", {}),
        ("%Y-%m-%dT%H:%M:%SZ", {}),
        ("%Y-%m-%d %H:%M:%S UTC", {}),
        ("%Y%m%dT%H%M%SZ", {}),
        ("%d %B %Y", {}),
        ("%b %d, %Y %I:%M %p", {}),
        ("%a, %d %b %Y %H:%M:%S GMT", {}),
        ("%d.%m.%Y %H:%M:%S", {}),
        ("%-m/%-d/%Y %I:%M:%S %p", {}),
        ("%d/%m/%y", {"dates": "dmy"}),
        ("%y-%m-%d", {"dates": "ymd"}),
    ],
)
def test_dates_agree_with_python(g, file, spelling, flags):
    rng = random.Random(spelling)
    cells = [
        (EPOCH + timedelta(seconds=rng.randrange(2**31))).strftime(spelling) for _ in range(200)
    ]
    read = [datetime.strptime(cell, spelling.replace("%-", "%")) for cell in cells]
    expected = [moment.replace(tzinfo=timezone.utc).timestamp() for moment in read]
    assert times_of(g, file, cells, **flags) == (expected, [])


def test_offsets_and_dates_before_1970(g, file):
    cells = ["2024-03-01T00:30:00+01:00", "2024-02-29 18:00:00-0530", "1969-12-31T23:59:58.75Z"]
    assert times_of(g, file, cells, time_scale=100)[0] == [170924940000, 170924940000, -125]


@pytest.mark.parametrize("scale", [None, 1, 1000])
def test_fractions_are_scaled_exactly_and_rounded_up(g, file, scale):
    rng = random.Random(1)
    cells = [f"{rng.randrange(-(2**50), 2**50)}.{rng.randrange(10**5):05}" for _ in range(300)]
    cells += ["1.5e3", "-0.25", "7", "1e-30", "1.289241911728360000e+09"]
    times, warnings = times_of(g, file, cells, time_scale=scale)
    assert times == [math.ceil(Fraction(cell) * (scale or 1)) for cell in cells]
    assert ["--time-scale 1000000," in text for text in warnings] == ([] if scale else [True])


def test_a_spreadsheets_days_get_a_warning(g, file):
    assert "counts of days" in g.load_edges(file("src,dst,Date\n1,2,45322\n")).warnings[0]


def test_a_rounded_time_is_never_seen_early(g, file):
    g.load_edges(file("src,dst,time\n1,0,9.5\n2,0,10\n3,0,10.01\n"))
    assert sorted(g.sample([0], [-1], time=[10]).n_id) == [0, 1, 2]


@pytest.mark.parametrize(
    ("cells", "flags", "code", "mentions"),
    [
        (["01/02/2024", "03/04/2024"], {}, "ambiguous_input", [":2", "--dates mdy"]),
        (["13/02/24"], {}, "ambiguous_input", ["--dates ymd"]),
        (["13/02/2024"] * 3000 + ["02/13/2024"], {}, "bad_number", [":3002", "order dmy"]),
        (["2024-01-01", "1704067200"], {}, "bad_number", [":3", "not a date"]),
        (["1704067200", "2024-01-01"], {}, "bad_number", [":3", "not a number"]),
        (["1,5"], {}, "bad_number", ["--decimal ,"]),
        (["1", ""], {}, "bad_number", [":3", "every edge"]),
        (["9e18"], {"time_scale": 10}, "bad_number", ["too large"]),
        ([f"0.{i:02}" for i in range(50)], {}, "ambiguous_input", ["--time-scale 100 "]),
        (["1"], {"time_scale": 60}, "invalid_argument", ["--time-scale"]),
    ],
)
def test_refusals(g, file, cells, flags, code, mentions):
    with refused(code, *mentions):
        times_of(g, file, cells, **flags)

"""A name that is refused comes back with the nearest one."""

import pytest

import shoal
from support import cli, refused


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    (folder / "e.csv").write_text("buyer,film,stars\n1,2,3\n")
    with shoal.open(folder / "g") as g:
        g.add_edges([1], [2], type="user:rates:movie", features={"rating": [4]})
        g.set_features([1], {"x": [1], "joined": [2]}, type="user")
        g.tag("release-7")
    return folder


@pytest.mark.parametrize(
    ("command", "status", "nearest"),
    [
        ("inof g", 2, "info"),
        ("neighbours g --id 1", 2, "neighbors"),
        ("features g", 2, "get-features"),
        ("--verison", 2, "--version"),
        ("info g --jsno", 2, "--json"),
        ("info g --no-degree", 2, "--no-degrees"),
        ("sample g --seeds 1 --fanuot=2", 2, "--fanout"),
        ("load g --edgs e.csv", 2, "--edges"),
        ("neighbors g --id 1 --direction OUT", 2, "out"),
        ("propagate g --feature x --into y --norm meen", 2, "mean"),
        ("completion bsah", 2, "bash"),
        ("nodes g --type usr", 1, "user"),
        ("neighbors g --id 1 --type user:rate:movies", 1, "user:rates:movie"),
        ("neighbors g --id 1 --type rates", 1, "user:rates:movie"),
        ("get-features g --id 1 --type user --feature joind", 1, "joined"),
        ("set-features g --id 1 --type user --feature joind --value 1", 1, "joined"),
        ("drop-feature g --feature ratign", 1, "rating"),
        ("expire g --before 1 --time-feature Joined", 1, "joined"),
        ("load g --edges e.csv --weight strs", 2, "stars"),
        ("tag g release7 --delete", 1, "release-7"),
        ("frobnicate g", 2, None),
        ("info g --colour", 2, None),
        ("get-features g --id 1 --type user --feature y", 1, None),
        ("nodes g --type " + "user" * 20_000, 1, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_commands(folder, command, status, nearest):
    done = cli(*command.split(), cwd=folder)
    assert (done.returncode, done.stdout) == (status, "")
    assert f'Did you mean "{nearest}"?' in done.stderr if nearest else "mean" not in done.stderr


def test_a_wrong_word_stays_text():
    for words in (["inf\x1b"], ["info", "g", "--jso\x1b"], ["completion", "bas\x1b"]):
        shown = cli(*words).stderr
        assert "Did you mean" in shown and "\x1b" not in shown


def test_samples(folder):
    with shoal.open(folder / "g", readonly=True) as g:
        for option in "features", "time_feature":
            with refused("unknown_feature", 'Did you mean "joined"?'):
                g.sample([1], [1], type="user", **{option: "joind"})


def test_tables(g):
    tables = {"customer": {"id": [1]}, "order": {"id": [1], "customer_id": [1]}}
    for plan, code, nearest in [
        ({"keys": {"custmer": "id"}}, "unknown_type", "customer"),
        ({"times": {"order": "customerid"}}, "invalid_argument", "customer_id"),
        ({"links": {"order": {"customer_id": "customers"}}}, "unknown_type", "customer"),
    ]:
        with refused(code, f'Did you mean "{nearest}"?'):
            g.load_tables(tables, **plan)


def test_the_nearest_of_many_long_names(g):
    g.set_features([1], {f"{'a' * 240}{i:04}": [i] for i in range(1000)})
    g.set_features([1], {"größe": [1], "grün": [1]})
    with refused("unknown_feature", 'Did you mean "größe"?'):
        g.get_features([1], ["gröse"])
    with refused("unknown_feature", "Did you mean"):
        g.get_features([1], ["a" * 240 + "012"])

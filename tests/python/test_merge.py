"""`shoal merge`: the rules of SystemDS's result merge, less its defects."""

import itertools
import os
import resource
import signal
import struct
import subprocess
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest

import matrix_files as files
from cluster import eventually
from support import SHOAL, cli

MEMORY = pytest.mark.parametrize("memory", ["256Mi", "0"], ids=["in memory", "on disk"])


def run(*arguments, **options):
    done = cli("merge", *arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def merged(folder, original, workers, *flags, format="binary", memory="256Mi"):
    parts = [files.write(folder / f"w{i}", w, format) for i, w in enumerate(workers)]
    if original is not None:
        flags = (*flags, "--original", files.write(folder / "o", original, format))
    report = run(folder / "out", *parts, *flags, "--memory", memory)
    result = files.read(folder / "out", format)
    assert f"with {np.count_nonzero(result):,} non-zeros" in report
    assert ("waited on disk" in report) == (memory == "0")
    return result


@MEMORY
@pytest.mark.parametrize(
    ("original", "workers", "flags", "expected"),
    [
        ([0, 0, 0], [[1, 0, 0], [0, 0, 3]], [], [1, 0, 3]),
        (None, [[1, 0, nan], [1, 2, nan]], [], [1, 2, nan]),
        ([1, 2, 3], [[9, 2, 3], [1, 0, 3]], [], [9, 0, 3]),
        ([nan, nan, 1], [[5, nan, 1], [nan, nan, nan]], [], [5, nan, nan]),
        ([nan, 1], [[5, 1], [nan, 0]], [], [5, 0]),
        ([1, 2], [[0, 0], [1, 2]], [], [0, 0]),
        ([3, inf, nan], [[0, inf, nan], [0, 0, 0]], [], [0, 0, 0]),
        ([0, 1], [[-0.0, 1], [4, 1]], [], [4, 1]),
        ([1, 1], [[3, 1], [2, 5]], ["--accumulate"], [4, 5]),
        ([inf, 0], [[inf, 1]], ["--accumulate"], [inf, 1]),
        ([10, 10], [[11, 10], [12, 13]], ["--accumulate"], [13, 13]),
        ([0.1, 1e-20], [[0.1, 1e-20]] * 3, ["--accumulate"], [0.1, 1e-20]),
    ],
)
def test_cases_in_every_format_and_order(tmp_path, original, workers, flags, expected, memory):
    for format, order in itertools.product(files.FORMATS, (1, -1)):
        result = merged(tmp_path, original, workers[::order], *flags, format=format, memory=memory)
        np.testing.assert_array_equal(result, [expected])


@MEMORY
def test_an_unknown_count_does_not_spoil_the_new_one(tmp_path, memory):
    original = files.write(tmp_path / "o", [1, 0], "text")
    files.write_metadata(original, (1, 2), "text", nnz=-1)
    parts = [files.write(tmp_path / f"w{i}", w, "text") for i, w in enumerate([[1, 5], [1, 0]])]
    run(tmp_path / "out", *parts, "--original", original, "--memory", memory)
    assert (tmp_path / "out").read_text() == "1 1 1.0\n1 2 5.0\n"
    assert files.metadata(tmp_path / "out")["nnz"] == 2


def test_with_no_workers_nothing_is_written(tmp_path):
    original = files.write(tmp_path / "o", [1, 2], "binary")
    for parts in ([], [original], ["", original]):
        assert "Nothing was written" in run(tmp_path / "out", *parts, "--original", original)
    assert not (tmp_path / "out").exists()
    run(
        tmp_path / "out",
        "",
        original,
        files.write(tmp_path / "w", [1, 7], "csv"),
        "--original",
        original,
    )
    assert files.read(tmp_path / "out", "binary").tolist() == [[1, 7]]


@MEMORY
def test_placeholders_of_a_zero_result(tmp_path, memory):
    merged(tmp_path, [1, 2], [[0, 0]], format="text", memory=memory)
    assert (tmp_path / "out").read_text() == "0 0 0\n"
    merged(tmp_path, [1, 2], [[0, 0]], format="binary-cell", memory=memory)
    assert list(files.records(tmp_path / "out")) == [(1, 1, bytes(8))]


@MEMORY
def test_every_block_is_written_and_cut_to_size(tmp_path, memory):
    matrix = np.zeros((2500, 1200))
    matrix[0, 0] = 1
    merged(tmp_path, None, [matrix], memory=memory)
    records = list(files.records(tmp_path / "out"))
    assert [r[:2] for r in records] == list(itertools.product((1, 2, 3), (1, 2)))
    assert [r[2][8] for r in records] == [1, 0, 0, 0, 0, 0]
    assert records[-1][2] == struct.pack(">iiB", 500, 200, 0)


@pytest.mark.parametrize(
    ("shape", "count", "size", "kind"),
    [((1000, 1000), 0, 9, 0), ((1000, 1000), 1, 29, 1), ((1000, 1000), 1000, 16013, 2),
     ((1000, 1), 1, 25, 1), ((10, 10), 39, 521, 2), ((10, 10), 40, 809, 3)],
)  # fmt: skip
def test_block_types_and_sizes(tmp_path, shape, count, size, kind):
    matrix = np.zeros(shape)
    matrix.flat[:count] = 1
    merged(tmp_path, None, [matrix])
    [(_, _, value)] = files.records(tmp_path / "out")
    assert (len(value), value[8]) == (size, kind)


@MEMORY
@pytest.mark.parametrize("density", [0, 0.2, 1])
def test_bands_of_three_workers(tmp_path, density, memory):
    rng = np.random.default_rng(1)
    a = rng.random((1200, 1100)) * (rng.random((1200, 1100)) < 0.1)
    original = (rng.random(a.shape) < density) * 1.0
    workers = [np.where(np.arange(1200)[:, None] // 400 == i, a, original) for i in range(3)]
    np.testing.assert_array_equal(merged(tmp_path, original, workers, memory=memory), a)
    parallel = (tmp_path / "out").read_bytes()
    inputs = *(tmp_path / f"w{i}" for i in range(3)), "--original", tmp_path / "o"
    run(tmp_path / "out", *inputs, "--threads", 1, "--memory", memory)
    assert (tmp_path / "out").read_bytes() == parallel
    run(tmp_path / "sum.npy", *inputs, "--accumulate", "--memory", memory)
    np.testing.assert_allclose(np.load(tmp_path / "sum.npy"), a, atol=1e-14, rtol=0)


def oracle(original, workers, rule):
    result, is_set = original.copy(), np.zeros(original.shape, bool)
    with np.errstate(invalid="ignore"):
        for worker in workers:
            changed = (worker != original) & ~(np.isnan(worker) & np.isnan(original))
            settled = {"first": result, "last": worker, "min": np.minimum(result, worker),
                       "max": np.maximum(result, worker)}.get(rule)  # fmt: skip
            new = np.where(is_set, settled, worker) if rule else result + (worker - original)
            result, is_set = np.where(changed, new, result), is_set | changed
    return result


@pytest.mark.parametrize("seed", range(120))
def test_against_a_dense_oracle(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(int(rng.choice([1, 2, 7, 40, 130])) for _ in range(2))

    def sprinkled(base):
        values = rng.choice([0, 1, -2.5, 1e-7, 3e12, nan, inf, -inf, rng.normal()], shape)
        return np.where(rng.random(shape) < rng.choice([0, 0.002, 0.05, 0.5, 1]), values, base)

    def saved(name, matrix):
        size = int(rng.choice([3, 16, 100, 1000]))
        return files.write(tmp_path / name, matrix, rng.choice(files.FORMATS), size, rng)

    original = sprinkled(np.zeros(shape)) if seed % 3 else np.zeros(shape)
    workers = [sprinkled(original) for _ in range(rng.integers(1, 5))]
    rule, format = rng.choice([None, "first", "last", "min", "max"]), rng.choice(files.FORMATS)
    flags = ["--on-conflict", rule] if rule else ["--accumulate"]
    flags += ["--original", saved("o", original)] if seed % 3 else []
    flags += ["--format", format, "--block-size", rng.choice([2, 9, 100, 1000])]
    parts = [saved(f"w{i}", worker) for i, worker in enumerate(workers)]
    outputs = set()
    for memory in ("256Mi", "0", "20Ki"):
        run(
            tmp_path / "out",
            *(parts if rule else rng.permutation(parts)),
            *flags,
            "--memory",
            memory,
        )
        result = files.read(tmp_path / "out", format)
        np.testing.assert_array_equal(result, oracle(original, workers, rule))
        outputs.add((tmp_path / "out").read_bytes())
    assert len(outputs) == 1


def fails(folder, *arguments, code, mentions):
    """Also checks that the target is as it was, and that nothing is left beside it."""
    (folder / "out.npy").write_text("as it was")
    before = set(folder.iterdir())
    done = cli("merge", folder / "out.npy", *arguments)
    assert done.returncode == 1 and f"[{code}]" in done.stderr, done.stderr
    assert all(text in done.stderr for text in mentions), done.stderr
    assert (folder / "out.npy").read_text() == "as it was" and set(folder.iterdir()) == before


@MEMORY
@pytest.mark.parametrize("format", files.FORMATS)
def test_a_conflict_names_the_cell_and_both_workers(tmp_path, format, memory):
    workers = {"idle": [[0, 0], [0, 0]], "ann": [[1, 0], [7, 0]], "bob": [[1, 0], [8, 0]]}
    parts = [files.write(tmp_path / name, matrix, format) for name, matrix in workers.items()]
    mentions = "row 2, column 1", "ann to 7", "bob to 8"
    fails(tmp_path, *parts, "--memory", memory, code="conflict", mentions=mentions)


@MEMORY
def test_an_original_with_a_block_twice(tmp_path, memory):
    original, worker = (files.write(tmp_path / name, [1, 2], "binary") for name in "ow")
    original.write_bytes(original.read_bytes() + original.read_bytes()[len(files.header()) :])
    flags = "--original", original, "--memory", memory
    fails(tmp_path, worker, *flags, code="bad_format", mentions=["multiple compare blocks found"])


ONES = files.block(np.ones((2, 2)), 3)
HEAD = files.header()


@pytest.mark.parametrize(
    ("content", "code", "mention"),
    [
        (b"", "bad_format", "byte 0"),
        (HEAD[:70], "bad_format", "byte 70"),
        (HEAD, "bad_format", "declares 4"),
        (HEAD + files.record(1, 1, ONES)[:-1], "bad_format", "byte 126"),
        (HEAD + files.record(1, 1, ONES + bytes(8)), "bad_format", "cannot have 49 bytes"),
        (HEAD + struct.pack(">iiqq", 2**31 - 1, 16, 1, 1), "bad_format", "claims"),
        (HEAD + struct.pack(">iiqq", -5, 16, 1, 1), "bad_format", "-5 bytes"),
        (HEAD + b"\xff" * 20, "bad_format", "sync marker"),
        (HEAD + files.record(2, 1, ONES), "bad_format", "block (2, 1) lies outside"),
        (HEAD + files.record(0, 1, ONES), "bad_format", "block (0, 1) lies outside"),
        (HEAD + files.record(1, 1, files.block(np.ones((3, 2)), 3)), "bad_format", "must be 2 x 2"),
        (
            HEAD + files.record(1, 1, struct.pack(">iiBi", 2, 2, 1, 2**31 - 1)),
            "bad_format",
            "byte 126",
        ),
        (
            HEAD + files.record(1, 1, struct.pack(">iiB", 2**31 - 1, 2**31 - 1, 3)),
            "bad_format",
            "byte 126",
        ),
        (
            HEAD + files.record(1, 1, struct.pack(">iiBiiid", 2, 2, 1, 1, 0, 2, 1)),
            "bad_format",
            "column 3",
        ),
        (
            HEAD + files.record(1, 1, struct.pack(">iiBiiidi", 2, 2, 2, 1, 9, 0, 1, 0)),
            "bad_format",
            "declares",
        ),
        (HEAD + files.record(1, 1, struct.pack(">iiB", 2, 2, 4)), "unsupported", "type 4"),
        (HEAD[:-22] + b"\x01" + HEAD[-21:], "unsupported", "compressed"),
        (files.header(package="com.ibm.bi.dml.runtime.matrix.io"), "unsupported", "matrix.io"),
        (files.header("MatrixCell") + files.record(3, 1, b"\x3f" * 8), "bad_format", "cell (3, 1)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_binary_part(tmp_path, content, code, mention):
    part = files.write(tmp_path / "part", np.ones((2, 2)), "binary")
    part.write_bytes(content)
    fails(tmp_path, part, code=code, mentions=[str(part), mention])


@pytest.mark.parametrize(
    ("format", "content", "code", "mention"),
    [
        ("text", "", "bad_format", "is empty"),
        ("text", "1 1 1\n1 2 1\n", "bad_format", "declares 4"),
        ("text", "1 1 1\n1 2\n", "bad_format", "part:2"),
        ("text", "0 0 0\n3 1 1\n", "bad_number", "part:2, column 1"),
        (
            "text",
            "1 1 1\n1 1 2\n2 1 1\n2 2 1\n",
            "conflict",
            "row 1, column 1 (counted from 1) twice",
        ),
        ("csv", "1,1\n", "bad_format", "declares 2"),
        ("csv", "1,1\n1,1\n1,1\n", "bad_format", "part:3"),
        ("csv", "1,1\n1\n", "bad_format", "part:2"),
        ("csv", "1,1\n1,x\n", "bad_number", "part:2, column 2"),
    ],
)
def test_a_damaged_text_part(tmp_path, format, content, code, mention):
    part = files.write(tmp_path / "part", np.ones((2, 2)), format)
    part.write_text(content)
    fails(tmp_path, part, code=code, mentions=[str(part), mention])


@pytest.mark.parametrize("side", [10, 100], ids=["copied", "read in place"])
def test_a_lost_block_is_not_hidden_by_the_zeros_of_others(tmp_path, side):
    matrix = np.tile([1.0, 0.0], (4 * side, side // 2))
    part = files.write(tmp_path / "part", matrix, "binary", side)
    part.write_bytes(part.read_bytes()[: -(33 + 8 * side * side)])
    fails(tmp_path, part, code="bad_format", mentions=[f"declares {2 * side * side}"])


def test_cells_are_not_taken_for_rows(tmp_path):
    (tmp_path / "X").write_text("1 1 5\n2 2 7\n")
    fails(tmp_path, tmp_path / "X", code="bad_format", mentions=["X.mtd"])
    (tmp_path / "rows.csv").write_text("1,2,3\n2,1,6\n")
    (tmp_path / "rows.csv.mtd").write_text('{"rows": 2, "cols": 3}')
    run(tmp_path / "out.npy", tmp_path / "rows.csv")
    assert np.load(tmp_path / "out.npy").tolist() == [[1, 2, 3], [2, 1, 6]]


def test_a_link_and_permissions_are_kept(tmp_path):
    real, link = files.write(tmp_path / "real.csv", [1], "csv"), tmp_path / "link.csv"
    real.chmod(0o600)
    link.symlink_to(real)
    run(link, files.write(tmp_path / "part", [[1], [2]], "npy"))
    run(tmp_path / "out.npy", real)
    assert np.load(tmp_path / "out.npy").tolist() == [[1], [2]]
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600


def test_parts_must_agree_and_state_their_size(tmp_path):
    a, b = files.write(tmp_path / "a", [1, 2], "npy"), files.write(tmp_path / "b.ijv", [1], "text")
    fails(tmp_path, a, b, code="bad_format", mentions=["b.ijv is 1 x 1", "a is 1 x 2"])
    Path(f"{b}.mtd").write_text('{"rows": 1, "cols": ')
    fails(tmp_path, b, code="bad_format", mentions=["b.ijv.mtd is not JSON"])
    Path(f"{b}.mtd").unlink()
    fails(tmp_path, b, code="bad_format", mentions=["b.ijv.mtd"])
    np.save(tmp_path / "big.npy", [2**53 + 1])
    fails(tmp_path, tmp_path / "big.npy", code="bad_number", mentions=["9007199254740993"])


@MEMORY
def test_ten_thousand_parts_with_few_open_files(tmp_path, memory):
    for i in range(10_000):
        cell = f"{i // 100 + 1} {i % 100 + 1} {i + 1}\n"
        (tmp_path / str(i)).write_text(
            f"%%MatrixMarket matrix coordinate real general\n100 100 1\n{cell}"
        )
    run("out.npy", *range(10_000), "--memory", memory, cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))  # fmt: skip
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy").ravel(), np.arange(10_000) + 1)


@MEMORY
@pytest.mark.parametrize("format", ["text", "mm", "binary", "binary-cell"])
def test_a_huge_and_nearly_empty_matrix(tmp_path, format, memory):
    side = 2_000_000_000
    for name, cells in (("o", "5 5 1\n9 9 2\n"), ("w", f"5 5 1\n{side} {side} 3\n")):
        (tmp_path / name).write_text(cells)
        files.write_metadata(tmp_path / name, (side, side), "text")
    run("mid", "w", "--original", "o", "--format", format, "--memory", memory, cwd=tmp_path)
    run("out.ijv", "mid", cwd=tmp_path)
    assert (tmp_path / "out.ijv").read_text() == f"5 5 1.0\n{side} {side} 3.0\n"
    assert (tmp_path / "mid").stat().st_size < 300
    fails(tmp_path, tmp_path / "mid", code="limit_exceeded", mentions=["every cell"])


def test_a_matrix_wider_than_a_band(tmp_path):
    rng = np.random.default_rng(2)
    matrix = rng.integers(1, 9, (2, 600_000)) * (rng.random((2, 600_000)) < [[0.01], [0.9]])
    previous = files.write(tmp_path / "in", matrix, "npy")
    for format in ("csv", "binary", "text", "npy"):
        run(tmp_path / format, previous, "--format", format)
        previous = tmp_path / format
    np.testing.assert_array_equal(np.load(previous), matrix)


def test_numbers_are_written_as_java_reads_them(tmp_path):
    values = [1, 0, 0.001, 1e-5, 1234567.5, 1e7, -1.25e-100, nan, inf, -inf]
    run(tmp_path / "out.csv", files.write(tmp_path / "in", values, "npy"))
    expected = "1.0,0,0.001,1.0E-5,1234567.5,1.0E7,-1.25E-100,NaN,Infinity,-Infinity\n"
    assert (tmp_path / "out.csv").read_text() == expected


def test_what_the_target_may_replace(tmp_path):
    part, out = files.write(tmp_path / "part", [1, 2], "csv"), tmp_path / "out"
    out.mkdir()
    (out / "part-0").write_text("7\n")
    assert cli("merge", out, part).returncode == 2 and (out / "part-0").exists()
    assert cli("merge", "/dev/null", part).returncode == 2
    files.write_metadata(out, (1, 1), "csv")
    (out / "notes.md").touch()
    assert cli("merge", out, part).returncode == 2
    (out / "notes.md").unlink()
    (tmp_path / ".out.crc").touch()
    run(out, part)
    run(out, out, part, "--accumulate")
    assert files.read(out, "csv").tolist() == [[2, 4]]
    run(out, out, "--format", "npy")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "part", "part.mtd"]


def test_a_killed_merge_leaves_nothing(tmp_path):
    (tmp_path / "part").write_text("1 1 1\n" * 400_000)
    files.write_metadata(tmp_path / "part", (1, 1), "text")
    before = set(tmp_path.iterdir())
    command = [SHOAL, "merge", "out.npy", *["part"] * 500, "--memory", "0"]
    with subprocess.Popen(command, cwd=tmp_path) as process:

        def is_staging():
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            links = [str(link.readlink()) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
            if any(link.endswith(".spill (deleted)") for link in links):
                return not any(link.endswith(".spill") for link in links) or process.send_signal(
                    signal.SIGCONT
                )
            return process.send_signal(signal.SIGCONT)

        eventually(is_staging)
        process.kill()
    assert set(tmp_path.iterdir()) == before


def test_real_files(tmp_path, data):
    def loaded(name):
        run(tmp_path / "out.npy", data / "systemds" / name)
        return np.load(tmp_path / "out.npy")

    for name, format in (("binary",) * 2, ("txt", "text"), ("mm",) * 2, ("csv",) * 2):
        source = f"jmlc-2018/m.{name}"
        assert loaded(source).tolist() == [[1, 2, 3], [0, 0, 0], [7, 8, 9], [0, 0, 0]]
        run(tmp_path / "again", tmp_path / "out.npy", "--format", format)
        skipped = 126 if format == "binary" else 0  # The header has the package's name.
        again, real = (
            path.read_bytes() for path in (tmp_path / "again", data / "systemds" / source)
        )
        assert again[skipped:] == real[skipped:]
    dates = loaded("dates_min.bin")
    assert (dates.shape, np.count_nonzero(dates), dates.sum()) == ((2557, 2), 5114, 51_018_939_237)
    assert dates[0].tolist() == [19920101, 1992]
    assert loaded("text/caveman_4_20.ijv").sum() == 1520
    assert np.count_nonzero(loaded("text/ReadMMTest.mtx")) == 8
    missing = loaded("text/nan_integers_6.csv")
    assert (missing.shape, np.nansum(missing), np.isnan(missing).sum()) == ((8, 4), 11, 21)

"""From Retrosheet's Parquet files to temporal batches, beside PyG and Kumo."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from network import ISOLATED
from sampling import PEER_MALLOC
from workspace import HERE, PEER_NAMES, WORK, note, peer_python, print_table, ratio_text

PASSES = ("uniform", "uniform with values", "last", "last with values", "single")
WARM_PASSES = 8  # By then Shoal has its dense copy of the lists, which have string ids.
KUMO = WORK / "peers" / "kumo" / "bin" / "python"
Figures = dict[str, float]


def start(engine: str, folder: Path, data: Path) -> subprocess.Popen[str]:
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
    python: list[object] = [sys.executable]
    if engine != "shoal":
        python = [*ISOLATED, KUMO] if engine == "kumo" else [peer_python(engine)]
        environment["GLIBC_TUNABLES"] = PEER_MALLOC
    command = [*python, HERE / "relational_engines.py", engine, folder, data, WORK]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        list(map(str, command)), env=environment, stdin=pipe, stdout=pipe, text=True
    )


def ask(process: subprocess.Popen[str], measurement: str) -> Figures:
    assert process.stdin and process.stdout
    print(measurement, file=process.stdin, flush=True)
    if answer := process.stdout.readline():
        return dict(json.loads(answer))
    raise SystemExit(f"An engine failed: {process.args!r}")


def measure(engines: list[str], data: Path, rounds: int) -> dict[tuple[str, str], list[Figures]]:
    found: dict[tuple[str, str], list[Figures]] = {}
    for number in range(rounds):
        with ExitStack() as stack:
            running = {}
            for engine in engines:
                running[engine] = stack.enter_context(start(engine, data, data))
                found.setdefault(("build", engine), []).append(ask(running[engine], "build"))
            if number + 1 < rounds:
                continue
            counts = {engine: ask(each, "whole")["edges"] for engine, each in running.items()}
            if len(set(counts.values())) > 1:
                raise SystemExit(f"With no limit on the fanout, the edges differ: {counts}")
            for engine, each in running.items():
                for _ in range(WARM_PASSES if engine == "shoal" else 1):
                    ask(each, "last with values")
            for name in PASSES * rounds:
                for engine, each in running.items():
                    if engine != "kumo" or "uniform" not in name:
                        found.setdefault((name, engine), []).append(ask(each, name))
    return found


def run_growth(data: Path, usual: Figures, rate: float) -> None:
    from retrosheet import write_copies

    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        write_copies(data, Path(folder), 10)
        with start("shoal", Path(folder), data) as process:
            large = ask(process, "build")
            large_rate = [ask(process, "last with values")["edges"] for _ in range(3)][-1]
    rows = [["Rows", "Load", "Most memory", "Disk", "Edges/s, latest rows with values"]]
    for name, load, edges in ("Retrosheet", usual, rate), ("Ten times", large, large_rate):
        sizes = (f"{load[what]:,.0f} MiB" for what in ("memory", "disk"))
        rows.append([name, f"{load['seconds']:.1f} s", *sizes, f"{edges / 1e6:.1f}M"])
    print_table(rows)


def run(peers: list[str], rounds: int) -> None:
    data = Path(os.environ.get("SHOAL_DATA", "unset")).resolve() / "retrosheet"
    if not data.is_dir():
        return note("SHOAL_DATA has no folder retrosheet, so tables are not measured")
    WORK.mkdir(parents=True, exist_ok=True)
    others = ["pyg"] * ("pyg" in peers) + ["kumo"] * KUMO.exists()
    found = measure(["shoal", *others], data, rounds)
    rows = [["Measure", "Shoal"]]
    rows[0] += [what + PEER_NAMES[peer] for peer in others for what in ("", "Over ")]
    lines = [
        (name.replace("last", "latest rows").capitalize(), name, "edges", 1e-6, "M edges/s")
        for name in PASSES[:-1]
    ]
    lines += [
        ("One seed, with values", "single", "seconds", 1e3, " ms"),
        ("From the files to a graph", "build", "seconds", 1, " s"),
        ("Its CPU time", "build", "cpu", 1, " s"),
        ("Its size on disk", "build", "disk", 1, " MiB"),
    ]
    for label, name, what, scale, unit in lines:
        row, ours = [label], [each[what] for each in found[name, "shoal"]]
        for engine in ["shoal", *others]:
            own = [each[what] for each in found.get((name, engine), [])]
            row.append(f"{statistics.median(own) * scale:.2f}{unit}" if any(own) else "")
            if engine != "shoal":
                ratio = (ours, own) if what == "edges" else (own, ours)
                row.append(ratio_text(*ratio) if any(own) else "")
        rows.append(row)
    print_table(rows)
    run_growth(data, found["build", "shoal"][-1], found["last with values", "shoal"][-1]["edges"])

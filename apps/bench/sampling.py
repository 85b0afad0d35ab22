"""Shoal beside DGL and PyG on the standard job, in interleaved passes."""

import json
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from job import LOADERS, Job
from network import ISOLATED
from workspace import HERE, PEER_NAMES, note, peer_python, print_table, ratio_text

# The peers keep freed memory and use huge pages; otherwise each batch pays for page faults.
PEER_MALLOC = (
    "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000"
)
MODES = {
    "uniform": "Uniform sampling",
    "weighted": "Weighted sampling",
    "features": "With float32 features",
    "float16": "With float16 features",
    "int8": "With int8 features",
}
LOADER_TITLES = {
    "heterogeneous": "`NeighborLoader`, typed",
    "temporal": "`NeighborLoader`, by time",
    "links": "`LinkNeighborLoader`",
    "shadow": "ShaDow",
    "saint_node": "GraphSAINT by node",
    "saint_edge": "GraphSAINT by edge",
    "saint_walk": "GraphSAINT by walk",
    "hgt": "HGT",
    "node2vec": "Node2Vec",
    "metapath2vec": "MetaPath2Vec",
    "pagerank": "PageRank",
}
PYG_MODES = ("uniform", "features")  # DGL is the faster peer, so it has every row.
WARM_PASSES = 3  # By then Shoal has its dense copy of a graph with scattered ids.
Rates = dict[str, float]


def start(job: Job) -> subprocess.Popen[str]:
    python, environment = Path(sys.executable), dict(os.environ)
    if not job.contender.startswith(("shoal", "limit")):
        python = peer_python(job.contender.removeprefix("dist"))
        environment |= {"GLIBC_TUNABLES": PEER_MALLOC, "DGLBACKEND": "pytorch"}
        environment |= {"OMP_NUM_THREADS": str(job.cores), "PYTHONWARNINGS": "ignore"}
    command = [str(python), str(HERE / "contender.py"), json.dumps(asdict(job))]
    if job.contender == "distdgl":
        # Its three processes share the cores.
        environment["OMP_NUM_THREADS"] = "1"
    if job.contender == "distdgl" or job.shaped:
        command = ISOLATED + command
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def run_pass(process: subprocess.Popen[str]) -> Rates:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    answer = process.stdout.readline()
    if not answer:
        raise SystemExit(f"A contender failed: {process.args!r}")
    return dict(json.loads(answer))


def interleave(jobs: list[Job], rounds: int) -> dict[str, list[Rates]]:
    with ExitStack() as stack:
        processes = {}
        for job in jobs:
            processes[job.contender] = stack.enter_context(start(job))
            for _ in range(WARM_PASSES if job.contender.startswith("shoal") else 1):
                run_pass(processes[job.contender])
        passes = [{name: run_pass(each) for name, each in processes.items()} for _ in range(rounds)]
    return {name: [each[name] for each in passes] for name in processes}


def ratio(ours: list[Rates], theirs: list[Rates], unit: str) -> str:
    return ratio_text([rates[unit] for rates in ours], [rates[unit] for rates in theirs])


def run(graph: Path, peers: list[str], core_counts: list[int], rounds: int) -> None:
    contenders = ["shoal", *peers, "shoal-scattered", "limit"]
    rows = [["Job", "Cores", "Shoal", "Batches/s", *(f"Over {PEER_NAMES[p]}" for p in peers)]]
    rows[0] += ["Scattered ids", "Of the limit"]
    for mode, title in MODES.items():
        unit = "edges" if mode in ("uniform", "weighted") else "rows"
        for cores in core_counts:
            note(f"{mode}, {cores} of the cores")
            flags = mode == "weighted", unit == "rows", mode == "float16", mode == "int8"
            has_pyg = mode in PYG_MODES and cores == core_counts[0]
            jobs = [Job(c, str(graph), cores, *flags) for c in contenders if c != "pyg" or has_pyg]
            rates = interleave(jobs, rounds)
            ours = rates["shoal"]
            rows.append(
                [
                    title,
                    str(cores),
                    f"{statistics.median(r[unit] for r in ours) / 1e6:.1f}M {unit}/s",
                    f"{statistics.median(r['batches'] for r in ours):.0f}",
                    *(ratio(ours, rates[peer], unit) if peer in rates else "" for peer in peers),
                    ratio(rates["shoal-scattered"], ours, unit),
                    "" if mode == "int8" else ratio(ours, rates["limit"], unit),
                ]
            )
    print_table(rows)


def run_loaders(graph: Path, names: list[str], rounds: int) -> None:
    rows = [["Loader", "Features", "Edges a batch", "In PyG's", "Batches/s", "Over PyG"]]
    for loader in names:
        # Walks have no features, and the other samplers are timed only as they are used.
        for features in (False, True) if loader in LOADERS else ("2vec" not in loader,):
            note(f"{loader}, {'with' if features else 'without'} features")
            contenders = ["shoal"] if loader == "pagerank" else ["shoal", "pyg"]
            jobs = [Job(c, str(graph), 1, features=features, loader=loader) for c in contenders]
            rates = interleave(jobs, rounds)
            ours, theirs = rates["shoal"], rates.get("pyg")
            sizes = (
                f"{r[-1]['edges'] / r[-1]['batches']:,.0f}" if r else "" for r in (ours, theirs)
            )
            rows.append(
                [
                    LOADER_TITLES[loader],
                    "yes" if features else "no",
                    *sizes,
                    f"{statistics.median(r['batches'] for r in ours):.0f}",
                    ratio(ours, theirs, "batches") if theirs else "",
                ]
            )
    print_table(rows)

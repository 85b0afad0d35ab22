"""Measure Shoal beside its peers. Keep the machine otherwise quiet."""

import argparse
import os
import platform
from collections.abc import Callable
from pathlib import Path

import accuracy
import budget
import cluster
import disk
import elastic
import inference
import loading
import make_graph
import merging
import metering
import propagating
import questions
import relational
import sampling
import scale
import server_jobs
import window
import writing
from job import LOADERS, SAMPLERS
from workspace import PEER_PACKAGES, graph_folder

PARTS: dict[str, Callable[[Path, argparse.Namespace], None]] = {
    "sampling": lambda folder, args: sampling.run(folder, args.peers, args.cores, args.rounds),
    "loaders": lambda folder, args: sampling.run_loaders(folder, args.loaders, args.rounds),
    "relational": lambda _, args: relational.run(args.peers, args.rounds),
    "loading": lambda folder, args: loading.run(folder, args.rounds),
    "growth": lambda _, args: budget.run_growth(args.rounds),
    "writing": lambda folder, _: writing.run(folder),
    "window": lambda folder, args: window.run(folder, *make_graph.SCALES[args.scale], args.rounds),
    "cluster": lambda folder, args: cluster.run(folder, args.peers, args.rounds),
    "etcd": lambda folder, args: elastic.run(folder, args.rounds),
    "propagate": lambda folder, args: propagating.run(folder, args.rounds),
    "inference": lambda folder, args: inference.run(folder, args.rounds),
    "device": lambda _, args: propagating.run_on_device(graph_folder("small"), args.rounds),
    "merge": lambda _, args: merging.run(args.rounds),
    "metrics": lambda folder, args: metering.run(folder, args.rounds),
    "disk": lambda _, args: disk.run(args.rounds),
    "scale": lambda _, args: scale.run(args.rounds),
    "questions": lambda _, args: questions.run(args.rounds),
    "jobs": lambda *_: server_jobs.run(),
    "budget": lambda _, args: budget.run(args.rounds),
}
ONLY_ON_REQUEST = ("budget", "disk", "jobs", "questions", "scale")


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in cpuinfo if "model name" in line), "")
    pages = Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text().strip()
    return f"{model or platform.machine()}, Linux {platform.release()}, huge pages: {pages}\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "--only",
        choices=PARTS,
        help="default: all but budget, disk, jobs, questions and scale, which need much disk",
    )
    add("--scale", choices=make_graph.SCALES, default="medium")
    add("--peers", nargs="*", choices=PEER_PACKAGES, default=list(PEER_PACKAGES))
    add("--cores", nargs="+", type=int, default=[1, 2][: len(os.sched_getaffinity(0))])
    add(
        "--loaders",
        nargs="+",
        choices=LOADERS + SAMPLERS,
        default=LOADERS + SAMPLERS,
        help="the rows of --only loaders",
    )
    add("--rounds", type=int, default=5, help="timed passes for each contender")
    add(
        "--accuracy",
        type=Path,
        metavar="DIR",
        help="instead, train on Cora, MovieLens or Retrosheet",
    )
    args = parser.parse_args()
    if args.rounds < 1 or not all(1 <= n <= len(os.sched_getaffinity(0)) for n in args.cores):
        parser.error("--rounds must be positive, and --cores within what this process may use")

    print(describe_machine())
    if args.accuracy:
        accuracy.run(args.accuracy, args.rounds)
        return
    for part in (
        [args.only] if args.only else [part for part in PARTS if part not in ONLY_ON_REQUEST]
    ):
        if part not in ("loaders", "inference") or "pyg" in args.peers:
            PARTS[part](graph_folder(args.scale), args)


if __name__ == "__main__":
    main()

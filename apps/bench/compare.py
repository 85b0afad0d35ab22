"""Measure Shoal beside its peers. Keep the machine otherwise quiet.

A run of all the usual parts, with their usual settings, writes docs/benchmarks.md and its chart.
"""

import argparse
import os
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
from page import describe_machine, parts_of_page, write_page
from workspace import PEER_PACKAGES, graph_folder

Arguments = argparse.Namespace
PARTS: dict[str, Callable[[Path, Arguments], None]] = {
    "sampling": lambda folder, args: sampling.run(folder, args.peers, args.cores, args.rounds),
    "loaders": lambda folder, args: sampling.run_loaders(folder, args.loaders, args.rounds),
    "relational": lambda _, args: relational.run(args.peers, args.rounds),
    "loading": lambda folder, args: loading.run(folder, args.rounds),
    "growth": lambda _, args: budget.run_growth(args.rounds),
    "writing": lambda folder, _: writing.run(folder),
    "window": lambda folder, args: window.run(folder, *make_graph.SCALES[folder.name], args.rounds),
    "cluster": lambda folder, args: cluster.run(folder, args.peers, args.rounds),
    "etcd": lambda folder, args: elastic.run(folder, args.rounds),
    "propagate": lambda folder, args: propagating.run(folder, args.rounds),
    "inference": lambda folder, args: inference.run(folder, args.rounds),
    "device": lambda folder, args: propagating.run_on_device(folder, args.rounds),
    "merge": lambda _, args: merging.run(args.rounds),
    "metrics": lambda folder, args: metering.run(folder, args.rounds),
    "questions": lambda _, args: questions.run(args.rounds),
    "disk": lambda _, args: disk.run(args.rounds),
    "scale": lambda _, args: scale.run(args.rounds),
    "jobs": lambda *_: server_jobs.run(),
    "budget": lambda _, args: budget.run(args.rounds),
}
# On the medium graph, a pass of PyG or of PoCL takes minutes.
ON_THE_SMALL_GRAPH = ("inference", "device")
# These change what the page's text says was measured.
PAGE_SETTINGS = ("only", "scale", "peers", "cores", "loaders")


def parser_of_arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("--only", choices=PARTS, help="default: all but budget, jobs and scale")
    add("--scale", choices=make_graph.SCALES, help="default: medium, or small for slow parts")
    add("--peers", nargs="*", choices=PEER_PACKAGES, default=list(PEER_PACKAGES))
    add("--cores", nargs="+", type=int, default=[1, 2][: len(os.sched_getaffinity(0))])
    add(
        "--loaders",
        nargs="+",
        choices=LOADERS + SAMPLERS,
        default=LOADERS + SAMPLERS,
        help="the rows of --only loaders",
    )
    add("--rounds", type=int, default=3, help="timed passes for each contender")
    add("--skip", nargs="+", choices=PARTS, default=[], metavar="PART", help="leave off the page")
    add("--resume", action="store_true", help="go on with a run that stopped")
    add(
        "--accuracy",
        type=Path,
        metavar="DIR",
        help="instead, train on Cora, MovieLens or Retrosheet",
    )
    return parser


def measure(part: str, args: Arguments) -> None:
    if part not in ("loaders", "inference") or "pyg" in args.peers:
        usual = "small" if part in ON_THE_SMALL_GRAPH else "medium"
        PARTS[part](graph_folder(args.scale or usual), args)


def main() -> None:
    parser = parser_of_arguments()
    args = parser.parse_args()
    if args.rounds < 1 or not all(1 <= n <= len(os.sched_getaffinity(0)) for n in args.cores):
        parser.error("--rounds must be positive, and --cores within what this process may use")

    print(describe_machine(), end="\n\n")
    if args.accuracy:
        accuracy.run(args.accuracy, args.rounds)
    elif all(getattr(args, name) == parser.get_default(name) for name in PAGE_SETTINGS):
        write_page(lambda part: measure(part, args), args.rounds, args.resume, args.skip)
    else:
        for part in [args.only] if args.only else parts_of_page():
            measure(part, args)


if __name__ == "__main__":
    main()

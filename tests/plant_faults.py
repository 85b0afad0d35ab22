#!/usr/bin/env python3
"""Plants faults in a copy of the protocol, and checks that its simulation finds each.

Run it after `./dev test`.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build" / "release"
RUNS = 5000
FAULTS = {
    "No fault": ("replica.cpp", "#include", "#include"),
    "A takeover hears from one server too few": (
        "takeover.cpp",
        "fenced + roster_->replicas <= roster_->members.size()",
        "fenced + roster_->replicas < roster_->members.size()",
    ),
    "A follower takes entries from a leader of an earlier term": (
        "replica.cpp",
        "reply.leading && (is_fixed_ || reply.position.term == membership_.term)",
        "reply.leading",
    ),
    "A takeover adopts the longest log, whatever its term": (
        "takeover.cpp",
        "theirs > log",
        "theirs.second > log.second",
    ),
    "A client believes a leader that nobody confirms": (
        "newest_version.cpp",
        "active >= roster.replicas",
        "active >= 1",
    ),
    "A move ends before its target has the partition": (
        "coordinator.cpp",
        "std::ranges::all_of(placement.targets, is_ready)",
        "std::ranges::any_of(placement.targets, is_ready)",
    ),
}


def compile_with(*arguments):
    flags = ["-std=c++20", "-O1", "-w", f"-I{ROOT}", f"-I{BUILD / 'generated'}"]
    subprocess.run(["c++", *flags, *arguments], check=True)


def simulate(folder, file, right, wrong):
    """The first broken promise, or None."""
    sources = shutil.copytree(ROOT / "runtime/replication", folder / "copy", dirs_exist_ok=True)
    text = (sources / file).read_text()
    assert right in text, f"{file} no longer has: {right}"
    (sources / file).write_text(text.replace(right, wrong, 1))
    (folder / "all.cpp").write_text("".join(f'#include "{p}"\n' for p in sources.glob("*.cpp")))
    libraries = BUILD / "tests/libtest_main.a", BUILD / "runtime/libshoal_runtime_core.a"
    objects = folder / "all.cpp", folder / "test.o", *libraries
    compile_with(*objects, "-lfmt", "-labsl_strings", "-lkj", "-o", folder / "test")
    environment = os.environ | {"SHOAL_SIMULATIONS": str(RUNS)}
    done = subprocess.run([folder / "test", "On etcd*"], env=environment, capture_output=True)
    if done.returncode == 0:
        return None
    found = re.search(rb"FIRST_SEED=(\d+).*\n\s*(.*)", done.stdout)
    return f"run {int(found[1]) + 1} breaks: {found[2].decode()}"


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compile_with(
            "-c", ROOT / "tests/unit/runtime/replication_test.cpp", "-o", folder / "test.o"
        )
        misses = 0
        for fault, change in FAULTS.items():
            broken = simulate(folder, *change)
            print(f"{fault}: {broken or f'{RUNS} runs pass'}", flush=True)
            misses += (broken is None) != (fault == "No fault")
    sys.exit(misses)


if __name__ == "__main__":
    main()

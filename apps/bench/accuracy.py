"""An example beside the same model on PyG's own loader."""

import os
import subprocess
import sys
from pathlib import Path

from workspace import HERE, note, peer_python, print_table

EXAMPLES = HERE.parent / "examples"
RUNS = "5"


def run_relational(folder: Path, runs: int) -> None:
    def scores(*command: object) -> list[str]:
        environment = os.environ | {"PYTHONPATH": str(EXAMPLES)}
        output = subprocess.check_output(list(map(str, command)), env=environment, text=True)
        return [word for word in output.split() if word.endswith("%")]

    example = sys.executable, EXAMPLES / "train_relational.py", folder
    ours = [score for seed in range(runs) for score in scores(*example, seed)]
    theirs = scores(peer_python("pyg"), HERE / "relbench_baseline.py", folder, runs)
    print_table(
        [["Loader", "Test AUC by seed"], ["Shoal", " ".join(ours)], ["PyG", " ".join(theirs)]]
    )


def run(folder: Path, rounds: int) -> None:
    if (folder / "plays.parquet").exists():
        return run_relational(folder, rounds)
    has_ratings = any(folder.glob("ratings.csv*"))
    example, epochs, score = (
        ("train_recommender", "2", "AUC") if has_ratings else ("train_sage", "30", "accuracy")
    )
    ours = [EXAMPLES / f"{example}.py", folder, "--runs", RUNS, "--epochs", epochs]
    commands = {
        "Shoal": [sys.executable, *ours],
        "PyG": [peer_python("pyg"), HERE / "pyg_baseline.py", example, folder, RUNS, epochs],
    }
    if has_ratings:
        commands["Shoal, with PyG's negatives"] = [*commands["Shoal"], "--any-negatives"]
    rows = [["Loader", f"Mean test {score} over {RUNS} seeds"]]
    for name, command in commands.items():
        note(f"Training on the loader of {name}")
        environment = os.environ | {"PYTHONPATH": str(EXAMPLES)}
        output = subprocess.check_output(list(map(str, command)), env=environment, text=True)
        rows.append([name, output.split()[-1]])
    print_table(rows)

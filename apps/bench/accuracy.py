"""The GraphSAGE example beside the same model on PyG's own loader."""

import os
import subprocess
import sys
from pathlib import Path

from workspace import HERE, note, peer_python, print_table

EXAMPLES = HERE.parent / "examples"
RUNS, EPOCHS = "5", "30"


def run(folder: Path) -> None:
    example = [EXAMPLES / "train_sage.py", folder, "--runs", RUNS, "--epochs", EPOCHS]
    commands = {
        "Shoal": [sys.executable, *example],
        "PyG": [peer_python("pyg"), HERE / "pyg_baseline.py", folder, RUNS, EPOCHS],
    }
    rows = [["Loader", f"Mean test accuracy over {RUNS} seeds"]]
    for name, command in commands.items():
        note(f"Training on {name}'s loader")
        environment = os.environ | {"PYTHONPATH": str(EXAMPLES)}
        output = subprocess.check_output(list(map(str, command)), env=environment, text=True)
        rows.append([name, output.split()[-1]])
    print_table(rows)

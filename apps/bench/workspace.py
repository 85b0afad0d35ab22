"""Where the benchmarks keep their graphs and the peers' environments, and how they print."""

import json
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import make_graph

HERE = Path(__file__).resolve().parent
WORK = HERE.parents[1] / "build" / "bench"
SHOAL = Path(sys.executable).parent / "shoal"

# DGL and pyg-lib have no current wheels on PyPI.
PEER_PACKAGES = {
    "dgl": ["dgl=2.3.0=py*", "torchdata=0.7.1", "pandas"],
    # With this Python it can import Shoal too, which the tests of the two side by side need.
    "pyg": [
        f"python={sysconfig.get_python_version()}",
        "pytorch_geometric=2.7.0",
        "pyg-lib=0.4.0=cpu*",
        "pytorch_sparse",
        "pandas",
        "pytest",
        "scipy",
    ],
}
PEER_NAMES = {"dgl": "DGL", "pyg": "PyG", "kumo": "Kumo"}
PEER_WHEELS = {"pyg": ["pytorch-frame", "relbench==3.0.2"]}


def note(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def anonymous_mib(process: int | str = "self") -> float:
    _, found, rest = Path(f"/proc/{process}/status").read_text().partition("RssAnon:")
    return int(rest.split()[0]) / 1024 if found else 0


def graph_folder(scale: str) -> Path:
    folder = WORK / scale
    if not (folder / "train.npy").exists():
        note(f"Generating the {scale} graph in {folder}")
        note(json.dumps(make_graph.write_graph(folder, *make_graph.SCALES[scale], seed=0)))
    return folder


def peer_python(peer: str) -> Path:
    prefix, packages = WORK / "peers" / peer, PEER_PACKAGES[peer]
    stamp, wheels = prefix / ".installed", PEER_WHEELS.get(peer, [])
    if not stamp.exists() or stamp.read_text().split() != packages + wheels:
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            raise SystemExit(
                f"{peer} comes from conda-forge. Install micromamba, mamba or conda, or measure "
                "Shoal alone with: ./dev bench --peers"
            )
        note(f"Installing {peer} from conda-forge into {prefix}")
        shutil.rmtree(prefix, ignore_errors=True)
        create = [conda, "create", "-y", "-q", "-p", str(prefix), "--override-channels"]
        subprocess.run([*create, "-c", "conda-forge", *packages, "pip"], check=True, stdout=2)
        if wheels:
            install = [str(prefix / "bin" / "python"), "-m", "pip", "install", "--quiet", *wheels]
            subprocess.run(install, check=True, stdout=2)
        stamp.write_text(" ".join(packages + wheels))
    return prefix / "bin" / "python"


def ratio_text(tops: Sequence[float], bottoms: Sequence[float], digits: int = 2) -> str:
    """The median and the range of the ratios of interleaved rounds."""
    ratios = [top / bottom for top, bottom in zip(tops, bottoms, strict=True)]
    median, low, high = (f"{pick(ratios):.{digits}f}" for pick in (statistics.median, min, max))
    return f"{median}x ({low} to {high})"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Markdown; the first row is the header."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    print(flush=True)

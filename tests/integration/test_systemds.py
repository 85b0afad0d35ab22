"""The real SystemDS reads what Shoal writes, and Shoal what it writes."""

import importlib.util
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import matrix_files as files
from support import PATIENCE_S, cli

FORMATS = ["text", "mm", "csv", "binary"]


def matrices():
    rng = np.random.default_rng(0)
    mixed = np.zeros((2100, 1050))  # Its blocks are sparse, dense, ultra-sparse and empty.
    mixed[:1000, :1000] = rng.normal(size=(1000, 1000)) * (rng.random((1000, 1000)) < 0.02)
    mixed[:1000, 1000:] = rng.normal(size=(1000, 50)) * 10.0 ** rng.integers(-30, 30, (1000, 50))
    mixed[1500, [3, 4, 5]] = np.nan, np.inf, -np.inf
    column = np.zeros((1200, 1))
    column[7] = 1e-5
    return {"mixed": mixed, "column": column, "zero": np.zeros((3, 2))}


@pytest.fixture(scope="module")
def exchanged(tmp_path_factory):
    """A folder in which SystemDS has read each of Shoal's files, and written it in two formats."""
    package = importlib.util.find_spec("systemds")
    if package is None or shutil.which("java") is None:
        pytest.skip("SystemDS or Java is not installed")
    folder, lines = tmp_path_factory.mktemp("systemds"), []
    for name, matrix in matrices().items():
        np.save(folder / f"{name}.npy", matrix)
        for format in FORMATS:
            path = folder / f"{name}-{format}"
            assert cli("merge", path, folder / f"{name}.npy", "--format", format).returncode == 0
            lines.append(
                f'in_{name}_{format} = read("{path}")\n{name}_{format} = in_{name}_{format} * 2'
            )
            for again in {format, "binary"}:
                lines.append(f'write({name}_{format}, "{path}.{again}", format="{again}")')
    (folder / "exchange.dml").write_text("\n".join(lines))
    jars = Path(package.origin).parent
    command = [
        "java",
        "--add-modules=jdk.incubator.vector",
        "-cp",
        f"{jars}/SystemDS.jar:{jars}/lib/*",
        "org.apache.sysds.api.DMLScript",
    ]
    command += ["-f", "exchange.dml", "-exec", "singlenode"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0 and "Exception" not in done.stdout + done.stderr, done
    return folder


@pytest.mark.parametrize("name", matrices())
@pytest.mark.parametrize("format", FORMATS)
def test_there_and_back(exchanged, name, format):
    for again in {format, "binary"}:
        done = cli("merge", "back.npy", f"{name}-{format}.{again}", cwd=exchanged)
        assert done.returncode == 0, done.stderr
        np.testing.assert_array_equal(np.load(exchanged / "back.npy"), 2 * matrices()[name])


def test_both_wrote_every_type_of_block_and_sync_records(exchanged):
    def kinds(path):
        parts = [path] if path.is_file() else [p for p in path.iterdir() if p.name[0] not in "._"]
        return {record and record[2][8] for part in parts for record in files.records(part)}

    assert kinds(exchanged / "mixed-binary") == {None, 0, 1, 2, 3}
    assert kinds(exchanged / "mixed-binary.binary") == {None, 0, 1, 2, 3}

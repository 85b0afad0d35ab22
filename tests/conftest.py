import os
from pathlib import Path

import pytest

import shoal


@pytest.fixture
def g():
    with shoal.open() as graph:
        yield graph


@pytest.fixture(scope="session")
def data():
    """The folder of public graphs."""
    folder = Path(os.environ.get("SHOAL_DATA", "unset"))
    if not (folder / "cora").is_dir():
        pytest.skip("SHOAL_DATA does not name a folder of public graphs")
    return folder.resolve()


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes exactly as given, and returns the path."""

    def write(content, name="input.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write

"""Certificates and settings, which travel as bytes because Ray's machines may share no disk."""

from __future__ import annotations

import pathlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias

from shoal._arguments import Path, path_text
from shoal._errors import Error

Files: TypeAlias = dict[str, bytes]


def credentials(directory: Path | None, role: Literal["server", "client"]) -> Files:
    """What one side of a connection needs. Nothing, without TLS."""
    if not directory:
        return {}
    folder = pathlib.Path(path_text(directory))
    try:
        return {n: (folder / n).read_bytes() for n in ("ca.pem", f"{role}.pem", f"{role}.key")}
    except OSError as error:
        raise Error(
            f"Cannot read {error.filename}: {error.strerror}. `shoal certs` makes the files that "
            "TLS needs.",
            "not_found" if isinstance(error, FileNotFoundError) else "io_error",
        ) from None


@contextmanager
def unpacked(files: Files) -> Iterator[str | None]:
    """A directory of the files that only this user can read, or None if there are none."""
    if not files:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="shoal-") as directory:
        for name, content in files.items():
            path = pathlib.Path(directory, name)
            path.touch(0o600)  # So that a copy of a key is private too.
            path.write_bytes(content)
        yield directory

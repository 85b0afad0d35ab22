"""A PostgreSQL server of Debian's, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support import PATIENCE_S

PASSWORD = "s3cret-horse"


@contextmanager
def postgres():
    """Gives its URL, with the password. It will not run as root."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, "nobody")
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, **user}
        create = "-D data -U shoal -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync"
        subprocess.run([programs / "initdb", *create.split()], check=True, **options)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        serve = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        # It stops by itself if the tests are killed.
        command = ["timeout", "-s", "INT", "1800", *serve]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as server:
            try:
                ask = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", port, "-U", "shoal"]
                end = time.monotonic() + PATIENCE_S
                while subprocess.run(ask).returncode != 0:
                    assert server.poll() is None and time.monotonic() < end
                    time.sleep(0.05)
                yield f"postgresql://shoal:{PASSWORD}@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(2)

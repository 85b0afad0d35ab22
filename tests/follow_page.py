"""Follows a page of the manual as a reader would, in the current folder: follow_page.py PAGE."""

import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from cluster import eventually, mortal

BLOCK = re.compile(
    r'^(?:<!-- Not run by the tests: (.*) -->\n)?```(\w*)(?: title="(.*)")?\n((?s:.*?))^```', re.M
)
# A reader gives each of these a terminal of its own. It is ready once it has printed the text.
SERVERS = {
    "etcd ": "ready to serve client requests",
    "shoal up ": "shoal://",
    "shoal serve ": "Now serving",
    "torchrun ": "Now serving",
}


class Block(NamedTuple):
    why_not_run: str
    language: str
    file: str
    code: str


def blocks_of(page):
    return [Block(*found) for found in BLOCK.findall(Path(page).read_text())]


def sign_of_readiness(line):
    return next((text for start, text in SERVERS.items() if line.startswith(start)), None)


def start_server(line, stack):
    """Returns a function that says whether it is ready."""
    log = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "log"
    with log.open("w") as output:
        command = mortal("bash", "-c", f"exec {line}")
        process = stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output))
    stack.callback(process.terminate)

    def is_ready():
        assert process.poll() is None, log.read_text()
        return sign_of_readiness(line) in log.read_text()

    return is_ready


def run_shell(code, stack):
    if not any(map(sign_of_readiness, code.splitlines())):
        subprocess.run(["bash", "-euc", code], check=True)
        return
    starting = []
    for line in code.splitlines():
        if not sign_of_readiness(line):
            run_shell(line, stack)
            continue
        starting.append(start_server(line, stack))
        if not line.startswith("shoal serve"):  # Those wait for each other.
            eventually(starting[-1])
    eventually(lambda: all(is_ready() for is_ready in starting))


def follow(page):
    variables = {"__name__": "__main__"}
    with ExitStack() as stack:
        for block in blocks_of(page):
            if block.file:
                Path(block.file).write_text(block.code)
            elif block.language == "python" and not block.why_not_run:
                exec(compile(block.code, page, "exec"), variables)
            elif block.language == "sh" and not block.why_not_run:
                run_shell(block.code, stack)
            sys.stdout.flush()


if __name__ == "__main__":
    follow(sys.argv[1])

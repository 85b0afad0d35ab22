"""Tab, pressed in real shells."""

import fcntl
import os
import pty
import re
import select
import shutil
import subprocess
import termios
from pathlib import Path

import pytest

from support import PATIENCE_S, SHOAL, cli

SHELLS = {
    "bash": (["--norc", "-i"], "source <(shoal completion bash)"),
    "zsh": (["-f", "-i"], "autoload compinit; compinit -uD; source <(shoal completion zsh)"),
    "fish": (["--no-config", "-i"], "shoal completion fish | source"),
}


@pytest.fixture(scope="module", params=SHELLS)
def typed(request, tmp_path_factory):
    """Types a command into a terminal, and returns the words that it has come to."""
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    flags, setup = SHELLS[request.param]
    folder, home = tmp_path_factory.mktemp("folder"), tmp_path_factory.mktemp("home")
    (folder / "my.graph").mkdir()
    for name in ("edges of mine.csv", "odd$(touch evaluated)"):
        (folder / name).touch()
    screen, terminal = pty.openpty()
    path = f"{Path(SHOAL).parent}:{os.environ['PATH']}"
    shell = subprocess.Popen(
        [request.param, *flags],
        **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
        cwd=folder,
        env={"PATH": path, "HOME": str(home), "TERM": "xterm", "LANG": "C.UTF-8"},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
    )

    def run(keys):
        os.write(screen, f"{keys}; printf '<%s>' end\n".encode())
        seen = b""
        while b"<end>" not in seen:
            assert select.select([screen], [], [], PATIENCE_S)[0], seen
            seen += os.read(screen, 4096)
        return seen.decode(errors="replace")

    def typed(keys):
        # Ctrl-A and Ctrl-E go to the two ends of the line.
        seen = run(f"{keys}\x01printf '{{{{%s}}}}' \x05")
        assert not (folder / "evaluated").exists()
        return re.findall(r"\{\{([^%{}\x1b]*)\}\}", seen)

    try:
        run(setup)
        yield typed
    finally:
        shell.kill()
        shell.wait()
        os.close(screen)
        os.close(terminal)


@pytest.mark.parametrize(
    ("keys", "last"),
    [
        ("shoal nei\t", "neighbors"),
        ("shoal --vers\t", "--version"),
        ("shoal info my\t", "my.graph"),
        ("shoal info g --no-d\t", "--no-degrees"),
        ("shoal load g --ed\t", "--edges"),
        ("shoal load g --edges ed\t", "edges of mine.csv"),
        ("shoal load g --edges a.csv od\t", "odd$(touch evaluated)"),
        ("shoal load g --tables=my\t", "--tables=my.graph"),
        ("shoal load g --mode r\t", "replace"),
        ("shoal load g --mode=a\t", "--mode=append"),
        ("shoal neighbors shoal://127.0.0.1:1 --direction o\t", "out"),
        ("shoal backup --timeout 5 shoal://127.0.0.1:1 my\t", "my.graph"),
        ("shoal propagate g --norm m\t", "mean"),
        ("shoal nodes g --type my\t", "my"),
        ("shoal tag '$(touch evaluated)' my\t", "my"),
        ("shoal completion z\t", "zsh"),
    ],
)
def test_tab(typed, keys, last):
    assert typed(keys)[-1].rstrip("/") == last


def test_every_verb_and_flag_of_the_help_is_offered():
    def offered(*words):
        return {line.split("\t")[0] for line in cli("__complete", *words).stdout.splitlines()}

    verbs = re.findall(r"^  (\S+)", cli("--help").stdout.split("Subcommands:")[1], re.MULTILINE)
    assert offered("") == set(verbs)
    for verb in verbs:
        listed = " ".join(re.findall(r"^ {2,4}(-\S+)", cli(verb, "--help").stdout, re.MULTILINE))
        assert offered(verb, "--") == set(re.findall(r"--[a-z-]+", listed)), verb

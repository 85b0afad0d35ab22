"""The manual builds, its code runs as written, and its links, paths and flags exist."""

import codeop
import os
import re
import subprocess
import sys

import pytest

from follow_page import blocks_of
from support import PATIENCE_S, ROOT, SHOAL, cli, ip, isolated

PAGES = {
    str(page.relative_to(ROOT)): page
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
MACHINES = {"a": "10.9.0.1", "b": "10.9.0.2", "c": "10.9.0.3"}


def code_of(page):
    return "".join(
        block.code
        for block in blocks_of(PAGES[page])
        if block.language in ("sh", "python") and not block.why_not_run
    )


def uses_the_network(page):
    return re.search(r"shoal up|shoal serve|ray\.init", code_of(page)) is not None


def follow(page, folder):
    """Returns what it printed."""
    if not page.startswith(("README", "docs/tutorials/")):
        usual_files = blocks_of(PAGES["docs/loading.md"])[0].code.partition("\n\n")[0]
        (folder / "messages").symlink_to(ROOT / "messages")
    else:
        usual_files = ""
    environment = os.environ | {
        "PATH": f"{SHOAL.parent}:{ROOT / 'build/tools/usr/bin'}:{os.environ['PATH']}",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_worker_niceness": "0",
    }
    options = {"cwd": folder, "env": environment, "timeout": 3 * PATIENCE_S}
    subprocess.run(["bash", "-ec", usual_files], check=True, **options)
    command = [sys.executable, ROOT / "tests/follow_page.py", PAGES[page]]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout


def pages(*, with_network):
    others = (page for page in PAGES if not page.startswith("docs/tutorials/"))
    return [page for page in others if code_of(page) and uses_the_network(page) == with_network]


@pytest.mark.parametrize("page", pages(with_network=False))
def test_a_page_runs(page, tmp_path):
    follow(page, tmp_path)


@pytest.mark.parametrize("page", pages(with_network=True))
@isolated
def test_a_page_with_servers_runs(page, tmp_path):
    for address in MACHINES.values():
        ip(f"address add {address}/32 dev lo")
    hosts = tmp_path / "hosts"
    names = {"localhost": "127.0.0.1", os.uname().nodename: "127.0.0.1", **MACHINES}
    hosts.write_text("".join(f"{address} {name}\n" for name, address in names.items()))
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
    follow(page, tmp_path)


def numbers(pattern, output):
    return [float(number) for number in re.search(pattern, output).groups()]


def test_the_pyg_tutorial_learns(tmp_path):
    output = follow("docs/tutorials/pyg.md", tmp_path)
    assert numbers(r"Right for (\d+)%", output)[0] > 85
    assert (tmp_path / "sample.png").stat().st_size > 0


def test_the_database_tutorial_beats_always_saying_no(tmp_path):
    output = follow("docs/tutorials/database.md", tmp_path)
    model, baseline = numbers(r"is right for (\d+)%.*\n.*right for (\d+)%", output)
    assert model > baseline + 5


def test_the_live_tutorial_finds_the_frauds(tmp_path):
    output = follow("docs/tutorials/live.md", tmp_path)
    frauds, others = numbers(r"frauds ([\d.]+), of the others ([\d.]+)", output)
    assert frauds > 10 * others
    assert "Now: 0 payments. At the tag: 9,800" in output


@isolated
def test_the_cluster_tutorial_gets_one_checksum(tmp_path):
    output = follow("docs/tutorials/cluster.md", tmp_path)
    checksums = re.findall(r"Checksum: (\w+)", output)
    assert checksums == checksums[:1] * 3
    assert re.search(r"7602\W+down", output)


@pytest.mark.parametrize("page", [page for page in PAGES if re.search("README|tutorials", page)])
def test_the_first_examples_can_be_pasted_at_a_prompt(page):
    """There an empty line ends a loop, and nothing else does."""
    for block in blocks_of(PAGES[page]):
        if block.language == "python" and not block.file:
            pending = []
            for line in [*block.code.splitlines(), ""]:
                pending.append(line)
                if codeop.compile_command("\n".join(pending), page):
                    pending.clear()
            assert pending == []


def test_only_these_blocks_are_not_run():
    """The tests of packages and of Kubernetes come as near to them as a test can."""
    blocks = [(page, block) for page in PAGES for block in blocks_of(PAGES[page])]
    assert {block.language for _, block in blocks} <= {"sh", "python", "text", "toml"}
    assert {page for page, block in blocks if block.why_not_run} == {
        "CONTRIBUTING.md",
        "README.md",
        "docs/engines.md",
        "docs/install.md",
    }


def test_the_manual_builds_in_strict_mode(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, timeout=3 * PATIENCE_S)
    assert "sample_neighbors" in (tmp_path / "reference/shoal.html").read_text()


def test_every_link_and_path_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for name, page in PAGES.items():
        text = page.read_text()
        for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((name, path, anchor))
        paths = re.findall(r"`((?:actors|apps|messages|runtime|tests)/[\w./]*)`", text)
        broken += [(name, path) for path in paths if not (ROOT / path).exists()]
    assert broken == []


def test_every_verb_and_flag_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES.values())
    verbs = re.findall(r"^  ([a-z][a-z-]+) ", cli("--help").stdout, re.M)
    flags = {
        flag for verb in verbs for flag in re.findall(r"--[a-z-]+", cli(verb, "--help").stdout)
    }
    assert len(verbs) > 20
    assert [verb for verb in verbs if not re.search(rf"`(shoal )?{verb}\b", manual)] == []
    assert sorted(flag for flag in flags if flag not in manual) == []

"""Writes docs/benchmarks.md: the text of page.md, with one run's tables in its places."""

import io
import os
import platform
import re
import shutil
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from string import Template

from chart import draw_chart
from workspace import HERE, WORK, note

DOCS = HERE.parents[1] / "docs"
TEMPLATE = Template((HERE / "page.md").read_text())
RESULTS = WORK / "results"


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2**30
    modes = Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
    return (
        f"{cores} cores of {model[1] if model else platform.machine()} and {memory:.0f} GiB, under "
        f"Linux {'.'.join(platform.release().split('.')[:2])}, with transparent huge pages set to "
        f"`{modes.partition('[')[2].partition(']')[0]}`"
    )


def parts_of_page() -> list[str]:
    return re.findall(r"^\$(\w+)$", TEMPLATE.template, re.M)


def write_page(measure: Callable[[str], None], rounds: int, resume: bool, skip: list[str]) -> None:
    """Each part's tables are saved as it ends, so that a failure does not cost the whole run."""
    if not resume:
        shutil.rmtree(RESULTS, ignore_errors=True)
    RESULTS.mkdir(parents=True, exist_ok=True)
    tables = {}
    for part in parts_of_page():
        saved = RESULTS / f"{part}.md"
        if saved.exists():
            tables[part] = saved.read_text().strip()
        elif part in skip:
            tables[part] = f"*This run left that out. `./dev bench --only {part}` measures it.*"
            continue
        else:
            with redirect_stdout(io.StringIO()) as output:
                measure(part)
            tables[part] = output.getvalue().strip()
            if tables[part]:
                saved.write_text(tables[part])
        print(tables[part], end="\n\n", flush=True)
    if lacking := [part for part, text in tables.items() if not text]:
        return note(f"The page was not written, because this run lacks: {', '.join(lacking)}")
    text = TEMPLATE.substitute(tables, machine=describe_machine(), rounds=rounds)
    (DOCS / "benchmarks.md").write_text(re.sub(r"-{4,}", "---", re.sub(r" {2,}\|", " |", text)))
    (DOCS / "benchmarks.svg").write_text(draw_chart(tables))
    note(f"Wrote {DOCS / 'benchmarks.md'}")

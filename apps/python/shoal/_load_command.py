"""`shoal load`, for files that only a Python library reads. The program hands over to this."""

import logging
import os
import signal
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import shoal
from shoal import _core
from shoal._loading import SWITCHES, Load, Loaded
from shoal._tables import TableLoad


def main(settings: list[str]) -> None:
    """Each setting is NAME=VALUE, and a list repeats its name."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    logging.getLogger("shoal").disabled = True
    given: dict[str, list[str]] = defaultdict(list)
    for setting in settings:
        name, _, value = setting.partition("=")
        given[name].append(value)
    try:
        loaded = _load(given)
    except shoal.Error as error:
        print(error, file=sys.stderr)
        sys.exit(2 if error.code == "invalid_argument" else 1)
    for warning in loaded.warnings:
        print(f"Warning: {warning}", file=sys.stderr, flush=True)
    os._exit(0)  # The graph is closed, and taking the interpreter apart would only cost time.


def _load(given: dict[str, list[str]]) -> Loaded:
    edges, nodes, features, declared = (
        given.pop(name, []) for name in ("edges", "nodes", "feature", "declare")
    )
    flags: dict[str, Any] = {name: value for name, (value,) in given.items()}
    for name in flags.keys() & SWITCHES:
        flags[name] = flags[name] == "true"
    target, is_dry = flags.pop("graph"), flags["dry_run"]
    row_ids = flags.pop("row_ids", None)
    tables, schema, mode = (flags.pop(name) or None for name in ("tables", "schema", "mode"))
    options: dict[str, Any] = {name: flags.pop(name) or None for name in ("tls", "config")}
    options |= {
        "threads": int(flags.pop("threads")) or None,
        "timeout": float(flags.pop("timeout")),
    }
    # A dry run takes no lock and creates nothing.
    is_new = not _core.names_cluster(target) and not (os.path.isdir(target) and os.listdir(target))
    with shoal.open(
        None if is_dry and is_new else target, readonly=is_dry and not is_new, **options
    ) as graph:
        flags["declare"], reads_ahead = declared, options["threads"] != 1
        if tables:
            of_tables = TableLoad(flags, None, reads_ahead=reads_ahead)
            loaded = of_tables.run(graph._native, tables, None, schema, mode or "upsert")
        else:
            load = Load(flags, reads_ahead=reads_ahead)
            if nodes:
                load.add_nodes(nodes)
            if edges:
                load.add_edges(edges, graph._schema())
            for feature in features:
                name, _, path = feature.partition("=")
                load.add_feature(name, path, row_ids and Path(row_ids))
            loaded = load.run(graph._native)
    if not is_dry:  # That has printed it.
        print(loaded.summary)
    sys.stdout.flush()
    return loaded

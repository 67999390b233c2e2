"""The store's folder, and the green run that waits in it until there is a database.

A green run in a fresh checkout is the commonest run in CI. It has no card to change, so it is
left as one small file, and is spared SQLite.
"""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_error_triage.system.files import replace_file

DATABASE = "triage.db"
GREEN_RUN = "green-run.json"


def prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    ignore = folder / ".gitignore"
    # A folder that already holds other things is the user's, and must not be hidden from git.
    if not ignore.exists() and all(path.name.startswith(DATABASE) for path in folder.iterdir()):
        ignore.write_text("*\n")


def keep_green_run(
    folder: Path, rootdir: str, tests: int, orders: Mapping[str, Sequence[str]]
) -> bool:
    """False if there is a database, which has to hear of the run."""
    if (folder / DATABASE).exists():
        return False
    prepare(folder)
    run = {"time": time.time(), "rootdir": rootdir, "tests": tests, "orders": orders}
    replace_file(folder / GREEN_RUN, json.dumps(run).encode())
    return True


def green_run(folder: Path) -> tuple[Any, ...] | None:
    """The waiting run's time, rootdir, number of tests and orders."""
    try:
        run = json.loads((folder / GREEN_RUN).read_bytes())
        return run["time"], run["rootdir"], run["tests"], run["orders"]
    except (OSError, ValueError, KeyError, TypeError):
        return None

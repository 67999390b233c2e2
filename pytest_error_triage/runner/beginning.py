"""Note what a run is running, and open its journal, before any of the project's code is loaded."""

from __future__ import annotations

import os
import sqlite3
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from pytest_error_triage.changes.baselines import Baselines
from pytest_error_triage.changes.identity import Snapshot, identify
from pytest_error_triage.journal.tally import Beginning
from pytest_error_triage.model import Invocation, RunIdentity
from pytest_error_triage.recording.placing import placed
from pytest_error_triage.recording.suspects import baselines_for
from pytest_error_triage.runner.run import Run
from pytest_error_triage.store.database import JOURNALS, make_folder
from pytest_error_triage.text.phrases import one_line


class Code:
    """The project as it was when the run began, and what it is to be compared with."""

    def __init__(self, run: Run) -> None:
        snapshot = identify(run.root)
        identity = placed(snapshot.identity, one_line(run.mask(run.options.triage_env or ""), 80))
        self.baselines: Baselines = baselines_for(
            run.root, identity, run.options.triage_base, run.store
        )
        identity = identity._replace(base_commit=self.baselines.base_commit)
        self.snapshot: Snapshot = snapshot._replace(identity=identity)


def open_journal(run: Run) -> bool:
    """Open it in the store, or else in a temporary folder. Tell whether it is in the store."""
    if run.store and run.runs_tests:
        with suppress(OSError, sqlite3.Error):  # storing the run will say what is wrong
            make_folder(run.store.folder)
            # The names sort by time, so that dead runs are taken up in their order.
            run.journal.open(run.store.folder / JOURNALS / f"{time.time_ns()}-{os.getpid()}")
            return True
    run.journal.open(Path(tempfile.mkdtemp(prefix="triage-")))
    return False


def beginning_of(run: Run, identity: RunIdentity | None, base: str = "") -> Beginning:
    options = run.options
    junit, report = getattr(options, "xmlpath", None), options.triage_report
    invocation = Invocation(
        cwd=run.relative(run.config.invocation_params.dir),
        rootdir=str(run.root),
        config=run.relative(run.settings_file) if run.settings_file else "",
    )
    return Beginning(
        invocation,
        identity,
        base,
        store=str(run.store.folder) if run.store else "",
        junit=str(run.path(junit)) if junit else "",
        report=str(run.path(report)) if report else "",
        verbosity=getattr(options, "verbose", 0),
        brief=options.triage_brief,
        pid=os.getpid(),
    )

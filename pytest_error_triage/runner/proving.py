"""`--triage-why`: have `error-triage why` prove a red run's causes before its reports are written.

It runs in a process of its own, with the environment that the run began with. This one holds
whatever the tests have left behind, which would be in every trial.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path

from pytest_error_triage.experiment import processes
from pytest_error_triage.model import Report
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.recording.current import with_findings
from pytest_error_triage.recording.recorder import Planned, Recorder
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.phrases import duration, one_line

#: The share of the seconds that goes to trials. The rest is for starting, and for cleaning up.
_FOR_TRIALS = 0.9
_GRACE = 0.5


def proven(
    planned: Planned,
    store: Store | None,
    root: Path,
    settings_file: Path | None,
    environ: Mapping[str, str],
    seconds: float,
) -> Report:
    """Give the report with what could be found in time. Raise Refusal if `why` could not run."""
    report = planned.report
    ids = [r.id for cause in report.causes for r in cause.records if r.is_pytest]
    if not ids:
        return report
    with processes.temporary_folder() as name:
        folder = Path(name)
        if store is None:
            store = Store(folder / "store")
            Recorder(root, store).store([planned])
        (folder / "cards").write_text("\n".join(ids), encoding="ascii")
        command = [sys.executable, "-m", "pytest_error_triage", "why", f"@{folder / 'cards'}"]
        command += [f"--state={store.folder}", f"--budget={seconds * _FOR_TRIALS}"]
        command += [f"--config={settings_file}"] if settings_file else []
        with (folder / "output").open("wb") as output:
            process = processes.start(command, output=output, env=environ, cwd=root, grace=_GRACE)
            status = processes.wait(process, seconds)
        if status not in (None, 0, 1):
            raise Refusal(one_line(processes.end_of(folder / "output").strip().rpartition("\n")[2]))
        report = with_findings(store, [report])
    if status is None:
        note = f"--triage-why used up its {duration(seconds)}; `error-triage why` can go on."
        return report._replace(notes=(*report.notes, note))
    return report

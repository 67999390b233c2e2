"""Read a journal, also one whose processes did not get to their end."""

from __future__ import annotations

import json
from pathlib import Path

from pytest_error_triage.journal import EVENTS, MAIN, WORKER
from pytest_error_triage.journal.deaths import Death
from pytest_error_triage.journal.tally import Beginning, Tally
from pytest_error_triage.model import Invocation, Record
from pytest_error_triage.model.codec import decode

_VALUES: dict[str, type] = {"began": Beginning, "invocation": Invocation, "record": Record}


def read_part(part: Path) -> Tally:
    """Read the events of one process. A line that is torn or damaged costs only itself."""
    tally = Tally()
    try:
        lines = part.with_suffix(EVENTS).read_bytes().splitlines()
    except FileNotFoundError:
        return tally
    for line in lines:
        try:
            kind, *values = json.loads(line)
            if kind in _VALUES:
                values = [decode(_VALUES[kind], values[0])]
            getattr(tally, f"on_{kind}")(*values)
        except (ValueError, TypeError, AttributeError, LookupError):
            continue
    return tally


def read(folder: Path, status: int | None = None, stopped_by: str = "") -> Tally:
    """Read a run that is over. If it died, each test that was running becomes a failure.

    Only a parent knows the `status` with which its child ended, or what it was `stopped_by`.
    """
    tally = read_part(folder / MAIN)
    if tally.status is not None:
        return tally
    root = Path(tally.beginning.invocation.rootdir)
    main = Death(folder / MAIN, root, status, stopped_by)
    records = [main.record(tally.running)] if tally.running else []
    for part in worker_parts(folder):
        if running := read_part(part).running:
            # A worker ends because its controller does.
            death = Death(part, root, status, main.signal)
            records.append(death.record(running)._replace(worker=part.name.removeprefix(WORKER)))
    for record in records or [main.record(None)]:
        tally.on_record(record)
        if record.kind == "test":
            tally.on_result(record.nodeid, "failed", record.attempts[0].seconds, record.worker)
    return tally


def worker_parts(folder: Path) -> list[Path]:
    parts = (path.with_suffix("") for path in sorted(folder.glob(f"*{EVENTS}")))
    return [part for part in parts if part.name != MAIN]

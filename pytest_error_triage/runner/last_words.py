"""Speak for a pytest process that cannot: one that is slow, was told to stop, or has crashed.

The watchdog runs this in a process of its own, where none of a test's mocks is in place.
"""

from __future__ import annotations

import os
import shutil
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pytest_error_triage.journal.deaths import DURING, Death
from pytest_error_triage.journal.reader import read_part, worker_parts
from pytest_error_triage.journal.waits import can_take_signal
from pytest_error_triage.text.phrases import duration, one_line

#: A process gets this many hundredths of a second to print its stack.
_WAITS = 50


def name_slow_test(part: Path) -> None:
    tally = read_part(part)
    if running := tally.running:
        if can_take_signal(tally.beginning.pid):
            _ask_for_stacks([part])
        death = Death(part, Path(tally.beginning.invocation.rootdir), None)
        frames, stack = death.stack()
        lasted = duration(round(time.time() - death.began))
        place = f", at {frames[-1]}" if frames else ""
        line = f"triage: SLOW {running.nodeid} has been {DURING[running.phase]} for {lasted}{place}"
        if read_part(part).running == running:  # unless it has gone on meanwhile
            print(f"\n{one_line(line, 1000)}\n{stack}".rstrip(), file=sys.stderr, flush=True)


def report_dead_run(part: Path, *, had_ended: bool) -> None:
    """Write the reports of a run that was stopped, or that `had_ended` before it crashed."""
    from pytest_error_triage.junit.write import remove_report
    from pytest_error_triage.recording.dead_runs import record_dead_run, settings_of
    from pytest_error_triage.runner.faults import Faults
    from pytest_error_triage.runner.outputs import Outputs
    from pytest_error_triage.store.store import Store
    from pytest_error_triage.text.masking import Masker

    beginning, faults = read_part(part).beginning, Faults()
    _ask_for_stacks(worker_parts(part.parent))
    # A run that had ended is in the store, and the next command adds its crash.
    store = Store(Path(beginning.store)) if beginning.store and not had_ended else None
    root = Path(beginning.invocation.rootdir)
    results, report = record_dead_run(part.parent, root, store, faults.guard)
    if had_ended and Path(beginning.junit).is_file():
        # The file has more than the journal does, so it is added to and not replaced.
        remove_report(Path(beginning.junit))
        results = read_part(part).results()
    outputs = Outputs(beginning, Masker(os.environ), faults.guard)
    outputs.write(report, results, strict=settings_of(results).junit.strict)
    os.chdir(root)  # it was started in the journal's folder, where no module can shadow another
    shutil.rmtree(part.parent, ignore_errors=True)
    sys.stdout.write("\n")
    outputs.show(report, sys.stdout.write)
    for warning in faults.warnings.values():
        print(f"triage: warning: {warning}")


def _ask_for_stacks(parts: Sequence[Path]) -> None:
    """Have each living process print where it is. faulthandler can, even in native code."""
    asked = []
    for part in parts if hasattr(signal, "SIGURG") else ():
        with suppress(OSError):
            if (pid := read_part(part).beginning.pid) and not part.with_suffix(".gone").exists():
                os.truncate(part.with_suffix(".stack"), 0)
                os.kill(pid, signal.SIGURG)
                asked.append(part.with_suffix(".stack"))
    sizes: list[int] = []
    for _ in range(_WAITS):
        before, sizes = sizes, [path.stat().st_size for path in asked]
        if all(sizes) and sizes == before:
            return
        time.sleep(0.01)


if __name__ == "__main__":
    occasion, name = sys.argv[1:]
    with suppress(OSError):  # the terminal has gone, or the run has ended meanwhile
        if occasion == "slow":
            name_slow_test(Path(name))
        else:
            report_dead_run(Path(name), had_ended=occasion == "crashed")

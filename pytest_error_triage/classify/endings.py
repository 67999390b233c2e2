"""Verdicts on how a run ended, where no test's own error says why it is red."""

from __future__ import annotations

from pytest_error_triage.model import ErrorType, Verdict

_CRASHES = {
    "SIGSEGV": "a segmentation fault",
    "SIGABRT": "an abort",
    "SIGBUS": "a bus error",
    "SIGFPE": "a floating-point exception",
    "SIGILL": "an illegal instruction",
}
_DEATH, _GATE = "process-died", "run-failed"


def is_death(verdict: Verdict) -> bool:
    """Tell whether the test never came to its end, because its process was ended or crashed."""
    return verdict.rule == _DEATH


def is_crash(verdict: Verdict) -> bool:
    return is_death(verdict) and verdict.evidence in _CRASHES


def is_crash_signal(name: str) -> bool:
    return name in _CRASHES


def crashed(signal: str, during: str) -> Verdict:
    cause = f"crashed {during}: {_CRASHES.get(signal, 'a fatal error')} ({signal})"
    step = "Find the native code that this line calls, and what it was given."
    return _death(signal, cause, step)


def stopped(signal: str, during: str, lasted: str, *, hung: bool, in_test: bool) -> Verdict:
    """Describe what was running when its process was told to stop."""
    if hung:
        cause = f"hung {during} for {lasted}; ended by {signal}"
        return _death(signal, cause, "Find what this line waits for, or why its loop goes on.")
    cause = f"was running when {signal} ended the run, after {lasted} {during}"
    step = "Run the test by itself. If it ends, the run as a whole was stopped or too slow."
    if not in_test:
        step = "No test was running. Run it again; if it stops here again, find what it waits for."
    return _death(signal, cause, step)


def timed_out(during: str, limit: str) -> Verdict:
    cause = f"hung {during}; its timeout of {limit} ended the process"
    step = "Find what this line waits for, or why its loop goes on."
    return _death("timeout", cause, step)


def killed(during: str, hung_for: str = "") -> Verdict:
    hung = f", after it had hung for {hung_for}" if hung_for else ""
    cause = f"was killed by SIGKILL {during}{hung}"
    step = "Check the job's limits on memory and time: `dmesg` shows a kill for lack of memory."
    return _death("SIGKILL", cause, step)


def exited(status: int, during: str) -> Verdict:
    cause = f"crashed {during}: its process ended itself with status {status}"
    step = "Find the `os._exit`, or the `exit` in native code, that the test reaches."
    return _death(f"exit status {status}", cause, step)


def vanished(during: str, hung_for: str = "") -> Verdict:
    """Describe a death that left no word of itself. Only the parent process saw how it came."""
    hung = f", after it had hung for {hung_for}" if hung_for else ""
    cause = f"the process died without warning {during}{hung}: it was killed, or called os._exit"
    step = (
        "Read the job's exit status: 137 is SIGKILL, as for a limit on memory or time, and"
        " anything lower is the test's own exit."
    )
    return _death("no signal was seen", cause, step)


def _death(evidence: str, cause: str, step: str) -> Verdict:
    return Verdict(ErrorType.VALIDATION, _DEATH, evidence, cause, step, message=cause)


def coverage_missed(total: float, wanted: float, *, beside_failures: bool = False) -> Verdict:
    cause = f"coverage is {total:.2f}%, below the {wanted:g}% that --cov-fail-under asks for"
    step = "If all the tests ran, add some for the lines that the coverage report lists as missed."
    if beside_failures:
        step = "Mend the other failures first: a test that fails may leave lines unrun."
    return _gate(cause, step, "pytest-cov")


def snapshots_unused(number: str) -> Verdict:
    step = "If their tests were removed on purpose, run `pytest --snapshot-update`."
    return _gate(f"syrupy found {number} that no test used", step, "syrupy")


def status_set(who: str, status: int) -> Verdict:
    """Describe a plugin or a conftest that turned the run red by a check of its own."""
    cause = f"{who} set the exit status to {status}, by a check of its own"
    return _gate(cause, f"Read what {who} printed at the end of the run.", who)


def too_many_warnings() -> Verdict:
    cause = "there were more warnings than --max-warnings allows"
    return _gate(cause, "Mend the warnings that pytest's summary lists.", "--max-warnings")


def nothing_selected(choice: str) -> Verdict:
    cause = f"no test was selected by {choice}" if choice else "no tests were found"
    step = "Check the paths, -k and -m; `pytest --collect-only` lists what there is."
    return _gate(cause, step, "exit status 5")


def exit_called(reason: str) -> Verdict:
    return _gate(
        f"pytest.exit: {reason}", "Remove the reason that the project gave.", "pytest.exit"
    )


def stopped_early(reason: str) -> Verdict:
    return _gate(f"the run was stopped: {reason}", "Run the tests that are left.", reason)


def bad_usage(message: str) -> Verdict:
    step = "Correct the command line, or pytest's settings."
    verdict = _gate(f"pytest refused to run: {message}", step, "exit status 4")
    # A trial knows this error again by pytest's own words.
    return verdict._replace(message=message)


def collections_differ(test: str, *, only_in_order: bool) -> Verdict:
    if only_in_order:
        cause = f"xdist's workers collected {test} in different orders"
        step = "Give its parameters a fixed order: sort the set or the listing that they come from."
    else:
        cause = f"xdist's workers collected {test} with different ids"
        step = "Give its parameters ids that are the same in every process, with `ids=`."
    return _gate(cause, step, "the workers' lists of tests")


def unexplained(status: int) -> Verdict:
    cause = f"pytest ended with status {status}, and no test failed"
    return _gate(cause, "Read the end of pytest's output.", f"exit status {status}")


def _gate(cause: str, step: str, evidence: str) -> Verdict:
    return Verdict(ErrorType.VALIDATION, _GATE, evidence, cause, step, message=cause)

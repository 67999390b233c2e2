"""Read from pytest's output why it is red, where no failed test says so.

The causes are those that `pytest --triage` finds from inside the run.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from pytest_error_triage.classify import endings
from pytest_error_triage.classify.rulebook import UNRECOGNISED
from pytest_error_triage.classify.text import tracebacks_in
from pytest_error_triage.model import Failure, Verdict
from pytest_error_triage.text.phrases import command_line, count

#: pytest's last line, which counts the results. With -q it has no rule around it.
_TOTALS = re.compile(r"=* ?(no tests ran|\d+ [a-z][\w ,]*) in [\d.]+s(?: \([\d:]+\))? ?=*")
_EXIT = re.compile(r"^!+ _pytest\.outcomes\.Exit: (.*?)(?: !+)?$", re.MULTILINE)
_INTERNAL_ERROR = re.compile(r"^INTERNALERROR> ?(.*\n?)", re.MULTILINE)
_NOT_STARTED = re.compile(r"^\w*Error while loading (?:plugin|conftest) .*\n", re.MULTILINE)
_COVERAGE = re.compile(r"\nFAIL Required test coverage of ([\d.]+)% not reached\. .*: ([\d.]+)%")
_SNAPSHOTS = re.compile(r"\b(\d+) snapshots? unused\.")
_NO_REASON = Verdict(
    UNRECOGNISED.category,
    UNRECOGNISED.id,
    evidence="pytest's totals",
    cause="no test failed, and the output does not say why the command did",
    next_step="Run it as `pytest --triage`, which sees what sets the exit status.",
)


class PytestOutput:
    """The two streams of a command, of which standard output may end as pytest's does."""

    def __init__(self, out: str, err: str, argv: Sequence[str]) -> None:
        self._out, self._err, self._argv = out, err, argv
        self._last_line = out.rpartition("\n")[2]
        totals = _TOTALS.fullmatch(self._last_line)
        self._totals = totals[1] if totals else ""

    @property
    def lists_failures(self) -> bool:
        return bool(re.search(r"\d (?:failed|errors?)\b", self._totals))

    def ending(self, classify: Callable[[str], Failure]) -> Failure | None:
        """Give what made the run red besides its tests. None if the usual reading will do."""
        if not (self._totals or _EXIT.match(self._last_line)):
            heading = _NOT_STARTED.search(self._err)
            return classify(self._err[heading.end() :]) if heading else None
        if internal_error := "".join(_INTERNAL_ERROR.findall(f"{self._out}\n{self._err}")):
            return classify(internal_error)
        if exit_ := _EXIT.search(self._out):
            return Failure("call", endings.exit_called(exit_[1]))
        if self.lists_failures:
            return None  # they may be why the coverage is low, or a snapshot unused
        if verdict := self._failed_check():
            return Failure("call", verdict)
        # What is found after the totals, such as a leak, ends pytest with a traceback.
        tracebacks = list(tracebacks_in(self._err))
        if tracebacks and "_pytest" in tracebacks[-1][1]:
            return classify(tracebacks[-1][1])
        return None if self._err else Failure("call", _NO_REASON)

    def _failed_check(self) -> Verdict | None:
        if coverage := _COVERAGE.search(self._out):
            return endings.coverage_missed(float(coverage[2]), float(coverage[1]))
        if snapshots := _SNAPSHOTS.search(self._out):
            return endings.snapshots_unused(count(int(snapshots[1]), "snapshot"))
        if re.fullmatch(r"\d+ deselected(?:, \d+ warnings?)?", self._totals):
            return endings.nothing_selected(self._selection() or "-k or -m")
        # A usage error also runs no test, and says why on standard error.
        if re.fullmatch(r"no tests ran|\d+ warnings?", self._totals) and "ERROR: " not in self._err:
            return endings.nothing_selected("")
        return None

    def _selection(self) -> str:
        """Give the command's -k and -m. The first -m of `python -m pytest` is Python's."""
        words: list[str] = []
        for flag, value in sorted(pairwise(self._argv)):
            if flag in ("-k", "-m") and value != "pytest":
                words += (flag, value)
        return command_line(words)

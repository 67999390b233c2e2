"""The finding of `error-triage diagnose`."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pytest_error_triage.model.runs import Condition


class NotTried(NamedTuple):
    """An experiment that was not run."""

    title: str
    reason: str


class Diagnosis(NamedTuple):
    """What `error-triage diagnose` found."""

    verdict: Literal["always-fails", "flaky", "order-dependent", "passes"]
    #: The shortest command that reproduces the failure.
    command: str
    #: The fewest earlier tests after which it fails, in order.
    polluters: tuple[str, ...] = ()
    #: What was run, and what was seen.
    detail: str = ""
    #: What decides its result, where an experiment has proved that: "order", "clock" and so on.
    kind: str | None = None
    #: What the polluters or the setter left changed.
    state: str = ""
    #: The test after which it passes, if it fails alone.
    setter: str | None = None
    #: The usual repair for its kind.
    repair: str = ""
    #: All that `command` runs, in order, where that is more than the test.
    tests: tuple[str, ...] = ()
    #: Those under which `command` runs it.
    conditions: tuple[Condition, ...] = ()
    #: The command that differs from `command` in one thing, and under which it passes.
    passing_command: str = ""
    #: The experiments that found nothing, and those that could not be run, as "titles (reason)".
    tried: tuple[str, ...] = ()
    not_tried: tuple[str, ...] = ()
    #: How many times pytest was started.
    runs: int = 0
    #: How it fails under `command`.
    error: str = ""
    #: What was seen and could not be proved, in sentences.
    leads: tuple[str, ...] = ()
    #: For `timing`: the shortest delay, in seconds, under which it was seen to fail.
    margin: float | None = None

    def without(self, experiments: Iterable[NotTried]) -> "Diagnosis":
        """Note the experiments that were not run, so that each reason is given once."""
        titles: dict[str, list[str]] = {}
        for title, reason in dict.fromkeys(experiments):
            titles.setdefault(reason, []).append(title)
        entries = (f"{'; '.join(alike)} ({reason})" for reason, alike in titles.items())
        return self._replace(not_tried=tuple(entries))

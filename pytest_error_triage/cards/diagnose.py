"""Diagnose a card, any other test, or the tests that a branch has changed."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.cards.project import Project
from pytest_error_triage.changes.comparison import since_base
from pytest_error_triage.experiment.changed_tests import changed_tests
from pytest_error_triage.experiment.flakiness import diagnosis
from pytest_error_triage.experiment.flakiness.screening import screen
from pytest_error_triage.experiment.flakiness.trials import NATURAL, DeadlinePassed, Subject, Trials
from pytest_error_triage.model import Card, Diagnosis, Invocation, digest
from pytest_error_triage.model.codec import masked
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan import diagnosed_step, pytest_command
from pytest_error_triage.text.phrases import count, duration

#: How many hash seeds and random seeds are tried, each in a process of its own.
RUNS = 24
#: The budget in seconds, unless ten times the recorded run is more.
BUDGET = 100


class Diagnosed(NamedTuple):
    nodeid: str
    diagnosis: Diagnosis


class Diagnoser:
    """Runs diagnoses in one project. Each method raises Refusal where a test cannot be run."""

    def __init__(
        self,
        project: Project,
        *,
        runs: int = RUNS,
        budget: float | None = None,
        progress: Callable[[str], object] = lambda line: None,
        status: Callable[[str], object] = lambda text: None,
    ) -> None:
        """`progress` gets a sentence for each step, and `status` a few words for each run."""
        self._project, self._runs, self._budget = project, runs, budget
        self._progress, self._status = progress, status

    def test(self, name: str) -> Diagnosed:
        """Diagnose a card or a node id. A test that has a card gets the diagnosis put on it."""
        project, card = self._project, self._card(name)
        if card is None:
            return self._diagnose(Subject(project.root, self._nodeid(name), self._invocation()))
        if not card.record.is_pytest:
            raise Refusal(f"card {card.id} is not a pytest test, so it cannot be diagnosed")
        order, run = project.store.order(card), project.store.identity(card.run)
        before = order[: order.index(card.nodeid)] if card.nodeid in order else []
        subject = Subject(project.root, card.nodeid, card.invocation, card.record, tuple(before))
        if run:
            subject = subject._replace(conditions=run.conditions, time=run.time)
        with project.store.claim([card.id], "diagnose"):
            found = self._diagnose(subject)
            project.store.change(card.id, lambda card: _with_diagnosis(card, found.diagnosis))
        return found

    def changed_since(self, ref: str) -> list[Diagnosed]:
        """Diagnose the tests that were added or changed since the merge base with `ref`."""
        root, invocation = self._project.root, self._invocation()._replace(cwd=".")
        hunks = since_base(root, ref)
        if not hunks:
            return []
        try:
            suite = self._trials(Subject(root, "", invocation)).collect()
        except DeadlinePassed:
            raise Refusal("collecting the tests took all the time; raise --budget") from None
        edited = {hunk.path for hunk in hunks}
        if (
            not suite.complete
            or (suite.records and not suite.collected)
            or edited & {*suite.records}
        ):
            broken = next(iter(edited & {*suite.records}), "")
            raise Refusal(
                f"cannot collect the tests: {self._project.mask(suite.why_absent(broken))}"
            )
        tests = changed_tests(root, hunks, suite.collected)
        if not tests:
            return []
        self._progress(f"{count(len(tests), 'test')} added or changed since {ref}.")
        trials = self._trials(Subject(root, tests[0], invocation))
        screening = screen(trials, tests, suite.collected, self._progress)
        found = {}
        for subject in screening.suspects:
            self._progress(f"{subject.nodeid} failed.")
            found[subject.nodeid] = one = self._diagnose(subject).diagnosis
            if one.verdict == "passes" and NATURAL.issuperset(dict(subject.conditions)):
                detail = "it failed once among the changed tests, and never again"
                found[subject.nodeid] = one._replace(verdict="flaky", detail=detail)
        for test in (test for test in tests if test not in found):
            passes = screening.passes[test]
            found[test] = Diagnosis(
                "passes",
                pytest_command([test], trials.invocation, exact=True),
                detail=f"it passed {count(passes, 'run')}" if passes else "it never ran to its end",
                tried=screening.tried,
                not_tried=screening.not_tried,
                runs=trials.runs,
            )
        return [Diagnosed(test, found[test]) for test in tests]

    def _trials(self, subject: Subject) -> Trials:
        budget = self._budget or max(BUDGET, 10 * subject.invocation.seconds)
        return Trials(subject, seeds=self._runs, budget=budget, status=self._status)

    def _diagnose(self, subject: Subject) -> Diagnosed:
        trials, nodeid, mask = self._trials(subject), subject.nodeid, self._project.mask
        try:
            seen = trials.baseline
        except DeadlinePassed:
            raise Refusal(
                f"{nodeid} did not end within {duration(trials.budget)}: it hangs, or it needs"
                " a larger --budget"
            ) from None
        if subject.record is None and seen.order and nodeid not in seen.order:
            if len(seen.order) == 1:
                return self._diagnose(subject._replace(nodeid=seen.order[0]))
            some = "".join(f"\n  {test}" for test in seen.order[:10])
            raise Refusal(f"{nodeid} has {len(seen.order)} tests; name one of them:{some}")
        if seen.outcomes.get(nodeid) == "skipped":
            raise Refusal(f"{nodeid} is skipped or xfailed here, so its runs show nothing")
        if trials.failed_in(seen) is None or (seen.complete and nodeid not in seen.outcomes):
            reason = mask(seen.why_absent(nodeid)) or "there is no such test"
            raise Refusal(f"cannot run {nodeid}: {reason}")
        if seen.left_out:
            self._progress(f"Not replayed: {' '.join(seen.left_out)}.")
        if seen.left_out or subject.invocation.masked:
            self._progress("PYTEST_ADDOPTS can supply an option that the test needs.")
        return Diagnosed(nodeid, masked(diagnosis.diagnose(trials, self._progress), mask))

    def _card(self, name: str) -> Card | None:
        """Find the card that a name stands for. A node id or a path need not have one."""
        project = self._project
        if "::" in name or Path(name).exists():
            return next(iter(project.store.cards([digest(self._nodeid(name))])), None) or next(
                iter(project.store.cards([digest(name)])), None
            )
        return project.find([name])[0]

    def _nodeid(self, name: str) -> str:
        """Turn a name from the working folder, or from the root, into a node id."""
        root = self._project.root
        path, separator, rest = name.partition("::")
        local = Path(os.path.normpath(Path.cwd() / path))
        if local.exists() and local.is_relative_to(root):
            return local.relative_to(root).as_posix() + separator + rest
        return name

    def _invocation(self) -> Invocation:
        """Give a test without a card the options of the last run, which the project may need."""
        report = self._project.store.last_report()
        if report and report.invocation and all(r.kind != "command" for r in report.records):
            return report.invocation
        return Invocation()


def _with_diagnosis(card: Card, found: Diagnosis) -> Card:
    # The step of an earlier diagnosis may name a cause that has been cleared.
    step = None if card.diagnosis and card.diagnosis.verdict != "always-fails" else card.step
    reopened = card.status == "resolved" and found.polluters
    return card._replace(
        diagnosis=found,
        step=diagnosed_step(found, step),
        command=found.command,
        status="failed" if reopened else card.status,
    )

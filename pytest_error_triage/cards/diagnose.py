"""Diagnose a card, any other test, or the tests that a branch has changed."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.cards.project import Project
from pytest_error_triage.changes.comparison import since_base
from pytest_error_triage.classify import meanings
from pytest_error_triage.experiment.flakiness import diagnosis
from pytest_error_triage.experiment.flakiness.changed_tests import changed_tests
from pytest_error_triage.experiment.flakiness.screening import screen
from pytest_error_triage.experiment.flakiness.trials import NATURAL, Subject, Trials
from pytest_error_triage.experiment.lab import Lab, OutOfBudget
from pytest_error_triage.experiment.trial import results_of, same_check
from pytest_error_triage.model import Card, Diagnosis, Invocation, card_id
from pytest_error_triage.model.codec import masked
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan import diagnosed_step, pytest_command
from pytest_error_triage.text.phrases import command_line, count, duration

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
        lab: Lab,
        *,
        runs: int = RUNS,
        budget: float | None = None,
        status: Callable[[str], object] = lambda text: None,
    ) -> None:
        """`status` gets a few words for each run."""
        self._project, self._lab, self._runs, self._budget = project, lab, runs, budget
        self._progress, self._status = lab.progress, status

    def test(self, name: str) -> Diagnosed:
        """Diagnose a card or a node id. A test that has a card gets the diagnosis put on it."""
        project, card = self._project, self._card(name)
        if card is None:
            return self._diagnose(Subject(project.root, self._nodeid(name), self._invocation()))
        with project.store.claim([card.id], "diagnose"):
            found = self.card(card)
            project.store.change(card.id, lambda card: with_diagnosis(card, found))
        return Diagnosed(card.nodeid, found)

    def card(self, card: Card) -> Diagnosis:
        """Diagnose a card, with the order and the conditions of its run. Nothing is stored."""
        project = self._project
        if not card.record.is_pytest:
            raise Refusal(f"card {card.id} is not a pytest test, so it cannot be diagnosed")
        order, run = project.store.order(card), project.store.identity(card.run)
        before = order[: order.index(card.nodeid)] if card.nodeid in order else []
        record = card.record
        if meanings.is_from_another_test(record.verdict):
            record = record._replace(needs=())  # that test is for the experiment to find
        before = [test for test in before if test not in record.needs]
        subject = Subject(project.root, card.nodeid, card.invocation, record, tuple(before))
        if run:
            subject = subject._replace(conditions=run.conditions, time=run.time)
        return self._diagnose(subject).diagnosis

    def changed_since(self, ref: str) -> list[Diagnosed]:
        """Diagnose the tests that were added or changed since the merge base with `ref`."""
        root, invocation = self._project.root, self._invocation()
        hunks = since_base(root, ref)
        if not hunks:
            return []
        if invocation.selection:
            self._progress(f"As in the last run, only: {command_line(invocation.selection)}")
        suite = self._collect(invocation, {hunk.path for hunk in hunks})
        tests = changed_tests(root, hunks, suite)
        if not tests:
            return []
        self._progress(f"{count(len(tests), 'test')} added or changed since {ref}.")
        trials = self._trials(Subject(root, tests[0], invocation))
        with self._lab.within(trials.budget):
            screening = screen(trials, tests, suite, self._progress)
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
                runs=trials.runs,
            ).without(screening.not_tried)
        return [Diagnosed(test, found[test]) for test in tests]

    def _collect(self, invocation: Invocation, edited: set[str]) -> tuple[str, ...]:
        trials = self._trials(Subject(self._project.root, "", invocation))
        try:
            with self._lab.within(trials.budget):
                suite = trials.collect()
        except OutOfBudget:
            raise Refusal("collecting the tests took all the time; raise --budget") from None
        broken = min(edited.intersection(suite.records), default="")
        if broken or not suite.complete or (suite.records and not suite.collected):
            reason = self._project.mask(suite.why_absent(broken))
            raise Refusal(f"cannot collect the tests: {reason}")
        return suite.collected

    def _trials(self, subject: Subject, *, in_place: bool = False) -> Trials:
        budget = self._budget or max(BUDGET, 10 * subject.invocation.seconds)
        run = self._lab.run_in_place if in_place else self._lab.run
        return Trials(subject, run, seeds=self._runs, budget=budget, status=self._status)

    def _diagnose(self, subject: Subject) -> Diagnosed:
        trials, nodeid, mask = self._trials(subject), subject.nodeid, self._project.mask
        with self._lab.within(trials.budget):
            try:
                trials = self._where_it_can_run(trials)
            except OutOfBudget:
                raise Refusal(
                    f"{nodeid} did not end within {duration(trials.budget)}: it hangs, or it needs"
                    " a larger --budget"
                ) from None
            seen = trials.baseline
            if subject.record is None and seen.order and nodeid not in seen.order:
                if len(seen.order) == 1:
                    return self._diagnose(subject._replace(nodeid=seen.order[0]))
                some = "".join(f"\n  {test}" for test in seen.order[:10])
                raise Refusal(f"{nodeid} has {len(seen.order)} tests; name one of them:{some}")
            self._check_control(trials)
            if seen.left_out:
                self._progress(f"Not replayed: {' '.join(seen.left_out)}.")
            if seen.left_out or subject.invocation.masked:
                self._progress("PYTEST_ADDOPTS can supply an option that the test needs.")
            return Diagnosed(nodeid, masked(diagnosis.diagnose(trials, self._progress), mask))

    def _where_it_can_run(self, in_copy: Trials) -> Trials:
        """Run the control. Go to the project itself if the test needs what the copy lacks."""
        fails = in_copy.failed_in(in_copy.baseline)
        is_sound = fails is False or (fails and in_copy.subject.record)
        if is_sound or not self._lab.scratch.left_out:
            return in_copy
        in_place = self._trials(in_copy.subject, in_place=True)
        if in_place.failed_in(in_place.baseline) is fails:
            return in_copy
        missing = ", ".join(self._lab.scratch.left_out)
        self._progress(f"It does not run in a copy without {missing}, so it runs in the project.")
        return in_place

    def _check_control(self, trials: Trials) -> None:
        """Refuse a test that neither passes alone nor has the card's error."""
        seen, nodeid, mask = trials.baseline, trials.nodeid, self._project.mask
        if seen.outcomes.get(nodeid) == "skipped":
            raise Refusal(f"{nodeid} is skipped or xfailed here, so its runs show nothing")
        result = results_of(seen, nodeid, trials.subject.record, same_check)[-1]
        if result.other:
            raise Refusal(
                f"{nodeid} does not have its card's error here: {mask(result.reason)};"
                " `error-triage retry` records it as it is now"
            )
        if result.fails is None or (seen.complete and nodeid not in seen.outcomes):
            reason = mask(seen.why_absent(nodeid)) or "there is no such test"
            raise Refusal(f"cannot run {nodeid}: {reason}")

    def _card(self, name: str) -> Card | None:
        """Find the card that a name stands for. A node id or a path need not have one."""
        project = self._project
        if "::" in name or Path(name).exists():
            cards = project.store.cards([card_id(self._nodeid(name))])
            return next(iter(cards or project.store.cards([card_id(name)])), None)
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


def with_diagnosis(card: Card, found: Diagnosis) -> Card:
    # The step of an earlier diagnosis may name a cause that has been cleared.
    step = None if card.diagnosis and card.diagnosis.verdict != "always-fails" else card.step
    reopened = card.status == "resolved" and found.polluters
    return card._replace(
        diagnosis=found,
        step=diagnosed_step(found, step),
        command=found.command,
        status="failed" if reopened else card.status,
    )

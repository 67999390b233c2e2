"""Run the experiments in the order of their priority, and word what came of them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.kinds import experiments
from pytest_error_triage.experiment.flakiness.trials import NATURAL, Setup, Trials
from pytest_error_triage.experiment.lab import OutOfBudget
from pytest_error_triage.model import Diagnosis
from pytest_error_triage.model.diagnosis import NotTried
from pytest_error_triage.plan import pytest_command
from pytest_error_triage.text.phrases import count, duration, one_line

#: Each sign of a kind makes it this many times as likely. Each turn in vain halves that.
CLUE_WEIGHT = 4
#: The part of the budget for which an experiment may search, before others get their turn.
TURN = 0.1


class _LongRunAhead(Exception):
    """The experiment's next run might use up the budget, so the others should go first."""


class _TurnIsOver(Exception):
    """The experiment has searched for so long that another may now be likelier."""


def diagnose(trials: Trials, progress: Callable[[str], object]) -> Diagnosis:
    """Find what decides the result of a test that is known to run. `progress` gets sentences."""
    search = _Search(trials, progress)
    with suppress(OutOfBudget):
        search.run()
    tried = _titles(search.done)
    if search.found:
        return _found(trials, *search.found)._replace(tried=tried)
    return _nothing_found(trials)._replace(tried=tried).without(search.not_tried())


class _Search:
    def __init__(self, trials: Trials, progress: Callable[[str], object]) -> None:
        self._trials, self._progress = trials, progress
        self.found: tuple[Experiment, Finding] | None = None
        #: The experiments that found nothing.
        self.done: list[Experiment] = []
        self._waiting = experiments(trials)
        self._put_off: list[Experiment] = []
        self._out_of_reach: list[Experiment] = []
        self._obstructed: list[Experiment] = []
        self._turns: Counter[Experiment] = Counter()
        self._false_leads: dict[Experiment, list[Setup]] = defaultdict(list)

    def run(self) -> None:
        trials = self._trials
        if trials.usually_fails:  # one failure may be bad luck, and all else would be read by it
            trials.run(Setup(), again=True)
        if trials.noisy:
            trials.give_up_misleading_forks()
        usually_fails = trials.usually_fails
        self._progress(f"Alone, it {'fails' if usually_fails else 'passes'}.")
        while ready := list(filter(self._is_ready, self._waiting)):
            quick = [experiment for experiment in ready if experiment not in self._put_off]
            self._give_turn(max(quick or ready, key=self._priority), may_be_long=len(quick) < 2)
            if self.found and not self.found[1].is_weak:
                return
            was_misled = any(self._false_leads.values()) and trials.give_up_misleading_forks()
            if was_misled or usually_fails != trials.usually_fails:  # its first runs were unlucky
                usually_fails = trials.usually_fails
                self._start_again()
        if not self.found:  # what is held still may be what hides the failure
            trials.run(Setup(held=False))

    def _start_again(self) -> None:
        self._waiting, self.done = experiments(self._trials), []
        self._out_of_reach, self._obstructed = [], []

    def not_tried(self) -> list[NotTried]:
        reasons = []
        for title in _titles([experiment for experiment in self._waiting if experiment.applies()]):
            reason = f"the {duration(self._trials.budget)} ran out; see --budget"
            reasons.append(NotTried(title, reason))
        for experiment in self._obstructed:
            reasons.append(NotTried(experiment.title, experiment.obstacle()))
        for title in _titles(self._out_of_reach):
            reasons.append(NotTried(title, "it was seen to use nothing that these change"))
        return reasons

    def _is_ready(self, experiment: Experiment) -> bool:
        if self.found:
            # Only a better answer is wanted now, and not at any price.
            touches, levers = self._trials.touches, experiment.levers
            is_unused = levers and touches.complete and not touches.uses(*levers)
            is_long_shot = (experiment.is_cold or is_unused) and not experiment.signs()
            if is_long_shot or experiment.kind == self.found[0].kind:
                return False
        return experiment.applies()

    def _priority(self, experiment: Experiment) -> float:
        """Weigh how likely an experiment is to find something against the time that it takes."""
        # What the failing run had takes one run to try. If that matters, nothing is likelier.
        if not experiment.obstacle() and any(map(self._trials.changes, experiment.as_recorded())):
            return math.inf
        weight = float(CLUE_WEIGHT ** experiment.signs() / 2 ** self._turns[experiment])
        return experiment.share * weight / max(experiment.seconds(), 0.001)

    def _give_turn(self, experiment: Experiment, *, may_be_long: bool) -> None:
        if not experiment.can_reach_it():
            self._out_of_reach.append(experiment)
        elif experiment.obstacle():
            self._obstructed.append(experiment)
        else:
            if not self._turns[experiment]:
                self._progress(f"Trying {experiment.title} ...")
            try:
                finding = self._conduct(experiment, may_be_long=may_be_long)
            except _LongRunAhead:
                self._put_off.append(experiment)
                return
            except _TurnIsOver:
                self._turns[experiment] += 1
                return
            if finding:
                self.found = experiment, finding
            else:
                self.done.append(experiment)
        self._waiting.remove(experiment)

    def _conduct(self, experiment: Experiment, *, may_be_long: bool) -> Finding | None:
        """Go through the setups. Those of an earlier turn are remembered, and cost nothing."""
        trials, false_leads = self._trials, self._false_leads[experiment]
        usually_fails, end = trials.usually_fails, trials.spent + TURN * trials.budget
        for setup in experiment.setups():
            if not trials.seen[setup] and not may_be_long:
                if trials.is_long(setup):
                    raise _LongRunAhead
                if trials.spent > end:
                    raise _TurnIsOver
            if setup in false_leads or not trials.changes(setup):
                continue
            lead = f"It {'passed' if usually_fails else 'failed'} {trials.describe(setup)}"
            self._progress(f"{lead}; checking why ...")
            try:
                if finding := experiment.explain(setup):
                    return finding
            except OutOfBudget:
                trials.leads.append(f"{lead}, but the time ran out before that was confirmed.")
                raise
            if usually_fails:
                trials.run(Setup(), again=True)
            false_leads.append(setup)
            if len(false_leads) >= experiment.most_false_leads:
                break
            if usually_fails != trials.usually_fails:
                break
        return None


def _found(trials: Trials, experiment: Experiment, finding: Finding) -> Diagnosis:
    proof = finding.proof
    detail = (
        f"it {finding.claim}: {proof.failures} of {proof.pairs} runs failed one way,"
        f" and {proof.passes} of {proof.pairs} passed the other"
    )
    return Diagnosis(
        "order-dependent" if finding.polluters or finding.setter else "flaky",
        _command(trials, proof.failing),
        finding.polluters,
        detail,
        kind=experiment.kind,
        state=finding.state,
        setter=finding.setter,
        repair=experiment.repair,
        tests=proof.failing.tests,
        conditions=trials.conditions(proof.failing),
        passing_command=_command(trials, proof.passing),
        runs=trials.runs,
        error=_error(trials, proof.failing),
        margin=finding.margin,
    )


def _nothing_found(trials: Trials) -> Diagnosis:
    """Count the runs that chance alone could have brought about, and say what they rule out."""
    results: list[bool] = []
    for setup, seen_there in trials.seen.items():
        if setup.tests or not NATURAL.issuperset(dict(setup.conditions)):
            continue
        # Runs under the same held seeds are no independent samples.
        judged = map(trials.failed_in, seen_there[:1] if setup.held else seen_there)
        known = [failed for failed in judged if failed is not None]
        # Nor are those that share the held hash seed, so they count only with the other result.
        if setup.conditions and not setup.is_cold:
            known = [failed for failed in known if failed is not trials.usually_fails]
        results += known
    failures, runs = sum(results), len(results)
    detail = f"it failed {failures} of {count(runs, 'run')} alone"
    found = Diagnosis("flaky", _command(trials, Setup(held=False)), runs=trials.runs)
    if 0 < failures < runs:
        detail += ", and no experiment showed why"
    elif trials.noisy or _changed_after_others(trials):
        detail += ", and had the other result in an experiment that proved nothing"
    else:
        found = found._replace(verdict="always-fails" if failures else "passes")
        # The rate at which so many equal results would still come up one time in twenty
        rate, other = 1 - 0.05 ** (1 / runs), "passes" if failures else "fails"
        detail += f"; a test that {other} by chance in under {rate:.0%} of runs could do the same"
    leads = tuple(dict.fromkeys(trials.leads))
    return found._replace(detail=detail, leads=leads, error=_error(trials, Setup()))


def _changed_after_others(trials: Trials) -> bool:
    """Tell whether the result was another with neighbours that a real run may give it."""
    orders = (s for s, runs in trials.seen.items() if runs and s.tests.count(trials.nodeid) == 1)
    real = [setup for setup in orders if {*dict(setup.conditions)} <= {"beside"}]
    return any(map(trials.changes, real))


def _command(trials: Trials, setup: Setup) -> str:
    invocation = trials.invocation
    if len(trials.tests(setup)) > 1 or "repeat" in dict(setup.conditions):
        invocation = invocation._replace(options=(*invocation.options, *trials.baseline.overrides))
    return pytest_command(trials.tests(setup), invocation, trials.conditions(setup), exact=True)


def _error(trials: Trials, setup: Setup) -> str:
    """Give the error of the test's latest failure in a setup, with or without held seeds."""
    runs = []
    for other, seen_there in trials.seen.items():
        if other.tests == setup.tests and {*other.conditions} <= {*setup.conditions}:
            runs += seen_there
    failing = [seen for seen in runs if True in trials.failures_in(seen)]
    records = [seen.records[trials.nodeid] for seen in failing if trials.nodeid in seen.records]
    return one_line(records[-1].verdict.error) if records else ""


def _titles(some: list[Experiment]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(experiment.title for experiment in some))

"""Run the experiments in the order of their priority, and word what came of them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import suppress

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.kinds import experiments
from pytest_error_triage.experiment.flakiness.trials import NATURAL, Setup, Trials
from pytest_error_triage.experiment.lab import OutOfBudget
from pytest_error_triage.model import Diagnosis
from pytest_error_triage.model.diagnosis import NotTried
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.plan import pytest_command
from pytest_error_triage.text.phrases import count, duration, one_line

#: An experiment is given up when so many changes of result have turned out not to be its kind.
MOST_FALSE_LEADS = 3
#: Each sign of a kind makes it this many times as likely.
CLUE_WEIGHT = 4


class _LongRunAhead(Exception):
    """The experiment's next run might use up the budget, so the others should go first."""


def diagnose(trials: Trials, progress: Callable[[str], object]) -> Diagnosis:
    """Find what decides the result of a test that is known to run. `progress` gets sentences."""
    usually_fails, evidence = trials.usually_fails, _evidence(trials)
    progress(f"Alone, it {'fails' if usually_fails else 'passes'}.")
    waiting = [experiment for experiment in experiments(trials) if not experiment.obstacle()]
    done: list[Experiment] = []
    put_off: list[Experiment] = []
    with suppress(OutOfBudget):
        while ready := [experiment for experiment in waiting if experiment.applies()]:
            quick = [experiment for experiment in ready if experiment not in put_off]
            experiment = max(quick or ready, key=lambda experiment: _priority(experiment, evidence))
            progress(f"Trying {experiment.title} ...")
            try:
                finding = _conduct(experiment, progress, may_be_long=len(quick) < 2)
            except _LongRunAhead:
                put_off.append(experiment)
                continue
            if finding:
                return _found(trials, experiment, finding)._replace(tried=_titles(done))
            waiting.remove(experiment)
            done.append(experiment)
            if usually_fails and not trials.usually_fails:  # its first run was an unlucky one
                usually_fails, waiting, done = False, waiting + done, []
        # What is held still may be what hides the failure.
        trials.run(Setup(held=False))
    not_tried = []
    for title in _titles([experiment for experiment in waiting if experiment.applies()]):
        not_tried.append(NotTried(title, f"the {duration(trials.budget)} ran out; see --budget"))
    for experiment in experiments(trials):
        if experiment.obstacle() and experiment.applies():
            not_tried.append(NotTried(experiment.title, experiment.obstacle()))
    return _nothing_found(trials)._replace(tried=_titles(done)).without(not_tried)


def _conduct(
    experiment: Experiment, progress: Callable[[str], object], *, may_be_long: bool
) -> Finding | None:
    trials, false_leads = experiment.trials, 0
    usually_fails = trials.usually_fails
    for setup in experiment.setups():
        if not may_be_long and trials.is_long(setup):
            raise _LongRunAhead
        if not trials.changes(setup):
            continue
        lead = f"It {'passed' if usually_fails else 'failed'} {trials.describe(setup)}"
        progress(f"{lead}; checking why ...")
        try:
            if finding := experiment.explain(setup):
                return finding
        except OutOfBudget:
            trials.leads.append(f"{lead}, but the time ran out before that was confirmed.")
            raise
        if usually_fails:
            trials.run(Setup(), again=True)
        false_leads += 1
        if false_leads == MOST_FALSE_LEADS or usually_fails != trials.usually_fails:
            break
    return None


def _priority(experiment: Experiment, evidence: str) -> float:
    """Weigh how likely an experiment is to find something against the time that it takes."""
    # What the failing run had takes one run to try. If that matters, nothing is likelier.
    if any(map(experiment.trials.changes, experiment.as_recorded())):
        return math.inf
    signs = bool(re.search(experiment.clues, evidence, re.I)) + 2 * experiment.is_indicated()
    return experiment.share * float(CLUE_WEIGHT**signs) / max(experiment.seconds(), 0.001)


def _evidence(trials: Trials) -> str:
    """Gather the test's errors, its file, and the project's files that it imports or failed in."""
    subject = trials.subject
    records = filter(None, (subject.record, trials.baseline.records.get(subject.nodeid)))
    failures = [record.failure for record in records]

    def read(path: str) -> str:
        with suppress(OSError, ValueError):
            return (subject.root / path).read_text(encoding="utf-8", errors="replace")
        return ""

    source = read(file_of(subject.nodeid))
    modules = re.findall(r"(?m)^(?:from|import) (\w[\w.]*)", source)
    paths = {f"{top}{name.replace('.', '/')}.py" for name in modules for top in ("", "src/")}
    paths |= {frame.path for failure in failures for frame in failure.frames}
    return "\n".join([source, *map(read, paths), *(failure.text for failure in failures)])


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
    )


def _nothing_found(trials: Trials) -> Diagnosis:
    """Count the runs that chance alone could have brought about, and say what they rule out."""
    results = [
        failed
        for setup, runs in trials.seen.items()
        if not setup.tests and NATURAL.issuperset(dict(setup.conditions))
        # Runs under the same held seeds are no independent samples.
        for failed in map(trials.failed_in, runs[:1] if setup.held else runs)
        if failed is not None
    ]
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
    """Tell whether the result was another in an order that a real run may have."""
    orders = (s for s, runs in trials.seen.items() if runs and s.tests.count(trials.nodeid) == 1)
    return any(trials.changes(setup) for setup in list(orders) if not setup.conditions)


def _command(trials: Trials, setup: Setup) -> str:
    invocation = trials.invocation
    if len(trials.tests(setup)) > 1 or "repeat" in dict(setup.conditions):
        invocation = invocation._replace(options=(*invocation.options, *trials.baseline.overrides))
    return pytest_command(trials.tests(setup), invocation, trials.conditions(setup), exact=True)


def _error(trials: Trials, setup: Setup) -> str:
    """Give the error of the test's latest failure in a setup, with or without held seeds."""
    runs = (*trials.seen[setup._replace(held=True)], *trials.seen[setup])
    failing = [seen for seen in runs if True in trials.failures_in(seen)]
    records = [seen.records[trials.nodeid] for seen in failing if trials.nodeid in seen.records]
    return one_line(records[-1].verdict.error) if records else ""


def _titles(some: list[Experiment]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(experiment.title for experiment in some))

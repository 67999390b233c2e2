"""Try many tests at once, so that only those that waver need a diagnosis of their own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from pytest_error_triage.experiment.flakiness.kinds import experiments
from pytest_error_triage.experiment.flakiness.trials import Setup, Subject, Trials
from pytest_error_triage.experiment.lab import OutOfBudget
from pytest_error_triage.model import Condition
from pytest_error_triage.model.diagnosis import NotTried

#: A setup that repeats one test very often repeats them all about so many times in total.
MOST_REPETITIONS = 300


class Screening(NamedTuple):
    #: Each test that failed, with the way in which it first did.
    suspects: list[Subject]
    #: For each test, how often it passed.
    passes: dict[str, int]
    tried: tuple[str, ...]
    not_tried: tuple[NotTried, ...]


def screen(
    trials: Trials, tests: Sequence[str], suite: Sequence[str], progress: Callable[[str], object]
) -> Screening:
    """Run `tests` together in both orders, under each condition, and after the other tests."""
    suspects: dict[str, Subject] = {}
    passes = dict.fromkeys(tests, 0)
    stages = {"both orders": [Setup(tests=tuple(tests)), Setup(tests=tuple(tests[::-1]))]}
    tried: list[str] = []
    with suppress(OutOfBudget):
        stages |= _stages(trials, tuple(tests), suite)
        for title, setups in stages.items():
            progress(f"Trying {title} ...")
            for setup in setups:
                if trials.seen[setup]:
                    continue
                seen = trials.run(setup)
                for test in tests:
                    results = seen.results.get(test, ())
                    passes[test] += "passed" in results
                    if "failed" in results or seen.last_started == test:
                        before = setup.tests[: setup.tests.index(test)]
                        subject = trials.subject._replace(nodeid=test, before=before)
                        suspects.setdefault(test, subject._replace(conditions=setup.conditions))
            tried.append(title)
    late = [title for title in stages if title not in tried]
    not_tried = [NotTried(title, "the time ran out; see --budget") for title in late]
    for experiment in experiments(trials):
        if experiment.obstacle():
            not_tried.append(NotTried(experiment.title, experiment.obstacle()))
    return Screening(list(suspects.values()), passes, tuple(tried), tuple(not_tried))


def _stages(
    trials: Trials, tests: tuple[str, ...], suite: Sequence[str]
) -> Iterator[tuple[str, list[Setup]]]:
    most = max(2, MOST_REPETITIONS // len(tests))
    touches = trials.touches_in(Setup(tests=tests))
    for experiment in sorted(experiments(trials), key=lambda e: -e.share / e.runs):
        if experiment.levers and not touches.may_use(*experiment.levers):
            continue
        if experiment.screens and not experiment.obstacle():
            setups = (_limited(setup.conditions, most) for setup in experiment.screening_setups())
            yield experiment.title, [Setup(conditions, tests) for conditions in setups]
    chosen = set(tests)
    if rest := tuple(test for test in suite if test not in chosen):
        yield "the other tests before it", [Setup(tests=rest + tests)]


def _limited(conditions: tuple[Condition, ...], most: int) -> tuple[Condition, ...]:
    return tuple(
        Condition(name, str(min(int(value), most)) if name == "repeat" else value)
        for name, value in conditions
    )

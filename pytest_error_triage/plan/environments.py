"""Say in which environments a cause's tests fail, in which they pass, and what differs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_error_triage.model import Cause, Report, RunIdentity, RunResults
from pytest_error_triage.model.environments import Environment, Environments, environment_of
from pytest_error_triage.plan.grouping import signature

DIFFERENCES_NAMED = 8


class Sighting(NamedTuple):
    """The result of one test in one run of the same code."""

    run: RunIdentity
    #: That of its error. Empty if it passed.
    signature: str = ""


#: By node id, oldest first.
Sightings = Mapping[str, Sequence[Sighting]]


def sightings_in(runs: Sequence[RunResults]) -> dict[str, list[Sighting]]:
    """Gather how each test that failed in one of these runs fared in all of them."""
    found: dict[str, list[Sighting]] = {r.nodeid: [] for run in runs for r in run.records}
    for run in runs:
        if run.identity is None:
            continue
        for nodeid in found.keys() & run.passed:
            found[nodeid].append(Sighting(run.identity))
        for record in run.records:
            error = "" if record.outcome == "recovered" else signature(record.failure)
            found[record.nodeid].append(Sighting(run.identity, error))
    return found


def with_environments(report: Report, sightings: Sightings) -> Report:
    causes = (compared(cause, sightings) for cause in report.causes)
    return report._replace(causes=tuple(causes))


def compared(cause: Cause, sightings: Sightings) -> Cause:
    """Add the environments to a cause, if its tests have run in more than one."""
    seen = [(record, s) for record in cause.records for s in sightings.get(record.nodeid, ())]
    runs = {id(sighting.run): sighting.run for _, sighting in seen}
    where = {key: environment_of(run) for key, run in runs.items()}
    # A file from plain pytest does not say where it ran, so nothing can be set against it.
    known = {environment for environment in where.values() if any(environment)}
    if len(known) < 2:
        return cause
    failed: dict[Environment, RunIdentity] = {}
    passed: dict[Environment, RunIdentity] = {}
    red = set()
    errors = {signature(record.failure) for record in cause.records}
    for _, sighting in seen:
        environment = where[id(sighting.run)]
        if environment not in known:
            continue
        if not sighting.signature:
            passed[environment] = sighting.run
            continue
        red.add(environment)
        if sighting.signature in errors:
            failed[environment] = sighting.run
    passed = {environment: run for environment, run in passed.items() if environment not in red}
    if not failed:
        return cause
    differences = tuple(_differences(list(failed.values()), list(passed.values()), cause))
    found = Environments(_names(failed, known), _names(passed, known), differences)
    # A proof, a red base or a flake says more than that another job passed.
    settled = cause.origin in ("base", "flaky") or any(s.proven for s in cause.suspects)
    origin = "environment" if passed and not settled else cause.origin
    return cause._replace(environments=found, origin=origin)


def _names(some: Iterable[Environment], known: set[Environment]) -> tuple[str, ...]:
    # By length too, so that 3.9 comes before 3.10.
    ordered = sorted(some, key=lambda each: (each.name, len(each.python), each))
    return tuple(environment.among(known - {environment}) for environment in ordered)


def _differences(
    failed: Sequence[RunIdentity], passed: Sequence[RunIdentity], cause: Cause
) -> Iterator[str]:
    """Name each thing of which no failing run has a version that a passing one has."""
    if not passed:
        return
    red, green = list(map(_versions, failed)), list(map(_versions, passed))
    text = cause.records[0].failure.text.lower()

    def likeliest_first(name: str) -> tuple[bool, bool, str]:
        return name != "Python", name.replace("-", "_") not in text, name

    lines = []
    for name in sorted(set().union(*red, *green), key=likeliest_first):
        here, there = ({each.get(name) or "absent" for each in side} for side in (red, green))
        if here.isdisjoint(there):
            lines.append(f"{name} {', '.join(sorted(here))} (not {', '.join(sorted(there))})")
    yield from lines[:DIFFERENCES_NAMED]
    if len(lines) > DIFFERENCES_NAMED:
        yield f"{len(lines) - DIFFERENCES_NAMED:,} more"


def _versions(run: RunIdentity) -> dict[str, str]:
    return {**dict(run.packages), **dict(run.conditions), "Python": run.python}

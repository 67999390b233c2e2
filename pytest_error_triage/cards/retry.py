"""Run the tests of some cards again, and update the same cards."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from pytest_error_triage.cards.conditions import (
    describe_code,
    describe_differences,
    describe_unknowns,
    restorable,
)
from pytest_error_triage.cards.project import Project
from pytest_error_triage.cards.retry_results import options_missed, result_text
from pytest_error_triage.changes.identity import Snapshot, for_storage, identify
from pytest_error_triage.command.run import CommandRunner
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.experiment.world import Observation, Watch, World
from pytest_error_triage.model import Card, Condition, ErrorType, Report, RunIdentity, RunResults
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.text.phrases import count

T = TypeVar("T")


class RetryResult(NamedTuple):
    #: As it was before the retry.
    card: Card
    resolved: bool
    #: What happened, to follow the node id: "failed again: ...".
    message: str
    #: The test passed. The store may have kept its card open all the same.
    passed: bool = False


class Retried(NamedTuple):
    """What a retry found."""

    results: list[RetryResult]
    #: One for each process in which something failed.
    reports: list[Report]
    #: Sentences on how the retry still differed from the failing run.
    notes: list[str]

    @property
    def succeeded(self) -> bool:
        return not self.reports and all(result.resolved for result in self.results)


def retry(
    project: Project,
    cards: Sequence[Card],
    *,
    restore: bool = True,
    in_order: bool = False,
    progress: Callable[[str], object] = lambda line: None,
    output: Callable[[str], object] | None = None,
) -> Retried:
    """Retry cards, in as few processes as their options and conditions allow.

    With `restore`, tests get the conditions of the run in which they failed, and of their
    diagnosis. With `in_order`, all that ran before them runs first. `progress` gets sentences as
    each process starts, and `output` what the tests print.

    Raise StoreError if a card is in use.
    """
    _ = project.settings  # bad settings stop the retry before any card is touched
    with (
        project.store.claim([card.id for card in cards], "retry"),
        Lab(project.root, progress=progress) as lab,
    ):
        project.store.change_each(
            [c.id for c in cards if c.status == "skipped"], _no_longer_skipped
        )
        return _Retry(project, lab, restore, in_order, output).run(cards)


def _no_longer_skipped(card: Card) -> Card:
    return card._replace(status="escalated" if card.escalation else "failed")


class _Retry:
    def __init__(
        self,
        project: Project,
        lab: Lab,
        restore: bool,
        in_order: bool,
        output: Callable[[str], object] | None,
    ) -> None:
        self._project, self._restore, self._in_order = project, restore, in_order
        self._lab, self._progress, self._output = lab, lab.progress, output
        self._found = Retried([], [], [])
        self._identity = cache(project.store.identity)
        self._here = cache(lambda: identify(project.root).identity)
        self._restored = cache(self._restorable)

    def run(self, cards: Sequence[Card]) -> Retried:
        tests = []
        for card in cards:
            if card.record.kind == "foreign":
                self._result(card, "comes from another test runner; run it again there.")
            elif card.record.kind == "run":
                self._result(card, "is a whole run's failure; the next green run resolves it.")
            elif card.record.kind == "command":
                self._run_command(card)
            else:
                tests.append(card)
        batches = deque(_grouped(tests, self._batch_key))
        while batches:
            batches.extendleft(reversed(self._run_tests(batches.popleft())))
        return self._found._replace(notes=list(dict.fromkeys(self._found.notes)))

    def _batch_key(self, card: Card) -> object:
        if self._in_order:
            return card.run, card.record.worker, self._conditions(card)
        if _needed_tests(card):
            return card.id
        return card.invocation._replace(seconds=0, selection=()), self._conditions(card)

    def _restorable(self, run: int) -> tuple[Condition, ...]:
        then = self._identity(run)
        return restorable(then, self._here()) if then else ()

    def _conditions(self, card: Card) -> tuple[Condition, ...]:
        # A change of the environment is what mends a PERMANENT failure.
        if not self._restore or card.record.verdict.category is ErrorType.PERMANENT:
            return ()
        found = card.diagnosis
        provoking = found.conditions if found and found.kind and not self._in_order else ()
        return _merged(self._restored(card.run), provoking)

    def _result(
        self, card: Card, message: str, *, resolved: bool = False, passed: bool = False
    ) -> None:
        self._found.results.append(RetryResult(card, resolved, message, passed or resolved))

    def _run_command(self, card: Card) -> None:
        project = self._project
        self._progress(f"Retrying {card.nodeid} ...")
        runner = CommandRunner(
            project.root, project.settings, project.mask, project.store, self._progress
        )
        try:
            ran = runner.retry(card)
        except Refusal as refusal:
            self._result(card, f"could not run, and the card stays open: {refusal}")
            return
        if ran.stopped:
            raise KeyboardInterrupt
        if ran.status:
            self._found.reports.append(ran.report)
            self._result(card, f"failed again, with status {ran.status}.")
        else:
            self._result(card, "passed; the card is resolved.", resolved=True)

    def _run_tests(self, cards: Sequence[Card]) -> list[list[Card]]:
        """Run a batch in one process. If that dies, return the smaller batches to run instead."""
        project, conditions, tests = self._project, self._conditions(cards[0]), self._tests(cards)
        self._announce(cards, tests, conditions)
        snapshot = identify(project.root)
        world = World(project.root, cards[0].invocation, tuple(tests), conditions=conditions)
        # A retry is a run of the user's own, so it happens where the failing one did.
        seen = self._lab.run_in_place(world._replace(reruns=True, watch=Watch(output=self._output)))
        if not seen.complete and len(smaller := _split(cards, seen.last_started)) > 1:
            return smaller
        snapshot = for_storage(snapshot.with_stale(seen.stale), project.root, project.mask)
        now = snapshot.identity
        now = now._replace(conditions=_merged(now.conditions, conditions))
        self._record(cards, seen, snapshot._replace(identity=now))
        still_open = project.store.open_cards(card.id for card in cards) or {}
        for card in cards:
            has_passed = seen.outcomes.get(card.nodeid) == "passed"
            # The store decides, and a test may have a card in another environment too.
            left = still_open.get(card.id)
            text = result_text(card, seen, left, now, in_order=self._in_order)
            resolved = has_passed and left is None
            self._result(card, project.mask(text), resolved=resolved, passed=has_passed)
        self._found.notes.extend(options_missed(cards[0], seen))
        for same_run in _grouped(cards, lambda card: card.run):
            passed = [card for card in same_run if seen.outcomes.get(card.nodeid) == "passed"]
            self._found.notes.extend(map(project.mask, self._compare(same_run, passed, now)))
        return []

    def _tests(self, cards: Sequence[Card]) -> list[str]:
        """List what has to run for these cards, in order."""
        nodeids = dict.fromkeys(card.nodeid for card in cards)
        before: Sequence[str] = _needed_tests(cards[0])
        if self._in_order:
            order = self._project.store.order(cards[0])
            last = max((place for place, name in enumerate(order) if name in nodeids), default=0)
            before = order[:last]
        return list(dict.fromkeys([*before, *nodeids]))

    def _announce(
        self, cards: Sequence[Card], tests: Sequence[str], conditions: Sequence[Condition]
    ) -> None:
        what = cards[0].nodeid if len(cards) == 1 else count(len(cards), "card")
        others = len(tests) - len(cards)
        after = f", with {count(others, 'other test')}" if others else ""
        self._progress(f"Retrying {what}{after} ...")
        if conditions:
            shown = (f"{name}={value}" if value else f"no {name}" for name, value in conditions)
            self._progress(f"As when it failed: {', '.join(shown)} (--here does without).")

    def _record(self, cards: Sequence[Card], seen: Observation, snapshot: Snapshot) -> None:
        project, invocation = self._project, cards[0].invocation
        ran = {*(card.nodeid for card in cards), *seen.order}
        if ran.isdisjoint(seen.outcomes):
            return
        results = RunResults(
            snapshot.identity,
            invocation._replace(rootdir=str(project.root)),
            [record for record in seen.records.values() if record.nodeid in ran],
            passed=seen.with_outcome("passed"),
            skipped=seen.with_outcome("skipped"),
            orders={"": seen.order},
            contents=snapshot.contents,
        )
        recorder = Recorder(project.root, project.store, project.settings, mask=project.mask)
        report = recorder.record(results, "retry")
        if report.causes:
            self._found.reports.append(report)

    def _compare(
        self, cards: Sequence[Card], passed: Sequence[Card], now: RunIdentity
    ) -> Iterator[str]:
        """Say how the retry differed from the one run in which these cards failed."""
        then = self._identity(cards[0].run)
        if then is None:
            return
        in_ci = self._project.store.is_imported(cards[0].run)
        who = "CI" if in_ci else "The failing run"
        found = describe_differences(who, then, now, cards[0].record.failure.text)
        # The other categories are expected to end without an edit.
        bugs = [card for card in passed if card.record.verdict.category is ErrorType.VALIDATION]
        unexplained = bugs if then.code and then.code == now.code and not found else []
        if in_ci:
            yield from describe_code(who, then, now)
        yield from found
        if in_ci or unexplained:
            yield from describe_unknowns(who, then)
        for card in unexplained[:1]:
            yield f"The same code passed here. To see why: error-triage diagnose {card.id}"


def _split(cards: Sequence[Card], died_at: str) -> list[list[Card]]:
    """Set apart the test that took a process down, or else each file, as an import may have."""
    if died_at:
        return _grouped(cards, lambda card: card.nodeid == died_at)
    return _grouped(cards, lambda card: file_of(card.nodeid))


def _merged(first: Iterable[Condition], later: Iterable[Condition]) -> tuple[Condition, ...]:
    return tuple({condition.name: condition for condition in (*first, *later)}.values())


def _grouped(members: Iterable[T], key: Callable[[T], object]) -> list[list[T]]:
    groups: dict[object, list[T]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return list(groups.values())


def _needed_tests(card: Card) -> tuple[str, ...]:
    """List the tests without which a card's test does not fail."""
    diagnosed = (card.diagnosis.tests or card.diagnosis.polluters) if card.diagnosis else ()
    return (*card.record.needs, *diagnosed)

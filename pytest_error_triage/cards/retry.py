"""Run the tests of some cards again, and update the same cards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pytest_error_triage.cards.project import Project
from pytest_error_triage.changes.identity import identify, settle
from pytest_error_triage.command.run import CommandRunner
from pytest_error_triage.experiment.child import Observation, observe
from pytest_error_triage.model import Card, Report
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan import build_report
from pytest_error_triage.text.phrases import count


class RetryResult(NamedTuple):
    #: As it was before the retry.
    card: Card
    resolved: bool
    #: What happened, to follow the node id: "failed again: ...".
    message: str


class Retried(NamedTuple):
    """What a retry found."""

    results: list[RetryResult]
    #: One for each process in which something failed.
    reports: list[Report]

    @property
    def succeeded(self) -> bool:
        return not self.reports and all(result.resolved for result in self.results)


def retry(
    project: Project,
    cards: Sequence[Card],
    *,
    progress: Callable[[str], object] = lambda line: None,
) -> Retried:
    """Retry cards, in as few processes as their options allow.

    `progress` gets a sentence as each process starts. Raise StoreError if a card is in use.
    """
    _ = project.settings  # bad settings stop the retry before any card is touched
    with project.store.claim([card.id for card in cards], "retry"):
        project.store.change_each([c.id for c in cards if c.status == "skipped"], _taken_up)
        return _Retry(project, progress).run(cards)


def _taken_up(card: Card) -> Card:
    return card._replace(status="escalated" if card.escalation else "failed")


class _Retry:
    def __init__(self, project: Project, progress: Callable[[str], object]) -> None:
        self._project, self._progress = project, progress
        self._found = Retried([], [])

    def run(self, cards: Sequence[Card]) -> Retried:
        batches: dict[object, list[Card]] = {}
        for card in cards:
            if card.record.kind == "foreign":
                self._note(card, "comes from another test runner; run it again there.")
            elif card.record.kind == "command":
                self._run_command(card)
            else:
                shared = card.invocation._replace(seconds=0, selection=())
                batches.setdefault(card.id if _polluters(card) else shared, []).append(card)
        for batch in batches.values():
            self._run_tests(batch)
        return self._found

    def _note(self, card: Card, message: str, *, resolved: bool = False) -> None:
        self._found.results.append(RetryResult(card, resolved, message))

    def _run_command(self, card: Card) -> None:
        project = self._project
        self._progress(f"Retrying {card.nodeid} ...")
        runner = CommandRunner(
            project.root, project.settings, project.mask, project.store, self._progress
        )
        try:
            ran = runner.retry(card)
        except Refusal as refusal:
            self._note(card, f"could not run, and the card stays open: {refusal}")
            return
        if ran.stopped:
            raise KeyboardInterrupt
        if ran.status:
            self._found.reports.append(ran.report)
            self._note(card, f"failed again, with status {ran.status}.")
        else:
            self._note(card, "passed; the card is resolved.", resolved=True)

    def _run_tests(self, cards: Sequence[Card]) -> None:
        project, invocation = self._project, cards[0].invocation
        what = cards[0].nodeid if len(cards) == 1 else count(len(cards), "card")
        self._progress(f"Retrying {what} ...")
        if invocation.masked:
            self._progress(
                "An option that held a secret was not stored; PYTEST_ADDOPTS can supply it."
            )
        snapshot = identify(project.root)
        nodeids = [card.nodeid for card in cards]
        seen = observe(project.root, invocation, nodeids, reruns=True)
        if not seen.complete and len(cards) > 1:  # one of them takes the process down
            for card in cards:
                self._run_tests([card])
            return
        snapshot = settle(snapshot, project.root, project.mask)
        ran = {*nodeids, *seen.order}
        report = build_report(
            (record for record in seen.records.values() if record.nodeid in ran),
            root=project.root,
            settings=project.settings,
            invocation=invocation,
            run=snapshot.identity,
            tests=len(seen.order),
            cards=project.store.earlier(record.id for record in seen.records.values()),
        )
        if ran & seen.outcomes.keys():
            project.store.record(
                report,
                invocation._replace(rootdir=str(project.root)),
                passed=[name for name, outcome in seen.outcomes.items() if outcome == "passed"],
                skipped=[name for name, outcome in seen.outcomes.items() if outcome == "skipped"],
                orders={"": seen.order},
                retry=True,
                contents=snapshot.contents,
            )
        if report.causes:
            self._found.reports.append(report)
        still_open = project.store.earlier(card.id for card in cards) or {}
        for card in cards:
            resolved = card.id not in still_open and seen.outcomes.get(card.nodeid) == "passed"
            self._note(card, self._message(card, seen, resolved=resolved), resolved=resolved)

    def _message(self, card: Card, seen: Observation, *, resolved: bool) -> str:
        outcome = seen.outcomes.get(card.nodeid)
        if outcome == "passed" and not resolved and card.diagnosis and _polluters(card):
            return (
                "passed, but it ran alone. The card stays open until the test passes after"
                f" {card.diagnosis.polluters[0]}: `{card.diagnosis.command} --triage`."
            )
        if outcome == "passed" and card.record.kind == "collection":
            return "can be imported now; the card is resolved."
        if outcome == "passed":
            how = "alone" if len(seen.order) == 1 else "apart from its suite"
            return f"passed (it ran {how}); the card is resolved."
        if outcome == "failed":
            return f"failed again: {seen.records[card.nodeid].verdict.cause}"
        if outcome == "skipped":
            return "was skipped or xfailed, which proves nothing; the card stays open."
        if reason := seen.why_absent(card.nodeid):
            return f"could not run, and the card stays open: {self._project.mask(reason)}"
        return f"no longer exists. `error-triage delete {card.id}` removes its card."


def _polluters(card: Card) -> tuple[str, ...]:
    return card.diagnosis.polluters if card.diagnosis else ()

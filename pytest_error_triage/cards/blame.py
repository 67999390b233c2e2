"""Find out which change broke the tests of some cards, and write the proof on the cards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_error_triage.cards.project import Project
from pytest_error_triage.changes.baselines import Baselines
from pytest_error_triage.changes.clues import is_from_outside
from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.footprints import is_prose
from pytest_error_triage.changes.hunks import Hunk, undone
from pytest_error_triage.changes.identity import identify
from pytest_error_triage.changes.priors import adds_test
from pytest_error_triage.changes.suspects import hunk_of, suspect_of
from pytest_error_triage.experiment import child
from pytest_error_triage.experiment.blame import Culprits, Lead, Prover, Reason, overall
from pytest_error_triage.experiment.edits import Change, content
from pytest_error_triage.experiment.scratch import Scratch, scratch_copy
from pytest_error_triage.model import Card, Invocation, RunIdentity, Suspect
from pytest_error_triage.model.codec import masked
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan.owners import Owners
from pytest_error_triage.plan.suspected import suspect_id, suspect_step
from pytest_error_triage.text.phrases import count

#: Each test runs up to this often in each trial, within about this time, to expose a flaky one.
REPEATS, SECONDS = 5, 20
_WHY: dict[Reason, str] = {
    "passes": "it does not fail when run alone; `error-triage diagnose` looks for the reason",
    "flaky": "it is flaky; `error-triage diagnose` looks for the reason",
    "failed-before": "it does not pass with every change undone",
    "gave-up": "the search was given up; a nearer --base leaves fewer changes to try",
}


class Blamed(NamedTuple):
    """One cause, after the experiment."""

    id: str
    cards: tuple[Card, ...]
    suspects: tuple[Suspect, ...]
    #: Why there is no proof. Empty if there is one.
    why_not: str = ""


def blame(
    project: Project,
    cards: Sequence[Card],
    *,
    base: str | None = None,
    progress: Callable[[str], object] = lambda text: None,
) -> list[Blamed]:
    """Give the cards' causes, the proven ones first. The project's files are only read."""
    store = project.store
    last = store.last_report()
    now = identify(project.root).identity
    baselines = Baselines(
        project.root, now, base or (last and last.base), store.baselines, store.content
    )
    if base and baselines.problem:
        raise Refusal(baselines.problem)
    tests = {card.nodeid: card for card in cards if card.record.is_pytest}
    why_not = {card.id: "it is no pytest test" for card in cards if card.nodeid not in tests}
    histories = store.histories(tests)
    flaky = {test for test, history in histories.items() if history.flaky_failures}
    proven: list[Blamed] = []
    with store.claim([card.id for card in cards], "blame"):
        # A test that never passed has no baseline of its own, but its run had one.
        groups = baselines.of(tests, failed_before=tests, commit=last.baseline if last else "")
        for baseline, names in groups.items():
            comparison = baselines.changes(baseline)[0]
            group = [tests[name] for name in names]
            experiment = _Experiment(project, baseline, comparison, progress)
            proven += map(_recorded(project), experiment.run(group, flaky))
            why_not |= experiment.why_not
    rest: dict[tuple[str, str], list[Card]] = {}
    for card in (card for card in cards if card.id in why_not):
        rest.setdefault((card.cause, why_not[card.id]), []).append(card)
    unproven = [
        Blamed(cause, tuple(group), tuple(map(_unproven, group[0].suspects)), why)
        for (cause, why), group in rest.items()
    ]
    return sorted(proven + unproven, key=lambda found: (bool(found.why_not), -len(found.cards)))


def _unproven(suspect: Suspect) -> Suspect:
    return suspect._replace(proven=False)


def _named(hunks: Sequence[Hunk]) -> str:
    if len(hunks) > 2:
        return count(len(hunks), "hunk")
    return " and ".join(str(suspect_of(hunk)) for hunk in hunks) or "nothing"


def _is_outside(hunk: Hunk) -> bool:
    return "../" in (hunk.path[:3], hunk.renamed_from[:3])


def _recorded(project: Project) -> Callable[[Blamed], Blamed]:
    owners = Owners(project.root)

    def record(found: Blamed) -> Blamed:
        def edit(card: Card) -> Card:
            automatic = card.step and card.step.automatic
            return card._replace(
                cause=found.id,
                record=card.record._replace(cause=found.id),
                suspects=found.suspects,
                owners=owners.of(found.suspects[0].path) or card.owners,
                step=card.step if automatic else suspect_step(found.suspects, card.record),
            )

        project.store.change_each([card.id for card in found.cards], edit)
        return found

    return record


class _Experiment:
    """Tries the cards that share a baseline."""

    def __init__(
        self,
        project: Project,
        baseline: RunIdentity,
        comparison: Comparison,
        progress: Callable[[str], object],
    ) -> None:
        self._project, self._comparison, self._progress = project, comparison, progress
        self._since = f"since {baseline.commit[:7]}"
        self._seconds: dict[str, float] = {}
        #: By card id.
        self.why_not: dict[str, str] = {}

    def run(self, cards: Sequence[Card], flaky: set[str]) -> Iterator[Blamed]:
        tests = [card.nodeid for card in cards]
        # The copy ends at the root, and undoing the hunk that added a test leaves nothing to run.
        hunks = [
            hunk
            for hunk in self._comparison.hunks
            if not _is_outside(hunk) and not adds_test(hunk, tests)
        ]
        if not hunks:
            problem, text = self._comparison.problem, f"there is no change to undo {self._since}"
            self.why_not = {card.id: problem or self._with_rest(text, card) for card in cards}
            return
        hunks.sort(key=lambda hunk: (not hunk.path.endswith(".py"), is_prose(hunk.path)))
        self._seconds = {card.nodeid: card.record.attempts[-1].seconds for card in cards}
        self._progress(
            f"{count(len(cards), 'failing test')}, {count(len(hunks), 'hunk')} {self._since}"
        )
        sizes = Counter(card.cause for card in cards)
        alike: dict[tuple[object, ...], dict[str, Card]] = {}
        for card in sorted(
            cards, key=lambda c: (not c.suspects, -sizes[c.cause], c.nodeid in flaky)
        ):
            alike.setdefault((card.invocation.options, card.invocation.cwd), {})[card.nodeid] = card
        with scratch_copy(self._project.root) as scratch:
            for group in alike.values():
                yield from self._prove(scratch, hunks, group, flaky)

    def _prove(
        self, scratch: Scratch, hunks: Sequence[Hunk], cards: Mapping[str, Card], flaky: set[str]
    ) -> Iterator[Blamed]:
        invocation = next(iter(cards.values())).invocation
        # Only outcomes are read, and showing a traceback takes longer than running most tests.
        invocation = invocation._replace(options=(*invocation.options, "--tb=line"))
        suspects = {card.suspects for card in cards.values()}
        found = {each: tuple(filter(None, (hunk_of(s, hunks) for s in each))) for each in suspects}
        leads = {test: Lead(found[card.suspects], test in flaky) for test, card in cards.items()}
        prover = Prover(
            hunks, leads, lambda some, tests: self._try(scratch, invocation, some, tests)
        )
        for proof in prover.prove():
            yield self._blamed(proof, cards)
        for test, reason in prover.unproven.items():
            card, text = cards[test], _WHY[reason]
            failed = reason == "failed-before"
            self.why_not[card.id] = self._with_rest(text, card) if failed else text

    def _with_rest(self, text: str, card: Card) -> str:
        """Add what an experiment cannot undo: a service's state, other folders and packages."""
        if is_from_outside(card.record) and not card.suspects:
            return f"{text}; its error is from outside the code: {card.record.verdict.cause}"
        if outside := next(filter(_is_outside, self._comparison.hunks), None):
            text += f"; changes outside pytest's rootdir, as in {outside.path}, were not tried"
        pins = [f"{found.name}=={found.was}" for found in self._comparison.upgrades if found.was]
        more = " ..." if len(pins) > 3 else ""
        return (
            f"{text}; to try the old packages, install {' '.join(pins[:3])}{more}" if pins else text
        )

    def _try(
        self, scratch: Scratch, invocation: Invocation, hunks: Sequence[Hunk], tests: Sequence[str]
    ) -> Mapping[str, Sequence[str]]:
        seconds = sum(self._seconds[test] for test in tests)
        repeat = max(2, min(REPEATS, int(SECONDS / max(seconds, 0.001))))
        files = undone(hunks, self._comparison.files).items()
        changes = {path: Change(content(self._project.root / path), data) for path, data in files}
        # An undone hunk may leave a loop without its end.
        limit = 60 + 2 * invocation.seconds + 10 * repeat * seconds
        seen = scratch.run(
            changes, invocation, tests, repeat=repeat, conditions=child.seeds(0), timeout=limit
        )
        if not seen.complete and seen.status is not None and seen.last_started in tests:
            # That test took pytest down with it, which the others need not pay for.
            rest = [test for test in tests if test != seen.last_started]
            others = self._try(scratch, invocation, hunks, rest) if rest else {}
            return {**others, seen.last_started: ["failed"]}
        if not hunks and not seen.complete:
            why = self._project.mask(seen.why_absent(tests[0]))
            raise Refusal(f"the tests cannot be run in a copy of the project: {why}")
        results = {t: seen.results.get(t) or [seen.outcomes.get(t, "absent")] for t in tests}
        passing = sum(overall(each) == "passed" for each in results.values())
        what = _named(hunks)
        self._progress(f"with {what} undone: {passing:,} of {count(len(tests), 'test')} passed")
        return results

    def _blamed(self, proof: Culprits, cards: Mapping[str, Card]) -> Blamed:
        proven = tuple(cards[test] for test in proof.tests)
        # The run may have singled out one line of a long hunk.
        lines = {hunk_of(s, proof.hunks): s.line for s in reversed(proven[0].suspects)}
        together = " with the others" if len(proof.hunks) > 1 else ""
        reason = f"undoing it{together} turns {count(len(proven), 'test')} green"
        suspects = tuple(
            suspect_of(
                hunk, line if hunk.start <= (line := lines.get(hunk, 0)) <= hunk.end else 0
            )._replace(proven=True, reason=reason)
            for hunk in proof.hunks
        )
        suspects = masked(suspects, self._project.mask)
        return Blamed(suspect_id(suspects), proven, suspects)

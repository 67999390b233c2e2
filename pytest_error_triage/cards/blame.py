"""Find out which change broke the tests of some cards, and write that on the cards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from pytest_error_triage.cards.conditions import restorable
from pytest_error_triage.cards.findings import Blamed, record_finding
from pytest_error_triage.cards.project import Project
from pytest_error_triage.changes.authors import with_commit
from pytest_error_triage.changes.baselines import Baselines
from pytest_error_triage.changes.clues import is_from_outside
from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.expectations import is_expectation
from pytest_error_triage.changes.hunks import Hunk
from pytest_error_triage.changes.identity import identify
from pytest_error_triage.changes.suspects import IN_A_BUILD, hunk_of, suspect_of
from pytest_error_triage.classify import endings
from pytest_error_triage.experiment.blame.diff import Diff
from pytest_error_triage.experiment.blame.prover import Answer, Finding, Lead, Prover
from pytest_error_triage.experiment.lab import Lab, OutOfBudget
from pytest_error_triage.experiment.upgrades.prover import prove_upgrades
from pytest_error_triage.experiment.world import World, seeds
from pytest_error_triage.model import Card, Condition, RunIdentity, Suspect
from pytest_error_triage.model.environments import environment_of
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.model.nodeids import RUN_START
from pytest_error_triage.plan.suspected import MOST_SUSPECTS
from pytest_error_triage.system.layout import is_build_input, is_compiled_source, is_test_code
from pytest_error_triage.text.phrases import count, duration

#: Seconds for a trial before any has been timed, besides what follows from the recorded run.
FIRST_TRIAL_SECONDS = 60
_NO_HUNK_CURES = (Answer.FAILS_AT_BASE, Answer.OTHER_AT_BASE, Answer.NEEDS_BUILD, Answer.UNMET)
_ASK_DIAGNOSE = "`error-triage diagnose` looks for the reason"
_NOT_A_TEST = {
    "command": "it is no pytest test",
    "foreign": "it is no pytest test",
    "run": "it is a whole run's failure, which no single test repeats",
}


def blame(
    project: Project,
    lab: Lab,
    cards: Sequence[Card],
    *,
    base: str | None = None,
    install: bool = False,
) -> list[Blamed]:
    """Give the cards' causes, the proven ones first. The project's files are only read.

    The cards should be claimed. Each finding is written on them as soon as it is made.
    With `install`, old versions of packages are fetched, and tried in a scratch environment.
    """
    found: list[Blamed] = []
    with suppress(OutOfBudget):
        for blamed in _experiments(project, lab, cards, base, install):
            found.append(record_finding(project, blamed))
    done = {card.id for blamed in found for card in blamed.cards}
    for card in cards:
        if card.id not in done:
            # What an earlier experiment has shown still stands.
            why_not = f"the {duration(lab.budget)} ran out before there was an answer; see --budget"
            unfinished = Blamed((card,), card.suspects, why_not, card.origin)
            found.append(unfinished if card.origin else record_finding(project, unfinished))
    return sorted(_merged(found), key=lambda blamed: (bool(blamed.why_not), -len(blamed.cards)))


def _experiments(
    project: Project, lab: Lab, cards: Sequence[Card], base: str | None, install: bool
) -> Iterator[Blamed]:
    by_base: dict[tuple[str, str], dict[str, Card]] = {}
    for card in cards:
        # An upgraded plugin can keep pytest from starting.
        if card.record.is_pytest or (install and card.nodeid == RUN_START):
            environment = str(environment_of(project.store.identity(card.run)))
            key = base or _recorded_base(project, card), environment
            by_base.setdefault(key, {})[card.nodeid] = card
        else:
            yield Blamed((card,), card.suspects, _NOT_A_TEST[card.record.kind], card.origin)

    store, now = project.store, identify(project.root).identity
    last = store.last_report()
    for (ref, environment), tests in by_base.items():
        passes = partial(store.baselines, environment)
        baselines = Baselines(project.root, now, ref, passes, store.content)
        if baselines.problem and not base and last and last.base:
            # This clone lacks the recorded commit, but may have the branch.
            baselines = Baselines(project.root, now, last.base, passes, store.content)
        if base and baselines.problem:
            raise Refusal(baselines.problem)
        # A test that never passed has no baseline of its own, but its run had one.
        groups = baselines.of(tests, failed_before=tests, commit=last.baseline if last else "")
        for baseline, names in groups.items():
            comparison = baselines.changes(baseline)[0]
            is_base = baseline.id == baselines.base_commit
            experiment = _Experiment(
                project, lab, now, baseline, comparison, is_base=is_base, install=install
            )
            yield from experiment.run([tests[name] for name in names])


def _recorded_base(project: Project, card: Card) -> str:
    """Give the base of a card's run. A local branch of its name may be older or newer."""
    run = project.store.identity(card.run)
    if run and run.base_commit:
        return run.base_commit
    last = project.store.last_report()
    return last.base if last else ""


def _merged(findings: Sequence[Blamed]) -> list[Blamed]:
    """Join the findings that say the same of one cause."""
    merged: dict[tuple[str, str], Blamed] = {}
    for found in findings:
        earlier = merged.get((found.id, found.why_not))
        cards = (*earlier.cards, *found.cards) if earlier else found.cards
        merged[found.id, found.why_not] = (earlier or found)._replace(cards=cards)
    return list(merged.values())


class _Experiment:
    """Tries the cards that share a baseline, and puts what it finds into words."""

    def __init__(
        self,
        project: Project,
        lab: Lab,
        now: RunIdentity,
        baseline: RunIdentity,
        comparison: Comparison,
        *,
        is_base: bool,
        install: bool,
    ) -> None:
        """`is_base` says that the baseline is the base which the user or the run has named."""
        self._project, self._lab, self._now, self._is_base = project, lab, now, is_base
        self._baseline, self._comparison = baseline, comparison
        self._install = install
        self._has_build = bool(project.settings.experiments.build)
        self._commit = baseline.commit[:7]
        self._diff = Diff(project.root, comparison)

    def run(self, cards: Sequence[Card]) -> Iterator[Blamed]:
        hunks = count(len(self._diff.hunks), "hunk")
        since = f", {hunks} since {self._commit}" if self._commit else ""
        self._lab.progress(count(len(cards), "failing test") + since)
        self._lab.scratch.stand_in_for_installed()
        histories = self._project.store.histories(card.nodeid for card in cards)
        flaky = {test for test, history in histories.items() if history.flaky_failures}
        sizes = Counter(card.cause for card in cards)
        alike: dict[tuple[object, ...], dict[str, Card]] = {}
        for card in sorted(
            cards, key=lambda c: (not c.suspects, -sizes[c.cause], c.nodeid in flaky)
        ):
            key = card.run, card.record.kind
            alike.setdefault(key, {})[card.nodeid] = card
        for group in alike.values():
            if RUN_START in group:
                yield from self._prove_failed_start(group[RUN_START])
            else:
                yield from self._prove(group, flaky)

    def _prove_failed_start(self, card: Card) -> Iterator[Blamed]:
        unproven = Blamed((card,), card.suspects, _NOT_A_TEST["run"], card.origin)
        if self._comparison.upgrades:
            yield from self._prove_upgrades(self._world([card]), {card.id: unproven})
        else:
            yield unproven

    def _prove(self, cards: dict[str, Card], flaky: set[str]) -> Iterator[Blamed]:
        hunks, files, leads = self._diff.hunks, self._comparison.files, {}
        possible = [hunk for hunk in hunks if is_expectation(hunk, cards, files)]
        for test, card in cards.items():
            suspects = tuple(filter(None, (hunk_of(suspect, hunks) for suspect in card.suspects)))
            own = tuple(hunk for hunk in possible if is_expectation(hunk, [test], files))
            leads[test] = Lead(card.record, suspects, test in flaky, own)
        world = self._world(list(cards.values()))
        prover = Prover(self._lab, world, self._diff, leads)
        #: By card id: what is known of the tests that packages may have broken.
        waiting: dict[str, Blamed] = {}
        for finding in prover.findings():
            found = tuple(cards[test] for test in finding.tests)
            if finding.answer is Answer.PROVEN:
                blamed = self._with_commits(_proof(found, finding))
            elif finding.answer is Answer.UNMET:
                blamed = self._with_commits(self._unmet(found[0], finding, prover))
            else:
                blamed = self._unproven(found[0], finding)
            if self._install and self._comparison.upgrades and finding.answer in _NO_HUNK_CURES:
                waiting[found[0].id] = blamed
            else:
                yield blamed
        if waiting:
            yield from self._prove_upgrades(world, waiting)

    def _prove_upgrades(self, world: World, earlier: dict[str, Blamed]) -> Iterator[Blamed]:
        cards = [blamed.cards[0] for blamed in earlier.values()]
        upgrades, store = self._comparison.upgrades, self._project.store
        for found in prove_upgrades(self._lab, world, cards, upgrades, self._baseline, store):
            if found.suspects:
                yield Blamed(found.cards, found.suspects, origin="dependency")
                continue
            for card in found.cards:
                blamed = earlier[card.id]
                if found.cleared:
                    code = tuple(suspect for suspect in blamed.suspects if suspect.kind == "code")
                    blamed = blamed._replace(suspects=code)
                # With neither code nor packages left to suspect, a test that has passed is flaky.
                unexplained = found.cleared and not blamed.suspects and bool(self._baseline.time)
                yield blamed._replace(
                    why_not=f"{blamed.why_not}; {found.why_not}",
                    may_be_flaky=found.may_be_flaky or unexplained,
                )

    def _with_commits(self, found: Blamed) -> Blamed:
        root, hunks, since = self._project.root, self._diff.hunks, self._baseline.commit
        suspects = (with_commit(root, suspect, hunks, since) for suspect in found.suspects)
        return found._replace(suspects=tuple(suspects))

    def _world(self, cards: Sequence[Card]) -> World:
        """Describe the run in which these cards failed, as far as it can be had again."""
        invocation = cards[0].invocation
        seconds = sum(card.record.attempts[-1].seconds for card in cards)
        # A test that hung would use all that it is given. It gets what it had, as far as that
        # leaves time for the other trials.
        hung = any(endings.is_death(card.record.verdict) for card in cards)
        if hung:
            allowance = min(seconds, self._lab.budget / 10)
        else:
            allowance = 2 * invocation.seconds + 10 * seconds
        return World(
            self._project.root,
            # Only errors are read, and showing a traceback takes longer than running most tests.
            invocation._replace(options=(*invocation.options, "--tb=line")),
            conditions=(*seeds(0), *self._conditions(cards[0])),
            build=self._project.settings.experiments.build,
            time_limit=FIRST_TRIAL_SECONDS + allowance,
            collect_only=cards[0].record.kind == "collection",
        )

    def _conditions(self, card: Card) -> list[Condition]:
        run = self._project.store.identity(card.run)
        if run is None:
            return []
        # Compared with no conditions, a recorded hash seed counts even if this shell has it too.
        unseeded = [each for each in self._now.conditions if each.name != "PYTHONHASHSEED"]
        restored = restorable(run, self._now._replace(conditions=tuple(unseeded)))
        return [each for each in restored if each != ("PYTHONHASHSEED", "random")]

    def _unproven(self, card: Card, finding: Finding) -> Blamed:
        suspects = tuple(suspect._replace(proven=False) for suspect in self._still_there(card))
        doubted = tuple(suspect._replace(likely=False) for suspect in suspects)
        match finding.answer:
            case Answer.PASSES_HERE if self._ran_stale_copy(card):
                why_not = "it passes on the source, and failed on a copy that was installed earlier"
                return Blamed((card,), (), why_not)
            case Answer.PASSES_HERE if source := self._built_since(card):
                why_not = (
                    f"it passes with a new build, and failed with one that was older than {source};"
                    " build, and run it again"
                )
                return Blamed((card,), (), why_not)
            case Answer.PASSES_HERE if self._was_edited_since(card):
                why_not = "it passes now, and the code has changed since it failed; run it again"
                return Blamed((card,), (), why_not)
            case Answer.PASSES_HERE if python := self._other_python(card):
                here = environment_of(self._now).python
                why_not = f"it failed on Python {python}, and this is {here}; ask with {python}"
                return Blamed((card,), card.suspects, why_not, card.origin)
            case Answer.PASSES_HERE:
                why_not = f"it does not fail when run alone; {_ASK_DIAGNOSE}"
                return Blamed((card,), doubted, why_not, may_be_flaky=True)
            case Answer.FLAKY:
                why_not = f"it seems flaky, as no change decides its result; {_ASK_DIAGNOSE}"
                return Blamed((card,), doubted, why_not, may_be_flaky=True)
            case Answer.FAILS_AT_BASE:
                return self._fails_unchanged(card)
            case Answer.NEEDS_BUILD:
                return _needs_build(card, finding.hunks)
            case Answer.OTHER_AT_BASE:
                why_not = f"it could not be tried with every change undone: {finding.reason}"
                return Blamed((card,), suspects, why_not + self._old_packages())
        # A stored failure of the base still stands.
        origin = card.origin if card.origin == "base" else None
        return Blamed((card,), suspects, f"it could not be tried: {finding.reason}", origin)

    def _still_there(self, card: Card) -> list[Suspect]:
        """Leave out the changes that have been undone since, or that another branch has."""
        if self._comparison.problem or not self._was_edited_since(card):
            return list(card.suspects)
        hunks = self._diff.hunks
        return [each for each in card.suspects if each.kind != "code" or hunk_of(each, hunks)]

    def _other_python(self, card: Card) -> str:
        python = environment_of(self._project.store.identity(card.run)).python
        return "" if python == environment_of(self._now).python else python

    def _ran_stale_copy(self, card: Card) -> bool:
        run = self._project.store.identity(card.run)
        return bool(run and run.stale)

    def _built_since(self, card: Card) -> str:
        """Name the source that a card's run had not built, if the trials have another build."""
        run = self._project.store.identity(card.run)
        if run is None or run.stale_build is None:
            return ""
        is_rebuilt = self._has_build or run.stale_build != self._now.stale_build
        return run.stale_build.path if is_rebuilt else ""

    def _was_edited_since(self, card: Card) -> bool:
        """Tell whether a module has changed since a run here. Other files may be its own output."""
        store, now = self._project.store, self._now
        run = store.identity(card.run)
        if run is None or store.is_imported(card.run):
            return False
        edited = {*run.edits} ^ {*now.edits}
        is_code = any(edit.path.endswith(".py") or is_build_input(edit.path) for edit in edited)
        return run.commit != now.commit or is_code

    def _fails_unchanged(self, card: Card) -> Blamed:
        """Say what it means that a test has its error on the baseline's code."""
        # With a file that could not be undone, what ran was not the baseline's code.
        problem = self._comparison.problem or next(iter(self._comparison.unknown.values()), "")
        if problem:
            return Blamed((card,), card.suspects, problem)
        # The experiment has cleared the code.
        suspects = tuple(suspect for suspect in card.suspects if suspect.kind != "code")
        text = f"it still fails when the changes since {self._commit} are undone"
        if not self._diff.hunks:
            text = f"there is no change to undo since {self._commit or 'it last passed'}"
        if is_from_outside(card.record) and not suspects:
            outside = f"{text}; its error is from outside the code: {card.record.verdict.cause}"
            return Blamed((card,), (), outside)
        if self._comparison.upgrades:
            return Blamed((card,), suspects, text + self._old_packages())
        if python := self._comparison.python:
            return Blamed((card,), suspects, f"{text}; it last passed on Python {python.was}")
        if (stale := self._now.stale_build) and not self._has_build:
            unbuilt = f"{text}, but {stale.path} is newer than its build; build, and run it again"
            return Blamed((card,), suspects, unbuilt)
        if self._is_base:
            why_not = f"it fails in the same way at the base, {self._commit}"
            return Blamed((card,), (), why_not, "base")
        # A baseline that has a time is a run, and the test passed in that.
        if self._baseline.time:
            return Blamed((card,), suspects, text, may_be_flaky=True)
        return Blamed((card,), suspects, f"{text}; --base REF looks further back")

    def _old_packages(self) -> str:
        upgrades = self._comparison.upgrades
        if self._install or not upgrades:
            return ""
        pins = [f"{found.name} {found.was or 'removed'}" for found in upgrades]
        more = f" and {len(pins) - 3:,} more" if len(pins) > 3 else ""
        return f"; --install tries the old packages: {', '.join(pins[:3])}{more}"

    def _unmet(self, card: Card, finding: Finding, prover: Prover) -> Blamed:
        """Word a test whose new expectation no version of the code meets."""
        if is_from_outside(card.record):
            why_not = (
                f"it is new, and its error is from outside the code: {card.record.verdict.cause}"
            )
            return Blamed((card,), card.suspects, why_not)
        if not finding.hunks:
            own = tuple(suspect for suspect in card.suspects if is_test_code(suspect.path))
            why_not = "only the test changed: it ran no changed code, and fails on the old code too"
            return Blamed((card,), own, why_not, "change")
        ranked = [hunk_of(suspect, finding.hunks) for suspect in card.suspects]
        suspects = []
        for hunk in list(dict.fromkeys(filter(None, (*ranked, *finding.hunks))))[:MOST_SUSPECTS]:
            first_run = prover.reach.first_line_run(hunk, card.nodeid)
            suspect = _described(card, hunk, first_run)
            # Tests are tried one by one, and then share a row.
            if first_run:
                reason = "it runs before the failure"
            elif is_compiled_source(hunk.path):
                reason = IN_A_BUILD
            else:
                reason = "no trial has cleared it"
            likely = bool(first_run) and len(finding.hunks) == 1
            suspects.append(suspect._replace(likely=likely, reason=reason))
        # The tests of one cause say this in the same words, so that it is printed once.
        why_not = "the test is new or was edited, and does not pass on the old code either"
        return Blamed((card,), tuple(suspects), why_not, "change")


def _proof(cards: tuple[Card, ...], finding: Finding) -> Blamed:
    used = []
    for hunk in finding.used[:MOST_SUSPECTS]:
        # Its diff follows the proof's, and so is kept short.
        suspect = suspect_of(hunk, _described(cards[0], hunk).line)
        reason = "it is new, and undoing the proven change takes it out of play"
        used.append(suspect._replace(likely=False, reason=reason, used_by_proof=True))
    together = " with the others" if len(finding.hunks) > 1 else ""
    reason = f"undoing it{together} turns {count(len(cards), 'test')} green"
    if used:
        places = " and ".join(map(str, used))
        reason += f"; the slip may be in the new code that goes with it, at {places}"
    suspects = (_described(cards[0], hunk) for hunk in finding.hunks)
    proof = tuple(suspect._replace(proven=True, reason=reason) for suspect in suspects)
    return Blamed(cards, (*proof, *used), origin="change")


def _described(card: Card, hunk: Hunk, line: int = 0) -> Suspect:
    """Describe a hunk by the lines that the run has singled out in it, or else by `line`."""
    for known in card.suspects:
        if hunk_of(known, [hunk]) and hunk.start <= known.line <= hunk.end:
            suspect = suspect_of(hunk, known.line)
            return suspect._replace(diff=known.diff) if known.diff and suspect.diff else suspect
    return suspect_of(hunk, line)


def _needs_build(card: Card, inputs: Sequence[Hunk]) -> Blamed:
    paths = list(dict.fromkeys(hunk.path for hunk in inputs))
    named = ", ".join(paths[:3]) + (f" and {len(paths) - 3:,} more" if len(paths) > 3 else "")
    why_not = (
        f"the change to {named} could not be tried, as it may reach the test only through a build;"
        " name the command for that in experiments.build"
    )
    kept = [suspect for suspect in card.suspects if suspect.path in paths or suspect.name]
    return Blamed((card,), tuple(suspect._replace(proven=False) for suspect in kept), why_not)

"""Ask of some failing tests: do they fail here, do they fail at the base, and which hunks?"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple

from pytest_error_triage.changes.hunks import Hunk
from pytest_error_triage.experiment.blame.diff import Diff, has_moved
from pytest_error_triage.experiment.blame.reach import Nearness, Reach
from pytest_error_triage.experiment.confirm import confirm_in_forks
from pytest_error_triage.experiment.lab import Lab, time_limit_after
from pytest_error_triage.experiment.search import smallest_subset
from pytest_error_triage.experiment.trial import Result, Trial, run_trial, same_check
from pytest_error_triage.experiment.world import Watch, World
from pytest_error_triage.model import Failure, Record
from pytest_error_triage.plan import same_error
from pytest_error_triage.recording.past import is_cut_off
from pytest_error_triage.system.layout import is_compiled_source, is_test_code
from pytest_error_triage.text.phrases import count

#: How often a proof is switched off and on again, and how often for a test that has been flaky.
PAIRS, PAIRS_WHEN_FLAKY = 3, 5
#: The search for one test's hunks is given up after this many trials.
MOST_TRIALS = 250
#: Where the old code cannot pass a test, so many of the functions that it ran are undone singly.
MOST_SINGLES = 12
_AFTER_A_GAP = Result(None, "a test before it fails in another way")


class Answer(Enum):
    PROVEN = "undoing the hunks turns it green"
    PASSES_HERE = "it passes with nothing undone"
    FLAKY = "its result does not follow the hunks that once turned it green"
    FAILS_AT_BASE = "it has the same error with every hunk undone"
    OTHER_AT_BASE = "with every hunk undone it neither passes nor has its error"
    UNMET = "it expects something new, which neither the old nor the new code gives"
    NEEDS_BUILD = "a hunk may reach it through a build, which was not run"
    UNTRIED = "the control did not give its error, or the search was given up"


class Finding(NamedTuple):
    answer: Answer
    tests: tuple[str, ...]
    #: The proof, the inputs of the build, or the changed product code that an unmet test ran.
    hunks: tuple[Hunk, ...] = ()
    #: What a trial that showed nothing ran into.
    reason: str = ""
    #: The new code that goes with a proof, which the experiment cannot tell from the proof.
    used: tuple[Hunk, ...] = ()


class Lead(NamedTuple):
    """What is known of a failing test before any experiment."""

    record: Record
    #: Best first.
    suspects: tuple[Hunk, ...] = ()
    was_flaky: bool = False
    #: The hunks that say what it expects. Any test passes without those, so they prove nothing.
    expectations: tuple[Hunk, ...] = ()


class _OutOfTrials(Exception):
    pass


class Prover:
    """Tries tests that run in the same way and share a baseline, so that they can share trials."""

    def __init__(self, lab: Lab, world: World, diff: Diff, leads: Mapping[str, Lead]) -> None:
        """`world` has nothing undone. `leads` has the failing tests, by node id."""
        self._lab, self._world, self._diff, self._leads = lab, world, diff, leads
        expectations = {hunk for lead in leads.values() for hunk in lead.expectations}
        # An import or a fixture that a new expectation cannot do without stays with it.
        kept = set(expectations)
        for hunk in diff.hunks:
            if is_test_code(hunk.path) and diff.defines_for(hunk, expectations):
                kept.add(hunk)
        # So does the rest of its file, if the two are parts of one statement.
        for others in diff.by_file(hunk for hunk in diff.hunks if hunk not in kept):
            if diff.breaks_syntax(others):
                kept.update(others)
        self._undoable = {hunk: None for hunk in diff.hunks if hunk not in kept}
        self._known: dict[tuple[frozenset[Hunk], str], Result] = {}
        #: The errors whose values differ from run to run, such as one that holds a process id.
        self._unsteady: list[Failure] = []
        self._trials_left = MOST_TRIALS
        self._has_tried_base = False
        #: A test that fails only after another of them. Once there is one, every trial runs all.
        self._needs_company = ""
        self.reach: Reach

    def findings(self) -> Iterator[Finding]:
        """Yield one finding for each bug, and for each test without one, the cheapest first."""
        control = self._control()
        left = []
        for test, result in control.results.items():
            if result.fails:
                left.append(test)
            elif result.passes:
                yield Finding(Answer.PASSES_HERE, (test,))
            else:
                where = f"in a copy of the project{self._lab.lacking(control.seen)}"
                yield Finding(Answer.UNTRIED, (test,), reason=f"{where}, {result.reason}")
        if not left:
            return

        # One trial with all the code undone serves every test. Those that pass in it may get
        # further than they did in the control, so it also tells how long a trial can take.
        old_code = self._trial(self._undoable, list(self._leads)) if self._undoable else control
        timed = [trial.seen for trial in (control, old_code) if trial.seen.complete]
        if timed:
            self._world = self._world._replace(time_limit=time_limit_after(*timed))
        for test in [test for test in left if self._fails_at_base(test)]:
            left.remove(test)
            yield self._at_base(test)

        left.sort(key=lambda test: not old_code.results[test].passes)
        while left:
            self._trials_left = MOST_TRIALS
            try:
                finding = self._explain(left)
            except _OutOfTrials:
                reason = "the search was given up; a nearer --base leaves fewer changes to try"
                finding = Finding(Answer.UNTRIED, (left[0],), reason=reason)
            yield finding
            left = [test for test in left if test not in finding.tests]

    def _control(self) -> Trial:
        """Run the tests with nothing undone, and see what they load and run."""
        tests = list(self._leads)
        names = tuple({PurePosixPath(hunk.path).name for hunk in self._diff.hunks})
        control = self._trial((), tests, self._world._replace(watch=Watch(lines_in=names)))
        self.reach = Reach(control.seen, self._lab.scratch, self._diff)
        if all(result.fails is not None for result in control.results.values()):
            return control
        # The tracer may have changed an error, as it does that of a deep recursion.
        again = self._trial((), tests)
        for test, result in again.results.items():
            first, card = control.results[test].other, self._leads[test].record.failure
            second = result.other
            if first and second and same_check(card, second) and not same_error(first, second):
                self._unsteady.append(card)
                again.results[test] = self._known[frozenset(), test] = Result(True)
        return again

    def _fails_at_base(self, test: str) -> bool:
        """Tell whether a test has its error with all undone, its own new expectations too."""
        if self._result(self._undoable, test).passes:
            return False
        if not self._has_tried_base:
            self._has_tried_base = True
            # This is an answer by itself, so no fork may give it.
            is_known = (frozenset(self._diff.hunks), test) in self._known
            if self._lab.may_fork or not is_known:
                with self._lab.cold():
                    self._trial(self._diff.hunks, list(self._leads))
        return bool(self._result(self._diff.hunks, test).fails)

    def _at_base(self, test: str) -> Finding:
        if finding := self._not_really_undone(test):
            return finding
        record, limit = self._leads[test].record, self._world.time_limit
        had_less_time = limit is not None and limit < record.attempts[-1].seconds
        if self._result(self._diff.hunks, test).overran and (is_cut_off(record) or had_less_time):
            reason = "it outlasts a trial with every change undone too, so it may merely be slow"
            return Finding(Answer.UNTRIED, (test,), reason=reason)
        return Finding(Answer.FAILS_AT_BASE, (test,))

    def _not_really_undone(self, test: str) -> Finding | None:
        """Tell why undoing the hunks may not have changed the code that really runs."""
        if bypassed := self.reach.bypassed():
            reason = f"the tests use the project's own {bypassed}, and not the copy's"
            return Finding(Answer.UNTRIED, (test,), reason=reason)
        if self._undoable and (program := self._lab.scratch.escaped()):
            reason = (
                f"the tests start {program} without our PYTHONPATH, so nothing is undone for it"
            )
            return Finding(Answer.UNTRIED, (test,), reason=reason)
        unbuilt = [] if self._world.build else self.reach.build_inputs(self._undoable)
        return Finding(Answer.NEEDS_BUILD, (test,), tuple(unbuilt)) if unbuilt else None

    def _explain(self, tests: Sequence[str]) -> Finding:
        """Find what broke the first test, and which of the others it broke too."""
        test = tests[0]
        enough = next((hunks for hunks in self._candidates(test) if self._cures(test, hunks)), None)
        if enough is None:
            return self._without_cure(test)
        hunks = self._shrink(test, enough)
        cured = self._also_cured(hunks, tests[1:])
        if callers := self._masked_callers(test, hunks):
            hunks = [*callers, *hunks]
            cured = self._passing(hunks, cured)
        confirmed = self._confirm(hunks, [test, *cured])
        if test in confirmed:
            used = tuple(self._new_code_used(test, hunks))
            return Finding(Answer.PROVEN, tuple(confirmed), tuple(hunks), used=used)
        # It may have failed in the control only because another of the tests ran before it.
        may_need_company = len(self._leads) > 1 and not self._needs_company
        if may_need_company and self._run((), [test], self._world).results[test].passes:
            self._needs_company = test
            self._forget_trials()
            return self._explain(tests)
        if self._lab.may_fork:
            self._forget_trials()  # the forks may have misled the search
            with self._lab.cold():
                return self._explain(tests)
        return Finding(Answer.PASSES_HERE if test == self._needs_company else Answer.FLAKY, (test,))

    def _forget_trials(self) -> None:
        """Keep only the control, which is known to have run cold and with all the tests."""
        self._known = {key: self._known[key] for key in self._known if not key[0]}

    def _candidates(self, test: str) -> Iterator[list[Hunk]]:
        """Give sets of hunks whose undoing may turn a test green, the likeliest first."""
        suspects = [hunk for hunk in self._leads[test].suspects if hunk in self._undoable]
        nearness = {hunk: self.reach.nearness(hunk, test) for hunk in self._undoable}
        ranked = list(dict.fromkeys([*suspects, *sorted(nearness, key=nearness.__getitem__)]))

        def up_to(limit: Nearness) -> list[Hunk]:
            return [hunk for hunk in ranked if nearness[hunk] <= limit or hunk in suspects]

        yield suspects[:1]
        old_code = self._result(self._undoable, test)
        if not old_code.passes:
            # The old code may lack a feature that the test needs, and yet one hunk be the bug.
            yield from ([hunk] for hunk in suspects)
            functions = self._diff.by_function(up_to(Nearness.ON_LOAD))[:MOST_SINGLES]
            yield from functions
            yield from [[hunk] for group in functions for hunk in group][:MOST_SINGLES]
        for limit in (Nearness.IN_FUNCTION, Nearness.ON_LOAD, Nearness.LOADED):
            # Where all the hunks are known to do, a trial has to rule out many to be worth it.
            if not old_code.passes or 2 * len(up_to(limit)) < len(ranked):
                yield up_to(limit)
        yield ranked

    def _shrink(self, test: str, hunks: list[Hunk]) -> list[Hunk]:
        """Go from files to functions to hunks, until none of the hunks can be spared."""

        def cures(groups: list[list[Hunk]]) -> bool | None:
            return self._cures(test, list(chain(*groups)))

        for split in (self._diff.by_file, self._diff.by_function):
            hunks = list(chain(*smallest_subset(split(hunks), cures)))
        # A name's other uses came along, though the test may never reach them.
        together = self._with_companions(test, hunks)
        if len(together) > len(hunks) and self._cures_exactly(test, hunks):
            together = hunks
        return smallest_subset(together, partial(self._cures_exactly, test))

    def _masked_callers(self, test: str, hunks: Sequence[Hunk]) -> list[Hunk]:
        """Find the new code that a new test ran, and that calls a function of this proof.

        Without a new method its callers get an inherited one, which can hide a slip of theirs.
        """
        if not self._leads[test].expectations:
            return []
        callers = []
        for hunk in self._undoable:
            is_run = hunk not in hunks and self.reach.nearness(hunk, test) is Nearness.RAN
            if is_run and any(self._diff.defines_for(each, [hunk]) for each in hunks):
                callers.append(hunk)
        return callers if callers and self._cures_exactly(test, [*callers, *hunks]) else []

    def _new_code_used(self, test: str, proof: Sequence[Hunk]) -> list[Hunk]:
        """Find the new code that a test reached, and that undoing a proof takes out of play.

        Undoing a sound call cures a slip in what it calls. Where code has moved, to put the old
        copy back hides a slip in the new one.
        """
        in_play = []
        for hunk in self._undoable:
            nearness = self.reach.nearness(hunk, test)
            is_value = nearness is Nearness.ON_LOAD and self._diff.sets_a_value(hunk)
            if hunk not in proof and (nearness is Nearness.RAN or is_value):
                in_play.append(hunk)
        used = [hunk for hunk in in_play if any(has_moved(each, hunk) for each in proof)]
        in_play = [hunk for hunk in in_play if hunk not in used]
        users = [*proof, *used]
        while users:
            users = [hunk for hunk in in_play if self._diff.defines_for(hunk, users)]
            in_play = [hunk for hunk in in_play if hunk not in users]
            used += users
        return used

    def _also_cured(self, hunks: Sequence[Hunk], others: Sequence[str]) -> list[str]:
        """Pick the tests that need all these hunks undone. The rest get a proof of their own."""
        cured = self._passing(hunks, others)
        for spare in hunks if len(hunks) > 1 else ():
            need_less = self._passing([hunk for hunk in hunks if hunk != spare], cured)
            cured = [test for test in cured if test not in need_less]
        return cured

    def _confirm(self, hunks: Sequence[Hunk], tests: Sequence[str]) -> list[str]:
        def switch(fresh: bool, _: Sequence[str], on: bool, seed: int) -> dict[str, bool | None]:
            # All of them run each time, also one that has dropped out: another may depend on it.
            world = self._world.with_seeds(seed, hash_seed=fresh)._replace(fresh=fresh)
            results = self._run(() if on else hunks, tests, world, "again ").results
            return {test: result.fails for test, result in results.items()}

        was_flaky = any(self._leads[test].was_flaky for test in tests)
        # Forks share their hash seed, so they cannot rule out luck that lies in it.
        needs_other_seeds = was_flaky or any(map(self._diff.may_reorder_a_set, hunks))
        return confirm_in_forks(
            tests,
            switch,
            PAIRS_WHEN_FLAKY if was_flaky else PAIRS,
            may_fork=self._lab.may_fork and not needs_other_seeds,
        )

    def _without_cure(self, test: str) -> Finding:
        if finding := self._not_really_undone(test):
            return finding
        if self._result(self._undoable, test) == _AFTER_A_GAP:
            reason = "the tests had to run together, and one before it cannot run on the old code"
            return Finding(Answer.UNTRIED, (test,), reason=reason)
        at_base = self._result(self._diff.hunks, test)
        is_new = at_base.fails is None and at_base.other is None
        if self._leads[test].expectations and (at_base.passes or is_new):
            return Finding(Answer.UNMET, (test,), tuple(self._product_code_met(test)))
        # One pass may have been luck, so the other test's change is not called the reason.
        reason = at_base.reason or "it passed once, with another failing test's change undone too"
        return Finding(Answer.OTHER_AT_BASE, (test,), reason=reason)

    def _product_code_met(self, test: str) -> list[Hunk]:
        """List the changed product code that a test ran, or else that may have shaped its error."""
        product = [hunk for hunk in self._undoable if not is_test_code(hunk.path)]
        nearness = {hunk: self.reach.nearness(hunk, test) for hunk in product}
        nearest = min(nearness.values(), default=Nearness.RAN)
        # No run shows which native code a test has run, so all of it stays in question.
        if compiled := [hunk for hunk in product if is_compiled_source(hunk.path)]:
            return [hunk for hunk in product if nearness[hunk] is Nearness.RAN] + compiled
        if nearest is not Nearness.RAN and self._result(self._undoable, test).fails:
            return []
        # No trial has cleared what the run suspected, such as a constant that the test used.
        suspects = [hunk for hunk in self._leads[test].suspects if hunk in nearness]
        standing = [hunk for hunk in suspects if nearness[hunk] <= Nearness.ON_LOAD]
        return [hunk for hunk in product if nearness[hunk] is nearest or hunk in standing]

    def _cures(self, test: str, hunks: Sequence[Hunk]) -> bool | None:
        return self._cures_exactly(test, self._with_companions(test, hunks))

    def _with_companions(self, test: str, hunks: Sequence[Hunk]) -> list[Hunk]:
        """Keep each name's definition with its uses, but not with those that were never loaded."""

        def is_wanted(hunk: Hunk) -> bool:
            return hunk in self._undoable and self.reach.nearness(hunk, test) < Nearness.NOT_LOADED

        return self._diff.with_companions(hunks, is_wanted)

    def _cures_exactly(self, test: str, hunks: Sequence[Hunk]) -> bool | None:
        """Tell whether a test passes with these hunks undone. None if that could not be tried."""
        fails = self._result(hunks, test).fails
        return None if fails is None else not fails

    def _passing(self, hunks: Sequence[Hunk], tests: Sequence[str]) -> list[str]:
        unknown = [test for test in tests if (frozenset(hunks), test) not in self._known]
        if unknown:
            self._trial(hunks, unknown)
        return [test for test in tests if self._result(hunks, test).passes]

    def _result(self, hunks: Collection[Hunk], test: str) -> Result:
        key = frozenset(hunks), test
        if key not in self._known:
            if self._diff.breaks_syntax(hunks):
                return Result(None, "half of a statement is undone")
            self._trials_left -= 1
            if self._trials_left < 0:
                raise _OutOfTrials
            self._trial(hunks, [test])
        return self._known[key]

    def _trial(
        self, hunks: Collection[Hunk], tests: Sequence[str], world: World | None = None
    ) -> Trial:
        trial = self._run(hunks, tests, world or self._world)
        undone = frozenset(hunks)
        for test, result in trial.results.items():
            self._known[undone, test] = result
        return trial

    def _run(
        self, hunks: Collection[Hunk], tests: Sequence[str], world: World, again: str = ""
    ) -> Trial:
        if self._needs_company:
            tests = list(self._leads)
        records = [self._leads[test].record for test in tests]
        world = world._replace(changes=self._diff.undo(hunks))
        trial = run_trial(self._lab, world, records, self._is_same)
        for record in records:
            # A test that was cut off may be innocent, but not if it outlasts a whole trial too,
            # and ends without some hunks.
            if is_cut_off(record) and trial.results[record.nodeid].overran:
                trial.results[record.nodeid] = Result(True, overran=True)
        if self._needs_company:
            self._doubt_passes_after_a_gap(trial.results)
        passed = sum(result.passes for result in trial.results.values())
        untried = sum(result.fails is None for result in trial.results.values())
        outcome = f"{passed:,} of {count(len(tests), 'test')} passed"
        if untried and len(tests) == 1:
            outcome = f"could not be tried: {trial.results[tests[0]].reason}"
        elif untried:
            outcome += f", {untried:,} could not be tried"
        self._lab.progress(f"{again}with {_named(hunks)} undone: {outcome}")
        return trial

    def _doubt_passes_after_a_gap(self, results: dict[str, Result]) -> None:
        """A test that breaks in a new way may stop before it does its harm, which is no cure."""
        has_gap = False
        for test, result in results.items():
            if has_gap and result.passes:
                results[test] = _AFTER_A_GAP
            has_gap |= result.fails is None and self._known[frozenset(), test].fails is not None

    def _is_same(self, card: Failure, now: Failure) -> bool:
        return same_check(card, now) if card in self._unsteady else same_error(card, now)


def _named(hunks: Collection[Hunk]) -> str:
    if len(hunks) > 2:
        return count(len(hunks), "hunk")
    places = []
    for hunk in hunks:
        # The report may name any one of its lines.
        last_line = f"-{hunk.end}" if hunk.end > hunk.start else ""
        places.append(f"{hunk.path}:{hunk.start}{last_line}")
    return " and ".join(places) or "nothing"

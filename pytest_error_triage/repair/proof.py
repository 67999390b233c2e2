"""Run tests in the scratch copy, and judge what the results prove."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from pytest_error_triage import fixers
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.experiment.confirm import confirm
from pytest_error_triage.experiment.lab import Lab, time_limit_after
from pytest_error_triage.experiment.trial import result_of, with_needs
from pytest_error_triage.experiment.world import Observation, Watch, World
from pytest_error_triage.fixers import Candidate
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.model import Failure, Invocation, Record
from pytest_error_triage.repair.job import Job, Proposal
from pytest_error_triage.system.edits import Changes
from pytest_error_triage.text.phrases import count

#: Where no control has been timed, a run may take this long, or ten times the recorded one.
SOME_TESTS_SECONDS, ALL_TESTS_SECONDS = 600, 3600
#: What a repaired test may take beyond its control, which stopped at the mistake.
MENDED_TEST_SECONDS = 20
#: How often a repair that luck could explain is switched off and on.
PAIRS = 3
#: Shows that something is under way, and gives a function to tell how many tests are done.
ShowProgress = Callable[[str], AbstractContextManager[Callable[[int], object]]]


class TrialResult(NamedTuple):
    """What a change did for its own tests."""

    #: Why it is no repair. Empty if the failure is gone.
    objection: str
    passed: int = 0
    #: Other failures that it brought to light.
    revealed: Sequence[Record] = ()


class RepairProver:
    def __init__(self, lab: Lab, settings: Settings, progress: ShowProgress) -> None:
        self.lab, self.scratch, self._progress = lab, lab.scratch, progress
        self._verify, self._build = settings.fix.verify, settings.experiments.build
        self.scratch.stand_in_for_installed()
        #: The runs of the failing tests that showed their errors.
        self.controls: list[Observation] = []

    def world(
        self, changes: Changes, invocation: Invocation, tests: Sequence[str] | None = None
    ) -> World:
        """Describe a run of some tests, or else of the wider set, with these changes."""
        if tests is None and self._verify:
            invocation = invocation._replace(cwd=".", selection=self._verify)
        usual = SOME_TESTS_SECONDS if tests else ALL_TESTS_SECONDS
        return World(
            self.lab.root,
            invocation,
            None if tests is None else tuple(tests),
            changes,
            build=self._build,
            time_limit=max(usual, 10 * invocation.seconds),
        )

    def job_world(self, job: Job, changes: Changes) -> World:
        """Describe a run of a job's own tests, with a limit: a bad change can loop for ever."""
        world = self.world(changes, job.invocation, with_needs(job.records))
        # A file that could not be imported has tests which nothing has timed yet.
        if self.controls and all(record.kind == "test" for record in job.records):
            limit = time_limit_after(*self.controls) + MENDED_TEST_SECONDS
            world = world._replace(time_limit=limit + 2 * job.invocation.seconds)
        return world

    def run(self, label: str, world: World) -> Observation:
        with self._progress(label) as done:
            return self.lab.run(world._replace(watch=world.watch._replace(finished=done)))

    def plugins_repairs(self, job: Job, changes: Changes) -> tuple[Candidate, ...]:
        """Ask other plugins and conftest files, whose hooks are in force only inside pytest."""
        world = self.job_world(job, changes)
        world = world._replace(collect_only=True, watch=Watch(repairs_for=job.failure))
        return self.run("Asking the plugins", world).repairs

    def is_needed(self, job: Job, without: Changes, repaired: Changes) -> bool:
        """Tell whether a job's error comes and goes with its repair, and so not by luck."""
        records = {record.nodeid: record for record in job.records}

        def switch(tests: Sequence[str], on: bool, seed: int) -> dict[str, bool | None]:
            world = self.job_world(job, without if on else repaired).with_seeds(seed)
            seen = self.run(f"Checking that {job.where} needs it", world._replace(fresh=True))
            found = {}
            for test in tests:
                result = result_of(seen, records[test], is_same_failure)
                # A repair may bring the next mistake to light, which `judge` has accepted.
                found[test] = False if result.other and not on else result.fails
            return found

        return bool(confirm(list(records), switch, PAIRS))

    def judge(self, job: Job, proposal: Proposal, seen: Observation) -> TrialResult:
        if not seen.complete:
            return TrialResult(seen.why_unfinished())
        left = list(seen.records.values())
        passed = sum(seen.outcomes[nodeid] == "passed" for nodeid in seen.order)
        for record in job.records:
            now = seen.records.get(record.nodeid)
            result = result_of(seen, record, is_same_failure)
            if now and result.fails:
                return TrialResult(f"still fails: {now.verdict.cause}")
            if now and proposal.author == "external":
                return TrialResult(f"fails in another way: {now.verdict.cause}")
            ran = passed or left if record.kind == "collection" else now
            if not ran and (record.kind != "test" or seen.outcomes.get(record.nodeid) != "passed"):
                why = f": {left[0].verdict.cause}" if left else ""
                return TrialResult(f"{record.nodeid} no longer runs{why}")
        if proposal.candidate.guess and not passed:
            index = Index(self.scratch.root)
            follows = (fixers.candidates(record.failure, index) for record in left)
            if not any(not c.expectation and not c.guess for found in follows for c in found):
                return TrialResult(f"fails in another way: {left[0].verdict.cause}", 0, left)
        return TrialResult("", passed, left)

    def broken(
        self, seen: Observation, invocation: Invocation, recorded: Collection[str], *, fully: bool
    ) -> list[str]:
        """Find the tests that pass without the changes, and did not in `seen`, the wider set.

        The recorded run may have stopped early, or be old. So a test is taken to have passed only
        if it does so in the same set in the unchanged copy, and `recorded` only says where to look.
        With `fully`, a test that is no longer there counts too.
        """
        suspects = {nodeid for nodeid, outcome in seen.outcomes.items() if outcome != "passed"}
        if not self._verify:
            suspects.update(nodeid for nodeid in recorded if nodeid not in seen.outcomes)
        if not fully and not self._may_have_passed(sorted(suspects), invocation, recorded):
            return []
        unchanged = self._unchanged(invocation)
        before = self.run("Checking which tests passed before", unchanged).outcomes
        passed = [nodeid for nodeid, outcome in before.items() if outcome == "passed"]
        return [nodeid for nodeid in passed if seen.outcomes.get(nodeid) != "passed"]

    def _may_have_passed(
        self, tests: Sequence[str], invocation: Invocation, recorded: Collection[str]
    ) -> bool:
        """Try some tests by themselves, which mostly saves a second run of the wider set."""
        if not tests:
            return False
        alone = self.run("Checking the tests that do not pass", self._unchanged(invocation, tests))
        if not alone.complete or not alone.with_outcome("passed").isdisjoint(tests):
            return True
        # A test that passed in the recorded run may need the tests before it.
        return not alone.with_outcome("failed").isdisjoint(recorded)

    def _unchanged(self, invocation: Invocation, tests: Sequence[str] | None = None) -> World:
        return self.world({}, invocation, tests)._replace(env=self.scratch.env_without_packages)


def is_same_failure(old: Failure, new: Failure) -> bool:
    """Tell whether a failure is still there, though its line may have moved."""
    a, b = old.verdict, new.verdict
    places = [[(frame.path, frame.function) for frame in f.frames] for f in (old, new)]
    if a.error_type != b.error_type or places[0][-1:] != places[1][-1:]:
        return False
    if a.error_type == "AssertionError":
        # Other values at the same assertion are the same failure. A later assertion is not.
        alike = a.message.partition("\n")[0] == b.message.partition("\n")[0]
        return alike or not (old.where and new.where) or new.where.line <= old.where.line
    words = [re.sub(r"0x\w+|\(.*[/\\].*\)|\S*[/\\]\S*", "", v.message) for v in (a, b)]
    return words[0] == words[1]


def named(tests: Collection[str]) -> str:
    """Name one of some tests, and count the others."""
    more = f" and {count(len(tests) - 1, 'other')}" if len(tests) > 1 else ""
    return min(tests) + more

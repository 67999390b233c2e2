"""Run tests in the scratch copy, and judge what the results prove."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from pytest_error_triage import fixers
from pytest_error_triage.experiment.child import Observation
from pytest_error_triage.experiment.edits import Changes
from pytest_error_triage.experiment.scratch import Scratch
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.model import Failure, Invocation, Record
from pytest_error_triage.repair.job import Job, Proposal
from pytest_error_triage.text.phrases import count, one_line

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
    def __init__(self, scratch: Scratch, verify: Sequence[str], progress: ShowProgress) -> None:
        self.scratch, self._verify, self._progress = scratch, verify, progress

    def run(
        self,
        label: str,
        changes: Changes,
        invocation: Invocation,
        tests: Sequence[str] | None = None,
        env: dict[str, str] | None = None,
    ) -> Observation:
        """Run some tests, or else the wider set, on the project with these changes."""
        with self._progress(label) as done:
            return self.scratch.run(
                changes, invocation, tests, selection=self._verify, env=env, progress=done
            )

    def lacking(self, seen: Observation) -> str:
        """Name, in brackets, the folders and the options that a run in the copy did without."""
        missing = ", ".join((*self.scratch.left_out, *seen.left_out))
        return f" (which ran without {missing})" if missing else ""

    def judge(self, job: Job, proposal: Proposal, seen: Observation) -> TrialResult:
        if not seen.complete:
            return TrialResult(unfinished(seen))
        left = list(seen.records.values())
        passed = sum(seen.outcomes[nodeid] == "passed" for nodeid in seen.order)
        for record in job.records:
            now = seen.records.get(record.nodeid)
            if now and (
                is_same_failure(record.failure, now.failure) or proposal.author == "external"
            ):
                return TrialResult(f"still fails: {now.verdict.cause}")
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

        The recorded run may have stopped early, or be old. So a test is taken to have passed
        only if it does so in the unchanged copy, and `recorded` only says where to look.
        """
        suspects = [nodeid for nodeid, outcome in seen.outcomes.items() if outcome != "passed"]
        suspects += [] if self._verify else [n for n in recorded if n not in seen.outcomes]
        label = "Checking which tests passed before"
        before: dict[str, str] = {}
        if suspects and not fully:
            alone = self.run(label, {}, invocation, suspects, self.scratch.env_without_packages)
            before = alone.outcomes
            # A test that passed in the recorded run may need the tests before it.
            fully = not alone.complete or any(
                before.get(nodeid) == "failed" for nodeid in suspects if nodeid in recorded
            )
        if fully:
            before = self.run(
                label, {}, invocation, None, self.scratch.env_without_packages
            ).outcomes
        looked_at = before.keys() if fully else set(suspects)
        return [
            nodeid
            for nodeid, outcome in before.items()
            if outcome == "passed" and seen.outcomes.get(nodeid) != "passed" and nodeid in looked_at
        ]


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


def unfinished(seen: Observation) -> str:
    if seen.status is None:
        return "the tests ran out of time"
    last = seen.output.strip().rpartition("\n")[2]
    return f"pytest did not finish (status {seen.status}): {one_line(last)}"


def named(tests: Collection[str]) -> str:
    """Name one of some tests, and count the others."""
    more = f" and {count(len(tests) - 1, 'other')}" if len(tests) > 1 else ""
    return min(tests) + more

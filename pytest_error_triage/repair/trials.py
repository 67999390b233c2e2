"""Try candidates in the scratch copy, and keep those that are proved."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.classify import meanings
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.experiment import processes
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.experiment.search import smallest_subset
from pytest_error_triage.experiment.trial import result_of, with_needs
from pytest_error_triage.fixers import Candidate
from pytest_error_triage.model import Invocation, Record, Try
from pytest_error_triage.repair import brief, programs, proof, views
from pytest_error_triage.repair.dialogue import Dialogue
from pytest_error_triage.repair.job import Job, Proposal, from_records, most_tries
from pytest_error_triage.repair.planning import vet
from pytest_error_triage.repair.proof import RepairProver, TrialResult
from pytest_error_triage.system.edits import Changes, combine
from pytest_error_triage.system.layout import is_test_code
from pytest_error_triage.text.phrases import count


class KeptRepair(NamedTuple):
    job: Job
    proposal: Proposal
    #: The outcomes and the failures of its own tests.
    outcomes: Mapping[str, str]
    records: Mapping[str, Record]


class RepairTrials:
    def __init__(self, lab: Lab, settings: Settings, out: Dialogue) -> None:
        self._lab, self._root, self._settings, self._out = lab, lab.root, settings, out
        self.kept: list[KeptRepair] = []
        #: The kept repairs together.
        self.changes: Changes = {}
        self.actions: list[tuple[str, str]] = []

    @cached_property
    def prover(self) -> RepairProver:
        with self._out.progress("Copying the project"):
            return RepairProver(self._lab, self._settings, self._out.progress)

    @property
    def view(self) -> Path:
        """The project as it would be with what has been kept."""
        if not self.kept:
            return self._root
        self.prover.scratch.show(self.changes)
        return self.prover.scratch.root

    def note(self, what: str, result: str) -> None:
        self.actions.append((what, result))
        self._out.log("try", f"{what}: {result}")

    def fail_try(self, job: Job, what: str, result: str) -> None:
        job.tries.append(Try(self._out.mask(what), self._out.mask(result)))
        self.note(what, result)

    def reproduced(self, jobs: list[Job]) -> list[Job]:
        """Keep the jobs that fail in the copy as recorded: only then is a pass a proof."""
        found = []
        for invocation in dict.fromkeys(job.invocation for job in jobs):
            group = [job for job in jobs if job.invocation == invocation]
            tests = with_needs([record for job in group for record in job.records])
            control = self.prover.world(self.changes, invocation, tests)
            seen = self.prover.run("Reproducing the failures", control)
            self.prover.controls.append(seen)
            for job in group:
                failing = [
                    record
                    for record in job.records
                    if result_of(seen, record, proof.is_same_failure).fails
                ]
                if failing:
                    job.records = failing
                    found.append(job)
                    continue
                uncollected = (r for r in seen.records.values() if r.kind == "collection")
                other = seen.records.get(job.records[0].nodeid) or next(uncollected, None)
                why = f"it does not fail that way in the copy{self._lab.lacking(seen)}"
                why += f", but with: {other.verdict.cause}" if other else ""
                self.note(f"reproduce {job.where}", why if seen.complete else seen.why_unfinished())
                job.manual = "Run `pytest --triage` again, to record the failure as it is now."
        return found

    def work(self, job: Job) -> list[Job]:
        """Try to repair a job. Return the jobs that this brings to light."""
        if self.kept and (stale := self._recheck(job)) is not None:
            return stale
        best: tuple[TrialResult, KeptRepair] | None = None
        for proposal in self._proposals(job):
            finding, kept = self._try(job, proposal)
            what = proposal.candidate.description
            exposing = _exposes_a_bug(job, proposal, finding)
            if exposing:
                job.proposals = []
            if exposing and (best or proposal.candidate.tied or finding.objection):
                self.fail_try(job, what, "a toss-up: read this way, the test fails an assertion")
                best = None
            elif finding.objection:
                self.fail_try(job, what, finding.objection)
            elif best and finding.passed == best[0].passed and _rivals(best[1].proposal, proposal):
                result = f"a toss-up: the tests also accept `{what}`"
                self.fail_try(job, best[1].proposal.candidate.description, result)
                job.proposals, best = [], None
            elif best is None or finding.passed > best[0].passed:
                best = finding, kept
            if best and not any(_worth_a_run(p, *best) for p in job.proposals):
                break
        if best is None:
            return []
        self.kept.append(best[1])
        self.changes = combine([self.changes, best[1].proposal.changes]) or {}
        self._out.log("try", f"{best[1].proposal.candidate.description}: its failure is gone")
        return from_records(best[0].revealed, job.invocation, job)

    def _recheck(self, job: Job) -> list[Job] | None:
        """Rerun a job whose plan a kept change affects. Return what is left, or None if all."""
        fits = all(combine([self.changes, p.changes]) is not None for p in job.proposals)
        # A guess would get the credit for a failure that the kept change has ended.
        if fits and job.automatic and not any(p.candidate.guess for p in job.proposals):
            return None
        world = self.prover.job_world(job, self.changes)
        seen = self.prover.run(f"Running {job.where} again", world)
        now = seen.records.get(job.records[0].nodeid)
        if fits and now and proof.is_same_failure(job.failure, now.failure):
            return None
        jobs = from_records(seen.records.values(), job.invocation, self.kept[-1].job)
        for again in jobs:
            again.step, again.suspect, again.tries = job.step, job.suspect, job.tries
        return jobs

    def _proposals(self, job: Job) -> Iterator[Proposal]:
        """Yield what may be tried and has been agreed to, while the job has tries left."""

        def may_try() -> bool:
            return len(job.tries) < most_tries(self._settings)

        while may_try() and job.proposals:
            yield job.proposals.pop(0)
        if may_try() and job.asks_plugins:
            job.asks_plugins = False
            for candidate in self.prover.plugins_repairs(job, self.changes):
                proposal = self._vet(candidate, job, "plugin")
                if may_try() and self.agreed(job, proposal):
                    yield proposal
        while may_try() and job.asks_external:
            if (external := self._external(job)) and self.agreed(job, external):
                yield external

    def _vet(self, candidate: Candidate, job: Job, author: str) -> Proposal:
        self.prover.scratch.show(self.changes)
        return vet(candidate, job, self._root, self.prover.scratch.root, self._settings, author)

    def _external(self, job: Job) -> Proposal | None:
        fix, scratch = self._settings.fix, self.prover.scratch
        what = f"external fixer, try {len(job.tries) + 1}, for {job.where}"
        scratch.show(self.changes, links=False)
        text = brief.write(job, scratch.root, self._settings, self._out.mask)
        try:
            with self._out.progress(f"Waiting for the {what}"):
                trouble = processes.call(
                    fix.command, scratch.root, fix.timeout, text=text, env=scratch.env
                )
        except OSError as error:
            job.asks_external = False
            self.note(what, f"could not start it: {error}; check fix.command")
            return None
        try:
            edits = {} if trouble else scratch.edits()
        except ValueError as error:
            edits, trouble = {}, f"refused: {error}"
        if not edits:
            self.fail_try(job, what, trouble or "changed nothing")
            return None
        files = {path: change.after for path, change in edits.items()}
        description = f"{what}: change {', '.join(files)}"
        return self._vet(Candidate(description, files, "high"), job, "external")

    def agreed(self, job: Job, proposal: Proposal) -> bool:
        """Show a step that the summary could not, or that needs its own yes, and ask."""
        what = proposal.candidate.description
        if proposal.refusal:
            self.fail_try(job, what, f"refused: {proposal.refusal}")
            return False
        views.show_proposal(self._out, "", proposal)
        if proposal.doubt:
            agreed = self._out.ask(f"Try this, though {proposal.doubt}?")
        else:
            agreed = not self._settings.safety.require_confirmation or self._out.ask("Try this?")
        if not agreed and proposal.author == "external" and not self._out.interactive:
            self.fail_try(job, what, f"refused without a typed yes: {proposal.doubt}")
        elif not agreed:
            job.asks_external = False
            self.note(what, "declined")
        return agreed

    def _try(self, job: Job, proposal: Proposal) -> tuple[TrialResult, KeptRepair]:
        changes = combine([self.changes, proposal.changes])
        package, scratch = proposal.candidate.package, self.prover.scratch
        trouble = "it conflicts with another repair" if changes is None else ""
        if package:
            with self._out.progress(f"Installing {package.requirement} on trial"):
                trouble = programs.install(package, scratch.root, scratch.packages)
        if trouble or changes is None:
            return TrialResult(trouble), KeptRepair(job, proposal, {}, {})
        label = f"Proving the repair of {job.where} on {count(len(job.tests), 'test')}"
        seen = self.prover.run(label, self.prover.job_world(job, changes))
        finding = self.prover.judge(job, proposal, seen)
        may_be_luck = _may_be_luck(job, proposal) and not finding.objection
        if may_be_luck and not self.prover.is_needed(job, self.changes, changes):
            finding = TrialResult("proves nothing: the test's result does not follow it")
        others = any(kept.proposal.candidate.package for kept in self.kept)
        if package and finding.objection and not others:
            shutil.rmtree(scratch.packages, ignore_errors=True)
        return finding, KeptRepair(job, proposal, seen.outcomes, seen.records)

    def find_culprit(self, broken: Collection[str], invocation: Invocation) -> KeptRepair:
        """Return a kept change without which these tests of the wider set would pass."""

        def breaks(repairs: list[KeptRepair]) -> bool | None:
            changes = combine(kept.proposal.changes for kept in repairs)
            if changes is None:
                return None
            world = self.prover.world(changes, invocation)
            seen = self.prover.run("Finding the change at fault", world)
            if not seen.complete:
                return None
            return any(seen.outcomes.get(test) != "passed" for test in broken)

        return smallest_subset(self.kept, breaks)[-1]

    def drop(self, fault: KeptRepair, why: str) -> None:
        """Give up a change, and those that were built on it."""
        self.fail_try(fault.job, fault.proposal.candidate.description, why)
        left: list[KeptRepair] = []
        for kept in self.kept:
            steps = [k.proposal.changes for k in (*left, kept)]
            on_top = any(
                change.before == fault.proposal.changes[path].after
                for path, change in kept.proposal.changes.items()
                if path in fault.proposal.changes
            )
            if not (kept.job.descends_from(fault.job) or on_top or combine(steps) is None):
                left.append(kept)
            elif kept is not fault:
                self.note(kept.proposal.candidate.description, "dropped with the change before it")
        self.keep_only(left)

    def keep_only(self, repairs: list[KeptRepair]) -> None:
        self.kept = repairs
        self.changes = combine(kept.proposal.changes for kept in repairs) or {}


def _worth_a_run(other: Proposal, finding: TrialResult, best: KeptRepair) -> bool:
    """Tell whether another candidate is as likely, or may end what the best one left."""
    # Any reading of a syntax error makes the error go away, so that says little.
    unsure = _is_syntax(best.job) or best.proposal.candidate.guess or not other.candidate.guess
    return _rivals(best.proposal, other) or bool(finding.revealed and unsure)


def _exposes_a_bug(job: Job, proposal: Proposal, finding: TrialResult) -> bool:
    """Detect a failed assertion in a reparsed test. A reading that checks less must not win."""
    reading = _is_syntax(job) and any(map(is_test_code, proposal.changes))
    return reading and any(meanings.is_assertion(record.verdict) for record in finding.revealed)


def _may_be_luck(job: Job, proposal: Proposal) -> bool:
    """Tell whether the error could have gone without the change, unlike a missing import's."""
    if _is_syntax(job) or proposal.candidate.package:
        return False
    doubtful = any(record.flaky for record in job.records)
    return doubtful or proposal.candidate.guess or proposal.author != "built-in"


def _is_syntax(job: Job) -> bool:
    return job.failure.verdict.error_type in ("SyntaxError", "IndentationError", "TabError")


def _rivals(one: Proposal, other: Proposal) -> bool:
    return one.candidate.tied and other.candidate.tied

"""Run one `fix`: summary, question, proof, repair, report."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pytest_error_triage.changes.identity import for_storage, identify
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.model import Card, Record, Result, RunResults
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.repair import job as jobs
from pytest_error_triage.repair import journal, planning, programs, proof, push, views
from pytest_error_triage.repair.dialogue import Dialogue
from pytest_error_triage.repair.job import Job, Proposal
from pytest_error_triage.repair.questions import Questions
from pytest_error_triage.repair.trials import RepairTrials
from pytest_error_triage.store.store import Store
from pytest_error_triage.system.edits import Changes

#: How many times one mistake may lead to the next.
MOST_ROUNDS = 25


class Repair:
    def __init__(self, root: Path, settings: Settings, store: Store, out: Dialogue) -> None:
        self._root, self._settings, self._store, self._out = root, settings, store, out
        self._open = {card.nodeid: card for card in store.cards()}
        self._jobs: list[Job] = []
        self._plan: list[tuple[Job, list[Proposal]]] = []
        self._next: list[str] = []
        #: The manual steps that a summary has given.
        self._told: set[str] = set()
        #: The last run of the wider set, if it has seen all the changes that are kept.
        self._outcomes: dict[str, str] = {}
        self._records: dict[str, Record] = {}
        self._order: list[str] = []
        self._applied: Changes = {}
        #: None if nobody is there to answer, or the user has declined the plan.
        self._questions = Questions(root, settings, out) if out.interactive else None

    def run(self, cards: Sequence[Card]) -> views.RepairReport:
        started = time.monotonic()
        self._out.log("start", f"{self._settings.safety.mode}: {' '.join(c.id for c in cards)}")
        wanted = [card for card in cards if card.status in jobs.OPEN]
        with Lab(self._root) as lab:
            trials = RepairTrials(lab, self._settings, self._out)
            done, interrupt = False, None
            try:
                self._prove(trials, jobs.from_cards(wanted, self._root))
                done = self._apply(trials)
            except KeyboardInterrupt as stop:
                interrupt = stop
                trials.note("repair", "interrupted")
            except OSError as error:
                trials.note("repair", f"stopped: {error}")
        done = done or bool(self._applied)
        if done:
            self._record(trials)
        remaining = self._remaining(cards)
        repaired = bool(done and trials.kept)
        result: Result = "success" if not remaining else "partial" if repaired else "failed"
        left = {record.id for job in remaining for record in job.records}
        if not self._questions and any(q[0].id in left for j in self._jobs for q in j.questions):
            self._next.append(
                "At a terminal, `error-triage fix` asks whether a test should change."
            )
        seconds = time.monotonic() - started
        # If nothing was done, the summary still stands, and is not said again.
        told = set() if trials.actions else self._told
        untold = [job for job in remaining if job.tries or job.manual not in told]
        ending = views.RepairReport(
            result, seconds, trials.actions, self._applied, remaining, self._next, self._plan
        )
        self._out.log("end", result)
        views.report(self._out, ending._replace(remaining=untold), self._settings)
        if interrupt:
            raise interrupt
        return ending

    def _prove(self, trials: RepairTrials, pending: list[Job]) -> None:
        retries: list[Job] = []
        checked = 0
        for _ in range(MOST_ROUNDS):
            agreed = self._agree(trials, pending) if pending else []
            # Guesses come last, since a sure repair may end their failures too.
            queue = sorted((*retries, *agreed), key=lambda job: job.guesses)
            pending = [new for job in queue for new in trials.work(job)]
            retries = []
            if pending:
                continue
            if len(trials.kept) != checked:
                retries, pending = self._run_regression_tests(trials)
                checked = -1 if retries else len(trials.kept)
            elif not (retries := self._ask(trials)):
                return
        while trials.kept and self._run_regression_tests(trials)[0]:
            pass  # Out of rounds: only give up what the wider set objects to.

    def _agree(self, trials: RepairTrials, pending: list[Job]) -> list[Job]:
        """Show the plan for some jobs, and return those that may be worked on."""
        first, safety, view = not self._jobs, self._settings.safety, trials.view
        pending = planning.plan(pending, self._root, view, self._settings)
        self._jobs += pending
        self._plan += [(job, list(job.proposals)) for job in pending]
        views.summary(self._out, pending, self._settings, first=first)
        self._told.update(job.manual for job in pending if job.manual)
        asked = [job for job in pending if job.automatic or job.asks_external]
        if safety.mode == "dry-run":
            if asked:
                self._next.append("Run `error-triage fix --mode apply-local` to carry it out.")
            self._questions = None
            return []
        if asked and safety.require_confirmation and not self._out.ask("Go ahead?"):
            trials.note("ask", "declined" if self._out.interactive else "no terminal, so skipped")
            self._next.append("Run `error-triage fix` again and answer y, or add --yes.")
            self._questions = None
            return []
        for job in [job for job in asked if not job.tests]:
            self._install_for(trials, job)
        for job in asked:
            # An external fixer would take back a change that was meant.
            if self._questions and job.asks_external and job.suspect and job.questions:
                job.asks_external = not self._questions.meant(job, job.suspect)
        agreed = [job for job in asked if job.tests and (job.automatic or job.asks_external)]
        return trials.reproduced(agreed) if first else agreed

    def _ask(self, trials: RepairTrials) -> list[Job]:
        """Ask about what the repairs have left failing, and return the jobs that get a yes."""
        if not self._questions:
            return []
        now = {test: self._records.get(test) for test in self._outcomes}
        accepted = self._questions.accepted(self._jobs, trials.view, now)
        self._jobs += accepted
        return trials.reproduced(accepted)

    def _install_for(self, trials: RepairTrials, job: Job) -> None:
        """Install a command's package. That cannot be proved here, so its card stays open."""
        candidate = job.proposals[0].candidate
        if candidate.package:
            with self._out.progress(candidate.description):
                trouble = programs.install(candidate.package, self._root)
            if trouble:
                trials.fail_try(job, candidate.description, trouble)
            else:
                trials.note(candidate.description, "installed, and not yet proved")
                job.manual = f"Run {job.records[0].nodeid} again."

    def _run_regression_tests(self, trials: RepairTrials) -> tuple[list[Job], list[Job]]:
        """Run the wider set. Return the jobs that lost their change, and those that are new."""
        self._outcomes, self._records, self._order = {}, {}, []
        learnt = [(kept.outcomes, kept.records) for kept in trials.kept]
        new: list[Job] = []
        runs = [kept.job.invocation for kept in trials.kept]
        for invocation in {(run.options, run.selection, run.cwd): run for run in runs}.values():
            world = trials.prover.world(trials.changes, invocation)
            seen = trials.prover.run("Running the wider set", world)
            if not seen.complete or not seen.outcomes:
                why = seen.why_unfinished() if not seen.complete else "it holds no tests"
                for kept in trials.kept:
                    trials.note(kept.proposal.candidate.description, f"not proved: {why}")
                self._next.append("Check that the wider set runs; fix.verify can name another.")
                trials.keep_only([])
                return [], []
            cards = {c.run: c for c in self._open.values() if c.invocation == invocation}
            recorded = {test for card in cards.values() for test in self._store.order(card)}
            recorded -= self._open.keys()
            foreign = any(kept.proposal.author != "built-in" for kept in trials.kept)
            broken = trials.prover.broken(
                seen, invocation, recorded, fully=foreign and not recorded
            )
            if broken:
                fault = trials.find_culprit(broken, invocation)
                trials.drop(fault, f"breaks {proof.named(broken)}")
                return [fault.job], []
            for kept in trials.kept:
                again = [r for r in kept.job.records if r.nodeid in seen.records]
                if any(
                    proof.is_same_failure(r.failure, seen.records[r.nodeid].failure) for r in again
                ) and (kept.outcomes.get(again[0].nodeid) == "passed"):
                    trials.drop(kept, "passes alone, but still fails in the wider set")
                    return [kept.job], []
            # A test that passed in the project fails in the copy for lack of, say, `.git`.
            blind = recorded & seen.records.keys()
            if blind:
                result = "no proof, as that fails in the copy even without the repair"
                result += trials.prover.lab.lacking(seen)
                trials.note(f"run {proof.named(blind)}", result)
            records = {test: r for test, r in seen.records.items() if test not in blind}
            self._order += seen.order
            learnt.append((seen.outcomes, records))
            known = {*self._open} | {record.nodeid for job in self._jobs for record in job.records}
            hidden = [r for test, r in records.items() if test not in known]
            new += jobs.from_records(hidden, invocation, None)
        if runs and (program := trials.prover.lab.scratch.escaped()):
            result = "no proof, as it gets no PYTHONPATH of ours, and so may not meet the repair"
            trials.note(f"run the tests that start {program}", result)
        for outcomes, failed in learnt:
            self._outcomes |= outcomes
            self._records = {t: r for t, r in self._records.items() if t not in outcomes}
            self._records |= failed
        return [], new

    def _apply(self, trials: RepairTrials) -> bool:
        """Write what was proved. Return False if a file has changed in the meantime."""
        changes, kept = trials.changes, trials.kept
        try:
            for package in filter(None, (k.proposal.candidate.package for k in kept)):
                with self._out.progress(f"Installing {package.requirement}"):
                    if trouble := programs.install(package, self._root):
                        raise Refusal(f"{package.requirement} was not installed: {trouble}")
            if changes:
                cards = {c.id: c.status for c in self._open.values() if c.nodeid in self._outcomes}
                journal.apply(self._root, self._store.folder, changes, self._settings.paths, cards)
        except Refusal as refused:
            trials.note("apply", f"refused: {refused}")
            self._next.append("Run `pytest --triage`, then `error-triage fix` again.")
            return False
        self._applied = changes
        for entry in kept:
            masked = any(record.nodeid in self._records for record in entry.job.records)
            more = "; its error is gone, but another one came to light" if masked else ""
            trials.note(entry.proposal.candidate.description, f"proved and applied{more}")
        if changes:
            self._out.log("write", " ".join(changes))
            self._next.append("Review the change; `error-triage fix --undo` takes it back.")
        if changes and self._settings.safety.mode == "apply-and-push":
            lines = "".join(f"- {k.proposal.candidate.description}\n" for k in kept)
            try:
                message = self._out.mask(f"Repair failing tests\n\n{lines}")
                branch = push.push(self._root, changes, message)
                trials.note("push", f"pushed to {branch}")
                self._next.append(f"Open a pull request from {branch}.")
            except push.KeptLocal as reason:
                trials.note("push", f"kept local: {reason}")
        return True

    def _record(self, trials: RepairTrials) -> None:
        """Bring the cards up to date with what is now on disk, and with the tries."""
        if trials.kept:
            invocation = trials.kept[0].job.invocation
            snapshot = for_storage(identify(self._root), self._root, self._out.mask)
            results = RunResults(
                snapshot.identity,
                invocation._replace(rootdir=str(self._root)),
                list(self._records.values()),
                passed=[test for test, outcome in self._outcomes.items() if outcome == "passed"],
                skipped=[test for test, outcome in self._outcomes.items() if outcome == "skipped"],
                orders={"": self._order},
                contents=snapshot.contents,
            )
            recorder = Recorder(self._root, self._store, self._settings, mask=self._out.mask)
            recorder.record(results, "retry")
        index = Index(self._root)
        for job in (job for job in self._jobs if job.tries):
            failures = {record.id: record.failure for record in job.records}
            edit = partial(jobs.with_tries, job, failures, index, self._settings)
            self._store.change_each(failures, edit)

    def _remaining(self, cards: Sequence[Card]) -> list[Job]:
        """List what still fails, of the cards that were asked for and what came to light."""
        manual = {record.id: job.manual for job in self._jobs for record in job.records}
        ids = {card.id for card in cards} | manual.keys()
        left = [card for card in self._store.cards(sorted(ids)) if card.status != "resolved"]
        remaining = jobs.from_cards(left, self._root)
        aside = {card.id: card.status for card in left if card.status in ("skipped", "retrying")}
        for job in remaining:
            lead = job.records[0]
            job.manual = manual.get(lead.id, job.failure.verdict.next_step)
            if lead.id in aside:
                job.manual = f"{lead.id} was passed over, because it is marked as {aside[lead.id]}."
        return remaining

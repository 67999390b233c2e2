"""Ask what only a person can answer: whether the code or the test is right."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from pytest_error_triage.config.settings import Settings
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.model import Record, Suspect
from pytest_error_triage.repair import views
from pytest_error_triage.repair.dialogue import Dialogue
from pytest_error_triage.repair.job import Job, Proposal, most_tries
from pytest_error_triage.repair.planning import proposal_to_ask_about


class Questions:
    def __init__(self, root: Path, settings: Settings, out: Dialogue) -> None:
        self._root, self._settings, self._out = root, settings, out
        self._meant: dict[Suspect, bool] = {}
        self._asked: set[tuple[str, str]] = set()

    def meant(self, job: Job, suspect: Suspect) -> bool:
        """Ask, once for each suspect, whether the change behind a wrong value was intended."""
        if suspect not in self._meant:
            self._out.say()
            views.show_suspect(self._out, suspect)
            record = job.questions[0][0]
            self._out.say(f"    {record.nodeid}: {record.verdict.cause}")
            what = "change" if suspect.kind == "code" else "upgrade"
            self._meant[suspect] = self._out.ask(f"Was that {what} meant?")
        if not self._meant[suspect]:
            job.manual = f"Undo or correct {suspect}; the tests stay as they are."
        return self._meant[suspect]

    def accepted(
        self, jobs: Iterable[Job], view: Path, now: Mapping[str, Record | None]
    ) -> list[Job]:
        """Ask each open question, and return a job for each yes.

        `now` has the tests that have run on `view`, each with its failure, or None for a pass.
        """
        index, found = Index(view), []
        for job in jobs:
            for records in job.questions if len(job.tries) < most_tries(self._settings) else ():
                failing = list(filter(None, (now.get(r.nodeid, r) for r in records)))
                if (
                    not failing
                    or (key := (failing[0].nodeid, failing[0].verdict.cause)) in self._asked
                ):
                    continue
                self._asked.add(key)
                part = replace(job, records=failing, tries=[*job.tries], questions=[])
                part.asks_plugins = part.asks_external = False
                proposal = proposal_to_ask_about(part, self._root, index, self._settings)
                if proposal and self._allows(job, proposal):
                    part.proposals = [proposal]
                    found.append(part)
        return found

    def _allows(self, job: Job, proposal: Proposal) -> bool:
        if not proposal.candidate.expectation:
            views.show_proposal(self._out, "", proposal)
            return self._out.ask(f"Try this, though {proposal.doubt}?")
        if job.suspect and not self.meant(job, job.suspect):
            return False
        self._out.say(f"\n    {proposal.candidate.description}")
        self._out.say("    If the code is right, the test would change like this:")
        views.show_diff(self._out, proposal.changes)
        return self._out.ask("Is the code right, and the test's expectation wrong?")

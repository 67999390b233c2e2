"""Classify the failures of a testcase from their words."""

from __future__ import annotations

import re
from functools import lru_cache, partial
from pathlib import Path
from xml.etree.ElementTree import Element

from junitparser import Attr, xunit2
from junitparser.junitparser import Result, Skipped

from pytest_error_triage.classify import Classifier, meanings, places
from pytest_error_triage.junit.document import seconds
from pytest_error_triage.junit.layout import gives_no_reason
from pytest_error_triage.junit.pytest_cases import phase_of
from pytest_error_triage.model import Attempt, ErrorType, Failure, Frame, Kind, Record, Stop, digest
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.plan import cause_id

# A colour code, after XML has made it harmless.
_COLOUR = r"#x1B\[[\d;]*m"
# What `go test` says of a test that failed only because one of its subtests did.
_GO_PARENT = r"(?:\s*(?:===|---) [A-Z]+:? [^\n]*\n?)+"


class Case(xunit2.TestCase):
    """junitparser's testcase, with the place that some runners add."""

    file = Attr()
    line = Attr()

    @property
    def failed(self) -> list[Result]:
        return [result for result in self.result if not isinstance(result, Skipped)]

    @property
    def place(self) -> tuple[Frame, ...]:
        line = int(self.line) if re.fullmatch(r"\d{1,9}", self.line or "") else 0
        return (Frame(self.file.replace("\\", "/"), line),) if self.file else ()


class CaseJudge:
    def __init__(self, classifier: Classifier, root: Path) -> None:
        self._classifier, self._root = classifier, root
        # One cause often gives thousands of testcases the same words.
        self._classify = lru_cache(maxsize=4096)(self._classify_anew)
        #: The record of the first failed subtest, by the id of its Go test.
        self._subtests: dict[str, Record] = {}

    def record(self, element: Element, nodeid: str, kind: Kind) -> Record:
        """Make the record of a testcase that failed at least once."""
        case: Case = Case.fromelem(element)  # type: ignore[no-untyped-call]
        path = (case.file or "") if kind == "foreign" else file_of(nodeid)
        package = (case.classname or "") if kind == "foreign" else ""

        def failure(result: Result, owner: Case | xunit2.InterimResult) -> Failure:
            output = re.sub(_COLOUR, "", f"{owner.system_out or ''}\n{owner.system_err or ''}")
            phase = phase_of(result.message)
            found = self._classify(_words(result), output.strip(), phase, path, package)
            return found if found.frames else found._replace(frames=case.place)

        # The testcase's own result decides, although Surefire's reruns come after it in time.
        earlier = [Attempt((failure(result, result),)) for result in case.interim_result]
        last = Attempt(tuple(failure(result, case) for result in case.failed), seconds(element))
        record = Record(nodeid, (*earlier, last), kind=kind)
        if last.failures and record.verdict.category is ErrorType.TRANSIENT:
            record = record._replace(stop=Stop.RETRIES if earlier else Stop.NOT_RUN_HERE)
        return _grouped(self._after_subtests(record, case))

    def _classify_anew(
        self, words: str, output: str, phase: str, path: str, package: str
    ) -> Failure:
        find_here = partial(places.in_package, root=self._root, package=package)
        there, locate = places.printed_root(words, self._root)
        failure = self._classifier.failure(
            words, root=there, phase=phase, path=path, locate=lambda file: find_here(locate(file))
        )
        # Output is full of errors that were survived, so it decides only as a last resort.
        if output and gives_no_reason(words):
            logged = self._classifier.output_failures(
                output, root=self._root, ranked=False, locate=find_here
            )[0]
            if not meanings.is_unrecognised(logged.verdict):
                return logged._replace(phase=phase)
        return failure

    def _after_subtests(self, record: Record, case: Case) -> Record:
        """Give a Go test that has no error of its own the failure of its first failed subtest."""
        inner = self._subtests.get(record.nodeid)
        if inner and any(re.fullmatch(_GO_PARENT, result.text or "") for result in case.failed):
            record = inner._replace(nodeid=record.nodeid)
        if "/" in (case.name or "") and record.outcome != "recovered":
            self._subtests.setdefault(record.nodeid.rpartition("/")[0], record)
        return record


def _words(result: Result) -> str:
    """Return a failure's text, headed by its type and message unless it repeats them."""
    stacks = result.iterchildren(xunit2.StackTrace)  # type: ignore[no-untyped-call]
    trace = "".join(part.text or "" for part in (result, *stacks))
    trace = re.sub(_COLOUR, "", trace).strip("\n").rstrip()
    message = re.sub(_COLOUR, "", result.message or "").strip()
    if phase_of(message) != "call":
        message = message.partition('"')[2].removesuffix('"')
    kind = (result.type or "").strip()
    if not re.fullmatch(r"[\w.$:]+", kind) or kind.lower() in ("failure", "error", "failed"):
        kind = ""
    if trace and message.lower() in ("failed", "failure", "error"):
        message = ""
    if message.partition("\n")[0] in trace and kind.rpartition(".")[2] in trace:
        return trace
    head = message if message.startswith(kind) else ": ".join(filter(None, (kind, message)))
    return f"{head}\n{trace}".strip()


def _grouped(record: Record) -> Record:
    """Make one cause of one specific error, on every shard, where the runner gives no place."""
    verdict = record.verdict
    placeless = record.kind == "foreign" and record.failure.where is None and not record.cause
    if not placeless or meanings.is_assertion(verdict) or gives_no_reason(verdict.message):
        return record
    # Some errors name a service or a missing thing, by which the planner groups them already.
    if cause_id(record) == cause_id(record._replace(nodeid="")):
        return record
    return record._replace(cause=digest(verdict.category, verdict.error))

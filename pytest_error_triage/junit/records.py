"""From the testcases of a JUnit document to records."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from pytest_error_triage.classify import Classifier, places
from pytest_error_triage.classify.rulebook import UNRECOGNISED
from pytest_error_triage.junit import document as junitxml
from pytest_error_triage.junit import kept, names
from pytest_error_triage.junit.document import FAILED, FLAKY, OUTPUT, PLAN_MARK, PREFIX, RERUN, Kept
from pytest_error_triage.model import Attempt, ErrorType, Failure, Frame, Kind, Record, Stop, digest
from pytest_error_triage.plan import cause_id

_TRIAGED_CASE = f"testcase/properties/property[@name='{PREFIX}id']"
# A colour code, after XML has made it harmless.
_COLOUR = r"#x1B\[[\d;]*m"
_MUTE = (
    r"(?i)(?:(?:test|process) )?(?:fail\w*|error|abort\w*|exit\w*)?(?: with [a-z ]{1,20}\d+)?\.?"
)
# What `go test` says of a test that failed only because one of its subtests did.
_GO_PARENT = r"(?:\s*(?:===|---) [A-Z]+:? [^\n]*\n?)+"


class Findings(NamedTuple):
    #: Every testcase that failed at least once, in the document's order.
    cases: list[tuple[Element, Kept]]
    tests: int
    notes: list[str]


class Reader:
    """Reads a document, and takes out of it what triage added earlier."""

    def __init__(self, classifier: Classifier, root: Path, mask: Callable[[str], str]) -> None:
        self._classifier, self._root, self._mask = classifier, root, mask
        # One cause often gives thousands of testcases the same words.
        self._classify = lru_cache(maxsize=4096)(self._classify_anew)

    def read(self, document: Element) -> Findings:
        suites = list(document.iter("testsuite"))
        own = {suite: junitxml.take_properties(suite) for suite in suites}
        for suite in suites:
            # In a file that triage wrote, two testcases of one name are two on purpose.
            untouched = not own[suite] and suite.find(_TRIAGED_CASE) is None
            if untouched and names.is_pytest(suite, document):
                junitxml.merge_repeats(suite)
        # Masked first, so that a second pass over the result sees the very same words.
        junitxml.mask_secrets(document, lru_cache(maxsize=4096)(self._mask))
        cases = [found for suite in suites for found in self._suite(suite, document, own[suite])]
        packed = (value for pairs in own.values() for key, value in pairs if key == "notes")
        notes = dict.fromkeys(self._mask(note) for p in packed for note in kept.load_notes(p))
        return Findings(cases, sum(1 for _ in document.iter("testcase")), list(notes))

    def _suite(
        self, suite: Element, document: Element, own: list[tuple[str, str]]
    ) -> Iterator[tuple[Element, Kept]]:
        strict: dict[str, deque[str]] = defaultdict(deque)
        for key, value in own:
            strict[PREFIX + key].append(value)
        from_pytest = names.is_pytest(suite, document)
        subtests: dict[str, Record] = {}
        for case in filter(len, suite.findall("testcase")):
            properties = dict(junitxml.take_properties(case))
            if not any(child.tag in FAILED + FLAKY + RERUN for child in case):
                continue
            if strict and (waiting := strict.get(junitxml.kept_name(case))):
                properties["record"] = waiting.popleft()
            if properties:
                junitxml.edit_plan(case, lambda text: text.rsplit(PLAN_MARK, 1)[0])
            earlier = (
                kept.load(properties["record"], self._mask) if "record" in properties else None
            )
            fails = any(child.tag in FAILED for child in case)
            # The elements outrank the property, should the file have been edited since.
            if earlier and fails == (earlier.record.outcome != "recovered"):
                yield case, earlier
                continue
            kind: Kind = "foreign"
            nodeid = names.foreign_id(case, suite)
            if from_pytest or properties.get("id"):
                nodeid, kind = names.pytest_id(case, self._root)
            record = self._record(case, nodeid, kind)
            record = _after_subtests(record, case, subtests)
            found = kept.from_properties(record, self._masked(properties))
            yield case, found._replace(record=_grouped(found.record))

    def _masked(self, properties: Mapping[str, str]) -> dict[str, str]:
        return {key: self._mask(value) for key, value in properties.items()}

    def _record(self, case: Element, nodeid: str, kind: Kind) -> Record:
        path = case.get("file", "") if kind == "foreign" else nodeid.partition("::")[0]

        def failure(result: Element) -> Failure:
            output = _output(case if result.tag in FAILED else result)
            found = self._classify(_words(result), output, names.phase(result), path)
            if not found.frames:
                return found._replace(frames=_declared_place(case))
            if kind != "foreign":
                return found
            return places.in_package(found, self._root, case.get("classname", ""))

        def each(tags: tuple[str, ...]) -> list[Attempt]:
            results = (child for child in case if child.tag in tags)
            return [Attempt((failure(r),), junitxml.seconds(r)) for r in results]

        final = tuple(failure(child) for child in case if child.tag in FAILED)
        # The testcase's own result decides, although Surefire's reruns come after it in time.
        attempts = (*each(FLAKY), *each(RERUN), Attempt(final, junitxml.seconds(case)))
        record = Record(nodeid, attempts, kind=kind)
        if final and record.verdict.category is ErrorType.TRANSIENT:
            return record._replace(stop=Stop.RETRIES if len(attempts) > 1 else Stop.NOT_RUN_HERE)
        return record

    def _classify_anew(self, words: str, output: str, phase: str, path: str) -> Failure:
        failure = places.from_anywhere(
            words,
            self._root,
            lambda root: self._classifier.failure(words, root=root, phase=phase, path=path),
        )
        # Output is full of errors that were survived. It speaks only for a failure that is mute.
        if output and _is_mute(words):
            logged = self._classifier.output_failures(output, root=self._root)[0]
            if logged.verdict.rule != UNRECOGNISED.id:
                return logged._replace(phase=phase)
        return failure


def _words(result: Element) -> str:
    """A failure's text, headed by its type and message unless it repeats them."""
    inner = (c for c in result if isinstance(c.tag, str) and c.tag not in OUTPUT)
    trace = (result.text or "") + "".join("".join(c.itertext()) + (c.tail or "") for c in inner)
    trace = re.sub(_COLOUR, "", trace).strip("\n").rstrip()
    message = re.sub(_COLOUR, "", result.get("message", "")).strip()
    if names.phase(result) != "call":
        message = message.partition('"')[2].removesuffix('"')
    kind = result.get("type", "").strip()
    if not re.fullmatch(r"[\w.$:]+", kind) or kind.lower() in ("failure", "error", "failed"):
        kind = ""
    if trace and message.lower() in ("failed", "failure", "error"):
        message = ""
    first = message.partition("\n")[0]
    if first in trace and kind.rpartition(".")[2] in trace:
        return trace
    head = message if message.startswith(kind) else ": ".join(filter(None, (kind, message)))
    return f"{head}\n{trace}".strip()


def _is_mute(words: str) -> bool:
    """It says that the test failed, and neither why nor where."""
    return bool(re.fullmatch(_MUTE, words))


def _output(owner: Element) -> str:
    texts = (child.text or "" for tag in OUTPUT for child in owner.findall(tag))
    return re.sub(_COLOUR, "", "\n".join(texts)).strip()


def _declared_place(case: Element) -> tuple[Frame, ...]:
    path, line = case.get("file"), case.get("line", "")
    if not path:
        return ()
    return (Frame(path.replace("\\", "/"), int(line) if re.fullmatch(r"\d{1,9}", line) else 0),)


def _grouped(record: Record) -> Record:
    """Many runners give no place. The same specific error is then one cause, on every shard."""
    verdict = record.verdict
    placeless = record.kind == "foreign" and record.failure.where is None and not record.cause
    if not placeless or verdict.rule == "assertion" or _is_mute(verdict.message):
        return record
    # Some errors name a service or a missing thing, by which the planner groups them already.
    if cause_id(record) == cause_id(record._replace(nodeid="")):
        return record
    return record._replace(cause=digest(verdict.category, verdict.error))


def _after_subtests(record: Record, case: Element, subtests: dict[str, Record]) -> Record:
    """Give a Go test that has no error of its own the failure of its first failed subtest."""
    inner = subtests.get(record.nodeid)
    if inner and re.fullmatch(_GO_PARENT, case.findtext("failure") or ""):
        record = inner._replace(nodeid=record.nodeid)
    if "/" in case.get("name", "") and record.outcome != "recovered":
        subtests.setdefault(record.nodeid.rpartition("/")[0], record)
    return record

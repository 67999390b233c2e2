"""Join JUnit files into one document, and report on all of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement

from pytest_error_triage.junit.document import FAILED, add_properties, children, seconds, serialize
from pytest_error_triage.junit.properties import describe
from pytest_error_triage.junit.records import Reader, ReadSuite
from pytest_error_triage.junit.runs import SHARDS_SUITE, run_id, runs_in
from pytest_error_triage.junit.sources import InputFile
from pytest_error_triage.junit.write import add_case
from pytest_error_triage.model import (
    Attempt,
    ErrorType,
    Failure,
    Record,
    Report,
    RunResults,
    Verdict,
)
from pytest_error_triage.plan.shards import SavedPlans
from pytest_error_triage.text.phrases import count

_COUNTS = ("tests", "failures", "errors")


class MergedFile:
    """Several files as one. With `shards`, it fails unless that many are there."""

    def __init__(self, sources: Iterable[InputFile], reader: Reader, shards: int = 0) -> None:
        files = [(source, reader.read(source.document)) for source in sources]
        suites = [found for _, findings in files for found in findings]
        self._runs = {found.suite: found.run for found in suites if found.run}
        self._cases = {case: entry.record for s in suites for case, entry in s.cases.items()}
        self._notes: list[str] = []
        self.runs: list[RunResults] = []
        for source, findings in files:
            self.runs += runs_in(source, findings, reader)
            self._notes.extend(_gaps(source, findings))
        self._document = _joined([source.document for source, _ in files])
        if shards:
            self._expect(shards, files)
        # What the merge itself has found, now or earlier, belongs to none of the runs.
        own = [suite for suite in self._document if suite.get("name") == SHARDS_SUITE]
        missing = [self._cases[case] for suite in own for case in suite if case in self._cases]
        self.runs.append(RunResults(records=missing, notes=self._notes))

    def _expect(self, shards: int, files: Sequence[tuple[InputFile, list[ReadSuite]]]) -> None:
        names: dict[object, str] = {}
        for source, findings in files:
            names |= dict.fromkeys(_shards_in(findings) - names.keys(), source.name)
        if len(names) > shards:
            self._notes.append(
                f"Found {len(names)} shards, but --shards says {shards},"
                " so a missing one would go unnoticed."
            )
        elif len(names) < shards and all(s.get("name") != SHARDS_SUITE for s in self._document):
            record = _missing_shards(shards, list(names.values()))
            suite = SubElement(self._document, "testsuite", name=SHARDS_SUITE)
            self._cases[add_case(suite, record)] = record

    def completed(self, report: Report) -> Report:
        """Add to the report on `runs` the plans that the files saved, and count every testcase."""
        plans = SavedPlans(plan for run in self.runs for plan in run.plans)
        tests = sum(1 for _ in self._document.iter("testcase"))
        return report._replace(causes=tuple(map(plans.with_plan, report.causes)), tests=tests)

    def render(self, report: Report, *, strict: bool) -> str:
        describe(self._document, report, self._cases, self._runs, strict=strict)
        return serialize(self._document)


def _gaps(source: InputFile, findings: Sequence[ReadSuite]) -> Iterator[str]:
    """Say what a file lacks, unless an earlier merge has said it."""
    said = [note for found in findings for note in found.notes]
    if any(found.run and found.run.unfinished for found in findings):
        gap = "is from a run that did not finish."
    elif any(found.run and found.run.status and not _shows_failure(found) for found in findings):
        gap = "is from a run that failed, although none of its testcases did."
    elif source.document.find(".//testcase") is None:
        gap = "holds no test."
    else:
        return
    if not any(note.endswith(gap) for note in said):
        yield f"{source.name} {gap}"


def _shows_failure(found: ReadSuite) -> bool:
    return any(children(case, *FAILED) for case in found.cases)


def _shards_in(findings: Sequence[ReadSuite]) -> set[object]:
    """Name a file's shards. pytest writes one suite for each run, and other runners many."""
    real = [found for found in findings if found.suite.get("name") != SHARDS_SUITE]
    others = frozenset(run_id(found) for found in real if not found.from_pytest)
    return {run_id(found) for found in real if found.from_pytest} | ({others} if others else set())


def _missing_shards(expected: int, found: Sequence[str]) -> Record:
    cause = f"no results from {expected - len(found)} of {count(expected, 'shard')}"
    step = "Read the log of each test job that left no JUnit file, and run it again."
    verdict = Verdict(ErrorType.PERMANENT, "shard-missing", f"--shards {expected}", cause, step)
    text = "\n".join([cause, *(f"Found: {name}" for name in found)])
    failure = Failure("collect", verdict, text=text)
    return Record("all shards", (Attempt((failure,)),), kind="foreign")


def _joined(roots: Sequence[Element]) -> Element:
    if len(roots) == 1:
        return roots[0]
    first = roots[0].attrib if roots else {}
    shared = {k: v for k, v in first.items() if all(root.get(k) == v for root in roots)}
    prefixes = {k: v for root in roots for k, v in root.items() if k.startswith("xmlns:")}
    joined = Element("testsuites", shared | prefixes | dict.fromkeys(_COUNTS, "0"))
    total = 0.0
    for root in roots:
        suites = root.findall("testsuite")
        total += seconds(root) or sum(map(seconds, suites))
        # What only this file's root said, such as its name, stays with its first suite.
        own = [(k, v) for k, v in root.items() if k not in ("skipped", "time", *joined.attrib)]
        if own:
            add_properties(suites[0], ((f"testsuites.{key}", value) for key, value in own))
        joined.extend(root)
    joined.set("time", f"{total:.3f}")
    return joined

"""Join JUnit files into one document, and report on all of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from pytest_error_triage.junit.document import add_properties, seconds, serialize
from pytest_error_triage.junit.properties import describe
from pytest_error_triage.junit.read import read_file
from pytest_error_triage.junit.records import Reader
from pytest_error_triage.model import Cause, Report
from pytest_error_triage.plan import cause_id

_COUNTS = ("tests", "failures", "errors")


class MergedFile:
    """Several files as one. Raises Refusal for a file that cannot be used."""

    def __init__(self, paths: Iterable[Path], reader: Reader) -> None:
        self._document = _joined([read_file(path) for path in paths])
        found = reader.read(self._document)
        self._cases = {
            case: saved.record._replace(cause=cause_id(saved.record))
            for case, saved in found.cases.items()
        }
        # Reversed, so that the first plan for a cause stands.
        saved = reversed(found.cases.values())
        self._plans = {entry.plan.id: (entry.plan, entry.tests) for entry in saved if entry.plan}
        self.records = list(self._cases.values())
        self.tests = sum(1 for _ in self._document.iter("testcase"))
        self.notes = list(dict.fromkeys(found.notes))

    def with_saved_plans(self, report: Report) -> Report:
        """Restore the plans that were made beside the source and the history."""
        plans = self._plans
        causes = (_restored(c, *plans[c.id]) if c.id in plans else c for c in report.causes)
        return report._replace(causes=tuple(causes))

    def render(self, report: Report, *, strict: bool) -> str:
        describe(self._document, report, self._cases, strict=strict)
        return serialize(self._document)


def _restored(cause: Cause, earlier: Cause, tests: int) -> Cause:
    if tests == len(cause.records):
        return earlier._replace(records=cause.records)
    # A new escalation is preferred, because it counts the tests of every shard.
    return cause._replace(
        step=earlier.step or cause.step,
        escalation=cause.escalation or earlier.escalation,
        command=earlier.command or cause.command,
        age=earlier.age,
    )


def _joined(roots: Sequence[Element]) -> Element:
    if len(roots) == 1:
        return roots[0]
    shared = {k: v for k, v in roots[0].items() if all(root.get(k) == v for root in roots)}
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

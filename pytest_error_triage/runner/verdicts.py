"""Classify a failure: by the rules, then the classify hook, then the test's marker."""

from __future__ import annotations

from typing import Any

import pytest

from pytest_error_triage.classify import meanings
from pytest_error_triage.classify.classifier import unreadable
from pytest_error_triage.classify.unpatched import re
from pytest_error_triage.hidden.choice import Explanation
from pytest_error_triage.model import ErrorType, Failure, Verdict
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.runner.leaks import place_of
from pytest_error_triage.runner.marker import category_named, marker_of
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.vetoes import Veto, vetoed

TEXT_KEPT, OUTPUT_KEPT = 8000, 4000


def classify_failure(
    run: Run, error: BaseException | None, phase: str, node: Any, text: str = ""
) -> Failure:
    """Classify an error of a test or a collector, or its `text` where there is no exception."""
    return examine_failure(run, error, phase, node, text)[0]


def examine_failure(
    run: Run, error: BaseException | None, phase: str, node: Any, text: str = ""
) -> tuple[Failure, Veto | None]:
    """Classify an error, and tell why it is not to be rerun, though it is transient.

    `node` is None for the first conftest.py, and for a failure in another process. The test's
    mocks and fake file systems may still be in place, so nothing here imports a module.
    """
    guard = run.faults.guard
    evidence = text if error is None else error
    path = file_of(node.nodeid) if node else ""
    try:
        failure = run.classifier.failure(evidence, root=run.root, phase=phase, path=path)
    except Exception as fault:
        run.faults.note("the classifier", fault)
        failure = Failure(phase, unreadable(evidence, fault))
    found = Explanation(failure._replace(text=text))
    if error is not None and isinstance(node, pytest.Item):
        with guard("the search for hidden errors"):
            found = run.hidden.explain(node, found.failure, error)
    failure, verdict = found.failure, found.failure.verdict
    for each in (found.exception, error):
        if each is not None:
            with guard("the pytest_error_triage_classify hook"):
                verdict = _after_hooks(run, verdict, each, node)
    veto = category = None
    if isinstance(node, pytest.Item):
        with guard("a triage marker"):
            if category := marker_of(node).category:
                verdict = _overrule(verdict, category, "marker", "the test's triage marker")
        if error is not None and verdict.category is ErrorType.TRANSIENT and not category:
            with guard("the search for a mock"):
                found = found._replace(failure=failure._replace(verdict=verdict))
                verdict, veto = vetoed(run.root, node, error, found)
        failure = failure._replace(frames=failure.frames or (place_of(node),))
    elif meanings.is_name_clash(verdict) and verdict.subject and verdict.subject[0] != "/":
        failure = failure._replace(needs=(verdict.subject,))
    return failure._replace(verdict=verdict, text=_shortened(failure.text)), veto


def _after_hooks(run: Run, verdict: Verdict, error: BaseException, node: Any) -> Verdict:
    hook = (node.ihook if node else run.config.hook).pytest_error_triage_classify
    answer = hook(error=error, node=node, verdict=verdict)
    if answer is None:
        return verdict
    if isinstance(answer, Verdict):
        return answer._replace(category=category_named(answer.category))
    return _overrule(verdict, category_named(answer), "hook", "a classify hook")


def _overrule(verdict: Verdict, category: ErrorType, rule: str, who: str) -> Verdict:
    if meanings.is_hang(verdict) and category is ErrorType.TRANSIENT:
        return verdict._replace(category=category)  # still a hang, with its single rerun
    if category is not verdict.category:
        verdict = verdict._replace(next_step=category.remedy.format(cause=verdict.cause))
    return verdict._replace(category=category, rule=rule, evidence=f"{who} says {category}")


def _shortened(text: str) -> str:
    """Keep the end of a traceback, without the environment that pytest shows as an argument."""
    if "environ({" in text:
        text = re.sub(r"environ\(\{.*", "environ(...)", text)
    return _tail(text, TEXT_KEPT)


def captured_output(report: pytest.TestReport) -> str:
    """Give the end of what an attempt has printed and logged, under pytest's headings."""
    if not report.sections:
        return ""
    share = OUTPUT_KEPT // len(report.sections)
    return "\n".join(f"--- {name} ---\n{_tail(text, share)}" for name, text in report.sections)


def _tail(text: str, most: int) -> str:
    """Cut at a line's end, so that no half of a secret escapes its pattern."""
    return text if len(text) <= most else "...\n" + text[-most:].partition("\n")[2]

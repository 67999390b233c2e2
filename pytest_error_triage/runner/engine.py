"""What a run needs from its first failure on: the settings, the verdicts and the policy."""

from __future__ import annotations

import os
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_error_triage.classify.masked_errors import overtaken
from pytest_error_triage.config.load import Settings, SettingsError, load_settings
from pytest_error_triage.model import Attempt, ErrorType, Failure, Frame, Record, Verdict
from pytest_error_triage.model.codec import encode, masked
from pytest_error_triage.retry.policy import Policy
from pytest_error_triage.runner.marker import category_named, marker_of
from pytest_error_triage.text.phrases import duration

if TYPE_CHECKING:
    from pytest_error_triage.classify import Classifier
    from pytest_error_triage.runner.run import Parcel, Run

TEXT_KEPT = 8000


class Engine:
    def __init__(self, run: Run, *, read_settings: bool) -> None:
        """Without `read_settings` it opens no file, so it can be made in the middle of a test."""
        self.run = run
        self._guard = run.faults.guard
        options = run.options
        named = options.triage_config
        self.settings_file: Path | None = (
            run.config.invocation_params.dir / named if named else None
        )
        try:
            settings = load_settings(run.root, self.settings_file) if read_settings else Settings()
        except SettingsError as error:
            raise pytest.UsageError(str(error)) from None
        flags = options.triage_retries, options.triage_delay, options.triage_budget
        self.settings = settings._replace(retry=settings.retry.overridden(*flags))
        self.policy = Policy(self.settings.retry)

    @cached_property
    def _classifier(self) -> Classifier:
        with self.run.unpatched():
            from pytest_error_triage.classify import Classifier

        statuses = self.settings.classify.status_assertions
        return Classifier(self.settings.rules, status_assertions=statuses)

    def judge(self, error: BaseException | None, phase: str, node: Any, text: str = "") -> Failure:
        """Classify an error of a test or a collector, or its `text` where there is no exception.

        `node` is None for the first conftest.py, and for a failure in another process.
        """
        evidence, failure = text if error is None else error, None
        with self._guard("the classifier"):
            failure = self._classified(evidence, phase, node)
        failure = failure or Failure(phase, _unjudged(evidence))
        verdict, frames = failure.verdict, failure.frames
        if error is not None:
            with self._guard("the pytest_error_triage_classify hook"):
                verdict = self._after_hooks(verdict, error, node)
        if isinstance(node, pytest.Item):
            with self._guard("a triage marker"):
                if category := marker_of(node).category:
                    verdict = _overrule(verdict, category, "marker", "the test's triage marker")
            if not frames:
                path, line, name = node.location
                frames = (Frame(path.replace(os.sep, "/"), (line or 0) + 1, name),)
        return Failure(phase, verdict, frames, _kept(text))

    def _classified(self, evidence: BaseException | str, phase: str, node: Any) -> Failure:
        # A fixture may have put another mapping in the place of the environment.
        self.run.mask.learn(os.environ)
        classify, root = self._classifier.failure, self.run.root
        path = node.nodeid.partition("::")[0] if node else ""
        found = classify(evidence, root=root, phase=phase, path=path)
        if isinstance(evidence, str) or found.verdict.category is not ErrorType.TRANSIENT:
            return found
        # A blip in a cleanup must not wash away the bug that it interrupted.
        earlier = (classify(e, root=root, phase=phase, path=path) for e in overtaken(evidence))
        return Attempt((found, *earlier)).failure or found

    def _after_hooks(self, verdict: Verdict, error: BaseException, node: Any) -> Verdict:
        hook = (node.ihook if node else self.run.config.hook).pytest_error_triage_classify
        word = hook(error=error, node=node, verdict=verdict)
        if word is None:
            return verdict
        if isinstance(word, Verdict):
            return word._replace(category=category_named(word.category))
        return _overrule(verdict, category_named(word), "hook", "a classify hook")

    def parcel(self, record: Record) -> Parcel | None:
        """A record on its way to the ledger. A worker may know secrets that the ledger does not."""
        if not hasattr(self.run.config, "workerinput"):
            return record
        with self._guard("masking"):
            return encode(masked(record, self.run.mask))  # type: ignore[no-any-return]
        return None

    def repair_settings(self) -> Settings:
        """With the harness file, so that the plan promises only what `fix` may do."""
        try:
            return load_settings(self.run.root, self.settings_file, harness=True)
        except SettingsError:
            return self.settings  # a bad harness file stops only `fix`

    def wait(self, seconds: float, name: str, attempt: Attempt) -> None:
        """Wait after a failed attempt, and show it."""
        if seconds and attempt.failure and getattr(self.run.options, "verbose", 0) > -2:
            with self._guard("the terminal"):
                what = f"{name.rpartition('::')[2]}: {attempt.failure.verdict.cause}"
                self.run.say(f"triage: waiting {duration(seconds)} to rerun {what}", clip=True)
        self.policy.wait(seconds)


def _unjudged(error: BaseException | str) -> Verdict:
    name = type(error).__name__
    step = f"Read the traceback of the {name}"
    return Verdict(ErrorType.VALIDATION, "unrecognised", "the classifier failed", name, step, name)


def _overrule(verdict: Verdict, category: ErrorType, rule: str, who: str) -> Verdict:
    if category is not verdict.category:
        verdict = verdict._replace(next_step=category.remedy.format(cause=verdict.cause))
    elif verdict.rule == "pytest-timeout":
        return verdict  # still a hang, with its single rerun
    return verdict._replace(category=category, rule=rule, evidence=f"{who} says {category}")


def _kept(text: str) -> str:
    """The end of a traceback, without the environment that pytest shows as an argument."""
    if "environ({" in text:
        text = re.sub(r"environ\(\{.*", "environ(...)", text)
    if len(text) > TEXT_KEPT:
        # Cut at a line's end, so that no half of a secret escapes its pattern.
        text = "...\n" + text[-TEXT_KEPT:].partition("\n")[2]
    return text

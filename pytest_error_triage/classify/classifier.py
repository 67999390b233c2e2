"""The classifier: an exception or a text in, a verdict out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pytest_error_triage.classify import live
from pytest_error_triage.classify.chains import ChainMatch, match_chain
from pytest_error_triage.classify.evidence import Evidence, bounded
from pytest_error_triage.classify.explain import explain
from pytest_error_triage.classify.frames import own_frames
from pytest_error_triage.classify.masked_errors import masked_errors
from pytest_error_triage.classify.mentions import asserted_status
from pytest_error_triage.classify.output import errors_in, reported_bug
from pytest_error_triage.classify.rulebook import UNRECOGNISED, built_in_rules
from pytest_error_triage.classify.text import parse, undecorated
from pytest_error_triage.model import ErrorType, Failure, Rule, Verdict

_TEXT_KEPT = 8_000
_MAX_FAILURES = 50


class Classifier:
    """Applies the user's rules, then the built-in ones."""

    def __init__(self, rules: Sequence[Rule] = (), *, status_assertions: bool = False) -> None:
        self._user_rules = tuple(rules)
        self._status_assertions = status_assertions

    @property
    def rules(self) -> tuple[Rule, ...]:
        """List the rules in force, in the order in which they are tried."""
        return (*self._user_rules, *built_in_rules())

    def verdict(self, error: BaseException | str | bytes, *, path: str = "") -> Verdict:
        """Classify an error, and never raise. `path` is the test's file, for the user's rules."""
        return self._failure(error, None, "call", path).verdict

    def failure(
        self, error: BaseException | str, *, root: Path, phase: str = "call", path: str = ""
    ) -> Failure:
        """Classify an error, and keep its frames that lie under `root`."""
        text = undecorated(bounded(error, _TEXT_KEPT)) if isinstance(error, str) else ""
        return self._failure(error, str(root), phase, path)._replace(text=text)

    def output_failures(self, output: str, *, root: Path) -> tuple[Failure, ...]:
        """Classify the errors in the whole output of a command that failed: at least one."""

        def judged(evidence: Evidence, text: str) -> Failure:
            failure = self._failure(evidence, str(root), "call", "")
            return failure._replace(text=bounded(text, _TEXT_KEPT))

        failures = list(dict.fromkeys(judged(*error) for error in errors_in(output)))
        lasting = [f for f in failures if f.verdict.category is not ErrorType.TRANSIENT]
        if not lasting and (bug := reported_bug(output)):
            lasting = [judged(*bug)]
            failures += lasting
        if len(failures) > _MAX_FAILURES:
            failures = list(dict.fromkeys(lasting + failures))[:_MAX_FAILURES]
        return tuple(failures)

    def _failure(self, error: object, root: str | None, phase: str, path: str) -> Failure:
        try:
            decided = self._deciding(error, path)
            frames = own_frames((frame for each in decided.chain for frame in each.frames), root)
            return Failure(phase, explain(decided, frames[-1] if frames else None), frames)
        except KeyboardInterrupt:
            raise
        except BaseException as fault:
            # An error may be built to break whoever looks at it. It is then not rerun.
            name = type(error).__name__
            verdict = Verdict(
                UNRECOGNISED.category,
                UNRECOGNISED.id,
                evidence=f"reading it raised {type(fault).__name__}",
                cause=f"{name} could not be read",
                next_step=f"Read the traceback of the {name}.",
                error_type=name,
            )
            return Failure(phase, verdict)

    def _deciding(self, error: object, path: str) -> ChainMatch:
        """Choose the error that decides. A transient one never hides a bug that it replaced."""
        decided = match_chain(self._evidence(error), self._user_rules, path)
        if decided.category is ErrorType.TRANSIENT and isinstance(error, BaseException):
            for replaced in masked_errors(error):
                earlier = match_chain(self._evidence(replaced), self._user_rules, path)
                if earlier.category is not ErrorType.TRANSIENT:
                    return earlier
        return decided

    def _evidence(self, error: object) -> Evidence:
        if isinstance(error, BaseException):
            return live.read(error, responses=self._status_assertions)
        if not isinstance(error, Evidence):
            error = parse(error if isinstance(error, str | bytes) else str(error))
        if self._status_assertions and (status := asserted_status(error.message)):
            message = f"the response had status {status}"
            return Evidence(error.name, message, status=status, frames=error.frames)
        return error

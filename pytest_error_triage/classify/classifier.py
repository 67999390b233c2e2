"""The classifier: an exception or a text in, a verdict out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pytest_error_triage.classify import findings, live, meanings
from pytest_error_triage.classify.chains import ChainMatch, match_chain
from pytest_error_triage.classify.evidence import Evidence
from pytest_error_triage.classify.explain import explain
from pytest_error_triage.classify.frames import own_frames
from pytest_error_triage.classify.masked_errors import masked_errors
from pytest_error_triage.classify.mentions import asserted_status
from pytest_error_triage.classify.output import (
    UNCAUGHT,
    final_error,
    listed_errors,
    ranked_error,
    reported_bug,
)
from pytest_error_triage.classify.places import Locate, as_printed, present_frames
from pytest_error_triage.classify.rulebook import UNRECOGNISED, built_in_rules
from pytest_error_triage.classify.rules.spec import Tier
from pytest_error_triage.classify.text import parse, undecorated
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.model import ErrorType, Failure, Rule, Verdict
from pytest_error_triage.text.clipping import bounded, clipped_line

_TEXT_KEPT = 8_000
_MAX_FAILURES = 50


class Classifier:
    """Applies the user's rules, then the built-in ones."""

    def __init__(self, rules: Sequence[Rule] = (), *, status_assertions: bool = False) -> None:
        self._user_rules = tuple(rules)
        self._status_assertions = status_assertions

    @classmethod
    def from_settings(cls, settings: Settings) -> Classifier:
        return cls(settings.rules, status_assertions=settings.classify.status_assertions)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """List the rules in force, in the order in which they are tried."""
        return (*self._user_rules, *built_in_rules())

    def verdict(self, error: BaseException | str | bytes, *, path: str = "") -> Verdict:
        """Classify an error, and never raise. `path` is the test's file, for the user's rules."""
        return self._failure(error, None, "call", path, as_printed).verdict

    def failure(
        self,
        error: BaseException | str,
        *,
        root: Path,
        phase: str = "call",
        path: str = "",
        locate: Locate = as_printed,
    ) -> Failure:
        """Classify an error, and keep its frames that lie under `root`, as `locate` names them."""
        text = undecorated(bounded(error, _TEXT_KEPT)) if isinstance(error, str) else ""
        return self._failure(error, str(root), phase, path, locate)._replace(text=text)

    def output_failures(
        self,
        output: str,
        *,
        root: Path,
        earlier: str = "",
        ranked: bool = True,
        locate: Locate = as_printed,
    ) -> tuple[Failure, ...]:
        """Classify the errors in the whole output of a command that failed: at least one.

        `earlier` holds excerpts of what came before `output`. With `ranked`, the likeliest error
        takes the place of a final one that is not transient.
        """

        def judged(evidence: Evidence, text: str) -> Failure:
            failure = self._failure(evidence, str(root), "call", "", locate)
            return failure._replace(text=bounded(text, _TEXT_KEPT))

        failures = list(dict.fromkeys(judged(*error) for error in listed_errors(output)))
        if not failures:
            failures = [final := judged(*final_error(output))]
            if ranked and final.verdict.category is not ErrorType.TRANSIENT:
                best = ranked_error(earlier + output)
                if best and best[1].strip() not in final.text:
                    failures = [_as_a_guess(judged(*best))]
        lasting = [f for f in failures if f.verdict.category is not ErrorType.TRANSIENT]
        if not lasting and (bug := reported_bug(earlier + output)):
            lasting = [judged(*bug)]
            failures += lasting
        if len(failures) > _MAX_FAILURES:
            failures = list(dict.fromkeys(lasting + failures))[:_MAX_FAILURES]
        return tuple(failures)

    def _failure(
        self, error: object, root: str | None, phase: str, path: str, locate: Locate
    ) -> Failure:
        try:
            decided = self._deciding(error, path)
            own = own_frames((frame for each in decided.chain for frame in each.frames), root)
            frames = tuple(f._replace(path=found) for f in own if (found := locate(f.path)))
            if not decided.match.evidence.live:
                frames = present_frames(frames, root)
            where = frames[-1] if frames else None
            verdict = explain(decided, where, root)
            if meanings.is_hang(verdict) and _was_printed_at_no_wait(decided.match.evidence):
                verdict = findings.hung_inside(verdict, where)
            return Failure(phase, verdict, frames)
        except KeyboardInterrupt:
            raise
        except BaseException as fault:
            # An error may be built to break whoever looks at it. It is then not rerun.
            return Failure(phase, unreadable(error, fault))

    def _deciding(self, error: object, path: str) -> ChainMatch:
        """Choose the error that decides. A transient one never hides a bug that it replaced."""
        decided = match_chain(self._evidence(error), self._user_rules, path)
        if decided.category is ErrorType.TRANSIENT and isinstance(error, BaseException):
            for replaced in masked_errors(error):
                earlier = match_chain(self._evidence(replaced), self._user_rules, path)
                if earlier.category is not ErrorType.TRANSIENT:
                    return earlier
        if decided.category is ErrorType.TRANSIENT and decided.match.tier is not Tier.USER:
            return self._bug_printed_before(decided, path) or decided
        return decided

    def _bug_printed_before(self, decided: ChainMatch, path: str) -> ChainMatch | None:
        """Find a bug that ended a thread of the program, or that it logged before a timeout."""
        timed_out = decided.match.rule.id in meanings.TIMEOUTS
        for link in decided.chain:
            for printed in link.earlier:
                if timed_out or UNCAUGHT in printed.codes:
                    found = match_chain(printed, self._user_rules, path)
                    if found.category is ErrorType.VALIDATION:
                        return found
        return None

    def _evidence(self, error: object) -> Evidence:
        if isinstance(error, BaseException):
            return live.read(error, responses=self._status_assertions)
        if not isinstance(error, Evidence):
            error = parse(error if isinstance(error, str | bytes) else str(error))
        if self._status_assertions and (status := asserted_status(error.message)):
            message = f"the response had status {status}"
            return Evidence(error.name, message, status=status, frames=error.frames)
        return error


def _was_printed_at_no_wait(hang: Evidence) -> bool:
    """Tell whether a printed traceback ends anywhere but in a read from a socket or a child."""
    if hang.live or not hang.frames:
        return False
    files = [frame.path.replace("\\", "/").rpartition("/")[2] for frame in hang.frames]
    return files[-1] not in ("socket.py", "ssl.py") and "subprocess.py" not in files[-4:]


def unreadable(error: object, fault: BaseException) -> Verdict:
    """Give the verdict on an error whose classification raised `fault`."""
    name = type(error).__name__
    return Verdict(
        UNRECOGNISED.category,
        UNRECOGNISED.id,
        evidence=f"reading it raised {type(fault).__name__}",
        cause=f"{name} could not be read",
        next_step=f"Read the traceback of the {name}.",
        error_type=name,
    )


def _as_a_guess(failure: Failure) -> Failure:
    """Say that an error is only the likeliest. The command went on after it, so it is not rerun."""
    verdict = failure.verdict
    step = f"{verdict.next_step} It is the likeliest error in the output, but not its last."
    if verdict.category is ErrorType.TRANSIENT:
        said = clipped_line(verdict.error.partition("\n")[0], 120)
        step = (
            f'Find out whether "{said}" ended the command. It looks transient, but the output'
            " goes on after it, so it was not rerun."
        )
        verdict = verdict._replace(
            category=UNRECOGNISED.category, rule=UNRECOGNISED.id, retry_after=None
        )
    return failure._replace(verdict=verdict._replace(next_step=step))

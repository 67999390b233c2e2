"""Classify errors and retry the transient ones, outside pytest."""

from __future__ import annotations

import inspect
import math
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from pytest_error_triage.classify import Classifier
from pytest_error_triage.config.settings import Retry
from pytest_error_triage.model import Action, ErrorType, Rule, Verdict
from pytest_error_triage.retry.policy import delay_for

Error = BaseException | str | bytes
OnRetry = Callable[[int, float, Exception], object]
Compress = Callable[[Verdict], object]
_Result = TypeVar("_Result")


class Handling(NamedTuple):
    """What to do about an error."""

    action: Action
    message: str
    verdict: Verdict
    #: Seconds to wait, where the action is "retry".
    retry_delay: float | None = None


class ErrorClassifier:
    """Applies any `rules` of your own and then the built-in ones, and retries with a backoff."""

    def __init__(
        self,
        rules: Sequence[Rule] = (),
        *,
        max_retries: int = 3,
        base_delay: float = 1.0,
        max_delay: float = 60.0,
        jitter: float = 0.0,
    ) -> None:
        self._retry = Retry(max_retries, base_delay, max_delay, jitter)
        for name, value in self._retry._asdict().items():
            if not isinstance(value, int | float) or math.isnan(value) or value < 0:
                raise ValueError(f"{name} must be a number of at least 0, not {value!r}")
        self._classifier = Classifier([_checked(rule) for rule in rules])

    def verdict(self, error: Error) -> Verdict:
        """Return the category, with its rule, evidence, cause and next step."""
        return self._classifier.verdict(error)

    def classify(self, error: Error) -> ErrorType:
        return self.verdict(error).category

    def handle(self, error: Error, context: Mapping[str, Any] | None = None) -> Handling:
        """Decide what to do. `context["retry_count"]` is the number of retries made so far."""
        verdict = self.verdict(error)
        retries = (context or {}).get("retry_count", 0)
        what = f"{verdict.category}: {verdict.cause.rstrip('.')}."
        if verdict.category is not ErrorType.TRANSIENT:
            return Handling(verdict.category.action, f"{what} {verdict.next_step}", verdict)
        asked, most = verdict.retry_after or 0.0, self._retry.max_retries
        if retries >= most:
            why = f"No retry is left after {retries}. {verdict.next_step}"
        elif asked > self._retry.max_delay:
            why = f"The service asks for a wait of {asked:g} s, which is too long. Come back then."
        else:
            delay = max(asked, self.get_retry_delay(retries))
            message = f"{what} Retry {retries + 1} of {most} in {delay:g} s."
            return Handling(Action.RETRY, message, verdict, delay)
        return Handling(Action.REPORT_USER, f"{what} {why}", verdict)

    def get_retry_delay(self, attempt: int = 0) -> float:
        """Return the seconds to wait after failed attempt number `attempt`, counted from 0."""
        if attempt < 0:
            raise ValueError(f"attempt is counted from 0, so it cannot be {attempt}")
        return delay_for(self._retry, attempt)

    def execute_with_retry(
        self,
        fn: Callable[[], _Result],
        on_retry: OnRetry | None = None,
        *,
        compress: Compress | None = None,
        sleep: Callable[[float], object] | None = None,
    ) -> _Result:
        """Call `fn` until it returns, or re-raise the error that no retry would cure.

        `on_retry(attempt, delay, error)` is called before each retry. After a CONTEXT error,
        `compress(verdict)` shortens the input that `fn` reads, or returns False to give up.
        """
        if inspect.iscoroutinefunction(fn):
            raise TypeError("fn is async; await execute_with_retry_async(fn) instead")
        attempt = 0
        while True:
            try:
                return fn()
            except Exception as error:
                handling = self.handle(error, {"retry_count": attempt})
                delay = handling.retry_delay
                if compress and self._may_compress(handling, attempt):
                    delay = None if compress(handling.verdict) is False else 0.0
                if delay is None:
                    raise
                if on_retry:
                    on_retry(attempt, delay, error)
            if delay:
                (sleep or time.sleep)(delay)
            attempt += 1

    async def execute_with_retry_async(
        self,
        fn: Callable[[], Awaitable[_Result]],
        on_retry: OnRetry | None = None,
        *,
        compress: Compress | None = None,
        sleep: Callable[[float], Awaitable[object]] | None = None,
    ) -> _Result:
        """Do as `execute_with_retry` does, for an async `fn`. A callback may be async too."""
        import asyncio  # slow to import, and only this method needs it

        attempt = 0
        while True:
            try:
                return await fn()
            except Exception as error:
                handling = self.handle(error, {"retry_count": attempt})
                delay = handling.retry_delay
                if compress and self._may_compress(handling, attempt):
                    delay = None if await _awaited(compress(handling.verdict)) is False else 0.0
                if delay is None:
                    raise
                if on_retry:
                    await _awaited(on_retry(attempt, delay, error))
            if delay:
                await _awaited((sleep or asyncio.sleep)(delay))
            attempt += 1

    def _may_compress(self, handling: Handling, attempt: int) -> bool:
        return handling.action is Action.COMPRESS and attempt < self._retry.max_retries


async def _awaited(result: object) -> object:
    return await result if inspect.isawaitable(result) else result


def _checked(rule: Rule) -> Rule:
    """Refuse a rule that could only fail in silence."""
    for name in ("exception", "status", "code", "path"):
        values, kind = getattr(rule, name), int if name == "status" else str
        if not isinstance(values, tuple | list) or not all(isinstance(v, kind) for v in values):
            raise TypeError(f"rule {rule.id!r}: {name} must be a tuple of {kind.__name__}")
    if not (rule.exception or rule.message or rule.status or rule.code or rule.path):
        raise ValueError(f"rule {rule.id!r} needs an exception, a message, a status or a code")
    try:
        re.compile(rule.message)
    except re.error as error:
        raise ValueError(f"rule {rule.id!r}: bad regular expression: {error}") from None
    return rule._replace(
        category=ErrorType(rule.category.upper()),
        exception=tuple(rule.exception),
        code=tuple(rule.code),
    )


_default = ErrorClassifier()
classify_error = _default.classify
handle_error = _default.handle
get_retry_delay = _default.get_retry_delay
execute_with_retry = _default.execute_with_retry
execute_with_retry_async = _default.execute_with_retry_async

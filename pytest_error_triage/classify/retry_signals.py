"""Read whether an error's own library, or the server behind it, says to retry.

Signals are known by their shape, so a library that was never tried here is understood too.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from types import FrameType

from pytest_error_triage.classify.evidence import Advice, Evidence, RetrySignal
from pytest_error_triage.classify.objects import get, result_of
from pytest_error_triage.classify.patterns import regex

_ABLE = r"(?:retry_?able|retriable|transient)"
_YES = rf"(?:is_?)?(?:{_ABLE}|temporary|retry_?safe)(?:_?(?:override|error))?|(?:should|can)_?retry"
_NO = rf"(?:is_?)?(?:(?:no[nt]_?|un){_ABLE}|permanent)|(?:no|do_?not|dont)_?retry"
_FLAG = rf"(?i)_?(?:(?P<no>{_NO})|{_YES})"
_IN_BODY = rf"(?i)[\"']((?:{_NO}|{_YES}))[\"']: ?(true|false)\b"
#: What is printed may be a setting, so only a refusal is believed.
_PRINTED = rf"(?i)\bno[nt]_?{_ABLE}\W{{1,4}}true\b|\bshould-retry\W{{1,4}}false\b"
_NO_CLASS = (
    r"(?:No[nt]|Un|Ir)(?:[Rr]etr(?:y|i)able|[Tt]ransient|[Rr]ecoverable)"
    r"|^(?:Terminal|Permanent)Error$"
)
_YES_CLASS = r"Retr(?:y|i)able(?![A-Za-z]*(?:Config|Policy))|Transient(?:Error|Exception)$"
_YES_LABEL = r"(?i)(?<!non)(?:retryable|transient|resumable)\w*error|should_retry|CommitResult"


def of_exception(
    error: BaseException, headers: Mapping[str, str], body: str, stack: Sequence[FrameType]
) -> RetrySignal | None:
    """Return the strongest signal that a live exception carries."""
    # confluent-kafka's exception only holds the object that knows.
    held = [each for each in (get(error, "args") or ())[:1] if _is_error_value(each)]
    signals = [
        *of_response(headers, body),
        *(signal for holder in (error, *held) for signal in _flags(holder)),
        *_labels(error),
        *_service_model(error, stack),
    ]
    return max(signals, default=None)


def of_response(headers: Mapping[str, str], body: str) -> Iterator[RetrySignal]:
    """Yield what a server said, in `headers` whose names are in lower case, or in a JSON body."""
    for name, value in headers.items():
        said = value.strip().lower()
        if name.endswith(("should-retry", "-retryable")) and said in ("true", "false"):
            yield RetrySignal(Advice.RETRY if said == "true" else Advice.NEVER, f"{name}: {said}")
        elif name == "grpc-retry-pushback-ms" and not said.isdecimal():
            yield RetrySignal(Advice.NEVER, f"{name}: {said[:20]}")
    for name, value in regex(_IN_BODY).findall(body) if body else ():
        said, negative = value.lower() == "true", regex(f"(?i){_NO}").fullmatch(name)
        if said or not negative:
            advice = Advice.RETRYABLE if said and not negative else Advice.NEVER
            yield RetrySignal(advice, f'"{name}": {value}')


def strongest(evidence: Evidence) -> RetrySignal | None:
    """Return the strongest of an error's signals, with those in its classes and its words."""
    signals = [evidence.signal] if evidence.signal else []
    if evidence.retry_after:
        signals.append(
            RetrySignal(Advice.WAIT, f"it asks for a wait of {evidence.retry_after:g} s")
        )
    for name in (dotted.rpartition(".")[2] for dotted in evidence.types):
        if regex(_NO_CLASS).search(name):
            return RetrySignal(Advice.NEVER, name)
        if regex(_YES_CLASS).search(name):
            signals.append(RetrySignal(Advice.WAIT, name))
    if printed := regex(_PRINTED).search(evidence.words):
        return RetrySignal(Advice.NEVER, printed[0])
    return max(signals, default=None)


def _is_error_value(value: object) -> bool:
    return type(value).__name__.endswith("Error") and not isinstance(value, BaseException)


def _flags(holder: object) -> Iterator[RetrySignal]:
    """Yield each attribute, property or method that is named like `retryable`."""
    fields = get(holder, "__dict__") or {}
    classes = [vars(kind) for kind in type(holder).__mro__ if kind.__module__ != "builtins"]
    names = {name for scope in (fields, *classes) for name in scope}
    flags = [flag for name in names if (flag := regex(_FLAG).fullmatch(str(name)))]
    # A private field only backs the public flag, where there is one.
    for flag in [flag for flag in flags if flag[0][0] != "_"] or flags:
        name, value = flag[0], _value(holder, flag[0])
        if value is True:
            yield RetrySignal(Advice.NEVER if flag["no"] else Advice.RETRYABLE, f"{name} is True")
        elif value is False and not flag["no"]:
            chosen = name in fields or sum(name in scope for scope in classes) > 1
            yield RetrySignal(Advice.NEVER if chosen else Advice.UNMARKED, f"{name} is False")


def _value(holder: object, name: str) -> object:
    value = get(holder, name)
    return result_of(value) if callable(value) else value


def _labels(error: BaseException) -> Iterator[RetrySignal]:
    """Yield MongoDB's error labels and their like."""
    for name in ("_error_labels", "error_labels", "tags"):
        labels = get(error, name)
        for label in map(str, labels) if type(labels) in (set, frozenset, list, tuple) else ():
            if regex(_YES_LABEL).search(label):
                yield RetrySignal(Advice.RETRYABLE, f"the label {label[:60]}")


def _service_model(error: BaseException, stack: Sequence[FrameType]) -> Iterator[RetrySignal]:
    """Yield AWS's mark, which is not on the error but in the model of the call that raised it."""
    if stack and (code := get(error, "response", "Error", "Code")):
        for shape in get(dict(stack[-1].f_locals), "operation_model", "error_shapes") or ():
            if get(shape, "error_code") == code and get(shape, "metadata", "retryable") is not None:
                yield RetrySignal(Advice.RETRYABLE, f"AWS marks {code} as retryable")

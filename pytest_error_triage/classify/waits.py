"""Read how long a service asked its client to wait."""

from __future__ import annotations

import datetime
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime

from pytest_error_triage.classify.objects import get
from pytest_error_triage.classify.patterns import captured, regex

_UNITS = {"ms": 0.001, "mil": 0.001, "毫": 0.001, "m": 60, "分": 60, "h": 3600, "d": 86400}
_AMOUNT = (
    r"(\d{1,9}(?:\.\d{1,12})?) ?"
    r"(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hours?|days?|毫秒|秒|分钟?)(?![a-z])"
)
_ASKED = (
    r"(?i)(?:try again|retry|retried|resets?|available|come back) (?:in|after) (?:about |~)?"
    r"(\d[^\n]{0,40})|(?:please|must) wait (?:for )?(\d[^\n]{0,40})"
    r"|retry_?delay[\\\"']{0,3}: ?[\\\"']{0,3}(\d[^\n]{0,20})"
    r"|(?<![\d.])([\d.]{1,9} ?(?:毫秒|秒|分钟?))[后後]"
)
_FIELD = (
    r"(?i)retry[-_ ]?after(?:[-_]?seconds)?[\\\"']{0,3}[:= ] ?[\\\"']{0,3}"
    r"(\w{3}, [^\n\"']{20,26}|\d[\d.]{0,12})|retry_delay \{\s{0,9}seconds: (\d{1,9})"
)


def seconds(value: object) -> float | None:
    """Return `value` as a wait, if it is a sane number or a timedelta."""
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if not isinstance(value, str | int | float) or isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if 0 <= number < 1e9 else None


def of_exception(error: BaseException) -> float | None:
    """Read the wait in an exception's fields, or in the RetryInfo among Google's `details`."""
    names = ("retry_after", "retry_after_seconds", "retry_after_secs", "next_retry_delay")
    asked = [get(error, name) for name in names]
    for detail in details if type(details := get(error, "details")) is list else ():
        asked += [get(detail, "retry_delay", "seconds"), str(get(detail, "retryDelay")).rstrip("s")]
    return next((wait for wait in map(seconds, asked) if wait is not None), None)


# freezegun replaces a module's own reference to the clock, but not a default argument.
def in_headers(headers: Mapping[str, str], now: Callable[[], float] = time.time) -> float | None:
    """Read the wait in `headers`, whose names are in lower case."""
    for name in ("retry-after-ms", "x-ms-retry-after-ms", "grpc-retry-pushback-ms"):
        if (wait := seconds(headers.get(name))) is not None:
            return wait / 1000
    value = headers.get("retry-after", "")
    if (wait := seconds(value)) is not None:
        return wait
    until = _timestamp(value)
    if until is None and headers.get("x-ratelimit-remaining") == "0":
        reset = headers.get("x-ratelimit-reset", "")
        # Some services send a time, and some a number of seconds.
        if not (reset.isdecimal() and len(reset) == 10):
            return seconds(reset)
        until = float(reset)
    if until is None:
        return None
    # The server's own date is right even where the two clocks differ.
    return max(0.0, until - (_timestamp(headers.get("date", "")) or now()))


def in_text(text: str) -> float | None:
    lowered = text.lower()
    if not any(
        w in lowered for w in ("try", "wait", "reset in", "resets", "available", "秒", "分")
    ):
        return None
    rest, total = captured(_ASKED, text).lower(), None
    while found := regex(rf"(?:,? |,? and )?{_AMOUNT}").match(rest):
        unit = next((size for name, size in _UNITS.items() if found[2].startswith(name)), 1)
        total = (total or 0.0) + float(found[1]) * unit
        rest = rest[found.end() :]
    if total is not None:
        return total
    return in_headers({"retry-after": captured(_FIELD, text).rstrip(".")})


def _timestamp(date: str) -> float | None:
    """Read an HTTP date, in any of its three forms."""
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp()

"""Refuse a JUnit file that is malformed, ambiguous or hostile, and say on which line.

This pass builds nothing, so a file is refused before it can cost memory.
"""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from pytest_error_triage.config.encodings import Unreadable
from pytest_error_triage.config.values import closest
from pytest_error_triage.junit.document import FAILED, FLAKY, OUTPUT, RERUN

MAX_DEPTH = 100

SUITES = ("testsuites", "testsuite")
_TAGS = {
    tag.lower(): tag
    for tag in (*SUITES, "testcase", "skipped", "properties", "property", "stackTrace")
    + (FAILED + FLAKY + RERUN + OUTPUT)
}
_FAILING = ("fail", "failed", "failure", "error")
_TRUNCATED = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
    )
}


@lru_cache(maxsize=256)
def usual_tag(tag: str) -> str:
    """A JUnit element's name without a namespace and in its usual case. Others stay."""
    return _TAGS.get(tag.rpartition("}")[2].lower(), tag)


@lru_cache(maxsize=256)
def _meant(tag: str) -> str | None:
    return _TAGS.get(closest(tag.rpartition("}")[2], _TAGS, 0.8) or "")


def plain_time(time: str) -> str:
    """Seconds in the one form that every reader takes. Raises ValueError with the cause."""
    text = time.strip()
    if not text.replace(".", "", 1).isdecimal():
        text = re.sub(r"[\s'’]", "", text).removesuffix("s")
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            readings = f"{text.replace(',', '')} or {text.replace(',', '.')}"
            raise ValueError(f"time={time!r} may mean {readings}; write it as one of those")
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?", text):
            text = text.replace(",", "")
        elif re.fullmatch(r"(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+", text):
            text = text.replace(".", "").replace(",", ".")
    try:
        if math.isfinite(float(text)):
            return text
    except ValueError:
        pass
    raise ValueError(f"time={time[:40]!r} is not a number of seconds, such as 1234.5")


def has_time(tag: str, time: str) -> bool:
    """jest-junit gives a suite that did not run the time NaN."""
    return bool(time.strip()) and not (tag in SUITES and time == "NaN")


def check(data: bytes) -> None:
    """Raise Unreadable unless `data`, in UTF-8, is a JUnit document that has one meaning."""
    _Checker().run(data)


class _Open(NamedTuple):
    tag: str
    line: int
    #: For an element that claims a failure: how many failures the file held before it.
    failures_before: int | None


class _Checker:
    def __init__(self) -> None:
        self._parser = expat.ParserCreate("utf-8", "}")
        self._parser.StartDoctypeDeclHandler = self._doctype
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._open: list[_Open] = []
        self._failures = 0

    def run(self, data: bytes) -> None:
        try:
            self._parser.Parse(data, True)
        except expat.ExpatError as error:
            cause = f"not valid XML at column {error.offset + 1}: {expat.ErrorString(error.code)}"
            if error.code in _TRUNCATED:
                inside = f" inside <{self._open[-1].tag}>" if self._open else ""
                cause = f"the file is truncated: it ends{inside or ' before its first element'}"
            elif "junk after" in cause:
                cause += "; pass each document as a file of its own"
            raise Unreadable(cause, error.lineno) from None

    def _refuse(self, cause: str) -> NoReturn:
        raise Unreadable(cause, self._parser.CurrentLineNumber)

    def _doctype(self, name: str, system: str | None, public: str | None, subset: bool) -> None:
        if subset or system:
            self._refuse("entity declarations and DTDs are not allowed; remove the DOCTYPE")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = usual_tag(name)
        if len(self._open) >= MAX_DEPTH:
            self._refuse(f"elements are nested deeper than the limit of {MAX_DEPTH}")
        self._check_place(tag, self._open[-1].tag if self._open else None)
        time = attributes.get("time", "")
        if (tag == "testcase" or tag in SUITES) and has_time(tag, time):
            try:
                plain_time(time)
            except ValueError as error:
                self._refuse(str(error))
        self._failures += tag in FAILED or tag in FLAKY
        counts_failures = tag in SUITES and any(
            re.fullmatch(r"\s*0*[1-9]\d*\s*", attributes.get(key, ""))
            for key in ("failures", "errors")
        )
        said_to_fail = tag == "testcase" and attributes.get("status", "").lower() in _FAILING
        before = self._failures if counts_failures or said_to_fail else None
        self._open.append(_Open(tag, self._parser.CurrentLineNumber, before))

    def _check_place(self, tag: str, parent: str | None) -> None:
        """An element that would be passed over could turn a failure into a pass."""
        if parent is None:
            if tag not in SUITES:
                self._refuse(f"not JUnit: the root is <{tag}>, not <testsuites> or <testsuite>")
        elif tag == "testcase" or tag in SUITES:
            if parent not in SUITES:
                self._refuse(f"<{tag}> is inside <{parent}>; it belongs in a <testsuite>")
        elif parent == "testcase" or parent in SUITES:
            meant = _meant(tag)
            if meant not in (None, tag):
                self._refuse(f"unknown element <{tag}>; did you mean <{meant}>?")

    def _end(self, name: str) -> None:
        closed = self._open.pop()
        if closed.failures_before == self._failures:
            claim = "counts failures or errors" if closed.tag in SUITES else "is marked as failed"
            cause = f"this <{closed.tag}> {claim}, but holds no <failure> or <error>"
            raise Unreadable(f"{cause}; the file may be incomplete", closed.line)

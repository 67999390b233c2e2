"""Parse a JUnit file, whichever runner wrote it, into a document of one regular shape."""

from __future__ import annotations

import difflib
import re
from functools import lru_cache
from pathlib import Path
from typing import IO, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pytest_error_triage.junit.document import FAILED, FLAKY, OUTPUT, RERUN, SUITES, legal
from pytest_error_triage.junit.layout import make_regular
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.system.decoding import encoding_of

MAX_MEBIBYTES = 256
MAX_DEPTH = 100

_USUAL_TAGS = {
    tag.lower(): tag
    for tag in (*SUITES, "testcase", "skipped", "properties", "property", "stackTrace")
    + (FAILED + FLAKY + RERUN + OUTPUT)
}
_DECLARATION = r"\s*<\?xml\s[^>]{0,200}>"
# A declaration that can be read as ASCII is not in UTF-16, although .NET's often say so.
_DECLARED_ENCODING = rb"(?i)\s*<\?xml\s[^>]{0,200}?encoding\s*=\s*['\"](?!utf)([\w.-]+)"
_REFERENCE = r"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)|&#(?:x0*([\da-fA-F]{1,4})|0*(\d{1,5}));"
_TRUNCATED = (
    expat.errors.XML_ERROR_NO_ELEMENTS,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN,
    expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
)


class NotJUnit(Refusal):
    """The file is XML of another kind, such as a coverage report."""


def read(file: IO[bytes], name: str) -> Element:
    """Return a <testsuites> in which every testcase is in a suite, and every failure in a testcase.

    Raises Refusal with the file's name, the line and the cause.
    """
    return make_regular(_Parser(name).parse(_text(file, name)), Path(name).stem)


def _text(file: IO[bytes], name: str) -> str:
    data = file.read((MAX_MEBIBYTES << 20) + 1)
    if len(data) > MAX_MEBIBYTES << 20:
        raise Refusal(f"{name}: the file is larger than the limit of {MAX_MEBIBYTES} MiB")
    declared = re.match(_DECLARED_ENCODING, data)
    encoding = declared[1].decode() if declared else encoding_of(data)
    try:
        # Some runners copy a test's output byte for byte.
        text = data.decode(encoding, "backslashreplace")
    except (LookupError, ValueError):
        raise Refusal(f"{name}:1: unknown encoding {encoding!r}; save the file as UTF-8") from None
    if not text or text.isspace():
        raise Refusal(f"{name}:1: the file is empty; the test run may not have finished")
    # The declaration goes, since it may come after blank lines. Its lines stay.
    if declaration := re.match(_DECLARATION, text):
        text = "\n" * declaration[0].count("\n") + text[declaration.end() :]
    # Several runners write colour codes as they are, or as references. XML allows neither.
    return legal(re.sub(_REFERENCE, _legal_reference, text) if "&#" in text else text)


def _legal_reference(match: re.Match[str]) -> str:
    if not match.lastindex:
        return match[0]
    character = chr(int(match[match.lastindex], 16 if match[1] else 10))
    return match[0] if legal(character) == character else legal(character)


class _Parser:
    """Builds the tree from expat's events, which know their line."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: list[str] = []
        self._builder = TreeBuilder(insert_comments=True, insert_pis=True)
        self._expat = expat.ParserCreate()
        self._expat.buffer_text = True
        self._expat.StartDoctypeDeclHandler = self._doctype
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._builder.data
        self._expat.CommentHandler = self._builder.comment
        self._expat.ProcessingInstructionHandler = self._builder.pi

    def parse(self, text: str) -> Element:
        try:
            self._expat.Parse(text, True)
        except expat.ExpatError as error:
            problem = expat.ErrorString(error.code)
            cause = f"not valid XML at column {error.offset + 1}: {problem}"
            if problem in _TRUNCATED:
                inside = f"inside <{self._open[-1]}>" if self._open else "before its first element"
                cause = f"the file is truncated: it ends {inside}"
            elif problem == expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT:
                cause += "; pass each document as a file of its own"
            self._refuse(cause)
        return self._builder.close()

    def _refuse(self, cause: str, error: type[Refusal] = Refusal) -> NoReturn:
        raise error(f"{self._name}:{self._expat.CurrentLineNumber}: {cause}") from None

    def _check_root(self, tag: str) -> None:
        if tag not in SUITES:
            cause = f"not JUnit: the root is <{tag}>, not <testsuites> or <testsuite>"
            self._refuse(cause, NotJUnit)

    def _doctype(self, name: str, system: str | None, public: str | None, subset: bool) -> None:
        if subset or system:
            if not subset:
                self._check_root(_usual_tag(name))
            self._refuse("entity declarations and DTDs are not allowed; remove the DOCTYPE")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = _usual_tag(name)
        if not self._open:
            self._check_root(tag)
            attributes.pop("xmlns", None)
        elif len(self._open) >= MAX_DEPTH:
            self._refuse(f"elements are nested deeper than the limit of {MAX_DEPTH}")
        elif self._open[-1] in ("testcase", *SUITES) and (meant := _misspelling_of(tag)):
            self._refuse(f"unknown element <{tag}>; did you mean <{meant}>?")
        self._open.append(tag)
        self._builder.start(tag, attributes)

    def _end(self, name: str) -> None:
        self._builder.end(self._open.pop())


@lru_cache(maxsize=256)
def _usual_tag(tag: str) -> str:
    """Give a JUnit element its usual case, and no namespace prefix. Others stay as they are."""
    return _USUAL_TAGS.get(tag.rpartition(":")[2].lower(), tag)


@lru_cache(maxsize=256)
def _misspelling_of(tag: str) -> str:
    """Find the tag that was meant, where passing over this one could turn a failure into a pass."""
    if tag.lower().removesuffix("s") in _USUAL_TAGS or tag in _USUAL_TAGS.values():
        return ""
    known = (*FAILED, "testcase", "testsuite")
    return "".join(difflib.get_close_matches(tag[:80].lower(), known, 1, 0.8))

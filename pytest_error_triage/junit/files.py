"""Any number of JUnit files, as runners and people save them, as one regular document."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from pytest_error_triage.config.encodings import Unreadable, decode, read_bytes
from pytest_error_triage.junit import document as junitxml
from pytest_error_triage.junit.checks import SUITES, check, has_time, plain_time, usual_tag
from pytest_error_triage.junit.document import FAILED, element

MAX_MEBIBYTES = 256

_COUNTS = ("tests", "failures", "errors", "skipped")
_DECLARATION = r"\s*<\?xml\s[^>]{0,200}>"
_DECLARED = rb"\s*<\?xml\s[^>]{0,200}?encoding\s*=\s*['\"]([\w.-]+)"
_REFERENCE = r"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)|&#(?:x0*([\da-fA-F]{1,4})|0*(\d{1,5}));"


class InputError(Exception):
    """A JUnit file that cannot be used. The message names the file, the line and the cause."""


def read_files(paths: Sequence[Path]) -> Element:
    """A <testsuites> with at least one <testsuite>, in which every <testcase> is in a suite."""
    roots = [_read(path) for path in paths]
    return roots[0] if len(roots) == 1 else _joined(roots)


def _read(path: Path) -> Element:
    try:
        data = _as_utf8(read_bytes(path, MAX_MEBIBYTES))
        check(data)
        root = junitxml.parse(data)
    except Unreadable as error:
        raise InputError(error.at(path)) from None
    except SyntaxError as error:
        # libxml2 is stricter than expat about a few things, such as a namespace's address.
        raise InputError(f"{path}:{error.lineno or 1}: not valid XML: {error.msg}") from None
    return _regular(root, path.stem)


def _as_utf8(data: bytes) -> bytes:
    found = re.match(_DECLARED, data[:400])
    declared = found[1].decode() if found else "utf-8"
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    text = decode(data, "utf-8" if re.match(r"(?i)utf-?(16|32)", declared) else declared)
    if not text or text.isspace():
        raise Unreadable("the file is empty; the test run may not have finished", 1)
    # The declaration goes, since it may be wrong or come after blank lines. Its lines stay.
    if declaration := re.match(_DECLARATION, text):
        text = "\n" * declaration[0].count("\n") + text[declaration.end() :]
    # Several runners write colour codes as they are, or as references. XML allows neither.
    if "&#" in text:
        text = re.sub(_REFERENCE, _legal_reference, text)
    return junitxml.legal(text).encode()


def _legal_reference(match: re.Match[str]) -> str:
    if not match.lastindex:
        return match[0]
    character = chr(int(match[match.lastindex], 16 if match[1] else 10))
    spelt = junitxml.legal(character)
    return match[0] if spelt == character else spelt


def _regular(top: Element, name: str) -> Element:
    for node in top.iter():
        if isinstance(node.tag, str) and (tag := usual_tag(node.tag)) != node.tag:
            node.tag = tag
        if node.text == "" and isinstance(node.tag, str):
            # lxml writes an empty CDATA section in a way that a second pass would not.
            node.text = None
        time = node.get("time") if node.tag == "testcase" or node.tag in SUITES else None
        if time is not None:
            if has_time(node.tag, time):
                node.set("time", plain_time(time))
            else:
                del node.attrib["time"]
    root = top
    if top.tag == "testsuite":
        root = element("testsuites")
        root.append(top)
    for nested in list(root.iter("testsuites"))[1:]:
        nested.tag = "testsuite"
    loose = [child for child in root if child.tag in ("testcase", *FAILED)]
    if loose or root.find("testsuite") is None:
        suite = element("testsuite", name=root.get("name") or name)
        root[:] = [*(child for child in root if child.tag not in ("testcase", *FAILED)), suite]
        suite.extend(loose)
    for suite in list(root.iter("testsuite")):
        _adopt_failures(suite)
    return root


def _adopt_failures(suite: Element) -> None:
    """A failure of the suite itself gets a testcase, so that it is counted and can be triaged."""
    if own := [child for child in suite if child.tag in FAILED]:
        case = element("testcase", name=suite.get("name") or "testsuite")
        suite[:] = [*(child for child in suite if child.tag not in FAILED), case]
        case.extend(own)


def _joined(roots: Sequence[Element]) -> Element:
    joined = element("testsuites")
    for key, value in roots[0].items():
        if all(root.get(key) == value for root in roots):
            joined.set(key, value)
    for key in _COUNTS[:3]:
        joined.set(key, "0")
    total = 0.0
    for root in roots:
        suites = root.findall("testsuite")
        total += junitxml.seconds(root) or sum(map(junitxml.seconds, suites))
        # What only this file's root said, such as its name, stays with its first suite.
        own = [(k, v) for k, v in root.items() if k not in (*_COUNTS, "time", *joined.attrib)]
        if own:
            junitxml.add_properties(suites[0], ((f"testsuites.{k}", v) for k, v in own))
        joined.extend(list(root))
    joined.set("time", f"{total:.3f}")
    return joined

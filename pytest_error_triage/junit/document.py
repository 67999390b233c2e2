"""The JUnit document, as both its reader and its writer know it.

junitparser sits on lxml where that is installed, and else on ElementTree. Elements of the two
cannot be mixed, so every element is made by junitparser's own choice, or by its parent.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import junitparser.junitparser as junitparser

from pytest_error_triage.model import Cause, Record, digest
from pytest_error_triage.text.masking import MASK

_etree: Any = vars(junitparser)["etree"]

PREFIX = "triage."
#: Separates a failure's own text from the plan that is appended to it.
PLAN_MARK = "\n\n--- triage ---\n"
FAILED = ("failure", "error")
FLAKY = ("flakyFailure", "flakyError")
RERUN = ("rerunFailure", "rerunError")
OUTPUT = ("system-out", "system-err")

_FORBIDDEN = "[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"
_NEVER_MASKED = frozenset({"name", "classname", "time"})


class Kept(NamedTuple):
    """The `triage.record` property: what a later merge needs to keep a verdict as it is."""

    record: Record
    #: On a cause's first testcase: the cause without its records, and how many it had.
    plan: Cause | None = None
    tests: int = 0


def kept_name(case: Element) -> str:
    """The suite's property that stands in for a testcase's `triage.record` in a strict file."""
    return f"{PREFIX}record.{digest(case.get('classname', ''), case.get('name', ''))}"


def legal(text: str) -> str:
    """Spell out the characters that XML 1.0 forbids, the way pytest does: `#x1B`."""
    # The pattern costs a millisecond to compile, which a green run need not spend.
    if text.isprintable() or text.replace("\n", " ").isprintable():
        return text
    return re.sub(_FORBIDDEN, lambda match: f"#x{ord(match[0]):02X}", text)


def parse(data: bytes) -> Element:
    """The root of a UTF-8 document, with its comments. Raises SyntaxError if it is malformed."""
    if hasattr(_etree, "LXML_VERSION"):
        parser = _etree.XMLParser(encoding="utf-8", huge_tree=True, resolve_entities=False)
    else:
        builder = _etree.TreeBuilder(insert_comments=True, insert_pis=True)
        parser = _etree.XMLParser(encoding="utf-8", target=builder)
    root: Element = _etree.fromstring(data, parser)
    return root


def serialize(root: Element) -> bytes:
    body: bytes = junitparser.JUnitXml.fromroot(root).tostring()  # type: ignore[arg-type,no-untyped-call]
    # ElementTree writes a carriage return as it is, which a reader takes for a line feed.
    return b'<?xml version="1.0" encoding="utf-8"?>\n' + body.replace(b"\r", b"&#13;") + b"\n"


def element(tag: str, text: str = "", **attributes: str) -> Element:
    made: Element = _etree.Element(tag, {key: legal(value) for key, value in attributes.items()})
    made.text = legal(text) or None
    return made


def add_properties(owner: Element, pairs: Iterable[tuple[str, str]]) -> None:
    holder = owner.find("properties")
    if holder is None:
        holder = owner.makeelement("properties", {})
        owner.insert(0, holder)
    # junitparser's Property takes three times as long, and a red run writes thousands.
    for name, value in pairs:
        holder.append(holder.makeelement("property", {"name": name, "value": legal(value)}))


def take_properties(owner: Element) -> list[tuple[str, str]]:
    """Remove triage's own properties, and return them without their prefix."""
    taken = []
    for holder in owner.findall("properties"):
        ours = [entry for entry in holder if _is_ours(entry)]
        if not ours:
            continue
        taken += [(e.get("name", "").removeprefix(PREFIX), e.get("value", "")) for e in ours]
        holder[:] = [entry for entry in holder if not _is_ours(entry)]
    return taken


def _is_ours(entry: Element) -> bool:
    if entry.tag != "property":
        return False
    name = entry.get("name", "")
    return name.startswith(PREFIX) and name.split(".")[1] in _OURS


_OURS = frozenset(
    {"id", "category", "action", "outcome", "attempts", "rule", "evidence", "cause", "record"}
    | {"fix_plan", "escalation", "schema", "result", "counts", "report", "notes"}
)


def mask_secrets(root: Element, mask: Callable[[str], str]) -> None:
    """Mask all but the tests' names, and triage's own properties, which are written anew."""
    for node in root.iter():
        if node.text and not node.text.isspace():
            node.text = mask(node.text)
        if node.tail and not node.tail.isspace():
            node.tail = mask(node.tail)
        if not isinstance(node.tag, str) or _is_ours(node):
            continue
        for key, value in list(node.items()):
            if not (key in _NEVER_MASKED and node.tag == "testcase"):
                node.set(key, mask(value))
        if node.tag == "property" and node.get("value"):
            # Only its name may show that a property holds a secret: db.password.
            name = node.get("name", "")
            if mask(f"{name}={node.get('value')!r}") == f"{name}={MASK!r}":
                node.set("value", MASK)


def merge_repeats(suite: Element) -> None:
    """Leave one testcase for each test that pytest reported more than once."""
    first: dict[tuple[str | None, str | None], Element] = {}
    dropped = set()
    for case in suite.findall("testcase"):
        if case.get("name") is None and len(case) == 0:
            # What pytest leaves of a test that was interrupted. Readers count it as a pass.
            dropped.add(case)
            continue
        key = (case.get("classname"), case.get("name"))
        earlier = first.setdefault(key, case)
        if earlier is case:
            continue
        if _same_test(earlier, case):
            _absorb(earlier, case)
            dropped.add(case)
        else:
            first[key] = case
    if dropped:
        suite[:] = [child for child in suite if child not in dropped]


def _same_test(earlier: Element, later: Element) -> bool:
    """Names alone do not show it, since tests may share one."""
    ids = {_id_of(earlier), _id_of(later)}
    if len(ids - {None}) > 1:
        return False
    errors = (error.get("message", "") for error in later.findall("error"))
    if any(message.startswith("failed on teardown") for message in errors):
        return any(child.tag == "failure" for child in earlier) and len(ids) == 1
    # Another rerun plugin leaves an empty testcase for each attempt that it discarded.
    return None not in ids and not any(child.tag in (*FAILED, "skipped") for child in earlier)


def _id_of(case: Element) -> str | None:
    entries = (entry for holder in case.findall("properties") for entry in holder)
    return next((e.get("value") for e in entries if e.get("name") == f"{PREFIX}id"), None)


def _absorb(case: Element, repeat: Element) -> None:
    case.set("time", f"{seconds(case) + seconds(repeat):.3f}")
    known = {(entry.get("name"), entry.get("value")) for entry in case.iter("property")}
    for child in list(repeat):
        if child.tag == "properties":
            entries = child.findall("property")
            pairs = [(entry.get("name", ""), entry.get("value", "")) for entry in entries]
            add_properties(case, [pair for pair in pairs if pair not in known])
        elif (same := case.find(child.tag) if child.tag in OUTPUT else None) is not None:
            # The later report repeats the output so far, and readers show only one element.
            old, new = same.text or "", child.text or ""
            same.text = new if new.startswith(old.rstrip()) else old + new
        else:
            case.append(child)


def edit_plan(case: Element, edit: Callable[[str], str]) -> None:
    """Change the text with which a testcase's first failure ends, where its plan belongs."""
    result = next((child for child in case if child.tag in FAILED), None)
    if result is not None and len(result):
        result[-1].tail = edit(result[-1].tail or "")
    elif result is not None:
        result.text = edit(result.text or "")


def seconds(node: Element) -> float:
    try:
        return float(node.get("time", ""))
    except ValueError:
        return 0.0

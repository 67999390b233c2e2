"""Cut a JUnit document down to what junit-10.xsd, of Jenkins's xunit plugin, allows."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement

from pytest_error_triage.junit.document import FAILED, FLAKY, OUTPUT, RERUN, properties_of, seconds

_COUNTS = ("name", "time", "tests", "failures", "errors")
_RESULTS = (*FAILED, "skipped", *FLAKY, *RERUN)
_ATTRIBUTES = {
    "testsuites": _COUNTS,
    "testsuite": (
        *(*_COUNTS, "skipped", "group", "timestamp", "hostname"),
        *("id", "package", "file", "log", "url"),
    ),
    "testcase": ("name", "classname", "time", "group"),
    "property": ("name", "value"),
    **dict.fromkeys(_RESULTS, ("type", "message")),
}
_REQUIRED = {
    "testsuite": ("name",),
    "testcase": ("name",),
    "property": ("name", "value"),
    **dict.fromkeys((*FLAKY, *RERUN), ("type",)),
}
_CHILDREN = {
    "testsuites": ("testsuite",),
    "testsuite": ("testsuite", "properties", "testcase", *OUTPUT),
    "testcase": (*_RESULTS, *OUTPUT),
    "properties": ("property",),
    **dict.fromkeys((*FLAKY, *RERUN), ("stackTrace", *OUTPUT)),
}
_NO_TEXT = ("testsuites", "testsuite", "testcase", "properties", "property")


def restrict(node: Element) -> None:
    """Drop from `node`, and from all within it, whatever the schema lacks."""
    if node.tag == "testcase":
        _print_properties(node)
    if node.tag == "property" and node.get("value") is None:
        node.set("value", node.text or "")
    for key in [key for key, _ in node.items() if key not in _ATTRIBUTES.get(node.tag, ())]:
        del node.attrib[key]
    for key in _REQUIRED.get(node.tag, ()):
        node.set(key, node.get(key, ""))
    if node.get("time") is not None:
        node.set("time", f"{abs(seconds(node)):.3f}")

    allowed = _CHILDREN.get(node.tag, ())
    if not allowed and len(node):
        node.text = "".join(node.itertext())
    children = [child for child in node if child.tag in allowed]
    if node.tag in (*FLAKY, *RERUN):
        children = [found for found in map(node.find, allowed) if found is not None]
    node[:] = children
    if node.tag in _NO_TEXT:
        node.text = None
    for child in children:
        if node.tag in _NO_TEXT:
            child.tail = None
        restrict(child)


def _print_properties(case: Element) -> None:
    """Move the user's own properties into the testcase's output, since it may have none."""
    lines = [f"{e.get('name', '')}={e.get('value', e.text or '')}\n" for e in properties_of(case)]
    if lines:
        output = (case.findall("system-out") or [SubElement(case, "system-out")])[0]
        output.text = "".join(lines) + (output.text or "")

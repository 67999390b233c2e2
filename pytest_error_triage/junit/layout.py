"""Give the documents of all runners one shape, in which no failure can be passed over."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

from pytest_error_triage.junit.document import (
    FAILED,
    FLAKY,
    OUTPUT,
    RERUN,
    SUITES,
    children,
    remove,
)

_PLACED = ("testcase", *SUITES)
_FAILING_STATUSES = ("fail", "failed", "failure", "error")
#: CTest writes these as skips, and fails the run. The first one follows a failed build.
_NOT_STARTED = (
    *("Unable to find executable", "Required Files Missing", "Fixture dependency failed"),
    *("Missing Configuration", "Failed to "),
)
_NO_REASON = (
    r"(?i)(?:(?:test|process) )?(?:fail\w*|error|abort\w*|exit\w*)?"
    r"(?: (?:with|code|status)[a-z ]{0,20}-?\d+)?\.?"
)


def gives_no_reason(words: str) -> bool:
    """Tell whether a failure says that the test failed, and neither why nor where."""
    return bool(re.fullmatch(_NO_REASON, words))


def make_regular(top: Element, name: str) -> Element:
    """Return a <testsuites> with at least one suite. `name` is for a suite that has to be added."""
    root = top
    if top.tag == "testsuite":
        root = Element("testsuites")
        root.append(top)
    _arrange(root)
    loose = children(root, "testcase", *FAILED)
    if loose or root.find("testsuite") is None:
        remove(root, loose)
        SubElement(root, "testsuite", name=root.get("name") or name).extend(loose)
    # Innermost first, since an outer suite counts the failures of the inner ones too.
    for suite in reversed(list(root.iter("testsuite"))):
        _add_suite_failures(suite)
        _share_log(suite)
    if claim := _unmet_claim(root):
        suite = SubElement(root, "testsuite", name=root.get("name") or name)
        if root.find("testsuite/properties/property[@name='go.version']") is not None:
            # The file cannot tell these two apart: a package that did not build gets no suite.
            claim += ": `go test` wrote to stderr, which is a warning or a build error; see its log"
        _add_case(suite, [Element("error", message=f"{name} {claim}")])
    return root


def _arrange(suite: Element) -> None:
    """Make every testcase and inner suite a child of the nearest suite."""
    _write_time_plainly(suite)
    suite[:] = [node for child in suite for node in (child, *_take_misplaced(child))]
    for child in suite:
        if child.tag == "testcase":
            _write_time_plainly(child)
            _lift_results(child)
            _add_stated_failure(child)
            _correct_skip(child)
        elif child.tag in SUITES:
            child.tag = "testsuite"
            _arrange(child)


def _take_misplaced(node: Element) -> Iterator[Element]:
    if node.tag in SUITES or not len(node):
        return
    for child in list(node):
        if child.tag in _PLACED:
            yield child
        yield from _take_misplaced(child)
    remove(node, children(node, *_PLACED))


def _write_time_plainly(node: Element) -> None:
    """Rewrite 1,234.5 and 1.234,5. What is ambiguous, as 1,234 is, or no number, stays as it is."""
    time = node.get("time")
    if time is None or time.replace(".", "", 1).isdecimal():
        return
    text = re.sub(r"[\s'’]", "", time).removesuffix("s")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        return
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?|\d+(\.\d*)?", text):
        node.set("time", text.replace(",", ""))
    elif re.fullmatch(r"(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+", text):
        node.set("time", text.replace(".", "").replace(",", "."))
    elif text in ("", "NaN"):  # jest-junit's, for a suite that did not run
        del node.attrib["time"]


def _lift_results(case: Element) -> None:
    """Move up the results that are wrapped in an element such as <failures>."""
    for wrapper in list(case):
        if len(wrapper) and wrapper.tag not in (*FAILED, *FLAKY, *RERUN, *OUTPUT, "skipped"):
            for parent in list(wrapper.iter()):
                if parent.tag not in FAILED:
                    results = children(parent, *FAILED)
                    remove(parent, results)
                    case.extend(results)


def _add_stated_failure(case: Element) -> None:
    status = case.get("status", "")
    if status.lower() in _FAILING_STATUSES and not _holds(case, *FAILED, *FLAKY):
        SubElement(case, "failure", message=f"its status is {status!r}, and no reason is given")


def _correct_skip(case: Element) -> None:
    """Make a skip mean what it means to the runner that wrote it."""
    skip = case.find("skipped")
    if skip is None:
        return
    if case.get("status") == "notrun" and skip.get("message", "").startswith(_NOT_STARTED):
        skip.tag = "error"
    elif skip.get("type") == "todo" and (failures := children(case, *FAILED)):
        # Node's runner expects a todo test to fail, and does not count it.
        skip.text = "\n".join(failure.text or "" for failure in failures)
        remove(case, failures)


def _add_suite_failures(suite: Element) -> None:
    """Give a failure of the suite itself a testcase, so that it is counted and can be triaged."""
    if own := children(suite, *FAILED):
        remove(suite, own)
        _add_case(suite, own)
    elif claim := _unmet_claim(suite):
        _add_case(suite, [Element("error", message=f"{suite.get('name') or 'a suite'} {claim}")])


def _share_log(suite: Element) -> None:
    """Copy a suite's output to its only testcase, if that failed and does not say why.

    A wrapper such as Bazel's writes a whole program as one testcase. With several testcases,
    the output could be any one's.
    """
    inside = children(suite, *_PLACED)
    if len(inside) != 1 or inside[0].tag != "testcase":
        return
    case = inside[0]
    failures = children(case, *FAILED)
    said = [
        text.strip() for each in failures for text in (each.get("message", ""), each.text or "")
    ]
    if not failures or not all(map(gives_no_reason, said)):
        return
    for tag in OUTPUT:
        log = suite.findtext(tag, "")
        if log.strip() and not case.findtext(tag, "").strip():
            remove(case, children(case, tag))
            SubElement(case, tag).text = log


def _add_case(suite: Element, results: list[Element]) -> None:
    SubElement(suite, "testcase", name=suite.get("name") or "testsuite").extend(results)


def _unmet_claim(suite: Element) -> str:
    """Describe the failures that a suite counts, if it holds none."""
    stated = ((key, suite.get(key, "").strip()) for key in ("failures", "errors"))
    counts = [f"{key}={value}" for key, value in stated if value.isdecimal() and value.strip("0")]
    if counts and not _holds(suite, *FAILED, *FLAKY):
        return f"counts {' and '.join(counts)}, but shows no failed test"
    return ""


def _holds(node: Element, *tags: str) -> bool:
    return any(next(node.iter(tag), None) is not None for tag in tags)

"""Tell a test's own expectation from the code that it tests.

Any test passes without its new assertion, case or snapshot, so undoing one proves nothing.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from pytest_error_triage.changes.hunks import Hunk, is_code
from pytest_error_triage.changes.outline import Definition, Outline, outline_of
from pytest_error_triage.model.nodeids import file_of, without_parameters
from pytest_error_triage.system.layout import is_test_code

#: The words by which snapshot libraries, and people, name a file of expected output.
_EXPECTED_OUTPUT = re.compile(
    r"(?i)(?<![a-z])(snapshots?|snap|ambr|goldens?|expected|approved|verified)(?![a-z])"
)
#: These mean the same, but only among the tests.
_EXPECTED_AMONG_TESTS = re.compile(
    r"(?i)(?<![a-z])(baselines?|cases|expect|out|outputs?|stdout|stderr|want)(?![a-z])"
)
_ASSERTING_CALL = re.compile(r"assert|(raises|warns|fail)$")


def is_expectation(hunk: Hunk, tests: Collection[str], files: Mapping[str, bytes | None]) -> bool:
    """Tell whether a hunk is part of what these tests expect, and so must never be undone.

    That is a test's body, its parameters, the values and imports that it names, an assertion in
    shared test code, and a snapshot or golden file. A fixture or a helper is not.
    `tests` are node ids, and `files` are the changed files as they are now.
    """
    own_tests = [test for test in tests if file_of(test) == hunk.path]
    is_module = hunk.path.endswith(".py")
    if own_tests and (hunk.whole or hunk.renamed_from or not is_module):
        return True
    if not is_module:
        return _is_expected_output(hunk.path, tests)
    if not (own_tests or is_test_code(hunk.path)) or hunk.whole or hunk.renamed_from:
        return False
    if not own_tests and _EXPECTED_OUTPUT.search(hunk.path):
        return True

    module = outline_of(files.get(hunk.path))
    lines = _lines_touched(hunk, module)
    touched = {definition for line in lines for definition in module.at_line(line)}
    functions = [test for test in own_tests if not is_doctest(test)]
    if len(functions) < len(own_tests) and _is_in_docstrings(lines, module):
        return True
    if not (functions or is_test_code(hunk.path)):
        return False
    if not touched.isdisjoint(_parts_of_tests(module, hunk.path, tests)):
        return True
    has_parameters = any(test != without_parameters(test) for test in tests)
    for definition in touched:
        if _has_assertion_at(definition, lines):
            return True
        in_decorator = min(lines) < definition.body_start
        if has_parameters and in_decorator and "params" in definition.words_on_import:
            return True
    return False


def _is_expected_output(path: str, tests: Iterable[str]) -> bool:
    if _EXPECTED_OUTPUT.search(path):
        return True
    if not is_test_code(path):
        return False
    if _EXPECTED_AMONG_TESTS.search(path):
        return True
    # A file that is named after a test, or after one of its cases, belongs to that test alone.
    file = PurePosixPath(path)
    for test in tests:
        function = without_parameters(test).rpartition("::")[2]
        case = PurePosixPath(test.partition("[")[2].removesuffix("]"))
        if file.stem.startswith(function) or file.stem == case.stem:
            return True
    return False


def is_doctest(nodeid: str) -> bool:
    """Tell a doctest by its id, which ends in the dotted name of a module's member, or a file."""
    path, _, name = without_parameters(nodeid).partition("::")
    return "." in name or name == PurePosixPath(path).stem


def _lines_touched(hunk: Hunk, module: Outline) -> list[int]:
    """List a hunk's lines of code, or for a deletion the line next to it in the same block."""
    lines = [number for number, line in enumerate(hunk.added, hunk.start) if is_code(line)]
    if not lines and (stand_in := module.line_in_place_of(hunk)):
        return [stand_in]
    return lines


def _is_in_docstrings(lines: Collection[int], module: Outline) -> bool:
    for line in lines:
        if not any(line in definition.docstring_lines for definition in module.at_line(line)):
            return False
    return bool(lines)


def _parts_of_tests(module: Outline, path: str, tests: Iterable[str]) -> set[Definition]:
    """Find the tests' functions in a module, with the values and imports that they name."""
    pending: list[Definition] = []
    for test in {without_parameters(test) for test in tests}:
        file, *scopes = test.split("::")
        if not scopes:
            continue
        named = module.defining(scopes[-1])
        own = [found for found in named if file == path and found.owner in ("", *scopes)]
        # A test that its class inherits is a method of some other class.
        pending += own or [found for found in named if found.owner and len(scopes) > 1]
        if file == path:
            for name in (*scopes[:-1], "pytestmark"):
                pending += module.defining(name)

    parts: set[Definition] = set()
    while pending:
        definition = pending.pop()
        if definition in parts:
            continue
        parts.add(definition)
        for word in definition.words:
            for used in module.defining(word):
                # Of the functions, only one that makes the cases belongs to the test.
                makes_cases = definition.is_function and word in definition.words_on_import
                if makes_cases or not used.is_function:
                    pending.append(used)
    return parts


def _has_assertion_at(definition: Definition, lines: Collection[int]) -> bool:
    for outer in definition.nodes:
        for node in ast.walk(outer):
            if not isinstance(node, (ast.Assert, ast.Call)):
                continue
            if isinstance(node, ast.Call):
                called = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
                if not _ASSERTING_CALL.match(str(called)):
                    continue
            if any(node.lineno <= line <= (node.end_lineno or 0) for line in lines):
                return True
    return False

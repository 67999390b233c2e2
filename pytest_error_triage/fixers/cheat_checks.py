"""Refuse changes that hide a failure instead of repairing it."""

import ast
import copy
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from pytest_error_triage.fixers.ast_compare import AstComparer
from pytest_error_triage.fixers.code.outline import blank
from pytest_error_triage.fixers.code.source import find, last_name, own_nodes, parse
from pytest_error_triage.model import Failure
from pytest_error_triage.system.edits import Change, Changes, text_of
from pytest_error_triage.system.layout import is_test_code
from pytest_error_triage.system.syntax import FUNCTIONS

_CONFIGURATION = re.compile(
    r"\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|(site|user)customize\.py|.*\.pth"
)
_SWALLOWS = "swallows an error"
_HIDING = {
    "skips or xfails a test": r"\b(skip(if|If|Unless|Test)?|SkipTest|importorskip|xfail"
    r"|expectedFailure)\b",
    "changes which tests pytest runs, or how": r"\bpytest_(?!asyncio\b)\w+|\b_pytest\b"
    r"|\bcollect_ignore\w*|\b__test__\b|\bload_tests\b|\b_exit\b|PYTEST_CURRENT_TEST",
    _SWALLOWS: r"\bsuppress\b|\b__a?exit__\b|\bfilterwarnings\b|\breturn_exceptions\b",
}
_MOCKS = r"(?m)^\s*(from|import) .*\bmock\b"
_OF_TESTS = r"pytest|unittest|\bdef test"
_CHECKS = re.compile(r"assert\w*|fail(Unless|If)\w*|raises|warns|fail")
#: The arguments of these calls say how strict a check is.
_COMPARISONS = re.compile(r"approx|(is|all)close|isinstance|(starts|ends)with|(full)?match|search")


class Review(NamedTuple):
    refusal: str = ""
    #: Why it takes a typed yes of its own.
    doubt: str = ""
    #: It is refused since it may hide the failure, though the test is not known to check less.
    is_precaution: bool = False


def review(changes: Changes, failure: Failure, *, external: bool = False) -> Review:
    """Judge a change, whoever wrote it. An `external` one is also doubted if it edits a test."""
    found = [r for path, c in changes.items() for r in _objections(path, c, failure, external)]
    return max(
        found, key=lambda each: (bool(each.refusal), not each.is_precaution), default=Review()
    )


def _objections(path: str, change: Change, failure: Failure, external: bool) -> Iterator[Review]:
    if _CONFIGURATION.fullmatch(PurePosixPath(path).name.lower()):
        yield Review(f"it changes pytest's configuration in {path}")
    if not path.endswith(".py"):
        if is_test_code(path) or (change.before and b">>>" in change.before):
            yield Review(doubt=f"it changes {path}, which holds what tests expect")
        return
    before, after = (text_of(data) for data in change)
    old, new = (parse(data or b"") for data in change)
    if new is None:
        yield Review(f"it leaves {path} with a syntax error")
        return
    lacks = failure.verdict.subject
    for what, pattern in _HIDING.items():
        # Product code has its own uses for a word such as `skip`.
        relevant = what == _SWALLOWS or is_test_code(path) or re.search(_OF_TESTS, after)
        counts = [len(re.findall(pattern, blank(text, strings=False))) for text in (before, after)]
        # Importing a name that the code uses already hides nothing new.
        missed = failure.verdict.error_type == "NameError" and not external
        if relevant and counts[1] > counts[0] + (missed and bool(re.search(pattern, lacks))):
            yield Review(f"it {what}, in {path}")
    if _examples(before) - _examples(after):
        yield Review(f"it changes a doctest in {path}")
    if old is None:
        yield from _by_words(path, before, after, external)
        return
    comparer = AstComparer(failure)
    yield from _lost_checks(path, old, new, comparer)
    if comparer.unmatched(_swallowers(new), _swallowers(old), reverse=True):
        yield Review(f"it swallows an error, in {path}")
    if len(_raises(new)) < len(_raises(old)):
        yield Review(doubt=f"it stops {path} from raising an error")
    tests = is_test_code(path) or any(name.startswith("test_") for name in _functions(old))
    if external and tests and not (comparer.same(old, new) and comparer.same_imports(old, new)):
        yield Review(doubt=f"it changes what the tests in {path} do")
    if not tests and re.search(_MOCKS, blank(after)) and not re.search(_MOCKS, blank(before)):
        yield Review(f"it puts a mock into {path}, which is not a test")


def _examples(text: str) -> Counter[str]:
    found = re.findall(
        r"(?m)^[ \t]*>>> .*(?:\n[ \t]*[^\s>\"'].*|\n[ \t]*['\"](?!['\"]{2}).*)*", text
    )
    return Counter(" ".join(example.split()) for example in found)


def _by_words(path: str, before: str, after: str, external: bool) -> Iterator[Review]:
    """Compare a file that did not parse, by its lines without their punctuation."""

    def lines(text: str) -> list[str]:
        bare = (re.sub(r"[\s()\[\]{}:,=;]", "", x) for x in blank(text, strings=False).splitlines())
        return [line for line in bare if line]

    old, new = Counter(lines(before)), Counter(lines(after))
    if any(re.match(r"(self\.)?assert|(async)?deftest", line) for line in old - new):
        yield Review(f"it deletes a test or changes an assertion in {path}")
    if len(re.findall(r"\bexcept\b", blank(after))) > len(re.findall(r"\bexcept\b", blank(before))):
        yield Review(f"it swallows an error, in {path}")
    if external and is_test_code(path) and old != new:
        yield Review(doubt=f"it changes what the tests in {path} do")


def _functions(scope: ast.AST, prefix: str = "") -> dict[str, ast.AST]:
    found: dict[str, ast.AST] = {}
    for node in own_nodes(scope):
        if isinstance(node, ast.ClassDef):
            found |= _functions(node, f"{prefix}{node.name}.")
        elif isinstance(node, FUNCTIONS):
            found[prefix + node.name] = node
    return found


def _checks(scope: ast.AST) -> list[ast.AST]:
    return [
        node.test if isinstance(node, ast.Assert) else node
        for node in ast.walk(scope)
        if isinstance(node, ast.Assert)
        or (isinstance(node, ast.Call) and _CHECKS.fullmatch(last_name(node)))
    ]


def _lost_checks(
    path: str, old: ast.Module, new: ast.Module, comparer: AstComparer
) -> Iterator[Review]:
    was, now = _functions(old), _functions(new)
    pairs: list[tuple[ast.AST, ast.AST]] = [(old, new)]
    for name, function in was.items():
        if not name.rpartition(".")[2].startswith("test"):
            continue
        if name not in now:
            yield Review(f"it deletes the test {name} from {path}")
            continue
        pairs.append((function, now[name]))
        if _cases(now[name]) < _cases(function):
            yield Review(f"it deletes cases of {name} from {path}")
        if len(find(now[name], ast.Return)) > len(find(function, ast.Return)):
            yield Review(f"it lets {name} return before its assertions")
        if _expected_errors(now[name]) > _expected_errors(function):
            yield Review(f"it swallows an error, in {name}")
    for before, after in pairs:
        checks = _checks(before), _checks(after)
        if not comparer.unmatched(*checks):
            continue
        if not comparer.unmatched(*checks, any_expectation=True):
            yield Review(doubt=f"it changes what a test in {path} expects")
        elif not comparer.unmatched(*map(_without_inputs, checks), any_expectation=True):
            yield Review(f"it changes an input of an assertion in {path}", is_precaution=True)
        else:
            yield Review(f"it weakens or removes an assertion in {path}")
    if _tautologies(new) > _tautologies(old):
        yield Review(f"it makes an assertion in {path} compare a value with itself")


def _without_inputs(checks: list[ast.AST]) -> list[ast.AST]:
    """Copy checks without the values that they pass to the code under test."""
    copies = copy.deepcopy(checks)
    for check in copies:
        calls = [node for node in ast.walk(check) if isinstance(node, ast.Call)]
        for call in calls:
            name = last_name(call)
            if not (_CHECKS.fullmatch(name) or _COMPARISONS.fullmatch(name)):
                # An argument that makes a call may be the code under test, as in `len(f(1))`.
                call.args = [each for each in call.args if _makes_a_call(each)]
                call.keywords = [each for each in call.keywords if _makes_a_call(each)]
    return copies


def _makes_a_call(argument: ast.AST) -> bool:
    return any(isinstance(node, ast.Call) for node in ast.walk(argument))


def _cases(function: ast.AST) -> int:
    calls = [call for call in find(function, ast.Call) if last_name(call) == "parametrize"]
    return sum(len(getattr(values, "elts", ())) for call in calls for values in call.args[1:2])


def _expected_errors(function: ast.AST) -> int:
    names = map(last_name, find(function, ast.Call))
    return sum(bool(re.match(r"(assert|failUnless)?rais", name, re.I)) for name in names)


def _tautologies(tree: ast.Module) -> int:
    sides = [
        [check.left, *check.comparators] if isinstance(check, ast.Compare) else check.args
        for check in _checks(tree)
        if isinstance(check, (ast.Compare, ast.Call))
    ]
    return sum(len(pair) > 1 and ast.dump(pair[0]) == ast.dump(pair[1]) for pair in sides)


def _swallowers(tree: ast.Module) -> list[ast.AST]:
    """Return what each handler that may not raise catches, with the size of what it covers."""
    found: list[ast.AST] = []
    for node in ast.walk(tree):
        for handler in getattr(node, "handlers", ()):
            leaves = find(handler, ast.Return, ast.Continue, ast.Break)
            if leaves or not isinstance(handler.body[-1], ast.Raise):
                covered = ast.Constant(len(getattr(node, "body", ())))
                found.append(ast.Tuple([handler.type or ast.Constant(None), covered], ast.Load()))
        for statement in getattr(node, "finalbody", ()):
            found += find(statement, ast.Return)
    return found


def _raises(tree: ast.Module) -> list[ast.Raise]:
    return [
        node
        for node in find(tree, ast.Raise)
        if not (node.exc and last_name(node.exc) == "NotImplementedError")
    ]

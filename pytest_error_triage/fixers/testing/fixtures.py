"""Correct a misspelt fixture, or a misspelt name in `parametrize`."""

import ast
import re
from collections.abc import Iterator

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.source import Edit, Source, find, last_name, parameters
from pytest_error_triage.fixers.code.spelling import closest
from pytest_error_triage.fixers.context import FailureContext, respell
from pytest_error_triage.fixers.names.definitions import misspelt_definition
from pytest_error_triage.system.syntax import Function

_BUILT_IN = (  # noqa: SIM905
    "cache capfd capfdbinary caplog capsys capsysbinary doctest_namespace monkeypatch"
    " pytestconfig record_property recwarn request tmp_path tmp_path_factory tmpdir"
).split()


def propose(context: FailureContext) -> Iterator[Candidate]:
    if unused := context.search(
        r"In (?:\S+::)?(\w+): function uses no (?:argument|fixture) '(\w+)'"
    ):
        yield from _parametrized(context, unused[1], unused[2])
        return
    said = re.search(r"fixture '(\w+)' not found", f"{context.message}\n{context.failure.text}")
    if not said:
        return
    wrong = said[1]
    placed = [source for source, _ in context.places()]
    around = [conftest for source in placed for conftest in context.index.conftests(source)]
    for source in [*placed, *around] if placed else context.index.mentioning(wrong):
        if not _requests(source, wrong, wrong):
            continue
        listed = re.search(
            r"available fixtures: (.*)", f"{context.message}\n{context.failure.text}"
        )
        pool = {*_BUILT_IN, *re.findall(r"\w+", listed[1] if listed else "")}
        for other in (source, *context.index.conftests(source)):
            pool.update(filter(None, map(fixture_name, other.functions)))
        askers = [f for f in source.functions if wrong in (p.arg for p in parameters(f))]
        # The body often has the spelling that the signature lacks.
        read = {node.id for function in askers for node in find(function, ast.Name)}
        pool -= {name for f in askers for name in (f.name, *(p.arg for p in parameters(f)))}
        for match in closest(wrong, pool, favoured=read):
            yield from misspelt_definition(context, source, wrong, match, len(askers))
            yield respell(source, wrong, match, _requests(source, wrong, match.name))
        return


def fixture_name(function: Function) -> str:
    """Return the name of the fixture that a function defines, if it defines one."""
    for decorator in function.decorator_list:
        if last_name(decorator) == "fixture":
            for keyword in getattr(decorator, "keywords", ()):
                if keyword.arg == "name" and isinstance(keyword.value, ast.Constant):
                    return str(keyword.value.value)
            return function.name
    return ""


def _requests(source: Source, wrong: str, right: str) -> list[Edit]:
    nodes: list[ast.AST] = []
    for function in source.functions:
        asked = [parameter for parameter in parameters(function) if parameter.arg == wrong]
        if asked and (function.name.startswith("test") or fixture_name(function)):
            nodes += [*asked, *(node for node in find(function, ast.Name) if node.id == wrong)]
    for call in find(source.tree, ast.Call):
        if last_name(call) in ("usefixtures", "getfixturevalue"):
            nodes += [node for node in find(call, ast.Constant) if node.value == wrong]
    return [edit for node in nodes for edit in source.rename(node, wrong, right)]


def _parametrized(context: FailureContext, test: str, listed: str) -> Iterator[Candidate]:
    for source in context.index.mentioning(test, r"\bdef +"):
        for function in source.functions:
            lists = [
                call.args[0]
                for call in find(function, ast.Call)
                if last_name(call) == "parametrize" and call.args
            ]
            named = set(re.findall(r"\w+", " ".join(map(source.of, lists))))
            if function.name != test or listed not in named:
                continue
            for match in closest(listed, {p.arg for p in parameters(function)} - named):
                if any(node.id == listed for node in find(function, ast.Name)):
                    nodes: list[ast.AST] = [p for p in parameters(function) if p.arg == match.name]
                    old, match = match.name, match._replace(name=listed)
                else:
                    nodes, old = list(lists), listed
                edits = [edit for node in nodes for edit in source.rename(node, old, match.name)]
                yield respell(source, old, match, edits)

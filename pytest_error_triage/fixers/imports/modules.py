"""Repair an import of a module or a name that has moved, been renamed or is misspelt."""

import ast
from collections.abc import Iterator

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code import import_edits, members, stdlib
from pytest_error_triage.fixers.code.index import Import, Index
from pytest_error_triage.fixers.code.source import Edit, Source, dotted, find
from pytest_error_triage.fixers.code.spelling import Spelling, closest
from pytest_error_triage.fixers.context import FailureContext, change, respell
from pytest_error_triage.fixers.imports import packages
from pytest_error_triage.fixers.names.definitions import misspelt_definition

_FEW_USES = 2


def propose(context: FailureContext) -> Iterator[Candidate]:
    if context.search("partially initialized|circular import"):
        return
    missing = context.search(r"No module named '([\w.]+)'")
    if missing and packages.declared(context.index, missing[1]):
        return
    name = context.search(r"cannot import name '(\w+)'")
    for source, line in context.places():
        for node in source.at(line, ast.ImportFrom):
            if name:
                yield from _name(context, source, node, name[1])
            elif missing or context.search("attempted relative import"):
                yield from _from_module(context.index, source, node)
        for statement in source.at(line, ast.Import) if missing else ():
            for alias in statement.names:
                if missing and f"{alias.name}.".startswith(f"{missing[1]}."):
                    yield from _whole_module(context.index, source, alias)
        return


def successors(index: Index, source: Source, old: str, wanted: set[str]) -> list[Spelling]:
    """Return the modules that `old` may stand for, given the names that are wanted from it."""
    package, _, leaf = old.rpartition(".")
    alike = {leaf: Spelling(leaf, False, False)} | {
        m.name: m for m in closest(leaf, index.by_leaf, added_words=1)
    }
    paths = [path for name in alike for path in index.by_leaf.get(name, ())]
    # A module that was renamed outright is known only by what it defines.
    paths += [other.path for name in sorted(wanted)[:1] for other in index.defining(name, source)]
    ranked = {}
    for path in paths:
        name = index.module_name(path)
        if name and index.may_import(source, path):
            match = alike.get(name.rpartition(".")[2])
            likeness = list(alike.values()).index(match) if match else len(alike)
            elsewhere = name.rpartition(".")[0] != package
            rank = (likeness, elsewhere, index.distance(source, path))
            ranked[name] = (rank, not match or match.guess)
    if leaf in index.submodules(package) and package:
        ranked.pop(old, None)
    first, dot, rest = old.partition(".")
    for match in closest(first, stdlib.MODULES | {"pytest"}):
        ranked.setdefault(
            match.name + dot + rest, ((1, True, (True, 1)), match.guess or not wanted)
        )
    for match in closest(leaf, dir(stdlib.module(package)) if stdlib.module(package) else ()):
        ranked.setdefault(f"{package}.{match.name}", ((1, True, (True, 1)), match.guess))
    fitting = sorted(
        (rank, guess, name)
        for name, (rank, guess) in ranked.items()
        if (has := members.of_module(index, name, source)) and wanted <= has
    )
    ranks = [rank for rank, _, _ in fitting]
    return [Spelling(name, guess, ranks.count(rank) > 1) for rank, guess, name in fitting[:3]]


def _from_module(index: Index, source: Source, node: ast.ImportFrom) -> Iterator[Candidate]:
    wanted = {alias.name for alias in node.names} - {"*"}
    old = import_edits.written(node)
    for match in successors(index, source, index.absolute(source, node), wanted):
        new = import_edits.in_style(index, source, match.name) if node.level else match.name
        new = match.name if new == old else new
        edits = import_edits.change_module(source, node, new)
        yield respell(source, old, match._replace(name=new), edits)


def _whole_module(index: Index, source: Source, alias: ast.alias) -> Iterator[Candidate]:
    old = alias.name
    wanted = members.used_on(source, alias.asname or old)
    for match in successors(index, source, old, wanted):
        yield respell(source, old, match, _rebind(source, alias, match.name))


def _rebind(source: Source, alias: ast.alias, new: str) -> list[Edit]:
    """Import another name in an alias' place, keeping the file's uses of it working."""
    old = alias.name
    edits = source.rename(alias, old, new)
    uses = [n for n in find(source.tree, ast.Name, ast.Attribute) if dotted(n) == old]
    if alias.asname:
        return edits
    is_module = isinstance(source.parent(alias), ast.Import)
    if is_module and "." not in old and len({use.lineno for use in uses}) > _FEW_USES:
        return [source.replace(alias, f"{new} as {old}")]
    return edits + [edit for use in uses for edit in source.rename(use, old, new)]


def _name(
    context: FailureContext, source: Source, node: ast.ImportFrom, wrong: str
) -> Iterator[Candidate]:
    index = context.index
    alias = next((alias for alias in node.names if alias.name == wrong), None)
    if alias is None:
        return
    module = index.absolute(source, node)
    pool = members.of_module(index, module, source) | set(context.hints)
    matches = closest(wrong, pool - {other.name for other in node.names})
    for match in matches:
        if not match.guess:
            yield from misspelt_definition(context, source, wrong, match, 1)
            yield respell(source, wrong, match, _rebind(source, alias, match.name))

    ours = bool(index.module(module, source) or index.submodules(module))
    others = index.defining(wrong, source) if ours else []
    homes = [Spelling(index.module_name(other.path), False, len(others) > 1) for other in others]
    if stdlib.module(module):
        homes += [Spelling(home, False, False) for home in stdlib.homes(wrong)[:1]]
    bound = alias.asname or wrong
    entries = [(Import(home.name, wrong, alias.asname or ""), home) for home in homes]
    if ours and (wanted := members.used_on(source, bound)):  # It may be a module itself.
        for match in successors(index, source, f"{module}.{wrong}", wanted):
            package, _, leaf = match.name.rpartition(".")
            if package == module:
                renamed = match._replace(name=leaf)
                yield respell(source, wrong, renamed, _rebind(source, alias, leaf))
            else:
                parts = (package, leaf) if package else (leaf, "")
                entries.append((Import(*parts, "" if bound == leaf else bound), match))
    for entry, match in entries:
        if node.level and entry.name:
            entry = entry._replace(module=import_edits.in_style(index, source, entry.module))
        edits = import_edits.move(source, node, {alias: entry})
        what = f"import {wrong} from {entry.module}"
        yield change(source, what, edits, guess=match.guess, tied=match.tied)

    for match in matches:
        if match.guess:
            yield respell(source, wrong, match, _rebind(source, alias, match.name))

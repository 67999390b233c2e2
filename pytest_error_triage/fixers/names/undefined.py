"""Repair a name that is not defined: a missing import, a missing `self.`, or a misspelling."""

import ast
import builtins
from collections import Counter
from collections.abc import Iterator
from types import ModuleType

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code import import_edits, members, stdlib
from pytest_error_triage.fixers.code.index import Import, Index
from pytest_error_triage.fixers.code.source import (
    Source,
    bound_names,
    find,
    indentation,
    parameters,
)
from pytest_error_triage.fixers.code.spelling import closest
from pytest_error_triage.fixers.context import FailureContext, change, respell
from pytest_error_triage.system.syntax import FUNCTIONS

_CUSTOMARY = {
    "np": Import("numpy", alias="np"),
    "pd": Import("pandas", alias="pd"),
    "plt": Import("matplotlib.pyplot", alias="plt"),
    "sns": Import("seaborn", alias="sns"),
    "sa": Import("sqlalchemy", alias="sa"),
    "tf": Import("tensorflow", alias="tf"),
    "nx": Import("networkx", alias="nx"),
    "dt": Import("datetime", alias="dt"),
    "t": Import("typing", alias="t"),
    "ET": Import("xml.etree.ElementTree", alias="ET"),
    "mock": Import("unittest", "mock"),
    "path": Import("os", "path"),
    "approx": Import("pytest", "approx"),
    "raises": Import("pytest", "raises"),
    "fixture": Import("pytest", "fixture"),
}


def propose(context: FailureContext) -> Iterator[Candidate]:
    said = context.search(r"name '(\w+)' is not defined", r"local variable '(\w+)'")
    if not said or said[1] in ("self", "cls"):
        return
    for source, line in context.places():
        use = next((node for node in source.at(line, ast.Name) if node.id == said[1]), None)
        if use is None:
            continue
        spellings = list(_spellings(source, use))
        if context.error == "UnboundLocalError":
            # `totl += 1` makes the misspelling a local variable.
            yield from (candidate for candidate, _ in spellings)
            return
        yield from _own_attribute(context.index, source, use)
        yield from (candidate for candidate, unread in spellings if unread)
        yield from _imports(context.index, source, use)
        yield from (candidate for candidate, unread in spellings if not unread)
        return


def _unbound_uses(source: Source, use: ast.Name, name: str) -> list[ast.Name]:
    """Return the file's uses of the same missing name, where `name` is in reach as well."""

    def visible(node: ast.AST) -> set[str]:
        scopes = [*source.around(node, *FUNCTIONS, ast.Lambda), source.tree]
        return set(dir(builtins)).union(*map(bound_names, scopes))

    return [
        node
        for node in find(source.tree, ast.Name)
        if node.id == use.id
        and (
            source.function_of(node) is source.function_of(use)
            or {name, use.id} & visible(node) == {name}
        )
    ]


def _spellings(source: Source, use: ast.Name) -> Iterator[tuple[Candidate, bool]]:
    """Yield each likely spelling, and whether it is a name that nothing else reads."""
    function = source.function_of(use)
    scopes = source.around(use, *FUNCTIONS, ast.Lambda) or source.around(use, ast.ClassDef)
    local = set().union(*map(bound_names, scopes))
    if function and any(
        node.id == use.id
        and isinstance(node.ctx, ast.Store)
        and not isinstance(source.parent(node), ast.AugAssign)
        for node in find(function, ast.Name)
    ):
        return
    for assignment in source.around(use, ast.Assign):
        # `total = totl + 1` cannot mean a `total` that it defines itself.
        for target in assignment.targets:
            nodes = find(function or source.tree, ast.Name, ast.arg)
            name = getattr(target, "id", "")
            if sum(name in (getattr(n, "id", ""), getattr(n, "arg", "")) for n in nodes) == 1:
                local.discard(name)
    read = {n.id for n in find(function or source.tree, ast.Name) if isinstance(n.ctx, ast.Load)}
    pool = local | bound_names(source.tree) | set(dir(builtins))
    for match in closest(use.id, pool, favoured=local - read or local):
        uses = _unbound_uses(source, use, match.name)
        edits = [edit for node in uses for edit in source.rename(node, use.id, match.name)]
        yield respell(source, use.id, match, edits), match.name in local - read and not match.guess


def _own_attribute(index: Index, source: Source, use: ast.Name) -> Iterator[Candidate]:
    for method in source.around(use, *FUNCTIONS):
        owner = source.parent(method)
        first = [parameter.arg for parameter in parameters(method)[:1]]  # type: ignore[arg-type]
        if not isinstance(owner, ast.ClassDef) or first not in (["self"], ["cls"]):
            continue
        # A method named after what it wraps, such as `sleep`, does not mean to call itself.
        wraps = use.id == getattr(method, "name", "") and stdlib.homes(use.id)
        if use.id in members.of_definitions(index, [(source, owner)]) and not wraps:
            name = f"{first[0]}.{use.id}"
            uses = [node for node in find(method, ast.Name) if node.id == use.id]
            edits = [edit for node in uses for edit in source.rename(node, use.id, name)]
            hidden_module = use.id in stdlib.MODULES and members.used_on(source, use.id)
            yield change(source, f"change {use.id} to {name}", edits, guess=bool(hidden_module))


def _imports(index: Index, source: Source, use: ast.Name) -> Iterator[Candidate]:
    if use.id in bound_names(source.tree) and not source.function_of(use):
        return  # It is defined further down: the order is wrong, not an import.
    found = list(dict.fromkeys(_origins(index, source, use)))
    homes = [other.path for other in index.defining(use.id, source)]
    distances = [index.distance(source, path) for path in homes]
    rivals = {index.module_name(p) for p in homes} if len(set(distances)) < len(homes) else set()
    for place, (entry, known) in enumerate(found):
        what = (
            f"import {entry.name} from {entry.module}" if entry.name else f"import {entry.module}"
        )
        what += f" as {entry.alias}" if entry.alias else ""
        tied = not known and entry.module in rivals
        home = index.module(entry.module, source)
        if home and entry.name:
            entry = entry._replace(module=import_edits.in_style(index, source, entry.module))
        edit = import_edits.add(source, entry)
        function = source.function_of(use)
        if home and function and any(other.path == source.path for other in _loads(index, home)):
            # At the top of the file, the import would be circular.
            first = function.body[ast.get_docstring(function) is not None]
            margin = indentation(source.lines[first.lineno - 1])
            edit = source.line_after(first.lineno - 1, f"{margin}{entry}")
        yield change(source, what, [edit], guess=place > 0, tied=tied)


def _loads(index: Index, source: Source) -> list[Source]:
    names = {name for entry in index.imports(source) for name in (entry.module, entry.target)}
    return [other for name in names if (other := index.module(name, source))]


def _origins(index: Index, source: Source, use: ast.Name) -> Iterator[tuple[Import, bool]]:
    """Yield where the name could come from, and whether the project already gets it there."""
    name, wanted = use.id, members.used_on(source, use.id)
    parent = source.parent(use)
    called = getattr(parent, "func", None) is use or use in getattr(parent, "decorator_list", ())

    def fits(entry: Import) -> bool:
        thing = stdlib.lookup(entry.target)
        if thing is None:
            home = index.module(entry.module, source)
            return not home or index.may_import(source, home.path)
        if isinstance(thing, ModuleType) and not wanted:
            return False
        known = {a for a in wanted if stdlib.lookup(f"{entry.target}.{a}") or hasattr(thing, a)}
        # One misspelt attribute among good ones is the next mistake, not a reason to decline.
        return (callable(thing) or not called) and (known == wanted or len(known) > 1)

    habits = Counter(
        entry
        for other in index.mentioning(name, r"(?:\bimport\b.*|^[\w \t,]*)")
        for entry in index.imports(other)
        if entry.binds == name and (entry.name or entry.alias or "." not in entry.module)
    )
    seen = set()
    for entry, _ in habits.most_common():
        home = index.module(entry.module, source)
        if fits(entry) and (not home or home.path != source.path):
            seen.add(entry)
            yield entry, True
    for entry in _plausible(index, source, name, wanted, called):
        if entry not in seen and fits(entry):
            yield entry, False


def _plausible(
    index: Index, source: Source, name: str, wanted: set[str], called: bool
) -> Iterator[Import]:
    if stdlib.module(name):
        inner = [a for a in sorted(wanted) if stdlib.module(f"{name}.{a}") and name != "os"]
        yield Import(".".join([name, *inner[:1]]))
    for other in index.defining(name, source):
        if module := index.module_name(other.path):
            yield Import(module, name)
    for path in index.by_leaf.get(name, ()) if wanted else ():
        if index.may_import(source, path):
            module = index.module_name(path)
            if module and wanted & members.of_module(index, module, source):
                package = module.rpartition(".")[0]
                yield Import(package, name) if package else Import(name)
    if custom := _CUSTOMARY.get(name):
        top = custom.module.partition(".")[0]
        if (wanted or called or custom.module == "pytest") and members.installed(top):
            yield custom
    if wanted and name not in stdlib.MODULES and wanted & members.of_module(index, name, source):
        yield Import(name)
    things: list[object] = []
    for home in stdlib.homes(name):
        thing = stdlib.lookup(f"{home}.{name}")
        # A bare lower-case word such as `count` is far more often a variable than a function.
        variable = name.islower() and callable(thing) and not (called or wanted)
        if not variable and len(name) > 1 and not any(thing is other for other in things):
            things.append(thing)
            yield Import(home, name)

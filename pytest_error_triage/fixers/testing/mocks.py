"""Correct a target of `patch`, `patch.object` or `monkeypatch.setattr` that does not exist."""

import ast
import re
from collections.abc import Iterator

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code import members, stdlib
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.fixers.code.source import Edit, Source, dotted, find, last_name
from pytest_error_triage.fixers.code.spelling import Spelling, closest
from pytest_error_triage.fixers.context import FailureContext, respell
from pytest_error_triage.fixers.imports.modules import successors

_PATCHERS = ("patch", "object", "setattr", "delattr", "spy")
_NOT_CALLED = r"assert_not_(called|awaited)|not [\w.]+\.called|call_count == 0"


def propose(context: FailureContext) -> Iterator[Candidate]:
    said = context.search(
        r"(?:does not have the|has no) attribute '(\w+)'", r"No module named '(?:\w+\.)*(\w+)'"
    )
    if not said:
        return
    wrong = said[1]
    places = list(context.places())
    if places and not re.search(r"patch|setattr|mocker", places[0][0].text):
        return
    # A decorator fails before the test starts, which leaves no frame of the project's.
    for source in [places[0][0]] if places else context.index.mentioning(wrong, r"['\".]"):
        calls = [call for call in find(source.tree, ast.Call) if last_name(call) in _PATCHERS]
        here = source.at(places[0][1], ast.Call) if places else []
        found: dict[tuple[str, Spelling], list[Edit]] = {}
        for call in sorted(calls, key=lambda call: call not in here):
            # A mock that should not be called passes wherever it is put, so that proves no guess.
            test = source.function_of(call)
            idle = test and re.search(_NOT_CALLED, source.of(test))
            for old, match, edits in _repairs(context, source, call, wrong):
                if not (idle and match.guess):
                    found.setdefault((old, match), []).extend(edits)
        for (old, match), edits in found.items():
            yield respell(source, old, match, edits)


def _repairs(
    context: FailureContext, source: Source, call: ast.Call, wrong: str
) -> Iterator[tuple[str, Spelling, list[Edit]]]:
    named = [k.value for k in call.keywords if k.arg in ("target", "attribute", "name")]
    match [*call.args, *named]:
        case [ast.Constant(value=str(target)) as node, *_] if wrong in target.split("."):
            for match in _targets(context.index, source, target, wrong):
                yield target, match, source.rename(node, target, match.name)
        case [ast.expr() as owner, ast.Constant(value=str(name)) as node, *_] if name == wrong:
            module = context.index.qualified(source, dotted(owner))
            old = f"{source.of(owner)}.{wrong}"
            if not (module and members.of_module(context.index, module, source)):
                said = context.search(r"<class '([\w.<>]+)'>", r"^<([\w.<>]+) object", r"^(\w+)\(")
                pool = members.of_class(context.index, said[1] if said else last_name(owner))
                for match in closest(wrong, pool) if wrong not in pool else ():
                    yield wrong, match, source.rename(node, wrong, match.name)
                return
            for match in _targets(context.index, source, f"{module}.{wrong}", wrong):
                holder, _, name = match.name.rpartition(".")
                if f"{holder}.".startswith(f"{module}."):
                    holder = source.of(owner) + holder[len(module) :]
                else:
                    bound = (e.binds for e in context.index.imports(source) if e.target == holder)
                    holder = next(bound, "")
                if holder:
                    edits = [source.replace(owner, holder), *source.rename(node, wrong, name)]
                    yield old, match._replace(name=f"{holder}.{name}"), edits


def _targets(index: Index, source: Source, target: str, wrong: str) -> Iterator[Spelling]:
    """Yield what a dotted target, which breaks at the part `wrong`, was meant to be."""
    parts = target.split(".")
    place = parts.index(wrong)
    owner, rest = ".".join(parts[:place]), parts[place + 1 :]
    pool = _members(index, source, owner) if owner else set()
    if wrong in pool or (not owner and members.of_module(index, wrong, source)):
        return

    def spelt(match: Spelling) -> Spelling:
        return match._replace(name=".".join((owner, match.name, *rest)))

    matches = closest(wrong, pool)
    if home := index.module(owner, source):
        yield from _as_seen_from(index, home, owner, parts[place:])
    yield from (spelt(match) for match in matches if not match.guess)
    if rest:
        for match in successors(index, source, ".".join(parts[: place + 1]), {rest[0]}):
            yield match._replace(name=".".join((match.name, *rest)))
    if home:
        # The name lives in another module. A patch works where the name is looked up.
        users = [
            other
            for other in index.nearby(source)
            if other is not source and any(e.binds == wrong for e in index.imports(other))
        ]
        for other in (*users, *index.defining(wrong, home)):
            yield Spelling(".".join((index.module_name(other.path), *parts[place:])), True, False)
    yield from (spelt(match) for match in matches if match.guess)


def _members(index: Index, source: Source, name: str) -> set[str]:
    """Return what a module has, or a class or an imported module inside it."""
    if found := members.of_module(index, name, source):
        return found
    module, _, leaf = name.rpartition(".")
    home = index.module(module, source)
    name = (index.qualified(home, leaf) if home else "") or name
    if (thing := stdlib.lookup(name)) is not None:
        return set(dir(thing))
    return members.of_module(index, name, source) or members.of_class(index, name)


def _as_seen_from(index: Index, home: Source, owner: str, parts: list[str]) -> Iterator[Spelling]:
    """Yield the same thing, by the name under which the patched module reaches it."""
    wanted = ".".join(parts)
    for entry in index.imports(home):
        for count in range(len(parts), 0, -1):
            if f".{entry.target}".endswith("." + ".".join(parts[:count])):
                yield Spelling(".".join((owner, entry.binds, *parts[count:])), False, False)
    for name in dict.fromkeys(map(dotted, find(home.tree, ast.Attribute))):
        if name.endswith(f".{wanted}") and index.qualified(home, name):
            yield Spelling(f"{owner}.{name}", False, False)

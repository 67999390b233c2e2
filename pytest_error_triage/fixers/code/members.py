"""List the names that a module or a class has, without running it."""

import ast
import re
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from pytest_error_triage.fixers.code import stdlib
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.fixers.code.source import (
    Source,
    bound_names,
    dotted,
    find,
    last_name,
)


def installed(name: str) -> ModuleSpec | None:
    """Return where a module is on the import path. Its parents are not imported to find out."""
    spec, within = None, None
    for part in name.split("."):
        spec = PathFinder.find_spec(part, within) if part else None
        if spec is None:
            return None
        within = list(spec.submodule_search_locations or ())
    return spec


def libraries(index: Index, source: Source) -> Iterator[Index]:
    """Yield the installed packages that a file imports, to be searched like the project."""
    tops = dict.fromkeys(entry.module.partition(".")[0] for entry in index.imports(source))
    for top in tops:
        spec = None if top in stdlib.MODULES or index.module(top, source) else installed(top)
        for folder in (spec and spec.submodule_search_locations) or ():
            yield index.library(Path(folder))


def of_module(index: Index, name: str, importer: Source, depth: int = 2) -> set[str]:
    """Return a module's names, or none if there is no such module."""
    source = index.module(name, importer)
    if source is None and (found := stdlib.module(name)):
        return set(dir(found))
    names = index.submodules(name)
    if source is None and not names and (spec := installed(name)) and spec.origin:
        source = index.load(spec.origin) if spec.origin.endswith(".py") else None
        return bound_names(source.tree) if source else set()
    if source:
        names |= bound_names(source.tree) | {"__name__"}
        for entry in index.imports(source) if depth else ():
            if entry.name == "*":
                names |= of_module(index, entry.module, source, depth - 1)
    return names


def of_class(index: Index, name: str) -> set[str]:
    """Return what instances have, for a class that is named as in an error message."""
    leaf = name.rpartition(".")[2]
    names = of_definitions(index, index.classes(leaf))
    if names:
        return names
    for source in index.mentioning(leaf, r"[nN]amed[tT]uple\(\s*['\"]"):
        for call in find(source.tree, ast.Call):
            if last_name(call).lower() == "namedtuple" and leaf in source.of(call):
                names.update(re.findall(r"\w+", " ".join(map(source.of, call.args[1:]))))
    found = stdlib.class_named(name)
    return names or (set(dir(found)) if found else set())


def of_definitions(index: Index, classes: Iterable[tuple[Source, ast.ClassDef]]) -> set[str]:
    """Return what some classes define and inherit. A base stands for every class of its name."""
    names: set[str] = set()
    pending, followed = list(classes), {""}
    for source, node in pending:
        names |= bound_names(node) | {
            target.attr
            for target in find(node, ast.Attribute)
            if isinstance(target.ctx, ast.Store)
            and dotted(target.value) in ("self", "cls")
            and not isinstance(source.parent(target), ast.AugAssign)
        }
        for base in node.bases:
            base = base.value if isinstance(base, ast.Subscript) else base
            inherited = stdlib.lookup(index.qualified(source, dotted(base)) or dotted(base))
            if isinstance(inherited, type):
                names.update(dir(inherited))
            elif last_name(base) not in followed:
                followed.add(last_name(base))
                pending += index.classes(last_name(base))
    return names


def used_on(source: Source, name: str) -> set[str]:
    """Return the attributes that a file takes from a dotted name."""
    return {node.attr for node in find(source.tree, ast.Attribute) if dotted(node.value) == name}

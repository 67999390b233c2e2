"""Find the project's modules, and what they define and import."""

import ast
import heapq
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pytest_error_triage.fixers.code.source import LARGEST_FILE, Source, find, load, own_nodes
from pytest_error_triage.system import budget
from pytest_error_triage.system.layout import is_environment, is_test_code
from pytest_error_triage.system.syntax import FUNCTIONS, Function

MOST_FOLDERS, MOST_FILES, MOST_PARSED = 3000, 10_000, 40
_NOT_SOURCE = ("__pycache__", "build", "dist")


class Import(NamedTuple):
    """`import module`, or `from module import name`, with the name that it binds."""

    module: str
    name: str = ""
    alias: str = ""

    @property
    def binds(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]

    @property
    def target(self) -> str:
        """The dotted name of what is bound."""
        if self.name:
            return f"{self.module}.{self.name}"
        return self.module if self.alias else self.binds

    def __str__(self) -> str:
        start = f"from {self.module} import {self.name}" if self.name else f"import {self.module}"
        return f"{start} as {self.alias}" if self.alias else start


def _python_files(root: Path) -> Iterator[str]:
    """Yield the paths of the Python files, as far as the limits go.

    An entry comes later the more neighbours it and its folders have, except within a package.
    So the limits cut off a large folder of data, and not the source beside it.
    """
    pending, folders = [(1, "")], 0
    while pending:
        crowd, path = heapq.heappop(pending)
        if path.endswith(".py"):
            yield path
        elif (folders := folders + 1) <= MOST_FOLDERS:
            names = _entries(root / path) if not (path and is_environment(root / path)) else []
            crowd *= 1 if "__init__.py" in names else len(names)
            for name in names:
                heapq.heappush(pending, (crowd, path + name))


def _entries(folder: Path) -> list[str]:
    """List a folder's Python files, and its folders that may hold source, each with a slash."""
    budget.check()
    found = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in islice(entries, MOST_FILES):
            if not entry.is_dir(follow_symlinks=False):
                found += [entry.name] if entry.name.endswith(".py") else []
            elif entry.name[0] != "." and (
                entry.name not in _NOT_SOURCE or Path(entry, "__init__.py").exists()
            ):
                found.append(entry.name + "/")
    return found


class Index:
    """The project's Python files. A file is parsed only if it mentions what is looked for.

    It remembers what it has read, so make a new one after a file has changed.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.load = cache(partial(load, root))
        self.library = cache(Index)
        self.classes = cache(self._classes)
        self.module_name = cache(self._module_name)
        self.imports = cache(self._imports)
        self.nearby = cache(self._nearby)
        self.callables = cache(self._callables)
        self._content = cache(self._read)

    @cached_property
    def files(self) -> dict[str, tuple[str, ...]]:
        """Each file's path, and the parts of the longest name that it could be imported by."""
        paths = sorted(islice(_python_files(self.root), MOST_FILES), key=os.path.split)
        return {p: tuple(re.sub(r"(/|^)__init__\.py$|\.py$", "", p).split("/")) for p in paths}

    @cached_property
    def by_leaf(self) -> dict[str, list[str]]:
        """The paths of the modules, by the last part of their name."""
        found: dict[str, list[str]] = {}
        for path, parts in self.files.items():
            found.setdefault(parts[-1], []).append(path)
        return found

    def _read(self, path: str) -> bytes:
        budget.check()
        file = self.root / path
        with suppress(OSError):
            if 0 < file.stat().st_size <= LARGEST_FILE:
                return file.read_bytes()
        return b""

    def _matching(self, word: str, pattern: str) -> Iterator[tuple[str, int]]:
        budget.check()
        needle, regex = word.encode(), re.compile(pattern.encode(), re.MULTILINE)
        for path in self.files:
            data = self._content(path)
            if needle in data and (count := len(regex.findall(data))):
                yield path, count

    def mentions(self, word: str) -> dict[str, int]:
        """Return how often each file has the word."""
        return dict(self._matching(word, rf"\b{re.escape(word)}\b"))

    def count_word(self, word: str) -> int:
        """Count a lower-case word, also where it is capitalised or is a part of a longer name."""
        pattern = rf"(?:(?<![A-Za-z]){re.escape(word)}|{re.escape(word.capitalize())})(?![a-z])"
        return sum(count for _, count in self._matching(word[1:], pattern))

    def mentioning(self, word: str, before: str = "") -> list[Source]:
        """Return the files that have the word, after the pattern `before`."""
        found = self._matching(word, rf"{before}\b{re.escape(word)}\b")
        return [s for path, _ in islice(found, MOST_PARSED) if (s := self.load(path))]

    def defining(self, name: str, importer: Source) -> list[Source]:
        """Return the other modules that define a name at their top level, nearest first."""
        found = [
            source
            for source in self.mentioning(name, r"(?:\bdef +|\bclass +|^\W{0,4})")
            if self.may_import(importer, source.path) and name in defined_names(source.tree)
        ]
        return sorted(found, key=lambda source: self.distance(importer, source.path))

    def _classes(self, name: str) -> list[tuple[Source, ast.ClassDef]]:
        return [
            (source, node)
            for source in self.mentioning(name, r"\bclass +")
            for node in source.statements
            if isinstance(node, ast.ClassDef) and node.name == name
        ]

    def may_import(self, importer: Source, path: str) -> bool:
        """Tell whether one file may import another. Product code does not import its tests."""
        if path == importer.path or path.endswith(("conftest.py", "__main__.py")):
            return False
        return is_test_code(importer.path) or not is_test_code(path)

    def distance(self, importer: Source, path: str) -> tuple[bool, int]:
        shared = set(PurePosixPath(importer.path).parents) & set(PurePosixPath(path).parents)
        return is_test_code(path), -len(shared)

    def _names(self, path: str) -> list[str]:
        """Return what a file could be imported as, longest first. No name starts in a package."""
        parts = self.files.get(path) or PurePosixPath(path).with_suffix("").parts
        return [
            ".".join(parts[start:])
            for start in range(len(parts))
            if not (start and "/".join((*parts[:start], "__init__.py")) in self.files)
            and all(part.isidentifier() for part in parts[start:])
        ]

    def _module_name(self, path: str) -> str:
        """Return what the project imports a file as, going by how it imports anything else."""
        names = self._names(path)
        for name in names if len(names) > 1 else ():
            top = name.partition(".")[0]
            if any(self._matching(top, rf"^\s*(?:from|import) +{top}\b")):
                return name
        return next((name for name in names if not name.startswith("src.")), "")

    def module(self, name: str, importer: Source) -> Source | None:
        namesakes = self.by_leaf.get(name.rpartition(".")[2], ())
        paths = [path for path in namesakes if name in self._names(path)]
        paths.sort(key=lambda path: (self.distance(importer, path)[1], len(path)))
        return self.load(paths[0]) if paths else None

    def submodules(self, package: str) -> set[str]:
        """List the modules directly in a package, which need not have an `__init__`."""
        wanted = tuple(package.split("."))
        return {
            parts[start + len(wanted)]
            for parts in self.files.values()
            for start in range(len(parts) - len(wanted))
            if parts[start : start + len(wanted)] == wanted
        }

    def package_of(self, source: Source) -> list[str]:
        parts = self.module_name(source.path).split(".")
        return parts if source.path.endswith("__init__.py") else parts[:-1]

    def absolute(self, source: Source, node: ast.ImportFrom) -> str:
        if not node.level:
            return node.module or ""
        package = self.package_of(source)
        kept = package[: max(len(package) - node.level + 1, 0)]
        return ".".join(filter(None, (*kept, node.module)))

    def _imports(self, source: Source) -> list[Import]:
        found = []
        for node in source.statements:
            if isinstance(node, ast.Import):
                found += [Import(a.name, "", a.asname or "") for a in node.names]
            elif isinstance(node, ast.ImportFrom):
                module = self.absolute(source, node)
                found += [Import(module, a.name, a.asname or "") for a in node.names]
        return found

    def qualified(self, source: Source, name: str) -> str:
        """Return `numpy.array` for `np.array`, or nothing if the name is not imported."""
        first, dot, rest = name.partition(".")
        bound = (entry for entry in self.imports(source) if entry.binds == first)
        return next((entry.target + dot + rest for entry in bound), "")

    def conftests(self, source: Source) -> list[Source]:
        paths = (str(folder / "conftest.py") for folder in PurePosixPath(source.path).parents)
        return [s for path in paths if (s := self.load(Path(path).as_posix()))]

    def _nearby(self, source: Source) -> list[Source]:
        """List a file, its conftest files and the modules that they import, nearest first."""
        found = {s.path: s for s in (source, *self.conftests(source))}
        pending = list(found.values())
        for current in pending:
            names = (n for entry in self.imports(current) for n in (entry.module, entry.target))
            for name in dict.fromkeys(names):
                other = self.module(name, current)
                if other and other.path not in found and len(found) < MOST_PARSED:
                    found[other.path] = other
                    pending.append(other)
        return pending

    def _callables(self, *sources: Source) -> dict[str, list[tuple[Source, Function]]]:
        """Return the functions near some files, by each name whose use may run them."""
        found: dict[str, list[tuple[Source, Function]]] = {}
        for source in dict.fromkeys(near for each in sources for near in self.nearby(each)):
            for function in source.functions:
                found.setdefault(function.name, []).append((source, function))
                if function.name.startswith("__"):
                    owner = source.parent(function)
                    if isinstance(owner, ast.ClassDef):
                        found.setdefault(owner.name, []).append((source, function))
        return found


def defined_names(scope: ast.AST) -> set[str]:
    """Return what a module or class defines itself, as opposed to what it imports."""
    names = set()
    for node in own_nodes(scope):
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                names.update(n.id for n in find(target, ast.Name) if isinstance(n.ctx, ast.Store))
    return names

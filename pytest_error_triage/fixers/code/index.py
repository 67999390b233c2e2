"""Find the project's modules, and what they define and import."""

import ast
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pytest_error_triage.fixers.code.source import (
    FUNCTIONS,
    LARGEST_FILE,
    Source,
    find,
    load,
    own_nodes,
)
from pytest_error_triage.fixers.paths import is_environment, is_test_code

MOST_FOLDERS, MOST_FILES, MOST_PARSED = 5000, 5000, 40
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


@lru_cache(maxsize=4)
def _python_files(root: Path) -> dict[str, tuple[str, ...]]:
    """Return each file's path, and the parts of the longest name that it could be imported by."""
    found = {}
    for count, (folder, folders, names) in enumerate(os.walk(root)):
        folders[:] = sorted(
            name
            for name in folders
            if not (name[0] == "." or is_environment(Path(folder, name)))
            and (name not in _NOT_SOURCE or Path(folder, name, "__init__.py").exists())
        )
        parts = Path(folder).relative_to(root).parts
        for name in sorted(names):
            if name.endswith(".py"):
                module = parts if name == "__init__.py" else (*parts, name[:-3])
                found["/".join((*parts, name))] = module
        if count >= MOST_FOLDERS or len(found) >= MOST_FILES:
            break
    return found


@lru_cache(maxsize=MOST_FILES)
def _content(file: str, size: int, _changed: int) -> bytes:
    return Path(file).read_bytes() if 0 < size <= LARGEST_FILE else b""


class Index:
    """The project's Python files. A file is parsed only if it mentions what is looked for."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = _python_files(root)

    def _matching(self, word: str, pattern: str) -> Iterator[tuple[str, int]]:
        needle, regex = word.encode(), re.compile(pattern.encode(), re.MULTILINE)
        for path in self.files:
            try:
                file = f"{self.root}/{path}"
                status = os.stat(file)  # noqa: PTH116 (several times as fast as a Path)
                data = _content(file, status.st_size, status.st_ctime_ns)
            except OSError:
                continue
            if needle in data and (count := len(regex.findall(data))):
                yield path, count

    def mentions(self, word: str) -> dict[str, int]:
        """Return how often each file has the word."""
        return dict(self._matching(word, rf"\b{re.escape(word)}\b"))

    def mentioning(self, word: str, before: str = "") -> list[Source]:
        """Return the files that have the word, after the pattern `before`."""
        paths = [path for path, _ in self._matching(word, rf"{before}\b{re.escape(word)}\b")]
        return [s for path in paths[:MOST_PARSED] if (s := load(self.root, path))]

    def defining(self, name: str, importer: Source) -> list[Source]:
        """Return the other modules that define a name at their top level, nearest first."""
        found = [
            source
            for source in self.mentioning(name, r"(?:\bdef +|\bclass +|^\W{0,4})")
            if self.may_import(importer, source.path) and name in defined_names(source.tree)
        ]
        return sorted(found, key=lambda source: self.distance(importer, source.path))

    def classes(self, name: str) -> list[tuple[Source, ast.ClassDef]]:
        return [
            (source, node)
            for source in self.mentioning(name, r"\bclass +")
            for node in find(source.tree, ast.ClassDef)
            if node.name == name
        ]

    def may_import(self, importer: Source, path: str) -> bool:
        """Return the product's code does not import its tests."""
        if path == importer.path or path.endswith(("conftest.py", "__main__.py")):
            return False
        return is_test_code(importer.path) or not is_test_code(path)

    def distance(self, importer: Source, path: str) -> tuple[bool, int]:
        shared = set(PurePosixPath(importer.path).parents) & set(PurePosixPath(path).parents)
        return is_test_code(path), -len(shared)

    def _names(self, path: str) -> list[str]:
        """Return what a file could be imported as, longest first. A package's inside is no root."""
        parts = self.files.get(path) or PurePosixPath(path).with_suffix("").parts
        return [
            ".".join(parts[start:])
            for start in range(len(parts))
            if not (start and "/".join((*parts[:start], "__init__.py")) in self.files)
            and all(part.isidentifier() for part in parts[start:])
        ]

    def module_name(self, path: str) -> str:
        """Return what the project imports a file as, going by how it imports anything else."""
        names = self._names(path)
        for name in names if len(names) > 1 else ():
            top = name.partition(".")[0]
            if any(self._matching(top, rf"^\s*(?:from|import) +{top}\b")):
                return name
        return next((name for name in names if not name.startswith("src.")), "")

    def module(self, name: str, importer: Source) -> Source | None:
        leaf = name.rpartition(".")[2]
        paths = [
            path
            for path, parts in self.files.items()
            if parts[-1:] == (leaf,) and name in self._names(path)
        ]
        paths.sort(key=lambda path: (self.distance(importer, path)[1], len(path)))
        return load(self.root, paths[0]) if paths else None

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

    def imports(self, source: Source) -> list[Import]:
        found = []
        for node in ast.walk(source.tree):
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
        return [s for path in paths if (s := load(self.root, Path(path).as_posix()))]

    def nearby(self, source: Source) -> list[Source]:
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

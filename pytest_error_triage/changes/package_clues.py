"""Read which package, or whether Python itself, an error points at."""

from __future__ import annotations

import ast
import builtins
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from pytest_error_triage.changes import clues
from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.classify import meanings
from pytest_error_triage.classify.objects import attributes
from pytest_error_triage.model import Record
from pytest_error_triage.system import budget, git
from pytest_error_triage.system.edits import content
from pytest_error_triage.system.syntax import parse_quietly

#: The function or class in Python's words for a wrong call, or for a missing attribute.
_MISUSED = re.compile(
    r"(\w+)[\w.]*\(\) (?:got|takes|missing) "
    r"|(?:type object )?'(\w+)' (?:object )?(?:has no|is not) "
)
#: A module that is quoted, begins a dotted name, or has a version after it. A bare word may be
#: plain English, as in "too many requests".
_MODULE_IN_MESSAGE = re.compile(r"""['"`](\w+)[.'"`]|(?<![\w./])(\w+)(?:\.[A-Za-z_]| v?\d+\.\d)""")
_MODULE_THAT_LACKS = re.compile(r"(?:module|from|named) '(\w+)")
#: A frame's file, as pytest and as Python print it.
_FRAME = re.compile(r'^(\S[^\n]*?\.py):\d+:(?: |$)|^(?:E +| +)File "([^"\n]+)"', re.MULTILINE)
#: This much of one package's source is searched for a class.
_MOST_BYTES = 10_000_000


class PackageClues:
    def __init__(self, root: Path, upgrades: Sequence[Upgrade]) -> None:
        self._root, self._upgrades = root, upgrades
        self._imports_of = cache(self._read_imports)
        self._definers_of = cache(self._find_definers)
        self._classes_of = cache(_classes_of)

    def named_by(self, record: Record) -> set[Upgrade]:
        """Find the packages that an error names, itself or through a class or a function."""
        verdict = record.verdict
        if not self._upgrades or meanings.is_assertion(verdict):
            return set()  # an assertion's message is the test's data
        # A warning belongs to the package that defines its class, whichever one passes it on.
        is_warning = verdict.error_type.endswith("Warning")
        if is_warning and (named := self._definers_of(verdict.error_type.rpartition(".")[2])):
            return named
        if named := {upgrade for upgrade in self._upgrades if mentions(record, upgrade)}:
            return named
        # A call that no longer fits its signature never enters the package, and leaves no trace.
        if misused := _MISUSED.match(verdict.message):
            name, where = misused[1] or misused[2], record.failure.where
            modules = self._imports_of(where.path).get(name) if where else None
            return self._providing(modules) if modules else self._definers_of(name)
        return set()

    def raised_in(self, record: Record) -> Upgrade | None:
        """Find the innermost upgraded package between the project's last line and the error."""
        if not self._upgrades or meanings.is_assertion(record.verdict):
            return None
        own = tuple(frame.path for frame in record.failure.frames)
        for path in reversed(_files_in_traceback(record)):
            if path in own or path.removeprefix(f"{self._root.as_posix()}/") in own:
                break
            _, installed, within = path.rpartition("site-packages/")
            folders = (within if installed else path).removesuffix(".py").split("/")
            for upgrade in self._upgrades:
                # pytest is at the bottom of every error that it raises for a test.
                if "_pytest" in upgrade.modules:
                    continue
                if not upgrade.modules.isdisjoint(folders[:1] if installed else folders):
                    return upgrade
        return None

    def _providing(self, modules: Collection[str]) -> set[Upgrade]:
        return {upgrade for upgrade in self._upgrades if not upgrade.modules.isdisjoint(modules)}

    def _read_imports(self, path: str) -> dict[str, set[str]]:
        """Map each name that a module imports, or reads from what it imports, to its packages."""
        nodes: list[ast.AST] = []
        with suppress(OSError):
            tree = parse_quietly((self._root / path).read_bytes())
            nodes = list(ast.walk(tree)) if tree else []
        bound: dict[str, str] = {}
        found: dict[str, set[str]] = {}
        for node in nodes:
            if isinstance(node, (ast.Import, ast.ImportFrom)) and not getattr(node, "level", 0):
                for alias in node.names:
                    package = getattr(node, "module", alias.name).partition(".")[0]
                    bound[alias.asname or alias.name.partition(".")[0]] = package
                    found.setdefault(alias.name, set()).add(package)
        for node in nodes:
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in bound:
                found.setdefault(node.attr, set()).add(bound[getattr(node.value, "id", "")])
        return found

    def _find_definers(self, name: str) -> set[Upgrade]:
        """Find the one upgraded package that defines a class, unless the project has one too."""
        if hasattr(builtins, name) or not name.lstrip("_")[:1].isupper() or name == "NoneType":
            return set()
        pattern = rf"^ *class {name}[(:[]"
        if git.ask(self._root, "grep", "--untracked", "-lE", pattern, "--", "*.py"):
            return set()
        definers = {upgrade for upgrade in self._upgrades if name in self._classes_of(upgrade)}
        return definers if len(definers) == 1 else set()


def mentions(record: Record, upgrade: Upgrade) -> bool:
    """Tell whether an error's message has the name of a package, or of one of its modules."""
    names = {name.lower() for name in (upgrade.name, *upgrade.modules)}
    message = record.verdict.message.lower()
    if not any(name in message or name == record.verdict.subject for name in names):
        return False
    words = {"".join(pair) for pair in _MODULE_IN_MESSAGE.findall(message)}
    return not names.isdisjoint(words | {word.lower() for word in clues.quoted_words(record)})


def swallowed_import(root: Path, upgrades: Sequence[Upgrade]) -> Upgrade | None:
    """Find a changed package that the project goes on without, if it cannot be imported.

    No test calls into such a package and no error names it, so nothing else speaks for it.
    """
    providers = {name: each for each in upgrades if each.was for name in each.modules}
    if not providers:
        return None
    search = ("grep", "--untracked", "-lzE", "ImportError|ModuleNotFoundError", "--", "*.py")
    for path in git.fields(git.ask(root, *search) or b""):
        budget.check()
        for module, name in _optional_imports(root / path):
            upgrade = providers.get(module.partition(".")[0])
            if upgrade and not _is_importable(module, name, upgrade):
                return upgrade
    return None


def _optional_imports(file: Path) -> Iterator[tuple[str, str]]:
    """Give each module, with a name from it or "", whose import a file tries and may give up."""
    tree = parse_quietly(content(file) or b"")
    for node in ast.walk(tree) if tree else ():
        if not isinstance(node, (ast.Try, ast.With)):
            continue
        guards = node.handlers if isinstance(node, ast.Try) else node.items
        if not re.search("ImportError|ModuleNotFoundError", " ".join(map(ast.unparse, guards))):
            continue
        for statement in node.body:
            if isinstance(statement, ast.Import):
                yield from ((alias.name, "") for alias in statement.names)
            elif isinstance(statement, ast.ImportFrom) and not statement.level:
                yield from ((statement.module or "", alias.name) for alias in statement.names)


def _is_importable(module: str, name: str, upgrade: Upgrade) -> bool:
    """Tell whether this process shows an import to have worked. Trying it would run its code."""
    loaded = sys.modules.get(module)
    return bool(upgrade.now and loaded) and (name in ("", "*") or name in attributes(loaded))


def innermost_package(record: Record) -> str:
    """Name the installed module in which an error was raised, or else give ""."""
    for path in _files_in_traceback(record)[-1:]:
        _, installed, within = path.rpartition("site-packages/")
        if installed:
            return within.partition("/")[0].removesuffix(".py")
    return ""


def points_at_python(record: Record, changed_paths: Collection[str]) -> bool:
    """Tell whether the standard library lacks a name, or an unchanged file no longer parses."""
    verdict, where = record.verdict, record.failure.where
    if verdict.error_type == "SyntaxError":
        return where is not None and where.path not in changed_paths
    lacking = _MODULE_THAT_LACKS.search(verdict.message)
    is_lookup = verdict.error_type in ("AttributeError", "ImportError", "ModuleNotFoundError")
    return is_lookup and lacking is not None and lacking[1] in sys.stdlib_module_names


def _files_in_traceback(record: Record) -> list[str]:
    """List the files of all the frames, outermost first. A record has only the project's own."""
    return ["".join(pair).replace("\\", "/") for pair in _FRAME.findall(record.failure.text)]


def _classes_of(upgrade: Upgrade) -> set[str]:
    try:
        files = metadata.distribution(upgrade.name).files or []
    except metadata.PackageNotFoundError:
        return set()
    found: set[str] = set()
    bytes_left = _MOST_BYTES
    for file in files:
        if file.suffix == ".py" and bytes_left > 0 and "tests" not in file.parts:
            budget.check()
            with suppress(OSError):
                source = file.read_binary()
                bytes_left -= len(source)
                found.update(map(bytes.decode, re.findall(rb"\nclass (\w+)", b"\n" + source)))
    return found

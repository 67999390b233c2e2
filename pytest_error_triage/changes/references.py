"""Guess from the source which tests use a change, where a run could not show it.

A test uses a change if a chain of names leads from the one to the other. The longer the chain,
and the more things share a name in it, the less that weighs.
"""

from __future__ import annotations

import ast
import heapq
import posixpath
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from pytest_error_triage.changes.outline import Definition, outline_of
from pytest_error_triage.model.nodeids import without_parameters
from pytest_error_triage.system.layout import is_test_module

#: This much source takes about a second. The files that are nearest to the tests are read first.
MOST_BYTES = 1_200_000
_STEP, _THROUGH_CLASS, _FAINTEST = 0.8, 0.3, 0.01

#: A definition, by its file and its place in that file's outline.
_Key = tuple[str, int]


class References:
    def __init__(self, root: Path, test_files: Iterable[str], changed: Iterable[str]) -> None:
        """Read the tests' files, the changed modules, and what those import from the project."""
        self._root = root
        self._outlines: dict[str, list[Definition]] = {}
        self._users: dict[str, list[_Key]] = defaultdict(list)
        self._meanings: Counter[str] = Counter()
        self._functions: dict[tuple[str, str], list[_Key]] = defaultdict(list)
        self._autouse: list[_Key] = []
        tests = list(test_files)
        folders = (folder for path in tests for folder in Path(path).parents)
        conftests = [(folder / "conftest.py").as_posix() for folder in folders]
        self._read([*(path for path in changed if path.endswith(".py")), *tests, *conftests])

    def has_read(self, path: str) -> bool:
        return path in self._outlines

    def is_used_on_import(self, name: str) -> bool:
        """Tell whether a module calls a function, or decorates with it, as it is imported."""
        users = (self._outlines[path][number] for path, number in self._users.get(name, ()))
        return any(name in user.words_on_import for user in users if not user.is_import)

    def weigh(
        self, tests: Iterable[str], names: Iterable[str], path: str = "", lines: Iterable[int] = ()
    ) -> dict[str, float]:
        """Weigh, from 0 to 1, how surely each test uses these names, or these lines of a file."""
        lines = set(lines)
        starts = [(path, n) for n, d in enumerate(self._outlines.get(path, ())) if d.start in lines]
        reached, reached_names = self._spread(starts, names)
        everywhere = [(key[0], reached[key]) for key in self._autouse if key in reached]
        found = {}
        for nodeid in tests:
            file, *scopes = without_parameters(nodeid).split("::")
            weights = [reached.get(key, 0) for key in self._definitions_of(file, scopes)]
            # What a test class inherits, or sets up, is not named in its tests.
            weights += (reached_names.get((file, name), 0) for name in scopes[:-1])
            weights += (w * _STEP for at, w in everywhere if file.startswith(_scope_of(at)))
            if weight := max(weights, default=0):
                found[nodeid] = weight
        return found

    def _definitions_of(self, file: str, scopes: list[str]) -> list[_Key]:
        definitions = self._outlines.get(file, ())
        if not scopes:  # the file could not be collected
            return [(file, n) for n, found in enumerate(definitions) if not found.is_function]
        keys = self._functions.get((file, scopes[-1].rpartition(".")[2]), [])
        return [key for key in keys if definitions[key[1]].owner in ("", *scopes)] or keys

    def _spread(
        self, starts: Iterable[_Key], names: Iterable[str]
    ) -> tuple[dict[_Key, float], dict[tuple[str, str], float]]:
        """Follow the names backwards, to all that uses them, the strongest chain first."""
        reached: dict[_Key, float] = {}
        followed: dict[tuple[str, str], float] = {}
        order = count()
        queue = [(-1.0, next(order), key) for key in starts]

        def follow(name: str, weight: float, only_in: str) -> None:
            if weight > followed.get((only_in, name), _FAINTEST):
                followed[only_in, name] = weight
                weight *= _STEP / (1 if only_in else max(1, self._meanings[name]) ** 0.5)
                for user in self._users.get(name, ()):
                    if user not in reached and only_in in ("", user[0]):
                        heapq.heappush(queue, (-weight, next(order), user))

        for name in names:
            follow(name, 1, "")
        while queue:
            negative, _, key = heapq.heappop(queue)
            if key not in reached:
                weight = reached[key] = -negative
                found = self._outlines[key[0]][key[1]]
                only_in = key[0] if is_test_module(key[0]) else ""
                implicit = any(re.match("__|set_?[uU]p", name) for name in found.names)
                for name in found.names:
                    if not (found.owner and name.startswith("__")):
                        follow(name, weight, only_in)
                if found.owner and not any(name.startswith("test") for name in found.names):
                    follow(found.owner, weight * (1 if implicit else _THROUGH_CLASS), only_in)
        return reached, followed

    def _read(self, paths: Iterable[str]) -> None:
        queue, tried, left = deque(paths), set(), MOST_BYTES
        while queue and left > 0:
            if (path := queue.popleft()) in tried:
                continue
            tried.add(path)
            with suppress(OSError):
                source = (self._root / path).read_bytes()
                left -= len(source)
                self._outlines[path] = outline_of(source).definitions
                for number, found in enumerate(self._outlines[path]):
                    self._index((path, number), found)
                    queue.extend(_imported_files(path, found))

    def _index(self, key: _Key, found: Definition) -> None:
        words = found.words
        for word in words:
            self._users[word].append(key)
        if not found.is_import and not is_test_module(key[0]):
            self._meanings.update(found.names)
        if found.is_function:
            self._functions[key[0], min(found.names)].append(key)
            if "autouse" in words:
                self._autouse.append(key)


def _scope_of(path: str) -> str:
    """Give the start that the tests share for which a file's autouse fixtures run."""
    return path.removesuffix("conftest.py")


def _imported_files(path: str, found: Definition) -> Iterator[str]:
    """Name the files that an import may mean. Most of them will not exist."""
    for node in found.nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            parts = f"{getattr(node, 'module', None) or ''}.{node.names[0].name}".strip(".").split(
                "."
            )
            folder = posixpath.dirname(path)
            tops = {"", "src", folder, path.partition("/")[0]}
            if level := getattr(node, "level", 0):
                tops = {posixpath.join(folder, *[".."] * (level - 1))}
            for top in sorted(tops):
                for length in range(1, len(parts) + 1):
                    stem = posixpath.normpath(posixpath.join(top, *parts[:length]))
                    yield from (f"{stem}.py", f"{stem}/__init__.py")

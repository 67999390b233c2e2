"""Read what a project declares that it needs, and where each package is to come from."""

from __future__ import annotations

import ast
import configparser
import json
import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from pytest_error_triage.system.decoding import decode
from pytest_error_triage.system.dependencies import locks, poetry
from pytest_error_triage.system.dependencies.requirements import (
    OTHER_INDEX,
    PATH,
    REPOSITORY,
    URL,
    WORKSPACE,
    Dependency,
    IndexOptions,
    Reader,
    index_source,
    is_broken,
    parse_requirement,
    project_name,
    read_toml,
    table,
    tables,
)

_PIP = ("python", "-m", "pip", "install")
_INSTALLERS = {
    "uv": ("uv", "sync"),
    "poetry": ("poetry", "install"),
    "pdm": ("pdm", "install"),
    "Pipfile": ("pipenv", "install", "--dev"),
}


class Source(NamedTuple):
    """Where a package comes from, when that is not the public index."""

    #: Words that complete "it comes from". They hold no URL, which may have a password in it.
    where: str
    #: What a person would type to install it from there. Empty if that is not known.
    command: tuple[str, ...] = ()


class Dependencies:
    """All that a project's files say about its packages."""

    def __init__(self, root: Path, earlier: Mapping[str, bytes | None] | None = None) -> None:
        """`earlier` stands in for some of the files, with None for one that was not there."""
        replaced, on_disk = earlier or {}, locks.files_in(root)

        def read(path: str) -> bytes | None:
            return replaced[path] if path in replaced else on_disk(path)

        self._pyproject = read_toml(read("pyproject.toml"))
        #: What the project asks for by name.
        self._declared = list(_in_pyproject(self._pyproject, read))
        self._declared += _in_setuptools(read)
        self._declared += _in_pipfile(read_toml(read("Pipfile")))
        #: What only says which version to take, or from where.
        self._others: list[Dependency] = []
        maybe_broken = ["pyproject.toml", "uv.toml", "Pipfile"]
        for path in dict.fromkeys([*locks.usual_locks(root), *filter(locks.is_lock, replaced)]):
            found = locks.read_lock(path, read)
            if not found and not locks.is_requirements_file(path):
                maybe_broken.append(path)
            for each in found:
                asked_for = locks.is_requirements_file(path) and not each.is_constraint
                (self._declared if asked_for else self._others).append(each)
        self._broken = [path for path in maybe_broken if is_broken(path, read)]
        workspace = _workspace_of(root)
        self._uses_uv = workspace != root or (root / "uv.lock").is_file()
        self._others += _in_uv_settings(root, self._pyproject)
        self._other_indexes = _other_indexes(read)
        if workspace != root:
            self._others += _in_uv_settings(workspace, _pyproject_in(workspace))
            self._others += locks.read_lock("uv.lock", locks.files_in(workspace))
            self._other_indexes += _other_indexes(locks.files_in(workspace))

    def declarations(self, name: str) -> list[Dependency]:
        """List the places where the project asks for a package."""
        return _named(name, self._declared)

    def mentions(self, name: str) -> list[Dependency]:
        """List those places, and then the ones that only lock or constrain it."""
        return _named(name, self._declared + self._others)

    def declared_name(self, name: str) -> str | None:
        """Spell a package's name as the project does, if it asks for it on any platform."""
        declared = _named(name, self._declared)
        return declared[0].name if declared else None

    def requirement(self, name: str) -> str | None:
        """Give the requirement by which the project asks for a package in this environment."""
        declared = [each for each in _named(name, self._declared) if each.applies]
        if not declared:
            return None
        wanted = declared[0]
        try:
            allowed = SpecifierSet(wanted.specifier)
        except InvalidSpecifier:
            return None
        # The version that the project has locked is the one that its tests are known to pass with.
        pins = set()
        for each in _named(name, self._declared + self._others):
            with suppress(ValueError):
                if each.applies and each.pin and allowed.contains(each.pin, prereleases=True):
                    pins.add(each.pin)
        if len(pins) == 1:
            wanted = wanted._replace(specifier=f"=={pins.pop()}")
        return wanted.requirement

    def source(self, name: str) -> Source | None:
        """Say where a package comes from. None means that it may be fetched by its name.

        Any other package must not be: the public index may hold a stranger's under that name.
        """
        for each in _named(name, self._others + self._declared):
            if each.source:
                return Source(each.source, self._command(each.file))
        if canonicalize_name(name) == canonicalize_name(project_name(self._pyproject)):
            return Source(WORKSPACE, self._command("pyproject.toml"))
        if self._other_indexes:
            return Source(OTHER_INDEX, self._command("pyproject.toml"))
        if self._broken:
            return Source(f"an unknown place, since {self._broken[0]} cannot be parsed")
        return _installed_source(name)

    def index_options(self, name: str) -> IndexOptions | None:
        """Give the indexes from which the project takes a package. Empty means the user's own.

        None means that it comes from no index, or from one whose address the files do not give.
        """
        source = self.source(name)
        if source is None:
            return ()
        mentions = self.mentions(name)
        places = {source.where, *(each.source for each in mentions if each.source)}
        if places != {OTHER_INDEX} or self._broken or _installed_source(name):
            return None
        for each in reversed(mentions):  # A lock says where it was really found.
            if each.indexes:
                return each.indexes
        if any(each.source for each in mentions):
            return None
        # These locks name the index of each package that is not from the public one.
        if any(each.file in ("uv.lock", "poetry.lock") for each in mentions):
            return ()
        return self._other_indexes

    @property
    def tool(self) -> str:
        """Name what manages the project's packages: uv, poetry, pdm, pipenv or pip."""
        if self._uses_uv:
            return "uv"
        files = {each.file for each in self._declared + self._others}
        for file, tool in (("poetry.lock", "poetry"), ("pdm.lock", "pdm"), ("Pipfile", "pipenv")):
            if file in files:
                return tool
        # The tables of uv and PDM may be there only for `uv pip`, or for the build backend.
        return "poetry" if table(self._pyproject, "tool", "poetry") else "pip"

    def _command(self, file: str) -> tuple[str, ...]:
        """Give the command of the tool that reads a file."""
        name = posixpath.basename(file)
        if name.partition(".")[0] in _INSTALLERS and not name.endswith(".txt"):
            return _INSTALLERS[name.partition(".")[0]]
        if name.startswith("pylock"):
            return ("uv", "pip", "install", "-r", file)
        if name not in ("pyproject.toml", "setup.cfg", "setup.py"):
            return (*_PIP, "-r", file)
        if self._uses_uv:
            return _INSTALLERS["uv"]
        for tool in ("uv", "poetry", "pdm"):
            if table(self._pyproject, "tool", tool):
                return _INSTALLERS[tool]
        return (*_PIP, "-e", ".")


def _named(name: str, dependencies: list[Dependency]) -> list[Dependency]:
    key = canonicalize_name(name)
    return [each for each in dependencies if each.key == key]


def _installed_source(name: str) -> Source | None:
    """Ask the installer, which records where it took a package that was not from an index."""
    try:
        recorded = json.loads(metadata.distribution(name).read_text("direct_url.json") or "null")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    if not isinstance(recorded, dict):
        return None
    if "vcs_info" in recorded:
        return Source(REPOSITORY)
    return Source(PATH if str(recorded.get("url")).startswith("file:") else URL)


def _parsed(values: object, file: str, read: Reader) -> Iterator[Dependency]:
    """Read the requirements in a list, or in a table of lists."""
    if isinstance(values, str):
        if dependency := parse_requirement(values, file, read):
            yield dependency
    elif isinstance(values, list):
        for value in values:
            yield from _parsed(value, file, read)
    elif isinstance(values, dict) and "include-group" not in values:
        yield from _parsed(list(values.values()), file, read)


def _in_pyproject(pyproject: dict[str, Any], read: Reader) -> Iterator[Dependency]:
    lists = [("", table(pyproject, "project").get("dependencies"))]
    for extra, values in table(pyproject, "project", "optional-dependencies").items():
        lists.append((f"[{extra}]", values))
    lists += table(pyproject, "dependency-groups").items()
    lists.append(("dev", table(pyproject, "tool", "uv").get("dev-dependencies")))
    lists += table(pyproject, "tool", "pdm", "dev-dependencies").items()
    for group, values in lists:
        for dependency in _parsed(values, "pyproject.toml", read):
            yield dependency._replace(group=group)
    yield from poetry.dependencies(table(pyproject, "tool", "poetry"))


def _in_setuptools(read: Reader) -> Iterator[Dependency]:
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        settings.read_file(decode(read("setup.cfg") or b"").splitlines())
        lines = settings.get("options", "install_requires").splitlines()
        yield from _parsed([line.partition(" #")[0] for line in lines], "setup.cfg", read)
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(read("setup.py") or b"")):
            if not isinstance(node, (ast.keyword, ast.Assign)):
                continue
            name = node.arg if isinstance(node, ast.keyword) else ast.unparse(node.targets[0])
            if name == "install_requires" and isinstance(node.value, (ast.List, ast.Tuple)):
                texts = [item.value for item in node.value.elts if isinstance(item, ast.Constant)]
                yield from _parsed(texts, "setup.py", read)


def _in_pipfile(pipfile: dict[str, Any]) -> Iterator[Dependency]:
    indexes = tables(pipfile.get("source"))
    for category, group in (("packages", ""), ("dev-packages", "dev")):
        for dependency in locks.pipenv_table(table(pipfile, category), indexes, "Pipfile"):
            yield dependency._replace(group=group)


def _pyproject_in(folder: Path) -> dict[str, Any]:
    return read_toml(locks.files_in(folder)("pyproject.toml"))


def _workspace_of(root: Path) -> Path:
    """Find the top of the uv workspace that a project is a member of, or else the project."""
    for folder in (root, *root.parents):
        if "workspace" in table(_pyproject_in(folder), "tool", "uv"):
            return folder
        if os.path.lexists(folder / ".git"):
            break
    return root


def _in_uv_settings(folder: Path, pyproject: dict[str, Any]) -> Iterator[Dependency]:
    """Yield the packages that `[tool.uv.sources]` redirects, and the workspace's members."""
    uv = table(pyproject, "tool", "uv")
    for name, entries in table(uv, "sources").items():
        for entry in tables(entries):
            yield Dependency(name, "pyproject.toml", source=locks.source_in(entry) or OTHER_INDEX)
    patterns = table(uv, "workspace").get("members")
    for pattern in patterns if isinstance(patterns, list) else ():
        with suppress(ValueError, NotImplementedError, IndexError):  # what glob makes of a bad one
            for member in folder.glob(str(pattern)):
                if name := project_name(_pyproject_in(member)):
                    yield Dependency(name, "pyproject.toml", source=WORKSPACE)


def _other_indexes(read: Reader) -> IndexOptions:
    """Give a project's own indexes in which any package may be looked for, and no others."""
    tool = table(read_toml(read("pyproject.toml")), "tool")
    indexes = tables(table(tool, "poetry").get("source")) + tables(table(tool, "pdm").get("source"))
    for uv in (table(tool, "uv"), read_toml(read("uv.toml"))):
        indexes += tables(uv.get("index"))
        for key in ("index-url", "extra-index-url", "find-links"):
            urls = uv.get(key) or []
            for url in urls if isinstance(urls, list) else [urls]:
                indexes.append({"url": url, "format": "flat" if key == "find-links" else ""})
    options: dict[str, list[str]] = {"index-url": [], "extra-index-url": [], "find-links": []}
    for index in indexes:
        # An explicit index serves only the packages that name it.
        is_explicit = index.get("explicit") or index.get("priority") == "explicit"
        if "url" not in index or is_explicit or not index_source(str(index["url"])):
            continue
        if index.get("format") == "flat" or index.get("type") == "find_links":
            options["find-links"].append(str(index["url"]))
        else:
            key = "extra-index-url" if options["index-url"] else "index-url"
            options[key].append(str(index["url"]))
    if options["find-links"] and not options["index-url"]:
        options["no-index"] = ["1"]
    return tuple((key, value) for key in options for value in options[key])

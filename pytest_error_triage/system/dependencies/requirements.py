"""Read requirements, one at a time and in pip's files."""

from __future__ import annotations

import json
import posixpath
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pytest_error_triage.system.decoding import decode

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

#: Gives a file's content by its path from the project's root, or None if there is no such file.
Reader = Callable[[str], "bytes | None"]

#: Where a package comes from, if not from the public index. Each completes "it comes from".
PATH = "a local path"
URL = "a URL"
REPOSITORY = "a repository"
WORKSPACE = "this workspace"
OTHER_INDEX = "an index of the project's choice"

#: Where to look for a package, as pip's options without their dashes: `("index-url", URL)`.
IndexOptions = tuple[tuple[str, str], ...]

_INDEX_OPTIONS = {
    "-i": "index-url",
    "--index-url": "index-url",
    "--extra-index-url": "extra-index-url",
    "-f": "find-links",
    "--find-links": "find-links",
    "--no-index": "no-index",
}
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[ =]*(.*)")


class Dependency(NamedTuple):
    """What one file says about one package."""

    name: str
    #: The file that says it.
    file: str
    #: The versions that it allows, such as `==1.2` or `<2,>=1.2`.
    specifier: str = ""
    extras: tuple[str, ...] = ()
    #: False if its marker rules out this interpreter or platform.
    applies: bool = True
    #: Empty for the public index.
    source: str = ""
    #: It limits the version, and does not ask for the package.
    is_constraint: bool = False
    #: The group that asks for it, or the extra in brackets. Empty if the project always needs it.
    group: str = ""
    #: The indexes that `source` stands for, where the file names them.
    indexes: IndexOptions = ()

    @property
    def key(self) -> str:
        return canonicalize_name(self.name)

    @property
    def pin(self) -> str:
        """The one version that it allows, or nothing if it allows several."""
        for clause in self.specifier.split(","):
            if clause.startswith("==") and "*" not in clause:
                return clause.lstrip("=")
        return ""

    @property
    def requirement(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return f"{self.name}{extras}{self.specifier}"


def marker_holds(marker: str) -> bool:
    """Tell whether a marker can hold here. Any extra or group may have been asked for."""
    if not marker:
        return True
    named = re.findall(r"""['"]([\w.-]+)['"]""", marker)
    extras = ["", *named] if "extra" in marker else [""]
    chosen: dict[str, Any] = {"extras": frozenset(named), "dependency_groups": frozenset(named)}
    try:
        parsed = Marker(marker)
        return any(parsed.evaluate({**chosen, "extra": extra}) for extra in extras)
    except (ValueError, KeyError):
        return True  # what this version of `packaging` cannot read rules nothing out


def index_source(url: str) -> str:
    """Give the source of a package that is taken from the index at this URL."""
    is_public = re.match(r"https://(?:pypi\.org|pypi\.python\.org)(?:/|$)", url)
    return "" if is_public else OTHER_INDEX


def only_index(url: str) -> IndexOptions:
    """Give the options that look in one index and nowhere else. The public one needs none."""
    if not index_source(url):
        return ()
    # uv's lock names a folder of wheels as it does an index.
    return (("index-url", url),) if "://" in url else (("find-links", url), ("no-index", "1"))


def read_toml(data: bytes | None) -> dict[str, Any]:
    """Parse a TOML file. One that is missing or broken says nothing."""
    try:
        return tomllib.loads(decode(data or b""))
    except (ValueError, RecursionError):
        return {}


def is_broken(path: str, read: Reader) -> bool:
    """Tell whether a TOML or JSON file is there and cannot be parsed, as in a merge conflict."""
    data = read(path)
    parse = json.loads if path.endswith("Pipfile.lock") else tomllib.loads
    try:
        if data:
            parse(decode(data))
    except (ValueError, RecursionError):
        return True
    return False


def parse_requirement(text: str, file: str, read: Reader) -> Dependency | None:
    """Read what pip takes as one requirement: a name with its versions, a path or a URL."""
    text = re.sub(r"^(?:-e|--editable)[ =]*", "", text.strip())
    with suppress(InvalidRequirement):
        found = Requirement(text)
        if found.url or not found.name.endswith((".whl", ".tar.gz", ".zip")):
            return Dependency(
                found.name,
                file,
                str(found.specifier),
                tuple(sorted(found.extras)),
                applies=marker_holds(str(found.marker or "")),
                source=_location_source(found.url) if found.url else "",
            )
    location = re.split(r"[;\[]", text)[0].strip().strip("'\"").replace("\\", "/")
    if not re.search(r"/|^\.|\.(?:whl|tar\.gz|zip)$", location):
        return None
    name = _name_at(location, file, read)
    return Dependency(name, file, source=_location_source(location)) if name else None


def _location_source(location: str) -> str:
    if location.startswith(("git+", "hg+", "svn+", "bzr+")):
        return REPOSITORY
    return URL if location.startswith(("http:", "https:")) else PATH


def _name_at(location: str, file: str, read: Reader) -> str:
    """Name the package at a path or a URL, which a requirement need not do."""
    if egg := re.search(r"[#&](?:egg=|subdirectory=(?:[^&]*/)?)([\w.-]+)", location):
        return egg[1]
    # pip starts from the folder that it is run in, which is the root or the file's own.
    for folder in ("", posixpath.dirname(file)):
        manifest = posixpath.normpath(posixpath.join(folder, location, "pyproject.toml"))
        if name := project_name(read_toml(read(manifest))):
            return name
    last = re.sub(r"(?<=\.git)@.*|@[^/]*$|[#?].*", "", location).rstrip("/").rpartition("/")[2]
    return re.sub(r"(?:-\d.*)?\.(?:whl|tar\.gz|zip)$|\.git$", "", last).strip(".")


def project_name(pyproject: dict[str, Any]) -> str:
    name = table(pyproject, "project").get("name") or table(pyproject, "tool", "poetry").get("name")
    return str(name or "")


def table(data: object, *keys: str) -> dict[str, Any]:
    """Give the table under these keys, or an empty one where the file has something else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def tables(value: object) -> list[dict[str, Any]]:
    """Give the tables of a value that may be one table or a list of them."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def read_requirements(path: str, read: Reader) -> list[Dependency]:
    """Read a requirements file, and the files that it includes."""
    found = []
    has_other_index = False
    indexes = []
    for file, line, is_constraint in _lines(path, read, set(), "constraints" in path):
        option = _OPTION.fullmatch(line)
        if option and option[1] in _INDEX_OPTIONS:
            indexes.append((_INDEX_OPTIONS[option[1]], option[2].strip("'\"") or "1"))
            has_other_index |= bool(option[2] and index_source(option[2]))
        elif not option or option[1] in ("-e", "--editable"):
            # Options such as --hash follow the requirement.
            dependency = parse_requirement(re.split(r"\s--?[A-Za-z]", line)[0], file, read)
            if dependency:
                found.append(dependency._replace(is_constraint=is_constraint))
    if has_other_index:
        # The option holds for the whole installation, and any package may be the private one.
        found = [each._replace(file=path, indexes=tuple(indexes)) for each in found]
        return [each._replace(source=each.source or OTHER_INDEX) for each in found]
    return found


def files_read_with(path: str, read: Reader) -> set[str]:
    """List a requirements file and those that it includes."""
    seen: set[str] = set()
    for _ in _lines(path, read, seen, False):
        pass
    return seen


def _lines(
    path: str, read: Reader, seen: set[str], is_constraint: bool
) -> Iterator[tuple[str, str, bool]]:
    """Yield each logical line with its file, and whether that is a file of constraints."""
    if path in seen:
        return
    seen.add(path)
    lines = decode(read(path) or b"").splitlines()
    text = "\n".join(re.sub(r"(?:^|\s)#.*", "", line) for line in lines)
    for line in map(str.strip, text.replace("\\\n", "").split("\n")):
        option = _OPTION.fullmatch(line)
        if option and option[1] in ("-r", "--requirement", "-c", "--constraint"):
            named = option[2].strip("'\"").replace("\\", "/")
            included = posixpath.normpath(posixpath.join(posixpath.dirname(path), named))
            yield from _lines(included, read, seen, option[1] in ("-c", "--constraint"))
        elif line:
            yield path, line, is_constraint

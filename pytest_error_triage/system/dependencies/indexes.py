"""Tell pip or uv where to look for a package, by the user's settings and the project's files."""

from __future__ import annotations

import configparser
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.system.decoding import decode
from pytest_error_triage.system.dependencies.locks import files_in
from pytest_error_triage.system.dependencies.requirements import (
    IndexOptions,
    read_toml,
    table,
    tables,
)

#: The settings of pip that uv takes as they are, from these variables.
_UV_VARIABLES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
_PIP_KEYS = (*_UV_VARIABLES, "find-links", "no-index", "keyring-provider")
_PIP_PLACES = ("index-url", "extra-index-url", "find-links", "no-index")
#: Those for which uv has a variable.
_UV_PLACES = ("index", "default-index", "index-url", "extra-index-url", "find-links")


class Search(NamedTuple):
    """How to start an installer so that it looks in the right places."""

    options: list[str]
    #: All its variables. A URL may hold a password, so none goes on the command line.
    environ: dict[str, str]
    #: The places themselves, which tell one search from another.
    places: list[str]


def search_for(root: Path, wanted: IndexOptions, *, with_uv: bool) -> Search:
    """Look in the indexes that the project has `wanted` for a package, or else in the user's.

    uv reads none of pip's settings, so it is given them where it has no index of its own.
    """
    environ, options = dict(os.environ), []
    uv_places = _uv_places(root) if with_uv else []
    settings = {} if uv_places else _pip_settings()
    # The user's spelling of an index may have credentials, which a lock file leaves out.
    own = {_address(root, place): place for place in uv_places + _places_in(settings)}
    if uv_places and all(key == "no-index" or _address(root, url) in own for key, url in wanted):
        wanted = ()  # uv stops at the first index that has the name, as it did for the project.

    if {"index-url", "no-index"} & dict(wanted).keys():
        # The project names all its indexes. Another may have a stranger's package.
        uv_places, options = [], ["--no-config"] if with_uv else []
        settings = {key: value for key, value in settings.items() if key not in _PIP_PLACES}
        environ["PIP_CONFIG_FILE"] = os.devnull
        for key in (*_UV_PLACES, *_PIP_PLACES):
            environ.pop(_variable("UV", key), None)
            environ.pop(_variable("PIP", key), None)
    for key, place in wanted:
        earlier = settings.get(key, "") if key in ("extra-index-url", "find-links") else ""
        spelt = own.get(_address(root, place), place) if "://" in place else place
        settings[key] = f"{earlier} {os.path.expandvars(spelt)}".strip()

    if with_uv:
        options += ["--no-index"] if _is_on(settings.get("no-index", "")) else []
        environ = _for_uv(root, settings) | environ
    else:
        environ |= {_variable("PIP", key): value for key, value in settings.items()}
    places = [_address(root, place) for place in uv_places + _places_in(settings)]
    return Search(options, environ, places)


def _places_in(settings: Mapping[str, str]) -> list[str]:
    keys = ("index-url", "extra-index-url", "find-links")
    return " ".join(settings.get(key, "") for key in keys).split()


def _address(root: Path, place: str) -> str:
    """Spell an index in one way: a URL without its credentials, or a folder in full."""
    place = place.removeprefix("file://")
    if "://" in place:
        return re.sub(r"(?<=://)[^/]*@", "", place).rstrip("/")
    return os.path.normpath(root / place)


def _variable(tool: str, key: str) -> str:
    return f"{tool}_{key.upper().replace('-', '_')}"


def _uv_places(root: Path) -> list[str]:
    """List where uv's own settings have it look for any package."""
    places = []
    for key in _UV_PLACES:
        for word in os.environ.get(_variable("UV", key), "").replace(",", " ").split():
            places.append(re.sub(r"^[\w.-]+=", "", word))  # An index may be given a name.
    for file in _uv_files(root):
        settings = read_toml(files_in(file.parent)(file.name))
        if file.name == "pyproject.toml":
            settings = table(settings, "tool", "uv")
        for index in tables(settings.get("index")):
            if not index.get("explicit"):
                places.append(str(index.get("url")))
        for section in (settings, table(settings, "pip")):
            for value in filter(None, map(section.get, _PIP_PLACES)):
                places += map(str, value if isinstance(value, list) else [value])
    return places


def _uv_files(root: Path) -> Iterator[Path]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield root / named
    elif not _is_on(os.environ.get("UV_NO_CONFIG", "")):
        # Of the project's files, uv reads only the nearest that has settings for it.
        for folder in (root, *root.parents):
            if (folder / "uv.toml").is_file():
                yield folder / "uv.toml"
                break
            if table(read_toml(files_in(folder)("pyproject.toml")), "tool", "uv"):
                yield folder / "pyproject.toml"
                break
        for folder in _settings_folders():
            yield folder / "uv" / "uv.toml"


def _settings_folders() -> list[Path]:
    """List the system's folders for settings, and then the user's."""
    if os.name == "nt":
        return [Path(os.environ[name]) for name in ("PROGRAMDATA", "APPDATA") if name in os.environ]
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    own = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return [*map(Path, shared), Path("/etc"), Path(own)]


def _pip_settings() -> dict[str, str]:
    """Give the settings by which `pip install` reaches its indexes.

    pip is not asked, because an environment that uv has made has none.
    """
    parser = configparser.RawConfigParser(strict=False)
    for file in _pip_files():
        with suppress(configparser.Error, OSError):
            parser.read_file(decode(file.read_bytes()).splitlines())
    found = {}
    for section in filter(parser.has_section, ("global", "install")):
        for key, value in parser.items(section):
            found[key.removeprefix("--").replace("_", "-")] = value
    for key in _PIP_KEYS:
        if given := os.environ.get(_variable("PIP", key)):
            found[key] = given
    return {key: found[key] for key in _PIP_KEYS if found.get(key)}


def _pip_files() -> list[Path]:
    """List pip's files of settings, of which a later one overrides an earlier one."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    files = [folder / "pip" / name for folder in _settings_folders()]
    system, user = [*files[:-1], Path("/etc", name)], [Path.home() / ".pip" / name, *files[-1:]]
    if sys.platform == "darwin":
        system.append(Path("/Library/Application Support/pip", name))
        user.append(Path.home() / "Library/Application Support/pip" / name)
    if named and Path(named).exists():
        return [*system, Path(sys.prefix, name), Path(named)]
    return [*system, *user, Path(sys.prefix, name)]


def _for_uv(root: Path, settings: Mapping[str, str]) -> dict[str, str]:
    """Give the variables under which uv follows these settings of pip."""
    variables = {}
    for key, variable in _UV_VARIABLES.items():
        if key in settings:
            variables[variable] = " ".join(settings[key].split())
    # pip passes over a folder that is not there, and uv stops at it.
    links = map(os.path.expanduser, settings.get("find-links", "").split())
    if usable := [link for link in links if "://" in link or (root / link).exists()]:
        variables["UV_FIND_LINKS"] = ",".join(usable)
    if "extra-index-url" in settings:
        # Like pip, look in them all: the first with the name may lack the version, or its wheel.
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    if settings.get("keyring-provider") == "subprocess":
        variables["UV_KEYRING_PROVIDER"] = "subprocess"
    return variables


def _is_on(value: str) -> bool:
    return value.lower() in ("1", "true", "yes", "on", "y", "t")

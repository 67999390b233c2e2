"""Read where the user has told pip and uv to look for packages."""

from __future__ import annotations

import configparser
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_error_triage.system.dependencies.locks import files_in
from pytest_error_triage.system.dependencies.requirements import read_toml, table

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
_UV_KEYS = ("index", "default-index", "index-url", "extra-index-url", "find-links", "no-index")


def uv_settings(root: Path) -> dict[str, str]:
    """Give uv's own settings for indexes, each under the place that it comes from."""
    found = {}
    for key in _UV_KEYS:
        variable = "UV_" + key.upper().replace("-", "_")
        if os.environ.get(variable):
            found[variable] = os.environ[variable]
    for file in _uv_files(root):
        settings = read_toml(files_in(file.parent)(file.name))
        if file.name == "pyproject.toml":
            settings = table(settings, "tool", "uv")
        for section in (settings, table(settings, "pip")):
            for key in _UV_KEYS:
                if section.get(key):
                    found[f"{file}:{key}"] = str(section[key])
    return found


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


def pip_settings() -> dict[str, str]:
    """Give the settings by which `pip install` reaches its indexes.

    pip is not asked, because an environment that uv has made has none.
    """
    parser = configparser.RawConfigParser(strict=False)
    for file in _pip_files():
        with suppress(configparser.Error, UnicodeError):
            parser.read(file)
    found = {}
    for section in filter(parser.has_section, ("global", "install")):
        for key, value in parser.items(section):
            found[key.removeprefix("--").replace("_", "-")] = value
    for key in _PIP_KEYS:
        if given := os.environ.get("PIP_" + key.upper().replace("-", "_")):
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


def pip_settings_for_uv(settings: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Give the options and variables under which uv looks where pip would.

    A URL may hold a password, so none goes on the command line, which other users can read.
    """
    variables = {}
    for key, variable in _UV_VARIABLES.items():
        if key in settings:
            variables[variable] = " ".join(settings[key].split())
    # pip passes over a folder that is not there, and uv stops at it.
    links = map(os.path.expanduser, settings.get("find-links", "").split())
    if usable := [link for link in links if "://" in link or Path(link).exists()]:
        variables["UV_FIND_LINKS"] = ",".join(usable)
    if "extra-index-url" in settings:
        # Like pip, go on to the next index if one has the name but not the version.
        variables["UV_INDEX_STRATEGY"] = "unsafe-first-match"
    if settings.get("keyring-provider") == "subprocess":
        variables["UV_KEYRING_PROVIDER"] = "subprocess"
    return ["--no-index"] if _is_on(settings.get("no-index", "")) else [], variables


def _is_on(value: str) -> bool:
    return value.lower() in ("1", "true", "yes", "on", "y", "t")

"""Propose to install a package that is missing."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pytest_error_triage.fixers.candidate import Candidate, MissingPackage
from pytest_error_triage.fixers.context import FailureContext

#: Distributions that are not named after the module that they install.
_DISTRIBUTIONS = {
    "yaml": "PyYAML",
    "PIL": "Pillow",
    "cv2": "opencv-python",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "jwt": "PyJWT",
    "attr": "attrs",
    "OpenSSL": "pyOpenSSL",
    "Crypto": "pycryptodome",
    "serial": "pyserial",
    "git": "GitPython",
    "grpc": "grpcio",
    "MySQLdb": "mysqlclient",
    "pkg_resources": "setuptools",
    "rest_framework": "djangorestframework",
}


def propose(context: FailureContext) -> Iterator[Candidate]:
    if said := context.search(r"No module named '(\w+)'"):
        module = said[1]
        requirement = declared(context.root, module)
        ours = any(module in parts for parts in context.index.files.values())
        if module in sys.stdlib_module_names or (ours and not requirement):
            return
        name = requirement or _DISTRIBUTIONS.get(module, module)
        package = MissingPackage("pip", name, declared=bool(requirement))
    elif said := context.search(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)[/']"):
        package = MissingPackage("npm", said[1], said[1] in _node_packages(context.root))
    else:
        return
    yield Candidate(f"install {package.requirement}", risk="medium", package=package)


def declared(root: Path, module: str) -> str | None:
    """Return the project's requirement that provides a module."""
    top = module.partition(".")[0]
    names = (top, f"python-{top}", f"py{top}", f"{top}-binary", _DISTRIBUTIONS.get(top, top))
    wanted = set(map(canonicalize_name, names))
    for line in _requirements(root):
        with suppress(InvalidRequirement):
            found = Requirement(re.split(r"[#;\\]| --", line)[0].strip())
            # Options, paths and URLs are never passed to pip.
            if canonicalize_name(found.name) in wanted and not found.url:
                return str(found)
    return None


def _read(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if file.is_file() else ""


def _requirements(root: Path) -> Iterator[str]:
    toml = import_module("tomllib" if sys.version_info >= (3, 11) else "tomli")  # pytest's own
    try:
        data = toml.loads(_read(root / "pyproject.toml"))
    except ValueError:
        data = {}
    project, poetry = data.get("project", {}), data.get("tool", {}).get("poetry", {})
    yield from _strings(
        [project.get("dependencies"), project.get("optional-dependencies")],
        data.get("dependency-groups"),
    )
    for table in (poetry, *poetry.get("group", {}).values()):
        for name, version in table.get("dependencies", {}).items():
            if isinstance(version, str):
                yield name + re.sub(r"^\*$", "", re.sub(r"^[\^~](?=\d)", ">=", version))
    for pattern in ("*requirements*.txt", "requirements/*.txt"):
        for file in sorted(root.glob(pattern)):
            yield from _read(file).splitlines()
    for block in re.findall(
        r"(?m)^install_requires *=(.*(?:\n[ \t].*)*)", _read(root / "setup.cfg")
    ):
        yield from block.splitlines()
    for block in re.findall(r"install_requires *= *\[([^\]]*)", _read(root / "setup.py")):
        yield from re.findall(r"[\"']([^\"']+)[\"']", block)


def _strings(*values: Any) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            yield from _strings(*value)
        elif isinstance(value, dict) and "include-group" not in value:
            yield from _strings(*value.values())


def _node_packages(root: Path) -> set[str]:
    try:
        data = json.loads(_read(root / "package.json"))
        return {*data.get("dependencies", ()), *data.get("devDependencies", ())}
    except (ValueError, AttributeError, TypeError):
        return set()

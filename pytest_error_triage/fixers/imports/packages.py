"""Propose to install a package that is missing."""

import json
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from pytest_error_triage.fixers.candidate import Candidate, MissingPackage
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.fixers.context import FailureContext
from pytest_error_triage.system.dependencies.manifests import Dependencies
from pytest_error_triage.system.dependencies.requirements import OTHER_INDEX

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
        package = _python_package(context, said[1])
    elif said := context.search(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)[/']"):
        package = MissingPackage("npm", said[1], said[1] in _node_packages(context.root))
    else:
        return
    if package:
        yield Candidate(f"install {package.requirement}", risk="medium", package=package)


def _python_package(context: FailureContext, module: str) -> MissingPackage | None:
    if module in sys.stdlib_module_names:
        return None
    name = declared(context.index, module)
    is_ours = any(module in parts for parts in context.index.files.values())
    if is_ours and not name:
        return None
    dependencies = _dependencies(context.index)
    wanted = name or _DISTRIBUTIONS.get(module, module)
    if source := dependencies.source(wanted):
        if not name and source.where == OTHER_INDEX:
            return None  # the project's installer would not bring what it does not declare
        return MissingPackage("pip", wanted, bool(name), source.where, source.command)
    if not name:
        return MissingPackage("pip", wanted, declared=False)
    # There is none if the project wants the package only on another platform or Python.
    requirement = dependencies.requirement(name)
    return MissingPackage("pip", requirement, declared=True) if requirement else None


def declared(index: Index, module: str) -> str | None:
    """Name the package that the project asks for, and that provides a module."""
    top = module.partition(".")[0]
    names = (_DISTRIBUTIONS.get(top, top), top, f"python-{top}", f"py{top}", f"{top}-binary")
    return next(filter(None, map(_dependencies(index).declared_name, names)), None)


@lru_cache(maxsize=1)
def _dependencies(index: Index) -> Dependencies:
    """Read the project's files once for all the failures that share an index."""
    return Dependencies(index.root)


def _node_packages(root: Path) -> set[str]:
    try:
        data = json.loads((root / "package.json").read_bytes())
        return {*data.get("dependencies", ()), *data.get("devDependencies", ())}
    except (OSError, ValueError, AttributeError, TypeError):
        return set()

"""Run the package installers."""

import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from pytest_error_triage.experiment.processes import call
from pytest_error_triage.fixers.candidate import MissingPackage

INSTALL_SECONDS = 900


def install(package: MissingPackage, root: Path, target: Path | None = None) -> str:
    """Install into the environment, or on trial into the folder `target`."""
    where = [f"--target={target}"] if target else []
    if package.installer == "npm":
        argv = ["npm", "install", "--no-save"]  # package.json and the lock file stay as they are
    elif not find_spec("pip") and shutil.which("uv"):
        argv = ["uv", "pip", "install", f"--python={sys.executable}", *where, package.requirement]
    else:
        pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"]
        argv = [*pip, *where, package.requirement]
    try:
        return call(argv, root, INSTALL_SECONDS)
    except OSError as error:
        return f"could not start {argv[0]}: {error}"

"""Notice that the tests import a copy of the project which was installed before the last edit.

tox and nox install the project anew for each run. Whoever calls their environment's pytest
directly skips that, and the results then say nothing of the files in the checkout.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

from pytest_error_triage.changes.packages import distributions
from pytest_error_triage.system.layout import sources_for


def stale_modules(root: Path) -> list[str]:
    """Name the project's modules of which this process imports an older, installed copy."""
    stale: list[str] = []
    for folder, _, _ in distributions():
        with suppress(OSError, ValueError):  # most packages have no `direct_url.json`
            stale += _edited_since_install(Path(folder).absolute(), root)
    return sorted(set(stale))


def _edited_since_install(metadata: Path, root: Path) -> Iterator[str]:
    origin_file = metadata / "direct_url.json"
    origin = json.loads(origin_file.read_bytes())
    if not origin.get("url", "").startswith("file:") or origin.get("dir_info", {}).get("editable"):
        return
    site, installed_at = metadata.parent, origin_file.stat().st_mtime
    for line in (metadata / "RECORD").read_text(encoding="utf-8").splitlines():
        module = line.partition(",")[0]
        if not module.endswith(".py"):
            continue
        source = next((path for path in sources_for(module) if (root / path).is_file()), "")
        # A module that the build rewrites, as with a version, differs without having been edited.
        if not source or (root / source).stat().st_mtime <= installed_at:
            continue
        is_used = _is_imported_from(site, module, lies_in_root=source == module)
        if is_used and (root / source).read_bytes() != (site / module).read_bytes():
            yield source


def _is_imported_from(site: Path, module: str, *, lies_in_root: bool) -> bool:
    """Tell whether a module's package comes from `site`, and not from the checkout."""
    package = module.removesuffix(".py").partition("/")[0]
    if package in sys.modules:
        spec = getattr(sys.modules[package], "__spec__", None)
    elif lies_in_root:
        return False  # pytest may put the root on the path of an xdist worker alone
    else:
        spec = PathFinder.find_spec(package)
    if spec is None:
        return False
    # A namespace package has only its folders.
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    return Path(place).absolute().is_relative_to(site)

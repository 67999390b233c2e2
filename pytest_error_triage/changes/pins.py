"""Work out from a project's lock files which versions a commit was tested with."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion

from pytest_error_triage.system.dependencies import locks
from pytest_error_triage.system.dependencies.requirements import Dependency, Reader

#: What one lock says about each package, in this environment.
_Lock = dict[str, list[Dependency]]

#: A file with such a word in its path sets up another environment than that of the tests.
_OTHER_ENVIRONMENT = re.compile(r"(?i)(?<![a-z])(?:docs?|examples?|lint)(?![a-z])")


def versions_before(
    root: Path,
    changed: Mapping[str, tuple[bytes | None, bytes | None]],
    changed_locks: list[str],
    installed: Mapping[str, str],
) -> dict[str, str]:
    """Give the earlier version of each package that the lock files show to have changed.

    It is empty for a package that was not there.
    """
    on_disk = locks.files_in(root)

    def read_old(path: str) -> bytes | None:
        return changed[path][0] if path in changed else on_disk(path)

    def read_new(path: str) -> bytes | None:
        return changed[path][1] if path in changed else on_disk(path)

    # A lock that has not changed counts too: it may be the one that the tests are installed from.
    pairs: dict[str, tuple[_Lock, _Lock]] = {}
    for path in dict.fromkeys([*locks.usual_locks(root), *changed_locks]):
        if not _OTHER_ENVIRONMENT.search(path):
            pairs[path] = _read(path, read_old), _read(path, read_new)

    before = {}
    for name, version in installed.items():
        if was := _version_before(name, version, pairs):
            before[name] = was
    return before | _added_and_removed(pairs, installed)


def _added_and_removed(
    pairs: dict[str, tuple[_Lock, _Lock]], installed: Mapping[str, str]
) -> dict[str, str]:
    in_old = {name for old, _ in pairs.values() for name in old}
    in_new = {name for _, new in pairs.values() for name in new}
    before = {}
    for path, (old, new) in pairs.items():
        shared = old.keys() & new.keys() & installed.keys()
        if not shared or not all(_allows(new[name], installed[name]) for name in shared):
            continue  # this environment was not installed from that file
        for name in old.keys() - in_new - installed.keys():
            if len(pins := _pins(old, name)) == 1:
                before[name] = pins.pop()
        # A requirements file may lack a package that came along with another.
        if not locks.is_requirements_file(path):
            before |= dict.fromkeys((new.keys() & installed.keys()) - in_old, "")
    return before


def _read(path: str, read: Reader) -> _Lock:
    lock: _Lock = {}
    for dependency in locks.read_lock(path, read):
        if dependency.applies:
            lock.setdefault(dependency.key, []).append(dependency)
    return lock


def _version_before(name: str, now: str, pairs: dict[str, tuple[_Lock, _Lock]]) -> str:
    """Give a package's earlier version, or nothing if it is the same or the locks disagree."""
    earlier_by_depth: dict[int, set[str]] = {}
    dropped: set[str] = set()
    is_newly_pinned = False
    for path, (old, new) in pairs.items():
        old_pins, new_pins = _pins(old, name), _pins(new, name)
        if name not in new:
            dropped |= old_pins
        elif not _allows(new[name], now):
            continue  # this environment was not installed from that file
        elif not old_pins:
            is_newly_pinned |= bool(new_pins)
        else:
            # Where no marker tells two pins apart, the one that has gone is the one replaced.
            unchanged = {pin for pin in old_pins if _matches(f"=={pin}", now)}
            depth = path.removeprefix("requirements/").count("/")
            earlier_by_depth.setdefault(depth, set()).update(unchanged or old_pins - new_pins)

    if earlier_by_depth:
        earlier = earlier_by_depth[min(earlier_by_depth)]
    elif is_newly_pinned:
        earlier = dropped  # the pin has moved to another file
    else:
        return ""
    if len(earlier) != 1:
        return ""
    (was,) = earlier
    return "" if _matches(f"=={was}", now) else was


def _pins(lock: _Lock, name: str) -> set[str]:
    return {each.pin for each in lock.get(name, ()) if each.pin}


def _allows(entries: list[Dependency], version: str) -> bool:
    # A bare name beside a pin, as with a file of constraints, does not widen the pin.
    deciding = [each for each in entries if each.pin] or entries
    return any(_matches(each.specifier, version) for each in deciding)


def _matches(specifier: str, version: str) -> bool:
    try:
        return SpecifierSet(specifier).contains(version, prereleases=True)
    except (InvalidSpecifier, InvalidVersion):
        return specifier == f"=={version}"

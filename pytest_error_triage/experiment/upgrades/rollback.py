"""Put sets of packages back, each with the packages that it cannot be installed without."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement

from pytest_error_triage.changes.packages import Upgrade, normal_name
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.experiment.upgrades.environment import (
    Environment,
    Environments,
    Installed,
)
from pytest_error_triage.experiment.upgrades.installer import CannotInstall, Installer, cache_folder
from pytest_error_triage.experiment.upgrades.permission import Permission
from pytest_error_triage.text.phrases import count

#: Packages, by their normal names.
Names = frozenset[str]
NOTHING: Names = frozenset()


class Rollback:
    def __init__(self, lab: Lab, upgrades: Iterable[Upgrade], permission: Permission) -> None:
        self._lab, self._permission = lab, permission
        self._installer = Installer(lab)
        # Beside the copy of the project, they go when it does, even after a kill.
        folder = lab.scratch.packages.with_name("environments")
        self._environments = Environments(lab.root, folder, cache_folder())
        self._made: dict[Names, Environment] = {}
        self._old: dict[str, Installed] = {}
        self._requirements = cache(_requirements)
        self.upgrades = {normal_name(upgrade.name): upgrade for upgrade in upgrades}
        #: By name, why a package cannot be put back.
        self.obstacles: dict[str, str] = {}
        for name in self.upgrades:
            self._check(name)

    def announce(self) -> None:
        """Say what may be installed, before any of it is."""
        pins = []
        for name, upgrade in self.upgrades.items():
            if upgrade.was and name not in self.obstacles:
                pins.append(f"{name}=={upgrade.was}")
        if pins:
            how = f"{self._installer.name} will install these as needed, outside your environment"
            self._lab.progress(f"{how}: {' '.join(pins)}")

    def with_companions(self, names: Collection[str]) -> Names | None:
        """Add the packages that have to go back with these. None if one of them cannot."""
        moved = set(names)
        while all(map(self._fetch, sorted(moved))):
            more = set(self._in_conflict(moved)) - moved
            if not more:
                return frozenset(moved)
            moved |= more
        return None

    def environment(self, names: Names) -> Environment:
        """Give an environment with exactly these put back, which `with_companions` has fetched."""
        if names not in self._made:
            old = [self._old[name] for name in sorted(names) if name in self._old]
            self._made[names] = self._environments.make(names, old)
        return self._made[names]

    def owners_of(self, files: Collection[str]) -> set[str]:
        """Name the changed packages that have any of these files, which are real paths."""
        owners = set()
        for name in self.upgrades.keys() & self._environments.current.keys():
            if any(str(file) in files for file in self._environments.current[name].files):
                owners.add(name)
        return owners

    def named(self, moved: Names) -> str:
        """Describe an environment, to follow "with"."""
        if len(moved) > 2:
            return f"{count(len(moved), 'package')} put back"
        return " and ".join(map(self._as_it_was, sorted(moved))) or "today's packages"

    def what_was_not_tried(self) -> str:
        clauses = []
        for name, reason in self.obstacles.items():
            clauses.append(f"{self._as_it_was(name)} could not be tried: {reason}")
        if len(clauses) > 3:
            clauses[3:] = [f"nor could {count(len(clauses) - 3, 'other package')}"]
        return "; ".join(clauses)

    def _as_it_was(self, name: str) -> str:
        upgrade = self.upgrades[name]
        return f"{upgrade.name} {upgrade.was}" if upgrade.was else f"{upgrade.name} removed"

    def _check(self, name: str) -> None:
        was, current = self.upgrades[name].was, self._environments.current.get(name)
        objection = self._permission.objection(self.upgrades[name]) if was else ""
        if objection:
            self.obstacles[name] = objection
        elif self.upgrades[name].now and not (current and current.lists_its_files):
            self.obstacles[name] = "its installer left no list of its files"

    def _fetch(self, name: str) -> bool:
        was = self.upgrades[name].was
        if was and name not in self._old and name not in self.obstacles:
            try:
                self._old[name] = self._installer.get(name, was, self._permission.indexes(name))
            except CannotInstall as reason:
                self.obstacles[name] = f"it cannot be installed: {reason}"
        return name not in self.obstacles

    def _in_conflict(self, moved: set[str]) -> Iterator[str]:
        """Name the changed packages on either side of a requirement that moving these breaks."""
        current = self._environments.current
        for name in self.upgrades:
            present = self._old.get(name) if name in moved else current.get(name)
            for requirement in self._requirements(present) if present else ():
                needed = normal_name(requirement.name)
                other = self.upgrades.get(needed)
                if other is None or (name in moved) == (needed in moved):
                    continue  # Both are as they were, or as they are, so we broke nothing.
                fits_old = _allows(requirement, other.was)
                fits_new = _allows(requirement, other.now)
                if name in moved and fits_old and not fits_new:
                    yield needed
                elif needed in moved and fits_new and not fits_old:
                    yield name


def _requirements(distribution: Installed) -> list[Requirement]:
    """Read what a distribution always requires here. Nothing records which extras were chosen."""
    found = []
    for text in distribution.metadata.requires or ():
        with suppress(InvalidRequirement, ValueError):
            requirement = Requirement(text)
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                found.append(requirement)
    return found


def _allows(requirement: Requirement, version: str) -> bool:
    try:
        return bool(version) and requirement.specifier.contains(version, prereleases=True)
    except ValueError:
        return True

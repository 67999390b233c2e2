"""Word what to do about a proven upgrade: the line that has to adapt, and the pin to paste."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pytest_error_triage.changes.packages import Upgrade, normal_name
from pytest_error_triage.classify import meanings
from pytest_error_triage.model import Record
from pytest_error_triage.system.dependencies.manifests import Dependencies
from pytest_error_triage.text.phrases import command_line


def upgrade_step(
    root: Path, culprits: Sequence[Upgrade], moved: Sequence[Upgrade], records: Sequence[Record]
) -> str:
    """`moved` has the culprits, and the packages that have to go back with them."""
    change = " and ".join(map(_as_it_is, culprits))
    places = Counter(record.failure.where for record in records if record.failure.where)
    adapt = f"Adapt the project to {change}"
    if places:
        [(place, _)] = places.most_common(1)
        lead = next(record for record in records if record.failure.where == place)
        if meanings.is_assertion(lead.verdict):
            # An assertion only notices the difference, and may be right to.
            adapt += f", starting from the check at {place}"
        else:
            adapt = f"Adapt {place} to {change}"
        if len(places) > 1:
            adapt += f" (one of {len(places):,} lines that fail)"
    return f"{adapt}. Or go back: {_way_back(root, moved)}"


def _as_it_is(upgrade: Upgrade) -> str:
    return f"{upgrade.name} {upgrade.now}" if upgrade.now else f"doing without {upgrade.name}"


def _way_back(root: Path, moved: Sequence[Upgrade]) -> str:
    project = Dependencies(root)
    pinned = [upgrade for upgrade in moved if upgrade.was]
    # A package that only came with a new version leaves with it.
    added = [u.name for u in moved if not u.was and (not pinned or project.declarations(u.name))]
    if project.tool == "pip":
        actions = _with_pip(root, project, pinned, added)
    else:
        actions = _with_tool(project, pinned, added)
    return ", then ".join(actions)


def _pin(project: Dependencies, upgrade: Upgrade) -> str:
    """Give the requirement for the old version, with the extras that the project asks for."""
    name = normal_name(upgrade.name)
    for declared in project.declarations(name):
        return declared._replace(specifier=f"=={upgrade.was}").requirement
    return f"{name}=={upgrade.was}"


def _with_tool(project: Dependencies, pinned: list[Upgrade], added: list[str]) -> list[str]:
    """Give the commands for uv, Poetry, PDM or Pipenv, one for each group that changes."""
    tool = project.tool
    add, remove = ("install", "uninstall") if tool == "pipenv" else ("add", "remove")
    commands: dict[tuple[str, ...], list[str]] = {}
    actions = []
    for name in added:
        if declared := project.declarations(name):
            options = _group_options(tool, declared[0].group)
            commands.setdefault((tool, remove, *options), []).append(declared[0].name)
        else:
            actions.append(f"uninstall {name}, and what brought it in")
    for upgrade in pinned:
        if declared := project.declarations(upgrade.name):
            group = declared[0].group
        else:
            # One lock serves all groups, so this pin holds everywhere, and is not published.
            # Pipenv locks its groups apart, and a package that is gone has to be installed.
            group = "dev" if upgrade.now and tool != "pipenv" else ""
        command = (tool, add, *_group_options(tool, group))
        commands.setdefault(command, []).append(_pin(project, upgrade))
    return actions + [f"`{command_line([*start, *rest])}`" for start, rest in commands.items()]


def _group_options(tool: str, group: str) -> tuple[str, ...]:
    if not group:
        return ()
    if group.startswith("["):
        return ("--group" if tool == "pdm" else "--optional", group.strip("[]"))
    if tool == "pipenv":
        return ("--dev",)
    return ("--dev", "--group", group) if tool == "pdm" else ("--group", group)


def _with_pip(
    root: Path, project: Dependencies, pinned: list[Upgrade], added: list[str]
) -> list[str]:
    actions = []
    if added:
        actions.append(f"`{command_line(['pip', 'uninstall', *added])}`")
    by_file: dict[str, list[Upgrade]] = {}
    for upgrade in pinned:
        by_file.setdefault(_file_for(root, project, upgrade), []).append(upgrade)
    for file, upgrades in by_file.items():
        # A file of constraints takes no extras, and the others have theirs already.
        pins = [f"{normal_name(upgrade.name)}=={upgrade.was}" for upgrade in upgrades]
        if file:
            actions.append(f"in {file}, pin " + " and ".join(f"`{pin}`" for pin in pins))
        else:
            actions.append(f"`{command_line(['pip', 'install', *pins])}`")
    return actions


def _file_for(root: Path, project: Dependencies, upgrade: Upgrade) -> str:
    """Name the file in which a pin takes effect, or "" if the project has none."""
    # Of several environments, the tests' own is the one that pins what is installed.
    mentions = sorted(
        project.mentions(upgrade.name),
        key=lambda each: (not each.pin, each.pin != upgrade.now, "test" not in each.file),
    )
    files = [each.file for each in mentions if not each.file.startswith("pylock")]
    files += [file for file in ("constraints.txt", "requirements.txt") if (root / file).is_file()]
    if not files:
        return ""
    # pip-compile writes the .txt anew from the .in.
    source = files[0].removesuffix(".txt") + ".in"
    return source if (root / source).is_file() else files[0]

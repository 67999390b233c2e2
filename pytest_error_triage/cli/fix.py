"""`error-triage fix`: repair what can be repaired safely."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import get_args

from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.config.load import load_settings
from pytest_error_triage.config.settings import Mode, Settings
from pytest_error_triage.fixers import paths
from pytest_error_triage.model import Card
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.repair import journal, views
from pytest_error_triage.repair.dialogue import Dialogue
from pytest_error_triage.repair.flow import Repair
from pytest_error_triage.system.edits import size


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="the cards to repair (default: every open card)")
    add("--mode", type=str.lower, choices=get_args(Mode), help="default: safety.mode")
    add("--yes", "-y", action="store_true", help="do not ask, unless an expectation would change")
    add("--json", action="store_true", help="print the repair report as JSON")
    add("--undo", action="store_true", help="take the last repair back")


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    if args.undo:
        if args.ids or args.mode or args.json:
            raise Refusal("--undo takes back the whole last repair; give no ID, --mode or --json")
        return _undo(project)
    if not project.store.folder.is_dir():
        project.refuse_without_cards()
    cards = project.find(args.ids) if args.ids else project.store.cards()
    return fix_cards(project, cards, mode=args.mode, yes=args.yes, as_json=args.json)


def fix_cards(
    project: CliProject,
    cards: Sequence[Card],
    *,
    mode: Mode | None = None,
    yes: bool = False,
    as_json: bool = False,
) -> int:
    """Repair some cards, and return the exit status."""
    settings = repair_settings(project)
    safety = settings.safety._replace(
        mode=mode or settings.safety.mode,
        require_confirmation=settings.safety.require_confirmation and not yes,
    )
    settings = settings._replace(safety=safety)
    # With JSON, the summary and the questions are still there for whoever is watching.
    with redirect_stdout(sys.stderr) if as_json else nullcontext():
        report = Repair(project.root, settings, project.store, _out(project)).run(cards)
    if as_json:
        print(json.dumps(views.fields(report, settings, project.mask), indent=2))
    return int(bool(report.remaining))


def repair_settings(project: CliProject) -> Settings:
    """Load the settings, and protect their file and the cards wherever those are."""
    file = project.config or _recorded_settings(project)
    settings = load_settings(project.root, file, harness=True)
    own = (file, project.store.folder)
    inside = (paths.resolved(project.root, str(path.absolute())) for path in own if path)
    patterns = ("/" + re.sub(r"([\[\]*?\\])", r"\\\1", path) for path in inside if path)
    protected = (*settings.paths.protected, *patterns)
    return settings._replace(paths=settings.paths._replace(protected=protected))


def _recorded_settings(project: CliProject) -> Path | None:
    """Return the file that pytest was given, which may protect what the usual one does not."""
    cards = (card for card in project.store.cards() if card.record.is_pytest)
    named = {card.invocation.config for card in cards}
    if len(named) > 1:
        files = " and ".join(sorted(name or "the default settings" for name in named))
        raise Refusal(f"the open cards were recorded with {files}; choose a file with --config")
    return next((project.root / name for name in named if name), None)


def _out(project: CliProject) -> Dialogue:
    return Dialogue(project.console, project.mask, project.store.folder)


def _undo(project: CliProject) -> int:
    out = _out(project)
    try:
        allowed = repair_settings(project).paths
        changes, cards = journal.undo(project.root, project.store.folder, allowed)
    except (Refusal, OSError) as error:
        out.log("undo", f"refused: {error}")
        raise Refusal(f"nothing was undone: {error}") from None
    project.store.change_each(cards, lambda card: card._replace(status=cards[card.id]))
    out.log("undo", " ".join(changes))
    out.say("Took the last repair back. Installed packages and pushed branches stay.")
    for path, change in changes.items():
        out.say("    {}  +{} -{}".format(path, *size(change)))
    return 0

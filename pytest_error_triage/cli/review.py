"""`error-triage review`."""

from __future__ import annotations

import argparse
import unicodedata
from collections.abc import Callable

from rich.panel import Panel
from rich.text import Text

from pytest_error_triage.cli.delete import delete_cards
from pytest_error_triage.cli.explain import explain
from pytest_error_triage.cli.guide import guide
from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.cli.retry import retry_cards
from pytest_error_triage.cli.skip import skip_cards
from pytest_error_triage.model import Card
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.report.console import CATEGORY_STYLES, literal
from pytest_error_triage.report.wording import step_text
from pytest_error_triage.store.database import StoreError
from pytest_error_triage.text.phrases import count


def _fix(project: CliProject, card: Card) -> None:
    from pytest_error_triage.cli.fix import fix_cards

    fix_cards(project, [card])


_ACTIONS: dict[str, Callable[[CliProject, Card], object]] = {
    "fix": _fix,
    "retry": lambda project, card: retry_cards(project, [card]),
    "explain": explain,
    "guide": guide,
    "skip": lambda project, card: skip_cards(project, [card]),
    "delete": lambda project, card: delete_cards(project, [card]),
}
_WORDS = {
    **{word: name for name in (*_ACTIONS, "next", "quit") for word in (name, name[0])},
    "": "next",
    "直して": "fix",
    "エラーを説明して": "explain",
    "スキップして": "skip",
    "助けて": "guide",
}
_WAITING = ("failed", "escalated")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Type an action or its first letter. Enter moves on, and q quits."


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    ids = [heading.id for heading in project.store.headings() if heading.status in _WAITING]
    for number, card_id in enumerate(ids, 1):
        if not _review(project, card_id, f"{number} of {len(ids)}"):
            break
    left = sum(heading.status in _WAITING for heading in project.store.headings())
    project.say(f"{count(left, 'card')} left to review.")
    return 0


def _review(project: CliProject, card_id: str, position: str) -> bool:
    """Stay on a card until it is settled or the user moves on. Return False to quit."""
    drawn = None
    while cards := [card for card in project.store.cards([card_id]) if card.status in _WAITING]:
        if cards[0] != drawn:
            project.console.print(_panel(drawn := cards[0], position))
        try:
            answer = unicodedata.normalize("NFKC", input("action> ")).strip(" \t。.!").lower()
        except EOFError:
            print()
            return False
        name = _WORDS.get(answer)
        if name in ("next", "quit"):
            return name == "next"
        try:
            if name is None:
                raise Refusal(f"Type {', '.join(_ACTIONS)}, next or quit, or its first letter.")
            _ACTIONS[name](project, cards[0])
        except (Refusal, StoreError) as refusal:
            project.say(str(refusal))
    return True


def _panel(card: Card, position: str) -> Panel:
    failure = card.record.failure
    style = CATEGORY_STYLES[failure.verdict.category]
    actions = Text("  ").join(
        Text.assemble((name[0], "bold underline"), name[1:]) for name in _ACTIONS
    )
    lines = [
        literal(card.nodeid, "bold"),
        Text.assemble((card.status, "bold red"), "  |  ", actions),
        Text(),
        Text.assemble((failure.verdict.category, style), " ", literal(str(failure.where or ""))),
        literal(failure.verdict.cause),
    ]
    if card.step:
        lines.append(literal(f"Plan: {step_text(card.step)}"))
    elif card.escalation:
        lines.append(literal(f"Next: {card.escalation.actions[0]}"))
    return Panel(
        Text("\n").join(lines),
        title=Text(f"{card.id}, {position}"),
        title_align="left",
        subtitle=Text("Enter: next card, q: quit"),
        subtitle_align="right",
        border_style=style,
    )

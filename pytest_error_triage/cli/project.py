"""The project that a command was started in, and the terminal that it prints to."""

from __future__ import annotations

import argparse
import textwrap
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_error_triage.cards.project import Project, find_root
from pytest_error_triage.cli.streams import warn
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.phrases import plain

if TYPE_CHECKING:
    from rich.console import Console

ID_HELP = "a card's id, a unique prefix of it, or a node id"


class CliProject(Project):
    """The project that a command's arguments name, with a way to print."""

    def __init__(self, args: argparse.Namespace) -> None:
        #: False after `--state off`: a command that only adds cards then adds none.
        self.keeps_cards = (args.state or "").lower() != "off"
        root, store = find_root(Path.cwd()), None
        if args.state and self.keeps_cards:
            store = Store(Path(args.state).absolute())
            recorded = store.last_rootdir()
            root = recorded if recorded and recorded.is_dir() else root
        super().__init__(root, store, args.config)
        if self.keeps_cards:
            for sentence in self.take_up_dead_runs():
                warn(sentence)

    @cached_property
    def console(self) -> Console:
        from pytest_error_triage.report.console import console_for

        return console_for()

    def say(self, text: str, style: str = "") -> None:
        """Print text without breaking its lines, so that a command or a node id can be pasted."""
        if style:
            self.console.print(plain(text), style=style, soft_wrap=True)
        else:
            print(plain(text), flush=True)

    def say_wrapped(self, text: str, *, first: str = "", rest: str = "") -> None:
        """Print prose at the terminal's width, with these indents. A path is never split."""
        wrapper = textwrap.TextWrapper(
            self.console.width, first, rest, break_long_words=False, break_on_hyphens=False
        )
        self.say(wrapper.fill(text))

"""A rich console on which text from tests stays text."""

from __future__ import annotations

import os
from typing import IO

from rich.console import Console
from rich.text import Text

from pytest_error_triage.model import ErrorType
from pytest_error_triage.text.phrases import plain

CATEGORY_STYLES = {
    ErrorType.TRANSIENT: "yellow",
    ErrorType.PERMANENT: "red",
    ErrorType.VALIDATION: "magenta",
    ErrorType.CONTEXT: "cyan",
}


def console_for(
    file: IO[str] | None = None, *, colour: bool | None = None, width: int | None = None
) -> Console:
    """Without `colour`, follow the terminal and NO_COLOR."""
    if colour is None and os.environ.get("NO_COLOR"):
        system = None
    else:
        system = {None: "auto", True: "standard", False: None}[colour]
    return Console(
        file=file,
        width=width,
        force_terminal=colour,
        color_system=system,  # type: ignore[arg-type]
        no_color=False,
        markup=False,
        emoji=False,
        highlight=False,
    )


def literal(text: str, style: str = "") -> Text:
    return Text(plain(text), style)

"""Write the report to a file, in the format that its name asks for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path

from pytest_error_triage.config.flags import REPORT_SUFFIXES
from pytest_error_triage.model import History, Report
from pytest_error_triage.system.files import replace_file

#: Reads the stored history of every test that has failed, by node id.
ReadHistories = Callable[[], Mapping[str, History]]

_VIEWS = {".md": "markdown", ".json": "json", ".html": "html"}


def render(view: str, report: Report, histories: ReadHistories | None = None) -> str:
    """Render "markdown", "json" or "html". Only the page asks for `histories`."""
    module = import_module(f"pytest_error_triage.report.{view}")
    more = (histories(),) if histories and view == "html" else ()
    text: str = module.render(report, *more)
    return text


def write_report(path: Path, report: Report, histories: ReadHistories | None = None) -> None:
    """Write the view that the file's suffix names. Raises ValueError for any other suffix."""
    view = _VIEWS.get(path.suffix.lower())
    if view is None:
        raise ValueError(f"{path}: a report's name must end in {' or '.join(REPORT_SUFFIXES)}")
    replace_file(path, render(view, report, histories).encode("utf-8", "backslashreplace"))

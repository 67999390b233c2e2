"""The report as a file of its own."""

from __future__ import annotations

from pathlib import Path

from pytest_error_triage.config.flags import REPORT_SUFFIXES
from pytest_error_triage.model import Report
from pytest_error_triage.report import json, markdown
from pytest_error_triage.system.files import replace_file


def write_report(path: Path, report: Report) -> None:
    """Write Markdown or JSON, as the file's name says. Raises ValueError for any other name."""
    suffix = path.suffix.lower()
    if suffix not in REPORT_SUFFIXES:
        raise ValueError(f"{path}: a report's name must end in {' or '.join(REPORT_SUFFIXES)}")
    text = markdown.render(report) if suffix == ".md" else json.render(report)
    replace_file(path, text.encode("utf-8", "backslashreplace"))

"""On GitHub Actions: the job summary, and an annotation for each cause."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from pytest_error_triage.model import Cause, Frame, Report
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.report.wording import cause_details
from pytest_error_triage.system import git
from pytest_error_triage.text.phrases import count, one_line, plain

#: GitHub drops a step's whole summary if it is larger.
SUMMARY_BYTES = 1024 * 1024
#: GitHub shows ten errors for a step. More would only lengthen the log.
ANNOTATIONS = 50


def publish(
    report: Report, environ: Mapping[str, str], write: Callable[[str], object], root: Path
) -> None:
    """Append to the step's summary, and `write` each annotation as a line, with its end.

    Raises OSError if the summary cannot be written.
    """
    if environ.get("GITHUB_ACTIONS", "").lower() == "true":
        root = root.resolve()
        workspace = git.top_of(root) or Path(environ.get("GITHUB_WORKSPACE") or root).resolve()
        for cause in report.causes[:ANNOTATIONS]:
            write(_annotation(cause, root, workspace))
    if summary := environ.get("GITHUB_STEP_SUMMARY"):
        _append_summary(Path(summary), report)


def _append_summary(path: Path, report: Report) -> None:
    from pytest_error_triage.report import markdown

    with path.open("ab") as file:
        used = os.fstat(file.fileno()).st_size
        gap = "\n\n" if used else ""
        if text := markdown.render(report, SUMMARY_BYTES - used - len(gap)):
            file.write((gap + text).encode())


def _annotation(cause: Cause, root: Path, workspace: Path) -> str:
    lead = cause.records[0]
    properties, where = {}, lead.failure.where
    if cause.suspects and cause.suspects[0].kind == "code":
        where = Frame(cause.suspects[0].path, cause.suspects[0].line)
    if where:
        properties["file"] = _in_repository(root / where.path, workspace) or where.path
        if where.line:
            properties["line"] = str(where.line)
    elif lead.is_pytest:
        path = file_of(lead.nodeid)
        properties["file"] = _in_repository(root / path, workspace) or path
    properties["title"] = f"{cause.category}: {count(len(cause.records), 'test')}"
    advice = [cause.step.text] if cause.step else []
    advice += cause.escalation.actions if cause.escalation else ()
    lines = [cause.summary, *(f"Next: {text}" for text in advice), *cause_details(cause)]
    lines.append(f"Test: {lead.nodeid}")
    message = _escaped("\n".join(one_line(line, 500) for line in lines))
    pairs = (
        f"{key}={_escaped(plain(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    return f"::error {','.join(pairs)}::{message}\n"


def _in_repository(path: Path, workspace: Path) -> str | None:
    """GitHub wants a path from the top of the checkout, which may be above the root."""
    path = Path(os.path.normpath(path))
    return path.relative_to(workspace).as_posix() if path.is_relative_to(workspace) else None


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")

"""The report as GitHub-flavoured Markdown, in which text from a test can only be text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_error_triage.model import Cause, Escalation, Record, Report
from pytest_error_triage.report.wording import (
    cause_details,
    escalation_text,
    headline,
    move_lines,
    quarantine_text,
    recovery_text,
    remarks,
    shown_diff,
)
from pytest_error_triage.text.phrases import count, one_line, plain

#: How many of a cause's tests are named.
NAMED_TESTS = 3
#: The most characters in a cell or a line.
LONGEST = 1000

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# Inline markup, what starts a block, and what makes a bare address a link. An underscore
# inside a word marks nothing, so test names stay readable in the source too.
_MARKUP = r"[\\`*[\]|~$&<>]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|:(?=//)|(?<=[wW]{3})\."


def render(report: Report, limit: int | None = None) -> str:
    """With a `limit` in UTF-8 bytes, rows are left out until it fits, and the text says so."""
    rows = max(
        len(report.causes), len(report.recovered), len(report.notes), len(report.quarantined)
    )
    if limit is not None:
        rows = min(rows, max(1, limit // 300))
    while True:
        text = "\n\n".join(_blocks(report, rows)) + "\n"
        if limit is None or (size := len(text.encode())) <= limit:
            return text
        if rows == 0:
            return ""
        rows = min(rows - 1, int(rows * 0.9 * limit / size))


def _blocks(report: Report, rows: int) -> Iterator[str]:
    yield f"## Triage\n\n**{headline(report)}**"
    yield from map(_text, [*move_lines(report), *report.notes[:rows]])
    causes = list(enumerate(report.causes[:rows], 1))
    if causes:
        yield _table(
            ("#", "Category", "Tests", "Where", "Cause"),
            ((n, c.category, len(c.records), _text(c.where), _summary(c)) for n, c in causes),
        )
    yield from _left_out(report.causes, rows, "more cause")
    if steps := [(n, cause.step) for n, cause in causes if cause.step]:
        yield "### Fix plan"
        yield _table(
            ("#", "Step", "Risk", "Automatic"),
            ((n, _text(s.text), _text(s.risk), "yes" if s.automatic else "no") for n, s in steps),
        )
    for number, cause in causes:
        yield from _evidence(number, cause)
    if escalations := [(n, cause.escalation) for n, cause in causes if cause.escalation]:
        yield "### Escalation"
        for number, escalation in escalations:
            first, *rest = escalation_text(_on_single_lines(escalation)).split("\n")
            yield f"**{number}.** {_text(first)}"
            yield "\n".join(f"- {_text(line)}" for line in rest)
    if causes:
        yield "### Failing tests"
        yield _table(
            ("#", "Tests", "Reproduce"),
            ((n, _tests(cause.records), _code(cause.command)) for n, cause in causes),
        )
    if recovered := report.recovered[:rows]:
        yield "### Recovered"
        yield _table(
            ("Test", "Attempts", "From"),
            ((_text(r.nodeid), len(r.attempts), _text(recovery_text(r))) for r in recovered),
        )
    yield from _left_out(report.recovered, rows, "more recovered test")
    if quarantined := report.quarantined[:rows]:
        yield "### Quarantined"
        yield _table(
            ("Test", "Terms and error"),
            ((_text(r.nodeid), _text(quarantine_text(r))) for r in quarantined),
        )
    yield from _left_out(report.quarantined, rows, "more quarantined test")


def _evidence(number: int, cause: Cause) -> Iterator[str]:
    """Show what a cause has beyond its row and its step."""
    diff = shown_diff(cause)
    excerpt, details = cause.records[0].failure.excerpt.splitlines(), cause_details(cause)
    if diff or excerpt or details:
        yield f"**{number}.** {_text(cause.where)}"
    yield from (_fenced(lines, kind) for lines, kind in ((diff, "diff"), (excerpt, "")) if lines)
    if details:
        yield "\n".join(f"- {_text(line)}" for line in details)


def _fenced(lines: Sequence[str], language: str) -> str:
    text = plain("\n".join(lines))
    fence = "`" * max(len(ticks) + 1 for ticks in ["``", *re.findall("`+", text)])
    return f"{fence}{language}\n{text}\n{fence}"


def _on_single_lines(escalation: Escalation) -> Escalation:
    return escalation._replace(
        error=one_line(escalation.error, LONGEST),
        tried=tuple(one_line(line, LONGEST) for line in escalation.tried),
        probable_cause=one_line(escalation.probable_cause, LONGEST),
        actions=tuple(one_line(line, LONGEST) for line in escalation.actions),
    )


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (head, ["---"] * len(head), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _left_out(everything: Sequence[object], rows: int, noun: str) -> Iterator[str]:
    if len(everything) > rows:
        yield f"Left out for size: {count(len(everything) - rows, noun)}."


def _summary(cause: Cause) -> str:
    return _text(f"{cause.summary} ({said})" if (said := remarks(cause)) else cause.summary)


def _tests(records: Sequence[Record]) -> str:
    names = ", ".join(_text(record.nodeid) for record in records[:NAMED_TESTS])
    more = len(records) - NAMED_TESTS
    return f"{names} and {more:,} more" if more > 0 else names


def _text(text: str) -> str:
    return _escaped(one_line(text, LONGEST))


def _escaped(line: str) -> str:
    line = re.sub(_MARKUP, lambda match: _ENTITIES.get(match[0], "\\" + match[0]), line)
    return re.sub(r"^(\d+)([.)])", r"\1\\\2", line) if line[:1].isdigit() else line


def _code(command: str) -> str:
    """A command is never shortened, because it is there to be copied."""
    line = plain(command).replace("\n", "\\n")
    if any(part in line for part in ("`", "<", "|", "](")):
        return f"<code>{_escaped(line)}</code>"
    return f"`{line}`" if line else ""

"""The report in place of pytest's own tracebacks and summary, for an edit loop or a coding agent.

It is plain text that is never wrapped, and its size is bounded however many tests failed.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from pytest_error_triage.model import Cause, Failure, Frame, Record, Report
from pytest_error_triage.report import wording
from pytest_error_triage.text.phrases import count, no_commands, one_line, plain

#: The most characters for one cause and for all. pytest's heading and last line need the rest.
ONE_CAUSE, WHOLE = 3200, 10_500
_FRAMES, _DIFF_LINES, _DETAIL_LINES, _TESTS, _NOTES = 4, 12, 6, 3, 4
_LINE = 200
_FUNCTION = (
    r"<(?:function|bound method|built-in function) (?:[\w<>]+\.)*(\w+)\b[^<>]*(?:<[^<>]*>)?>"
)
_NAMING = r"\+ +(?:where|and) +(\w+) = (?:.*\.)?\1$"
#: Room for the sentence on what was left out.
_RESERVE = 250

#: Gives the masked statement at a place in the project, or "".
Source = Callable[[Frame], str]


def render(report: Report, source: Source, *, kept: bool) -> str:
    """`kept` tells whether the run is in a store, from which a command can show the rest."""
    head = ["=== triage ===", wording.headline(report), *wording.move_lines(report)]
    head += report.notes[:_NOTES]
    for title, records in (("Recovered", report.recovered), ("Quarantined", report.quarantined)):
        if records:
            head.append(f"{title}: {_named(records)}")
    blocks = [_joined([one_line(line, 2 * _LINE) for line in head])]
    room = WHOLE - _RESERVE - len(blocks[0])
    for number, cause in enumerate(report.causes, 1):
        block = _block(number, cause, report, source)
        if len(block) > room:
            rest = report.causes[number - 1 :]
            tests = count(sum(len(each.records) for each in rest), "test")
            way = "`error-triage report -v`" if kept else "A run without --triage-brief"
            blocks.append(
                f"Left out: {count(len(rest), 'more cause')} ({tests}). {way} has them.\n"
            )
            break
        blocks.append(block)
        room -= len(block) + 1
    return no_commands("\n".join(blocks))


def _block(number: int, cause: Cause, report: Report, source: Source) -> str:
    lead, said = cause.records[0], wording.remarks(cause)
    title = f"{number}. {cause.category} at {cause.where}: {one_line(cause.summary, _LINE)}"
    top = [title + (f" ({one_line(said, _LINE)})" if said else ""), f"   {_named(cause.records)}"]
    middle = [
        *_traceback(lead.failure, source),
        *_suspects(cause),
        *_advice(cause),
        *(one_line(line, 2 * _LINE) for line in wording.cause_details(cause)),
        *_checked(cause, report),
    ]
    bottom = [f"   Next: {command}"] if (command := wording.next_command(cause)) else []
    # A command is never cut, so it is the middle that gives way.
    room = ONE_CAUSE - len(_joined([*top, *bottom])) - _RESERVE // 2
    shown = []
    for line in middle:
        room -= len(line) + 4
        if room < 0:
            shown.append(f"... cut short; `error-triage explain -v {lead.id}` has it all")
            break
        shown.append(line)
    return _joined([*top, *(f"   {line}" for line in shown), *bottom])


def _named(records: Sequence[Record]) -> str:
    names = ", ".join(one_line(record.nodeid, _LINE) for record in records[:_TESTS])
    return f"{names} and {len(records) - _TESTS:,} more" if len(records) > _TESTS else names


def _traceback(failure: Failure, source: Source) -> Iterator[str]:
    """Show where the test began, the last few places, and the error."""
    frames = failure.frames
    skipped = max(0, len(frames) - _FRAMES)
    for place, frame in enumerate([*frames[:1], *frames[1 + skipped :]]):
        if skipped and place == 1:
            yield f"... {count(skipped, 'more frame')}"
        yield f"{frame} in {frame.function}" if frame.function else str(frame)
        if statement := source(frame):
            yield f"    {one_line(statement, _LINE)}"
    verdict = failure.verdict
    first, *rest = verdict.error.splitlines() or [verdict.cause]
    if len(first) > _LINE // 2 and verdict.cause not in first:
        first = f"{verdict.error_type}: {verdict.cause}"  # that has only the part which differs
    yield f"E   {one_line(first, 2 * _LINE)}"
    yield from (f"E   {one_line(line, _LINE)}" for line in _telling(rest)[:_DETAIL_LINES])


def _telling(explanation: Sequence[str]) -> list[str]:
    """Keep the lines of pytest's explanation that show a difference, and not its hints."""
    hints = ("Omitting", "Use -v", "...Full output", "Matching attr", "Full diff", "Drill down")
    lines = (re.sub(_FUNCTION, r"\1", line.strip()) for line in explanation)
    # pytest also says where it found each function: "where total = shop.total".
    return [
        line
        for line in lines
        if line and not line.startswith(hints) and not re.match(_NAMING, line)
    ]


def _suspects(cause: Cause) -> Iterator[str]:
    for suspect in cause.suspects[:1]:
        origin = f"; {suspect.commit[:7]} by {suspect.author}" if suspect.commit else ""
        yield one_line(f"Suspect, {suspect.certainty}: {suspect} ({suspect.reason}{origin})", 400)
    diff = wording.shown_diff(cause)
    yield from (f"    {plain(line)[:_LINE]}" for line in diff[:_DIFF_LINES])
    if len(diff) > _DIFF_LINES:
        yield f"    ... {count(len(diff) - _DIFF_LINES, 'more line')}"


def _advice(cause: Cause) -> Iterator[str]:
    """Give the step, unless the suspect has said the same."""
    only_points = cause.suspects and cause.suspects[0].kind == "code" and not cause.diagnosed
    if cause.step and (cause.step.automatic or not only_points):
        yield one_line(f"Step: {cause.step.text}", 2 * _LINE)
    if cause.escalation:
        yield one_line(f"For a person: {' '.join(cause.escalation.remedies)}", 2 * _LINE)


def _checked(cause: Cause, report: Report) -> Iterator[str]:
    lead = cause.records[0]
    if not lead.is_pytest:
        return
    checked, unchecked = [], []
    if len(lead.attempts) > 1:
        checked.append(f"it failed {len(lead.attempts)} times")
    if report.baseline:
        checked.append(f"the changes since {report.base or report.baseline[:7]}")
    else:
        unchecked.append("what changed")
    if any(suspect.proven for suspect in cause.suspects) or cause.diagnosed:
        checked.append("the cause, by experiment")
    elif not cause.not_tried and cause.origin != "base":
        unchecked.append("no experiment was run")
    parts = (("Checked", checked), ("Not checked", unchecked))
    yield " ".join(f"{title}: {'; '.join(some)}." for title, some in parts if some)


def _joined(lines: Sequence[str]) -> str:
    return "".join(plain(line).replace("\n", "\\n") + "\n" for line in lines)

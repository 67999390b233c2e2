"""The report in the terminal: about one screen, however many tests failed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from pytest_error_triage.model import Cause, Escalation, Record, Report
from pytest_error_triage.report.console import CATEGORY_STYLES
from pytest_error_triage.report.wording import (
    cause_details,
    hang_of,
    headline,
    move_lines,
    next_command,
    quarantine_text,
    recovery_text,
    remarks,
    shown_diff,
)
from pytest_error_triage.text.phrases import (
    capitalised,
    count,
    duration,
    no_commands,
    one_line,
    plain,
    sentence,
)

#: Causes are left out until the report has at most this many lines, but never a whole category.
LINES = 52
CAUSES_SHOWN, TESTS_SHOWN, EXCERPTS_SHOWN = 8, 5, 2
_RESULT_STYLES = {"success": "bold green", "partial": "bold yellow", "failed": "bold red"}

Numbered = Sequence[tuple[int, Cause]]


def print_report(report: Report, console: Console, verbosity: int = 0) -> None:
    console.file.write(render(report, console, verbosity))


def render(report: Report, console: Console, verbosity: int = 0) -> str:
    """`verbosity` is pytest's: -2 gives the result alone, -1 the gist, 1 everything."""
    view, most = _View(report, console, verbosity), min(CAUSES_SHOWN, len(report.causes))
    fewest = len({cause.category for cause in report.causes})
    while True:
        with console.capture() as capture:
            for part in view.parts(most):
                console.print(part, soft_wrap=isinstance(part, Text) and bool(part.no_wrap))
        lines = capture.get().splitlines()
        if verbosity > 0 or len(lines) <= LINES or most <= fewest:
            # Wrapping may have brought anything to the start of a line.
            return no_commands("".join(line.rstrip() + "\n" for line in lines))
        most = max(fewest, most * LINES // len(lines))


class _View:
    def __init__(self, report: Report, console: Console, verbosity: int) -> None:
        self._report = report
        self._width = console.width
        self._encoding = console.encoding
        self._quiet, self._verbose, self._silent = verbosity < 0, verbosity > 0, verbosity < -1

    def _text(self, text: str, style: str = "", most: int = 240) -> Text:
        line = one_line(text, 2000 if self._verbose else most)
        return Text(self._encodable(line), style, overflow="fold")

    def _encodable(self, line: str) -> str:
        """Escape text before it is laid out, so that an ASCII terminal keeps its columns."""
        if not self._encoding.startswith("utf"):
            line = line.replace(" → ", " -> ")
        return line.encode(self._encoding, "backslashreplace").decode(self._encoding)

    def parts(self, most: int) -> Iterator[RenderableType]:
        report = self._report
        yield Text(" triage ".center(self._width, "="), "bold")
        yield self._text(headline(report), _RESULT_STYLES[report.result])
        if not self._silent or report.since_last.silenced:
            style = "yellow" if report.since_last.edits else ""
            yield from (self._text(line, style) for line in move_lines(report))
        yield from (self._text(note, "yellow") for note in report.notes)
        if self._silent:
            return
        shown = self._shown(most)
        sections = (
            self._causes(shown),
            self._plan([(n, cause) for n, cause in shown if cause.step]),
            self._escalations([(n, cause) for n, cause in shown if cause.escalation]),
            self._recovered(report.recovered),
            self._quarantined(report.quarantined),
        )
        for section in map(list, sections):
            if section and not self._quiet:
                yield ""
            yield from section

    def _shown(self, most: int) -> Numbered:
        """Choose the first cause of each category, then the new ones, then the largest."""
        numbered = list(enumerate(self._report.causes, 1))
        if self._verbose:
            return numbered
        firsts = {cause.category: number for number, cause in reversed(numbered)}.values()
        numbered.sort(key=lambda p: (p[0] not in firsts, not p[1].new, -len(p[1].records)))
        return sorted(numbered[:most])

    def _table(self, *headers: str, right: tuple[int, ...] = (0,), wide: int) -> Table:
        """Column `wide` takes the room that is left."""
        table = Table(box=None, pad_edge=False, expand=True, show_header=any(headers))
        for index, header in enumerate(headers):
            table.add_column(
                header,
                justify="right" if index in right else "left",
                overflow="fold",
                ratio=1 if index == wide else None,
            )
        return table

    def _causes(self, shown: Numbered) -> Iterator[RenderableType]:
        if not shown:
            return
        table = self._table("#", "category", "tests", "where", "cause", right=(0, 2), wide=4)
        for number, cause in shown:
            summary = self._text(cause.summary, most=100)
            if said := remarks(cause):
                summary.append(f" ({said})", "bold" if cause.new else "dim")
            category = Text(cause.category, CATEGORY_STYLES[cause.category])
            where = self._text(_tail(cause.where, self._width // 3))
            table.add_row(f"{number:2}", category, f"{len(cause.records):,}", where, summary)
        yield table
        if hidden := len(self._report.causes) - len(shown):
            tests = self._report.failing - sum(len(cause.records) for _, cause in shown)
            more = f"... and {count(hidden, 'more cause')} ({count(tests, 'test')})"
            yield Text(f"    {more}; -v shows them all", "dim")

    def _plan(self, shown: Numbered) -> Iterator[RenderableType]:
        if shown:
            yield Text("Fix plan".ljust(self._width - 17) + "risk    automatic", "bold")
        for number, cause in shown:
            if not (step := cause.step):
                continue
            table = self._table("", "", "", "", wide=1)
            automatic = Text("yes".ljust(9), "green") if step.automatic else "no".ljust(9)
            table.add_row(
                f"{number:2}", self._text(step.text, most=360), step.risk.ljust(6), automatic
            )
            yield table
            if (diff := shown_diff(cause)) and step.automatic:
                # Unlabelled, these lines would read as the repair, and the wrong way round.
                label = f"The change that broke it ({cause.suspects[0].certainty}):"
                yield self._indented([self._text(label)])
            for line in diff:
                yield self._quoted(line, "green" if line.startswith("+") else "red")
            if not cause.escalation:
                yield from self._ending(number, cause)

    def _escalations(self, shown: Numbered) -> Iterator[RenderableType]:
        if shown:
            yield Text("Escalation", "bold")
        for number, cause in shown:
            if cause.escalation:
                lines = [self._text(line) for line in self._escalation(cause, cause.escalation)]
                yield self._indented(lines, f"{number:2}")
                yield from self._ending(number, cause)

    def _escalation(self, cause: Cause, escalation: Escalation) -> Iterator[str]:
        waits = [duration(a.waited) for a in cause.records[0].attempts if a.waited]
        waited = f" (waited {', '.join(waits)})" if waits else ""
        failed = "once" if escalation.failures == 1 else f"{escalation.failures} times"
        if not self._quiet:
            error = one_line(escalation.error, 2000 if self._verbose else 110)
            yield f"Failed {failed}{waited}: {error}"
        # The attempts are summed up above; repairs and withheld reruns are not.
        for tried in escalation.tried[0 if self._verbose else escalation.attempts :]:
            yield sentence(capitalised(tried))
        if not self._quiet and escalation.probable_cause != cause.summary:
            yield f"Probable cause: {sentence(escalation.probable_cause)}"
        yield from (escalation.remedies[:1] if self._quiet else escalation.remedies)

    def _ending(self, number: int, cause: Cause) -> Iterator[RenderableType]:
        """Close a cause's entry with its details, and then with the command to run next."""
        lead = cause.records[0]
        if (number <= EXCERPTS_SHOWN and not self._quiet) or self._verbose:
            yield from (self._quoted(line, "dim") for line in lead.failure.excerpt.splitlines())
        details = cause_details(cause)
        if self._verbose:
            details.append(f"at {cause.where}; rule {lead.verdict.rule}: {lead.verdict.evidence}")
        if details:
            yield self._indented([self._text(line) for line in details])
        if self._verbose:
            yield from (self._unbroken(f"{r.id} {r.nodeid}", "dim") for r in cause.records[:10])
            if len(cause.records) > 10:
                yield Text(f"    ... and {count(len(cause.records) - 10, 'more test')}", "dim")
        # With no lead at all, a reader may as well want to run the test and look.
        reproduce = "" if cause.suspects or (cause.step and cause.step.automatic) else cause.command
        for command in filter(None, dict.fromkeys((reproduce, next_command(cause)))):
            yield self._unbroken(command, "cyan")

    def _indented(self, lines: Sequence[Text], number: str = "  ") -> Table:
        table = self._table("", "", wide=1)
        table.add_row(number, Text("\n").join(lines))
        return table

    def _quoted(self, line: str, style: str) -> Text:
        """Show a line of code or output with its indent, cut to the terminal's width."""
        text = Text("      " + self._encodable(plain(line.expandtabs(4))), style, no_wrap=True)
        if text.cell_len > self._width and not self._verbose:
            text.truncate(self._width - 3)
            text.append("...")
        return text

    def _unbroken(self, line: str, style: str) -> Text:
        """Keep a command or a node id on one line, so that it can be pasted."""
        return Text("    " + self._encodable(plain(line).replace("\n", "\\n")), style, no_wrap=True)

    def _quarantined(self, records: Sequence[Record]) -> Iterator[RenderableType]:
        if records:
            yield Text("Quarantined", "bold")
            shown = records if self._verbose else records[:TESTS_SHOWN]
            yield from self._tests(records, [(r, [quarantine_text(r)]) for r in shown])

    def _recovered(self, records: Sequence[Record]) -> Iterator[RenderableType]:
        if not records:
            return
        yield Text("Recovered", "bold")
        # A hang may be a deadlock, so it is never among the ones left out.
        hung = [record for record in records if hang_of(record)]
        others = [record for record in records if record not in hung]
        shown = records if self._verbose else hung + others[: max(0, TESTS_SHOWN - len(hung))]
        rows = [(r, [f"attempt {len(r.attempts)}", recovery_text(r)]) for r in shown]
        yield from self._tests(records, rows)

    def _tests(
        self, records: Sequence[Record], rows: Sequence[tuple[Record, list[str]]]
    ) -> Iterator[RenderableType]:
        """List some of the records, each with its cells, and count the others."""
        columns = 2 + len(rows[0][1])
        table = self._table(*[""] * columns, wide=columns - 1)
        table.columns[1].max_width = self._width // 2
        for column in table.columns[2:-1]:
            column.no_wrap = True
        for record, cells in rows:
            name = record.nodeid if self._verbose else _tail(record.nodeid, self._width // 2)
            table.add_row("  ", *map(self._text, (name, *cells)))
        yield table
        if len(rows) < len(records):
            yield Text(f"    ... and {len(records) - len(rows):,} more; -v shows them all", "dim")


def _tail(path: str, room: int) -> str:
    """Drop leading folders, and then leading characters, until a place fits."""
    parts = path.split("/")
    for start in range(len(parts)):
        short = ("" if start == 0 else ".../") + "/".join(parts[start:])
        if len(short) <= room:
            return short
    return parts[-1] if len(parts[-1]) <= room + 12 else "..." + path[3 - room :]

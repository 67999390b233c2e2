"""The report in the terminal: about one screen, however many tests failed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from pytest_error_triage.model import Cause, Escalation, Record, Report
from pytest_error_triage.report.console import CATEGORY_STYLES
from pytest_error_triage.report.wording import headline, recovery_text
from pytest_error_triage.text.phrases import count, duration, no_commands, one_line, sentence

#: Causes are left out until the report has at most this many lines, but never a whole category.
LINES = 52
CAUSES_SHOWN, RECOVERED_SHOWN = 8, 5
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
                console.print(part)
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
        """Escaped before it is laid out, so that an ASCII terminal keeps its columns."""
        line = one_line(text, 2000 if self._verbose else most)
        line = line.encode(self._encoding, "backslashreplace").decode(self._encoding)
        return Text(line, style, overflow="fold")

    def parts(self, most: int) -> Iterator[RenderableType]:
        report = self._report
        yield Text(" triage ".center(self._width, "="), "bold")
        yield self._text(headline(report), _RESULT_STYLES[report.result])
        yield from (self._text(note, "yellow") for note in report.notes)
        if self._silent:
            return
        shown = self._shown(most)
        sections = (
            self._causes(shown),
            self._plan([(n, cause) for n, cause in shown if cause.step]),
            self._escalations([(n, cause) for n, cause in shown if cause.escalation]),
            self._recovered(report.recovered),
        )
        for section in map(list, sections):
            if section and not self._quiet:
                yield ""
            yield from section

    def _shown(self, most: int) -> Numbered:
        """The largest cause of each category, and then the largest others."""
        numbered = list(enumerate(self._report.causes, 1))
        if self._verbose:
            return numbered
        firsts = {cause.category: number for number, cause in reversed(numbered)}.values()
        numbered.sort(key=lambda pair: (pair[0] not in firsts, -len(pair[1].records)))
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
            if cause.age:
                summary.append(f" ({cause.age})", "bold" if cause.age == "new" else "dim")
            category = Text(cause.category, CATEGORY_STYLES[cause.category])
            where = self._text(_tail(cause.where, self._width // 3))
            table.add_row(f"{number:2}", category, f"{len(cause.records):,}", where, summary)
        yield table
        if hidden := len(self._report.causes) - len(shown):
            tests = self._report.failing - sum(len(cause.records) for _, cause in shown)
            more = f"... and {count(hidden, 'more cause')} ({count(tests, 'test')})"
            yield Text(f"    {more}; -v shows them all", "dim")

    def _plan(self, shown: Numbered) -> Iterator[RenderableType]:
        if not shown:
            return
        table = self._table("", "", "", "", wide=1)
        yield Text("Fix plan".ljust(self._width - 17) + "risk    automatic", "bold")
        steps = [(number, cause, cause.step) for number, cause in shown if cause.step]
        for number, cause, step in steps:
            automatic = Text("yes".ljust(9), "green") if step.automatic else "no".ljust(9)
            lines = [self._text(step.text)]
            if not cause.escalation:
                lines += self._details(cause, command=not self._quiet)
            table.add_row(f"{number:2}", Text("\n").join(lines), step.risk.ljust(6), automatic)
        yield table
        if not self._quiet and any(step.automatic for *_, step in steps):
            yield Text(
                "    `error-triage fix` shows the automatic steps as diffs, then asks.", "dim"
            )

    def _escalations(self, shown: Numbered) -> Iterator[RenderableType]:
        if not shown:
            return
        yield Text("Escalation", "bold")
        table = self._table("", "", wide=1)
        for number, cause in shown:
            if cause.escalation:
                lines = [self._text(line) for line in self._escalation(cause, cause.escalation)]
                table.add_row(f"{number:2}", Text("\n").join([*lines, *self._details(cause)]))
        yield table

    def _escalation(self, cause: Cause, escalation: Escalation) -> Iterator[str]:
        waits = [duration(a.waited) for a in cause.records[0].attempts if a.waited]
        waited = f" (waited {', '.join(waits)})" if waits else ""
        failed = "once" if escalation.failures == 1 else f"{escalation.failures} times"
        if not self._quiet:
            error = one_line(escalation.error, 2000 if self._verbose else 110)
            yield f"Failed {failed}{waited}: {error}"
        # The attempts are summed up above; repairs and withheld reruns are not.
        for tried in escalation.tried[0 if self._verbose else escalation.attempts :]:
            yield sentence(tried[:1].upper() + tried[1:])
        if not self._quiet and escalation.probable_cause != cause.summary:
            yield f"Probable cause: {sentence(escalation.probable_cause)}"
        yield from (escalation.actions[:1] if self._quiet else escalation.actions)

    def _details(self, cause: Cause, *, command: bool = False) -> list[Text]:
        lines = [cause.command] if command and cause.command else []
        if self._verbose:
            verdict = cause.records[0].verdict
            lines.append(f"at {cause.where}; rule {verdict.rule}: {verdict.evidence}")
            lines += [f"{record.id} {record.nodeid}" for record in cause.records[:10]]
            if len(cause.records) > 10:
                lines.append(f"... and {count(len(cause.records) - 10, 'more test')}")
        return [self._text(line, "dim", most=1000) for line in lines]

    def _recovered(self, records: Sequence[Record]) -> Iterator[RenderableType]:
        if not records:
            return
        yield Text("Recovered", "bold")
        # A hang may be a deadlock, so it is never among the ones left out.
        hung = [r for r in records if any(f.hung for a in r.attempts for f in a.failures)]
        others = [record for record in records if record not in hung]
        shown = records if self._verbose else hung + others[: max(0, RECOVERED_SHOWN - len(hung))]
        table = self._table("", "", "", "", wide=3)
        table.columns[1].max_width = self._width // 2
        for record in shown:
            attempt = Text(f"attempt {len(record.attempts)}", no_wrap=True)
            name = record.nodeid if self._verbose else _tail(record.nodeid, self._width // 2)
            table.add_row("  ", self._text(name), attempt, self._text(recovery_text(record)))
        yield table
        if len(shown) < len(records):
            yield Text(f"    ... and {len(records) - len(shown):,} more; -v shows them all", "dim")


def _tail(path: str, room: int) -> str:
    """Drop leading folders, and then leading characters, until a place fits."""
    parts = path.split("/")
    for start in range(len(parts)):
        short = ("" if start == 0 else ".../") + "/".join(parts[start:])
        if len(short) <= room:
            return short
    return parts[-1] if len(parts[-1]) <= room + 12 else "..." + path[3 - room :]

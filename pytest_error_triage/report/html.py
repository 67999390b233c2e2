"""The report as one page, which needs no other file, no network and no script to be read."""

from __future__ import annotations

import base64
import hashlib
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import chain, groupby, islice, zip_longest
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pytest_error_triage.model import History, Record, Report, card_id
from pytest_error_triage.plan.escalate import describe_attempts, describe_stops
from pytest_error_triage.report import wording
from pytest_error_triage.report.html_traceback import highlight, traceback_of
from pytest_error_triage.text.phrases import (
    capitalised,
    command_line,
    count,
    duration,
    one_line,
    plain,
    sentence,
)

#: This many tracebacks get syntax colours, which would make thousands of them slow to load.
COLOURED = 200
_MARKS = {"passed": ".", "recovered": "r", "skipped": "s"}


class Assets(NamedTuple):
    """A page's style and script, and the content security policy that allows only those."""

    style: Markup
    script: Markup
    policy: str


class Row(NamedTuple):
    """One failure in a list of tests."""

    record: Record
    #: The id of its element.
    anchor: str
    #: The name of its environment, if the page shows the test in another one too.
    environment: str


def render(report: Report, histories: Mapping[str, History] | None = None) -> str:
    """Render the page. The store's `histories` add the flaky tests that passed in this run."""
    numbered = sorted(enumerate(report.causes, 1), key=lambda pair: not pair[1].new)
    groups = [*(cause.records for _, cause in numbered), report.quarantined, report.recovered]
    rows = _rows_of(groups)
    first_of_each_first = filter(None, chain.from_iterable(zip_longest(*rows)))
    *of_causes, quarantined, recovered = rows
    own = {record.nodeid: with_this_run(record) for record in report.records}
    return fill(
        "report.html",
        assets=assets("page"),
        report=report,
        causes=numbered,
        rows=of_causes,
        quarantined=quarantined,
        recovered=recovered,
        coloured={row.anchor for row in islice(first_of_each_first, COLOURED)},
        in_this_run=own.keys(),
        flaky=rank_flaky({**own, **(histories or {})}),
    )


def _rows_of(groups: Sequence[Sequence[Record]]) -> list[list[Row]]:
    """Give each record a row. A test that failed in several environments has several."""
    in_all = Counter(record.nodeid for group in groups for record in group)
    so_far: Counter[str] = Counter()
    rows: list[list[Row]] = []
    for group in groups:
        rows.append([])
        for record in group:
            anchor = card_anchor(record.id, so_far[record.nodeid])
            so_far[record.nodeid] += 1
            name = record.environment if in_all[record.nodeid] > 1 else ""
            rows[-1].append(Row(record, anchor, name))
    return rows


def card_anchor(card: str, place: int) -> str:
    """Name the element that shows a card in one of its environments, counted from 0."""
    return f"card-{card}-{place + 1}" if place else f"card-{card}"


def fill(template: str, **values: Any) -> str:
    return environment().get_template(template).render(values)


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("pytest_error_triage.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: plain(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    functions = (
        capitalised,
        command_line,
        count,
        duration,
        one_line,
        sentence,
        highlight,
        traceback_of,
        with_this_run,
        describe_attempts,
        describe_stops,
    )
    jinja.filters.update({function.__name__: function for function in functions})
    jinja.filters.update(digest=card_id, moment=moment, streaks=_streaks)
    jinja.globals.update(wording=wording)
    return jinja


@cache
def assets(*names: str) -> Assets:
    """Join the style sheets, and the scripts, that have these names."""
    folder = files("pytest_error_triage.report") / "static"
    style, script = (
        "".join((folder / f"{name}.{kind}").read_text("utf-8") for name in names)
        for kind in ("css", "js")
    )
    policy = (
        f"default-src 'none'; style-src {_hash_source(style)}; script-src {_hash_source(script)};"
        " img-src data:; base-uri 'none'; form-action 'none'"
    )
    return Assets(Markup(style), Markup(script), policy)


def rank_flaky(histories: Mapping[str, History]) -> list[tuple[str, History]]:
    """List the flaky ones among these tests, the highest rate of failure first."""
    flaky = sorted(pair for pair in histories.items() if pair[1].flaky_failures)
    return sorted(flaky, key=lambda pair: -pair[1].flaky_failures / pair[1].flaky_runs)


def with_this_run(record: Record) -> History:
    """Add this run to a test's history. Only a recovery shows by itself that a test is flaky."""
    history = record.history or History()
    if record.outcome == "recovered" and not history.flaky_failures:
        history = history._replace(flaky_failures=1, flaky_runs=1)
    return history._replace(recent=(*history.recent, record.outcome))


def _streaks(results: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Give each stretch of equal results as its mark and its length."""
    for mark, stretch in groupby(_MARKS.get(result, "F") for result in results):
        yield mark, len(list(stretch))


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds))


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

"""The report as one page, which needs no other file, no network and no script to be read."""

from __future__ import annotations

import base64
import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import chain, groupby, islice, zip_longest
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pytest_error_triage.model import Cause, History, Record, Report, card_id
from pytest_error_triage.plan.escalate import describe_attempts, describe_stops
from pytest_error_triage.report import wording
from pytest_error_triage.report.html_traceback import highlight
from pytest_error_triage.text.phrases import count, duration, one_line, plain, sentence

#: This many tracebacks get syntax colours, which would make thousands of them slow to load.
COLOURED = 200
_MARKS = {"passed": ".", "recovered": "r", "skipped": "s"}


class Assets(NamedTuple):
    """A page's style and script, and the content security policy that allows only those."""

    style: Markup
    script: Markup
    policy: str


def render(report: Report, histories: Mapping[str, History] | None = None) -> str:
    """Render the page. The store's `histories` add the flaky tests that passed in this run."""
    numbered = sorted(enumerate(report.causes, 1), key=lambda pair: not pair[1].new)
    groups = [*(cause.records for _, cause in numbered), report.quarantined, report.recovered]
    first_of_each_first = filter(None, chain.from_iterable(zip_longest(*groups)))
    own = {record.nodeid: _with_this_run(record) for record in report.records}
    return fill(
        "report.html",
        assets=assets("page"),
        report=report,
        causes=numbered,
        coloured={record.id for record in islice(first_of_each_first, COLOURED)},
        histories=own,
        flaky=rank_flaky({**own, **(histories or {})}),
    )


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
        count,
        duration,
        one_line,
        sentence,
        highlight,
        cause_title,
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


def cause_title(cause: Cause) -> str:
    """Name a cause by its suspect, unless its error has a known repair or needs a person."""
    if not cause.suspects or cause.escalation or (cause.step and cause.step.automatic):
        return cause.summary
    first = cause.suspects[0]
    what = f"the change at {first}" if first.kind == "code" else str(first)
    return f"Proven: {what}" if first.proven else f"{first.certainty.capitalize()} {what}"


def rank_flaky(histories: Mapping[str, History]) -> list[tuple[str, History]]:
    """List the flaky ones among these tests, the highest rate of failure first."""
    flaky = sorted(pair for pair in histories.items() if pair[1].flaky_failures)
    return sorted(flaky, key=lambda pair: -pair[1].flaky_failures / pair[1].flaky_runs)


def _with_this_run(record: Record) -> History:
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

"""Write the brief that tells an external fixer about a failure."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pytest_error_triage.config.settings import ALWAYS_PROTECTED, Settings
from pytest_error_triage.fixers import paths
from pytest_error_triage.fixers.call_graph import reached
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.fixers.code.source import Source
from pytest_error_triage.fixers.context import FailureContext
from pytest_error_triage.plan.reproduce import command_for
from pytest_error_triage.repair.job import Job
from pytest_error_triage.repair.views import hidden_text, suspect_text
from pytest_error_triage.system.syntax import first_line
from pytest_error_triage.text.compression import compress, count_tokens
from pytest_error_triage.text.phrases import plain

_CONTEXT_LINES, _MOST_TESTS, _MOST_CALLED = 6, 3, 4


def write(job: Job, root: Path, settings: Settings, mask: Callable[[str], str]) -> str:
    """Write the rules first, and let the traceback and the code share the remaining tokens."""
    verdict, budget = job.failure.verdict, settings.fix.brief_tokens
    allowed = ", ".join(settings.paths.allowed_modify or ()) or "Python files"
    protected = ", ".join((*ALWAYS_PROTECTED, *settings.paths.protected))
    deleting = "" if settings.destructive_commands.allow_rm_rf else " Delete no file."

    def clean(*lines: str) -> str:
        return plain(mask("\n".join(lines)))

    head = clean(
        "# Task",
        "Make the failing tests pass by editing the files in the working folder.",
        "\n# Rules",
        f"- Change only: {allowed}. Never change: {protected}.{deleting}",
        "- Do not delete, skip, xfail or deselect a test, or change pytest's configuration.",
        "- Do not weaken an assertion, change what a test expects, or swallow an error.",
        "- Every test that passes now must still pass. If you find no honest fix, change nothing.",
        "\n# Failure",
        f"{verdict.category} at {job.where}: {verdict.cause}",
        *([hidden_text(job.failure)] if job.failure.found_in else []),
        *(f"- {record.nodeid}: {record.verdict.cause}" for record in job.records[:_MOST_TESTS]),
        f"Reproduce with: {command_for(job.records[0], job.invocation)}",
        f"The whole traceback and output: error-triage explain -v {job.records[0].id}",
        *_suspect(job, root, settings),
        *(["\n# Earlier tries"] if job.tries else []),
        *(f"- {attempt.what}: {attempt.result}" for attempt in job.tries),
    )
    spare = budget - count_tokens(head) - 10
    if spare < 40:
        return compress(head, budget)
    error = compress(clean("\n# Error", job.failure.text or verdict.error), spare // 2)
    code = clean("\n# Code", *_excerpts(job, root, settings))
    return "\n".join((head, error, compress(code, spare - count_tokens(error)))) + "\n"


def _readable(root: Path, path: str, settings: Settings) -> bool:
    """Tell whether a file may be shown. What is protected may be secret."""
    return not paths.refusal(root, path, settings.paths._replace(allowed_modify=("*",)))


def _suspect(job: Job, root: Path, settings: Settings) -> list[str]:
    if not job.suspect:
        return []
    lines = job.suspect.diff if _readable(root, job.suspect.path, settings) else ()
    return ["\n# What changed", suspect_text(job.suspect), *lines]


def _excerpts(job: Job, root: Path, settings: Settings) -> Iterator[str]:
    context = FailureContext(job.failure, Index(root))
    places = list(context.places())
    if job.suspect and job.suspect.path.endswith(".py"):
        changed = context.index.load(job.suspect.path)
        places[:0] = [(changed, job.suspect.line)] if changed else []
    spans = [(source, line - _CONTEXT_LINES, line + _CONTEXT_LINES) for source, line in places]
    # With no suspect, guess at what the test ran. A name that several functions have says nothing.
    for source, function, _ in [] if job.suspect else reached(context, namesakes=1)[:_MOST_CALLED]:
        spans.append((source, first_line(function), function.end_lineno or 0))
    shown: dict[Source, set[int]] = {}
    for source, first, last in spans:
        shown.setdefault(source, set()).update(
            range(max(first, 1), min(last, len(source.lines)) + 1)
        )
    for source, lines in shown.items():
        if _readable(root, source.path, settings):
            yield f"\n## {source.path}"
            yield from (f"{n:4} {source.lines[n - 1].rstrip()}" for n in sorted(lines))

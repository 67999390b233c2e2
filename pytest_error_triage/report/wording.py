"""The sentences that every view of a report shares."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pytest_error_triage.classify import meanings
from pytest_error_triage.model import Cause, Escalation, Failure, Record, Report, Step
from pytest_error_triage.plan.leftovers import earlier_error, leftovers_step
from pytest_error_triage.plan.suspected import used_by_proof
from pytest_error_triage.text.phrases import (
    capitalised,
    command_line,
    count,
    duration,
    one_line,
    sentence,
)

#: How many hidden errors and further suspects are named under a cause.
_DETAILS = 2
#: How many silenced tests are named.
_EDITS = 5


def headline(report: Report) -> str:
    parts = []
    if report.recovered:
        parts.append(f"{len(report.recovered):,} recovered")
    if report.causes:
        still = "still " if report.recovered else ""
        parts.append(f"{report.failing:,} {still}failing from {count(len(report.causes), 'cause')}")
    if report.quarantined:
        parts.append(f"{len(report.quarantined):,} quarantined")
    if report.waited:
        parts.append(f"{duration(report.waited)} spent waiting")
    if report.unfinished:
        unrun = f" ({count(report.unrun, 'test')} not run)" if report.unrun else ""
        parts.append(f"the run did not finish{unrun}")
    if report.status and not parts:
        parts.append(f"pytest ended with status {report.status}")
    line = f"{report.result}: {', '.join(parts) or 'nothing failed'}"
    origins = _origins(report)
    new = sum(cause.new or 0 for cause in report.causes)
    if new and not origins:
        # No run need ever have tested a base that was named, and the test may fail there too.
        is_dated = report.baseline and not report.base
        origins = [f"{new:,} new" + (f" since {report.baseline[:7]}" if is_dated else "")]
    return "; ".join([line, *origins])


def _origins(report: Report) -> list[str]:
    """Answer a pull request's question: how many failures are its own, and how many are not."""
    proven = likely = unmet = at_base = 0
    for cause in report.causes:
        if cause.origin == "base":
            at_base += len(cause.records)
        elif cause.origin == "change" and any(suspect.proven for suspect in cause.suspects):
            proven += len(cause.records)
        elif cause.origin == "change" and any(suspect.likely for suspect in cause.suspects[:1]):
            likely += len(cause.records)
        elif cause.origin == "change":
            unmet += len(cause.records)
    if not (proven or at_base or ((likely or unmet) and report.base)):
        return []
    ours = "this branch" if report.base else "your changes"
    parts = {
        f"{proven:,} from {ours}, proven": proven,
        f"{likely:,} likely from {ours}": likely,
        f"{unmet:,} new or edited in {ours}": unmet,
        f"{at_base:,} also fail{'s' if at_base == 1 else ''} {_at_base(report)}": at_base,
    }
    return [text for text, tests in parts.items() if tests]


def _at_base(report: Report) -> str:
    if not report.base:
        return f"at {report.baseline[:7]}" if report.baseline else "at the base"
    is_commit = re.fullmatch(r"[0-9a-f]{40,64}", report.base)
    return f"at {report.base[:7]}" if is_commit else f"on {report.base}"


def moved_text(report: Report) -> str:
    """Say in one line what has moved since the run before. Empty if there was none."""
    moves = report.since_last
    # Nothing need have broken a test that is known to fail now and then.
    expected = {r.nodeid for c in report.causes if not c.new for r in c.records if r.flaky}
    counts = {
        "fixed": moves.fixed,
        "still failing": moves.failing,
        "newly broken": [nodeid for nodeid in moves.broken if nodeid not in expected],
        "flaky": [nodeid for nodeid in moves.broken if nodeid in expected],
        "silenced": moves.silenced,
    }
    parts = [f"{len(tests):,} {what}" for what, tests in counts.items() if tests]
    return f"Since the last run: {', '.join(parts)}." if parts else ""


def move_lines(report: Report) -> list[str]:
    """Give that line, and one for each test that was silenced or had its expectation changed."""
    edits = report.since_last.edits
    lines = [moved_text(report), *map(sentence, edits[:_EDITS])]
    if len(edits) > _EDITS:
        lines.append(f"... and {count(len(edits) - _EDITS, 'more edited test')}.")
    return list(filter(None, lines))


def remarks(cause: Cause) -> str:
    """Say whether a cause is new, old or flaky. Without history there is nothing to say."""
    base = "fails at the base too" if cause.origin == "base" else ""
    return "; ".join(filter(None, (base, environments_text(cause), flaky_text(cause), cause.age)))


def flaky_text(cause: Cause) -> str:
    flaky = [record.history for record in cause.records if record.flaky and record.history]
    if not flaky:
        return ""
    if len(flaky) < len(cause.records):
        return f"{len(flaky):,} flaky"
    return f"flaky: failed {flaky[0].flaky_failures:,} of {count(flaky[0].flaky_runs, 'run')}"


def next_command(cause: Cause) -> str:
    """Give the one command that takes a cause further."""
    lead, first = cause.records[0], cause.suspects[0] if cause.suspects else None
    if cause.step and cause.step.automatic:
        return command_line([cause.program, "fix"])
    if cause.diagnosed or not lead.is_pytest or lead.needs or cause.origin == "base":
        return cause.command
    if meanings.is_from_another_test(lead.verdict):
        return command_line([cause.program, "diagnose", lead.nodeid])
    if first and (first.proven or first.just_typed):
        return cause.command
    if first and first.kind == "dependency" and first.name != "python":
        return command_line([cause.program, "why", "--install"])
    # A service or a setting needs a person, and an experiment that has been run needs no second.
    if cause.not_tried or (cause.escalation and not first):
        return cause.command
    return command_line([cause.program, "why"])


def shown_diff(cause: Cause) -> list[str]:
    """Give the first suspect's lines, and those of any other that its proof needs or uses."""
    suspects = [s for s in cause.suspects if s.proven] or cause.suspects[:1]
    # A whole new test is no news, but an edit to an old one may be the slip.
    edits = [s for s in suspects if not s.new_test or any(line[:1] == "-" for line in s.diff)]
    lines = [line for suspect in edits for line in suspect.diff]
    for used in used_by_proof(cause.suspects)[:1]:
        lines += [f"@@ {used}", *used.diff]
    return lines


def cause_details(cause: Cause) -> list[str]:
    """Give the sentences that follow a cause's step: hidden errors, other suspects, owners."""
    lead = cause.records[0]
    failure, lines = lead.failure, []
    if (earlier := earlier_error(lead)) and cause.step != leftovers_step(lead):
        lines.append(capitalised(earlier))
    if failure.found_in:
        lines.append(f"Found in {failure.found_in}; the test saw: {one_line(failure.symptom, 90)}")
    for hidden in failure.hidden[:_DETAILS]:
        at = f" ({hidden.where})" if hidden.where else ""
        lines.append(f"Also, in {hidden.source}: {one_line(hidden.error, 110)}{at}")
    if cause.environments.differences:
        lines.append(f"Where it fails: {'; '.join(cause.environments.differences)}")
    lines += [sentence(capitalised(text)) for text in cause.not_tried[:_DETAILS]]
    in_step = used_by_proof(cause.suspects)
    if others := [str(s) for s in cause.suspects[1:] if not (s.proven or s in in_step)]:
        lines.append(f"Other suspects: {', '.join(others[:_DETAILS])}")
    if cause.left_out and not cause.suspects:
        lines.append(f"The pytest command lacks your {', '.join(cause.left_out)}.")
    if cause.owners:
        lines.append(f"Owners: {' '.join(cause.owners)}")
    return lines


def quarantine_text(record: Record) -> str:
    """Say who quarantined a test, until when and why, and how it failed."""
    if not (entry := record.quarantine):
        return ""
    terms = ", ".join(filter(None, (entry.owner, f"until {entry.until}", entry.reason)))
    return f"{terms}: {record.verdict.cause}"


def step_text(step: Step) -> str:
    return f"{step.text} (risk: {step.risk}; automatic: {'yes' if step.automatic else 'no'})"


def escalation_text(escalation: Escalation) -> str:
    return "\n".join(
        [
            f"{escalation.category}, failed {count(escalation.failures, 'time')}.",
            f"Error: {escalation.error}",
            *(f"Tried: {tried}" for tried in escalation.tried),
            f"Probable cause: {sentence(escalation.probable_cause)}",
            *(f"Next: {action}" for action in escalation.actions),
        ]
    )


def hang_of(record: Record) -> Failure | None:
    """Find the failure for which pytest-timeout stopped one of the attempts."""
    failures = (failure for attempt in record.attempts for failure in attempt.failures)
    return next((failure for failure in failures if meanings.is_hang(failure.verdict)), None)


def recovery_text(record: Record) -> str:
    """Say what a recovered test got over. A hang is always named, since it may be a deadlock."""
    hang = hang_of(record)
    if hang:
        return f"hung{f' at {hang.where}' if hang.where else ''}; may be a deadlock"
    return record.attempts[-1].note or record.verdict.cause


def plan_section(report: Report) -> str:
    numbered = enumerate(report.causes, 1)
    return "\n".join(f"{n}. {step_text(c.step)}" for n, c in numbered if c.step) or "none"


def escalation_section(report: Report) -> str:
    numbered = enumerate(report.causes, 1)
    texts = (f"{n}. {escalation_text(c.escalation)}" for n, c in numbered if c.escalation)
    return "\n".join(text.replace("\n", "\n   ") for text in texts) or "none"


def environments_text(cause: Cause) -> str:
    """Say where a cause's tests fail and where they pass. With one environment, say nothing."""
    failed, passed, _ = cause.environments
    if not failed:
        return ""
    return f"fails on {_listed(failed)}" + (f"; passes on {_listed(passed)}" if passed else "")


def _listed(names: Sequence[str]) -> str:
    *others, last = names
    joint = "; " if any("," in name for name in names) else ", "
    return f"{joint.join(others)} and {last}" if others else last

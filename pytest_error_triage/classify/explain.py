"""Put a match into words: the cause, the next step and the facts that a plan needs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from pytest_error_triage.classify import endpoints, waits
from pytest_error_triage.classify.chains import ChainMatch
from pytest_error_triage.classify.comparisons import comparison
from pytest_error_triage.classify.evidence import Evidence
from pytest_error_triage.classify.frames import is_library, own_frames, package_of
from pytest_error_triage.classify.patterns import captured, regex
from pytest_error_triage.classify.rulebook import RuleMatch
from pytest_error_triage.classify.rules import SPECS
from pytest_error_triage.classify.rules.spec import Tier
from pytest_error_triage.classify.sizes import token_counts
from pytest_error_triage.model import ErrorType, Frame, Verdict
from pytest_error_triage.text.clipping import clipped, clipped_line
from pytest_error_triage.text.phrases import sentence

_SUBJECTS = {spec.id: spec.subject for spec in SPECS if spec.subject}
_CAUSE_WIDTH = 72
_EXCESS = "Shorten the prompt by at least {excess} tokens. | "
#: The rules whose next step sends a person to the network.
_NETWORK = ("connection-refused", "connection-reset", "response-truncated", "unreachable")
_RAISED_BY_PROJECT = (
    "Check {code} for a bug before you look at the network: it raises this {name} itself."
)
_NO_SERVICE_IN_SIGHT = "Find out why {code} raises this {name}: {message}."
#: The sentence inside a JSON body, a repr or a gRPC error.
_INNER_MESSAGE = (
    r"(?:[\"'](?:message|detail|error|msg)[\"']: ?|details = )"
    r"(?:\"((?:[^\"\\\n]|\\.){4,400})|'([^'\n]{4,400}))|operation(?: \([^)]*\))?: (.{4,400})"
    r"|\(\d{4}, [\"'](.{4,400})[\"']\)"
)
#: The field that a FastAPI or pydantic reply is about.
_FIELD = r"[\"']loc[\"']: ?\[[^\]]{0,200}?[\"'](\w+)[\"']\]"
_AFTER_PLACE = r"(?:\[\w+\] +)?\S+\.\w+:\d+(?::\d+)?:? *(\w.{8,})"
_TRIMMINGS = (
    r"^(?:\[(?:Errno|WinError) -?\d+\] |\(\w+\.[\w.]+\) |Message: |(?:ERROR|FATAL): +"
    r"|\d{3} (?:Client|Server) Error: |HTTP Error \d{3}: |Error code: \d{3} - )+"
    r"|^(?:Client|Server) error '\d{3} |'(?= for url )"
    r"| \[SQL: .*| \(Background on this.*| for url:? .*|; For documentation.*"
    r"|\. Did you (?:mean|forget).*"
)


def explain(decided: ChainMatch, where: Frame | None, root: str | None) -> Verdict:
    tier, rule, reason, evidence, *_ = decided.match
    subject = evidence.subject
    if not subject and tier is not Tier.USER and rule.id in _SUBJECTS:
        subject = captured(_SUBJECTS[rule.id], evidence.words)
    if rule.id == "warning" and tier is not Tier.USER:
        subject = _warning_package(evidence)
    elif rule.id == "name-clash" and (in_project := own_frames([Frame(subject, 0)], root)):
        subject = in_project[0].path
    remote = rule.category is not ErrorType.VALIDATION or evidence.status
    endpoint = _endpoint(decided) if remote and not evidence.subject else ""
    wait = _wait(decided) if rule.category is ErrorType.TRANSIENT else None
    context = rule.category is ErrorType.CONTEXT
    tokens, limit = token_counts(evidence.words) if context else (None, None)
    said = _key_line(decided.match)
    facts = {
        "subject": subject,
        "endpoint": endpoint,
        "service": endpoint or "the service",
        "status": str(evidence.status or ""),
        "where": str(where or ""),
        "code": f"the code at {where}" if where else "the code",
        "at": f" at {where}" if where else "",
        "name": evidence.name or "error",
        "said": said,
        "none": "None" if "'NoneType'" in said or "not NoneType" in said else "",
        "message": said or evidence.name or "no message",
        "error": ": ".join(filter(None, (evidence.name, said))) or "an error with no message",
        "tokens": f"{tokens:,}" if tokens else "",
        "limit": f"{limit:,}" if limit else "",
        "excess": f"{tokens - limit:,}" if tokens and limit and tokens > limit else "",
    }
    # A table has room for the end of a long path, which is the part that tells.
    brief = {"subject": f".../{subject.rpartition('/')[2]}"} if "/" in subject[:-40] else {}
    facts["cause"] = clipped_line(_fill(rule.cause or "{error}", facts | brief), _CAUSE_WIDTH)
    next_step = rule.next_step or _EXCESS + rule.category.remedy
    is_own_error = not endpoint and evidence.frames and not is_library(evidence.frames[-1].path)
    if evidence.raised_by_project and not endpoint and rule.id in _NETWORK:
        next_step = _RAISED_BY_PROJECT
    elif rule.category is ErrorType.VALIDATION and "{service}" in next_step and is_own_error:
        # A web application raises errors with an HTTP status too, and has asked nobody.
        next_step = _NO_SERVICE_IN_SIGHT
    return Verdict(
        category=rule.category,
        rule=rule.id,
        evidence=reason,
        cause=facts["cause"],
        next_step=_fill(next_step, facts),
        error_type=evidence.name,
        message=clipped(evidence.message, 1000),
        subject=subject,
        endpoint=endpoint,
        retry_after=wait,
        tokens=tokens,
        limit=limit,
    )


def _warning_package(warning: Evidence) -> str:
    """Name the installed package that issued a warning, or that used what Python warns of."""
    if warning.name == "ResourceWarning" or "never awaited" in warning.message:
        return ""  # Python issues these wherever it happens to free the object
    for frame in reversed(warning.frames):
        if not is_library(frame.path):
            return ""
        package = package_of(frame.path)
        if package == "_pytest":
            # pytest's own warnings are about one test or one mark, each at its own place.
            return ""
        # typing_extensions only lends other packages its decorator for deprecations.
        if package not in ("", "typing_extensions"):
            return package
    return ""


def _fill(template: str, facts: Mapping[str, str]) -> str:
    """Fill in the first wording, of those separated by " | ", whose facts (but `at`) are known."""
    for wording in template.split(" | "):
        if all(facts.get(name, True) for name in regex(r"\{(?!at\})(\w+)\}").findall(wording)):
            break

    def filled(field: re.Match[str]) -> str:
        fact = facts.get(field[1], f"{{{field[1]}}}")
        return sentence(fact) if field[2] else fact

    return regex(r"\{(\w+)\}(\.\Z)?").sub(filled, wording)


def _key_line(match: RuleMatch) -> str:
    """Choose the one line of the message that says most."""
    evidence = match.evidence
    lines = [line.strip() for line in evidence.message.split("\n", 40)[:40] if line.strip()]
    if match.rule.id == "assertion":
        return clipped_line(comparison(lines), 120)
    # The message of a built-in error may quote anything, so it is not searched for another.
    specific = evidence.name not in ("Exception", "RuntimeError")
    built_in = specific and f"builtins.{evidence.name}" in evidence.types
    if built_in and len(lines) == 1 and not lines[0].startswith("["):
        return clipped_line(lines[0], 120)
    if inner := captured(_INNER_MESSAGE, evidence.words):
        if field := captured(_FIELD, evidence.words):
            inner = f"{field}: {inner}"
        return clipped_line(inner, 120)
    if not lines:
        return ""
    phrase = match.phrase.partition("…")[0].partition("\n")[0].strip("' ")
    index = next((i for i, line in enumerate(lines) if phrase and phrase in line), 0)
    line = lines[index]
    if match.rule.id == "compile-error":
        line = (
            captured(r"(?:\berror\b(?:: | |(?=\[))|\.go:[\d:]+ |\d\] (?!error))(.{4,})", line)
            or captured(_AFTER_PLACE, line)
            or line
        )
    elif evidence.frames and not evidence.live and (found := regex(_AFTER_PLACE).match(line)):
        line = found[1]  # the report shows the place by itself
    elif "validation error" in line and len(lines) > 2:
        line = f"{lines[1]}: {lines[2].partition(' [type=')[0]}"
    elif line.endswith(":"):
        line = " ".join(lines[index : index + 2])
    return clipped_line(regex(_TRIMMINGS).sub("", line) or line, 120)


def _related(decided: ChainMatch) -> Iterator[Evidence]:
    """Yield the errors around the deciding one, which often know what it does not."""
    yield from decided.chain
    inner: Evidence | None = decided.chain[-1]
    while inner := inner and (inner.cause or inner.context):
        yield inner


def _endpoint(decided: ChainMatch) -> str:
    related = list(_related(decided))
    named = next((each.endpoint for each in related if each.endpoint), "") or next(
        filter(None, (endpoints.in_text(each.message[:2000]) for each in related)), ""
    )
    nearby = next((each.nearby for each in reversed(related) if each.nearby), "")
    # A message may give the host without its port.
    return nearby if not named or nearby.startswith(f"{named}:") else named


def _wait(decided: ChainMatch) -> float | None:
    """Return the longest wait that any of the errors asks for."""
    related = [*_related(decided), *(member for each in decided.chain for member in each.members)]
    asked = [each.retry_after for each in related if each.retry_after is not None]
    if not asked:
        asked = [wait for each in related if (wait := waits.in_text(each.words)) is not None]
    return max(asked, default=None)

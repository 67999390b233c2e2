"""Find the rule that a piece of evidence matches."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import NamedTuple

from pytest_error_triage.classify.evidence import Evidence
from pytest_error_triage.classify.mentions import spelled_out, with_mentions
from pytest_error_triage.classify.patterns import find_phrase, regex
from pytest_error_triage.classify.rules import SPECS
from pytest_error_triage.classify.rules.spec import Tier
from pytest_error_triage.model import ErrorType, Rule
from pytest_error_triage.text.clipping import clipped_line

UNRECOGNISED = Rule(
    "unrecognised",
    ErrorType.VALIDATION,
    "{error}",
    "Find out why {where} fails with {error}. | Find out what led to {error}.",
)

RETRYABLE = Rule(
    "retryable",
    ErrorType.TRANSIENT,
    "retryable: {said} | retryable: {name}",
    "Find out why {service} keeps asking for a retry{at}: {error}.",
)
NOT_RETRYABLE = Rule(
    "not-retryable",
    ErrorType.PERMANENT,
    "not retryable: {said} | not retryable: {name}",
    "Find out why the call{at} is marked as not to be retried, and whether it took effect:"
    " {error}.",
)

_UNLESS = {spec.id: spec.unless for spec in SPECS if spec.unless}
_DECISIVE_KEYWORDS = ("context-overflow", "credentials", "permission", "quota-used-up", "env-unset")
_CATCH_ALLS = ("unreachable", "connection-reset", "response-truncated")
_NO_OUTAGE = ("complaint", "credentials", "certificate")
#: Names such as OrderNotFound and ResponseNotReady say nothing of the environment.
_VAGUE = ("not-found", "not-ready", "complaint")
#: The codes of our own making, in words.
_OWN_CODES = {
    "os.environ": "a KeyError from os.environ",
    "pytest-timeout": "stopped by pytest-timeout",
    "reported:assert": "a failed assertion in the output",
    "reported:compiler": "a compiler's error in the output",
    "header:rate-limit": "HTTP 403 with rate-limit headers",
}
#: A line of a log that is below the level of an error, and is not the last.
_LOGGED = r"^[^\n]{0,40}?\b(?:WARN(?:ING)?|INFO|DEBUG)\b[^\n]*\n"
_REFUSALS = (401, 402, 403, 404, 405, 407, 410, 422)
_GRPC_REFUSALS = {"INVALID_ARGUMENT", "NOT_FOUND", "PERMISSION_DENIED", "UNIMPLEMENTED"}
_GRPC_REFUSALS |= {"InvalidArgument", "NotFound", "PermissionDenied"}  # as Go spells them


class RuleMatch(NamedTuple):
    tier: Tier
    rule: Rule
    #: What the rule matched, in words.
    reason: str
    evidence: Evidence
    #: It was decided by a live exception's type or code, not by anything it said.
    structural: bool = False
    #: The words of the message that the rule matched, if any.
    phrase: str = ""


class _TierIndex(NamedTuple):
    """The rules of one tier, the higher categories first, indexed by what sets them off."""

    rules: list[Rule]
    by_key: dict[str | int, list[int]]
    #: Rules with a wildcard in a name, or with nothing but a message.
    wildcards: list[int]
    phrases: list[int]


@cache
def _indexes() -> dict[Tier, _TierIndex]:
    indexes = {tier: _TierIndex([], {}, [], []) for tier in Tier}
    order = list(reversed(ErrorType))
    for spec in sorted(SPECS, key=lambda spec: order.index(spec.category)):
        for tier, rule in spec.rules():
            index = indexes[tier]
            keys: Sequence[str | int] = rule.exception or rule.code or rule.status
            for key in keys:
                index.by_key.setdefault(key, []).append(len(index.rules))
            if not keys:
                index.phrases.append(len(index.rules))
            elif "*" in "".join(rule.exception or rule.code):
                index.wildcards.append(len(index.rules))
            index.rules.append(rule)
    return indexes


def built_in_rules() -> tuple[Rule, ...]:
    """List the rules in the order in which they are tried."""
    indexed = (rule for index in _indexes().values() for rule in index.rules)
    return (*indexed, RETRYABLE, NOT_RETRYABLE, UNRECOGNISED)


def match(evidence: Evidence) -> RuleMatch:
    """Find the built-in rule for one error, leaving aside the errors that it wraps."""
    if evidence.live:
        decisive = (Tier.REFINED, Tier.CERTAIN, Tier.SPECIFIC)
        found = _first(decisive, evidence, evidence.message, phrases=False)
        # A service may send any refusal under the status and the code of an outage.
        if found and not (evidence.status and found.rule.category is ErrorType.TRANSIENT):
            return found._replace(structural=True)
    # One cause often gives thousands of tests the same words, from different places.
    alone = evidence._replace(frames=(), cause=None, context=None)
    found = _by_words(alone)
    if found.rule.category is ErrorType.TRANSIENT and not evidence.live:
        found = _after_log_lines(alone) or found
    whole = found.evidence._replace(
        frames=evidence.frames, cause=evidence.cause, context=evidence.context
    )
    return found._replace(evidence=whole)


def _after_log_lines(evidence: Evidence) -> RuleMatch | None:
    """Match the error that follows a transient failure which was only logged."""
    message, detail = (regex(_LOGGED).sub("", text) for text in (evidence.message, evidence.detail))
    if (message, detail) == (evidence.message, evidence.detail):
        return None
    found = _by_words(evidence._replace(message=message, detail=detail))
    # When pip cannot reach its index, it warns of that and then says the package is missing.
    known = found.tier < Tier.LAST and found.rule.id != "package-missing"
    return found if known and found.rule.category is not ErrorType.TRANSIENT else None


@lru_cache(maxsize=64)
def _by_words(evidence: Evidence) -> RuleMatch:
    evidence, words = with_mentions(evidence)
    found = _first(Tier, evidence, words, phrases=True)
    if found and found.tier < Tier.LAST:
        return _overruling(found, words) or found
    unknown = RuleMatch(Tier.NONE, UNRECOGNISED, evidence.name or "no rule matched", evidence)
    return _by_name(evidence) or found or unknown


def _by_name(evidence: Evidence) -> RuleMatch | None:
    """Match an unlisted class or code by the phrase that it spells: AccountSuspended."""
    tiers = (Tier.SPECIFIC, Tier.KEYWORD, Tier.HINT)
    for name in spelled_out(evidence).splitlines():
        found = _first(tiers, Evidence(), name, phrases=True)
        # Only its last words say what happened: a RateLimitConfigError is no rate limit.
        if found and name.endswith(found.phrase) and found.rule.id not in _VAGUE:
            return RuleMatch(Tier.HINT, found.rule, f'the name "{name}"', evidence)
    return None


def _overruling(found: RuleMatch, words: str) -> RuleMatch | None:
    """Find a match of a later tier that overrules `found`."""
    evidence = found.evidence
    if found.rule.category is ErrorType.TRANSIENT and "ValueError" in _names(evidence.types[:2]):
        # The failure is only the value that it complains of: "status 503 is not in the list".
        hint = _first([Tier.HINT], evidence, words, phrases=True)
        if hint and hint.rule.category is ErrorType.VALIDATION:
            return hint
    if found.rule.category is ErrorType.TRANSIENT and found.rule.id != "rate-limit":
        # A refusal that names a timeout is still a refusal: "401: session timed out".
        status = evidence.status if evidence.status in _REFUSALS else None
        codes = tuple(code for code in evidence.codes if code in _GRPC_REFUSALS)
        refusal = Evidence(status=status, codes=codes)
        if better := _first([Tier.STATUS, Tier.GENERAL], refusal, "", phrases=False):
            return better._replace(evidence=evidence)
        # With nothing but words on either side, a refusal outranks a timeout.
        if found.rule.id == "timeout" and found.rule.message and not evidence.codes:
            better = _first([Tier.KEYWORD], evidence, words, phrases=True)
            if better and better.rule.id in _DECISIVE_KEYWORDS:
                return better
    if found.tier is Tier.GENERAL and found.rule.id in _CATCH_ALLS and not evidence.codes:
        # Clients raise their ConnectionError for misuse and bad certificates too.
        better = _first([Tier.KEYWORD, Tier.HINT, Tier.LAST], evidence, words, phrases=True)
        if better and better.rule.id in _NO_OUTAGE and not _has_transient_keyword(words):
            return better
    vague = found.tier in (Tier.GENERAL, Tier.BROAD) or evidence.status in (400, 413)
    if vague and found.tier >= Tier.STATUS and found.rule.category is not ErrorType.PERMANENT:
        # A 400 and a ValueError are used for anything, a wrong key and a long prompt included.
        better = _first([Tier.KEYWORD], evidence, words, phrases=True)
        return better if better and better.rule.id in _DECISIVE_KEYWORDS else None
    return None


def _has_transient_keyword(words: str) -> bool:
    patterns = (spec.keywords for spec in SPECS if spec.category is ErrorType.TRANSIENT)
    lowered = words.lower()
    return any(find_phrase(pattern, words, lowered) for pattern in patterns if pattern)


def match_user(rules: Sequence[Rule], evidence: Evidence, path: str) -> RuleMatch | None:
    if any(rule.status or rule.code for rule in rules) and not _is_assertion(evidence):
        evidence = with_mentions(evidence)[0]
    for rule in rules:
        reasons = _structure(rule, evidence)
        if reasons is None:
            continue
        if rule.path:
            if not any(_covers(glob, path) for glob in rule.path):
                continue
            reasons.append(f"path {path}")
        phrase = ""
        if rule.message:
            pattern = regex(rule.message, ignore_case=True)
            found = pattern.search(evidence.words) or pattern.search(
                f"{evidence.name}: {evidence.message}"
            )
            if not found:
                continue
            phrase = found[0]
            reasons.append(_quote(phrase))
        return RuleMatch(Tier.USER, rule, ", ".join(reasons), evidence, phrase=phrase)
    return None


def _is_assertion(evidence: Evidence) -> bool:
    return "AssertionError" in _names(evidence.types)


def _first(
    tiers: Iterable[Tier], evidence: Evidence, words: str, *, phrases: bool
) -> RuleMatch | None:
    keys: list[str | int] = [*_names(evidence.types), *evidence.codes, evidence.status or 0]
    lowered = words.lower()
    for tier in tiers:
        index = _indexes()[tier]
        places = {place for key in keys for place in index.by_key.get(key, ())}
        if phrases:
            places.update(index.wildcards, index.phrases)
        for place in sorted(places):
            rule = index.rules[place]
            reasons = _structure(rule, evidence)
            if reasons is None:
                continue
            phrase = ""
            if rule.message:
                if not (phrase := find_phrase(rule.message, words, lowered)):
                    continue
                reasons.append(_quote(phrase))
            # What sets a spec aside may stand in a name or a path: "api/calls_per_minute".
            unless, whole = _UNLESS.get(rule.id) if phrases else None, evidence.words or words
            if unless and find_phrase(unless, whole, whole.lower()):
                continue
            return RuleMatch(tier, rule, ", ".join(reasons), evidence, phrase=phrase)
    return None


def _structure(rule: Rule, evidence: Evidence) -> list[str] | None:
    """Say how the rule's types, statuses and codes hold, or return None if one does not."""
    reasons = []
    if rule.exception:
        name = _type_among(rule.exception, evidence.types)
        if not name:
            return None
        reasons.append(name)
    if rule.status:
        if evidence.status not in rule.status:
            return None
        reasons.append(f"HTTP {evidence.status}")
    if rule.code:
        if not (code := _code_among(rule.code, evidence.codes)):
            return None
        reasons.append(_OWN_CODES.get(code) or _in_words(code))
    return reasons


def _in_words(code: str) -> str:
    if ":" in code:
        return code.replace("exit:", "exit status ").replace(":", " ")
    return f"errno {code}" if regex("E[A-Z]+").fullmatch(code) else f"error code {code}"


@lru_cache(maxsize=512)
def _names(types: tuple[str, ...]) -> dict[str, str]:
    """List the ways to name each class: bare, in full, and as its package exports it."""
    names: dict[str, str] = {}
    for dotted in types:
        parts = dotted.split(".")
        for name in (parts[-1], dotted, f"{parts[0]}.{parts[-1]}"):
            names.setdefault(name, parts[-1])
    return names


@lru_cache(maxsize=1024)
def _type_among(wanted: tuple[str, ...], types: tuple[str, ...]) -> str:
    return _named(wanted, _names(types))


@lru_cache(maxsize=1024)
def _code_among(wanted: tuple[str, ...], codes: tuple[str, ...]) -> str:
    """Find a code that is wanted in full, "SQLSTATE:40001", or as "40001" alone."""
    return _named(wanted, {name: c for c in codes for name in (c.rpartition(":")[2], c)})


def _named(wanted: tuple[str, ...], names: dict[str, str]) -> str:
    """Return what the first of the `wanted` names stands for."""
    for name in wanted:
        if name in names:
            return names[name]
        if "*" in name:
            start, *middle, end = name.split("*")
            for each, meaning in names.items():
                if each.endswith(end) and each.startswith(start) and all(m in each for m in middle):
                    return meaning
    return ""


def _covers(glob: str, path: str) -> bool:
    glob = glob.removeprefix("./")
    forms = {glob, glob.replace("**/", ""), f"{glob.rstrip('/')}/*"}
    if "/" not in glob:
        forms.add(f"*/{glob}")
    return bool(path) and any(fnmatchcase(path, form) for form in forms)


def _quote(phrase: str) -> str:
    return f'"{clipped_line(phrase, 80)}"'

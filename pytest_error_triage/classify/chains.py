"""Choose the error that decides, among a wrapper, its cause and the members of a group."""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_error_triage.classify import retry_signals
from pytest_error_triage.classify.evidence import Advice, Evidence, RetrySignal
from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.classify.rulebook import (
    NOT_RETRYABLE,
    RETRYABLE,
    RuleMatch,
    match,
    match_user,
)
from pytest_error_triage.classify.rules.spec import Tier
from pytest_error_triage.model import ErrorType, Rule

#: Libraries retry these, but they do not clear in the time that a test can wait.
_OUTLASTS_A_RUN = ("quota-used-up", "limit-reached", "not-found")


class ChainMatch(NamedTuple):
    match: RuleMatch
    #: From the outermost error down to the one that decided.
    chain: tuple[Evidence, ...]

    @property
    def category(self) -> ErrorType:
        return self.match.rule.category


def match_chain(evidence: Evidence, rules: Sequence[Rule], path: str) -> ChainMatch:
    """Match the user's rules, then the built-in ones, and never rerun what a library forbids."""
    if rules and (own := match_user(rules, evidence, path)):
        return ChainMatch(own, (evidence,))
    signal = retry_signals.strongest(evidence)
    found = _match_links(evidence, signal, rules, path)
    if signal and _forbids(signal, found):
        refusal = RuleMatch(Tier.SPECIFIC, NOT_RETRYABLE, signal.reason, evidence, structural=True)
        return ChainMatch(refusal, (evidence,))
    return found


def _forbids(signal: RetrySignal, found: ChainMatch) -> bool:
    if found.category is not ErrorType.TRANSIENT or found.match.tier is Tier.USER:
        return False
    # A flag that may be False only by default yields to the error's own code or class, except
    # that a library knows best which of its classes for a service's states are worth a retry.
    rule = found.match.rule
    known = len(found.chain) == 1 and (rule.code or (rule.exception and rule.id != "not-ready"))
    return signal.advice is Advice.NEVER or (signal.advice is Advice.UNMARKED and not known)


def _signal_allows_retry(signal: RetrySignal, own: RuleMatch) -> bool:
    """Tell whether a retry signal makes transient an error that the rules would not rerun."""
    if own.rule.category in (ErrorType.TRANSIENT, ErrorType.CONTEXT) or own.tier <= Tier.CERTAIN:
        return False
    lasting = own.rule.id in _OUTLASTS_A_RUN and own.tier <= Tier.GENERAL
    # Some services send Retry-After with every reply. Only a conflict ends by waiting.
    refused = own.tier <= Tier.STATUS and own.evidence.status != 409
    return (
        signal.advice is Advice.RETRY
        or (signal.advice is Advice.RETRYABLE and not lasting)
        or (signal.advice is Advice.WAIT and not refused and not lasting)
    )


def _match_links(
    evidence: Evidence, signal: RetrySignal | None, rules: Sequence[Rule], path: str
) -> ChainMatch:
    if evidence.members:
        matches = [match_chain(member, rules, path) for member in evidence.members]
        worst = max(matches, key=lambda each: (each.category.rank, -each.match.tier))
        return ChainMatch(worst.match, (evidence, *worst.chain))
    own = match(evidence)
    if signal and _signal_allows_retry(signal, own):
        own = RuleMatch(Tier.SPECIFIC, RETRYABLE, signal.reason, evidence, structural=True)
    if evidence.cause and own.rule.id == "key-missing" and evidence.name != "KeyError":
        # A lookup's own error derives from KeyError for its callers' sake, whatever went wrong.
        own = own._replace(tier=Tier.BROAD, structural=False)
    wrapped = evidence.cause or evidence.context
    # An assertion or a simple mistake stands, whatever led up to it.
    stands = own.tier <= Tier.CERTAIN and own.rule.category is not ErrorType.TRANSIENT
    if wrapped and not stands and own.rule.id != "pytest-timeout":
        inner = match_chain(wrapped, rules, path)
        if evidence.cause or _translates(evidence, wrapped):
            # A status read from a response is a fact. What the client tripped over is not.
            answered = evidence.status and own.tier <= Tier.STATUS and inner.match.tier > Tier.USER
            decides = not answered and _cause_decides(own, inner.match)
            if inner.match.rule is NOT_RETRYABLE and own.rule.category is ErrorType.TRANSIENT:
                decides = True
        else:
            decides = _context_decides(own, inner.match) or _may_mask(own, inner.match)
        if decides:
            return ChainMatch(inner.match, (evidence, *inner.chain))
    return ChainMatch(own, (evidence,))


def _translates(outer: Evidence, handled: Evidence) -> bool:
    """Tell whether an error raised without `from` only restates the one that was being handled."""
    if len(handled.message) > 8 and handled.message in outer.message:
        return True
    # An error's first frame is the one that caught it.
    ends = (*handled.frames[:1], *outer.frames[-1:])
    by_library = len(ends) == 2 and all(is_library(frame.path) for frame in ends)
    return by_library and outer.name not in ("ValueError", "RuntimeError", "Exception")


def _cause_decides(own: RuleMatch, inner: RuleMatch) -> bool:
    """Tell whether a wrapper takes the category of its cause. It does unless it knows better."""
    mine, theirs = own.rule.category, inner.rule.category
    if inner.tier is Tier.USER:
        return True
    if mine is ErrorType.CONTEXT:
        return False
    if inner.tier >= Tier.LAST:
        # Of two errors that no rule knows, a subprocess's own words say more than its status.
        printed = own.evidence.live and not inner.evidence.live
        return inner.tier < own.tier or (printed and own.tier >= Tier.LAST)
    if mine is ErrorType.TRANSIENT and theirs is not ErrorType.TRANSIENT:
        # A client that parses a cut-off reply trips first, and then names the real fault.
        if own.rule.id == "response-truncated":
            return False
        if own.structural:
            return inner.tier <= Tier.SPECIFIC and own.evidence.cause is not None
        return inner.tier <= Tier.BROAD or inner.tier <= own.tier
    if own.structural:
        return False
    if own.tier <= Tier.STATUS and mine is not theirs:
        # "The API key is missing" says more than the KeyError behind it.
        proven = inner.tier <= Tier.SPECIFIC or inner.evidence.status is not None
        hides_bug = mine is ErrorType.VALIDATION and theirs is ErrorType.TRANSIENT
        return proven and theirs is not ErrorType.VALIDATION and not hides_bug
    return own.tier > Tier.GENERAL or inner.tier <= own.tier


def _context_decides(own: RuleMatch, inner: RuleMatch) -> bool:
    """Tell whether a handled error decides. Its handler may be a bug, so TRANSIENT never passes."""
    if inner.rule.category in (ErrorType.TRANSIENT, ErrorType.VALIDATION):
        return own.rule.category is inner.rule.category is ErrorType.TRANSIENT and (
            inner.tier < own.tier
        )
    doubtful = own.rule.category is ErrorType.TRANSIENT and own.tier >= Tier.GENERAL
    return own.tier is Tier.NONE or doubtful


def _may_mask(own: RuleMatch, inner: RuleMatch) -> bool:
    """Tell whether a printed transient failure may be a cleanup's, which replaced a mistake.

    A text does not show whether the project was handling the mistake, so the safer reading wins.
    """
    mistake, transient = inner.evidence, own.rule.category is ErrorType.TRANSIENT
    in_project = bool(mistake.frames) and not is_library(mistake.frames[0].path)
    return transient and inner.tier is Tier.CERTAIN and in_project and not mistake.live

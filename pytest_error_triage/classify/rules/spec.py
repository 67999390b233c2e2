"""A kind of failure, and the signs by which it is known."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from pytest_error_triage.model import ErrorType, Rule


class Tier(IntEnum):
    """How much a sign proves. The first tier that matches wins, then the higher category."""

    USER = 0
    #: An exception to a later tier: the ImportError that is about a shared library.
    REFINED = 1
    #: A failed assertion or a simple mistake, whatever else its text says.
    CERTAIN = 2
    SPECIFIC = 3
    STATUS = 4
    #: Types and codes that cover several kinds of failure: ConnectionError, UNAVAILABLE.
    GENERAL = 5
    #: Types that are raised for anything: ValueError.
    BROAD = 6
    KEYWORD = 7
    #: A transient keyword, and the words that cast doubt on one: "timeout must be positive".
    HINT = 8
    LAST = 9
    NONE = 10


class RuleSpec(NamedTuple):
    """Any one sign will do. Each becomes a `Rule` of the same id.

    Names are separated by spaces, and may hold a `*`. A pattern is matched in
    any letter case, against a message in which paths, URLs and quoted values read "…".
    `cause` and `next_step` list wordings, separated by " | ": the first is used whose
    placeholders are all known.
    """

    id: str
    category: ErrorType
    cause: str
    next_step: str
    types: str = ""
    codes: str = ""
    says: str = ""
    #: The tier of `types`, `codes` and `says`.
    tier: Tier = Tier.SPECIFIC
    status: tuple[int, ...] = ()
    general_types: str = ""
    general_codes: str = ""
    keywords: str = ""
    #: Words that are better than nothing, where no other rule matches. Never TRANSIENT.
    hints: str = ""
    #: Class names (or none) and a pattern, which together overrule every other sign.
    refined: tuple[tuple[str, str], ...] = ()
    #: A pattern that sets aside whatever a message says for this kind.
    unless: str = ""
    #: A pattern that captures what the error is about, from the message as it was written.
    subject: str = ""

    def rules(self) -> Iterator[tuple[Tier, Rule]]:
        head = self[:4]
        for types, pattern in self.refined:
            yield Tier.REFINED, Rule(*head, tuple(types.split()), pattern)
        for tier, types, codes in (
            (self.tier, self.types, self.codes),
            (Tier.GENERAL, self.general_types, self.general_codes),
        ):
            if codes:
                yield tier, Rule(*head, code=tuple(codes.split()))
            if types:
                yield tier, Rule(*head, exception=tuple(types.split()))
        if self.says:
            yield self.tier, Rule(*head, message=self.says)
        if self.status:
            yield max(self.tier, Tier.STATUS), Rule(*head, status=self.status)
        if self.hints:
            yield Tier.LAST, Rule(*head, message=self.hints)
        if self.keywords:
            transient = self.category is ErrorType.TRANSIENT
            yield Tier.HINT if transient else Tier.KEYWORD, Rule(*head, message=self.keywords)

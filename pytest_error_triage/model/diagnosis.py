"""The finding of `error-triage diagnose`."""

from typing import Literal, NamedTuple


class Diagnosis(NamedTuple):
    """What `error-triage diagnose` found."""

    verdict: Literal["always-fails", "flaky", "order-dependent", "passes"]
    #: The shortest command that reproduces the failure.
    command: str
    #: The fewest earlier tests after which it fails, in order.
    polluters: tuple[str, ...] = ()
    #: What was run, and what was seen.
    detail: str = ""

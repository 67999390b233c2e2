"""Describe a repair that has been proposed, and not yet proved."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from pytest_error_triage.model import Risk


class MissingPackage(NamedTuple):
    """Something to install. `requirement` is as the project declares it, if it does."""

    #: "pip" or "npm".
    installer: str
    requirement: str
    declared: bool
    #: Where it comes from, if not from the public index. It is then never fetched by its name.
    source: str = ""
    #: The command that installs it from that source, if one is known.
    source_command: tuple[str, ...] = ()

    @property
    def command(self) -> tuple[str, ...]:
        """What a person would type."""
        if self.source:
            return self.source_command
        if self.installer == "pip":
            return ("python", "-m", "pip", "install", self.requirement)
        return ("npm", "install") if self.declared else ("npm", "install", self.requirement)


class Candidate(NamedTuple):
    """One way to repair a failure."""

    #: An imperative phrase: "import Decimal from decimal in shop/cart.py".
    description: str
    #: The whole new content of each file, by its path from the root. None deletes the file.
    files: Mapping[str, bytes | None] = MappingProxyType({})
    risk: Risk = "low"
    #: It changes what a test expects, so it takes a typed yes of its own.
    expectation: bool = False
    package: MissingPackage | None = None
    #: The evidence is thin, so making the error go away is not enough: a test has to pass.
    guess: bool = False
    #: Another candidate is just as likely. If the tests accept both, neither is kept.
    tied: bool = False
    #: Nothing in the failure points at it. `fix` may try it, but the fix plan leaves it out.
    speculative: bool = False

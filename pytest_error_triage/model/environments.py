"""The environment to which a result belongs: one job of a matrix, or one of tox's."""

from collections.abc import Collection
from typing import NamedTuple

from pytest_error_triage.model.runs import RunIdentity


class Environment(NamedTuple):
    """What stays the same when packages are upgraded. A part is empty where it is not known."""

    #: From --triage-env, tox or nox.
    name: str = ""
    #: Without its last number: "3.12".
    python: str = ""
    platform: str = ""

    def __str__(self) -> str:
        return self.among(())

    def among(self, others: "Collection[Environment]") -> str:
        """Name it by no more than what sets it apart from the others, if there are any."""
        # A name such as py310 has said which Python it is.
        if self.name and others and all(other.name != self.name for other in others):
            return self.name
        parts = [self.name, self.python and f"Python {self.python}", self.platform]
        telling = [
            part
            for index, part in enumerate(parts)
            if not others or any(other[index] != self[index] for other in others)
        ]
        return ", ".join(filter(None, telling)) or ", ".join(filter(None, parts))


def environment_of(identity: RunIdentity | None) -> Environment:
    if identity is None:
        return Environment()
    python = ".".join(identity.python.split(".")[:2])
    return Environment(identity.environment, python, dict(identity.conditions).get("platform", ""))


class Environments(NamedTuple):
    """Where a cause's tests fail and where they pass, on the same code."""

    failed: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    #: What the first that fails has, and none of those that pass: "numpy 2.1.0 (not 2.0.2)".
    differences: tuple[str, ...] = ()

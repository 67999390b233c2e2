"""Give a fixer one failure, and the source that its frames point at."""

import re
from collections.abc import Iterable, Iterator

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.fixers.code.source import Edit, Source
from pytest_error_triage.fixers.code.spelling import Spelling
from pytest_error_triage.model import Failure


class FailureContext:
    def __init__(self, failure: Failure, index: Index, *, speculate: bool = True) -> None:
        self.failure, self.index, self.root = failure, index, index.root
        #: Speculative candidates are wanted, so it is worth searching for them.
        self.speculate = speculate
        self.error = failure.verdict.error_type.rpartition(".")[2]
        self.message = failure.verdict.message

    def search(self, *patterns: str) -> re.Match[str] | None:
        return next(filter(None, (re.search(p, self.message) for p in patterns)), None)

    def places(self) -> Iterator[tuple[Source, int]]:
        """Yield each frame's file and line, innermost first."""
        for frame in dict.fromkeys(reversed(self.failure.frames)):
            if frame.path.endswith(".py") and (source := self.index.load(frame.path)):
                yield source, frame.line

    @property
    def hints(self) -> list[str]:
        """What the interpreter suggested. It saw the live object, which a fixer cannot."""
        return re.findall(r"Did you mean:? '(\w+)'", f"{self.message}\n{self.failure.text}")


def change(
    source: Source, what: str, edits: Iterable[Edit], *, guess: bool = False, tied: bool = False
) -> Candidate:
    files = {source.path: source.edited(edits)}
    return Candidate(f"{what} in {source.path}", files, guess=guess, tied=tied)


def respell(source: Source, wrong: str, match: Spelling, edits: Iterable[Edit]) -> Candidate:
    what = f"change {wrong} to {match.name}"
    return change(source, what, edits, guess=match.guess, tied=match.tied)

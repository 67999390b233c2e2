"""Try small edits on the compiler until a file parses, and rank the results."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.outline import Outline
from pytest_error_triage.fixers.code.source import apply, parse
from pytest_error_triage.fixers.context import FailureContext
from pytest_error_triage.fixers.syntax import brackets, indents, punctuation
from pytest_error_triage.fixers.syntax.ranking import implausibility
from pytest_error_triage.system import budget

MOST_MISTAKES, MOST_COMPILED_CHARACTERS = 8, 3_000_000


class _Draft(NamedTuple):
    cost: float
    steps: tuple[str, ...]
    text: str


def propose(context: FailureContext) -> Iterator[Candidate]:
    for source, _ in context.places():
        ranked: dict[str, _Draft] = {}
        for draft in sorted(_repairs(source.text)):
            tree = parse(draft.text)
            if tree and draft.steps:
                ranked.setdefault(
                    ast.dump(tree), draft._replace(cost=draft.cost + implausibility(tree))
                )
        best = sorted(ranked.values())[:3]
        for place, draft in enumerate(best):
            # A reading that is far less likely could pass weak tests and still be wrong.
            if draft.cost < best[0].cost + 8:
                yield Candidate(
                    f"{', '.join(draft.steps)} of {source.path}",
                    {source.path: draft.text.encode(source.encoding)},
                    guess=place > 0,
                    tied=sum(other.cost == draft.cost for other in best) > 1,
                )
        return


def _error(text: str) -> SyntaxError | None:
    budget.check()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(text, "<draft>", "exec", dont_inherit=True)
        except SyntaxError as error:
            return error
        except (ValueError, MemoryError):
            return SyntaxError()
    return None


def _repairs(text: str) -> list[_Draft]:
    """Return versions of the text that compile, each with as few edits as will do."""
    pending = [(_Draft(0, (), text), _error(text))]
    allowance = MOST_COMPILED_CHARACTERS
    seen = {text}
    for _ in range(MOST_MISTAKES):
        done: list[_Draft] = []
        further: list[tuple[_Draft, SyntaxError | None]] = []
        for draft, error in pending:
            if error is None or not error.lineno:
                continue
            outline = Outline("", draft.text)
            modules = (punctuation, brackets, indents)
            fixes = (each for module in modules for each in module.fixes(outline, error))
            # The likeliest first, because a long file uses the allowance up in a few tries.
            for cost, what, edits in sorted(fixes, key=lambda fix: fix[0]):
                new = apply(draft.text, edits)
                if new in seen or allowance < 0:
                    continue
                seen.add(new)
                allowance -= len(new)
                step = _Draft(draft.cost + cost, (*draft.steps, what), new)
                left = _error(new)
                if left is None:
                    done.append(step)
                elif _moved_on(error, left):
                    further.append((step, left))
        if done:
            return done
        pending = sorted(further, key=lambda entry: (-_line(entry[1]), entry[0]))[:4]
    return []


def _line(error: SyntaxError | None) -> int:
    return (error.lineno or 0) if error else 0


def _moved_on(old: SyntaxError, new: SyntaxError) -> bool:
    """Tell whether an edit has mended the old error, and left a later one."""
    # The tokenizer's errors are reported before the parser's, so the line may go back.
    from_tokenizer = re.search(r"unmatched|not match|never closed|tabs", old.msg)
    return _line(new) > _line(old) or (
        new.msg != old.msg and (bool(from_tokenizer) or new.lineno == old.lineno)
    )

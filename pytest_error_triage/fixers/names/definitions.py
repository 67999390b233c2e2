"""Correct a name that is misspelt where it is defined, and right where it is used."""

import ast
import re
from collections.abc import Iterator

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.fixers.code.outline import blank
from pytest_error_triage.fixers.code.source import Edit, Source, last_name
from pytest_error_triage.fixers.code.spelling import Spelling, words
from pytest_error_triage.fixers.context import FailureContext, respell
from pytest_error_triage.system.layout import is_test_code
from pytest_error_triage.system.syntax import FUNCTIONS


def misspelt_definition(
    context: FailureContext, user: Source, wanted: str, match: Spelling, uses: int
) -> Iterator[Candidate]:
    """Rename the definition of `match` to `wanted`, which `user` asks for in `uses` places."""
    defined = context.index.mentions(match.name)
    source = context.index.load(next(iter(defined))) if len(defined) == 1 else None
    if source is None or match.guess:
        return
    renamed = match._replace(name=wanted)
    is_wanted_by_test = is_test_code(user.path) and not is_test_code(source.path)
    if is_wanted_by_test and _is_typo(context.index, match.name, wanted):
        code = blank(source.text)
        if not re.search(rf"\bimport\b.*\b{wanted}\b|(def|class) {wanted}\b", code):
            found = re.finditer(rf"\b{match.name}\b", code)
            yield respell(source, match.name, renamed, [Edit(*f.span(), wanted) for f in found])
    elif defined[source.path] == 1 and max(uses, len(context.index.mentions(wanted))) > 1:
        # It is never used, and several places want the other spelling.
        for node in ast.walk(source.tree):
            stores = isinstance(getattr(node, "ctx", None), ast.Store)
            name = getattr(node, "name", None) or last_name(node)
            defines = stores or isinstance(node, (*FUNCTIONS, ast.ClassDef))
            if defines and name == match.name and not name.startswith("test"):
                yield respell(source, name, renamed, source.rename(node, name, wanted))


def _is_typo(index: Index, name: str, other: str) -> bool:
    """Tell whether `name` garbles a word that `other`, and the rest of the project, spell alike."""
    ours, theirs = set(words(name)) - set(words(other)), set(words(other)) - set(words(name))
    if len(ours) != 1 or len(theirs) != 1:
        return False
    [odd], [word] = ours, theirs
    # One letter in place of another often makes a word too, as with `cart` and `card`.
    if len(odd) == len(word) and sorted(odd) != sorted(word):
        return False
    return _stands_elsewhere(index, word, other) and not _stands_elsewhere(index, odd, name)


def _stands_elsewhere(index: Index, word: str, name: str) -> bool:
    """Tell whether the project has a word outside one name, in another name or in its prose."""
    return index.count_word(word) > sum(index.mentions(name).values())

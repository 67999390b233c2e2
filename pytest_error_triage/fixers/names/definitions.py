"""Correct a name that is misspelt where it is defined, and right where it is used."""

import ast
import re
from collections.abc import Iterator
from functools import cache

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.outline import blank
from pytest_error_triage.fixers.code.source import Edit, Source, last_name
from pytest_error_triage.fixers.code.spelling import Spelling, words
from pytest_error_triage.fixers.context import FailureContext, respell
from pytest_error_triage.system.layout import is_test_code
from pytest_error_triage.system.syntax import FUNCTIONS

#: British spellings, which are no typos though Python's manual lacks them.
_BRITISH = r"is(e[drs]?|ing|ation)s?$|our|(tre|ogue|ence)s?$|ll(ed|ing|er)$|grey|yse"


def misspelt_definition(
    context: FailureContext, user: Source, wanted: str, match: Spelling, uses: int
) -> Iterator[Candidate]:
    """Rename the definition of `match` to `wanted`, which `user` asks for in `uses` places."""
    defined = context.index.mentions(match.name)
    source = context.index.load(next(iter(defined))) if len(defined) == 1 else None
    if source is None or match.guess:
        return
    renamed = match._replace(name=wanted)
    if is_test_code(user.path) and not is_test_code(source.path) and _is_typo(match.name, wanted):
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


def _is_typo(name: str, other: str) -> bool:
    """Tell whether `name` has a garbled form of an English word that `other` has."""
    ours, theirs = set(words(name)) - set(words(other)), set(words(other)) - set(words(name))
    if len(ours) != 1 or len(theirs) != 1:
        return False
    [odd], [word] = ours, theirs
    if odd.rstrip("s") == word.rstrip("s") or re.search(_BRITISH, odd):
        return False
    return _stem(word) in _english() and _stem(odd) not in _english()


def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(e[ds]?|ing|ions?|(?<!s)s)$", "", word)


@cache
def _english() -> frozenset[str]:
    """Return the words of Python's own help, which is the one dictionary that every machine has."""
    try:
        from pydoc_data.topics import topics
    except ImportError:
        return frozenset()
    return frozenset(map(_stem, set(re.findall(r"[a-z]{4,}", " ".join(topics.values()).lower()))))

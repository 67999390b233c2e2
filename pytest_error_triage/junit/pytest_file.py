"""Take the file that pytest has just written apart, so that no tree of all of it is ever built.

pytest writes it with ElementTree, which escapes every `<` and `>` that is not markup. So a pattern
finds the testcases, and each is parsed only when it is needed. Most passing ones never are.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element, fromstring

from pytest_error_triage.junit.document import legal
from pytest_error_triage.junit.pytest_cases import Names, card_id, merge_repeats, names_in

END_OF_SUITE = "</testsuite>"
#: The first form is that of a pass with nothing but its names and its time. Its name is group 1.
_TESTCASE = re.compile(
    r'<testcase classname="[^"&<]*" name="([^"&<]*)" time="\d+\.\d{3}" />'
    r"|<testcase\b[^>]*/>"
    r"|<testcase\b.*?</testcase>",
    re.DOTALL,
)


class PytestFile:
    def __init__(self, text: str) -> None:
        # pytest does not escape the control characters in a class's or a property's name.
        self._text = legal(text)
        self._end = max(0, self._text.find(END_OF_SUITE))
        #: The ids with which the runner has marked testcases.
        self.card_ids: set[str | None] = set()
        #: Where the testcases of each name start. A bare pass repeats no other, and is left out.
        self._starts: dict[Names, list[int]] = defaultdict(list)

        around, done = [], 0
        for match in self._matches():
            around.append(self._text[done : match.start()])
            done = match.end()
            if match[1] is None:
                case = fromstring(match[0])
                self.card_ids.add(card_id(case))
                self._starts[names_in(case)].append(match.start())
        #: The document, without the testcases of its first suite.
        self.root = fromstring("".join(around) + self._text[done:])
        self.suite = next(self.root.iter("testsuite"))

    def _matches(self) -> Iterator[re.Match[str]]:
        return _TESTCASE.finditer(self._text, 0, self._end)

    def cases(self, stays_as_it_is: Callable[[str], bool]) -> Iterator[Element | str]:
        """Give one testcase for each test. A bare pass comes as text, if its name allows that."""
        # Testcases that were parsed with an earlier one of their name. None if it absorbed them.
        ahead: dict[int, Element | None] = {}
        for match in self._matches():
            name, start = match[1], match.start()
            if name is not None:
                yield match[0] if stays_as_it_is(name) else fromstring(match[0])
                continue
            if start not in ahead:
                ahead.update(self._merged(start, fromstring(match[0])))
            case = ahead.pop(start)
            if case is not None:
                yield case

    def _merged(self, start: int, first: Element) -> dict[int, Element | None]:
        """Merge the repeats of a testcase. Under xdist, other tests may lie between them."""
        cases = {start: first}
        for later in self._starts[names_in(first)][1:]:
            if match := _TESTCASE.match(self._text, later):
                cases[later] = fromstring(match[0])
        dropped = set(merge_repeats(cases.values()))
        return {place: None if case in dropped else case for place, case in cases.items()}

"""Split a file that does not parse into statements. `tokenize` would stop at the error."""

import re
from bisect import bisect_right
from functools import cached_property

from pytest_error_triage.fixers.code.source import Source

CLOSERS = {"(": ")", "[": "]", "{": "}"}
_STRING_OR_COMMENT = re.compile(
    r"""\#[^\r\n]*"""
    r"""|("{3}|'{3})(?:\\.|[^\\])*?\1"""
    r"""|(["'])(?:\\(?:\r\n|.)|(?!\2)[^\\\r\n])*\2""",
    re.DOTALL,
)


def blank(text: str, *, strings: bool = True) -> str:
    """Overwrite comments with spaces and strings with quotes, keeping every position."""

    def filler(found: re.Match[str]) -> str:
        if found[0][0] == "#":
            return " " * len(found[0])
        return '"' * len(found[0]) if strings else found[0]

    return _STRING_OR_COMMENT.sub(filler, text)


class Outline(Source):
    @cached_property
    def code(self) -> str:
        return blank(self.text)

    @cached_property
    def logical_lines(self) -> list[tuple[int, int]]:
        """Where each logical line starts and ends, without its indentation and comment."""
        spans, depth, start = [], 0, 0
        for found in re.finditer(r"[(\[{]|[)\]}]|\\\r?\n|\r\n|\r|\n|\Z", self.code):
            if found[0] in CLOSERS:
                depth += 1
            elif found[0] in CLOSERS.values():
                depth = max(depth - 1, 0)
            elif not found[0] or not (depth or found[0][0] == "\\"):
                text = self.code[start : found.start()]
                if text.strip():
                    spans.append(
                        (start + len(text) - len(text.lstrip()), start + len(text.rstrip()))
                    )
                start = found.end()
        return spans

    def line_of(self, position: int) -> int:
        return min(bisect_right(self.starts, position), len(self.lines))

    def logical_index(self, line: int) -> int:
        """Return the logical line that holds a line of the file, or the last one before it."""
        limit = self.starts[min(line, len(self.lines))]
        return max(sum(start < limit for start, _ in self.logical_lines) - 1, 0)

    def margin(self, position: int) -> str:
        """Return the indentation of the logical line that starts at a position."""
        return self.text[self.starts[self.line_of(position) - 1] : position]

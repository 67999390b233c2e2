"""Suggest edits for a missing colon, `=` for `==`, and the statements of Python 2."""

import re
from collections.abc import Iterator

from pytest_error_triage.fixers.code.outline import Outline
from pytest_error_triage.fixers.code.source import Edit, insert

#: How unlikely an edit is, what it does, and the edit.
SyntaxFix = tuple[float, str, list[Edit]]

_HEADER = re.compile(
    r"(?:if|elif|else|for|while|try|except|finally|with|def|class|async|match|case)\b"
)
_PRINT = re.compile(r"(?:^|[:;] *)(print)(?: *$| +(?![ (=.,])|(?=[\"'>])| +(?=\(.*\) *[%+,]))")
_OPERATORS = {"=": "==", "=>": ">=", "=<": "<=", "<>": "!=", "===": "==", "=!": "!="}


def fixes(outline: Outline, error: SyntaxError) -> Iterator[SyntaxFix]:
    if not outline.logical_lines or isinstance(error, IndentationError):
        return
    line = error.lineno or 0
    start, end = outline.logical_lines[outline.logical_index(line)]
    code = outline.code[start:end]
    if sum(map(code.count, "([{")) > sum(map(code.count, ")]}")):
        return  # An open bracket makes the rest of the file one statement, so that comes first.
    if _HEADER.match(code):
        yield from _header(outline, start, end)
    if _PRINT.search(code):
        yield 0, f"call print as a function at line {line}", _prints(outline)
    if re.search(r"\b(?:if|elif|while|assert|return|lambda)\b|=.*=", code):
        every = []
        for found in re.finditer(r"(?<![-+*/%&|^@<>=!:])(?:===|=>|=<|<>|=!|=)(?!=)", code):
            edit = Edit(start + found.start(), start + found.end(), _OPERATORS[found[0]])
            # A keyword argument has no spaces around it, and an assignment comes first.
            assigns = re.fullmatch(r"[\w.\[\]]+ *", code[: found.start()])
            keyword = re.search(r"[(,]\s*\w+$", code[: found.start()])
            if not assigns:
                what = f"change {found[0]} to {edit.text} at line {outline.line_of(edit.start)}"
                yield 3 * bool(keyword), what, [edit]
                every += [] if keyword else [edit]
        yield 1, f"change = to == at line {line}", every


def _header(outline: Outline, start: int, end: int) -> Iterator[SyntaxFix]:
    code = outline.code[start:end]
    line = outline.line_of(end - 1)
    what = f"add the missing colon at line {line}"
    if not code.endswith(":"):
        yield 0, what, [Edit(end - code.endswith((";", ",", ".")), end, ":")]
    if body := re.search(r"(?<=[^:\s])\s+(?:return|raise|pass|continue|break)\b", code):
        yield 0, what, [insert(start + body.start(), ":")]
    if found := re.match(r"else +if\b", code):
        yield (
            0,
            f"change else if to elif at line {line}",
            [Edit(start, start + found.end(), "elif")],
        )
    if found := re.fullmatch(r"except +(?:[\w.]+|\(.*\))( *, *)[a-z_]\w* *:", code):
        edit = Edit(start + found.start(1), start + found.end(1), " as ")
        yield 0, f"name the exception with as at line {line}", [edit]
    if found := re.fullmatch(r"(def +\w+) *:", code):
        yield 0, f"add the missing () at line {line}", [insert(start + found.end(1), "()")]


def _prints(outline: Outline) -> list[Edit]:
    """Return every print statement of the file, including those that happen to be valid now."""
    edits = []
    for start, end in outline.logical_lines:
        found = _PRINT.search(outline.code[start:end])
        if not found:
            continue
        first = start + found.end()
        semicolon = outline.code.find(";", first, end)
        last = end if semicolon < 0 else semicolon
        extra = []
        if stream := re.compile(r">> *([^,]+),? *").match(outline.code, first, last):
            extra.append(f"file={outline.text[stream.start(1) : stream.end(1)]}")
            first = stream.end()
        if outline.code[first:last].endswith(","):
            extra.insert(0, 'end=" "')
            last -= 1
        arguments = ", ".join(filter(None, (outline.text[first:last], *extra)))
        finish = end if semicolon < 0 else semicolon
        edits.append(Edit(start + found.end(1), finish, f"({arguments})"))
    return edits

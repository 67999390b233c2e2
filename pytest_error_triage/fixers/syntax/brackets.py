"""Suggest edits for a bracket that is missing, spare or of the wrong kind."""

import re
from collections.abc import Iterator

from pytest_error_triage.fixers.code.outline import CLOSERS, Outline
from pytest_error_triage.fixers.code.source import Edit, indentation, insert
from pytest_error_triage.fixers.syntax.punctuation import SyntaxFix

_OPENERS = {closer: opener for opener, closer in CLOSERS.items()}
_CUT_SHORT = 8
#: The end of a value, where a closing bracket could go.
_VALUE_END = re.compile(r"""[\w")\]}](?![\w"(])|[(\[{](?=[ \t]*(?:[\r\n:,.)\]}]|$))""")


def fixes(outline: Outline, error: SyntaxError) -> Iterator[SyntaxFix]:
    code = outline.code
    open_at: list[int] = []
    for found in re.finditer(r"[()\[\]{}]", code):
        here, bracket = found.start(), found[0]
        if bracket in CLOSERS:
            open_at.append(here)
        elif not open_at:
            yield from _spare(outline, here)
            return
        elif CLOSERS[code[open_at[-1]]] == bracket:
            open_at.pop()
        else:
            opener, line = open_at[-1], outline.line_of(here)
            closer = CLOSERS[code[opener]]
            yield 0, f"change {bracket} to {closer} at line {line}", [Edit(here, here + 1, closer)]
            what = f"change {code[opener]} to {_OPENERS[bracket]} at line {outline.line_of(opener)}"
            yield 1, what, [Edit(opener, opener + 1, _OPENERS[bracket])]
            yield from _close(outline, opener, here)
            yield from _spare(outline, here)
            return
    if open_at:
        yield from _close(outline, open_at[-1], _statement_end(outline, open_at[0]))


def _statement_end(outline: Outline, opener: int) -> int:
    """Return where the statement of an unclosed bracket seems to end, going by indentation."""
    first = outline.line_of(opener)
    depth = len(indentation(outline.lines[first - 1]))
    end = outline.starts[first]
    for number in range(first, len(outline.lines)):
        line = outline.code[outline.starts[number] : outline.starts[number + 1]]
        in_string = outline.code[outline.starts[number] - 1] == '"'
        if line.strip():
            ends = len(indentation(line)) <= depth and line.lstrip()[0] not in _OPENERS
            if ends and not in_string:
                break
            end = outline.starts[number + 1]
    return len(outline.code[:end].rstrip())


def _close(outline: Outline, opener: int, limit: int) -> Iterator[SyntaxFix]:
    code = outline.code
    closer = CLOSERS[code[opener]]
    first, last = outline.line_of(opener), outline.line_of(limit - 1)
    hanging = not code[opener + 1 : outline.starts[first]].strip()
    if hanging and last > first and code[limit : limit + 1] not in _OPENERS:
        margin = indentation(outline.lines[first - 1])
        yield (
            -0.1,
            f"add the missing {closer} after line {last}",
            [outline.line_after(last, margin + closer)],
        )
    for found in list(_VALUE_END.finditer(code, opener, limit))[:120]:
        here = found.end()
        line = outline.line_of(here - 1)
        rest = code[here : outline.starts[line]].strip()
        # Most often it is the last bracket of a line that was left off.
        at_end = here == limit or rest in ("", ":") or re.match(r"(->|as )", rest)
        inner = len(re.findall(r"[(\[{]", code[opener:here])) - len(
            re.findall(r"[)\]}]", code[opener:here])
        )
        cost: float = 0 if at_end else {",": 1, ".": 3, "[": 3}.get(rest[0], 2) - (rest == ",") / 2
        if hanging and line > first and inner > 1:
            cost -= _continues(outline, line)
        yield cost, f"add the missing {closer} at line {line}", [insert(here, closer)]
    if limit > opener and code[limit - 1] == ",":
        yield 0, f"add the missing {closer} at line {last}", [insert(limit, closer)]
    if code[opener + 1 : opener + 2] == code[opener]:
        yield (
            0.5,
            f"remove the spare {code[opener]} at line {first}",
            [Edit(opener, opener + 1, "")],
        )


def _continues(outline: Outline, line: int) -> float:
    """Favour a line that leaves a bracket open: an item of a list closes its own."""
    text = outline.code[outline.starts[line - 1] : outline.starts[line]]
    return 2.0 * (sum(map(text.count, CLOSERS)) > sum(map(text.count, _OPENERS)))


def _spare(outline: Outline, here: int) -> Iterator[SyntaxFix]:
    code, line = outline.code, outline.line_of(here)
    bracket = code[here]
    index = outline.logical_index(line)
    start, _ = outline.logical_lines[index]
    # A spare bracket ends its statement early, so that the rest looks like more statements.
    earliest, _ = outline.logical_lines[max(index - _CUT_SHORT, 0)]
    for position in range(here, earliest - 1, -1):
        if code[position] == bracket:
            number = outline.line_of(position)
            edit = Edit(position, position + 1, "")
            if outline.lines[number - 1].strip() == bracket:
                edit = Edit(outline.starts[number - 1], outline.starts[number], "")
            text = code[outline.starts[number - 1] : outline.starts[number]].strip()
            surplus = text.count(bracket) > text.count(_OPENERS[bracket]) and text[0] != bracket
            cost = 0.5 * (position != here) + (not surplus)
            yield cost, f"remove the spare {bracket} at line {number}", [edit]
    opener = _OPENERS[bracket]
    for found in re.compile(r"(?<=[=,(]) *|(?<=\w) +(?=[\w\"])|(?<=\w)(?=\")").finditer(
        code, start, here
    ):
        before = code[start : found.start()]
        called = re.search(r"\w$", before) and not re.search(r"\b(return|in|if|assert)$", before)
        edit = Edit(*found.span(), opener) if called else insert(found.end(), opener)
        what = f"add the missing {opener} at line {outline.line_of(found.start())}"
        yield (2 if bracket == ")" else -0.5 * ("," in code[found.end() : here])), what, [edit]

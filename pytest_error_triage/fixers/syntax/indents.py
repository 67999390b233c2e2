"""Suggest edits for lines that are indented wrongly, or with the wrong character."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from pytest_error_triage.fixers.code.outline import Outline
from pytest_error_triage.fixers.code.source import Edit, indentation
from pytest_error_triage.fixers.syntax.punctuation import SyntaxFix

_LONGEST_RUN = 25


def fixes(outline: Outline, error: SyntaxError) -> Iterator[SyntaxFix]:
    spans = outline.logical_lines
    if not spans:
        return
    line = error.lineno or 0
    index = outline.logical_index(line)
    first_word = outline.code[spans[index][0] : spans[index][1]].split()[0].rstrip(":")
    misplaced = first_word in ("else", "elif", "except", "finally") or any(
        words in error.msg for words in ("outside", "not properly in loop", "expected 'except'")
    )
    if not (isinstance(error, IndentationError) or misplaced):
        return
    margins = [outline.margin(start) for start, _ in spans]
    tabbed = sum("\t" in margin for margin in margins)
    spaced = sum(" " in margin for margin in margins)
    opens = [outline.code[end - 1] == ":" for _, end in spans]
    steps = Counter(
        len(inner) - len(outer)
        for (outer, inner), header in zip(pairwise(margins), opens, strict=False)
        if header and len(inner) > len(outer) and "\t" not in inner
    )
    unit = max({*steps, 4}, key=lambda step: (steps[step] + 1.5 * (step == 4), -step))
    tabs = tabbed > spaced

    def fix(cost: float, what: str, old: list[int], new: list[int]) -> SyntaxFix:
        edits = []
        for (start, end), margin, before, width in zip(spans, margins, old, new, strict=True):
            wanted = "\t" * (width // unit) if tabs else " " * width
            if margin != wanted and (before != width or (tabbed and spaced)):
                edits += _reindent(outline, start, end, margin, wanted)
        return cost + _off_grid(new, opens, unit), what, edits

    widths = [len(margin.expandtabs(unit)) for margin in margins]
    if tabbed and spaced:
        what = f"indent with {'tabs' if tabs else 'spaces'} at line {line}"
        yield fix(0, what, widths, widths)
        wide = [len(margin.expandtabs(8)) for margin in margins]
        yield fix(0, what, widths, [w * unit // 8 for w in wide] if tabs else wide)
    # The line that the compiler names may be the first good one after the mistake.
    for first in range(index, max(index - 4, -1), -1):
        above = widths[max(first - 1, 0)]
        levels = {*range(0, above + unit + 1, unit), above, above + unit, widths[index]}
        for last in range(first, min(first + _LONGEST_RUN, len(spans))):
            if widths[last] < widths[first]:
                break
            crossed = sum(_gap(outline, place) for place in range(first + 1, last + 1))
            for level in sorted(levels - {widths[first]}):
                shift = level - widths[first]
                new = [w + shift * (first <= place <= last) for place, w in enumerate(widths)]
                if not _nests(new, opens, last + 2):
                    continue
                # A blank line tends to end a block.
                joins = _gap(outline, first) and level >= above > 0 and not opens[first - 1]
                cost = 1 + abs(shift) / unit + (last - first) / 4 + crossed + joins / 2
                number = outline.line_of(spans[first][0])
                yield fix(cost, f"correct the indentation at line {number}", widths, new)


def _gap(outline: Outline, index: int) -> bool:
    line = outline.line_of(outline.logical_lines[index][0])
    return line > 1 and not outline.lines[line - 2].strip()


def _nests(widths: list[int], opens: list[bool], count: int) -> bool:
    """Tell whether the first lines are indented legally. This spares the compiler most fixes."""
    levels = [0]
    for width, after_header in zip(widths[:count], [False, *opens], strict=False):
        if after_header != (width > levels[-1]):
            return False
        if not after_header and width not in levels:
            return False
        levels = [level for level in levels if level < width] + [width]
    return True


def _off_grid(widths: list[int], opens: list[bool], unit: int) -> int:
    """Add up a penalty for each block that is not one step deeper than its header."""
    pairs = zip(pairwise(widths), opens, strict=False)
    return 3 * sum(header and inner - outer != unit for (outer, inner), header in pairs)


def _reindent(outline: Outline, start: int, end: int, old: str, new: str) -> list[Edit]:
    """Move a logical line, with the lines that continue it, but not the insides of strings."""
    edits = []
    for number in range(outline.line_of(start) - 1, outline.line_of(end - 1)):
        position = outline.starts[number]
        in_string = position > start and outline.code[position - 1] == '"'
        if not in_string and indentation(outline.lines[number]).startswith(old):
            edits.append(Edit(position, position + len(old), new))
    return edits

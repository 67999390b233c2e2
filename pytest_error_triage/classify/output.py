"""Find the errors in the whole output of a command that failed."""

from __future__ import annotations

from itertools import islice, takewhile
from textwrap import dedent

from pytest_error_triage.classify.evidence import Evidence
from pytest_error_triage.classify.frames import frame_in
from pytest_error_triage.classify.patterns import find_phrase, regex
from pytest_error_triage.classify.ranking import likeliest_error
from pytest_error_triage.classify.rules.code import ASSERTION, COMPILE_ERROR
from pytest_error_triage.classify.text import SURVIVED, parse, tracebacks_in, undecorated
from pytest_error_triage.model import Frame
from pytest_error_triage.text.clipping import bounded, clipped

_MAX_ERRORS = 50
_MAX_TESTS = 1000
_SCANNED = 2_000_000
_RANKED = 1_200_000
_END = 64_000
_BLOCK_LINES = 12
#: An output of no more lines than this is still in view above the report.
_ON_ONE_SCREEN = 20
#: The first line of a compiler's or a checker's error.
_DIAGNOSTIC = (
    r"^(?:\[ERROR\] |e: )?\S{1,400}?\.\w{1,6}(?::\d+(?::\d+)?|\(\d+,\d+\)):? (?:- )?"
    r"(?:fatal )?(?:error|错误|エラー)\b|^\[ERROR\] \S{1,400}:\[\d+,\d+\] "
    r"|^(?:vet: )?\S{1,400}\.go:\d+:\d+: |^(?:error(?:\[E\d+\])?:|[A-Z]{1,4}\d{3,4}) .*\n +--> "
    r"|^\S{1,400}\.pyi?:\d+:\d+: [A-Z]{1,4}\d{3,4}\b|^\S{1,400} undefined reference to "
)
#: The line with which a test runner opens its account of one failed test.
_TEST = (
    r"^(?:_{3,} \S.* _{3,}$|_ \S.* _$|(?:ERROR|FAIL): \w+ \(| {0,4}● (?!Console)| ?FAIL  .* [>\[] "
    r"|---- .* stdout ----$|.{0,400}<<< (?:FAILURE|ERROR)!$|\S+ > .* FAILED$| *not ok \d+ "
    r"|  \d+\) \S|test at \S+:\d+)"
)
_END_OF_TESTS = (
    r"^(?:={3,} .* ={3,}$|Ran \d+ tests? in|Test Suites: | *Test Files |failures:$|(?:PASS|FAIL) "
    r"|\[INFO\] |\d+ tests? completed|# tests \d| *ok \d+ |# Subtest| *● Console)"
)
_OTHER_SECTION = r"^={3,} (?:tests coverage|PASSES|XFAILURES|XPASSES) ={3,}\n(?:(?!={3,} ).*\n)*"
#: Lines that only say that something failed, or where to read more.
_EPILOGUE = (
    r"(?i)\s*(?:$|g?make(?:\[\d+\])?: |exit (?:status|code) \d+|FAIL\b|ok\s|Node\.js v|note: "
    r"|hint: "
    r"|npm (?:ERR!|error) *(?:$|A complete log|/|Log files|command |path |Lifecycle)|\[notice\]"
    r"|error Command failed|info Visit|ELIFECYCLE|(?:##\[error\]|Error: )Process completed"
    r"|(?:\[ERROR\] *)?(?:$|-> \[Help|To see the full|Re-run Maven|For more information|\[Help \d)"
    r"|BUILD FAILED|\* Try:|> Run with|> Get more help|\d+ actionable task|[-=*]{3,}$)"
)
_ERROR = (
    r"(?i)error|\berr\b|fatal|fail|exception|panic|cannot|can't|could not|couldn't|unable|denied"
    r"|refused|reset|timed? ?out|not found|no such|invalid|missing|curl: |错误|失败|エラー|失敗"
)
#: The code of an error that ended a thread, a task or a child of the program.
UNCAUGHT = "reported:uncaught"
_ANNOUNCES_UNCAUGHT = r"Exception in thread |future: <Task finished|Process \S+:$"
#: Source code that a runner quotes around an error.
_CODE_FRAME = r"^[ >]{0,12}\d{1,6} ?\|.*"
#: The tools that print one error as several lines, each with the same label.
_LABEL = r"npm (?:ERR!|error)|\[ERROR\]|fatal:|E:|remote:"


def errors_in(output: str) -> list[tuple[Evidence, str]]:
    """Return each error with its text: a compiler's, a test runner's, or else the final one."""
    return listed_errors(output) or [final_error(output)]


def listed_errors(output: str) -> list[tuple[Evidence, str]]:
    """Return each error that a test runner, or else a compiler, lists."""
    text = undecorated(bounded(output, _SCANNED))
    tests = _failed_tests(text)
    errors = []
    for block in tests[:_MAX_TESTS]:
        captured = regex(r"^-{3,} Captured .*\n").split(block, 1)[1:]
        errors.append((parse(block)._replace(earlier=earlier_errors("".join(captured))), block))
    if len(tests) >= _MAX_TESTS:
        # What was not read cannot be called transient.
        errors.append((Evidence(message=f"over {_MAX_TESTS:,} tests failed"), ""))
    return errors or [(_diagnostic(block), block) for block in _diagnostics(text)]


def final_error(output: str) -> tuple[Evidence, str]:
    """Return the error with which the output ends, or else its last words."""
    text = undecorated(bounded(output[-2 * _END :], 2 * _END))
    block = _final_block(text)
    return parse(block)._replace(earlier=earlier_errors(text, block)), block


def earlier_errors(text: str, final: str = "") -> tuple[Evidence, ...]:
    """Read the Python tracebacks of an output, but for the `final` one."""
    earlier = []
    for heading, printed, _ in tracebacks_in(text):
        if printed.strip() not in final:
            codes = (UNCAUGHT,) if regex(_ANNOUNCES_UNCAUGHT).match(heading) else ()
            evidence = parse(printed)
            earlier.append(evidence._replace(codes=(*evidence.codes, *codes)))
    return tuple(earlier[-_MAX_ERRORS:])


def ranked_error(output: str) -> tuple[Evidence, str] | None:
    """Return the likeliest error of a log, wherever it stands, with the lines that belong to it."""
    lines = [line[:2000] for line in undecorated(bounded(output, _RANKED)).split("\n")]
    best = likeliest_error(lines)
    if best is None:
        return None
    if best and lines[best - 1][:1].isspace() and not lines[best][:1].isspace():
        start = _start_of_traceback(lines[max(0, best - 400) : best + 1], min(best, 400))
        if start is not None:
            block = "\n".join(lines[max(0, best - 400) + start : best + 1])
            return parse(block), block
    first, *rest = lines[best : best + _BLOCK_LINES]
    # A heading, such as "Failure:", has its error below it.
    below = 2 if first.rstrip().endswith(":") else 0
    rest = [*rest[:below], *takewhile(lambda line: _indent(line) > _indent(first), rest[below:])]
    block = "\n".join([first, *rest]).rstrip()
    evidence = parse(block)
    return evidence._replace(message=evidence.message or first.strip()), block


def lines_around(block: str, output: str) -> str:
    """Return a few lines of a long `output`, at the start of `block` or the end of a traceback."""
    text = undecorated(bounded(output, _SCANNED))
    own = block.strip("\n").split("\n")
    if (at := text.rfind(own[0] if len(own) < 2 else f"{own[0]}\n{own[1]}")) < 0:
        return ""
    start = text.count("\n", 0, at)
    marked = [index for index, line in enumerate(own) if line.startswith("E  ")]
    start += marked[0] if marked else len(own) - 1 if "Traceback (most" in block else 0
    lines = text.split("\n")
    if len(lines) <= _ON_ONE_SCREEN:
        return ""
    before = [line for line in lines[max(0, start - 6) : start] if line.strip()][-2:]
    after = [line for line in lines[start : start + 12] if line.strip()][:5]
    return dedent("\n".join(clipped(line.rstrip(), 200) for line in before + after))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def reported_bug(output: str) -> tuple[Evidence, str] | None:
    """Return the first failed assertion or compile error, wherever it stands."""
    for start in range(0, len(output), 30_000):
        part = undecorated(bounded(output[start : start + 31_000], 31_000))
        part = regex(_CODE_FRAME).sub("", part)
        lowered = part.lower()
        for pattern in (r"\bAssertion(Failed)?Error\b(?![\"'`)])", ASSERTION, COMPILE_ERROR):
            if phrase := find_phrase(pattern, part, lowered):
                begin = part.rfind("\n", 0, part.find(phrase)) + 1
                block = "\n".join(part[begin:].split("\n", 6)[:6]).partition("\n\n")[0]
                code = "compiler" if pattern is COMPILE_ERROR else "assert"
                return parse(block)._replace(codes=(f"reported:{code}",)), block
    return None


def _diagnostics(text: str) -> list[str]:
    blocks = []
    for found in regex(_DIAGNOSTIC).finditer(text):
        first, *rest = text[found.start() : found.start() + 4000].split("\n", 12)[:12]
        lines = [first]
        for line in rest:
            if not regex(r"\s+\S|\d+ +\|").match(line):
                break
            lines.append(line)
        blocks.append("\n".join(lines))
        if len(blocks) == _MAX_ERRORS:
            break
    return blocks


def _diagnostic(block: str) -> Evidence:
    lines = block.split("\n")
    place = next(filter(None, map(frame_in, lines[:2])), None)
    if place is None and (found := regex(r"(\S+?)[:(](\d{1,9})").match(block)):
        place = Frame(found[1], int(found[2]))
    return Evidence(
        message=lines[0], codes=("reported:compiler",), frames=(place,) if place else ()
    )


def _failed_tests(text: str) -> list[str]:
    # Mocha numbers its failures twice: in the list of tests, and after the totals.
    text = regex(r"^  \d+ failing$").split(text, 1)[-1]
    # pytest-cov and -rP use the same headings as a failed test, in sections of their own.
    text = regex(_OTHER_SECTION).sub("", text)
    # Node's dot reporter has no heading for a test but its mark.
    opening = regex(f"{_TEST}|^✖ " if "\nFailed tests:\n" in text else _TEST)
    starts = [found.start() for found in opening.finditer(text) if found[0].strip("_ ")]
    blocks = []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        title, _, body = text[start:end].partition("\n")
        body = regex(_END_OF_TESTS).split(body, 1)[0].rstrip()
        if body and "Tests run:" not in title:
            blocks.append(body)
    summary = regex(r"^(?:FAILED|ERROR) \S+\.py(?:::.*)?(?: - .*)?$").findall(text)
    # With --tb=line or --tb=no, only pytest's summary has every failure.
    return summary if len(summary) > len(blocks) else blocks + _failed_go_tests(text)


def _failed_go_tests(text: str) -> list[str]:
    blocks = []
    results = regex(r"^ *--- FAIL: (\S+).*\n((?:[ \t]+(?![ \t]|--- ).*\n?)*)").finditer(text)
    for found in islice(results, _MAX_TESTS):
        body = found[2]
        if text.startswith("panic: ", found.end()):
            body += text[found.end() : found.end() + 4000].partition("\nFAIL")[0]
        # With -v, what a test logged comes before its result.
        elif not body and (start := text.rfind(f"   {found[1]}\n", 0, found.start())) >= 0:
            logged = text[start : found.start()].partition("\n")[2]
            body = regex(r"^(?:===|---) ").split(logged, 1)[0]
        if body.strip():
            blocks.append(body)
    return blocks


def _final_block(text: str) -> str:
    lines = [line[:2000] for line in text[-_END:].split("\n")][-400:]
    end = len(lines)
    while end and regex(_EPILOGUE).match(lines[end - 1]):
        end -= 1
    lines = lines[:end] or lines
    last = len(lines) - 1
    # Indented lines, frames and brackets belong to the line above them.
    while last > 0 and regex(r"\s|$|[}\])]|Caused by|goroutine |\S+\(.*\)$").match(lines[last]):
        last -= 1
    start = _start_of_traceback(lines, last)
    if start is None:
        start = _start_of_message(lines, last)
    return "\n".join(lines[start:]).strip("\n")


def _start_of_traceback(lines: list[str], last: int) -> int | None:
    """Find where the Python traceback that ends the output begins, with those chained to it."""
    starts = [i for i, line in enumerate(lines) if "Traceback (most recent call" in line]
    if not starts:
        return None
    start = starts.pop()
    raised = next((i for i in range(start + 1, len(lines)) if lines[i][:1].strip()), last)
    later = lines[raised + 1 : last + 1]
    moved_on = rf"{SURVIVED}|^(?:\S+ ){{0,3}}\W?(?:error|fatal)\b"
    if len(later) > 12 or any(regex(moved_on).search(line) for line in later):
        return None
    if not any(line[:1].strip() for line in lines[start + 1 :]):
        return max(0, start - 1)  # it was cut off, so the line above is all that tells the error
    while starts and "above exception" in "".join(lines[max(0, start - 3) : start]):
        start = starts.pop()
    return start


def _start_of_message(lines: list[str], last: int) -> int:
    start = last
    # A tool may follow its error with a few lines of advice.
    for index in range(last, max(-1, last - 4), -1):
        if regex(SURVIVED).search(lines[index]):
            break
        if regex(_ERROR).search(lines[index]):
            advice = r"(?i)\s|$|please|make sure|and the|is the|see |for more|try |run |check "
            if all(regex(advice).match(line) for line in lines[index + 1 : last + 1]):
                start = index
            break
    label = regex(_LABEL).match(lines[start])
    while start and (
        (label and regex(rf"{_LABEL}|error:|ssh:|$").match(lines[start - 1]))
        or lines[start - 1].endswith(":")
        or (lines[start].startswith("Caused by") or not lines[start].strip())
    ):
        start -= 1
    # Node puts the place of an uncaught error above it, with the source and a caret.
    if start >= 4 and regex(r"\S+:\d+$").match(lines[start - 4]):
        return start - 4
    return start

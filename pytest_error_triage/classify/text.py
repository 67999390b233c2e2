"""Read the evidence in a printed error: its message apart from its frames and source."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.classify.evidence import Evidence
from pytest_error_triage.classify.frames import frame_in, raised_by_environ
from pytest_error_triage.classify.patterns import captured, regex
from pytest_error_triage.model import Frame
from pytest_error_triage.text.clipping import bounded

TEXT_SIZE = 32_000
_ESCAPES = r"\x1b(?:\[[0-?]{0,40}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[(@-_]B?)"
#: What CI, docker build, docker compose and terraform put before each line.
_PREFIX = (
    r"^(?:\d{4}-\d\d-\d\dT[\d:.]{8,18}[Z:] |#\d{1,4} \d{1,5}\.\d{1,3} "
    r"|\w[\w-]{1,60}[-_]\d {1,30}\| |│ ?)"
)
#: What a logger put before a line of a Python traceback, and so before all of them.
_MARGIN = r'^(?![E |+]*File)(\S.{0,120}?) ?  File "[^"\n]*", line'
_CHAIN = (
    r"^[E |]{0,12}(?:The above exception was the direct (cause) of the following exception"
    r"|During handling of the above exception, another exception occurred):?"
)
#: Marks an error that the program logged and went on from.
SURVIVED = r"(?i)\b(?:warn(?:ing)?|info|debug|retrying|will retry|recovered|ignor(?:ed|ing))\b"
_MEMBER = r"^[E |]{0,12}\+[-+]{4,20} [\d.]+ -{4,20}$"
#: Frames, and lines that quote source code or name a test.
_NOT_A_MESSAGE = (
    r"\s*(?:File \"|at (?:\S+ ){0,4}\(?\S*(?::\d+|\)|<anonymous>)\)?(?: \{| ~?\[\S*)?$"
    r"|(?:Exception Group )?Traceback\b|\S+:\d+: in \S+$|❯ |\.\.\. \d+ more|from \S+:\d+:in "
    r"|-{1,6}> \d+ |.{0,200}<<< (?:FAILURE|ERROR)!$|\S+ > .{1,200} FAILED$|test \S+ \.\.\. \w+$"
    r"|[>❱]? ?\d* *[|│](?: |$)|[\^~_ +-]*$|raise \w|throw (?:new |err)|\S+\.go:\d+(?: \+0x\w+)?$"
    r"|\S+:\d+: \w*Warning: |warnings\.warn\(|(?:--- FAIL:|=== [A-Z]+|[●✕×✓✔](?! \[)) |Node\.js v\d"
    r"|_{3,} .* _{3,}$|-{4} .* -{4}$|note: run with `RUST_BACKTRACE|\S+:\d+:? ?$)"
)
_HEAD = (
    r"(?:Uncaught |Exception in thread \"[^\"]*\" |Unhandled exception\. )?"
    r"((?:[\w$]+(?:\.|::)){0,12}(?:[A-Z_]\w*)?(?:Error|Exception|Warning|Failure|Failed|Exit|Group)"
    r"|(?:[a-z_]\w*\.){1,12}(?:[A-Z_]\w+|timeout|gaierror|error))(?: \[\w+\])?(?::\s+|:?$)"
)
_TRACEBACK = (
    r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)+\S.*\n?(?:[ \t]+[^\s+].*\n?)*"
    r"|^  \+ Exception Group Traceback.*\n(?:  .*\n?)+"
    r'|^  File "[^"\n]+", line \d+\n(?: .*\n){0,3}(?:Syntax|Indentation|Tab)Error.*'
)
_CHAINED = ("the following exception:", "another exception occurred:")
#: pytest's mark before each line of an error, once a formatter has moved the lines.
_MOVED_MARK = r"^[ \t]*E (?=[ \t]*\S)"


def undecorated(text: str) -> str:
    """Drop terminal escapes, carriage returns and the prefixes that CI adds to each line."""
    if "\x1b" in text:
        text = regex(_ESCAPES).sub("", text).replace("\x1b", "")
    return regex(_PREFIX).sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def tracebacks_in(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield the line above each Python traceback, its text, and what was printed after it.

    Tracebacks that are chained to each other count as one.
    """
    blocks = list(regex(_TRACEBACK).finditer(text))
    start = None
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        start = block.start() if start is None else start
        after = text[block.end() : following.start() if following else None].strip()
        if not (following and after.endswith(_CHAINED)):
            heading = text[max(0, start - 1000) : start].rstrip().rpartition("\n")[2]
            yield heading, text[start : block.end()], after
            start = None


def parse(text: str | bytes) -> Evidence:
    """Read the last error in `text`, linked to those that led to it."""
    text = _without_margin(undecorated(bounded(text, TEXT_SIZE)))
    if regex(r"^[ \t]*(?:> |\S+\.py:\d+: )").search(text):
        text = regex(_MOVED_MARK).sub("E  ", text)
    # What a test printed on the way is not its error.
    text = regex(r"^-{3,} Captured \w+ \w+ -{3,}$").split(text)[0] or text
    group, *members = regex(_MEMBER).split(text)
    if members:
        # Python draws a margin beside each level of a group.
        bodies = [regex(r"^[E ]{0,40}\| ?").sub("", member) for member in members]
        leaves = [body for body in bodies if not regex(r"sub-exceptions?\)\s*\Z").search(body)]
        frames = _frames(group.split("\n"))
        return Evidence("ExceptionGroup", frames=frames, members=tuple(map(_chain, leaves)))
    return _chain(group)


def _without_margin(text: str) -> str:
    margin = captured(_MARGIN, text) if 'File "' in text else ""
    if not margin:
        return text
    # Its digits are a time, which differs from line to line.
    shape = regex(r"\d")
    margin = shape.sub("0", margin)
    return "\n".join(
        line[len(margin) + 1 :] if shape.sub("0", line[: len(margin)]) == margin else line
        for line in text.split("\n")
    )


def _chain(text: str) -> Evidence:
    parts = regex(_CHAIN).split(text)[-41:]
    evidence = _with_causes(parts[0])
    for direct, part in zip(parts[1::2], parts[2::2], strict=True):
        outer = _with_causes(part)
        if outer.name or outer.message:
            evidence = (
                outer._replace(cause=evidence) if direct else outer._replace(context=evidence)
            )
    return evidence


def _with_causes(text: str) -> Evidence:
    """Read an error and its causes, which Java, Rust and Node print after it."""
    *outer, last = regex(r"^[ \t]{0,12}(?:Caused by:|\[cause\]:)\s*").split(text, 20)
    evidence = _single(last)
    for part in reversed(outer):
        evidence = _single(part)._replace(cause=evidence)
    return evidence


def _single(text: str) -> Evidence:
    lines = [line[:8000] for line in text.split("\n")]
    frames = _frames(lines)
    # Where pytest marks the error's lines, all the others are source code and variables.
    marked = [line[1:] for line in lines if line.startswith(("E  ", "E\t"))]
    said = _message_lines(marked or lines) or [line.strip() for line in lines if line.strip()][-1:]
    heads = [(i, found) for i, line in enumerate(said) if (found := regex(_HEAD).match(line))]
    heads = [each for each in heads if not each[1][1].endswith("Warning")] or [
        each for each in heads if each[1][1] != "Warning"
    ]
    dotted = ""
    if heads:
        index, head = heads[0]
        dotted = head[1].replace("::", ".")
        before, first = said[:index], said[index][head.end() :]
        # What comes before a Python traceback is the program's log.
        lead = [] if "Traceback (most" in text else before
        message, detail = "\n".join([first, *said[index + 1 :]]).strip(), "\n".join(lead)
    else:
        message, detail = "\n".join(said), ""
    name = dotted.rpartition(".")[2]
    from_environ = name == "KeyError" and _from_environ(text, frames, message)
    return Evidence(
        name=name,
        message=message,
        types=(dotted,) if dotted else (),
        detail=detail,
        codes=("os.environ",) if from_environ else (),
        frames=frames,
    )


def _message_lines(lines: list[str]) -> list[str]:
    said: list[str] = []
    source_below = None
    above_traceback: list[str] = []
    for line in lines:
        bare = line.strip()
        indent = len(line) - len(line.lstrip())
        if bare.startswith("Traceback (most"):
            # Of several tracebacks, the last one ended the program.
            above_traceback, said = said[-1:], []
        if bare.startswith('File "') or regex(r"\S+:\d+: in \S+$").match(bare):
            source_below = indent
        elif source_below is not None and indent > source_below and not regex(_HEAD).match(bare):
            continue
        elif not regex(_NOT_A_MESSAGE).match(bare[:400]):
            source_below = None
            said.append(regex(r"^(?:FAILED|ERROR) \S+\.py(?:::.{1,300}?)? - ").sub("", bare))
        elif bare and not bare.strip("^~") and said and _is_source(said[-1]):
            said.pop()
    # A traceback that was cut off has lost its error, which the program may have logged above it.
    return said or [line for line in above_traceback if not regex(SURVIVED).search(line)]


def _is_source(above_caret: str) -> bool:
    """Tell whether the line above a caret is source code, and not the error itself."""
    return not (regex(_HEAD).match(above_caret) or frame_in(above_caret[:600]))


def _frames(lines: list[str]) -> tuple[Frame, ...]:
    frames = [frame for line in lines if (frame := frame_in(line[:600]))]
    if any(frame.path.endswith(".py") or frame.path.startswith("<") for frame in frames):
        return tuple(frames)
    # Every other language prints the innermost frame first.
    return tuple(reversed(frames))


def _from_environ(text: str, frames: tuple[Frame, ...], key: str) -> bool:
    if any(map(raised_by_environ, frames[-2:])):
        return True
    key = key.partition("\n")[0].strip("'\"")
    if f"environ['{key}']" in text or f'environ["{key}"]' in text or "raise KeyError(key)" in text:
        return key.isupper()
    # With no traceback to go by, only a name that is plainly a setting counts.
    setting = r"[A-Z][A-Z\d_]*_(?:KEY|TOKEN|SECRET|PASSWORD|URL|URI|DSN|HOST|HOME|KEY_ID)"
    return not frames and bool(regex(setting).fullmatch(key[:100]))

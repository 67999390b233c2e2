"""Rank the lines of a log by how likely each is to state the error that failed the build.

A line earns points for its wording, and for standing close above the first report of a failed
step. What follows that report is mostly its consequences, and the cleaning up.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pytest_error_triage.classify.patterns import regex
from pytest_error_triage.classify.unpatched import math

_LINE_READ = 400
_PLACE = r"(?<![^\s(\['\"])[\w./\\@~+:-]{1,300}?\.\w{1,8}(?::\d+|\(\d+[,)]|:\[\d+,|: (?:line )?\d+)"
_EXITED = (
    r"\b(?:exit(?:ed|ing)? (?:with |non-?zero:? |an? |exit |error |status:? |code:? |value:? )+"
    r"|(?:returned|failed with) (?:with |non-?zero |an? )*(?:error |return )?(?:status|code):? )"
    r"\(?(\d{1,3})\b|\*\*\* .*error (\d+)"
)
#: Lines that cannot be the error, whatever else they hold.
_NO_ERROR = (
    # A test that passed, or a count of no errors.
    r"(?i)^\W{0,12}?(?:[✓✔√]|\[\+\]|(?:ok|pass(?:ed)?|skipped)\b)|\b(?:ok|pass(?:ed)?|skipped)\W*$"
    r"|\b(?:0|no) (?:errors?|failures?)\W*$"
    # An echoed command, a stack frame, a line of usage, or advice.
    r"|^(?:\$ |\++ ?(?-i:[a-z]))|^\s*(?:at |from \S+:\d|File \"|\S+:\d+: ?in )"
    r"|^\s+--?[a-z][\w-]*,? |^\W*(?:see|try|run|re-?run|use|please|for more|hint|note)\b"
    # It says that something failed, but not why.
    r"|\b(?:build|job|task|tests?|command|script|step|compilation|run) (?:\w+ )?"
    r"(?:failed|failure|aborted|stopped|unsuccessful)\W*(?:$|see |in \d|with an exc)"
    r"|\b\d+ (?:\w+ )?(?:errors?|failures?|failed|failing|problems?)\b|\bsummary\W*$|total time"
    r"|\b(?:errors|failures|failed)\W{1,9}\d|^\w+ aborted!"
    r"|^npm (?:ERR!|error)(?! (?:code E(?!LIFECYCLE)|\d{3} |network|notarget|enoent|missing))"
)
#: A quick test, on a line in lower case, that spares most lines the patterns below.
_ANY_WORDING = (
    r"err|fa[it]|no[t ]|n't|un[adekr]|ex[cp]|assert|panic|denied|refused|illegal|invalid|missing"
    r"|out|required|crash|killed|abort|fault|warn|^e: |[:(]\W?\d|\d\) |\[-|[^\0-~]"
)
#: The points of the weakest kind of error that tools print in lists.
_LISTED = 3.5
#: The first pattern that a line matches gives its points.
_WORDINGS = (
    (1.0, r"(?i)\bwarn(?:ing)?\b|deprecat|\b(?:debug|notice|retrying|skipping|ignor\w+)\b"),
    # A compiler's error, or the account of a test that failed.
    (
        5.0,
        rf"(?i:{_PLACE}.{{0,40}}\berror\b|\berror\W{{1,8}}{_PLACE})"
        r"|[✗✖✘×❌] +\w|\[-\] |^\s*not ok\b"
        r"|^\s*(?:\d+\) )?(?:Failure:|FAIL: \S)|^\d+\) \S+::|\bFatal error: ",
    ),
    # An exception, or a line that is labelled as an error or a failure.
    (
        4.0,
        r"[A-Za-z](?:Error|Exception)\)?(?::(?!:)|$)|^E: |\b(?:ERROR|FATAL)\b.*\w{4}"
        r"|(?i:(?<![^\s\[:])(?:error|fatal|fail|failure|panic|错误|エラー)(?: ?[A-Z]*\d+|\[\w+\])?"
        r" *[:：\]!] *\S)|^\s*(?:Error|Fatal) .*\w{4}|^ {1,4}\d+\) \S"
        r"|^(?=.{16}).*\bFAIL(?:ED|URE)?\b",
    ),
    # A linter's complaint, or a failed check.
    (_LISTED, rf"^\s*{_PLACE}[\d:,)\]]* ?[A-Za-z].* \w|(?i:\bassert\w* .*fail|^\s*expected\b)"),
    (
        2.5,
        r"(?i)\b(?:error|fail(?:ed|s|ure)?|cannot|can't|could ?n[o']t|unable|denied|refused|illegal"
        r"|not found|no such|invalid|missing|undefined|unknown|unexpected|unrecogni[sz]ed|timed out"
        r"|does ?n[o']t|is required|no \S+ found|crash(?:ed)?|killed|abort(?:ed)?"
        r"|segmentation fault|out of memory|no space)\b(?![-_./=]\w)|错误|失败|エラー|失敗",
    ),
)
#: The points of a line that has none for its wording, but is the last that a failed step printed.
_LAST_WORDS = 2.0
_IN_A_PASSED_STEP = -3.0
_PER_EARLIER_FAILURE = -1.5
_PER_DECADE_OF_LINES = -0.8
_PER_DECADE_OF_REPEATS = -1.0
#: Beyond this many lines, a greater distance from the end of the step says no more.
_FAR = 300
#: Errors that are no more than this many lines apart are one list, whose first counts.
_NEAR = 40


def wording_points(line: str) -> float:
    """Score a line by its words alone."""
    line = line[:_LINE_READ]
    if not regex(_ANY_WORDING).search(line.lower()):
        return 0.0
    points = next((points for points, pattern in _WORDINGS if regex(pattern).search(line)), 0.0)
    return points if points and not regex(_NO_ERROR).search(line) else 0.0


def points_for_repeats(times: int) -> float:
    """Score a line that comes so many times, whatever its numbers. Noise repeats."""
    return _PER_DECADE_OF_REPEATS * math.log10(times)


def likeliest_error(lines: Sequence[str]) -> int | None:
    """Return the index of the line that most likely states the error."""
    exits = {
        i: status for i, line in enumerate(lines) if (status := _exit_status(line)) is not None
    }
    shapes = [regex(r"\d+").sub("0", line[:_LINE_READ]) for line in lines]
    worded = {shape: wording_points(shape) for shape in set(shapes)}
    repeats = Counter(shapes)
    failed_before = sum(map(bool, exits.values()))
    # Going backwards, `end` is the next report of an exit, or else the end of the log.
    end, passed, seen_last_words = len(lines), False, False
    scores = []
    for index in reversed(range(len(lines))):
        if index in exits:
            end, passed, seen_last_words = index, not exits[index], False
            failed_before -= not passed
            continue
        points = worded[shapes[index]]
        if not seen_last_words and _is_sentence(shapes[index]):
            seen_last_words, points = True, points or _LAST_WORDS
        if points:
            points += points_for_repeats(repeats[shapes[index]])
            points += _IN_A_PASSED_STEP if passed else 0
            points += _PER_EARLIER_FAILURE * min(failed_before, 2)
            points += _PER_DECADE_OF_LINES * math.log10(min(end - index, _FAR))
            scores.append((points, index))
    if not scores:
        return None
    best = max(scores)[1]
    for index in reversed(range(best)):
        if best - index > _NEAR or index in exits:
            break
        as_rare = repeats[shapes[index]] <= repeats[shapes[best]]
        if as_rare and worded[shapes[index]] >= max(worded[shapes[best]], _LISTED):
            best = index
    return best


def _is_sentence(line: str) -> bool:
    return bool(regex(r"\w\w +\S+ +\S").search(line) and not regex(_NO_ERROR).search(line))


def _exit_status(line: str) -> int | None:
    end = line[-_LINE_READ:].lower()
    found = regex(r"exit|returned|failed with|\*\*\* ").search(end) and regex(_EXITED).search(end)
    return int(found[1] or found[2]) if found else None

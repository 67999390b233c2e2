"""Read the failures that pytest-check has gathered, of which it keeps only a text."""

from __future__ import annotations

from pytest_error_triage.classify.text import undecorated
from pytest_error_triage.classify.unpatched import os, re
from pytest_error_triage.hidden.swallowed import ErrorSource, SwallowedError

_PLACE = re.compile(r"(?:^|, )(\S+\.py):(\d+) in (\w+)(\(\))? -> (.*)", re.MULTILINE)
_SUMMARY = re.compile(r"\n-{60}\nFailed Checks: (\d+)(?:\n-{60}\n|$)")
_RAISED = re.compile(r"^[A-Za-z_][\w.]*(?:: |$)", re.MULTILINE)


def failed_checks(error: BaseException) -> list[SwallowedError]:
    """List what pytest-check's one error stands for, as tracebacks. Empty for other errors."""
    top = error.__traceback__
    if top is None or top.tb_frame.f_globals.get("__name__") != "pytest_check.plugin":
        return []
    parts = _SUMMARY.split(undecorated(str(error)), maxsplit=1)
    if len(parts) != 3:
        return []
    checks, count, raised = parts
    texts = [_as_traceback(check) for check in re.split(r"(?m)^FAILURE: ", checks)[1:]]
    if len(texts) != int(count):
        texts.append("AssertionError: a check failed that pytest-check did not report")
    return [SwallowedError(ErrorSource.SOFT_CHECK, text=text) for text in [*texts, raised] if text]


def _as_traceback(check: str) -> str:
    places = list(_PLACE.finditer(check))
    message = check[: places[0].start() if places else None].strip()
    # The frames of an error in a `with check:` block come last, and have no brackets.
    in_block = [place for place in places if not place[4]]
    error = f"AssertionError: {message}"
    if in_block and (raised := _RAISED.search(check, in_block[-1].end())):
        places, error = in_block, check[raised.start() :].strip()
    elif places and re.search(r"\braises\((?!.*msg=).*\):$", places[-1][5]) and message != "None":
        error = f"Exception: {message}"  # the error's type is not kept
    frames = (f'  File "{_absolute(p[1])}", line {p[2]}, in {p[3]}\n' for p in places)
    return f"Traceback (most recent call last):\n{''.join(frames)}{error}\n"


def _absolute(path: str) -> str:
    """Undo pytest-check's naming of a file from the working folder, without `os.path`."""
    return path if re.match(r"/|\w:", path) else f"{os.getcwd()}/{path}"

import traceback

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_error_triage.hidden.swallowed import ErrorSource, in_text


def printed(error, cause=None):
    try:
        raise error from cause
    except Exception as raised:
        return "".join(traceback.format_exception(raised))


def chained():
    try:
        raise OSError("inner")
    except OSError as inner:
        return printed(ValueError("outer"), inner)


TRACEBACKS = [
    printed(KeyError("tea")),
    printed(OSError("refused\n\tIs the server running?")),
    chained(),
    '  File "server.py", line 3\n    def (\n        ^\nSyntaxError: invalid syntax',
]
NOISE = st.lists(st.text("ab :[]Error1é", min_size=1).map(lambda line: f"INFO {line}\n")).map(
    "".join
)


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(NOISE, st.lists(st.tuples(st.sampled_from(TRACEBACKS), NOISE), max_size=4), st.booleans())
def test_each_traceback_is_read_whole_whatever_is_printed_around_it(lead, parts, windows):
    text = lead + "".join(f"{each.rstrip()}\nINFO\n{noise}" for each, noise in parts)
    found = in_text(text.replace("\n", "\r\n") if windows else text, ErrorSource.STDERR)
    assert [error.text.rstrip() for error in found] == [each.rstrip() for each, _ in parts]


def test_the_line_above_a_traceback_tells_where_it_came_from():
    headings = ["Exception in thread Thread-1 (work):", "Process Process-1:", "could not save"]
    text = "".join(f"{heading}\n{TRACEBACKS[0]}" for heading in headings)
    sources = [error.source for error in in_text(text, ErrorSource.STDERR)]
    assert sources == [ErrorSource.THREAD, ErrorSource.PROCESS, ErrorSource.STDERR]


def test_a_stack_that_was_logged_without_an_error_is_none():
    text = f"Stack (most recent call last):\n{''.join(traceback.format_stack(limit=2))}done\n"
    assert list(in_text(text, ErrorSource.STDERR)) == []

"""Read the evidence in a live exception, and in the errors that it wraps.

This runs while a test's fakes are still in place, so it imports nothing and calls no mock.
"""

from __future__ import annotations

from types import TracebackType

from pytest_error_triage.classify import attributes, endpoints
from pytest_error_triage.classify.evidence import Evidence
from pytest_error_triage.classify.frames import is_library, raised_by_environ
from pytest_error_triage.classify.objects import entries_of, get, is_raise_statement, places_of
from pytest_error_triage.classify.output import earlier_errors, errors_in, reported_bug
from pytest_error_triage.classify.source_code import Statement
from pytest_error_triage.classify.text import parse, undecorated
from pytest_error_triage.model import Frame
from pytest_error_triage.text.clipping import bounded

_MESSAGE_SIZE = 8_000
#: What lies deeper in a chain stays unread, so it makes nothing transient.
_MAX_DEPTH = 48
#: pytest's and doctest's envelopes, which say nothing of their own.
_ENVELOPES = {"CollectError", "ConftestImportFailure", "UnexpectedException"}
#: Where libraries keep the error that they wrap.
_HOLDERS = ("reason", "orig", "original_error", "os_error", "cause", "inner_exception")


def read(error: BaseException, *, responses: bool = False) -> Evidence:
    """Read an error. With `responses`, a failed assertion on a status counts as that status."""
    return _Reader(responses).read(error, ())


class _Reader:
    def __init__(self, responses: bool) -> None:
        self._responses = responses
        # An error beyond this allowance stays unread, so its group is not transient.
        self._allowance = 300_000
        self._long_messages = 6

    def read(self, error: BaseException, outer: tuple[int, ...]) -> Evidence:
        name = type(error).__name__
        if self._allowance < 0 or id(error) in outer or len(outer) > _MAX_DEPTH:
            return Evidence(name, live=True)
        outer = (*outer, id(error))
        cause = _wrapped(error)
        if cause is not None and name in _ENVELOPES:
            inner = self.read(cause, outer)
            return inner._replace(frames=(*_own_place(error), *inner.frames))
        evidence = self._alone(error)
        self._allowance -= 300 + len(evidence.words)
        if members := _members(error):
            return evidence._replace(members=tuple(self.read(m, outer) for m in members[:2000]))
        if cause is not None:
            return evidence._replace(cause=self.read(cause, outer))
        if output := attributes.output_of(error):
            self._allowance -= len(output)
            if get(error, "returncode") is None:
                # It was stopped, so its last words are no error.
                return evidence._replace(earlier=earlier_errors(undecorated(output)))
            printed = filter(None, (*errors_in(output), reported_bug(output)))
            return evidence._replace(cause=Evidence(members=tuple(each for each, _ in printed)))
        if isinstance(context := get(error, "__context__"), BaseException):
            return evidence._replace(context=self.read(context, outer))
        return evidence

    def _alone(self, error: BaseException) -> Evidence:
        kind = type(error)
        top = BaseException.__traceback__.__get__(error)  # type: ignore[union-attr]
        entries, frames = list(entries_of(top)), places_of(top)
        stack = [entry.tb_frame for entry in entries]
        message = bounded(message_of(error), _MESSAGE_SIZE if self._long_messages > 0 else 1_000)
        self._long_messages -= len(message) > 1_000
        evidence = Evidence(
            name=kind.__name__,
            message=message,
            types=tuple(f"{base.__module__}.{base.__name__}" for base in kind.__mro__[:-1]),
            codes=_origin(error, frames),
            subject=_subject(error),
            frames=(*frames, *_own_place(error)),
            live=True,
            raised_by_project=bool(entries) and _raised_by_project(error, entries[-1]),
        )
        if isinstance(error, AssertionError):
            if self._responses:
                return attributes.with_asserted_status(evidence, stack)
            return evidence
        if kind.__name__ == "CollectError":
            return parse(evidence.message)
        evidence = attributes.with_attributes(evidence, error, stack)
        if evidence.endpoint or evidence.subject:
            return evidence
        if isinstance(error, OSError) and entries and not is_library(frames[-1].path):
            # A socket's error names no address, and the frame may hold several.
            statement = Statement(frames[-1], stack[-1])
            if given := statement.argument_of("connect", "bind"):
                return evidence._replace(nearby=endpoints.of_socket(*given))
        if isinstance(error, OSError) or kind.__module__ != "builtins":
            return evidence._replace(nearby=endpoints.in_frames(stack))
        return evidence


def _raised_by_project(error: BaseException, last: TracebackType) -> bool:
    in_project = not is_library(last.tb_frame.f_code.co_filename)
    return in_project and is_raise_statement(last) and not get(error, "__context__")


def message_of(error: BaseException) -> str:
    name = type(error).__name__
    try:
        if name == "FixtureLookupError":
            return str(get(error, "msg") or f"fixture {get(error, 'argname')!r} not found")
        if name == "DocTestFailure":
            example = get(error, "example")
            got, want = get(error, "got").strip() or "nothing", example.want.strip() or "nothing"
            return f"{example.source.strip()} gave {got}, not {want}"
        if name == "BadRequestKeyError" and error.args:  # it prints as a page for a browser
            return repr(error.args[0])
        if isinstance(error, SystemExit) and isinstance(error.code, int):
            return f"exit status {error.code}"
        if isinstance(error, SyntaxError) and error.msg:
            return str(error.msg)
        return str.__str__(str(error))
    except (Exception, SystemExit):
        arguments = BaseException.args.__get__(error)  # type: ignore[attr-defined]
        return next((word for word in arguments if type(word) is str), "")


def _origin(error: BaseException, frames: list[Frame]) -> tuple[str, ...]:
    """Give a code to errors whose type is common, and whose meaning lies in who raised them."""
    if isinstance(error, KeyError) and frames and raised_by_environ(frames[-1]):
        return ("os.environ",)
    alarm = (f.function == "timeout_sigalrm" and "pytest_timeout" in f.path for f in frames[-4:])
    return ("pytest-timeout",) if any(alarm) else ()


def _subject(error: BaseException) -> str:
    subject = None
    if isinstance(error, ModuleNotFoundError | NameError):
        subject = get(error, "name")
    elif isinstance(error, OSError):
        subject = get(error, "filename")
        if "pathlib" in type(subject).__module__:
            subject = str(subject)
    elif type(error).__name__ == "FixtureLookupError":
        subject = get(error, "argname")
    # urllib's HTTPError keeps its URL, which may hold a password, in `filename`.
    usable = isinstance(subject, str | bytes) and not get(error, "url")
    return bounded(subject, 400) if usable and subject else ""


def _own_place(error: BaseException) -> tuple[Frame, ...]:
    """Find the place that an error is about, where that is not where it was raised."""
    name = type(error).__name__
    path = line = None
    function = ""
    if isinstance(error, SyntaxError):
        path, line = get(error, "filename"), get(error, "lineno")
    elif name == "FixtureLookupError":
        askers = [get(fixture, "func") for fixture in get(error, "fixturestack") or ()]
        asker = askers[-1] if askers else get(error, "request", "_pyfuncitem", "obj")
        code = get(asker, "__wrapped__", "__code__") or get(asker, "__code__")
        path, line = get(code, "co_filename"), get(code, "co_firstlineno")
        function = get(code, "co_name") or ""
    elif name in ("DocTestFailure", "UnexpectedException"):
        path, first = get(error, "test", "filename"), get(error, "test", "lineno")
        line = (first or 0) + (get(error, "example", "lineno") or 0) + 1
    if isinstance(path, str) and isinstance(line, int):
        return (Frame(path, line, function),)
    return ()


def _wrapped(error: BaseException) -> BaseException | None:
    held = [get(error, "__cause__")]
    if type(error).__module__ != "builtins":
        held += [get(error, name) for name in _HOLDERS]
        held += [get(error, "last_attempt", "_exception")]
        triples = (get(error, "exc_info"), get(error, "excinfo"))
        held += [triple[1] for triple in triples if type(triple) is tuple and len(triple) == 3]
    if type(arguments := get(error, "args")) is tuple:
        held += arguments[:4]
    return next((e for e in held if issubclass(type(e), BaseException) and e is not error), None)


def _members(error: BaseException) -> list[BaseException]:
    doctests = type(error).__name__ == "MultipleDoctestFailures"
    members = get(error, "failures" if doctests else "exceptions")
    if type(members) not in (tuple, list):
        return []
    return [member for member in members if isinstance(member, BaseException)]

"""Tie a 5xx response to the error that ended its request."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.classify.objects import attributes, get, is_mock
from pytest_error_triage.classify.source_code import handlers_at
from pytest_error_triage.classify.unpatched import re
from pytest_error_triage.hidden.swallowed import ErrorSource, SwallowedError
from pytest_error_triage.hidden.symptom import Symptom

_NUMBER = r"(?<![\w.:/-])5\d\d(?![\w/-]|\.\d)"
_SERVER_ERROR = rf"{_NUMBER}|HTTP_5\d\d|SERVER_ERROR|ServerError|BAD_GATEWAY|SERVICE_UNAVAILABLE"
#: An assertion that asks for such a status, and does not just send the number or rule it out.
_EXPECTS_ONE = re.compile(
    rf"(?:==|(?<!not )\bin|status_code=) ?[(\[{{]?[\w., ]*?(?:{_SERVER_ERROR})"
    rf"|(?:{_SERVER_ERROR}) =="
    rf"|(?<!Not|ess)[Ee]qual\((?:.*, )?[\w.]*?(?:{_SERVER_ERROR})\w*(?:\)$|, )",
    re.MULTILINE,
)
_STATUS = r"(?i)status|(?<!exit_)(?<!return)code|\.ok\b|is_success"
_REPORTED = (
    rf"(?i)(?:status|code|response|http)[^\n]{{0,20}}?{_NUMBER}|{_NUMBER} (?:internal )?server"
)
_LOGGED_PATH = r"(?:Exception on|Server Error:|handling request(?: [A-Z]+)?) (/[^\s?]*)"
#: A handler that may make the response, with a status that its source does not show.
_ANSWERS = r"\braise |\breturn [\w.]*\("
#: The code that turns an error into a 5xx response, for tracebacks that are only text.
_SERVERS = (
    r"/(?:django/core|flask|werkzeug|starlette|fastapi|aiohttp|tornado|uvicorn|gunicorn|waitress"
    r"|hypercorn|sanic|falcon|pyramid|litestar|quart|cherrypy|wsgiref)/|/(?:socketserver|bottle)\.py"
)


class FailedResponse:
    """The 5xx response on which a test failed. `response` is None if only its status is known."""

    def __init__(self, symptom: Symptom, response: object) -> None:
        self._symptom = symptom
        self._response = response

    @classmethod
    def of(cls, symptom: Symptom) -> FailedResponse | None:
        """Find the response, unless the test expected it and failed on something else."""
        statement, error = symptom.statement, symptom.error
        held = [error, get(error, "response"), *statement.values]
        response = next(filter(_is_server_error, held), None)
        # An assertion's own message comes before pytest's account of it.
        lines = symptom.message.split("\n")
        first_line = next((line for line in lines if line.startswith("assert ")), lines[0])
        statuses = set(re.findall(_NUMBER, first_line))
        if _EXPECTS_ONE.search(statement.source):
            return None
        if re.search(_STATUS, statement.source):
            others = any(_status(value) for value in held)
            # Two of them: the test expected one 5xx status, and got another.
            failed = len(statuses) < 2 and (response is not None or (statuses and not others))
            # pytest shows the part of an assertion that failed, which may be another one.
            if first_line.startswith("assert ") and not re.search(_NUMBER, symptom.message):
                return None
        elif response is not None:
            failed = bool(statuses) or not re.search(_STATUS, statement.earlier)
        else:
            failed = not first_line.startswith("assert") and bool(re.search(_REPORTED, first_line))
        return cls(symptom, response) if failed else None

    def own_error(self) -> SwallowedError | None:
        """Give the exception that the test client kept on the response, as Django's does."""
        kept = attributes(self._response).get("exc_info")
        return SwallowedError(ErrorSource.RESPONSE, kept[1]) if type(kept) is tuple else None

    def errors_of_request(self, errors: Sequence[SwallowedError]) -> list[SwallowedError]:
        """List the errors that cut a request short, latest first, but not another request's."""
        logged = [
            error for error in errors if error.source in (ErrorSource.LOG, ErrorSource.STDERR)
        ]
        ours = list(filter(self._is_same_request, reversed(logged)))
        answered = [error for error in ours if ended_a_request(error)]
        return answered or [error for error in ours if re.search(_ANSWERS, _handlers(error))]

    def is_from(self, error: SwallowedError) -> bool:
        """Tell whether the error was answered with this 5xx, surely enough for a rerun."""
        provoked_one = _EXPECTS_ONE.search(self._symptom.statement.earlier)
        return ended_a_request(error) and not provoked_one

    def _is_same_request(self, error: SwallowedError) -> bool:
        if error.earlier and all(self._response is not v for v in self._symptom.fixtures.values()):
            return False
        ours, theirs = self._path(), _path_of(error)
        # One of them may lack the prefix under which the application is mounted.
        return not (ours and theirs) or ours.endswith(theirs) or theirs.endswith(ours)

    def _path(self) -> str:
        request = get(self._response, "request")
        places = get(request, "PATH_INFO"), get(self._response, "url"), get(request, "url")
        for url in places:
            if url is not None and not is_mock(url):
                return unquote(urlsplit(str(url)).path)
        return ""


def ended_a_request(error: SwallowedError) -> bool:
    """Tell whether a web server or framework caught an error, or a handler that answers 5xx."""
    for index, frame in enumerate(error.frames):
        if not is_library(frame.path):
            break
        names = error.stack[index].f_code.co_varnames if error.stack else ()
        if re.search(_SERVERS, frame.path.replace("\\", "/")) or {"environ", "scope"} & {*names}:
            return True
    return bool(re.search(_SERVER_ERROR, _handlers(error)))


def _handlers(error: SwallowedError) -> str:
    own = error.frames and not is_library(error.frames[0].path)
    return (handlers_at(error.frames[0]) if own else None) or ""


def _path_of(error: SwallowedError) -> str:
    """Find the path of the request in which an error was raised."""
    for frame in error.stack:
        local = frame.f_locals
        request = attributes(local.get("request"))
        for holder in (local.get("environ"), local.get("scope"), request):
            path = holder.get("PATH_INFO", holder.get("path")) if type(holder) is dict else None
            if type(path) is str:
                return path
    named = re.search(_LOGGED_PATH, error.heading)
    return named[1] if named else ""


def _status(value: object) -> int | None:
    if not any(re.search("Response|HTTPError", kind.__name__) for kind in type(value).__mro__):
        return None
    statuses = (get(value, name) for name in ("status_code", "status", "code"))
    return next((status for status in statuses if isinstance(status, int)), None)


def _is_server_error(value: object) -> bool:
    return 500 <= (_status(value) or 0) < 600

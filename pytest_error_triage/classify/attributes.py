"""Read the status, codes, headers and body that libraries attach to their exceptions."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import Any

from pytest_error_triage.classify import endpoints, retry_signals, waits
from pytest_error_triage.classify.evidence import Evidence
from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.classify.mentions import asserted_status
from pytest_error_triage.classify.objects import get, is_mock, result_of
from pytest_error_triage.text.clipping import bounded

_BODY_SIZE = 4_000
_MYSQL = ("pymysql", "MySQLdb", "mysql", "mariadb", "aiomysql", "asyncmy", "_mysql")
#: Their `errno` is not the system's.
_OWN_ERRNO = {"ssl.SSLError", "socket.gaierror", "socket.herror"}


def with_attributes(evidence: Evidence, error: BaseException, stack: list[FrameType]) -> Evidence:
    codes = (*evidence.codes, *_codes(error, evidence.types))
    if type(error).__module__ == "builtins" and not get(error, "__dict__"):
        return evidence._replace(codes=codes)
    # A requests.Response is false when its status is an error, so `or` will not do.
    held = (get(error, "response"), get(error, "resp"), get(error, "last_attempt", "_result"))
    response = next((each for each in held if each is not None), None)
    status, headers = _status(error) or _status(response), _headers(response) or _headers(error)
    wait = waits.in_headers(headers)
    if status == 403 and (wait is not None or headers.get("x-ratelimit-remaining") == "0"):
        codes += ("header:rate-limit",)
    body = _body(error, response)
    return evidence._replace(
        codes=codes,
        status=status,
        detail=body,
        endpoint=_endpoint(error) or _endpoint(response),
        retry_after=waits.of_exception(error) if wait is None else wait,
        signal=retry_signals.of_exception(error, headers, body or _parsed_body(error), stack),
    )


def with_asserted_status(evidence: Evidence, stack: list[FrameType]) -> Evidence:
    """Turn a failed assertion on a response's status into the evidence of that response."""
    own = [frame for frame in stack if not is_library(frame.f_code.co_filename)]
    values = list(own[-1].f_locals.values()) if own else []
    responses = {_status(v): v for v in values if "Response" in type(v).__name__}
    status = asserted_status(evidence.message, known=responses)
    if status is None:
        return evidence
    response = responses.get(status)
    headers, body = _headers(response), _body(None, response)
    return evidence._replace(
        cause=Evidence(
            name=evidence.name,
            message=f"the response had status {status}",
            status=status,
            detail=body,
            endpoint=_endpoint(response),
            retry_after=waits.in_headers(headers),
            signal=max(retry_signals.of_response(headers, body), default=None),
            live=True,
        ),
        types=(),
        message="",
    )


def output_of(error: BaseException) -> str:
    """Return what a subprocess printed before it failed, or before its time ran out."""
    if not isinstance(get(error, "returncode"), int) and get(error, "cmd") is None:
        return ""
    streams = (get(error, "stdout"), get(error, "stderr"))
    printed = [bounded(each, 30_000) for each in streams if isinstance(each, str | bytes)]
    return "\n".join(printed).strip()


def _codes(error: BaseException, types: tuple[str, ...]) -> Iterator[str]:
    number = get(error, "errno")
    system = isinstance(error, OSError) and _OWN_ERRNO.isdisjoint(types)
    if system and type(number) is int and number in errno.errorcode:
        yield errno.errorcode[number].removeprefix("WSA")
    for scheme, name in (("WinError", "winerror"), ("exit", "returncode")):
        if type(value := get(error, name)) is int:
            yield f"{scheme}:{value}"
    if type(error).__module__ == "builtins":
        return
    for name in ("sqlstate", "pgcode"):
        if isinstance(state := get(error, name), str):
            yield f"SQLSTATE:{state}"
    if type(error).__module__.startswith(_MYSQL):
        numbers = (number, *(get(error, "args") or ())[:1])
        yield from (f"MySQL:{each}" for each in numbers if type(each) is int)
    code = get(error, "code")
    if "grpc.RpcError" in types and callable(code):
        code = get(result_of(code), "name")
    named = (
        code,
        get(error, "error_code"),
        get(error, "type"),
        get(error, "status"),
        get(error, "sqlite_errorname"),
        get(error, "grpc_status_code", "name"),
        get(error, "response", "Error", "Code"),
        get(error, "details", "codeName"),
    )
    yield from (str.__str__(name)[:80] for name in named if isinstance(name, str) and name)
    if type(reply := get(error, "smtp_code")) is int:
        yield f"SMTP:{reply}"
    if type(code) is int:
        yield f"code:{code}"
        if type(error).__module__.startswith("pymongo"):
            yield f"MongoDB:{code}"
    if type(labels := get(error, "_error_labels")) is set:
        yield from sorted(labels)


def _status(holder: object) -> int | None:
    values = [get(holder, name) for name in ("status_code", "status", "http_status")]
    values.append(get(holder, "ResponseMetadata", "HTTPStatusCode"))
    # Plenty of errors have a numeric `code` that is no HTTP status.
    if "HTTP" in type(holder).__name__.upper() or type(holder).__module__.startswith(
        ("google.", "werkzeug.")
    ):
        values.append(get(holder, "code"))
    return next((int(v) for v in values if isinstance(v, int) and 300 <= v < 600), None)


def _headers(holder: object) -> dict[str, str]:
    try:
        botocore = type(holder) is dict
        headers = get(holder, *(("ResponseMetadata", "HTTPHeaders") if botocore else ("headers",)))
        if headers is None:  # gRPC's are its trailing metadata
            headers = dict(tuple(result_of(get(holder, "trailing_metadata"))))
        if is_mock(headers):
            return {}
        return {str(name).lower(): str(value) for name, value in headers.items()}
    except Exception:
        return {}


def _body(error: BaseException | None, response: object) -> str:
    """Return a body that has arrived already. Reading one could block, and would use it up."""
    bodies = (
        get(response, "_content"),
        get(response, "data") if isinstance(get(response, "_body"), bytes) else None,
        get(error, "body"),
        get(error, "content"),
        _peek(get(error, "fp")),
    )
    return next((bounded(b, _BODY_SIZE) for b in bodies if isinstance(b, str | bytes) and b), "")


def _parsed_body(error: BaseException) -> str:
    """Print a body that the client has already turned into a dict."""
    bodies = (get(error, name) for name in ("body", "json_body"))
    return next((repr(body)[:_BODY_SIZE] for body in bodies if type(body) is dict), "")


def _peek(stream: Any) -> object:
    """Peek at the unread body of urllib's HTTPError."""
    connection = get(stream, "fp", "raw", "_sock")
    if connection is None or is_mock(connection):
        return result_of(get(stream, "getvalue"))
    with suppress(Exception):
        timeout = connection.gettimeout()
        connection.settimeout(0)
        try:
            return stream.fp.peek()
        finally:
            connection.settimeout(timeout)
    return None


def _endpoint(holder: object) -> str:
    if holder is None:
        return ""
    urls = (
        get(holder, "request", "url"),
        get(holder, "request_info", "url"),
        get(holder, "kwargs", "endpoint_url"),
        get(holder, "url"),
    )
    owners = (holder, get(holder, "pool"), get(holder, "conn"))
    found = [endpoints.of_url(url) for url in urls if url is not None]
    found += [endpoints.of_address((get(o, "host"), get(o, "port"))) for o in owners]
    return next(filter(None, found), "")

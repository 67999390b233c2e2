"""Find the service that an error is about, as "host:port" and never with credentials."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from types import FrameType
from typing import Any
from urllib.parse import urlsplit

from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.classify.objects import get
from pytest_error_triage.classify.patterns import captured, regex

_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "redis": 6379, "postgresql": 5432}
_HOST = r"[\w.-]{1,253}"
_PAIRS = (
    rf"host='({_HOST})', port=(\d+)",
    rf'server at "({_HOST})"(?: \([^)]{{1,50}}\))?, port (\d+)',
    rf'on host "({_HOST})"[^?]{{0,120}} port (\d+)',
    rf"(?:connect to(?: host)?|connecting to) ({_HOST}) port (\d+)",
    r"\('([\w.:-]{1,253})', (\d{2,5})[,)]",
    r"(?<![\w.])(localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]{2,40}\]):(\d{1,5})\b(?!->)",
    r"(?:\bto|\bhost|\btcp|\bfrom|\bserver|ECONN[A-Z]+"
    rf"|ETIMEDOUT) ({_HOST})(?<!\.py):(\d{{2,5}})\b(?![:@])",
)
#: A link to a manual is not the service that failed.
_URL = (
    r"(?i)(?:\burl:?|\buri|to access|\b(?:get|post|put|head|delete|fetch)|request(?:ing| to)"
    r"|connect to|ERR_\w+ at|error for) [\"'(]?([a-z][a-z+]{1,20}://[^\s\"'<>]{1,500})"
)
_NAMED = (
    rf"(?i)(?:resolve host(?:name)?:?|resolve(?= ')|host name|server on|ENOTFOUND|EAI_AGAIN|lookup"
    rf"|UnknownHostException:) [\"']?(?!host|address)({_HOST})"
    r"|(?:on socket \"|unix://|dial unix |connecting to (?:unix socket: )?)(/[\w./-]{1,200}\w)"
)


def of_address(address: object) -> str:
    if type(address) is not tuple or len(address) < 2:
        return ""
    host, port = address[:2]
    if isinstance(host, bytes):
        host = host.decode("ascii", "replace")
    if not (isinstance(host, str) and host and isinstance(port, int) and 0 < port < 65536):
        return ""
    host = host.rpartition("@")[2].strip("[]")[:253]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def of_socket(address: object) -> str:
    """Format a pair of host and port, or the path of a Unix socket."""
    return address if isinstance(address, str) and address.startswith("/") else of_address(address)


def of_url(url: object) -> str:
    with suppress(Exception):
        if isinstance(url, str) or type(url).__name__ == "URL":
            parts = urlsplit(str(url)[:2000])
            # An unescaped "/" or "#" in a password makes the user's name look like the host.
            if "@" in parts.fragment or ("@" in parts.path and "/@" not in parts.path):
                return ""
            port = parts.port or _PORTS.get(parts.scheme)
            return of_address((parts.hostname, port)) or parts.hostname or ""
    return ""


def in_text(text: str) -> str:
    if not any(mark in text for mark in ":'\"."):
        return ""
    for pattern in _PAIRS:
        if found := regex(pattern).search(text):
            return of_address((found[1], int(found[2])))
    return of_url(captured(_URL, text)) or captured(_NAMED, text)


def in_frames(stack: list[FrameType]) -> str:
    """Find the address in use when an error was raised, out to the project's innermost frame."""
    for frame in reversed(stack[-30:]):
        library = is_library(frame.f_code.co_filename)
        with suppress(Exception):
            if found := _in_variables(frame.f_locals):
                return found
        if not library:
            break
    return ""


def _in_variables(variables: Mapping[str, Any]) -> str:
    for name in ("address", "addr", "sockaddr"):
        if found := of_socket(variables.get(name)):
            return found
    # `vars` runs none of the object's properties.
    fields = getattr(variables.get("self"), "__dict__", {})
    for scope in (variables, fields):
        host = scope.get("host") or scope.get("_dns_host") or scope.get("_host")
        if found := of_address((host, scope.get("port") or scope.get("_port"))):
            return found
    if isinstance(target := fields.get("_target"), bytes):  # a gRPC channel's
        return target.decode().rpartition("/")[2].removeprefix("ipv4:").removeprefix("ipv6:")
    return _of_database(fields) or of_url(variables.get("url"))


def _of_database(fields: Mapping[str, Any]) -> str:
    """Find the server of a psycopg, SQLAlchemy or Django connection, which its errors omit."""
    holders = (get(fields, "pgconn"), get(fields, "engine", "url"))
    addresses = [(get(holder, "host"), get(holder, "port")) for holder in holders]
    settings = get(fields, "settings_dict") or get(fields, "db", "settings_dict")
    addresses.append((get(settings, "HOST"), get(settings, "PORT")))
    for host, port in addresses:
        with suppress(TypeError, ValueError):
            if isinstance(port, int | str | bytes) and (found := of_address((host, int(port)))):
                return found
    return ""

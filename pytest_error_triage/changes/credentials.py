"""Keep credentials out of the stored copies of files, and out of the diffs that are shown."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable

_CREDENTIAL_FILE = re.compile(
    r"""(?ix)
    (^|/)( \.env[^/]* | [._]netrc | \.pgpass | \.my\.cnf | \.pypirc | \.npmrc | \.?htpasswd
         | \.git-credentials | \.dockercfg | \.s3cfg | \.boto | id_(rsa|dsa|ecdsa|ed25519)[^/.]*
         | [^/]*kubeconfig[^/]* )$
    | \.(env|pem|key|p8|p12|pfx|jks|jwks?|keystore|keytab|ppk|kdbx|ovpn|tfvars|tfstate)$
    | (^|/)\.(aws|ssh|kube|docker|gnupg)/
    | (?<![a-z])(secrets?|credentials?|passwords?|service.?account)(?![a-z])
    """
)
#: Programs that handle credentials are named after them, too.
_SOURCE = re.compile(r"\.(pyi?|pyx|c|cc|cpp|h|rs|go|js|ts|html|sql|sh)$")
_KEY_MATERIAL = re.compile(
    rb"PRIVATE KEY(?: BLOCK)?-----[\s\S]{0,200}?[A-Za-z0-9+/]{20}"
    rb"|PuTTY-User-Key-File-\d|AGE-SECRET-KEY-1\w{20}|client-key-data: *\S{16}"
    rb'|"kty" *:[^{}]{0,4000}"[dk]" *: *"[\w-]{16}'
)
#: Stands, with a digest, for a line that was not stored.
_WITHHELD = b"\x01withheld "


def is_credential_file(path: str, *versions: bytes | None) -> bool:
    """Judge a whole file, by its name and by the content of each of these versions.

    A few lines from the middle of a key look like nothing that masking could know.
    """
    if _CREDENTIAL_FILE.search(path) and not _SOURCE.search(path):
        return True
    return any(_KEY_MATERIAL.search(data) for data in versions if data)


def without_secrets(data: bytes, mask: Callable[[str], str]) -> bytes | None:
    """Replace each line that holds a secret by its digest. A binary file with one gives None."""
    text = data.decode("utf-8", "replace")
    masked = mask(text)
    if masked == text:
        return data
    if b"\0" in data:
        return None
    # A secret may span lines, so the file is masked whole, and the lines that survive are kept.
    harmless = set(masked.encode().splitlines())
    lines = []
    for line in data.splitlines(keepends=True):
        is_harmless = line.rstrip(b"\r\n").decode("utf-8", "replace").encode() in harmless
        lines.append(line if is_harmless else _stand_in(line))
    return b"".join(lines)


def with_secrets(stored: bytes, sources: Iterable[bytes | None]) -> bytes:
    """Put back each withheld line that one of these other versions of the file still has."""
    if _WITHHELD not in stored:
        return stored
    known = {}
    for source in sources:
        for line in (source or b"").splitlines(keepends=True):
            known[_stand_in(line)] = line
    return b"".join(known.get(line, line) for line in stored.splitlines(keepends=True))


def is_withheld(line: bytes) -> bool:
    return line.startswith(_WITHHELD)


def _stand_in(line: bytes) -> bytes:
    # Enough to tell a file's lines apart, and too short to single out one password among all.
    return _WITHHELD + hashlib.sha256(line.rstrip(b"\r\n")).hexdigest()[:8].encode() + b"\n"

"""Keep the identity of each run, and the files that it had edited."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from pytest_error_triage.model import EditedFile, Invocation, Package, RunIdentity, digest
from pytest_error_triage.model.codec import decode, encode
from pytest_error_triage.model.environments import environment_of
from pytest_error_triage.store.packing import compress, pack, to_blob, unpack

Source = Literal["run", "retry", "import"]
#: Imported runs of one commit that start this close together are taken for shards of one CI run.
BATCH_SECONDS = 3600
#: How the options begin that draw an order or load plugins. Runs that differ in them compare.
_INCIDENTAL = ("--random", "--triage", "-p")


class RunRow(NamedTuple):
    """What is needed to compare two stored runs."""

    id: int
    time: float
    origin: Source
    batch: float
    code: bytes
    #: See `variant_of`.
    variant: str
    #: The commit.
    revision: bytes
    environment: str
    pipeline: str

    @property
    def code_key(self) -> object:
        """A key that runs share only if they ran the same code in the same way.

        A pass here of what failed in CI shows that the machines differ, and no flakiness.
        """
        return (self.code, self.variant, self.is_imported) if self.code else self.id

    @property
    def is_imported(self) -> bool:
        return self.origin == "import"


def bare_identity(time: float) -> RunIdentity:
    return RunIdentity(os.urandom(16).hex(), time)


def variant_of(identity: RunIdentity, invocation: Invocation) -> str:
    """Digest what may rightly give the same code another result: no flake is blamed for these."""
    options = sorted(word for word in invocation.options if not word.startswith(_INCIDENTAL))
    options += (*invocation.python_options, *identity.switches)
    where = dict(identity.conditions).get("platform", "") + identity.environment + identity.job
    return digest(
        identity.python, json.dumps([identity.packages, options]), where + identity.dotenv
    )


def code_key_of(identity: RunIdentity, invocation: Invocation, *, imported: bool) -> object:
    """Give the `RunRow.code_key` of a run that is not stored yet."""
    return to_blob(identity.code), variant_of(identity, invocation), imported


def exist(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM runs LIMIT 1").fetchone())


def number_of(db: sqlite3.Connection, identity: RunIdentity) -> int:
    """Give the number under which a run is stored, or 0 if it is not."""
    query = "SELECT id FROM runs WHERE uid = ?"
    [number] = db.execute(query, (to_blob(identity.id),)).fetchone() or [0]
    return int(number)


def add(
    db: sqlite3.Connection, identity: RunIdentity, origin: Source, invocation: Invocation
) -> RunRow:
    revision, code, time = to_blob(identity.commit), to_blob(identity.code), identity.time
    batch = time
    if origin != "run":
        query = "SELECT batch FROM runs WHERE origin = ? AND revision = ? AND abs(batch - ?) < ?"
        [batch] = db.execute(query, (origin, revision, time, BATCH_SECONDS)).fetchone() or [time]
    edits, packages = _share(db, identity.edits), _share(db, identity.packages)
    variant, environment = variant_of(identity, invocation), str(environment_of(identity))
    rest = pack(encode(identity._replace(edits=(), packages=())))
    row = (to_blob(identity.id), time, origin, batch, revision, code, variant, edits, packages)
    added = db.execute(
        "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (*row, to_blob(invocation.rootdir), rest, environment, identity.pipeline),
    )
    key = added.lastrowid or 0
    return RunRow(key, time, origin, batch, code, variant, revision, environment, identity.pipeline)


def row(db: sqlite3.Connection, run: int | None) -> RunRow | None:
    query = f"SELECT {', '.join(RunRow._fields)} FROM runs WHERE id = ?"
    found = db.execute(query, (run,)).fetchone()
    return RunRow(*found) if found else None


def identities(db: sqlite3.Connection, runs: Iterable[int]) -> dict[int, RunIdentity]:
    """Read the identity of each of these runs that is still kept."""

    @cache
    def shared(kind: Any, key: str) -> tuple[Any, ...]:
        [data] = db.execute("SELECT data FROM lists WHERE digest = ?", (key,)).fetchone() or [None]
        return tuple(kind(*member) for member in unpack(data, ()))

    found = {}
    for run in runs:
        query = "SELECT identity, edits, packages FROM runs WHERE id = ?"
        for data, edits, packages in db.execute(query, (run,)):
            if fields := unpack(data, None):
                found[run] = decode(RunIdentity, fields)._replace(
                    edits=shared(EditedFile, edits), packages=shared(Package, packages)
                )
    return found


def add_contents(
    db: sqlite3.Connection, identity: RunIdentity, contents: Mapping[str, bytes]
) -> None:
    for key in contents.keys() & {edit.digest for edit in identity.edits}:
        if not db.execute("SELECT 1 FROM contents WHERE digest = ?", (key,)).fetchone():
            db.execute("INSERT INTO contents VALUES (?, ?)", (key, compress(contents[key])))


def _share(db: sqlite3.Connection, members: Sequence[tuple[str, str]]) -> str:
    """Store a list once, however many runs have it, and return its key."""
    text = json.dumps(members)
    key = digest(text)
    if not db.execute("SELECT 1 FROM lists WHERE digest = ?", (key,)).fetchone():
        db.execute("INSERT INTO lists VALUES (?, ?)", (key, compress(text.encode())))
    return key

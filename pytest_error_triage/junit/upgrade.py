"""Bring a document that an earlier release wrote into today's form, before it is read.

The first release, e94e774, kept each record as plain JSON: in its testcase's `triage.record`, or in
strict mode in a suite's `triage.record.KEY`. Later ones differ only by fields that have defaults.
"""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from pytest_error_triage.junit.document import PREFIX, properties_of
from pytest_error_triage.junit.properties import add_private
from pytest_error_triage.junit.saved import RecordPacker, SavedRecord, from_json, key_of

_RECORD = f"{PREFIX}record"


def upgrade(document: Element) -> None:
    """Give each suite of the first release the `triage.records` that it would have today."""
    for suite in list(document.iter("testsuite")):
        if any(entry.get("name") == f"{PREFIX}records" for entry in properties_of(suite)):
            continue
        packer = RecordPacker()
        for key, text in _plain_records(suite):
            if entry := from_json(SavedRecord, text):
                packer.add(entry._replace(key=key))
        add_private(suite, "records", packer.close())


def _plain_records(suite: Element) -> Iterator[tuple[str, str]]:
    """Give the key and the JSON of each record, and leave a testcase only its key."""
    for entry in properties_of(suite):
        name = entry.get("name", "")
        if name.startswith(f"{_RECORD}."):
            yield name.removeprefix(f"{_RECORD}."), entry.get("value", "")
    for case in filter(len, suite.findall("testcase")):
        for entry in properties_of(case):
            if entry.get("name") == _RECORD:
                yield key_of(case), entry.get("value", "")
                entry.set("value", key_of(case))

"""What the JUnit file holds. Every other scenario checks its shape and counts too."""

import xml.etree.ElementTree as ET
from collections.abc import Iterator, Mapping

from gauntlet import Scenario


def both_failures_kept(cases: Mapping[str, ET.Element]) -> Iterator[str]:
    text = ET.tostring(cases["test_twice"], encoding="unicode")
    for message in ("WRONG TOTAL", "ROWS LEFT OVER"):
        if message not in text:
            yield f"the testcase does not mention {message!r}"


def properties_of_last_attempt(cases: Mapping[str, ET.Element]) -> Iterator[str]:
    properties = list(cases["test_order"].iter("property"))
    for name, expected in {"owner": ["payments"], "order_id": ["order-2"]}.items():
        values = [entry.get("value") for entry in properties if entry.get("name") == name]
        if values != expected:
            yield f"the suite's property {name} is {values}, expected {expected}"


SCENARIOS = [
    Scenario(
        name="junit_call_and_teardown_fail",
        claim="A test that fails in both call and teardown is one testcase with both messages.",
        files={
            "test_it.py": """
                import pytest

                @pytest.fixture
                def table():
                    yield
                    assert False, "rows left over".upper()

                def test_twice(table):
                    assert False, "wrong total".upper()

                def test_teardown_only(table):
                    pass

                def test_fine():
                    pass
            """
        },
        exit_code=1,
        cases={"test_twice": "red", "test_teardown_only": "error", "test_fine": "passed"},
        inspect=both_failures_kept,
    ),
    Scenario(
        name="junit_control_characters",
        claim="Characters that XML forbids, in any attempt's error or output, break nothing.",
        files={
            "test_it.py": r"""
                from probe import note

                NOISE = "\x00\x08\x1b[31m \ufffe ]]> <a & b>"

                def lose_connection():
                    print(NOISE)
                    raise ConnectionResetError(104, f"Connection reset by peer: {NOISE}")

                def test_recovers():
                    if note("recovers") == 1:
                        lose_connection()

                def test_down():
                    note("down")
                    lose_connection()

                def test_bug():
                    assert False, NOISE
            """
        },
        args="-o junit_logging=all",
        exit_code=1,
        cases={"test_recovers": "passed", "test_down": "failure", "test_bug": "failure"},
        counts={"recovers": 2, "down": 4},
    ),
    Scenario(
        name="junit_suite_own_properties",
        claim="A property set at collection survives, and record_property is not doubled.",
        files={
            "conftest.py": """
                def pytest_collection_modifyitems(items):
                    for item in items:
                        item.user_properties.append(("owner", "payments"))
            """,
            "test_it.py": """
                from probe import reset, note

                def test_order(record_property):
                    record_property("order_id", f"order-{note('order')}")
                    reset("submit")
            """,
        },
        args="-o junit_family=xunit1",
        exit_code=0,
        cases={"test_order": "passed"},
        events="order, submit, order, submit",
        inspect=properties_of_last_attempt,
    ),
]

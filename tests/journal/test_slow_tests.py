"""Naming a slow test does not change what it does."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a wait")

WAITS = """
    import ctypes, threading

    libc = ctypes.CDLL(None)

    def test_sleep():
        assert libc.sleep(4) == 0

    def test_poll():
        assert libc.poll(None, 0, 4000) == 0

    def test_lock():
        threading.Event().wait(4)
"""


def test_a_native_wait_is_named_but_not_ended_and_a_lock_still_shows_its_line(project):
    project.write({"test_a.py": WAITS, "triage.yaml": "hangs: {slow_after: 0.5}"})
    assert project.run() == 0
    slow = [line for line in project.output.splitlines() if "SLOW test_a.py::" in line]
    assert [line.split()[2] for line in slow] == [
        "test_a.py::test_sleep",
        "test_a.py::test_poll",
        "test_a.py::test_lock",
    ]
    assert slow[-1].endswith(", at test_a.py:12")

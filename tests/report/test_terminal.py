import io
import re
from pathlib import Path

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.model import Attempt, Failure, Frame, Record, RunResults, Stop
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.report.console import console_for
from pytest_error_triage.report.terminal import render


def failed(error, path="shop/api.py", line=1):
    return (Failure("call", Classifier().verdict(error), (Frame(path, line),)),)


def drawn(records, verbosity=0, encoding="utf-8", colour=False):
    file = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    report = Recorder(Path("nowhere"), None).record(RunResults(records=records))
    return render(report, console_for(file, colour=colour, width=80), verbosity)


DOWN = failed("ConnectionRefusedError: connect to localhost:5432: connection refused")
MIXED = [
    Record("tests/test_a.py::test_a", (Attempt(failed(ZeroDivisionError("by zero"), line=7)),)),
    Record(
        "tests/test_db.py::test_a",
        tuple(Attempt(DOWN, waited=wait) for wait in (0, 1, 2, 4)),
        Stop.RETRIES,
    ),
    Record("tests/test_db.py::test_b", (Attempt(DOWN),), Stop.BREAKER),
    Record(
        "tests/test_api.py::test_list",
        (Attempt(failed(ConnectionResetError(104, "reset"))), Attempt(waited=1)),
    ),
]


def test_the_report_as_it_is_drawn():
    assert drawn(MIXED) == Path(__file__).with_name("terminal.txt").read_text()


def test_each_level_of_verbosity_says_more():
    result, gist, usual, everything = (drawn(MIXED, level) for level in (-2, -1, 0, 1))
    assert len(result.splitlines()) == 2
    assert len(result) < len(gist) < len(usual) < len(everything)
    assert "Escalation" in gist
    assert "tests/test_db.py::test_b" in everything


@pytest.mark.parametrize("error", [ValueError, PermissionError, ConnectionResetError])
def test_500_causes_take_about_one_screen(error):
    path = "a/very/long/path/" * 5 + "module.py"
    records = [
        Record(f"{path}::test_{n}", (Attempt(failed(error(f"word {n} " * 90), path, n + 1)),))
        for n in range(500)
    ]
    records += [MIXED[-1]._replace(nodeid=f"{path}::blip_{n}") for n in range(100)]
    lines = drawn(records).splitlines()
    assert len(lines) <= 60
    assert all(line.startswith(f"    pytest {path}::") for line in lines if len(line) > 80)
    assert re.search(r"and 49\d more causes", "\n".join(lines))


def test_text_stays_text_also_on_an_ascii_terminal():
    error = ValueError("[bold]値[/] \x1b]0;title\x07 \u202e")
    text = drawn([Record("test_値.py::test[\x1b[2J]", (Attempt(failed(error)),))], 1, "ascii")
    assert text.isascii()
    assert all(line.isprintable() and len(line) <= 80 for line in text.splitlines())
    assert r"[bold]\u5024[/]" in text


def test_colour_changes_nothing_else():
    coloured = drawn(MIXED, colour=True)
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured).split() == drawn(MIXED).split()


def test_no_line_is_a_command_to_a_ci_service():
    error = ValueError("##[error]one " + "::error::two " * 20)
    text = drawn([Record("test", (Attempt(failed(error)),)), MIXED[-1]._replace(nodeid="::stop::")])
    assert "##[" not in text
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())

"""What all commands share: help, exit statuses, and output that cannot be written."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_error_triage.cli import arguments, main

COMMAND = [sys.executable, "-m", "pytest_error_triage"]


def test_help_names_every_command_under_a_question_and_each_has_its_own(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    lines = capsys.readouterr().out.splitlines()
    assert lines[lines.index("Why does it fail?") + 1].split()[0] == "explain"
    assert max(map(len, lines)) <= 80
    for name in arguments.COMMANDS:
        assert any(line.startswith(f"  {name} ") for line in lines)
        with pytest.raises(SystemExit, match="0"):
            main([name, "--help"])
        assert capsys.readouterr().out.startswith(f"usage: error-triage {name} ")


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["lst"], "no command 'lst'; did you mean 'list'?"),
        (["retry", "@absent"], "No such file"),
    ],
)
def test_bad_usage_is_status_2(capsys, argv, message):
    with pytest.raises(SystemExit, match="2"):
        main(argv)
    assert message in capsys.readouterr().err


def test_the_bare_command_says_how_to_begin_and_creates_nothing(pytester, capsys):
    pytester.makeini("[pytest]")
    assert main([]) == 0
    assert "  pytest --triage\n" in capsys.readouterr().out
    assert not (pytester.path / ".triage").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_the_status_is_true_wherever_the_output_goes(pytester, triaged, monkeypatch, capsys):
    pytester.makepyfile(test_it="def test_it(): assert 0")
    triaged()
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed, Path("/dev/full").open("w") as full:
        for sink, argv, status in [
            (closed, ["retry", "--all"], 1),
            (closed, ["explain", "test_it.py::test_it"], 0),
            (closed, ["explain", "absent"], 2),
            (full, ["retry", "--all"], 1),
        ]:
            assert subprocess.run([*COMMAND, *argv], stdout=sink, stderr=sink).returncode == status
        done = subprocess.run([*COMMAND, "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "error-triage: cannot write the output: No space left on device\n"

    monkeypatch.setattr("tempfile.tempdir", str(pytester.path / "unwritable"))
    assert main(["retry", "--all"]) == 2
    assert "unwritable" in capsys.readouterr().err
    (pytester.path / ".triage" / "triage.db").write_text("rubbish" * 999)
    assert (main(["list"]), main(["list"])) == (2, 0)
    assert "it is kept as triage.db.corrupt-" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_ids_is_read_as_an_editor_or_powershell_saves_it(tmp_path, encoding):
    (tmp_path / "ids").write_bytes("a.py::test[é b] \r\n\r\n5d1c0e\r\n \r\n".encode(encoding))
    assert arguments.parse(["why", f"@{tmp_path / 'ids'}"]).ids == ["a.py::test[é b]", "5d1c0e"]

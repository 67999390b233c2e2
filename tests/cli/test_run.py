import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_error_triage.cli import main
from pytest_error_triage.command.long_output import KEPT_BYTES
from pytest_error_triage.command.run import CommandRunner
from pytest_error_triage.command.transcript import Transcript
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.masking import Masker

SAMPLES = Path(__file__).parent / "samples"
TRIAGE = (sys.executable, "-m", "pytest_error_triage", "run")
PRELUDE = """\
import os, signal, socket, sys, time
with open("runs", "a") as log:
    log.write("x")
runs = os.path.getsize("runs")
"""
RESET = "raise ConnectionResetError(104, 'Connection reset by peer')"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


class Run(NamedTuple):
    status: int
    runs: int
    out: str
    err: str
    report: dict


@pytest.fixture(autouse=True)
def project(pytester):
    pytester.makefile(".ini", pytest="[pytest]")


def script(code):
    Path("job.py").write_text(PRELUDE + code)
    return sys.executable, "job.py"


def runs():
    return Path("runs").stat().st_size


def cards():
    return Store(Path(".triage")).cards()


def retry(card):
    runner = CommandRunner(Path.cwd(), Settings(), Masker({}), Store(Path(".triage")), print)
    # A page calls it from a thread, which cannot catch signals.
    with ThreadPoolExecutor() as pool:
        return pool.submit(runner.retry, card).result().status


@pytest.fixture
def run(capfd):
    def run(code, *options, arguments=()):
        flags = ("--delay=0.01", "--report=out.json", *options)
        status = main(["run", *flags, "--", *script(code), *arguments])
        return Run(status, runs(), *capfd.readouterr(), json.loads(Path("out.json").read_text()))

    return run


def start(code, *options, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    command = [*TRIAGE, *options, "--", *script(code)]
    return subprocess.Popen(command, start_new_session=True, **streams)


def test_a_command_that_passes_is_left_as_it_is(run):
    ran = run("print(sys.argv[1:]); sys.stderr.write('note')", arguments=["$HOME; *", "--", "-v"])
    assert (ran.status, ran.out.strip(), ran.err) == (0, "['$HOME; *', '--', '-v']", "note")
    assert not Path(".triage").exists()


def test_a_command_whose_connection_is_reset_twice_recovers(run):
    def serve():
        for reset in (True, True, False):
            with server.accept()[0] as connection:
                connection.recv(1)
                if reset:
                    connection.setsockopt(
                        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                    )

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        ran = run(f"s = socket.create_connection({server.getsockname()}); s.send(b'x'); s.recv(1)")
    assert (ran.status, ran.runs, ran.report["result"]) == (0, 3, "success")
    assert [a["waited"] for a in ran.report["recovered"][0]["attempts"]] == [0, 0.01, 0.02]
    assert "attempt 3 of 4 in 0.02 s" in ran.err
    assert cards() == []


@pytest.mark.parametrize(
    ("options", "attempts", "stop"),
    [((), 4, "retries"), (("--retries=1",), 2, "retries"), (("--budget=0.035",), 3, "budget")],
)
def test_a_lasting_transient_failure_is_escalated(run, options, attempts, stop):
    ran = run(RESET, *options)
    assert (ran.status, ran.runs) == (1, attempts)
    assert ran.report["causes"][0]["tests"][0]["stop"] == stop
    assert "Escalation" in ran.err


@pytest.mark.parametrize(
    ("tool", "places"),
    [
        ("tsc", ["src/total.ts:1", "src/total.ts:2"]),
        ("mypy", ["src/total.py:1"]),
        ("gcc", ["src/total.c:2"]),
        ("go", ["broken/total.go:4"]),
        ("rust", ["src/main.rs:2"]),
        ("node", ["src/cart.js:2"]),
        ("jest", ["jest/cart.test.js:7", "src/cart.js:2"]),
    ],
)
def test_a_compilers_or_runners_error_has_its_line_and_is_not_rerun(run, tool, places):
    output = (SAMPLES / f"{tool}.txt").read_bytes()
    Path("output").write_bytes(output.replace(b"/builds/shop", bytes(Path.cwd())))
    ran = run("sys.stdout.buffer.write(open('output', 'rb').read()); sys.exit(7)")
    assert (ran.status, ran.runs, len(cards())) == (7, 1, 1)
    assert sorted(c["where"] for c in ran.report["causes"] if c["fix_plan"]) == places
    assert all(place in ran.err for place in places)


DROPPED = "'Error: connection reset by peer'"
FLOOD = f"print('compiling\\n' * {KEPT_BYTES // 2})"


@pytest.mark.parametrize(
    "code",
    [
        f"print({DROPPED}); raise KeyError('price')",
        f"print({DROPPED}); sys.exit('the totals differ')",
        f"print({DROPPED}, file=sys.stderr); print('Error: the totals differ'); sys.exit(1)",
        f"print({DROPPED}, file=sys.stderr); time.sleep(0.2); print('totals differ'); sys.exit(1)",
        f"print('AssertionError: 1 != 2'); {RESET}",
        f"print('AssertionError: 1 != 2'); {FLOOD}; {RESET}",
        "assert 0, 'connection reset by peer'",
        "sys.exit(1)",
    ],
)
def test_a_transient_failure_on_the_way_or_a_failed_assertion_is_never_rerun(run, code):
    ran = run(code)
    assert (ran.status, ran.runs, ran.report["causes"][0]["category"]) == (1, 1, "VALIDATION")


@pytest.mark.parametrize(
    "code",
    [
        f"print('settings.ini not found, using the defaults'); {RESET}",
        f"print('warning: this option is old', file=sys.stderr); print({DROPPED}); sys.exit(1)",
        f"{FLOOD}; sys.stdout.buffer.write(b'\\xff\\0'); {RESET}",
    ],
)
def test_a_final_transient_error_is_rerun_whatever_came_before(run, code):
    assert run(code, "--retries=1").runs == 2


def test_output_is_streamed_while_the_command_runs():
    with start("print('ready'); print(input())", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"ready"
        assert process.communicate(b"go\n", timeout=30)[0].strip() == b"go"


@pytest.mark.parametrize(
    ("rows", "is_closed", "status", "attempts"),
    [(b"a row", True, 1, 1), (b"", False, 1, 1), (b"", True, 0, 2)],
)
def test_a_command_is_not_rerun_without_its_piped_input(rows, is_closed, status, attempts):
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe, os.fdopen(writing, "wb", buffering=0) as producer:
        producer.write(rows)
        if is_closed:
            producer.close()
        process = start(f"if runs == 1: {RESET}", "--delay=0", stdin=pipe)
        said = b" ".join(process.communicate(timeout=60)[1].split())
    assert (process.returncode, runs()) == (status, attempts)
    assert (b"its input is a pipe" in said) == (attempts == 1)


def test_every_attempt_reads_a_redirected_input_from_its_start():
    Path("input").write_text("order")
    with Path("input").open() as file:
        process = start(f"print(input())\nif runs == 1: {RESET}", "--delay=0", stdin=file)
    assert process.communicate(timeout=30)[0].split() == [b"order", b"order"]


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_is_passed_on_and_nothing_is_rerun(name):
    process = start(
        f"def leave(*_):\n    print({DROPPED}); sys.exit(9)\n"
        f"signal.signal(signal.{name}, leave); print('ready'); time.sleep(30)"
    )
    process.stdout.readline()
    process.send_signal(getattr(signal, name))
    process.communicate(timeout=30)
    assert (process.returncode, runs(), cards()) == (9, 1, [])


@posix
def test_a_signal_ends_a_wait_and_the_failure_is_kept():
    process = start(RESET, "--delay=50")
    next(line for line in process.stderr if b"attempt 2" in line)
    process.terminate()
    process.communicate(timeout=30)
    assert (process.returncode, runs(), len(cards())) == (128 + signal.SIGTERM, 1, 1)


@posix
def test_a_command_that_was_killed_is_not_rerun(run):
    ran = run(f"print({DROPPED}); os.kill(os.getpid(), signal.SIGKILL)")
    assert (ran.status, ran.runs) == (137, 1)


@posix
def test_a_daemon_that_keeps_the_output_open_is_not_waited_for():
    code = "if os.fork() == 0: input()"
    with start(code, stdin=subprocess.PIPE) as process:
        assert process.wait(30) == 0


def test_a_failure_becomes_one_card_which_retry_runs_again_in_its_folder(run, monkeypatch):
    top = Path.cwd()
    Path("web").mkdir()
    monkeypatch.chdir("web")
    for _ in range(2):
        run("if runs < 4: raise KeyError('price')")
    monkeypatch.chdir(top)
    [card] = cards()
    assert (card.runs, str(card.record.failure.where)) == (2, "web/job.py:5")
    assert retry(card) == 1
    assert [again.id for again in cards()] == [card.id]
    assert retry(card) == 0
    assert cards() == []


def test_a_secret_is_not_stored_so_retry_asks_for_the_command(run):
    code = "if runs == 1: sys.exit(f'no entry with password={sys.argv[2]}')"
    ran = run(code, arguments=["--password", "hunter2"])
    [card] = cards()
    assert card.invocation.options[-2:] == ("--password", "***")
    assert "hunter2" not in f"{ran.report}{Path('.triage/triage.db').read_bytes()}"
    with pytest.raises(Refusal, match="held a secret"):
        retry(card)
    assert run(code, arguments=["--password", "another1"]).runs == 2
    assert cards() == []


def test_a_secret_in_an_argument_is_masked_where_the_command_prints_it(run):
    ran = run("sys.exit('refused ' + sys.argv[1][-7:])", arguments=["DB_PASSWORD=hunter2"])
    assert "refused ***" in str(ran.report)
    assert b"hunter2" not in Path(".triage/triage.db").read_bytes()


def test_a_store_that_cannot_be_used_leaves_the_status_alone(run):
    Path(".triage").write_text("a file")
    ran = run("sys.exit(5)")
    assert (ran.status, ran.err.count("error-triage: cannot use")) == (5, 1)


def test_no_card_is_kept_with_the_state_off(run):
    assert run("sys.exit(5)", "--state=off").status == 5
    assert not Path(".triage").exists()


def test_on_github_the_error_is_annotated_at_its_line(run, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    ran = run("print('no line end', end=''); raise KeyError('price')")
    assert ran.out.splitlines()[1].startswith("::error file=job.py,line=5,")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--"], "no command to run"), (["--", "no such tool"], "cannot run 'no such tool'")],
)
def test_a_command_that_cannot_start_is_a_usage_error(capfd, arguments, message):
    assert main(["run", *arguments]) == 2
    assert message in capfd.readouterr().err


@pytest.mark.parametrize("flag", ["--retries=-1", "--delay=nan", "--budget=inf", "--report=a.txt"])
def test_a_bad_flag_is_refused_before_the_command_runs(flag):
    with pytest.raises(SystemExit, match="2"):
        main(["run", flag, "--", *script("")])
    assert not Path("runs").exists()


@posix
def test_ctrl_c_in_a_terminal_reaches_the_command_once():
    import fcntl
    import termios

    keyboard, terminal = os.openpty()
    process = start(
        "seen = []; signal.signal(signal.SIGINT, lambda *_: seen.append(1)); print('ready')\n"
        "while not seen: time.sleep(0.01)\n"
        "time.sleep(0.3); sys.exit(10 + len(seen))",
        stdin=terminal,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    process.stdout.readline()
    os.write(keyboard, b"\x03")
    process.communicate(timeout=30)
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == 11


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return os.fdopen(writer, "w")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("sink", [closed_pipe, lambda: Path("/dev/full").open("w")])  # noqa: SIM115
def test_output_that_cannot_be_written_leaves_the_status_alone(sink, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    with sink() as stream:
        process = start("sys.exit(3)", "--report=job.py/out.json", stdout=stream, stderr=stream)
    assert process.wait(30) == 3


@posix
@pytest.mark.parametrize("before", ["", "signal.signal(signal.SIGPIPE, signal.SIG_DFL)"])
def test_a_command_that_a_closed_pipe_ended_is_neither_rerun_nor_blamed(before):
    with closed_pipe() as stream:
        process = start(f"{before}\nwhile True: print('y')", "--delay=0", stdout=stream)
    assert b"triage" not in process.communicate(timeout=30)[1].replace(bytes(Path.cwd()), b"")
    assert (process.returncode != 0, runs(), cards()) == (True, 1, [])


@posix
@pytest.mark.parametrize("command", [["no such tool"], ["sh", "-c", "kill $PPID; exec sleep 9"]])
def test_a_run_without_a_result_leaves_no_report_that_says_success(command):
    Path("out.json").write_text('{"result": "success"}')
    assert subprocess.run([*TRIAGE, "--report=out.json", "--", *command]).returncode
    assert not Path("out.json").exists()


def test_a_fault_in_reading_the_output_leaves_the_status_alone(run, monkeypatch):
    monkeypatch.setattr(Transcript, "failures", lambda *_: 1 / 0)
    ran = run("print('no'); sys.exit(5)")
    assert (ran.status, ran.report["result"]) == (5, "failed")
    assert "cannot read the command's output: ZeroDivisionError" in ran.err


def test_a_damaged_store_is_set_aside_and_the_failure_is_kept(run):
    Path(".triage").mkdir()
    Path(".triage/triage.db").write_text("not a database\n" * 100)
    assert (run("sys.exit(5)").status, len(cards())) == (5, 1)

"""The program of a prepared interpreter. `interpreter.py` is the other side.

The two talk over a socket. The program says when it is ready, and is then sent requests. A template
answers each with its fork's exit status. An empty line, or the end of the stream, stops a fork.
"""

from __future__ import annotations

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import sys
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, cast

from pytest_error_triage.experiment import supervisor
from pytest_error_triage.experiment.warm import imports
from pytest_error_triage.experiment.warm.imports import ImportList, Places
from pytest_error_triage.experiment.warm.preload import Preloader

if TYPE_CHECKING:
    from pytest_error_triage.experiment.warm.shelf import Shelf

#: As with the `pytest` script, the working folder is not importable.
START = f"import sys; sys.path[:] = filter(None, sys.path); import {__name__} as p; p.main()"


class Role(str, Enum):
    #: Runs one trial as a cold interpreter would, and lists its imports.
    FIRST = "first"
    #: Loads the listed imports, and forks for each trial.
    TEMPLATE = "template"
    #: Loads them, and runs one trial itself.
    SPARE = "spare"


class Request(NamedTuple):
    arguments: list[str]
    as_module: bool
    cwd: str
    #: The values of `imports.PER_TRIAL`.
    variables: dict[str, str | None]
    grace: float
    #: The files for what it prints, and for a `Refusal`.
    output: str
    refusal: str


class Refusal(NamedTuple):
    """Why a trial has to run cold."""

    reason: str
    #: The modules that were loaded in advance, and should not have been. There are none where
    #: the run merely ended early.
    modules: list[str]


def main() -> None:
    role, channel = Role(sys.argv[1]), int(sys.argv[2])
    listed, places = ImportList(Path(sys.argv[3])), Places(sys.argv[4])
    redirect = _Redirect()
    # pytest would warn that it cannot rewrite a plugin which has been imported already.
    for name in list(sys.modules):
        if imports.package_of(name) == imports.OWN_PACKAGE:
            del sys.modules[name]

    shelf = None if role is Role.FIRST else _preload(listed, places)
    os.write(channel, b"ready\n")
    request = _fork_for_each(channel) if role is Role.TEMPLATE else _next_request(channel)
    os.close(channel)

    _enter(request)
    redirect.refresh()
    if shelf:
        _serve(shelf, request)
    else:
        listed.record(places)
    _run_pytest(request)


def _preload(listed: ImportList, places: Places) -> Shelf:
    environ = dict(os.environ)
    importlib.import_module("pytest")
    for module in list(sys.modules.values()):
        file = getattr(module, "__file__", None) or ""
        if places.is_in_project(file):
            sys.exit(f"{file} is loaded as Python starts, so no fork could load it afresh")
    preloader = Preloader(listed.follow(), listed.excluded(), places)
    preloader.run()
    if preloader.spoilt:
        # An import cannot be taken back. The list of exclusions only grows, so this ends.
        print(*(f"{name}: {why}" for name, why in preloader.spoilt.items()), sep="\n", flush=True)
        listed.exclude(preloader.excluded)
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environ)
    sys.stdout.flush()
    sys.stderr.flush()
    # A collection in a fork would write to every object, and so copy all the memory.
    gc.freeze()
    return preloader.shelf


def _next_request(channel: int) -> Request:
    """Wait for a request, and exit if none will come."""
    with os.fdopen(channel, "rb", buffering=0, closefd=False) as stream:
        # Its length comes first, so that the empty line which may follow it is left unread.
        while (size := stream.readline()) == b"\n":
            pass
        text = b""
        while size and len(text) < int(size) and (more := stream.read(int(size) - len(text))):
            text += more
    if not size or len(text) < int(size):
        os._exit(0)
    return Request(*json.loads(text))


def _fork_for_each(channel: int) -> Request:
    """Serve requests. This returns only in the process that is to run one.

    Between the template and that process stands a keeper, which does the supervisor's job. That
    takes a thread, and the template must have none.
    """
    # An interrupt for all of us must leave the keeper the time to let fixtures clean up.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    while True:
        request = _next_request(channel)
        if keeper := os.fork():
            if os.waitpid(keeper, 0)[1] != 0:
                os._exit(1)  # Our own supervisor now ends what the keeper has left.
            continue
        supervisor.adopt_orphans()
        if (trial := os.fork()) == 0:
            os.setpgid(0, 0)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            return request
        with suppress(OSError):
            os.setpgid(trial, trial)  # Either of the two may get there first.
        status = supervisor.wait_for(trial, channel, request.grace)
        with suppress(ConnectionError):
            os.write(channel, f"{status}\n".encode())
        os._exit(0)


def _enter(request: Request) -> None:
    """Become the process that a cold start would have been."""
    with Path(request.output).open("wb") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.chdir(request.cwd)
    changed = {name: new for name, new in request.variables.items() if os.environ.get(name) != new}
    imports.set_variables(changed)
    importlib.invalidate_caches()
    if request.as_module and not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, str(Path.cwd()))


class _Redirect:
    """In the scratch copy, `redirect.py` reads a plan as Python starts. Each trial has its own."""

    def __init__(self) -> None:
        self._module = cast(Any, sys.modules.get("sitecustomize"))
        self._plan = self._read_plan()
        if self._plan:
            sys.modules[self._module.LINKS].load_ahead()

    def _read_plan(self) -> bytes:
        name = getattr(self._module, "PLAN", None)
        file = getattr(self._module, "__file__", None)
        return Path(file).with_name(name).read_bytes() if file and name == "plan.json" else b""

    def refresh(self) -> None:
        if not self._plan:
            return
        if self._read_plan() != self._plan:
            sys.meta_path[:] = [f for f in sys.meta_path if f.__module__ != "sitecustomize"]
            importlib.reload(self._module)
        sys.modules[self._module.LINKS].begin_trial()


def _serve(shelf: Shelf, request: Request) -> None:
    """Hand out the shelf's modules, and see that the run has imported them all by its first test.

    An import may have changed other modules. A run that lacks it must not have that change.
    """
    # It is opened now, because the project may fake the file system.
    refusal = os.open(request.refusal, os.O_WRONLY | os.O_CREAT)
    has_begun = False

    def refuse(reason: str, modules: list[str]) -> None:
        os.write(refusal, f"{json.dumps(Refusal(reason, modules))}\n".encode())

    def give_up(reason: str, modules: list[str]) -> NoReturn:
        refuse(reason, modules)
        os._exit(1)

    def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
        nonlocal has_begun
        if event == "os.putenv" and not has_begun:
            has_begun = os.fsdecode(arguments[0]) == imports.CURRENT_TEST
            if has_begun and (unused := shelf.unused()):
                give_up(f"{unused[0]}: it is not imported", unused)

    def on_exit() -> None:
        if not has_begun and (unused := shelf.unused()):
            refuse(f"{unused[0]}: the run ended before importing it", [])

    shelf.serve(give_up)
    sys.addaudithook(on_audit)
    atexit.register(on_exit)


def _run_pytest(request: Request) -> None:
    sys.argv = ["-c", *request.arguments]
    if request.as_module:
        runpy.run_module("pytest", run_name="__main__", alter_sys=True)
    else:
        sys.exit(importlib.import_module("pytest").main())

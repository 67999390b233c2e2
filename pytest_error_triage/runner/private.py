"""Hold every use of the private API of pytest and its plugins, each with its purpose."""

from __future__ import annotations

import argparse
import copy
import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, GeneratorType, MethodType
from typing import Any, TextIO

import pytest

from pytest_error_triage.classify import unpatched
from pytest_error_triage.classify.objects import stack_of


def divert(session: Any, hooks: Callable[[Path], Any], teardown: Callable[[Any], None]) -> None:
    """Route a test's hook calls and its teardown through us, to hold reports and fixtures."""
    session.gethookproxy = hooks
    session._setupstate.teardown_exact = teardown


def undiverted(session: Any) -> tuple[Callable[[Path], Any], Callable[[Any], None]]:
    """Give what `divert` replaces. The second tears down all that its argument does not need."""
    return session.gethookproxy, session._setupstate.teardown_exact


class ItemSnapshot:
    """Puts a test back as it was before its first attempt."""

    def __init__(self, item: Any) -> None:
        self._item = item
        self._properties = item.user_properties[:]
        self._markers = item.own_markers[:]
        self._function = getattr(item, "_obj", None)
        # doctest empties an example's globals when it has run.
        self._globals = dict(item.dtest.globs) if hasattr(item, "dtest") else None

    def restore(self) -> None:
        item, function = self._item, self._function
        item.user_properties[:] = self._properties
        item.own_markers[:] = self._markers
        item._report_sections.clear()
        vars(item).pop("_excinfo", None)
        if self._globals is not None:
            item.dtest.globs = dict(self._globals)
        if hasattr(item, "addSuccess"):
            # A TestCase cannot run twice. Releases differ in what its teardown forgets.
            vars(item).pop("_instance", None)
            item._obj = None
            item._obj = item.obj
        elif isinstance(function, MethodType):
            # pytest keeps one instance of a test class for each item.
            if isinstance(item.parent, pytest.Class) and not isinstance(function.__self__, type):
                item._instance = item.parent.newinstance()  # type: ignore[no-untyped-call]
                function = MethodType(function.__func__, item._instance)
            item._obj = function
        if isinstance(item, pytest.Function) and item.cls:
            _allow_another_executor(getattr(item.cls, item.originalname, None))
        forget_failed_subtests(item.config, item)


def copy_item(item: pytest.Item) -> pytest.Item:
    """Copy a test that has not run yet, so that the copy gets fixtures of its own."""
    twin = copy.copy(item)
    if hasattr(twin, "_request"):
        twin._request = False  # as after a run, so that pytest makes a new request
    return twin


def forget_failed_subtests(config: Any, test: Any) -> None:
    """Keep pytest 9 from failing a test for its subtests. `test` is an item or its report."""
    key = getattr(sys.modules.get("_pytest.subtests"), "failed_subtests_key", None)
    for name in (test.nodeid, getattr(test, "id", None)):  # 9.2 counts them by `id`
        config.stash.get(key, {}).pop(name, None)


def parameter_values(item: Any) -> tuple[list[object], list[object]]:
    """Give a test's own parameters, and those that it shares with a wider scope."""
    own: list[object] = []
    shared: list[object] = []
    scopes = getattr(item.callspec, "_arg2scope", {})
    for name, value in item.callspec.params.items():
        is_own = name not in scopes or scopes[name].value == "function"
        (own if is_own else shared).append(value)
    return own, shared


def monkeypatched_values(item: Any) -> list[object]:
    """Give what the `monkeypatch` fixture has put in place for this test."""
    patch = (getattr(item, "funcargs", None) or {}).get("monkeypatch")
    patched = getattr(patch, "_setattr", ())
    return [unpatched.inspect.getattr_static(target, name, None) for target, name, *_ in patched]


def fixture_variables(item: Any) -> list[object]:
    """Give the values of a test's fixtures, and what they keep for their teardown."""
    kept = list((getattr(item, "funcargs", None) or {}).values())
    for fixture in _active_fixtures(item):
        for finalizer in fixture._finalizers:
            if type(finalizer) is MethodType:  # `request.addfinalizer(server.kill)`
                kept.append(finalizer.__self__)
            # A fixture that yields is resumed by a `partial` that holds its generator.
            for argument in finalizer.args if type(finalizer) is partial else ():
                if type(argument) is GeneratorType and argument.gi_frame:
                    kept += argument.gi_frame.f_locals.values()
    return kept


def wider_fixture_code(item: Any) -> list[CodeType]:
    """Give the code of a test's fixtures that outlive it."""
    wider = [fixture for fixture in _active_fixtures(item) if fixture.scope != "function"]
    return [fixture.func.__code__ for fixture in wider if hasattr(fixture.func, "__code__")]


def _active_fixtures(item: Any) -> list[Any]:
    return list(getattr(getattr(item, "_request", None), "_fixture_defs", {}).values())


def first_user(request: Any) -> pytest.Item:
    """Give the test for which a fixture was set up, from the request that tears it down."""
    return request._pyfuncitem  # type: ignore[no-any-return]


def _allow_another_executor(test: Any) -> None:
    """Let a second instance call a Hypothesis method, in the way that its own plugin does."""
    if settings := getattr(test, "_hypothesis_internal_use_settings", None):
        checks = sys.modules["hypothesis"].HealthCheck
        exempt = {*settings.suppress_health_check, getattr(checks, "differing_executors", None)}
        vars(test)["_hypothesis_internal_use_settings"] = type(settings)(
            settings, suppress_health_check=exempt - {None}
        )


def unreported_errors(item: Any) -> list[BaseException]:
    """Give the errors of a unittest case for which pytest had no phase left to report them in."""
    return [info.value for info in getattr(item, "_excinfo", None) or ()]


def fixtures_at_work(error: BaseException, method: str) -> Iterator[tuple[Any, Any]]:
    """Yield each fixture, with its request, that an error left in "execute" or in "finish"."""
    for frame in stack_of(error):
        if frame.f_code.co_name == method and frame.f_globals.get("__name__") == "_pytest.fixtures":
            yield frame.f_locals["self"], frame.f_locals["request"]


def ended_shared_fixture(error: BaseException) -> bool:
    """Tell whether an error came from the teardown of a fixture that is wider than its test."""
    return any(fixture.scope != "function" for fixture, _ in fixtures_at_work(error, "finish"))


def undo_failed_setups(
    item: Any, fixtures: Mapping[Any, Any], tear_down: Callable[[Any], None]
) -> list[Callable[[], None]]:
    """Give the steps that make failed wider fixtures and collectors set up again.

    pytest would otherwise replay their exceptions from memory.
    """
    stack = item.session._setupstate.stack
    broken = next((node for node, (_, error) in stack.items() if error), item)
    failed = [f for f in fixtures if f.cached_result and f.cached_result[2] is not None]
    return [partial(tear_down, broken.parent), *(partial(f.finish, fixtures[f]) for f in failed)]


def teardown_call(item: Any, work: Callable[[], None]) -> pytest.CallInfo[None]:
    """Do a late part of a test's teardown, with its output captured like the rest."""
    capture = item.config.pluginmanager.getplugin("capturemanager")
    with capture.item_capture("teardown", item) if capture else nullcontext():
        stops = (pytest.exit.Exception, KeyboardInterrupt)
        return pytest.CallInfo.from_call(work, "teardown", reraise=stops)


def uncaptured(config: pytest.Config) -> AbstractContextManager[object]:
    """Reach the real terminal while pytest is capturing output."""
    capture = config.pluginmanager.getplugin("capturemanager")
    return capture.global_and_fixture_disabled() if capture else nullcontext()


def collection_error(report: Any) -> BaseException | None:
    """Give the live exception of a collector, which its report holds until it is logged."""
    info = getattr(getattr(report, "call", None), "excinfo", None)
    return info.value if info else None


def is_imported(collector: Any) -> bool:
    """Tell whether a module was imported whole, and only the collection of its tests failed."""
    return getattr(collector, "_obj", None) is not None


def load_conftests_again(config: Any) -> None:
    """Load them directly: the hook would register pytest's capture plugin a second time."""
    config.pytest_load_initial_conftests(config)


def failed_conftest(error: BaseException | None) -> Path | None:
    """Give the file, if this is pytest's ConftestImportFailure."""
    return getattr(error, "path", None) if type(error).__name__ == "ConftestImportFailure" else None


def loaded_conftests(config: Any) -> Iterator[Path]:
    """Give the conftest files that were imported, whose cards can be resolved."""
    return (Path(module.__file__) for module in config.pluginmanager._conftest_plugins)


def option_actions(config: Any) -> dict[str, argparse.Action]:
    """Give each flag's definition, to tell its values from the paths that follow it."""
    parser = getattr(config._parser, "optparser", None) or config._parser._getparser()
    return dict(parser._option_string_actions)


def junit_writer(config: pytest.Config) -> Any:
    """Give pytest's own JUnit plugin, if it is writing a file. `logfile` is that file's path."""
    key = getattr(sys.modules.get("_pytest.junitxml"), "xml_key", None)
    return config.stash.get(key, None) if key else None


def stamp(writer: Any, report: Any, name: str, value: str) -> None:
    """Add a property to a testcase that may never get the teardown report that carries them."""
    writer.node_reporter(report).add_property(name, value)


def report_collection_errors_once(config: pytest.Config) -> None:
    """Keep xdist from reporting a file once for each worker whose text differs by a letter."""
    session = config.pluginmanager.getplugin("dsession")
    forward = getattr(session, "_failed_worker_collectreport", None)
    if session is None or forward is None:
        return
    seen = set()

    def once(node: object, report: pytest.CollectReport) -> None:
        if (report.nodeid, report.outcome) not in seen:
            seen.add((report.nodeid, report.outcome))
            forward(node, report)

    session._failed_worker_collectreport = once


def early_writer(options: argparse.Namespace, file: TextIO) -> Any:
    """Make a terminal writer that follows --color, before pytest has made its own."""
    from _pytest._io import TerminalWriter

    writer = TerminalWriter(file)
    writer.hasmarkup = {"yes": True, "no": False}.get(
        vars(options).get("color", ""), writer.hasmarkup
    )
    return writer


def log_records(config: pytest.Config) -> list[Any]:
    """Give what pytest has captured from `logging` in the latest phase."""
    plugin = config.pluginmanager.getplugin("logging-plugin")
    return plugin.report_handler.records if plugin else []


def uncaught_errors(config: pytest.Config) -> Iterator[tuple[str, BaseException | None]]:
    """Yield the text and the error of each dead thread and unraisable error of this test.

    pytest holds them until a phase passes, and then keeps only a warning. Before 8.4 it warns
    at once.
    """
    for warning in getattr(warnings._showwarnmsg_impl, "__self__", ()):  # type: ignore[attr-defined]
        if warning.category.__name__.startswith(("PytestUnhandledThread", "PytestUnraisable")):
            yield str(warning.message), None
    for kind in ("thread", "unraisable"):
        key = getattr(sys.modules.get(f"_pytest.{kind}exception"), f"{kind}_exceptions", None)
        for held in list(config.stash.get(key, ())) if key else ():
            if not isinstance(held, BaseException):
                yield held.msg, held.exc_value


def late_stderr(config: pytest.Config) -> str:
    """Read, without taking it from pytest, what a child has written since the phase ended."""
    capture = config.pluginmanager.getplugin("capturemanager")
    stream = getattr(getattr(capture, "_global_capturing", None), "err", None)
    try:
        return unpatched.os.pread(stream.tmpfile.fileno(), 1 << 20, 0).decode(errors="replace")  # type: ignore[union-attr]
    except (AttributeError, OSError):  # no capture of descriptors, or Windows
        return ""


def wider_fixtures(item: Any) -> set[str]:
    """Name a test's fixtures that outlive it, such as a server that later tests use too."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return {name for name, each in definitions.items() if each and each[-1].scope != "function"}


def is_worker(config: pytest.Config) -> bool:
    """Tell whether xdist has made this configuration, which it marks only after the conftests.

    Its variables would not do, since a pytest that a test starts inherits them.
    """
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "_prepareconfig" and frame.f_back:
            return bool(frame.f_back.f_globals.get("__name__") == "__channelexec__")
    return hasattr(config, "workerinput")


def worker_status(node: Any) -> int | None:
    """Give the status with which a dead worker ended, if it ran on this machine."""
    process = getattr(getattr(node.gateway, "_io", None), "popen", None)
    if process is None or not node.gateway.spec.popen:
        return None
    try:
        return int(process.wait(5))
    except subprocess.TimeoutExpired:  # it has only lost its connection
        return None


def faulthandler_descriptor(config: pytest.Config) -> int | None:
    """Give the copy of standard error to which pytest has a crash reported."""
    key = getattr(sys.modules.get("_pytest.faulthandler"), "fault_handler_stderr_fd_key", None)
    return config.stash.get(key, None) if key else None


def watch_status(session: Any, turned_red: Callable[[int, FrameType], None]) -> None:
    """Have `turned_red` told the status, and the frame, by which a hook fails the session."""

    class Session(type(session)):  # type: ignore[misc]
        __slots__ = ()

        def __setattr__(self, name: str, value: Any) -> None:
            if name == "exitstatus" and value and not self.exitstatus:
                turned_red(value, sys._getframe(1))
            elif name == "testsfailed" and value > self.testsfailed:
                turned_red(1, sys._getframe(1))
            super().__setattr__(name, value)

    session.__class__ = Session


def coverage(config: pytest.Config) -> tuple[float, float]:
    """Give the total that pytest-cov has measured, and its threshold. Without one, that is 0."""
    plugin = config.pluginmanager.getplugin("_cov")
    if plugin is None or plugin.cov_total is None:
        return 0.0, 0.0
    return plugin.cov_total, plugin.options.cov_fail_under or 0.0


def unused_snapshots(config: Any) -> int:
    """Give the number for which syrupy has failed the run."""
    return int(config._syrupy.report.num_unused)


def silence_summary(config: pytest.Config) -> None:
    """Keep pytest from printing its tracebacks, its warnings and its list of failures."""
    config.option.tbstyle = "no"
    if reporter := config.pluginmanager.getplugin("terminalreporter"):
        reporter.reportchars = ""


def hide_progress(config: pytest.Config) -> bool:
    """Drop the line for each file, unless a person is watching or has asked for more."""
    reporter = config.pluginmanager.getplugin("terminalreporter")
    if reporter is None or sys.stdout.isatty() or reporter.verbosity > 0:
        return False
    reporter.showfspath = reporter._show_progress_info = False
    return True


def keep_bytecode_only_in(folder: str) -> None:
    """Let Python and pytest cache bytecode under one folder, though they were told to cache none.

    Images for CI often set PYTHONDONTWRITEBYTECODE, and every trial would compile the project anew.
    """
    from _pytest.assertion import rewrite

    store, make_folder = SourceFileLoader.set_data, rewrite.try_makedirs

    def store_inside(loader: SourceFileLoader, path: str, data: bytes, **options: Any) -> None:
        if Path(path).is_relative_to(folder):
            store(loader, path, data, **options)

    patch = pytest.MonkeyPatch().setattr
    patch(SourceFileLoader, "set_data", store_inside)
    patch(rewrite, "try_makedirs", lambda path: path.is_relative_to(folder) and make_folder(path))
    sys.dont_write_bytecode = False

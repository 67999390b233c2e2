"""The pytest entry point: options, marker and fixture. The rest loads only with --triage."""

from __future__ import annotations

import argparse
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from pytest_error_triage import hookspecs
from pytest_error_triage.config.flags import report_file, seconds, whole_number
from pytest_error_triage.runner.rewriting import spare_from_rewriting

if TYPE_CHECKING:
    from pytest_error_triage.runner.fixture import Triage


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("triage", "error triage").addoption
    add(
        "--triage",
        action="store_true",
        default=False,
        help="classify failures, rerun the transient ones, and write a recovery report",
    )
    add(
        "--no-triage",
        action="store_const",
        const=None,
        dest="triage",
        help="undo an earlier --triage, --triage-brief or --triage-why",
    )
    add("--triage-retries", type=whole_number, metavar="N", help="most reruns of a test (3)")
    add("--triage-delay", type=seconds, metavar="S", help="first wait; each next one doubles (1)")
    add("--triage-budget", type=seconds, metavar="S", help="most seconds spent waiting (300)")
    add(
        "--triage-fail-on-flaky",
        action="store_true",
        help="fail a run in which a test passed only on a rerun",
    )
    add("--triage-config", metavar="FILE", help="settings file (triage.yaml in the rootdir)")
    add("--triage-state", metavar="DIR", help="where cards are kept, or 'off' (.triage)")
    add(
        "--triage-report",
        type=report_file,
        metavar="FILE",
        help="also write a .md, .json or .html file",
    )
    add(
        "--triage-base",
        metavar="REF",
        help="compare with the merge base of REF, to name the change that broke a test",
    )
    add(
        "--triage-brief",
        action="store_true",
        help="as --triage, with a short report in place of pytest's tracebacks and summary",
    )
    add(
        "--triage-why",
        type=seconds,
        metavar="S",
        help="after a red run, spend up to S seconds on proving its causes by experiment",
    )
    add(
        "--triage-env",
        metavar="NAME",
        help="name this job of a matrix, whose results are kept apart (tox's or nox's name)",
    )
    add(
        "--triage-with",
        action="append",
        metavar="NAME=VALUE",
        help="run under a condition that `error-triage diagnose` has named, such as seed=3",
    )
    add("--triage-observe", help=argparse.SUPPRESS)  # see experiment/child.py


def _is_wanted(options: argparse.Namespace) -> bool:
    # `triage` is None after --no-triage.
    implied = (options.triage_brief or options.triage_why) and options.triage is not None
    return bool(options.triage or implied or options.triage_observe)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, object]:
    options = early_config.known_args_namespace
    if options.triage_with:
        from pytest_error_triage.runner import variations

        variations.install(early_config, options.triage_with)
    if options.help or options.version or not _is_wanted(options):
        return (yield)
    spare_from_rewriting(early_config)
    from pytest_error_triage.runner.start import load_first_conftests

    return (yield from load_first_conftests(early_config))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "triage(category=None, retries=None, delay=None): under --triage, set the category of"
        " this test's failures, how often it may be rerun, or the first wait in seconds.",
    )
    if _is_wanted(config.option) and not config.option.help:
        from pytest_error_triage.runner.start import register

        register(config)


@pytest.fixture
def triage(request: pytest.FixtureRequest) -> Triage:
    """Offer `triage.attempt`, from 1, and `triage.fit(prompt)`, which shortens a refused prompt."""
    from pytest_error_triage.runner.fixture import Triage

    return Triage.of(request.node)

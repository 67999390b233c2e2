"""Record how a run was started, so that a later command can start it again."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from pytest_error_triage.model import Invocation
from pytest_error_triage.plan.replay import Option, is_irrelevant, is_safe, is_worth_showing
from pytest_error_triage.runner import private
from pytest_error_triage.runner.run import Run

_SELECTING = ("keyword", "deselect", "ignore", "ignore_glob", "pyargs")
_COVERAGE = ("cov_source", "cov_fail_under", "cov_config", "cov_branch")
_DRAWN_SEEDS = ("randomly_seed", "random_order_seed")
_VARIABLES = ("PYTHONHASHSEED", "TZ")
_SECRET = r"(?i)secret|passw|token$|credential|(api|access|private)[-_]?key"


def invocation_of(run: Run) -> Invocation:
    """Keep the options that are safe to replay. The ini file's `addopts` will apply by itself."""
    config = run.config
    options, selection, left_out, masked = [], [], [], False
    own_options: list[str] = []
    coverage_options: list[str] = []
    arguments = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    arguments += map(str, config.invocation_params.args)
    for option in parse_options(arguments, config):
        text, value = " ".join(option.words), "".join(option.values)
        if not option.flag:
            selection.append(_portable(value, config.invocation_params.dir, run.root))
        elif option.destination in _SELECTING:
            selection += option.words
        elif option.destination in _COVERAGE and run.mask(text) == text:
            coverage_options += option.words
        elif is_irrelevant(option) or option.destination in _DRAWN_SEEDS:
            continue
        elif run.mask(text) != text or (
            len(value) > len("test") and re.search(_SECRET, option.flag)
        ):
            masked = True
        elif is_safe(option):
            options += option.words
        else:
            left_out.append(option.flag)
            own_options += option.words if is_worth_showing(option) else ()
    main = getattr(sys.modules.get("__main__"), "__spec__", None)
    as_module = main is not None and main.name == "pytest.__main__"
    folder = config.invocation_params.dir
    variables = (f"{name}={os.environ[name]}" for name in _VARIABLES if os.environ.get(name))
    return Invocation(
        options=(*options, *_drawn_seeds(run), *_hypothesis_profile(run)),
        selection=tuple(selection),
        cwd=run.relative(folder),
        rootdir=str(run.root),
        as_module=as_module,
        seconds=run.seconds(),
        masked=masked,
        config=run.relative(run.settings_file) if run.settings_file else "",
        left_out=tuple(dict.fromkeys(left_out)),
        verbosity=max(config.get_verbosity(pytest.Config.VERBOSITY_ASSERTIONS), 0),
        own_options=tuple(own_options),
        variables=tuple(variables),
        needs_module=_needs_module(run, folder) if as_module else "",
        python_options=tuple(_python_options()),
        scripts=_scripts(run.root),
        coverage_options=tuple(coverage_options),
    )


def _python_options() -> Iterator[str]:
    """Give the options that make an interpreter as strict as this one, however it was told to."""
    flags, filters = sys.flags, list(sys.warnoptions)
    # Each of the first two has added a filter of its own.
    if flags.bytes_warning:
        yield "-" + "b" * flags.bytes_warning
        filters = [each for each in filters if not each.endswith("::BytesWarning")]
    if flags.dev_mode:
        yield "-Xdev"
        filters = filters[1:]
    if flags.optimize:
        yield "-" + "O" * flags.optimize
    if flags.warn_default_encoding:
        yield "-Xwarn_default_encoding"
    for each in filters:
        yield f"-W{each}"


def _scripts(root: Path) -> str:
    """Name the folder of this Python, if tox or nox has made it within the project."""
    environment, folder = Path(sys.prefix), Path(sys.executable).parent
    if environment.parent.name in (".tox", ".nox") and folder.is_relative_to(root):
        return folder.relative_to(root).as_posix()
    return ""


def parse_options(arguments: Sequence[str], config: pytest.Config) -> Iterator[Option]:
    """Split a command line into options and paths."""
    actions, own = private.option_actions(config), _own_flags(config)
    words = list(_expanded(arguments, config.invocation_params.dir))
    while words:
        word = words.pop(0)
        if word == "--":
            yield from (Option("", (path,)) for path in words)
            return
        if not word.startswith("-"):
            yield Option("", (word,))
            continue
        long = word.startswith("--") or word in actions
        flag, joint, value = word.partition("=") if long else (word[:2], word[2:3], word[2:])
        action, values = actions.get(flag), [value] if joint else []
        if action and action.nargs == 0:
            words[:0] = [f"-{value}"] if value and not long else []
            values = []
        elif action:
            many = action.nargs not in (None, "?")
            while words and (many or not values) and (not action.nargs or words[0][:1] != "-"):
                values.append(words.pop(0))
        option = Option(flag, tuple(values), own=flag in own)
        if action:
            option = option._replace(destination=action.dest, default=action.default)
            option = option._replace(help=action.help or "", required=action.required)
        yield option


def _needs_module(run: Run, folder: Path) -> str:
    """Say for which tests the plain `pytest` script would leave the working folder unimportable."""
    if sum(os.path.realpath(entry) == os.path.realpath(folder) for entry in sys.path) > 1:
        return ""  # It is installed, or in `pythonpath`.
    return "always" if getattr(run.options, "importmode", "") == "importlib" else "below"


def _expanded(arguments: Sequence[str], folder: Path) -> Iterator[str]:
    """Replace each `@FILE` with its lines, as pytest's parser does."""
    for argument in arguments:
        file = folder / argument[1:]
        if argument.startswith("@") and os.path.isfile(file):  # noqa: PTH113 (never raises)
            yield from _expanded(file.read_text("utf-8", "replace").splitlines(), folder)
        else:
            yield argument


def _own_flags(config: pytest.Config) -> set[object]:
    """Gather the texts in the project's own `pytest_addoption` hooks, flags among them."""
    codes = (hook.function.__code__ for hook in config.hook.pytest_addoption.get_hookimpls())
    return {
        constant
        for code in codes
        if code.co_filename.startswith(str(config.rootpath))
        and "site-packages" not in code.co_filename
        for constant in code.co_consts
    }


def _drawn_seeds(run: Run) -> list[str]:
    """Read the seeds that shuffling plugins draw when none is given, and leave in their option."""
    found = []
    seed = getattr(run.options, "randomly_seed", None)
    if isinstance(seed, int):
        found.append(f"--randomly-seed={seed}")
    seed = str(getattr(run.options, "random_order_seed", None) or "")
    if seed and getattr(run.options, "random_order_enabled", False):
        found.append(f"--random-order-seed={seed.removeprefix('default:')}")
    return found


def _hypothesis_profile(run: Run) -> list[str]:
    """Name the profile that Hypothesis picks by itself in CI, where its examples are fixed."""
    if getattr(run.options, "hypothesis_profile", True):  # it was named, or there is no such option
        return []
    settings = getattr(sys.modules.get("hypothesis"), "settings", None)
    current = getattr(settings, "get_current_profile_name", str)()
    return ["--hypothesis-profile=ci"] if current == "ci" else []


def _portable(target: str, folder: Path, root: Path) -> str:
    """Make a path inside the project relative, so that it also works in a copy."""
    path, separator, rest = target.partition("::")
    if Path(path).is_absolute() and Path(path).is_relative_to(root) and folder.is_relative_to(root):
        path = os.path.relpath(path, folder)
    return path + separator + rest

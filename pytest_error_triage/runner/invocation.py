"""Which of a run's arguments a retry needs."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_error_triage.model import Invocation
from pytest_error_triage.runner import private
from pytest_error_triage.runner.run import Run

_SELECTING = ("keyword", "deselect", "ignore", "ignore_glob", "pyargs")
#: The destinations of options that shape the output or steer the run, but change no test.
_IRRELEVANT = (
    r"verbos.*|quiet|reportchars|tbstyle|color|code_highlight|no_(header|summary)|showlocals"
    r"|fulltrace|showcapture|durations.*|disable_warnings|xmlpath|junitprefix|htmlpath|report_log"
    r"|pastebin|debug|log_file.*|basetemp|rootdir|maxfail|lf|failedfirst|newfirst|cacheclear"
    r"|last_failed_no_failures|stepwise.*|usepdb.*|trace|collectonly|setup(only|plan|show)"
    r"|continue_on_collection_errors|numprocesses|maxprocesses|dist|distload|tx|maxworkerrestart"
    r"|looponfail|(no_)?cov.*|(force_)?reruns.*|retries|force_flaky|randomly_seed|random_order_seed"
    r"|triage(_state|_report|_fail_on_flaky|_observe)?"
)
_SECRET = r"(?i)secret|passw|token$|credential|(api|access|private)[-_]?key"


def invocation_of(run: Run) -> Invocation:
    """The ini file's `addopts` is left out, since it applies to a retry anyway."""
    config, settings_file = run.config, run.settings_file
    options, selection, masked = [], [], False
    arguments = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    arguments += map(str, config.invocation_params.args)
    for destination, words in _parsed(arguments, private.option_actions(config)):
        text = " ".join(words)
        if not destination:
            selection.append(_portable(text, config.invocation_params.dir, run.root))
        elif destination in _SELECTING:
            selection += words
        elif not re.fullmatch(_IRRELEVANT, destination):
            flag, _, value = text.partition("=")
            if run.mask(text) != text or (len(value) > len("test") and re.search(_SECRET, flag)):
                masked = True
            else:
                options += words
    # These plugins draw a seed when none is given, and leave it in their option.
    seed = getattr(run.options, "randomly_seed", None)
    if isinstance(seed, int):
        options.append(f"--randomly-seed={seed}")
    seed = str(getattr(run.options, "random_order_seed", None) or "")
    if seed and getattr(run.options, "random_order_enabled", False):
        options.append(f"--random-order-seed={seed.removeprefix('default:')}")
    main = getattr(sys.modules.get("__main__"), "__spec__", None)
    return Invocation(
        options=tuple(options),
        selection=tuple(selection),
        cwd=run.relative(config.invocation_params.dir),
        rootdir=str(run.root),
        as_module=main is not None and main.name == "pytest.__main__",
        seconds=run.seconds(),
        masked=masked,
        config=run.relative(settings_file) if settings_file else "",
    )


def _parsed(
    arguments: Sequence[str], actions: Mapping[str, argparse.Action]
) -> Iterator[tuple[str, list[str]]]:
    """Each option's destination and words, joined to its value where it can be. A path has none."""
    words = list(arguments)
    while words:
        word = words.pop(0)
        if word == "--":
            yield from (("", [path]) for path in words)
            return
        if not word.startswith("-"):
            yield "", [word]
            continue
        long = word.startswith("--") or word in actions
        flag, joint, value = word.partition("=") if long else (word[:2], word[2:3], word[2:])
        action = actions.get(flag)
        if action is None:  # defined in a conftest.py that could not be imported
            yield flag, [word]
        elif action.nargs == 0:
            yield action.dest, [flag]
            words[:0] = [f"-{value}"] if value and not long else []
        else:
            many = action.nargs not in (None, "?")
            values = [value] if joint else []
            while words and (many or not values) and (not action.nargs or words[0][:1] != "-"):
                values.append(words.pop(0))
            glue = "=" if flag.startswith("--") else ""
            joined = len(values) == 1 and (values[0] or glue)
            yield action.dest, [flag + glue + values[0]] if joined else [flag, *values]


def _portable(target: str, folder: Path, root: Path) -> str:
    """A path inside the project is made relative, so that it also works in a copy."""
    path, separator, rest = target.partition("::")
    if Path(path).is_absolute() and Path(path).is_relative_to(root) and folder.is_relative_to(root):
        path = os.path.relpath(path, folder)
    return path + separator + rest

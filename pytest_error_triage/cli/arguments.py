"""List the subcommands, and parse the command line. Only the one that is asked for is imported."""

from __future__ import annotations

import argparse
import keyword
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from pytest_error_triage.system.decoding import decode
from pytest_error_triage.text.phrases import capitalised, sentence

#: The subcommands, under the question that each of them answers.
QUESTIONS = {
    "After a red run:": {
        "why": "find out whether it is your change, and which line",
        "report": "show the last run's report again",
        "retry": "run the tests of some cards again",
    },
    "What is failing?": {
        "list": "list the open cards",
        "serve": "show the cards in the browser",
        "import": "make cards and history from the JUnit files of a CI run",
    },
    "Why does it fail?": {
        "explain": "show all that is known about a card",
        "blame": "prove which change broke the tests, by undoing it in a copy",
        "diagnose": "find out why a test is flaky, and how to make it fail",
        "flaky": "list the tests that both passed and failed on the same code",
    },
    "What do I do about it?": {
        "guide": "give the steps that resolve a card",
        "fix": "repair what can be repaired safely",
        "review": "walk through the open cards",
        "skip": "set a card aside until its error changes",
        "delete": "remove cards",
        "brief": "print what an external fixer is told about a card",
    },
    "What about other runners and commands?": {
        "junit": "triage and merge JUnit files from any test runner",
        "run": "run any command, and rerun it after a transient failure",
        "classify": "classify the text of an error",
        "rules": "list the rules in force",
    },
}
COMMANDS = {name: summary for group in QUESTIONS.values() for name, summary in group.items()}

_STATE, _CONFIG = ("--state", "--triage-state"), ("--config", "--triage-config")
_DESCRIPTION = """\
Find out why a run of `pytest --triage` went red, and act on it. Each failure
is kept as a card. Without a command, show what is open and what to do next."""
_EPILOG = """\
`error-triage COMMAND --help` gives a command's options.
Exit status: 0 done, 1 something is left failing, 2 bad usage or input."""


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Return the arguments, with the `subcommand` and the function to `run` on them."""
    argv = _command_first(argv)
    if argv and argv[0] in COMMANDS:
        name, summary = argv[0], COMMANDS[argv[0]]
        description = sentence(capitalised(summary))
        parser = argparse.ArgumentParser(prog=f"error-triage {name}", description=description)
        _configure(parser, name)
        words = _with_files_read(argv[1:]) if parser.fromfile_prefix_chars else argv[1:]
        return parser.parse_args(words)
    parser = argparse.ArgumentParser(
        prog="error-triage",
        usage="%(prog)s [COMMAND] [OPTION...]",
        description="\n\n".join([_DESCRIPTION, *map(_section, QUESTIONS)]),
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    _configure(parser, "overview")
    args, rest = parser.parse_known_args(argv)
    if rest:
        parser.error(_complaint(rest[0]))
    return args


def _with_files_read(argv: Sequence[str]) -> list[str]:
    """Replace each `@FILE` with its lines. argparse would take a blank one, or a BOM, for an id."""
    words: list[str] = []
    for word in argv:
        if word.startswith("@") and Path(word[1:]).is_file():
            lines = decode(Path(word[1:]).read_bytes()).splitlines()
            words += filter(None, map(str.strip, lines))
        else:
            words.append(word)
    return words


def _command_first(argv: Sequence[str]) -> Sequence[str]:
    """Move the command before the options that were typed ahead of it."""
    for place, word in enumerate(argv):
        is_value = place > 0 and argv[place - 1] in (*_STATE, *_CONFIG)
        if word in COMMANDS and not is_value:
            return [word, *argv[:place], *argv[place + 1 :]]
        if place == 0 and not word.startswith("-"):
            break
    return argv


def _configure(parser: argparse.ArgumentParser, name: str) -> None:
    module = import_module(f"{__package__}.{f'{name}_' if keyword.iskeyword(name) else name}")
    module.configure(parser)
    parser.set_defaults(run=module.run, subcommand=name)
    add = parser.add_argument_group("project").add_argument
    add(*_STATE, metavar="DIR", help="where the cards are kept")
    add(*_CONFIG, metavar="FILE", type=Path, help="the settings file")


def _section(question: str) -> str:
    rows = (f"  {name:10}{summary}" for name, summary in QUESTIONS[question].items())
    return "\n".join([question, *rows])


def _complaint(word: str) -> str:
    from difflib import get_close_matches

    if word.startswith("-"):
        return f"unexpected {word!r}; `error-triage COMMAND --help` gives a command's options"
    close = get_close_matches(word, COMMANDS, n=1)
    hint = f"did you mean {close[0]!r}?" if close else "`error-triage --help` lists them"
    return f"no command {word!r}; {hint}"


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"error-triage {version('pytest-error-triage')}")
        parser.exit()

"""Decide which options of an earlier run are safe to give again.

An option that says what to test against is safe. One that asks for an action, such as updating
snapshots, emptying a folder or taking a shard, is not. Nobody can list the second kind, so an
option is replayed only if it shows itself to be of the first.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from pytest_error_triage.model import Invocation

#: The destinations of pytest's own options that can change a test's result, and of ours.
_AFFECT_TESTS = (
    r"markexpr|pythonwarnings|override_ini|plugins|disable_plugin_autoload|inifilename|importmode"
    r"|confcutdir|noconftest|assertmode|capture|strict.*|runxfail|doctest.*|log_(cli_)?level"
    r"|log_(date_)?format|logger_disable|keepduplicates|collect_in_virtualenv"
    r"|triage_(retries|delay|budget|config|with)"
)
#: Of options that shape the output or steer the run. Nobody misses them, so they go unmentioned.
_IRRELEVANT = (
    r"verbos.*|quiet|reportchars|tbstyle|color|code_highlight|no_(header|summary)|showlocals"
    r"|fulltrace|showcapture|durations.*|disable_warnings|xmlpath|junitprefix|htmlpath|report_log"
    r"|pastebin|debug|log_(file|cli).*|basetemp|rootdir|maxfail|lf|failedfirst|newfirst|cacheclear"
    r"|last_failed_no_failures|stepwise.*|usepdb.*|trace|collectonly|setup(only|plan|show)"
    r"|continue_on_collection_errors|numprocesses|maxprocesses|dist|distload|tx|maxworkerrestart"
    r"|looponfail|(no_)?cov(_.*)?|(force_)?reruns.*|retries|force_flaky|triage.*"
)
#: The last word of a flag whose value says where to connect to, or what to load.
_PLACES = (
    "url|uri|dsn|hosts?|hostname|port|address|server|endpoint|region|env|environment|stage|target"
    "|db|database|user|username|profile|settings|ds|dc|config|configuration|envfile"
)
#: And of one that picks among the ways in which a test can run.
_VARIANTS = (
    "backend|engine|driver|browser|channel|device|platform|version|locale|timezone|seed|timeout"
    "|asyncio-mode|timeout-method|random-order-bucket|import-mode"
)
#: A switch that lets more tests run, or keeps tests from doing something.
_PLAIN_SWITCHES = (
    r"(run-?|with-|include-|skip-|no-)?(slow|integration|e2e|gpu|headless)(-tests)?"
    r"|random-order|forked|randomly-dont-.+|no-?migrations|reuse-db|doctest-modules"
)
_SWITCHES = (
    rf"{_PLAIN_SWITCHES}|run.+|(with|without|include|use|skip|no|disable|block|reuse)-.+"
    r"|(.+-)?(slow|integration|e2e|live|network|online|offline|remote|gpu|headless|headed)(-.+)?"
)
#: Words for changing what is stored, and for running a part of the suite.
_WRITES = (
    r"(updat|overwrit|rewrit|regenerat|generat|sav|stor|delet|remov|purg|wip|creat|approv|replac)"
    r"(e|es|ing)|(record|clean|clear|reset|drop|flush|accept|bless|refresh|upload|publish)s?"
    r"|write|writes|regen|fix|autosave|rebaseline"
)
_OUTPUTS = r"out|output|reports?|results?|artifacts?|shards?|splits?|groups?|chunks?|partition"
_SWITCHED_OFF = r"--(no|disable|skip|dont)-.*|.*=(none|no|off|false|never|disable)"
_FROM_ELSEWHERE = (
    rf"--({_PLAIN_SWITCHES})|--([a-z-]+-)?({_VARIANTS})=(\w[\w-]*|[\d.]+)|-m[\w ()]+|-Werror"
    r"|--hypothesis-profile=ci"
)
#: A filter that names a class would import its module.
_PLAIN_PYTHON_OPTION = r"-bb?|-OO?|-Xdev|-Xwarn_default_encoding|-W[a-z]+(::[A-Za-z]+Warning)?"
_PLAIN_VARIABLE = r"PYTHONHASHSEED=\d{1,10}|TZ=\w[\w/+:-]{0,60}"


class Option(NamedTuple):
    """An option as it was given, and what its definition says. A path has no flag."""

    flag: str
    values: tuple[str, ...] = ()
    #: Its name in `config.option`. Empty if nothing defines it.
    destination: str = ""
    default: object = None
    help: str = ""
    required: bool = False
    #: The project itself defines it, not an installed plugin.
    own: bool = False

    @property
    def words(self) -> list[str]:
        """Join the flag to its value where it can be, so that neither is taken for a path."""
        glue = "=" if self.flag.startswith("--") else ""
        if len(self.values) == 1 and (self.values[0] or glue):
            return [self.flag + glue + self.values[0]]
        return [self.flag, *self.values]


def is_irrelevant(option: Option) -> bool:
    """Tell whether an option only shapes the output, or steers the run."""
    return not _affects_tests(option) and bool(re.fullmatch(_IRRELEVANT, option.destination))


def is_safe(option: Option) -> bool:
    """Tell whether an option from an earlier command line may be given again."""
    name = option.flag.lstrip("-").replace("_", "-").lower()
    if _affects_tests(option) or option.required:
        return True
    if is_irrelevant(option) or asks_to_write(option):
        return False
    if not option.values:
        return bool(re.fullmatch(_SWITCHES, name))
    if _mentions(_OUTPUTS, name):
        return False
    if re.fullmatch(rf"(.+-)?({_PLACES}|{_VARIANTS})", name):
        return True
    # What a project invents for itself is nearly always an input, unless it picks a mode.
    if option.own and not _mentions(f"{_WRITES}|{_OUTPUTS}", option.help):
        return not _mentions("mode|action|all|yes|true|on", " ".join((name, *option.values)))
    return bool(re.fullmatch(_SWITCHED_OFF, "=".join((option.flag, *option.values))))


def is_worth_showing(option: Option) -> bool:
    """Tell whether an option that is not replayed belongs in a command that a person pastes."""
    return option.own and not asks_to_write(option) and not _mentions(_OUTPUTS, option.flag)


def asks_to_write(option: Option) -> bool:
    """Tell whether an option says that it changes files. That rules it out even in `addopts`."""
    text = "=".join((option.flag, *option.values)).lower()
    if _affects_tests(option) or is_irrelevant(option) or re.fullmatch(_SWITCHED_OFF, text):
        return False
    modes = [value for value in option.values if re.fullmatch(r"[a-z,-]+", value)]
    return _mentions(_WRITES, " ".join((option.flag, *modes)))


def from_elsewhere(invocation: Invocation) -> Invocation:
    """Make safe an invocation that this machine did not record, such as an artifact's.

    Whoever wrote it must not choose a path, a module to load, or a host to which the tests send
    this machine's credentials. Markers, seeds, browsers and their like remain.
    """
    kept, left_out = [], list(invocation.left_out)
    for word in invocation.options:
        flag, joint, value = word.partition("=")
        writes = asks_to_write(Option(flag, (value,) if joint else ()))
        if re.fullmatch(_FROM_ELSEWHERE, word, re.ASCII) and not writes:
            kept.append(word)
        elif not word.startswith("--triage"):
            left_out.append(flag if word.startswith("--") else word[:2])
    flags = (flag for flag in left_out if re.fullmatch(r"--?\w[\w-]{0,60}", flag, re.ASCII))
    return Invocation(
        options=tuple(kept),
        as_module=invocation.as_module,
        seconds=invocation.seconds,
        masked=invocation.masked,
        left_out=tuple(dict.fromkeys(flags)),
        variables=tuple(
            filter(re.compile(_PLAIN_VARIABLE, re.ASCII).fullmatch, invocation.variables)
        ),
        verbosity=invocation.verbosity,
        needs_module=invocation.needs_module,
        python_options=tuple(
            filter(re.compile(_PLAIN_PYTHON_OPTION).fullmatch, invocation.python_options)
        ),
    )


def _affects_tests(option: Option) -> bool:
    return bool(re.fullmatch(_AFFECT_TESTS, option.destination))


def _mentions(words: str, text: str) -> bool:
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", text.lower()))

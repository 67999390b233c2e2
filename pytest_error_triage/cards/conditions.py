"""Bring back the conditions of the run in which a test failed, and list what still differs.

The run may come from another machine, so only known variables with plain values are restored.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pytest_error_triage.changes.identity import CONDITIONS
from pytest_error_triage.model import Condition, Package, RunIdentity
from pytest_error_triage.text.phrases import count, one_line

DIFFERENCES_SHOWN = 8
_LOCALE = tuple(name for name in CONDITIONS if name.startswith(("LANG", "LC_")))
#: The values that can be restored. An empty one stands for a variable that was not set.
_VALUES = {
    "PYTHONHASHSEED": r"[0-9]{0,10}|random",
    "PYTHONUTF8": r"[01]?",
    **dict.fromkeys(_LOCALE, r"([A-Za-z][\w.@-]{0,40})?"),
}
#: A zone that is given as a rule, such as JST-9, and not by its name.
_POSIX_ZONE = r"([A-Z]{3,6}|<[+-]\d+>)[+-]?\d[\w:,./+-]{0,60}"


def restorable(then: RunIdentity, now: RunIdentity) -> tuple[Condition, ...]:
    """Give the environment variables that make this machine more like the one of `then`."""
    recorded, here = dict(then.conditions), dict(now.conditions)
    wanted = {
        name: recorded[name]
        for name, valid in _VALUES.items()
        if _differs(name, recorded, here) and re.fullmatch(valid, recorded[name], re.ASCII)
    }
    if (seed := wanted.get("PYTHONHASHSEED", "")).isdigit() and int(seed) >= 2**32:
        del wanted["PYTHONHASHSEED"]  # Python would refuse to start
    locale = tuple((name, wanted[name]) for name in _LOCALE if name in wanted)
    if locale and not _has_locale(locale):
        wanted = {name: value for name, value in wanted.items() if name not in _LOCALE}
    if _zone_differs(recorded, here) and (zone := _zone(recorded)):
        wanted["TZ"] = zone
    return tuple(Condition(*pair) for pair in wanted.items())


def describe_differences(who: str, then: RunIdentity, now: RunIdentity, failure: str) -> list[str]:
    """Say what differs apart from the code. Packages that the `failure` names come first."""
    found = list(_differences(then, now, failure))
    lines = [one_line(f"{who} had {what} {was}, here {is_now}.") for what, was, is_now in found]
    if (more := len(lines) - DIFFERENCES_SHOWN) > 1:
        lines[DIFFERENCES_SHOWN:] = [f"... and {count(more, 'more difference')}."]
    # A laptop has many tools that CI lacks, and few of them matter.
    if then.packages and (extra := sorted(dict(now.packages).keys() - dict(then.packages))):
        lines.append(one_line(f"Installed only here: {', '.join(extra)}.", 240))
    return lines


def describe_code(who: str, then: RunIdentity, now: RunIdentity) -> Iterator[str]:
    if then.commit and then.commit != now.commit:
        yield one_line(f"{who} had commit {then.commit[:10]}, here {now.commit[:10] or 'none'}.")
    elif then.code and now.code and then.code != now.code:
        # A JUnit file tells that there were such files, but not which.
        paths = ", ".join(sorted({edit.path for edit in {*then.edits} ^ {*now.edits}}))
        which = paths or "they may be no more than results that git does not ignore"
        yield one_line(f"{who} differed in uncommitted files: {which}.")


def describe_unknowns(who: str, then: RunIdentity) -> Iterator[str]:
    if not (then.python or then.conditions):
        yield f"{who} recorded no conditions to compare with; `pytest --triage` records them."
    elif dict(then.conditions).get("PYTHONHASHSEED") in ("", "random"):
        yield f"{who} left the hash seed random, so it cannot be known; PYTHONHASHSEED sets it."


def _differences(
    then: RunIdentity, now: RunIdentity, failure: str
) -> Iterator[tuple[str, str, str]]:
    """Give the name of each thing that differs, with its value then and now."""
    recorded, here = dict(then.conditions), dict(now.conditions)
    if then.python and then.python != now.python:
        yield "Python", then.python, now.python
    for name in ("platform", *_VALUES):
        if _differs(name, recorded, here):
            yield name, recorded[name] or "unset", here.get(name) or "unset"
    if _zone_differs(recorded, here) and here.get("TZ") != (_zone(recorded) or None):
        was, is_now = (
            side.get("TZ") or side.get("utc-offset") or "unset" for side in (recorded, here)
        )
        yield "time zone", was, is_now
    has, named = dict(now.packages), set(re.findall(r"\w+", failure.lower()))

    def likeliest_first(package: Package) -> tuple[bool, bool, str]:
        return package.name.replace("-", "_") not in named, package.name not in has, package.name

    for name, version in sorted({*then.packages} - {*now.packages}, key=likeliest_first):
        yield name, version, has.get(name, "none")


def _differs(name: str, recorded: Mapping[str, str], here: Mapping[str, str]) -> bool:
    return name in recorded and recorded[name] != here.get(name, "")


def _zone_differs(recorded: Mapping[str, str], here: Mapping[str, str]) -> bool:
    """Without TZ, a run had its machine's zone, of which only the offset is known."""
    by_offset = not recorded.get("TZ") and "utc-offset" in recorded
    return _differs("utc-offset" if by_offset else "TZ", recorded, here)


def _zone(recorded: Mapping[str, str]) -> str:
    """Give a value of TZ for the recorded time zone, or "" if there is none on this machine."""
    name = recorded.get("TZ", "").removeprefix(":")
    if not hasattr(time, "tzset"):  # Windows does not know zones through TZ
        return ""
    if re.fullmatch(_POSIX_ZONE, name) or _is_known_zone(name):
        return name
    offset = re.fullmatch(r"([+-])([01][0-9])([0-5][0-9])", recorded.get("utc-offset", ""))
    if not offset:
        return ""
    # POSIX counts the hours to the west.
    rule = f"<{offset[0]}>{'-' if offset[1] == '+' else '+'}{offset[2]}:{offset[3]}"
    return "UTC" if offset[0] == "+0000" else rule


def _is_known_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


@cache
def _has_locale(variables: tuple[tuple[str, str], ...]) -> bool:
    """Ask a child, because setting a locale here would change it for every thread."""
    probe = [sys.executable, "-I", "-S", "-c", "import locale; locale.setlocale(locale.LC_ALL, '')"]
    environ = {**os.environ, **dict(variables)}
    return subprocess.run(probe, env=environ, capture_output=True).returncode == 0

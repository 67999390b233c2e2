"""The values that the plugin's and the command's flags take."""

from argparse import ArgumentTypeError
from pathlib import PurePath

SETTINGS_FILES = ("triage.yaml", "triage.yml")
REPORT_SUFFIXES = (".md", ".json", ".html")


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a whole number from 0 up, got {text!r}")
    return int(text)


def seconds(text: str) -> float:
    try:
        if 0 <= float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"expected seconds from 0 up, such as 0.5, got {text!r}")


def report_file(text: str) -> str:
    if PurePath(text).suffix.lower() not in REPORT_SUFFIXES:
        raise ArgumentTypeError(f"expected a name that ends in .md, .json or .html, got {text!r}")
    return text

"""Check the keys of a settings file, and apply them to the settings so far."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any, get_args

from pytest_error_triage.config import values
from pytest_error_triage.config.documents import Node
from pytest_error_triage.config.settings import Mode, Settings
from pytest_error_triage.model import ErrorType, Quarantine, Rule

Readers = Mapping[str, Callable[[str, Node], Any]]

SECTIONS: Mapping[str, Readers] = {
    "retry": {
        "max_retries": values.count,
        "base_delay": values.seconds,
        "max_delay": values.seconds,
        "jitter": values.share,
        "budget": values.seconds,
    },
    "classify": {"status_assertions": values.boolean},
    "junit": {"strict": values.boolean},
    "safety": {
        "mode": partial(values.choice, choices={mode: mode for mode in get_args(Mode)}),
        "require_confirmation": values.boolean,
        "max_auto_retries": values.count,
    },
    "paths": {"allowed_modify": values.allowed_paths, "protected": values.texts},
    "destructive_commands": {
        "allow_rm_rf": values.boolean,
        "allow_pip_install": values.boolean,
        "allow_npm_install": values.boolean,
    },
    "fix": {
        "command": values.arguments,
        "timeout": values.time_limit,
        "brief_tokens": partial(values.count, least=1),
        "verify": values.arguments,
    },
    "hangs": {"slow_after": values.seconds},
    "experiments": {"build": values.arguments},
}
_CONDITIONS: Readers = {
    "exception": values.class_names,
    "message": values.pattern,
    "status": values.statuses,
    "code": values.texts,
    "path": values.texts,
}
RULE: Readers = {
    "id": values.text,
    "category": partial(values.choice, choices={kind.lower(): kind for kind in ErrorType}),
    "cause": values.text,
    "next_step": values.text,
    **_CONDITIONS,
}
QUARANTINE: Readers = {
    "test": values.node_id,
    "until": values.date,
    "owner": values.text,
    "reason": values.text,
}
_HARNESS_SECTIONS = ("safety", "paths", "destructive_commands")
#: How alike a key of the shared harness file must be to one of ours, to count as a typo.
_TYPO = 0.85


def apply(document: Node, settings: Settings) -> Settings:
    """Override `settings` with `triage.yaml`, in which every key must be known."""
    for name, node in _entries("the settings", document, Settings._fields, _unknown):
        if name == "rules":
            settings = settings._replace(rules=_rules(node))
        elif name == "quarantine":
            settings = settings._replace(quarantine=_quarantine(node))
        else:
            settings = _override(settings, name, node, _unknown)
    return settings


def apply_harness(document: Node, settings: Settings) -> Settings:
    """Override `settings` with the harness file, whose other keys belong to other tools."""
    for name, node in _entries("the settings", document, _HARNESS_SECTIONS, _misspelt_section):
        # Other tools' commands look like ours (allow_pnpm_install), and a typo there allows less.
        other = _ignore if name == "destructive_commands" else _misspelt_key
        settings = _override(settings, name, node, other)
    return settings


#: What to do about a key that is not among the known ones: given it, its value and those.
OtherKey = Callable[[Node, Node, Collection[str]], None]


def _override(settings: Settings, name: str, node: Node, other: OtherKey) -> Settings:
    section = getattr(settings, name)._replace(**_read(name, node, SECTIONS[name], other))
    return settings._replace(**{name: section})


def _read(name: str, node: Node, readers: Readers, other: OtherKey) -> dict[str, Any]:
    entries = _entries(f"'{name}'", node, readers, other)
    return {key: readers[key](key, value) for key, value in entries}


def _entries(
    what: str, node: Node, known: Collection[str], other: OtherKey
) -> Iterator[tuple[str, Node]]:
    if node.pairs is None and not node.empty:
        node.refuse(f"{what} must be 'key: value' pairs; the keys are {', '.join(known)}")
    names = {values.spelling(name): name for name in known}
    seen: dict[str, int] = {}
    for key, value in node.pairs or ():
        name = names.get(values.spelling(key.text or ""))
        if name is None:
            other(key, value, known)
            continue
        if name in seen:
            key.refuse(f"duplicate key '{name}', first set on line {seen[name]}; keep only one")
        seen[name] = key.line
        # The parser places a missing value on whatever follows it.
        yield name, value._replace(line=key.line) if value.empty else value


def _unknown(key: Node, value: Node, known: Collection[str]) -> None:
    name = key.text or ""
    sections = {**SECTIONS, "rules": RULE, "quarantine": QUARANTINE}
    homes = [section for section, readers in sections.items() if name in readers]
    if name in Settings._fields:
        advice = "it is a section, so it must not be indented"
    elif homes and not values.closest(name, known, _TYPO):
        advice = f"it belongs under '{homes[0]}'"
    elif guess := values.closest(name, known):
        advice = f"did you mean '{guess}'?"
    else:
        advice = f"the keys here are {', '.join(known)}"
    key.refuse(f"unknown key {name[:60]!r}; {advice}")


def _misspelt_key(key: Node, value: Node, known: Collection[str]) -> None:
    if guess := values.closest(key.text or "", known, _TYPO):
        key.refuse(f"unknown key {key.text!r}; did you mean '{guess}'?")


def _misspelt_section(key: Node, value: Node, known: Collection[str]) -> None:
    guess = values.closest(key.text or "", known, 0.8)
    if guess and any(inner.text in SECTIONS[guess] for inner, _ in value.pairs or ()):
        key.refuse(f"unknown key {key.text!r}; did you mean '{guess}'?")


def _ignore(key: Node, value: Node, known: Collection[str]) -> None:
    """Pass over a key that belongs to another tool."""


def _rules(node: Node) -> tuple[Rule, ...]:
    if node.items is None and not node.empty:
        node.refuse("'rules' must be a list; start each rule with '- '")
    rules: dict[str, Rule] = {}
    for number, item in enumerate(node.items or (), 1):
        fields = {"id": f"rule-{number}", **_read("rule", item, RULE, _unknown)}
        name = f"rule {fields['id']!r}"
        if "category" not in fields:
            item.refuse(f"{name} needs a 'category': {', '.join(ErrorType).lower()}")
        if not any(map(fields.get, _CONDITIONS)):
            item.refuse(f"{name} needs at least one condition: {', '.join(_CONDITIONS)}")
        # A condition that was left empty would make the rule wider than it looks.
        if empty := [key for key in _CONDITIONS if fields.get(key) == ()]:
            item.refuse(f"{name} has no value for '{empty[0]}'; give it one, or remove the key")
        if fields["id"] in rules:
            item.refuse(f"there is already a {name}; give this one another id")
        rules[fields["id"]] = Rule(**fields)
    return tuple(rules.values())


def _quarantine(node: Node) -> tuple[Quarantine, ...]:
    if node.items is None and not node.empty:
        node.refuse("'quarantine' must be a list; start each entry with '- test: '")
    entries: dict[str, Quarantine] = {}
    for item in node.items or ():
        if item.text:
            item.refuse("an entry of 'quarantine' needs the keys 'test' and 'until'")
        fields = _read("quarantine", item, QUARANTINE, _unknown)
        if "test" not in fields:
            item.refuse("an entry of 'quarantine' needs a 'test': a node id, or a glob for some")
        name = f"the quarantine of {fields['test']!r}"
        if "until" not in fields:
            item.refuse(f"{name} needs an 'until': its last day, as YYYY-MM-DD")
        if fields["test"] in entries:
            item.refuse(f"{name} is already listed; keep only one entry")
        entries[fields["test"]] = Quarantine(**fields)
    return tuple(entries.values())

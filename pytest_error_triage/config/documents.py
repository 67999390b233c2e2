"""Read YAML and JSON files into one kind of tree, in which every value has its line.

A scalar stays text, so `3` and `"3"` are the same, and the schema decides what it means.
"""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from pytest_error_triage.config.settings import SettingsError
from pytest_error_triage.system.decoding import decode

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 100_000

_YAML_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"str", "int", "float", "bool", "null", "timestamp", "seq", "map", "merge", "value"}


class Node(NamedTuple):
    """A scalar has `text`, a list `items`, a mapping `pairs`, and a null none of them."""

    file: str
    line: int
    text: str | None = None
    items: tuple[Node, ...] | None = None
    pairs: tuple[tuple[Node, Node], ...] | None = None

    @property
    def empty(self) -> bool:
        return not (self.text or self.items or self.pairs)

    def refuse(self, cause: str) -> NoReturn:
        raise SettingsError(f"{self.file}:{self.line}: {cause}")


def read_yaml(path: Path, name: str) -> Node:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError
    from ruamel.yaml.reader import ReaderError

    text = _read(path, name)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            documents = list(YAML(typ="safe", pure=True).compose_all(text))
    except MarkedYAMLError as error:
        _refuse_yaml(error, text, name)
    except ReaderError as error:
        place = Node(name, text.count("\n", 0, error.position) + 1)
        place.refuse(f"character U+{error.character:04X} is not allowed in YAML; remove it")
    except RecursionError:
        Node(name, 1).refuse(f"values are nested more than {MAX_DEPTH} deep")
    except (AssertionError, KeyError):
        Node(name, 1).refuse("unknown YAML version; remove the %YAML line")
    except (ValueError, OverflowError) as error:
        # ruamel.yaml gives no place for an escape that lies beyond Unicode.
        Node(name, 1).refuse(f"not valid YAML: {error}")
    tree = _YamlTree(name)
    filled = [node for node in map(tree.convert, documents) if not node.empty]
    if len(filled) > 1:
        filled[1].refuse("a second YAML document starts here; remove the '---' above it")
    return filled[0] if filled else Node(name, 1)


def _refuse_yaml(error: Any, text: str, name: str) -> NoReturn:
    mark = error.problem_mark or error.context_mark
    # An unclosed quote or bracket is noticed only later, but is mended where it opens.
    opened = any(
        word in (error.context or "") for word in ("quoted", "flow seq", "flow map", "key")
    )
    if error.context_mark and (opened or mark.index >= len(text)):
        mark = error.context_mark
    cause = " ".join(", ".join(filter(None, (error.context, error.problem))).split())
    if "'\\t'" in cause:
        cause += "; indent with spaces, not tabs"
    elif any(word in cause for word in ("alias", "escape", "'@'", "got '['")):
        cause += "; put the value in single quotes"
    Node(name, mark.line + 1).refuse(f"not valid YAML: {cause}")


class _YamlTree:
    """Converts ruamel.yaml's nodes, and counts them, because aliases can multiply a file."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._values = 0

    def convert(self, source: Any, depth: int = 0) -> Node:
        node = Node(self._name, source.start_mark.line + 1)
        self._values += 1
        if depth > MAX_DEPTH:
            node.refuse(f"values are nested more than {MAX_DEPTH} deep")
        if self._values > MAX_VALUES:
            node.refuse(f"the file expands to more than {MAX_VALUES:,} values")
        tag = str(source.tag).removeprefix(_YAML_TAG)
        if tag not in _PLAIN_TAGS:
            node.refuse(f"the YAML tag {tag!r} is not supported; put the value in single quotes")
        if source.id == "scalar":
            return node if tag == "null" else node._replace(text=source.value)
        if source.id == "sequence":
            return node._replace(items=tuple(self.convert(v, depth + 1) for v in source.value))
        pairs = [(self.convert(k, depth + 1), self.convert(v, depth + 1)) for k, v in source.value]
        return node._replace(pairs=_merged(pairs))


def _merged(pairs: list[tuple[Node, Node]]) -> tuple[tuple[Node, Node], ...]:
    """Expand `<<: *anchor`. The mapping's own keys win."""
    merged = [pair for pair in pairs if pair[0].text != "<<"]
    for key, value in pairs:
        if key.text != "<<":
            continue
        for source in value.items or (value,):
            if source.pairs is None:
                key.refuse("'<<' takes a mapping, or a list of mappings")
            taken = {name.text for name, _ in merged}
            merged += [pair for pair in source.pairs if pair[0].text not in taken]
    return tuple(merged)


def read_json(path: Path, name: str) -> Node:
    text = _read(path, name)
    if not text.strip():
        Node(name, 1).refuse("the file is empty; write {} in it, or remove it")
    try:
        value = json.loads(
            text, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=tuple
        )
        return _JsonTree(text, name).convert(value)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        if text[error.pos : error.pos + 1] in ("/", "#", "}", "]"):
            cause += "; JSON allows no comment and no trailing comma"
        Node(name, error.lineno).refuse(f"not valid JSON at column {error.colno}: {cause}")
    except RecursionError:
        Node(name, 1).refuse("values are nested too deeply")


class _JsonTree:
    """Converts what `json` has parsed. It keeps no lines, so a value gets the line of its key."""

    def __init__(self, text: str, name: str) -> None:
        self._text, self._offset, self._place = text, 0, Node(name, 1)

    def convert(self, value: Any) -> Node:
        node = self._place
        if isinstance(value, tuple):
            return node._replace(pairs=tuple((self._key(k), self.convert(v)) for k, v in value))
        if isinstance(value, list):
            return node._replace(items=tuple(map(self.convert, value)))
        return node._replace(text=json.dumps(value) if isinstance(value, bool) else value)

    def _key(self, key: str) -> Node:
        found = max(self._text.find(f'"{key}"', self._offset + 1), self._offset)
        line = self._place.line + self._text.count("\n", self._offset, found)
        self._offset, self._place = found, self._place._replace(line=line)
        return self._place._replace(text=key)


def _read(path: Path, name: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise SettingsError(f"{name}: the file is larger than the limit of 1 MiB")
        # Text that was pasted from a web page has no-break spaces where it shows spaces.
        return decode(data, "strict").replace("\xa0", " ")
    except OSError as error:
        raise SettingsError(f"{name}: cannot read the file: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        cause = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}"
        line = error.object.count(b"\n", 0, error.start) + 1
        Node(name, line).refuse(f"{cause}; save the file as UTF-8")

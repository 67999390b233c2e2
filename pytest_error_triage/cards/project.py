"""A project, with its settings and its cards."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from pytest_error_triage.config.load import load_settings
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.model import Card
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.model.nodeids import without_parameters
from pytest_error_triage.store.cards import Heading
from pytest_error_triage.store.database import JOURNALS
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.masking import Masker
from pytest_error_triage.text.phrases import count

_TOPS = (".triage", "triage.yaml", "triage.yml", "pytest.ini", "pytest.toml", ".git")
# A repository may have one of these for each of its packages, so they count for less.
_PACKAGES = ("pyproject.toml", "tox.ini", "setup.cfg", "setup.py", "package.json")


class Project:
    def __init__(self, root: Path, store: Store | None = None, config: Path | None = None) -> None:
        self.root = root
        self.store = store or Store(root / ".triage")
        #: The settings file, if one was named.
        self.config = config
        self.mask = Masker(os.environ)

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.root, self.config)

    def take_up_dead_runs(self) -> list[str]:
        """Record the runs that died without a word, and return a sentence on each."""
        if not any((self.store.folder / JOURNALS).glob("*")):
            return []
        from pytest_error_triage.recording.dead_runs import take_up

        return take_up(self.root, self.store)

    def find(self, names: Iterable[str]) -> list[Card]:
        """Read the cards that the user named, each by its id, a unique prefix or its node id."""
        headings = self.store.headings(resolved=True)
        ids = {heading.id for heading in headings}
        named = (name if name in ids else self.heading_of(name, headings).id for name in names)
        return self.store.cards(dict.fromkeys(named))

    def refuse_without_cards(self) -> NoReturn:
        raise Refusal(f"no cards in {self.store.folder}; run `pytest --triage` first")

    def heading_of(self, name: str, headings: list[Heading]) -> Heading:
        """Pick the one heading that a name fits. Raise Refusal if there is none, or several."""
        path, separator, rest = name.partition("::")
        local = Path(os.path.normpath(Path.cwd() / path))
        nodeids = {name}
        if name and local.is_relative_to(self.root):
            nodeids.add(local.relative_to(self.root).as_posix() + separator + rest)
        found = [h for h in headings if h.nodeid in nodeids]
        found = found or [h for h in headings if name and h.id.startswith(name.lower())]
        found = found or [h for h in headings if without_parameters(h.nodeid) in nodeids]
        if len(found) == 1:
            return found[0]
        if found:
            some = "".join(f"\n  {h.id}  {h.nodeid}" for h in found[:10])
            raise Refusal(f"{name!r} fits {count(len(found), 'card')}; name one of them:{some}")
        if not headings:
            self.refuse_without_cards()
        raise Refusal(f"no card {name!r}; `error-triage list --all` shows the cards")


def find_root(start: Path) -> Path:
    """Find the top of the project that a folder lies in."""
    package = None
    for folder in (start, *start.parents):
        if package is None and any((folder / name).exists() for name in _PACKAGES):
            package = folder
        found = next((name for name in _TOPS if (folder / name).exists()), None)
        if found:
            return package or folder if found == ".git" else folder
    return package or start

"""Load the settings: the defaults, overridden by the harness file, overridden by `triage.yaml`."""

from __future__ import annotations

from pathlib import Path

from pytest_error_triage.config.flags import SETTINGS_FILES
from pytest_error_triage.config.settings import Settings, SettingsError

HARNESS_FILE = "claude-code-harness.config.json"


def settings_file(root: Path, file: Path | None = None) -> Path | None:
    """Find the YAML file in force: `file` if one was named, else the one in `root`, if any."""
    if file is not None:
        if not _present(file):
            raise SettingsError(f"{file}: no such settings file; check the path")
        return file
    found = [root / name for name in SETTINGS_FILES if _present(root / name)]
    if len(found) > 1:
        raise SettingsError(f"{root}: both {' and '.join(SETTINGS_FILES)} exist; keep only one")
    return found[0] if found else None


def load_settings(root: Path, file: Path | None = None, *, harness: bool = False) -> Settings:
    """Read and check the settings. The harness file is read only on request."""
    settings = Settings()
    # Most runs have no settings file, and should not pay for importing the readers.
    if harness and _present(root / HARNESS_FILE):
        from pytest_error_triage.config import documents, schema

        document = documents.read_json(root / HARNESS_FILE, HARNESS_FILE)
        settings = schema.apply_harness(document, settings)
    if path := settings_file(root, file):
        from pytest_error_triage.config import documents, schema

        document = documents.read_yaml(path, path.name if path.parent == root else str(path))
        settings = schema.apply(document, settings)
    return settings


def _present(path: Path) -> bool:
    """Count a broken link or an unreadable file too, so that reading it reports the cause."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        pass
    return True

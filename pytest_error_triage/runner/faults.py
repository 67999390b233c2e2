"""Turn each fault of triage's own into one printed warning, so that it never breaks a run."""

from __future__ import annotations

from pytest_error_triage.text.phrases import one_line


class Faults:
    def __init__(self) -> None:
        #: One warning for each part that failed.
        self.warnings: dict[str, str] = {}

    def note(self, part: str, error: BaseException) -> None:
        try:
            ours = type(error).__module__.startswith("pytest_error_triage")
            reason = str(error) if ours else f"{type(error).__name__}: {error}"
        except Exception:
            reason = type(error).__name__
        self.warnings.setdefault(part, f"{part} failed: {one_line(reason, 400)}")

    def guard(self, part: str) -> _Guard:
        return _Guard(self, part)


class _Guard:
    def __init__(self, faults: Faults, part: str) -> None:
        self._faults, self._part = faults, part

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        # Not only an Exception: a user's hook may call pytest.fail or sys.exit.
        if error is None or isinstance(error, KeyboardInterrupt):
            return False
        self._faults.note(self._part, error)
        return True

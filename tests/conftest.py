import pytest

from pytest_error_triage.classify import classifier


@pytest.fixture(autouse=True)
def classifier_crash_fails_the_test(monkeypatch):
    """The classifier turns its own crash into VALIDATION, which many tests would accept."""

    def reraise(error, fault):
        raise fault

    monkeypatch.setattr(classifier, "unreadable", reraise)


@pytest.fixture(autouse=True)
def no_hash_seed_from_outside(monkeypatch):
    """tox sets one, which would then be in every command that reproduces a failure."""
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)

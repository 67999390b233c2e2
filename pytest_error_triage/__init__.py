"""Classify failures, rerun only the transient ones, and say what is left to do."""

# Every pytest run imports this module, so each name is loaded at its first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pytest_error_triage.library import (
        ErrorClassifier,
        Handling,
        classify_error,
        execute_with_retry,
        execute_with_retry_async,
        get_retry_delay,
        handle_error,
    )
    from pytest_error_triage.model import Action, ErrorType, Rule, Verdict
    from pytest_error_triage.text.compression import compress, count_tokens

__all__ = [
    "Action",
    "ErrorClassifier",
    "ErrorType",
    "Handling",
    "Rule",
    "Verdict",
    "classify_error",
    "compress",
    "count_tokens",
    "execute_with_retry",
    "execute_with_retry_async",
    "get_retry_delay",
    "handle_error",
]


# There is no __dir__: freezegun reads every name that dir() lists, which would import the
# classifier under its frozen clock and any fake file system.
def __getattr__(name: str) -> object:
    if name in __all__:
        from importlib import import_module

        for home in ("model", "text.compression", "library"):
            if hasattr(module := import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

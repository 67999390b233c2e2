"""The one use of pytest's internals that must come before the rest of the package is imported."""

from typing import Any


def spare_from_rewriting(config: Any) -> None:
    """Keep pytest's assertion rewriter away from this package, which has no assertions.

    It would look at each module, and compile it anew on every run that cannot cache bytecode.
    """
    hook = config.pluginmanager.rewrite_hook
    if find := getattr(hook, "find_spec", None):
        hook.find_spec = lambda name, *rest, **more: (
            None if name.startswith("pytest_error_triage.") else find(name, *rest, **more)
        )

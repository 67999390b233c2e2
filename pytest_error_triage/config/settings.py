"""The settings, with their defaults."""

from typing import Literal, NamedTuple

from pytest_error_triage.model import Quarantine, Rule

Mode = Literal["dry-run", "apply-local", "apply-and-push"]

ALWAYS_PROTECTED = (".github/", ".env", ".env.*", "secrets/")


class SettingsError(Exception):
    """A mistake in a settings file or a flag. The message names the place and the fix."""


class Retry(NamedTuple):
    max_retries: int = 3
    base_delay: float = 1.0
    max_delay: float = 60.0
    #: The largest share of a delay, from 0 to 1, that is added at random.
    jitter: float = 0.0
    budget: float = 300.0

    def overridden(
        self, retries: int | None, delay: float | None, budget: float | None = None
    ) -> "Retry":
        """Apply what a flag or a marker gives. A delay that is asked for is never capped."""
        return self._replace(
            max_retries=self.max_retries if retries is None else retries,
            base_delay=self.base_delay if delay is None else delay,
            max_delay=max(self.max_delay, delay or 0),
            budget=self.budget if budget is None else budget,
        )


class Classify(NamedTuple):
    #: Treat a failed assertion on a response's status as that status.
    status_assertions: bool = False


class JUnit(NamedTuple):
    #: Write only what the Jenkins xunit schema allows.
    strict: bool = False


class Safety(NamedTuple):
    mode: Mode = "apply-local"
    require_confirmation: bool = True
    max_auto_retries: int = 3


class Paths(NamedTuple):
    #: Patterns as in .gitignore. None stands for the Python files under the root.
    allowed_modify: tuple[str, ...] | None = None
    #: Protected in addition to `ALWAYS_PROTECTED`.
    protected: tuple[str, ...] = ()


class DestructiveCommands(NamedTuple):
    allow_rm_rf: bool = False
    allow_pip_install: bool = False
    allow_npm_install: bool = False


class Fix(NamedTuple):
    #: The external fixer's argv.
    command: tuple[str, ...] = ()
    #: Seconds that one call of the external fixer may take.
    timeout: float = 600.0
    brief_tokens: int = 1000
    #: pytest arguments that choose the wider set. By default, those of the recorded run.
    verify: tuple[str, ...] = ()


class Hangs(NamedTuple):
    #: Seconds after which a test that is still running counts as slow. 0 means never.
    slow_after: float = 60.0


class Experiments(NamedTuple):
    #: The argv that builds the project. It runs in the scratch copy, before each trial's tests.
    build: tuple[str, ...] = ()


class Settings(NamedTuple):
    retry: Retry = Retry()
    rules: tuple[Rule, ...] = ()
    classify: Classify = Classify()
    junit: JUnit = JUnit()
    safety: Safety = Safety()
    paths: Paths = Paths()
    destructive_commands: DestructiveCommands = DestructiveCommands()
    fix: Fix = Fix()
    #: Expired entries too, so that the report can name them.
    quarantine: tuple[Quarantine, ...] = ()
    hangs: Hangs = Hangs()
    experiments: Experiments = Experiments()

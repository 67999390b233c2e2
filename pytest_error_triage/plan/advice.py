"""Ask the fixers about a run's causes, within one budget of work."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pytest_error_triage.config.settings import Settings
from pytest_error_triage.fixers import Candidate, fingerprint, plan_step
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.model import Card, Failure, Record, Step
from pytest_error_triage.system.budget import Budget, OutOfTime
from pytest_error_triage.text.phrases import count

SECONDS, MOST_CAUSES = 4, 50


class Adviser:
    """`repairs` gives the candidates of other plugins. A fixer's exception goes to `on_fault`."""

    def __init__(
        self,
        root: Path,
        settings: Settings,
        repairs: Callable[[Failure], Iterable[Candidate]] = lambda failure: (),
        on_fault: Callable[[Exception], object] | None = None,
    ) -> None:
        self._settings, self._repairs, self._on_fault = settings, repairs, on_fault
        self._index, self._budget = Index(root), Budget(SECONDS)
        self._asked = self._unanswered = 0

    def step(self, lead: Record) -> Step | None:
        """Return the fixers' step for a cause, if they have one. Ask about the largest first."""
        if not lead.is_pytest:
            return None
        self._asked += 1
        if self._asked > MOST_CAUSES:
            self._unanswered += 1
            return None
        try:
            with self._budget.spend():
                more = self._repairs(lead.failure)
                return plan_step(lead.failure, self._index, self._settings, more)
        except OutOfTime:
            self._unanswered += 1
        except Exception as error:
            if self._on_fault:
                self._on_fault(error)
        return None

    def gave_up(self, card: Card, failure: Failure) -> bool:
        """Tell whether `fix` has used up its tries on this error and this code."""
        if not card.struck_out:
            return False
        try:
            with self._budget.spend():
                return card.tried_on == fingerprint(failure, self._index)
        except OutOfTime:
            return False

    @property
    def notes(self) -> list[str]:
        """What the report must say about the advice that it lacks."""
        if not self._unanswered:
            return []
        return [
            f"The search for automatic steps reached its limit, and left out"
            f" {count(self._unanswered, 'cause')}; `error-triage fix` searches further."
        ]

"""The interface behind which each kind of flakiness is looked for."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from pytest_error_triage.experiment.flakiness.trials import Proof, Setup, Trials


class Finding(NamedTuple):
    proof: Proof
    #: What decides the result, to follow "it": "fails when TZ is Asia/Tokyo".
    claim: str
    polluters: tuple[str, ...] = ()
    setter: str | None = None
    state: str = ""
    #: For a delay: the shortest one, in seconds, under which the test failed.
    margin: float | None = None
    #: Many sound-looking tests have such a weakness, so another kind counts for more.
    is_weak: bool = False


class Experiment:
    """A subclass in `kinds/` adds a kind. Most need only these attributes and `setups`."""

    kind: str
    #: What it tries, to follow "tried".
    title: str
    #: The usual repair.
    repair: str
    #: How many in a hundred flaky tests are of this kind, roughly.
    share: int
    #: How many runs it takes to find nothing.
    runs: int
    #: A regular expression for words in the test's code or error that point to this kind.
    clues = "(?!)"
    #: What a test must make use of for this to matter, as `Touches` names it. Empty for any test.
    levers: tuple[str, ...] = ()
    #: Each of its runs needs a new interpreter.
    is_cold = False
    #: It is given up when so many changes of result have turned out not to be its kind.
    most_false_leads = 3
    #: `diagnose --base` runs all the changed tests together under its `screening_setups`.
    screens = True

    def __init__(self, trials: Trials) -> None:
        self.trials = trials

    def setups(self) -> Iterable[Setup]:
        """Give the ways to run the test that may change its result, the likeliest first."""
        raise NotImplementedError

    def screening_setups(self) -> Iterable[Setup]:
        """Give the setups that suit any test."""
        return self.setups()

    def as_recorded(self) -> list[Setup]:
        """Give the setup with this kind's condition as the failing run had it, if that is known."""
        return []

    def applies(self) -> bool:
        """Tell whether the results so far leave room for this kind."""
        return True

    def can_reach_it(self) -> bool:
        """Tell whether the test may use what this experiment changes. It takes a run to know."""
        trials = self.trials
        return not self.levers or trials.touches.may_use(*self.levers)

    def obstacle(self) -> str:
        """Say what keeps the experiment from running here, if anything does."""
        return ""

    def seconds(self) -> float:
        """Estimate how long it takes to find nothing."""
        trials = self.trials
        return self.runs * (trials.one_cold_run if self.is_cold else trials.one_run)

    def is_indicated(self) -> bool:
        """Tell whether the recorded run, or the results so far, point to this kind."""
        return False

    def signs(self) -> int:
        """Count what points to this kind. A word counts once, and a result twice."""
        has_clue = bool(re.search(self.clues, self.trials.evidence.text, re.I))
        return has_clue + 2 * self.is_indicated()

    def explain(self, changed: Setup) -> Finding | None:
        """Prove what changed the result in one of the `setups`. Give None if it was chance."""
        trials = self.trials
        # Two named setups give the same results on any machine, which the plain one may not.
        others = islice((setup for setup in self.setups() if setup != changed), 4)
        usual = next((s for s in others if trials.fails(s) is trials.usually_fails), None)
        return self.finding(trials.confirm(changed, usual or self.unchanged()))

    def unchanged(self) -> Setup:
        """Give the setup to compare with, where none of the `setups` has the usual result."""
        return Setup()

    def finding(self, proof: Proof | None) -> Finding | None:
        """Word a proof by the conditions of its two setups."""
        if proof is None:
            return None
        failing, passing = map(self.trials.describe, (proof.failing, proof.passing))
        return Finding(proof, f"fails {failing}, and passes {passing}")

    def recorded(self, name: str, form: str = r"\d+") -> list[Setup]:
        """Give a condition as it was when the test failed, if its value has the right form."""
        value = dict(self.trials.subject.conditions).get(name, "")
        return [Setup.under(name, value)] if re.fullmatch(form, value, re.ASCII) else []

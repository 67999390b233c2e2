"""Word a cause whose tests were broken by a changed line or an upgraded package."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pytest_error_triage.changes.packages import normal_name, upgrades
from pytest_error_triage.classify import endings, meanings
from pytest_error_triage.model import Cause, Record, RunIdentity, Step, Suspect, digest
from pytest_error_triage.model.nodeids import function_of
from pytest_error_triage.text.phrases import one_line

MOST_SUSPECTS = 3
#: The name of the interpreter as a dependency.
_PYTHON = "python"


def suspect_id(suspects: Sequence[Suspect]) -> str:
    """Give the id of the cause with this proof or first suspect. It stays when the lines move."""
    deciding = [suspect for suspect in suspects if suspect.proven] or suspects[:1]
    changes = [(s.path, s.name, s.was, s.now, s.change, s.diff) for s in deciding]
    # A test that is tied to a change by a guess must not vanish among those that ran it.
    return digest(changes, suspects[0].certainty)


def used_by_proof(suspects: Sequence[Suspect]) -> list[Suspect]:
    """Pick the new code that a proof uses, for as long as the proof stands."""
    is_proven = any(suspect.proven for suspect in suspects)
    return [suspect for suspect in suspects if is_proven and suspect.used_by_proof]


def shared_suspects(of_each_test: Sequence[Sequence[Suspect]]) -> tuple[Suspect, ...]:
    """Choose the suspects of a cause, whose tests all have the same first one."""
    if not of_each_test[0]:
        return ()
    [(commonest, _)] = Counter(map(tuple, of_each_test)).most_common(1)
    # Part of a proof would be a false one.
    of_proof = sum(suspect.proven for suspect in commonest) + len(used_by_proof(commonest))
    return commonest[: max(MOST_SUSPECTS, of_proof)]


def still_present(suspects: Sequence[Suspect], run: RunIdentity | None) -> tuple[Suspect, ...]:
    """Drop an earlier run's upgrades that this run lacks: the test has failed without them."""
    here = dict(run.packages) if run else {}
    if not (run and here):
        return tuple(suspects)
    here[_PYTHON] = run.python
    return tuple(
        suspect
        for suspect in suspects
        if suspect.kind == "code" or here.get(normal_name(suspect.name), "") == suspect.now
    )


def with_suspects(cause: Cause, suspects: tuple[Suspect, ...]) -> Cause:
    """Point a cause's place, summary and step at its first suspect."""
    if not suspects:
        return cause
    first, lead = suspects[0], cause.records[0]
    # A dead test's stack is a fact, and a guess must not take its place.
    is_guess = endings.is_death(lead.verdict) and not (first.likely or first.proven)
    cause = cause._replace(suspects=suspects, where=cause.where if is_guess else str(first))
    if cause.step and cause.step.automatic:
        return cause  # the error and its repair say more than "this change"
    if first.new_test:
        return cause._replace(summary=f"{first.reason}: {cause.summary}")
    step = suspect_step(suspects, lead, alone=len(cause.records) == 1)
    if first.kind == "dependency" or cause.escalation:
        return cause._replace(step=step)
    summary = f"{first.certainty} this change; {first.reason}"
    if first.proven:
        others = sum(suspect.proven for suspect in suspects) - 1
        summary = "proven: this change" + (f", with {others} more" if others else "")
        if used_by_proof(suspects):
            summary += ", or the new code that goes with it"
    return cause._replace(step=step, summary=summary)


def suspect_step(suspects: Sequence[Suspect], lead: Record, *, alone: bool = True) -> Step:
    """Say what to do about the first suspect, with one test's error as an example."""
    first = suspects[0]
    if first.proven and first.step:
        return Step(f"Proven this package ({first.reason}). {first.step}")
    if first.kind == "dependency":
        return Step(_upgrade_text(first, lead))
    test = one_line(function_of(lead.nodeid), 48)
    example = f"{test}{'' if alone else ', for one'}: {one_line(lead.verdict.cause, 110)}"
    if first.proven:
        places = " and ".join(str(suspect) for suspect in suspects if suspect.proven)
        if used := used_by_proof(suspects):
            places += f", or mend the new code that goes with it, at {' and '.join(map(str, used))}"
        return Step(f"Mend or undo the change at {places}. {example}")
    return Step(f"Look at the change at {first}. {example}")


def _library_that_uses(upgrade: Suspect, lead: Record) -> str:
    """Name another package that has asked the upgraded one for something that is gone."""
    if lead.verdict.error_type not in ("ImportError", "ModuleNotFoundError", "AttributeError"):
        return ""
    from pytest_error_triage.changes import package_clues  # few runs have an upgrade to word

    [package] = upgrades({upgrade.name: upgrade.was}, {upgrade.name: upgrade.now})
    library = package_clues.innermost_package(lead)
    is_named = package_clues.mentions(lead, package)
    return library if is_named and library not in package.modules else ""


def _upgrade_text(upgrade: Suspect, lead: Record) -> str:
    # An assertion only notices that something earlier went wrong.
    place = None if meanings.is_assertion(lead.verdict) else lead.failure.where
    name, where = upgrade.name, place or "the project"
    certainty = upgrade.certainty.capitalize()
    if name == _PYTHON:
        action = f"adapt {where} to Python {upgrade.now}, or run the tests on {upgrade.was}"
        return f"{certainty} the interpreter ({upgrade.reason}): {action}"
    if not upgrade.now:
        action = f"install {name}=={upgrade.was} again, or stop using it in {where}"
    elif not upgrade.was:
        action = f"adapt {where} to {name} {upgrade.now}, or uninstall it"
    elif library := _library_that_uses(upgrade, lead):
        action = f"upgrade {library} to suit {name} {upgrade.now}, or pin {name}=={upgrade.was}"
    else:
        action = f"adapt {where} to {name} {upgrade.now}, or pin {name}=={upgrade.was}"
    return f"{certainty} this package ({upgrade.reason}): {action}"

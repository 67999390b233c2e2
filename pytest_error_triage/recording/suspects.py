"""Complete a run's results with what changed: the code that it ran, and the suspects."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_error_triage.changes.baselines import Baselines, LastPasses
from pytest_error_triage.changes.footprints import Mark
from pytest_error_triage.changes.identity import identify
from pytest_error_triage.model import Card, Record, RunIdentity, RunResults, Suspect, card_id
from pytest_error_triage.model.codec import masked
from pytest_error_triage.model.environments import environment_of
from pytest_error_triage.recording.past import Past, is_cut_off
from pytest_error_triage.recording.placing import placed
from pytest_error_triage.store.database import StoreError
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.phrases import capitalised, sentence

if TYPE_CHECKING:
    from pytest_error_triage.plan.cards import Failed


def baselines_for(root: Path, now: RunIdentity, base: str | None, store: Store | None) -> Baselines:
    """Prepare to compare the project with a base, or with each test's last pass here."""

    def last_passes() -> LastPasses:
        with suppress(StoreError):  # storing the run will say what is wrong
            return store.baselines(str(environment_of(now))) if store else ()
        return ()

    return Baselines(root, now, base, last_passes, store.content if store else lambda key: None)


def with_suspects(
    run: RunResults,
    past: Past,
    baselines: Baselines,
    *,
    marks: Mapping[str, Sequence[Sequence[Any]]],
    traced: Collection[str],
    written: Collection[str],
    mask: Callable[[str], str],
) -> RunResults:
    """Name the changes that may have broken the failing tests.

    `marks` and `traced` are the journal's. The run itself has `written` some files.
    """
    failures = [f for f in past.failures() if _can_be_traced(f.record) and not f.at_base]
    failing = {f.record.nodeid: f.record for f in failures if f.record.outcome != "recovered"}
    # The changes in the checkout are not those that an outdated copy of it has.
    if not failing or (run.identity and run.identity.stale):
        return run._replace(suspects={})
    from pytest_error_triage.changes.search import SuspectSearch  # a green run needs none of it

    cards = {f.old.id: f.old for f in failures if f.old and f.old.status != "resolved"}
    unchanged = {f.record.nodeid: f.old for f in failures if f.old and f.unchanged}
    sets = {id(each): frozenset(map(Mark._make, each)) for each in _distinct(marks)}
    touched = {nodeid: sets[id(each)] for nodeid, each in marks.items()}
    search = SuspectSearch(Path(run.invocation.rootdir), baselines, touched, traced, written)
    search.run(failing, run.passed, cards, unchanged)

    hidden = {each: masked(each, mask) for each in set(search.suspects.values())}
    unsure = {f.record.nodeid for f in failures if is_cut_off(f.record) or _failed_before(f)}
    suspects = {}
    for nodeid, found in search.suspects.items():
        suspects[nodeid] = _doubted(hidden[found]) if nodeid in unsure else hidden[found]
    unsure |= {f.record.nodeid for f in failures if f.record.flaky}
    for nodeid in set(_broken_by_one_edit(run, suspects, baselines, cards)) - unsure:
        suspects[nodeid] = (suspects[nodeid][0]._replace(just_typed=True),)
    notes = [sentence(capitalised(text)) for text in search.problems[:1]]
    return run._replace(suspects=suspects, baseline=search.commit, notes=[*run.notes, *notes])


def suspected_upgrades(
    run: RunResults, store: Store, mask: Callable[[str], str]
) -> dict[str, list[Suspect]]:
    """Name the upgrades to which a command's error points. Nothing has watched what it ran."""
    root = Path(run.invocation.rootdir)
    now = placed(identify(root).identity)
    baselines = baselines_for(root, now, None, store)
    past = Past(run := run._replace(identity=now), None)
    found = with_suspects(run, past, baselines, marks={}, traced=(), written=(), mask=mask).suspects
    return {
        nodeid: [suspect for suspect in suspects if suspect.kind == "dependency"]
        for nodeid, suspects in (found or {}).items()
    }


def _broken_by_one_edit(
    run: RunResults,
    suspects: Mapping[str, Sequence[Suspect]],
    baselines: Baselines,
    cards: Mapping[str, Card],
) -> Iterator[str]:
    """Name the tests whose only suspect is uncommitted, and all that has changed for them."""
    edited = {edit.path for edit in run.identity.edits} if run.identity else set()
    tests = [
        nodeid for nodeid, found in suspects.items() if len(found) == 1 and found[0].path in edited
    ]
    failed_before = {nodeid for nodeid in tests if card_id(nodeid) in cards}
    for baseline, some in baselines.of(tests, failed_before).items():
        comparison = baselines.changes(baseline)[0]
        if len(comparison.hunks) == 1 and not (comparison.upgrades or comparison.problem):
            yield from some


def _failed_before(failed: Failed) -> bool:
    """Tell whether the same check was failing already, with no change to blame, on other values."""
    old, now = failed.old, failed.record.failure
    if old is None or old.status == "resolved" or old.suspects or failed.unchanged:
        return False
    before = old.record.failure
    places = [[(frame.path, frame.function) for frame in each.frames] for each in (before, now)]
    return places[0] == places[1] and before.verdict.error_type == now.verdict.error_type


def _can_be_traced(record: Record) -> bool:
    """An error in a hook has a traceback, as a test's has. A missed threshold has none."""
    return record.is_pytest or bool(record.verdict.error_type)


def _distinct(marks: Mapping[str, Sequence[Sequence[Any]]]) -> Collection[Sequence[Sequence[Any]]]:
    return {id(each): each for each in marks.values()}.values()


def _doubted(suspects: tuple[Suspect, ...]) -> tuple[Suspect, ...]:
    return tuple(s if s.proven else s._replace(likely=False) for s in suspects)

"""Name the suspects of the failing tests that share a baseline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.evidence import NOT_RULED_OUT, Gatherer, TiedChange
from pytest_error_triage.changes.footprints import Footprint
from pytest_error_triage.changes.hunks import Hunk, is_code
from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.changes.priors import Priors, adds_test
from pytest_error_triage.changes.ranking import Group, Ranker
from pytest_error_triage.changes.trace import Trace
from pytest_error_triage.model import Record, Suspect

#: How many removed lines a suspect shows, and how many added ones.
DIFF_LINES = 4


def find_suspects(
    root: Path,
    comparison: Comparison,
    changes: Sequence[Footprint],
    failing: Sequence[Record],
    passed: Collection[str],
    trace: Trace,
    proofs: Mapping[str, Sequence[Suspect]],
) -> dict[str, tuple[Suspect, ...]]:
    """Give each test that has any its suspects. `proofs` are those that `blame` made earlier."""
    found = {
        record.nodeid: standing
        for record in failing
        if (standing := _standing(proofs.get(record.nodeid, ()), comparison.hunks))
    }
    failing = [record for record in failing if record.nodeid not in found]
    if not (failing and changes):
        return found
    evidence = Gatherer(root, changes, failing, passed, trace).gather()
    ranker = Ranker(evidence, trace, Priors(comparison, [record.nodeid for record in failing]))
    flaky = {record.nodeid for record in failing if record.flaky}
    for group in ranker.groups({record.nodeid for record in failing} - flaky):
        # A flaky test may share a bug with sound ones, but is no evidence for it.
        joined = flaky & group.suspects[0].ties.keys()
        flaky -= joined
        group = group._replace(tests=group.tests | joined)
        for part in _new_tests_apart(group):
            found |= dict.fromkeys(part.tests, _suspects(part, ranker))
    for group in ranker.groups(flaky):
        doubted = tuple(suspect._replace(likely=False) for suspect in _suspects(group, ranker))
        found |= dict.fromkeys(group.tests, doubted)
    return found


def suspect_of(hunk: Hunk, line: int = 0) -> Suspect:
    """Describe a hunk, with the part of its diff that is around `line`."""
    first_code = next((n for n, text in enumerate(hunk.added) if is_code(text)), 0)
    line = line or hunk.start + first_code
    suspect = Suspect("code", hunk.path, line, change=hunk.id, end_line=hunk.end)
    if hunk.renamed_from:
        return suspect._replace(line=1, diff=(f"- {hunk.renamed_from}", f"+ {hunk.path}"))
    before_line = len(_worth_showing(hunk.added[: line - hunk.start], hunk.added))
    lines = []
    for sign, side in (("-", hunk.removed), ("+", hunk.added)):
        shown = _worth_showing(side, side)
        skipped = max(0, min(before_line - 1, len(shown) - DIFF_LINES))
        lines += [(sign, _text(raw)) for raw in shown[skipped : skipped + DIFF_LINES]]
    indent = min((len(text) - len(text.lstrip()) for _, text in lines), default=0)
    private = hunk.private or any("\0" in t for _, t in lines)
    diff = () if private else tuple(f"{sign} {text[indent:][:200]}" for sign, text in lines)
    return suspect._replace(diff=diff)


def hunk_of(suspect: Suspect, hunks: Iterable[Hunk]) -> Hunk | None:
    """Find the hunk that a suspect was made from. Its lines may have moved since."""
    for hunk in hunks:
        if hunk.path == suspect.path and hunk.id == suspect.change:
            return hunk
    return None


def _worth_showing(lines: Sequence[bytes], side: Sequence[bytes]) -> list[bytes]:
    """Leave out blank lines, and also comments where their side of the hunk is long."""
    return [line for line in lines if (is_code(line) if len(side) > DIFF_LINES else line.strip())]


def _text(line: bytes) -> str:
    return line.decode("utf-8", "replace").rstrip()


def _standing(suspects: Sequence[Suspect], hunks: Sequence[Hunk]) -> tuple[Suspect, ...]:
    """Keep a proof for as long as all its hunks are as they were."""
    standing = []
    for suspect in suspects:
        if not suspect.proven:
            continue
        hunk = hunk_of(suspect, hunks)
        if hunk is None:
            return ()
        moved_by = hunk.end - suspect.end_line
        standing.append(suspect._replace(line=suspect.line + moved_by, end_line=hunk.end))
    return tuple(standing)


def _new_tests_apart(group: Group) -> list[Group]:
    """Split new tests by the line at which they fail: one new file is not one mistake."""
    first = group.suspects[0]
    if not adds_test(first.footprint.change, group.tests) or len(group.tests) == 1:
        return [group]
    by_line: dict[int, set[str]] = {}
    for test in group.tests:
        by_line.setdefault(first.ties[test].traceback_line, set()).add(test)
    return [group._replace(tests=frozenset(tests)) for tests in by_line.values()]


def _suspects(group: Group, ranker: Ranker) -> tuple[Suspect, ...]:
    found = []
    for evidence in group.suspects:
        ties = [evidence.ties[test] for test in sorted(group.tests & evidence.ties.keys())]
        if not ties:
            continue
        change = evidence.footprint.change
        if isinstance(change, Upgrade):
            suspect = Suspect("dependency", name=change.name, was=change.was, now=change.now)
        else:
            lines = Counter(tie.traceback_line for tie in ties if tie.traceback_line)
            _, mark = ranker.best_mark(evidence, group.tests)
            line = evidence.footprint.marks[mark] if mark else 0
            suspect = suspect_of(change, lines.most_common(1)[0][0] if lines else line)
        seen = sum(tie.weight == 1 for tie in ties)
        likely = 2 * seen >= len(group.tests)
        suspect = suspect._replace(new_test=adds_test(change, group.tests))
        found.append(suspect._replace(likely=likely, reason=_reason(evidence, group.tests)))
    return tuple(found)


def _reason(evidence: TiedChange, tests: Collection[str]) -> str:
    ties = [evidence.ties[test] for test in tests if test in evidence.ties]
    change = evidence.footprint.change
    if adds_test(change, tests):
        return "it adds the test"
    if ran := sum(tie.ran for tie in ties):
        kinds = {mark.kind for mark in evidence.footprint.marks}
        verb = "read" if "file" in kinds else "used" if kinds & {"name", "module"} else "ran"
        everyone = {1: "the test", 2: "both"}.get(ran, f"all {ran:,}")
        return f"{everyone if ran == len(tests) else f'{ran:,} of {len(tests):,}'} {verb} it"
    if any(tie.traceback_line for tie in ties):
        return "it is in the traceback"
    if any(tie.named for tie in ties):
        return "the error names it"
    if any(tie.near for tie in ties):
        return "its function is in the traceback"
    if max(tie.weight for tie in ties) > NOT_RULED_OUT:
        return f"the {'tests refer' if len(tests) > 1 else 'test refers'} to it"
    return "no other change is closer"

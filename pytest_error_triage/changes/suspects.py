"""Name the suspects of the failing tests that share a baseline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from pytest_error_triage.changes import clues
from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.evidence import (
    NOT_RULED_OUT,
    SEEN,
    ChangeTie,
    Gatherer,
    TiedChange,
)
from pytest_error_triage.changes.expectations import is_doctest, is_expectation
from pytest_error_triage.changes.footprints import Footprint, is_prose
from pytest_error_triage.changes.hunks import Hunk, is_code
from pytest_error_triage.changes.package_clues import swallowed_import
from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.changes.priors import Priors, adds_test, renames_test
from pytest_error_triage.changes.ranking import Group, Ranker
from pytest_error_triage.changes.trace import Trace
from pytest_error_triage.model import Record, Suspect
from pytest_error_triage.model.nodeids import file_of, without_parameters
from pytest_error_triage.system import budget
from pytest_error_triage.system.layout import is_build_input, is_compiled_source
from pytest_error_triage.text.phrases import count

#: How many removed lines a suspect shows, and how many added ones, and how much of each.
DIFF_LINES, DIFF_WIDTH = 4, 200
#: How many more added lines it shows, of those that the failing tests ran.
_TELLING_LINES = 4
#: Among more upgrades than this, one will always happen to fit the failing tests best.
FEW_UPGRADES = 3
#: A change that is tied to a test at least this well comes before that test's own changes.
_WELL_TIED = 0.2
IN_A_BUILD = "it goes into a build, where no test can be seen to run it"


def find_suspects(
    root: Path,
    comparison: Comparison,
    changes: Sequence[Footprint],
    failing: Sequence[Record],
    passed: Collection[str],
    trace: Trace,
    proofs: Mapping[str, Sequence[Suspect]],
    *,
    may_be_older: bool,
) -> dict[str, tuple[Suspect, ...]]:
    """Give each test that has any its suspects. `proofs` are those that `blame` made earlier."""
    found = {}
    hunks = {hunk.id: hunk for hunk in comparison.hunks} if proofs else {}
    for record in failing:
        if standing := _standing(proofs.get(record.nodeid, ()), hunks, comparison.upgrades):
            found[record.nodeid] = standing
    failing = [record for record in failing if record.nodeid not in found]
    if failing and (changes or comparison.python):
        evidence = Gatherer(
            root, comparison, changes, failing, passed, trace, may_be_older=may_be_older
        ).gather()
        unseen = swallowed_import(root, comparison.upgrades)
        found |= _SuspectNamer(comparison, evidence, failing, trace, unseen).suspects()
    return found


def suspect_of(hunk: Hunk, line: int = 0, telling: Sequence[int] = ()) -> Suspect:
    """Describe a hunk, with its diff around `line` and the first few of the `telling` lines."""
    first_code = next((n for n, text in enumerate(hunk.added) if is_code(text)), 0)
    line = line or hunk.start + first_code
    suspect = Suspect("code", hunk.path, line, change=hunk.id, end_line=hunk.end)
    if hunk.renamed_from:
        return suspect._replace(line=1, diff=(f"- {hunk.renamed_from}", f"+ {hunk.path}"))
    is_binary = any(b"\0" in text for text in (*hunk.removed[:1], *hunk.added[:1]))
    if hunk.private or is_binary:
        return suspect
    return suspect._replace(diff=_diff(hunk, line, telling))


def hunk_of(suspect: Suspect, hunks: Iterable[Hunk]) -> Hunk | None:
    """Find the hunk that a suspect was made from. Its lines may have moved since."""
    for hunk in hunks:
        if hunk.path == suspect.path and hunk.id == suspect.change:
            return hunk
    return None


def _diff(hunk: Hunk, line: int, telling: Sequence[int]) -> tuple[str, ...]:
    """Show a few lines of each side, and say how many more there are."""
    removed, added = _worth_showing(hunk.removed, 0), _worth_showing(hunk.added, hunk.start)
    position = sum(number < line for number in added)
    shown_removed, shown_added = _around(position, removed), _around(position, added)
    elsewhere = []
    for number in telling:
        # A test that enters a function counts as having run its first line.
        if number in added and number not in shown_added and "def " not in added[number]:
            elsewhere.append(number)
    shown_added = sorted([*shown_added, *elsewhere[:_TELLING_LINES]])
    texts = [*(removed[n] for n in shown_removed), *(added[n] for n in shown_added)]
    indent = min((len(text) - len(text.lstrip()) for text in texts), default=0)

    diff = []
    sides = (("-", hunk.removed, removed, shown_removed), ("+", hunk.added, added, shown_added))
    for sign, side, lines, shown in sides:
        line_before = {later: earlier for earlier, later in pairwise(lines)}
        for number in shown:
            if number != shown[0] and line_before[number] not in shown:
                diff.append(f"{sign} ...")
            text = lines[number][indent:]
            diff.append(f"{sign} {text[:DIFF_WIDTH]}{'...' if len(text) > DIFF_WIDTH else ''}")
        if left_out := sum(bool(raw.strip()) for raw in side) - len(shown):
            diff.append(f"{sign} ... ({count(left_out, 'more line')})")
    return tuple(diff)


def _worth_showing(side: Sequence[bytes], start: int) -> dict[int, str]:
    """Number a side's lines. Leave out blank ones, and also comments where it is long."""
    lines = {}
    for number, raw in enumerate(side, start):
        if is_code(raw) if len(side) > DIFF_LINES else raw.strip():
            lines[number] = raw.decode("utf-8", "replace").rstrip()
    return lines


def _around(position: int, lines: Collection[int]) -> list[int]:
    first = max(0, min(position - 1, len(lines) - DIFF_LINES))
    return list(lines)[first : first + DIFF_LINES]


def _standing(
    suspects: Sequence[Suspect], hunks: Mapping[str, Hunk], upgrades: Sequence[Upgrade]
) -> tuple[Suspect, ...]:
    """Keep a proof for as long as all its changes are as they were."""
    if not any(suspect.proven for suspect in suspects):
        return ()
    standing = []
    for suspect in suspects:
        if not (suspect.proven or suspect.used_by_proof):
            continue
        if hunk := hunks.get(suspect.change):
            moved_by = hunk.end - suspect.end_line
            standing.append(suspect._replace(line=suspect.line + moved_by, end_line=hunk.end))
        elif (suspect.name, suspect.was, suspect.now) in [upgrade[:3] for upgrade in upgrades]:
            standing.append(suspect)
        else:
            return ()
    return tuple(standing)


class _SuspectNamer:
    """Turns the evidence into suspects, each with a reason, and with no more than it has earned."""

    def __init__(
        self,
        comparison: Comparison,
        evidence: Sequence[TiedChange],
        failing: Sequence[Record],
        trace: Trace,
        unseen: Upgrade | None,
    ) -> None:
        """`unseen` is a changed package whose import may have failed without a trace."""
        self._unseen = unseen
        self._comparison, self._evidence, self._trace = comparison, evidence, trace
        self._records = {record.nodeid: record for record in failing}
        self._priors = Priors(comparison)
        #: Each test's own new or changed assertions, cases and snapshots.
        self._expectations: dict[str, list[tuple[Hunk, ChangeTie]]] = {}
        self._set_expectations_apart()
        self._ranker = Ranker(evidence, trace, self._priors)

    def suspects(self) -> dict[str, tuple[Suspect, ...]]:
        found: dict[str, tuple[Suspect, ...]] = {}
        for test in self._expectations.keys() - self._tied_to_changed_code():
            found[test] = (self._own_change(test),)
        left = self._records.keys() - found.keys()
        flaky = {test for test in left if self._records[test].flaky}
        for group in self._ranker.groups(left - flaky):
            # A flaky test may share a bug with sound ones, but is no evidence for it.
            joined = flaky & group.suspects[0].ties.keys()
            flaky -= joined
            group = group._replace(tests=group.tests | joined)
            found |= dict.fromkeys(group.tests, self._of_group(group))
        for group in self._ranker.groups(flaky):
            doubted = tuple(suspect._replace(likely=False) for suspect in self._of_group(group))
            found |= dict.fromkeys(group.tests, doubted)
        return found

    def _set_expectations_apart(self) -> None:
        """Take each test's ties to its own expectations out of the evidence.

        An assertion is always nearest to the failure that it caught, and would always rank first.
        """
        # A doctest's expected output is a docstring or prose, which leaves no trace.
        doctests: dict[str, set[str]] = {}
        for test, record in self._records.items():
            if is_doctest(test) and not clues.is_from_outside(record):
                doctests.setdefault(file_of(test), set()).add(test)
        for evidence in self._evidence:
            hunk = evidence.footprint.change
            if not isinstance(hunk, Hunk):
                continue
            is_own: dict[str, bool] = {}
            for test in {*evidence.ties, *doctests.get(hunk.path, ())}:
                # Only a file of data can belong to one case of a function, and not to the others.
                key = without_parameters(test) if hunk.path.endswith(".py") else test
                if key not in is_own:
                    budget.check()
                    is_own[key] = is_expectation(hunk, [test], self._comparison.files)
                if is_own[key]:
                    tie = evidence.ties.pop(test, ChangeTie())
                    if renames_test(hunk, test):
                        continue  # it expects what it did before
                    if is_doctest(test) or self._priors.weight(evidence.footprint):
                        self._expectations.setdefault(test, []).append((hunk, tie))

    def _tied_to_changed_code(self) -> set[str]:
        tests = set()
        for evidence in self._evidence:
            if not (evidence.ties and self._priors.weight(evidence.footprint)):
                continue
            change = evidence.footprint.change
            for test, tie in evidence.ties.items():
                if isinstance(change, Upgrade):
                    counts = tie.is_pointed_at
                else:
                    counts = tie.weight >= _WELL_TIED or is_build_input(change.path)
                # A new test calls its new helpers and fixtures, and they are no better a lead.
                is_beside_it = isinstance(change, Hunk) and change.path == file_of(test)
                if counts and not (is_beside_it and not tie.is_pointed_at and _is_new(change)):
                    tests.add(test)
        return tests

    def _own_change(self, test: str) -> Suspect:
        """Name the change to a test that is tied to no other."""
        own = self._expectations[test]
        hunk, tie = max(own, key=lambda pair: (bool(pair[1].traceback_line), pair[1].weight))
        own_paths = {hunk.path for hunk, _ in own}
        others = [path for path in self._comparison.files.keys() - own_paths if not is_prose(path)]
        comparison = self._comparison
        if any(adds_test(hunk, [test]) for hunk, _ in own):
            reason = "a new test"
        elif others or comparison.upgrades or comparison.python or comparison.problem:
            reason = "the test itself changed"
        else:
            reason = "only the test changed"
        # No run shows whether the test went into code that was compiled.
        is_in_doubt = self._is_in_doubt([test]) or any(map(is_build_input, others))
        likely = tie.weight == SEEN and not (is_in_doubt or self._records[test].flaky)
        suspect = suspect_of(hunk, tie.traceback_line)
        return suspect._replace(reason=reason, likely=likely, new_test=True)

    def _of_group(self, group: Group) -> tuple[Suspect, ...]:
        first, *others = group.suspects
        suspect = self._suspect(first, group.tests)
        ties = _ties(first, group.tests)
        is_seen = 2 * sum(tie.weight == SEEN for tie in ties) > len(group.tests)
        is_pointed_at = any(tie.is_pointed_at for tie in ties)
        # A test that has changed may be what is wrong, unless the error says otherwise.
        all_changed = group.tests <= self._expectations.keys() and not is_pointed_at
        upgrades = len(self._comparison.upgrades)
        one_of_many = suspect.kind == "dependency" and upgrades > FEW_UPGRADES and not is_pointed_at

        reason = suspect.reason
        if group.rivals and is_seen:
            # The report lists other suspects by another measure, so a count would not match.
            reason += f", but {'other changes' if group.rivals > 1 else 'another'} may fit as well"
        elif all_changed:
            reason += f", and {'are' if len(group.tests) > 1 else 'is'} new or changed too"
        # An error that points at the change outweighs a package that nothing points at.
        unseen = None if is_pointed_at or first.footprint.change == self._unseen else self._unseen
        if unseen and is_seen and not group.rivals:
            reason += f", but an optional import of {unseen.name} may have begun to fail"
        is_clear = not (group.rivals or all_changed or one_of_many or unseen)
        likely = is_seen and is_clear and not self._is_in_doubt(group.tests)
        runners_up = (self._suspect(evidence, group.tests) for evidence in others)
        return suspect._replace(likely=likely, reason=reason), *runners_up

    def _is_in_doubt(self, tests: Collection[str]) -> bool:
        """Tell whether the tests touched a changed file that could not be compared."""
        return not self._trace.files_of(tests).isdisjoint(self._comparison.unknown)

    def _suspect(self, evidence: TiedChange, tests: Collection[str]) -> Suspect:
        change, ties = evidence.footprint.change, _ties(evidence, tests)
        if isinstance(change, Upgrade):
            suspect = Suspect("dependency", name=change.name, was=change.was, now=change.now)
        else:
            line = self._line_to_name(change, evidence, tests)
            suspect = suspect_of(change, line, self._ranker.telling_lines(evidence, tests))
        if change is self._comparison.python and not any(tie.named for tie in ties):
            reason = f"{'they' if len(tests) > 1 else 'it'} last passed on {suspect.was}"
        else:
            reason = _reason(evidence.footprint, ties, len(tests))
        return suspect._replace(likely=False, reason=reason)

    def _line_to_name(self, hunk: Hunk, evidence: TiedChange, tests: Collection[str]) -> int:
        lines = Counter(tie.traceback_line for tie in _ties(evidence, tests) if tie.traceback_line)
        if lines:
            return lines.most_common(1)[0][0]
        _, mark = self._ranker.best_mark(evidence, tests)
        if mark and mark.kind != "file":
            return evidence.footprint.marks[mark]
        return min(self._priors.new_lines(hunk), default=0)


def _is_new(change: Hunk | Upgrade) -> bool:
    """Tell whether a hunk only adds functions."""
    return isinstance(change, Hunk) and not change.removed and "def " in change.added_text


def _ties(evidence: TiedChange, tests: Collection[str]) -> list[ChangeTie]:
    return [evidence.ties[test] for test in sorted(tests) if test in evidence.ties]


def _reason(footprint: Footprint, ties: Sequence[ChangeTie], tests: int) -> str:
    change = footprint.change
    if isinstance(change, Upgrade):
        if any(tie.named for tie in ties):
            return "the error names it"
        if any(tie.raised for tie in ties):
            return "the error was raised in it"
    elif is_compiled_source(change.path) and any(tie.raised for tie in ties):
        return "it is native code, where a crash happens"
    if ran := sum(tie.ran for tie in ties):
        kinds = {mark.kind for mark in footprint.marks}
        verb = "ran" if "line" in kinds else "used"
        if "file" in kinds:
            verb = "read"
        elif footprint.definitions and not any(d.is_function for d in footprint.definitions):
            verb = "used"
        if ran < tests:
            return f"{ran:,} of {tests:,} {verb} it"
        everyone = {1: "the test", 2: "both"}.get(ran, f"all {ran:,}")
        return f"{everyone} {verb} it"
    if any(tie.traceback_line for tie in ties):
        return "it is in the traceback"
    if any(tie.named for tie in ties):
        return "the error names it"
    if any(tie.near for tie in ties):
        return "its function is in the traceback"
    if max(tie.weight for tie in ties) > NOT_RULED_OUT:
        return f"the {'tests refer' if tests > 1 else 'test refers'} to it"
    if isinstance(change, Hunk) and is_build_input(change.path):
        return IN_A_BUILD
    return "no other change is closer"

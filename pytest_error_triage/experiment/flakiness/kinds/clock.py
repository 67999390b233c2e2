"""A test that fails at some dates or times of day."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from importlib.util import find_spec

from pytest_error_triage.experiment.flakiness.evidence import Evidence
from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.trials import Setup, Trials

#: How many of the dates, and of the spans, in the test's code are used.
MOST_DERIVED = 4
#: A test that always fails is tried so many days ago, in case something in it has expired.
DAYS_AGO = (7, 91, 364, 3 * 364, 8 * 364, 20 * 364)
#: After 28 years the calendar repeats. Some code cannot go so far.
_FAR_YEARS = (28, 8)
_DAY = timedelta(days=1)
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_DATE = re.compile(r"\b((?:19[89]|20\d)\d)(?:[-/]|, *)(\d\d?)(?:[-/]|, *)(\d\d?)(?!\d)")
_READING = re.compile(r"now\b|today|\btime\(")
_SPAN = re.compile(
    r"\b(?P<keyword>day|week|month|year)s *= *[-+]?(?P<value>\d{1,4})\b"
    r"|\b(?P<number>\d{1,4}) (?P<unit>day|week|month|year)"
    r"|\.(?P<field>day|month|year) *[-+] *(?P<step>\d{1,3})\b"
)


class DateAndTime(Experiment):
    kind = "clock"
    title = "other dates and times of day"
    repair = (
        "If the code is wrong at that moment, mend it. Otherwise pass the time in, or fix the"
        " clock in the test with time-machine or freezegun."
    )
    share = 5
    runs = 13
    levers = ("clock",)
    clues = r"\b(utc)?now\(|today\(|timedelta|strftime|localtime|gmtime"

    def __init__(self, trials: Trials) -> None:
        super().__init__(trials)
        self._now = datetime.now()
        #: 1 for the future and -1 for the past, once any far moment there has changed the result.
        self._closed: set[int] = set()

    def obstacle(self) -> str:
        return "" if find_spec("time_machine") else "it needs `pip install time-machine`"

    def setups(self) -> Iterator[Setup]:
        for moment in self._candidates():
            if self._direction(moment) not in self._closed:
                yield at(moment)

    def screening_setups(self) -> Iterator[Setup]:
        return map(at, _moments(self._now.year + 1))

    def _candidates(self) -> Iterator[datetime]:
        trials, now = self.trials, self._now
        if trials.usually_fails:
            yield from (day - _DAY for day in _dates(trials.evidence.own) if day < now)
            yield from (now - days * _DAY for days in DAYS_AGO)
        elif trials.subject.time:
            yield datetime.fromtimestamp(trials.subject.time)
        yield from _moments(now.year + 1)
        yield from _derived(trials.evidence, now.year + 1)
        if self._closed:  # something expires, which hides what else the future would show
            yield from _moments(now.year - 5)
            yield from _derived(trials.evidence, now.year - 5)

    def explain(self, changed: Setup) -> Finding | None:
        trials, now = self.trials, self._now
        moment = datetime.fromisoformat(changed.conditions[0].value)
        direction = self._direction(moment)
        # Files and servers keep the real time, and things expire, so a moment may matter just by
        # its distance. Where the calendar is to blame, the usual result comes back further on.
        far = (now.replace(year=now.year + direction * years) for years in _FAR_YEARS)
        further = [at(day) for day in far if direction * (day.year - moment.year) > 0]
        if any(trials.fails(setup) is trials.usually_fails for setup in further):
            return self.finding(trials.confirm(changed, at(now)))
        if trials.usually_fails and direction < 0:
            return self._expired(moment.astimezone().replace(tzinfo=None))
        self._closed.add(direction)
        result = "passed" if trials.usually_fails else "failed"
        if direction > 0:
            trials.leads.append(
                f"It {result} with the clock set ahead: something in it may expire, or it may"
                " compare Python's clock with that of a file or a server."
            )
        return None

    def _expired(self, passed: datetime) -> Finding | None:
        """Find the day on which a test that passes in the past began to fail."""
        trials, good, bad = self.trials, passed, self._now
        while bad - good > _DAY and trials.can_spare(1):
            middle = good + max((bad - good).days // 2, 1) * _DAY
            if trials.fails(at(middle)) is False:
                good = middle
            else:
                bad = middle
        if self._now - bad < _DAY and bad - good <= _DAY and trials.touches.may_use("system"):
            self._closed.add(-1)
            trials.leads.append(
                "It passed with the clock set back by a day or more: something in it may have just"
                " expired, or it may compare Python's clock with that of a file or a server."
            )
            return None
        proof = trials.confirm(at(passed), at(self._now))
        claim = (
            f"passes with the clock set back, until a moment between {good:%Y-%m-%d} and"
            f" {bad:%Y-%m-%d}, and fails now"
        )
        return Finding(proof, claim) if proof else None

    def _direction(self, moment: datetime) -> int:
        return 1 if moment.timestamp() > self._now.timestamp() else -1


def at(moment: datetime) -> Setup:
    """Run with the clock at a moment, which is in local time if it has no zone."""
    return Setup.under("clock", moment.astimezone().isoformat(timespec="minutes"))


def _dates(code: str) -> list[datetime]:
    """Give noon of the first dates that are written out in some code."""
    found: dict[datetime, None] = {}
    for year, month, day in _DATE.findall(code):
        with suppress(ValueError):  # three numbers that are no date
            found[datetime(int(year), int(month), int(day), 12)] = None
    return list(found)[:MOST_DERIVED]


def _spans(code: str) -> list[timedelta]:
    """Give the spans of days that some code has nearest to where it reads the clock."""
    readings = [match.start() for match in _READING.finditer(code)] or [0]

    def distance(match: re.Match[str]) -> int:
        return min(abs(match.start() - reading) for reading in readings)

    found: dict[timedelta, None] = {}
    for match in sorted(_SPAN.finditer(code), key=distance):
        unit = match["keyword"] or match["unit"] or match["field"]
        days = _DAYS_IN[unit] * int(match["value"] or match["number"] or match["step"])
        if 1 < days <= 20 * _DAYS_IN["year"]:  # `_moments` has the days beside the odd ones
            # Whole years keep their date, whatever leap days lie between.
            found[(days + days // 1460) * _DAY] = None
    return list(found)[:MOST_DERIVED]


def _derived(evidence: Evidence, year: int) -> Iterator[datetime]:
    """Give the moments from which the code's spans end on an odd day, and its dates' returns."""
    spans = list(dict.fromkeys([*_spans(evidence.own), *_spans(evidence.text)]))
    for odd_day in (_leap_day(year), datetime(year, 3, 31, 12)):
        for span in spans:
            yield from (odd_day - span, odd_day + span)
    for day in _dates(evidence.own):
        yield day.replace(year=_leap_day(year).year)


def _leap_day(year: int) -> datetime:
    return datetime(year + -year % 4, 2, 29, 12)


def _moments(year: int) -> Iterator[datetime]:
    def first(weekday: int, month: int, day: int, hour: int, minute: int = 0) -> datetime:
        start = datetime(year, month, day, hour, minute)
        return start + timedelta(days=(weekday - start.weekday()) % 7)

    yield first(2, 6, 13, 12)  # an ordinary Wednesday
    yield datetime(year, 1, 31, 23, 59)
    yield datetime(year, 12, 31, 23, 59, tzinfo=timezone.utc)
    yield datetime(year + 1, 1, 1)
    yield from (_leap_day(year) + days * _DAY for days in (0, -1, 1))
    # The minute before the clocks go forward in North America, and back in Europe
    yield first(6, 3, 8, 6, 59).replace(tzinfo=timezone.utc)
    yield first(6, 10, 25, 0, 59).replace(tzinfo=timezone.utc)
    yield first(5, 10, 31, 15, 30)  # the Saturday before they go back in North America
    yield first(0, 8, 1, 8, 5)  # a Monday morning, in single digits
    yield first(4, 3, 23, 19, 45)  # a Friday evening, before they go forward in Europe

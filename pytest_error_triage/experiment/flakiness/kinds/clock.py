"""A test that fails at some dates or times of day."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from importlib.util import find_spec

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.trials import Setup


class DateAndTime(Experiment):
    kind = "clock"
    title = "other dates and times of day"
    repair = (
        "If the code is wrong at that moment, mend it. Otherwise pass the time in, or fix the"
        " clock in the test with time-machine or freezegun."
    )
    share = 5
    runs = 13
    clues = r"\b(utc)?now\(|today\(|timedelta|strftime|localtime|gmtime"

    def obstacle(self) -> str:
        return "" if find_spec("time_machine") else "it needs `pip install time-machine`"

    def setups(self) -> Iterator[Setup]:
        trials, year = self.trials, datetime.now().year + 1
        if trials.subject.time and not trials.usually_fails:
            yield at(datetime.fromtimestamp(trials.subject.time) + timedelta(weeks=52))
        yield from map(at, _moments(year))

    def explain(self, changed: Setup) -> Finding | None:
        trials, now = self.trials, datetime.now()
        # Files and servers keep the real time, and things expire, so a far date may fail for that
        # alone. The usual result must come back later: after 28 years the calendar repeats.
        later = (at(now.replace(year=now.year + years)) for years in (28, 8))
        if not any(trials.fails(setup) is trials.usually_fails for setup in later):
            result = "passed" if trials.usually_fails else "failed"
            trials.leads.append(
                f"It {result} with the clock set ahead: something in it may expire, or it may"
                " compare Python's clock with that of a file or a server."
            )
            return None
        return self.finding(trials.confirm(changed, at(now)))


def at(moment: datetime) -> Setup:
    """Run with the clock at a moment, which is in local time if it has no zone."""
    return Setup.under("clock", moment.astimezone().isoformat(timespec="minutes"))


def _moments(year: int) -> Iterator[datetime]:
    def first(weekday: int, month: int, day: int, hour: int, minute: int = 0) -> datetime:
        start = datetime(year, month, day, hour, minute)
        return start + timedelta(days=(weekday - start.weekday()) % 7)

    yield first(2, 6, 13, 12)  # an ordinary Wednesday
    yield datetime(year, 1, 31, 23, 59)
    yield datetime(year, 12, 31, 23, 59, tzinfo=timezone.utc)
    yield datetime(year + 1, 1, 1)
    leap_day = datetime(year + -year % 4, 2, 29, 12)
    yield from (leap_day + timedelta(days=days) for days in (0, -1, 1))
    # The minute before the clocks go forward in North America, and back in Europe
    yield first(6, 3, 8, 6, 59).replace(tzinfo=timezone.utc)
    yield first(6, 10, 25, 0, 59).replace(tzinfo=timezone.utc)
    yield first(5, 10, 31, 15, 30)  # the Saturday before they go back in North America
    yield first(0, 8, 1, 8, 5)  # a Monday morning, in single digits
    yield first(4, 3, 23, 19, 45)  # a Friday evening, before they go forward in Europe

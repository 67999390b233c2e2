"""A test that fails in some time zones."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.kinds.clock import DateAndTime, at
from pytest_error_triage.experiment.flakiness.trials import Setup

#: At any hour, one of the last two has another date than UTC.
ZONES = (
    "UTC",
    "America/Los_Angeles",
    "Asia/Tokyo",
    "Asia/Kolkata",
    "Australia/Adelaide",  # summer time in January
    "Europe/London",  # the same as UTC, but only in winter
    "Pacific/Kiritimati",
    "Pacific/Pago_Pago",
)
#: A test that always fails here may pass only where it was written. With those above, these have
#: the offsets and the summer times under which nearly everybody lives.
HOME_ZONES = (
    *("America/New_York", "Europe/Berlin", "Asia/Shanghai", "America/Chicago", "Europe/Moscow"),
    *("Europe/Athens", "America/Sao_Paulo", "Australia/Sydney", "America/Denver", "Asia/Bangkok"),
    *("Pacific/Auckland", "Asia/Dubai", "Asia/Karachi", "Asia/Tehran", "Asia/Jerusalem"),
    *("Africa/Lagos", "Africa/Johannesburg", "America/Mexico_City", "America/Bogota", "Asia/Seoul"),
    *("America/Caracas", "America/Santiago", "America/Halifax", "America/Phoenix", "Asia/Dhaka"),
    *("Australia/Brisbane", "Asia/Kathmandu", "America/Anchorage", "Pacific/Honolulu"),
)
#: How many of the zones that the test's code names are tried.
MOST_NAMED = 4
_ZONE = re.compile(r"\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)(?:/\w+)+")


class TimeZone(Experiment):
    kind = "timezone"
    title = "other time zones"
    repair = (
        "Say which zone is meant: datetime.now(UTC), fromtimestamp(t, UTC), calendar.timegm."
        " A datetime without a zone is taken for local time."
    )
    share = 4
    runs = 8
    levers = ("zone",)
    clues = r"timestamp|mktime|utcnow|astimezone|localtime|tzinfo|timezone"

    def obstacle(self) -> str:
        return "" if hasattr(time, "tzset") else "this system does not read TZ"

    def as_recorded(self) -> list[Setup]:
        return self.recorded("TZ", r"\w[\w/+-]*")

    def setups(self) -> Iterator[Setup]:
        yield from self.as_recorded()
        # The system takes a name that it does not know for UTC.
        named = dict.fromkeys(filter(_exists, _ZONE.findall(self.trials.evidence.text)))
        zones = [*list(named)[:MOST_NAMED], *ZONES]
        if self.trials.usually_fails:
            zones += HOME_ZONES
        yield from (Setup.under("TZ", zone) for zone in dict.fromkeys(zones))

    def screening_setups(self) -> Iterator[Setup]:
        return (Setup.under("TZ", zone) for zone in ZONES)

    def explain(self, changed: Setup) -> Finding | None:
        trials, now = self.trials, datetime.now()
        if DateAndTime(trials).obstacle() or not trials.touches.may_use("clock"):
            return super().explain(changed)
        # Another zone is also another time of day. If that alone does it, the clock is to blame.
        with suppress(KeyError, ValueError, OSError):  # a recorded TZ need not be a zone's name
            there = datetime.now(ZoneInfo(changed.conditions[0].value)).replace(tzinfo=None)
            if trials.changes(at(there)) and not trials.changes(at(now)):
                return None

        def in_zone(moment: datetime) -> Setup:
            return Setup(changed.conditions + at(moment).conditions)

        if all(trials.changes(in_zone(now + timedelta(hours=hours))) for hours in (8, 16)):
            return super().explain(changed)
        # It depends on the hour too, so the command has to fix that.
        return self.finding(trials.confirm(in_zone(now), at(now)))


def _exists(zone: str) -> bool:
    try:
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        return False
    return True

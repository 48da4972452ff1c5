"""The `[schedule]` table, and lengths of time."""

import asyncio
import contextlib
import itertools
import zoneinfo
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from typing import Any

from worthit.errors import InputError, unknown
from worthit.experiments import TIME_UNITS, seconds_of
from worthit.workspace import offline
from worthit_flows.experiment_files.values import at, text, wrong

# Intervals count from this Monday's midnight. With no anchor, serving again would shift the times.
_ANCHOR = datetime(2024, 1, 1)
_CENTURY = timedelta(days=36_500)


@dataclass(frozen=True)
class Schedule:
    """When `worthit serve` runs an experiment; with neither `cron` nor `interval`, only on demand. In seconds."""

    cron: str | None = None
    interval: float | None = None
    timezone: str = "UTC"
    timeout: float = TIME_UNITS["d"]

    def __str__(self) -> str:
        if self.interval:
            return f"every {spoken(self.interval)}"
        return f"{self.cron} {self.timezone}" if self.cron else "on demand"

    def for_prefect(self) -> Any:
        """Prefect's schedule, or None. Raises InputError for one that Prefect refuses."""
        with offline():
            from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule

        if self.cron:
            _check_cron(self.cron)
            return CronSchedule(cron=self.cron, timezone=self.timezone)
        if not self.interval:
            return None
        length = timedelta(seconds=self.interval)
        anchor = _ANCHOR.replace(tzinfo=zoneinfo.ZoneInfo(self.timezone))
        if not self.interval % TIME_UNITS["d"]:
            # Counting on from an anchor, Prefect stays an hour late for ever after one night that has no midnight.
            # Counting back from one, it does not.
            later = (anchor + length * count for count in itertools.count(_CENTURY // length))
            anchor = next(one for one in later if one.astimezone(UTC).astimezone(one.tzinfo).hour == 0)
        return IntervalSchedule(interval=length, anchor_date=anchor, timezone=self.timezone)


def read_schedule(table: Any) -> Schedule:
    readers = {
        "cron": lambda value: " ".join(text(value).split()),
        "interval": seconds,
        "timezone": _timezone,
        "timeout": seconds,
    }
    with at("schedule"):
        if not isinstance(table, dict):
            raise wrong('a table, such as [schedule] with cron = "0 3 * * *" on the next line', table)
        for key in table.keys() - readers.keys():
            error = unknown("key", key, [field.name for field in fields(Schedule)])
            raise InputError(f"{error} The flow's own options go above [schedule].")
        if "cron" in table and "interval" in table:
            raise InputError("takes cron or interval, not both.")
        if not table.keys() & {"cron", "interval"} and table.keys() != {"timeout"}:
            raise InputError('needs cron, such as "0 3 * * *", or interval, such as "6h".')
    values: dict[str, Any] = {}
    for key, value in table.items():
        with at(f"schedule.{key}"):
            values[key] = readers[key](value)
    return Schedule(**values)


def seconds(value: Any) -> float:
    with contextlib.suppress(InputError):
        if (length := seconds_of(value)) >= 1:
            return length
    raise wrong('from 1 second to a year, as a number of seconds or like "90s", "15m", "6h", "1d"', value)


def spoken(length: float) -> str:
    """In the largest unit that gives a whole number."""
    unit = next((unit for unit in reversed(TIME_UNITS) if length % TIME_UNITS[unit] == 0), "s")
    return f"{length / TIME_UNITS[unit]:.10g}{unit}"


def _check_cron(cron: str) -> None:
    """Prefect takes 30 February, and its scheduler then fails. So it is asked for the next time as well."""
    from prefect.server.schemas.schedules import CronSchedule

    try:
        # In a thread of its own, since a notebook's already has an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, CronSchedule(cron=cron, timezone="UTC").get_dates(n=1)).result()[0]
    except (ValueError, LookupError, ArithmeticError):
        wanted = 'a time that comes, as minute, hour, day, month and weekday, such as "0 3 * * *"'
        raise wrong(wanted, cron) from None


def _timezone(value: Any) -> str:
    if value != "UTC" and text(value) not in (known := zoneinfo.available_timezones()):
        suggestion = str(unknown("time zone", value, known)).partition(" Choose from")[0]
        raise InputError(f'{suggestion} Use an IANA name, such as "Europe/Paris".')
    return str(value)

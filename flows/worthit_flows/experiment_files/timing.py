"""The `[schedule]` table, and lengths of time."""

import re
import zoneinfo
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from cronsim import CronSim, CronSimError

from worthit.errors import InputError, unknown
from worthit_flows.experiment_files.values import at, text, wrong

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"(\d{1,9}(?:\.\d+)?) ?([smhdw]) ?"
_LONGEST = 366 * _UNITS["d"]
_NAMED_CRONS = ("@hourly", "@daily", "@weekly", "@monthly", "@yearly")


@dataclass(frozen=True)
class Schedule:
    """When `worthit serve` runs an experiment; with neither `cron` nor `interval`, only on demand. In seconds."""

    cron: str | None = None
    interval: float | None = None
    timezone: str = "UTC"
    timeout: float = _UNITS["d"]

    def __str__(self) -> str:
        if self.interval:
            return f"every {spoken(self.interval)}"
        return f"{self.cron} {self.timezone}" if self.cron else "on demand"


def read_schedule(table: Any) -> Schedule:
    readers = {"cron": _cron, "interval": seconds, "timezone": _timezone, "timeout": seconds}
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
    """A length of time, given in seconds or with units.

    >>> seconds("1h 30m")
    5400.0
    """
    length = value
    if isinstance(value, str) and re.fullmatch(f"(?:{_PART})+", value):
        length = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, value))
    if type(length) not in (int, float) or not 1 <= length <= _LONGEST:
        raise wrong('from 1 second to a year, as a number of seconds or like "90s", "15m", "6h", "1d"', value)
    return float(length)


def spoken(length: float) -> str:
    """In the largest unit that gives a whole number."""
    unit = next((unit for unit in reversed(_UNITS) if length % _UNITS[unit] == 0), "s")
    return f"{length / _UNITS[unit]:.10g}{unit}"


def _cron(value: Any) -> str:
    """Prefect reads the expression in the end, but importing it to find a typing error takes seconds."""
    parts = text(value).split()
    if value in _NAMED_CRONS:
        return str(value)
    try:
        # Prefect's optional sixth field, the second, comes first for CronSim.
        next(CronSim(" ".join(parts[5:] + parts[:5]), datetime(2020, 1, 1)))
    except (CronSimError, StopIteration, ValueError) as error:
        wanted = 'minute, hour, day, month and weekday, such as "0 3 * * *"'
        raise InputError(f"{wrong(wanted, value)} {str(error) or 'That time never comes'}.") from None
    return " ".join(parts)


def _timezone(value: Any) -> str:
    if value != "UTC" and text(value) not in (known := zoneinfo.available_timezones()):
        suggestion = str(unknown("time zone", value, known)).partition(" Choose from")[0]
        raise InputError(f'{suggestion} Use an IANA name, such as "Europe/Paris".')
    return str(value)

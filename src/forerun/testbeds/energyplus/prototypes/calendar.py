"""A prototype's own schedules and holidays, worked out beforehand so that rules can look ahead."""

import calendar
import re
from datetime import date

import numpy as np

from forerun.testbeds.energyplus.model import Record
from forerun.testbeds.energyplus.prototypes.load import named, of_class

# Spelt out, because the standard library's names follow the locale.
DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

Day = list[tuple[float, float]]
"""Each value, after the hour until which it holds."""


def schedule_values(records: list[Record], name: str, starts: np.ndarray) -> np.ndarray:
    """The Schedule:Compact `name`, on the steps that begin at `starts`."""
    table = _compact(named(records, "Schedule:Compact", name))
    dates = starts.astype("datetime64[D]")
    hours = (starts - dates) / np.timedelta64(1, "h")
    specials = [str(record[2]) for record in of_class(records, "RunPeriodControl:SpecialDays")]
    values = np.zeros(len(starts))
    for each in np.unique(dates):
        day = each.item()
        kinds = [DAYS[day.weekday()], "weekdays" if day.weekday() < 5 else "weekends"]
        if any(_holiday(text, day.year) == day for text in specials):
            kinds = ["holiday"]
        untils, levels = np.transpose(
            next(
                profile
                for through, days, profile in table
                if (day.month, day.day) <= through
                and any(kind in days for kind in (*kinds, "alldays", "allotherdays"))
            )
        )
        today = dates == each
        values[today] = levels[np.searchsorted(untils, hours[today], side="right")]
    return values


def _compact(record: Record) -> list[tuple[tuple[int, ...], str, Day]]:
    table: list[tuple[tuple[int, ...], str, Day]] = []
    through: tuple[int, ...] = ()
    until = 0.0
    for text in (str(field).lower() for field in record[3:]):
        numbers = tuple(map(int, re.findall(r"\d+", text)))
        if text.startswith("through"):
            through = numbers
        elif text.startswith("for"):
            table.append((through, text, []))
        elif text.startswith("until"):
            until = numbers[0] + numbers[1] / 60
        else:
            table[-1][2].append((until, float(text)))
    return table


def _holiday(text: str, year: int) -> date:
    """From "07/04", "July 4", "3rd Monday in January" or "Last Monday in May"."""
    if "/" in text:
        return date(year, *map(int, text.split("/")))
    words = text.lower().split()
    if len(words) == 2:
        return date(year, MONTHS.index(words[0][:3]) + 1, int(words[1]))
    month, weekday = MONTHS.index(words[3][:3]) + 1, DAYS.index(words[1])
    days = [day for day, on in calendar.Calendar().itermonthdays2(year, month) if on == weekday]
    return date(
        year, month, list(filter(None, days))[-1 if words[0] == "last" else int(text[0]) - 1]
    )

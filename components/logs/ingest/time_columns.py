"""Finding the column or columns that hold a log's time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from softgate.components.logs.column_names import is_time_name, time_unit_in, words
from softgate.components.logs.ingest.channels import find
from softgate.components.logs.ingest.dates import (
    holds_dates,
    holds_days,
    holds_full_stamps,
    read_dates,
)
from softgate.components.logs.readers.table import Table, holds_numbers, is_numeric

# The years 2001 to 2096, in seconds since 1970.
EPOCH_S = (1e9, 4e9)
# The same years in a spreadsheet, and as MATLAB's datenum.
SERIAL_DAYS = ((36_892, 71_590), (730_852, 765_550))
# The parts of a clock that is split over several columns, and the number that each stays below.
_PARTS = {"year": 2100, "month": 13, "day": 32, "h": 24, "min": 60, "s": 61, "ms": 1e3, "us": 1e6, "ns": 1e9}
_PART_WORDS = {
    "yyyy": "year",
    "yr": "year",
    "mon": "month",
    "dd": "day",
    "hh": "h",
    "ss": "s",
    "millitm": "ms",
}
_PART_WORDS |= {name: name for name in ("year", "month", "day")} | {"usecs": "us", "msecs": "ms"}
FRACTIONS = ("ms", "us", "ns")
JUDGED_ROWS = 100_000


def clock_columns(table: Table, time: str | None, channels: Sequence[str] = ()) -> list[str]:
    """All the columns that tell the time: `time` and its other parts, or else those that are not among `channels`."""
    return [name for clock in candidate_clocks(table, time, channels) for name in clock.values()]


def candidate_clocks(table: Table, time: str | None, channels: Sequence[str]) -> list[dict[str, str]]:
    """The columns of each clock, by their parts in it. A whole time in any unit is the part "s"."""
    table = table.head(JUDGED_ROWS)
    if time is not None:
        if (found := find(table, time)) is None:
            return []
        return [_with_parts(table, found, [name for name in table.names if name not in channels])]
    if table.stamps:
        return []
    if not table.named:
        if _is_split_stamp(table):  # as `ros2 topic echo --csv` prints it
            return [{"s": table.names[0], "ns": table.names[1]}]
        ticking = [name for name in table.names[:2] if name not in channels and _ticks_along(table, name)]
        return [_with_parts(table, name, table.names[:1]) for name in ticking[:1]]
    free = [name for name in table.names if name not in channels]
    clocks = [
        _with_parts(table, name, free) for name in free if _part_of(name) == "s" or _is_time(table, name)
    ]
    clocks = [each for each in clocks if len(each) > 1 or _is_time(table, each["s"])]
    parts = {name for each in clocks for part, name in each.items() if part != "s"}
    clocks = [each for each in clocks if each["s"] not in parts]
    clocks = [each for each in clocks if len(each) > 1 or not _may_be_a_signal(table, each["s"])] or clocks
    return clocks or [
        {"s": name}
        for name in free
        if holds_full_stamps(table.column(name)) or _holds_day_numbers(table, name)
    ]


def _holds_day_numbers(table: Table, name: str) -> bool:
    """As a spreadsheet's column `date` does, with the time of day in their fractions."""
    if words(name) != ["date"] or not pa.types.is_floating(table.column(name).type):
        return False
    days = table.numbers(name)
    return any(low < days[0] < high for low, high in SERIAL_DAYS) and bool((days % 1).any())


def _may_be_a_signal(table: Table, name: str) -> bool:
    """A temperature T may well rise, and an `elapsed` that does not is the length of a cycle."""
    if holds_dates(table.column(name)) or not holds_numbers(table.column(name)):
        return False
    steps = np.diff(table.numbers(name))
    return name in ("T", "Ts") or bool(np.sum(steps < 0) > 0.7 * np.sum(steps > 0) > 0)


def _part_of(name: str) -> str | None:
    last = "".join(words(name)[-1:])
    return _PART_WORDS.get(last) or time_unit_in(last)


def _with_parts(table: Table, name: str, free: Sequence[str]) -> dict[str, str]:
    """The column `name`, with those beside it that hold its day, hour, minute or fraction of a second."""
    column, prefix = table.column(name), words(name)[:-1] if _part_of(name) else []
    parts: dict[str, str] = {}
    for other in free:
        part = _part_of(other)
        if words(other)[-1:] in (["m"], ["mm"]):  # a minute after an hour, and a month after a year
            part = {"h": "min", "year": "month"}.get(str(_part_of(table.names[table.names.index(other) - 1])))
        if (
            other != name
            and part
            and words(other)[:-1] in (prefix, words(name))
            and is_numeric(table.column(other))
        ):
            values = table.numbers(other)
            whole = (values >= 0) & (values < _PARTS[part]) & (values % 1 == 0)
            if part != "s" and whole.any() and np.all(whole | np.isnan(values)):
                parts.setdefault(part, other)
    if holds_dates(column):
        days = [other for other in free if other != name and holds_days(table.column(other))]
        own = {} if holds_full_stamps(column) else dict(zip(["date"], days, strict=False))
    elif holds_numbers(column):
        of_a_minute = (
            "min" in parts and _part_of(name) == "s" and np.nanmax(table.numbers(name), initial=0) < 61
        )
        own = {part: other for part, other in parts.items() if part not in FRACTIONS and of_a_minute}
    else:
        return {"s": name}
    if fraction := next((part for part in FRACTIONS if part in parts), None):
        whole = read_dates(table, name)[0] if holds_dates(column) else table.numbers(name)
        steps, within = np.diff(whole), np.diff(table.numbers(parts[fraction]))
        # A clock of its own would not fall as the seconds rise.
        if np.all(np.nan_to_num(steps) % 1 == 0) and (
            np.mean(within[steps == 0] >= 0) > 0.8 if (steps == 0).any() else _part_of(name) == "s"
        ):
            own[fraction] = parts[fraction]
    return {"s": name} | own


def _is_split_stamp(table: Table) -> bool:
    """Whole seconds since 1970 in the first column, and nanoseconds in the next."""
    if len(table.names) < 2 or not all(pa.types.is_integer(column.type) for column in table.columns[:2]):
        return False
    whole, rest = map(table.numbers, table.names[:2])
    return bool(
        EPOCH_S[0] <= whole[0] < EPOCH_S[1] and 1e6 < np.nanmax(rest) < 1e9 and np.ptp(whole) < len(whole)
    )


def _ticks_along(table: Table, name: str) -> bool:
    """Whether a nameless column is a clock, however its stamps jitter. One that only counts the rows is not."""
    if holds_dates(table.column(name)):
        return not pa.types.is_date(table.column(name).type)
    if len(table) < 3 or not holds_numbers(table.column(name)):
        return False
    values = table.numbers(name)
    low, usual, high = np.quantile(np.nan_to_num(np.diff(values)), (0.05, 0.5, 0.9))
    if low > 0 and high < 2.5 * usual:
        return not low == high == 1
    spans = np.nan_to_num(np.diff(values[:: max(len(values) // 20, 1)]))
    return bool(len(values) > 200 and 0 < 0.9 * spans.max() < spans.min() and usual != 1 and low > -3 * high)


def _is_time(table: Table, name: str) -> bool:
    if name.casefold() in ("ms", "us"):
        return _ticks_along(table, name)
    if not is_time_name(name) or holds_days(table.column(name)):
        return False
    if name.casefold() not in ("t", "ts") or holds_dates(table.column(name)):
        return True
    # A lone T, or Ts, is as often a temperature or a tension, which do not keep rising.
    values = table.numbers(name)
    steps = np.diff(values[np.isfinite(values)])
    if name != "t":
        return bool(np.sum(steps > 0) > 0.9 * len(steps))
    return bool(np.sum(steps > 0) > 1.5 * np.sum(steps < 0) or np.all(steps <= 0))

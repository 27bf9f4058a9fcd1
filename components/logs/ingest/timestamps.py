"""A log's time: finding its column, reading it as seconds, and finding its runs and its rate."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.column_names import ARRIVAL, is_time_name, time_unit_in
from softgate.components.logs.ingest.channels import find
from softgate.components.logs.readers.table import Table, holds_numbers
from softgate.components.logs.settings import Hints, TimeUnit
from softgate.edge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


_ARROW_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_STAMP = (
    r"^(?:(?P<date>.*?\d),?[ T_]+)?(?:(?P<hour>\d{1,3}):)?(?P<minute>\d\d?):(?P<second>\d\d(?:[.,]\d+)?)"
    r" ?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
_DAY_S = 86_400.0

# Both in sample periods. Rows that arrive out of order are a few periods off; a restart is further.
_RESTART = 3.5
_HOLE = 4.5
_LATEST_S = 0.25  # a camera's rows may arrive this long after their stamps
_NEIGHBOURS = 5

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "days": 1 / 86_400}
_STATED_ONLY = {"min": 1 / 60, "h": 1 / 3600}
# Logs at the control rates of 1 to 500 Hz, and loggers up to 2 kHz.
_PLAUSIBLE_HZ = (0.9, 2200.0)
# The years 2001 to 2096, in seconds since 1970.
_EPOCH_S = (1e9, 4e9)
# The same years in a spreadsheet, and as MATLAB's datenum.
_SERIAL_DAYS = ((36_892, 71_590), (730_852, 765_550))
_SLOWEST_DATED_HZ = 0.02
_COUNTER_WRAPS = (-(2.0**32), -(2.0**16))
_CLOCK_CHANGES_S = (-86_400.0, -3600.0, 3600.0)
_JUMP_STEPS = 5


def read_dates(table: Table, name: str) -> tuple[NDArray[np.float64], float]:
    """Timestamps, durations or their text, as (rows,) seconds from the first value, and that value.

    The host's time zone has no effect.
    """
    column = table.column(name)
    if pa.types.is_string(column.type):
        return _read_text(table, name)
    if pa.types.is_date(column.type):
        raise InputError(
            f"{table.file.name}: the time column {name!r} holds dates with no time of day. "
            "Name another with --time, or ingest.time in params.yaml."
        )
    counts = column.cast(pa.int32() if pa.types.is_time32(column.type) else pa.int64())
    first, per_second = counts.drop_null()[0], _ARROW_UNITS[column.type.unit]
    elapsed = pc.subtract(counts, first).cast(pa.float64(), safe=False)
    return elapsed.to_numpy() / per_second, first.as_py() / per_second


def _read_text(table: Table, name: str) -> tuple[NDArray[np.float64], float]:
    text = pc.utf8_trim_whitespace(table.column(name))
    parts = pc.extract_regex(text, _STAMP)

    def number(part: str) -> NDArray[np.float64]:
        digits = pc.replace_substring(pc.struct_field(parts, part), ",", ".")
        return pc.utf8_lpad(digits, 1, "0").cast(pa.float64()).to_numpy()

    def word(part: str) -> NDArray:
        return pc.fill_null(pc.utf8_lower(pc.struct_field(parts, part)), "").to_numpy()

    half, hour, minute, second = word("half"), number("hour"), number("minute"), number("second")
    # After a date, 14:03 is hours and minutes.
    if (short := (word("hour") == "") & ((word("date") != "") | (half != ""))).any():
        hour, minute, second = np.where(short, [minute, second, 0 * second], [hour, minute, second])
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    zone = np.where(word("sign") == "-", -1, 1) * (60 * number("zone_hour") + number("zone_minute"))
    days, first_day = _days(word("date"))
    seconds = 60 * (60 * hour + minute - zone) + second + _DAY_S * days
    unread = np.isnan(seconds) & pc.fill_null(pc.not_equal(text, ""), False).to_numpy()
    if unread.any():
        row = int(np.argmax(unread))
        raise table.refusal(
            row,
            name,
            f"{text[row].as_py()[:60]!r} is not a time. Write it as seconds or as 2024-05-31 14:00:00.005, "
            "or delete the row if it is not data.",
        )
    first = seconds[np.argmax(np.isfinite(seconds))]
    return seconds - first, first + _DAY_S * first_day


def _days(dates: NDArray) -> tuple[NDArray[np.float64], float]:
    """(rows,) days since the earliest date, NaN for text that is no date; and that date, in days since 1970."""
    import pandas as pd  # slow to import, and only dates written as text need it

    codes, distinct = pd.factorize(dates)

    def read(day_first: bool) -> "pd.Series":
        days = pd.Series(pd.to_datetime(distinct, format="mixed", dayfirst=day_first, errors="coerce"))
        return (days - pd.Timestamp(0)).dt.days

    # Of month-first and day-first, the order that keeps the dates closest together gives no jump at midnight.
    days = min(read(False), read(True), key=lambda days: days.max() - days.min())
    first = 0.0 if days.isna().all() else float(days.min())
    since = days.to_numpy(np.float64, na_value=np.nan) - first
    return np.where((distinct == "") | (len(distinct) == 1), 0.0, since)[codes], first


@dataclass(frozen=True)
class Run:
    """Rows `start` to `stop` follow one another with no restart and no hole."""

    start: int
    stop: int
    after_hole: bool = False
    """The recording before it goes on here, so its last commands still hold."""

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)


def usual_step(seconds: NDArray[np.float64]) -> float:
    """The median of the forward steps; NaN if there is none."""
    steps = np.diff(seconds)
    return float(np.median(steps[steps > 0])) if np.any(steps > 0) else math.nan


def find_restarts(seconds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """(rows,) true where time jumps back, far or to where it began, rather than two rows being swapped."""
    step, steps = usual_step(seconds), np.diff(seconds, prepend=seconds[0])
    from_the_top = (steps < 0) & (seconds <= seconds[0] + step / 2) & (np.arange(len(seconds)) > 1)
    return from_the_top | (steps < -max(_RESTART * step, _LATEST_S))


def longest_pause(hole_s: float, step_s: float) -> float:
    """In seconds, the longest gap that is not a hole. `step_s` is the sample period, which may be NaN."""
    return float(np.fmax(hole_s, _HOLE * step_s))


def extended(x: NDArray[np.float64], known_x: NDArray[np.float64], known_y: NDArray) -> NDArray[np.float64]:
    """Linear interpolation that goes on past both ends, at the mean slope."""
    span = known_x[-1] - known_x[0]
    slope = (known_y[-1] - known_y[0]) / span if span else 1.0
    return np.interp(x, known_x, known_y) + slope * (x - x.clip(known_x[0], known_x[-1]))


def find_runs(
    starts: NDArray[np.bool_], seconds: NDArray[np.float64] | None, hole_s: float, step_s: float = 0.0
) -> list[Run]:
    """Cut at each row of `starts`, (rows,), and at each hole in `seconds`, (rows,), sorted between them."""
    holes = np.zeros(len(starts), np.bool_)
    if seconds is not None:
        holes[1:] = np.diff(seconds) > longest_pause(hole_s, step_s)
    cuts = [0, *(np.flatnonzero((starts | holes)[1:]) + 1).tolist(), len(starts)]
    return [Run(start, stop, bool(holes[start] and not starts[start])) for start, stop in pairwise(cuts)]


def spread_stamps(seconds: NDArray[np.float64], step: float) -> NDArray[np.float64]:
    """Space out a run's rows that share a stamp because their clock ticks only once in `step` seconds."""
    _, first, group, count = np.unique(seconds, return_index=True, return_inverse=True, return_counts=True)
    full = np.maximum(count, np.median(count))
    place = np.arange(len(seconds)) - first[group] + np.where(group == 0, full[0] - count[0], 0)
    room = np.minimum(np.diff(seconds[first], append=np.inf), step)
    return seconds + room[group] * place / full[group]


def sample_rate(runs: list[NDArray[np.float64]]) -> float | None:
    """Samples a second, given each run's stamps. Neither jitter nor dropped samples bias it."""
    steps = np.concatenate([np.diff(seconds) for seconds in runs])
    steps = steps[steps > 0]
    if not len(steps):
        return None
    period = float(np.mean(steps[steps < 1.75 * np.quantile(steps, 0.5, method="lower")]))
    ticks = sum(int(count_ticks(np.unique(seconds) / period)[-1]) for seconds in runs if len(seconds))
    return ticks / float(steps.sum())


def round_rate(rate_hz: float) -> float:
    """The roundest rate within half a percent: 29.97 gives 30, 98.3 gives 98, and 2.5 stays."""
    candidates = (float(f"{rate_hz:.{digits}g}") for digits in (1, 2, 3))
    return next(rate for rate in candidates if abs(rate / rate_hz - 1) <= 0.00501)


def count_ticks(clock: NDArray[np.float64]) -> NDArray[np.int64]:
    """One tick for each row of `clock`, (rows,) in periods, and one more for each sample that was dropped.

    A long step is a dropped sample only if the rows after it stay late; otherwise one row was just delayed.
    """
    steps = np.diff(clock)
    lateness = clock - np.arange(len(clock))
    advance = np.ones(len(clock), np.int64)
    advance[0] = 0
    long = np.flatnonzero(steps > 1.5)
    if len(long):
        reach = np.arange(_NEIGHBOURS)
        before = np.median(lateness[np.maximum(long[:, None] - reach, 0)], axis=1)
        after = np.median(lateness[np.minimum(long[:, None] + 1 + reach, len(clock) - 1)], axis=1)
        dropped = np.minimum(np.rint(steps[long]) - 1, np.floor(after - before + 0.4))
        advance[long + 1] += np.maximum(dropped, 0).astype(np.int64)
    return np.cumsum(advance)


@dataclass(frozen=True)
class Clock:
    column: str
    seconds: NDArray[np.float64]
    """(rows,) from the first stamp; NaN where the cell is blank."""
    notes: tuple[str, ...] = ()
    origin_s: float = 0.0
    """The first stamp, by which streams are joined."""


def clock_columns(table: Table, time: str | None, channels: Sequence[str] = ()) -> list[str]:
    """The column `time`, or else those with an obvious name that are not among `channels`."""
    if time is not None:
        return [found] if (found := find(table, time)) else []
    if table.stamps:
        return []
    if not table.named:
        if _is_split_stamp(table, table.names[:2], _EPOCH_S[0]):  # as `ros2 topic echo --csv` prints it
            return list(table.names[:2])
        return [name for name in table.names[:2] if name not in channels and _ticks_along(table, name)][:1]
    names = [name for name in table.names if name not in channels and _is_time(table, name)]
    return names or [
        n for n, c in zip(table.names, table.columns, strict=True) if pa.types.is_timestamp(c.type)
    ]


def find_clock(
    table: Table, hints: Hints, channels: Sequence[str] = (), beside: Clock | None = None
) -> Clock | None:
    """From a column, or else from the format itself. A unit that is not stated is made to fit the clock `beside`."""
    names = clock_columns(table, hints.time, channels)
    if not names:
        stamps = table.stamps
        return Clock(stamps.source, stamps.seconds, origin_s=stamps.origin_s) if stamps else None
    paired = not table.named or [time_unit_in(name) for name in names] == ["s", "ns"]
    if paired and _is_split_stamp(table, names, 0.0):
        whole, rest = map(table.numbers, names)
        return Clock(
            " and ".join(names), whole - whole[0] + (rest - rest[0]) / 1e9, origin_s=whole[0] + rest[0] / 1e9
        )
    names = [name for name in names if name != ARRIVAL] or names  # a device's own clock is steadier
    first, *others = (_read(table, name, hints.time_unit, hints.rate_hz, beside) for name in names)
    for other in others:
        if not math.isclose(_travel(first.seconds), _travel(other.seconds), rel_tol=0.02):
            raise InputError(
                f"{table.name}: both {first.column!r} and {other.column!r} look like time, and they "
                "disagree. Name the one to use with --time, or ingest.time in params.yaml."
            )
    guess = f"there is no header, and {first.column} is taken for time since it rises steadily"
    return first if table.named or hints.time else replace(first, notes=(guess, *first.notes))


def _is_split_stamp(table: Table, names: Sequence[str], earliest_s: float) -> bool:
    """Whole seconds in one column, and nanoseconds in the next."""
    if len(names) != 2 or not all(pa.types.is_integer(table.column(name).type) for name in names):
        return False
    whole, rest = map(table.numbers, names)
    return bool(
        earliest_s <= whole[0] < _EPOCH_S[1]
        and 1e6 < np.nanmax(rest) < 1e9
        and whole[-1] - whole[0] < len(whole)
    )


def _ticks_along(table: Table, name: str) -> bool:
    """Whether a nameless column is a clock. One that only counts the rows is not."""
    if _holds_dates(table.column(name)):
        return not pa.types.is_date(table.column(name).type)
    if len(table) < 3 or not holds_numbers(table.column(name)):
        return False
    low, usual, high = np.quantile(np.nan_to_num(np.diff(table.numbers(name))), (0.05, 0.5, 0.9))
    return bool(low > 0 and high < 2.5 * usual and not low == high == 1)


def _is_time(table: Table, name: str) -> bool:
    if name.casefold() in ("ms", "us"):
        return _ticks_along(table, name)
    if not is_time_name(name):
        return False
    if name.casefold() != "t" or _holds_dates(table.column(name)):
        return True
    # A lone T is as often a temperature or a tension, which do not keep rising.
    values = table.numbers(name)
    steps = np.diff(values[np.isfinite(values)])
    if name == "T":
        return bool(np.sum(steps > 0) > 0.9 * len(steps))
    return bool(np.sum(steps > 0) > 1.5 * np.sum(steps < 0) or np.all(steps <= 0))


def _travel(seconds: NDArray[np.float64]) -> float:
    return float(np.nansum(np.maximum(np.diff(seconds), 0)))


def _holds_dates(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_string(column.type):
        return pa.types.is_temporal(column.type)
    cells = [cell.strip() for cell in column.drop_null()[:9].to_pylist()]
    return 2 * sum(bool(re.search(r"\d:\d", cell)) for cell in cells) > len(cells)


def _read(
    table: Table, name: str, unit: TimeUnit | None, rate_hz: float | None, beside: Clock | None
) -> Clock:
    column = table.column(name)
    if column.null_count == len(column):
        raise InputError(f"{table.file.name}: the time column {name!r} is blank. Fill it in, or remove it.")
    if _holds_dates(column):
        seconds, origin_s = read_dates(table, name)
        changes = _undo_jumps(seconds, _CLOCK_CHANGES_S)
        note = f"jumps of the clock at midnight or for daylight saving that are undone: {changes}"
        return Clock(name, seconds, (note,) * bool(changes), origin_s)
    if pa.types.is_integer(column.type):
        # Subtracting first keeps nanoseconds since 1970 exact.
        stamps = column.cast(pa.int64(), safe=False)
        first = stamps.drop_null()[0].as_py()
        counts = pc.subtract(stamps, first).cast(pa.float64(), safe=False).to_numpy()
    else:
        values = table.numbers(name)
        first = values[np.argmax(np.isfinite(values))]
        counts = np.where(np.isfinite(values), values, np.nan) - first

    whole, counts = np.array_equal(counts, np.rint(counts), equal_nan=True), np.array(counts)
    wraps = _undo_jumps(counts, _COUNTER_WRAPS) if whole else 0
    notes = (f"wraps of the counter {name!r} that are undone: {wraps}",) * bool(wraps)
    if unit == "ticks":
        if rate_hz is None:
            raise InputError(
                f"{table.name}: {name!r} counts ticks, so give --rate, or ingest.rate_hz in params.yaml."
            )
        return Clock(name, counts / rate_hz, notes, first / rate_hz)
    stated = unit or time_unit_in(f"{name} {table.units.get(name, '')}")
    fitted = beside and _unit_beside(beside, counts, first)
    chosen = stated or fitted or _infer_unit(table, name, counts, first, rate_hz)
    if not stated and (chosen != "s" or whole):
        notes += (
            f"the time column {name!r} states no unit and is read as {chosen}; ingest.time_unit overrides that",
        )
    per_second = (_PER_SECOND | _STATED_ONLY)[chosen]
    return Clock(name, counts / per_second, notes, first / per_second)


def _unit_beside(other: Clock, counts: NDArray[np.float64], first: float) -> str | None:
    """The steps of a stream that is logged on change say nothing of its unit. Its span does."""
    ends = first + np.array([np.nanmin(counts), np.nanmax(counts)])
    wanted = other.origin_s + np.array([np.nanmin(other.seconds), np.nanmax(other.seconds)])
    misses = {unit: np.abs(ends / per_second - wanted).sum() for unit, per_second in _PER_SECOND.items()}
    best = min(misses, key=lambda unit: misses[unit])
    return best if misses[best] < 0.99 * np.ptp(wanted) else None


def _undo_jumps(stamps: NDArray[np.float64], jumps: Sequence[float]) -> int:
    """Take out, in place, each step that is one of `jumps` and a few ordinary steps. Returns how many."""
    rows = np.flatnonzero(np.isfinite(stamps))
    steps = np.diff(stamps[rows])
    odd = np.flatnonzero(np.abs(steps) > min(map(abs, jumps)) / 2)
    reach, undone = _JUMP_STEPS * usual_step(stamps[rows]) if len(odd) else 0.0, 0
    for jump in jumps:
        if 0 < reach < abs(jump) / 10:
            found = odd[(steps[odd] - jump >= 0) & (steps[odd] - jump <= reach)]
            stamps[rows[1:]] -= jump * np.searchsorted(found, np.arange(len(steps)), side="right")
            undone += len(found)
    return undone


def _infer_unit(
    table: Table, name: str, counts: NDArray[np.float64], first: float, rate_hz: float | None
) -> str:
    steps = np.diff(counts[np.isfinite(counts)])
    if not np.any(steps > 0):
        return "s"
    step = float(np.median(steps[steps > 0]))
    rates = {unit: per_second / step for unit, per_second in _PER_SECOND.items()}
    if not any(low < first < high for low, high in _SERIAL_DAYS) or rates["s"] < 10 * _PLAUSIBLE_HZ[1]:
        del rates["days"]
    plausible = [unit for unit, rate in rates.items() if _PLAUSIBLE_HZ[0] <= rate <= _PLAUSIBLE_HZ[1]]
    if rate_hz and (near := [unit for unit, rate in rates.items() if 0.75 < rate / rate_hz < 1.33]):
        return near[0]
    for unit, rate in rates.items():
        if (
            _SLOWEST_DATED_HZ <= rate <= _PLAUSIBLE_HZ[1]
            and _EPOCH_S[0] < first / _PER_SECOND[unit] < _EPOCH_S[1]
        ):
            return unit
    if len(plausible) == 1:
        return plausible[0]
    # Seconds are the convention, unless a stated rate speaks against them.
    if not plausible or (plausible[0] == "s" and rate_hz is None):
        return "s"
    readings = " or ".join(f"{rates[unit]:.4g} Hz if it is in {unit}" for unit in plausible)
    raise InputError(
        f"{table.file.name}: the time column {name!r} steps by {step:g}, which is {readings}. Put the unit "
        f"in its name ({name}_{plausible[-1]}) or give --time-unit, or ingest.time_unit in params.yaml. "
        "If it counts rows, rename it to frame."
    )

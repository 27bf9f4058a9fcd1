"""Reading a log's clock as seconds, from the columns that hold its time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.column_names import ARRIVAL, time_unit_in, words
from softgate.components.logs.ingest.dates import (
    DAY_S,
    holds_dates,
    read_dates,
    read_days,
)
from softgate.components.logs.ingest.rates import Rate
from softgate.components.logs.ingest.runs import usual_step
from softgate.components.logs.ingest.time_columns import (
    EPOCH_S,
    FRACTIONS,
    JUDGED_ROWS,
    SERIAL_DAYS,
    candidate_clocks,
)
from softgate.components.logs.readers.table import Table, listing
from softgate.components.logs.settings import Hints
from softgate.edge.errors import InputError

Floats = NDArray[np.float64]

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "days": 1 / DAY_S}
_ALL_UNITS = _PER_SECOND | {"min": 1 / 60, "h": 1 / 3600, "millionths of a day": 1e6 / DAY_S, "100 ns": 1e7}
# Logs at the control rates of 1 to 500 Hz, and loggers up to 2 kHz.
_PLAUSIBLE_HZ = (0.9, 2200.0)
_WINDOWS_DATES = ((1.26e17, 1.57e17), (6.31e17, 6.62e17))  # as a FILETIME, and as .NET's ticks
_SLOWEST_DATED_HZ = 0.02
_COUNTER_WRAPS = (-(2.0**32), -(2.0**16))
_CLOCK_CHANGES_S = (-86_400.0, -43_200.0, -3600.0, 3600.0)
_JUMP_STEPS = 5
_IN_MS_BESIDE = "success rate"  # libfranka logs this column, and its time in milliseconds


@dataclass(frozen=True)
class Clock:
    column: str
    seconds: Floats
    """(rows,) from the first stamp; NaN where the cell is blank."""
    notes: tuple[str, ...] = ()
    origin_s: float = 0.0
    """The first stamp, by which streams are joined."""
    reading: str = ""
    """How it was read, for the user; blank if the format gives it."""
    joined_s: float = 0.0
    """The first stamp of streams that have been joined, which have no `origin_s`."""
    coarse_rate: Rate | None = None
    """Of the fullest of those streams, if its rows shared their stamps before they were spaced out."""


def find_clock(
    table: Table, hints: Hints, channels: Sequence[str] = (), beside: Clock | None = None
) -> Clock | None:
    """From columns, or else from the format itself. A unit that is not stated is made to fit the clock `beside`."""
    found = candidate_clocks(table, hints.time, channels)
    if not found:
        stamps = table.stamps
        return Clock(stamps.source, stamps.seconds, origin_s=stamps.origin_s) if stamps else None
    found = [each for each in found if each["s"] != ARRIVAL] or found  # a device's own clock is steadier
    dated = [
        _read_parts(table, each, hints, beside) for each in found if holds_dates(table.column(each["s"]))
    ]
    clocks = dated + [
        _read_parts(table, each, hints, beside, *dated[:1])
        for each in found
        if not holds_dates(table.column(each["s"]))
    ]
    clocks.sort(key=lambda clock: [each["s"] in clock.column for each in found].index(True))
    clock = (
        min(clocks, key=lambda each: round(np.mean(np.diff(each.seconds) == 0), 1))
        if clocks[1:]
        else clocks[0]
    )
    for other in clocks:
        if other is not clock and not _agree(clock.seconds, other.seconds):
            first, second = (each.column for each in clocks if each is clock or each is other)
            raise InputError(
                f"{table.name}: both {first!r} and {second!r} look like time, and they "
                "disagree. Name the one to use with --time, or ingest.time in params.yaml."
            )
    guess = f"there is no header, and {clock.column} is taken for time since it rises steadily"
    return clock if table.named or hints.time else replace(clock, notes=(guess, *clock.notes))


def _read_parts(
    table: Table, parts: dict[str, str], hints: Hints, beside: Clock | None, dated: Clock | None = None
) -> Clock:
    name = parts["s"]
    if table.column(name).null_count == len(table):
        raise InputError(f"{table.name}: the time column {name!r} is blank. Name another with --time.")
    if len(parts) == 1:
        return _read(table, name, hints, beside, dated)
    seconds, origin_s = (
        read_dates(table, name) if holds_dates(table.column(name)) else (table.numbers(name), 0.0)
    )
    whole = [
        seconds,
        *(table.numbers(parts[part]) / _ALL_UNITS[part] for part in ("h", "min") if part in parts),
    ]
    if "date" in parts:
        whole.append(DAY_S * read_days(table.column(parts["date"])))
    elif {"year", "month", "day"} <= parts.keys():
        year, month, day = (np.nan_to_num(table.numbers(parts[part])) for part in ("year", "month", "day"))
        months = (12 * (year % 100 + 30) + month - 1).astype(np.int64).astype("datetime64[M]")
        whole.append(DAY_S * (months.astype("datetime64[D]").astype(np.float64) + day - 1))
    terms = whole + [table.numbers(parts[part]) / _ALL_UNITS[part] for part in FRACTIONS if part in parts]
    first = np.argmax(np.isfinite(np.sum(terms, axis=0)))
    seconds = np.sum([each - each[first] for each in terms], axis=0)
    notes = _undo_clock_changes(seconds)
    names = sorted(parts.values(), key=table.names.index)
    origin_s += sum(float(each[first]) for each in terms)
    return Clock(
        f"{listing(names[:-1])} and {names[-1]}", seconds, notes, origin_s, "as the parts of one clock"
    )


def _travel(seconds: Floats) -> float:
    """The time that passes, but for jumps back. Every tenth stamp is enough, and their jitter then adds nothing."""
    return float(
        np.nansum(np.maximum(np.diff(np.r_[seconds[:: 1 + 9 * (len(seconds) > 99)], seconds[-1]]), 0))
    )


def _agree(one: Floats, other: Floats) -> bool:
    coarsest = np.nan_to_num(np.fmax(usual_step(one), usual_step(other)))
    return math.isclose(_travel(one), _travel(other), rel_tol=0.02, abs_tol=min(coarsest, 0.2 * _travel(one)))


def _undo_clock_changes(seconds: Floats) -> tuple[str, ...]:
    changes = _undo_jumps(seconds, _CLOCK_CHANGES_S)
    return (f"jumps of the clock at midnight or for daylight saving that are undone: {changes}",) * bool(
        changes
    )


def _read(table: Table, name: str, hints: Hints, beside: Clock | None, dated: Clock | None) -> Clock:
    clock = (
        _read_dates(table, name)
        if holds_dates(table.column(name))
        else _read_numbers(table, name, hints, beside, dated)
    )
    if not _lacks_zeros(clock):
        return clock
    if (written := table.as_written(name)) is None or len(written) < len(table):
        raise InputError(
            f"{table.name}: time in {name!r} keeps jumping back, as if its fractions had lost their leading zeros and "
            ".023 had been logged as .23. Give the text that the logger wrote, in which that can be undone."
        )
    parts = pc.extract_regex(
        written[: len(table)], r"^(?P<before>.*\d[.,:])(?P<fraction>\d+)(?P<after>\D*|[-+][\d:]+)$"
    )
    before, fraction, after = (pc.struct_field(parts, index) for index in range(3))
    padded = pc.utf8_lpad(fraction, pc.max(pc.utf8_length(fraction)).as_py() or 1, "0")
    text = pc.coalesce(pc.binary_join_element_wise(before, padded, after, ""), written[: len(table)])
    mended = replace(table.keeping([name]), columns=(text,))
    again = (
        _read_dates(mended, name) if holds_dates(text) else _read_numbers(mended, name, hints, beside, dated)
    )
    note = f"the fractions in {name!r} lack their leading zeros, so that .23 is read as .023"
    return clock if _lacks_zeros(again) else replace(again, notes=(note, *again.notes))


def _lacks_zeros(clock: Clock) -> bool:
    """A logger that prints seconds, a point and then milliseconds makes time go back within most of its seconds."""
    stamps = clock.seconds[:JUDGED_ROWS] + clock.origin_s % 1 + 1e-6
    whole, fraction = np.divmod(stamps[np.isfinite(stamps)], 1)
    if len(whole) < 3 or whole[-1] < whole[0]:
        return False
    spoilt = len(np.unique(whole[1:][(np.diff(fraction) < -0.05) & (np.diff(whole) == 0)]))
    early = (fraction > 1e-5) & (fraction < 0.1)
    return spoilt > max(0.3 * len(np.unique(whole)), 1) and not early.any()


def _read_dates(table: Table, name: str) -> Clock:
    seconds, origin_s = read_dates(table, name)
    return Clock(name, seconds, _undo_clock_changes(seconds), origin_s, "as dates or times of day")


def _read_numbers(table: Table, name: str, hints: Hints, beside: Clock | None, dated: Clock | None) -> Clock:
    column, units = table.column(name), table.units.get(name, "")
    if pa.types.is_integer(column.type):
        # Subtracting first keeps nanoseconds since 1970 exact.
        stamps = column.cast(pa.int64(), safe=False)
        first = stamps.drop_null()[0].as_py()
        counts = pc.subtract(stamps, first).cast(pa.float64(), safe=False).to_numpy()
    else:
        values, _, in_cells = table.readings(name)
        units += "".join(in_cells[:1])
        first = values[np.argmax(np.isfinite(values))]
        counts = np.where(np.isfinite(values), values, np.nan) - first

    whole, counts = np.array_equal(counts, np.rint(counts), equal_nan=True), np.require(counts, None, "W")
    wraps = _undo_jumps(counts, _COUNTER_WRAPS) if whole else 0
    notes = (f"wraps of the counter {name!r} that are undone: {wraps}",) * bool(wraps)
    rate_hz = hints.rate_hz
    if not hints.time_unit and (packed := _from_digits(counts, first)) is not None:
        seconds = packed - packed[np.argmax(np.isfinite(packed))]
        return Clock(
            name, seconds, _undo_clock_changes(seconds), reading="as the digits of hours, minutes and seconds"
        )
    if hints.time_unit == "ticks":
        if rate_hz is None:
            raise InputError(
                f"{table.name}: {name!r} counts ticks, so give --rate, or ingest.rate_hz in params.yaml."
            )
        return Clock(name, counts / rate_hz, notes, first / rate_hz, "as ticks at the given rate")
    if _is_too_rough(counts, first):
        cause = f"the dates in {name!r} have too few digits to tell the rows apart, as in float32"
        if rate_hz is None:
            raise InputError(
                f"{table.name}: {cause}. Save them as float64 or as integers; or give --rate, or ingest.rate_hz in "
                "params.yaml, to take each row for one tick."
            )
        return Clock(
            name, np.arange(len(counts)) / rate_hz, (f"{cause}, so each row is one tick",), 0.0, "by its rows"
        )
    named = time_unit_in(f"{name} {units}") or (
        "ms" if _IN_MS_BESIDE in map(_spoken, table.names) and whole else None
    )
    fitting = (
        unit
        for unit in (named, *_ALL_UNITS)
        if unit and dated and _agree(dated.seconds, counts / _ALL_UNITS[unit])
    )
    reasons = {
        "as set": hints.time_unit,
        f"to fit {dated and dated.column!r}": next(fitting, None),
        "as the file says": named,
        "to fit the other streams": beside and _unit_beside(beside, counts, first),
    }
    reason, unit = next(
        ((reason, unit) for reason, unit in reasons.items() if unit), ("judged by its steps", None)
    )
    unit = unit or _infer_unit(table, name, counts, first, rate_hz)
    if not (hints.time_unit or unit == named) and (unit != "s" or whole):
        notes += (f"the time column {name!r} is read as {unit}, {reason}; ingest.time_unit overrides that",)
    origin_s = dated.origin_s if dated and unit not in _PER_SECOND else first / _ALL_UNITS[unit]
    return Clock(name, counts / _ALL_UNITS[unit], notes, origin_s, f"in {unit}, {reason}")


def _from_digits(counts: Floats, first: float) -> Floats | None:
    """(rows,) seconds of the day, if 105959 is followed by 110000, with or without a date before them."""
    if 2e16 < first < 2.1e16:  # with milliseconds after them
        counts, first = counts / 1000, 2e13 + first % 10**9 / 1000 + 1e6
    jumps = np.diff(counts[:JUDGED_ROWS])
    if not jumps[jumps > 0].max(initial=0) >= 40 or not (first < 240_000 or 2e13 < first < 2.1e13):
        return None
    hours, rest = np.divmod((counts + first % 1e6) % 1e6, 1e4)
    minutes, seconds = np.divmod(rest, 100)
    own = 3600 * hours + 60 * minutes + seconds
    steps = np.diff(own[:JUDGED_ROWS])[jumps >= 40]
    valid = np.nanmax(seconds) < 60 and np.nanmax(minutes) < 60 and np.nanmax(hours) < 24
    return own if valid and np.median(steps) <= 2 * usual_step(counts[:JUDGED_ROWS]) < 20 else None


def _spoken(name: str) -> str:
    return " ".join(words(name)[-2:])


def _is_too_rough(counts: Floats, first: float) -> bool:
    """Whether these are dates that move only every minute or more, by float32's steps or by a power of ten."""
    steps = np.diff(counts[:JUDGED_ROWS])
    unit = next((per for per in (1.0, 1e3, 1e6, 1e9) if EPOCH_S[0] < first / per < EPOCH_S[1]), None)
    if unit is None or np.sum(steps == 0) <= len(steps) / 2:
        return False
    return bool(steps[steps > 0].min(initial=np.inf) / unit > 61)


def _unit_beside(other: Clock, counts: Floats, first: float) -> str | None:
    """The steps of a stream that is logged on change say nothing of its unit. Its span does."""
    ends = first + np.array([np.nanmin(counts), np.nanmax(counts)])
    wanted = other.origin_s + np.array([np.nanmin(other.seconds), np.nanmax(other.seconds)])
    misses = {unit: np.abs(ends / per_second - wanted).sum() for unit, per_second in _PER_SECOND.items()}
    best = min(misses, key=lambda unit: misses[unit])
    return best if misses[best] < 0.99 * np.ptp(wanted) else None


def _undo_jumps(stamps: Floats, jumps: Sequence[float]) -> int:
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


def _infer_unit(table: Table, name: str, counts: Floats, first: float, rate_hz: float | None) -> str:
    if any(low < first < high for low, high in _WINDOWS_DATES):
        return "100 ns"
    if math.isnan(step := usual_step(counts[np.isfinite(counts)])):
        return "s"
    if (shared := float(np.mean(np.diff(counts) == 0))) > 0.5:  # the clock is coarser than the log
        step = max(step * (1 - shared), min(step, _travel(counts) / len(counts)))
    rates = {unit: per_second / step for unit, per_second in _PER_SECOND.items()}
    if not any(low < first < high for low, high in SERIAL_DAYS) or rates["s"] < 10 * _PLAUSIBLE_HZ[1]:
        del rates["days"]
    plausible = [unit for unit, rate in rates.items() if _PLAUSIBLE_HZ[0] <= rate <= _PLAUSIBLE_HZ[1]]
    if rate_hz and (near := [unit for unit, rate in rates.items() if 0.75 < rate / rate_hz < 1.33]):
        return near[0]
    for unit, rate in rates.items():
        if (
            _SLOWEST_DATED_HZ <= rate <= _PLAUSIBLE_HZ[1]
            and EPOCH_S[0] < first / _PER_SECOND[unit] < EPOCH_S[1]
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

"""Finds a log's time column and reads it as seconds."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.channels import require
from softgate.components.logs.dates import read_dates
from softgate.components.logs.readers.numerals import is_number
from softgate.components.logs.readers.table import Table
from softgate.components.logs.settings import TimeUnit
from softgate.edge.errors import InputError

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNIT_WORDS = {
    word: unit
    for unit, words in {
        "s": "s sec secs second seconds",
        "ms": "ms msec millis millisec millisecond milliseconds",
        "us": "us μs usec micros microsec microsecond microseconds",
        "ns": "ns nsec nanos nanosec nanosecond nanoseconds",
    }.items()
    for word in words.split()
}
_TIME_WORDS = {"t", "time", "times", "timestamp", "timestamps", "stamp", "datetime", "elapsed", "zeit"}
_QUALIFIERS = {"date", "unix", "epoch", "utc", "ros", "sim", "wall", "host", "rel", "relative", "in"}
# Logs at the control rates of 1 to 500 Hz, and loggers up to 2 kHz.
_PLAUSIBLE_HZ = (0.9, 2200.0)
# The years 2001 to 2096, in seconds since 1970.
_EPOCH_S = (1e9, 4e9)


@dataclass(frozen=True)
class Clock:
    column: str
    seconds: NDArray[np.float64]
    """(rows,) from the first stamp; NaN where the cell is blank."""
    notes: tuple[str, ...] = ()


def find_clock(
    table: Table, time: str | None, unit: TimeUnit | None, rate_hz: float | None, channels: Sequence[str] = ()
) -> Clock | None:
    """Read the column `time`, or else one with an obvious name that is not among `channels`."""
    if time is not None:
        return _read(table, require(table, time, "time"), unit, rate_hz)
    names = [name for name in table.names if name not in channels and _is_time(table, name)]
    if not names:
        names = [n for n, c in zip(table.names, table.columns, strict=True) if pa.types.is_timestamp(c.type)]
    if not names:
        return None
    first, *others = (_read(table, name, unit, rate_hz) for name in names)
    for other in others:
        if not math.isclose(_travel(first.seconds), _travel(other.seconds), rel_tol=0.02):
            raise InputError(
                f"{table.file.name}: both {first.column!r} and {other.column!r} look like time, and they "
                "disagree. Name the one to use with --time, or ingest.time in params.yaml."
            )
    return first


def is_time_name(name: str) -> bool:
    words = set(_words(name))
    if words <= _UNIT_WORDS.keys():
        return any(len(word) > 2 for word in words)  # millis, but not s
    return bool(words & _TIME_WORDS) and words <= _TIME_WORDS | _QUALIFIERS | _UNIT_WORDS.keys()


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _is_time(table: Table, name: str) -> bool:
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
    return 2 * sum(":" in cell and not is_number(cell) for cell in cells) > len(cells)


def _read(table: Table, name: str, unit: TimeUnit | None, rate_hz: float | None) -> Clock:
    column = table.column(name)
    if column.null_count == len(column):
        raise InputError(f"{table.file.name}: the time column {name!r} is blank. Fill it in, or remove it.")
    if _holds_dates(column):
        return Clock(name, read_dates(table, name))
    if pa.types.is_integer(column.type):
        # Subtracting first keeps nanoseconds since 1970 exact.
        stamps = column.cast(pa.int64(), safe=False)
        first = stamps.drop_null()[0].as_py()
        counts = pc.subtract(stamps, first).cast(pa.float64(), safe=False).to_numpy()
    else:
        values = table.numbers(name)
        first = values[np.argmax(np.isfinite(values))]
        counts = np.where(np.isfinite(values), values, np.nan) - first

    if unit == "ticks":
        if rate_hz is None:
            raise InputError(
                f"{table.file.name}: {name!r} counts ticks, so set ingest.rate_hz in params.yaml."
            )
        return Clock(name, counts / rate_hz)
    stated = [_UNIT_WORDS[w] for w in _words(f"{name} {table.units.get(name, '')}") if w in _UNIT_WORDS]
    if unit or stated:
        return Clock(name, counts / _PER_SECOND[unit or stated[0]])
    inferred = _infer_unit(table, name, counts, first, rate_hz)
    note = (
        f"the time column {name!r} states no unit and is read as {inferred}; ingest.time_unit overrides that"
    )
    whole = np.array_equal(counts, np.rint(counts), equal_nan=True)
    return Clock(name, counts / _PER_SECOND[inferred], (note,) if inferred != "s" or whole else ())


def _infer_unit(
    table: Table, name: str, counts: NDArray[np.float64], first: float, rate_hz: float | None
) -> str:
    steps = np.diff(counts[np.isfinite(counts)])
    if not np.any(steps > 0):
        return "s"
    step = float(np.median(steps[steps > 0]))
    rates = {unit: per_second / step for unit, per_second in _PER_SECOND.items()}
    plausible = [unit for unit, rate in rates.items() if _PLAUSIBLE_HZ[0] <= rate <= _PLAUSIBLE_HZ[1]]
    if rate_hz and (near := [unit for unit, rate in rates.items() if 0.75 < rate / rate_hz < 1.33]):
        return near[0]
    for unit in plausible:
        if _EPOCH_S[0] < first / _PER_SECOND[unit] < _EPOCH_S[1]:
            return unit
    if len(plausible) == 1:
        return plausible[0]
    # Seconds are the convention, unless a stated rate speaks against them.
    if not plausible or (plausible[0] == "s" and rate_hz is None):
        return "s"
    readings = " or ".join(f"{rates[unit]:.4g} Hz if it is in {unit}" for unit in plausible)
    raise InputError(
        f"{table.file.name}: the time column {name!r} steps by {step:g}, which is {readings}. Put the unit "
        f"in its name ({name}_{plausible[-1]}) or set ingest.time_unit in params.yaml. If it counts rows, "
        "rename it to frame."
    )

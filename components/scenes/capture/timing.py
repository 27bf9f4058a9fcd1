"""Whether a table's clock agrees with the scene's rate. Each row is taken for one frame, so it is only checked."""

from collections.abc import Iterator

import numpy as np

from softgate.components.logs.column_names import time_unit_in
from softgate.components.logs.ingest.clocks import find_clock
from softgate.components.logs.ingest.time_columns import candidate_clocks
from softgate.components.logs.readers.table import Table, holds_numbers
from softgate.components.logs.settings import Hints
from softgate.components.scenes.capture.cameras import Floats
from softgate.edge.errors import InputError

_FEWEST_STAMPS = 10
_OFF = 0.1  # a share of the rate
_MISNAMED = np.array([1e-9, 1e-6, 1e-3, 1, 1e3, 1e6, 1e9])  # what a wrong unit does to a clock
_LARGEST_COUNT = 9  # from row to row, in a column of frames


def check_clock(table: Table, rate_hz: float) -> list[str]:
    """What is doubtful, for the user. It refuses only if each clock plainly has another rate, or runs back."""
    doubts, refusals = [], []
    for place, seconds, counted in _clocks(table, rate_hz):
        if len(np.unique(seconds[np.isfinite(seconds)])) < _FEWEST_STAMPS:
            continue
        try:
            if not counted:
                _check_rate(seconds, rate_hz, place)
        except InputError as error:
            refusals.append(error)
            continue
        counting = (
            f"{place}: it is taken to count frames, at {rate_hz:g} a second. If it counts milliseconds, resample the "
            "table to that rate. Otherwise name it frame."
        )
        doubts.append([counting] * counted + _uneven(table, seconds))
    if refusals and not doubts:
        raise refusals[0]
    return min(doubts, key=len, default=[])


def _clocks(table: Table, rate_hz: float) -> Iterator[tuple[str, Floats, bool]]:
    """Each one's place, its seconds, and whether it has a count of frames in their stead."""
    try:
        names: list[str | None] = [each["s"] for each in candidate_clocks(table, None, ())]
    except InputError:
        return
    for name in names or [None]:
        try:
            if name and _may_count_frames(table, name, rate_hz):
                yield f"{table.name}, column {name!r}", table.numbers(name), True
            elif clock := find_clock(table, Hints(time=name, rate_hz=rate_hz)):
                yield f"{table.name}, column {clock.column!r}", clock.seconds, False
        except InputError:  # a clock that cannot be read shows nothing against the table
            continue


def _may_count_frames(table: Table, name: str, rate_hz: float) -> bool:
    if not holds_numbers(table.column(name)) or time_unit_in(f"{name} {table.units.get(name, '')}") == "ms":
        return False
    steps = np.diff(table.numbers(name))
    if not len(steps := steps[np.isfinite(steps)]) or (steps % 1).any():
        return False
    return bool(1 <= np.median(steps) <= _LARGEST_COUNT) and not _fits(np.median(steps) * rate_hz)


def _fits(frames: float) -> bool:
    return bool(np.abs(frames / _MISNAMED - 1).min() <= _OFF)


def _check_rate(seconds: Floats, rate_hz: float, place: str) -> None:
    """Dropped frames and restarts spoil the mean step, and jitter and rounding the median, so both must be wrong."""
    rows = np.flatnonzero(np.isfinite(seconds))
    steps = np.diff(seconds[rows]) / np.diff(rows)
    if np.sum(steps < 0) > 9 * np.sum(steps > 0):
        raise InputError(f"{place}: time runs backwards. Sort the rows by it.")
    lag = len(rows) // 10
    spans = (seconds[rows[lag:]] - seconds[rows[:-lag]]) / (rows[lag:] - rows[:-lag])
    usual, mean = np.median(spans), np.average(steps, weights=np.diff(rows))
    if not any(_fits(each * rate_hz) for each in (usual, mean, np.median(steps))):
        raise InputError(
            f"{place}: the rows are {usual:.4g} s apart, and the scene has {rate_hz:g} frames a second. Resample the "
            "table to that rate. For a new scene, correct rate_hz in scene.json."
        )


def _uneven(table: Table, seconds: Floats) -> list[str]:
    """Steps that stand out from the clock's own jitter and rounding."""
    rows = np.flatnonzero(np.isfinite(seconds))
    steps = np.diff(seconds[rows]) / np.diff(rows)
    usual = np.median(steps) if np.median(steps) > 0 else steps.mean()
    misses = np.abs(steps - usual)
    rounding = np.median(steps[steps > 0]) if np.mean(steps == 0) > 0.05 and steps.max() > 0 else 0
    allowed = max(0.6 * usual, 3 * np.quantile(misses, 0.9), 1.5 * rounding)
    if not len(odd := np.flatnonzero(misses > allowed)) or usual <= 0:
        return []
    return [
        f"{table.name}, {table.locate(int(rows[odd[0] + 1]))}: time moves by {steps[odd[0]] / usual:.3g} frames here, "
        f"and such steps number {len(odd)}. Each row is taken for one frame, so fill in what was dropped, and remove "
        "what is repeated."
    ]

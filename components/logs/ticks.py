"""From a run's rows to control ticks. A row counts from the tick at or after its stamp, so no tick sees the future."""

import math

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.timeline import Run, count_ticks, extended, usual_step

# A log this close to the control rate was written by the control loop itself, one row in each cycle.
_SAME_RATE, _NEAR_RATE = 0.03, 0.3
# In samples. It keeps a command with the readings that it was computed from, a moment before.
_JITTER = 0.25


def leading_rows(
    seconds: NDArray[np.float64], present: NDArray[np.bool_], rate_hz: float
) -> NDArray[np.bool_]:
    """(rows,) those of the stream that sets the pace: one at the control rate, else the fullest.

    `present` is (rows, channels). All rows lead, unless some lie between that stream's samples.
    """
    counts, everything = present.sum(axis=0), np.ones(len(seconds), np.bool_)
    fullest = np.argsort(-counts, kind="stable")[np.diff(np.sort(counts)[::-1], prepend=-1) != 0]
    masks = (present[:, channel] for channel in fullest if counts[channel] > 2)
    at_rate = (mask for mask in masks if abs(usual_step(seconds[mask]) * rate_hz - 1) < _NEAR_RATE)
    mask = next(at_rate, present[:, fullest[0]])
    if mask.all() or mask.sum() < 3:
        return everything
    steps = np.diff(seconds[mask])
    around = steps[(np.cumsum(mask)[~mask] - 1).clip(0, len(steps) - 1)]
    return mask if np.mean(around < 1.5 * usual_step(seconds[mask])) > 0.5 else everything


def assign_ticks(
    seconds: NDArray[np.float64],
    leading: NDArray[np.bool_],
    repeats: NDArray[np.bool_],
    runs: list[Run],
    rate_hz: float,
) -> list[NDArray[np.int64]]:
    """For each run, (rows,) the first tick at which each row is known; -1 for rows after the last tick.

    If the `leading` rows come at the control rate, each has a tick however its stamp jitters or drifts, save for
    `repeats`. Otherwise the ticks are an even grid.
    """
    places = clocks = [(seconds[run.rows] - seconds[run.start]) * rate_hz for run in runs]
    step = usual_step(seconds[leading]) * rate_hz
    tolerance = _JITTER * (step if step < 1 else 1.0)
    if abs(step - 1) < _NEAR_RATE:
        counted = [
            _counted(clock, leading[r.rows], repeats[r.rows]) for r, clock in zip(runs, clocks, strict=True)
        ]
        elapsed = sum(clock[-1] for clock in clocks)
        slack = _SAME_RATE * elapsed + 0.75 * math.sqrt(len(runs))
        if abs(sum(each[-1] - each[0] for each in counted) - elapsed) <= slack:
            places = counted
    ticks = [np.ceil(each - tolerance).astype(np.int64) for each in places]
    return [
        np.where((own > each[-1] + 2 * tolerance) & (own > own[0]), -1, own - own[0])
        for own, each in zip(ticks, places, strict=True)
    ]


def _counted(
    clock: NDArray[np.float64], leading: NDArray[np.bool_], repeats: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """(rows,) in ticks: whole ones for the leading rows, and the others between them."""
    if not leading.any():
        return clock
    new = ~repeats[leading] | (np.diff(clock[leading], prepend=-1) > 0)
    ticks = count_ticks(clock[leading][new])[np.cumsum(new) - 1].astype(np.float64)
    if leading.all():
        return ticks
    places = extended(clock, clock[leading], ticks)
    places[leading] = ticks
    return np.maximum.accumulate(places)


def latest_at_ticks(values: NDArray[np.float64], ticks: NDArray[np.int64]) -> NDArray[np.float64]:
    """(rows, channels) as (ticks, channels): each channel's latest value in the tick, or NaN if none came."""
    if ticks[-1] == len(ticks) - 1 and np.all(np.diff(ticks) == 1):
        return values
    result = np.full((int(ticks.max()) + 1, values.shape[1]), np.nan)
    for channel in range(values.shape[1]):
        rows = np.flatnonzero(~np.isnan(values[:, channel]) & (ticks >= 0))
        rows = rows[np.diff(ticks[rows], append=-1) != 0]
        result[ticks[rows], channel] = values[rows, channel]
    return result

"""From a log's time stamps to its runs, and from a run's rows to control ticks."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

# Both in sample periods. Rows that arrive out of order are a few periods off; a restart is further.
_RESTART = 3.5
_HOLE = 4.5
# A log this close to the control rate was written by the control loop itself, one row in each cycle.
_SAME_RATE = 0.03
_JITTER = 0.25
_NEIGHBOURS = 5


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
    return from_the_top | (steps < -_RESTART * step)


def find_runs(starts: NDArray[np.bool_], seconds: NDArray[np.float64] | None, hole_s: float) -> list[Run]:
    """Cut at each row of `starts`, (rows,), and at each hole in `seconds`, (rows,), sorted between them."""
    holes = np.zeros(len(starts), np.bool_)
    if seconds is not None:
        steps = np.diff(seconds)
        usual = steps[(steps > 0) & ~starts[1:]]
        holes[1:] = steps > max(hole_s, _HOLE * float(np.median(usual)) if len(usual) else 0.0)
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
    ticks = sum(int(_count_ticks(np.unique(seconds) / period)[-1]) for seconds in runs if len(seconds))
    return ticks / float(steps.sum())


def round_rate(rate_hz: float) -> float:
    """The roundest rate within half a percent: 29.97 gives 30, 98.3 gives 98, and 2.5 stays."""
    candidates = (float(f"{rate_hz:.{digits}g}") for digits in (1, 2, 3))
    return next(rate for rate in candidates if abs(rate / rate_hz - 1) <= 0.00501)


def assign_ticks(
    seconds: NDArray[np.float64], repeats: NDArray[np.bool_], runs: list[Run], rate_hz: float
) -> list[NDArray[np.int64]]:
    """For each run, (rows,) the first tick at which each row is known; -1 for rows after the last tick.

    A log at the control rate keeps one row in each tick however its stamps jitter or drift, save for the rows
    marked in `repeats`, (rows,). Any other is laid on an even grid, where a row counts from the tick at or
    after its stamp.
    """
    clocks = [(seconds[run.rows] - seconds[run.start]) * rate_hz for run in runs]
    step = usual_step(seconds) * rate_hz
    if abs(step - 1) < 0.3:
        counted = []
        for run, clock in zip(runs, clocks, strict=True):
            new = ~repeats[run.rows]
            new[0] = True
            counted.append(_count_ticks(clock[new])[np.cumsum(new) - 1])
        elapsed = sum(clock[-1] for clock in clocks)
        slack = _SAME_RATE * elapsed + 0.75 * math.sqrt(len(runs))
        if abs(sum(ticks[-1] for ticks in counted) - elapsed) <= slack:
            return counted
    tolerance = _JITTER * (step if step < 1 else 1.0)
    gridded = []
    for clock in clocks:
        ticks = np.ceil(clock - tolerance).astype(np.int64)
        gridded.append(np.where(ticks > clock[-1] + 2 * tolerance, -1, ticks))
    return gridded


def _count_ticks(clock: NDArray[np.float64]) -> NDArray[np.int64]:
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

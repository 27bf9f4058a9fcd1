"""Cutting a log's rows into runs by their time stamps, and putting each run's stamps in order."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Both in sample periods. Rows that arrive out of order are a few periods off; a restart is further.
_RESTART = 3.5
_HOLE = 4.5
_LATEST_S = 0.25  # a camera's rows may arrive this long after their stamps
_SPAN, _MOST_JUDGED = 16, 1000  # rows
_COARSE = 0.2  # above this share of repeated stamps, the clock may be coarser than the log
_FEW = 5  # rows that share a stamp
_APART_S = 2e-6  # the least that keeps two stamps from being one moment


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


def usual_step(seconds: Floats) -> float:
    """The median of the forward steps, or the mean over several rows if they come in bursts. NaN if time stands."""
    steps = np.diff(seconds)
    if not len(steps := steps[steps > 0]):
        return math.nan
    median, spans = float(np.median(steps)), np.diff(seconds[::_SPAN]) / _SPAN
    mean = float(np.median(spans)) if len(spans) > 2 else 0.0
    return mean if median < 0.45 * mean else median


def find_restarts(seconds: Floats) -> NDArray[np.bool_]:
    """(rows,) true where time jumps back, far or to where it began, rather than two rows being swapped."""
    steps = np.diff(seconds, prepend=seconds[0])
    if not (steps < 0).any():
        return np.zeros(len(seconds), np.bool_)
    step, rows = usual_step(seconds), np.arange(len(seconds))
    from_the_top = (steps < 0) & (seconds <= seconds[0] + step / 2) & (rows > 1)
    restarts = steps < -max(_RESTART * step, _LATEST_S)
    # After one late stamp, time goes on from the rows before it.
    for row in np.flatnonzero((restarts | from_the_top) & (rows > 2)):
        if seconds[row] > np.sort(seconds[max(row - 6, 0) : row])[2] > seconds[0] + step / 2:
            restarts[row] = False
        if seconds[0] - seconds[: row + _SPAN].min() > step / 2:
            from_the_top[row] &= row > _SPAN
    return restarts | from_the_top


def longest_pause(hole_s: float, step_s: float) -> float:
    """In seconds, the longest gap that is not a hole. `step_s` is the sample period, which may be NaN."""
    return float(np.fmax(hole_s, _HOLE * step_s))


def find_runs(
    starts: NDArray[np.bool_], seconds: Floats | None, hole_s: float, step_s: float = 0.0
) -> list[Run]:
    """Cut at each row of `starts`, (rows,), and at each hole in `seconds`, (rows,), sorted between them."""
    holes = np.zeros(len(starts), np.bool_)
    if seconds is not None:
        holes[1:] = np.diff(seconds) > longest_pause(hole_s, step_s)
    cuts = [0, *(np.flatnonzero((starts | holes)[1:]) + 1).tolist(), len(starts)]
    return [Run(start, stop, bool(holes[start] and not starts[start])) for start, stop in pairwise(cuts)]


def are_late(runs: list[Floats]) -> bool:
    """Whether the stamps of one stream run backwards because they were taken late, and not because rows were swapped.

    A swapped row is early for its place in the file. A late stamp makes no other row early.
    """
    steps = np.concatenate([np.diff(np.sort(each)) for each in runs])
    usual = np.median(steps)
    if 0 < 0.75 * usual < steps[steps > 0].min(initial=np.inf) and np.mean(steps == 0) < 0.01:
        return False
    period = steps[steps <= _HOLE * np.quantile(steps, 0.95)].mean()
    early: list[bool] = []
    for seconds in runs:
        for row in np.flatnonzero(np.diff(seconds) < 0)[: _MOST_JUDGED - len(early)] + 1:
            lateness = seconds[max(row - _SPAN, 0) : row + 1] - period * np.arange(min(row, _SPAN) + 1)
            early.append(lateness[-1] < np.quantile(lateness[:-1], 0.2) - 0.6 * period)
    return 2 * sum(early) < len(early)


def in_file_order(seconds: Floats) -> Floats:
    """One run's stamps, each brought forward to just before the earliest that follows it."""
    ramp = _APART_S * np.arange(len(seconds))
    latest = np.minimum.accumulate((seconds - ramp)[::-1])[::-1]
    return np.where(latest < seconds - ramp, latest + ramp, seconds)


def coarseness(runs: list[Floats]) -> float | None:
    """How often the clock moves, in seconds, if that is so seldom that rows share their stamps."""
    steps = np.concatenate([np.diff(each) for each in runs])
    if np.sum(steps == 0) <= _COARSE * (len(steps) + len(runs)) or not len(steps := steps[steps > 0]):
        return None
    step = float(np.median(steps))
    return step if np.mean(np.abs(steps / step - 1) < 0.2) > 0.7 else None


def spread_stamps(seconds: Floats, step: float) -> Floats:
    """Space out a run's rows that share a stamp because their clock ticks only once in `step` seconds."""
    _, first, group, count = np.unique(seconds, return_index=True, return_inverse=True, return_counts=True)
    if count.mean() < _FEW and np.mean(count == np.median(count)) < 0.97:
        return in_file_order(seconds)  # where the rows lie within such a tick, nothing shows
    # The clock's first and last ticks are only partly logged.
    full = count.astype(np.float64)
    full[[0, -1]] = np.maximum(count[[0, -1]], np.median(count))
    place = np.arange(len(seconds)) - first[group] + np.where(group == 0, full[0] - count[0], 0)
    room = np.minimum(np.diff(seconds[first], append=np.inf), step)
    return seconds + room[group] * place / full[group]


def extended(x: Floats, known_x: Floats, known_y: NDArray) -> Floats:
    """Linear interpolation that goes on past both ends, at the mean slope."""
    span = known_x[-1] - known_x[0]
    slope = (known_y[-1] - known_y[0]) / span if span else 1.0
    return np.interp(x, known_x, known_y) + slope * (x - x.clip(known_x[0], known_x[-1]))

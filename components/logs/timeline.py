"""From a log's time stamps to its runs and its rate."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

# Both in sample periods. Rows that arrive out of order are a few periods off; a restart is further.
_RESTART = 3.5
_HOLE = 4.5
_LATEST_S = 0.25  # a camera's rows may arrive this long after their stamps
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
    return from_the_top | (steps < -max(_RESTART * step, _LATEST_S))


def longest_pause(hole_s: float, step_s: float) -> float:
    """A longer one is a hole. `step_s` is the sample period, which may be NaN."""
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

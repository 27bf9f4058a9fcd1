"""A loop's period from the stretches in which nothing slipped.

A slip is a lost row or an overrun. It sets all later stamps back, while noise moves one stamp alone.
"""

import math

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.periods import LEAST, MOST, Estimate, shifts_once

Floats = NDArray[np.float64]

# All of these are in periods.
ON_TIME = 0.15  # how far a step that has not overrun may be from the others
_BAND, _JITTER = 0.92, 0.35  # the width of the noise, and what it may add to rounding. A lost row adds 1.
_MILD = 0.15  # the standard deviation of a stamp
_LEVEL = 0.3  # how far the earliest stamps may stray from their line
_WANDER = 0.0008  # the same, squared, in each row. Losing this share of the rows gives as much.
_BLOCKS, _FEWEST_BLOCKS, _FEWEST_ROWS, _MOST_RUNS = 8, 5, 12, 16


def usual(steps: Floats) -> tuple[float, float]:
    """The median step and the steps' spread. A slip only lengthens a step, so the shorter ones show the noise."""
    low, median = np.quantile(steps, (0.16, 0.5))
    return float(median), float(median - low)


def earliest(periods: Floats, rows: int) -> Floats:
    """(blocks,) the least lateness in each block of so many rows."""
    whole = len(periods) // rows * rows
    return (periods[:whole] - np.arange(whole)).reshape(-1, rows).min(axis=1)


def plain_steps(steps: Floats, period: float) -> Estimate:
    """How surely `period` is the mean of the steps that are plainly on time."""
    median, spread = usual(steps)
    on_time = np.abs(steps - median) <= max(3 * spread, ON_TIME * median)
    if not on_time.any():
        return Estimate(period, math.inf)
    own, stretches = steps[on_time] / period, 1 + np.sum(on_time[1:] > on_time[:-1])
    return Estimate(period, math.hypot(own.std() * math.sqrt(stretches) / len(own), own.mean() - 1))


def unbroken_line(runs: list[Floats], tick: float) -> Estimate | None:
    """The slope of the runs that stay within their own noise of one line. `tick` is that of their clock, or 0."""
    runs = runs[:_MOST_RUNS]
    lines = [(len(each), *line) for each in runs if (line := _line(each, tick))]
    if 2 * sum(rows for rows, _, _ in lines) <= sum(map(len, runs)):
        return None
    rows, periods, errors = np.array(lines).T
    weights = rows**3 / np.sum(rows**3)
    return Estimate(float(weights @ periods), float(np.linalg.norm(weights * errors)))


def _line(seconds: Floats, tick: float) -> Estimate | None:
    """Its error is 0 if the noise is only rounding or mild jitter, since such a log is taken as it stands."""
    mean, rows = float(np.diff(seconds).mean()), np.arange(len(seconds), dtype=np.float64)
    if len(seconds) < _FEWEST_ROWS or not mean > 0:
        return None
    behind, tick = (seconds - seconds[0]) / mean - rows, tick / mean
    slope, error, off = _fit(rows, behind)
    if np.ptp(off) < 2 * tick:
        slopes = slope + np.linspace(-1, 1, 41) * tick / len(rows)
        if len(exact := slopes[[np.ptp(behind - each * rows) < 1.01 * tick for each in slopes]]):
            return Estimate(mean * (1 + float(exact.mean())), 0.0)
    if np.ptp(off) < max(_BAND, tick + _JITTER):
        if shifts_once(rows, off, 12, 0.2 + tick):
            return None
        return Estimate(mean * (1 + slope), error if off.std() > _MILD else 0.0)
    own = np.flatnonzero(np.diff(behind) > -0.5)  # a stamp that the next one follows at once was late
    blocks = np.array_split(own, np.clip(len(own) // 32, min(_BLOCKS, len(own)), 4 * _BLOCKS))
    if len(blocks) < _FEWEST_BLOCKS:
        return None
    for _ in range(3):
        firsts = [each[(behind[each] - slope * each).argmin()] for each in blocks]
        slope, error, off = _fit(rows[firsts], behind[firsts])
    is_level = np.ptp(off) < max(_LEVEL, math.sqrt(_WANDER * len(rows)))
    return Estimate(mean * (1 + slope), error) if is_level else None


def _fit(rows: Floats, behind: Floats) -> tuple[float, float, Floats]:
    """A line's slope, its standard error, and what it leaves."""
    rows = rows - rows.mean()
    slope = float(rows @ behind / (rows @ rows))
    off = behind - behind.mean() - slope * rows
    return slope, math.sqrt(off @ off / (len(rows) - 2) / (rows @ rows)), off


def period_of_stretches(runs: list[Floats]) -> Estimate | None:
    """The slope that the stretches between slips share, if the noise is so mild that each slip stands out."""
    steps = np.concatenate([np.r_[np.inf, np.diff(each)] for each in runs])
    median, spread = usual(steps[np.isfinite(steps)])
    if not spread < math.sqrt(2) * _MILD * median:
        return None
    seconds, rows = np.concatenate([each - each[0] for each in runs]), np.arange(len(steps), dtype=np.float64)
    cuts = np.abs(steps - median) > max(2.5 * spread, ON_TIME * median)
    for _ in range(4):
        if (free := len(steps) - cuts.sum() - 1) < len(steps) / 2:
            return None
        stretch = np.cumsum(cuts) - 1
        size = np.bincount(stretch)[stretch]
        x, y = (each - np.bincount(stretch, each)[stretch] / size for each in (rows, seconds))
        period = float(x @ y / (x @ x))
        off = y - period * x
        noise = math.sqrt(off @ off / free)
        # A slip that no single step shows still parts the rows before it from those after it.
        before = x + (size + 1) / 2
        weight = before * (size - before) / size
        root = np.sqrt(np.maximum(weight - (weight * size / 2) ** 2 / (x @ x), 0.1))
        shift = -np.cumsum(off) / root
        worst = np.lexsort((shift, stretch))[np.r_[cuts[1:], True]]
        least = np.maximum(3 * noise, ON_TIME * median * root[worst])
        if not len(worst := worst[(shift[worst] > least) & (weight[worst] > 0)]):
            break
        cuts[worst + 1] = True
    # Slips that still hide tilt it, the more so the noisier the stamps are.
    return Estimate(period, noise / period * math.hypot(1 / math.sqrt(x @ x), 0.1 * cuts.mean()))


def period_of_earliest(seconds: Floats, rows: int) -> Estimate | None:
    """The period that the earliest stamps keep from one block of so many rows to the next, until a slip."""
    mean = float(np.diff(seconds).mean())
    seconds, near = seconds[: 256 * rows] - seconds[0], 0.01 * rows
    if len(seconds) < 8 * rows or not mean > 0:
        return None

    def slips(period: float) -> Floats:
        return np.diff(earliest(seconds / period, rows))

    def support(period: float) -> float:
        own = slips(period)
        return int(np.sum(np.abs(own) < near)) - int(np.sum(own < -near))

    period = max((mean / np.arange(LEAST, MOST, 0.005)).tolist(), key=support)
    for _ in range(4):
        own = slips(period)
        if len(level := own[np.abs(own) < near]) < 6:
            return None
        period *= 1 + float(level.mean()) / rows
    just_over = int(np.sum((own >= near) & (own < 3 * near)))
    if len(level) <= max(0.2 * len(own), 4 * int(np.sum(own < -near)), 2 * just_over):
        return None
    # Only the level slips were counted, so their spread understates the error.
    return Estimate(period, 1.25 * float(level.std()) / math.sqrt(len(level)) / rows)

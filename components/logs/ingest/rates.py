"""The rate at which a loop meant to log, however its stamps jitter, and whatever rows it lost.

The mean step is too long if rows were lost or cycles overran, and the median is too short if stamps were taken late.
So the period is that of the lattice on which the steps lie; or, where noise hides that, the peak of the stamps'
spectrum, which lost rows do not move; or that of the stretches between overruns. A coarse clock has a lattice of
its own, so the loop is then known by its beat against that clock, or by the rows in each tick. Where none of these
shows the rate, the result says why.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.ingest.runs import coarseness, spread_stamps
from softgate.components.logs.periods import (
    LEAST,
    LONG,
    MOST,
    MOST_ROWS,
    SHORT,
    lattice,
    period_between_overruns,
    spectral_peak,
)
from softgate.components.logs.rounded_stamps import (
    SUSPECT,
    SYSTEM_TICKS_S,
    UNLIKELY,
    beat,
    evenness,
    last_place,
    lateness,
    on_one_line,
    slow_beat,
)

Floats = NDArray[np.float64]

_NEAR, _ON_TIME = 0.1, 0.15  # of the period: a step on the lattice, and one that has not overrun
_MOST_LOST = 1.12  # times the mean rate
_COHERENT = 0.3  # the least power of a peak, as a share of what neighbouring rows alone suggest
_BURSTS = 0.45  # of the mean step: a shorter median is that within a burst
_TIED_S, _TIES = 1e-5, 0.01  # more ties than these are the clock's
_FEW_ROWS = 3.5  # in a tick of the clock. With more, their number shows the rate.
_AGREED = 0.002
_ERRATIC = 0.5  # periods squared in each row. Events at random times wander by 1.
_MOST_RUNS = 64
_EXACT = 0.9  # the coherence of a lattice that is the clock's, if rows share its points
_SURE = 0.0015  # the greatest standard error of a rate
_BLOCK, _TELLING_ROWS = 16, 250
_STRAY = 1.3  # periods. Rounding alone takes a stamp up to one from its line.
_WANDER = 0.003  # periods squared in each row. Losing this share of the rows gives as much.
_TOO_NOISY = "its stamps are too late or too coarse to tell the loop's period from lost rows and overruns"


class Rate(NamedTuple):
    hz: float
    doubt: str = ""
    """Why the stamps do not show the loop's rate. If there is a reason, `hz` is only the mean rate."""


def sample_rate(runs: list[Floats], stated_hz: float | None = None) -> float | None:
    """The best guess at `measure_rate`'s figure, whatever the doubt."""
    rate = measure_rate(runs, stated_hz)
    return rate.hz if rate else None


def measure_rate(runs: list[Floats], stated_hz: float | None = None) -> Rate | None:
    """Samples a second, given each run's stamps in order. None if time never moves.

    `stated_hz` decides between the rates that the stamps allow.
    """
    runs = [each for each in runs if len(each) > 1]
    if not any(each[-1] > each[0] for each in runs):
        return None
    tick, longest = coarseness(runs), max(runs, key=len)[:MOST_ROWS]
    period, is_plain = _from_steps(runs, tick)
    rate = (
        (_from_counts(longest, tick) if tick and tick > _FEW_ROWS * period else None)
        or _from_few_places(runs, period, stated_hz)
        or (_checked(longest, period) if tick else _through_slips(runs, period, is_plain))
    )
    if rate.doubt:
        return Rate(stated_hz) if stated_hz and LEAST <= stated_hz / rate.hz <= MOST else rate
    # The steps are those of every row, so they give the finer figure where they are right.
    return Rate(1 / period) if abs(rate.hz * period - 1) < _AGREED else rate


def _from_steps(runs: list[Floats], tick: float | None) -> tuple[float, bool]:
    """The period, and whether the steps show it plainly. `tick` is that of a clock whose stamps repeat."""
    even = [spread_stamps(each, tick) for each in runs] if tick else runs
    steps = np.concatenate([np.diff(each) for each in even])
    mean, median = float(steps.mean()), float(np.quantile(steps, 0.5, method="lower"))
    if _are_the_clocks(steps):  # the mean is right unless rows were lost
        return _steady(even, mean) or spectral_peak(even, mean, LONG, most=_MOST_LOST) or mean, False
    # A lost row or an overrun only lengthens a step, so the shorter ones show the noise.
    periods, near = steps / median, max(_NEAR, _rounding(steps, median))
    low, high = np.abs(np.quantile(periods, (0.05, 0.75)) - 1)
    on_time = np.abs(periods - 1) <= max(_ON_TIME, near, 2 * low, 6 * high * (high < _NEAR))
    usual, is_plain = float(steps[on_time].mean()) if low < 0.5 else mean, bool(low <= _NEAR and not tick)
    if np.mean(np.abs(periods - np.maximum(np.rint(periods), 1)) <= near) > 0.9:
        return usual, is_plain
    peak = spectral_peak(even, mean, LONG, _COHERENT * (low < 0.5))
    return peak or (low > 0.25 and spectral_peak(even, mean, SHORT, _COHERENT)) or usual, is_plain


def _through_slips(runs: list[Floats], period: float, is_plain: bool) -> Rate:
    """From fine stamps of a loop that loses rows or overruns, however often. `period` is what the steps suggest."""
    usual = np.median(np.concatenate([np.diff(each) for each in runs]))
    runs = _longest(runs, MOST_ROWS)
    steps = np.concatenate([np.diff(each) for each in runs])
    mean, coarse, place = float(steps.mean()), _are_the_clocks(steps), last_place(runs)
    if np.abs(steps / period - 1).max() < _ON_TIME or mean < 10 * _TIED_S:
        return Rate(1 / period)
    if abs(np.median(steps) - usual) > _NEAR * usual:  # these rows do not speak for the rest
        return Rate(1 / period) if is_plain else _checked(runs[0], period)
    # Stamps that overtook each other were made ties, which is no sign of a coarse clock.
    apart = [each[np.r_[True, np.diff(each) > _TIED_S]] for each in runs]
    found = None if (place and coarse) or _are_the_clocks(steps[steps > _TIED_S]) else lattice(apart)
    if found and not (coarse and np.cos(2 * np.pi * steps / found).mean() > _EXACT):
        return Rate(1 / found)
    slips = not (coarse or place) and _falls_behind(runs[0]) and not _keeps_phase(runs[0], period)
    between = period_between_overruns(runs) if slips else None
    if between and between.period > 0.995 * mean:
        between = None
    if between and between.error < _SURE:
        return Rate(1 / between.period)
    rate = Rate(1 / period) if is_plain else _checked(runs[0], period)
    if rate.doubt:
        return rate
    if between and abs(rate.hz * between.period - 1) > max(between.error, _SURE):
        return Rate(1 / mean, _TOO_NOISY)
    # In a place of about one period, the ties of jitter and the gaps of lost rows leave only the mean rate.
    only_mean = place and coarse and 1.02 < mean / place < 1.2 and abs(rate.hz * mean - 1) < 0.005
    return Rate(1 / mean, _TOO_NOISY) if only_mean and _falls_behind(runs[0]) else rate


def _falls_behind(seconds: Floats) -> bool:
    """Whether the earliest stamps slip at random, and not evenly as those of a slower loop do."""
    if len(seconds) < 6 * _BLOCK or not seconds[-1] > seconds[0]:
        return False
    behind = _earliest(seconds / np.diff(seconds).mean(), _BLOCK)
    return _wanders(_BLOCK * np.arange(1.0, len(behind) + 1), behind)


def _longest(runs: list[Floats], rows: int) -> list[Floats]:
    """The longest runs, up to so many rows."""
    runs = sorted(runs, key=len, reverse=True)[:_MOST_RUNS]
    before = np.cumsum([0, *map(len, runs[:-1])])
    return [each[: rows - used] for each, used in zip(runs, before, strict=True) if rows - used > 1]


def _are_the_clocks(steps: Floats) -> bool:
    """Whether the steps show a coarse clock, or a link that delivers in bursts, and not the loop."""
    median = np.quantile(steps, 0.5, method="lower")
    bunched = median < _BURSTS * steps.mean() or np.mean(np.abs(steps) < _TIED_S) > _TIES
    return bool(bunched or SYSTEM_TICKS_S[0] < np.quantile(steps, 0.1) < SYSTEM_TICKS_S[1])


def _wanders(rows: Floats, behind: Floats) -> bool:
    """Whether a loop that is so many periods `behind` at these rows strays from a line as if it had lost some."""
    return bool(np.ptp(_off_the_line(rows, behind)) > max(_STRAY, math.sqrt(_WANDER * rows[-1])))


def _off_the_line(rows: Floats, behind: Floats) -> Floats:
    return behind - np.polyval(np.polyfit(rows, behind, 1), rows)


def _comes_steadily(rows: Floats, ticks: Floats) -> bool:
    """Judged by the first row of each of a clock's ticks, which a late stamp moves for that tick alone."""
    mean = (rows[-1] - rows[0]) / ticks[-1]
    behind = ticks * mean - rows
    slips = np.diff(behind)
    if len(rows) < 16:  # too few to wander far, so the ticks must hold the same rows but for rounding
        alike = np.ptp(slips) < max(1.5, math.sqrt(0.01 * mean)) or np.ptp(ticks * round(mean) - rows) <= 1
        return bool(alike) and not _wanders(rows, behind)
    if not _wanders(rows, behind):
        return True
    off = _off_the_line(rows, behind)
    earliest = [own[off[own].argmin()] for own in np.array_split(np.arange(len(rows)), 7)]
    catching_up = -(slips[1:] @ slips[:-1]) > 0.2 * (slips @ slips)
    return bool(catching_up and np.ptp(_off_the_line(rows[earliest], behind[earliest])) < _STRAY)


def _from_counts(seconds: Floats, tick: float) -> Rate | None:
    """From the rows in each tick of a clock that is far slower than the loop. None if there are too few ticks."""
    firsts = np.flatnonzero(np.diff(seconds) > tick / 2) + 1
    if len(firsts) < 4:
        return None
    ticks = np.r_[0, np.cumsum(np.rint(np.diff(seconds[firsts]) / tick).clip(1))]
    step = float(seconds[firsts[-1]] - seconds[firsts[0]]) / ticks[-1]
    counts, mean = np.diff(firsts), (firsts[-1] - firsts[0]) / ticks[-1]
    most = int(counts.max())
    full = counts == most
    in_a_row = int(np.diff(np.flatnonzero(np.r_[True, ~full, True])).max()) - 1
    # A slower loop would have come up a row short within so many full ticks.
    if full.sum() > max(len(full) / 2, 4) and (
        in_a_row * most >= _TELLING_ROWS or in_a_row * (most - mean) >= 2
    ):
        return Rate(most / step)
    if _comes_steadily(firsts.astype(np.float64), ticks):
        return Rate(float(np.polyfit(ticks, firsts, 1)[0] / step))
    if most < _BLOCK and not (rate := _checked(seconds, step / mean)).doubt and rate.hz * step > 1.003 * mean:
        return rate
    return Rate(
        float(mean / step),
        f"its clock moves only every {tick:.3g} s, with {counts.min()} to {most} rows each time, so lost rows "
        "cannot be told from a slower loop",
    )


def _checked(seconds: Floats, period: float) -> Rate:
    """The rate of `period`, unless noisy stamps fall behind it for good, as after lost rows or overruns."""
    steps = np.diff(seconds)
    if not (mean := float(steps.mean())) > 0:
        return Rate(1 / period)
    # Each block must hold the end of a burst, whose stamp is on time.
    rising = np.sort(steps)
    burst = rising[np.searchsorted(np.cumsum(rising), steps.sum() / 2)] / mean
    rows = max(_BLOCK, math.ceil(1.5 * burst))
    if len(seconds) < 6 * rows:
        return Rate(1 / period)
    wide = max(rows, min(len(seconds) // 32, SHORT))
    behind = _earliest(seconds / mean, wide)
    if not _wanders(wide * np.arange(1.0, len(behind) + 1), behind):
        return Rate(1 / period)
    if found := _between_slips(seconds, mean, rows) or _between_slips(seconds, mean, 2 * rows):
        return Rate(1 / found)
    # A late stamp shortens the steps after it. Rows at no steady rate never catch up, and have only a mean rate.
    slips, off = np.diff(_earliest(seconds / mean, rows)), steps / mean - 1
    lasting = (1.48 * np.median(np.abs(slips - np.median(slips)))) ** 2 / rows
    catching_up = -(off[1:] @ off[:-1]) > (0.1 + 2 / math.sqrt(len(off))) * (off @ off)
    if lasting > _ERRATIC or not (catching_up or off.var() > 8 * lasting) or _keeps_phase(seconds, period):
        return Rate(1 / period)
    return Rate(1 / mean, _TOO_NOISY)


def _keeps_phase(seconds: Floats, period: float) -> bool:
    """Whether the stamps keep to the phase of this period throughout, as they do if rows are only lost."""
    if np.mean(np.diff(_earliest(seconds / period, _BLOCK)) < -0.75) > 0.05:
        return False  # the rows gain on it, so it is the loop's alias in a coarse clock
    turns = np.exp(2j * np.pi * seconds / period)
    sums = np.array([each.sum() for each in np.array_split(turns, 4 * -(-len(turns) // LONG))]).reshape(-1, 4)
    power = np.sum(np.abs(sums.sum(axis=1)) ** 2)
    return bool(power > 15 * len(turns) and power > 0.8 * 4 * np.sum(np.abs(sums) ** 2))


def _between_slips(seconds: Floats, mean: float, rows: int) -> float | None:
    """The period that the earliest stamps keep from block to block, until a lost row or an overrun sets them back."""
    seconds, near = seconds[: 256 * rows] - seconds[0], 0.01 * rows
    if len(seconds) < 8 * rows:
        return None

    def slips(period: float) -> Floats:
        return np.diff(_earliest(seconds / period, rows))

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
    clear = len(level) > max(0.2 * len(own), 4 * int(np.sum(own < -near)), 2 * just_over)
    return period if clear and level.std() / math.sqrt(len(level)) < 0.0012 * rows else None


def _earliest(periods: Floats, rows: int) -> Floats:
    """(blocks,) the least lateness in each block of so many rows."""
    whole = len(periods) // rows * rows
    return (periods[:whole] - np.arange(whole)).reshape(-1, rows).min(axis=1)


def _from_few_places(runs: list[Floats], period: float, stated_hz: float | None) -> Rate | None:
    """The rate of a loop whose period is no whole number of its stamps' last place. None for any other.

    75 Hz in hundredths of a second steps by 1, 1 and 2 places, as does 100 Hz that loses a quarter of its rows. But
    rounding spreads the long steps evenly, and loss does not. `period` is what the steps alone suggest.
    """
    runs = [each[:MOST_ROWS] for each in sorted(runs, key=len, reverse=True)[:_MOST_RUNS]]
    if not (place := last_place(runs)):
        return None
    counts = [np.r_[0, np.cumsum(np.rint(np.diff(each) / place))] for each in runs]
    steps = np.concatenate([np.diff(each) for each in counts])
    mean = float(steps.mean())
    if np.ptp(steps) == 0:
        return None
    if mean <= 1:
        line = slow_beat(counts[0]) if mean > 0.9 else None
        return Rate(1 / (line.period * place)) if line and line.certain else None
    whole = max(float(np.median(steps)), 1.0) if mean > 2 else 1.0
    stated = 1 / (stated_hz * place) if stated_hz else None
    if stated and abs(stated / whole - 1) < 1e-3:
        return None
    line = on_one_line(counts[0]) if len(counts[0]) > 0.8 * len(steps) else None
    if not (line and line.certain):
        slow = slow_beat(counts[0]) if mean < 1.5 else None
        line = slow if slow and slow.certain else beat(counts, mean) or slow or line
    if line and line.certain:
        return Rate(1 / (line.period * place))
    # A stated period that explains most of the long steps needs no more evidence than that the stamps keep to it.
    explains = stated and 0.99 < mean / stated < 1.06 and stated - whole > 2 * (mean - stated)
    if stated and explains and lateness(counts, stated) < 1:
        return Rate(1 / (stated * place))
    evenly = evenness(counts, mean) if mean < 3 else 0.0
    if evenly > UNLIKELY:  # the loop keeps no phase, as when it sleeps between its cycles, or they overrun
        return _checked(counts[0] * place, mean * place)
    if not (line or evenly > SUSPECT) or abs(mean * place / period - 1) < 0.005:
        return None
    return Rate(
        1 / (mean * place),
        f"its stamps are rounded to {place:.3g} s, and are too few to tell a loop at {1 / (whole * place):.3g} Hz "
        f"that lost rows from one at about {1 / (mean * place):.3g} Hz",
    )


def round_rate(rate_hz: float) -> float:
    """The roundest rate within half a percent: 29.97 gives 30, 98.3 gives 98, and 2.5 stays."""
    candidates = (float(f"{rate_hz:.{digits}g}") for digits in (1, 2, 3))
    return next(rate for rate in candidates if abs(rate / rate_hz - 1) <= 0.00501)


def _steady(runs: list[Floats], mean: float) -> float | None:
    """The period of the line that the earliest stamps keep to. None if they wander, as they do when rows are lost."""
    seconds = max(runs, key=len)
    starts = np.arange(0, len(seconds) - SHORT, SHORT)
    if len(starts) < 3:
        return mean
    earliest = np.minimum.reduceat((seconds / mean - np.arange(len(seconds)))[: starts[-1] + SHORT], starts)
    slope = np.polyfit(starts, earliest, 1)[0]
    return mean * (1 + float(slope)) if np.ptp(earliest - slope * starts) < 2 else None


def _rounding(steps: Floats, median: float) -> float:
    """The last decimal place of the stamps, in periods, if it is well under one: 120 Hz steps by 8, 8 and 9 ms."""
    place = 10 ** np.floor(np.log10(0.34 * median))
    counts = steps[:1000] / place
    return 1.01 * place / median if np.allclose(counts, np.rint(counts), 0, 0.01) else 0.0

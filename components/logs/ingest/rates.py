"""The rate at which a loop meant to log, however its stamps jitter, and whatever rows it lost.

The mean step is too long if rows were lost or cycles overran, and the median is too short if stamps were taken late.
So a loop's rate is given only where the stamps bear it out, with a standard error well under half a percent: they
keep its phase, or one line, or one slope between the slips. A coarse clock has a lattice of its own, so the loop is
then known by its beat against that clock, or by the rows in each tick. Where nothing shows the rate, the result says
why. Rows that come at no steady rate have no period to miss, and are given their mean.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.catching_up import catches_up, may_overrun
from softgate.components.logs.ingest.runs import coarseness, spread_stamps
from softgate.components.logs.periods import (
    LEAST,
    LONG,
    MOST_ROWS,
    SHORT,
    STANDS_OUT,
    Estimate,
    in_phase,
    lattice,
    may_be_a_harmonic,
    period_between_overruns,
    spectral_peak,
)
from softgate.components.logs.rounded_stamps import (
    SUSPECT,
    SYSTEM_TICKS_S,
    UNLIKELY,
    beat,
    evenness,
    has_a_rival,
    last_place,
    lateness,
    on_one_line,
    slow_beat,
    slower_loop_fits,
)
from softgate.components.logs.slips import (
    ON_TIME,
    earliest,
    period_of_earliest,
    period_of_stretches,
    plain_steps,
    unbroken_line,
)

Floats = NDArray[np.float64]

_NEAR, _EVEN = 0.1, 0.25  # of the period: a step on the lattice, and one that can hide no slip that matters
_MOST_LOST, _MOST_STATED = 1.12, 1.8  # times the mean rate
_COHERENT = 0.3  # the least power of a peak, as a share of what neighbouring rows alone suggest
_BURSTS = 0.45  # of the mean step: a shorter median is that within a burst
_TIED_S, _TIES = 1e-5, 0.01  # more ties than these are the clock's
_FEW_ROWS = 3.5  # in a tick of the clock. With more, their number shows the rate.
_AGREED = 0.002
_ERRATIC = 0.5  # periods squared in each row. Events at random times wander by 1.
_MOST_RUNS = 64
_EXACT = 0.9  # the coherence of a lattice that is the clock's, if rows share its points
_SURE, _WRONG = 0.0015, 0.005  # the greatest standard error of a rate, and the greatest error
_BLOCK, _TELLING_ROWS = 16, 250
_FEWEST_STEPS = 16  # fewer are taken as they stand
_STRAY = 1.3  # periods. Rounding alone takes a stamp up to one from its line.
_WANDER = 0.003  # periods squared in each row. Losing this share of the rows gives as much.
_TOO_NOISY = (
    "its stamps are too few, too late or too coarse to tell the loop's period from lost rows and overruns"
)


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
    tick = coarseness(runs)
    period, is_plain = _from_steps(runs, tick)
    is_counted = tick and tick > _FEW_ROWS * period and sum(map(len, runs)) > _FEWEST_STEPS
    rate = _from_counts(runs, tick) if tick and is_counted else None
    rate = rate or _from_few_places(runs, period, stated_hz)
    if rate and not rate.doubt and abs(rate.hz * period - 1) < _AGREED:
        return Rate(1 / period)  # the steps are those of every row, so they give the finer figure
    rate = rate or _borne_out(runs, period, tick, is_plain)
    return Rate(stated_hz) if rate.doubt and stated_hz and _allows(runs, stated_hz, tick or 0.0) else rate


def _allows(runs: list[Floats], rate_hz: float, tick: float) -> bool:
    """Whether a loop at this rate has a cycle for each row, and has logged most of them."""
    steps = np.concatenate([np.diff(each) for each in runs])
    unseen = len(runs) * max(tick, float(steps.max()))  # by so much may the first and last stamps be off
    least, most = (steps.sum() - unseen) * rate_hz, (steps.sum() + unseen) * rate_hz
    return bool(most >= LEAST * len(steps) and least <= _MOST_STATED * len(steps))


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
    on_time = np.abs(periods - 1) <= max(ON_TIME, near, 2 * low, 6 * high * (high < _NEAR))
    usual, is_plain = float(steps[on_time].mean()) if low < 0.5 else mean, bool(low <= _NEAR and not tick)
    if np.mean(np.abs(periods - np.maximum(np.rint(periods), 1)) <= near) > 0.9:
        return usual, is_plain
    peak = spectral_peak(even, mean, LONG, _COHERENT * (low < 0.5))
    return peak or (low > 0.25 and spectral_peak(even, mean, SHORT, _COHERENT)) or usual, is_plain


def _borne_out(runs: list[Floats], period: float, tick: float | None, is_plain: bool = False) -> Rate:
    """The first rate that the stamps show surely, or else a doubt.

    `period` is what the steps suggest. `tick` is given if the lattice of the stamps is known to be their clock's.
    """
    usual = np.median(np.concatenate([np.diff(each) for each in runs]))
    runs = _longest(runs, MOST_ROWS)
    steps = np.concatenate([np.diff(each) for each in runs])
    mean, place = float(steps.mean()), tick or last_place(runs) or 0.0
    if np.abs(steps / period - 1).max() < ON_TIME or mean < 10 * _TIED_S:
        return Rate(1 / period)
    if is_plain and abs(np.median(steps) - usual) > _NEAR * usual:  # these rows do not speak for the rest
        return Rate(1 / period)

    def sure(estimates: Iterable[Estimate | None]) -> Rate | None:
        for each in estimates:
            if each and each.error < _SURE:
                agrees = abs(each.period / period - 1) < min(_AGREED, _WRONG - 3 * each.error)
                return Rate(1 / (period if agrees else each.period))
        return None

    on_lattice = None if tick else _on_a_lattice(runs, steps, place)
    if len(steps) < _FEWEST_STEPS:
        return sure([on_lattice]) or Rate(1 / period)
    if rate := sure([on_lattice]) or sure(_throughout(runs, steps, period, place, is_plain)):
        return rate
    lost_rows = on_lattice and steps.sum() / on_lattice.period > len(steps) + 0.75
    if not (lost_rows or _is_a_loop(runs[0], steps, period, place)):
        return Rate(1 / period)
    return sure(_between_slips(runs, steps, place)) or Rate(1 / mean, _TOO_NOISY)


def _on_a_lattice(runs: list[Floats], steps: Floats, place: float) -> Estimate | None:
    """For a loop that only loses rows, however many."""
    if (place and _are_the_clocks(steps)) or _are_the_clocks(steps[steps > _TIED_S]):
        return None
    # Stamps that overtook each other were made ties, which is no sign of a coarse clock.
    apart = [each[np.r_[True, np.diff(each) > _TIED_S]] for each in runs]
    if not (period := lattice(apart)) or _is_the_clocks(steps, period, place):
        return None
    least = 1.2 * STANDS_OUT * (np.mean(steps < _TIED_S) > 0.05)  # stamps so noisy seldom show a phase
    found = in_phase(apart, period, least)
    is_faint = np.cos(2 * np.pi * steps / period).mean() < 0.5 and steps.mean() > (1 + _WRONG) * period
    if not found or (
        is_faint and found.error < _SURE and (may_be_a_harmonic(apart[0], period) or may_overrun(steps))
    ):
        return Estimate(period, math.inf)
    return found


def _throughout(
    runs: list[Floats], steps: Floats, period: float, place: float, is_plain: bool
) -> Iterator[Estimate | None]:
    """The estimates that are themselves signs of a loop."""
    is_own = not _is_the_clocks(steps, period, place)
    # Where a period is several places, a step of one more may be rounding.
    rounds = 1.5 * place < period and np.any(np.abs(np.abs(steps - period) - place) < place / 2)
    yield plain_steps(steps, period) if is_plain and is_own and not rounds else None
    yield unbroken_line(runs, place)
    # If the rows gain on the period, it is the loop's alias in a coarse clock.
    gains = np.diff(earliest(runs[0] / period, _BLOCK)) < -0.75
    if is_own and gains.sum() <= 0.05 * len(gains) and not (place and has_a_rival(runs[0], place, period)):
        # Overruns raise a broad hill in the spectrum, the higher the better neighbouring rows agree.
        neighbours = 0.0 if place else np.cos(2 * np.pi * steps / period).mean()
        yield in_phase(runs, period, max(STANDS_OUT, _COHERENT * neighbours * min(len(runs[0]), LONG / 4)))


def _is_a_loop(seconds: Floats, steps: Floats, period: float, place: float) -> bool:
    """`seconds` are those of the longest run."""
    mean, burst = float(steps.mean()), _burst(steps)
    slips = np.diff(earliest(seconds / mean, rows := _block(steps)))
    if len(slips) > 24 and (1.48 * np.median(np.abs(slips - np.median(slips)))) ** 2 / rows > _ERRATIC:
        return False
    in_batches = burst > 2.5 * mean and np.mean(np.abs(steps[steps > burst / 2] / burst - 1) < _NEAR) > 0.6
    return bool(in_batches) or _is_the_clocks(steps, period, place) or catches_up(steps, place)


def _between_slips(runs: list[Floats], steps: Floats, place: float) -> Iterator[Estimate | None]:
    """The estimates that hold only for a loop, since they take each lasting delay for a slip."""
    if not (place or _are_the_clocks(steps)):
        yield period_of_stretches(runs)
        yield period_between_overruns(runs)
    for rows in (_block(steps), 2 * _block(steps)):
        found = period_of_earliest(runs[0], rows)
        if found and place:  # rounded stamps keep level at any simple ratio to their clock that is near
            ratio = place / found.period
            if abs(round(ratio) / ratio - 1) < _AGREED:
                found = None if has_a_rival(runs[0], place, found.period) else found
            elif (
                ratio > 1
                and min(abs(round(each * ratio) / each / ratio - 1) for each in (1, 2, 3, 4)) < _WRONG
            ):
                found = None
        yield found
    if np.abs(steps / steps.mean() - 1).max() < _EVEN:
        yield Estimate(float(steps.mean()), 0.0)
    # Too few slips to matter may still take a long log off its line.
    mean, rows = float(steps.mean()), max(_block(steps), len(runs[0]) // 64)
    behind = earliest(runs[0] / mean, rows)
    ends = rows * np.arange(1.0, len(behind) + 1)
    if len(behind) >= 16 and not _wanders(ends, behind, 0.0):
        yield Estimate(mean * (1 + float(np.polyfit(ends, behind, 1)[0])), 0.0)


def _burst(steps: Floats) -> float:
    """The step in which the usual moment falls. If rows come in bursts, it is the one between two."""
    rising = np.sort(steps)
    return float(rising[np.searchsorted(np.cumsum(rising), steps.sum() / 2)])


def _block(steps: Floats) -> int:
    """Enough rows to hold the end of a burst, whose stamp is on time."""
    return max(_BLOCK, math.ceil(1.5 * _burst(steps) / steps.mean()))


def _is_the_clocks(steps: Floats, period: float, place: float) -> bool:
    """Whether the stamps lie on this lattice whatever the loop did, as is shown by rows that share its points."""
    shared = _are_the_clocks(steps) or steps.min() < place / 2
    return bool(shared and np.cos(2 * np.pi * steps / period).mean() > _EXACT)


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


def _wanders(rows: Floats, behind: Floats, least: float = _STRAY) -> bool:
    """Whether a loop that is so many periods `behind` at these rows strays from a line as if it had lost some."""
    return bool(np.ptp(_off_the_line(rows, behind)) > max(least, math.sqrt(_WANDER * rows[-1])))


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
    catching_up = -(slips[1:] @ slips[:-1]) > max(0.2, 1.8 / math.sqrt(len(slips))) * (slips @ slips)
    if not _wanders(rows, behind) and (catching_up or np.ptp(slips) < 2.5):
        return True
    off = _off_the_line(rows, behind)
    firsts = [own[off[own].argmin()] for own in np.array_split(np.arange(len(rows)), 7)]
    return bool(catching_up and np.ptp(_off_the_line(rows[firsts], behind[firsts])) < _STRAY)


def _from_counts(runs: list[Floats], tick: float) -> Rate:
    """From the rows in each tick of a clock that is far slower than the loop."""
    seconds = max(runs, key=len)[:MOST_ROWS]
    firsts = np.flatnonzero(np.diff(seconds) > tick / 2) + 1
    if len(firsts) < 4:
        return _from_few_counts(runs, tick)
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
    if (
        most < _BLOCK
        and not (rate := _borne_out([seconds], step / mean, tick)).doubt
        and rate.hz * step > 1.003 * mean
    ):
        return rate
    return Rate(
        float(mean / step),
        f"its clock moves only every {tick:.3g} s, with {counts.min()} to {most} rows each time, so lost rows "
        "cannot be told from a slower loop",
    )


def _from_few_counts(runs: list[Floats], tick: float) -> Rate:
    """The same from runs of a few ticks, whose first and last are only partly logged."""
    counts = [np.diff(np.flatnonzero(np.r_[True, np.diff(each) > tick / 2, True])) for each in runs]
    whole, most = np.concatenate([each[1:-1] for each in counts]), max(each.max() for each in counts)
    if min(each.min() for each in counts) == most:  # parts of ticks would hardly be equal
        return Rate(float(most / tick))
    if len(whole) and most - whole.min() <= 1:
        return Rate(float(whole.mean() / tick))
    return Rate(
        float(most / tick), f"its clock moves only every {tick:.3g} s, and too seldom to show the rate"
    )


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
        return _borne_out(runs, mean * place, place)
    if abs(mean * place / period - 1) < _WRONG or not (
        line or evenly > SUSPECT or (mean < 2 and slower_loop_fits(counts[0]))
    ):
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
    """The stamps' last place, decimal or binary, in periods, if it is well under one: 120 Hz steps by 8, 8 and 9 ms."""
    binary = 2 ** np.floor(np.log2(0.34 * median))
    for place in (10 ** np.floor(np.log10(0.34 * median)), binary, binary / 2):
        counts = steps[:1000] / place
        if np.allclose(counts, np.rint(counts), 0, 0.01):
            return 1.01 * place / median
    return 0.0

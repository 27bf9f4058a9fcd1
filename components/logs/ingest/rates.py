"""The rate at which a loop meant to log, however its stamps jitter, and whatever rows it lost.

The mean step is too long if rows were lost or cycles overran, and the median is too short if stamps were taken late.
So the period is that of the lattice on which the steps lie; or, where noise hides that, the peak of the stamps'
spectrum, which lost rows do not move.
"""

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.ingest.runs import coarseness, spread_stamps

Floats = NDArray[np.float64]

_NEAR, _ON_TIME = 0.1, 0.15  # of the period: a step on the lattice, and one that has not overrun
_LONG, _SHORT, _FEWEST = (
    2048,
    64,
    48,
)  # rows in a segment of the spectrum. Overruns shift the phase of long ones.
_MOST_ROWS = 16_384
_BINS = 8  # in a mean step
_LEAST, _MOST_LOST = 0.97, 1.12  # times the mean rate
_COHERENT = 0.3  # the least power of a peak, as a share of what neighbouring rows alone suggest
_BURSTS = 0.45  # of the mean step: a shorter median is that within a burst
_TIED_S, _TIES = 1e-5, 0.01  # more ties than these are the clock's
_SYSTEM_TICKS_S = (0.0145, 0.0165)  # of Windows' clock, and of a USB serial adapter


def sample_rate(runs: list[Floats]) -> float | None:
    """Samples a second, given each run's stamps in order. None if time never moves."""
    runs = [each for each in runs if len(each) > 1]
    if not any(each[-1] > each[0] for each in runs):
        return None
    tick = coarseness(runs)
    even = [spread_stamps(each, tick) for each in runs] if tick else runs
    steps = np.concatenate([np.diff(each) for each in even])
    mean, median = float(steps.mean()), float(np.quantile(steps, 0.5, method="lower"))
    bunched = median < _BURSTS * mean or np.mean(np.abs(steps) < _TIED_S) > _TIES
    if bunched or _SYSTEM_TICKS_S[0] < np.quantile(steps, 0.1) < _SYSTEM_TICKS_S[1]:
        # The steps show the clock or the link, and not the loop. The mean is right unless rows were lost.
        return 1 / (_steady(even, mean) or _peak(even, mean, _LONG, most=_MOST_LOST) or mean)
    # A lost row or an overrun only lengthens a step, so the shorter ones show the noise.
    periods, near = steps / median, max(_NEAR, _rounding(steps, median))
    low, high = np.abs(np.quantile(periods, (0.05, 0.75)) - 1)
    on_time = np.abs(periods - 1) <= max(_ON_TIME, near, 2 * low, 6 * high * (high < _NEAR))
    usual = float(steps[on_time].mean()) if low < 0.5 else mean
    if np.mean(np.abs(periods - np.maximum(np.rint(periods), 1)) <= near) > 0.9:
        return 1 / usual
    peak = _peak(even, mean, _LONG, _COHERENT * (low < 0.5))
    return 1 / (peak or (low > 0.25 and _peak(even, mean, _SHORT, _COHERENT)) or usual)


def round_rate(rate_hz: float) -> float:
    """The roundest rate within half a percent: 29.97 gives 30, 98.3 gives 98, and 2.5 stays."""
    candidates = (float(f"{rate_hz:.{digits}g}") for digits in (1, 2, 3))
    return next(rate for rate in candidates if abs(rate / rate_hz - 1) <= 0.00501)


def _steady(runs: list[Floats], mean: float) -> float | None:
    """The period of the line that the earliest stamps keep to. None if they wander, as they do when rows are lost."""
    seconds = max(runs, key=len)
    starts = np.arange(0, len(seconds) - _SHORT, _SHORT)
    if len(starts) < 3:
        return mean
    earliest = np.minimum.reduceat((seconds / mean - np.arange(len(seconds)))[: starts[-1] + _SHORT], starts)
    slope = np.polyfit(starts, earliest, 1)[0]
    return mean * (1 + float(slope)) if np.ptp(earliest - slope * starts) < 2 else None


def _rounding(steps: Floats, median: float) -> float:
    """The last decimal place of the stamps, in periods, if it is well under one: 120 Hz steps by 8, 8 and 9 ms."""
    place = 10 ** np.floor(np.log10(0.34 * median))
    counts = steps[:1000] / place
    return 1.01 * place / median if np.allclose(counts, np.rint(counts), 0, 0.01) else 0.0


def _peak(
    runs: list[Floats], mean: float, rows: int, coherent: float = 0.0, most: float = 1.4
) -> float | None:
    """The period whose phase the stamps keep over so many rows, if one stands out below `most` mean rates."""
    rows = min(rows, max(map(len, runs)))
    starts = [(each, start) for each in runs for start in range(0, len(each) - rows // 2, rows)]
    if rows < _FEWEST:
        return None
    segments = [each[start : start + rows] for each, start in starts[:: 1 + len(starts) * rows // _MOST_ROWS]]
    size = _BINS * max(4 * rows, 2048)
    power, chance, whole = np.zeros(size // 2 + 1), 0.0, 0.0
    for seconds in segments:
        weights = np.hanning(len(seconds) + 2)[1:-1]
        place, beyond = np.divmod((seconds - seconds[0]) * _BINS / mean, 1)
        bins, shares = np.r_[place, place + 1].astype(np.int64) % size, np.r_[1 - beyond, beyond]
        power += np.abs(np.fft.rfft(np.bincount(bins, np.tile(weights, 2) * shares, size))) ** 2
        chance, whole = chance + float(weights @ weights), whole + weights.sum() ** 2
    rates = np.arange(len(power)) * _BINS / size  # over the mean rate
    searched = (rates >= _LEAST) & (rates <= most)
    # A coarse clock, or a link that delivers in bursts, has a lower rate of its own. Its harmonics are not the loop's.
    below = np.where((rates > 8 / rows) & (rates < _LEAST), power, 0.0)
    if below.max() > max(0.8 * power[searched].max(), 0.1 * whole):
        first = int(np.argmax(below > 0.7 * below.max()))
        own = rates[first + below[first : first + 2 * size // (_BINS * rows)].argmax()]
        searched &= np.abs(rates - own * np.rint(rates / own)) > 0.01 + 3 / rows
    best = int(np.argmax(power * searched))
    if not best or not searched[best - 1 : best + 2].all():
        return None
    steps = np.concatenate([np.diff(each) for each in segments])
    neighbours = abs(np.exp(2j * np.pi * steps * rates[best] / mean).mean())
    stands_out = power[best] > max(chance, power[searched].mean()) * (
        1 + 10 / len(segments) + 4 / np.sqrt(len(segments))
    )
    return mean / float(rates[best]) if stands_out and power[best] > coherent * neighbours * whole else None

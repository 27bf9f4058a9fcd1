"""The rate at which a loop meant to log, however its stamps jitter, and whatever rows it lost.

The mean step is too long if rows were lost or cycles overran, and the median is too short if stamps were taken late.
So the period is that of the lattice on which the steps lie; or, where noise hides that, the peak of the stamps'
spectrum, which lost rows do not move. A coarse clock has a lattice of its own, so the loop is then known by its beat
against that clock, or by the rows in each tick. Where none of these shows the rate, the result says why.
"""

import math
from typing import NamedTuple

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
_LEAST, _MOST_LOST, _MOST = 0.97, 1.12, 1.4  # times the mean rate
_COHERENT = 0.3  # the least power of a peak, as a share of what neighbouring rows alone suggest
_BURSTS = 0.45  # of the mean step: a shorter median is that within a burst
_TIED_S, _TIES = 1e-5, 0.01  # more ties than these are the clock's
_SYSTEM_TICKS_S = (0.0145, 0.0165)  # of Windows' clock, and of a USB serial adapter
_FEW_ROWS = 3.5  # in a tick of the clock. With more, their number shows the rate.
_AGREED = 0.002
_ERRATIC = 0.5  # periods squared in each row. Events at random times wander by 1.
_FEW_PLACES = 4  # in a step. With more, rounding is no worse than jitter.
_MOST_RUNS, _MOST_PIECES = 64, 16
_SUSPECT, _UNLIKELY = 5.5, 9.0  # minus the logarithm of a probability
_BLOCK, _TELLING_ROWS = 16, 250
_STRAY = 1.3  # periods. Rounding alone takes a stamp up to one from its line.
_WANDER = 0.003  # periods squared in each row. Losing this share of the rows gives as much.


class Rate(NamedTuple):
    hz: float
    doubt: str = ""
    """Why the stamps do not show the loop's rate. If there is a reason, `hz` is only the mean rate."""


class _Line(NamedTuple):
    period: float
    """In decimal places of the stamps."""
    certain: bool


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
    tick, longest = coarseness(runs), max(runs, key=len)[:_MOST_ROWS]
    period, is_plain = _from_steps(runs, tick)
    rate = (
        (_from_counts(longest, tick) if tick and tick > _FEW_ROWS * period else None)
        or _from_few_places(runs, period, stated_hz)
        or (Rate(1 / period) if is_plain else _checked(longest, period))
    )
    if rate.doubt:
        return Rate(stated_hz) if stated_hz and _LEAST <= stated_hz / rate.hz <= _MOST else rate
    # The steps are those of every row, so they give the finer figure where they are right.
    return Rate(1 / period) if abs(rate.hz * period - 1) < _AGREED else rate


def _from_steps(runs: list[Floats], tick: float | None) -> tuple[float, bool]:
    """The period, and whether the steps show it plainly. `tick` is that of a clock whose stamps repeat."""
    even = [spread_stamps(each, tick) for each in runs] if tick else runs
    steps = np.concatenate([np.diff(each) for each in even])
    mean, median = float(steps.mean()), float(np.quantile(steps, 0.5, method="lower"))
    bunched = median < _BURSTS * mean or np.mean(np.abs(steps) < _TIED_S) > _TIES
    if bunched or _SYSTEM_TICKS_S[0] < np.quantile(steps, 0.1) < _SYSTEM_TICKS_S[1]:
        # The steps show the clock or the link, and not the loop. The mean is right unless rows were lost.
        return _steady(even, mean) or _peak(even, mean, _LONG, most=_MOST_LOST) or mean, False
    # A lost row or an overrun only lengthens a step, so the shorter ones show the noise.
    periods, near = steps / median, max(_NEAR, _rounding(steps, median))
    low, high = np.abs(np.quantile(periods, (0.05, 0.75)) - 1)
    on_time = np.abs(periods - 1) <= max(_ON_TIME, near, 2 * low, 6 * high * (high < _NEAR))
    usual, is_plain = float(steps[on_time].mean()) if low < 0.5 else mean, bool(low <= _NEAR and not tick)
    if np.mean(np.abs(periods - np.maximum(np.rint(periods), 1)) <= near) > 0.9:
        return usual, is_plain
    peak = _peak(even, mean, _LONG, _COHERENT * (low < 0.5))
    return peak or (low > 0.25 and _peak(even, mean, _SHORT, _COHERENT)) or usual, is_plain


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
    wide = max(rows, min(len(seconds) // 32, _SHORT))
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
    return Rate(
        1 / mean,
        "its stamps are too late or too coarse to tell the loop's period from lost rows and overruns",
    )


def _keeps_phase(seconds: Floats, period: float) -> bool:
    """Whether the stamps keep to the phase of this period throughout, as they do if rows are only lost."""
    if np.mean(np.diff(_earliest(seconds / period, _BLOCK)) < -0.75) > 0.05:
        return False  # the rows gain on it, so it is the loop's alias in a coarse clock
    turns = np.exp(2j * np.pi * seconds / period)
    sums = np.array([each.sum() for each in np.array_split(turns, 4 * -(-len(turns) // _LONG))]).reshape(
        -1, 4
    )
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

    period = max((mean / np.arange(_LEAST, _MOST, 0.005)).tolist(), key=support)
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
    runs = [each[:_MOST_ROWS] for each in sorted(runs, key=len, reverse=True)[:_MOST_RUNS]]
    if not (place := _last_place(runs)):
        return None
    counts = [np.r_[0, np.cumsum(np.rint(np.diff(each) / place))] for each in runs]
    steps = np.concatenate([np.diff(each) for each in counts])
    mean = float(steps.mean())
    if mean <= 1 or np.ptp(steps) == 0:
        return None
    whole = max(float(np.median(steps)), 1.0) if mean > 2 else 1.0
    stated = 1 / (stated_hz * place) if stated_hz else None
    if stated and abs(stated / whole - 1) < 1e-3:
        return None
    line = _on_one_line(counts[0]) if len(counts[0]) > 0.8 * len(steps) else None
    if not (line and line.certain):
        line = _beat(counts, mean) or line
    if line and line.certain:
        return Rate(1 / (line.period * place))
    # A stated period that explains most of the long steps needs no more evidence than that the stamps keep to it.
    explains = stated and 0.99 < mean / stated < 1.06 and stated - whole > 2 * (mean - stated)
    if stated and explains and _lateness(counts, stated) < 1:
        return Rate(1 / (stated * place))
    evenness = _evenness(counts, mean) if mean < 3 else 0.0
    if evenness > _UNLIKELY:  # the loop keeps no phase, as when it sleeps between its cycles, or they overrun
        return _checked(counts[0] * place, mean * place)
    if not (line or evenness > _SUSPECT) or abs(mean * place / period - 1) < 0.005:
        return None
    return Rate(
        1 / (mean * place),
        f"its stamps are rounded to {place:.3g} s, and are too few to tell a loop at {1 / (whole * place):.3g} Hz "
        f"that lost rows from one at about {1 / (mean * place):.3g} Hz",
    )


def _last_place(runs: list[Floats]) -> float | None:
    """The power of ten or the system's tick, in seconds, if every step is a few of them."""
    steps = np.concatenate([np.diff(each) for each in runs])
    if not (mean := steps.mean()) > 0:
        return None
    places = [(float(10 ** np.floor(np.log10(mean))), 0.05)]
    if (ticks := (steps > _SYSTEM_TICKS_S[0]) & (steps < _SYSTEM_TICKS_S[1])).any():
        places.append((float(steps.sum() / np.rint(steps / steps[ticks].mean()).sum()), 0.1))
    for place, slack in places:
        if mean < _FEW_PLACES * place and np.abs(steps / place - np.rint(steps / place)).max() < slack:
            return place
    return None


def _on_one_line(counts: Floats) -> _Line | None:
    """If no stamp is a place off a straight line, and chance would seldom have put them there."""
    steps, rows = np.diff(counts), np.arange(len(counts))
    if np.ptp(steps) != 1:
        return None
    size, long = len(steps), int(np.sum(steps == steps.max()))
    slopes = steps.mean() + np.linspace(-1, 1, 41) / size
    widths = np.array([np.ptp(counts - slope * rows) for slope in slopes])
    # Of all the orders of these steps, about a fifth of `size` squared keep to a line.
    orders = math.lgamma(size + 1) - math.lgamma(long + 1) - math.lgamma(size - long + 1)
    surprise = orders - math.log(size**2 / 5)
    if widths.min() > 1.02 or surprise < _SUSPECT:
        return None
    return _Line(float(slopes[widths.argmin()]), surprise > _UNLIKELY)


def _beat(counts: list[Floats], mean: float) -> _Line | None:
    """From the beat of the loop against the clock. Lost rows and jitter do not move it.

    A loop at `f` rows in each place makes a line at `f` in the spectrum of the rows in each place, whose height is
    sinc(f) for each row.
    """
    size = 1 << 16
    pieces = [
        piece - piece[0]
        for each in counts
        for piece in np.array_split(each, int(each[-1] // (2 * _LONG)) + 1)
        if len(piece) > 1
    ][:_MOST_PIECES]
    power, chance, whole = np.zeros(size), 0.0, 0.0
    for piece in pieces:
        rows = np.bincount(piece.astype(np.int64).clip(0)).astype(np.float64)
        rows -= rows.mean()
        power += np.abs(np.fft.fft(rows, size)) ** 2
        chance, whole = chance + float(rows @ rows), whole + len(piece) ** 2
    rates, width = np.arange(size) / size, 1 / max(each[-1] for each in pieces)
    searched = (rates * mean > 0.99 - width) & (rates * mean < 1.25) & (rates < 1 - 3 * width)
    own = np.where(searched, power, 0.0)
    peaks = np.flatnonzero((own > 0.5 * own.max()) & (own >= np.roll(power, 1)) & (own > np.roll(power, -1)))
    # Rows that are lost in regular bursts make higher lines than rounding can.
    heights = np.sqrt(power[peaks] / whole) / np.sinc(rates[peaks])
    if not 0 < len(peaks) <= 20 or heights.max() > 1.4:
        return None
    # Harmonics and aliases make lines too. The loop's is the slowest that leaves a cycle for every row.
    late = [_lateness(pieces, 1 / rates[each]) for each in peaks]
    slowest = int(np.argmax(np.less(late, late[-1] + 0.5)))
    best, height = peaks[slowest], heights[slowest]
    rate, reach = float(rates[best]), int(40 * width * size)
    around = np.take(power, np.arange(best - reach, best + reach), mode="wrap")
    chance = max(chance, 1.3 * float(np.median(around)))
    if abs(1 / rate - round(1 / rate)) < 2 * width or height < 0.15 or late[slowest] > 1.5:
        return None
    excess = (power[best] / chance - 1) / (11 / len(pieces) + 4 / math.sqrt(len(pieces)))
    return _Line(1 / rate, excess > 1) if excess > (0.75 if height > 0.6 else 1) else None


def _lateness(counts: list[Floats], period: float) -> float:
    """In periods, how much later the stamps are on average than those after them allow at this period."""
    behind = [each / period - np.arange(len(each)) for each in counts]
    return float(np.concatenate([each - np.minimum.accumulate(each[::-1])[::-1] for each in behind]).mean())


def _evenness(counts: list[Floats], mean: float) -> float:
    """How unlikely it is that steps which were lengthened at random are spread so evenly, as minus a logarithm."""
    extra, size = mean % 1, sum(map(len, counts))
    if min(extra, 1 - extra) * size < 6:
        return 0.0
    rows = math.ceil(1.5 / min(extra, 1 - extra))
    by_one_place = sum(int(np.sum(np.diff(each) == mean // 1 + 1)) for each in counts)
    if 2 * rows > len(counts[0]) or by_one_place < 0.5 * extra * size:
        return 0.0
    spans = np.concatenate([each[rows:] - each[:-rows] for each in counts])
    share = max(float(spans.var()) / (rows * extra * (1 + extra if mean < 2 else 1 - extra)), 0.01)
    # Chernoff's bound on the variance of overlapping sums.
    return 0.75 * size / rows * (share - 1 - math.log(share)) if share < 0.6 else 0.0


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
    runs: list[Floats], mean: float, rows: int, coherent: float = 0.0, most: float = _MOST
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

"""The period that a loop's stamps keep to, through their noise, its lost rows and its overruns."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

LONG, SHORT, _FEWEST = (
    2048,
    64,
    48,
)  # rows in a segment of the spectrum. Overruns shift the phase of long ones.
MOST_ROWS = 16_384
LEAST, MOST = 0.97, 1.4  # times the mean rate
_MOST_ON_LATTICE, _MOST_IF_RAGGED = 3.0, 9.0  # likewise. The steps are ragged if most rows are lost.
_BINS = 8  # in a mean step
_PIECE, _MOST_PIECES, _FEWEST_IN_PIECE = 1024, 4, 12
_LAGS, _PARTS = 12, 16
STANDS_OUT = 15  # times the power that chance gives a line in the spectrum


class Estimate(NamedTuple):
    period: float
    error: float
    """The standard error, as a share of the period."""


def spectral_peak(
    runs: list[Floats], mean: float, rows: int, coherent: float = 0.0, most: float = MOST
) -> float | None:
    """The period whose phase the stamps keep over so many rows, if one stands out below `most` mean rates."""
    rows = min(rows, max(map(len, runs)))
    starts = [(each, start) for each in runs for start in range(0, len(each) - rows // 2, rows)]
    if rows < _FEWEST:
        return None
    segments = [each[start : start + rows] for each, start in starts[:: 1 + len(starts) * rows // MOST_ROWS]]
    size = _BINS * max(4 * rows, 2048)
    power, chance, whole = np.zeros(size // 2 + 1), 0.0, 0.0
    for seconds in segments:
        weights = np.hanning(len(seconds) + 2)[1:-1]
        place, beyond = np.divmod((seconds - seconds[0]) * _BINS / mean, 1)
        bins, shares = np.r_[place, place + 1].astype(np.int64) % size, np.r_[1 - beyond, beyond]
        power += np.abs(np.fft.rfft(np.bincount(bins, np.tile(weights, 2) * shares, size))) ** 2
        chance, whole = chance + float(weights @ weights), whole + weights.sum() ** 2
    rates = np.arange(len(power)) * _BINS / size  # over the mean rate
    searched = (rates >= LEAST) & (rates <= most)
    # A coarse clock, or a link that delivers in bursts, has a lower rate of its own. Its harmonics are not the loop's.
    below = np.where((rates > 8 / rows) & (rates < LEAST), power, 0.0)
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


def lattice(runs: list[Floats]) -> float | None:
    """The period whose phase every stamp keeps but for its own noise, as when rows are lost and nothing else slips."""
    parts = (part for each in runs for part in np.array_split(each, -(-len(each) // _PIECE)))
    pieces = [each - each[0] for each in parts if len(each) >= _FEWEST_IN_PIECE]
    pieces = pieces[:: 1 + (len(pieces) - 1) // _MOST_PIECES] if pieces else []
    if not pieces or not (mean := (steps := np.concatenate([np.diff(each) for each in pieces])).mean()) > 0:
        return None
    rows, longest = sum(map(len, pieces)), max(each[-1] for each in pieces) / mean
    most = _MOST_IF_RAGGED if steps.std() > 0.6 * mean else _MOST_ON_LATTICE
    bins = 2 * _BINS * most / _MOST_ON_LATTICE
    size = 1 << math.ceil(math.log2(bins * max(4 * longest, 1024)))
    power = sum(
        np.abs(np.fft.rfft(np.bincount(np.rint(each * bins / mean).astype(np.int64).clip(0)), size)) ** 2
        for each in pieces
    )
    rates = np.arange(size // 2 + 1) * bins / size
    slower = np.max(power, where=(rates > 0.2) & (rates <= LEAST), initial=0.0)
    power = np.where((rates > LEAST) & (rates < most), power, 0.0)
    if not power.any() or (slower > 0.7 * power.max() and rows > SHORT):  # the harmonics of a coarse clock
        return None
    # The slowest of the strong lines, since the others are its harmonics.
    slowest = int(np.argmax(power > 0.7 * power.max()))
    best = slowest + int(power[slowest : slowest + math.ceil(1 / (longest * rates[1]))].argmax())
    tried = (rates[best] + rates[1] * np.linspace(-1, 1, 17)) / mean
    exact = sum(np.abs(np.exp(2j * np.pi * np.outer(tried, each)).sum(axis=1)) ** 2 for each in pieces)
    period, strength = 1 / float(tried[np.argmax(exact)]), float(np.max(exact))
    # Cycles of uneven length raise a broad hill, on which chance makes higher lines.
    hill = np.median(power[(np.abs(rates / rates[best] - 1) < 0.1) & (power > 0)]) if rows > 4 * SHORT else 0
    chance, count = max(rows, float(hill) / (1 - 0.3 / len(pieces))), len(pieces)
    rare = 4 if period * _MOST_ON_LATTICE > mean else 8
    if strength < chance * (1 + (rare + math.log(2 * longest)) / count + 3 / math.sqrt(count)):
        return None
    # If noise is all that moves the phase, distant rows agree in it as well as neighbours do.
    distant = strength / sum(len(each) ** 2 for each in pieces)
    neighbours = float(np.cos(2 * np.pi * steps / period).mean())
    slack = (1 - neighbours) * (0.05 + 3 / math.sqrt(rows) + 10 / rows) + 1e-3
    if distant < max(neighbours - slack, 0.5 * neighbours - 1 / math.sqrt(rows)):
        return None
    # A slower loop on a faster clock's lattice seldom takes one period, or takes its long steps in even turns.
    cycles = np.rint(steps / period)
    ones, twos = np.sum(cycles == 1), np.sum(cycles == 2)
    off = steps - mean
    noise = (
        -math.log(distant) * (period / (2 * np.pi)) ** 2
    )  # a stamp's variance, which also sets steps against each other
    in_turns = -(off[1:] @ off[:-1]) > (0.1 + 2.5 / math.sqrt(rows)) * (off @ off) + 1.5 * noise * len(off)
    expected = len(steps) * period / mean  # if rows are lost at random
    seldom = ones < min(0.2 * len(steps), 0.6 * expected, expected - 2.7 * math.sqrt(expected))
    seldom |= ones < twos - (2 if neighbours > 0.999 else 3) * math.sqrt(ones + twos)
    return None if seldom or in_turns else period


def in_phase(runs: list[Floats], period: float, least: float = 0.0) -> Estimate | None:
    """The period near this one whose phase the runs keep from end to end, as they do if rows are only lost.

    Its line in their spectrum must be `least` times as high as chance makes them.
    """
    pieces = [
        part for each in runs for part in np.array_split(each, -(-len(each) // _PIECE)) if len(part) > 3
    ]
    rows, pull, curvature, variance, power, quarters = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for each in pieces:
        cycles = (each - each.mean()) / period
        turns = np.exp(2j * np.pi * cycles)
        if not (total := turns.sum()) or not cycles.any():
            continue
        held = abs(total) / len(each)
        off = (turns * abs(total) / total).imag / (2 * np.pi * held)
        if len(each) < 8 * SHORT and shifts_once(cycles, off, 8, 0.15):
            continue
        rows, power = rows + len(each), power + abs(total) ** 2
        quarters += 4 * sum(abs(part.sum()) ** 2 for part in np.array_split(turns, 4))
        quarters -= 4 * len(each) * (1 - held**2)  # which noise alone would add
        pull, curvature = pull + held * cycles @ off, curvature + held * cycles @ cycles
        # Mild jitter is taken as it stands. The weaker the phase, the more easily it hides an overrun.
        variance += held**1.5 * off.var() * cycles @ cycles * (0 if held > 0.9 else 1 if held > 0.7 else 2)
    if 2 * rows <= sum(map(len, pieces)) or power < max(least * rows, 0.8 * quarters):
        return None
    return Estimate(period * (1 + pull / curvature), math.sqrt(variance) / curvature)


def may_be_a_harmonic(seconds: Floats, period: float) -> bool:
    """Whether a loop of twice this period fits too. Under heavy jitter, its own line is hardly the higher."""
    seconds = seconds[:_PIECE]
    own, slower = (abs(np.exp(2j * np.pi * seconds / each).sum()) for each in (period, 2 * period))
    return bool(2 * period * LEAST < np.diff(seconds).mean() and slower > 0.3 * own)


def shifts_once(rows: Floats, off: Floats, odds: float, least: float) -> bool:
    """Whether stamps that are so many periods `off` a line lie on two, with a step of at `least` that tilts it.

    `odds` is the square of the standard errors that the step must reach in a long log.
    """
    rows, size = rows - rows.mean(), len(rows)
    off = off - off.mean() - rows * (rows @ off) / (rows @ rows)
    before, moment = np.arange(1, size), np.abs(np.cumsum(rows)[:-1])
    weight = np.maximum(before * (size - before) / size - moment**2 / (rows @ rows), 1e-9)
    step = np.abs(np.cumsum(off)[:-1]) / weight
    explained = step**2 * weight
    clear = explained * (size - 3) > (odds + 100 / size) * (off @ off - explained)
    return bool(np.any(clear & (step > least) & (step * moment > 0.002 * (rows @ rows))))


def period_between_overruns(runs: list[Floats]) -> Estimate | None:
    """From the spans of a few rows that hold no overrun. None unless noise, and no drift, is what spreads them.

    Such a span is a whole number of periods and the difference of two stamps' noise, which is as often above zero as
    below. So each length of span has its mode at that number, and long spans show it the more finely.
    """
    runs = [each for each in runs if len(each) > 4 * _LAGS]
    if not runs:
        return None
    spans = [np.concatenate([each[lag:] - each[:-lag] for each in runs]) for lag in range(1, _LAGS + 1)]
    low, median = np.quantile(spans[0], (0.16, 0.5))
    if not 0 < median - low < 0.8 * median:
        return None
    width, lags = 0.6 * (median - low), np.arange(1, _LAGS + 1)
    tried = (
        median * np.arange(0.75, 1.1, 0.0025)
        if width > 0.03 * median
        else median + width * np.arange(-3, 2, 0.05)
    )
    support = np.zeros(len(tried))
    for lag, own in zip(lags, map(np.sort, spans), strict=True):
        for reach in (0.5 * width, width, 1.5 * width):
            support += np.searchsorted(own, lag * tried + reach) - np.searchsorted(own, lag * tried - reach)
    period = float(tried[support.argmax()])
    every, lag_of = np.concatenate(spans), np.repeat(lags, list(map(len, spans)))
    part = np.concatenate([np.arange(len(each)) * _PARTS // len(each) for each in spans])
    for _ in range(6):
        off = (every - lag_of * period) / width
        weights = np.exp(-0.5 * off**2) * lag_of
        if not (curvature := float(np.sum(weights * lag_of * (1 - off**2)))) > 0:
            return None
        period += width * float(np.clip(weights @ off / curvature, -0.1, 0.1))
    # Overruns only lengthen a span. The short ones spread no further with their length, unless the cycles are uneven.
    first, later = (-off[chosen & (off < 0)] for chosen in (lag_of == 1, lag_of > _LAGS // 2))
    if min(len(first), len(later)) < 10 or later.mean() > 1.4 * first.mean():
        return None
    if np.sum((weights * (1 - off**2))[lag_of > _LAGS // 3]) <= 0:  # the longer spans have no mode there
        return None
    pulls = np.bincount(part, weights * off)
    # Overruns that are no greater than the noise move the mode.
    bias = 0.008 * (1 - low / median) ** 2
    return Estimate(float(period), math.hypot(width * np.linalg.norm(pulls) / curvature / period, bias))

"""Four tests of whether one aligned stretch was made from another: rows dropped, resampled, rounded or smoothed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, filled

Floats = NDArray[np.float64]

_LONGEST_DROP, _AGAIN, _CHUNK = 12, 4, 512  # rows: lost at one place; that must then agree; compared at once
_SKIPS = [skip for rows in range(1, _LONGEST_DROP + 1) for skip in ((0, rows), (rows, 0))]
SLIP, _TAPS = 12, np.arange(-3, 4)  # ticks by which landmarks may disagree; those that a resampling may mix
FEWEST_READINGS, _NOISELESS, HALF = 48, 1e-12, 0.501
_SMOOTHER, _SLOW, _MOST_SLOW_NOISE = 0.8, np.hanning(21) / 10, 0.6


def rounding_step(own: Floats, other: Floats) -> float:
    """The step in which the coarser of one sensor's two series is written."""
    steps = (np.diff(np.sort(each[np.isfinite(each)])) for each in (own, other))
    return max((float(each[each > 0].min()) for each in steps if each.any()), default=np.inf)


def _agreeing(own: Floats, other: Floats, slack: Floats, most: int) -> int:
    """How many of their first rows."""
    rows = min(len(own), len(other), most)
    with np.errstate(invalid="ignore"):
        differs = (np.abs(own[:rows] - other[:rows]) > slack).any(axis=1)
    return int(differs.argmax()) if differs.any() else rows


def follow(own: Floats, other: Floats, slack: Floats) -> tuple[int, int, int]:
    """Follow a copy that has lost single rows here and there, as after `dropna`, from the first row of both.

    Returns how many rows of each the copy spans, and how many of those are in only one.
    """
    here = there = dropped = 0
    while True:
        same = _agreeing(own[here:], other[there:], slack, _CHUNK)
        here, there = here + same, there + same
        if same < _CHUNK:
            for ours, theirs in _SKIPS:
                if _agreeing(own[here + ours :], other[there + theirs :], slack, _AGAIN) == _AGAIN:
                    here, there, dropped = here + ours, there + theirs, dropped + ours + theirs
                    break
            else:
                return here, there, dropped


class Run(NamedTuple):
    episode: Episode
    early: NDArray[np.float32]
    """(ticks,) by how much of a tick each row's stamp came before its tick"""


def _readings(run: Run, sensor: int, start: int, stop: int) -> tuple[Floats, Floats]:
    """The times, in ticks, and the values of those that are fresh."""
    start = max(start, 0)
    values = run.episode.sensors[start:stop, sensor]
    ticks = np.flatnonzero(np.isfinite(values))
    ticks = ticks[np.diff(values[ticks], prepend=np.inf) != 0]
    return start + ticks - run.early[start + ticks], values[ticks]


def _left(features: Floats, target: Floats) -> float:
    """The typical residual. A second fit leaves out the rows that pulled the first astray, such as jumps."""
    features, target = features - features.mean(axis=0), target - target.mean()
    features, rows = np.c_[features, np.full(len(target), target.std())], np.ones(len(target), np.bool_)
    last = int(0.9 * (len(target) - 1))
    for _ in range(2):
        misses = np.abs(target - features @ np.linalg.lstsq(features[rows], target[rows])[0])
        rows = misses <= np.partition(misses, last)[last]
    return float(np.median(misses))


def unexplained_noise(
    own: Run, sensor: int, start: int, stop: int, others: Sequence[tuple[Run, int]]
) -> float:
    """The share of a sensor's noise that the first of `others`, each a run and its lag, leaves unexplained.

    Noise is what a reading's neighbours and the remaining `others` cannot predict. NaN if there are too few readings,
    or they have no noise.
    """
    times, values = _readings(own, sensor, start, stop)
    theirs = [_readings(run, sensor, start + lag - SLIP, stop + lag + SLIP) for run, lag in others]
    if min(len(values), *(len(each[1]) for each in theirs)) < FEWEST_READINGS:
        return math.nan
    around, when = (sliding_window_view(each, 5)[:, [0, 1, 3, 4]] for each in (values, times))
    taps = np.c_[times[2:-2, None] + _TAPS, when]
    first, *rest = (np.interp(taps + lag, *each) for each, (_, lag) in zip(theirs, others, strict=True))
    without = np.hstack([around, *rest])
    if (noise := _left(without, values[2:-2])) <= _NOISELESS * np.abs(values).max():
        return math.nan
    return _left(np.c_[without, first], values[2:-2]) / noise


def differ_by_rounding(own: Floats, other: Floats) -> bool:
    """Whether one sensor's values differ by no more than half the step in which one of the two is written."""
    both = np.isfinite(own) & np.isfinite(other)
    return bool(np.all(np.abs(own[both] - other[both]) <= HALF * rounding_step(own[both], other[both])))


def _roughness(values: Floats) -> float:
    """The typical size of white noise that would leave such fourth differences."""
    return float(np.median(np.abs(np.diff(values, 4)))) / math.sqrt(70)


def _by_roughness(own: Floats, other: Floats) -> list[list[Floats]]:
    """Each sensor's two series, the smoother first, where there is noise to go by."""
    if len(own) < 2 * FEWEST_READINGS:
        return []
    pairs = [sorted(each, key=_roughness) for each in zip(filled(own).T, filled(other).T, strict=True)]
    return [each for each in pairs if _roughness(each[1]) > _NOISELESS * np.abs(each[1]).max()]


def one_is_smoother(own: Floats, other: Floats) -> bool:
    ratios = [_roughness(smooth) / _roughness(rough) for smooth, rough in _by_roughness(own, other)]
    return bool(ratios and np.median(ratios) <= _SMOOTHER)


def share_slow_noise(own: Floats, other: Floats) -> bool:
    """Whether their slow parts agree more closely than two runs' own noise would let them."""
    shares = []
    for smooth, rough in _by_roughness(own, other):
        target, slow = (np.convolve(each, _SLOW, "valid") for each in (smooth, rough))
        left = _left(sliding_window_view(slow, 9)[:, ::2], target[4:-4])
        shares.append(left / (_roughness(rough) * math.sqrt(2 * _SLOW @ _SLOW)))
    return bool(shares and np.median(shares) <= _MOST_SLOW_NOISE)

"""The maintenance alarm's limits, from healthy blocks of evidence and a budget of false alarms.

Calibration logs last minutes and the budget speaks of hours, so the limits are extrapolated. A CUSUM with allowance
k and limit h, fed blocks of long-run variance v, first crosses h after about

    run = v / (2 k²) · exp(2 k h / v)

blocks, by the Brownian approximation. The budget is shared among all the tests. Real blocks have heavier tails than
that assumes, because a model is biased in the poses that it has seldom seen, so each h is made 2.5 times larger.
"""

import numpy as np
from numpy.typing import NDArray

from softgate.edge.wear import BIAS, POWER, SIGNS, STEP_LIMIT, WearLimits

FEWEST_BLOCKS = 8
_BLOCK_S = 0.5
_READINGS_A_BLOCK = 4
_ALLOWANCES = (4.0, 2.0, 1.0, 0.5, 0.25, 0.125)
_SUPPORT = 40.0  # a test with allowance k needs this many blocks over k², if k is below 1
_FEWEST_BATCHES = 6
_STANDARD_ERRORS = 2.0
_CAUTION = 2.5
_MARGIN_OVER_SEEN = 1.5
_SHORTEST_CHANGE = 10  # blocks: a healthy robot has bursts of surprise that short logs may not show


def choose_block(interval: NDArray[np.int64], rate_hz: float) -> int:
    return round(max(_BLOCK_S * rate_hz, _READINGS_A_BLOCK * float(np.median(interval))))


def long_run_variance(blocks: NDArray[np.float64]) -> NDArray[np.float64]:
    """The variance of a long sum, for each block in it: the largest that batch means show, and at least 1."""
    variance, size = np.ones(blocks.shape[1:]), 2
    while (count := len(blocks) // size) >= _FEWEST_BATCHES:
        sums = blocks[: count * size].reshape(count, size, *blocks.shape[1:]).sum(axis=1)
        variance = np.maximum(variance, sums.var(axis=0, ddof=1) / size)
        size *= 2
    return variance


def highest_evidence(increments: NDArray[np.float64]) -> NDArray[np.float64]:
    walk = np.cumsum(np.minimum(increments, STEP_LIMIT), axis=0)
    return (walk - np.minimum(np.minimum.accumulate(walk, axis=0), 0.0)).max(axis=0)


def fit_alarm(
    sums: NDArray[np.float64], block: int, speed_gain: NDArray[np.float64], blocks_between_alarms: float
) -> WearLimits:
    """`sums` is (blocks, signs + 1, S), as a replay of healthy logs records it."""
    totals, readings = sums[:, :-1], sums[:, -1:]
    centre = totals.sum(axis=0) / np.maximum(readings.sum(axis=0), 1.0)
    deviations = totals - readings * centre
    used = np.maximum((readings > 0).sum(axis=0), 1)
    # A sensor that was all but silent in calibration gets the scale of one ordinary reading.
    scale = np.where(used >= FEWEST_BLOCKS, np.sqrt(np.square(deviations).sum(axis=0) / used), 1.0)
    # In a pose that is held, z times the level is just z, however little of that the calibration logs show.
    scale = np.maximum(scale, np.maximum(scale[BIAS], 0.1))
    blocks = deviations / scale
    variance = long_run_variance(blocks)

    supported = [k for k in _ALLOWANCES if k >= 1 or len(blocks) >= _SUPPORT / k**2]
    tests = len(supported) * (2 * len(SIGNS) - 1) * sums.shape[2]
    allowances, limits = [], []
    for k in supported:
        # The healthy mean is itself an estimate, so the allowance grows by its error.
        allowance = k + _STANDARD_ERRORS * np.sqrt(variance / used)
        limit = _CAUTION * variance / (2 * k) * np.log1p(blocks_between_alarms * tests * 2 * k**2 / variance)
        falling = highest_evidence(-blocks - allowance)
        falling[POWER] = 0.0
        seen = np.maximum(highest_evidence(blocks - allowance), falling)
        allowances.append(allowance)
        limits.append(np.maximum(limit, _MARGIN_OVER_SEEN * seen).clip(min=_SHORTEST_CHANGE * STEP_LIMIT))
    return WearLimits(block, speed_gain, centre, scale, np.array(allowances), np.array(limits))

"""The change CUSUM of a bundle of format 1, which tests for change of any kind. Later formats use control charts.

Each sensor's residual z gives four signs of change: z, z², and z times the sensor's level and its speed. They are
summed over a block of operating time and standardised as on the healthy robot. Each then feeds a CUSUM in either
direction for each allowance k:

    evidence = max(0, evidence + min(±block - k, 2))

A large k finds a gross change quickly; a small one finds a faint change in the end.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.linear import InputHistory
from softgate.edge.trust.residuals import Residuals

SIGNS = ("bias", "power", "level", "speed")
POWER = SIGNS.index("power")
STEP_LIMIT = 2.0
"""The most that one block adds to the evidence, so that no jump, however wild, can raise the alarm."""
_SOFTNESS = 0.3  # level and speed count mainly by their sign, or the largest movements would dominate


class WearLimits(NamedTuple):
    block: int
    """Ticks in a block."""
    speed_gain: NDArray[np.float64]
    """(S,) brings the linear model's rate of change to about unit size"""
    centre: NDArray[np.float64]
    """(signs, S) the healthy mean for one reading"""
    scale: NDArray[np.float64]
    """(signs, S) the healthy standard deviation of a block's sum"""
    allowance: NDArray[np.float64]
    """(tests, signs, S)"""
    limit: NDArray[np.float64]
    """(tests, signs, S): evidence above this raises the alarm"""


class ChangeCusum(NamedTuple):
    """It is kept across episodes: only an acknowledgement clears it."""

    sums: NDArray[np.float64]
    """(signs + 1, S) of the block in progress; the last row counts readings"""
    rising: NDArray[np.float64]
    """(tests, signs, S)"""
    falling: NDArray[np.float64]
    """(tests, signs, S)"""
    levels: NDArray[np.float64]
    """(S,) each sensor's highest evidence, as a share of its limit"""


def no_wear_tests(block: int, sensors: int) -> WearLimits:
    signs, none = np.ones((len(SIGNS), sensors)), np.zeros((0, len(SIGNS), sensors))
    return WearLimits(block, np.ones(sensors), signs, signs, none, none)


def new_change_cusum(limits: WearLimits) -> ChangeCusum:
    sums = np.zeros((len(SIGNS) + 1, limits.centre.shape[1]))
    rising, falling = np.zeros_like(limits.limit), np.zeros_like(limits.limit)
    return ChangeCusum(sums, rising, falling, np.zeros(sums.shape[1]))


@kernel
def gather(limits: WearLimits, evidence: ChangeCusum, residuals: Residuals, history: InputHistory) -> None:
    """Add this tick's residuals to the block in progress."""
    sums = evidence.sums
    for c in range(sums.shape[1]):
        z = residuals.latest[c]
        if not math.isnan(z):
            level, speed = history.estimate[c], history.rate[c] * limits.speed_gain[c]
            sums[0, c] += z
            sums[1, c] += z * z
            sums[2, c] += z * level / (_SOFTNESS + abs(level))
            sums[3, c] += z * speed / (_SOFTNESS + abs(speed))
            sums[4, c] += 1.0


@kernel
def weigh(limits: WearLimits, evidence: ChangeCusum) -> float:
    """Feed a finished block to the tests. Returns the highest evidence, as a share of its limit."""
    worst = 0.0
    for c in range(limits.centre.shape[1]):
        readings, level = evidence.sums[len(SIGNS), c], 0.0
        for sign in range(len(limits.centre) if readings > 0.0 else 0):
            block = (evidence.sums[sign, c] - readings * limits.centre[sign, c]) / limits.scale[sign, c]
            for test in range(len(limits.limit)):
                at = (test, sign, c)
                rise, fall = block - limits.allowance[at], -block - limits.allowance[at]
                evidence.rising[at] = max(evidence.rising[at] + min(rise, STEP_LIMIT), 0.0)
                if sign != POWER:  # residuals that are smaller than usual are no fault
                    evidence.falling[at] = max(evidence.falling[at] + min(fall, STEP_LIMIT), 0.0)
                level = max(level, max(evidence.rising[at], evidence.falling[at]) / limits.limit[at])
        if readings > 0.0:
            evidence.levels[c] = level
        worst = max(worst, evidence.levels[c])
    return worst

"""From residuals to a mode: can the model be trusted right now?"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import kernel
from softgate.edge.decision import FALLBACK, HEDGE, JUMP, OK, STALE_SENSOR, SURPRISE, TRUST, WARMING_UP
from softgate.edge.network import Activity
from softgate.edge.prior import Prior, Track
from softgate.edge.staleness import LOST, STALE, UNREAD

RESIDUAL_LIMIT = 4.0
"""No single reading, however wild, counts for more than this many standard deviations."""
_DOUBT_WEIGHT = 0.5


class TrustLimits(NamedTuple):
    pace: NDArray[np.float64]
    """(S,) the weight of each new squared residual in its sensor's running mean"""
    hedge: float
    """Surprise above this leaves trust."""
    fallback: float
    """Surprise above this falls back."""


class Residuals(NamedTuple):
    latest: NDArray[np.float64]
    """(S,) of this tick, standard normal if the model is right; NaN where there is no fresh reading"""
    power: NDArray[np.float64]
    """(S,) the running mean of their squares"""
    scored: NDArray[np.int64]
    """(1,) how many readings of this episode have been scored"""


def new_residuals(sensors: int) -> Residuals:
    return Residuals(np.full(sensors, np.nan), np.ones(sensors), np.zeros(1, np.int64))


@kernel
def score(prior: Prior, limits: TrustLimits, residuals: Residuals, track: Track, activity: Activity) -> float:
    """Score this tick's readings and return the surprise: the RMS over sensors of their excess power."""
    total = 0.0
    for c in range(len(residuals.power)):
        z = np.nan
        if track.jump[c] != 0.0:
            z = track.jump[c] * RESIDUAL_LIMIT
        elif not math.isnan(track.reading[c]):
            t, freedom = (track.reading[c] - activity.mean[c]) / activity.scale[c], activity.freedom[c]
            # Wallace's (1959) map from Student's t to the normal deviate with the same tail probability.
            size = math.sqrt(freedom * math.log(np.float32(1.0 + t * t / freedom)))
            z = math.copysign(min(size * (8.0 * freedom + 1.0) / (8.0 * freedom + 3.0), RESIDUAL_LIMIT), t)
        residuals.latest[c] = z
        if not math.isnan(z):
            residuals.power[c] += limits.pace[c] * (z * z - residuals.power[c])
            residuals.scored[0] += 1
        elif (
            track.age[c] > prior.hold[c]
        ):  # or a sensor that has come to rest would keep its last surprise for ever
            residuals.power[c] += limits.pace[c] / prior.interval[c] * (1.0 - residuals.power[c])
        excess = max(residuals.power[c] - 1.0, 0.0)
        total += excess * excess / limits.pace[c]
    return math.sqrt(total / len(residuals.power))


@kernel
def judge(
    limits: TrustLimits, residuals: Residuals, track: Track, staleness: int, surprise: float
) -> tuple[int, int, float, float]:
    """Mode, reason, confidence and weight."""
    if staleness == LOST:
        return FALLBACK, STALE_SENSOR, 0.0, 0.0
    if staleness == UNREAD or residuals.scored[0] == 0:
        return FALLBACK, WARMING_UP, 0.0, 0.0
    ratio = surprise / limits.fallback
    confidence = 1.0 / (1.0 + ratio * ratio * ratio * ratio)
    if surprise > limits.fallback:
        return FALLBACK, SURPRISE, confidence, 0.0
    weight = min((limits.fallback - surprise) / (limits.fallback - limits.hedge), 1.0)
    jumped = False
    for c in range(len(track.jump)):
        jumped |= track.jump[c] != 0.0
    if jumped or staleness == STALE:
        return HEDGE, JUMP if jumped else STALE_SENSOR, _DOUBT_WEIGHT * confidence, _DOUBT_WEIGHT * weight
    if surprise > limits.hedge:
        return HEDGE, SURPRISE, confidence, weight
    return TRUST, OK, confidence, 1.0

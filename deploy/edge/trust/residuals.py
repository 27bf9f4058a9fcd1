"""Residuals and surprise: can the model be trusted right now?"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.decision import BAD_INPUT, JUMP, OK, STALE_SENSOR, WARMING_UP
from softgate.edge.jit import kernel
from softgate.edge.model.linear import InputHistory, LinearModel
from softgate.edge.model.network import Activations
from softgate.edge.trust.staleness import LOST, STALE, UNREAD

RESIDUAL_LIMIT = 4.0
"""No single reading, however wild, counts for more than this many standard deviations."""
_DOUBT_WEIGHT = 0.5


class TrustLimits(NamedTuple):
    pace: NDArray[np.float64]
    """(S,) the weight of each new squared residual in its sensor's running mean"""
    hedge: float
    """Above this surprise, the gate hedges."""
    fallback: float
    """Above this surprise, the gate falls back."""


class Residuals(NamedTuple):
    latest: NDArray[np.float64]
    """(S,) of this tick, standard normal if the model is right; NaN where there is no fresh reading"""
    white: NDArray[np.float64]
    """(S,) the same, whitened: independent of each other too. A jump's is infinite."""
    power: NDArray[np.float64]
    """(S,) the running mean of their squares"""
    scored: NDArray[np.int64]
    """(1,) how many readings of this episode have been scored"""


def new_residuals(sensors: int) -> Residuals:
    latest, white = np.full((2, sensors), np.nan)
    return Residuals(latest, white, np.ones(sensors), np.zeros(1, np.int64))


@kernel
def standardise(residuals: Residuals, history: InputHistory, activations: Activations) -> None:
    """Set `latest` from this tick's readings, and `white` as it stands before whitening."""
    for c in range(len(residuals.power)):
        z = np.nan
        if history.jump[c] != 0.0:
            z = history.jump[c] * np.inf
        elif not math.isnan(history.reading[c]):
            t, freedom = (
                (history.reading[c] - activations.mean[c]) / activations.scale[c],
                activations.freedom[c],
            )
            # Wallace's (1959) map from Student's t to the normal deviate with the same tail probability.
            size = math.sqrt(freedom * math.log(np.float32(1.0 + t * t / freedom)))
            z = math.copysign(size * (8.0 * freedom + 1.0) / (8.0 * freedom + 3.0), t)
        residuals.white[c] = z
        residuals.latest[c] = z if math.isnan(z) else min(max(z, -RESIDUAL_LIMIT), RESIDUAL_LIMIT)


@kernel
def score(
    linear: LinearModel,
    limits: TrustLimits,
    residuals: Residuals,
    history: InputHistory,
    temperature: NDArray[np.float64],
) -> float:
    """The surprise: the RMS over sensors of the excess power of the whitened residuals, over `temperature` (S,)."""
    total = 0.0
    for c in range(len(residuals.power)):
        if not math.isnan(residuals.white[c]):
            size = min(abs(residuals.white[c]) / temperature[c], RESIDUAL_LIMIT)
            residuals.power[c] += limits.pace[c] * (size * size - residuals.power[c])
            residuals.scored[0] += 1
        elif history.age[c] > linear.hold[c]:
            # Or a sensor that has come to rest would keep its last surprise for ever.
            residuals.power[c] += limits.pace[c] / linear.interval[c] * (1.0 - residuals.power[c])
        excess = max(residuals.power[c] - 1.0, 0.0)
        total += excess * excess / limits.pace[c]
    return math.sqrt(total / len(residuals.power))


@kernel
def screen(
    residuals: Residuals,
    history: InputHistory,
    activations: Activations,
    usual_jump: NDArray[np.float64],
    staleness: int,
    believable: bool,
) -> tuple[int, float]:
    """The bad-input rule: what is wrong with this cycle's inputs, and their *soundness*, the weight that they allow.

    A spike that was withheld is only a missing reading if it is within the sensor's `usual_jump`, in predicted scales.
    """
    if not believable:
        return BAD_INPUT, 0.0
    if staleness == LOST:
        return STALE_SENSOR, 0.0
    if staleness == UNREAD or residuals.scored[0] == 0:
        return WARMING_UP, 0.0
    for c in range(len(history.jump)):
        if history.jump[c] != 0.0 and not (
            history.doubted[c] and history.leap[c] <= usual_jump[c] * activations.scale[c]
        ):
            return JUMP, _DOUBT_WEIGHT
    return (STALE_SENSOR, _DOUBT_WEIGHT) if staleness == STALE else (OK, 1.0)


@kernel
def allow_surprise(hedge: float, fallback: float, surprise: float) -> float:
    """The weight that surprise allows."""
    return min(max((fallback - surprise) / (fallback - hedge), 0.0), 1.0)


@kernel
def confidence_at(limits: TrustLimits, surprise: float) -> float:
    """The confidence that surprise allows: 1 with none, and ½ at the fallback threshold."""
    ratio = surprise / limits.fallback
    return 1.0 / (1.0 + ratio * ratio * ratio * ratio)

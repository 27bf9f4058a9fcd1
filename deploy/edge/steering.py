"""From all that a cycle has found to its mode, reason and weight.

Three things each allow a weight from 0 to 1: the inputs, the clock, and surprise or the learned policy. Their product
is the ceiling, so no policy can overrule the first two.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import kernel
from softgate.edge.decision import FALLBACK, HEDGE, LATE, OK, SLOW, SURPRISE, TRUST, UNFAMILIAR, WARMING_UP
from softgate.edge.easing import CAUSE, WEIGHT, Easing, ease, new_poise
from softgate.edge.lateness import allow_load, new_lateness
from softgate.edge.policy import Outlook, Policy, choose, new_outlook
from softgate.edge.trust import TrustLimits, allow_surprise

WARMING = -1.0
"""The soundness of a cycle in which the gate is still warming up."""
BEYOND_POLICY = 2.0
"""Surprise of this many times the fallback threshold falls back whatever a policy says: it has seen little of that."""


class Steering(NamedTuple):
    period_s: float
    easing: Easing
    policy: Policy
    outlook: Outlook
    poise: NDArray[np.float64]
    lateness: NDArray[np.float64]
    soundness: NDArray[np.float64]
    """(1,) what this cycle's inputs allowed, for a replay to record"""


def new_steering(sensors: int, rate_hz: float, easing: Easing, policy: Policy) -> Steering:
    return Steering(
        1.0 / rate_hz, easing, policy, new_outlook(sensors), new_poise(), new_lateness(), np.ones(1)
    )


def start_episode(steering: Steering) -> None:
    """Lateness stays: it belongs to the processor."""
    steering.poise[:], steering.outlook.power[:] = new_poise(), 1.0
    steering.outlook.signs[:] = steering.outlook.choice[:] = 0.0


@kernel
def _allow_model(s: Steering, limits: TrustLimits, surprise: float) -> tuple[float, float]:
    """The weight to fall to, and the weight to rise towards."""
    if s.policy.every:
        choice = choose(s.policy, s.outlook, s.poise[WEIGHT])
        choice *= surprise <= BEYOND_POLICY * limits.fallback
        return choice, choice
    return (
        allow_surprise(limits.hedge, limits.fallback, surprise),
        allow_surprise(limits.hedge, limits.fallback, surprise / s.easing.release),
    )


@kernel
def steer(
    s: Steering, limits: TrustLimits, flaw: int, soundness: float, surprise: float, load: float
) -> tuple[int, int, float]:
    """`flaw` and `soundness` are what `screen` found. Returns the mode, the reason and the weight."""
    timely = allow_load(s.lateness, s.period_s, s.easing.hold_s, load)
    s.soundness[0] = WARMING if flaw == WARMING_UP else soundness
    ceiling, goal = _allow_model(s, limits, surprise)
    if flaw == WARMING_UP and timely > 0.0:
        return FALLBACK, WARMING_UP, 0.0
    if ease(s.easing, s.period_s, s.poise, timely * soundness * ceiling, timely * soundness * goal):
        if timely == 0.0:
            s.poise[CAUSE] = LATE
        elif (
            soundness == 0.0
            or (soundness < 1.0 and ceiling > 0.0)
            or (flaw == UNFAMILIAR and min(soundness, ceiling) <= timely)
        ):
            s.poise[CAUSE] = flaw
        else:
            s.poise[CAUSE] = SURPRISE if ceiling <= timely else SLOW
    weight = s.poise[WEIGHT]
    if weight >= 1.0:
        return TRUST, OK, 1.0
    return HEDGE if weight > 0.0 else FALLBACK, int(s.poise[CAUSE]), weight

"""The weight that the gate gives the model in each cycle, and the mode and reason that go with it.

Three things each allow a weight from 0 to 1: the inputs, the cycle time, and surprise or the learned policy. Their
product is the ceiling, so no policy can overrule the first two. The mode follows from the weight.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.decision import FALLBACK, HEDGE, LATE, OK, SLOW, SURPRISE, TRUST, UNFAMILIAR, WARMING_UP
from softgate.edge.jit import driver, kernel, shared
from softgate.edge.trust.policy import Policy, PolicyState, choose, new_policy_state
from softgate.edge.trust.residuals import TrustLimits, allow_surprise

Floats = NDArray[np.float64]

SLOW_SHARE, LATE_SHARE = 0.5, 0.8
"""Of the budget. Between them the weight falls smoothly, and past the second the gate falls back."""
_LEAST_WEIGHT = 1e-3  # only a late cycle is a fallback
_FIRST_BAN_S, _LONGEST_BAN_S, _BAN_GROWTH = 0.125, 8.0, 4.0
_RELAPSE_S, _RELAPSE_TICKS = 0.25, 3
_LEFT, _BAN = range(2)
WEIGHT, WAIT, CAUSE = range(3)
"""The entries of the hysteresis state: the weight, the seconds until it may rise, and why it last fell."""
_CALM = (1.0, 0.0, 0.0)
WARMING = -1.0
"""The soundness of a cycle in which the gate is still warming up."""
BEYOND_POLICY = 2.0
"""Past this many times the fallback threshold, the gate falls back whatever a policy says: its training saw little."""


def new_lateness() -> Floats:
    """The seconds that are left of the last ban on the model, negative once it is over; and how long it was."""
    return np.array([-np.inf, 0.0])


@kernel
def allow_load(lateness: Floats, period_s: float, hold_s: float, load: float) -> float:
    """The weight allowed by `load`, the last cycle's time as a share of the budget. A late cycle bans the model.

    It runs again `hold_s` after the ban. A loop that drops its model is quick again at once, though the processor is
    as slow as before. So each time that the model's return is soon followed by a late cycle, the next ban is longer.
    """
    if not 0.0 <= load <= LATE_SHARE:  # a time that cannot be true counts as late
        resumed_s = -lateness[_LEFT] - hold_s
        if resumed_s > 0.0:
            relapse = resumed_s < max(_RELAPSE_S, _RELAPSE_TICKS * period_s)
            lateness[_BAN] = min(_BAN_GROWTH * lateness[_BAN], _LONGEST_BAN_S) if relapse else _FIRST_BAN_S
            lateness[_LEFT] = lateness[_BAN]
        lateness[_LEFT] = max(lateness[_LEFT], _FIRST_BAN_S)
        return 0.0
    lateness[_LEFT] -= period_s
    if lateness[_LEFT] >= 0.0:
        return 0.0
    if load <= SLOW_SHARE:
        return 1.0
    room = (LATE_SHARE - load) / (LATE_SHARE - SLOW_SHARE)
    return max(room * room * (3.0 - 2.0 * room), _LEAST_WEIGHT)


class Easing(NamedTuple):
    """How the weight recovers. It falls at once, but rises only after a wait, and gradually."""

    release: float = 0.8
    """The hysteresis: while the weight rises, both thresholds on surprise are multiplied by this."""
    hold_s: float = 0.2
    """The seconds for which the cause must have been gone before the weight rises. No mode improves sooner."""
    rise_s: float = 0.3
    """The seconds that the weight takes to rise from 0 to 1. It always takes at least two ticks."""


def new_hysteresis() -> Floats:
    """An episode begins at full weight, with no wait."""
    return np.array(_CALM)


@kernel
def ease(easing: Easing, period_s: float, hysteresis: Floats, ceiling: float, goal: float) -> bool:
    """Let the weight fall to `ceiling`, or rise towards `goal`. Returns whether the ceiling is what holds it down."""
    weight = hysteresis[WEIGHT]
    if ceiling < 1.0 and ceiling <= weight:
        hysteresis[WEIGHT], hysteresis[WAIT] = ceiling, easing.hold_s
        return True
    if hysteresis[WAIT] > 0.0:
        hysteresis[WAIT] -= period_s
    elif goal > weight:
        hysteresis[WEIGHT] = min(weight + period_s / max(easing.rise_s, 2.0 * period_s), goal)
    return False


@driver
def weights_under(
    hedge: float,
    fallback: float,
    easing: Easing,
    period_s: float,
    surprise: Floats,
    soundness: NDArray[np.float32],
) -> Floats:
    """The weights that other thresholds would have given recorded episodes, end to end.

    Cycles of warming up count as 1, and begin a new episode.
    """
    hysteresis, weights = np.array(_CALM), np.ones(len(surprise))
    for t in range(len(surprise)):
        if soundness[t] >= 0.0:
            ceiling = allow_surprise(hedge, fallback, surprise[t])
            goal = allow_surprise(hedge, fallback, surprise[t] / easing.release)
            ease(easing, period_s, hysteresis, soundness[t] * ceiling, soundness[t] * goal)
            weights[t] = hysteresis[WEIGHT]
        else:
            hysteresis[WEIGHT], hysteresis[WAIT] = _CALM[WEIGHT], _CALM[WAIT]
    return weights


@driver
def weights_towards(
    easing: Easing, period_s: float, hysteresis: Floats, choice: float, soundness: NDArray[np.float32]
) -> Floats:
    """The same for a stretch over which a policy keeps to one choice."""
    weights = np.ones(len(soundness))
    for t in range(len(soundness)):
        if soundness[t] >= 0.0:
            ease(easing, period_s, hysteresis, soundness[t] * choice, soundness[t] * choice)
            weights[t] = hysteresis[WEIGHT]
    return weights


class WeightState(NamedTuple):
    period_s: float
    easing: Easing
    policy: Policy
    outlook: PolicyState
    hysteresis: Floats
    lateness: Floats
    soundness: Floats
    """(1,) what this cycle's inputs allowed, for a replay to record"""


def new_weight_state(sensors: int, rate_hz: float, easing: Easing, policy: Policy) -> WeightState:
    return WeightState(
        1.0 / rate_hz, easing, policy, new_policy_state(sensors), new_hysteresis(), new_lateness(), np.ones(1)
    )


@shared
def start_episode(state: WeightState) -> None:
    """Lateness stays: it belongs to the processor."""
    state.hysteresis[WEIGHT], state.hysteresis[WAIT], state.hysteresis[CAUSE] = _CALM
    state.outlook.power[:] = 1.0
    state.outlook.signs[:] = state.outlook.choice[:] = 0.0


@kernel
def _allow_model(s: WeightState, limits: TrustLimits, surprise: float) -> tuple[float, float]:
    """The weight to fall to, and the weight to rise towards."""
    if s.policy.every:
        choice = choose(s.policy, s.outlook, s.hysteresis[WEIGHT])
        choice *= surprise <= BEYOND_POLICY * limits.fallback
        return choice, choice
    return (
        allow_surprise(limits.hedge, limits.fallback, surprise),
        allow_surprise(limits.hedge, limits.fallback, surprise / s.easing.release),
    )


@kernel
def decide_weight(
    s: WeightState, limits: TrustLimits, flaw: int, soundness: float, surprise: float, load: float
) -> tuple[int, int, float]:
    """`flaw` and `soundness` are what `screen` found. Returns the mode, the reason and the weight."""
    timely = allow_load(s.lateness, s.period_s, s.easing.hold_s, load)
    s.soundness[0] = WARMING if flaw == WARMING_UP else soundness
    ceiling, goal = _allow_model(s, limits, surprise)
    if flaw == WARMING_UP and timely > 0.0:
        return FALLBACK, WARMING_UP, 0.0
    if ease(s.easing, s.period_s, s.hysteresis, timely * soundness * ceiling, timely * soundness * goal):
        if timely == 0.0:
            s.hysteresis[CAUSE] = LATE
        elif (
            soundness == 0.0
            or (soundness < 1.0 and ceiling > 0.0)
            or (flaw == UNFAMILIAR and min(soundness, ceiling) <= timely)
        ):
            s.hysteresis[CAUSE] = flaw
        else:
            s.hysteresis[CAUSE] = SURPRISE if ceiling <= timely else SLOW
    weight = s.hysteresis[WEIGHT]
    if weight >= 1.0:
        return TRUST, OK, 1.0
    return HEDGE if weight > 0.0 else FALLBACK, int(s.hysteresis[CAUSE]), weight

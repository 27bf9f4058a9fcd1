"""How the weight moves: down at once, and back up only after a wait, and gradually. The mode follows the weight."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import driver, kernel
from softgate.edge.trust import allow_surprise

WEIGHT, WAIT, CAUSE = range(3)
"""The entries of a poise: the weight; the seconds until it may rise; and the reason for which it last fell."""
_CALM = (1.0, 0.0, 0.0)


class Easing(NamedTuple):
    release: float = 0.8
    """The weight comes back only as far as it would if the thresholds were this share of what they are."""
    hold_s: float = 0.2
    """How long a doubt must have been gone before the weight rises. No mode improves sooner."""
    rise_s: float = 0.3
    """From 0 to 1, and never under two ticks."""


def new_poise() -> NDArray[np.float64]:
    """An episode begins with no doubt to recover from."""
    return np.array(_CALM)


@kernel
def ease(easing: Easing, period_s: float, poise: NDArray[np.float64], ceiling: float, goal: float) -> bool:
    """Let the weight fall to `ceiling`, or rise towards `goal`. Returns whether the ceiling is what holds it down."""
    weight = poise[WEIGHT]
    if ceiling < 1.0 and ceiling <= weight:
        poise[WEIGHT], poise[WAIT] = ceiling, easing.hold_s
        return True
    if poise[WAIT] > 0.0:
        poise[WAIT] -= period_s
    elif goal > weight:
        poise[WEIGHT] = min(weight + period_s / max(easing.rise_s, 2.0 * period_s), goal)
    return False


@driver
def weights_under(
    hedge: float,
    fallback: float,
    easing: Easing,
    period_s: float,
    surprise: NDArray[np.float64],
    soundness: NDArray[np.float32],
) -> NDArray[np.float64]:
    """The weights that other thresholds would have given recorded episodes, end to end.

    Cycles of warming up count as 1, and begin a new episode.
    """
    poise, weights = np.array(_CALM), np.ones(len(surprise))
    for t in range(len(surprise)):
        if soundness[t] >= 0.0:
            ceiling = allow_surprise(hedge, fallback, surprise[t])
            goal = allow_surprise(hedge, fallback, surprise[t] / easing.release)
            ease(easing, period_s, poise, soundness[t] * ceiling, soundness[t] * goal)
            weights[t] = poise[WEIGHT]
        else:
            poise[WEIGHT], poise[WAIT] = _CALM[WEIGHT], _CALM[WAIT]
    return weights


@driver
def weights_towards(
    easing: Easing, period_s: float, poise: NDArray[np.float64], choice: float, soundness: NDArray[np.float32]
) -> NDArray[np.float64]:
    """The same for a stretch over which a policy keeps to one choice."""
    weights = np.ones(len(soundness))
    for t in range(len(soundness)):
        if soundness[t] >= 0.0:
            ease(easing, period_s, poise, soundness[t] * choice, soundness[t] * choice)
            weights[t] = poise[WEIGHT]
    return weights

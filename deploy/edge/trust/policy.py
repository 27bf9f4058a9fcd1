"""The learned supervisor: a small network that chooses the weight in place of the thresholds on surprise."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel

SIGNS = 4
"""The policy's features, as logarithms: surprise, its running mean, and the mean and highest recent open-loop error."""
CHOICES = (1.0, 0.5, 0.0)
_WINDOWS = 4.0  # the slow means last this many of surprise's windows
_WORST_MISS = 10.0


class Policy(NamedTuple):
    """Its inputs are the signs, and then the present weight."""

    every: int
    """Ticks between choices; 0 where there is no policy."""
    hidden_weights: NDArray[np.float64]
    """(hidden, SIGNS + 1)"""
    hidden_bias: NDArray[np.float64]
    out_weights: NDArray[np.float64]
    """(choices, hidden)"""
    out_bias: NDArray[np.float64]


class PolicyState(NamedTuple):
    signs: NDArray[np.float64]
    power: NDArray[np.float64]
    """(S,) the running mean of the squared open-loop errors"""
    scores: NDArray[np.float64]
    """(choices,)"""
    choice: NDArray[np.float64]
    """(2,): the latest, and the ticks for which it still holds"""


def no_policy() -> Policy:
    return Policy(
        0, np.zeros((0, SIGNS + 1)), np.zeros(0), np.zeros((len(CHOICES), 0)), np.zeros(len(CHOICES))
    )


def new_policy_state(sensors: int) -> PolicyState:
    return PolicyState(np.zeros(SIGNS), np.ones(sensors), np.zeros(len(CHOICES)), np.zeros(2))


@kernel
def look(
    state: PolicyState, pace: NDArray[np.float64], surprise: float, open_loop_miss: NDArray[np.float64]
) -> None:
    total, highest, quickest = 0.0, 0.0, 1.0
    for c in range(len(pace)):
        if not math.isnan(open_loop_miss[c]):
            size = min(abs(open_loop_miss[c]), _WORST_MISS)
            state.power[c] += pace[c] * (size * size - state.power[c])
        total, highest = total + state.power[c], max(highest, state.power[c])
        quickest = min(quickest, pace[c])
    signs = state.signs
    signs[0] = 0.5 * math.log(np.float32(1.0 + surprise))
    signs[1] += quickest / _WINDOWS * (signs[0] - signs[1])
    signs[2] = 0.5 * math.log(np.float32(1.0 + total / len(pace)))
    signs[3] = 0.5 * math.log(np.float32(1.0 + highest))


@kernel
def choose(policy: Policy, state: PolicyState, weight: float) -> float:
    if state.choice[1] <= 0.0:
        scores, best = state.scores, 0
        for k in range(len(scores)):
            scores[k] = policy.out_bias[k]
        for j in range(len(policy.hidden_bias)):
            unit = policy.hidden_bias[j] + policy.hidden_weights[j, SIGNS] * weight
            for i in range(SIGNS):
                unit += policy.hidden_weights[j, i] * state.signs[i]
            for k in range(len(scores)):
                scores[k] += policy.out_weights[k, j] * max(unit, 0.0)
        for k in range(len(scores)):
            best = k if scores[k] > scores[best] else best
        state.choice[0], state.choice[1] = CHOICES[best], policy.every
    state.choice[1] -= 1.0
    return state.choice[0]

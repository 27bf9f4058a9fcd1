"""Tracking the robot's phase, or *place*, in a duty cycle that it repeats, when no column says where it is.

A hidden Markov model: in each step the robot stays at its place, moves to the next or skips one, and shows that place's
usual commands, or its usual readings. Each step's place is predicted before the step is seen, so that a fault
cannot choose the place at which it is judged. No fault changes the commands, so they may still rule that place out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import assign, kernel, shared

NO_PLACE = -1
MOVES = 3
WORST_MISFIT = 5.0
"""In nats. No step counts for more, so that one place's fault does not throw the tracking off."""
_RESTART = 1e-6  # the chance, in each step, of being anywhere
_NEARBY, _SURE = 2, 0.6  # places to either side, and the chance that they must hold together
_MISFIT_PACE = 0.15
_LOST, _RULED_OUT = 0.4 * WORST_MISFIT, 0.8 * WORST_MISFIT


class DutyCycle(NamedTuple):
    """P places, or none; N channels, sensors first."""

    step: NDArray[np.int64]
    """(1,) frames in a step"""
    usual: NDArray[np.float64]
    """(P, N) in σ"""
    precision: NDArray[np.float64]
    """(P, N) of a channel about its usual value; 0 for one that is not followed"""
    moves: NDArray[np.float64]
    """(P, 3) the chances of staying, of moving on, and of skipping a place"""
    first: NDArray[np.float64]
    """(P,) the chance that an episode begins at each"""


class PhaseTracker(NamedTuple):
    belief: NDArray[np.float64]
    """(2, P): the chance of each place for the step in progress, and scratch space for the next"""
    totals: NDArray[np.float64]
    """(2, N) of that step: sums, and counts"""
    misfit: NDArray[np.float64]
    """(1,) a running mean, in nats"""
    counts: NDArray[np.int64]
    """(2,): frames of that step, and its place or `NO_PLACE`"""
    ruled_out: NDArray[np.bool_]
    """(1,) whether the last frame's commands were not those of its place"""


def new_phase_tracker(cycle: DutyCycle) -> PhaseTracker:
    places, channels = cycle.usual.shape
    following = PhaseTracker(
        np.zeros((2, places)),
        np.zeros((2, channels)),
        np.zeros(1),
        np.zeros(2, np.int64),
        np.zeros(1, np.bool_),
    )
    lose_place(cycle, following)
    return following


@shared
def lose_place(cycle: DutyCycle, following: PhaseTracker) -> None:
    for belief in following.belief:
        assign(belief, cycle.first)
    following.totals[:] = 0.0
    following.misfit[:] = _RULED_OUT  # no place is given before the first steps have fitted it
    following.counts[0], following.counts[1] = 0, NO_PLACE


@kernel
def _observe(cycle: DutyCycle, f: PhaseTracker) -> None:
    belief, total, misfit = f.belief[0], 0.0, 0.0
    for c in range(f.totals.shape[1]):
        f.totals[0, c] /= max(f.totals[1, c], 1.0)
    for place in range(len(belief)):
        cost = 0.0
        for c in range(f.totals.shape[1]):
            gap = f.totals[0, c] - cycle.usual[place, c]
            cost += 0.5 * gap * gap * cycle.precision[place, c] * min(f.totals[1, c], 1.0)
        cost = min(cost, WORST_MISFIT)
        belief[place] *= math.exp(-cost)
        total += belief[place]
        misfit += belief[place] * cost
    f.misfit[0] += _MISFIT_PACE * (misfit / total - f.misfit[0])
    for place in range(len(belief)):
        f.belief[1, place] = belief[place] / total


@kernel
def _predict(cycle: DutyCycle, f: PhaseTracker) -> int:
    places, belief, best = f.belief.shape[1], f.belief[0], 0
    for place in range(places):
        belief[place] = _RESTART / places
        for move in range(MOVES):
            origin = place - move if place >= move else place - move + places
            belief[place] += f.belief[1, origin] * cycle.moves[origin, move]
        best = place if belief[place] > belief[best] else best
    near = 0.0
    for offset in range(-_NEARBY, _NEARBY + 1):
        near += belief[(best + offset + places) % places]
    return best if near > _SURE and f.misfit[0] < _LOST else NO_PLACE


@kernel
def _commands_misfit(cycle: DutyCycle, place: int, channels: NDArray[np.float64], sensors: int) -> float:
    cost = 0.0
    for c in range(sensors, len(channels)):
        if not math.isnan(channels[c]):
            cost += 0.5 * (channels[c] - cycle.usual[place, c]) ** 2 * cycle.precision[place, c]
    return min(cost, WORST_MISFIT)


@kernel
def follow(cycle: DutyCycle, f: PhaseTracker, channels: NDArray[np.float64], sensors: int) -> int:
    """Take a frame, and return the place that was predicted for it."""
    place = f.counts[1]
    if len(cycle.usual) == 0:
        return place
    misfit = 0.0 if place == NO_PLACE else _commands_misfit(cycle, place, channels, sensors)
    f.ruled_out[0] = misfit > _RULED_OUT
    if f.ruled_out[0]:
        f.misfit[0], place = max(f.misfit[0], misfit), NO_PLACE
    for c in range(len(channels)):
        if not math.isnan(channels[c]):
            f.totals[0, c] += channels[c]
            f.totals[1, c] += 1.0
    f.counts[0] += 1
    if f.counts[0] >= cycle.step[0]:
        _observe(cycle, f)
        f.counts[0], f.counts[1] = 0, _predict(cycle, f)
        for c in range(len(channels)):
            f.totals[0, c] = f.totals[1, c] = 0.0
    return place

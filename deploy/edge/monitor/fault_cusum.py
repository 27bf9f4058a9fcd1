"""The fault CUSUM: sequential tests for each known fault, and the history from which an alarm is explained.

A block's match m and energy e estimate a fault's severity as m / e, with the information I = e² / var(m). The test for
the severity s is a CUSUM of the log likelihood ratio against a healthy robot:

    evidence = max(0, evidence + min(s·I·(m / e - s / 2 - margin), most))

The margin is the apparent severity that a healthy robot can have on another day. Once an episode has shown its own
apparent severity, the margin shrinks to that plus the variation between runs of one day, if the sum is smaller.

A block in which the robot does nothing that could show the fault holds no information, and so changes nothing.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel

BINS = 256
_EPISODE_MEMORY = 1.0 - 1.0 / 2400.0
_LAG = 120.0  # blocks


class FaultLimits(NamedTuple):
    """F faults. Where a table has F + 1 columns, the last is for the residuals' power."""

    precision: NDArray[np.float64]
    """(S, S) of the residuals"""
    centre: NDArray[np.float64]
    """(F + 1,) match over energy on the healthy robot"""
    noise: NDArray[np.float64]
    """(2, F + 1): the long-run variance of a match is noise[0]·e + noise[1]·e²"""
    scatter: NDArray[np.float64]
    """(F,) one block's own variance, as a share of the long-run one"""
    margin: NDArray[np.float64]
    """(2, F) the severity by which `centre` may be wrong on another day: without a tare, and with one"""
    run_margin: NDArray[np.float64]
    """(F,) the same for another run on the same day"""
    severity: NDArray[np.float64]
    """(tests, F) signed; 0 where there is no test"""
    limit: NDArray[np.float64]
    """(F,): evidence above this raises the alarm"""
    most: NDArray[np.float64]
    """(F,) the most that one block adds to the evidence"""


class FaultCusum(NamedTuple):
    """It is kept across episodes: only an acknowledgement clears it."""

    sums: NDArray[np.float64]
    """(2, F + 1) of the block in progress, as `match` adds to them"""
    evidence: NDArray[np.float64]
    """(tests, F)"""
    history: NDArray[np.float64]
    """(bins, 3, F + 1), oldest first: centred match, energy, and the match's variance"""
    edges: NDArray[np.float64]
    """(bins + 1,) the block at which each bin starts"""
    used: NDArray[np.int64]
    """(1,) bins"""


def new_fault_cusum(limits: FaultLimits) -> FaultCusum:
    columns = len(limits.centre)
    return FaultCusum(
        np.zeros((2, columns)),
        np.zeros_like(limits.severity),
        np.zeros((BINS, 3, columns)),
        np.zeros(BINS + 1),
        np.zeros(1, np.int64),
    )


@kernel
def make_room(cusum: FaultCusum) -> None:
    """Merge the two adjacent bins that are shortest for their age, so the history spans months yet resolves seconds."""
    history, edges = cusum.history, cusum.edges
    first, least = 0, np.inf
    for i in range(BINS - 1):
        share = (edges[i + 2] - edges[i]) / (edges[BINS] - edges[i])
        if share < least:
            first, least = i, share
    for i in range(first, BINS - 1):
        for row in range(3):
            for k in range(history.shape[2]):
                history[i, row, k] = history[i + 1, row, k] + (history[i, row, k] if i == first else 0.0)
        edges[i + 1] = edges[i + 2]
    cusum.used[0] -= 1


@kernel
def _margin(limits: FaultLimits, episode: NDArray[np.float64], k: int, sign: float, tared: int) -> float:
    if episode[1, k] <= 0.0:
        return limits.margin[tared, k]
    own = sign * episode[0, k] / episode[1, k]
    return min(limits.run_margin[k] + max(own, 0.0), limits.margin[tared, k])


@kernel
def _learn_episode(episode: NDArray[np.float64], k: int, score: float, information: float) -> None:
    """A block enters the episode's own severity gradually, so that a growing fault cannot widen its own margin."""
    episode[2, k] += score
    episode[3, k] += information
    share = max(information / (episode[1, k] + episode[3, k] + 1e-30), 1.0 / _LAG)
    for row in range(2):
        episode[row, k] = _EPISODE_MEMORY * episode[row, k] + share * episode[2 + row, k]
        episode[2 + row, k] *= 1.0 - share


@kernel
def update_fault_cusum(
    limits: FaultLimits, cusum: FaultCusum, episode: NDArray[np.float64], tared: int
) -> float:
    """Feed a finished block to the tests and the history. Returns the highest evidence, as a share of its limit.

    `episode` (4, F + 1) has this episode's fading sums of I·m / e and of I, and then what has yet to enter each.
    """
    if cusum.used[0] == BINS:
        make_room(cusum)
    last, worst = cusum.used[0], 0.0
    cusum.used[0] += 1
    cusum.edges[last + 1] = cusum.edges[last] + 1.0
    for k in range(len(limits.centre)):
        energy = cusum.sums[1, k]
        matched = cusum.sums[0, k] - limits.centre[k] * energy
        noise = limits.noise[0, k] + limits.noise[1, k] * energy
        cusum.history[last, 0, k], cusum.history[last, 1, k] = matched, energy
        cusum.history[last, 2, k] = noise * energy
        for test in range(len(limits.severity) if k < len(limits.limit) else 0):
            severity = limits.severity[test, k]
            margin = _margin(limits, episode, k, math.copysign(1.0, severity), tared)
            step = (severity * matched - abs(severity) * (abs(severity) / 2 + margin) * energy) / noise
            cusum.evidence[test, k] = max(cusum.evidence[test, k] + min(step, limits.most[k]), 0.0)
            worst = max(worst, cusum.evidence[test, k] / limits.limit[k])
        _learn_episode(episode, k, matched / noise, energy / noise)
    return worst

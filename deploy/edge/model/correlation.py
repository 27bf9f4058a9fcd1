"""The sensors' joint distribution: each keeps its own Student-t, and a few common factors correlate their errors.

With z a sensor's residual as a normal deviate, a its loadings, and f and e independent standard normals:

    z = (a · f + e) / √(1 + |a|²)

So the correlation matrix is of low rank plus a diagonal. *Whitening* takes from each z what the sensors before it have
shown of f, as a Kalman filter would. The results are independent standard normals, whichever sensors were read.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.dense import dense
from softgate.edge.model.linear import InputHistory
from softgate.edge.model.network import Activations, Network

Floats = NDArray[np.float64]

MOST_RANK = 3
LOADING_LIMIT = 6.0
"""No loading is larger, so that no direction is taken for wholly free of noise."""


class Factors(NamedTuple):
    """Scratch arrays for whitening."""

    loadings: NDArray[np.float32]
    """(2·S·rank,) as the network gives them"""
    own: Floats
    """(3, rank): one sensor's loadings, the estimate of f, and the gain"""
    doubt: Floats
    """(rank, rank): the covariance of that estimate"""


def rank_of(network: Network) -> int:
    return len(network.loading_bias) // (2 * network.freedom.shape[1])


def new_factors(network: Network) -> Factors:
    rank = rank_of(network)
    return Factors(np.zeros_like(network.loading_bias), np.zeros((3, rank)), np.zeros((rank, rank)))


@kernel
def _take_in_turn(
    network: Network, work: Factors, history: InputHistory, deviates: Floats, rank: int
) -> None:
    sensors = len(deviates)
    own, doubt = work.own, work.doubt
    for i in range(rank):
        own[1, i] = 0.0
        for j in range(rank):
            doubt[i, j] = 1.0 if i == j else 0.0
    for c in range(sensors):
        if not math.isfinite(deviates[c]):
            continue
        far, size = network.far_share[history.lead[c], c], 1.0
        for i in range(rank):
            raw = (1.0 - far) * work.loadings[c * rank + i] + far * work.loadings[(sensors + c) * rank + i]
            own[0, i] = min(max(raw, -LOADING_LIMIT), LOADING_LIMIT)
            size += own[0, i] * own[0, i]
        miss, variance = deviates[c] * math.sqrt(size), 1.0
        for i in range(rank):
            own[2, i] = 0.0
            for j in range(rank):
                own[2, i] += doubt[i, j] * own[0, j]
            miss -= own[0, i] * own[1, i]
            variance += own[0, i] * own[2, i]
        for i in range(rank):
            gain = own[2, i] / variance
            own[1, i] += gain * miss
            for j in range(rank):
                doubt[i, j] -= gain * own[2, j]
        deviates[c] = miss / math.sqrt(variance)


@kernel
def whiten(
    network: Network, work: Factors, history: InputHistory, activations: Activations, deviates: Floats
) -> None:
    """Whiten this tick's (S,) normal deviates in place. NaN and infinite deviates stay as they are."""
    if len(work.doubt) == 0:
        return
    dense(
        network.loading_weights, network.loading_bias, activations.units[len(history.inputs) :], work.loadings
    )
    if len(work.doubt) == MOST_RANK:  # as a constant, it lets the compiler unroll the loops
        _take_in_turn(network, work, history, deviates, MOST_RANK)
    else:
        _take_in_turn(network, work, history, deviates, len(work.doubt))


def correlations(network: Network, units: NDArray[np.float32], ages: NDArray[np.int64]) -> Floats:
    """(..., S, S) from the network's units (..., all) and the ages of the last readings (..., S)."""
    sensors = ages.shape[-1]
    out = units[..., len(network.input_weights) :] @ network.loading_weights + network.loading_bias
    near, far = np.moveaxis(out.reshape(*out.shape[:-1], 2, sensors, rank_of(network)), -3, 0)
    share = network.far_share[np.minimum(ages, len(network.far_share) - 1), np.arange(sensors), None]
    loadings = (near + share * (far - near)).clip(-LOADING_LIMIT, LOADING_LIMIT)
    size = np.sqrt(1 + np.square(loadings).sum(axis=-1))
    return (loadings @ np.swapaxes(loadings, -1, -2) + np.eye(sensors)) / (
        size[..., None] * size[..., None, :]
    )

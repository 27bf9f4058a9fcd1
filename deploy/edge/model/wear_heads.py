"""The two networks that condition the model on wear: its effect on a forecast, and its signature in the residuals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.dense import dense
from softgate.edge.model.linear import NEVER
from softgate.edge.model.network import sigmoid
from softgate.edge.model.open_loop import OpenLoop

Floats = NDArray[np.float64]

_HARMONICS = 10
CLOCK_INPUTS = 2 * _HARMONICS + 1
_FRAMES_A_BLOCK = 10
WILDEST = 60.0
"""The cap on a residual, in predicted scales. It must exceed what wear at its limit causes, or that is understated."""


class Effects(NamedTuple):
    """What wear would do to a forecast if it set in now, for F faults and S sensors.

    The network reads the student's inputs and state along the healthy forecast, and the time since its start. For each
    fault and sensor it gives a and b, and at severity s the forecast moves by s·a + s²·b. Matrices are (from, to), and
    both hidden layers are SiLU.
    """

    first_weights: NDArray[np.float32]
    """(features + clock inputs, width)"""
    first_bias: NDArray[np.float32]
    second_weights: NDArray[np.float32]
    """(width, width)"""
    second_bias: NDArray[np.float32]
    out_weights: NDArray[np.float32]
    """(width, F, 2, S) in σ"""
    out_bias: NDArray[np.float32]
    """(F, 2, S)"""
    doubt: Floats
    """(F,) the standard deviation of a shift, as a share of it"""


def clock(ticks: NDArray[np.integer], horizon: int) -> NDArray[np.float32]:
    """(..., clock inputs) for ticks since the wear set in. Harmonics let the network ring as the robot does."""
    share = np.minimum(ticks / horizon, 1.0)[..., None]
    phase = np.pi * share * np.arange(1, _HARMONICS + 1)
    return np.concatenate([2 * np.sqrt(share) - 1, np.sin(phase), np.cos(phase)], -1).astype(np.float32)


def _silu(x: NDArray[np.float32]) -> NDArray[np.float32]:
    return x * (0.5 + 0.5 * np.tanh(0.5 * x))


class Condition(NamedTuple):
    """A robot with some wear."""

    effects: Effects
    horizon: int
    severity: Floats
    """(F,)"""

    def shift(self, features: NDArray[np.float32], ticks: NDArray[np.integer]) -> tuple[Floats, Floats]:
        """The shift and its variance, (..., S) in σ, from (..., features) and ticks ahead (...)."""
        effects, worn = self.effects, np.flatnonzero(self.severity)
        inputs = np.concatenate(
            [features, clock(np.broadcast_to(ticks, features.shape[:-1]), self.horizon)], -1
        )
        hidden = _silu(inputs @ effects.first_weights + effects.first_bias)
        hidden = _silu(hidden @ effects.second_weights + effects.second_bias)
        terms = np.tensordot(hidden, effects.out_weights[:, worn], 1) + effects.out_bias[worn]
        severity = self.severity[worn, None]
        shifts = severity * terms[..., 0, :] + severity**2 * terms[..., 1, :]
        return shifts.sum(axis=-2), np.square(shifts * effects.doubt[worn, None]).sum(axis=-2)


class Signatures(NamedTuple):
    """A network that gives each fault's signature j from the open-loop predictor's inputs and state.

    j is how far the readings would lie from the forecast at severity 1. With residuals t and their precision P, all in
    predicted scales, a block sums match = Σ jᵀ P t and energy = Σ jᵀ P j. So match / energy is the least-squares
    severity, and is zero on average while the robot is healthy. There are F faults and S sensors.
    """

    hidden_weights: NDArray[np.float32]
    """(inputs + hidden, width), of a SiLU layer"""
    hidden_bias: NDArray[np.float32]
    out_weights: NDArray[np.float32]
    """(S, F, width) in the linear model's typical errors"""
    out_bias: NDArray[np.float32]
    """(S, F)"""


class MatchState(NamedTuple):
    """The frame in progress. Open-loop residuals change slowly, so they are averaged over frames, ten to a block."""

    totals: Floats
    """(2, S) of residuals, and of readings"""
    misses: Floats
    """(S,) the mean residual of the last frame in which each sensor was read; NaN until it is read in this episode"""
    hidden: NDArray[np.float32]
    signature: Floats
    """(S, F)"""


def frame_ticks(block: int) -> int:
    return max(block // _FRAMES_A_BLOCK, 1)


def no_signatures(sensors: int) -> Signatures:
    return Signatures(*(np.zeros(shape, np.float32) for shape in ((0, 0), 0, (sensors, 0, 0), (sensors, 0))))


def new_matching(signatures: Signatures) -> MatchState:
    sensors = len(signatures.out_bias)
    work = np.zeros_like(signatures.hidden_bias), np.zeros(signatures.out_bias.shape)
    return MatchState(np.zeros((2, sensors)), np.full(sensors, np.nan), *work)


@kernel
def collect(work: MatchState, reading: Floats, open_loop: OpenLoop) -> None:
    """Add this tick's residuals to the frame."""
    for c in range(len(reading)):
        if not math.isnan(reading[c]) and open_loop.history.age[c] < NEVER:
            miss = (reading[c] - open_loop.activations.mean[c]) / open_loop.activations.scale[c]
            work.totals[0, c] += min(max(miss, -WILDEST), WILDEST)
            work.totals[1, c] += 1.0


@kernel
def _end_frame(signatures: Signatures, work: MatchState, open_loop: OpenLoop) -> None:
    hidden = work.hidden
    dense(signatures.hidden_weights, signatures.hidden_bias, open_loop.activations.units, hidden)
    for j in range(len(hidden)):
        hidden[j] *= sigmoid(hidden[j])
    for c in range(len(work.misses)):
        if work.totals[1, c] > 0.0:
            work.misses[c] = work.totals[0, c] / work.totals[1, c]
        work.totals[0, c] = work.totals[1, c] = 0.0
        gain = open_loop.history.unit[c] / open_loop.activations.scale[c]
        for k in range(work.signature.shape[1]):
            weights, total = signatures.out_weights[c, k], signatures.out_bias[c, k]
            for j in range(len(hidden)):
                total += weights[j] * hidden[j]
            work.signature[c, k] = gain * total


@kernel
def match(
    signatures: Signatures, precision: Floats, work: MatchState, open_loop: OpenLoop, sums: Floats
) -> None:
    """End a frame, and add it to `sums` (2, F + 1): match and energy, then tᵀ P t and the number of sensors."""
    _end_frame(signatures, work, open_loop)
    matched, energy, faults = sums[0], sums[1], work.signature.shape[1]
    for c in range(len(work.misses)):
        if math.isnan(work.misses[c]):
            continue
        weighed = 0.0
        for other in range(len(work.misses)):
            if not math.isnan(work.misses[other]):
                weighed += precision[c, other] * work.misses[other]
                for k in range(faults):
                    energy[k] += precision[c, other] * work.signature[c, k] * work.signature[other, k]
        for k in range(faults):
            matched[k] += weighed * work.signature[c, k]
        matched[faults] += weighed * work.misses[c]
        energy[faults] += 1.0

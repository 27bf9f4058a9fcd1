"""What wear would do to a forecast, if it set in now.

A network reads the student's inputs and state along the healthy forecast, and the time since its start. For each fault
and sensor it gives two numbers a and b, and the forecast moves by s·a + s²·b at severity s.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_HARMONICS = 10
CLOCK_INPUTS = 2 * _HARMONICS + 1


class Effects(NamedTuple):
    """F faults and S sensors. Matrices are (from, to), and both hidden layers are SiLU."""

    first_weights: NDArray[np.float32]
    """(features + clock inputs, width)"""
    first_bias: NDArray[np.float32]
    second_weights: NDArray[np.float32]
    """(width, width)"""
    second_bias: NDArray[np.float32]
    out_weights: NDArray[np.float32]
    """(width, F, 2, S) in spreads"""
    out_bias: NDArray[np.float32]
    """(F, 2, S)"""
    doubt: NDArray[np.float64]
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
    severity: NDArray[np.float64]
    """(F,)"""

    def shift(
        self, features: NDArray[np.float32], ticks: NDArray[np.integer]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The shift and its variance, (..., S) in spreads, from (..., features) and ticks ahead (...)."""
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

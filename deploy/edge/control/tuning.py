"""PID gains from a robot's step responses: the most integral gain that keeps a margin at every operating point."""

from itertools import product
from typing import NamedTuple

import numpy as np

from softgate.edge.control.poses import Floats

_MOST_SENSITIVITY = 1.6
"""No disturbance may be amplified by more. That leaves a gain margin of 2.7 and a phase margin of 36°."""
_INTEGRAL_TIMES = (0.5, 0.75, 1.0, 1.5)  # rise times
_DERIVATIVE_TIMES = (0.0, 0.1)
_PROPORTIONAL = np.geomspace(1e-4, 1.0, 119)  # more would pass too much of the sensors' noise to the commands
_FREQUENCIES = 600  # enough to resolve a lightly damped resonance


class Gains(NamedTuple):
    kp: float
    ki: float
    """For each tick."""
    kd: float
    """In ticks."""


def tune(step_responses: Floats, rise: int, pace: float, delay: float) -> Gains:
    """`step_responses` is (operating points, ticks, C, C). The error is `delay` ticks old, and passes two lags."""
    turns = np.geomspace(0.05 / rise, np.pi, _FREQUENCIES)
    pulses = np.diff(step_responses, axis=1, prepend=0)
    phases = np.exp(-1j * np.outer(turns, np.arange(pulses.shape[1]) + delay))
    # Every command has the same gains, so the loop is stable if each characteristic locus is.
    loci = np.linalg.eigvals(np.einsum("wt,ptij->pwij", phases, pulses, optimize=True))
    back = np.exp(-1j * turns)[:, None]
    loci *= (pace / (1 - (1 - pace) * back)) ** 2
    best = Gains(float(_PROPORTIONAL[0]), float(_PROPORTIONAL[0] / (_INTEGRAL_TIMES[-1] * rise)), 0.0)
    for integral, derivative in product(_INTEGRAL_TIMES, _DERIVATIVE_TIMES):
        loop = loci * (1 + 1 / (integral * rise * (1 - back)) + derivative * rise * (1 - back))
        for kp in _PROPORTIONAL.tolist():  # upwards from a stable loop, so that no locus passes -1 unseen
            if np.abs(1 + kp * loop).min() < 1 / _MOST_SENSITIVITY:
                break
            if kp / (integral * rise) > best.ki:
                best = Gains(kp, kp / (integral * rise), kp * derivative * rise)
    return best

"""How long a sensor may be silent, and how often it may jump, before it counts as faulty."""

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from softgate.edge.monitor.sensor_faults import JUMP_MEMORY, SensorLimits

_SILENT_BLOCKS = 20
_SMALLEST_JUMP = 10.0  # scales
_USUAL_SHARE = 0.99
_JUMPS = 40.0  # of the 60 that a jump in every block comes to. Fewer are glitches, and pass.
_NOISY, _NOISY_SHARE = 4.0, 0.99  # twice the usual noise, and the share of healthy blocks that is not noisy
_MARGIN_OVER_SEEN = 2.0


def fit_sensor_limits(
    silent: NDArray[np.int64], abrupt: NDArray[np.float64], roughness: NDArray[np.float64], block: int
) -> SensorLimits:
    """All three are (blocks, S), as a replay of healthy logs records them.

    Motion capture jumps as a matter of course, so each sensor is held to its own record.
    """
    size = np.maximum(_MARGIN_OVER_SEEN * np.quantile(abrupt, _USUAL_SHARE, axis=0), _SMALLEST_JUMP)
    usual = signal.lfilter([1.0], [1.0, -JUMP_MEMORY], 1.0 * (abrupt > size), axis=0).max(axis=0)
    unseen = 1 / (1 - JUMP_MEMORY) / len(abrupt)  # the count at a rate that logs this short could hide
    silence = np.maximum(_MARGIN_OVER_SEEN * silent.max(axis=0), float(_SILENT_BLOCKS * block))
    return SensorLimits(
        silence=silence,
        jump_size=size,
        usual_jumps=np.full(len(size), min(unseen, 0.5)),
        jumps=np.maximum(_JUMPS, _MARGIN_OVER_SEEN * usual),
        glitch=np.full(len(size), _SMALLEST_JUMP),
        roughness=np.maximum(_NOISY, 1.25 * np.quantile(roughness, _NOISY_SHARE, axis=0)),
    )


def no_sensor_limits(sensors: int) -> SensorLimits:
    """Glitches are withheld as they will be, and nothing is a fault."""
    never = np.full(sensors, 1e30)
    return SensorLimits(never, never, never, never, np.full(sensors, _SMALLEST_JUMP), never)

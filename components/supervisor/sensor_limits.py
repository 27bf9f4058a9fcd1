"""How long a sensor may be silent, and how often it may jump, before it counts as faulty."""

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from softgate.edge.sensor_faults import JUMP_MEMORY, SensorLimits

_SILENT_BLOCKS = 20
_SMALLEST_JUMP = 10.0  # scales
_USUAL_SHARE = 0.99
_JUMPS = 4.0
_MARGIN_OVER_SEEN = 2.0


def fit_sensor_limits(silent: NDArray[np.int64], abrupt: NDArray[np.float64], block: int) -> SensorLimits:
    """Both are (blocks, S), as a replay of healthy logs records them.

    Motion capture jumps as a matter of course, so each sensor is held to its own record.
    """
    size = np.maximum(_MARGIN_OVER_SEEN * np.quantile(abrupt, _USUAL_SHARE, axis=0), _SMALLEST_JUMP)
    usual = signal.lfilter([1.0], [1.0, -JUMP_MEMORY], 1.0 * (abrupt > size), axis=0).max(axis=0)
    unseen = 1 / (1 - JUMP_MEMORY) / len(abrupt)  # the count at a rate that logs this short could hide
    silence = np.maximum(_MARGIN_OVER_SEEN * silent.max(axis=0), float(_SILENT_BLOCKS * block))
    return SensorLimits(silence, size, usual + unseen, _JUMPS + _MARGIN_OVER_SEEN * (usual + 3 * unseen))

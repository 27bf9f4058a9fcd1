"""Telling a sensor that has stopped reporting from one that is slow, or on a robot at rest."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.linear import NEVER, InputHistory, LinearModel, last_reading
from softgate.edge.model.network import Activations

LIVE, UNREAD, STALE, LOST = range(4)
"""The sensors as a whole: all live; some not yet read in this episode; some stale; too little left to go on."""

_FROZEN_SCALES = 5.0
_FROZEN_STEPS = 3.0  # typical one-step errors, to allow for quantisation


class StalenessCounters(NamedTuple):
    ticks: NDArray[np.int64]
    """(S,) since the sensor last showed any value, fresh or repeated"""
    frozen: NDArray[np.bool_]
    """(S,) whether it has kept its value for longer than it can while it works"""
    belied: NDArray[np.bool_]
    """(S,) whether it has kept its value although the model is sure that it should have moved"""
    gone: NDArray[np.bool_]
    """(S,) whether it has shown no value for longer than its hold"""


def new_staleness(sensors: int) -> StalenessCounters:
    return StalenessCounters(np.zeros(sensors, np.int64), *np.zeros((3, sensors), np.bool_))


@kernel
def find_stale(
    linear: LinearModel, staleness: StalenessCounters, history: InputHistory, activations: Activations
) -> int:
    stale, unread, lost = 0, False, False
    for c in range(len(linear.hold)):
        age, hold = history.age[c], linear.hold[c]
        staleness.ticks[c] = 0 if history.fresh[c] or history.repeated[c] else staleness.ticks[c] + 1
        if age <= hold:
            staleness.frozen[c] = staleness.belied[c] = False
        elif age < NEVER and history.repeated[c]:
            allowed = _FROZEN_SCALES * activations.scale[c] + _FROZEN_STEPS * linear.error[1, c]
            moved = math.fabs(activations.mean[c] - last_reading(linear, history, c))
            staleness.belied[c] |= moved > allowed
            staleness.frozen[c] |= not linear.rests[c] or moved > allowed
        staleness.gone[c] = staleness.ticks[c] > hold
        waited = age if staleness.frozen[c] else staleness.ticks[c]
        unread |= age >= NEVER
        stale += waited > hold
        lost |= waited > hold + len(linear.error)
    if lost or stale == len(linear.hold) or (stale > 0 and unread):
        return LOST
    return UNREAD if unread else STALE if stale > 0 else LIVE

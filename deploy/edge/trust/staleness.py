"""Telling a sensor that has stopped reporting from one that is slow, or on a robot at rest."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.linear import NEVER, Prior, Track, last_reading
from softgate.edge.model.network import Activity

LIVE, UNREAD, STALE, LOST = range(4)
"""The sensors as a whole: all live; some not yet read in this episode; some stale; too little left to go on."""

_FROZEN_SCALES = 5.0
_FROZEN_STEPS = 3.0  # typical one-step errors, for the size of a quantum


class Silences(NamedTuple):
    ticks: NDArray[np.int64]
    """(S,) since the sensor last showed any value, fresh or repeated"""
    frozen: NDArray[np.bool_]
    """(S,) whether it has kept its value for longer than it can while it works"""
    belied: NDArray[np.bool_]
    """(S,) whether it has kept its value although the model is sure that it should have moved"""
    gone: NDArray[np.bool_]
    """(S,) whether it has shown no value for longer than its hold"""


def new_silences(sensors: int) -> Silences:
    return Silences(np.zeros(sensors, np.int64), *np.zeros((3, sensors), np.bool_))


@kernel
def find_stale(prior: Prior, silences: Silences, track: Track, activity: Activity) -> int:
    stale, unread, lost = 0, False, False
    for c in range(len(prior.hold)):
        age, hold = track.age[c], prior.hold[c]
        silences.ticks[c] = 0 if track.fresh[c] or track.repeated[c] else silences.ticks[c] + 1
        if age <= hold:
            silences.frozen[c] = silences.belied[c] = False
        elif age < NEVER and track.repeated[c]:
            allowed = _FROZEN_SCALES * activity.scale[c] + _FROZEN_STEPS * prior.error[1, c]
            moved = math.fabs(activity.mean[c] - last_reading(prior, track, c))
            silences.belied[c] |= moved > allowed
            silences.frozen[c] |= not prior.rests[c] or moved > allowed
        silences.gone[c] = silences.ticks[c] > hold
        waited = age if silences.frozen[c] else silences.ticks[c]
        unread |= age >= NEVER
        stale += waited > hold
        lost |= waited > hold + len(prior.error)
    if lost or stale == len(prior.hold) or (stale > 0 and unread):
        return LOST
    return UNREAD if unread else STALE if stale > 0 else LIVE

"""Telling a change that was there from start-up from one that set in while the gate watched.

A CUSUM's last zero is the likeliest time of the change. So a change was there from the start if a test that is well on
its way to the alarm has not been at zero since the first few blocks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel, shared
from softgate.edge.model.linear import NEVER
from softgate.edge.model.wear_heads import MatchState
from softgate.edge.monitor.change_cusum import ChangeCusum, WearLimits
from softgate.edge.monitor.fault_cusum import FaultCusum, FaultLimits

_WELL_ON = 0.4  # of the evidence that raises the alarm
_FIRST_BLOCKS, _FIRST_SHARE = 4, 0.25


class Startup(NamedTuple):
    """Times are in blocks of evidence since start-up. A restart does not keep it."""

    age: NDArray[np.int64]
    """(1,)"""
    change_zero: NDArray[np.int64]
    """(tests, signs, S) when each test of any change was last at zero; `NEVER` if its evidence is older"""
    fault_zero: NDArray[np.int64]
    """(tests, F) the same for the known faults"""
    misses: NDArray[np.float64]
    """(S + 1,) the sum of the open-loop residuals over frames, and their number"""
    levels: NDArray[np.float64]
    """(3, S) of the frames' levels, less the healthy ones: counts, sums and squares"""


def new_startup(evidence: ChangeCusum, cusum: FaultCusum) -> Startup:
    change, fault = (np.zeros(each.shape, np.int64) for each in (evidence.rising, cusum.evidence))
    sensors = len(evidence.levels)
    return Startup(np.zeros(1, np.int64), change, fault, np.zeros(sensors + 1), np.zeros((3, sensors)))


@shared
def start_up(startup: Startup, fresh: bool) -> None:
    """Unless `fresh`, whatever shows at once is known to be older than this moment."""
    startup.age[:] = startup.misses[:] = startup.levels[:] = 0
    startup.change_zero[:] = startup.fault_zero[:] = 0 if fresh else NEVER
    if not fresh:
        startup.age[:] = NEVER


@kernel
def add_levels(startup: Startup, levels: NDArray[np.float64]) -> None:
    for c in range(len(levels)):
        if not np.isnan(levels[c]):
            startup.levels[0, c] += 1.0
            startup.levels[1, c] += levels[c]
            startup.levels[2, c] += levels[c] * levels[c]


@kernel
def add_misses(startup: Startup, work: MatchState) -> None:
    for c in range(len(work.misses)):
        if not np.isnan(work.misses[c]):
            startup.misses[c] += work.misses[c]
    startup.misses[len(work.misses)] += 1.0


@kernel
def offset_power(startup: Startup, precision: NDArray[np.float64]) -> float:
    """The power of the open-loop residuals that constant offsets explain, to compare with what a fault explains."""
    power, sensors = 0.0, len(precision)
    for c in range(sensors):
        for other in range(sensors):
            power += startup.misses[c] * precision[c, other] * startup.misses[other]
    return power / max(startup.misses[sensors], 1.0)


@kernel
def from_the_start(
    startup: Startup, wear: WearLimits, evidence: ChangeCusum, faults: FaultLimits, cusum: FaultCusum
) -> bool:
    """Count a block of evidence, and return whether a change has been there from start-up."""
    startup.age[0] += 1
    age, found = startup.age[0], False
    early = max(_FIRST_BLOCKS, _FIRST_SHARE * age)
    for test in range(wear.limit.shape[0]):
        for sign in range(wear.limit.shape[1]):
            for c in range(wear.limit.shape[2]):
                at = (test, sign, c)
                gathered = max(evidence.rising[at], evidence.falling[at])
                if gathered == 0.0:
                    startup.change_zero[at] = age
                found |= gathered > _WELL_ON * wear.limit[at] and startup.change_zero[at] <= early
    for test in range(len(cusum.evidence)):
        for k in range(len(faults.limit)):
            gathered = cusum.evidence[test, k]
            if gathered == 0.0:
                startup.fault_zero[test, k] = age
            found |= gathered > _WELL_ON * faults.limit[k] and startup.fault_zero[test, k] <= early
    return found


@kernel
def widespread(levels: NDArray[np.float64]) -> bool:
    """Whether the change shows in several sensors, and in half or more."""
    count = 0
    for c in range(len(levels)):
        count += levels[c] > _WELL_ON
    return count > 1 and 2 * count >= len(levels)

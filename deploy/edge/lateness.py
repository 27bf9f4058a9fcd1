"""The latency rule: how much weight the time that a cycle took allows."""

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import kernel

SLOW_SHARE, LATE_SHARE = 0.5, 0.8
"""Of the budget. Between them the weight falls smoothly, and past the second the gate falls back."""
_LEAST_WEIGHT = 1e-3  # only a late cycle is a fallback
_FIRST_BAN_S, _LONGEST_BAN_S, _BAN_GROWTH = 0.125, 8.0, 4.0
_RELAPSE_S, _RELAPSE_TICKS = 0.25, 3
_LEFT, _BAN = range(2)


def new_lateness() -> NDArray[np.float64]:
    """The seconds that are left of the last ban on the model, negative once it is over; and how long it was."""
    return np.array([-np.inf, 0.0])


@kernel
def allow_load(lateness: NDArray[np.float64], period_s: float, hold_s: float, load: float) -> float:
    """`load` is the last cycle's time over the budget. The model runs again `hold_s` after a ban.

    A loop that drops its model in fallback is quick again at once, though the processor is as slow as before. So
    each time that the model's return is soon followed by a late cycle, the next ban is longer.
    """
    if not 0.0 <= load <= LATE_SHARE:  # a time that cannot be true counts as late
        resumed_s = -lateness[_LEFT] - hold_s
        if resumed_s > 0.0:
            relapse = resumed_s < max(_RELAPSE_S, _RELAPSE_TICKS * period_s)
            lateness[_BAN] = min(_BAN_GROWTH * lateness[_BAN], _LONGEST_BAN_S) if relapse else _FIRST_BAN_S
            lateness[_LEFT] = lateness[_BAN]
        lateness[_LEFT] = max(lateness[_LEFT], _FIRST_BAN_S)
        return 0.0
    lateness[_LEFT] -= period_s
    if lateness[_LEFT] >= 0.0:
        return 0.0
    if load <= SLOW_SHARE:
        return 1.0
    room = (LATE_SHARE - load) / (LATE_SHARE - SLOW_SHARE)
    return max(room * room * (3.0 - 2.0 * room), _LEAST_WEIGHT)

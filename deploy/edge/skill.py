"""Whether the forecast from the commands, which is what a controller steers by, is still of any use.

A model that sees each reading is nearly right one tick ahead even with the motors off. So once a horizon, the shadow's
misses and the width of its forecast are held to fixed limits in the sensors' own spreads, which nothing adapts.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import kernel
from softgate.edge.prior import Prior, Track
from softgate.edge.shadow import Shadow
from softgate.edge.temperature import Warmth

_WILDEST = 3.0  # limits
_COUNT, _MISSES, _WIDTHS, _READINGS, _SQUARES = range(5)
_TICKS, _STRIKES, _OUT = range(3)
_TO_DISTRUST, _MOST_STRIKES = 2.0, 6.0
_WELL_WITHIN, _MOVED = 0.7, 0.1  # of a limit, and in spreads
_AT_REST = 1 / 15  # of a strike. Any model is right about a robot that does nothing.


class Skill(NamedTuple):
    """It outlives episodes and acknowledgements."""

    sums: NDArray[np.float64]
    """(5, S) over the horizon in progress"""
    record: NDArray[np.float64]
    """(3,) the ticks of that horizon; the strikes against the forecast; and 1 from two of those until none is left"""


def new_skill(sensors: int) -> Skill:
    return Skill(np.zeros((5, sensors)), np.zeros(3))


def skill_memory(skill: Skill) -> dict[str, NDArray[Any]]:
    return {f"skill.{name}": array for name, array in skill._asdict().items()}


@kernel
def _end_horizon(skill: Skill, limits: NDArray[np.float64], steered: bool) -> None:
    """A strike for a miss or a width beyond its limit. One is taken back for a motion that was foreseen."""
    worst, foreseen, sums = -1.0, not steered, skill.sums
    for c in range(len(limits)):
        if sums[_COUNT, c] > 0.0:
            miss, width, mean = (
                sums[_MISSES, c] / sums[_COUNT, c],
                sums[_WIDTHS, c] / sums[_COUNT, c],
                sums[_READINGS, c] / sums[_COUNT, c],
            )
            worst = max(worst, max(miss, width) / limits[c] ** 2)
            foreseen |= sums[_SQUARES, c] / sums[_COUNT, c] - mean * mean > max(4.0 * miss, _MOVED**2)
        for row in range(len(sums)):
            sums[row, c] = 0.0
    strikes = skill.record[_STRIKES]
    if worst > 1.0:
        strikes = min(strikes + 1.0, _MOST_STRIKES)
    elif worst >= 0.0:
        strikes = max(strikes - (1.0 if foreseen and worst < _WELL_WITHIN**2 else _AT_REST), 0.0)
    skill.record[_TICKS], skill.record[_STRIKES] = 0.0, strikes
    skill.record[_OUT] = strikes > 0.0 if skill.record[_OUT] else strikes > _TO_DISTRUST - 0.5


@kernel
def score_forecast(
    prior: Prior,
    limits: NDArray[np.float64],
    skill: Skill,
    warmth: Warmth,
    track: Track,
    shadow: Shadow,
    steered: bool,
) -> None:
    """After `compare_shadow`. `limits` (S,) are root mean squares over a horizon, in spreads."""
    for c in range(len(limits)):
        if not math.isnan(warmth.shadow_miss[c]):
            reading = track.reading[c]
            skill.sums[_COUNT, c] += 1.0
            skill.sums[_MISSES, c] += min(abs(reading - shadow.activity.mean[c]), _WILDEST * limits[c]) ** 2
            skill.sums[_WIDTHS, c] += min(warmth.shadow_width[c], _WILDEST * limits[c]) ** 2
            skill.sums[_READINGS, c] += reading
            skill.sums[_SQUARES, c] += reading * reading
    skill.record[_TICKS] += 1.0
    if skill.record[_TICKS] >= len(prior.error) - 1:
        _end_horizon(skill, limits, steered)


@kernel
def is_useless(skill: Skill) -> bool:
    return skill.record[_OUT] > 0.0

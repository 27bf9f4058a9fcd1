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

MOVED = 0.1  # spreads
_WILDEST_MISS, _WILDEST_WIDTH = 10.0, 1.5  # limits
_COUNT, _MISSES, _WIDTHS, _MOVES = range(4)
_TICKS, _STRIKES, _OUT = range(3)
_TO_DISTRUST, _MOST_STRIKES = 2.0, 6.0
_WELL_WITHIN, _FORESEEN = 0.7, 0.5  # of a limit, and of a move
_AT_REST = 1 / 15  # of a strike. Any model is right about a robot that does nothing.


class SkillLimits(NamedTuple):
    miss: NDArray[np.float64]
    """(S,) the most that a forecast may miss by over a horizon, or be wide, as a root mean square in spreads"""
    relative: float
    """Even a larger miss is sound within this share of what holding the last readings would miss by, all together."""


class Skill(NamedTuple):
    limits: SkillLimits
    sums: NDArray[np.float64]
    """(4, S) over the horizon in progress"""
    record: NDArray[np.float64]
    """(3,) the ticks of that horizon; the strikes against the forecast; and 1 from two of those until none is left"""
    start: NDArray[np.float64]
    """(S,) the readings from which the shadow set out"""


def new_skill(sensors: int, limits: SkillLimits | None) -> Skill:
    limits = limits or SkillLimits(np.full(sensors, 1e30), 0.0)
    return Skill(limits, np.zeros((4, sensors)), np.zeros(3), np.zeros(sensors))


def skill_memory(skill: Skill) -> dict[str, NDArray[Any]]:
    """It outlives episodes and acknowledgements too."""
    return {"skill.sums": skill.sums, "skill.record": skill.record}


@kernel
def _end_horizon(skill: Skill, steered: bool) -> None:
    """A strike for a miss or a width beyond its limit. One is taken back for a motion that was foreseen."""
    worst, missed, held, moved, foreseen, sums = -1.0, 0.0, 0.0, False, not steered, skill.sums
    for c in range(len(skill.start)):
        if sums[_COUNT, c] > 0.0:
            miss = max(sums[_MISSES, c], sums[_WIDTHS, c]) / sums[_COUNT, c]
            move = sums[_MOVES, c] / sums[_COUNT, c]
            worst, missed, held = max(worst, miss / skill.limits.miss[c] ** 2), missed + miss, held + move
            moved |= move > MOVED**2
            foreseen |= move > MOVED**2 and miss < _FORESEEN**2 * move
        for row in range(len(sums)):
            sums[row, c] = 0.0
    strikes = skill.record[_STRIKES]
    if (moved and missed < skill.limits.relative**2 * held) or (foreseen and 0.0 <= worst < _WELL_WITHIN**2):
        strikes -= 1.0
    elif worst > 1.0:
        strikes += 1.0
    elif worst >= 0.0:
        strikes -= _AT_REST
    skill.record[_TICKS], skill.record[_STRIKES] = 0.0, min(max(strikes, 0.0), _MOST_STRIKES)
    skill.record[_OUT] = strikes > 0.0 if skill.record[_OUT] else strikes > _TO_DISTRUST - 0.5


@kernel
def follow_shadow(prior: Prior, skill: Skill, track: Track, shadow: Shadow) -> None:
    """Straight after `keep_pace`."""
    for c in range(len(skill.start) if shadow.ticks[1] == len(prior.error) - 2 else 0):
        skill.start[c] = track.memory[c]


@kernel
def score_forecast(
    prior: Prior, skill: Skill, warmth: Warmth, track: Track, shadow: Shadow, steered: bool
) -> None:
    """After `compare_shadow`."""
    for c in range(len(skill.start)):
        if not math.isnan(warmth.shadow_miss[c]):
            reading, limit = track.reading[c], skill.limits.miss[c]
            skill.sums[_COUNT, c] += 1.0
            skill.sums[_MISSES, c] += min(abs(reading - shadow.activity.mean[c]), _WILDEST_MISS * limit) ** 2
            skill.sums[_WIDTHS, c] += min(warmth.shadow_width[c], _WILDEST_WIDTH * limit) ** 2
            skill.sums[_MOVES, c] += min(abs(reading - skill.start[c]), _WILDEST_MISS * limit) ** 2
    skill.record[_TICKS] += 1.0
    if skill.record[_TICKS] >= len(prior.error) - 1:
        _end_horizon(skill, steered)


@kernel
def is_useless(skill: Skill) -> bool:
    return skill.record[_OUT] > 0.0

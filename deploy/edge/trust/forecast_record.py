"""Whether the open-loop forecast, which is what a controller steers by, is still of any use.

A model that sees each reading is nearly right one tick ahead even with the motors off. So once in each horizon, the
open-loop errors and the forecast's width are compared with fixed limits in σ, which never adapt.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.linear import InputHistory, LinearModel
from softgate.edge.model.open_loop import OpenLoop
from softgate.edge.trust.temperature import TemperatureState

MOVED = 0.1  # σ
_WILDEST_MISS, _WILDEST_WIDTH = 10.0, 1.5  # limits
_WORSE_THAN_HOLDING, NO_LIMIT = 1.5, 1e30
_COUNT, _MISSES, _WIDTHS, _MOVES = range(4)
_TICKS, _STRIKES, _OUT, _UNTRIED = range(4)
_TO_DISTRUST, _MOST_STRIKES = 2.0, 6.0
_WELL_WITHIN, _FORESEEN = 0.7, 0.5  # of a limit, and of a move
_WITHIN = 1 / 15  # of a strike
_SHORTEST_TRIAL = 5  # an episode must last 1/5 of a horizon to test the forecast


class ForecastLimits(NamedTuple):
    miss: NDArray[np.float64]
    """(S,) the most that a forecast may miss by over a horizon, or be wide, as a root mean square in σ"""
    unmoved: NDArray[np.float64]
    """(S,) the most that it may miss by where holding the last reading would have done clearly better"""
    relative: float
    """A larger error still passes if, over all sensors, it is within this share of that of holding the readings."""


class ForecastRecord(NamedTuple):
    limits: ForecastLimits
    sums: NDArray[np.float64]
    """(4, S) over the horizon in progress"""
    record: NDArray[np.float64]
    """(4,) the ticks of that horizon; the strikes against the forecast; a flag, set from two strikes until none; and
    the ticks since an episode was last long enough to try a forecast"""
    start: NDArray[np.float64]
    """(S,) the readings from which the open-loop predictor started"""


def new_forecast_record(sensors: int, limits: ForecastLimits | None) -> ForecastRecord:
    limits = limits or ForecastLimits(np.full(sensors, NO_LIMIT), np.full(sensors, NO_LIMIT), 0.0)
    return ForecastRecord(limits, np.zeros((4, sensors)), np.zeros(4), np.zeros(sensors))


def skill_memory(skill: ForecastRecord) -> dict[str, NDArray[Any]]:
    """The arrays that a restart must keep. Neither a new episode nor an acknowledgement clears them."""
    return {"skill.sums": skill.sums, "skill.record": skill.record}


@kernel
def _strike(skill: ForecastRecord, more: float) -> None:
    strikes = skill.record[_STRIKES] + more
    skill.record[_STRIKES] = min(max(strikes, 0.0), _MOST_STRIKES)
    skill.record[_OUT] = strikes > 0.0 if skill.record[_OUT] else strikes > _TO_DISTRUST - 0.5


@kernel
def _end_horizon(skill: ForecastRecord, steered: bool) -> None:
    """A strike for a miss or a width beyond its limit. Only motion takes one back: any model is right at rest."""
    worst, missed, held, moved, foreseen, sums = -1.0, 0.0, 0.0, False, not steered, skill.sums
    for c in range(len(skill.start)):
        if sums[_COUNT, c] > 0.0:
            miss = max(sums[_MISSES, c], sums[_WIDTHS, c]) / sums[_COUNT, c]
            move = sums[_MOVES, c] / sums[_COUNT, c]
            worst, missed, held = max(worst, miss / skill.limits.miss[c] ** 2), missed + miss, held + move
            if sums[_MISSES, c] > _WORSE_THAN_HOLDING**2 * sums[_MOVES, c]:
                worst = max(worst, sums[_MISSES, c] / sums[_COUNT, c] / skill.limits.unmoved[c] ** 2)
            moved |= move > MOVED**2
            foreseen |= move > MOVED**2 and miss < _FORESEEN**2 * move
        for row in range(len(sums)):
            sums[row, c] = 0.0
    skill.record[_TICKS] = 0.0
    if (moved and missed < skill.limits.relative**2 * held) or (foreseen and 0.0 <= worst < _WELL_WITHIN**2):
        _strike(skill, -1.0)
    elif worst > 1.0:
        _strike(skill, 1.0)
    elif moved:
        _strike(skill, -_WITHIN)


@kernel
def follow_open_loop(
    linear: LinearModel, skill: ForecastRecord, history: InputHistory, open_loop: OpenLoop
) -> None:
    """Straight after `keep_pace`. A horizon of episodes that are all too short to try the forecast is a strike."""
    horizon = len(linear.error) - 1
    for c in range(len(skill.start) if open_loop.ticks[1] == horizon - 1 else 0):
        skill.start[c] = history.memory[c]
    if open_loop.ticks[0] > horizon // _SHORTEST_TRIAL or skill.limits.unmoved[0] >= NO_LIMIT:
        skill.record[_UNTRIED] = 0.0
    elif skill.record[_UNTRIED] < horizon:
        skill.record[_UNTRIED] += 1.0
    else:
        skill.record[_UNTRIED] = 0.0
        _strike(skill, 1.0)


@kernel
def score_forecast(
    linear: LinearModel,
    skill: ForecastRecord,
    temperature: TemperatureState,
    history: InputHistory,
    open_loop: OpenLoop,
    steered: bool,
) -> None:
    """Add this tick's open-loop errors to the record. Call it after `compare_open_loop`."""
    for c in range(len(skill.start)):
        if not math.isnan(temperature.open_loop_miss[c]):
            reading, limit = history.reading[c], skill.limits.miss[c]
            skill.sums[_COUNT, c] += 1.0
            skill.sums[_MISSES, c] += (
                min(abs(reading - open_loop.activations.mean[c]), _WILDEST_MISS * limit) ** 2
            )
            skill.sums[_WIDTHS, c] += min(temperature.open_loop_width[c], _WILDEST_WIDTH * limit) ** 2
            skill.sums[_MOVES, c] += min(abs(reading - skill.start[c]), _WILDEST_MISS * limit) ** 2
    skill.record[_TICKS] += 1.0
    if skill.record[_TICKS] >= len(linear.error) - 1:
        _end_horizon(skill, steered)


@kernel
def is_useless(skill: ForecastRecord) -> bool:
    return skill.record[_OUT] > 0.0

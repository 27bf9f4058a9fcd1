"""The temperature T: factors that widen each sensor's intervals as a healthy robot drifts from its model.

Every few seconds, log T += gain · (the share of readings outside their 90% intervals − 0.1). There is a T for the
next reading, which also divides the residuals behind surprise, and three for further ahead, which learn from the
open-loop predictor. The maintenance monitor sees none of them, so they cannot hide wear from it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel, shared
from softgate.edge.model.linear import NEVER, InputHistory, LinearModel
from softgate.edge.model.open_loop import OpenLoop

HOTTEST = (2.0, 8.0, 8.0, 8.0)
"""The highest T for each knot, or lead time. None goes below 1: the thresholds were fitted to the model as it is."""
_GAINS = (0.05, 0.1, 0.1, 0.1)
_KNOTS = len(HOTTEST)
_SLACK = 0.1  # the heat that changes nothing, so that a few unlucky seconds do not count
_MOST_HEAT = tuple(math.log(each) + _SLACK for each in HOTTEST)
_REACH, _OUTSIDE = 1.645, 0.1
_EVERY_S, _FEWEST_READINGS = 2.0, 8.0


class TemperatureState(NamedTuple):
    every: int
    """Ticks between updates; 0 for none."""
    temperature: NDArray[np.float64]
    """(knots, S): for the next reading, and for 1/9, 4/9 and the whole of the horizon"""
    heat: NDArray[np.float64]
    """(knots, S): log T plus the slack"""
    ticks: NDArray[np.int64]
    """(1,) since the last update"""
    seen: NDArray[np.float64]
    """(knots, S) readings since the last update"""
    outside: NDArray[np.float64]
    """(knots, S) those of them that were outside their intervals"""
    open_loop_miss: NDArray[np.float64]
    """(S,) this tick's reading less the open-loop forecast, in widened standard deviations; NaN if there is none"""
    open_loop_width: NDArray[np.float64]
    """(S,) the widened scale of that forecast, in σ"""


def new_temperature_state(sensors: int, rate_hz: float, recalibrate: bool) -> TemperatureState:
    every = max(round(_EVERY_S * rate_hz), 1) if recalibrate else 0
    heat, seen, outside = np.zeros((3, _KNOTS, sensors))
    return TemperatureState(
        every, np.ones_like(heat), heat, np.zeros(1, np.int64), seen, outside, *np.full((2, sensors), np.nan)
    )


def temperature_state_memory(state: TemperatureState) -> dict[str, NDArray[Any]]:
    """The arrays that a restart must keep. All zeros is a new robot."""
    return {f"warmth.{name}": getattr(state, name) for name in ("heat", "ticks", "seen", "outside")}


@shared
def update_temperature(state: TemperatureState) -> None:
    """Recompute the temperatures after `heat` has been changed from outside, as by restoring a state."""
    for (knot, c), heat in np.ndenumerate(state.heat):
        excess = min(max(heat - _SLACK, 0.0), _MOST_HEAT[knot] - _SLACK)
        state.temperature[knot, c] = math.exp(excess) if state.every else 1.0


Place = tuple[int, int, float]
"""The ticks by which a sensor's last reading is overdue, the knot below that, and the share of the one above."""
_NOWHERE = (-1, 0, 0.0)


@kernel
def _place(linear: LinearModel, sensor: int, age: int, last: Place) -> Place:
    """Most sensors are at the same place as the `last`, which spares a division and a root."""
    horizon = len(linear.error) - 1
    overdue = min(max(age - linear.interval[sensor], 0), horizon)
    if overdue == last[0]:
        return last
    place = (_KNOTS - 1) * math.sqrt(overdue / horizon)
    knot = min(int(place), _KNOTS - 2)
    return overdue, knot, place - knot


@kernel
def _between_knots(state: TemperatureState, sensor: int, place: Place) -> float:
    _, knot, above = place
    below = state.temperature[knot, sensor]
    return below + above * (state.temperature[knot + 1, sensor] - below)


@kernel
def temperature_at(linear: LinearModel, state: TemperatureState, sensor: int, age: int) -> float:
    return _between_knots(state, sensor, _place(linear, sensor, age, _NOWHERE))


@kernel
def compare_open_loop(
    linear: LinearModel, state: TemperatureState, history: InputHistory, open_loop: OpenLoop
) -> None:
    place = _NOWHERE
    for c in range(len(state.open_loop_miss)):
        age, freedom = open_loop.history.age[c], open_loop.activations.freedom[c]
        state.open_loop_miss[c] = np.nan
        if age < NEVER and not math.isnan(history.reading[c]):
            place = _place(linear, c, age, place)
            width = state.open_loop_width[c] = open_loop.activations.scale[c] * _between_knots(
                state, c, place
            )
            miss = history.reading[c] - open_loop.activations.mean[c]
            state.open_loop_miss[c] = miss / (width * math.sqrt(freedom / (freedom - 2.0)))


@kernel
def _tally(state: TemperatureState, knot: int, sensor: int, share: float, miss: float) -> None:
    state.seen[knot, sensor] += share
    state.outside[knot, sensor] += share * (abs(miss) > _REACH)


@kernel
def count_misses(
    linear: LinearModel, state: TemperatureState, residuals: NDArray[np.float64], open_loop: OpenLoop
) -> None:
    place = _NOWHERE
    for c in range(len(residuals)):
        if not math.isnan(residuals[c]):
            _tally(state, 0, c, 1.0, residuals[c] / state.temperature[0, c])
        if not math.isnan(state.open_loop_miss[c]):
            _, knot, above = place = _place(linear, c, open_loop.history.age[c], place)
            _tally(state, knot + 1, c, above, state.open_loop_miss[c])
            if knot:
                _tally(state, knot, c, 1.0 - above, state.open_loop_miss[c])


@kernel
def recalibrate(state: TemperatureState) -> None:
    """Count a tick, and update the temperatures if it is time."""
    state.ticks[0] += 1
    if state.ticks[0] < state.every:
        return
    state.ticks[0] = 0
    for knot in range(_KNOTS):
        for c in range(len(state.open_loop_miss)):
            if state.seen[knot, c] >= _FEWEST_READINGS:
                excess = state.outside[knot, c] / state.seen[knot, c] - _OUTSIDE
                heat = min(max(state.heat[knot, c] + _GAINS[knot] * excess, 0.0), _MOST_HEAT[knot])
                state.heat[knot, c], state.temperature[knot, c] = heat, math.exp(max(heat - _SLACK, 0.0))
                state.seen[knot, c] = state.outside[knot, c] = 0.0

"""Online recalibration: factors that widen each sensor's intervals as a healthy robot drifts from its model.

Every few seconds, log T += gain · (the share of readings outside their 90% intervals − 0.1). There is a T for the
next reading, which also divides the residuals behind surprise, and three for further ahead, which learn from the
shadow. The maintenance monitor sees none of them, so they cannot hide wear from it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.linear import NEVER, Prior, Track
from softgate.edge.model.open_loop import Shadow

HOTTEST = (2.0, 8.0, 8.0, 8.0)
"""By knot. None goes below 1: the thresholds were fitted to the model as it is."""
_GAINS = (0.05, 0.1, 0.1, 0.1)
_KNOTS = len(HOTTEST)
_SLACK = 0.1  # the heat that changes nothing, so that a few unlucky seconds do not count
_MOST_HEAT = tuple(math.log(each) + _SLACK for each in HOTTEST)
_REACH, _OUTSIDE = 1.645, 0.1
_EVERY_S, _FEWEST_READINGS = 2.0, 8.0


class Warmth(NamedTuple):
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
    shadow_miss: NDArray[np.float64]
    """(S,) this tick's reading less the shadow's forecast, in widened standard deviations; NaN if there is none"""
    shadow_width: NDArray[np.float64]
    """(S,) the widened scale of that forecast, in spreads"""


def new_warmth(sensors: int, rate_hz: float, recalibrate: bool) -> Warmth:
    every = max(round(_EVERY_S * rate_hz), 1) if recalibrate else 0
    heat, seen, outside = np.zeros((3, _KNOTS, sensors))
    return Warmth(
        every, np.ones_like(heat), heat, np.zeros(1, np.int64), seen, outside, *np.full((2, sensors), np.nan)
    )


def warmth_memory(warmth: Warmth) -> dict[str, NDArray[Any]]:
    """The arrays that a restart must keep. All zeros is a new robot. Call `follow_heat` after changing them."""
    return {f"warmth.{name}": getattr(warmth, name) for name in ("heat", "ticks", "seen", "outside")}


def follow_heat(warmth: Warmth) -> None:
    for (knot, c), heat in np.ndenumerate(warmth.heat):
        excess = min(max(heat - _SLACK, 0.0), _MOST_HEAT[knot] - _SLACK)
        warmth.temperature[knot, c] = math.exp(excess) if warmth.every else 1.0


@kernel
def _place(prior: Prior, sensor: int, age: int) -> tuple[int, float]:
    """The knot below the age of a sensor's last reading, and the share of the one above."""
    horizon = len(prior.error) - 1
    place = (_KNOTS - 1) * math.sqrt(min(max(age - prior.interval[sensor], 0), horizon) / horizon)
    knot = min(int(place), _KNOTS - 2)
    return knot, place - knot


@kernel
def temperature_at(prior: Prior, warmth: Warmth, sensor: int, age: int) -> float:
    knot, above = _place(prior, sensor, age)
    below = warmth.temperature[knot, sensor]
    return below + above * (warmth.temperature[knot + 1, sensor] - below)


@kernel
def compare_shadow(prior: Prior, warmth: Warmth, track: Track, shadow: Shadow) -> None:
    for c in range(len(warmth.shadow_miss)):
        age, freedom = shadow.track.age[c], shadow.activity.freedom[c]
        warmth.shadow_miss[c] = np.nan
        if age < NEVER and not math.isnan(track.reading[c]):
            width = warmth.shadow_width[c] = shadow.activity.scale[c] * temperature_at(prior, warmth, c, age)
            miss = track.reading[c] - shadow.activity.mean[c]
            warmth.shadow_miss[c] = miss / (width * math.sqrt(freedom / (freedom - 2.0)))


@kernel
def _tally(warmth: Warmth, knot: int, sensor: int, share: float, miss: float) -> None:
    warmth.seen[knot, sensor] += share
    warmth.outside[knot, sensor] += share * (abs(miss) > _REACH)


@kernel
def count_misses(prior: Prior, warmth: Warmth, residuals: NDArray[np.float64], shadow: Shadow) -> None:
    for c in range(len(residuals)):
        if not math.isnan(residuals[c]):
            _tally(warmth, 0, c, 1.0, residuals[c] / warmth.temperature[0, c])
        if not math.isnan(warmth.shadow_miss[c]):
            knot, above = _place(prior, c, shadow.track.age[c])
            _tally(warmth, knot + 1, c, above, warmth.shadow_miss[c])
            if knot:
                _tally(warmth, knot, c, 1.0 - above, warmth.shadow_miss[c])


@kernel
def recalibrate(warmth: Warmth) -> None:
    """Count a tick, and update the temperatures if it is time."""
    warmth.ticks[0] += 1
    if warmth.ticks[0] < warmth.every:
        return
    warmth.ticks[0] = 0
    for knot in range(_KNOTS):
        for c in range(len(warmth.shadow_miss)):
            if warmth.seen[knot, c] >= _FEWEST_READINGS:
                excess = warmth.outside[knot, c] / warmth.seen[knot, c] - _OUTSIDE
                heat = min(max(warmth.heat[knot, c] + _GAINS[knot] * excess, 0.0), _MOST_HEAT[knot])
                warmth.heat[knot, c], warmth.temperature[knot, c] = heat, math.exp(max(heat - _SLACK, 0.0))
                warmth.seen[knot, c] = warmth.outside[knot, c] = 0.0

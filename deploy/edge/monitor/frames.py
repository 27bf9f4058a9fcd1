"""The four views of each sensor that the control charts watch, averaged over *frames* of a tenth of a block.

    innovation   the next reading's residual: the quickest sign of a change in the dynamics
    forecast     the open-loop residual: a change that the filtered model would follow, and so hide
    level        the reading itself, which shows what is too slow for any forecast
    size         the square root of the amplitude of the open-loop residual's swings: a robot that has become erratic

Sensor noise is not wear, so the first and the last are divided by the innovations' own *roughness*.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.linear import NEVER, InputHistory, LinearModel, last_reading
from softgate.edge.model.open_loop import OpenLoop
from softgate.edge.model.wear_heads import WILDEST

VIEWS = ("innovation", "forecast", "level", "size")
INNOVATION, FORECAST, LEVEL, SIZE = range(len(VIEWS))
_VIEWS = len(VIEWS)
_BAND = (0.2, 1.0)  # blocks: the time constants of the band-pass filter for the size
_ROUGHNESS_PACE = 0.125  # as a share of the pace of surprise
_SLOW_READINGS = 4  # in a block
_FEWEST_READINGS = 3  # that the model must have seen before its misses count


class FrameState(NamedTuple):
    totals: NDArray[np.float64]
    """(2, views, S) of the frame in progress: sums, and counts"""
    views: NDArray[np.float64]
    """(views, S) the last frame's means; NaN where it had no data"""
    channels: NDArray[np.float64]
    """(S + C,) each sensor's level and each command at the end of that frame, in σ; NaN if not known"""
    usable: NDArray[np.bool_]
    """(1,) whether that frame was evidence"""
    previous: NDArray[np.float64]
    """(S,) the last innovation"""
    bands: NDArray[np.float64]
    """(2, S) the forecast residual through each of two low-pass filters"""
    roughness: NDArray[np.float64]
    """(S,) half the mean square of the steps between innovations: 1 if the model is right, whatever their bias"""


def new_frame_state(sensors: int, channels: int) -> FrameState:
    shape = len(VIEWS), sensors
    return FrameState(
        np.zeros((2, *shape)),
        np.zeros(shape),
        np.zeros(channels),
        np.zeros(1, np.bool_),
        np.zeros(sensors),
        np.zeros((2, sensors)),
        np.ones(sensors),
    )


@kernel
def _add(work: FrameState, view: int, sensor: int, value: float) -> None:
    work.totals[0, view, sensor] += value
    work.totals[1, view, sensor] += 1.0


@kernel
def _still_stands(linear: LinearModel, history: InputHistory, sensor: int) -> bool:
    """Whether the last reading is still the level: until the next is due, or while it is repeated as at rest."""
    age = history.age[sensor]
    resting = history.repeated[sensor] and (linear.rests[sensor] or age > linear.hold[sensor])
    return not history.doubted[sensor] and (resting or 0 < age < linear.interval[sensor])


@kernel
def add_tick(
    linear: LinearModel,
    work: FrameState,
    pace: NDArray[np.float64],
    innovations: NDArray[np.float64],
    history: InputHistory,
    silent: NDArray[np.int64],
    open_loop: OpenLoop,
    block: int,
) -> None:
    """A reading that jumped is left out, unless the sensor is so slow that real steps look like jumps.

    It then counts in the level, and makes the frame's innovation infinite.
    """
    filtered = open_loop.ticks[0] + open_loop.ticks[1] - len(linear.error) + 1
    for c in range(len(innovations)):
        reading = history.reading[c]
        if not math.isnan(reading):
            z = innovations[c]
            step, work.previous[c] = z - work.previous[c], z
            work.roughness[c] += _ROUGHNESS_PACE * pace[c] * (0.5 * step * step - work.roughness[c])
            calm = 1.0 / math.sqrt(max(work.roughness[c], 1.0))
            if open_loop.ticks[0] > _FEWEST_READINGS * linear.interval[c]:
                _add(work, INNOVATION, c, calm * z)
            if open_loop.history.age[c] < NEVER and filtered >= _FEWEST_READINGS * linear.interval[c]:
                miss = min(
                    max((reading - open_loop.activations.mean[c]) / open_loop.activations.scale[c], -WILDEST),
                    WILDEST,
                )
                _add(work, FORECAST, c, miss)
                for band in range(2):
                    keep = 1.0 - min(linear.interval[c] / (_BAND[band] * block), 1.0)
                    work.bands[band, c] = miss + keep * (work.bands[band, c] - miss)
                _add(work, SIZE, c, math.sqrt(calm * abs(work.bands[0, c] - work.bands[1, c])))
        elif history.jump[c] != 0.0 and (history.fresh[c] or block <= _SLOW_READINGS * linear.interval[c]):
            reading = history.shown[c]
            if not history.fresh[c]:
                _add(work, INNOVATION, c, np.inf)
        elif _still_stands(linear, history, c) and not silent[c]:
            reading = last_reading(linear, history, c)
        if math.isfinite(reading):
            _add(work, LEVEL, c, reading)


@kernel
def end_frame(work: FrameState, history: InputHistory) -> None:
    sensors = work.views.shape[1]
    for view in range(_VIEWS):
        for c in range(sensors):
            work.views[view, c] = work.totals[0, view, c] / work.totals[1, view, c]
            work.totals[0, view, c] = work.totals[1, view, c] = 0.0
    for c in range(len(work.channels)):
        if c < sensors:
            work.channels[c] = work.views[LEVEL, c]
        else:
            work.channels[c] = history.memory[c] if history.age[c] < NEVER else np.nan


@kernel
def keep_levels(work: FrameState) -> None:
    """While one sensor is stale, the model's residuals are off in the others too. Their levels are not."""
    for view in range(_VIEWS):
        for c in range(work.views.shape[1] if view != LEVEL else 0):
            work.views[view, c] = np.nan

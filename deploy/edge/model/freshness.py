"""Which values in a log are fresh readings. Training, validation and `Gate.step` all use this one kernel."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import driver, kernel, plain

Floats = NDArray[np.float64]

# A sentinel such as -999.9 must still match after a trip through float32.
_SENTINEL_TOLERANCE = 1e-7


def sentinel_table(sentinels: Sequence[Sequence[float]]) -> Floats:
    """Each sensor's sentinels as a (sensors, most sentinels) array, padded with NaN."""
    table = np.full((len(sentinels), max(map(len, sentinels), default=0)), np.nan)
    for row, values in zip(table, sentinels, strict=True):
        row[: len(values)] = values
    return table


@kernel
def is_value(value: float, sentinels: Floats, channel: int) -> bool:
    for k in range(sentinels.shape[1]):
        if abs(value - sentinels[channel, k]) <= _SENTINEL_TOLERANCE * abs(sentinels[channel, k]):
            return False
    return math.isfinite(value)


@kernel
def mark_fresh(row: Floats, sentinels: Floats, last: Floats, fresh: NDArray[np.bool_]) -> None:
    """Set `fresh` for one row, and keep each sensor's latest reading in `last` (NaN before the first).

    A value is not fresh if it is not finite, is a sentinel, repeats the last reading, or stands in one of the
    all-zero rows that loggers write before their first message.
    """
    started = False
    for c in range(len(row)):
        fresh[c] = is_value(row[c], sentinels, c) and row[c] != last[c]
        started |= not math.isnan(last[c]) or (fresh[c] and row[c] != 0.0)
    for c in range(len(row)):
        fresh[c] &= started
        if fresh[c]:
            last[c] = row[c]


@driver
def _mark_rows(sensors: Floats, sentinels: Floats) -> NDArray[np.bool_]:
    fresh = np.zeros(sensors.shape, np.bool_)
    last = np.full(sensors.shape[1], np.nan)
    for k in range(len(sensors)):
        mark_fresh(sensors[k], sentinels, last, fresh[k])
    return fresh


def fresh_readings(sensors: Floats, sentinels: Sequence[Sequence[float]]) -> NDArray[np.bool_]:
    """Mark the fresh readings of one episode, (ticks, sensors)."""
    table = sentinel_table(sentinels)
    if len(table) != sensors.shape[1]:
        raise ValueError(f"sentinels are given for {len(table)} sensors, but there are {sensors.shape[1]}")
    return _mark_rows(plain(sensors), table)

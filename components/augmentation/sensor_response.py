"""Shifting logged readings as the real sensors would have shown the shift.

The logs keep their own noise, so its spectrum and correlations are real. What is added lands on each sensor's own grid
of values, only when the sensor was read, and never on a dropout or a sentinel.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, held_values
from softgate.edge.model.freshness import fresh_readings

_FEWEST_LEVELS = 3
_OFF_GRID = 0.05
_SPARE_DECIMALS = 6


def grid_step(values: NDArray[np.float64]) -> float:
    """The quantum of which all differences are multiples, or 0 if the values lie on no grid."""
    gaps = np.diff(np.unique(values))
    if len(gaps) < _FEWEST_LEVELS:
        return 0.0
    step = float(np.median(gaps[gaps < 1.5 * gaps.min()]))
    near = gaps[gaps <= np.quantile(gaps, 0.9)] / step
    on_grid = np.median(near) < 100 and np.abs(near - np.rint(near)).max() < _OFF_GRID
    return float(f"{step:.9g}") if on_grid else 0.0


@dataclass(frozen=True)
class SensorResponse:
    """Each sensor's sentinels, quantisation and timing, which a shifted reading must respect."""

    sentinels: tuple[tuple[float, ...], ...]
    steps: tuple[float, ...]
    """Each sensor's quantum, or 0."""
    every_tick: tuple[bool, ...]
    """Whether a repeated value is a new reading that happens to be equal, and not a held one."""

    @staticmethod
    def of(sample: Corpus) -> "SensorResponse":
        sensors = np.concatenate([each.sensors for each in sample.episodes])
        fresh = np.concatenate([fresh_readings(each.sensors, sample.sentinels) for each in sample.episodes])
        steps = tuple(grid_step(sensors[fresh[:, c], c]) for c in range(sensors.shape[1]))
        quick = (fresh[1:] & fresh[:-1]).sum(axis=0) > 0.5 * fresh.sum(axis=0)
        return SensorResponse(sample.sentinels, steps, tuple((quick & (np.array(steps) > 0)).tolist()))

    def shifted(
        self, sensors: NDArray[np.float64], shift: NDArray[np.float64], rng: np.random.Generator
    ) -> NDArray[np.float64]:
        """`sensors` plus `shift`, both (ticks, S). Rounding is random, so a shift below one quantum survives."""
        fresh = fresh_readings(sensors, self.sentinels)
        shown = sensors == held_values(np.where(fresh, sensors, np.nan))
        result = sensors.copy()
        for c in np.flatnonzero(shift.any(axis=0)):
            step, read = self.steps[c], shown[:, c] if self.every_tick[c] else fresh[:, c]
            amount = shift[read, c]
            values = sensors[read, c] + amount
            if step:
                quanta = np.floor(amount / step + rng.random(len(amount)))
                decimals = _SPARE_DECIMALS - math.floor(math.log10(step))
                moved = np.round(sensors[read, c] + quanta * step, decimals)
                values = np.where(quanta == 0, sensors[read, c], moved)
            result[shown[:, c], c] = values[np.cumsum(read)[shown[:, c]] - 1]
        return result

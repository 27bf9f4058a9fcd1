"""From a statistic to alarms: a plain limit or a CUSUM, with its threshold set by false alarms an hour.

Each column x of a table is averaged over `pool` blocks and standardised as on the healthy robot. A CUSUM keeps

    g = max(0, g + min(x, 4) - allowance)

and a plain limit keeps g = max(0, x). The alarm sounds when any g passes the threshold, in units of that column's
usual healthy excursion, so that no wild column decides the threshold for the rest.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.benchmark.wear.signals import pooled
from softgate.components.benchmark.wear.statistics import Table
from softgate.edge.compiling import long_driver, plain

FEWEST_ALARMS = 3
"""A threshold is extrapolated when the healthy logs are too short to hold this many alarms at the rate wanted."""
_CLIP = 4.0
_QUIET_BLOCKS = 20  # alarms that follow this closely count as one
_TAIL_ALARMS = (2, 10)
_FOLDS = 3
_HALVINGS = 12


@long_driver
def _excursions(steps: Table, memory: float) -> NDArray[np.float64]:
    """(3, K): the sum of each g, the sum of its squares, and its highest value."""
    g, out = np.zeros(steps.shape[1]), np.zeros((3, steps.shape[1]))
    for t in range(len(steps)):
        for k in range(len(g)):
            g[k] = max(memory * g[k] + steps[t, k], 0.0)
            out[0, k] += g[k]
            out[1, k] += g[k] * g[k]
            out[2, k] = max(out[2, k], g[k])
    return out


@long_driver
def _alarms(steps: Table, memory: float, threshold: float, quiet: int, most: int) -> NDArray[np.int64]:
    """The first `most` rows that raise an alarm. Each alarm clears the evidence."""
    g, found, count, t = np.zeros(steps.shape[1]), np.empty(most, np.int64), 0, 0
    while t < len(steps) and count < most:
        over = False
        for k in range(len(g)):
            g[k] = max(memory * g[k] + steps[t, k], 0.0)
            over |= g[k] > threshold
        if over:
            found[count], g[:] = t, 0.0
            count, t = count + 1, t + quiet
        t += 1
    return found[:count]


@dataclass(frozen=True)
class Chart:
    pool: int
    allowance: float | None
    """In standard deviations; None for a plain limit."""
    centre: NDArray[np.float32]
    scale: NDArray[np.float32]
    reach: NDArray[np.float32]
    """(K,) the usual size of a healthy excursion of g"""
    threshold: float = math.inf

    @classmethod
    def fit(cls, healthy: Table, pool: int, allowance: float | None, alarms: float) -> "Chart":
        """The chart that is expected to raise `alarms` false alarms in as many blocks as `healthy` has."""
        means = pooled(healthy, pool)
        chart = cls._standardised(means, pool, allowance)
        steps = chart._steps(means)
        if alarms >= FEWEST_ALARMS:
            return replace(chart, threshold=chart._lowest(steps, round(alarms)))
        if allowance is not None:
            # A CUSUM adds up the error in a mean that short logs gave it, so each fold is given the others' mean.
            for fold in np.array_split(np.arange(len(means)), _FOLDS):
                others = cls._standardised(np.delete(means, fold, axis=0), pool, allowance)
                steps[fold] = others._steps(means[fold])
        # Alarms thin out exponentially as the threshold rises, at the pace that lower thresholds show.
        few, many = _TAIL_ALARMS
        high, low = chart._lowest(steps, few), chart._lowest(steps, many)
        rise = (high - low) * math.log((few + 0.5) / alarms) / math.log((many + 0.5) / (few + 0.5))
        return replace(chart, threshold=max(high + rise, chart._lowest(steps, round(alarms))))

    @classmethod
    def _standardised(cls, means: Table, pool: int, allowance: float | None) -> "Chart":
        centre, scale = means.mean(axis=0, dtype=float), np.maximum(means.std(axis=0, dtype=float), 1e-6)
        chart = cls(pool, allowance, *np.array([centre, scale, np.ones(len(scale))], np.float32))
        total, squares, _ = _excursions(chart._steps(means), chart._memory)
        return replace(chart, reach=np.maximum(squares / np.maximum(total, 1e-9), 1.0).astype(np.float32))

    def alarms(self, table: Table) -> NDArray[np.int64]:
        """How many blocks had passed at each alarm."""
        steps = self._steps(pooled(table, self.pool))
        return (self._run(steps, self.threshold, len(steps)) + 1) * self.pool

    @property
    def _memory(self) -> float:
        return float(self.allowance is not None)

    def _steps(self, means: Table) -> Table:
        x = (means - self.centre) / self.scale
        steps = x if self.allowance is None else np.minimum(x, _CLIP) - self.allowance
        return plain(steps / self.reach, np.float32)

    def _run(self, steps: Table, threshold: float, most: int) -> NDArray[np.int64]:
        return _alarms(steps, self._memory, threshold, _QUIET_BLOCKS // self.pool, most)

    def _lowest(self, steps: Table, alarms: int) -> float:
        """The lowest threshold with no more than so many alarms."""
        low, high = 0.0, float(_excursions(steps, self._memory)[2].max()) * (1 + 1e-6)
        for _ in range(_HALVINGS if alarms else 0):
            middle = (low + high) / 2
            low, high = (
                (middle, high) if len(self._run(steps, middle, alarms + 1)) > alarms else (low, middle)
            )
        return high

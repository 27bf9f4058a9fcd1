"""Figures over episodes, with 95% intervals from resampling them. Ratios keep the episodes paired."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from softgate.components.benchmark.closed_loop.outcomes import Outcomes

_RESAMPLES, _TAILS = 4000, (0.025, 0.975)
_SOUND = ("healthy", "ageing")


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def _resampled(statistic: Callable[..., np.ndarray], *columns: ArrayLike) -> Figure:
    arrays = np.array(columns, np.float64)
    picks = np.random.default_rng(0).integers(arrays.shape[1], size=(_RESAMPLES, arrays.shape[1]))
    low, high = np.quantile(statistic(*arrays[:, picks]), _TAILS, method="nearest")
    return Figure(float(statistic(*arrays)), float(low), float(high))


def mean(values: ArrayLike) -> Figure:
    return _resampled(lambda each: each.mean(axis=-1), values)


def ratio(above: ArrayLike, below: ArrayLike) -> Figure:
    """Of the sums. Nothing over nothing counts as 1."""

    def of_sums(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        top, bottom = above.sum(axis=-1), below.sum(axis=-1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(top == bottom, 1.0, top / bottom)

    return _resampled(of_sums, above, below)


def failures(outcomes: Outcomes) -> Figure:
    """Their number, with the exact binomial interval."""
    count, total = sum(each.failed for each in outcomes), len(outcomes)
    low, high = stats.binomtest(count, total).proportion_ci()
    return Figure(count, total * low, total * high)


def needless_fallbacks(outcomes: Outcomes) -> Figure:
    """The percentage of the time that a robot with nothing wrong but age spends in fallback."""
    return mean([100 * each.fallback_share for each in outcomes if each.condition in _SOUND])

"""Figures with the uncertainty that short, correlated logs leave in them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

_MOST_BATCHES = 20
_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are each one-sided 95% bounds, or None where the data cannot give one."""

    value: float
    low: float | None
    high: float | None

    def root(self) -> "Estimate":
        low, high = (None if each is None else math.sqrt(max(each, 0.0)) for each in (self.low, self.high))
        return Estimate(math.sqrt(self.value), low, high)


def batch_count(independent: float, length: int) -> int:
    """How many batches a series is cut into, so that they are as good as unrelated."""
    return int(min(independent, _MOST_BATCHES, length))


def t_margin(standard_error: float, batches: int) -> float:
    """From a figure to its one-sided 95% bound."""
    return float(special.stdtrit(batches - 1, _CONFIDENCE) * standard_error)


def ratio_of_sums(above: ArrayLike, below: ArrayLike, independent: float) -> Estimate:
    """Σ above / Σ below over a series in time order that holds about `independent` unrelated stretches.

    The error comes from batch means, which stay honest when neighbours are correlated.
    """
    above, below = np.asarray(above, np.float64), np.asarray(below, np.float64)
    total = max(float(below.sum()), np.finfo(float).tiny)
    value = float(above.sum()) / total
    batches = batch_count(independent, len(above))
    if batches < 2:
        return Estimate(value, None, None)
    deviations = [each.sum() for each in np.array_split(above - value * below, batches)]
    margin = t_margin(float(np.std(deviations, ddof=1)) * math.sqrt(batches) / total, batches)
    return Estimate(value, value - margin, value + margin)


def poisson_rate(count: int, exposure: float) -> Estimate:
    """Events for each unit of exposure, with exact bounds."""
    low = special.gammaincinv(count, 1 - _CONFIDENCE) if count else 0.0
    return Estimate(
        count / exposure, float(low) / exposure, float(special.gammaincinv(count + 1, _CONFIDENCE)) / exposure
    )

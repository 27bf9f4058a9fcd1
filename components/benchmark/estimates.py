"""Figures with the uncertainty that short logs, and runs that differ, leave in them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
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


def t_margin(standard_error: float, batches: int, figures: int = 1) -> float:
    """From a figure to its one-sided 95% bound, which holds for so many `figures` at once."""
    return float(special.stdtrit(batches - 1, 1 - (1 - _CONFIDENCE) / figures) * standard_error)


class Sampling(NamedTuple):
    """Where a series in time order came from."""

    independent: float
    """How many unrelated stretches it holds, if its runs are all alike."""
    units: NDArray[np.int64] | None = None
    """Each entry's unit of chance: its day, or its run."""
    figures: int = 1
    """How many figures the worst will be picked from."""


def _jackknifed(
    above: NDArray[np.float64], below: NDArray[np.float64], units: NDArray[np.int64], figures: int
) -> float:
    """The margin from leaving out each unit in turn; 0 for one unit."""
    top, bottom = (np.bincount(units, each) for each in (above, below))
    top, bottom = top[bottom > 0], bottom[bottom > 0]
    if len(bottom) < 2:
        return 0.0
    without = (top.sum() - top) / np.maximum(bottom.sum() - bottom, np.finfo(float).tiny)
    return t_margin(math.sqrt((len(bottom) - 1) * without.var()), len(bottom), figures)


def ratio_of_sums(above: ArrayLike, below: ArrayLike, sampling: Sampling | float) -> Estimate:
    """Σ above / Σ below over a series in time order.

    Real runs differ more than the stretches of one run do, so the bounds come from resampling whole runs or days. Batch
    means over time give their least width, and all of it for a single run.
    """
    above, below = np.asarray(above, np.float64), np.asarray(below, np.float64)
    independent, units, figures = sampling if isinstance(sampling, Sampling) else Sampling(sampling)
    total = max(float(below.sum()), np.finfo(float).tiny)
    value = float(above.sum()) / total
    batches = batch_count(independent, len(above))
    if batches < 2:
        return Estimate(value, None, None)
    deviations = [each.sum() for each in np.array_split(above - value * below, batches)]
    margin = t_margin(float(np.std(deviations, ddof=1)) * math.sqrt(batches) / total, batches, figures)
    margin = max(margin, 0.0 if units is None else _jackknifed(above, below, units, figures))
    return Estimate(value, value - margin, value + margin)


def poisson_rate(count: int, exposure: float) -> Estimate:
    """Events for each unit of exposure, with exact bounds."""
    low = special.gammaincinv(count, 1 - _CONFIDENCE) if count else 0.0
    return Estimate(
        count / exposure, float(low) / exposure, float(special.gammaincinv(count + 1, _CONFIDENCE)) / exposure
    )

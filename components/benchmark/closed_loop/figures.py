"""Figures over episodes, with 95% intervals from resampling them. Ratios keep the episodes paired."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from softgate.components.benchmark.closed_loop.card import Figure

_RESAMPLES, _AT_ONCE, _TAILS = 4000, 100, (0.025, 0.975)


def _resampled(statistic: Callable[..., np.ndarray], *columns: ArrayLike) -> Figure:
    arrays = np.array(columns, np.float64)
    rng, size = np.random.default_rng(0), arrays.shape[1]
    drawn = [
        statistic(*arrays[:, rng.integers(size, size=(_AT_ONCE, size))])
        for _ in range(_RESAMPLES // _AT_ONCE)
    ]
    low, high = np.quantile(drawn, _TAILS, method="nearest")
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


def count(events: Sequence[bool]) -> Figure:
    """With the exact binomial interval."""
    hits, total = sum(events), len(events)
    low = special.betaincinv(hits, total - hits + 1, _TAILS[0]) if hits else 0.0
    high = special.betaincinv(hits + 1, total - hits, _TAILS[1]) if hits < total else 1.0
    return Figure(hits, total * float(low), total * float(high))

"""Statistics of errors by the age of the last reading, which is to say by forecast horizon."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_FEWEST = 50


def age_bins(age: NDArray[np.integer], scored: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """The scored rows, grouped by doublings of their age. A group too small to measure joins the next."""
    rows = np.flatnonzero(scored)
    doubling = np.floor(np.log2(np.maximum(age[rows], 1))).astype(int)
    bins: list[NDArray[np.intp]] = []
    for level in np.unique(doubling):
        if bins and len(bins[-1]) < _FEWEST:
            bins[-1] = np.r_[bins[-1], rows[doubling == level]]
        else:
            bins.append(rows[doubling == level])
    if len(bins) > 1 and len(bins[-1]) < _FEWEST:
        bins[-2:] = [np.concatenate(bins[-2:])]
    return bins


def by_age(
    age: NDArray[np.integer],
    values: NDArray[np.floating],
    horizon: int,
    statistic: Callable[[NDArray[np.float64]], float],
) -> NDArray[np.float64]:
    """A positive statistic of `values` (ticks, S) as a table (horizon + 1, S), interpolated on log scales.

    NaN values are left out, and a sensor with none left gets 1.
    """
    table = np.ones((horizon + 1, values.shape[1]))
    log_ages = np.log(np.maximum(np.arange(horizon + 1), 1))
    for c in range(values.shape[1]):
        if bins := age_bins(age[:, c], np.isfinite(values[:, c])):
            knots = [np.log(np.maximum(age[rows, c], 1)).mean() for rows in bins]
            levels = [max(statistic(values[rows, c].astype(np.float64)), 1e-12) for rows in bins]
            table[:, c] = np.exp(np.interp(log_ages, knots, np.log(levels)))
    return table

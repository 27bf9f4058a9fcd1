"""Bounds on figures that come from a few runs, which may share their rows."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from scipy import special

from softgate.components.benchmark.estimates import Estimate

Item = TypeVar("Item")

_DOUBT = 0.05
_RESAMPLES = 200
_FEWEST = 3


def share(hits: Sequence[bool], independent: float = math.inf) -> Estimate:
    """Exact binomial bounds, for a sample that is worth `independent` unrelated runs at the most."""
    if not len(hits):
        return Estimate(math.nan, None, None)
    value, count = float(np.mean(hits)), min(len(hits), independent)
    yes, no = value * count, (1 - value) * count
    low = special.betaincinv(yes, no + 1, _DOUBT) if yes else 0.0
    return Estimate(value, float(low), float(special.betaincinv(yes + 1, no, 1 - _DOUBT) if no else 1.0))


def resampled(
    figure: Callable[[Sequence[Item]], float], items: Sequence[Item], independent: float = math.inf
) -> Estimate:
    """Bootstrap bounds. Each resample has only as many items as the sample is worth."""
    value, size = figure(items), int(min(len(items), independent))
    if size < _FEWEST:
        return Estimate(value, None, None)
    picks = np.random.default_rng(0).integers(len(items), size=(_RESAMPLES, size))
    figures = [figure([items[i] for i in each]) for each in picks]
    low, high = np.quantile(figures, (_DOUBT, 1 - _DOUBT), method="nearest").tolist()
    return Estimate(value, min(low, value), max(high, value))

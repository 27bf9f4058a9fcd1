"""The units that count as independent samples: days if the logs show three, else runs, else stretches of a run."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

STRETCH_BLOCKS = 40
PRIOR_UNITS = 2
"""How many units the other charts' variation counts for, beside a chart's own."""
FEWEST_UNITS = 3
_WITHIN_A_RUN = 2.5


class Units(NamedTuple):
    each: NDArray[np.int64]
    """Each row's unit, from 0."""
    apart: bool
    """False for stretches."""


def units_of(days: NDArray[Any], runs: NDArray[Any], stretches: NDArray[np.int64]) -> Units:
    for labels in (days, runs):
        if len((found := np.unique(labels, return_inverse=True))[0]) >= FEWEST_UNITS:
            return Units(found[1], True)
    return Units(np.unique(stretches, return_inverse=True)[1], False)


def reach(shown: ArrayLike, apart: bool, chance: ArrayLike) -> NDArray[np.float64]:
    """How many standard deviations a new unit exceeds with that `chance`, when `shown` units measured the deviation.

    What stretches of one run differ by is mostly noise, which the tests' own limits allow for.
    """
    if not apart:
        return np.full(np.shape(shown), _WITHIN_A_RUN)
    return -special.stdtrit(np.round(np.asarray(shown), 1) + PRIOR_UNITS, np.asarray(chance))

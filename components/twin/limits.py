"""Range checks for what goes into the simulator, whose compiled kernel checks nothing."""

import math
import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.edge.errors import InputError


@dataclass(frozen=True)
class Limits:
    """A closed range, and how a message words it."""

    low: float
    high: float
    wording: str

    def check(self, name: str, values: ArrayLike) -> NDArray[np.float64]:
        """Return a contiguous copy of `values`, or raise if any is outside the range or NaN."""
        try:
            array = np.array(values, dtype=np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be a number or an array of numbers: {error}.") from None
        inside = (array >= self.low) & (array <= self.high)
        if not inside.all():
            raise InputError(f"{name} must be {self.wording}, not {array[~inside][0]:g}.")
        return array


_LARGEST = sys.float_info.max
FINITE = Limits(-_LARGEST, _LARGEST, "finite")
NON_NEGATIVE = Limits(0.0, _LARGEST, "finite and at least 0")
POSITIVE = Limits(math.ulp(0.0), _LARGEST, "finite and above 0")
FRACTION = Limits(0.0, 1.0, "between 0 and 1")


def check_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= int(seed) < 2**64:
        raise InputError(f"A seed must be a whole number from 0 to 2**64 - 1, not {seed!r}.")
    return int(seed)

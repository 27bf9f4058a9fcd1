"""The prior, which is uniform in a box, and the coordinates z in which it is a standard normal.

    θ = low + (high − low) · Φ(z)

Every belief is a density over z. So none leaks out of the box, and a parameter that no probe shows stays uniform.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from softgate.components.asbi.mixture import Floats, Mixture
from softgate.edge.errors import InputError

_EDGE = 1e-12


def numbers(name: str, values: ArrayLike) -> Floats:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}.") from None


@dataclass(frozen=True, eq=False)
class Box:
    low: Floats
    high: Floats

    @classmethod
    def checked(cls, low: ArrayLike, high: ArrayLike) -> "Box":
        low, high = np.atleast_1d(numbers("low", low), numbers("high", high))
        if low.shape != high.shape or low.ndim != 1 or not low.size:
            raise InputError(
                f"low and high have shapes {low.shape} and {high.shape}. Give each one number for each parameter."
            )
        if wrong := np.flatnonzero(~(np.isfinite(low) & np.isfinite(high) & (low < high))).tolist():
            raise InputError(
                f"Parameter {wrong[0]} has the bounds {low[wrong[0]]:g} and {high[wrong[0]]:g}. "
                "Give finite bounds, with low under high."
            )
        return cls(low, high)

    @property
    def prior(self) -> Mixture:
        return Mixture.normal(np.zeros(len(self.low)), np.eye(len(self.low)))

    def theta(self, z: Floats) -> Floats:
        return (self.low + (self.high - self.low) * special.ndtr(z)).clip(self.low, self.high)

    def log_density(self, belief: Mixture, theta: Floats) -> Floats:
        """Of `theta` (n, d), in the parameters' own units."""
        share = (theta - self.low) / (self.high - self.low)
        z = special.ndtri(share.clip(_EDGE, 1 - _EDGE))
        density = belief.log_density(z) - self.prior.log_density(z) - np.log(self.high - self.low).sum()
        return np.where(((share >= 0) & (share <= 1)).all(axis=1), density, -np.inf)

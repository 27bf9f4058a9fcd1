"""A belief that is Gaussian in some parameters themselves, and cut off at their bounds.

Probes pin parameters down along nearly straight lines, which z bends, most of all near a bound. With few parameters
a mixture has the components to follow that. With many it has not, and rules out truths that lie near a bound.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from softgate.components.asbi.mixture import Floats, Mixture

Mask = NDArray[np.bool_]
_DRAWS = 40_000
_LEAST_INSIDE = 0.01


def flatten(z: Floats, flat: Mask) -> Floats:
    """The `flat` parameters become shares of their ranges, and the others stay in z."""
    return np.where(flat, special.ndtr(z), z)


@dataclass(frozen=True, eq=False)
class FlatMixture(Mixture):
    """Its means and roots are in flattened coordinates. Like any belief, it is drawn from and evaluated in z."""

    flat: Mask
    """(d,)"""

    @property
    def is_usable(self) -> bool:
        return self._share_inside >= _LEAST_INSIDE

    @cached_property
    def _share_inside(self) -> float:
        return len(self._inside(_DRAWS, np.random.default_rng(0))) / _DRAWS

    def _inside(self, tries: int, rng: np.random.Generator) -> Floats:
        points = Mixture.sample(self, tries, rng)
        shares = points[:, self.flat]
        return points[((shares > 0) & (shares < 1)).all(axis=1)]

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        points = np.empty((0, len(self.flat)))
        while len(points) < count:
            tries = min(int((count - len(points)) / self._share_inside) + 10, _DRAWS)
            points = np.r_[points, self._inside(tries, rng)]
        points[:, self.flat] = special.ndtri(points[:, self.flat])
        return points[:count]

    def log_density(self, points: Floats) -> Floats:
        stretch = -(np.square(points[:, self.flat]) + np.log(2 * np.pi)).sum(axis=1) / 2
        return Mixture.log_density(self, flatten(points, self.flat)) + stretch - np.log(self._share_inside)

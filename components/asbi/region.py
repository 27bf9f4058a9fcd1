"""Where the next stage simulates: the part of the belief that the stages so far could not rule out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softgate.components.asbi.beliefs import Floats, Mask, Mixture, flatten
from softgate.components.asbi.sampling import walk

_CLOUD, _DRAWS = 8000, 20_000
_MISSED = 2e-4  # the posterior's mass outside the region
_WIDER, _AIMED = 1.2, 0.8
_LEAST_KEPT, _MOST_KEPT = 0.02, 0.8
FEW, _MANY = 3, 8  # parameters, between which the draws in a region's middle go from hundreds to a handful
_UNFENCING = 1.5  # 1 by the theory; the rest is for the network's overfitting
_LEAST_PRECISION = 0.5  # the share that is kept in any direction


@dataclass(frozen=True, eq=False)
class Region:
    """A belief truncated to where the posterior lies, by contours of earlier estimates (the fences).

    Inside, it is still proportional to the belief, so what is learnt exactly from its draws needs no correction.
    """

    belief: Mixture
    fences: tuple[tuple[Mixture, float], ...] = ()
    """Inside, each density's logarithm is at or above its level."""
    cloud: Floats | None = None
    """Draws from within the fences."""

    def holds(self, z: Floats) -> NDArray[np.bool_]:
        inside = np.ones(len(z), np.bool_)
        for density, level in reversed(self.fences):
            inside[inside] = density.log_density(z[inside]) >= level
        return inside

    def log_density(self, z: Floats) -> Floats:
        """Up to a constant."""
        density, inside = np.full(len(z), -np.inf), self.holds(z)
        density[inside] = self.belief.log_density(z[inside])
        return density

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        if self.cloud is None:
            return self.belief.sample(count, rng)
        rows = np.resize(rng.permutation(len(self.cloud)), max(count, len(self.cloud) // 8))
        return walk(self.cloud[rows], self.log_density, rng)[:count]

    def aimed(self, posterior: Mixture, count: int, rng: np.random.Generator) -> Floats:
        """Draws from about the posterior, and some from all over the region. Only a likelihood may learn from them."""
        near = Mixture(posterior.weights, posterior.means, _WIDER * posterior.roots).sample(count, rng)
        near = near[self.holds(near)][: round(_AIMED * count)]
        return np.r_[near, self.sample(count - len(near), rng)][rng.permutation(count)]

    def unfenced(self, posterior: Mixture, flat: Mask, rng: np.random.Generator) -> Mixture:
        """Widen a posterior that a network has learnt from this region's flattened draws.

        With many parameters nearly every draw lies near the fence. The network then takes the region for a narrow
        Gaussian prior, and is too sure of an observation in its middle. This takes that prior's precision off again.
        """
        share = np.clip((posterior.means.shape[1] - FEW) / (_MANY - FEW), 0, 1)
        if self.cloud is None or not share:
            return posterior
        fenced, whole = (
            np.linalg.inv(np.cov(flatten(z, flat).T)) for z in (self.cloud, self.belief.sample(_DRAWS, rng))
        )
        added = _UNFENCING * share * (fenced - whole)
        sizes, axes = np.linalg.eigh(posterior.roots.mT @ added @ posterior.roots)
        kept = np.clip(1 - sizes, _LEAST_PRECISION, 1)
        return Mixture(posterior.weights, posterior.means, posterior.roots @ axes / np.sqrt(kept)[:, None])

    def narrowed(self, posterior: Mixture, rng: np.random.Generator) -> "Region":
        """Itself, if there is little to cut. It never shrinks so far at once that a wrong `posterior` costs much."""
        wide = Mixture(posterior.weights, posterior.means, _WIDER * posterior.roots)
        cloud = self.belief.sample(_CLOUD, rng) if self.cloud is None else self.cloud
        density = wide.log_density(cloud)
        level = min(
            np.quantile(wide.log_density(wide.sample(_DRAWS, rng)), _MISSED),
            np.quantile(density, 1 - _LEAST_KEPT),
        )
        if np.mean(density >= level) > _MOST_KEPT:
            return self
        fenced = Region(self.belief, (*self.fences, (wide, float(level))))
        kept = cloud[density >= level]
        return Region(self.belief, fenced.fences, walk(np.resize(kept, cloud.shape), fenced.log_density, rng))

"""Mixtures of Gaussians with full covariances: the form of every belief."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_JITTER = 1e-10


def root_of(covariance: Floats) -> Floats:
    """A Cholesky factor, also where rounding or a constant column has made the covariance singular."""
    jitter = np.diag(_JITTER * covariance.diagonal() + np.finfo(float).tiny)
    return np.asarray(np.linalg.cholesky(covariance + jitter), np.float64)


def scatter_of(deviations: Floats) -> Floats:
    """The covariance of (n, d) deviations about zero."""
    return deviations.T @ deviations / len(deviations)


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Floats
    """(components,)"""
    means: Floats
    """(components, d)"""
    roots: Floats
    """(components, d, d): a component's covariance is root @ root.T"""

    @classmethod
    def normal(cls, mean: Floats, root: Floats) -> "Mixture":
        return cls(np.ones(1), mean[None], root[None])

    @cached_property
    def _whiteners(self) -> Floats:
        return np.asarray(np.linalg.inv(self.roots), np.float64).transpose(0, 2, 1)

    @cached_property
    def _peaks(self) -> Floats:
        volumes = np.linalg.slogdet(self.roots)[1] + self.means.shape[1] / 2 * np.log(2 * np.pi)
        return np.log(self.weights) - volumes

    @property
    def covariance(self) -> Floats:
        apart = self.means - self.weights @ self.means
        each = self.roots @ self.roots.transpose(0, 2, 1) + apart[:, :, None] * apart[:, None]
        return np.tensordot(self.weights, each, 1)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        points = rng.standard_normal((count, self.means.shape[1]))
        for index, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            points[chosen == index] = mean + points[chosen == index] @ root.T
        return points

    def log_density(self, points: Floats) -> Floats:
        white = (points - self.means[:, None]) @ self._whiteners
        terms = self._peaks[:, None] - np.einsum("knd,knd->kn", white, white) / 2
        top = terms.max(axis=0)
        return top + np.log(np.exp(terms - top).sum(axis=0))

    def moved(self, shift: Floats, root: Floats) -> "Mixture":
        """The distribution of shift + root @ point."""
        return Mixture(self.weights, shift + self.means @ root.T, root @ self.roots)

    def with_tail(self, share: float, width: float) -> "Mixture":
        """Give `share` of the mass to one Gaussian that is `width` times as wide as the whole."""
        mean, wide = self.weights @ self.means, width * root_of(self.covariance)
        return Mixture(
            np.r_[(1 - share) * self.weights, share], np.r_[self.means, [mean]], np.r_[self.roots, [wide]]
        )

"""Distributions over the parameters θ: the uniform prior, and the Gaussian mixtures (beliefs) that follow it.

Every belief is a density over z, where θ = low + (high − low) · Φ(z) and the prior is a standard normal. So no mass
leaves the bounds, and a parameter that no probe reveals stays uniform. Where the prior is log-uniform, the same holds
of the logarithms.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from softgate.edge.errors import InputError

Floats = NDArray[np.float64]

_JITTER = 1e-10

Mask = NDArray[np.bool_]
_DRAWS = 40_000
_LEAST_INSIDE = 0.01  # the share of a `FlatMixture` that must lie within the bounds
_EDGE = 1e-12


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


def flatten(z: Floats, flat: Mask) -> Floats:
    """The `flat` parameters become shares of their ranges, and the others stay in z."""
    return np.where(flat, special.ndtr(z), z)


@dataclass(frozen=True, eq=False)
class FlatMixture(Mixture):
    """A belief that is Gaussian in the `flat` parameters themselves, and truncated at their bounds.

    Probes pin parameters down along nearly straight lines, which z bends, most of all near a bound. With many
    parameters a mixture has too few components to follow that, and rules out true values near a bound. The means and
    roots are in flattened coordinates, but like any belief it is sampled and evaluated in z.
    """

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


def numbers(name: str, values: ArrayLike) -> Floats:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}.") from None


def _marks(name: str, given: ArrayLike | None, count: int) -> Mask:
    marks = np.zeros(count, np.bool_) if given is None else np.atleast_1d(np.asarray(given, object))
    if marks.shape != (count,) or not all(isinstance(each, bool | np.bool_) for each in marks):
        raise InputError(f"{name} is {given!r}. Give True or False for each of the {count} parameters.")
    return marks.astype(np.bool_)


@dataclass(frozen=True, eq=False)
class Box:
    """The parameters' prior. Each field is (d,)."""

    low: Floats
    high: Floats
    log: Mask
    """Uniform in the logarithm."""
    nuisance: Mask
    """Drawn for each simulation, and not inferred: z has no place for these."""

    @classmethod
    def checked(
        cls, low: ArrayLike, high: ArrayLike, log: ArrayLike | None = None, nuisance: ArrayLike | None = None
    ) -> "Box":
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
        box = cls(low, high, _marks("log", log, len(low)), _marks("nuisance", nuisance, len(low)))
        if wrong := np.flatnonzero(box.log & (low <= 0)).tolist():
            raise InputError(
                f"Parameter {wrong[0]} is log-uniform, and its lower bound is {low[wrong[0]]:g}. Give one above 0."
            )
        if not box.inferred:
            raise InputError("Every parameter is a nuisance, so nothing is left to infer. Unmark one.")
        return box

    @property
    def inferred(self) -> int:
        """The length of z."""
        return int(np.sum(~self.nuisance))

    @property
    def prior(self) -> Mixture:
        return Mixture.normal(np.zeros(self.inferred), np.eye(self.inferred))

    def _even(self, theta: Floats) -> Floats:
        """On the scale on which the prior is uniform."""
        return np.where(self.log, np.log(np.maximum(theta, np.finfo(float).tiny)), theta)

    def share(self, theta: Floats) -> Floats:
        """(..., d): how far along its range each parameter lies, on the prior's own scale."""
        return (self._even(theta) - self._even(self.low)) / (self._even(self.high) - self._even(self.low))

    def theta(self, z: Floats, rng: np.random.Generator | None = None) -> Floats:
        """(n, d). The nuisances are drawn with `rng`, and without one lie at their medians."""
        share = np.full((len(z), len(self.low)), 0.5)
        share[:, ~self.nuisance] = special.ndtr(z)
        if rng:
            share[:, self.nuisance] = rng.random((len(z), len(self.low) - self.inferred))
        theta = self._even(self.low) + (self._even(self.high) - self._even(self.low)) * share
        theta[:, self.log] = np.exp(theta[:, self.log])
        return theta.clip(self.low, self.high)

    def log_density(self, belief: Mixture, theta: Floats) -> Floats:
        """Of `theta` (n, d), in the parameters' own units."""
        z = special.ndtri(self.share(theta)[:, ~self.nuisance].clip(_EDGE, 1 - _EDGE))
        volume = np.log(self._even(self.high) - self._even(self.low)).sum()
        stretch = self._even(theta)[:, self.log].sum(axis=1)
        density = belief.log_density(z) - self.prior.log_density(z) - volume - stretch
        return np.where(((theta >= self.low) & (theta <= self.high)).all(axis=1), density, -np.inf)

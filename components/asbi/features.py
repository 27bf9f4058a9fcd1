"""From observations of any size and scale to a few well-scaled numbers."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from softgate.components.asbi.mixture import Floats

FEW = 24
"""Up to this many values go to a network as they are. More are taken for a series, and compressed."""
_LAGS = (1, 2, 4, 8, 16)
_PLAIN = 4.0  # spreads, within which scaling is linear
_EXACT_RANK = 256


def _roughness(x: Floats) -> Floats:
    """(n, features): each channel's variance, and its mean squared change over some lags, as logarithms.

    A noise level or a time constant shows in these, and in no linear function of the series.
    """
    series = x.reshape(len(x), x.shape[1], -1)
    changes = [series[:, lag:] - series[:, :-lag] for lag in _LAGS if 4 * lag <= series.shape[1]]
    powers = np.concatenate([series.var(axis=1), *(np.square(each).mean(axis=1) for each in changes)], axis=1)
    return np.log(powers + np.finfo(float).tiny)


def squash(values: Floats) -> Floats:
    """Leave ordinary values as they are, and pull outliers in."""
    size = np.abs(values)
    return np.where(size > _PLAIN, np.sign(values) * (_PLAIN + np.log1p(np.abs(size - _PLAIN))), values)


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: Floats
    spread: Floats
    weight: Floats
    """A series' few measures of roughness count for more than its many samples, or compression would lose them."""

    @staticmethod
    def _columns(x: Floats) -> Floats:
        flat = x.reshape(len(x), -1)
        return np.c_[flat, _roughness(x)] if x.shape[1] > FEW else flat

    @classmethod
    def of(cls, x: Floats) -> "Scaling":
        columns, samples = cls._columns(x), x[0].size
        low, centre, high = np.quantile(columns, (0.16, 0.5, 0.84), axis=0)
        spread = np.where(high > low, (high - low) / 2, columns.std(axis=0))
        constant = np.ptp(columns, axis=0) <= 1e-12 * np.abs(centre)
        weight, extra = np.ones(len(centre)), len(centre) - samples
        weight[samples:] = max(np.sqrt(samples / max(extra, 1)) / 2, 1.0)
        return cls(centre, np.where(constant, 1e-6 * np.abs(centre) + 1e-9, spread), weight)

    def __call__(self, x: Floats) -> Floats:
        return self.weight * squash((self._columns(x) - self.centre) / self.spread)


def decompose(centred: Floats, rank: int = _EXACT_RANK) -> tuple[Floats, Floats, Floats]:
    """The leading part of a singular value decomposition, without the directions in which nothing varies."""
    if min(centred.shape) > _EXACT_RANK:
        left, sizes, right = randomized_svd(centred, rank, n_iter=2, random_state=0)
    else:
        left, sizes, right = np.linalg.svd(centred, full_matrices=False)
    kept = min(int(np.sum(sizes > 1e-9 * sizes[0])), rank)
    return left[:, :kept], sizes[:kept], right[:kept]


@dataclass(frozen=True, eq=False)
class Compression:
    """The leading principal components, each with a variance of 1."""

    mean: Floats
    axes: Floats
    """(components, features)"""
    spreads: Floats

    @classmethod
    def of(cls, features: Floats, count: int = FEW) -> "Compression":
        mean = features.mean(axis=0)
        _, sizes, axes = decompose(features - mean, count)
        return cls(mean, axes, sizes / np.sqrt(len(features)))

    def __call__(self, features: Floats) -> Floats:
        return (features - self.mean) @ self.axes.T / self.spreads

    def left_out(self, features: Floats) -> Floats:
        """(n,): the size of what the components do not hold."""
        return np.linalg.norm(features - self.mean - (self(features) * self.spreads) @ self.axes, axis=1)

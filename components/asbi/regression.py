"""The linear, Gaussian part of a conditional density. The network learns only what this leaves over."""

from dataclasses import dataclass

import numpy as np

from softgate.components.asbi.features import decompose
from softgate.components.asbi.mixture import Floats, root_of, scatter_of

_PENALTIES = np.logspace(-10, 2, 25)  # times the number of rows
_LEAST_IF_WIDE = 1e-4  # with about as many columns as rows, less leaves only rounding in the residuals


@dataclass(frozen=True, eq=False)
class Regression:
    """target ≈ offset + given @ slopes + root @ white noise"""

    offset: Floats
    slopes: Floats
    root: Floats

    def predict(self, given: Floats) -> Floats:
        return self.offset + given @ self.slopes

    def whiten(self, residuals: Floats) -> Floats:
        return np.asarray(np.linalg.solve(self.root, residuals.T), np.float64).T


def regress(given: Floats, target: Floats) -> tuple[Regression, Floats]:
    """Ridge regression, and each row's residual when it is left out, which is as large as a new row's will be.

    All targets share one penalty, or a combination of them that is known exactly would be blurred.
    """
    count, centre, mean = len(given), given.mean(axis=0), target.mean(axis=0)
    left, sizes, right = decompose(given - centre)
    along, squares = left.T @ (target - mean), np.square(left)

    def left_out(penalty: float) -> Floats:
        kept = sizes**2 / (sizes**2 + penalty)
        leverage = 1 / count + squares @ kept
        return (target - mean - left @ (kept[:, None] * along)) / (1 - leverage)[:, None]

    def root(residuals: Floats) -> Floats:
        # A pinch of the diagonal keeps few rows from claiming thin directions, and does not hide real ones from many.
        scatter = scatter_of(residuals)
        return root_of(scatter + np.diag(scatter.diagonal()) * (target.shape[1] / count) ** 2)

    penalties = count * _PENALTIES[_LEAST_IF_WIDE * (2 * len(sizes) > count) <= _PENALTIES]
    penalty = min(penalties, key=lambda each: np.log(root(left_out(each)).diagonal()).sum())
    slopes, residuals = right.T @ ((sizes / (sizes**2 + penalty))[:, None] * along), left_out(penalty)
    return Regression(mean - centre @ slopes, slopes, root(residuals)), residuals

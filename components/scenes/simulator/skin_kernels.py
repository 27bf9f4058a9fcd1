"""Splats follow their few nearest clusters, for when no gradient is wanted."""

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.jit import compiled


@compiled
def carry(
    parents: NDArray, shares: NDArray, moves: NDArray, rest: NDArray, spreads: NDArray, means: NDArray,
    covariances: NDArray,
) -> None:  # fmt: skip
    """Fill `means` and `covariances`. A row of `moves` is a cluster's deformation and then its shift: 12 numbers."""
    own, half = np.empty(12, moves.dtype), np.empty(3, moves.dtype)
    for i in range(len(rest)):
        for k in range(12):
            own[k] = 0.0
        for n in range(parents.shape[1]):
            parent, share = parents[i, n], shares[i, n]
            for k in range(12):
                own[k] += share * moves[parent, k]
        for row in range(3):
            a, b, c = own[3 * row], own[3 * row + 1], own[3 * row + 2]
            means[i, row] = a * rest[i, 0] + b * rest[i, 1] + c * rest[i, 2] + own[9 + row]
            for k in range(3):
                half[k] = a * spreads[i, 0, k] + b * spreads[i, 1, k] + c * spreads[i, 2, k]
            for k in range(3):
                covariances[i, row, k] = (
                    half[0] * own[3 * k] + half[1] * own[3 * k + 1] + half[2] * own[3 * k + 2]
                )
        means[i, 2] = max(means[i, 2], 0.0)

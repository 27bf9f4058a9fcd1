"""How far apart two sets of points lie, when they come in pairs and neighbouring pairs are correlated.

With X from the model and Y from the robot, the distance is the energy distance over its largest possible value:

    (2 E|X - Y| - E|X - X'| - E|Y - Y'|) / (2 E|X - Y|)

It is 0 when the two distributions are the same, and nears 1 as they part. The series is cut into blocks, and only
points of different blocks, half a block or more apart, are compared: neither the pairing nor the correlation biases it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.spatial.distance import cdist

from softgate.components.benchmark.estimates import Estimate, batch_count, t_margin

_SHUFFLES = 2000
_FEWEST_BLOCKS = 3
_SMALLEST_SCALE = 0.1  # of the median: a feature that hardly varies would otherwise decide everything


@dataclass(frozen=True)
class Distance:
    estimate: Estimate
    floor: float
    """Real against real: the mean distance between two halves of the robot's own points, split by blocks."""
    p_value: float
    """Of the test that the distributions are the same, by swapping model and robot in whole blocks."""
    blocks: int


def _standardised(points: NDArray[np.float64], real: NDArray[np.float64]) -> NDArray[np.float64]:
    scale = real.std(axis=0)
    least = _SMALLEST_SCALE * np.median(scale[scale > 0]) if scale.any() else 1.0
    return points / np.maximum(scale, least)


def _share(cross: NDArray[np.float64], within: NDArray[np.float64]) -> NDArray[np.float64]:
    return (cross - within) / np.maximum(cross, np.finfo(float).tiny)


def paired_distance(
    model: NDArray[np.float64], real: NDArray[np.float64], independent: float, rng: np.random.Generator
) -> Distance:
    """Both are (pairs, features) in time order, and hold about `independent` unrelated stretches."""
    model, real = _standardised(model, real), _standardised(real, real)
    measurable = batch_count(independent, len(real))
    blocks = max(measurable, 2)
    starts = np.arange(blocks) * len(real) // blocks

    def by_block(distances: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.add.reduceat(np.add.reduceat(distances, starts, axis=0), starts, axis=1)

    order = np.arange(len(real))
    far, other_block = np.abs(order[:, None] - order) > len(real) / blocks / 2, 1 - np.eye(blocks)
    one_way, among_real = cdist(model, real), cdist(real, real)
    cross = by_block(far * (one_way + one_way.T)) * other_block
    within = by_block(far * (cdist(model, model) + among_real)) * other_block
    value = float(_share(cross.sum(), within.sum()))
    estimate = Estimate(max(value, 0.0), None, None)
    if measurable >= _FEWEST_BLOCKS:
        jackknife = _share(cross.sum() - 2 * cross.sum(axis=0), within.sum() - 2 * within.sum(axis=0))
        margin = t_margin(math.sqrt((blocks - 1) * jackknife.var()), blocks)
        estimate = Estimate(estimate.value, max(value - margin, 0.0), max(value + margin, 0.0))

    # Swapping a block flips the sign of all its terms.
    signs, terms = rng.choice([-1.0, 1.0], (_SHUFFLES, blocks)), cross - within
    as_large = ((signs @ terms) * signs).sum(axis=1) >= terms.sum() - 1e-9 * cross.sum()
    floor = _floor(by_block(among_real), np.diff(starts, append=len(real)), rng)
    return Distance(estimate, floor, float((1 + as_large.sum()) / (1 + _SHUFFLES)), blocks)


def _floor(sums: NDArray[np.float64], sizes: NDArray[np.intp], rng: np.random.Generator) -> float:
    """`sums` (blocks, blocks) adds up the distances between the points of each two blocks."""
    first = rng.permuted(np.tile(np.arange(len(sizes)) % 2, (_SHUFFLES, 1)), axis=1)
    a, b = (half / (half @ sizes)[:, None] for half in (first, 1 - first))
    return float(
        _share(2 * ((a @ sums) * b).sum(axis=1), ((a @ sums) * a + (b @ sums) * b).sum(axis=1)).mean()
    )


def pooled_distance(parts: Sequence[Distance]) -> Distance:
    """The mean over folds. Its bounds are as wide as the folds differ, and no narrower than their own allow."""
    if len(parts) == 1:
        return parts[0]
    values = np.array([each.estimate.value for each in parts])
    own = [each.estimate.high - each.estimate.value for each in parts if each.estimate.high is not None]
    margin = t_margin(values.std(ddof=1) / math.sqrt(len(parts)), len(parts))
    margin, value = max(margin, float(np.linalg.norm(own)) / len(parts)), float(values.mean())
    return Distance(
        Estimate(value, max(value - margin, 0.0), value + margin),
        float(np.mean([each.floor for each in parts])),
        float(
            special.chdtrc(2 * len(parts), -2 * np.log([each.p_value for each in parts]).sum())
        ),  # Fisher's
        sum(each.blocks for each in parts),
    )

"""Pareto fronts, and the hypervolume by which they are compared."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from softgate.components.supervisor.search.problem import Point, Problem


def undominated(costs: NDArray[np.float64]) -> list[int]:
    """The rows of (n, costs) that no other row matches or beats in every cost; of equal rows, the first."""
    kept: list[int] = []
    for index in np.lexsort(costs.T[::-1]).tolist():
        if not (costs[kept] <= costs[index]).all(axis=1).any():
            kept.append(index)
    return kept


def hypervolume(costs: NDArray[np.float64]) -> float:
    """The share of the unit cube that some row of (n, 3) beats in every cost."""
    rows = costs.clip(0, 1)[np.argsort(costs[:, 0])]
    levels, volume = np.unique(np.r_[rows[:, 2], 1.0]), 0.0
    for level, depth in zip(levels, np.diff(levels), strict=False):
        first, second, _ = rows[rows[:, 2] <= level].T
        volume += depth * float(np.diff(first, append=1.0) @ (1 - np.minimum.accumulate(second)))
    return float(volume)


def costs_of(problem: Problem, points: Iterable[Point]) -> NDArray[np.float64]:
    return np.reshape([problem.costs(problem.figures(point)) for point in points], (-1, 3))


def front(problem: Problem, points: Iterable[Point]) -> list[Point]:
    """Of the points that are within the problem's limits."""
    within = [point for point in points if not problem.excess(problem.figures(point))]
    return [within[index] for index in undominated(costs_of(problem, within))]

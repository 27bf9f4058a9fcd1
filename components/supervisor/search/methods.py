"""Ways to spend a number of evaluations on the lattice. Each returns the distinct points that it tried."""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from softgate.components.supervisor.search.problem import AXES, SHAPE, Point, Problem

SIZE = math.prod(SHAPE)
_REPLICAS = 8
_HEAT, _COUPLING = 0.003, 0.25
_TUNNELLING = (0.2, 0.02)  # the share of moves at the start, and at the end
_SCATTER, _PATIENCE = 40, 1


def sweep(problem: Problem) -> list[Point]:
    """The points that vary only `hedge_share`, which moves both thresholds. The other axes stay nearest the fit."""
    trust, easing = problem.fitted.thresholds.trust, problem.fitted.thresholds.easing
    fitted = {"band": trust.fallback / trust.hedge, "release": easing.release, "hold_s": easing.hold_s}
    rest = [int(np.abs(AXES[name] - value).argmin()) for name, value in fitted.items()]
    return [(level, *rest) for level in range(SHAPE[0])]


def grid(problem: Problem, budget: int, rng: np.random.Generator) -> list[Point]:
    """The fullest even grid within the budget, of about the lattice's proportions, at a random offset."""

    def merit(counts: tuple[int, ...]) -> float:
        shares = np.divide(counts, SHAPE)
        return math.prod(counts) * (shares.min() / shares.max()) ** 0.25

    counts = max(
        (each for each in product(*(range(1, n + 1) for n in SHAPE)) if math.prod(each) <= budget), key=merit
    )
    axes = [
        ((np.arange(k) + rng.random()) * n / k).astype(int).tolist()
        for k, n in zip(counts, SHAPE, strict=True)
    ]
    return list(product(*axes))


def random_search(problem: Problem, budget: int, rng: np.random.Generator) -> list[Point]:
    return [tuple(map(int, np.unravel_index(index, SHAPE))) for index in rng.permutation(SIZE)[:budget]]


def _move(point: Point, tunnel: bool, rng: np.random.Generator) -> Point:
    """A step to a neighbour, or a tunnelling move: Cauchy leaps along every axis, which pass through any barrier."""
    steps = np.zeros(len(SHAPE))
    if tunnel:
        steps = rng.standard_cauchy(len(SHAPE)) * SHAPE / 8
    else:
        steps[rng.integers(len(SHAPE))] = rng.choice((-1, 1))
    return tuple(np.rint(point + steps).clip(0, np.subtract(SHAPE, 1)).astype(int).tolist())


class _Record:
    """The points tried, and the front among them. Going over a limit adds to every cost."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.costs: dict[Point, NDArray[np.float64]] = {}
        self.front: list[Point] = []
        self._front_costs = np.zeros((0, 3))

    def energy(self, point: Point) -> float:
        """How far behind the front the point is: 0 on it. A new point is evaluated."""
        if point not in self.costs:
            self.costs[point] = costs = self._problem.penalised(point)
            if not (self._front_costs <= costs).all(axis=1).any():
                kept = np.flatnonzero((costs > self._front_costs).any(axis=1))
                self.front = [*(self.front[index] for index in kept), point]
                self._front_costs = np.vstack([self._front_costs[kept], costs])
        return float((self.costs[point] - self._front_costs).min(axis=1).max())

    def leader(self, rng: np.random.Generator) -> Point:
        """The front's furthest point from the worst corner, in a random direction, so chosen by its hypervolume."""
        reach = (1 - self._front_costs) / np.abs(rng.normal(size=3))
        return self.front[int(reach.min(axis=1).argmax())]


def anneal(problem: Problem, budget: int, rng: np.random.Generator) -> list[Point]:
    """Path-integral annealing: a ring of replicas, whose energy is their distance behind the front found so far.

    As the transverse field falls, tunnelling grows rare and neighbouring replicas are drawn together. A replica that
    has stopped adding to the front starts again from a point on it.
    """

    def strain(point: Point, k: int) -> float:
        return float(np.sum(np.abs(np.subtract([ring[k - 1], ring[(k + 1) % len(ring)]], point)) / SHAPE))

    record, budget = _Record(problem), min(budget, SIZE)
    for point in random_search(problem, min(budget, _SCATTER), rng):
        record.energy(point)
    ring, idle, k = [record.leader(rng) for _ in range(_REPLICAS)], [0] * _REPLICAS, 0
    while (known := len(record.costs)) < budget:
        done, k = known / budget, (k + 1) % _REPLICAS
        moved = _move(ring[k], rng.random() < float(np.interp(done, (0, 1), _TUNNELLING)), rng)
        energy = record.energy(moved)
        rise = (energy - record.energy(ring[k])) / (_HEAT * (1 - done))
        if rise + _COUPLING * done * (strain(moved, k) - strain(ring[k], k)) < rng.exponential():
            ring[k] = moved
        idle[k] = 0 if len(record.costs) > known and not energy else idle[k] + 1
        if idle[k] > _PATIENCE:
            ring[k], idle[k] = record.leader(rng), 0
    return list(record.costs)


METHODS = {"annealing": anneal, "grid": grid, "random": random_search}

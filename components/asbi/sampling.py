"""Drawing from a density that can only be evaluated."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from softgate.components.asbi.beliefs import Floats

LogDensity = Callable[[Floats], Floats]
# A step of `walk` moves a point by about 1/√d of the cloud's width. With too few, the cloud stays in clumps about its
# starting points, a network overfits to those, and the posterior is too sure.
_STEPS, _STEPS_PER_PARAMETER = 24, 12
_JUMP_EVERY = 8
_SHORTEST = 0.03
_MOST_STAGES = 30


def walk(points: Floats, log_density: LogDensity, rng: np.random.Generator, steps: int = 0) -> Floats:
    """Metropolis steps along the differences of other points, which have the density's shape already.

    A whole difference can carry a point to another mode. Short ones follow a thin, bent ridge.
    """
    start, points, density = points, points.copy(), log_density(points)
    count, size = points.shape
    for step in range(1, (steps or max(_STEPS, _STEPS_PER_PARAMETER * (size - 1))) + 1):
        length = 1.7 / np.sqrt(size) * _SHORTEST ** rng.random((count, 1)) ** 2 if step % _JUMP_EVERY else 1.0
        tried = points + length * np.subtract(*start[rng.integers(count, size=(2, count))])
        there = log_density(tried)
        taken = there - density > -rng.exponential(size=count)
        points[taken], density[taken] = tried[taken], there[taken]
    return points


def temper(
    points: Floats,
    log_prior: LogDensity,
    log_likelihood: LogDensity,
    rng: np.random.Generator,
    steps: int = 8,
) -> Floats:
    """From draws of the prior to draws of the posterior, in stages that each keep half of the effective sample."""
    power = 0.0
    for stage in range(1, _MOST_STAGES + 1):
        likelihood, rest = log_likelihood(points), 1.0 - power

        def surplus(rise: float, likelihood: Floats = likelihood) -> float:
            return 1 / np.square(special.softmax(rise * likelihood)).sum() - len(likelihood) / 2

        last = stage == _MOST_STAGES or surplus(rest) >= 0
        rise = rest if last else optimize.brentq(surplus, 0.0, rest)
        power += rise

        def tempered(z: Floats, power: float = power) -> Floats:
            return log_prior(z) + power * log_likelihood(z)

        points = walk(
            rng.choice(points, len(points), p=special.softmax(rise * likelihood)), tempered, rng, steps
        )
        if last:
            break
    return points

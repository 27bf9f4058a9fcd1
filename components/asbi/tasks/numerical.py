"""The numerical model of the ASBI paper (arXiv 2510.15331).

    x = θ1 · exp(3 − ξ) + θ2 · ξ + N(0, 1)

It is linear and Gaussian, so its exact posterior and information gain are known.
"""

import numpy as np
from scipy import special, stats

from softgate.components.asbi.beliefs import Floats
from softgate.components.asbi.tasks.task import Task

TRUTH = np.array([-3.0, 1.0])
_BOUND = 5.0


def design(actions: Floats) -> Floats:
    """(n, 2): x's mean is this times θ."""
    return np.c_[np.exp(3 - actions), actions]


def simulate(theta: Floats, action: Floats, rng: np.random.Generator) -> Floats:
    return (design(action) * theta).sum(axis=1, keepdims=True) + rng.standard_normal((len(theta), 1))


NUMERICAL = Task(
    simulate, ("θ1", "θ2"), np.full(2, -_BOUND), np.full(2, _BOUND), np.linspace(-5, 5, 21)[:, None]
)


def exact_posterior(actions: Floats, observations: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, 2) draws. θ2 comes from a fine grid, and given that θ1 is a truncated Gaussian."""
    first, second = design(actions).T
    grid, spread = np.linspace(-_BOUND, _BOUND, 20_001), 1 / np.linalg.norm(first)
    rest = observations.ravel() - grid[:, None] * second
    mean = rest @ first * spread**2
    low, high = (-_BOUND - mean) / spread, (_BOUND - mean) / spread
    inside = np.maximum(special.ndtr(high) - special.ndtr(low), np.finfo(float).tiny)
    weights = special.softmax(np.log(inside) - np.square(rest - mean[:, None] * first).sum(axis=1) / 2)
    rows = rng.choice(len(grid), count, p=weights)
    return np.c_[stats.truncnorm.rvs(low[rows], high[rows], mean[rows], spread, random_state=rng), grid[rows]]


def reproduction_error(
    theta: Floats, action: float, rng: np.random.Generator, truth: Floats = TRUTH
) -> float:
    """The mean of |x(θ) − x(truth)| with fresh noise on both sides, so it cannot be under 2/√π = 1.13."""
    actions = np.full((len(theta), 1), action)
    return float(np.abs(simulate(theta, actions, rng) - simulate(truth + 0 * theta, actions, rng)).mean())

"""Test problems of five parameters or more whose likelihood is known, and so their exact posterior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softgate.components.asbi.beliefs import Floats
from softgate.components.asbi.sampling import temper, walk
from softgate.components.asbi.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Solved:
    """A task with one action, and the log-likelihood of parameters (n, d) for one observation."""

    task: Task
    log_likelihood: Callable[[Floats, Floats], Floats]

    def posterior(self, observed: Floats, count: int, rng: np.random.Generator) -> Floats:
        """(count, d) draws, by tempering and then a long walk."""
        box = self.task.box
        prior = box.prior

        def likelihood(z: Floats) -> Floats:
            return self.log_likelihood(box.theta(z), observed)

        z = temper(prior.sample(count, rng), prior.log_density, likelihood, rng, 24)
        for _ in range(4):
            z = walk(z, lambda z: prior.log_density(z) + likelihood(z), rng, 40)
        return box.theta(z)


def _slcp(theta: Floats, action: Floats, rng: np.random.Generator) -> Floats:
    first, second = rng.standard_normal((2, len(theta), 4))
    tie = np.tanh(theta[:, 4:])
    white = np.stack([first, tie * first + np.sqrt(1 - tie**2) * second], axis=2)
    return (theta[:, None, :2] + theta[:, None, 2:4] ** 2 * white).reshape(-1, 8)


def _slcp_likelihood(theta: Floats, observed: Floats) -> Floats:
    spreads, tie = theta[:, 2:4] ** 2 + 1e-12, np.tanh(theta[:, 4])
    first, second = ((observed.reshape(4, 2) - theta[:, None, :2]) / spreads[:, None]).T
    squares = (first**2 + (second - tie * first) ** 2 / (1 - tie**2)).sum(axis=0)
    return -squares / 2 - 4 * np.log(spreads).sum(axis=1) - 2 * np.log1p(-(tie**2))


SLCP = Solved(
    Task(_slcp, ("θ1", "θ2", "θ3", "θ4", "θ5"), np.full(5, -3.0), np.full(5, 3.0), np.zeros((1, 1))),
    _slcp_likelihood,
)
"""Four draws of a Gaussian with the mean (θ1, θ2), the spreads θ3² and θ4², and the correlation tanh θ5: four modes."""

_POSES = np.array([[0.0, 0.3, 0.3], [0.8, -1.2, 0.4], [-0.5, 1.4, 1.0], [1.5, 0.6, -1.5], [0.3, -0.4, -1.1]])
_CAMERA_M, _FREEDOM = 0.01, 3


def _tips(theta: Floats) -> Floats:
    tips = (theta[:, None, :3] * np.exp(1j * (_POSES + theta[:, None, 3:]).cumsum(axis=2))).sum(axis=2)
    return np.c_[tips.real, tips.imag]


def _arm(theta: Floats, action: Floats, rng: np.random.Generator) -> Floats:
    return _tips(theta) + _CAMERA_M * rng.standard_t(_FREEDOM, (len(theta), 2 * len(_POSES)))


def _arm_likelihood(theta: Floats, observed: Floats) -> Floats:
    return -(_FREEDOM + 1) / 2 * np.log1p(((observed - _tips(theta)) / _CAMERA_M) ** 2 / _FREEDOM).sum(axis=1)


ARM = Solved(
    Task(
        _arm,
        (*(f"length {n}, m" for n in "123"), *(f"offset {n}, rad" for n in "123")),
        np.repeat([0.1, -0.8], 3),
        np.repeat([0.5, 0.8], 3),
        np.zeros((1, 1)),
    ),
    _arm_likelihood,
)
"""A planar arm's tip in five poses, seen by a camera whose errors have heavy tails."""

_TICKS, _RATE_HZ, _FLOOR = 1000, 100.0, 0.3
_HZ = np.fft.rfftfreq(_TICKS, 1 / _RATE_HZ)


def _spectrum(theta: Floats) -> Floats:
    power = np.full((len(theta), len(_HZ)), _FLOOR**2)
    for hz, damping, force in (theta.T[:3, :, None], theta.T[3:, :, None]):
        ratio = np.square(_HZ / hz)
        power += force**2 / ((1 - ratio) ** 2 + 4 * damping**2 * ratio)
    return power


def _vibration(theta: Floats, action: Floats, rng: np.random.Generator) -> Floats:
    white = np.fft.rfft(rng.standard_normal((len(theta), _TICKS)))
    return np.fft.irfft(white * np.sqrt(_spectrum(theta)))


def _vibration_likelihood(theta: Floats, observed: Floats) -> Floats:
    power, seen = _spectrum(theta), np.abs(np.fft.rfft(observed)) ** 2 / _TICKS
    return -(np.log(power) + seen / power) @ np.r_[0.5, np.ones(len(_HZ) - 2), 0.5]


VIBRATION = Solved(
    Task(
        _vibration,
        tuple(f"{name} {n}" for n in "12" for name in ("frequency", "damping", "force")),
        np.array([2.0, 0.03, 0.5, 12.0, 0.03, 0.2]),
        np.array([8.0, 0.3, 3.0, 35.0, 0.3, 1.5]),
        np.zeros((1, 1)),
        log=np.ones(6, np.bool_),
    ),
    _vibration_likelihood,
)
"""1,000 readings of two resonances that noise excites. The series is periodic, so Whittle's likelihood is exact."""

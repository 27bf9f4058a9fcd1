"""A tiny robot that two tendons move, and a user's twin of it. The robot hardens as it bends, and the twin does not."""

import numpy as np

from softgate.components.twin.interface import Parameter, Twin
from softgate.edge.faults import Fault

RATE_HZ, NOISE = 20.0, 0.01
TRUTH = [1.1, 0.9, 0.3, 0.0]


class Pulleys(Twin):
    rate_hz = RATE_HZ
    commands = ("tendon_b", "tendon_a")  # both are in another order than the logs'
    sensors = ("y", "unlogged", "x")
    parameters = {  # noqa: RUF012
        "stiffness_a": Parameter(low=0.25, high=4, log=True, unit="N/m", part="left"),
        "stiffness_b": Parameter(low=0.25, high=4, log=True, unit="N/m", part="right"),
        "pace": Parameter(low=0.1, high=0.6, nominal=0.3),
        "load": Parameter(low=-0.02, high=0.02, nuisance=True),
    }
    faults = (Fault("stiffness", "left"), Fault("stiffness", "right"))

    def __init__(self, gain=1.0, hardening=0.0):
        self.gain, self.hardening = gain, hardening

    def start(self, theta, rng):
        return Batch(self, theta)


class Batch:
    def __init__(self, twin, theta):
        self.twin, self.theta, self.bend = twin, theta, np.zeros((len(theta), 2))

    def read(self):
        a, b = self.twin.gain * self.bend.T
        return np.c_[b + 0.3 * a + self.theta[:, 3], a * b, a - 0.3 * b]

    def step(self, commands, wear):
        stiffness = self.theta[:, :2] * (1 + wear) * (1 + self.twin.hardening * self.bend**2)
        self.bend += self.theta[:, 2:3] * (commands[:, ::-1] / stiffness - self.bend)


def robot(commands, wear=(0.0, 0.0), seed=0):
    """x and y under tendon_a and tendon_b."""
    rng, wear = np.random.default_rng(seed), np.broadcast_to(wear, (len(commands), 2))
    (exact,) = Pulleys(hardening=0.03).rollout(np.array([TRUTH]), commands[:, ::-1], wear, rng)
    return rng.normal(exact[:, [2, 0]], NOISE)


def stiffened(commands):
    return robot(commands, (0.0, 0.6), seed=7)


def work(seed, ticks):
    return np.random.default_rng(seed).uniform(-1, 1, (ticks // 10, 2)).repeat(10, axis=0)

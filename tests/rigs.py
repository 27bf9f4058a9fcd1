"""A small made-up robot: a damped spring driven through a saturating valve."""

from dataclasses import replace

import numpy as np
from scipy import signal

from softgate.components.benchmark.cases import choose_cases
from softgate.components.dynamics.channels import measure_channels
from softgate.components.logs.episodes import Corpus, Episode

RATE_HZ = 50.0
SENSORS = ("force", "position", "camera")
COMMANDS = ("valve",)
SENTINEL = -999.0
CAMERA_TICKS = 5


def spring_episode(seed, ticks, gain=1.0, rest=slice(0)):
    """The camera sees the square of the position on every fifth tick, and its logger repeats it in between."""
    rng = np.random.default_rng(seed)
    valve = signal.lfilter([0.02], [1, -1.8, 0.81], rng.normal(0, 3, ticks))
    valve[rest] = 0.0
    force = signal.lfilter([0, 0.3], [1, -0.7], gain * np.tanh(valve))
    position = signal.lfilter([0, 0.05], [1, -1.8, 0.85], force + rng.normal(0, 0.02, ticks))
    sensors = np.c_[10 + force, position, position**2] + rng.normal(0, 0.01, (ticks, 3))
    sensors[:, 2] = sensors[np.arange(ticks) // CAMERA_TICKS * CAMERA_TICKS, 2]
    return Episode(f"spring {seed}", sensors, valve[:, None])


def spring_corpus(seeds, ticks, rate_hz=RATE_HZ):
    episodes = tuple(spring_episode(seed, ticks) for seed in seeds)
    return Corpus(SENSORS, COMMANDS, rate_hz, ((SENTINEL,),) * len(SENSORS), episodes)


def cases_of(corpus, ahead, horizon, most):
    return choose_cases(corpus, measure_channels(corpus), ahead, horizon, most)


def step_through(gate, episode):
    return [
        gate.step(row, command) for row, command in zip(episode.sensors, episode.last_commands, strict=True)
    ]


def by_surprise_alone(bundle):
    """With no limit on the forecast's misses, which a gain error would pass too."""
    return replace(bundle, thresholds=replace(bundle.thresholds, skill=None))
